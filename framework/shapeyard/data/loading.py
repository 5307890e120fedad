"""From a path to a data set, whatever its format."""

import gc
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from unicodedata import normalize

from shapeyard.answers import BACKGROUND, BACKGROUND_NAME
from shapeyard.data.dataset import Dataset, Problem, Sample
from shapeyard.data.reader import Reader
from shapeyard.data.source import Source, is_image
from shapeyard.errors import DataError
from shapeyard.registry import installed

Paths = str | Path | Sequence[str | Path]


def load_dataset(
    path: str | Path,
    format: str | None = None,
    split: str | None = None,
    classes: Sequence[str] | None = None,
    negatives: Paths | None = None,
) -> Dataset:
    """Read the annotations in a file or folder. `check_images` then opens the images.

    `format` names a reader, if the one recognised is wrong. `split` and `classes` pick parts of the
    data, and `negatives` adds folders of images that hold no object.
    """
    dataset = _read(Source(path), format)
    for folder in _listed(negatives or ()):
        dataset = _with_negatives(dataset, Source(folder))
    left_out = [Problem(s.name, "has no annotation; left out") for s in dataset.unlabelled]
    dataset = _numbered(replace(dataset, problems=[*dataset.problems, *left_out]))
    if not dataset.samples:
        cause = f" ({dataset.problems[0]})" if dataset.problems else ""
        raise DataError(f"{path}: read as {dataset.format}, it holds no labelled image{cause}")
    if split is not None:
        dataset = dataset.with_split(split)
    return _with_known_classes(dataset, classes) if classes else dataset


def load_inputs(paths: Paths, format: str | None = None, split: str | None = None) -> Dataset:
    """The images to predict on, from image files, plain folders and data sets.

    Images that are not labelled yet are included. Each sample has an `image_id` and its own `name`.
    """
    parts = [_input(path, format, split) for path in _listed(paths)]
    if not parts:
        raise DataError("no images were given")
    samples = list({sample.path: sample for part in parts for sample in part.samples}.values())
    merged = parts[0] if len(parts) == 1 else _joined(parts, samples)
    return _numbered(replace(merged, chosen=True))


def recognised(source: Source, fallback: bool = True) -> Iterator[str]:
    """The formats that the data looks like, likeliest first.

    Without `fallback`, those of priority 0, which fit any folder of images, are passed over.
    """
    readers = {name: reader() for name, reader in installed().usable("reader").items()}
    for name in sorted(readers, key=lambda name: -readers[name].priority):
        if (fallback or readers[name].priority) and readers[name].recognises(source):
            yield name


def reader_named(name: str) -> Reader:
    return installed().entry("reader", name).load()()


def _listed(paths: Paths) -> Sequence[str | Path]:
    return [paths] if isinstance(paths, str | Path) else paths


@contextmanager
def _without_collection() -> Iterator[None]:
    """Parsing makes millions of objects and no cycles; looking for them doubles the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _read(source: Source, format: str | None) -> Dataset:
    name = format or next(recognised(source), None)
    if name is None:
        formats = ", ".join(installed().names("reader"))
        raise DataError(
            f"{source.given}: found no images or annotations in a known format ({formats}); "
            "if it is one of these, name it with --format to see what is wrong"
        )
    with _without_collection():
        dataset = reader_named(name).read(source)
    locked = [
        Problem(source.name(folder), f"cannot be listed: {cause}")
        for folder, cause in source.unlisted.items()
        if Path(folder).is_relative_to(source.path)
    ]
    return replace(dataset, format=name, problems=[*locked, *dataset.problems])


def _numbered(dataset: Dataset) -> Dataset:
    """Give ids to images and classes that have none, the same whichever part is picked later."""
    last = max((s.image_id for s in dataset.samples if isinstance(s.image_id, int)), default=0)
    samples = [
        sample if sample.image_id is not None else replace(sample, image_id=(last := last + 1))
        for sample in dataset.samples
    ]
    return replace(dataset, samples=samples, category_ids=category_ids(dataset, dataset.classes))


def category_ids(dataset: Dataset, names: Iterable[str]) -> dict[str, int | str]:
    """The data set's own ids, and unused numbers for those of `names` that it lacks."""
    ids = dict(dataset.category_ids)
    last = max((value for value in ids.values() if isinstance(value, int)), default=0)
    new = [name for name in names if name not in ids]
    return ids | {name: number for number, name in enumerate(new, last + 1)}


def _with_known_classes(dataset: Dataset, classes: Sequence[str]) -> Dataset:
    names: list[str] = []
    for given in [classes] if isinstance(classes, str) else classes:
        given = normalize("NFC", given)
        names += [given] if given in dataset.classes else map(str.strip, given.split(","))
    names = [name for name in names if name in dataset.classes or name != BACKGROUND_NAME]
    for name in names:
        if name not in dataset.classes:
            near = get_close_matches(name, dataset.classes, n=20, cutoff=0)
            choices = f"choose from {', '.join(near)}" if near else "it has no classes"
            raise DataError(f"{dataset.source}: there is no class {name!r}; {choices}")
    return dataset.with_classes(names)


def _with_negatives(dataset: Dataset, folder: Source) -> Dataset:
    if not folder.images:
        raise DataError(f"{folder.given}: holds no images to use as negatives")
    paths = {os.path.realpath(path): path for path in folder.images}
    unlabelled = [s for s in dataset.unlabelled if os.path.realpath(s.path) not in paths]
    samples, problems, untagged = [], list(dataset.problems), False
    for sample in dataset.samples:
        real = os.path.realpath(sample.path)
        if real in paths and len(sample.boxes):
            problems.append(Problem(sample.name, "has objects, so it is not a negative"))
        elif real in paths:
            untagged |= sample.tag != BACKGROUND
            sample = replace(sample, tag=BACKGROUND, added=not sample.splits)
        paths.pop(real, None)
        samples.append(sample)
    for path in paths.values():
        samples.append(Sample(path, f"{folder.root.name}/{folder.name(path)}", added=True))
    samples = _distinctly_named(samples)
    dataset = replace(dataset, samples=samples, problems=problems, unlabelled=unlabelled)
    return dataset.without_unused_classes() if untagged else dataset


def _input(path: str | Path, format: str | None, split: str | None) -> Dataset:
    single = Dataset([Sample(Path(os.path.abspath(path)), Path(path).name)], (), str(path))
    if is_image(str(path)) and not os.path.isdir(path):
        return single  # Even if it is missing: the other images are still worth their answers.
    source = Source(path)
    if source.is_file and format is None and next(recognised(source), None) is None:
        return single
    dataset = _read(source, format)
    dataset = _numbered(replace(dataset, samples=[*dataset.samples, *dataset.unlabelled]))
    if not dataset.samples:
        raise DataError(f"{path}: holds no images")
    return replace(dataset if split is None else dataset.with_split(split), unlabelled=())


def _joined(parts: list[Dataset], samples: list[Sample]) -> Dataset:
    """Several inputs as one, without their annotations. Ids that would clash are given anew."""
    uses = Counter(sample.image_id for sample in samples)
    clash = any(count > 1 for image_id, count in uses.items() if image_id is not None)
    bare = [Sample(s.path, s.name, image_id=None if clash else s.image_id) for s in samples]
    ids: dict[str, int | str] = {}
    for part in parts:
        free = {name: own for name, own in part.category_ids.items() if own not in ids.values()}
        ids = free | ids
    return Dataset(
        _distinctly_named(bare),
        (),
        parts[0].source,
        ids,
        [problem for part in parts for problem in part.problems],
        files=[file for part in parts for file in part.files],
    )


def _distinctly_named(samples: list[Sample]) -> list[Sample]:
    """Lengthen the names that several images share, by the folders that tell them apart."""
    while True:
        uses = Counter(sample.name for sample in samples)
        shared = [sample.path for sample in samples if uses[sample.name] > 1]
        if not shared:
            return samples
        top = os.path.commonpath([path.parent for path in shared])
        samples = [
            replace(s, name=s.path.relative_to(top).as_posix()) if uses[s.name] > 1 else s
            for s in samples
        ]
