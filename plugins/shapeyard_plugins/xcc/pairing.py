"""Shape tokens from connected primitives (Chia et al. 2010, section 2 and eq. 1 to 3)."""

from __future__ import annotations

import math

import numpy as np

from shapeyard.jit import kernel
from shapeyard.local import Columns, Metric

LINE_LINE, ELLIPSE_LINE, ELLIPSE_ELLIPSE = range(3)

# Eq. 1, ordered so that like columns are adjacent. Lengths, widths and h are logarithms.
ANGLE_R, ANGLE_N, LENGTH_R, LENGTH_N, DISTANCE, WIDTH_R, WIDTH_N, TOWARD_X, TOWARD_Y = range(9)

METRIC = Metric(
    (
        Columns(ANGLE_R, ANGLE_N + 1, "circular", span=math.pi),
        Columns(LENGTH_R, DISTANCE + 1, "clipped-log", scales=True),
        # A line's width adds nothing at any scale, which makes the ranges 7, 8 and 9.
        Columns(
            WIDTH_R, WIDTH_R + 1, "clipped-log", scales=True, types=(ELLIPSE_LINE, ELLIPSE_ELLIPSE)
        ),
        Columns(WIDTH_N, WIDTH_N + 1, "clipped-log", scales=True, types=(ELLIPSE_ELLIPSE,)),
        Columns(TOWARD_X, TOWARD_Y + 1, "euclidean", span=2.0),
    ),
    types=3,
)

# Centres closer than this many pixels have no direction between them worth measuring.
_CONCENTRIC = 1.0


@kernel
def pair_ellipses(links: np.ndarray, ellipse_of_segment: np.ndarray) -> np.ndarray:
    """The distinct pairs that (L, 2) segment links give, once ellipses stand for their segments.

    Ellipse m is numbered S + m, after the S segments. Pairs of two lines are left out.
    """
    segments = len(ellipse_of_segment)
    pairs = np.empty((len(links), 2), np.int64)
    # Each primitive heads a linked list of the pairs in which it is the neighbour.
    latest = np.full(2 * segments, -1, np.int64)
    earlier = np.empty(len(links), np.int64)
    count = 0
    for link in range(len(links)):
        a, b = links[link, 0], links[link, 1]
        if ellipse_of_segment[a] == ellipse_of_segment[b]:
            continue
        a = a if ellipse_of_segment[a] < 0 else segments + ellipse_of_segment[a]
        b = b if ellipse_of_segment[b] < 0 else segments + ellipse_of_segment[b]
        reference, neighbour = max(a, b), min(a, b)
        twin = latest[neighbour]
        while twin >= 0 and pairs[twin, 0] != reference:
            twin = earlier[twin]
        if twin < 0:
            pairs[count, 0], pairs[count, 1] = reference, neighbour
            earlier[count], latest[neighbour] = latest[neighbour], count
            count += 1
    return pairs[:count]


@kernel
def describe_pairs(
    lines: np.ndarray, ellipses: np.ndarray, pairs: np.ndarray, scale: float, eccentricity: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Positions, types and values of the tokens of (P, 2) ``pairs``, enlarged by ``scale``.

    Ellipses are numbered after lines, and come first in a mixed pair. A pair of one kind gives
    two tokens, as each primitive is the reference in turn.
    """
    table = np.zeros((len(lines) + len(ellipses), 5), np.float32)
    for i in range(len(lines)):
        run, rise = lines[i, 2] - lines[i, 0], lines[i, 3] - lines[i, 1]
        table[i, 0], table[i, 1] = lines[i, 0] + run / 2, lines[i, 1] + rise / 2
        table[i, 2] = math.atan2(rise, run) % math.pi
        table[i, 3] = math.log(max(run * run + rise * rise, 1.0) * scale * scale) / 2
    for m in range(len(ellipses)):
        i, a, b = len(lines) + m, ellipses[m, 2], ellipses[m, 3]
        table[i, 0], table[i, 1] = ellipses[m, 0], ellipses[m, 1]
        # The paper gives round ellipses the angle pi, which is 0 under this distance.
        table[i, 2] = ellipses[m, 4] if 1 - (b / a) ** 2 > eccentricity**2 else 0.0
        table[i, 3], table[i, 4] = math.log(2 * a * scale), math.log(2 * b * scale)
    positions = np.empty((2 * len(pairs), 2), np.float32)
    types = np.empty(2 * len(pairs), np.int32)
    values = np.empty((2 * len(pairs), 9), np.float32)
    count = 0
    for pair in range(len(pairs)):
        kind = int(pairs[pair, 0] >= len(lines)) + int(pairs[pair, 1] >= len(lines))
        for turn in range(1 if kind == ELLIPSE_LINE else 2):
            r, n = pairs[pair, turn], pairs[pair, 1 - turn]
            x, y = table[n, 0] - table[r, 0], table[n, 1] - table[r, 1]
            # The half pixel moves the origin to the image's corner, where boxes have theirs.
            positions[count, 0] = (table[r, 0] + x / 2 + 0.5) * scale
            positions[count, 1] = (table[r, 1] + y / 2 + 0.5) * scale
            apart = math.sqrt(x * x + y * y)
            types[count] = kind
            values[count, ANGLE_R], values[count, ANGLE_N] = table[r, 2], table[n, 2]
            values[count, LENGTH_R], values[count, LENGTH_N] = table[r, 3], table[n, 3]
            values[count, WIDTH_R], values[count, WIDTH_N] = table[r, 4], table[n, 4]
            values[count, DISTANCE] = math.log(max(apart, _CONCENTRIC) * scale)
            values[count, TOWARD_X] = x / apart if apart >= _CONCENTRIC else 1.0
            values[count, TOWARD_Y] = y / apart if apart >= _CONCENTRIC else 0.0
            count += 1
    return positions[:count], types[:count], values[:count]
