"""Finding the image that an annotation means, when its path is from another machine or folder."""

import os
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from shapeyard.data.source import IMAGE_FOLDERS, Source, folded, is_image
from shapeyard.data.splits import says_only_split, split_word

SEARCH_DEPTH = 4


class AmbiguousImageError(LookupError):
    """Several images fit a name equally well. The arguments are their paths."""


def image_stem(name: str) -> str:
    """What an image and its annotation share: the folded name without any image ending."""
    return folded(name.rpartition(".")[0] if is_image(name) else name)


def shared_start(first: Sequence[str], second: Sequence[str]) -> int:
    """How many leading parts two paths share."""
    pairs = zip(first, second, strict=False)
    return next((i for i, (a, b) in enumerate(pairs) if a != b), min(len(first), len(second)))


class ImageFinder:
    """Looks where the annotation says, and then for the same name anywhere in the data set."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._folders: dict[tuple[str, str], tuple[str, set[str]]] = {}
        self._names: dict[str, set[str]] = {}
        self._stems: dict[str, dict[str, list[str]]] = {}

    def find(self, stated: str, annotation: Path) -> str | None:
        """The absolute path of the image that the file `annotation` calls `stated`, if any."""
        folder, _, name = stated.replace("\\", "/").rpartition("/")
        place, names = self._place(folder, annotation)
        if name in names:
            return place + name
        stem = image_stem(name)
        found = [place + other for other in self._stems_in(place).get(stem, ())] if names else []
        # If the stated folder is there, a namesake in another folder is another picture.
        if not found and not (names and folder not in ("", ".")):
            split = self._split_of(annotation, stem)
            found = [path for path in self._index.get(stem, ()) if self._may_hold(path, split)]
        if len(found) < 2:
            return found[0] if found else None
        ranks = [self._rank(path, folder, name, annotation) for path in found]
        best = [path for path, rank in zip(found, ranks, strict=True) if rank == max(ranks)]
        if len({os.path.realpath(path) for path in best}) > 1:
            raise AmbiguousImageError(*best)
        return best[0]

    def expected(self, stated: str, annotation: Path) -> str:
        """Where a missing image should have been."""
        folder, _, name = stated.replace("\\", "/").rpartition("/")
        return os.path.normpath(self._place(folder, annotation)[0] + name)

    def _place(self, folder: str, annotation: Path) -> tuple[str, set[str]]:
        """Where `folder` is, from the annotation or above it, ending in a separator; its files."""
        known = self._folders.get(key := (folder, str(annotation)))
        if known is None:
            bases = annotation.parents[: 1 if folder in ("", ".") else SEARCH_DEPTH]
            places = [os.path.normpath(os.path.join(base, folder)) for base in bases]
            foreign = os.path.isabs(folder) or ":" in folder
            place = next(filter(self._names_in, places), None)
            names = set() if place is None else self._names_in(place)
            place = place or (str(annotation.parent) if foreign else places[0])
            known = self._folders[key] = os.path.join(place, ""), names
        return known

    def _names_in(self, folder: str) -> set[str]:
        if folder not in self._names:
            self._names[folder] = set(self.source.listing(folder)[0])
        return self._names[folder]

    def _stems_in(self, folder: str) -> dict[str, list[str]]:
        if folder not in self._stems:
            self._stems[folder] = defaultdict(list)
            for name in sorted(filter(is_image, self._names_in(os.path.normpath(folder)))):
                self._stems[folder][image_stem(name)].append(name)
        return self._stems[folder]

    @cached_property
    def _index(self) -> dict[str, list[str]]:
        """Images by stem: those under the root or, if it holds none, those in folders beside it."""
        source = self.source
        index: dict[str, list[str]] = defaultdict(list)
        areas = [(source.root, SEARCH_DEPTH if source.is_file else None)]
        areas += [(parent, 2) for parent in source.root.parents[:-1][:1]]  # Never the whole disk.
        for top, depth in areas:
            for folder, names in source.walk(top, depth):
                for name in filter(is_image, names):
                    index[image_stem(name)].append(os.path.join(folder, name))
            if index:
                break
        return index

    def _split_of(self, annotation: Path, stem: str) -> str | None:
        named = None if image_stem(annotation.stem) == stem else split_word(annotation.stem)
        return named or self.source.folder_split(annotation.parent)

    def _may_hold(self, path: str, split: str | None) -> bool:
        """A missing train/1.jpg must not be replaced by test/1.jpg."""
        if split is None:
            return True
        folder = os.path.dirname(path)
        name = os.path.basename(folder)
        other = self.source.folder_split(folder) or (says_only_split(name) and split_word(name))
        return not other or (other == "test") == (split == "test")

    @staticmethod
    def _rank(path: str, folder: str, name: str, annotation: Path) -> tuple[int, ...]:
        *folders, own_name = folded(path).split(os.sep)
        home = folded(str(annotation.parent)).split(os.sep)
        split = split_word(annotation.stem)
        return (
            shared_start(folders[::-1], folded(folder).split("/")[::-1]),
            shared_start(folders, home),
            shared_start(folders[::-1], home[::-1]),
            folders[-1] in folded(annotation.stem),
            split is not None and split in map(split_word, folders[-2:]),
            own_name == folded(name),
            not IMAGE_FOLDERS.isdisjoint(folders[-2:]),
        )
