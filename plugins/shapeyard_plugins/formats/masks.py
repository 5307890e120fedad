"""Images with masks: in a folder such as `masks`, or beside them as `NAME_mask.png`."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from shapeyard.data.collecting import Collector
from shapeyard.data.dataset import Dataset
from shapeyard.data.finding import image_stem, shared_start
from shapeyard.data.reader import Reader
from shapeyard.data.source import Source
from shapeyard.data.splits import split_word, words
from shapeyard.errors import DataError

SPECK_PIXELS = 9
MAX_PIECES = 10_000
# A piece this much smaller than another, and this near for that one's size, is part of it.
PART_AREA, PART_GAP = 0.1, 0.05

_FOLDER_WORDS = frozenset(
    {"mask", "masks", "gt", "truth", "groundtruth", "figure", "segmentation", "segmentations"}
    | {"labels", "annotations"}
)
_ENDING = re.compile(r"[-_. ](mask|gt|seg|segmentation|label)$")


class Masks(Reader):
    """Each connected region of one value is an object. A mask may have any size."""

    priority = 40

    def recognises(self, source: Source) -> bool:
        # The content decides, because `mask` and `no_mask` may be class folders.
        paired = (mask for mask, image in _pairs(source).items() if image is not None)
        return any(map(_looks_flat, islice(paired, 3)))

    def read(self, source: Source) -> Dataset:
        from shapeyard.images import read_image

        found = Collector(source)
        pairs = _pairs(source)
        if not pairs:
            raise DataError(f"{source.given}: found no `masks` folder, and no NAME_mask image")
        for mask, path in pairs.items():
            with found.tolerating(mask):
                pixels = read_image(mask)
                boxes, size = _boxes(_values(pixels)), (pixels.shape[1], pixels.shape[0])
                if path is None:
                    raise DataError("no image has this mask's name")
                real = found.size_of(path) or size
                if size != real[::-1]:  # Else the mask may be in a photograph's unrotated frame.
                    boxes, size = boxes * np.tile(np.divide(real, size), 2), real
                image = found.image(path, [source.folder_split(path.parent)], size)
                for box in boxes:
                    found.box(mask, image, _class_name(source, mask), box)
        found.unlabelled(path for path in source.images if path not in pairs)
        return found.finish()


def _folders(source: Source, path: Path) -> tuple[str, ...]:
    return path.parts[len(source.root.parts) : -1]


def _is_mask_folder(name: str) -> bool:
    return not _FOLDER_WORDS.isdisjoint(words(name))


def _pairs(source: Source) -> dict[Path, Path | None]:
    """Each mask, and the image of the same name whose folder is most like its own."""
    marked = {
        folder: any(map(_is_mask_folder, _folders(source, folder / "image")))
        for folder in {path.parent for path in source.images}
    }
    masks, images = [], dict[str, list[Path]]()
    for path in source.images:
        if marked[path.parent] or _ENDING.search(image_stem(path.name)):
            masks.append(path)
        else:
            images.setdefault(image_stem(path.name), []).append(path)

    def image_of(mask: Path) -> Path | None:
        own = _folders(source, mask)

        def likeness(path: Path) -> tuple[int, int]:
            other = _folders(source, path)
            return len(set(own) & set(other)), shared_start(own, other)

        namesakes = images.get(_ENDING.sub("", image_stem(mask.name)), [])
        split = source.folder_split(mask.parent)
        fitting = [path for path in namesakes if split in (None, source.folder_split(path.parent))]
        return max(fitting, key=likeness, default=None)

    return {mask: image_of(mask) for mask in masks}


def _class_name(source: Source, mask: Path) -> str:
    """The folder below the masks' own, if there is one."""
    folders = _folders(source, mask)
    top = next((i for i, name in enumerate(folders) if _is_mask_folder(name)), len(folders))
    return next((name for name in folders[top + 1 :] if not split_word(name)), "")


def _looks_flat(mask: Path) -> bool:
    from shapeyard.images import read_image

    try:
        pixels = read_image(mask)
    except DataError:
        return False
    gray = pixels if pixels.ndim == 2 else pixels.max(axis=2)
    return bool(np.sort(np.bincount(gray.ravel() // 16))[-4:].sum() >= 0.9 * gray.size)


def _values(pixels: np.ndarray) -> np.ndarray:
    """(H, W) integers, equal within an object and 0 on the background."""
    values = pixels if pixels.ndim == 2 else pixels @ np.array([1 << 16, 1 << 8, 1], np.int32)
    # Soft or JPEG edges take many values that fill no area.
    if len(np.unique(values)) > len(_solid_values(values)) + 3:
        gray = pixels if pixels.ndim == 2 else pixels.max(axis=2)
        values = (gray > gray.max() / 2).astype(np.uint8) * (gray.max() > 32)
    border = np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])
    commonest = np.sort(border)[len(border) // 2]
    if commonest and (border == commonest).mean() > 0.9 and (values != commonest).any():
        return np.where(values == commonest, 0, values.astype(np.int32) + 1)
    return values


def _solid_values(values: np.ndarray) -> np.ndarray:
    """The values that fill a square of two by two pixels somewhere."""
    corner = values[1:, 1:]
    same = (corner == values[:-1, 1:]) & (corner == values[1:, :-1]) & (corner == values[:-1, :-1])
    return np.unique(corner[same])


def _pieces(values: np.ndarray) -> Iterator[np.ndarray]:
    """For each value, (N, 5) x, y, width, height and area of its regions, largest first."""
    import cv2

    for value in np.unique(values[values != 0]):
        stats = cv2.connectedComponentsWithStats((values == value).view(np.uint8))[2][1:]
        stats = stats[stats[:, 4] >= SPECK_PIXELS]
        if len(stats) > MAX_PIECES:
            raise DataError(f"has more than {MAX_PIECES:,} regions, the limit for a mask")
        yield stats[np.argsort(-stats[:, 4], kind="stable")]


def _boxes(values: np.ndarray) -> np.ndarray:
    found = [np.zeros((0, 4))]
    for stats in _pieces(values):
        boxes = np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]]).astype(float)
        reach, whole = PART_GAP * stats[:, 2:4].max(axis=1), np.ones(len(stats), bool)
        for place, box in enumerate(boxes):
            gap = np.maximum(boxes[:, :2] - box[2:], box[:2] - boxes[:, 2:]).max(axis=1)
            owners = np.flatnonzero(
                whole & (gap <= reach) & (PART_AREA * stats[:, 4] > stats[place, 4])
            )
            if len(owners):
                owner, whole[place] = boxes[owners[0]], False
                owner[:2], owner[2:] = (
                    np.minimum(owner[:2], box[:2]),
                    np.maximum(owner[2:], box[2:]),
                )
        found.append(boxes[whole])
    return np.concatenate(found)
