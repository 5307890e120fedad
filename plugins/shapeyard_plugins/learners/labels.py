"""Turning many classes into two-sided problems, and weighing the sides."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from pydantic import Field

from shapeyard.answers import BACKGROUND
from shapeyard.context import Context
from shapeyard.examples import Examples

Balance = Annotated[
    float,
    Field(ge=0, le=1, description="0 weighs all rows alike; 1 weighs all classes alike"),
]


def row_weights(labels: np.ndarray, balance: float) -> np.ndarray:
    """(N,) weights that favour rare labels; the geometric mean of the labels' weights is 1."""
    _, inverse, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return ((np.exp(np.log(counts).mean()) / counts) ** balance)[inverse]


def is_pair(examples: Examples) -> bool:
    """Whether there are two classes and no background, so that one score negates the other."""
    return len(examples.classes) == 2 and not (examples.labels == BACKGROUND).any()


def one_against_rest(
    fit: Callable[[int], tuple[np.ndarray, float]], examples: Examples, context: Context
) -> tuple[np.ndarray, np.ndarray]:
    """Stack the (K,) weights and the offset that `fit(label)` gives, as (C, K) and (C,)."""
    if is_pair(examples):
        weights, offset = fit(1)
        return np.stack([-weights, weights]), np.array([-offset, offset])
    fitted = context.map(fit, range(len(examples.classes)))
    return np.stack([weights for weights, _ in fitted]), np.array([offset for _, offset in fitted])
