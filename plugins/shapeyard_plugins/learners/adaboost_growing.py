"""Grows boosted CART trees from histograms of binned rows.

A tree with k splits has leaves 0 to k. All rows start in leaf 0, and split j moves the rows of leaf
`parents[j]` whose value in `columns[j]` is above its threshold to leaf j + 1.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shapeyard.context import Context
from shapeyard.jit import kernel

UNUSED = -1

_QUANTILE_ROWS = 1024
_BLOCK = 128
# Added to the weight of each side, of a total of 1, so that a few light rows decide nothing.
_SMOOTHING = 1e-3
_LEAST_GAIN = 1e-6
_LEAST_ERROR = 1e-4


class Trees(NamedTuple):
    """R trees: (R, K) `columns`, `thresholds` and `parents`, and (R, K + 1) `leaves`.

    A tree that stopped short of K splits has `UNUSED` parents.
    """

    columns: np.ndarray
    thresholds: np.ndarray
    parents: np.ndarray
    leaves: np.ndarray


@dataclass(frozen=True)
class Binned:
    """Rows as bytes, held both ways round, with their columns shuffled.

    Column d here is the caller's `order[d]`. A value's bin is the number of `edges[:, d]` below it.
    """

    by_row: np.ndarray
    by_column: np.ndarray
    edges: np.ndarray
    order: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, rare: np.ndarray, bins: int, context: Context) -> Binned:
        """Bin (N, D) rows. Those marked `rare` have as much say in the edges as the others."""
        rng = context.rng("bins")
        order = rng.permutation(rows.shape[1]).astype(np.int32)
        sample = np.concatenate(
            [rng.permutation(np.flatnonzero(side))[:_QUANTILE_ROWS] for side in (rare, ~rare)]
        )
        place = np.argsort(order)
        by_column = np.empty(rows.shape[::-1], np.uint8)
        by_row = np.empty(rows.shape, np.uint8)
        edges = np.empty((bins - 1, rows.shape[1]), np.float32)

        def cut(start: int) -> None:
            block, places = rows[:, start : start + _BLOCK], place[start : start + _BLOCK]
            edges[:, places] = found = _quantile_edges(np.sort(block[sample], axis=0), bins)
            by_column[places] = _count_below(np.array(block, np.float32, order="C"), found).T

        def turn(start: int) -> None:
            by_row[:, start : start + _BLOCK] = by_column[start : start + _BLOCK].T

        for step in (cut, turn):
            context.map(step, range(0, rows.shape[1], _BLOCK))
        return cls(by_row, by_column, edges, order)


def _quantile_edges(ordered: np.ndarray, bins: int) -> np.ndarray:
    """(bins - 1, D) edges for sorted columns. The least value, often "absent", gets its own bin."""
    last = len(ordered) - 1
    floor = (ordered == ordered[0]).sum(axis=0) - 1
    below = floor + (last - floor) * np.arange(bins - 1)[:, None] // (bins - 1)
    lower = np.take_along_axis(ordered, below, axis=0)
    upper = np.take_along_axis(ordered, np.minimum(below + 1, last), axis=0)
    return np.ascontiguousarray(lower / 2 + upper / 2, np.float32)


@kernel
def _count_below(rows: np.ndarray, edges: np.ndarray) -> np.ndarray:
    bins = np.empty(rows.shape, np.uint8)
    counts = np.empty(rows.shape[1], np.int32)
    for i in range(len(rows)):
        counts.fill(0)
        for edge in range(len(edges)):
            for d in range(len(counts)):
                counts[d] += rows[i, d] > edges[edge, d]
        for d in range(len(counts)):
            bins[i, d] = counts[d]
    return bins


class Recipe(NamedTuple):
    """How to boost. Each tree is shaped on about `rows` rows and `columns` columns."""

    rounds: int
    splits: int
    rows: int
    columns: int
    discrete: bool
    shrinkage: float


def boost(
    binned: Binned, positive: np.ndarray, used: np.ndarray, recipe: Recipe, rng: np.random.Generator
) -> tuple[Trees, np.ndarray]:
    """Fit the rows marked `used`. Returns the trees, and (N,) scores of all rows, used or not."""
    weights = np.zeros(len(positive))
    for side in (positive & used, ~positive & used):
        weights[side] = 0.5 / max(side.sum(), 1)
    shape = (recipe.rounds, recipe.splits)
    columns, bins = np.zeros(shape, np.int32), np.zeros(shape, np.int32)
    parents = np.full(shape, UNUSED, np.int32)
    leaves = np.zeros((recipe.rounds, recipe.splits + 1), np.float32)
    scores = np.zeros(len(positive))
    _boost(
        binned.by_row,
        binned.by_column,
        len(binned.edges) + 1,
        positive.astype(np.uint8),
        weights,
        recipe,
        rng.integers(len(binned.order), size=recipe.rounds),
        rng.random(recipe.rounds),
        Trees(columns, bins, parents, leaves),
        scores,
    )
    return Trees(binned.order[columns], binned.edges[bins, columns], parents, leaves), scores


@kernel
def _boost(
    by_row: np.ndarray,
    by_column: np.ndarray,
    bins: int,
    positive: np.ndarray,
    weights: np.ndarray,
    recipe: Recipe,
    first_columns: np.ndarray,
    phases: np.ndarray,
    trees: Trees,
    scores: np.ndarray,
) -> None:
    """Fill `trees`, with bins for thresholds, and `scores`."""
    count, leaves = len(weights), recipe.splits + 1
    histograms = np.empty((leaves, 2, bins, recipe.columns), np.float32)
    drawn, drawn_weights = np.empty(count, np.int32), np.empty(count, np.float32)
    leaf_of = np.empty(count, np.uint8)
    for tree in range(recipe.rounds):
        size = _draw_rows(weights, recipe.rows, phases[tree], drawn, drawn_weights)
        columns, cuts, parents = trees.columns[tree], trees.thresholds[tree], trees.parents[tree]
        _grow(
            by_row,
            positive,
            drawn[:size],
            drawn_weights,
            first_columns[tree],
            histograms,
            columns,
            cuts,
            parents,
        )
        leaf_of.fill(0)
        for split in range(recipe.splits):
            column, cut, parent = by_column[columns[split]], cuts[split], parents[split]
            for i in range(count):
                leaf_of[i] = split + 1 if (leaf_of[i] == parent) & (column[i] > cut) else leaf_of[i]
        # Four sets of sums, as additions to one would each wait for the last.
        partial = np.zeros((4, leaves, 2))
        for i in range(count):
            partial[i & 3, leaf_of[i], positive[i]] += weights[i]
        votes = trees.leaves[tree]
        factors = _vote(partial, recipe.discrete, recipe.shrinkage, votes)
        for i in range(count):
            weights[i] *= factors[leaf_of[i], positive[i]]
            scores[i] += votes[leaf_of[i]]


@kernel
def _draw_rows(
    weights: np.ndarray, wanted: int, phase: float, drawn: np.ndarray, drawn_weights: np.ndarray
) -> int:
    """Keep each heavy row, and light ones in proportion to weight, so that sums are unbiased."""
    heavy = 1 / wanted if wanted < len(weights) else 1e-30
    size, due, owed = 0, phase * heavy, 0.0
    for i in range(len(weights)):
        if weights[i] < heavy:
            owed += weights[i]
            if owed <= due:
                continue
            due += heavy
        drawn[size], drawn_weights[size] = i, max(weights[i], heavy)
        size += 1
    return size


@kernel
def _grow(
    by_row: np.ndarray,
    positive: np.ndarray,
    drawn: np.ndarray,
    weights: np.ndarray,
    first: int,
    histograms: np.ndarray,
    columns: np.ndarray,
    cuts: np.ndarray,
    parents: np.ndarray,
) -> None:
    """One tree, always making the split that lowers Gini impurity most.

    It may use the columns from `first` on, as many as `histograms` has, wrapping round at the end.
    """
    splits, width = len(parents), by_row.shape[1]
    leaf_of = np.zeros(len(drawn), np.int32)
    gains = np.zeros(splits + 1)
    best = np.zeros((splits + 1, 2), np.int32)
    totals = np.zeros((splits + 1, 2))
    _tally(by_row, positive, drawn, weights, leaf_of, np.int64(0), first, histograms, totals)
    gains[0], best[0, 0], best[0, 1] = _best_split(histograms[0], totals[0])
    for split in range(splits):
        low, high = 0, split + 1
        for leaf in range(high):
            if gains[leaf] > gains[low]:
                low = leaf
        if gains[low] < _LEAST_GAIN:
            return
        column, cut = (first + best[low, 0]) % width, best[low, 1]
        columns[split], cuts[split], parents[split] = column, cut, low
        if high == splits:
            return
        surplus = 0
        for n in range(len(drawn)):
            if leaf_of[n] == low:
                moves = by_row[drawn[n], column] > cut
                leaf_of[n] = high if moves else low
                surplus += 1 if moves else -1
        # Only the smaller child is counted; its sibling is what is left of the parent.
        small, large = (low, high) if surplus > 0 else (high, low)
        whole, part, rest = (
            histograms[low].ravel(),
            histograms[small].ravel(),
            histograms[large].ravel(),
        )
        if large != low:
            for cell in range(len(rest)):
                rest[cell] = whole[cell]
            totals[large, 0], totals[large, 1] = totals[low, 0], totals[low, 1]
        _tally(by_row, positive, drawn, weights, leaf_of, small, first, histograms, totals)
        for cell in range(len(rest)):
            rest[cell] -= part[cell]
        for side in range(2):
            totals[large, side] -= totals[small, side]
        for leaf in (low, high):
            gains[leaf], best[leaf, 0], best[leaf, 1] = _best_split(histograms[leaf], totals[leaf])


@kernel
def _tally(
    by_row: np.ndarray,
    positive: np.ndarray,
    drawn: np.ndarray,
    weights: np.ndarray,
    leaf_of: np.ndarray,
    leaf: int | np.int64,
    first: int,
    histograms: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Sum the weights of one leaf's rows by side, bin and column."""
    span = histograms.shape[3]
    before_wrap = min(span, by_row.shape[1] - first)
    histograms[leaf].fill(0)
    totals[leaf].fill(0)
    # Unsigned indices spare numba's test for negative ones, in the loops where training is spent.
    start, turn = np.uint64(first), np.uint64(before_wrap)
    for n in range(len(drawn)):
        if leaf_of[n] == leaf:
            i, weight = drawn[n], weights[n]
            side = positive[i]
            totals[leaf, side] += weight
            for d in range(turn):
                histograms[leaf, side, by_row[i, start + d], d] += weight
            for d in range(np.uint64(span - before_wrap)):
                histograms[leaf, side, by_row[i, d], turn + d] += weight


@kernel
def _best_split(histogram: np.ndarray, totals: np.ndarray) -> tuple[float, int, int]:
    """The gain, column and last low bin of a leaf's best split."""
    _, bins, span = histogram.shape
    smoothing = np.float32(_SMOOTHING)
    balance, weight = np.float32(totals[1] - totals[0]), np.float32(totals[1] + totals[0])
    low_balance, low_weight = np.zeros(span, np.float32), np.zeros(span, np.float32)
    purities, cuts = np.zeros(span, np.float32), np.zeros(span, np.int32)
    for cut in range(bins - 1):
        against, towards = histogram[0, cut], histogram[1, cut]
        for d in range(span):
            low_balance[d] += towards[d] - against[d]
            low_weight[d] += towards[d] + against[d]
        for d in range(span):
            low, high = low_balance[d], balance - low_balance[d]
            purity = low * low / (low_weight[d] + smoothing) + high * high / (
                weight - low_weight[d] + smoothing
            )
            cuts[d] = cut if purity > purities[d] else cuts[d]
            purities[d] = max(purity, purities[d])
    column = 0
    for d in range(span):
        if purities[d] > purities[column]:
            column = d
    return float(purities[column] - balance * balance / (weight + smoothing)), column, cuts[column]


@kernel
def _vote(partial: np.ndarray, discrete: bool, shrinkage: float, votes: np.ndarray) -> np.ndarray:
    """Fill the leaves' `votes`; return the factor, by leaf and side, that updates the weights."""
    sums = np.zeros((len(votes), 2))
    error = 0.0
    for leaf in range(len(votes)):
        for part in range(len(partial)):
            for side in range(2):
                sums[leaf, side] += partial[part, leaf, side]
        error += min(sums[leaf, 0], sums[leaf, 1])
    error = max(error, _LEAST_ERROR)
    factors = np.empty((len(votes), 2))
    total = 0.0
    for leaf in range(len(votes)):
        against, towards = sums[leaf, 0], sums[leaf, 1]
        if discrete:
            vote = math.log((1 - error) / error) / 2 * np.sign(towards - against)
        else:
            vote = (towards - against) / (towards + against + _SMOOTHING)
        votes[leaf] = shrinkage * vote
        factors[leaf, 0], factors[leaf, 1] = math.exp(votes[leaf]), math.exp(-votes[leaf])
        total += against * factors[leaf, 0] + towards * factors[leaf, 1]
    for leaf in range(len(votes)):
        for side in range(2):
            factors[leaf, side] /= total
    return factors
