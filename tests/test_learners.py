"""The scikit-learn learners, and what must hold for every learner in the registry."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import additive_chi2_kernel, chi2_kernel
from sklearn.svm import SVC

from shapeyard.context import Context
from shapeyard.errors import ModelError
from shapeyard.examples import Examples
from shapeyard.registry import installed
from shapeyard_plugins.learners.boosting import GradientBoosting
from shapeyard_plugins.learners.forest import RandomForest
from shapeyard_plugins.learners.labels import chances_by_error, row_weights
from shapeyard_plugins.learners.linear import Linear
from shapeyard_plugins.learners.scaling import Scaling, representatives
from shapeyard_plugins.learners.svm import Svm

CONTEXT = Context()
LEARNERS = {
    "linear": Linear(),
    "svm-linear": Svm(kernel="linear"),
    "svm-rbf": Svm(),
    "svm-chi2": Svm(kernel="chi2"),
    "forest": RandomForest(trees=15),
    "boosting": GradientBoosting(trees=25),
}
each_learner = pytest.mark.parametrize("learner", LEARNERS.values(), ids=LEARNERS)


def blobs(counts, width=12, seed=0, noise=0.2):
    """`counts` maps each label to its number of rows. A label's centre ignores `seed`."""
    labels = np.repeat(list(counts), list(counts.values()))
    centres = np.random.default_rng(7).random((8, width))
    rows = np.abs(
        centres[labels] + np.random.default_rng(seed).normal(0, noise, (len(labels), width))
    )
    numbers = np.arange(len(labels))
    classes = tuple("abcdefg"[: labels.max() + 1])
    return Examples(rows.astype(np.float32), labels, numbers, numbers % 3, classes, "detection")


def fitted(learner, examples, context=CONTEXT):
    twin = learner.fresh()
    twin.fit(examples, context)
    return twin


def scaled(examples, rows, mode="columns"):
    return Scaling.of(examples.rows[representatives(examples.labels)], mode).apply(rows)


def side_weights(examples):
    return row_weights(examples.labels == 0, 0.5)


@pytest.mark.parametrize("name", installed().names("learner"))
def test_shuffled_labels_score_at_chance(name):
    component = installed().entry("learner", name).load()
    quick = {"trees": 20} if "trees" in component.Params.model_fields else {}
    rng = np.random.default_rng(0)
    train, test = blobs({0: 90, 1: 90}, noise=0.3), blobs({0: 500, 1: 500}, seed=1, noise=0.3)
    honest = fitted(component(**quick), train).score(test.rows).argmax(axis=1)
    assert (honest == test.labels).mean() > 0.85
    accuracies = []
    for _ in range(6):
        shuffled = replace(train, labels=rng.permutation(train.labels))
        guesses = fitted(component(**quick), shuffled).score(test.rows).argmax(axis=1)
        accuracies.append((guesses == test.labels).mean())
    assert np.mean(accuracies) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("counts", [{0: 30, 1: 30}, {0: 20, 1: 30, 2: 9}, {-1: 90, 0: 9, 1: 20}])
@each_learner
def test_separates_classes(learner, counts):
    test = blobs(counts, seed=1)
    scores = fitted(learner, blobs(counts)).score(test.rows)
    for label in range(len(test.classes)):
        assert roc_auc_score(test.labels == label, scores[:, label]) > 0.93


@pytest.mark.parametrize("factor", [1e-6, 1e6])
@pytest.mark.parametrize("name", ["linear", "svm-linear", "svm-rbf", "svm-chi2"])
def test_scores_ignore_magnitude_and_width(name, factor):
    examples = blobs({-1: 60, 0: 20})
    changed = replace(examples, rows=np.tile(examples.rows, 5) * np.float32(factor))
    expected = fitted(LEARNERS[name], examples).score(examples.rows)
    assert fitted(LEARNERS[name], changed).score(changed.rows) == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("learner", [Linear(), Svm()])
def test_small_columns_count_beside_large_ones(learner):
    def joined(seed):
        examples = blobs({-1: 80, 0: 80}, seed=seed)
        clutter = np.random.default_rng(seed).random((160, 12), np.float32) * 100
        return replace(examples, rows=np.hstack([examples.rows, clutter]))

    test = joined(1)
    assert roc_auc_score(test.labels == 0, fitted(learner, joined(0)).score(test.rows)) > 0.95


@pytest.mark.parametrize("counts", [{0: 20, 1: 30, 2: 9}, {-1: 90, 0: 20}])
def test_linear_equals_logistic_regression(counts):
    examples = blobs(counts, noise=0.5)
    points, learner = scaled(examples, examples.rows), fitted(Linear(c=3), examples)
    reference = LogisticRegression(C=3, tol=1e-8)
    reference.fit(points, examples.labels, row_weights(examples.labels, 0.5))
    expected = reference.decision_function(points).reshape(len(points), -1)
    assert learner.score(examples.rows) == pytest.approx(expected, abs=0.01)


def test_linear_on_samples_is_close_to_the_whole_fit():
    examples = blobs({-1: 12_000, 0: 300}, noise=0.35)
    points = scaled(examples, examples.rows)
    reference = LogisticRegression(C=3, tol=1e-8).fit(
        points, examples.labels, side_weights(examples)
    )
    scores = fitted(Linear(c=3), examples).score(examples.rows)[:, 0]
    assert np.abs(scores - reference.decision_function(points)).mean() < 0.2


@pytest.mark.parametrize(("negatives", "tolerance"), [(100, 0.02), (5000, 0.12)])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_svm_equals_libsvm_on_all_rows(kernel, negatives, tolerance):
    examples = blobs({-1: negatives, 0: 60}, noise=0.3)
    points = scaled(examples, examples.rows)
    reference = SVC(C=2, kernel=kernel, gamma=0.7 / 2)
    reference.fit(points, examples.labels, side_weights(examples))
    scores = fitted(Svm(kernel=kernel, c=2, gamma=0.7), examples).score(examples.rows)[:, 0]
    assert np.abs(scores - reference.decision_function(points)).mean() < tolerance / 2


def test_chi2_svm_equals_libsvm_on_the_exact_kernel():
    examples = blobs({-1: 100, 0: 60}, noise=0.3)
    rows = examples.rows.astype(float)
    gram = chi2_kernel(rows, gamma=-1 / additive_chi2_kernel(rows).mean())
    reference = SVC(C=2, kernel="precomputed").fit(gram, examples.labels, side_weights(examples))
    scores = fitted(Svm(kernel="chi2", c=2), examples).score(examples.rows)[:, 0]
    assert scores == pytest.approx(reference.decision_function(gram), abs=0.02)


@pytest.mark.parametrize("counts", [{0: 40, 1: 30}, {-1: 1800, 0: 30, 1: 30}])
@pytest.mark.parametrize("order", "CF")
def test_trees_equal_the_estimators(counts, order):
    examples = blobs(counts, noise=0.4)
    rows = np.asarray(blobs(counts, seed=1, noise=0.4).rows, order=order)
    forest, boosting = LEARNERS["forest"], LEARNERS["boosting"]
    votes = np.mean([tree.predict_proba(rows) for tree in forest.grow(examples, CONTEXT)], axis=0)
    assert fitted(forest, examples).score(rows) == pytest.approx(votes[:, -2:], abs=1e-5)
    expected = boosting.boost(examples, 1, CONTEXT).decision_function(rows)
    assert fitted(boosting, examples).score(rows)[:, 1] == pytest.approx(expected, abs=1e-4)


def test_neighbouring_floats_fall_on_the_right_side_of_a_split():
    low = np.nextafter(np.float32(1000), np.float32(2000))
    rows = np.repeat([[low], [np.nextafter(low, np.float32(2000))]], 10, axis=0)
    examples = replace(blobs({0: 10, 1: 10}), rows=rows)
    scores = fitted(RandomForest(trees=3), examples).score(rows)
    assert (scores.argmax(axis=1) == examples.labels).all()


@pytest.mark.parametrize("name", ["forest", "boosting"])
def test_tree_shares_add_up_to_the_score(name):
    examples = blobs({-1: 50, 0: 20, 1: 20})
    learner = fitted(LEARNERS[name], examples)
    for label in (0, 1):
        shares = learner.shares(examples.rows, np.full(len(examples), label))
        assert np.ptp(learner.score(examples.rows)[:, label] - shares.sum(axis=1)) < 1e-4


@pytest.mark.parametrize("name", ["svm-linear", "svm-rbf", "svm-chi2"])
def test_svm_shares_are_gradient_times_input(name):
    examples = blobs({-1: 50, 0: 20, 1: 20})
    learner, row = fitted(LEARNERS[name], examples), examples.rows[60:61]
    nudges = 0.01 * np.eye(12, dtype=np.float32)
    slopes = (learner.score(row * (1 + nudges)) - learner.score(row * (1 - nudges))) / 0.02
    assert learner.shares(row, np.array([1]))[0] == pytest.approx(slopes[:, 1], abs=2e-3)


def test_regression_equals_ridge_and_kernel_ridge():
    examples = blobs({0: 200}, width=4)
    rows, points = examples.rows, scaled(examples, examples.rows)
    targets = np.c_[np.sin(4 * rows[:, 0]), rows[:, 1] * rows[:, 2]]
    targets -= targets.mean(axis=0)
    linear, svm = Linear(ridge=1), Svm(ridge=0.3, gamma=2)
    linear.fit_regression(rows, targets, CONTEXT)
    svm.fit_regression(rows, targets, CONTEXT)
    assert linear.regress(rows) == pytest.approx(
        Ridge(1).fit(points, targets).predict(points), abs=1e-4
    )
    expected = KernelRidge(0.3, kernel="rbf", gamma=1).fit(points, targets).predict(points)
    assert np.abs(svm.regress(rows) - expected).mean() < 0.01


def test_svm_twins_score_as_a_full_refit_would():
    examples = blobs({-1: 4000, 0: 150}, noise=0.3)
    twin = fitted(Svm(), examples).cross_fit(examples, CONTEXT)[0]
    refit, held_out = fitted(Svm(), examples[examples.folds != 0]), examples[examples.folds == 0]
    near = refit.score(held_out.rows) > -1
    assert np.abs(twin.score(held_out.rows) - refit.score(held_out.rows))[near].mean() < 0.1


@each_learner
@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(data=st.data())
def test_tiny_and_degenerate_data_give_finite_scores(learner, data):
    counts = data.draw(st.sampled_from([{-1: 1, 0: 1}, {0: 1, 1: 1}, {0: 1, 1: 2, 2: 1}]))
    examples = blobs(counts, width=data.draw(st.integers(1, 3)))
    values = st.sampled_from([0, 0, 1, -3, 1e-20, 1e6])
    size = examples.rows.size
    rows = np.float32(data.draw(st.lists(values, min_size=size, max_size=size)))
    model = fitted(learner, replace(examples, rows=rows.reshape(examples.rows.shape)))
    model.check_arrays(examples.rows.shape[1], len(examples.classes))
    assert np.isfinite(model.score(examples.rows)).all()


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 1000), st.floats(0, 50), st.integers(1, 300))
def test_chances_draw_the_wanted_number(seed, spread, size):
    log_odds = np.random.default_rng(seed).normal(0, spread, 400)
    chances = chances_by_error(log_odds, np.arange(400) < 100, size)
    assert chances.min() > 0 and chances.max() <= 1
    assert [chances[:100].sum(), chances[100:].sum()] == pytest.approx([min(size, 100), size])


@pytest.mark.parametrize(
    ("name", "value"), [("features", 12), ("children", 0), ("roots", 10**6), ("first_columns", 1)]
)
def test_damaged_trees_are_refused(name, value):
    learner = fitted(LEARNERS["forest"], blobs({0: 20, 1: 20}))
    learner.arrays[name][-1] = value
    with pytest.raises(ModelError, match=name):
        learner.check_arrays(12, 2)


def test_scoring_does_not_import_scikit_learn(tmp_path):
    script = ["import sys, numpy as np"]
    for name, learner in LEARNERS.items():
        np.savez(tmp_path / name, **fitted(learner, blobs({0: 9, 1: 9})).arrays)
        script += [
            f"from {type(learner).__module__} import {type(learner).__name__} as Learner",
            f"learner = Learner(**{dict(learner.params)})",
            f"learner.arrays = dict(np.load('{name}.npz'))",
            "learner.score(np.ones((3, 12), np.float32))",
        ]
    script.append("assert 'sklearn' not in sys.modules")
    subprocess.run([sys.executable, "-c", "\n".join(script)], cwd=tmp_path, check=True)
