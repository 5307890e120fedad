"""Turning windows of training images into a learner's examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeyard import boxes as geometry
from shapeyard.answers import BACKGROUND
from shapeyard.context import Context
from shapeyard.errors import DataError
from shapeyard.examples import Examples, TrainingImage, TrainingSet
from shapeyard.features import Features

ONE_WAY_AGREEMENT = 0.9
MIRROR_TRIAL_IMAGES = 150


@dataclass(frozen=True)
class Described:
    """Labelled windows of the training image numbered `image`, and their rows."""

    image: int
    windows: np.ndarray
    labels: np.ndarray
    rows: np.ndarray

    def __getitem__(self, chosen: np.ndarray) -> "Described":
        return Described(self.image, self.windows[chosen], self.labels[chosen], self.rows[chosen])


def gather(
    parts: Sequence[Described], training: TrainingSet, context: Context, draft: bool = False
) -> Examples:
    images = np.repeat([part.image for part in parts], [len(part.labels) for part in parts])
    windows, labels, rows = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("windows", "labels", "rows")
    )
    if not (labels == BACKGROUND).any():
        raise DataError(
            "no window of the training images is free of objects; add images without any "
            "(--negatives FOLDER)"
        )
    return Examples.from_windows(training, images, windows, rows, labels, context, draft)


def describe_both_ways(
    features: Features,
    prepared: Any,
    image: TrainingImage,
    part: tuple[int, np.ndarray, np.ndarray],
    mirrored: np.ndarray,
) -> list[Described]:
    """Describe an image's (index, windows, labels), and the `mirrored` ones in its mirror too."""
    index, windows, labels = part
    parts = [Described(index, windows, labels, features.describe(prepared, windows))]
    if mirrored.any():
        flipped = geometry.mirror(windows[mirrored], image.scene.width)
        rows = features.describe(features.prepare(image.scene.mirrored()), flipped)
        parts.append(Described(index, windows[mirrored], labels[mirrored], rows))
    return parts


def nearest_objects(windows: np.ndarray, image: TrainingImage) -> tuple[np.ndarray, np.ndarray]:
    """For each window, the index of the object that it overlaps most, and that IoU."""
    if not len(image.boxes):
        return np.zeros(len(windows), np.int64), np.zeros(len(windows))
    overlaps = geometry.iou(windows, image.boxes)
    return overlaps.argmax(axis=1), overlaps.max(axis=1)


def in_ignored(windows: np.ndarray, image: TrainingImage) -> np.ndarray:
    """Whether much of each window lies in a region that is neither object nor background."""
    shared = geometry.intersections(windows, image.ignored)
    return (shared > 0.3 * geometry.areas(windows)[:, None]).any(axis=1)


def is_background(windows: np.ndarray, image: TrainingImage, most_iou: float) -> np.ndarray:
    return (nearest_objects(windows, image)[1] < most_iou) & ~in_ignored(windows, image)


def face_either_way(features: Features, training: TrainingSet, context: Context) -> bool:
    """Whether mirror images are fair examples, by leave-one-image-out validation.

    If a class faces one way, the difference between an object's row and its mirror's points the
    same way as in the other images, and tells a held-out object from its mirror.
    """
    with_objects = [image for image in training.images if len(image.boxes)]
    chosen = context.rng("mirror").permutation(len(with_objects))[:MIRROR_TRIAL_IMAGES]

    def differences(image: TrainingImage) -> np.ndarray:
        plain, flipped = (
            features.describe(features.prepare(side.scene), side.boxes)
            for side in (image, image.mirrored())
        )
        return plain - flipped

    images = [with_objects[index] for index in chosen]
    rows = np.concatenate(context.map(differences, images))
    labels = np.concatenate([image.labels for image in images])
    groups = np.concatenate([np.full(len(image.labels), image.group) for image in images])
    agreements = []
    for label in np.unique(labels):
        own, own_groups = rows[labels == label], groups[labels == label]
        total = own.sum(axis=0)
        held_out = [own[own_groups == group] for group in np.unique(own_groups)]
        agreements.append(
            np.concatenate([p @ (total - p.sum(axis=0)) > 0 for p in held_out]).mean()
        )
    return bool(np.mean(agreements) < ONE_WAY_AGREEMENT)
