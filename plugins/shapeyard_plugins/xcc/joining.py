"""One entry for each thing: pieces of a broken line, and the two sides of a thin stroke."""

from __future__ import annotations

import math

import numpy as np

from shapeyard.jit import kernel
from shapeyard_plugins.xcc.ellipses import Ellipses
from shapeyard_plugins.xcc.lines import Segments

_PARALLEL = math.cos(math.radians(15))
_SHORTEST_SEED = 5.0  # shorter pieces, common in texture, only extend a line
_SAME_OUTLINE = 1.5
# A ring wider than this share of its outer radius is a ring, not a drawn outline.
_THIN = 0.3


def join_lines(
    segments: Segments,
    free: np.ndarray,
    tolerance: float,
    gap: float,
    stroke_width: float,
) -> np.ndarray:
    """(N, 4) lines made of the ``free`` segments; a stroke gives its centre line."""
    seeds = np.flatnonzero(free & (segments.length >= _SHORTEST_SEED))
    seeds = seeds[np.argsort(-segments.length[seeds], kind="stable")]
    return _grow_lines(
        segments.of_pixel,
        segments.ends,
        seeds,
        free.copy(),
        float(tolerance),
        float(gap),
        float(stroke_width),
    )


def join_ellipses(ellipses: Ellipses, stroke_width: float) -> np.ndarray:
    """(M, 5) ellipses without repeats; a stroke gives its centre line."""
    x, y, a, b, angle = ellipses.shapes.T
    # In this form, unlike in axes and angle, near circles can be compared and averaged.
    skew = (a - b) / 2 * np.exp(2j * angle)
    forms = np.column_stack([x, y, (a + b) / 2, skew.real, skew.imag])
    order = np.argsort(x, kind="stable")
    keep = _absorb_twins(forms, ellipses.polarity.copy(), order, float(stroke_width))
    x, y, radius, skew_x, skew_y = forms[keep].T
    excess = np.hypot(skew_x, skew_y)
    angle = np.arctan2(skew_y, skew_x) / 2 % np.pi
    return np.column_stack([x, y, radius + excess, radius - excess, angle])


@kernel
def _absorb_twins(
    forms: np.ndarray, polarity: np.ndarray, by_x: np.ndarray, stroke_width: float
) -> np.ndarray:
    keep = np.ones(len(forms), np.bool_)
    for rank in range(len(forms)):
        for later in range(rank + 1, len(forms)):
            if forms[by_x[later], 0] - forms[by_x[rank], 0] > _SAME_OUTLINE:
                break
            i, j = min(by_x[rank], by_x[later]), max(by_x[rank], by_x[later])
            shift = math.hypot(forms[i, 0] - forms[j, 0], forms[i, 1] - forms[j, 1])
            warp = math.hypot(forms[i, 3] - forms[j, 3], forms[i, 4] - forms[j, 4])
            width = abs(forms[i, 2] - forms[j, 2])
            if not (keep[i] and keep[j]) or shift + warp > _SAME_OUTLINE:
                continue
            radius = max(forms[i, 2], forms[j, 2])
            if polarity[i] * polarity[j] < 0 and width <= min(stroke_width, _THIN * radius):
                for column in range(5):
                    forms[i, column] = (forms[i, column] + forms[j, column]) / 2
                polarity[i], keep[j] = 0.0, False
            elif width <= _SAME_OUTLINE:
                keep[j] = False
    return keep


@kernel
def _grow_lines(
    of_pixel: np.ndarray,
    ends: np.ndarray,
    seeds: np.ndarray,
    free: np.ndarray,
    tolerance: float,
    gap: float,
    stroke_width: float,
) -> np.ndarray:
    """Walk both ways along each seed, taking in the parallel segments on it or just beside it."""
    height, width = of_pixel.shape
    lines = np.empty((seeds.size, 4), np.float64)
    band = int(max(stroke_width, tolerance) + 0.5)
    count = 0
    for seed in seeds:
        if not free[seed]:
            continue
        free[seed] = False
        x0, y0 = float(ends[seed, 0]), float(ends[seed, 1])
        span = math.hypot(ends[seed, 2] - x0, ends[seed, 3] - y0)
        axis_x, axis_y = (ends[seed, 2] - x0) / span, (ends[seed, 3] - y0) / span
        # In the seed's frame the line is across = offset + slope * along, refitted as it grows.
        low, high, offset, slope = 0.0, span, 0.0, 0.0
        mass, sum_t, sum_tt, sum_s, sum_ts = span, span**2 / 2, span**3 / 3, 0.0, 0.0
        beside = beside_sum = 0.0
        for way in (1, -1):
            t = span / 2
            while low - gap <= t <= high + gap:
                for look in range(1, 2 * band + 2):
                    # Nearest first, so that a stroke's far side is met before the next stroke.
                    s = offset + slope * t + (look // 2 if look % 2 else -(look // 2))
                    x = int(x0 + t * axis_x - s * axis_y + 0.5)
                    y = int(y0 + t * axis_y + s * axis_x + 0.5)
                    if not (0 <= x < width and 0 <= y < height) or of_pixel[y, x] < 0:
                        continue
                    other = of_pixel[y, x]
                    if not free[other]:
                        continue
                    px, py = ends[other, 0] - x0, ends[other, 1] - y0
                    qx, qy = ends[other, 2] - x0, ends[other, 3] - y0
                    t0, s0 = px * axis_x + py * axis_y, py * axis_x - px * axis_y
                    t1, s1 = qx * axis_x + qy * axis_y, qy * axis_x - qx * axis_y
                    size = abs(t1 - t0)
                    parallel = size >= _PARALLEL * math.hypot(t1 - t0, s1 - s0)
                    off0, off1 = s0 - offset - slope * t0, s1 - offset - slope * t1
                    apart = max(abs(off0), abs(off1))
                    # Chains keep the bright side on one hand, so a stroke's sides are opposed.
                    opposite = t1 < t0 and abs(off0 - off1) <= 1.5 * tolerance
                    if beside:
                        opposite &= abs((off0 + off1) / 2 - beside_sum / beside) <= tolerance
                    if parallel and apart <= tolerance:
                        mass += size
                        sum_t += size * (t0 + t1) / 2
                        sum_s += size * (s0 + s1) / 2
                        sum_tt += size * (t0 * t0 + t0 * t1 + t1 * t1) / 3
                        sum_ts += size * (t0 * (2 * s0 + s1) + t1 * (s0 + 2 * s1)) / 6
                        slope = (mass * sum_ts - sum_t * sum_s) / (mass * sum_tt - sum_t**2)
                        offset = (sum_s - slope * sum_t) / mass
                    elif parallel and opposite and apart <= stroke_width:
                        beside += size
                        beside_sum += size * (off0 + off1) / 2
                    else:
                        # What lies between a stroke's sides is the cap at a break or an end.
                        middle = beside_sum / max(beside, 1e-9) / 2
                        astray = max(abs(off0 - middle), abs(off1 - middle)) - abs(middle)
                        free[other] = beside == 0 or astray > tolerance / 2
                        continue
                    free[other] = False
                    low, high = min(low, t0, t1), max(high, t0, t1)
                t += way
        if beside > mass / 3:
            offset += beside_sum / beside / 2
        for end in range(2):
            t = high if end else low
            lines[count, 2 * end] = x0 + t * axis_x - (offset + slope * t) * axis_y
            lines[count, 2 * end + 1] = y0 + t * axis_y + (offset + slope * t) * axis_x
        count += 1
    return lines[:count]
