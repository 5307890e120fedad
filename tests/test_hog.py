import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

from shapeyard.context import Context
from shapeyard.errors import ModelError
from shapeyard.evidence import Evidence
from shapeyard.examples import TrainingImage, TrainingSet
from shapeyard.grids import Grids
from shapeyard.scene import Scene
from shapeyard.testing import check_component
from shapeyard_plugins.hog.descriptor import Hog

VARIANTS = [
    {},
    {"signed": False, "orientations": 6, "cell_size": 4},
    {"energy": False, "cell_size": 5, "context": 1, "means": "intensity"},
    {"colour": True, "means": "colour", "substeps": 2},
]


def hog_of(across, down, **params):
    hog = Hog(**params)
    hog.arrays["cells"] = np.array([across, down])
    return hog


def cells_of(hog, image, box):
    row = hog.describe(hog.prepare(Scene(image)), np.array([box], float))
    return row.reshape(hog.layout.rows, hog.layout.columns, -1)


def texture(seed, *shape):
    noise = np.random.default_rng(seed).integers(0, 256, shape, np.uint8)
    return cv2.GaussianBlur(noise, (0, 0), 1.2)


def plain_hog(image, x0, y0, across, down, size, orientations):
    """Felzenszwalb's 3 x orientations + 4 channels, for a window well inside the image."""
    planes = np.atleast_3d(image).astype(float)
    histograms = np.zeros((down + 2, across + 2, 2 * orientations))
    for y in range(y0 - 2 * size, y0 + (down + 2) * size):
        for x in range(x0 - 2 * size, x0 + (across + 2) * size):
            dx, dy = planes[y, x + 1] - planes[y, x - 1], planes[y + 1, x] - planes[y - 1, x]
            plane = np.argmax(dx * dx + dy * dy)
            turn = np.arctan2(dy[plane], dx[plane]) / np.pi * orientations
            apart = (np.arange(2 * orientations) - turn + orientations) % (2 * orientations)
            rows = np.arange(down + 2) - 0.5 - (y + 0.5 - y0) / size
            columns = np.arange(across + 2) - 0.5 - (x + 0.5 - x0) / size
            tents = [np.maximum(1 - np.abs(d), 0) for d in (rows, columns, apart - orientations)]
            histograms += np.hypot(dx[plane], dy[plane]) * np.einsum("i,j,k", *tents)
    unsigned = histograms[..., :orientations] + histograms[..., orientations:]
    energy, cells = np.square(unsigned).sum(axis=2), np.zeros((down, across, 3 * orientations + 4))
    for y, x, block in np.ndindex(down, across, 4):
        top, left = y + block // 2, x + block % 2
        both = np.r_[unsigned[y + 1, x + 1], histograms[y + 1, x + 1]]
        clipped = np.minimum(both / np.sqrt(energy[top : top + 2, left : left + 2].sum()), 0.2)
        cells[y, x, :-4] += clipped / 2
        cells[y, x, block - 4] = clipped[:orientations].sum() / np.sqrt(2 * orientations)
    return cells


@pytest.mark.parametrize(("shape", "size", "orientations"), [((60, 70), 6, 9), ((60, 70, 3), 4, 5)])
def test_matches_a_plain_version(shape, size, orientations):
    image = texture(0, *shape)
    hog = hog_of(4, 3, cell_size=size, orientations=orientations, colour=True, noise=0)
    found = cells_of(hog, image, (20, 18, 20 + 4 * size, 18 + 3 * size))
    np.testing.assert_allclose(found, plain_hog(image, 20, 18, 4, 3, size, orientations), atol=3e-3)


def test_dropping_channels_leaves_the_others_as_they_were():
    image, box = texture(1, 80, 80), (5, 9, 70, 66)
    fewer = cells_of(hog_of(4, 4, signed=False, energy=False), image, box)
    np.testing.assert_allclose(fewer, cells_of(hog_of(4, 4), image, box)[..., :9], atol=1e-5)


@pytest.mark.parametrize("params", VARIANTS)
@settings(max_examples=25)
@given(seed=st.integers(0, 10**6), width=st.integers(1, 150), height=st.integers(1, 150))
def test_fast_paths_give_the_general_answer(params, seed, width, height):
    rng = np.random.default_rng(seed)
    hog = hog_of(*rng.integers(1, 6, 2), **params)
    prepared = hog.prepare(Scene(texture(seed, height, width, 3)))
    sizes = rng.uniform(6, 160, (3, 1)) * rng.uniform(0.7, 1.4, (3, 2))
    table = [rng.uniform(-60, 60, (3, 2)), sizes, sizes * hog.stride(), rng.integers(1, 8, (3, 2))]
    grids = Grids(np.hstack(table))
    rows = hog.describe(prepared, grids.boxes())
    assert np.isfinite(rows).all() and rows.min() >= 0
    dense = np.vstack([hog.describe_grids(prepared, chunk) for chunk in grids.chunks(20)])
    np.testing.assert_allclose(dense, rows, atol=1e-4)
    weights = rng.normal(size=(2, hog.width)).astype(np.float32)
    np.testing.assert_allclose(hog.correlate(prepared, grids, weights), rows @ weights.T, atol=1e-3)


def test_a_large_grid_has_no_seams():
    hog, grids = hog_of(3, 3), Grids(np.array([[-9.0, -13, 21, 21, 7, 7, 60, 45]]))
    prepared = hog.prepare(Scene(texture(8, 300, 400)))
    rows = hog.describe(prepared, grids.boxes())
    np.testing.assert_allclose(hog.describe_grids(prepared, grids), rows, atol=1e-4)


def test_other_steps_take_the_general_path():
    hog, grids = hog_of(4, 4), Grids(np.array([[0.0, 0, 40, 40, 7, 7, 3, 3]]))
    prepared = hog.prepare(Scene(texture(2, 70, 70)))
    assert hog.correlate(prepared, grids, np.ones((1, hog.width), np.float32)) is None
    rows = hog.describe(prepared, grids.boxes())
    np.testing.assert_array_equal(hog.describe_grids(prepared, grids), rows)


def test_the_border_makes_no_gradient():
    assert not cells_of(hog_of(6, 6), np.full((40, 50), 200, np.uint8), (-20, -20, 70, 60)).any()


def test_cells_beyond_the_image_are_zero():
    cells = cells_of(hog_of(4, 4, context=2, means="colour"), texture(3, 48, 48, 3), (0, 0, 48, 48))
    assert cells[2:-2, 2:-2].sum(axis=2).min() > 1
    cells[2:-2, 2:-2] = 0
    assert not cells.any()


def test_a_tight_crop_looks_as_it_does_in_its_scene():
    hog, image = hog_of(10, 10), texture(4, 120, 120)
    in_scene = cells_of(hog, image, (30, 30, 90, 90))
    cropped = cells_of(hog, image[30:90, 30:90], (0, 0, 60, 60))
    np.testing.assert_allclose(cropped[2:-2, 2:-2], in_scene[2:-2, 2:-2], atol=1e-5)
    rim = np.pad(np.zeros((8, 8), bool), 1, constant_values=True)
    assert cropped[rim].mean() == pytest.approx(in_scene[rim].mean(), rel=0.04)


@pytest.mark.parametrize("factor", [0.6, 1.5, 7])
def test_the_size_of_the_image_hardly_matters(factor):
    image = cv2.GaussianBlur(texture(5, 200, 200), (0, 0), 4)
    image = cv2.normalize(image, None, 0, 255, cv2.NORM_MINMAX)
    hog, box = hog_of(6, 6), np.array([30, 40, 160, 170])
    resized = cells_of(hog, cv2.resize(image, None, fx=factor, fy=factor), box * factor)
    assert np.corrcoef(resized.ravel(), cells_of(hog, image, box).ravel())[0, 1] > 0.95


def test_colour_sees_an_edge_that_gray_does_not():
    image = np.zeros((48, 48, 3), np.uint8)
    image[:, :24, 0], image[:, 24:, 1] = 255, 130
    assert not cells_of(hog_of(4, 4), image, (0, 0, 48, 48)).any()
    cells = cells_of(hog_of(4, 4, colour=True, means="colour"), image, (0, 0, 48, 48))
    assert cells[1, 1, :9].argmax() == 0
    np.testing.assert_array_equal(cells[1, [0, 3], 32:34] > 0, [[True, False], [False, True]])


def test_gray_and_its_rgb_copy_have_one_row():
    hog, gray = hog_of(3, 3, colour=True, means="colour"), texture(6, 50, 50)
    rows = [cells_of(hog, image, (2, 3, 44, 47)) for image in (gray, np.dstack([gray] * 3))]
    np.testing.assert_allclose(*rows, atol=1e-6)


def test_odd_windows():
    hog = hog_of(3, 3, means="colour")
    prepared = hog.prepare(Scene(texture(7, 30, 30)))
    odd = np.array([[5, 5, 5, 5], [9, 9, 2, 2], [-1e12, -1e12, 1e12, 1e12], [1e30, 0, 2e30, 9]])
    assert np.isfinite(hog.describe(prepared, odd)).all()
    with pytest.raises(ValueError, match="finite"):
        hog.describe(prepared, np.array([[0, 0, np.nan, 9]]))


@pytest.mark.parametrize(
    ("size", "params", "cells"),
    [
        ((100, 40), {}, [13, 5]),
        ((40, 100), {}, [5, 13]),
        ((100, 40), {"aspect": 1}, [8, 8]),
        ((9000, 1), {}, [64, 1]),
    ],
)
def test_the_layout_follows_the_boxes(size, params, cells):
    scene, hog = Scene(np.zeros(size[::-1], np.uint8)), Hog(cells=64, **params)
    image = TrainingImage(scene, scene.box, np.array([0]), 0)
    hog.fit(TrainingSet([image], ("thing",), "detection"), Context())
    hog.check_arrays()
    assert hog.arrays["cells"].tolist() == cells


@pytest.mark.parametrize("cells", [(0, 4), (64, 64), (10**9, 1)])
def test_a_damaged_layout_is_refused(cells):
    with pytest.raises(ModelError, match="cells"):
        hog_of(*cells).check_arrays()


def test_glyphs_run_along_the_edge():
    image = np.zeros((60, 60), np.uint8)
    image[:, 30:] = 200
    hog, scene = hog_of(4, 4), Scene(image)
    rows = hog.describe(hog.prepare(scene), scene.box)
    evidence = Evidence(scene, scene.box, np.array([0]), ("edge",), rows, rows)
    panels = hog.panels(hog.prepare(scene), evidence)
    assert len(panels) == 2
    for panel in panels:
        axes = Figure().subplots()
        panel.draw(axes)
        (lines,) = axes.collections
        (x0, y0), (x1, y1) = lines.get_segments()[np.argmax(lines.get_alpha())]
        assert x0 == pytest.approx(x1) and abs(y1 - y0) > 10 and abs(x0 - 30) < 8


@pytest.mark.parametrize("params", VARIANTS[::3])
def test_contract(params):
    check_component(Hog, params=params)
