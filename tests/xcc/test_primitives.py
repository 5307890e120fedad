import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from shapeyard import ShapeyardError
from shapeyard_plugins.xcc import find_primitives

SIZE, FINE = 200, 8
PAPER, INK = 200, 50
OVAL = (101.3, 97.6, 60.0, 35.0, 0.6)


def outline(ellipse, start=0.0, stop=1.0, count=360):
    x, y, a, b, angle = ellipse
    around = 2 * np.pi * np.linspace(start, stop, count)
    points = (a * np.cos(around) + 1j * b * np.sin(around)) * np.exp(1j * angle)
    return np.column_stack([points.real + x, points.imag + y])


class Canvas:
    """Draws on a fine grid, so that edges fall between pixels."""

    def __init__(self):
        self.fine = np.full((SIZE * FINE, SIZE * FINE), PAPER, np.uint8)

    @staticmethod
    def fixed(points):
        return [np.rint(((np.asarray(points) + 0.5) * FINE - 0.5) * 16).astype(np.int32)]

    def fill(self, points, shade=INK):
        cv2.fillPoly(self.fine, self.fixed(points), shade, shift=4)
        return self

    def stroke(self, points, width=2, shade=INK):
        cv2.polylines(self.fine, self.fixed(points), False, shade, width * FINE, shift=4)
        return self

    def image(self, noise=0.0):
        image = cv2.resize(self.fine, (SIZE, SIZE), interpolation=cv2.INTER_AREA)
        image = image + np.random.default_rng(0).normal(0, noise, image.shape)
        return image.clip(0, 255).astype(np.uint8)


def apart(first, second):
    """The farthest that one ellipse's outline gets from the other's."""
    gaps = outline(first, count=90)[:, None] - outline(second, count=2000)
    return np.linalg.norm(gaps, axis=2).min(axis=1).max()


def assert_ellipses(found, expected, within):
    assert len(found.ellipses) == len(expected)
    for ellipse in expected:
        nearest = np.abs(found.ellipses[:, :4] - ellipse[:4]).sum(axis=1).argmin()
        assert apart(ellipse, found.ellipses[nearest]) < within


def assert_lines(found, expected, across, along):
    assert len(found.lines) == len(expected)
    ends = found.lines.reshape(-1, 2, 2)
    for line in np.reshape(expected, (-1, 2, 2)):
        errors = np.concatenate([ends - line, ends[:, ::-1] - line])
        error = errors[np.abs(errors).sum(axis=(1, 2)).argmin()]
        x, y = (line[1] - line[0]) / np.linalg.norm(line[1] - line[0])
        assert np.abs(error @ [-y, x]).max() < across
        assert np.abs(error @ [x, y]).max() < along


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.floats(90, 110), st.floats(90, 110), st.floats(15, 80), st.floats(0.4, 1), st.floats(0, 3.2)
)
def test_any_ellipse_is_found_once_to_a_fraction_of_a_pixel(x, y, a, roundness, angle):
    ellipse = (x, y, a, a * roundness, angle)
    found = find_primitives(Canvas().fill(outline(ellipse)).image(noise=2))
    assert_ellipses(found, [ellipse], within=0.35)
    assert len(found.lines) == 0


def test_columns_are_centre_semi_axes_and_angle():
    (ellipse,) = find_primitives(Canvas().fill(outline(OVAL)).image()).ellipses
    assert ellipse[:4] == pytest.approx(OVAL[:4], abs=0.15)
    assert ellipse[4] == pytest.approx(OVAL[4], abs=0.005)


@pytest.mark.parametrize("noise", [10, 25])
def test_noise_adds_nothing(noise):
    found = find_primitives(Canvas().fill(outline(OVAL)).image(noise))
    assert_ellipses(found, [OVAL], within=0.4)
    assert len(found.lines) == 0


@pytest.mark.parametrize("start", [0.0, 0.15, 0.3, 0.45])
def test_a_partial_arc_gives_the_whole_ellipse_and_its_chord_a_line(start):
    arc = outline(OVAL, start, start + 0.55)
    found = find_primitives(Canvas().fill(arc).image(noise=3))
    assert_ellipses(found, [OVAL], within=0.8)
    assert_lines(found, [arc[[0, -1]]], across=0.3, along=3)


def test_too_short_an_arc_is_lines_unless_asked_for():
    image = Canvas().fill(outline((100, 100, 70, 70, 0), 0, 0.3)).image()
    assert len(find_primitives(image).ellipses) == 0
    assert len(find_primitives(image, min_support=0.2).ellipses) == 1


def test_arcs_merge_across_occluding_bars():
    canvas = Canvas().fill(outline(OVAL))
    for bar in ([(0, 90), (200, 110)], [(80, 0), (120, 200)], [(0, 190), (200, 10)]):
        canvas.stroke(bar, width=10, shade=PAPER)
    assert_ellipses(find_primitives(canvas.image(noise=3)), [OVAL], within=0.4)


def test_overlapping_ellipses_of_one_shade_are_split():
    pair = [(70, 90, 45, 32, 0.3), (125, 110, 42, 28, 2.0)]
    canvas = Canvas().fill(outline(pair[0])).fill(outline(pair[1]))
    assert_ellipses(find_primitives(canvas.image(noise=3)), pair, within=0.6)


def test_an_outline_may_change_polarity():
    canvas = Canvas().fill([(0, 0), (100, 0), (100, 200), (0, 200)], 20).fill(outline(OVAL), 110)
    assert_ellipses(find_primitives(canvas.image(noise=3)), [OVAL], within=0.4)


def test_an_ellipse_may_leave_the_image():
    ellipse = (20, 100, 60, 45, 0.2)
    assert_ellipses(find_primitives(Canvas().fill(outline(ellipse)).image()), [ellipse], 0.5)


def test_concentric_rings_stay_apart():
    rings = [(100, 100, a, 0.7 * a, 1.0) for a in (80, 65, 50, 35, 20, 8)]
    canvas = Canvas()
    for number, ring in enumerate(rings):
        canvas.fill(outline(ring), PAPER if number % 2 else INK)
    assert_ellipses(find_primitives(canvas.image(noise=3)), rings, within=0.35)


def test_a_grid_of_small_dots():
    steps = np.arange(20, 190, 20.3)
    dots = [(x, y, 4 + y / 60, 3 + y / 90, x / 100) for x in steps for y in steps]
    canvas = Canvas()
    for dot in dots:
        canvas.fill(outline(dot))
    assert_ellipses(find_primitives(canvas.image(noise=3)), dots, within=0.4)


@pytest.mark.parametrize("width", [1, 3, 5])
@pytest.mark.parametrize("dashes", [[(0, 1)], [(0, 0.2), (0.25, 0.5), (0.57, 0.93)]])
def test_a_drawn_outline_is_one_ellipse(width, dashes):
    canvas = Canvas()
    for start, stop in dashes:
        canvas.stroke(outline(OVAL, start, stop), width)
    found = find_primitives(canvas.image(noise=3))
    assert_ellipses(found, [OVAL], within=0.4)
    assert len(found.lines) == 0


def test_both_sides_of_a_stroke_can_be_had():
    image = Canvas().stroke(outline(OVAL), 3).stroke([(20, 180), (180, 170)], 3).image()
    found = find_primitives(image, stroke_width=0)
    assert (len(found.ellipses), len(found.lines)) == (2, 2)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(3, 6), st.floats(30, 85), st.floats(0, 7), st.sampled_from([0, 8]))
def test_a_polygon_gives_its_sides_and_no_ellipse(sides, radius, angle, noise):
    corners = outline((100, 100, radius, radius, angle), count=sides + 1)
    found = find_primitives(Canvas().fill(corners).image(noise))
    assert len(found.ellipses) == 0
    assert_lines(found, np.hstack([corners[:-1], corners[1:]]), across=0.4, along=4)


def test_close_parallel_strokes_keep_their_own_sides():
    lines = [[(20, y), (180, y + 30)] for y in (50, 58, 66, 74)]
    canvas = Canvas()
    for line in lines:
        canvas.stroke(line)
    assert_lines(find_primitives(canvas.image(noise=3)), lines, across=0.4, along=2.5)


def test_crossing_strokes_are_one_line_each():
    lines = [[(20, 30), (180, 150)], [(30, 170), (150, 20)]]
    image = Canvas().stroke(lines[0], 1).stroke(lines[1], 2).image(noise=3)
    assert_lines(find_primitives(image), lines, across=0.4, along=2.5)


@pytest.mark.parametrize(("gap", "count"), [(5, 1), (20, 2)])
def test_a_line_continues_across_small_gaps_only(gap, count):
    canvas = Canvas().stroke([(20, 60), (100, 60)]).stroke([(100 + gap, 60), (180, 60)])
    assert len(find_primitives(canvas.image()).lines) == count


def test_noise_alone_gives_nothing_but_a_dense_pattern_is_not_noise():
    found = find_primitives(np.random.default_rng(0).integers(0, 256, (200, 200), np.uint8))
    assert (len(found.lines), len(found.ellipses)) == (0, 0)
    board = (np.indices((96, 96)) // 12).sum(axis=0) % 2
    assert len(find_primitives(board).lines) == 14


def test_a_line_of_thousands_of_pixels_is_one():
    image = np.full((60, 5000), PAPER, np.uint8)
    image[20:40, 10:4990] = INK
    corners = np.array([(9.5, 19.5), (4989.5, 19.5), (4989.5, 39.5), (9.5, 39.5), (9.5, 19.5)])
    assert_lines(find_primitives(image), np.hstack([corners[:-1], corners[1:]]), 0.2, 3)


def test_colours_of_equal_brightness_have_an_edge():
    inside = Canvas().fill(outline(OVAL)).image()[..., None] < 125
    image = np.where(inside, [200, 60, 60], [60, 131, 60]).astype(np.uint8)
    assert np.ptp(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)) <= 1
    assert_ellipses(find_primitives(image), [OVAL], within=0.4)


@pytest.mark.parametrize(
    "convert",
    [
        lambda image: image / 255,
        lambda image: image.astype(np.uint16) * 257,
        lambda image: image > 125,
        lambda image: image[..., None],
        lambda image: np.dstack([image] * 3)[..., ::-1],
        np.asfortranarray,
    ],
)
def test_any_type_and_layout_is_read_and_left_unchanged(convert):
    image = convert(Canvas().fill(outline(OVAL)).image())
    image.flags.writeable = False
    assert_ellipses(find_primitives(image), [OVAL], within=0.4)


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (5000, 1), (2, 2, 3), (50, 50)])
def test_blank_and_tiny_images_give_empty_arrays(shape):
    found = find_primitives(np.full(shape, 9, np.uint8))
    assert (found.lines.shape, found.ellipses.shape) == ((0, 4), (0, 5))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(arrays(np.uint8, st.tuples(st.integers(1, 12), st.integers(1, 12))), st.integers(1, 9))
def test_any_image_gives_well_formed_primitives(blocks, zoom):
    found = find_primitives(np.kron(blocks, np.ones((zoom, zoom), np.uint8)))
    assert np.isfinite(found.lines).all() and np.isfinite(found.ellipses).all()
    _, _, a, b, angle = found.ellipses.T
    assert ((a >= b) & (b > 0) & (angle >= 0) & (angle <= np.pi)).all()


@pytest.mark.parametrize(
    ("image", "options", "cause"),
    [
        (np.zeros(5), {}, "shape"),
        (np.zeros((0, 5)), {}, "shape"),
        (np.zeros((5, 5, 2)), {}, "shape"),
        (np.zeros((5, 5), complex), {}, "real numbers"),
        (np.full((5, 5), np.nan), {}, "NaN"),
        (np.zeros((5, 5)), {"sigma": 0}, "sigma"),
        (np.zeros((5, 5)), {"gap": np.inf}, "gap"),
        (np.zeros((5, 5)), {"contrast": np.nan}, "contrast"),
    ],
)
def test_bad_input_names_its_cause(image, options, cause):
    with pytest.raises(ShapeyardError, match=cause):
        find_primitives(image, **options)


def test_calibration_patterns(real_data):
    hits = total = 0
    for path in (real_data / "ellipses").glob("*.png"):
        truth = np.loadtxt(path.with_suffix(".txt"), delimiter=",")
        found = find_primitives(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)).ellipses
        truth[:, 2:4] = -np.sort(-truth[:, 2:4])
        hits += (np.abs(truth[:, None, :4] - found[:, :4]).max(axis=2).min(axis=1) < 2).sum()
        total += len(truth) + len(found)
    assert 2 * hits / total > 0.97
