"""The rules for data set readers."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from shapeyard.answers import BACKGROUND
from shapeyard.data.dataset import Dataset
from shapeyard.data.reader import Reader, Writer
from shapeyard.data.source import Source
from shapeyard.errors import DataError
from shapeyard.testing import rules
from shapeyard.testing.drawings import toy_dataset
from shapeyard.testing.rules import Inapplicable, Rules, require, require_array, require_close

_JUNK = (b"", b"\x89\xff\x00 junk {<", b'{"junk": [1]}', b"<junk/>")
_SUFFIXES = (".json", ".xml", ".txt", ".csv", ".yaml", ".mat")


def reader_rules(build: Callable[[], Reader], data: Path | None, scratch: Path) -> Rules:
    """`data` is a sample in the reader's format. A `Writer` can make its own, in `scratch`."""
    reader = build()

    @cache
    def written() -> tuple[Dataset, Path]:
        assert isinstance(reader, Writer)
        toy = toy_dataset(scratch / "toy" / "images", count=6)
        target = scratch / "toy" / f"written{reader.suffix or ''}"
        if reader.suffix is None:
            target.mkdir()
        reader.write(toy, target)
        return toy, target

    def sample() -> Source:
        if data is None and not isinstance(reader, Writer):
            raise Inapplicable("needs data in the reader's format")
        return Source(data or written()[1])

    def shapes() -> None:
        require(reader.recognises(sample()), "`recognises` is false on data in its format")
        dataset = reader.read(sample())
        require(
            isinstance(dataset, Dataset) and len(dataset), "`read` should give a Dataset of images"
        )
        classes = range(len(dataset.classes))
        for one in dataset.samples:
            count = len(one.boxes)
            require_array(f"`boxes` of {one.name}", one.boxes, np.float64, (count, 4))
            require_array(f"`labels` of {one.name}", one.labels, np.int64, (count,))
            require_array(f"`ignored` of {one.name}", one.ignored, np.bool_, (count,))
            require_array(f"`crowd` of {one.name}", one.crowd, np.bool_, (count,))
            require((one.boxes[:, 2:] > one.boxes[:, :2]).all(), f"a box of {one.name} has no area")
            known = np.isin(one.labels, classes).all() and one.tag in (BACKGROUND, *classes)
            require(known, f"the labels of {one.name} should index `classes`")
        names = {one.name for one in dataset.samples}
        require(len(names) == len(dataset), "two samples share a `name`")

    def seed() -> None:
        first, second = (
            (d.classes, [(s.name, s.tag, s.boxes.tolist(), s.labels.tolist()) for s in d.samples])
            for d in (reader.read(sample()), build().read(sample()))
        )
        require(first == second, "a second reading differs")

    def empty() -> None:
        (scratch / "empty").mkdir()
        require(not reader.recognises(Source(scratch / "empty")), "it claims an empty folder")
        with suppress(DataError):
            require(not len(reader.read(Source(scratch / "empty"))), "it finds images in no files")

    def bad_input() -> None:
        (scratch / "junk").mkdir()
        for suffix in sorted({*_SUFFIXES, getattr(reader, "suffix", None) or ".txt"}):
            for number, content in enumerate(_JUNK):
                (scratch / "junk" / f"{number}{suffix}").write_bytes(content)
        for path in (scratch / "junk", *sorted((scratch / "junk").iterdir())):
            reader.recognises(Source(path))
            with suppress(DataError):
                reader.read(Source(path))

    def unchanged() -> None:
        def state() -> list[tuple[Path, int]]:
            return [(path, path.stat().st_mtime_ns) for path in sample().files("")]

        before = state()
        reader.read(sample())
        require(state() == before, "`read` wrote to the data")

    def round_trip() -> None:
        toy, target = written()
        dataset = reader.read(Source(target))
        found = {one.path.stem: one for one in dataset.samples}
        for wanted in toy.samples:
            one = found.get(wanted.path.stem)
            if one is None:
                require(not len(wanted.boxes), f"{wanted.name} is lost")
                continue
            require_close(f"the boxes of {wanted.name} differ", one.boxes, wanted.boxes)
            names = [dataset.classes[label] for label in one.labels]
            same = names == [toy.classes[label] for label in wanted.labels]
            require(same, f"the classes in {wanted.name} differ")

    return {
        rules.SHAPES: shapes,
        rules.SEED: seed,
        rules.EMPTY: empty,
        rules.BAD_INPUT: bad_input,
        rules.UNCHANGED: unchanged,
    } | ({rules.ROUND_TRIP: round_trip} if isinstance(reader, Writer) else {})
