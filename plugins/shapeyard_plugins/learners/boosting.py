"""Gradient-boosted trees (Friedman 2001), one sum of trees a class against the rest."""

from typing import Any

import numpy as np
from pydantic import Field

from shapeyard.component import Parameters
from shapeyard.context import Context
from shapeyard.examples import Examples
from shapeyard_plugins.learners.ensemble import Ensemble, Tree, pack, sum_trees
from shapeyard_plugins.learners.labels import Balance, chances_by_error, is_pair, row_weights

_RUN = 20  # Trees grown on one sample of a large set.


class GradientBoosting(Ensemble):
    """Scores are log odds."""

    class Params(Parameters):
        trees: int = Field(200, ge=1, le=10_000, description="The number of trees a class")
        depth: int = Field(4, ge=1, le=16, description="The most splits on a path")
        rate: float = Field(0.1, gt=0, le=1, description="The share of each tree that is kept")
        leaf: int = Field(5, ge=1, description="The fewest rows in a leaf")
        columns: float | None = Field(
            None, gt=0, le=1, description="Share of columns tried at a split; null takes the root"
        )
        draws: int = Field(800, ge=50, description="About the most rows a side that a tree sees")
        balance: Balance = 0.5

    params: Params

    def fit(self, examples: Examples, context: Context) -> None:
        if is_pair(examples):
            trees = _export(self.boost(examples, 1, context).estimators_, self.params.rate)
            self.arrays = pack([Tree(t.structure, t.values * (-1, 1)) for t in trees], np.zeros(2))
            return
        labels = range(len(examples.classes))
        models = context.map(lambda label: self.boost(examples, label, context), labels, "Boosting")
        trees = [
            tree
            for label, model in enumerate(models)
            for tree in _export(model.estimators_, self.params.rate, label)
        ]
        self.arrays = pack(trees, np.zeros(len(models)))

    def boost(self, examples: Examples, label: int, context: Context) -> Any:
        """scikit-learn's estimator for one class.

        A large set is sampled anew for each run of trees, favouring the rows still scored wrong.
        """
        from sklearn.ensemble import GradientBoostingClassifier

        params, rows, positive = self.params, examples.rows, examples.labels == label
        rng = context.rng("boosting", label)
        weights = row_weights(positive, params.balance)
        total = -(-params.trees // 2) if examples.draft else params.trees
        smaller_side = int(min(positive.sum(), (~positive).sum()))
        model = GradientBoostingClassifier(
            init="zero",
            learning_rate=params.rate,
            max_depth=params.depth,
            min_samples_leaf=min(params.leaf, max(smaller_side // 2, 1)),
            max_features=params.columns or "sqrt",
            random_state=rng.integers(2**31),
            warm_start=True,
        )
        if len(rows) <= 2 * params.draws:
            return model.set_params(n_estimators=total).fit(rows, positive, weights)
        scores = np.zeros(len(rows))
        for done in range(0, total, _RUN):
            chances = chances_by_error(scores, positive, params.draws)
            drawn = rng.random(len(rows)) < chances
            model.set_params(n_estimators=min(done + _RUN, total))
            model.fit(rows[drawn], positive[drawn], (weights / chances)[drawn])
            latest = pack(_export(model.estimators_[done:], params.rate), np.zeros(1))
            scores += sum_trees(latest, rows)[:, 0]
        return model

    def cost(self, width: int) -> float:
        return 1.5e-9 * self.params.trees * (self.params.depth + 1)


def _export(estimators: np.ndarray, rate: float, column: int = 0) -> list[Tree]:
    return [Tree(tree.tree_, tree.tree_.value[:, 0] * rate, column) for tree in estimators[:, 0]]
