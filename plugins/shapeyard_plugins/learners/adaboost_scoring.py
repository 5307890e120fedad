"""Reads boosted trees: scores, each column's share of them, and paths as combinations."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shapeyard.jit import kernel
from shapeyard_plugins.learners.adaboost_growing import UNUSED, Trees

CHECK_EVERY = 20

_TILE = 128
_TURNED_ROWS = 512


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


def sum_votes(trees: Trees, rows: np.ndarray, floors: np.ndarray | None = None) -> np.ndarray:
    """(N,) scores of (N, D) rows.

    `floors` has a value for every `CHECK_EVERY` trees. A run of rows that are all under one is
    scored no further, and is left as far under the last floor as it was under that one.
    """
    floors = np.zeros(0, np.float32) if floors is None else floors
    if rows.flags.f_contiguous:
        return _sum_votes(np.require(rows.T, np.float32, "CW"), trees, floors)
    used, renumbered = np.unique(trees.columns, return_inverse=True)
    trees = trees._replace(columns=renumbered.astype(np.int32))
    parts = (rows[start : start + _TURNED_ROWS] for start in range(0, len(rows), _TURNED_ROWS))
    return np.concatenate(
        [_sum_votes(np.require(part.T[used], np.float32, "C"), trees, floors) for part in parts]
    )


@kernel
def _sum_votes(by_column: np.ndarray, trees: Trees, floors: np.ndarray) -> np.ndarray:
    """Takes each split to a tile of rows at once, which vectorises where a walk would branch."""
    columns, thresholds, parents, leaves = trees
    scores = np.zeros(by_column.shape[1], np.float32)
    leaf_of = np.empty(_TILE, np.int32)
    for start in range(np.uint64(0), np.uint64(len(scores)), np.uint64(_TILE)):
        size = min(np.uint64(_TILE), np.uint64(len(scores)) - start)
        for tree in range(len(leaves)):
            for i in range(size):
                leaf_of[i] = 0
                scores[start + i] += leaves[tree, 0]
            for split in range(parents.shape[1]):
                parent, column = parents[tree, split], columns[tree, split]
                if parent == UNUSED:
                    break
                threshold, child = thresholds[tree, split], np.int32(split + 1)
                step = leaves[tree, child] - leaves[tree, parent]
                for i in range(size):
                    moves = (leaf_of[i] == parent) & (by_column[column, start + i] > threshold)
                    leaf_of[i] = child if moves else leaf_of[i]
                    scores[start + i] += step if moves else np.float32(0)
            check = tree // CHECK_EVERY
            if (tree + 1) % CHECK_EVERY == 0 and check < len(floors):
                hopeful = 0
                for i in range(size):
                    hopeful += scores[start + i] >= floors[check]
                if not hopeful:
                    for i in range(size):
                        scores[start + i] += floors[-1] - floors[check]
                    break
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
    """(N, R // `CHECK_EVERY`): the scores so far, at each check."""
    votes = trees.leaves[:, 0] + sum(steps for _, steps in _steps(trees, rows))
    return np.cumsum(votes, axis=1)[:, CHECK_EVERY - 1 :: CHECK_EVERY]
