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

TIGHT_FILL = 0.85
TIGHT_SHARE = 0.3
MARGIN = 0.3
BLEND = 0.08


class Surrounded(TrainingSet):
    """A training set whose tight crops have been seen to."""


def surround_tight_crops(training: TrainingSet, context: Context) -> TrainingSet:
    """If tight crops are common, add a copy of each, blended into a backdrop of negatives.

    Negatives as small as the crops are treated alike, so that the seam says nothing either.
    """
    images = list(training.images)
    areas = np.array([image.scene.width * image.scene.height for image in images])
    fills = np.array([geometry.areas(image.boxes).max(initial=0) for image in images]) / areas
    tight = fills >= TIGHT_FILL
    if isinstance(training, Surrounded) or tight.sum() < TIGHT_SHARE * (fills > 0).sum():
        return training
    empty = np.array([not len(image.boxes) and not len(image.ignored) for image in images])
    # With no negatives, a close-up of an object serves: it is not the object.
    donors, zoom = (np.flatnonzero(empty), 1.0) if empty.any() else (np.flatnonzero(tight), 3.0)
    small = empty & (areas <= 1.2 * np.median(areas[tight]))
    for index in np.flatnonzero(tight | small).tolist():
        chosen = context.rng("backdrop", index).choice(donors, 4)
        images.append(_surround(images[index], [images[i].scene for i in chosen], zoom))
    return Surrounded(images, training.classes, training.task)


def _surround(image: TrainingImage, donors: list[Scene], zoom: float) -> TrainingImage:
    scene = image.scene
    left, top = round(MARGIN * scene.width) + 1, round(MARGIN * scene.height) + 1
    width, height = scene.width + 2 * left, scene.height + 2 * top

    def paint() -> np.ndarray:
        gray = scene.pixels.ndim == 2
        tiles = [_tile(donor, -(-width // 2), -(-height // 2), zoom, gray) for donor in donors]
        backdrop = np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])])[:height, :width]
        extended = cv2.copyMakeBorder(scene.pixels, top, top, left, left, cv2.BORDER_REFLECT_101)
        band = BLEND * np.sqrt(scene.width * scene.height)
        share = np.outer(_fade(top, scene.height, band), _fade(left, scene.width, band))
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


def _fade(margin: int, inside: int, band: float) -> np.ndarray:
    outside = np.maximum(1 - np.arange(1, margin + 1) / min(band, margin), 0)
    return np.concatenate([outside[::-1], np.ones(inside), outside]).astype(np.float32)
