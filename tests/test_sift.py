import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shapeyard.scene import Scene
from shapeyard.testing import check_component
from shapeyard_plugins.sift import Sift


def blobs(seed, width, height):
    coarse = np.random.default_rng(seed).integers(0, 256, (height // 8 + 1, width // 8 + 1), "u1")
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def spot(x, y, sigma, width, height):
    ys, xs = np.ogrid[0.5:height, 0.5:width]
    return (40 + 180 * np.exp(-((xs - x) ** 2 + (ys - y) ** 2) / (2 * sigma**2))).astype(np.uint8)


def test_a_spot_is_found_at_its_place_and_scale():
    small, large = (Sift().extract(Scene(spot(70, 50, sigma, 140, 100))) for sigma in (4, 8))
    assert np.abs(np.vstack([small.positions, large.positions]) - (70, 50)).max() < 0.2
    assert large.values[0, -1] - small.values[0, -1] == pytest.approx(np.log(2), abs=0.05)


@pytest.mark.parametrize("x", [1000, 1023.5, 1060])
def test_a_spot_where_tiles_overlap_is_found_once(x):
    features = Sift().extract(Scene(spot(x, 40, 5, 1200, 80)))
    np.testing.assert_allclose(features.positions, [(x, 40)], atol=0.2)


@pytest.mark.parametrize("upright", [False, True])
def test_only_turned_keypoints_match_a_turned_image(upright):
    image, sift = blobs(0, 129, 129), Sift(upright=upright)
    first, second = (
        sift.extract(Scene(i)).values[:, :128] for i in (image, np.rot90(image).copy())
    )
    assert (np.median((first @ second.T).max(axis=1)) < 0.97) == upright


@pytest.mark.parametrize("params", [{}, {"dense": True}, {"dense": True, "image_side": 100}])
@settings(max_examples=15)
@given(seed=st.integers(0, 1000), width=st.integers(1, 120), height=st.integers(1, 120))
def test_features_lie_in_the_image_and_within_the_span(params, seed, width, height):
    sift = Sift(**params)
    features = sift.extract(Scene(blobs(seed, width, height)))
    assert features.values.shape == (len(features), sift.metric.columns)
    assert ((features.positions >= 0) & (features.positions <= (width, height))).all()
    vectors = features.values[:, :128]
    assert (vectors >= 0).all()
    apart = np.linalg.norm(vectors[:, None] - vectors[:20], axis=2)
    assert (apart <= sift.metric.groups[0].span).all()


def test_a_dense_patch_holds_an_edge_in_the_right_cells_and_bin():
    image = np.zeros((64, 64), np.uint8)
    image[16:] = 200
    features = Sift(dense=True, patches=(64,)).extract(Scene(image))
    np.testing.assert_allclose(features.positions, [(32, 32)])
    cells = np.square(features.values[0, :128]).reshape(4, 4, 8)
    np.testing.assert_allclose(cells[:2, :, 2], cells.sum() / 8, rtol=0.1)


def test_image_side_makes_size_irrelevant():
    sift, image = Sift(dense=True, image_side=128), blobs(1, 200, 120)
    small = sift.metric.rescaled(sift.extract(Scene(image)), 3)
    large = sift.extract(Scene(cv2.resize(image, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC)))
    np.testing.assert_allclose(large.positions, small.positions, rtol=1e-5)
    assert np.abs(large.values - small.values).mean() < 0.01


def test_a_blank_image_has_no_keypoints():
    assert not len(Sift().extract(Scene(np.full((50, 50), 90, np.uint8))))


@pytest.mark.parametrize("params", [{}, {"dense": True, "step": 2}])
def test_contract(params):
    check_component(Sift, params=params)
