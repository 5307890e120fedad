"""The `order-type` descriptor."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from shapeyard.boxes import diagonals
from shapeyard.component import Parameters
from shapeyard.evidence import Evidence, Panel
from shapeyard.interfaces import WindowDescriptor
from shapeyard.scene import Scene
from shapeyard.similarity import unit_rows
from shapeyard_plugins.order_type.sampling import (
    STRONGEST,
    Gradients,
    integral_tones,
    sample_gradients,
)
from shapeyard_plugins.order_type.triplets import BINS, MAX_POINTS, histograms

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BATCH = 64
_WINDOWS_DRAWN = 3

Points = Annotated[
    int, Field(ge=3, le=MAX_POINTS, description="Gradients a histogram; time grows as their cube")
]
KeptShare = Annotated[
    float, Field(ge=0.05, le=1, description="Share of cells, the strongest, that give a gradient")
]
Smoothing = Annotated[float, Field(ge=0.1, le=5, description="The Gaussian's sigma, in cells")]
Centring = Annotated[
    float, Field(ge=0, le=5, description="Gradients fade to exp(-centring) at the window's sides")
]
Emphasis = Annotated[
    float, Field(ge=0, le=4, description="A gradient's strength is its length to this power")
]


class Sampling(Parameters):
    """Which gradients stand for a window."""

    points: Points = 500
    kept_share: KeptShare = 0.5
    smoothing: Smoothing = 0.9
    centring: Centring = 1.6
    emphasis: Emphasis = 1.5

    def batches(self, scene: Scene, boxes: np.ndarray) -> Iterator[Gradients]:
        """The windows' gradients, a few windows at a time."""
        integral = integral_tones(scene.gray)
        for first in range(0, len(boxes), _BATCH):
            yield self._sample(integral, boxes[first : first + _BATCH])

    def gradients(self, scene: Scene, boxes: np.ndarray) -> Gradients:
        return self._sample(integral_tones(scene.gray), boxes)

    def seconds(self) -> float:
        """About what one window's histogram takes."""
        return 5e-6 + 2e-7 * self.points + 1e-8 * self.points**2 + 4.5e-11 * self.points**3

    def _sample(self, integral: np.ndarray, boxes: np.ndarray) -> Gradients:
        settings = {name: getattr(self, name) for name in Sampling.model_fields}
        return sample_gradients(integral, boxes, **settings)


class OrderType(WindowDescriptor):
    """A window's histogram of all triplets of its sampled gradients, scaled to length one.

    A window with fewer than three gradients gives zeros.
    """

    class Params(Sampling):
        power: float = Field(0.7, gt=0, le=2, description="Each bin is raised to this power")
        floor: float = Field(
            0.3, ge=0, lt=1, description="Then this share of the mean bin is taken off each"
        )

    params: Params

    @property
    def width(self) -> int:
        return BINS

    def describe(self, prepared: Scene, boxes: np.ndarray) -> np.ndarray:
        scene = prepared
        if scene.cache is not None and np.array_equal(boxes, scene.box):
            kept = scene.cache.fetch(self, scene.pixels, lambda: {"rows": self._rows(scene, boxes)})
            return kept["rows"]
        return self._rows(scene, boxes)

    def _rows(self, scene: Scene, boxes: np.ndarray) -> np.ndarray:
        rows = [np.empty((0, BINS), np.float32)]
        for batch in self.params.batches(scene, boxes):
            bins = unit_rows(histograms(*batch)) ** self.params.power
            bins -= self.params.floor * bins.mean(axis=1, keepdims=True)
            rows.append(unit_rows(np.maximum(bins, 0)))
        return np.concatenate(rows)

    def cost(self) -> float:
        return self.params.seconds()

    def panels(self, prepared: Scene, evidence: Evidence) -> list[Panel]:
        boxes = evidence.boxes[:_WINDOWS_DRAWN] if len(evidence.boxes) else prepared.box
        title = f"Sampled gradients, up to {self.params.points} a window"
        return [gradients_panel(title, prepared, self.params.gradients(prepared, boxes), boxes)]


def gradients_panel(title: str, scene: Scene, sampled: Gradients, boxes: np.ndarray) -> Panel:
    return Panel(title, partial(_draw_gradients, sampled, boxes), scene)


def _draw_gradients(sampled: Gradients, boxes: np.ndarray, axes: Axes) -> None:
    """An arrow for each gradient, pointing to the lighter side; longer is stronger."""
    for points, vectors, strengths, count, diagonal in zip(*sampled, diagonals(boxes), strict=True):
        if count:
            lengths = 0.6 * diagonal / count**0.5 * (0.3 + np.sqrt(strengths[:count] / STRONGEST))
            arrows = vectors[:count] * (lengths / np.hypot(*vectors[:count].T))[:, None]
            axes.quiver(
                *points[:count].T,
                *arrows.T,
                angles="xy",
                scale_units="xy",
                scale=1,
                pivot="middle",
                width=0.003,
                color="tab:blue",
            )
