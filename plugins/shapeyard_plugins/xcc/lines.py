"""Straight segments from edge chains, by split and merge."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from shapeyard.jit import kernel
from shapeyard_plugins.xcc.edges import Chains

# Longer chains are halved unseen, as splitting a long zigzag takes quadratic time.
_LONGEST_SEARCH = 1024


class Segments(NamedTuple):
    """The pieces of every chain, in order. Successive pieces share their end point."""

    bounds: np.ndarray
    """(S, 2) int64: each segment's first and last point."""
    starts: np.ndarray
    """(C + 1,) int64: chain c has the segments ``starts[c]:starts[c + 1]``."""
    of_pixel: np.ndarray
    """(H, W) int32: the segment that passes through each pixel, or -1."""
    ends: np.ndarray
    """(S, 4) float32: x0, y0, x1, y1 on the least-squares line."""
    length: np.ndarray
    """(S,) float32, in pixels."""
    contrast: np.ndarray
    """(S,) float32: the mean along the segment, in grey levels."""


def find_segments(chains: Chains, tolerance: float) -> Segments:
    """Cut chains into segments that stay within ``tolerance`` pixels of their chords."""
    bounds, starts = _split_and_merge(chains.points, chains.starts, float(tolerance))
    of_pixel = np.full(chains.shape, -1, np.int32)
    lines = _fit_lines(chains.points, chains.contrast, chains.pixels, bounds, of_pixel.ravel())
    return Segments(bounds, starts, of_pixel, *lines)


@kernel
def _farthest(points: np.ndarray, first: int, last: int) -> tuple[int, float]:
    """The point farthest from a chord, and its squared distance. Overshoot of an end counts."""
    x0, y0 = points[first, 0], points[first, 1]
    chord_x, chord_y = points[last, 0] - x0, points[last, 1] - y0
    inverse = np.float32(1) / max(chord_x * chord_x + chord_y * chord_y, np.float32(1e-6))
    worst, worst_distance = first, np.float32(0)
    for i in range(first + 1, last):
        x, y = points[i, 0] - x0, points[i, 1] - y0
        along = min(max((x * chord_x + y * chord_y) * inverse, np.float32(0)), np.float32(1))
        distance = (x - along * chord_x) ** 2 + (y - along * chord_y) ** 2
        if distance > worst_distance:
            worst, worst_distance = i, distance
    return worst, float(worst_distance)


@kernel
def _split_and_merge(
    points: np.ndarray, chain_starts: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    bounds = np.empty((len(points), 2), np.int64)
    starts = np.zeros(chain_starts.size, np.int64)
    pending = np.empty(len(points), np.int64)
    limit = tolerance * tolerance
    count = 0
    for chain in range(chain_starts.size - 1):
        first = chain_starts[chain]
        pending[0] = chain_starts[chain + 1] - 1
        depth = 1
        while depth:
            last = pending[depth - 1]
            if last - first > _LONGEST_SEARCH:
                cut, distance = (first + last) // 2, math.inf
            else:
                cut, distance = _farthest(points, first, last)
            if distance > limit:
                pending[depth] = cut
                depth += 1
                continue
            # A chord parallel to a straight side cuts it anywhere; merging undoes that.
            if count > starts[chain] and _farthest(points, bounds[count - 1, 0], last)[1] <= limit:
                bounds[count - 1, 1] = last
            else:
                bounds[count, 0], bounds[count, 1] = first, last
                count += 1
            first = last
            depth -= 1
        starts[chain + 1] = count
    return bounds[:count], starts


@kernel
def _fit_lines(
    points: np.ndarray,
    point_contrast: np.ndarray,
    pixels: np.ndarray,
    bounds: np.ndarray,
    of_pixel: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each segment's ends, length and contrast. Also marks its pixels in ``of_pixel``."""
    ends = np.empty((len(bounds), 4), np.float32)
    length = np.empty(len(bounds), np.float32)
    contrast = np.empty(len(bounds), np.float32)
    for segment in range(len(bounds)):
        first, last = bounds[segment, 0], bounds[segment, 1]
        for i in range(first, last + 1):
            of_pixel[pixels[i]] = segment
        x0, y0 = float(points[first, 0]), float(points[first, 1])
        # Smoothing rounds corners, so the points next to them are left out of the fit.
        trim = min((last - first) // 5, 2)
        sum_x = sum_y = xx = xy = yy = strength = 0.0
        for i in range(first + trim, last + 1 - trim):
            x, y = points[i, 0] - x0, points[i, 1] - y0
            sum_x += x
            sum_y += y
            xx += x * x
            xy += x * y
            yy += y * y
            strength += point_contrast[i]
        count = last - first + 1 - 2 * trim
        mean_x, mean_y = sum_x / count, sum_y / count
        xx, xy, yy = xx - sum_x * mean_x, xy - sum_x * mean_y, yy - sum_y * mean_y
        root = math.sqrt((xx - yy) ** 2 + 4 * xy * xy)
        axis_x, axis_y = (xx - yy + root, 2 * xy) if xx > yy else (2 * xy, yy - xx + root)
        norm = max(math.sqrt(axis_x**2 + axis_y**2), 1e-12)
        axis_x, axis_y = axis_x / norm, axis_y / norm
        near = -mean_x * axis_x - mean_y * axis_y
        far = near + (points[last, 0] - x0) * axis_x + (points[last, 1] - y0) * axis_y
        ends[segment, 0] = x0 + mean_x + near * axis_x
        ends[segment, 1] = y0 + mean_y + near * axis_y
        ends[segment, 2] = x0 + mean_x + far * axis_x
        ends[segment, 3] = y0 + mean_y + far * axis_y
        length[segment] = abs(far - near)
        contrast[segment] = strength / count
    return ends, length, contrast
