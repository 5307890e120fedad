"""Writing a model's answers: as a JSON list, or in any format that has a writer."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from shapeyard.answers import BACKGROUND, Answer, Classification
from shapeyard.data.dataset import Dataset, Sample
from shapeyard.data.loading import category_ids
from shapeyard.data.writing import check_target, write_dataset, writer_for
from shapeyard.files import atomic_write
from shapeyard.images import read_header

Add = Callable[[Sample, Answer], None]


@contextmanager
def prediction_writer(
    target: Path | BinaryIO, dataset: Dataset, classes: Sequence[str], format: str | None = None
) -> Iterator[Add]:
    """Yield `add(sample, answer)`. The output appears only if the block finishes.

    `classes` are the model's. With no `format`, a name ending in .csv gets CSV, and anything else
    the JSON list, which may also go to an open binary file. A bad `target` fails on entry.
    """
    ids = category_ids(dataset, classes)
    if not isinstance(target, Path):
        with _json_list(target, ids) as add:
            yield add
    elif format == "json" or (format is None and target.suffix.lower() != ".csv"):
        check_target(target, dataset)
        with atomic_write(target) as file, _json_list(file, ids) as add:
            yield add
    else:
        check_target(target, dataset, folder=writer_for(target, format).suffix is None)
        samples: list[Sample] = []
        yield lambda sample, answer: samples.append(_as_sample(sample, answer))
        found = replace(dataset, samples=samples, classes=tuple(classes), category_ids=ids)
        write_dataset(found, target, format)


def records(sample: Sample, answer: Answer, ids: dict[str, int | str]) -> list[dict[str, Any]]:
    """One image's entries in the JSON list. `ids` gives each class name's `category_id`."""
    if isinstance(answer, Classification):
        scores = dict(zip(answer.classes, answer.scores.tolist(), strict=True))
        return [{"file_name": sample.name, "label": answer.label, "scores": scores}]
    return [
        {
            "image_id": sample.image_id,
            "category_id": ids[name],
            "bbox": [x0, y0, x1 - x0, y1 - y0],
            "score": score,
            "file_name": sample.name,
            "label": name,
        }
        for (x0, y0, x1, y1), score, name in zip(
            answer.boxes.tolist(), answer.scores.tolist(), answer.names, strict=True
        )
    ]


@contextmanager
def _json_list(file: BinaryIO, ids: dict[str, int | str]) -> Iterator[Add]:
    separator = b"[\n"

    def add(sample: Sample, answer: Answer) -> None:
        nonlocal separator
        for record in records(sample, answer, ids):
            file.write(separator + json.dumps(record).encode())
            separator = b",\n"

    yield add
    file.write(b"[]\n" if separator == b"[\n" else b"\n]\n")


def _as_sample(sample: Sample, answer: Answer) -> Sample:
    size = sample.size or read_header(sample.path).size
    if isinstance(answer, Classification):
        labels = np.array([] if answer.index == BACKGROUND else [answer.index], np.int64)
        boxes, scores = np.tile([0.0, 0.0, *size], (len(labels), 1)), answer.scores[labels]
    else:
        boxes, labels, scores = answer.boxes, answer.labels, answer.scores
    no = np.zeros(len(boxes), bool)
    return Sample(
        sample.path,
        sample.name,
        boxes,
        labels,
        no,
        no,
        image_id=sample.image_id,
        size=size,
        scores=scores,
    )
