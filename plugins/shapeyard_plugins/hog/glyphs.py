"""Pictures of HOG cells."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_glyphs(axes: Axes, boxes: np.ndarray, strengths: np.ndarray, colour: str) -> None:
    """Draw a stroke along each edge direction in each cell of (N, 4) `boxes`, as dark as its
    entry in (N, rows, columns, orientations) `strengths`. Negative entries are left out."""
    from matplotlib.collections import LineCollection

    for box, cells in zip(boxes, strengths, strict=True):
        rows, columns, orientations = cells.shape
        y, x, orientation = np.nonzero(cells > 0)
        if not len(x):
            continue
        side = (box[2:] - box[:2]) / (columns, rows)
        middles = box[:2] + (np.stack([x, y], axis=1) + 0.5) * side
        angles = orientation * np.pi / orientations
        arms = 0.48 * side * np.stack([-np.sin(angles), np.cos(angles)], axis=1)
        shown = cells[y, x, orientation]
        alpha = np.minimum(shown / np.quantile(shown, 0.98), 1) ** 2
        strokes = list(np.stack([middles - arms, middles + arms], axis=1))
        lines = LineCollection(strokes, colors=colour, linewidths=1.4, alpha=alpha)
        axes.add_collection(lines, autolim=False)
