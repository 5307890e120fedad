"""Chooses the words that best tell a class's objects from other windows, and differ."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from shapeyard import boxes as geometry
from shapeyard.local import LocalFeatures, Observed

_MOST_IMAGES = 150
_RANDOM_WINDOWS = 6
_NEGATIVE_IOU = 0.4


def trial_windows(
    images: Sequence[Observed], label: int, rng: np.random.Generator
) -> list[tuple[LocalFeatures, np.ndarray, np.ndarray]]:
    """For a sample of images: features, (N, 4) windows, and (N,) which of them are the class's.

    The others are the image's other boxes, and random windows of the class's sizes.
    """
    sizes = geometry.sizes(np.concatenate([im.boxes[im.labels == label] for im in images]))
    holds = np.array([(image.labels == label).any() for image in images])
    sample = [rng.permutation(np.flatnonzero(side))[:_MOST_IMAGES] for side in (holds, ~holds)]
    trials = []
    for number in np.concatenate(sample):
        image = images[number]
        own, others = image.boxes[image.labels == label], image.boxes[image.labels != label]
        if len(image.features):
            # Centred on features, windows land in clutter, where mistakes are made.
            pairs = rng.choice(image.features.positions, (2, _RANDOM_WINDOWS))
            random = geometry.from_centres(pairs.mean(axis=0), rng.choice(sizes, _RANDOM_WINDOWS))
            others = np.concatenate([others, random])
        others = others[(geometry.iou(others, own) < _NEGATIVE_IOU).all(axis=1)]
        windows = np.concatenate([own, others])
        trials.append((image.features, windows, np.arange(len(windows)) < len(own)))
    return trials


def most_telling(rows: np.ndarray, is_object: np.ndarray, size: int, likeness: float) -> np.ndarray:
    """The numbers of `size` columns, by how much more present they are on objects.

    A column that correlates with a better one by more than `likeness` goes to the back.
    """
    if is_object.all():
        return np.arange(size)
    sides = rows[is_object], rows[~is_object]
    spread = np.sqrt(sides[0].var(axis=0) + sides[1].var(axis=0) + 0.1)
    order = np.argsort((sides[1].mean(axis=0) - sides[0].mean(axis=0)) / spread, kind="stable")
    centred = np.concatenate([(side - side.mean(axis=0)) / len(side) ** 0.5 for side in sides])
    units = (centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-6)).T[order]
    alike = units @ units.T > likeness
    repeated = np.zeros(len(order), bool)
    for n in range(len(order)):
        if not repeated[n]:
            repeated[n + 1 :] |= alike[n, n + 1 :]
    return order[np.argsort(repeated, kind="stable")[:size]]
