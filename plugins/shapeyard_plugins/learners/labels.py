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


def chances_by_error(log_odds: np.ndarray, positive: np.ndarray, size: int) -> np.ndarray:
    """(N,) chances that draw about `size` rows a side, in proportion to how wrong each is.

    A loss over the drawn rows, each divided by its chance, estimates the loss over all.
    """
    margins = np.where(positive, log_odds, -log_odds).astype(np.float64)
    errors = np.exp(-np.logaddexp(0, margins)) + 1e-6
    chances = np.ones(len(errors))
    for side in (positive, ~positive):
        if side.sum() > size:
            ordered = np.sort(errors[side])[::-1]
            rest = np.cumsum(ordered[::-1])[::-1][:size]
            # With the k worst rows drawn for certain, the others share the places that are left.
            rates = (size - np.arange(size)) / rest
            rate = rates[np.argmax(ordered[:size] * rates <= 1)]
            chances[side] = np.minimum(errors[side] * rate, 1)
    return chances
