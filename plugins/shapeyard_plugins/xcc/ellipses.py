"""Whole and partial ellipses from edge chains, by split and merge.

Chains are split at inflections and corners until each piece fits a conic. The longest free arc
is then merged with the nearby arcs that lie on one ellipse with it, and the ellipse is accepted
if the segments that follow it cover enough of its outline. A segment serves one ellipse only.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from shapeyard.jit import kernel
from shapeyard_plugins.xcc.edges import Chains
from shapeyard_plugins.xcc.lines import Segments

# (x, y, u, v, k): the points at offset (p, q) with (1+u) p^2 + 2 v p q + (1-u) q^2 = k.
# A failed fit has k = 0.
Conic = tuple[float, float, float, float, float]

_SAMPLES_AN_ARC = 16
_SAMPLES_AN_ELLIPSE = 96
_REFITS = 4
_MOST_PARTNERS = 12
_REACH = 3.0  # partners are sought within this many lengths of an arc
_LISTED = -2
_CELL = 32
_CORNER_TRIM = 2
_NEARLY_WHOLE = 0.8
_ALIGNED = math.cos(math.radians(25))


class EllipseLimits(NamedTuple):
    """What counts as an ellipse. All are floats, and lengths are in pixels."""

    tolerance: float
    """Root-mean-square distance of the edge from an ellipse of radius 20; it grows with size."""
    min_support: float
    """The share of the outline, by length and by turning, that edges must follow."""
    min_arc: float
    """An ellipse with less edge than this must be nearly whole."""
    min_radius: float
    max_aspect: float


class Ellipses(NamedTuple):
    shapes: np.ndarray
    """(M, 5) float64: x, y, semi-axes a >= b, and the angle of a in [0, pi)."""
    polarity: np.ndarray
    """(M,) float64, from 1 (brighter outside all round) to -1 (darker)."""
    of_segment: np.ndarray
    """(S,) int64: the ellipse that each segment lies on, or -1."""


def find_ellipses(chains: Chains, segments: Segments, limits: EllipseLimits) -> Ellipses:
    """The ellipses that the chains follow, those with the longest arcs first."""
    points, bounds = chains.points, segments.bounds
    arcs, frames = _split_into_arcs(points, bounds, segments.starts, chains.closed, limits)
    longest_first = np.argsort(arcs[:, 0] - arcs[:, 1], kind="stable")
    arcs, frames = arcs[longest_first], frames[longest_first]
    found, of_segment = _merge_arcs(chains, segments, arcs, frames, limits)
    return Ellipses(found[:, :5].copy(), found[:, 5], of_segment)


@kernel(forceinline=True)
def _sample(first: int, last: int, most: int, chosen: np.ndarray, count: int) -> int:
    """Append up to ``most`` evenly spread points of a range to ``chosen[:count]``."""
    trim = min((last - first) // 5, _CORNER_TRIM)
    span = last - first + 1 - 2 * trim
    taken = min(span, most, chosen.size - count)
    step = span / max(taken, 1)
    for i in range(taken):
        chosen[count + i] = first + trim + int((i + 0.5) * step)
    return count + taken


@kernel
def _fit(points: np.ndarray, chosen: np.ndarray, count: int, max_aspect: float) -> Conic:
    """The least-squares conic of unit trace, or the circle if that conic is no fair ellipse."""
    x0, y0 = float(points[chosen[0], 0]), float(points[chosen[0], 1])
    # Regress z = x^2 + y^2 on x, y, p = x^2 - y^2 and q = 2xy.
    sx = sy = sp = sq = sz = xp = xq = xz = yp = yq = yz = pp = pq = pz = qq = qz = 0.0
    for i in range(count):
        x, y = points[chosen[i], 0] - x0, points[chosen[i], 1] - y0
        p, q, z = x * x - y * y, 2 * x * y, x * x + y * y
        sx, sy, sp, sq, sz = sx + x, sy + y, sp + p, sq + q, sz + z
        xp, xq, xz, yp, yq, yz = (
            xp + x * p,
            xq + x * q,
            xz + x * z,
            yp + y * p,
            yq + y * q,
            yz + y * z,
        )
        pp, pq, pz, qq, qz = pp + p * p, pq + p * q, pz + p * z, qq + q * q, qz + q * z
    mx, my, mp, mq, mz = sx / count, sy / count, sp / count, sq / count, sz / count
    xx, xy, yy = (sz + sp) / 2 - sx * mx, sq / 2 - sx * my, (sz - sp) / 2 - sy * my
    xp, xq, xz = xp - sx * mp, xq - sx * mq, xz - sx * mz
    yp, yq, yz = yp - sy * mp, yq - sy * mq, yz - sy * mz
    spread = xx * yy - xy * xy
    if spread < 1e-6:
        return 0.0, 0.0, 0.0, 0.0, 0.0
    xx, xy, yy = xx / spread, xy / spread, yy / spread
    p_x, p_y = yy * xp - xy * yp, xx * yp - xy * xp
    q_x, q_y = yy * xq - xy * yq, xx * yq - xy * xq
    z_x, z_y = yy * xz - xy * yz, xx * yz - xy * xz
    pp, pq = pp - sp * mp - p_x * xp - p_y * yp, pq - sp * mq - q_x * xp - q_y * yp
    pz, qz = pz - sp * mz - z_x * xp - z_y * yp, qz - sq * mz - z_x * xq - z_y * yq
    qq = qq - sq * mq - q_x * xq - q_y * yq
    determinant = max(pp * qq - pq * pq, 1e-9)
    u, v = (pq * qz - qq * pz) / determinant, (pq * pz - pp * qz) / determinant
    if u * u + v * v > ((max_aspect**2 - 1) / (max_aspect**2 + 1)) ** 2:
        u = v = 0.0
    d, e = z_x + u * p_x + v * q_x, z_y + u * p_y + v * q_y
    twice = 2 * (1 - u * u - v * v)
    x, y = ((1 - u) * d - v * e) / twice, ((1 + u) * e - v * d) / twice
    k = mz + u * mp + v * mq - d * mx - e * my + (d * x + e * y) / 2
    return x0 + x, y0 + y, u, v, max(k, 0.0)


@kernel(forceinline=True)
def _offset(points: np.ndarray, i: int, conic: Conic) -> tuple[float, float]:
    """A point's squared Sampson distance, and its gradient's signed squared outward cosine."""
    x, y, u, v, k = conic
    p, q = points[i, 0] - x, points[i, 1] - y
    out_x, out_y = (1 + u) * p + v * q, v * p + (1 - u) * q
    inverse = 1 / (out_x * out_x + out_y * out_y + 1e-9)
    facing = out_x * points[i, 2] + out_y * points[i, 3]
    return (p * out_x + q * out_y - k) ** 2 * inverse / 4, facing * abs(facing) * inverse


@kernel(forceinline=True)
def _error(points: np.ndarray, chosen: np.ndarray, count: int, conic: Conic) -> float:
    """The mean squared distance of ``chosen[:count]``."""
    total = 0.0
    for i in range(count):
        total += _offset(points, chosen[i], conic)[0]
    return total / count if conic[4] > 0 else math.inf


@kernel(forceinline=True)
def _allowed_error(conic: Conic, tolerance: float) -> float:
    """Small outlines must fit closely, or any blob would do; lenses bend the large ones."""
    return tolerance**2 * min(max(math.sqrt(conic[4]) / 20, 0.25), 2.0)


@kernel(forceinline=True)
def _follows(points: np.ndarray, first: int, last: int, conic: Conic, allowed: float) -> bool:
    """Whether three points spread over a range lie on the conic, and run along it."""
    for sixth in (3, 1, 5):
        distance, facing = _offset(points, first + ((last - first) * sixth + 3) // 6, conic)
        if distance > allowed or abs(facing) < _ALIGNED**2:
            return False
    return True


@kernel
def _split_into_arcs(
    points: np.ndarray,
    bounds: np.ndarray,
    starts: np.ndarray,
    closed: np.ndarray,
    limits: EllipseLimits,
) -> tuple[np.ndarray, np.ndarray]:
    """Arcs as first and last point, and frames: their middle, inward normal and polarity."""
    arcs = np.empty((len(bounds), 2), np.int64)
    frames = np.empty((len(bounds), 5), np.float64)
    pending = np.empty((len(bounds) + 1, 2), np.int64)
    chosen = np.empty(2 * _SAMPLES_AN_ARC, np.int64)
    turns_left = np.zeros(len(bounds), np.bool_)
    sharpness = np.zeros(len(bounds), np.float32)
    count = 0
    for chain in range(closed.size):
        depth = 0
        run = starts[chain]
        for joint in range(starts[chain] + 1, starts[chain + 1]):
            a, b, c = bounds[joint - 1, 0], bounds[joint, 0], bounds[joint, 1]
            turns_left[joint] = (points[b, 0] - points[a, 0]) * (points[c, 1] - points[b, 1]) > (
                points[b, 1] - points[a, 1]
            ) * (points[c, 0] - points[b, 0])
            a, c = max(a, b - 2), min(c, b + 2)
            sharpness[joint] = -points[a, 2] * points[c, 2] - points[a, 3] * points[c, 3]
            # The segment that holds an inflection belongs to the runs on both its sides.
            if joint > run + 1 and turns_left[joint] != turns_left[joint - 1]:
                pending[depth, 0], pending[depth, 1] = run, joint - 1
                depth += 1
                run = joint - 1
        pending[depth, 0], pending[depth, 1] = run, starts[chain + 1] - 1
        depth += 1
        while depth:
            depth -= 1
            head, tail = pending[depth, 0], pending[depth, 1]
            first, last = bounds[head, 0], bounds[tail, 1]
            if head == tail or last - first < 2 * limits.min_radius + 2:
                continue
            taken = _sample(first, last, _SAMPLES_AN_ARC, chosen, 0)
            conic = _fit(points, chosen, taken, limits.max_aspect)
            if _error(points, chosen, taken, conic) <= _allowed_error(conic, limits.tolerance):
                middle = (first + last) // 2
                inward = -1.0 if _offset(points, middle, conic)[1] > 0 else 1.0
                arcs[count, 0], arcs[count, 1], frames[count, 4] = first, last, inward
                for axis in range(2):
                    frames[count, axis] = points[middle, axis]
                    frames[count, 2 + axis] = inward * points[middle, 2 + axis]
                count += 1
                continue
            corner = head + 1
            for joint in range(head + 2, tail + 1):
                if sharpness[joint] > sharpness[corner]:
                    corner = joint
            pending[depth, 1] = corner - 1
            pending[depth + 1, 0], pending[depth + 1, 1] = corner, tail
            depth += 2
    return arcs[:count], frames[:count]


@kernel
def _axes(conic: Conic) -> tuple[float, float, float]:
    _, _, u, v, k = conic
    flatness = math.sqrt(u * u + v * v)
    angle = (math.atan2(v, u) + math.pi) / 2 % math.pi
    return math.sqrt(k / (1 - flatness)), math.sqrt(k / (1 + flatness)), angle


@kernel
def _merge_arcs(
    chains: Chains, segments: Segments, arcs: np.ndarray, frames: np.ndarray, limits: EllipseLimits
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of x, y, a, b, angle, polarity; and each segment's ellipse. Arcs are longest first."""
    points, total = chains.points, len(segments.bounds)
    height, width = segments.of_pixel.shape
    # A grid of linked lists holds the arcs that have not been seeds yet.
    cell_first = np.full((height // _CELL + 1, width // _CELL + 1), -1, np.int64)
    cell_next = np.empty(len(arcs), np.int64)
    middles = np.empty(len(arcs), np.int64)
    for arc in range(len(arcs) - 1, -1, -1):
        row, column = int(frames[arc, 1]) // _CELL, int(frames[arc, 0]) // _CELL
        cell_next[arc], cell_first[row, column] = cell_first[row, column], arc
        middles[arc] = segments.of_pixel.flat[chains.pixels[(arcs[arc, 0] + arcs[arc, 1]) // 2]]
    found = np.empty((len(arcs), 6), np.float64)
    owner = np.full(total, -1, np.int64)
    members = np.empty(total, np.int64)
    partners = np.empty((_MOST_PARTNERS + 1, 2), np.float64)
    chosen = np.empty(1024, np.int64)
    count = 0
    for seed in range(len(arcs)):
        cell_first[int(frames[seed, 1]) // _CELL, int(frames[seed, 0]) // _CELL] = cell_next[seed]
        if owner[middles[seed]] >= 0:
            continue
        span = arcs[seed, 1] - arcs[seed, 0]
        near = 0
        if 2 * span >= limits.min_arc:
            reach = _REACH * span
            near = _find_partners(
                frames, seed, reach, cell_first, cell_next, middles, owner, partners
            )
        merged, alone, gain = _best_merger(
            points, arcs, frames, seed, partners, near, chosen, limits
        )
        for attempt in range(0 if gain else 1, 2):
            conic, promise = (alone, 1.5 * span) if attempt else (merged, 2.0 * (span + gain))
            conic, size, polarity = _confirm(
                chains, segments, owner, members, chosen, conic, promise, limits
            )
            if size:
                for k in range(size):
                    owner[members[k]] = count
                found[count, 0], found[count, 1], found[count, 5] = conic[0], conic[1], polarity
                found[count, 2], found[count, 3], found[count, 4] = _axes(conic)
                count += 1
                break
    return found[:count], owner


@kernel
def _find_partners(
    frames: np.ndarray,
    seed: int,
    reach: float,
    cell_first: np.ndarray,
    cell_next: np.ndarray,
    middles: np.ndarray,
    owner: np.ndarray,
    partners: np.ndarray,
) -> int:
    """Fill ``partners`` (arc, remoteness) with the nearest free arcs that face the seed."""
    x, y = frames[seed, 0], frames[seed, 1]
    rows, columns = cell_first.shape
    left, right = int(max(x - reach, 0) / _CELL), min(int((x + reach) / _CELL) + 1, columns)
    near = 0
    for row in range(int(max(y - reach, 0) / _CELL), min(int((y + reach) / _CELL) + 1, rows)):
        for column in range(left, right):
            arc = cell_first[row, column]
            while arc >= 0:
                to_x, to_y = frames[arc, 0] - x, frames[arc, 1] - y
                ahead = to_x * frames[seed, 2] + to_y * frames[seed, 3]
                back = -to_x * frames[arc, 2] - to_y * frames[arc, 3]
                # Arcs of one ellipse see each other at like angles, however far apart.
                low, high = min(ahead, back), max(ahead, back)
                distance = to_x * to_x + to_y * to_y
                if (distance < reach * reach) & (3 * low > high) & (owner[middles[arc]] < 0):
                    remoteness, slot = distance * (high / low) ** 2, near
                    while slot and partners[slot - 1, 1] > remoteness:
                        partners[slot, 0] = partners[slot - 1, 0]
                        partners[slot, 1] = partners[slot - 1, 1]
                        slot -= 1
                    partners[slot, 0], partners[slot, 1] = arc, remoteness
                    near = min(near + 1, _MOST_PARTNERS)
                arc = cell_next[arc]
    return near


@kernel
def _best_merger(
    points: np.ndarray,
    arcs: np.ndarray,
    frames: np.ndarray,
    seed: int,
    partners: np.ndarray,
    near: int,
    chosen: np.ndarray,
    limits: EllipseLimits,
) -> tuple[Conic, Conic, int]:
    """The conic of seed and partner that most partners follow, the seed's own, and points won."""
    own = _sample(arcs[seed, 0], arcs[seed, 1], _SAMPLES_AN_ARC, chosen, 0)
    alone = best = _fit(points, chosen, own, limits.max_aspect)
    best_gain = 0
    for k in range(near):
        arc = int(partners[k, 0])
        taken = _sample(arcs[arc, 0], arcs[arc, 1], own // 2 + 1, chosen, own)
        conic = _fit(points, chosen, taken, limits.max_aspect)
        allowed = _allowed_error(conic, limits.tolerance)
        if _error(points, chosen, taken, conic) > allowed:
            continue
        gain = 0
        for j in range(near):
            arc = int(partners[j, 0])
            if _follows(points, arcs[arc, 0], arcs[arc, 1], conic, 9 * allowed):
                # Like polarity counts more, or the two sides of a dashed stroke would be mixed.
                discount = 1 if frames[arc, 4] == frames[seed, 4] else 2
                gain += (arcs[arc, 1] - arcs[arc, 0]) // discount
        if gain > best_gain:
            best, best_gain = conic, gain
    return best, alone, best_gain


@kernel
def _confirm(
    chains: Chains,
    segments: Segments,
    owner: np.ndarray,
    members: np.ndarray,
    chosen: np.ndarray,
    conic: Conic,
    promise: float,
    limits: EllipseLimits,
) -> tuple[Conic, int, float]:
    """Gather the free segments along a conic into ``members`` and refit, while they grow.

    ``promise`` is the most edge that may be hoped for. Gives the conic, the number of members
    (0 if it is refused) and the polarity.
    """
    points, bounds, length = chains.points, segments.bounds, segments.length
    covered = turned = outward = 0.0
    for _ in range(_REFITS):
        a, b, _angle = _axes(conic)
        perimeter = math.pi * (3 * (a + b) - math.sqrt((3 * a + b) * (a + 3 * b)))
        needed = max(limits.min_support * perimeter, min(limits.min_arc, _NEARLY_WHOLE * perimeter))
        if b < limits.min_radius or promise < needed:
            return conic, 0, 0.0
        before = covered
        size, covered = _gather(chains, segments, owner, members, conic, limits.tolerance)
        if covered < 0.7 * needed:
            return conic, 0, 0.0
        sampled = taken = 0
        for k in range(size):
            first, last = bounds[members[k], 0], bounds[members[k], 1]
            share = 2 + int(_SAMPLES_AN_ELLIPSE * length[members[k]] / covered)
            sampled = _sample(first, last, share, chosen, sampled)
        # Segments hook round at their ends, where an occluder or a gap cuts the outline.
        for k in range(sampled):
            chosen[taken] = chosen[k]
            taken += abs(_offset(points, chosen[k], conic)[1]) > _ALIGNED**2
        conic = _fit(points, chosen, taken, limits.max_aspect)
        if covered <= before or covered > 0.9 * perimeter:
            break
        promise = 2 * covered
    error = _error(points, chosen, taken, conic)
    if covered < needed or error > _allowed_error(conic, limits.tolerance):
        return conic, 0, 0.0
    for k in range(size):
        first, last = bounds[members[k], 0], bounds[members[k], 1]
        turned += _turn(points, first, last, conic)
        outward += _offset(points, (first + last) // 2, conic)[1] * length[members[k]]
    return conic, size if turned >= 2 * math.pi * limits.min_support else 0, outward / covered


@kernel
def _gather(
    chains: Chains,
    segments: Segments,
    owner: np.ndarray,
    members: np.ndarray,
    conic: Conic,
    tolerance: float,
) -> tuple[int, float]:
    """Walk round a conic, listing the free segments that follow it. Gives count and length."""
    points, of_pixel, bounds = chains.points, segments.of_pixel, segments.bounds
    height, width = of_pixel.shape
    allowed = 0.25 + 6 * _allowed_error(conic, tolerance)
    a, b, angle = _axes(conic)
    steps = int(min(8 + a * 1.5, 256))
    step = complex(math.cos(2 * math.pi / steps), math.sin(2 * math.pi / steps))
    axis, phase = complex(math.cos(angle), math.sin(angle)), 1 + 0j
    size, covered, previous = 0, 0.0, -1
    for _ in range(steps):
        phase *= step
        offset = complex(a * phase.real, b * phase.imag) * axis
        x, y = int(conic[0] + offset.real + 0.5), int(conic[1] + offset.imag + 0.5)
        if not (0 < x < width - 1 and 0 < y < height - 1):
            continue
        segment = of_pixel[y, x]
        if segment < 0:
            segment = max(of_pixel[y, x - 1], of_pixel[y, x + 1])
            segment = max(segment, of_pixel[y - 1, x], of_pixel[y + 1, x])
        if segment < 0 or segment == previous:
            continue
        previous = segment
        first, last = bounds[segment, 0], bounds[segment, 1]
        if owner[segment] == -1 and _follows(points, first, last, conic, allowed):
            owner[segment], members[size] = _LISTED, segment
            size += 1
            covered += segments.length[segment]
    for k in range(size):
        owner[members[k]] = -1
    return size, covered


@kernel
def _turn(points: np.ndarray, first: int, last: int, conic: Conic) -> float:
    """The angle through which the conic's normal turns between two points."""
    x, y, u, v, _ = conic
    p, q = points[first, 0] - x, points[first, 1] - y
    from_x, from_y = (1 + u) * p + v * q, v * p + (1 - u) * q
    p, q = points[last, 0] - x, points[last, 1] - y
    to_x, to_y = (1 + u) * p + v * q, v * p + (1 - u) * q
    return abs(math.atan2(from_x * to_y - from_y * to_x, from_x * to_x + from_y * to_y))
