"""A run's worst misses and false alarms, with pictures."""

import base64
from collections.abc import Sequence

import cv2
import numpy as np

from shapeyard import boxes as geometry
from shapeyard.answers import BACKGROUND, BACKGROUND_NAME
from shapeyard.comparison.results import Mistake
from shapeyard.data.dataset import Sample
from shapeyard.errors import DataError
from shapeyard.evaluation import defined
from shapeyard.metrics.matching import FALSE_ALARM
from shapeyard.metrics.outcomes import ClassOutcomes, DetectionOutcomes
from shapeyard.scene import resize

SHOWN = 6
_WIDTH, _HEIGHT = 240, 180
_OBJECT, _DETECTION = (46, 204, 113), (255, 72, 72)


def worst_mistakes(
    outcomes: ClassOutcomes | DetectionOutcomes,
    samples: Sequence[Sample],
    classes: Sequence[str],
    threshold: float,
) -> tuple[list[Mistake], list[Mistake]]:
    """Misses, the lowest score first, and false alarms, the highest first, at `threshold`."""
    names = [*classes, BACKGROUND_NAME]
    if isinstance(outcomes, ClassOutcomes):
        return _wrong_images(outcomes, samples, names)
    found_at = outcomes.found_at()
    missed = np.flatnonzero((found_at < threshold) | (found_at == -np.inf))
    alarms = np.flatnonzero(
        (outcomes.matches[:, 0] == FALSE_ALARM) & (outcomes.scores >= threshold)
    )

    def mistake(image: int, box: np.ndarray, truth: int, predicted: int, score: float) -> Mistake:
        shown = (outcomes.images == image) & (outcomes.scores >= threshold)
        found = outcomes.boxes[shown][:SHOWN] if predicted == BACKGROUND else box[None]
        objects = box[None] if predicted == BACKGROUND else samples[image].boxes
        return Mistake(
            file=samples[image].name,
            truth=names[truth],
            predicted=names[predicted],
            score=defined(score),
            box=tuple(box.round(1).tolist()),
            thumbnail=_thumbnail(samples[image], box, objects, found),
        )

    objects = (outcomes.object_images, outcomes.objects, outcomes.object_labels)
    misses = [
        mistake(objects[0][row], objects[1][row], objects[2][row], BACKGROUND, found_at[row])
        for row in _lowest(missed, found_at)
    ]
    false_alarms = [
        mistake(outcomes.images[row], outcomes.boxes[row], BACKGROUND, outcomes.labels[row], score)
        for row in _lowest(alarms, -outcomes.scores)
        for score in [outcomes.scores[row]]
    ]
    return misses, false_alarms


def _lowest(rows: np.ndarray, values: np.ndarray) -> list[int]:
    return rows[np.argsort(values[rows], kind="stable")[:SHOWN]].tolist()


def _wrong_images(
    outcomes: ClassOutcomes, samples: Sequence[Sample], names: Sequence[str]
) -> tuple[list[Mistake], list[Mistake]]:
    """Misses are the objects' images that got another label; false alarms are background."""
    truth, predicted = outcomes.truth, np.maximum(outcomes.predicted, BACKGROUND)
    judged_by = np.where(truth == BACKGROUND, predicted, truth)
    scores = outcomes.image_scores[np.arange(len(truth)), judged_by]

    def mistake(row: int) -> Mistake:
        return Mistake(
            file=samples[row].name,
            truth=names[truth[row]],
            predicted=names[predicted[row]],
            score=defined(scores[row]),
            thumbnail=_thumbnail(samples[row], None, geometry.no_boxes(), geometry.no_boxes()),
        )

    misses = _lowest(np.flatnonzero((truth != predicted) & (truth != BACKGROUND)), scores)
    alarms = _lowest(np.flatnonzero((truth != predicted) & (truth == BACKGROUND)), -scores)
    return list(map(mistake, misses)), list(map(mistake, alarms))


def _thumbnail(
    sample: Sample, focus: np.ndarray | None, objects: np.ndarray, found: np.ndarray
) -> str | None:
    """The image, or the surroundings of `focus` if that is a small part of it, with boxes."""
    try:
        pixels = sample.read()
    except DataError:
        return None
    size = np.array(pixels.shape[1::-1])
    extent, corner = size, np.zeros(2, int)
    if focus is not None:
        reach = max(3 * float(geometry.sizes(focus[None]).max()), _HEIGHT)
        extent = np.minimum(size, (round(reach * _WIDTH / _HEIGHT), round(reach)))
        corner = np.clip(geometry.centres(focus[None])[0] - extent / 2, 0, size - extent).astype(
            int
        )
    view = pixels[corner[1] : corner[1] + extent[1], corner[0] : corner[0] + extent[0]]
    zoom = min(_WIDTH / extent[0], _HEIGHT / extent[1])
    view = resize(view, *np.maximum(extent * zoom, 1).round().astype(int).tolist())
    view = cv2.cvtColor(view, cv2.COLOR_GRAY2BGR if view.ndim == 2 else cv2.COLOR_RGB2BGR)
    limits = np.tile(view.shape[1::-1], 2) - 1
    for boxes, colour in ((objects, _OBJECT), (found, _DETECTION)):
        placed = np.clip((boxes - np.tile(corner, 2)) * zoom, 0, limits).astype(int)
        for x0, y0, x1, y1 in placed[geometry.areas(placed) > 0].tolist():
            cv2.rectangle(view, (x0, y0), (x1, y1), colour[::-1], 2)
    encoded = cv2.imencode(".jpg", view, [cv2.IMWRITE_JPEG_QUALITY, 75])[1]
    return base64.b64encode(encoded.tobytes()).decode()
