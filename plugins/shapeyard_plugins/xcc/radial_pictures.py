"""Pictures of a radial codebook and of its votes (Chia et al. 2010, figures 1, 3 and 7)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from shapeyard.interfaces import LocalDescriptor
from shapeyard.local import LocalFeatures, Metric
from shapeyard_plugins.xcc.responses import Index, Words, distances, tabulate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Words are drawn for an object with this diagonal, as descriptors sketch in pixels.
_DIAGONAL = 300.0


def matched(
    metric: Metric, words: Words, index: Index, places: np.ndarray, scale: float
) -> LocalFeatures:
    """The words at `scale`, each moved from its expected place to its best match, t* of eq. 5."""
    terms, positions = tabulate(metric), places.astype(np.float32)
    values = metric.rescaled(LocalFeatures(positions, words.types, words.values), scale).values
    reach, points = scale * words.radii[:, None], index.table[-2:].T
    low, high = (places - reach).min(0, initial=np.inf), (places + reach).max(0, initial=-np.inf)
    near = np.flatnonzero(((low <= points) & (points <= high)).all(axis=1))
    table, starts = index.table.take(near, axis=1), np.searchsorted(near, index.starts)
    for w, kind in enumerate(words.types.tolist()):
        first, stop = starts[kind : kind + 2].tolist()
        points = table[-2:, first:stop].T
        unlike = distances(terms, kind, values[w], table, first, stop - first)
        away = np.hypot(*(points - places[w]).T)
        costs = np.stack([unlike / words.allowances[w], away / (scale * words.radii[w])])
        allowed = np.flatnonzero((costs <= 1).all(axis=0))
        if len(allowed):
            positions[w] = points[allowed[costs[:, allowed].sum(axis=0).argmin()]]
    return LocalFeatures(positions, words.types, values)


def draw_codebook(
    axes: Axes, descriptor: LocalDescriptor, words: LocalFeatures, shape: np.ndarray
) -> None:
    """Words around the centre of a box with sides `shape`. They come best, and darkest, first."""
    strengths = np.linspace(0.9, 0.15, len(words))
    descriptor.sketch(axes, descriptor.metric.rescaled(words, _DIAGONAL), strengths)
    x, y = shape * _DIAGONAL / 2
    _outline(axes, np.array([-x, -y, x, y]), "0.6")
    axes.plot(0, 0, "+", color="goldenrod", markersize=14, markeredgewidth=2.5)
    margin = _DIAGONAL / 16
    axes.set(xlim=(-x - margin, x + margin), ylim=(y + margin, -y - margin), aspect="equal")
    axes.set_axis_off()


def draw_votes(
    axes: Axes,
    descriptor: LocalDescriptor,
    boxes: np.ndarray,
    voters: list[tuple[LocalFeatures, np.ndarray]],
) -> None:
    """Each box, and the words that voted for it, as dark as their shares of its score."""
    for box, (words, shares) in zip(boxes, voters, strict=True):
        _outline(axes, box, "tab:green")
        if len(words):
            descriptor.sketch(axes, words, np.sqrt(shares / shares.max()))


def _outline(axes: Axes, box: np.ndarray, colour: str) -> None:
    from matplotlib.patches import Rectangle

    x0, y0, x1, y1 = box.tolist()
    axes.add_patch(Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, edgecolor=colour))
