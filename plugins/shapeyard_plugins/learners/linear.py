"""Logistic regression for classes, and ridge regression for numbers."""

from typing import Any

import numpy as np
from pydantic import Field

from shapeyard.answers import BACKGROUND
from shapeyard.component import Parameters
from shapeyard.context import Context
from shapeyard.examples import Examples
from shapeyard.interfaces import Regressor
from shapeyard_plugins.learners.labels import (
    Balance,
    chances_by_error,
    one_against_rest,
    row_weights,
)
from shapeyard_plugins.learners.scaling import Scaling, ScalingMode, representatives

_DRAWN = 2500  # Rows a side that stand in for a larger set.


class Linear(Regressor):
    """Scores are log odds: of each class against the rest, or multinomial with no background."""

    class Params(Parameters):
        c: float = Field(30.0, gt=0, le=1e6, description="Higher fits the training rows closer")
        balance: Balance = 0.5
        scaling: ScalingMode = "columns"
        ridge: float = Field(1.0, ge=1e-4, le=1e6, description="The penalty in regression")

    params: Params

    def fit(self, examples: Examples, context: Context) -> None:
        rows, labels = examples.rows, examples.labels
        scaling = Scaling.of(rows[representatives(labels)], self.params.scaling)
        if len(examples.classes) > 2 and not (labels == BACKGROUND).any():
            weights = row_weights(labels, self.params.balance)
            model = self._estimator(weights).fit(scaling.apply(rows), labels, weights)
            self.arrays = scaling.undo(model.coef_, model.intercept_)
            return

        def fit_class(label: int) -> tuple[np.ndarray, float]:
            rng = context.rng("linear", label)
            model = self._fit_sides(rows, labels == label, scaling, examples.draft, rng)
            return model.coef_[0], model.intercept_[0]

        self.arrays = scaling.undo(*one_against_rest(fit_class, examples, context))

    def _estimator(self, weights: np.ndarray) -> Any:
        from sklearn.linear_model import LogisticRegression

        # The tolerance is on the mean loss, whose gradient shrinks as C and the rows grow.
        tolerance = np.clip(0.01 / (self.params.c * weights.sum()), 1e-6, 1e-4)
        return LogisticRegression(C=self.params.c, tol=tolerance, max_iter=2000, warm_start=True)

    def _fit_sides(
        self,
        rows: np.ndarray,
        positive: np.ndarray,
        scaling: Scaling,
        draft: bool,
        rng: np.random.Generator,
    ) -> Any:
        """Fit a large set through samples that favour the rows that the last fit got wrong."""
        weights = row_weights(positive, self.params.balance)
        model = self._estimator(weights)
        if len(rows) <= 2 * _DRAWN:
            return model.fit(scaling.apply(rows), positive, weights)
        lots, scores = rng.random(len(rows)), np.zeros(len(rows))
        for size in (_DRAWN // 3, _DRAWN) if draft else (_DRAWN // 3, _DRAWN, _DRAWN):
            chances = chances_by_error(scores, positive, size)
            drawn = lots < chances
            model.fit(scaling.apply(rows[drawn]), positive[drawn], (weights / chances)[drawn])
            raw = scaling.undo(model.coef_, model.intercept_)
            scores = rows @ raw["weights"][0] + raw["offsets"][0]
        return model

    def score(self, rows: np.ndarray) -> np.ndarray:
        return rows @ self.arrays["weights"].T + self.arrays["offsets"]

    def linear(self) -> tuple[np.ndarray, np.ndarray]:
        return self.arrays["weights"], self.arrays["offsets"]

    def cost(self, width: int) -> float:
        return 2e-10 * width

    def check_arrays(self, width: int, classes: int) -> None:
        self.expect("weights", np.float32, (classes, width))
        self.expect("offsets", np.float32, (classes,))

    def fit_regression(self, rows: np.ndarray, targets: np.ndarray, context: Context) -> None:
        self.arrays = fit_ridge(rows, targets, self.params.ridge, self.params.scaling)

    def regress(self, rows: np.ndarray) -> np.ndarray:
        return self.score(rows)

    def check_regression(self, width: int, targets: int) -> None:
        self.check_arrays(width, targets)


def fit_ridge(
    rows: np.ndarray, targets: np.ndarray, penalty: float, mode: str
) -> dict[str, np.ndarray]:
    """(T, D) `weights` and (T,) `offsets` that estimate (N, T) targets from raw rows."""
    from sklearn.linear_model import Ridge

    scaling = Scaling.of(rows[representatives(np.zeros(len(rows)))], mode)
    model = Ridge(penalty, copy_X=False).fit(scaling.apply(rows), targets.astype(np.float32))
    return scaling.undo(model.coef_.reshape(-1, rows.shape[1]), model.intercept_)
