"""Step 1 of the paper: smooth a window, take its gradients, and keep a set number of them.

The window is first resampled to a fixed area, so that its size in pixels leaves no trace. It is
cut into cells, each cell offers its strongest gradient, and the strongest offers are kept.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from shapeyard.jit import kernel

CELL = 3  # pixels of the resampled window
STRONGEST = 4095
_FAINTEST = 0.01  # on the scale of `_TONES`; under this lies only rounding error

# Square roots of the gray levels, so that shape in shadow counts as well as shape in light.
_TONES = np.rint(np.sqrt((np.arange(256) + 4) / 259) * 255).astype(np.uint8)


class Gradients(NamedTuple):
    """The samples of W windows, of which window w has the first `counts[w]`.

    `points` is (W, N, 2) x and y in the image's pixels, `vectors` is (W, N, 2) and `strengths` is
    (W, N) integers, relative to the window's strongest.
    """

    points: np.ndarray
    vectors: np.ndarray
    strengths: np.ndarray
    counts: np.ndarray


def integral_tones(gray: np.ndarray) -> np.ndarray:
    """(H + 1, W + 1) float64 running sums, from which windows of any size are resampled."""
    return cv2.integral(cv2.LUT(gray, _TONES), sdepth=cv2.CV_64F)


def sample_gradients(
    integral: np.ndarray,
    boxes: np.ndarray,
    points: int,
    kept_share: float,
    smoothing: float,
    centring: float,
    emphasis: float,
) -> Gradients:
    """Sample (W, 4) windows. Any part of a window outside the image is cut off."""
    sigma = smoothing * CELL
    taps = cv2.getGaussianKernel(2 * math.ceil(3 * sigma) + 1, sigma, cv2.CV_32F).ravel()
    boxes = np.ascontiguousarray(boxes, np.float64)
    return Gradients(
        *_sample(integral, boxes, points, points / kept_share, taps, centring, emphasis)
    )


@kernel
def _sample(
    integral: np.ndarray,
    boxes: np.ndarray,
    limit: int,
    cells: float,
    taps: np.ndarray,
    centring: float,
    emphasis: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    points = np.zeros((len(boxes), limit, 2))
    vectors = np.zeros((len(boxes), limit, 2))
    strengths = np.zeros((len(boxes), limit), np.int64)
    counts = np.zeros(len(boxes), np.int64)
    for w in range(len(boxes)):
        x0, y0 = max(boxes[w, 0], 0.0), max(boxes[w, 1], 0.0)
        width = min(boxes[w, 2], integral.shape[1] - 1.0) - x0
        height = min(boxes[w, 3], integral.shape[0] - 1.0) - y0
        if not (width > 0.01 and height > 0.01):
            continue
        down = round(min(max(math.sqrt(cells * height / width), 1.0), cells))
        across = math.ceil(cells / down)
        step_x, step_y = width / (across * CELL), height / (down * CELL)
        stretch = math.sqrt(step_x / step_y)
        patch = _resample(integral, x0, y0, step_x, step_y, across * CELL, down * CELL)
        energies, offers = _cell_offers(_smooth(patch, taps), centring)
        threshold = _largest(energies, limit)
        # Cells that tie at the threshold fill whatever room the stronger ones leave.
        spare = limit
        peak = 0.0
        for energy in energies:
            spare -= energy > threshold
            peak = max(peak, energy)
        count = 0
        for cell in range(len(energies)):
            if energies[cell] < threshold or energies[cell] == 0:
                continue
            if energies[cell] == threshold:
                spare -= 1
                if spare < 0:
                    continue
            points[w, count, 0] = x0 + (offers[cell, 0] + 0.5) * step_x
            points[w, count, 1] = y0 + (offers[cell, 1] + 0.5) * step_y
            vectors[w, count, 0] = offers[cell, 2] / stretch
            vectors[w, count, 1] = offers[cell, 3] * stretch
            strengths[w, count] = round(STRONGEST * (energies[cell] / peak) ** (emphasis / 2))
            count += 1
        counts[w] = count
    return points, vectors, strengths, counts


@kernel(fastmath=True)
def _resample(
    integral: np.ndarray,
    x0: float,
    y0: float,
    step_x: float,
    step_y: float,
    width: int,
    height: int,
) -> np.ndarray:
    """(height, width) float32 means over the areas that the new pixels cover."""
    columns, parts = np.empty(width + 1, np.uint32), np.empty(width + 1)
    for i in range(width + 1):
        columns[i] = min(int(x0 + i * step_x), integral.shape[1] - 2)
        parts[i] = x0 + i * step_x - columns[i]
    corners = np.empty((height + 1, width + 1))
    for j in range(height + 1):
        row = np.uint32(min(int(y0 + j * step_y), integral.shape[0] - 2))
        part = y0 + j * step_y - row
        for i in range(width + 1):
            left, right = columns[i], columns[i] + np.uint32(1)
            near = integral[row, left] + part * (integral[row + 1, left] - integral[row, left])
            far = integral[row, right] + part * (integral[row + 1, right] - integral[row, right])
            corners[j, i] = near + parts[i] * (far - near)
    patch = np.empty((height, width), np.float32)
    for j in range(height):
        for i in range(width):
            total = corners[j + 1, i + 1] - corners[j + 1, i] - corners[j, i + 1] + corners[j, i]
            patch[j, i] = total / (step_x * step_y)
    return patch


@kernel(fastmath=True)
def _smooth(patch: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """The patch blurred, with a border of one pixel. Its edges are mirrored, and so add no edge."""
    height, width = patch.shape
    margin = len(taps) // 2 + 1
    stride = width + 2 * margin
    padded = np.empty((height + 2 * margin) * stride, np.float32)
    columns = np.empty(stride, np.uint32)
    for i in range(stride):
        columns[i] = min(max(i - margin, margin - 1 - i), max(2 * width + margin - 1 - i, 0))
        columns[i] = min(columns[i], width - 1)
    for j in range(height + 2 * margin):
        row = min(max(j - margin, margin - 1 - j), max(2 * height + margin - 1 - j, 0), height - 1)
        source, target = patch[row], padded[j * stride :]
        for i in range(stride):
            target[i] = source[columns[i]]
    # Rows are laid end to end, which makes the loops long even in a small window.
    for shift in (stride, 1):
        blurred = np.zeros((height + 2) * stride + 2 * margin * (shift == 1), np.float32)
        for k in range(len(taps)):
            shifted, tap = padded[k * shift :], taps[k]
            for i in range(min(len(blurred), len(shifted))):
                blurred[i] += tap * shifted[i]
        padded = blurred
    return padded[: (height + 2) * stride].reshape((height + 2, stride))[:, : width + 2]


@kernel(fastmath=True)
def _cell_offers(smooth: np.ndarray, centring: float) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's greatest squared gradient, faded towards the window's edge, and that
    gradient's (cells, 4) x, y, and two components."""
    height, width = smooth.shape[0] - 2, smooth.shape[1] - 2
    across = width // CELL
    energies = np.zeros(across * (height // CELL), np.float32)
    offers = np.zeros((len(energies), 4), np.float32)
    fades = np.empty(width, np.float32)
    for i in range(width):
        fades[i] = math.exp(-2 * centring * ((2 * i + 1) / width - 1) ** 2)
    for j in range(height):
        fade = math.exp(-2 * centring * ((2 * j + 1) / height - 1) ** 2)
        for i in range(width):
            gx = smooth[j + 1, i + 2] - smooth[j + 1, i]
            gy = smooth[j + 2, i + 1] - smooth[j, i + 1]
            energy, cell = gx * gx + gy * gy, j // CELL * across + i // CELL
            faded = np.float32(energy * fades[i] * fade)
            if faded > energies[cell] and energy > _FAINTEST**2:
                energies[cell] = faded
                offers[cell, 0], offers[cell, 1], offers[cell, 2], offers[cell, 3] = i, j, gx, gy
    return energies, offers


@kernel
def _largest(values: np.ndarray, rank: int) -> np.float32:
    """The `rank`th largest of some float32 values, none negative, found one bit at a time."""
    bits = values.view(np.int32)
    found = np.zeros(1, np.int32)
    for place in range(30, -1, -1):
        trial = np.int32(found[0] | 1 << place)
        reaching = 0
        for i in range(len(bits)):
            reaching += bits[i] >= trial
        if reaching >= rank:
            found[0] = trial
    return found.view(np.float32)[0]
