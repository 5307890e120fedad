"""The `adaboost-trees` learner (Chia et al. 2010, section 4.3)."""

from __future__ import annotations

import math
from itertools import product
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from shapeyard.answers import BACKGROUND
from shapeyard.component import Parameters
from shapeyard.context import Context
from shapeyard.errors import ModelError
from shapeyard.examples import FOLDS, Examples
from shapeyard.interfaces import Learner
from shapeyard_plugins.learners import adaboost_scoring as scoring
from shapeyard_plugins.learners.adaboost_growing import UNUSED, Binned, Recipe, Trees, boost
from shapeyard_plugins.learners.adaboost_scoring import Combination

# Splits a tree when there is no validation to choose by.
_USUAL_SPLITS = 3
# Fewer columns than this are never thinned: each of a few may be needed.
_LEAST_COLUMNS = 32
_FLOOR_ROWS = 512


class AdaBoostTrees(Learner):
    """For each class against the rest, AdaBoost over CART trees with k splits.

    Each class gets the k whose held-out examples have the best average precision.
    """

    class Params(Parameters):
        rounds: int = Field(300, ge=1, le=20_000, description="Trees for each class")
        min_splits: int = Field(1, ge=1, le=64, description="The least k, splits a tree, to try")
        max_splits: int = Field(10, ge=1, le=64, description="The greatest k to try")
        votes: Literal["real", "discrete"] = Field(
            "real", description="Leaves vote by their purity (Gentle AdaBoost), or all or nothing"
        )
        shrinkage: float = Field(0.2, gt=0, le=1, description="Every vote is scaled by this")
        column_share: float = Field(
            0.1, gt=0, le=1, description="The share of the columns that each tree chooses from"
        )
        sample: int | None = Field(
            600, ge=16, description="Rows, drawn by weight, that shape each tree; null for all"
        )
        bins: int = Field(16, ge=2, le=256, description="Thresholds a column, plus one")
        early_rejection: bool = Field(
            True, description="When scanning, give up on windows that fall far behind"
        )

        @model_validator(mode="after")
        def _ordered(self) -> Self:
            if self.min_splits > self.max_splits:
                raise ValueError("min_splits must not be more than max_splits")
            return self

    params: Params
    # The fold models of the chosen k, by fold and class, from `fit` until `cross_fit`.
    _fold_trees: list[list[Trees]] | None = None

    def fit(self, examples: Examples, context: Context) -> None:
        params, labels = self.params, examples.labels
        classes = range(len(examples.classes))
        binned = Binned.of(examples.rows, labels != BACKGROUND, params.bins, context)
        self._fold_trees = None
        splits = [min(max(_USUAL_SPLITS, params.min_splits), params.max_splits) for _ in classes]
        if params.min_splits < params.max_splits and not examples.draft and examples.can_validate:
            splits = self._choose_splits(binned, examples, context)

        def fit_class(label: int) -> tuple[Trees, np.ndarray]:
            trees, _ = self._boost(binned, examples, label, splits[label], None, context)
            return trees, _rejection_floors(trees, examples.rows, labels == label)

        trees, floors = zip(*context.map(fit_class, classes), strict=True)
        self.arrays = {**_stack(list(trees)), "floors": np.stack(floors)}

    def cross_fit(self, examples: Examples, context: Context) -> list[Self]:
        if self._fold_trees is None:
            return super().cross_fit(examples, context)
        twins = [self.fresh() for _ in range(FOLDS)]
        for twin, trees in zip(twins, self._fold_trees, strict=True):
            twin.arrays = {**_stack(trees), "floors": self.arrays["floors"]}
        return twins

    def score(self, rows: np.ndarray) -> np.ndarray:
        return np.column_stack([scoring.sum_votes(trees, rows) for trees in self._ensembles])

    def screen(self, rows: np.ndarray) -> np.ndarray:
        if not self.params.early_rejection:
            return self.score(rows)
        pairs = zip(self._ensembles, self.arrays["floors"], strict=True)
        return np.column_stack([scoring.sum_votes(trees, rows, floors) for trees, floors in pairs])

    def shares(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        shares = np.zeros(rows.shape, np.float32)
        for label, trees in enumerate(self._ensembles):
            shares[labels == label] = scoring.column_shares(trees, rows[labels == label])
        return shares

    def combinations(self, label: int = 0) -> list[Combination]:
        """A class's xCCs. A row's score is the sum of the votes of those that it matches.

        Under `radial` a column is 3 - R for one word, so `above` t reads R < 3 - t.
        """
        return list(scoring.combinations(self._ensembles[label]))

    @property
    def splits(self) -> list[int]:
        """Each class's k: the most splits in any of its trees."""
        return (self.arrays["parents"] != UNUSED).sum(axis=2).max(axis=1).tolist()

    def cost(self, width: int) -> float:
        return 2e-10 * self.params.rounds * self.params.max_splits

    def check_arrays(self, width: int, classes: int) -> None:
        columns = self.expect("columns", np.int32, (classes, None, None), 0, width - 1)
        _, rounds, splits = columns.shape
        self.expect("thresholds", np.float32, columns.shape)
        self.expect("leaves", np.float32, (classes, rounds, splits + 1))
        self.expect("floors", np.float32, (classes, len(scoring.CHECKS)))
        parents = self.expect("parents", np.int32, columns.shape, UNUSED)
        if not rounds or not splits or (parents > np.arange(splits)).any():
            raise ModelError("the array 'parents' does not describe trees")

    @property
    def _ensembles(self) -> list[Trees]:
        arrays = (self.arrays[name] for name in Trees._fields)
        return [Trees(*parts) for parts in zip(*arrays, strict=True)]

    def _boost(
        self,
        binned: Binned,
        examples: Examples,
        label: int,
        splits: int,
        without: int | None,
        context: Context,
    ) -> tuple[Trees, np.ndarray]:
        params, width = self.params, examples.rows.shape[1]
        recipe = Recipe(
            params.rounds,
            splits,
            params.sample or len(examples),
            min(max(math.ceil(params.column_share * width), _LEAST_COLUMNS), width),
            params.votes == "discrete",
            params.shrinkage,
        )
        used = np.ones(len(examples), bool) if without is None else examples.folds != without
        rng = context.rng("adaboost", label, without)
        return boost(binned, examples.labels == label, used, recipe, rng)

    def _choose_splits(self, binned: Binned, examples: Examples, context: Context) -> list[int]:
        classes = range(len(examples.classes))
        choices = range(self.params.min_splits, self.params.max_splits + 1)
        # The slowest go first, so that threads finish together.
        trials = list(product(reversed(choices), classes, range(FOLDS)))

        def attempt(trial: tuple[int, int, int]) -> tuple[Trees, np.ndarray]:
            splits, label, fold = trial
            trees, scores = self._boost(binned, examples, label, splits, fold, context)
            return trees, scores[examples.folds == fold]

        fits = dict(zip(trials, context.map(attempt, trials, "Choosing tree size"), strict=True))
        truth = examples.labels[np.argsort(examples.folds, kind="stable")]

        def best(label: int) -> int:
            def precision(splits: int) -> float:
                scores = np.concatenate([fits[splits, label, fold][1] for fold in range(FOLDS)])
                return _average_precision(scores, truth == label)

            return max(choices, key=precision)

        chosen = [best(label) for label in classes]
        self._fold_trees = [
            [fits[chosen[label], label, fold][0] for label in classes] for fold in range(FOLDS)
        ]
        return chosen


def _average_precision(scores: np.ndarray, positive: np.ndarray) -> float:
    """Ties count against the positives."""
    ranks = np.flatnonzero(positive[np.lexsort((positive, -scores))]) + 1
    return float(np.mean(np.arange(1, len(ranks) + 1) / ranks))


def _rejection_floors(trees: Trees, rows: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """At each check, the score of the median negative, or of the worst positive if lower."""

    def running(side: np.ndarray) -> np.ndarray:
        chosen = np.flatnonzero(side)
        return scoring.running_scores(trees, rows[chosen[:: len(chosen) // _FLOOR_ROWS + 1]])

    usual = np.median(running(~positive), axis=0)
    return np.minimum(usual, running(positive).min(axis=0)).astype(np.float32)


def _stack(ensembles: list[Trees]) -> dict[str, np.ndarray]:
    """The classes' trees as one set of arrays, padded to the largest k."""
    most = max(trees.parents.shape[1] for trees in ensembles)

    def padded(trees: Trees, name: str) -> np.ndarray:
        margins = ((0, 0), (0, most - trees.parents.shape[1]))
        return np.pad(getattr(trees, name), margins, constant_values=UNUSED * (name == "parents"))

    return {name: np.stack([padded(trees, name) for trees in ensembles]) for name in Trees._fields}
