"""What a model got right and wrong, image by image, as plain arrays.

Every metric can be computed with the images weighted, which is what a bootstrap needs.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from shapeyard.answers import BACKGROUND
from shapeyard.boxes import iou
from shapeyard.metrics.curves import Ranking
from shapeyard.metrics.matching import FALSE_ALARM, IGNORED, OVERLAPS

ABSENT, PRESENT, UNSURE = 0, 1, -1
UNREAD = -2
_IMAGE_LEVEL = ("roc_auc", "roc_eer", "accuracy_at_eer")


def defined_mean(values: np.ndarray | list[float]) -> float:
    """The mean of the values that are not NaN; NaN if there are none."""
    defined = [value for value in values if value == value]
    return float(sum(defined) / len(defined)) if defined else np.nan


@dataclass(frozen=True)
class Outcomes:
    """`image_scores` is (I, C), and -inf where a detector found nothing. `presence` is (I, C):
    `PRESENT`, `ABSENT`, or `UNSURE` where an image holds only ignored objects of the class."""

    names: ClassVar[tuple[str, ...]] = _IMAGE_LEVEL

    image_scores: np.ndarray
    presence: np.ndarray

    @cached_property
    def image_rankings(self) -> list[Ranking]:
        """For each class, the images in order of score."""
        rankings = []
        for scores, presence in zip(self.image_scores.T, self.presence.T, strict=True):
            known, present = np.flatnonzero(presence != UNSURE), presence == PRESENT
            rankings.append(
                Ranking(scores[known], present[known], known, present, presence == ABSENT)
            )
        return rankings

    def per_class(self, name: str, weights: np.ndarray | None = None) -> list[float]:
        """One metric for each class; NaN for a class that the images cannot judge."""
        return [getattr(ranking.curve(weights), name)() for ranking in self.image_rankings]

    def metric(self, name: str, weights: np.ndarray | None = None) -> float:
        """One metric over all classes, with each image counted `weights` (I,) times."""
        return defined_mean(self.per_class(name, weights))


@dataclass(frozen=True)
class ClassOutcomes(Outcomes):
    """`truth` and `predicted` are (I,) classes or `BACKGROUND`; `predicted` may be `UNREAD`."""

    names: ClassVar[tuple[str, ...]] = ("accuracy", *_IMAGE_LEVEL)

    truth: np.ndarray
    predicted: np.ndarray

    def _accuracy(self, among: np.ndarray | bool, weights: np.ndarray | None) -> float:
        counted = among * (np.ones(len(self.truth)) if weights is None else weights)
        return float(counted @ (self.truth == self.predicted) / (counted.sum() or np.nan))

    def per_class(self, name: str, weights: np.ndarray | None = None) -> list[float]:
        if name != "accuracy":
            return super().per_class(name, weights)
        labels = range(self.presence.shape[1])
        return [self._accuracy(self.truth == label, weights) for label in labels]

    def metric(self, name: str, weights: np.ndarray | None = None) -> float:
        if name == "accuracy":
            return self._accuracy(True, weights)
        return super().metric(name, weights)

    def pairs(self, threshold: float) -> tuple[np.ndarray, np.ndarray]:
        """Each image's true and predicted class. The threshold has been applied already."""
        return self.truth, np.maximum(self.predicted, BACKGROUND)


@dataclass(frozen=True)
class DetectionOutcomes(Outcomes):
    """Detections and objects of all images, each with its image and class.

    `matches` is (N, 10): at each IoU threshold, the row of `objects` that the detection found, or
    `FALSE_ALARM` or `IGNORED`. Ignored objects are not listed.
    """

    names: ClassVar[tuple[str, ...]] = (
        *("ap50", "ap50_95", "rp_auc", "rp_eer", "recall_at_fppi"),
        *_IMAGE_LEVEL,
    )

    boxes: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    images: np.ndarray
    matches: np.ndarray
    objects: np.ndarray
    object_labels: np.ndarray
    object_images: np.ndarray

    def _ranking(self, label: int, level: int) -> Ranking:
        count = len(self.presence)
        hits = self.matches[:, level] >= 0
        chosen = (self.labels == label) & (self.matches[:, level] != IGNORED)
        # False alarms below the last hit change no metric, and they are most of the detections.
        chosen &= self.scores >= self.scores[chosen & hits].min(initial=np.inf)
        positives = np.bincount(self.object_images[self.object_labels == label], minlength=count)
        return Ranking(
            self.scores[chosen], hits[chosen], self.images[chosen], positives, np.ones(count)
        )

    @cached_property
    def box_rankings(self) -> list[list[Ranking]]:
        """For each class and then each IoU threshold, the detections in order of score."""
        return [
            [self._ranking(label, level) for level in range(len(OVERLAPS))]
            for label in range(self.presence.shape[1])
        ]

    def per_class(self, name: str, weights: np.ndarray | None = None) -> list[float]:
        if name in _IMAGE_LEVEL:
            return super().per_class(name, weights)
        if name in ("ap50", "ap50_95"):
            used = slice(1 if name == "ap50" else None)
            return [
                defined_mean(
                    [r.curve(weights, split_ties=True).average_precision() for r in levels[used]]
                )
                for levels in self.box_rankings
            ]
        return [getattr(levels[0].curve(weights), name)() for levels in self.box_rankings]

    def found_at(self) -> np.ndarray:
        """(M,): the score at which each object is found at IoU 0.5, or -inf."""
        scores = np.full(len(self.objects), -np.inf)
        hits = self.matches[:, 0] >= 0
        scores[self.matches[hits, 0]] = self.scores[hits]
        return scores

    def pairs(self, threshold: float) -> tuple[np.ndarray, np.ndarray]:
        """True and predicted classes of the hits, misses and false alarms at `threshold`.

        A false alarm that covers a missed object of another class is one confusion, not two errors.
        """
        found_at = self.found_at()
        found = (found_at >= threshold) & (found_at > -np.inf)
        predicted = np.where(found, self.object_labels, BACKGROUND)
        alarms = (self.matches[:, 0] == FALSE_ALARM) & (self.scores >= threshold)
        for missed in np.flatnonzero(~found):
            rows = np.flatnonzero(alarms & (self.images == self.object_images[missed]))
            rows = rows[iou(self.boxes[rows], self.objects[[missed]])[:, 0] >= OVERLAPS[0]]
            rows = rows[self.labels[rows] != self.object_labels[missed]]
            if len(rows):
                predicted[missed], alarms[rows[0]] = self.labels[rows[0]], False
        truth = np.concatenate([self.object_labels, np.full(alarms.sum(), BACKGROUND)])
        return truth, np.concatenate([predicted, self.labels[alarms]])


def confusion_matrix(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """(C + 1, C + 1) counts, true class by predicted class, with the background last."""
    matrix = np.zeros((classes + 1, classes + 1), np.int64)
    np.add.at(matrix, (truth, predicted), 1)
    return matrix
