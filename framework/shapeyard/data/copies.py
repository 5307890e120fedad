"""Finding copies of one picture, even if they were re-encoded or resized."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from shapeyard.boxes import iou
from shapeyard.context import Context
from shapeyard.data.dataset import Sample
from shapeyard.errors import DataError
from shapeyard.scene import Scene

SIDE = 32
MEAN_DIFFERENCE = 0.12  # Root mean square, in units of the picture's own contrast.
PEAK_DIFFERENCE = 0.6
_CHUNK = 512


def group_copies(samples: Sequence[Sample], context: Context | None = None) -> np.ndarray:
    """(N,) group numbers for checked samples: the index of each one's first copy.

    Copies are identical pictures, or ones that look alike at 32 x 32 and whose annotations agree.
    The second test keeps apart the frames of a fixed camera that differ in one small object.
    """
    thumbnails = np.array((context or Context()).map(_thumbnail, samples, "Looking for copies"))
    seen: dict[object, int] = {}
    parents = [seen.setdefault(s.digest or s.path, index) for index, s in enumerate(samples)]

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    for first, second in _roughly_alike(thumbnails.reshape(-1, SIDE, SIDE)):
        low, high = sorted((root(first), root(second)))
        alike = low != high and _look_alike(thumbnails[first], thumbnails[second])
        if alike and _agree(samples[first], samples[second]):
            parents[high] = low
    return np.array([root(index) for index in range(len(samples))], np.int64)


def _thumbnail(sample: Sample) -> np.ndarray:
    """Gray, with mean 0 and deviation 1; all 0 if the image is blank or unreadable."""
    try:
        gray = Scene(sample.read()).gray
    except DataError:
        return np.zeros((SIDE, SIDE), np.float32)
    small = cv2.resize(gray, (SIDE, SIDE), interpolation=cv2.INTER_AREA).astype(np.float32)
    return (small - small.mean()) / max(small.std(), 1e-3)


def _roughly_alike(thumbnails: np.ndarray) -> Iterator[tuple[int, int]]:
    """Pairs that are close at 8 x 8. Averaging only shrinks a difference, so none is lost."""
    usable = np.flatnonzero(thumbnails.any(axis=(1, 2)))
    coarse = thumbnails[usable].reshape(-1, 8, SIDE // 8, 8, SIDE // 8).mean(axis=(2, 4))
    coarse = coarse.reshape(-1, 64) / 8
    lengths = (coarse**2).sum(axis=1)
    for start in range(0, len(coarse), _CHUNK):
        rows = slice(start, start + _CHUNK)
        squares = lengths[rows, None] + lengths[start:] - 2 * coarse[rows] @ coarse[start:].T
        pairs = np.argwhere(np.triu(squares <= MEAN_DIFFERENCE**2, 1))
        yield from map(tuple, usable[pairs + start].tolist())


def _look_alike(first: np.ndarray, second: np.ndarray) -> bool:
    difference = np.abs(first - second)
    return (difference**2).mean() <= MEAN_DIFFERENCE**2 and difference.max() <= PEAK_DIFFERENCE


def _agree(first: Sample, second: Sample) -> bool:
    if first.label != second.label or first.size is None or second.size is None:
        return False
    if not (len(first.boxes) and len(second.boxes)):
        return True
    overlaps = iou(first.boxes / np.tile(first.size, 2), second.boxes / np.tile(second.size, 2))
    return bool(np.median(overlaps.max(axis=1)) >= 0.5)
