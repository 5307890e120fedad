"""A random forest (Breiman 2001) whose trees each see a balanced sample."""

from typing import Any

import numpy as np
from pydantic import Field

from shapeyard.component import Parameters
from shapeyard.context import Context
from shapeyard.examples import Examples
from shapeyard_plugins.learners.ensemble import Ensemble, Tree, pack


class RandomForest(Ensemble):
    """A class's score is its mean share of the leaves that a row reaches, 0 to 1."""

    class Params(Parameters):
        trees: int = Field(200, ge=1, le=10_000, description="The number of trees")
        depth: int = Field(16, ge=1, le=64, description="The most splits on a path")
        leaf: int = Field(1, ge=1, description="The fewest rows in a leaf")
        columns: float | None = Field(
            None, gt=0, le=1, description="Share of columns tried at a split; null takes the root"
        )
        draws: int = Field(1000, ge=1, description="The most rows of one label that a tree sees")

    params: Params

    def fit(self, examples: Examples, context: Context) -> None:
        classes = len(examples.classes)
        trees = self.grow(examples, context)
        # Background sorts first, so the classes are the last columns.
        leaves = [Tree(t.tree_, t.tree_.value[:, 0, -classes:] / len(trees)) for t in trees]
        self.arrays = pack(leaves, np.zeros(classes))

    def grow(self, examples: Examples, context: Context) -> list[Any]:
        """scikit-learn's trees. Its own forest cannot draw a capped sample of each label."""
        from sklearn.tree import DecisionTreeClassifier

        params, labels = self.params, examples.labels
        rows = np.asfortranarray(examples.rows, np.float32)
        members = [np.flatnonzero(labels == label) for label in np.unique(labels)]

        def grow_one(number: int) -> Any:
            rng = context.rng("forest", number)
            weights = np.zeros(len(labels))
            for own in members:
                drawn = rng.choice(own, min(len(own), params.draws))
                weights += np.bincount(drawn, minlength=len(labels)) / len(drawn)
            tree = DecisionTreeClassifier(
                max_depth=params.depth,
                min_samples_leaf=params.leaf,
                max_features=params.columns or "sqrt",
                random_state=rng.integers(2**31),
            )
            return tree.fit(rows, labels, weights, check_input=False)

        count = min(params.trees, 50) if examples.draft else params.trees
        return context.map(grow_one, range(count), "Growing trees")

    def cost(self, width: int) -> float:
        return 1.2e-9 * self.params.trees * self.params.depth
