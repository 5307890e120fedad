"""What components are told, and what they hand back, when a model shows its reasons."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from shapeyard.scene import Scene

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Evidence:
    """The windows to explain, strongest first. There may be none.

    `boxes` is (N, 4) in the scene's pixels and `labels` is (N,), indices into `classes`. `rows` is
    (N, D), and `shares` is each column's part of each score, or None if the learner cannot say.
    A descriptor or codebook is given its own columns only.
    """

    scene: Scene
    boxes: np.ndarray
    labels: np.ndarray
    classes: tuple[str, ...]
    rows: np.ndarray
    shares: np.ndarray | None

    def __getitem__(self, chosen: np.ndarray) -> Evidence:
        shares = None if self.shares is None else self.shares[chosen]
        boxes, labels, rows = self.boxes[chosen], self.labels[chosen], self.rows[chosen]
        return Evidence(self.scene, boxes, labels, self.classes, rows, shares)


@dataclass(frozen=True)
class Panel:
    """One picture of an explanation. With a `backdrop`, `draw` gets axes in its pixels, showing
    a pale copy of it."""

    title: str
    draw: Callable[[Axes], object]
    backdrop: Scene | None = None
