"""Counts of hits and false alarms as a threshold falls, and the numbers read from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

FPPI = 0.15
_RECALL_STEPS = np.linspace(0.0, 1.0, 101)


@dataclass(frozen=True)
class Curve:
    """Running totals of `hits` and `alarms`, (K,) each, starting from 0.

    `positives` is how many things there were to find. `trials` is what false alarms are counted
    against: negative images for a ROC curve, all images for a detector's curves. A measure that
    the data cannot define is NaN.
    """

    hits: np.ndarray
    alarms: np.ndarray
    positives: float
    trials: float

    @property
    def recall(self) -> np.ndarray:
        return self.hits / (self.positives or np.nan)

    @property
    def precision(self) -> np.ndarray:
        answers = self.hits + self.alarms
        return np.divide(self.hits, answers, out=np.zeros(len(answers)), where=answers > 0)

    @property
    def alarm_rate(self) -> np.ndarray:
        return self.alarms / (self.trials or np.nan)

    def best_precision(self, recalls: np.ndarray) -> np.ndarray:
        """The highest precision at each recall or beyond; 0 where it is never reached."""
        envelope = np.maximum.accumulate(self.precision[::-1])[::-1]
        return np.append(envelope, 0.0)[np.searchsorted(self.recall, recalls)]

    def best_recall(self, alarm_rates: np.ndarray | float) -> np.ndarray:
        """The highest recall within each false alarm rate."""
        return self.recall[np.searchsorted(self.alarm_rate, alarm_rates, side="right") - 1]

    def average_precision(self) -> float:
        """COCO's 101-point interpolated average."""
        return float(self.best_precision(_RECALL_STEPS).mean()) if self.positives else np.nan

    def rp_auc(self) -> float:
        return float(np.diff(self.hits) @ self.precision[1:] / (self.positives or np.nan))

    def rp_eer(self) -> float:
        # Precision equals recall where there are as many answers as objects.
        return float(1 - np.interp(self.positives, self.hits + self.alarms, self.recall))

    def recall_at_fppi(self) -> float:
        return float(self.best_recall(FPPI))

    def roc_auc(self) -> float:
        if not (self.positives and self.trials):
            return np.nan
        return float(np.trapezoid(self.recall, self.alarm_rate))

    def roc_eer(self) -> float:
        """The error where the miss rate equals the false alarm rate (Chia et al. 2010)."""
        if not (self.positives and self.trials):
            return np.nan
        return float(np.interp(1.0, self.recall + self.alarm_rate, self.alarm_rate))

    def accuracy_at_eer(self) -> float:
        """What Thureson and Carlsson (2004) call the equal error rate."""
        return 1 - self.roc_eer()


class Ranking:
    """Answers in order of score, ready to be counted under any weighting of the images.

    `scores`, `hits` and `images` (the image of each answer) are (N,). `positives` and `trials`
    are each image's part in the `Curve` fields of those names.
    """

    def __init__(
        self,
        scores: np.ndarray,
        hits: np.ndarray,
        images: np.ndarray,
        positives: np.ndarray,
        trials: np.ndarray,
    ) -> None:
        order = np.argsort(-scores, kind="stable")
        self.scores, self.hits, self.images = scores[order], hits[order], images[order]
        self.positives, self.trials = positives.astype(float), trials.astype(float)

    @cached_property
    def _thresholds(self) -> np.ndarray:
        changes = np.flatnonzero(self.scores[1:] != self.scores[:-1]) + 1
        return np.concatenate([[0], changes, [len(self.scores)]])

    def curve(self, weights: np.ndarray | None = None, split_ties: bool = False) -> Curve:
        """Count each image `weights` times. Equal scores pass together, unless `split_ties`."""
        weights = np.ones(len(self.positives)) if weights is None else weights
        each = weights[self.images]
        hits, answers = np.zeros((2, len(each) + 1))
        np.cumsum(each * self.hits, out=hits[1:])
        np.cumsum(each, out=answers[1:])
        if not split_ties:
            hits, answers = hits[self._thresholds], answers[self._thresholds]
        return Curve(hits, answers - hits, self.positives @ weights, self.trials @ weights)


def roc(scores: np.ndarray, positive: np.ndarray) -> Curve:
    """The ROC curve of (N,) scores, which may be -inf, against (N,) booleans."""
    positive = np.asarray(positive, bool)
    images = np.arange(len(positive))
    return Ranking(np.asarray(scores, float), positive, images, positive, ~positive).curve()
