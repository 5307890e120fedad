"""What a model says about one image."""

from dataclasses import dataclass, field, replace

import numpy as np

from shapeyard.boxes import no_boxes

BACKGROUND = -1
BACKGROUND_NAME = "background"


@dataclass(frozen=True)
class Detections:
    """Objects found in one image, strongest first.

    `boxes` is (N, 4) x0, y0, x1, y1 in pixels; `scores` is (N,); `labels` is (N,), indices into
    `classes`.
    """

    boxes: np.ndarray = field(default_factory=no_boxes)
    scores: np.ndarray = field(default_factory=lambda: np.zeros(0))
    labels: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    classes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Detections":
        return Detections(
            self.boxes[chosen], self.scores[chosen], self.labels[chosen], self.classes
        )

    @property
    def names(self) -> list[str]:
        return [self.classes[label] for label in self.labels]

    def above(self, threshold: float) -> "Detections":
        return self[self.scores >= threshold]


@dataclass(frozen=True)
class Classification:
    """A score for each of `classes`, (C,). If none reaches `threshold`, the image is background."""

    scores: np.ndarray
    classes: tuple[str, ...] = ()
    threshold: float = -np.inf

    @property
    def index(self) -> int:
        """The winning class's place in `classes`, or `BACKGROUND`."""
        best = int(np.argmax(self.scores))
        return best if self.scores[best] >= self.threshold else BACKGROUND

    @property
    def label(self) -> str:
        return BACKGROUND_NAME if self.index == BACKGROUND else self.classes[self.index]

    def above(self, threshold: float) -> "Classification":
        return replace(self, threshold=threshold)


Answer = Detections | Classification
