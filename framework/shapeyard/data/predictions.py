"""Writing a model's answers: as a JSON list, or in any format that has a writer."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from shapeyard.answers import BACKGROUND, Answer, Classification, Detections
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
        answers: dict[Path, list[tuple[Sample, Answer]]] = defaultdict(list)
        yield lambda sample, answer: answers[sample.path].append((sample, answer))
        samples = [_as_sample(parts) for parts in answers.values()]
        found = replace(dataset, samples=samples, classes=tuple(classes), category_ids=ids)
        write_dataset(found, target, format)


def records(sample: Sample, answer: Answer, ids: dict[str, int | str]) -> list[dict[str, Any]]:
    """One image's entries in the JSON list. `ids` gives each class name's `category_id`."""
    if isinstance(answer, Classification):
        scores = dict(zip(answer.classes, answer.scores.tolist(), strict=True))
        record: dict[str, Any] = {"file_name": sample.name, "label": answer.label, "scores": scores}
        if sample.region is not None:
            x0, y0, x1, y1 = sample.region
            record["bbox"] = [x0, y0, x1 - x0, y1 - y0]
        return [record]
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


def _as_sample(parts: list[tuple[Sample, Answer]]) -> Sample:
    """One image with the answers as its boxes. There are several parts if it was cut into crops."""
    first = parts[0][0]
    size = (None if first.region else first.size) or read_header(first.path).size
    found = [_as_detections(answer, sample.region or (0, 0, *size)) for sample, answer in parts]
    no = np.zeros(sum(map(len, found)), bool)
    return Sample(
        first.path,
        first.name,
        np.concatenate([detections.boxes for detections in found]),
        np.concatenate([detections.labels for detections in found]),
        no,
        no,
        image_id=first.image_id,
        size=size,
        scores=np.concatenate([detections.scores for detections in found]),
    )


def _as_detections(answer: Answer, region: tuple[int, int, int, int]) -> Detections:
    if not isinstance(answer, Classification):
        return answer
    if answer.index == BACKGROUND:
        return Detections()
    labels = np.array([answer.index])
    return Detections(np.array([region], float), answer.scores[labels], labels)
