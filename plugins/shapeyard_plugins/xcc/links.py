"""Which segments are connected: along a chain, or across a gap (Ferrari et al. 2006)."""

from __future__ import annotations

import numpy as np

from shapeyard.jit import kernel
from shapeyard_plugins.xcc.edges import Chains
from shapeyard_plugins.xcc.lines import Segments

# Bounds the work in dense texture; a segment of a photograph seldom has half as many.
_MOST_NEIGHBOURS = 8


def link_segments(
    chains: Chains,
    segments: Segments,
    usable: np.ndarray,
    gap: float,
    widths: tuple[float, float],
    hops: int,
) -> np.ndarray:
    """(L, 2) int64 pairs of connected segments, each pair once with the lower index first.

    From each end of a chain, a trapezoid ``gap`` pixels long and ``widths`` wide at its near and
    far sides lies along the tangent, and the end links to every segment that enters it. Links
    along a chain pass over segments that are not ``usable``. With ``hops=2``, two segments
    that have a neighbour in common are a pair as well.
    """
    neighbours, degree = _neighbours(
        chains.points,
        chains.closed,
        segments.bounds,
        segments.starts,
        segments.of_pixel,
        segments.ends,
        segments.length,
        usable,
        float(gap),
        float(widths[0]),
        float(widths[1]),
    )
    return _pairs(neighbours, degree, hops)


@kernel
def _connect(neighbours: np.ndarray, degree: np.ndarray, a: int, b: int) -> None:
    if a == b or max(degree[a], degree[b]) == _MOST_NEIGHBOURS:
        return
    for k in range(degree[a]):
        if neighbours[a, k] == b:
            return
    neighbours[a, degree[a]], neighbours[b, degree[b]] = b, a
    degree[a] += 1
    degree[b] += 1


@kernel
def _neighbours(
    points: np.ndarray,
    closed: np.ndarray,
    bounds: np.ndarray,
    starts: np.ndarray,
    of_pixel: np.ndarray,
    ends: np.ndarray,
    length: np.ndarray,
    usable: np.ndarray,
    gap: float,
    near_width: float,
    far_width: float,
) -> tuple[np.ndarray, np.ndarray]:
    height, width = of_pixel.shape
    neighbours = np.empty((len(bounds), _MOST_NEIGHBOURS), np.int64)
    degree = np.zeros(len(bounds), np.int64)
    outermost = np.full((closed.size, 2), -1, np.int64)
    for chain in range(closed.size):
        head = tail = -1
        for segment in range(starts[chain], starts[chain + 1]):
            if usable[segment]:
                if tail < 0:
                    head = segment
                else:
                    _connect(neighbours, degree, tail, segment)
                tail = segment
        if not closed[chain]:
            outermost[chain, 0], outermost[chain, 1] = head, tail
        elif tail >= 0:
            _connect(neighbours, degree, tail, head)
    for chain in range(closed.size):
        for side in range(2):
            segment = outermost[chain, side]
            if segment < 0:
                continue
            outward = (2 * side - 1) / length[segment]
            along_x = (ends[segment, 2] - ends[segment, 0]) * outward
            along_y = (ends[segment, 3] - ends[segment, 1]) * outward
            tip = bounds[segment, side]
            tip_x, tip_y = points[tip, 0] + 0.5, points[tip, 1] + 0.5
            for step in range(1, int(gap + 0.5) + 1):
                half = int((near_width + (far_width - near_width) * step / gap) / 2 + 0.5)
                for across in range(-half, half + 1):
                    x = int(tip_x + step * along_x - across * along_y)
                    y = int(tip_y + step * along_y + across * along_x)
                    if 0 <= x < width and 0 <= y < height and of_pixel[y, x] >= 0:
                        other = of_pixel[y, x]
                        if usable[other]:
                            _connect(neighbours, degree, segment, other)
    return neighbours, degree


@kernel
def _pairs(neighbours: np.ndarray, degree: np.ndarray, hops: int) -> np.ndarray:
    most = 0
    for segment in range(degree.size):
        most += degree[segment] ** hops
    pairs = np.empty((most, 2), np.int64)
    paired_with = np.full(degree.size, -1, np.int64)
    count = 0
    for segment in range(degree.size):
        for k in range(degree[segment]):
            via = neighbours[segment, k]
            for j in range(-1, degree[via] if hops == 2 else 0):
                other = via if j < 0 else neighbours[via, j]
                if other > segment and paired_with[other] != segment:
                    paired_with[other] = segment
                    pairs[count, 0], pairs[count, 1] = segment, other
                    count += 1
    return pairs[:count]
