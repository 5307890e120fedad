import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from shapeyard import boxes as geometry
from shapeyard.grids import Grids
from shapeyard.scene import Scene, resize

SHAPES = st.lists(st.tuples(st.integers(1, 9), st.integers(1, 9)), min_size=1, max_size=5)


def grids_of(shapes):
    return Grids(
        np.array([(-k, k, 8 + k, 6, 2, 3, nx, ny) for k, (nx, ny) in enumerate(shapes)], float)
    )


@given(SHAPES)
def test_windows_run_row_by_row(shapes):
    plain = [
        (x0 + x * dx, y0 + y * dy, x0 + x * dx + width, y0 + y * dy + height)
        for x0, y0, width, height, dx, dy, nx, ny in grids_of(shapes).table
        for y in range(int(ny))
        for x in range(int(nx))
    ]
    np.testing.assert_array_equal(grids_of(shapes).boxes(), plain)


@given(SHAPES, st.integers(1, 100))
def test_chunks_are_bounded_and_keep_the_order(shapes, limit):
    chunks = list(grids_of(shapes).chunks(limit))
    assert all(0 < chunk.windows <= max(limit, 9) for chunk in chunks)
    together = np.concatenate([chunk.boxes() for chunk in chunks])
    np.testing.assert_array_equal(together, grids_of(shapes).boxes())


def test_iou_of_known_boxes():
    others = np.array([[0, 0, 2, 2], [1, 0, 3, 2], [2, 2, 4, 4]], float)
    np.testing.assert_allclose(geometry.iou(others[:1], others), [[1, 1 / 3, 0]])


def test_a_crop_samples_the_box_at_any_reduction():
    ramp = np.tile(np.arange(256, dtype=np.uint8), (64, 1))
    for width in (128, 32, 8):
        expected = 64 + (np.arange(width) + 0.5) * 128 / width - 0.5
        crop = Scene(ramp).crop(np.array([64.0, 0, 192, 64]), width, width // 2)
        np.testing.assert_allclose(crop[0], expected, atol=1.6)


def test_shrinking_averages_fine_texture_away():
    checks = (np.indices((900, 1200)).sum(axis=0) % 2 * 255).astype(np.uint8)
    assert np.abs(resize(checks, 97, 71).astype(int) - 127).max() <= 3
