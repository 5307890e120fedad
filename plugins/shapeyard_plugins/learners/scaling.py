"""Bringing rows of any width and magnitude to one scale, so that one set of defaults serves."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

ScalingMode = Annotated[
    Literal["columns", "uniform"],
    Field(description="Even out the columns' spreads, or keep their proportions"),
]

_SAMPLE = 2000


@dataclass(frozen=True)
class Scaling:
    """`(rows - centre) * factors` has zero mean and a mean squared length of 1. Both are (D,)."""

    centre: np.ndarray
    factors: np.ndarray

    @classmethod
    def of(cls, sample: np.ndarray, mode: str) -> "Scaling":
        centre = sample.mean(axis=0, dtype=np.float64)
        variance = np.square(sample - centre).mean(axis=0)
        # Below this, a column's spread is the rounding of float32.
        varies = variance > 1e-12 * np.square(centre) + 1e-60
        factors = varies.astype(np.float64)
        if varies.any():
            if mode == "columns":
                # The floor keeps columns that are nearly always empty from being blown up.
                factors /= np.sqrt(variance + np.quantile(variance[varies], 0.25))
            factors /= np.sqrt(variance @ np.square(factors))
        return cls(centre.astype(np.float32), factors.astype(np.float32))

    def apply(self, rows: np.ndarray) -> np.ndarray:
        points = np.subtract(rows, self.centre, order="C", dtype=np.float32)
        points *= self.factors
        return points

    def undo(self, weights: np.ndarray, offsets: np.ndarray) -> dict[str, np.ndarray]:
        """The arrays that give on raw rows what (C, D) `weights` and `offsets` give on scaled."""
        raw = np.ascontiguousarray(weights * self.factors, np.float32)
        shifted = offsets - raw.astype(np.float64) @ self.centre
        return {"weights": raw, "offsets": shifted.astype(np.float32)}


def spaced(indices: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of `indices`, evenly spread."""
    if len(indices) <= most:
        return indices
    return indices[np.linspace(0, len(indices) - 1, most).astype(np.int64)]


def representatives(labels: np.ndarray, total: int = _SAMPLE) -> np.ndarray:
    """Sorted indices of at most about `total` rows, with an equal allowance for each label."""
    kinds = np.unique(labels)
    each = max(total // len(kinds), 2)
    return np.sort(np.concatenate([spaced(np.flatnonzero(labels == k), each) for k in kinds]))
