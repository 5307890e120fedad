"""HOG over lattices of cells: resample, vote, normalise, then gather rows or correlate.

One box is a lattice that holds one window, so boxes and grids get the same answer. Hot loops run
over flat arrays with unsigned indices: a signed index may wrap, which stops numba vectorising.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64

from shapeyard.jit import kernel
from shapeyard_plugins.hog.lanes import add_four
from shapeyard_plugins.hog.pyramid import Pyramid

CLIP = 0.2
# Bilinear sampling is free of aliasing up to a step of about this many pixels.
LONGEST_STEP = 1.5
# Voting in bands of about this size keeps its arrays in the cache and spares page faults.
BAND_SAMPLES = 12_000
MEAN_WEIGHT = 0.5
OPPONENT_GAIN = 4.0


class Layout(NamedTuple):
    """A window's cells, context included, and each cell's channels."""

    columns: int
    rows: int
    context: int
    cell_size: int
    orientations: int
    signed: bool
    energy: bool
    means: int
    channels: int
    noise: float


@kernel
def _taps(start: float, step: float, count: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The pixel before each sample, and the share of the one after; edges are repeated."""
    before, shares = np.empty(count, np.uint32), np.empty(count, f32)
    for i in range(count):
        place = min(max(start + (i + 0.5) * step - 0.5, 0.0), size - 1.0)
        whole = max(min(int(place), size - 2), 0)
        before[i], shares[i] = whole, place - whole
    return before, shares


@kernel(fastmath=True)
def _resample(
    pyramid: Pyramid, x0: float, y0: float, step_x: float, step_y: float, width: int, height: int
) -> np.ndarray:
    """(planes, height * width) bilinear samples from the octave that suits the steps."""
    planes, octaves = pyramid
    octave, shrink = 0, 1.0
    while octave + 1 < len(octaves) and step_x * step_y * shrink * shrink > LONGEST_STEP**2:
        octave, shrink = octave + 1, shrink / 2
    start, pitch, lines = octaves[octave, 0], octaves[octave, 1], octaves[octave, 2]
    lefts, across = _taps(x0 * shrink, step_x * shrink, width, pitch)
    tops, down = _taps(y0 * shrink, step_y * shrink, height, lines)
    first, last = np.int64(lefts[0]), np.int64(lefts[width - 1])
    blended = np.empty(pitch + 1, f32)
    blended[pitch] = 0
    patch = np.empty((len(planes), height * width), f32)
    for plane in range(len(planes)):
        for v in range(height):
            upper = u64(start + np.int64(tops[v]) * pitch)
            lower = upper + u64(pitch if lines > 1 else 0)
            share, line = down[v], u64(v * width)
            for x in range(u64(first), u64(min(last + 2, pitch))):
                above = f32(planes[plane, upper + x])
                blended[x] = above + share * (f32(planes[plane, lower + x]) - above)
            for u in range(u64(width)):
                left = blended[lefts[u]]
                patch[plane, line + u] = left + across[u] * (blended[lefts[u] + u64(1)] - left)
    return patch


@kernel(fastmath=True)
def _gradients(patch: np.ndarray, width: int, layout: Layout) -> tuple[np.ndarray, ...]:
    """Each inner pixel's lower orientation bin, and its votes for that bin and the next.

    Entry i is the patch's pixel i + width + 1. The strongest plane gives the gradient.
    """
    count, pitch = patch.shape[1] - 2 * width - 2, u64(width)
    bins, lower, upper = np.empty(count, np.int32), np.empty(count, f32), np.empty(count, f32)
    for plane in range(len(patch)):
        for i in range(u64(count)):
            dx = patch[plane, i + pitch + u64(2)] - patch[plane, i + pitch]
            dy = patch[plane, i + pitch + pitch + u64(1)] - patch[plane, i + u64(1)]
            old_x, old_y = lower[i], upper[i]
            stronger = plane == 0 or dx * dx + dy * dy > old_x * old_x + old_y * old_y
            lower[i], upper[i] = dx if stronger else old_x, dy if stronger else old_y
    half = f32(layout.orientations)
    period = np.int32(layout.orientations * (2 if layout.signed else 1))
    for i in range(u64(count)):
        dx, dy = lower[i], upper[i]
        # The angle in half turns: an odd polynomial for atan about 45 degrees, good to 0.05 degree.
        t = (abs(dy) - abs(dx)) / (abs(dy) + abs(dx) + f32(1e-6))
        turn = f32(0.25) + t * (f32(0.316832) + t * t * (f32(-0.091893) + t * t * f32(0.025061)))
        turn = f32(1) - turn if dx < 0 else turn
        turn = f32(2) - turn if dy < 0 else turn
        place = turn * half
        whole = np.int32(place)
        strength = np.sqrt(dx * dx + dy * dy)
        upper[i] = strength * (place - f32(whole))
        lower[i] = strength - upper[i]
        whole = np.int32(whole - period) if whole >= period else whole
        bins[i] = np.int32(0) if whole >= period else whole
    return bins, lower, upper


@kernel
def _inside(start: float, step: float, count: int, size: int) -> tuple[int, int]:
    """The range of samples whose centres are in the image."""
    first = min(max(-start / step - 0.5, 0.0), count)
    stop = min(max((size - start) / step - 0.5, 0.0), count)
    return math.ceil(first), math.ceil(stop)


@kernel
def _coverage(first: int, stop: int, cells: int, cell_size: int) -> np.ndarray:
    """(2, cells): the share of each cell's votes that the samples `first` to `stop` can cast, and
    the factor that brings its histogram to the share of its area that they cover."""
    coverage = np.empty((2, cells), f32)
    for cell in range(cells):
        middle = cell * cell_size
        low, high = (first - middle) / cell_size, (stop - middle) / cell_size
        area = min(max(high, -0.5), 0.5) - min(max(low, -0.5), 0.5)
        low, high = min(max(low, -1.0), 1.0), min(max(high, -1.0), 1.0)
        votes = high - high * abs(high) / 2 - low + low * abs(low) / 2
        coverage[0, cell], coverage[1, cell] = votes, area / max(votes, 1e-6)
    return coverage


@kernel(fastmath=True)
def _vote(
    votes: tuple[np.ndarray, ...],
    bounds: tuple[int, int, int, int],
    pitch: int,
    size: int,
    histograms: np.ndarray,
) -> None:
    """Share each pixel among four cells and two bins. Cell c's centre is at sample c * size."""
    bins, lower, upper = votes
    u0, v0, u1, v1 = bounds
    period, first, count = len(histograms), v0 // size, ((v1 - 1) // size + 1 - v0 // size) * pitch
    total, offset, four = u64(count), u64(first * pitch), u64(4)
    # A block lies between four cells' centres. These are (bin, block, corner) sums.
    span = four * total
    blocks = np.zeros((period + 1) * 4 * count, f32)
    for v in range(v0, v1):
        below = (f32(v % size) + f32(0.5)) / f32(size)
        above, line = f32(1) - below, (v - v0) * (u1 - u0 + 2) - u0
        block, phase = (v // size - first) * pitch + u0 // size, u0 % size
        # Taking every size-th pixel keeps one sum from waiting on the last.
        for start in range(u0, min(u0 + size, u1)):
            right = (f32(phase) + f32(0.5)) / f32(size)
            left = f32(1) - right
            corners = (above * left, above * right, below * left, below * right)
            place, i, end = u64(4 * block), u64(line + start), u64(line + u1)
            while i < end:
                slot, far = place + u64(bins[i]) * span, upper[i]
                add_four(blocks, slot, lower[i], corners)
                add_four(blocks, slot + span, far, corners)
                place, i = place + four, i + u64(size)
            phase += 1
            if phase == size:
                block, phase = block + 1, 0
    # The bin after the last is the first.
    for j in range(span):
        blocks[j] += blocks[u64(period) * span + j]
    spill = np.empty(count, f32)
    for b in range(u64(period)):
        top_right = low_right = f32(0)
        for cell in range(total):
            i = b * span + four * cell
            top, low = blocks[i] + top_right, blocks[i + u64(2)] + low_right
            top_right, low_right = blocks[i + u64(1)], blocks[i + u64(3)]
            histograms[b, offset + cell] += top
            spill[cell] = low
        for cell in range(total):
            histograms[b, offset + cell + u64(pitch)] += spill[cell]


@kernel(fastmath=True)
def _normalise(
    histograms: np.ndarray, across: np.ndarray, down: np.ndarray, layout: Layout, cells: np.ndarray
) -> None:
    """Divide each cell by the energy of its four 2 x 2 blocks in turn, clip, and add."""
    pitch, total, one = u64(across.shape[1]), u64(histograms.shape[1]), u64(1)
    half, opposite = layout.orientations, layout.orientations if layout.signed else 0
    work = np.zeros((9, histograms.shape[1]), f32)
    energy, seen, gain, norms, unsigned, clipped = 0, 1, 2, 3, 4, 5
    for y in range(down.shape[1]):
        for x in range(pitch):
            work[seen, u64(y) * pitch + x] = (down[0, y] * across[0, x]) ** 2
            work[gain, u64(y) * pitch + x] = down[1, y] * across[1, x]
    fold = f32(1 if layout.signed else 0)
    for b in range(half):
        for i in range(total):
            both = histograms[b, i] + fold * histograms[b + opposite, i]
            work[energy, i] += both * both
    # A block at the image's edge is judged by the part that is seen, or the edge would stand out.
    floor = f32((layout.noise * layout.cell_size**2) ** 2 + 1e-4)
    for i in range(total - pitch - one):
        j = i + pitch
        power = work[energy, i] + work[energy, i + one] + work[energy, j] + work[energy, j + one]
        share = work[seen, i] + work[seen, i + one] + work[seen, j] + work[seen, j + one]
        work[norms, i] = np.sqrt(share / (f32(4) * power + floor * share + f32(1e-9)))
    start, clip = pitch + one, f32(CLIP)
    for channel in range(half + 2 * opposite):
        is_unsigned = channel < half
        b = channel if is_unsigned else channel - half
        other, weight = (b + opposite, fold) if is_unsigned else (b, f32(0))
        for i in range(total - start - start):
            value = histograms[b, i + start] + weight * histograms[other, i + start]
            work[unsigned, i] = value = value * work[gain, i + start]
            cells[channel, i + start] = f32(0.5) * (
                min(value * work[norms, i], clip)
                + min(value * work[norms, i + one], clip)
                + min(value * work[norms, i + pitch], clip)
                + min(value * work[norms, i + start], clip)
            )
        if is_unsigned and layout.energy:
            for block in range(4):
                shift = u64(block // 2) * pitch + u64(block % 2)
                for i in range(total - start - start):
                    work[clipped + block, i] += min(
                        work[unsigned, i] * work[norms, i + shift], clip
                    )
    if layout.energy:
        scale = f32(1 / math.sqrt(2 * half))
        for block in range(4):
            for i in range(total - start - start):
                cells[half + 2 * opposite + block, i + start] = scale * work[clipped + block, i]


@kernel(fastmath=True)
def _means(
    patch: np.ndarray, across: np.ndarray, down: np.ndarray, layout: Layout, cells: np.ndarray
) -> None:
    """Mean intensity, then redness, greenness, yellowness and blueness, from 2 x 2 samples."""
    pitch, first = across.shape[1], layout.channels - layout.means
    rgb = np.empty(3, f32)
    for y in range(down.shape[1]):
        for x in range(pitch):
            area = across[0, x] * across[1, x] * down[0, y] * down[1, y]
            i, cell = 4 * y * pitch + 2 * x, y * pitch + x
            j = i + 2 * pitch
            for colour in range(3):
                p = min(colour, len(patch) - 1)
                four = patch[p, i] + patch[p, i + 1] + patch[p, j] + patch[p, j + 1]
                rgb[colour] = four * area * (MEAN_WEIGHT / 4 / 255)
            cells[first, cell] = 0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2]
            if layout.means > 1:
                red = OPPONENT_GAIN * (rgb[0] - rgb[1])
                yellow = OPPONENT_GAIN * ((rgb[0] + rgb[1]) / 2 - rgb[2])
                cells[first + 1, cell], cells[first + 2, cell] = max(red, 0), max(-red, 0)
                cells[first + 3, cell], cells[first + 4, cell] = max(yellow, 0), max(-yellow, 0)


@kernel
def _cells(
    edges: Pyramid, tones: Pyramid, lattice: np.ndarray, layout: Layout
) -> tuple[np.ndarray, int]:
    """(channels, cells) features of a lattice and two rings of cells around it, and their pitch.

    The rings hold nothing of use: they are there for voting and normalising.
    """
    size, margin = layout.cell_size, layout.context + 2
    cell_x = max(lattice[2], 1e-3) / (layout.columns - 2 * layout.context)
    cell_y = max(lattice[3], 1e-3) / (layout.rows - 2 * layout.context)
    pitch, lines = int(lattice[4]) + layout.columns + 3, int(lattice[5]) + layout.rows + 3
    x0, y0 = lattice[0] - (margin - 0.5) * cell_x, lattice[1] - (margin - 0.5) * cell_y
    step_x, step_y = cell_x / size, cell_y / size
    u0, u1 = _inside(x0, step_x, (pitch - 1) * size, edges.octaves[0, 1])
    v0, v1 = _inside(y0, step_y, (lines - 1) * size, edges.octaves[0, 2])
    cells = np.zeros((layout.channels, lines * pitch), f32)
    if u1 <= u0 or v1 <= v0:
        return cells, pitch
    histograms = np.zeros((layout.orientations * (2 if layout.signed else 1), lines * pitch), f32)
    left, width = x0 + (u0 - 1) * step_x, u1 - u0 + 2
    band = max(BAND_SAMPLES // (width * size), 2) * size
    for start in range(v0 // size * size, v1, band):
        first, stop = max(start, v0), min(start + band, v1)
        top = y0 + (first - 1) * step_y
        patch = _resample(edges, left, top, step_x, step_y, width, stop - first + 2)
        _vote(_gradients(patch, width, layout), (u0, first, u1, stop), pitch, size, histograms)
    across, down = _coverage(u0, u1, pitch, size), _coverage(v0, v1, lines, size)
    _normalise(histograms, across, down, layout, cells)
    if layout.means:
        left, top = x0 - cell_x / 2, y0 - cell_y / 2
        patch = _resample(tones, left, top, cell_x / 2, cell_y / 2, 2 * pitch, 2 * lines)
        _means(patch, across, down, layout, cells)
    return cells, pitch


@kernel
def _gather(
    cells: np.ndarray, pitch: int, lattice: np.ndarray, layout: Layout, rows: np.ndarray
) -> None:
    nx, ny, channels = int(lattice[4]), int(lattice[5]), layout.channels
    columns, run = nx + layout.columns - 1, u64(layout.columns * channels)
    strip = np.empty(columns * channels, f32)
    for line in range(ny + layout.rows - 1):
        for x in range(columns):
            cell, start = u64((line + 2) * pitch + x + 2), u64(x * channels)
            for channel in range(u64(channels)):
                strip[start + channel] = cells[channel, cell]
        for y in range(max(line - layout.rows + 1, 0), min(line + 1, ny)):
            for x in range(nx):
                row = u64(lattice[6] + x * lattice[7] + y * lattice[8])
                source, target = u64(x * channels), u64(line - y) * run
                for i in range(run):
                    rows[row, target + i] = strip[source + i]


@kernel(fastmath=True)
def _correlate(
    cells: np.ndarray,
    pitch: int,
    lattice: np.ndarray,
    layout: Layout,
    weights: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Convolve eight weights at a time over the whole lattice, taken as one long line."""
    nx, ny, channels = int(lattice[4]), int(lattice[5]), layout.channels
    width, flat = weights.shape[1], cells.ravel()
    # Rounded up to whole vectors, which the two rings of cells leave room for.
    count = u64((ny - 1) * pitch + nx + 7) // u64(8) * u64(8)
    places, taps = np.zeros(width + 7, np.uint64), np.zeros(width + 7, f32)
    for y in range(layout.rows):
        for x in range(layout.columns):
            for channel in range(channels):
                place = channel * cells.shape[1] + (y + 2) * pitch + x + 2
                places[(y * layout.columns + x) * channels + channel] = place
    for label in range(len(weights)):
        sums = np.zeros(np.int64(count), f32)
        for k in range(width):
            taps[k] = weights[label, k]
        for k in range(0, width, 8):
            w0, w1, w2, w3, w4, w5, w6, w7 = taps[k : k + 8]
            p0, p1, p2, p3, p4, p5, p6, p7 = places[k : k + 8]
            for i in range(count):
                a = w0 * flat[p0 + i] + w1 * flat[p1 + i] + w2 * flat[p2 + i] + w3 * flat[p3 + i]
                b = w4 * flat[p4 + i] + w5 * flat[p5 + i] + w6 * flat[p6 + i] + w7 * flat[p7 + i]
                sums[i] += a + b
        for y in range(ny):
            for x in range(nx):
                row = u64(lattice[6] + x * lattice[7] + y * lattice[8])
                scores[row, label] = sums[y * pitch + x]


@kernel
def scan(
    edges: Pyramid,
    tones: Pyramid,
    lattices: np.ndarray,
    layout: Layout,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with windows' rows or, if there are any `weights`, with `rows @ weights.T`.

    A row of `lattices` is the first window's x0, y0, width and height; nx and ny windows, one cell
    apart; and the first window's row in `out`, with the increments across and down.
    """
    for lattice in lattices:
        if lattice[4] < 1 or lattice[5] < 1:
            continue
        cells, pitch = _cells(edges, tones, lattice, layout)
        if len(weights):
            _correlate(cells, pitch, lattice, layout, weights, out)
        else:
            _gather(cells, pitch, lattice, layout, out)
