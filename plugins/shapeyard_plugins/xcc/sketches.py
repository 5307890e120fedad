"""Pictures of primitives and tokens, in the paper's colours."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from shapeyard.local import LocalFeatures
from shapeyard_plugins.xcc import pairing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LINE_COLOUR = "blue"
ELLIPSE_COLOUR = "magenta"


def draw_primitives(
    axes: Axes,
    lines: np.ndarray,
    ellipses: np.ndarray,
    line_strengths: np.ndarray | float = 1.0,
    ellipse_strengths: np.ndarray | float = 1.0,
) -> None:
    """Draw (N, 4) lines and (M, 5) ellipses."""
    from matplotlib.collections import LineCollection
    from matplotlib.colors import to_rgb

    width = min(30 / (len(lines) + 1) ** 0.5, 1.0)  # Thinner in a crowd, or it is one blot.
    x, y, a, b, angle = ellipses.T[..., None]
    around = np.linspace(0, 2 * np.pi, 49)
    outline = x + 1j * y + (a * np.cos(around) + 1j * b * np.sin(around)) * np.exp(1j * angle)
    for paths, colour, strengths in (
        (lines.reshape(-1, 2, 2), LINE_COLOUR, line_strengths),
        (np.stack([outline.real, outline.imag], axis=2), ELLIPSE_COLOUR, ellipse_strengths),
    ):
        if np.ndim(strengths) == 0 and len(paths):
            # One path with gaps draws far quicker than thousands of short ones.
            paths = np.pad(paths, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(
                1, -1, 2
            )
        rgba = np.empty((len(paths), 4))
        rgba[:, :3], rgba[:, 3] = to_rgb(colour), np.clip(strengths, 0, 1)
        axes.add_collection(LineCollection(list(paths), colors=rgba, linewidths=width))


def draw_tokens(axes: Axes, tokens: LocalFeatures, strengths: np.ndarray) -> None:
    """Draw both primitives of each token. A round ellipse has lost its angle, and lies level."""
    values = tokens.values.astype(np.float64)
    half_way = values[:, pairing.TOWARD_X :] * np.exp(values[:, [pairing.DISTANCE]]) / 2
    centres = np.concatenate([tokens.positions - half_way, tokens.positions + half_way])
    angle = values[:, [pairing.ANGLE_R, pairing.ANGLE_N]].ravel("F")
    a = np.exp(values[:, [pairing.LENGTH_R, pairing.LENGTH_N]].ravel("F")) / 2
    b = np.exp(values[:, [pairing.WIDTH_R, pairing.WIDTH_N]].ravel("F")) / 2
    curved = np.concatenate(
        [tokens.types != pairing.LINE_LINE, tokens.types == pairing.ELLIPSE_ELLIPSE]
    )
    reach = np.column_stack([a * np.cos(angle), a * np.sin(angle)])
    lines = np.hstack([centres - reach, centres + reach])
    ellipses = np.column_stack([centres, a, b, angle])
    strengths = np.tile(strengths, 2)
    draw_primitives(axes, lines[~curved], ellipses[curved], strengths[~curved], strengths[curved])
