"""Turning a learner's scores into the chance that a detection is right."""

from collections.abc import Sequence

import numpy as np

from shapeyard import boxes as geometry
from shapeyard.answers import Detections
from shapeyard.examples import TrainingImage
from shapeyard_plugins.detectors.labelling import in_ignored

HIT_IOU = 0.5
THRESHOLDS = np.linspace(0.5, 0.25, 6)


def hits(found: Detections, image: TrainingImage) -> np.ndarray:
    """Whether each detection, strongest first, is the first on an object of its class."""
    overlaps = geometry.iou(found.boxes, image.boxes) * (found.labels[:, None] == image.labels)
    right = np.zeros(len(found), bool)
    for index in np.flatnonzero((overlaps >= HIT_IOU).any(axis=1)):
        if overlaps[index].max() >= HIT_IOU:
            right[index] = True
            overlaps[:, overlaps[index].argmax()] = 0
    return right


def fit_calibration(
    held_out: Sequence[Detections], images: Sequence[TrainingImage], classes: int
) -> dict[str, np.ndarray]:
    """`calibration`, each class's logistic slope and offset, and the `threshold` with the best F1.

    The threshold stays between a quarter and a half, where the optimum for honest chances lies.
    """
    judged = []
    for found, image in zip(held_out, images, strict=True):
        right = hits(found, image)
        counted = right | ~in_ignored(found.boxes, image)
        judged.append((found.scores[counted], found.labels[counted], right[counted]))
    scores, labels, right = (np.concatenate(column) for column in zip(*judged, strict=True))
    curves = np.array([_platt(scores[labels == c], right[labels == c]) for c in range(classes)])
    passed = _chances(scores, labels, curves) >= THRESHOLDS[:, None]
    objects = sum(len(image.boxes) for image in images)
    f1 = 2 * (passed & right).sum(axis=1) / (passed.sum(axis=1) + objects)
    return {"calibration": curves, "threshold": np.array(THRESHOLDS[np.argmax(f1.round(2))])}


def _platt(scores: np.ndarray, right: np.ndarray) -> tuple[float, float]:
    """Platt's sigmoid; its softened targets keep the slope finite on separable scores."""
    spread = float(scores.std()) if len(scores) else 0.0
    if spread == 0:
        return 1.0, 0.0
    found, missed = int(right.sum()), int((~right).sum())
    if found and missed:
        targets = np.where(right, (found + 1) / (found + 2), 1 / (missed + 2))
        slope, offset = fit_sigmoid((scores - scores.mean()) / spread, targets).tolist()
        if slope > 0:
            return slope / spread, offset - slope / spread * float(scores.mean())
    # Nothing to learn from: keep the order, with even odds at the weakest hit or the top score.
    return 1 / spread, -float(scores[right].min() if found else scores.max()) / spread


def fit_sigmoid(values: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The slope and offset of a logistic curve, by Newton's method.

    Importing scikit-learn for this would add a tenth to the training of `xcc`.
    """
    design, weights = np.c_[values, np.ones(len(values))], np.zeros(2)
    for _ in range(30):
        chances = (1 + np.tanh(design @ weights / 2)) / 2
        curvature = design.T * (chances * (1 - chances)) @ design + 1e-6 * np.eye(2)
        weights += np.linalg.solve(curvature, design.T @ (targets - chances))
    return weights


def _chances(scores: np.ndarray, labels: np.ndarray, curves: np.ndarray) -> np.ndarray:
    odds = scores * curves[labels, 0] + curves[labels, 1]
    # Far out, a plain logistic rounds to 0 or 1 and would tie detections that differ.
    odds = np.where(np.abs(odds) > 20, np.sign(odds) * (17 + np.log(np.abs(odds) + 1e-9)), odds)
    return 1 / (1 + np.exp(-odds))


def calibrated(found: Detections, curves: np.ndarray) -> Detections:
    """The detections with chances for scores, strongest first."""
    chances = _chances(found.scores, found.labels, curves)
    found = Detections(found.boxes, chances, found.labels)
    return found if len(curves) == 1 else found[np.argsort(-chances, kind="stable")]
