"""More examples from the same objects: each image again, a little smaller, stretched and turned."""

import math

import cv2
import numpy as np

from shapeyard import boxes as geometry
from shapeyard.examples import TrainingImage
from shapeyard.scene import Scene, resize

ZOOMS = (0.6, 1.15)
STRETCH = 0.08
DEGREES = 5.0


def distorted(
    image: TrainingImage, number: int, count: int, rng: np.random.Generator
) -> TrainingImage:
    """Copy `number` of `count`, whose zooms are spread evenly. Ignored regions are dropped."""
    scene = image.scene
    zoom = ZOOMS[0] * (ZOOMS[1] / ZOOMS[0]) ** ((number + rng.random()) / count)
    stretch = math.exp(rng.uniform(-STRETCH, STRETCH))
    width = max(round(scene.width * zoom * stretch), 1)
    height = max(round(scene.height * zoom / stretch), 1)
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(-DEGREES, DEGREES), 1)
    pixels = cv2.warpAffine(
        resize(scene.pixels, width, height), turn, (width, height), borderMode=cv2.BORDER_REFLECT
    )
    boxes = image.boxes * ((width / scene.width, height / scene.height) * 2)
    # So slight a turn moves a box but hardly changes its sides.
    middles = geometry.centres(boxes) @ turn[:, :2].T + turn[:, 2]
    boxes = geometry.from_centres(middles, geometry.sizes(boxes))
    return TrainingImage(Scene(pixels, cache=scene.cache), boxes, image.labels, image.group)
