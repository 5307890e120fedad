"""The triplet kernel against a plain transcription of the paper's steps."""

import math
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shapeyard_plugins.order_type.triplets import BINS, FEW_POINTS, MAX_STRENGTH, histograms, orders

NUMBERS = {order: number for number, order in enumerate(orders())}
quick = settings(max_examples=60, deadline=None, derandomize=True)


def histogram(points, gradients, strengths):
    return histograms(points[None], gradients[None], strengths[None], np.array([len(points)]))[0]


def line_angle(right, up):
    """Sorts as the line's angle in [0, pi) does. Division keeps the ties between whole numbers."""
    return -math.inf if up == 0 else -right / up


def transcription(points, gradients, strengths):
    """Steps 2 and 3 of the paper, with y turned upward."""
    places = [(x, -y) for x, y in points.tolist()]
    directions = [line_angle(gy, gx) for gx, gy in gradients.tolist()]
    polarities = [int((gx, gy) < (0, 0)) for gx, gy in gradients.tolist()]
    upward = sorted(range(len(places)), key=lambda i: places[i][::-1])
    height = {point: rank for rank, point in enumerate(upward)}

    def between(p, q):
        return places[q][0] - places[p][0], places[q][1] - places[p][1]

    def own(p):
        return directions[p], 0, height[p]

    def join(p, q):
        return line_angle(*between(p, q)), 1, height[p] + height[q]

    result = np.zeros(BINS)
    for one, middle, top in combinations(upward, 3):
        (ux, uy), (vx, vy) = between(one, middle), between(one, top)
        two, three = (middle, top) if ux * vy - uy * vx < 0 else (top, middle)
        six = {"1": own(one), "2": own(two), "3": own(three)}
        six |= {"12": join(one, two), "13": join(one, three), "23": join(two, three)}
        number = NUMBERS[tuple(sorted(six, key=six.get))]
        polarity = 4 * polarities[one] + 2 * polarities[two] + polarities[three]
        result[8 * number + polarity] += strengths[[one, two, three]].mean()
    return result


def random_gradients(count, seed=0):
    rng = np.random.default_rng(seed)
    return rng.random((count, 2)), rng.normal(size=(count, 2)), rng.integers(1, 4096, count)


@st.composite
def on_a_grid(draw, unique=False):
    """Few places and few directions, so that nearly every triplet has a tie."""
    place = st.tuples(st.integers(0, 4), st.integers(0, 4))
    points = draw(st.lists(place, min_size=3, max_size=12, unique=unique))
    count = {"min_size": len(points), "max_size": len(points)}
    gradients = draw(st.lists(st.tuples(st.integers(-2, 2), st.integers(-2, 2)), **count))
    strengths = draw(st.lists(st.integers(0, MAX_STRENGTH), **count))
    return np.array(points, float), np.array(gradients, float), np.array(strengths)


@pytest.mark.parametrize("count", [3, 4, 17, 37, FEW_POINTS + 5])
def test_equals_the_transcription_on_random_points(count):
    sample = random_gradients(count)
    np.testing.assert_allclose(histogram(*sample), transcription(*sample), rtol=1e-12)


@quick
@given(on_a_grid(unique=True))
def test_equals_the_transcription_on_grid_points_with_ties(sample):
    np.testing.assert_allclose(histogram(*sample), transcription(*sample), rtol=1e-12)


def test_equals_the_transcription_on_a_full_grid():
    rng = np.random.default_rng(0)
    points = np.mgrid[:9, :9].reshape(2, -1).T
    sample = points, rng.integers(-2, 3, (81, 2)), rng.integers(0, MAX_STRENGTH, 81)
    assert len(points) > FEW_POINTS
    np.testing.assert_allclose(histogram(*sample), transcription(*sample), rtol=1e-12)


@quick
@given(on_a_grid(), st.integers(0, 1000))
def test_the_order_of_the_points_changes_nothing(sample, seed):
    order = np.random.default_rng(seed).permutation(len(sample[0]))
    np.testing.assert_array_equal(histogram(*sample), histogram(*(a[order] for a in sample)))


@quick
@given(on_a_grid(), st.floats(0.01, 100), st.floats(-100, 100), st.floats(-100, 100))
def test_translation_and_scaling_change_nothing(sample, scale, right, down):
    points, gradients, strengths = sample
    moved = histogram(points * scale + (right, down), gradients / scale, strengths)
    np.testing.assert_array_equal(moved, histogram(*sample))


@quick
@given(on_a_grid())
def test_bins_sum_to_the_total_weight(sample):
    total = sample[2].sum() * math.comb(len(sample[2]) - 1, 2) / 3
    assert histogram(*sample).sum() == pytest.approx(total, rel=1e-12)


def test_one_crowded_bin_does_not_overflow():
    points = np.stack([np.arange(500.0), np.zeros(500)], axis=1)
    result = histogram(points, np.ones((500, 2)), np.full(500, MAX_STRENGTH))
    assert (
        result.max() == result.sum() == pytest.approx(MAX_STRENGTH * math.comb(500, 3), rel=1e-14)
    )


def test_general_position_fills_exactly_240_orders_in_8_polarities():
    assert len(orders()) == 240
    assert np.count_nonzero(histogram(*random_gradients(300))) == BINS == 1920


@pytest.mark.parametrize("count", [0, 1, 2])
def test_fewer_than_three_points_give_zeros(count):
    np.testing.assert_array_equal(histogram(*random_gradients(count)), np.zeros(BINS))


def test_input_that_the_kernel_cannot_take_is_refused():
    points, gradients, strengths = random_gradients(5)
    with pytest.raises(ValueError, match="strengths must be"):
        histogram(points, gradients, -strengths)
    with pytest.raises(ValueError, match="a gradient and a strength"):
        histogram(points, gradients[:4], strengths)
