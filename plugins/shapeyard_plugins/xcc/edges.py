"""Canny edges, linked into chains of sub-pixel points."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from shapeyard.jit import kernel

# Gradients are int16, and this many steps make one grey level a pixel.
_GRADIENT_STEPS = 64.0
_SHORTEST_LOOP = 8
_STRONG = 2
_TAN_EIGHTH = math.tan(math.pi / 8)


class Gradient(NamedTuple):
    """An image's smoothed gradient, as two (H, W) int16 arrays."""

    dx: np.ndarray
    dy: np.ndarray
    unit: float
    """The peak magnitude at a step of one grey level."""

    def contrasts(self) -> np.ndarray:
        """Magnitudes at a few thousand pixels, as heights of steps in grey levels."""
        stride = min(int(math.sqrt(self.dx.size) / 48), min(self.dx.shape) // 2) | 1
        dx = self.dx[stride // 2 :: stride, stride // 2 :: stride].astype(np.float32)
        dy = self.dy[stride // 2 :: stride, stride // 2 :: stride].astype(np.float32)
        return np.sqrt(dx * dx + dy * dy).ravel() / self.unit


class Chains(NamedTuple):
    """Ordered edge points. A chain keeps its brighter side on one hand throughout."""

    points: np.ndarray
    """(N, 4) float32: x, y and the unit gradient. Pixel centres are whole numbers."""
    contrast: np.ndarray
    """(N,) float32, in grey levels."""
    starts: np.ndarray
    """(C + 1,) int32: chain c is ``points[starts[c]:starts[c + 1]]``."""
    closed: np.ndarray
    """(C,) bool. A closed chain starts at its sharpest corner and repeats that point last."""
    pixels: np.ndarray
    """(N,) int32: each point's pixel, as a flat index into an array of the image's ``shape``."""
    shape: tuple[int, int]


def smooth_gradient(image: np.ndarray, sigma: float) -> Gradient:
    """The gradient of an (H, W) or (H, W, C) image, from the strongest channel at each pixel.

    The image is uint8. The border's gradient is zero.
    """
    taps = cv2.getGaussianKernel(2 * math.ceil(2.5 * sigma) + 1, sigma, cv2.CV_32F)
    planes = cv2.split(image) if image.ndim == 3 else [image]
    blurred = np.empty((len(planes), *image.shape[:2]), np.int16)
    # With this gain, the difference of a pixel's two neighbours is its gradient.
    amplified = taps * np.float32(_GRADIENT_STEPS / 2)
    for plane, out in zip(planes, blurred, strict=True):
        cv2.sepFilter2D(plane, cv2.CV_16S, taps, amplified, out, borderType=cv2.BORDER_REPLICATE)
    dx, dy = _strongest_gradient(blurred)
    return Gradient(dx, dy, _GRADIENT_STEPS * math.erf(1 / (sigma * math.sqrt(2))) / 2)


def find_chains(gradient: Gradient, low: float, high: float, min_points: int) -> Chains:
    """Chain Canny edges: a chain starts above ``high`` grey levels and goes on above ``low``.

    Tracing is also the hysteresis, which `cv2.Canny` would do in a pass as slow as all this.
    """
    dx, dy, unit = gradient
    edges = _thin(dx, dy, low * unit, high * unit)
    pixels, starts, closed = _trace(edges, cv2.countNonZero(edges), dx, dy, min_points)
    points, contrast = _locate(pixels, dx, dy, unit)
    return Chains(points, contrast, starts, closed, pixels, dx.shape)


@kernel
def _strongest_gradient(planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    depth, height, width = planes.shape
    dx = np.zeros((height, width), np.int16)
    dy = np.zeros((height, width), np.int16)
    for y in range(1, height - 1):
        out_x, out_y = dx[y], dy[y]
        for plane in range(depth):
            above, row, below = planes[plane, y - 1], planes[plane, y], planes[plane, y + 1]
            for x in range(width - 2):
                new_x = np.float32(row[x + 2]) - np.float32(row[x])
                new_y = np.float32(below[x + 1]) - np.float32(above[x + 1])
                old_x, old_y = np.float32(out_x[x + 1]), np.float32(out_y[x + 1])
                stronger = new_x * new_x + new_y * new_y > old_x * old_x + old_y * old_y
                out_x[x + 1] = np.int16(new_x if stronger else old_x)
                out_y[x + 1] = np.int16(new_y if stronger else old_y)
    return dx, dy


@kernel
def _thin(dx: np.ndarray, dy: np.ndarray, low: float, high: float) -> np.ndarray:
    """Non-maximum suppression: (H, W) uint8, with 1 for a weak edge and 2 for a strong one."""
    height, width = dx.shape
    edges = np.zeros((height, width), np.uint8)
    squares = np.zeros((3, width), np.float32)
    weak, strong, slope = np.float32(low * low), np.float32(high * high), np.float32(_TAN_EIGHTH)
    for y in range(height - 1):
        above, row, below = squares[(y + 2) % 3], squares[y % 3], squares[(y + 1) % 3]
        row_x, row_y, out = dx[y + 1], dy[y + 1], edges[y]
        for x in range(width):
            below[x] = np.float32(row_x[x]) ** 2 + np.float32(row_y[x]) ** 2
        row_x, row_y = dx[y], dy[y]
        for x in range(width - 2):
            gx, gy, peak = np.float32(row_x[x + 1]), np.float32(row_y[x + 1]), row[x + 1]
            # Every direction is tested and one is chosen, so that the loop vectorises.
            level = (peak > row[x]) & (peak >= row[x + 2])
            upright = (peak > above[x + 1]) & (peak >= below[x + 1])
            falling = (peak > above[x]) & (peak >= below[x + 2])
            rising = (peak > above[x + 2]) & (peak >= below[x])
            top = falling if gx * gy > 0 else rising
            top = level if abs(gy) <= slope * abs(gx) else top
            top = upright if abs(gx) <= slope * abs(gy) else top
            out[x + 1] = np.uint8(top & (peak > weak)) + np.uint8(top & (peak > strong))
    return edges


@kernel
def _trace(
    edges: np.ndarray, total: int, dx: np.ndarray, dy: np.ndarray, min_points: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Consume ``edges``, whose border is empty. Gives chained flat indices, starts, closed."""
    width = edges.shape[1]
    free, gx, gy = edges.ravel(), dx.ravel(), dy.ravel()
    pixels = np.empty(total + total // _SHORTEST_LOOP, np.int32)
    starts = np.zeros(total + 1, np.int32)
    closed = np.zeros(total, np.bool_)
    # A chain grows both ways from the middle of this buffer.
    walk = np.empty(2 * total + 1, np.int32)
    used = chains = 0
    for seed in range(free.size):
        if free[seed] != _STRONG:
            continue
        free[seed] = 0
        walk[total] = seed
        first = last = total
        for way in (1, -1):
            here, slot = seed, total
            while True:
                here_x, here_y = gx[here], gy[here]
                best, best_score = -1, 0
                along_x, along_y = abs(here_y), abs(here_x)
                step_x = -way if here_y > 0 else way
                step_y = way * width if here_x > 0 else -way * width
                skew = step_x - step_y if along_x > along_y else step_y - step_x
                # Side neighbours come first, or a staircase would leave pixels behind.
                steps = (step_x, step_y, step_x + step_y, skew)
                scores = (8 * along_x, 8 * along_y, along_x + along_y, abs(along_x - along_y))
                for k in range(4):
                    there, score = here + steps[k], scores[k]
                    usable = (free[there] != 0) & (here_x * gx[there] + here_y * gy[there] > 0)
                    better = usable & (score > best_score)
                    best = there if better else best
                    best_score = score if better else best_score
                if best < 0:
                    break
                here = best
                free[here] = 0
                slot += way
                walk[slot] = here
            first, last = min(first, slot), max(last, slot)
        count = last - first + 1
        if count < min_points:
            continue
        head, tail = walk[first], walk[last]
        apart = max(abs(head // width - tail // width), abs(head % width - tail % width))
        loop = count >= _SHORTEST_LOOP and apart <= 2
        corner = 0
        if loop:
            straightest = 2.0
            for i in range(count):
                a, b = walk[first + (i + count - 1) % count], walk[first + (i + 1) % count]
                ax, ay, bx, by = float(gx[a]), float(gy[a]), float(gx[b]), float(gy[b])
                cosine = (ax * bx + ay * by) / math.sqrt((ax * ax + ay * ay) * (bx * bx + by * by))
                if cosine < straightest:
                    corner, straightest = i, cosine
        for i in range(corner, corner + count + loop):
            pixels[used] = walk[first + (i if i < count else i - count)]
            used += 1
        closed[chains] = loop
        chains += 1
        starts[chains] = used
    return pixels[:used], starts[: chains + 1], closed[:chains]


@kernel
def _locate(
    pixels: np.ndarray, dx: np.ndarray, dy: np.ndarray, unit: float
) -> tuple[np.ndarray, np.ndarray]:
    """Move each edge pixel to the top of a parabola through three magnitudes across the edge."""
    width = dx.shape[1]
    gx, gy = dx.ravel(), dy.ravel()
    points = np.empty((pixels.size, 4), np.float32)
    contrast = np.empty(pixels.size, np.float32)
    for i in range(pixels.size):
        pixel = pixels[i]
        y, x = divmod(pixel, width)
        across_x, across_y = float(gx[pixel]), float(gy[pixel])
        step_x = int(abs(across_x) > _TAN_EIGHTH * abs(across_y)) * (1 if across_x > 0 else -1)
        step_y = int(abs(across_y) > _TAN_EIGHTH * abs(across_x)) * (1 if across_y > 0 else -1)
        step = step_y * width + step_x
        peak = math.sqrt(across_x**2 + across_y**2)
        before = math.sqrt(float(gx[pixel - step]) ** 2 + float(gy[pixel - step]) ** 2)
        after = math.sqrt(float(gx[pixel + step]) ** 2 + float(gy[pixel + step]) ** 2)
        shift = 0.5 * (after - before) / max(2 * peak - before - after, 1e-6)
        shift = min(max(shift, -0.5), 0.5)
        points[i, 0] = x + shift * step_x
        points[i, 1] = y + shift * step_y
        points[i, 2] = across_x / peak
        points[i, 3] = across_y / peak
        contrast[i] = peak / unit
    return points, contrast
