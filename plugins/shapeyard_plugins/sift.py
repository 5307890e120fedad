"""The `sift` descriptor."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Annotated

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from shapeyard.component import Parameters
from shapeyard.interfaces import LocalDescriptor
from shapeyard.local import Columns, LocalFeatures, Metric
from shapeyard.scene import Scene, resize

_CELLS, _BINS, _CELL_SIZE = 4, 8, 4
_LENGTH = _CELLS * _CELLS * _BINS
# OpenCV's descriptor spans this many keypoint diameters.
_PATCH_OVER_DIAMETER = 6
# OpenCV needs 240 bytes a pixel, so large images go in overlapping tiles.
_TILE, _OVERLAP = 1024, 128

# Two vectors with no negative entry and at most unit length are at most root 2 apart.
METRIC = Metric(
    (
        Columns(0, _LENGTH, "euclidean", span=math.sqrt(2)),
        Columns(_LENGTH, _LENGTH + 1, "clipped-log", scales=True),
    )
)

# (N, 2) positions, (N, 128) RootSIFT vectors and (N,) patch sides.
_Patches = tuple[np.ndarray, np.ndarray, np.ndarray]


class Sift(LocalDescriptor):
    """SIFT (Lowe 2004) as RootSIFT (Arandjelovic and Zisserman 2012).

    `values` holds 128 columns, then the logarithm of the patch's side in pixels. Keypoints and
    their descriptors are OpenCV's. Dense patches share their cells (Bosch et al. 2007), and so are
    computed from whole-image filters.
    """

    class Params(Parameters):
        dense: bool = Field(False, description="Describe a lattice of patches, not keypoints")
        upright: bool = Field(True, description="Keypoints: do not turn to the main gradient")
        contrast: float = Field(
            0.02, ge=0, le=1, description="Keypoints: OpenCV's contrast threshold; lower finds more"
        )
        patches: tuple[Annotated[float, Field(ge=8, le=1024)], ...] = Field(
            (32.0, 45.0, 64.0), min_length=1, description="Dense: the patches' sides, pixels"
        )
        step: int = Field(1, ge=1, le=16, description="Dense: the spacing, in quarters of a patch")
        image_side: int | None = Field(
            None,
            ge=16,
            le=4096,
            description="Dense: treat every image as having this many pixels squared, so that its "
            "size does not matter; for whole-image classifiers",
        )
        noise: float = Field(
            4.0, gt=0, le=255, description="Dense: gradients under this many gray levels fade"
        )

    params: Params

    @property
    def metric(self) -> Metric:
        return METRIC

    def extract(self, scene: Scene) -> LocalFeatures:
        parts = self._on_lattices(scene) if self.params.dense else self._at_keypoints(scene.gray)
        nothing = (np.empty((0, 2)), np.empty((0, _LENGTH)), np.empty(0))
        positions, vectors, sides = (
            np.concatenate(column, dtype=np.float32) for column in zip(nothing, *parts, strict=True)
        )
        values = np.column_stack([vectors, np.log(sides)])
        return LocalFeatures(positions, np.zeros(len(values), np.int32), values)

    def _at_keypoints(self, gray: np.ndarray) -> Iterator[_Patches]:
        for top, left in product(range(0, gray.shape[0], _TILE), range(0, gray.shape[1], _TILE)):
            x0, y0 = max(left - _OVERLAP, 0), max(top - _OVERLAP, 0)
            tile = gray[y0 : top + _TILE + _OVERLAP, x0 : left + _TILE + _OVERLAP]
            positions, vectors, sides = self._in_tile(tile)
            positions += (x0, y0)
            own = (positions // _TILE == (left // _TILE, top // _TILE)).all(axis=1)
            yield positions[own], vectors[own], sides[own]

    def _in_tile(self, gray: np.ndarray) -> _Patches:
        # Without the precise upscale, every keypoint is a quarter of a pixel off.
        sift = cv2.SIFT.create(contrastThreshold=self.params.contrast, enable_precise_upscale=True)
        keypoints = sift.detect(gray)
        if not keypoints:
            return np.empty((0, 2)), np.empty((0, _LENGTH)), np.empty(0)
        if self.params.upright:
            keypoints = list({(point.pt, point.size): point for point in keypoints}.values())
            for point in keypoints:
                point.angle = 0
        keypoints, histograms = sift.compute(gray, keypoints)
        table = np.array([(*point.pt, point.size) for point in keypoints])
        return table[:, :2] + 0.5, _root(histograms, 1), table[:, 2] * _PATCH_OVER_DIAMETER

    def _on_lattices(self, scene: Scene) -> Iterator[_Patches]:
        params, extent = self.params, np.array([scene.width, scene.height])
        unit = math.sqrt(extent.prod()) / params.image_side if params.image_side else 1
        for patch in params.patches:
            counts = np.maximum(np.rint(extent * _CELLS / (patch * unit)).astype(int), _CELLS)
            width, height = (counts * _CELL_SIZE).tolist()
            cells = _cell_histograms(resize(scene.gray, width, height))
            windows = sliding_window_view(cells, (_CELLS, _CELLS), axis=(0, 1))
            windows = windows[:: params.step, :: params.step].transpose(0, 1, 3, 4, 2)
            corners = np.indices(windows.shape[:2])[::-1].reshape(2, -1).T * params.step
            vectors = _root(windows.reshape(-1, _LENGTH), params.noise * _CELLS**2)
            positions = (corners + _CELLS / 2) * (extent / counts)
            yield positions, vectors, np.full(len(vectors), patch * unit)


def _root(histograms: np.ndarray, floor: float) -> np.ndarray:
    return np.sqrt(histograms / (histograms.sum(axis=1, keepdims=True) + np.float32(floor)))


def _cell_histograms(gray: np.ndarray) -> np.ndarray:
    """(rows, columns, 8) mean gradients, each pixel shared between neighbouring bins and cells."""
    dx, dy = (cv2.Sobel(gray, cv2.CV_32F, *order, ksize=1) for order in ((1, 0), (0, 1)))
    strength, angle = (plane.ravel() for plane in cv2.cartToPolar(dx, dy))
    share, whole = np.modf(angle * np.float32(_BINS / (2 * np.pi)))
    planes = np.zeros((*gray.shape, _BINS), np.float32)
    starts, bins = np.arange(gray.size) * _BINS, whole.astype(np.int32)
    planes.ravel()[starts + bins % _BINS] = strength * (1 - share)
    planes.ravel()[starts + (bins + 1) % _BINS] = strength * share
    tent = np.float32(_CELL_SIZE) - np.abs(np.arange(0.5 - _CELL_SIZE, _CELL_SIZE, dtype="f4"))
    tent /= tent.sum()
    pooled = cv2.sepFilter2D(planes, -1, tent, tent, borderType=cv2.BORDER_REFLECT)
    return pooled[_CELL_SIZE // 2 :: _CELL_SIZE, _CELL_SIZE // 2 :: _CELL_SIZE]
