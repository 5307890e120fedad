"""Which windows there are: their shapes and sizes, learnt from boxes, and their places.

A window's size is the square root of its area, and its aspect is width over height.
"""

import math

import numpy as np

from shapeyard import boxes as geometry

WELL_FITTED_IOU = 0.7
WELL_FITTED_SHARE = 0.85
LEAST_SIZE = 12.0


def aspects_of(boxes: np.ndarray) -> np.ndarray:
    extents = geometry.sizes(boxes)
    return extents[:, 0] / extents[:, 1]


def nearest_shape(boxes: np.ndarray, aspects: np.ndarray) -> np.ndarray:
    return np.abs(np.log(aspects_of(boxes)[:, None] / aspects)).argmin(axis=1)


def reshape(boxes: np.ndarray, aspects: np.ndarray) -> np.ndarray:
    """Each box as a window of the nearest aspect, with the same centre and area."""
    stretch = np.sqrt(aspects[nearest_shape(boxes, aspects)])
    size = np.sqrt(geometry.areas(boxes))
    return geometry.from_centres(geometry.centres(boxes), np.c_[size * stretch, size / stretch])


def learn_aspects(boxes: np.ndarray, labels: np.ndarray, most: int) -> np.ndarray:
    """As few aspects as fit most boxes of every class well, by k-means on their logarithms."""
    logs = np.log(aspects_of(boxes))
    weights = 1 / np.bincount(labels)[labels]
    for count in range(1, most + 1):
        shares = (np.arange(count) + 0.5) / count
        middles = np.unique(np.quantile(logs, shares, weights=weights, method="inverted_cdf"))
        for _ in range(10):
            member = np.abs(logs[:, None] - middles).argmin(axis=1)
            middles = np.array(
                [np.average(logs[member == k], weights=weights[member == k]) for k in set(member)]
            )
        misfit = np.abs(logs[:, None] - middles).min(axis=1)
        fitted = 1 / (2 * np.exp(misfit / 2) - 1) >= WELL_FITTED_IOU
        if (np.bincount(labels, fitted * weights) >= WELL_FITTED_SHARE).all():
            break
    return np.exp(np.sort(middles))


def learn_sizes(
    boxes: np.ndarray, labels: np.ndarray, aspects: np.ndarray, classes: int
) -> np.ndarray:
    """(shapes, classes, 2): the least and greatest training size; 0 where a class lacks a shape.

    The extreme twentieths are left out, as a few stray boxes would otherwise slow every search.
    """
    sizes = np.zeros((len(aspects), classes, 2))
    shapes = nearest_shape(boxes, aspects)
    for label in range(classes):
        own = labels == label
        counts = np.bincount(shapes[own], minlength=len(aspects))
        used = counts >= min(0.05 * own.sum(), counts.max())
        sizes[used, label] = np.percentile(np.sqrt(geometry.areas(boxes[own])), [5, 95])
    return sizes


def lay_grid(
    image: tuple[int, int], window: tuple[float, float], step: tuple[float, float], overhang: float
) -> tuple[float, ...]:
    """A row of `Grids.table`: as many windows as fit, centred on the image. There may be none."""
    counts, origins = [], []
    for length, side, pace in zip(image, window, step, strict=True):
        count = math.floor((length - side * (1 - 2 * overhang)) / pace) + 1
        counts.append(max(count, 0))
        origins.append((length - side - (count - 1) * pace) / 2)
    return (*origins, *window, *step, *counts)
