import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import check_estimator

from shapeyard.errors import CombinationError
from shapeyard.sklearn import Classifier, Descriptor
from shapeyard.testing import toy_dataset


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    dataset = toy_dataset(tmp_path_factory.mktemp("toy"), count=60)
    names = [(*dataset.classes, "clutter")[sample.label] for sample in dataset.samples]
    return [sample.path for sample in dataset.samples], names


def test_grid_search_tunes_both_steps_and_swaps_learners(photos):
    pipeline = Pipeline([("rows", Descriptor("hog")), ("learner", Classifier("svm"))])
    grid = [
        {"rows__cells": np.array([4, 9]), "learner__c": [1, 10]},
        {"learner__name": ["linear", "nn"]},
    ]
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(*photos)
    assert search.best_score_ > 0.8
    assert len(set(search.cv_results_["mean_test_score"])) > 1
    assert set(search.predict(photos[0])) == {"house", "wheel", "clutter"}


def test_parameters_survive_cloning_and_are_checked_in_fit():
    copy = clone(Classifier("svm", kernel="linear").set_params(c=7))
    learner = copy.fit([[0], [1]], ["a", "b"]).learner_
    assert (learner.params.kernel, learner.params.c) == ("linear", 7)
    with pytest.raises(ValueError, match="depth"):
        copy.set_params(depth=3).fit([[0], [1]], ["a", "b"])


def test_a_local_descriptor_is_refused(photos):
    with pytest.raises(CombinationError, match="local features"):
        Descriptor("sift").fit(*photos)


def test_the_classifier_passes_the_checks_of_scikit_learn():
    results = check_estimator(Classifier("linear"), on_skip=None, on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_the_manuals_example_runs(photos, tmp_path, monkeypatch):
    for path, name in zip(*photos, strict=True):
        (tmp_path / "photos" / name).mkdir(parents=True, exist_ok=True)
        (tmp_path / "photos" / name / path.name).write_bytes(path.read_bytes())
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[2] / "docs" / "scikit-learn.md").read_text(encoding="utf-8")
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names)
    assert names["search"].best_score_ > 0.8
