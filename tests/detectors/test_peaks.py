import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from shapeyard import boxes as geometry
from shapeyard.grids import Grids
from shapeyard_plugins.detectors import peaks

SEEDS = st.integers(0, 10_000)


def random_grids(rng):
    rows = [
        (*rng.uniform(-5, 5, 2), 20 * 1.15**k, 14 * 1.15**k, *rng.uniform(2, 5, 2), nx, ny)
        for k, (nx, ny) in enumerate(rng.integers(1, 9, (4, 2)))
    ]
    return Grids(np.array(rows)), rng.random(4) < 0.8


@given(SEEDS)
def test_local_maxima_equal_the_plain_version_with_ties(seed):
    rng = np.random.default_rng(seed)
    grids, searched = random_grids(rng)
    scores = rng.integers(0, 4, grids.windows).astype(np.float32)
    expected = []
    for grid in np.flatnonzero(searched):
        nx, ny = grids.table[grid, 6:].astype(int)
        numbers = np.arange(*grids.starts[grid : grid + 2]).reshape(ny, nx)
        for (y, x), number in np.ndenumerate(numbers):
            around = numbers[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2].ravel()
            if around[np.argmax(scores[around])] == number:
                expected.append(number)
    boxes, heights = peaks.local_maxima(scores, grids.table, searched)
    np.testing.assert_allclose(boxes, grids.boxes(np.array(expected, int)), atol=1e-9)
    np.testing.assert_array_equal(heights, scores[expected])


@given(SEEDS, st.integers(0, 40))
def test_suppression_equals_the_plain_version(seed, count):
    rng = np.random.default_rng(seed)
    boxes = geometry.from_centres(rng.uniform(0, 40, (count, 2)), rng.uniform(4, 30, (count, 2)))
    scores, areas = rng.integers(0, 9, count).astype(float), geometry.areas(boxes)
    inside = geometry.intersections(boxes, boxes) / np.minimum.outer(areas, areas)
    clash = (geometry.iou(boxes, boxes) > 0.3) | (inside > 0.8)
    kept = []
    for index in np.argsort(-scores, kind="stable"):
        if not clash[index, kept].any():
            kept.append(index)
    assert peaks.suppress(boxes, scores, 0.3, 0.8, 7).tolist() == kept[:7]


@given(SEEDS)
def test_voting_equals_the_plain_version(seed):
    rng = np.random.default_rng(seed)
    grids, searched = random_grids(rng)
    scores = rng.normal(size=grids.windows).astype(np.float32)
    boxes, heights = peaks.local_maxima(scores, grids.table, searched)
    voters = geometry.iou(boxes, grids.boxes()) >= peaks.VOTING_IOU
    voters &= np.repeat(searched, np.diff(grids.starts))
    weights = voters * np.exp(np.minimum(scores - heights[:, None], 0) / 0.7)
    expected = weights @ grids.boxes() / weights.sum(axis=1, keepdims=True)
    voted = peaks.vote(boxes, heights, scores, grids.table, searched, 0.7)
    np.testing.assert_allclose(voted, expected, atol=1e-4)


@given(SEEDS)
def test_voting_among_boxes_equals_the_plain_version(seed):
    rng = np.random.default_rng(seed)
    boxes = geometry.from_centres(rng.uniform(0, 10, (20, 2)), rng.uniform(15, 30, (20, 2)))
    scores, kept = rng.normal(size=20), np.array([3, 11])
    voters = geometry.iou(boxes[kept], boxes) >= peaks.VOTING_IOU
    weights = voters * np.exp(np.minimum(scores - scores[kept, None], 0) / 0.7)
    expected = weights @ boxes / weights.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(peaks.vote_among(boxes, scores, kept, 0.7), expected)
