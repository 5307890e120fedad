"""Giving surroundings to training images that are just the object.

Left alone, such images teach a detector that an object is whatever has nothing around it.
"""

from dataclasses import replace

import cv2
import numpy as np

from shapeyard import boxes as geometry
from shapeyard.context import Context
from shapeyard.examples import TrainingImage, TrainingSet
from shapeyard.scene import Scene

TIGHT_SHARE = 0.3
MARGINS = (0.15, 0.5)  # Uneven, or every object would lie alike on the grid of windows.
BLEND = 0.04


class Surrounded(TrainingSet):
    """A training set whose tight crops have been seen to."""


def surround_tight_crops(training: TrainingSet, context: Context) -> TrainingSet:
    """If tight crops are common, add a copy of each, blended into a backdrop of negatives.

    Negatives as small as the crops are treated alike, so that the seam says nothing either.
    """
    if isinstance(training, Surrounded) or training.tight_share < TIGHT_SHARE:
        return training
    images = list(training.images)
    areas = np.array([image.scene.width * image.scene.height for image in images])
    tight = np.array([image.is_tight for image in images])
    empty = np.array([not len(image.boxes) and not len(image.ignored) for image in images])
    # With no negatives, a close-up of an object serves: it is not the object.
    donors, zoom = (np.flatnonzero(empty), 1.0) if empty.any() else (np.flatnonzero(tight), 3.0)
    small = empty & (areas <= 1.2 * np.median(areas[tight]))
    for index in np.flatnonzero(tight | small).tolist():
        rng = context.rng("backdrop", index)
        chosen = [images[i].scene for i in rng.choice(donors, 4)]
        images.append(_surround(images[index], chosen, zoom, rng.uniform(*MARGINS, 4)))
    return Surrounded(images, training.classes, training.task)


def _surround(
    image: TrainingImage, donors: list[Scene], zoom: float, shares: np.ndarray
) -> TrainingImage:
    """The image with margins that are these `shares` of it: left, top, right and bottom."""
    scene = image.scene
    left, top, right, bottom = (
        np.ceil(shares * ((scene.width, scene.height) * 2)).astype(int).tolist()
    )
    width, height = left + scene.width + right, top + scene.height + bottom

    def paint() -> np.ndarray:
        gray = scene.pixels.ndim == 2
        tiles = [_tile(donor, -(-width // 2), -(-height // 2), zoom, gray) for donor in donors]
        backdrop = np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])])[:height, :width]
        extended = cv2.copyMakeBorder(
            scene.pixels, top, bottom, left, right, cv2.BORDER_REFLECT_101
        )
        band = BLEND * np.sqrt(scene.width * scene.height)
        down, across = _fade(top, scene.height, bottom, band), _fade(left, scene.width, right, band)
        share = np.outer(down, across)
        return cv2.blendLinear(extended, np.ascontiguousarray(backdrop), share, 1 - share)

    shift = np.array([left, top, left, top])
    surrounded = Scene(paint, (width, height), scene.cache)
    return replace(
        image, scene=surrounded, boxes=image.boxes + shift, ignored=image.ignored + shift
    )


def _tile(donor: Scene, width: int, height: int, zoom: float, gray: bool) -> np.ndarray:
    """The middle of `donor`, at its own scale over `zoom` if it is large enough."""
    step = min(1.0, donor.width / width, donor.height / height) / zoom
    box = geometry.from_centres(geometry.centres(donor.box), step * np.array([[width, height]]))
    tile = donor.crop(box[0], width, height, gray)
    return tile if gray else Scene(tile).rgb


def _fade(before: int, inside: int, after: int, band: float) -> np.ndarray:
    rising, falling = (
        np.maximum(1 - np.arange(1, margin + 1) / min(band, margin), 0)
        for margin in (before, after)
    )
    return np.concatenate([rising[::-1], np.ones(inside), falling]).astype(np.float32)
