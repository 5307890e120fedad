"""Boosted trees: their paths as xCCs, the choice of k, and early rejection."""

import numpy as np
import pytest
from sklearn.ensemble import AdaBoostClassifier
from sklearn.metrics import roc_auc_score

from shapeyard.context import Context
from shapeyard.examples import Examples
from shapeyard_plugins.learners.adaboost import AdaBoostTrees


def examples_of(rule, count=900, seed=0):
    rows = np.random.default_rng(seed).integers(0, 4, (count, 6)).astype(np.float32)
    numbers = np.arange(count)
    return Examples(rows, np.where(rule(rows), 0, -1), numbers, numbers % 3, ("a",), "detection")


def either_not_both(rows):
    return (rows[:, 0] > 0) ^ (rows[:, 1] > 1)


def fitted(examples, **params):
    learner = AdaBoostTrees(**params)
    learner.fit(examples, Context())
    return learner


@pytest.mark.parametrize("votes", ["real", "discrete"])
@pytest.mark.parametrize("order", "CF")
def test_a_score_is_the_sum_of_the_votes_of_matching_paths(votes, order):
    learner = fitted(examples_of(either_not_both), rounds=20, votes=votes, min_splits=4)
    rows = np.asarray(examples_of(either_not_both, 300, seed=1).rows, order=order)
    paths = learner.combinations()
    matched = np.array([path.matches(rows) for path in paths])
    assert (matched.sum(axis=0) == 20).all()
    expected = [path.vote for path in paths] @ matched
    assert learner.score(rows)[:, 0] == pytest.approx(expected, abs=1e-4)
    blank = learner.score(np.zeros((1, 6), np.float32))[0, 0]
    shares = learner.shares(rows, np.zeros(300, int))
    assert shares.sum(axis=1) + blank == pytest.approx(expected, abs=1e-3)


def test_validation_chooses_trees_deep_enough_for_exclusive_or():
    learner = fitted(examples_of(either_not_both), rounds=30)
    unseen = examples_of(either_not_both, seed=1)
    assert learner.splits[0] > 1
    assert roc_auc_score(unseen.labels == 0, learner.score(unseen.rows)[:, 0]) == 1


def test_discrete_stumps_are_scikit_learns():
    examples = examples_of(lambda rows: rows @ [1, 0.7, 0.4, 0, 0, 0] > 3.3)
    plain = {"votes": "discrete", "shrinkage": 1, "sample": None, "max_splits": 1}
    ours = fitted(examples, rounds=8, **plain).score(examples.rows)[:, 0]
    positive = examples.labels == 0
    weights = np.where(positive, 1 / positive.sum(), 1 / (~positive).sum())
    theirs = AdaBoostClassifier(n_estimators=8).fit(examples.rows, positive, weights)
    assert np.corrcoef(ours, theirs.decision_function(examples.rows))[0, 1] > 0.999


def test_early_rejection_leaves_the_objects_scores_alone():
    learner = fitted(examples_of(either_not_both), min_splits=3, max_splits=3)
    unseen = examples_of(either_not_both, seed=1)
    full, quick = learner.score(unseen.rows), learner.screen(unseen.rows)
    positive = unseen.labels == 0
    assert quick[positive] == pytest.approx(full[positive], abs=1e-3)
    assert quick[~positive].max() < full[positive].min()
