"""Boxes are rows of x0, y0, x1, y1 in pixels. A whole W x H image is 0, 0, W, H."""

import numpy as np


def no_boxes() -> np.ndarray:
    return np.zeros((0, 4))


def sizes(boxes: np.ndarray) -> np.ndarray:
    """(N, 2) widths and heights."""
    return boxes[:, 2:] - boxes[:, :2]


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def diagonals(boxes: np.ndarray) -> np.ndarray:
    return np.hypot(boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1])


def from_centres(middles: np.ndarray, extents: np.ndarray) -> np.ndarray:
    """Boxes from (N, 2) centres and (N, 2) widths and heights."""
    return np.concatenate([middles - extents / 2, middles + extents / 2], axis=1)


def clip(boxes: np.ndarray, width: float, height: float) -> np.ndarray:
    return np.minimum(np.maximum(boxes, 0), (width, height, width, height))


def mirror(boxes: np.ndarray, width: float) -> np.ndarray:
    """The boxes in the left-right mirror of an image `width` wide."""
    return np.stack([width - boxes[:, 2], boxes[:, 1], width - boxes[:, 0], boxes[:, 3]], axis=1)


def intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(N, M) shared areas."""
    a, b = first.T[:, :, None], second.T[:, None, :]
    across = np.minimum(a[2], b[2]) - np.maximum(a[0], b[0])
    down = np.minimum(a[3], b[3]) - np.maximum(a[1], b[1])
    return np.maximum(across, 0) * np.maximum(down, 0)


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(N, M) intersection over union."""
    shared = intersections(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-12)
