"""The weighted histogram of all triplets of gradients (Thureson and Carlsson 2004, section 2).

A triplet gives six lines: one through each point, across its gradient, and one joining each
pair. Their order by angle is the order type. Call the points a, b and c from the lowest up. The
line ac always lies between ab and bc, which leaves 720 / 3 = 240 orders, and 1,920 with polarity.

Ties break by geometry alone, so the order of the input never matters:

- Of two points at one height, the left one is the lower.
- Of parallel lines, gradient lines come first, from the lowest point up; then ab, ac and bc.
- Angles are held to about 2e-9, so that rounding errors do not undo a tie.

The time goes on adding to the histogram, so each addition here carries two triplets. With b and
c fixed, a's part of the bin is a digit under 96. Two digits pick a cell in a square table, whose
two 32-bit halves take the two weights. The 24 kinds of pair bc use that table in turn.
"""

from functools import cache
from itertools import permutations, product
from typing import Any

import numpy as np
from numba import carray, types
from numba.core.cgutils import alloca_once
from numba.extending import intrinsic

from shapeyard.jit import kernel

BINS = 1920
MAX_POINTS = 2000
MAX_STRENGTH = 2**20

# A digit is 24 (d_b <= ab) + 24 (d_c <= ab) + 12 (d_b <= ac) + 12 (d_c <= ac) + 12 (bc < ab)
# + 2 (the rank of d_a) + a's polarity, where d_p is the angle of p's gradient line.
DIGITS = 96
KINDS = 24
LANES = 16  # loops are padded to whole vectors
COLUMNS = MAX_POINTS // 2 + LANES
FEW_POINTS = 72  # up to here, clearing the table would cost more than it saves

# The six lines, numbered as the paper lists them.
LINES = ("1", "2", "3", "12", "13", "23")


@cache
def orders() -> list[tuple[str, ...]]:
    """The 240 order types, each as `LINES` by rising angle. Point 1 is the lowest, and 2 and 3
    follow clockwise. A bin is 8 x the place in this list + the three polarities as binary."""
    return [
        order
        for order in permutations(LINES)
        if [line for line in order if len(line) == 2] in (["23", "13", "12"], ["13", "12", "23"])
    ]


def histograms(
    points: np.ndarray, gradients: np.ndarray, strengths: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """(W, 1920) float64: each triplet adds its mean strength to its bin. The sums are exact.

    `points` and `gradients` are (W, N, 2) x and y, with y downward, and `strengths` is (W, N)
    integers. Histogram w takes the first `counts[w]` of its N. A polarity is 1 if the gradient
    points left, or straight up.
    """
    windows, most = strengths.shape
    if not points.shape == gradients.shape == (windows, most, 2) or counts.shape != (windows,):
        raise ValueError("each point needs a gradient and a strength, and each window a count")
    if most > MAX_POINTS or ((counts < 0) | (counts > most)).any():
        raise ValueError(f"counts must be from 0 to {min(most, MAX_POINTS)}")
    if strengths.min(initial=0) < 0 or strengths.max(initial=0) > MAX_STRENGTH:
        raise ValueError(f"strengths must be from 0 to {MAX_STRENGTH}")
    places, vectors = (np.ascontiguousarray(a, np.float64) for a in (points, gradients))
    weights, counts = (a.astype(np.int64, "C", "safe", copy=False) for a in (strengths, counts))
    return _histograms(places, vectors, weights, counts, _bins())


@cache
def _bins() -> np.ndarray:
    """(KINDS, DIGITS): the bin that each kind of pair bc and digit of a stand for."""
    bins = np.zeros((KINDS, DIGITS), np.uint16)
    for number, order in enumerate(orders()):
        clockwise = order.index("23") < order.index("12")
        b, c = "23" if clockwise else "32"
        d_a, d_b, d_c, ab, ac, bc = map(order.index, ("1", b, c, "1" + b, "1" + c, "23"))
        kind = 8 * ((d_b < bc) + (d_c < bc)) + 4 * (d_c < d_b)
        slots = 2 * ((d_b < ab) + (d_c < ab)) + (d_b < ac) + (d_c < ac) + (bc < ab)
        for polarity, (first, second, third) in enumerate(product((0, 1), repeat=3)):
            pair = 2 * second + third if clockwise else 2 * third + second
            bins[kind + pair, 12 * slots + 2 * d_a + first] = 8 * number + polarity
    return bins


@kernel(inline="always")
def _angle(right: float, up: float) -> np.int32:
    """A number that rises with the angle of an upward vector; cheaper than the angle itself."""
    length = abs(right) + up
    return np.int32((1 - right / length) * 2**29 + 0.5 if length > 0 else 0.0)


@kernel
def _histograms(
    points: np.ndarray,
    gradients: np.ndarray,
    strengths: np.ndarray,
    counts: np.ndarray,
    bins: np.ndarray,
) -> np.ndarray:
    result = np.zeros((len(counts), BINS))
    for w in range(len(counts)):
        if counts[w] < 3:
            continue
        sums = _sum_triplets(*_lowest_first(points[w], gradients[w], strengths[w], counts[w]))
        for kind in range(KINDS):
            for digit in range(DIGITS):
                result[w, bins[kind, digit]] += sums[kind, digit]
        for number in range(BINS):
            result[w, number] *= 1 / 3
    return result


@kernel
def _lowest_first(
    points: np.ndarray, gradients: np.ndarray, strengths: np.ndarray, n: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Sorted x, height, gradient line's angle, polarity and weight."""
    x, height = np.empty(n), np.empty(n)
    angles, polarities, weights = (
        np.empty(n, np.int32),
        np.empty(n, np.int32),
        np.empty(n, np.int32),
    )
    # Insertion from the end, as samples come nearly sorted, from the top down.
    for done in range(n):
        i = n - 1 - done
        up, right = gradients[i, 0], gradients[i, 1]  # a quarter turn anticlockwise
        flipped = up < 0 or (up == 0 and right < 0)
        angle = _angle(-right if flipped else right, abs(up))
        new = (-points[i, 1], points[i, 0], angle, np.int32(flipped), np.int32(strengths[i]))
        j = done
        while j:
            old = (height[j - 1], x[j - 1], angles[j - 1], polarities[j - 1], weights[j - 1])
            if old <= new:
                break
            height[j], x[j], angles[j], polarities[j], weights[j] = old
            j -= 1
        height[j], x[j], angles[j], polarities[j], weights[j] = new
    return x, height, angles, polarities, weights


@kernel(inline="always")
def _padded(points: int) -> int:
    """Columns enough for this many points and one more, in whole vectors."""
    return (points // 2 // LANES + 1) * LANES


@kernel
def _pair_tables(
    x: np.ndarray, height: np.ndarray, angles: np.ndarray, polarities: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What depends on only a and one higher point p: the angle of the line that joins them, and
    a's part of its digit when p is b, and when p is c. Points 2j and 2j + 1 share column j."""
    n, width = len(x), _padded(len(x))
    joins = np.empty((n, 2, width), np.int32)
    as_b, as_c = np.empty((n, width), np.uint16), np.empty((n, width), np.uint16)
    join = np.zeros(2 * width, np.int32)
    middle, top = np.zeros(2 * width, np.int32), np.zeros(2 * width, np.int32)
    for p in range(n):
        x_p, height_p, d_p = x[p], height[p], angles[p]
        for a in range(p):
            join[a] = _angle(x_p - x[a], height_p - height[a])
        for a in range(p):
            rank = 2 * ((angles[a] > join[a]) + (angles[a] > d_p))
            middle[a] = 24 * (d_p <= join[a]) + rank + polarities[a]
            top[a] = 12 * (d_p <= join[a]) + rank
        for j in range(_padded(p)):
            joins[p, 0, j], joins[p, 1, j] = join[2 * j], join[2 * j + 1]
            as_b[p, j] = middle[2 * j] + DIGITS * middle[2 * j + 1]
            as_c[p, j] = top[2 * j] + DIGITS * top[2 * j + 1]
    return joins, as_b, as_c


@kernel
def _link_pairs(
    joins: np.ndarray, angles: np.ndarray, polarities: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A linked list of the pairs of each kind. A pair is 65536 b + c, and 0 ends a list."""
    n = len(angles)
    heads, following = np.zeros(KINDS, np.uint32), np.empty((n, n), np.uint32)
    for b in range(1, n):
        for c in range(b + 1, n):
            bc = joins[c, b % 2, b // 2]
            kind = 8 * ((angles[b] <= bc) + (angles[c] <= bc)) + 4 * (angles[c] < angles[b])
            kind += 2 * polarities[b] + polarities[c]
            following[b, c], heads[kind] = heads[kind], b << 16 | c
    return heads, following


@intrinsic
def _stack_row(_: Any) -> Any:
    """Room for a row of cells on the stack. There the compiler knows that it overlaps no table,
    which it would otherwise check for every pair."""

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        row = alloca_once(builder, context.get_data_type(types.uint32), size=COLUMNS)
        row.align = 4 * LANES
        return row

    return types.CPointer(types.uint32)(), generate


@kernel
def _sum_triplets(
    x: np.ndarray,
    height: np.ndarray,
    angles: np.ndarray,
    polarities: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """(KINDS, DIGITS) int64 sums of the triplets' three weights."""
    n, width = len(x), _padded(len(x))
    joins, as_b, as_c = _pair_tables(x, height, angles, polarities)
    heads, following = _link_pairs(joins, angles, polarities)
    own, loads = np.zeros((2, width), np.int32), np.zeros(width, np.uint64)
    heaviest = 1
    for a in range(n):
        own[a % 2, a // 2] = angles[a]
        loads[a // 2] += np.uint64(np.int64(weights[a]) << 32 * (a % 2))
        heaviest = max(heaviest, weights[a])

    sums = np.zeros((KINDS, DIGITS), np.int64)
    tabled = n > FEW_POINTS
    table = np.zeros(DIGITS * DIGITS * tabled, np.uint64)
    capacity = (2**32 - 1) // (3 * heaviest)
    cells = carray(_stack_row(), COLUMNS)  # type: ignore[call-arg]
    for kind in range(KINDS):
        pair, room = heads[kind], capacity
        while pair:
            # Unsigned indices spare the test for negative ones.
            b, c = np.uint32(pair >> 16), np.uint32(pair & 65535)
            pair, full = following[b, c], np.uint32(b >> 1)
            d_b, d_c, bc = angles[b], angles[c], joins[c, b & 1, full]
            for j in range(_padded(b)):
                even = _three_way(joins[b, 0, j], joins[c, 0, j], bc, own[0, j], d_b, d_c, 1)
                odd = _three_way(joins[b, 1, j], joins[c, 1, j], bc, own[1, j], d_b, d_c, DIGITS)
                cells[j] = as_b[b, j] + as_c[c, j] + even + odd
            shared = weights[b] + weights[c]
            if b & 1:
                sums[kind, cells[full] % np.uint32(DIGITS)] += shared + weights[b - 1]
            if not tabled:
                for j in range(full):
                    sums[kind, cells[j] % np.uint32(DIGITS)] += shared + weights[2 * j]
                    sums[kind, cells[j] // np.uint32(DIGITS)] += shared + weights[2 * j + 1]
                continue
            if room < full:
                _drain(table, sums[kind])
                room = capacity
            room -= full
            both = np.uint64(shared * (2**32 + 1))
            # Neighbours often share a cell and would wait for each other, so halves alternate.
            half = np.uint64(full >> 1)
            for j in range(half):
                table[cells[j]] += both + loads[j]
                table[cells[j + half]] += both + loads[j + half]
            for j in range(half + half, np.uint64(full)):
                table[cells[j]] += both + loads[j]
        if tabled:
            _drain(table, sums[kind])
    return sums


@kernel(inline="always")
def _three_way(ab: int, ac: int, bc: int, d_a: int, d_b: int, d_c: int, unit: int) -> int:
    """The part of a digit that depends on all three points."""
    return (
        24 * unit * (d_c <= ab)
        + 12 * unit * (d_b <= ac)
        + 12 * unit * (bc < ab)
        + 2 * unit * (bc < d_a)
    )


@kernel
def _drain(table: np.ndarray, sums: np.ndarray) -> None:
    """Add the table's low halves up by column and its high halves by row, and clear it."""
    for odd in range(DIGITS):
        high = np.int64(0)
        for even in range(DIGITS):
            cell = table[odd * DIGITS + even]
            table[odd * DIGITS + even] = 0
            sums[even] += np.int64(cell & np.uint64(2**32 - 1))
            high += np.int64(cell >> np.uint64(32))
        sums[odd] += high
