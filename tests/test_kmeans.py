from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shapeyard
from shapeyard.context import Context
from shapeyard.errors import DataError, ModelError
from shapeyard.evidence import Evidence
from shapeyard.local import Columns, LocalFeatures, Metric, Observed
from shapeyard.scene import Scene
from shapeyard.testing import check_component
from shapeyard_plugins.kmeans import KMeans

METRIC = Metric(
    (Columns(0, 1, "circular", span=np.pi), Columns(1, 2, "clipped-log", scales=True)), types=2
)
BOX = np.array([[0.0, 0, 160, 120]])


def scattered(seed, count=200):
    rng = np.random.default_rng(seed)
    positions, values = rng.uniform(0, (160, 120), (count, 2)), rng.uniform(0, 3, (count, 2))
    types = rng.integers(0, 2, count, np.int32)
    return LocalFeatures(positions.astype(np.float32), types, values.astype(np.float32))


def fitted(features=None, **params):
    codebook = KMeans(**{"size": 12, **params})
    codebook.descriptor = SimpleNamespace(metric=METRIC, sketch=lambda axes, **drawn: drawn)
    features = scattered(0) if features is None else features
    codebook.fit([Observed(features, BOX, np.array([0]))], ("thing",), Context())
    codebook.check_arrays()
    return codebook


def rows_of(codebook, features, boxes):
    return codebook.describe(codebook.prepare(features), boxes)


def plain_row(codebook, features, box):
    params, arrays = codebook.params, codebook.arrays
    factor = 2 ** -(round(4 * np.log2(np.hypot(*(box[2:] - box[:2])) / 200)) / 4)
    points = (METRIC.embed(METRIC.rescaled(features, factor)) - arrays["centre"]) @ arrays["axes"]
    levels = []
    for side in params.cells:
        sums = np.zeros((side, side, *arrays["words"].shape))
        for position, point in zip(features.positions, points, strict=True):
            place = (position - box[:2]) / (box[2:] - box[:2])
            if place.min() < 0 or place.max() >= 1:
                continue
            centres = np.clip(place * side - 0.5, 0, side - 1)[:, None]
            across, down = np.maximum(1 - np.abs(centres - np.arange(side)), 0)
            residuals = point - arrays["words"]
            squares = np.square(residuals).sum(axis=1)
            weights = np.exp((squares.min() - squares) / (params.softness * arrays["spread"]))
            weights[np.argsort(squares)[params.neighbours :]] = 0
            vote = (weights / weights.sum())[:, None]
            vote = vote * residuals if params.encoding == "residuals" else vote
            sums += np.multiply.outer(np.outer(down, across), vote)
        sums = sums if params.encoding == "residuals" else sums[..., :1]
        levels.append((sums / (np.abs(sums).sum(axis=(2, 3), keepdims=True) + 2)).ravel())
    return np.concatenate(levels)


@pytest.mark.parametrize(
    "params", [{"cells": (1, 4)}, {"neighbours": 3}, {"encoding": "residuals", "neighbours": 2}]
)
@settings(max_examples=10)
@given(seed=st.integers(0, 1000), count=st.integers(0, 60))
def test_matches_a_plain_version(params, seed, count):
    codebook, features, rng = fitted(**params), scattered(seed, count), np.random.default_rng(seed)
    corners = rng.uniform(-40, 100, (4, 2))
    boxes = np.hstack([corners, corners + rng.uniform(10, 200, (4, 2))])
    rows = rows_of(codebook, features, boxes)
    expected = [plain_row(codebook, features, box) for box in boxes]
    np.testing.assert_allclose(rows * np.abs(rows), expected, atol=1e-4)


def test_an_object_has_the_same_words_at_any_size():
    codebook, features = fitted(), scattered(1)
    row, doubled = rows_of(codebook, features, BOX), METRIC.rescaled(features, 2)
    np.testing.assert_allclose(rows_of(codebook, doubled, BOX * 2), row, atol=1e-5)
    spread_out = LocalFeatures(doubled.positions, features.types, features.values)
    assert np.abs(rows_of(codebook, spread_out, BOX * 2) - row).max() > 0.1


def test_lengths_can_be_ignored():
    codebook, features = fitted(scale_weight=0), scattered(1)
    longer = LocalFeatures(features.positions, features.types, METRIC.rescaled(features, 3).values)
    np.testing.assert_array_equal(rows_of(codebook, longer, BOX), rows_of(codebook, features, BOX))


@pytest.mark.parametrize("chosen", [[0, 1, 2], [5] * 40])
def test_fewer_distinct_features_than_words(chosen):
    codebook = fitted(scattered(0)[np.array(chosen)], neighbours=5)
    rows = rows_of(codebook, scattered(1), BOX)
    assert np.isfinite(rows).all() and rows.any()


def test_no_features_is_an_error():
    with pytest.raises(DataError, match="no features"):
        fitted(scattered(0, 0))


@pytest.mark.parametrize("name", ["centre", "axes", "words", "spread"])
def test_damaged_arrays_are_refused(name):
    codebook = fitted()
    codebook.arrays[name] = codebook.arrays[name][:0]
    with pytest.raises(ModelError, match=name):
        codebook.check_arrays()


def test_the_panel_shows_the_features_that_earned_the_score():
    codebook, features = fitted(cells=(2,)), scattered(1)
    shares = np.zeros((1, codebook.width))
    shares.reshape(4, -1)[1] = 1
    scene, rows = Scene(np.zeros((120, 160), np.uint8)), rows_of(codebook, features, BOX)
    evidence = Evidence(scene, BOX, np.array([0]), ("thing",), rows, shares)
    (panel,) = codebook.panels(codebook.prepare(features), evidence)
    x, y = panel.draw(None)["features"].positions.T
    assert len(x) > 20 and x.min() >= 80 and y.max() < 60


@pytest.mark.parametrize("params", [{}, {"encoding": "residuals", "dimensions": 6, "size": 8}])
def test_contract(params):
    check_component(KMeans, params=params)


@pytest.mark.parametrize("descriptor", ["sift", "shape-tokens"])
def test_detects_drawn_shapes(descriptor, toy_data):
    pipeline = {"descriptor": descriptor, "codebook": {"name": "kmeans", "size": 40}}
    pipeline |= {"learner": "linear", "detector": "sliding-window"}
    model = shapeyard.train(pipeline, shapeyard.load_dataset(toy_data / "train.json"), jobs=1)
    result = shapeyard.evaluate(model, shapeyard.load_dataset(toy_data / "test.json"), jobs=1)
    assert result.metrics["ap50"] > 0.7
