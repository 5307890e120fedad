"""Sums of scikit-learn's trees, held and scored as plain arrays.

All trees share one numbering of N nodes. `features` and `thresholds` are (N,). `children` is
(N, 2): where a row goes if its feature is at most the threshold, or above it; a leaf leads to
itself. `values` is (N, V), added from a tree's `first_column` on. `roots` is (T,).
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from shapeyard.errors import ModelError
from shapeyard.interfaces import Learner
from shapeyard.jit import kernel

_BLOCK = 64
_WALKED = ("features", "thresholds", "children", "values", "roots", "first_columns")


class Tree(NamedTuple):
    """A fitted estimator's `tree_`, and the (nodes, V) scores of its leaves."""

    structure: Any
    values: np.ndarray
    first_column: int = 0


def pack(trees: Sequence[Tree], offsets: np.ndarray) -> dict[str, np.ndarray]:
    """The arrays of an ensemble whose scores start from (C,) `offsets`."""
    structures = [tree.structure for tree in trees]
    counts = np.array([structure.node_count for structure in structures])
    roots = np.cumsum(counts) - counts
    local = np.vstack([np.c_[s.children_left, s.children_right] for s in structures])
    own = np.arange(len(local))[:, None]
    children = np.where(local < 0, own, local + np.repeat(roots, counts)[:, None])
    exact = np.concatenate([structure.threshold for structure in structures])
    thresholds = exact.astype(np.float32)
    # Rounding down sends every float32 the same way as the exact threshold does.
    thresholds = np.where(thresholds > exact, np.nextafter(thresholds, -np.inf), thresholds)
    values = np.vstack([tree.values for tree in trees])
    masses = np.concatenate([structure.weighted_n_node_samples for structure in structures])
    # Each inner node takes its leaves' mean, a level at a time, as `shares` needs.
    portions = masses[children] / masses[children].sum(axis=1, keepdims=True)
    for _ in range(max(structure.max_depth for structure in structures)):
        values = np.einsum("nb,nbv->nv", portions, values[children])
    return {
        "features": np.concatenate([s.feature for s in structures]).clip(0).astype(np.uint32),
        "thresholds": thresholds,
        "children": children.astype(np.uint32),
        "values": np.ascontiguousarray(values, np.float32),
        "roots": roots.astype(np.uint32),
        "first_columns": np.array([tree.first_column for tree in trees], np.uint32),
        "offsets": offsets.astype(np.float32),
    }


def sum_trees(arrays: dict[str, np.ndarray], rows: np.ndarray) -> np.ndarray:
    """(N, D) rows to (N, C) scores."""
    rows = np.asarray(rows, np.float32, order=None if rows.flags.f_contiguous else "C")
    steps = (1, len(rows)) if rows.flags.f_contiguous else (rows.shape[1], 1)
    scores = np.tile(arrays["offsets"], (len(rows), 1))
    walked = [*(arrays[name] for name in _WALKED), scores]
    _add_leaves(rows.ravel("K"), *steps, *walked)
    return scores


class Ensemble(Learner):
    """A learner whose `fit` ends in `pack`."""

    def score(self, rows: np.ndarray) -> np.ndarray:
        return sum_trees(self.arrays, rows)

    def shares(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Each split on a row's path credits its column with the change in the mean score."""
        features, thresholds, children, values, roots, firsts = map(
            self.arrays.__getitem__, _WALKED
        )
        columns = labels[:, None] - firsts.astype(np.int64)
        row, tree = np.nonzero((columns >= 0) & (columns < values.shape[1]))
        node, column = roots[tree], columns[row, tree]
        shares = np.zeros(rows.shape, np.float32)
        while len(node):
            feature = features[node]
            child = children[node, (rows[row, feature] > thresholds[node]).astype(int)]
            np.add.at(shares, (row, feature), values[child, column] - values[node, column])
            moved = child != node
            row, node, column = row[moved], child[moved], column[moved]
        return shares

    def check_arrays(self, width: int, classes: int) -> None:
        nodes = len(self.expect("features", np.uint32, (None,), high=width - 1))
        self.expect("thresholds", np.float32, (nodes,))
        children = self.expect("children", np.uint32, (nodes, 2), high=nodes - 1)
        if (children < np.arange(nodes)[:, None]).any():
            raise ModelError("the array 'children' leads back up a tree")
        span = self.expect("values", np.float32, (nodes, None)).shape[1]
        trees = len(self.expect("roots", np.uint32, (None,), high=nodes - 1))
        self.expect("first_columns", np.uint32, (trees,), high=classes - span)
        self.expect("offsets", np.float32, (classes,))


@kernel
def _add_leaves(
    cells: np.ndarray,
    row_step: int,
    column_step: int,
    features: np.ndarray,
    thresholds: np.ndarray,
    children: np.ndarray,
    values: np.ndarray,
    roots: np.ndarray,
    first_columns: np.ndarray,
    scores: np.ndarray,
) -> None:
    # A block of rows descends together, without branches, so that their loads overlap.
    nodes = np.empty(_BLOCK, np.uint32)
    for start in range(0, len(scores), _BLOCK):
        count = min(_BLOCK, len(scores) - start)
        for tree in range(len(roots)):
            for i in range(count):
                nodes[i] = roots[tree]
            moved = True
            while moved:
                moved = False
                for i in range(count):
                    node = nodes[i]
                    cell = cells[np.uint64((start + i) * row_step + features[node] * column_step)]
                    child = children[node, np.uint32(cell > thresholds[node])]
                    moved |= child != node
                    nodes[i] = child
            for v in range(values.shape[1]):
                for i in range(count):
                    scores[start + i, first_columns[tree] + v] += values[nodes[i], v]
