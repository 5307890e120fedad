"""Box regression: a stage that moves each box's four edges onto the object."""

from typing import cast

import numpy as np

from shapeyard import boxes as geometry
from shapeyard.answers import Detections
from shapeyard.context import Context
from shapeyard.examples import TrainingImage, TrainingSet
from shapeyard.interfaces import Regressor
from shapeyard.jit import kernel
from shapeyard.pipeline import Pipeline
from shapeyard.scene import Scene
from shapeyard_plugins.detectors import labelling

LEAST_IOU = 0.35
FIRST_JITTER = 0.14
MOST_PER_OBJECT = 30
LARGEST_MOVE = 0.45


@kernel
def _move(boxes: np.ndarray, offsets: np.ndarray, width: float, height: float) -> np.ndarray:
    """Move edges by shares of the box's sides, staying in the image and keeping some area."""
    moved = np.empty((len(boxes), 4))
    for i in range(len(boxes)):
        for axis, length in enumerate((width, height)):
            side = boxes[i, axis + 2] - boxes[i, axis]
            low = boxes[i, axis] + side * min(max(offsets[i, axis], -1.0), LARGEST_MOVE)
            high = boxes[i, axis + 2] + side * max(min(offsets[i, axis + 2], 1.0), -LARGEST_MOVE)
            moved[i, axis] = max(min(low, length - 1.0), 0.0)
            moved[i, axis + 2] = min(max(high, moved[i, axis] + 1.0), length)
    return moved


def refine(stage: Pipeline, scene: Scene, found: Detections) -> Detections:
    rows = stage.features.describe(stage.features.prepare(scene), found.boxes)
    offsets = np.ascontiguousarray(cast(Regressor, stage.learner).regress(rows), np.float64)
    boxes = _move(found.boxes, offsets, float(scene.width), float(scene.height))
    return Detections(boxes, found.scores, found.labels)


def jitter(boxes: np.ndarray, spread: float, scene: Scene, rng: np.random.Generator) -> np.ndarray:
    """The boxes with each edge moved at random, by about `spread` of the side."""
    offsets = rng.normal(0, spread, boxes.shape)
    return _move(np.ascontiguousarray(boxes), offsets, float(scene.width), float(scene.height))


def boxes_near_objects(
    proposed: np.ndarray,
    image: TrainingImage,
    quotas: np.ndarray,
    least_iou: float,
    spread: float,
    rng: np.random.Generator,
    own_first: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Boxes on each object, and that object's index: proposals first, then jittered copies.

    `quotas` gives the mean number an object for each class, and may be fractional.
    """
    counts = np.floor(quotas[image.labels] + rng.random(len(image.labels))).astype(int)
    jittered = jitter(np.repeat(image.boxes, 2 * counts, axis=0), spread, image.scene, rng)
    boxes = np.concatenate([image.boxes[: len(counts) * own_first], proposed, jittered])
    objects, overlaps = labelling.nearest_objects(boxes, image)
    close = overlaps >= least_iou
    chosen = [np.flatnonzero(close & (objects == k))[:count] for k, count in enumerate(counts)]
    order = np.concatenate([np.zeros(0, np.int64), *chosen])
    return boxes[order], objects[order]


def fit(
    stage: Pipeline,
    training: TrainingSet,
    found: list[Detections],
    number: int,
    mirrored: bool,
    examples: int,
    context: Context,
) -> None:
    """Fit refining stage `number` on what it will be handed, and on jittered true boxes."""
    room = examples / len(training.classes) / (1 + mirrored)
    quotas = np.minimum(room / np.bincount(training.labels), MOST_PER_OBJECT)
    spread = FIRST_JITTER * 0.7**number

    def sample(index: int, image: TrainingImage) -> tuple[np.ndarray, np.ndarray]:
        rng = context.rng("refining", number, index)
        boxes, objects = boxes_near_objects(
            found[index].boxes, image, quotas, LEAST_IOU, spread, rng, own_first=True
        )
        offsets = (image.boxes[objects] - boxes) / np.tile(geometry.sizes(boxes), 2)
        parts = labelling.describe_both_ways(
            stage.features,
            stage.features.prepare(image.scene),
            image,
            (index, boxes, objects),
            np.full(len(boxes), mirrored),
        )
        targets = [offsets, offsets[:, [2, 1, 0, 3]] * (-1, 1, -1, 1)][: len(parts)]
        return np.concatenate([part.rows for part in parts]), np.concatenate(targets)

    sampled = training.map(sample, context, "Describing boxes to refine")
    rows, targets = (np.concatenate(column) for column in zip(*sampled, strict=True))
    cast(Regressor, stage.learner).fit_regression(rows, targets, context)
