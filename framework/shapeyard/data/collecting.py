"""Where readers put what they find, so that every format is cleaned and merged the same way."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from shapeyard.answers import BACKGROUND
from shapeyard.boxes import iou
from shapeyard.data.dataset import Dataset, Problem, Sample
from shapeyard.data.finding import AmbiguousImageError, ImageFinder, image_stem
from shapeyard.data.source import Source, is_image
from shapeyard.errors import DataError

UNNAMED_CLASS = "object"
# Overlaps, between two files: of one object drawn twice, and of one box under two names.
SAME_OBJECT, SAME_BOX = 0.6, 0.95
MAX_COORDINATE = 1e9


@dataclass(slots=True)
class _Image:
    path: str
    size: tuple[int, int] | None
    image_id: int | str | None
    splits: frozenset[str]
    tag: int


class _QuickSample(Sample):
    """Filled in directly, and with its `path` parsed on first use. A frozen class's `__init__` and
    `Path` would together take longer than parsing a large COCO file."""

    location: str

    @cached_property
    def path(self) -> Path:
        return Path(self.location)


@lru_cache(maxsize=256)
def _split_set(*splits: str | None) -> frozenset[str]:
    """One set for all the images in the same splits."""
    return frozenset(filter(None, splits))


class Collector:
    """Gathers images and boxes. `finish` puts corners in order, drops boxes without area, and
    counts once what several files repeat."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.finder = ImageFinder(source)
        self._images: list[_Image] = []
        self._places: dict[str, int] = {}
        self._classes: dict[str, int] = {}
        self._has_unnamed = False
        self._ids: dict[str, int | str] = {}
        self._files: dict[Path, int] = {}
        self._problems: list[Problem] = []
        self._file_list: list[Path] = []
        self._class_list: list[str] = []
        self._unlabelled: list[str] = []
        # A row is image, label, x0, y0, x1, y1, ignored, crowd, annotation file.
        self._rows: list[Sequence[float]] = []
        self._blocks: list[np.ndarray] = []

    def problem(self, file: str | Path, message: str) -> None:
        name = self.source.name(file)
        self._problems.append(Problem(self.source.given if name == "." else name, message))

    def uses(self, file: Path) -> int:
        """Record that an annotation file was read, so that no output replaces it."""
        return self._files.setdefault(file, len(self._files))

    @contextmanager
    def tolerating(self, file: Path) -> Iterator[None]:
        """Around reading one image's annotation: a DataError becomes a problem, and reading goes
        on. Add the image last, so that it is not taken for a negative."""
        self.uses(file)
        try:
            yield
        except DataError as error:
            if self.source.is_file and file == self.source.path:
                raise
            self.problem(file, f"{str(error).removeprefix(f'{file}: ')}; its image is left out")

    def label(self, name: object, own_id: int | str | None = None) -> int:
        """The number of the class with this name."""
        text = unicodedata.normalize("NFC", str(name)).replace("\xa0", " ").rstrip("\0").strip()
        self._has_unnamed |= not text
        text = text or UNNAMED_CLASS
        if own_id is not None:
            self._ids.setdefault(text, own_id)
        return self._classes.setdefault(text, len(self._classes))

    def locate(self, annotation: Path, *names: str) -> str:
        """The path of the first of these names to be found; else where the last should be."""
        for name in names:
            try:
                if found := self.finder.find(name, annotation):
                    return found
            except AmbiguousImageError as error:
                rivals = " or ".join(map(self.source.name, error.args[:3]))
                self.problem(annotation, f"{name} could be {rivals}; give its folder too")
                break
        return self.finder.expected(names[-1], annotation)

    def companion(self, annotation: Path, stated: str) -> str:
        """The image of a file that annotates just one. The name inside goes stale when files are
        renamed, so the image that is named like the annotation comes first."""
        name = stated.replace("\\", "/").rpartition("/")[2]
        if image_stem(name) == image_stem(annotation.stem):
            return self.locate(annotation, stated)
        taken = not name or os.path.exists(
            annotation.parent / f"{Path(name).stem}{annotation.suffix}"
        )
        return self.locate(annotation, annotation.stem, *([] if taken else [stated]))

    def size_of(self, image: Path) -> tuple[int, int] | None:
        """An image's upright size; None if it is broken, which `check_images` will report."""
        from shapeyard.images import ImageError, read_header

        try:
            return read_header(image).size
        except ImageError:
            return None

    def image(
        self,
        path: str | Path,
        splits: Iterable[str | None] = (),
        size: tuple[int, int] | None = None,
        image_id: int | str | None = None,
        tag: str | None = None,
    ) -> int:
        """Add an image, or more splits to a known one. `size` is as the annotation states it."""
        path, named = str(path), _split_set(*splits)
        place = self._places.setdefault(path, len(self._images))
        if place < len(self._images):
            self._images[place].splits |= named
        else:
            label = BACKGROUND if tag is None else self.label(tag)
            self._images.append(_Image(path, size, image_id, named, label))
        return place

    def unlabelled(self, paths: Iterable[str | Path]) -> None:
        """Images that are no negatives, unless `image` adds them: they are not labelled yet."""
        self._unlabelled += map(str, paths)

    def rest_unlabelled(self) -> None:
        """Mark every other image as `unlabelled`, except namesakes in other folders: masks, say."""
        if self.source.is_file:
            return
        folders = sorted({os.path.dirname(path) for path in self._places})
        stems = {image_stem(os.path.basename(path)) for path in self._places}
        for folder in folders:
            names = filter(is_image, self.source.listing(folder)[0])
            self.unlabelled(os.path.join(folder, name) for name in names)
        self.unlabelled(path for path in self.source.images if image_stem(path.name) not in stems)

    def box(
        self,
        file: Path,
        image: int,
        name: object,
        corners: Sequence[float],
        ignored: bool = False,
        crowd: bool = False,
    ) -> None:
        """Add one object: x0, y0, x1, y1 in pixels, from the annotation file `file`."""
        label = self.label(name)
        self._rows.append((image, label, *corners, ignored or crowd, crowd, self.uses(file)))

    def boxes(
        self, file: Path, images: Any, labels: Any, corners: np.ndarray, ignored: Any, crowd: Any
    ) -> None:
        """Add N objects at once: (N, 4) corners, and (N,) of the rest."""
        origin = np.full(len(corners), self.uses(file))
        columns = [images, labels, corners, np.logical_or(ignored, crowd), crowd, origin]
        self._blocks.append(np.column_stack(columns))

    def finish(self) -> Dataset:
        table = np.concatenate([np.array(self._rows, float).reshape(-1, 9), *self._blocks])
        table = self._usable(table.take(np.argsort(table[:, 0], kind="stable"), axis=0))
        if len(self._files) > 1:
            table = self._without_repeats(table)
        images = self._images
        labels = table[:, 1].astype(np.int64)
        used = {*np.flatnonzero(np.bincount(labels)).tolist(), *(image.tag for image in images)}
        declared = self._ids.keys()
        names = [*declared, *sorted(self._classes.keys() - declared)]
        classes = tuple(name for name in names if self._classes[name] in used)
        self._report_odd_names(classes)
        renumber = np.full(len(names) + 1, BACKGROUND)
        renumber[[self._classes[name] for name in classes]] = range(len(classes))
        labels, tags = renumber[labels], renumber.tolist()
        boxes, ignored, crowd = table[:, 2:6].copy(), table[:, 6] > 0, table[:, 7] > 0
        ends = np.searchsorted(table[:, 0], np.arange(len(images) + 1)).tolist()
        spare = [path for path in dict.fromkeys(self._unlabelled) if path not in self._places]
        start = len(self._common_folder([*self._places, *spare]))
        samples: list[Sample] = []
        for image, first, last in zip(images, ends, ends[1:], strict=False):
            samples.append(sample := object.__new__(_QuickSample))
            vars(sample).update(
                location=image.path,
                name=image.path[start:].replace(os.sep, "/"),
                boxes=boxes[first:last],
                labels=labels[first:last],
                ignored=ignored[first:last],
                crowd=crowd[first:last],
                tag=tags[image.tag],
                image_id=image.image_id,
                splits=image.splits,
                stated_size=image.size,
            )
        return Dataset(
            samples,
            classes,
            self.source.given,
            self._ids,
            self._problems,
            unlabelled=[Sample(Path(path), path[start:].replace(os.sep, "/")) for path in spare],
            files=list(self._files),
        )

    def _report_odd_names(self, classes: tuple[str, ...]) -> None:
        if self._has_unnamed and len(classes) > 1 and UNNAMED_CLASS in classes:
            self.problem(self.source.path, f"objects with no class are called {UNNAMED_CLASS}")
        spellings: dict[str, str] = {}
        for name in classes:
            if (first := spellings.setdefault(name.casefold(), name)) != name:
                self.problem(self.source.path, f"{first} and {name} are read as two classes")

    def _common_folder(self, paths: list[str]) -> str:
        """What names are relative to: the root, or the nearest folder that holds the images too."""
        extremes = [min(paths), max(paths)] if paths else []
        folders = [str(self.source.root), *map(os.path.dirname, extremes)]
        return os.path.join(os.path.commonpath(folders), "")

    def _report(self, row: np.ndarray, messages: str) -> None:
        file, name = self._file_list[int(row[8])], self._class_list[int(row[1])]
        corners = ", ".join(f"{value:g}" for value in row[2:6])
        image = os.path.basename(self._images[int(row[0])].path)
        self.problem(file, f"the {name} box ({corners}) in {image} {messages}")

    def _usable(self, table: np.ndarray) -> np.ndarray:
        self._file_list, self._class_list = list(self._files), list(self._classes)
        x0, y0, x1, y1 = corners = table[:, 2:6].T.copy()
        for low, high in ((2, 4), (3, 5)):
            reverse = np.flatnonzero(corners[low - 2] > corners[high - 2])
            table[reverse, low], table[reverse, high] = table[reverse, high], table[reverse, low]
        finite = (np.abs(corners) < MAX_COORDINATE).all(axis=0)
        usable = finite & (x0 != x1) & (y0 != y1)
        for row, is_finite in zip(table[~usable], finite[~usable], strict=True):
            self._report(row, f"{'has no area' if is_finite else 'is not a place'}; left out")
        return table if usable.all() else table[usable]

    def _without_repeats(self, table: np.ndarray) -> np.ndarray:
        """Drop boxes that an earlier file gave too. Twins within one file are the author's."""
        mixed = (np.diff(table[:, 0]) == 0) & (np.diff(table[:, 8]) != 0)
        images, keep = table[:, 0].copy(), np.ones(len(table), bool)
        renamed: dict[tuple[int, ...], int] = defaultdict(int)
        for image in np.unique(images[1:][mixed]):
            places = np.arange(*np.searchsorted(images, [image, image + 1]))
            files = table[places, 8]
            for file in np.unique(files)[1:]:
                new, old = places[files == file], table[places[(files < file) & keep[places]]]
                free = np.ones(len(old), bool)
                for place, row in zip(new, table[new], strict=True):
                    overlaps = iou(row[None, 2:6], old[:, 2:6])[0] * free
                    alike = overlaps * (old[:, 1] == row[1])
                    if alike.max() >= SAME_OBJECT:
                        keep[place] = free[alike.argmax()] = False
                    elif overlaps.max() >= SAME_BOX:
                        twin = old[overlaps.argmax()]
                        renamed[tuple(map(int, (file, row[1], twin[8], twin[1])))] += 1
        for (file, label, other_file, other_label), count in renamed.items():
            name, other_name = self._class_list[label], self._class_list[other_label]
            other = self.source.name(self._file_list[other_file])
            message = f"{count} of its {name} boxes are {other_name} in {other}; both are kept"
            self.problem(self._file_list[file], message)
        return table[keep]
