"""Writing a data set in another format, without ever replacing what it was read from."""

import os
import shutil
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from shapeyard.answers import BACKGROUND
from shapeyard.data.dataset import Dataset, Sample
from shapeyard.data.loading import category_ids
from shapeyard.data.reader import Writer
from shapeyard.data.source import IGNORE_FILE, folded, is_image
from shapeyard.errors import ShapeyardError
from shapeyard.files import check_writable
from shapeyard.registry import installed


def writers() -> dict[str, Writer]:
    readers = installed().usable("reader")
    return {name: reader() for name, reader in readers.items() if issubclass(reader, Writer)}


def writer_for(target: Path, format: str | None) -> Writer:
    """The writer called `format`, or else the one whose files end as `target` does."""
    known = writers()
    for name, writer in known.items():
        if name == format or (format is None and writer.suffix == target.suffix.lower()):
            return writer
    wrong = f"{format!r} cannot be written" if format else f"{target}: name the format to write"
    raise ShapeyardError(f"{wrong}; choose from {', '.join(known)}")


def check_target(target: Path, dataset: Dataset, folder: bool = False) -> None:
    """Fail now if the output could not be written, or would replace any of the input."""
    if folder:
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise ShapeyardError(f"{target}: already exists; give a new or empty folder")
        check_writable(Path(os.path.abspath(target)).with_name(uuid.uuid4().hex))
        return
    check_writable(target)
    if target.exists():
        inputs = [*dataset.files, *(s.path for s in (*dataset.samples, *dataset.unlabelled))]
        if any(os.path.exists(path) and target.samefile(path) for path in inputs):
            raise ShapeyardError(f"{target}: is part of the input; write to another file")


def write_dataset(dataset: Dataset, target: Path, format: str | None = None) -> list[str]:
    """Write checked data, all or nothing. Returns remarks on what the format could not hold."""
    writer = writer_for(target, format)
    check_target(target, dataset, folder=writer.suffix is None)
    dataset, remarks = _writable(dataset)
    with staged(target, folder=writer.suffix is None) as partial:
        remarks += writer.write(dataset, partial)
        if partial.is_dir():
            keep_apart(partial, dataset)
    return remarks


def keep_apart(output: Path, dataset: Dataset) -> None:
    """If an output folder lies within the data, mark it so that it is never read as part of it."""
    data = Path(dataset.source).resolve()
    if dataset.source and data in output.resolve().parents:
        (output / IGNORE_FILE).touch()


@contextmanager
def staged(target: Path, folder: bool) -> Iterator[Path]:
    """Yield a hidden path beside `target`, which takes its place if the block finishes."""
    final = target.resolve()
    partial = final.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        if folder:
            partial.mkdir()
        yield partial
        if folder and final.is_dir():  # It is empty, and may be someone's working folder.
            for child in list(partial.iterdir()):
                child.rename(final / child.name)
        else:
            partial.replace(final)
    except OSError as error:
        raise ShapeyardError(f"{target}: cannot be written: {error.strerror or error}") from error
    finally:
        if folder:
            shutil.rmtree(partial, ignore_errors=True)
        else:
            partial.unlink(missing_ok=True)


def relative_path(sample: Sample, target: Path) -> str:
    """How the annotation file `target` refers to an image that stays where it is."""
    return os.path.relpath(sample.path, target.parent).replace(os.sep, "/")


def distinct_stems(dataset: Dataset) -> list[str]:
    """A file stem for each sample, for outputs that keep all images in one folder."""
    paths = [PurePosixPath(sample.name) for sample in dataset.samples]
    uses = Counter(folded(path.stem) for path in paths)
    stems, copies = [], Counter[str]()
    for path in paths:
        shared = uses[folded(path.stem)] > 1
        stem = base = "_".join([*path.parts[:-1], path.stem]) if shared else path.stem
        while copies[folded(stem)]:
            copies[folded(base)] += 1
            stem = f"{base}_{copies[folded(base)]}"
        copies[folded(stem)] += 1
        stems.append(stem)
    return stems


def copy_image(sample: Sample, folder: Path, stem: str) -> None:
    """Put a copy of the image file, byte for byte, in a folder."""
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(sample.path, folder / image_name(sample, stem))


def image_name(sample: Sample, stem: str) -> str:
    return stem + (sample.path.suffix if is_image(sample.path.name) else ".jpg")


def _writable(dataset: Dataset) -> tuple[Dataset, list[str]]:
    samples = [sample for sample in dataset.samples if sample.fault is None]
    if any(sample.size is None for sample in samples):
        raise ValueError("run check_images before writing a data set")
    remarks = []
    if tagged := {s for s in samples if s.tag != BACKGROUND and not len(s.boxes)}:
        remarks.append(
            f"images with a class but no box got a box around all of them: {len(tagged)}"
        )
        samples = [_boxed(sample) if sample in tagged else sample for sample in samples]
    if training := frozenset({"train", "trainval"}.intersection(dataset.splits)):
        samples = [replace(s, splits=training) if s.added else s for s in samples]
    if len({sample.image_id for sample in samples} - {None}) < len(samples):
        samples = [replace(sample, image_id=i) for i, sample in enumerate(samples, 1)]
    ids = category_ids(dataset, dataset.classes)
    if len(set(ids.values())) < len(ids):
        ids = {name: number for number, name in enumerate(ids, 1)}
    return replace(dataset, samples=samples, category_ids=ids), remarks


def _boxed(sample: Sample) -> Sample:
    whole, no = np.array([[0, 0, *(sample.size or ())]], float), np.zeros(1, bool)
    return replace(sample, boxes=whole, labels=np.array([sample.tag]), ignored=no, crowd=no)
