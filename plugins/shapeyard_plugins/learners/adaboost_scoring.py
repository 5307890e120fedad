"""Reads boosted trees: scores, each column's share of them, and paths as combinations."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from shapeyard.jit import kernel
from shapeyard_plugins.learners.adaboost_growing import UNUSED, Trees

CHECKS = (0.07, 0.2, 0.5, 1.0)

_TILE = 128


class Condition(NamedTuple):
    """That a row's `column` is above `threshold` or, if not `above`, is at most that."""

    column: int
    above: bool
    threshold: float


class Combination(NamedTuple):
    """A root-to-leaf path, the paper's xCC: rows that meet all its conditions get its `vote`."""

    tree: int
    conditions: tuple[Condition, ...]
    vote: float

    def matches(self, rows: np.ndarray) -> np.ndarray:
        """(N,) whether each of (N, D) rows meets every condition."""
        met = np.ones(len(rows), bool)
        for column, above, threshold in self.conditions:
            met &= (rows[:, column] > threshold) == above
        return met


def combinations(trees: Trees) -> Iterator[Combination]:
    """Every path of every tree. A row matches exactly one path of each tree."""
    for tree, (columns, thresholds, parents, leaves) in enumerate(zip(*trees, strict=True)):
        paths: dict[int, tuple[Condition, ...]] = {0: ()}
        for split in np.flatnonzero(parents != UNUSED).tolist():
            parent = int(parents[split])
            high = Condition(int(columns[split]), True, float(thresholds[split]))
            paths[split + 1] = (*paths[parent], high)
            paths[parent] += (high._replace(above=False),)
        for leaf, conditions in paths.items():
            yield Combination(tree, conditions, float(leaves[leaf]))


def checkpoints(rounds: int) -> np.ndarray:
    """After how many trees early rejection looks at the scores."""
    return np.ceil(rounds * np.array(CHECKS)).astype(np.int64)


def sum_votes(trees: Trees, rows: np.ndarray, floors: np.ndarray | None = None) -> np.ndarray:
    """(N,) scores of (N, D) rows.

    `floors` has a value for each checkpoint. A row that is under its floor is
    scored no further, and is left as far under the last floor.
    """
    rounds = len(trees.leaves)
    stops = np.array([rounds]) if floors is None else checkpoints(rounds)
    floors = np.zeros(1, np.float32) if floors is None else floors
    order: Literal["C", "F"] = "F" if rows.flags.f_contiguous else "C"
    flat = np.require(rows, np.float32, [order, "W"]).ravel(order)
    strides = (1, len(rows)) if order == "F" else (rows.shape[1], 1)
    return _sum_votes(flat, rows.shape, strides, trees, stops, floors)


@kernel
def _sum_votes(
    flat: np.ndarray,
    shape: tuple[int, ...],
    strides: tuple[int, int],
    trees: Trees,
    stops: np.ndarray,
    floors: np.ndarray,
) -> np.ndarray:
    """Takes each split to a tile of rows at once, which vectorises where a walk would branch."""
    columns, thresholds, parents, leaves = trees
    scores, alive = np.zeros(shape[0], np.float32), np.arange(shape[0])
    tile = np.zeros((min(shape[1], columns.size), _TILE), np.float32)
    slots, places = np.empty(shape[1], np.int32), np.empty(_TILE, np.uint64)
    leaf_of, sums = np.zeros(_TILE, np.float32), np.zeros(_TILE, np.float32)
    count = len(alive)
    for stage in range(len(stops)):
        survivors = 0
        for start in range(0, count, _TILE):
            size, filled = min(_TILE, count - start), 0
            slots.fill(UNUSED)
            for i in range(size):
                places[i], sums[i] = alive[start + i] * strides[0], scores[alive[start + i]]
            for tree in range(stops[stage - 1] if stage else 0, stops[stage]):
                vote = leaves[tree, 0]
                for i in range(_TILE):
                    leaf_of[i] = 0
                    sums[i] += vote
                for split in range(parents.shape[1]):
                    parent, column = parents[tree, split], columns[tree, split]
                    if parent == UNUSED:
                        break
                    if slots[column] == UNUSED:
                        offset = np.uint64(column * strides[1])
                        for i in range(size):
                            tile[filled, i] = flat[offset + places[i]]
                        slots[column] = filled
                        filled += 1
                    slot, threshold = slots[column], thresholds[tree, split]
                    step = leaves[tree, split + 1] - leaves[tree, parent]
                    source, shift = np.float32(parent), np.float32(split + 1 - parent)
                    for i in range(_TILE):
                        moves = np.float32((leaf_of[i] == source) & (tile[slot, i] > threshold))
                        leaf_of[i] += moves * shift
                        sums[i] += moves * step
            for i in range(size):
                row, hopeful = alive[start + i], sums[i] >= floors[stage]
                scores[row] = sums[i] + (0 if hopeful else floors[-1] - floors[stage])
                alive[survivors] = row
                survivors += hopeful
        count = survivors
    return scores


def _steps(trees: Trees, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each split in turn: its (R,) columns, and (N, R) what it adds to each vote."""
    leaf_of = np.zeros((len(rows), len(trees.leaves)), np.int32)
    every = np.arange(len(trees.leaves))
    for split, parents in enumerate(trees.parents.T):
        columns = trees.columns[:, split]
        moves = (leaf_of == parents) & (rows[:, columns] > trees.thresholds[:, split])
        leaf_of[moves] = split + 1
        yield columns, moves * (trees.leaves[:, split + 1] - trees.leaves[every, parents])


def column_shares(trees: Trees, rows: np.ndarray) -> np.ndarray:
    """(N, D): what passing its thresholds won for each column.

    A row's shares add up to its score, less that of a row in which nothing is present.
    """
    shares = np.zeros(rows.shape[::-1], np.float32)
    for columns, steps in _steps(trees, rows):
        np.add.at(shares, columns, steps.T)
    return shares.T


def running_scores(trees: Trees, rows: np.ndarray) -> np.ndarray:
    """The scores so far, with a column for each checkpoint."""
    votes = trees.leaves[:, 0] + sum(steps for _, steps in _steps(trees, rows))
    return np.cumsum(votes, axis=1)[:, checkpoints(len(trees.leaves)) - 1]
