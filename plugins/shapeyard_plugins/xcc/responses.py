"""Distances under any `Metric`, and words' responses to windows (Chia et al. 2010, eq. 2 to 6).

Features are held a column of values to a row, so that every loop runs along features and
vectorises. Indices are unsigned where that spares numba's test for negative ones.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from shapeyard.jit import kernel
from shapeyard.local import LocalFeatures, Metric

# A row holds this less the paper's R, which is 0 to 2, and holds 0 where R is infinite.
PERFECT = 3.0

_ABSENT, _CIRCULAR, _CLIPPED_LOG, _EUCLIDEAN = range(4)
_KINDS = {"circular": _CIRCULAR, "clipped-log": _CLIPPED_LOG, "euclidean": _EUCLIDEAN}
_KIND, _START, _STOP, _SPAN, _SCALES = range(5)
_LANES = 16
# Multiplying by this moves the low bits of eight bytes into the top byte.
_GATHER_BITS = np.uint64(0x0102040810204080)
# The medoid of a larger group is that of its first members, which callers have shuffled.
_MEDOID_MEMBERS = 192


def tabulate(metric: Metric) -> np.ndarray:
    """(types, groups, 5) float32: the metric as the kernels read it."""
    return np.array(
        [
            [
                (
                    _KINDS[g.distance] if g.applies(kind) else _ABSENT,
                    g.start,
                    g.stop,
                    g.span,
                    g.scales,
                )
                for g in metric.groups
            ]
            for kind in range(metric.types)
        ],
        np.float32,
    )


class Words(NamedTuple):
    """W words, for an object whose diagonal is 1.

    `types` is (W,) int32. The rest are float32: (W, D) `values`, and the paper's tau, c and r as
    (W,) `allowances`, (W, 2) `offsets` and (W,) `radii`.
    """

    types: np.ndarray
    values: np.ndarray
    allowances: np.ndarray
    offsets: np.ndarray
    radii: np.ndarray

    def take(self, chosen: np.ndarray) -> Words:
        return Words(*(array[chosen] for array in self))


class Index(NamedTuple):
    """An image's features, by type: those of type t are columns `starts[t]` to `starts[t + 1]`.

    `table` is (D + 2, N) float32: the values, then x and y. Within a type, y never falls.
    """

    table: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, features: LocalFeatures, metric: Metric) -> Index:
        order = np.lexsort((features.positions[:, 1], features.types))
        table = np.empty((metric.columns + 2, len(order)), np.float32)
        table[:-2], table[-2:] = features.values[order].T, features.positions[order].T
        return cls(table, np.searchsorted(features.types[order], np.arange(metric.types + 1)))


@kernel(inline="always")
def _add_distances(
    terms: np.ndarray,
    kind: int,
    scaling: bool,
    word: np.ndarray,
    scale: float,
    log_scale: float,
    table: np.ndarray,
    first: int,
    count: int,
    totals: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Add to `totals` the terms that scale, or those that do not, of the distance from `word`,
    enlarged by `scale`, to each of `count` features from `first` on."""
    one, start, size = np.float32(1), np.uint64(first), np.uint64(count)
    for group in range(terms.shape[1]):
        form = terms[kind, group, _KIND]
        if form == _ABSENT or (terms[kind, group, _SCALES] > 0) != scaling:
            continue
        low, high = np.uint64(terms[kind, group, _START]), np.uint64(terms[kind, group, _STOP])
        if form == _CLIPPED_LOG:
            for column in range(low, high):
                value = word[column] + np.float32(log_scale)
                for i in range(size):
                    totals[i] += min(abs(table[column, start + i] - value), one)
        elif form == _CIRCULAR:
            per_period = one / terms[kind, group, _SPAN]
            for column in range(low, high):
                value = word[column] * np.float32(scale)
                for i in range(size):
                    turns = (table[column, start + i] - value) * per_period
                    totals[i] += np.float32(2) * abs(turns - np.rint(turns))
        else:
            for i in range(size):
                squares[i] = 0
            for column in range(low, high):
                value = word[column] * np.float32(scale)
                for i in range(size):
                    difference = table[column, start + i] - value
                    squares[i] += difference * difference
            for i in range(size):
                totals[i] += np.sqrt(squares[i])


@kernel
def distances(
    terms: np.ndarray, kind: int, word: np.ndarray, table: np.ndarray, first: int, count: int
) -> np.ndarray:
    """Eq. 2, from `word` to `count` columns of `table`, all of type `kind`, from `first` on."""
    totals, squares = np.zeros(count, np.float32), np.empty(count, np.float32)
    for scaling in (False, True):
        _add_distances(terms, kind, scaling, word, 1.0, 0.0, table, first, count, totals, squares)
    return totals


@kernel
def medoids(
    terms: np.ndarray, kind: int, table: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The medoid of each run of columns between `starts`, and each column's distance from its."""
    found, apart = starts[:-1].copy(), np.empty(table.shape[1], np.float32)
    for run in range(len(found)):
        first, count = starts[run], starts[run + 1] - starts[run]
        tried, least = min(count, _MEDOID_MEMBERS), np.inf
        for member in range(first, first + tried):
            total = distances(terms, kind, table[:, member].copy(), table, first, tried).sum()
            if total < least:
                found[run], least = member, total
        spread = distances(terms, kind, table[:, found[run]].copy(), table, first, count)
        for i in range(count):
            apart[first + i] = spread[i]
    return found, apart


@kernel(inline="always")
def _band(table: np.ndarray, first: int, stop: Any, low: Any, high: Any) -> tuple[int, int]:
    """The first column with a y from `low` to `high`, and how many there are."""
    y_row, lower, upper, size = len(table) - 1, first, first, stop - first
    while size > 1:
        half = size >> 1
        lower += half * (table[y_row, np.uint64(lower + half - 1)] < low)
        upper += half * (table[y_row, np.uint64(upper + half - 1)] <= high)
        size -= half
    if size:
        lower += table[y_row, lower] < low
        upper += table[y_row, upper] <= high
    return lower, max(upper - lower, 0)


@kernel(inline="always")
def _within(
    totals: np.ndarray,
    count: int,
    limit: float,
    flags: np.ndarray,
    eights: np.ndarray,
    kept: np.ndarray,
) -> np.uint64:
    """Put in `kept` the places where `totals` is at most `limit`; return how many there are.

    `eights` is `flags` read eight bytes at a time. Packing them into bits makes the cost follow
    the number found, not `count`.
    """
    for i in range(np.uint64((count + 63) & -64)):
        flags[i] = totals[i] <= limit
    found = np.uint64(0)
    for block in range(np.uint64((count + 63) >> 6)):
        bits = np.uint64(0)
        for part in range(np.uint64(8)):
            byte = eights[block * np.uint64(8) + part] * _GATHER_BITS >> np.uint64(56)
            bits |= byte << part * np.uint64(8)
        bits &= ~np.uint64(0) >> np.uint64(max(64 * int(np.int64(block)) + 64 - count, 0))
        while bits:
            kept[found] = block * np.uint64(64) + trailing_zeros(bits)  # type: ignore[call-arg]
            found += np.uint64(1)
            bits &= bits - np.uint64(1)
    return found


@kernel(inline="always")
def _bound_at_any_scale(
    terms: np.ndarray,
    kind: int,
    word: np.ndarray,
    table: np.ndarray,
    first: int,
    count: int,
    totals: np.ndarray,
    least: np.ndarray,
    most: np.ndarray,
) -> None:
    """Leave in `most` the `totals` plus what the lengths must add, as no one scale fits two of
    them that are out of proportion."""
    start, size = np.uint64(first), np.uint64(count)
    for i in range(size):
        least[i], most[i] = np.inf, -np.inf
    for group in range(terms.shape[1]):
        if terms[kind, group, _KIND] == _CLIPPED_LOG and terms[kind, group, _SCALES] > 0:
            for column in range(
                np.uint64(terms[kind, group, _START]), np.uint64(terms[kind, group, _STOP])
            ):
                value = word[column]
                for i in range(size):
                    ratio = table[column, start + i] - value
                    least[i], most[i] = min(least[i], ratio), max(most[i], ratio)
    for i in range(size):
        most[i] = totals[i] + min(max(most[i] - least[i], np.float32(0)), np.float32(1))


@kernel(fastmath={"nnan", "nsz", "contract"})
def respond(
    terms: np.ndarray, words: Words, index: Index, lattices: np.ndarray, out: np.ndarray
) -> None:
    """Eq. 5 and 6: fill (W, N) `out` with `PERFECT` - R, or 0, for the windows of `lattices`.

    A row of (G, 9) float32 `lattices` is the first window's centre x and y, the x and y steps, the
    x and y counts, the diagonal, and the x and y lengths that offsets are fractions of.

    No window searches. Each word finds the features within its allowance, and each of those writes
    to the windows that it lies close enough to.
    """
    table, starts = index
    rows, room = table.shape[0], (table.shape[1] + 127) & -64
    x_row, y_row = rows - 2, rows - 1
    near = np.zeros((rows, room), np.float32)
    fixed, totals = np.zeros(room, np.float32), np.zeros(room, np.float32)
    squares, kept = np.empty(room, np.float32), np.empty(room, np.uint32)
    flags = np.zeros(room, np.uint8)
    eights = flags.view(np.uint64)
    log_scales = np.log(lattices[:, 6])
    needed = np.zeros((len(terms), rows), np.bool_)
    for kind in range(len(terms)):
        needed[kind, x_row] = needed[kind, y_row] = True
        for group in range(terms.shape[1]):
            for column in range(int(terms[kind, group, _START]), int(terms[kind, group, _STOP])):
                if terms[kind, group, _KIND] != _ABSENT and terms[kind, group, _SCALES] > 0:
                    needed[kind, column] = True
    for w in range(len(words.types)):
        word, kind, allowance = words.values[w], words.types[w], words.allowances[w]
        for cell in range(out.shape[1]):
            out[w, cell] = 0

        # The terms that do not scale are worked out once, and rule out most features.
        low, high = np.float32(np.inf), np.float32(-np.inf)
        for g in range(len(lattices)):
            top = lattices[g, 1] + lattices[g, 8] * words.offsets[w, 1]
            radius, depth = (
                lattices[g, 6] * words.radii[w],
                (lattices[g, 5] - np.float32(1)) * lattices[g, 3],
            )
            low, high = min(low, top - radius), max(high, top + depth + radius)
        first, count = _band(table, starts[kind], starts[kind + 1], low, high)
        for i in range(count):
            totals[i] = 0
        _add_distances(terms, kind, False, word, 1.0, 0.0, table, first, count, totals, squares)
        _bound_at_any_scale(terms, kind, word, table, first, count, totals, squares, fixed)
        found = _within(fixed, count, allowance, flags, eights, kept)
        if not found:
            continue
        for row in range(rows):
            if needed[kind, row]:
                for i in range(found):
                    near[row, i] = table[row, np.uint64(first) + kept[i]]
        for i in range(found):
            fixed[i] = totals[kept[i]]

        base = 0
        for g in range(len(lattices)):
            step_x, step_y, scale = lattices[g, 2], lattices[g, 3], lattices[g, 6]
            across, down = int(lattices[g, 4]), int(lattices[g, 5])
            base += across * down
            radius = scale * words.radii[w]
            left = lattices[g, 0] + lattices[g, 7] * words.offsets[w, 0]
            top = lattices[g, 1] + lattices[g, 8] * words.offsets[w, 1]
            half, depth = np.float32((across - 1) / 2) * step_x, np.float32(down - 1) * step_y
            first, count = _band(near, 0, np.int64(found), top - radius, top + depth + radius)
            start, padded = np.uint64(first), (count + _LANES - 1) & -_LANES
            for i in range(np.uint64(padded)):
                inside = abs(near[x_row, start + i] - (left + half)) <= half + radius
                totals[i] = fixed[start + i] + (np.float32(0) if inside else np.float32(np.inf))
            _add_distances(
                terms, kind, True, word, scale, log_scales[g], near, first, padded, totals, squares
            )
            matches = _within(totals, count, allowance, flags, eights, kept)
            per_x, per_y, per_radius = (
                np.float32(1) / step_x,
                np.float32(1) / step_y,
                np.float32(1) / radius,
            )
            wide = min(int(2 * radius * per_x) + 1, across)
            tall = min(int(2 * radius * per_y) + 1, down)
            for match in range(matches):
                i = kept[match]
                x, y = near[x_row, start + i] - left, near[y_row, start + i] - top
                best = np.float32(PERFECT) - totals[i] / allowance
                x0 = min(max(math.ceil((x - radius) * per_x), 0), across - wide)
                y0 = min(max(math.ceil((y - radius) * per_y), 0), down - tall)
                for v in range(tall):
                    dy = np.float32(y0 + v) * step_y - y
                    line = base - (down - y0 - v) * across + x0
                    for u in range(wide):
                        dx = np.float32(x0 + u) * step_x - x
                        away = np.sqrt(dx * dx + dy * dy) * per_radius
                        at = np.uint64(line + u)
                        out[w, at] = max(out[w, at], (best - away) * np.float32(away <= 1))
