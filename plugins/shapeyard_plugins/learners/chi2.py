"""The chi-squared distance, sum (x - y)² / (|x| + |y|), which no matrix product gives.

For histograms it is the usual one. Negative values count as if they had bins of their own.
"""

import numpy as np

from shapeyard.jit import kernel

_TINY = np.float32(1e-20)
_BLOCK = 16


def distances(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(L, R) float32 distances between C-ordered float32 rows."""
    out = np.empty((len(left), len(right)), np.float32)
    _fill(left, right, left is right, out)
    return out


def slopes(point: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(R, D): the gradient, at (D,) `point`, of its distance from each of `others`."""
    ratios = (point - others) / (np.abs(point) + np.abs(others) + _TINY)
    return ratios * (2 - ratios * np.sign(point))


@kernel(fastmath=True)
def _fill(left: np.ndarray, right: np.ndarray, symmetric: bool, out: np.ndarray) -> None:
    # A block of `right` stays in the cache while `left` streams past.
    for start in range(0, len(right), _BLOCK):
        for i in range(start if symmetric else 0, len(left)):
            x = left[i]
            for j in range(start, min(start + _BLOCK, len(right))):
                y = right[j]
                total = np.float32(0)
                for k in range(len(x)):
                    gap = x[k] - y[k]
                    total += gap * gap / (abs(x[k]) + abs(y[k]) + _TINY)
                out[i, j] = total
                if symmetric:
                    out[j, i] = total
