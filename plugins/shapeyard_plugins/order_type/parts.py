"""The `order-type-parts` descriptor, which makes a search over windows affordable."""

from __future__ import annotations

import numpy as np
from pydantic import Field

from shapeyard import boxes as geometry
from shapeyard.context import Context
from shapeyard.evidence import Evidence, Panel
from shapeyard.examples import TrainingImage, TrainingSet
from shapeyard.interfaces import WindowDescriptor
from shapeyard.scene import Scene
from shapeyard.similarity import unit_rows
from shapeyard_plugins.order_type.descriptor import (
    Centring,
    Emphasis,
    KeptShare,
    Points,
    Sampling,
    Smoothing,
    gradients_panel,
)
from shapeyard_plugins.order_type.sampling import Gradients
from shapeyard_plugins.order_type.triplets import BINS, histograms

_FITTED_PARTS = 1500


class OrderTypeParts(WindowDescriptor):
    """Order-type histograms of a lattice of overlapping parts of the window.

    One histogram does not say where in a window things are; a lattice does. Windows that are one
    part's pitch apart share all but one line of their parts, and each part is worked out once.
    A part's histogram is exact. Its square roots are then projected on their principal axes, and
    weighted by the part's share of the window's gradient strength.
    """

    class Params(Sampling):
        points: Points = 16
        kept_share: KeptShare = 0.8
        smoothing: Smoothing = 0.3
        centring: Centring = 0.0
        emphasis: Emphasis = 2.0
        parts: int = Field(4, ge=1, le=12, description="Parts along each side of a window")
        overlap: float = Field(
            0.4, ge=0, le=0.9, description="Share of a part that the next covers"
        )
        context: float = Field(
            0.1, ge=0, le=0.5, description="Margin around the window, as a share of its sides"
        )
        components: int = Field(32, ge=1, le=512, description="Principal axes kept for a part")

    params: Params

    @property
    def width(self) -> int:
        return self.params.parts**2 * self.params.components

    def _side_and_pitch(self) -> tuple[float, float]:
        """Of a part, as shares of the window's side."""
        params = self.params
        side = (1 + 2 * params.context) / (1 + (params.parts - 1) * (1 - params.overlap))
        return side, side * (1 - params.overlap)

    def stride(self) -> tuple[float, float]:
        return (self._side_and_pitch()[1],) * 2

    def _parts(self, boxes: np.ndarray) -> np.ndarray:
        """(N x parts x parts, 4) boxes, rounded so that shared parts are equal."""
        side, pitch = self._side_and_pitch()
        down, across = np.mgrid[: self.params.parts, : self.params.parts].reshape(2, -1)
        corners = np.c_[across, down] * pitch - self.params.context
        extents = np.tile(geometry.sizes(boxes), 2)[:, None]
        parts = np.tile(boxes[:, :2], 2)[:, None] + np.c_[corners, corners + side] * extents
        # The odd offset keeps round numbers away from the edge between two steps.
        return np.floor(parts.reshape(-1, 4) * 16 + 0.4871) / 16

    def fit(self, training: TrainingSet, context: Context) -> None:
        from sklearn.utils.extmath import randomized_svd

        rng = context.rng("parts")
        chosen = [training.images[i] for i in rng.permutation(len(training.images))]
        chosen = [image for image in chosen if len(image.boxes)][:100]
        each = _FITTED_PARTS // len(chosen)

        def sample(index: int, image: TrainingImage) -> np.ndarray:
            parts = context.rng("parts", index).permutation(self._parts(image.boxes))
            return _roots(self.params.gradients(image.scene, parts[:each]))

        subset = TrainingSet(chosen, training.classes, training.task)
        roots = np.concatenate(subset.map(sample, context))
        wanted = self.params.components
        found = randomized_svd(roots, wanted, n_iter=2, random_state=int(rng.integers(2**31)))[2]
        self.arrays["axes"] = np.zeros((BINS, wanted), np.float32)
        self.arrays["axes"][:, : len(found)] = found.T

    def describe(self, prepared: Scene, boxes: np.ndarray) -> np.ndarray:
        distinct, places = _distinct(self._parts(boxes))
        projected = np.empty((len(distinct), self.params.components), np.float32)
        contrasts = np.empty(len(distinct), np.float32)
        done = 0
        for batch in self.params.batches(prepared, distinct):
            span = slice(done, done := done + len(batch.counts))
            projected[span] = _roots(batch) @ self.arrays["axes"]
            contrasts[span] = np.sqrt(np.einsum("wnd,wnd->wn", batch.vectors, batch.vectors)).sum(1)
        places = places.reshape(len(boxes), self.params.parts**2)
        rows = projected[places]
        rows *= unit_rows(np.sqrt(contrasts[places]))[:, :, None]
        return rows.reshape(len(boxes), self.width)

    def cost(self) -> float:
        # On a grid a window brings one new part, and the grid's rim about as many again.
        return 2 * self.params.seconds()

    def panels(self, prepared: Scene, evidence: Evidence) -> list[Panel]:
        parts = self._parts(evidence.boxes[:1] if len(evidence.boxes) else prepared.box)
        title = f"Sampled gradients in {len(parts)} parts of the best window"
        return [gradients_panel(title, prepared, self.params.gradients(prepared, parts), parts)]

    def check_arrays(self) -> None:
        self.expect("axes", np.float32, (BINS, self.params.components), -1.001, 1.001)


def _roots(sampled: Gradients) -> np.ndarray:
    return unit_rows(np.sqrt(histograms(*sampled), dtype=np.float32))


def _distinct(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique(boxes, axis=0, return_inverse=True)`, which is several times slower."""
    order = np.lexsort(boxes.T)
    ranked = boxes[order]
    new = np.ones(len(boxes), bool)
    new[1:] = (ranked[1:] != ranked[:-1]).any(axis=1)
    places = np.empty(len(boxes), np.int64)
    places[order] = np.cumsum(new) - 1
    return ranked[new], places
