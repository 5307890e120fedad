import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from pydantic import ValidationError

from shapeyard.local import LocalFeatures
from shapeyard.scene import Scene
from shapeyard_plugins.xcc import pairing
from shapeyard_plugins.xcc.pairing import ELLIPSE_ELLIPSE, ELLIPSE_LINE, LINE_LINE
from shapeyard_plugins.xcc.tokens import ShapeTokens

ONE_LEVEL = {"sigmas": [1], "tolerances": [1.5], "gaps": [5], "hops": 1}


def extract(image, **params):
    return ShapeTokens(**params).extract(Scene(image))


def paper():
    return np.full((160, 200), 210, np.uint8)


def rectangle():
    image = paper()
    image[50:110, 40:160] = 40
    return image


def cart():
    """Two overlapping wheels, one of them under a plank."""
    image = paper()
    cv2.ellipse(image, (70, 100), (40, 20), 30, 0, 360, 40, -1, cv2.LINE_AA)
    cv2.circle(image, (125, 105), 30, 40, -1, cv2.LINE_AA)
    image[20:82, 115:135] = 40
    return image


def noise(shape=(240, 320)):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def plain_tokens(lines, ellipses, pairs):
    """Section 2.1, transcribed: type, centroid and eq. 1 for each token."""
    primitives = [
        ((p + q) / 2, np.arctan2(*(q - p)[::-1]), np.linalg.norm(q - p), 1.0, False)
        for p, q in lines.reshape(-1, 2, 2).astype(float)
    ] + [
        (np.array([x, y]), angle if np.sqrt(1 - b**2 / a**2) > 0.8 else np.pi, 2 * a, 2 * b, True)
        for x, y, a, b, angle in ellipses
    ]
    for i, j in pairs:
        first, second = primitives[i], primitives[j]
        for r, n in [(first, second), (second, first)][: 1 + (first[4] == second[4])]:
            h = np.linalg.norm(n[0] - r[0])
            yield r[4] + n[4], (r[0] + n[0]) / 2, [*r[1:4], *n[1:4], h, *(n[0] - r[0]) / h]


def plain_distance(first, second, kind, scale):
    """Eq. 2, after eq. 3 on the first token. Only ellipses have widths."""
    turns = [abs(first[k] - second[k]) % np.pi for k in (0, 3)]
    lengths = [1, 4, 6, 2, 5][: 3 + kind]
    return (
        sum(min(turn, np.pi - turn) / (np.pi / 2) for turn in turns)
        + sum(min(abs(np.log(scale * first[k] / second[k])), 1) for k in lengths)
        + np.hypot(first[7] - second[7], first[8] - second[8])
    )


def declared_distance(metric, first, second, kind):
    total = 0.0
    for group in filter(lambda group: group.applies(kind), metric.groups):
        change = np.abs(first - second)[group.start : group.stop]
        if group.distance == "circular":
            total += np.minimum(change, group.span - change).sum() / (group.span / 2)
        elif group.distance == "clipped-log":
            total += np.minimum(change, 1).sum()
        else:
            total += np.linalg.norm(change)
    return total


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.floats(0.3, 3))
def test_values_and_metric_are_equations_1_to_3(seed, scale):
    rng = np.random.default_rng(seed)
    lines = rng.uniform(0, 300, (3, 4)).astype(np.float32)
    ellipses = rng.uniform([0, 0, 30, 5, 0], [300, 300, 60, 30, np.pi], (3, 5))
    pairs = np.array([(i, j) for i in range(6) for j in range(i)])
    tokens = LocalFeatures(*pairing.describe_pairs(lines, ellipses, pairs, 1.0, 0.8))
    kinds, centroids, plain = zip(*plain_tokens(lines, ellipses, pairs), strict=True)
    assert tokens.types.tolist() == list(kinds)
    np.testing.assert_allclose(tokens.positions, np.add(centroids, 0.5), atol=1e-3)
    metric = ShapeTokens().metric
    scaled = metric.rescaled(tokens, scale)
    for i, j in np.argwhere(tokens.types[:, None] == tokens.types):
        distance = declared_distance(metric, scaled.values[i], tokens.values[j], kinds[i])
        assert distance == pytest.approx(
            plain_distance(plain[i], plain[j], kinds[i], scale), abs=1e-3
        )


def test_the_ranges_are_7_8_and_9():
    assert [ShapeTokens().metric.largest_distance(kind) for kind in range(3)] == [7, 8, 9]


@pytest.mark.parametrize("sigma", [1, 2, 3.5])
def test_a_rectangle_gives_two_tokens_a_corner_in_image_pixels_at_any_level(sigma):
    tokens = extract(rectangle(), sigmas=[sigma], tolerances=[1.5 * sigma], gaps=[5], hops=1)
    assert tokens.types.tolist() == [LINE_LINE] * 8
    np.testing.assert_allclose(np.abs(tokens.positions - [100, 80]), [[30, 15]] * 8, atol=sigma)
    np.testing.assert_allclose(tokens.positions.mean(axis=0), [100, 80], atol=0.4)
    lengths = np.sort(np.exp(tokens.values[:, [pairing.LENGTH_R, pairing.LENGTH_N]]))
    np.testing.assert_allclose(lengths, [[60, 120]] * 8, atol=2.5 * sigma)
    np.testing.assert_allclose(np.exp(tokens.values[:, pairing.DISTANCE]), 67, atol=2 * sigma)


def test_two_hops_pair_opposite_sides_too():
    assert len(extract(rectangle(), **{**ONE_LEVEL, "hops": 2})) == 12


def test_levels_are_pooled():
    both = extract(cart(), sigmas=[1, 2], tolerances=[1.5, 3], gaps=[5, 9])
    fine = extract(cart(), sigmas=[1], tolerances=[1.5], gaps=[5])
    coarse = extract(cart(), sigmas=[2], tolerances=[3], gaps=[9])
    np.testing.assert_array_equal(both.values, np.concatenate([fine.values, coarse.values]))


@pytest.mark.parametrize(("gap", "count"), [(0, 0), (5, 0), (14, 2)])
def test_a_t_junction_is_bridged_if_the_gap_allows(gap, count):
    # The upright edge fades out some 9 pixels short of the level one.
    image = np.full((100, 100), 120, np.uint8)
    image[:30] = 250
    across = np.arange(100) - 49.5
    image[40:] = 120 + 40 * np.sign(across) * np.exp(-np.abs(across) / 9)
    tokens = extract(image, **{**ONE_LEVEL, "gaps": [gap]}, contrast=45, hysteresis=1, adaptation=0)
    assert len(tokens) == count
    np.testing.assert_allclose(tokens.positions, np.tile([50, 50], (count, 1)), atol=2)


def test_the_three_types_with_the_ellipse_as_reference():
    tokens = extract(cart(), **ONE_LEVEL)
    assert set(tokens.types) == {LINE_LINE, ELLIPSE_LINE, ELLIPSE_ELLIPSE}
    wheels = tokens[tokens.types == ELLIPSE_ELLIPSE].values
    wheels = wheels[np.argsort(wheels[:, pairing.LENGTH_R])]
    sizes = np.exp(wheels[:, [pairing.LENGTH_R, pairing.WIDTH_R]])
    np.testing.assert_allclose(sizes, [[61, 61], [81, 41]], atol=2)
    np.testing.assert_allclose(wheels[:, pairing.ANGLE_R], [0, np.pi / 6], atol=0.03)
    mixed = tokens[tokens.types == ELLIPSE_LINE].values
    assert (mixed[:, pairing.WIDTH_R] > 0).all() and not mixed[:, pairing.WIDTH_N].any()


def test_switching_ellipses_off_leaves_the_line_tokens():
    tokens, lines = extract(cart()), extract(cart(), ellipses=False)
    assert 0 < len(lines) < len(tokens)
    np.testing.assert_array_equal(lines.values, tokens[tokens.types == LINE_LINE].values)


def test_an_ellipse_can_take_the_place_of_its_lines():
    tokens = extract(cart(), **ONE_LEVEL, lines_on_ellipses=False)
    assert (tokens.types == LINE_LINE).sum() == 4


def test_colour_sees_edges_that_gray_does_not():
    image = np.where(rectangle()[..., None] < 99, [200, 60, 60], [60, 131, 60]).astype(np.uint8)
    assert len(extract(image, **ONE_LEVEL, colour=True)) == 8
    assert len(extract(image, **ONE_LEVEL, colour=False)) == 0


def test_thresholds_adapt_to_a_faint_image():
    faint = rectangle() // 8
    assert len(extract(faint, **ONE_LEVEL, contrast=30, adaptation=0)) == 0
    assert len(extract(faint, **ONE_LEVEL, contrast=30, adaptation=1)) == 8


def test_the_cap_keeps_the_boldest_tokens():
    image = noise((160, 200)) // 3 + 170
    image[42:118, 32:168] = 212
    image[50:110, 40:160] = 0
    assert len(extract(image, **ONE_LEVEL, contrast=10)) > 200
    kept = extract(image, **ONE_LEVEL, contrast=10, max_density=0.25)
    np.testing.assert_allclose(np.abs(kept.positions - [100, 80]), [[30, 15]] * 8, atol=1)


@pytest.mark.parametrize("cell", [0, 1, 2, 4, 8])
def test_noise_and_checkerboards_give_a_bounded_number(cell):
    image = (np.indices((240, 320)) // cell).sum(axis=0) % 2 * 255 if cell else noise()
    assert len(extract(image.astype(np.uint8))) < 5000


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (5000, 1, 3), (3, 3), (90, 90, 3)])
def test_blank_and_tiny_images_have_no_tokens(shape):
    tokens = extract(np.full(shape, 7, np.uint8))
    assert (tokens.positions.shape, tokens.values.shape) == ((0, 2), (0, 9))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(arrays(np.uint8, st.tuples(st.integers(1, 12), st.integers(1, 12))), st.integers(1, 12))
def test_any_image_gives_well_formed_tokens(blocks, zoom):
    tokens = extract(np.kron(blocks, np.ones((zoom, zoom), np.uint8)))
    assert tokens.positions.dtype == tokens.values.dtype == np.float32
    assert tokens.types.dtype == np.int32
    assert np.isfinite(tokens.values).all() and np.isfinite(tokens.positions).all()
    angles = tokens.values[:, : pairing.LENGTH_R]
    assert ((angles >= 0) & (angles <= np.float32(np.pi))).all()
    np.testing.assert_allclose(np.hypot(*tokens.values[:, pairing.TOWARD_X :].T), 1, atol=1e-5)


def test_levels_must_have_all_three_values():
    with pytest.raises(ValidationError, match="one value for each level"):
        ShapeTokens(sigmas=[1, 2], tolerances=[1], gaps=[5, 5])


def drawn(draw):
    """The points drawn in blue and in magenta."""
    axes = Figure().subplots()
    draw(axes)
    points = {
        tuple(collection.get_colors()[0][:3]): np.concatenate(collection.get_segments())
        for collection in axes.collections
    }
    return points[to_rgb("blue")], points[to_rgb("magenta")]


def test_a_sketch_of_tokens_lies_on_the_primitives_of_the_panel():
    descriptor, scene = ShapeTokens(**ONE_LEVEL), Scene(cart())
    tokens = descriptor.extract(scene)
    (panel,) = descriptor.panels(scene)
    assert "2 ellipses" in panel.title
    sketch = drawn(lambda axes: descriptor.sketch(axes, tokens, np.ones(len(tokens))))
    for sketched, shown, within in zip(sketch, drawn(panel.draw), (0.01, 2.5), strict=True):
        assert np.linalg.norm(sketched[:, None] - shown, axis=2).min(axis=1).max() < within


def test_nothing_to_draw_is_no_error():
    descriptor, axes = ShapeTokens(), Figure().subplots()
    descriptor.sketch(axes, descriptor.extract(Scene(paper())), np.empty(0))
    for panel in descriptor.panels(Scene(paper())):
        panel.draw(axes)
    assert not any(collection.get_segments() for collection in axes.collections)
