"""The response kernel against a plain transcription of eq. 2 to 6, and the learnt words."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shapeyard import boxes as geometry
from shapeyard.context import Context
from shapeyard.grids import Grids
from shapeyard.local import Columns, LocalFeatures, Metric, Observed
from shapeyard_plugins.xcc.radial import Radial
from shapeyard_plugins.xcc.responses import Words, distances, medoids, tabulate
from shapeyard_plugins.xcc.tokens import ShapeTokens
from shapeyard_plugins.xcc.words import Candidates, mean_shift, rank_radially

SEEDS = st.integers(0, 10_000)
METRIC = ShapeTokens().metric


def random_tokens(rng, count, length=20.0, side=100.0):
    types = rng.integers(3, size=count).astype(np.int32)
    turn = rng.uniform(0, 2 * np.pi, count)
    logs = np.log(length) + rng.normal(0, 0.5, (count, 5))
    logs[:, 3:] *= types[:, None] > [0, 1]  # Only an ellipse has a width.
    values = np.c_[rng.uniform(0, np.pi, (count, 2)), logs, np.cos(turn), np.sin(turn)]
    places = rng.uniform(0, side, (count, 2))
    return LocalFeatures(places.astype(np.float32), types, values.astype(np.float32))


def plain_distance(kind, word, token, scale=1.0):
    """Eq. 2, with the word enlarged by eq. 3."""
    turned = np.abs(word[:2] - token[:2])
    angles = np.minimum(turned, np.pi - turned) / (np.pi / 2)
    sizes = slice(2, 5 + kind)
    lengths = np.minimum(np.abs(np.log(scale * np.exp(word[sizes]) / np.exp(token[sizes]))), 1)
    return angles.sum() + lengths.sum() + np.linalg.norm(word[7:] - token[7:])


def plain_response(word, tokens, box, frame, slack):
    """Eq. 5 and 6. `slack` moves both limits a little, to allow for rounding."""
    kind, values, allowance, offset, radius = word
    sides = box[2:] - box[:2]
    scale = np.hypot(*sides)
    expected = box[:2] + sides / 2 + offset * (scale if frame == "diagonal" else sides * 2**0.5)
    least = np.inf
    for index in np.flatnonzero(tokens.types == kind):
        place = np.linalg.norm(expected - tokens.positions[index]) / (scale * radius)
        if place <= 1 + slack:
            look = plain_distance(kind, values, tokens.values[index], scale) / allowance
            least = min(least, look + place) if look <= 1 + slack else least
    return least


@settings(max_examples=12)
@given(SEEDS, st.sampled_from(["box", "diagonal"]), st.sampled_from([0, 1, 70, 400]))
def test_responses_equal_the_transcription(seed, frame, count):
    rng = np.random.default_rng(seed)
    tokens, looks = random_tokens(rng, count), random_tokens(rng, 8, length=0.3)
    limits = rng.uniform(2, 4.5, 8), rng.uniform(-0.4, 0.4, (8, 2)), rng.uniform(0.05, 0.3, 8)
    words = Words(looks.types, looks.values, *(array.astype(np.float32) for array in limits))
    codebook = Radial(frame=frame)
    codebook.descriptor, codebook.arrays = ShapeTokens(), words._asdict()
    grids = Grids(np.array([[-9, 5, 40, 30, 14, 11, 5, 3], [3, -8, 60, 80, 9, 20, 2, 3]], float))
    boxes, index = grids.boxes(), codebook.prepare(tokens)
    pairs = [(word, box) for box in boxes for word in zip(*words, strict=True)]
    low, high = (
        np.maximum([3 - plain_response(w, tokens, box, frame, slack) for w, box in pairs], 0)
        for slack in (-1e-4, 1e-4)
    )
    for rows in (codebook.describe_grids(index, grids), codebook.describe(index, boxes)):
        assert ((low - 1e-3 <= rows.ravel()) & (rows.ravel() <= high + 1e-3)).all()
    assert count < 400 or 0.05 < (low > 0).mean() < 0.95


@given(SEEDS, st.integers(0, 2))
def test_distances_and_medoids_equal_the_plain_version(seed, kind):
    values = random_tokens(np.random.default_rng(seed), 9).values
    plain = np.array([[plain_distance(kind, a, b) for b in values] for a in values])
    terms, table = tabulate(METRIC), values.T.copy()
    assert distances(terms, kind, values[0], table, 0, 9) == pytest.approx(plain[0], abs=1e-4)
    (_, medoid), apart = medoids(terms, kind, table, np.array([0, 2, 9]))
    assert plain[medoid, 2:].sum() == pytest.approx(plain[2:, 2:].sum(axis=1).min(), abs=1e-3)
    assert apart[2:] == pytest.approx(plain[medoid, 2:], abs=1e-4)


def test_any_metric_uses_the_same_kernel():
    metric = Metric((Columns(0, 3, "euclidean", 9), Columns(3, 4, "circular", 10)))
    table = np.array([[3, 4, 0, 9]], np.float32).T.copy()
    word = np.array([0, 0, 0, 1], np.float32)
    assert distances(tabulate(metric), 0, word, table, 0, 1) == pytest.approx([5 + 2 / 5])


def test_mean_shift_separates_crowds():
    truth = np.arange(90) % 3
    places = np.eye(3)[truth, :2] + np.random.default_rng(0).normal(0, 0.03, (90, 2))
    modes = mean_shift(*places.T.astype(np.float32).copy(), 0.2)
    np.testing.assert_array_equal(modes[:, None] == modes, truth[:, None] == truth)


def test_a_strong_sector_cannot_crowd_out_a_weak_one():
    offsets = np.array([[1, 1], [2, 2], [3, 3], [-1, -1]])
    candidates = Candidates(Words(None, None, None, offsets, None), np.array([7, 9, 8, 1]))
    assert rank_radially(candidates, sectors=4, per_sector=2).tolist() == [1, 2, 3]


@pytest.mark.parametrize("choice", ["score", "contrast"])
def test_a_token_that_every_object_has_becomes_the_first_word(choice):
    rng = np.random.default_rng(0)
    mark, offset = random_tokens(rng, 1, length=0.2), np.array([0.2, -0.1])

    def image(scale):
        box = geometry.from_centres(np.array([[50.0, 50.0]]), scale * np.array([[0.8, 0.6]]))
        tokens = random_tokens(rng, 12)
        tokens.positions[0], tokens.types[0] = 50 + scale * offset, mark.types[0]
        tokens.values[0] = METRIC.rescaled(mark, scale).values[0]
        return Observed(tokens, box, np.zeros(1, int))

    codebook = Radial(size=3, min_cluster=1, tightness=0.05, frame="diagonal", choice=choice)
    codebook.descriptor = ShapeTokens()
    codebook.fit([image(scale) for scale in rng.uniform(50, 100, 30)], ("thing",), Context())
    assert codebook.words.offsets[0] == pytest.approx(offset, abs=0.01)
    assert codebook.words.values[0] == pytest.approx(mark.values[0], abs=1e-3)
    unseen = image(33)
    assert codebook.describe(codebook.prepare(unseen.features), unseen.boxes)[0, 0] > 2.8
