"""The line segments and ellipses of an image."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from shapeyard.errors import ShapeyardError
from shapeyard_plugins.xcc.edges import Chains, Gradient, find_chains, smooth_gradient
from shapeyard_plugins.xcc.ellipses import EllipseLimits, find_ellipses
from shapeyard_plugins.xcc.joining import join_ellipses, join_lines
from shapeyard_plugins.xcc.lines import find_segments

_MIN_CHAIN = 5
_MIN_PIECE = 3.0
_MAX_ASPECT = 8.0
_MIN_ARC = 30.0
# Multiples of two lower quartiles that measure noise. The first is 4.5 deviations of white
# noise; the second is far more, since compression smooths away the grain of real texture.
_GRADIENT_MARGIN = 6.0
_GRAIN_MARGIN = 16.0


@dataclass(frozen=True)
class Primitives:
    """Coordinates are in pixels, with (0, 0) at the centre of the top left pixel and y down."""

    lines: np.ndarray
    """(N, 4): x0, y0, x1, y1."""
    ellipses: np.ndarray
    """(M, 5): x, y, semi-axes a >= b, and the angle from the x axis to a, in [0, pi) radians."""


def find_primitives(
    image: np.ndarray,
    *,
    sigma: float = 1.0,
    contrast: float = 20.0,
    line_tolerance: float = 1.2,
    min_length: float = 8.0,
    gap: float = 6.0,
    stroke_width: float = 6.0,
    ellipse_tolerance: float = 0.4,
    min_support: float = 0.4,
    min_radius: float = 2.0,
) -> Primitives:
    """Find the line segments and the whole or partial ellipses of an image, each once.

    An edge that belongs to an ellipse gives no lines. Lengths are in pixels.

    Args:
        image: (H, W) gray or (H, W, 3) RGB. Any type but uint8 is stretched to span 0 to 255.
        sigma: Gaussian smoothing before the gradient.
        contrast: the faintest step, in grey levels, that starts an edge; raised in a noisy image.
        line_tolerance: how far an edge may stray from its line.
        min_length: the shortest line reported.
        gap: the longest break that a line is continued across.
        stroke_width: two opposite edges this close are one drawn stroke. 0 keeps both.
        ellipse_tolerance: root-mean-square distance of an edge from an ellipse of radius 20.
        min_support: the share of an ellipse's outline that must be seen.
        min_radius: the smallest semi-axis reported.
    """
    _check_range(0.1, 255, sigma=sigma, contrast=contrast)
    _check_range(0.1, 100, line_tolerance=line_tolerance, ellipse_tolerance=ellipse_tolerance)
    _check_range(0, 1000, gap=gap, stroke_width=stroke_width)
    _check_range(1, np.inf, min_length=min_length, min_radius=min_radius)
    _check_range(0.05, 1, min_support=min_support)
    chains = _chains(_grey_levels(image), sigma, contrast)
    segments = find_segments(chains, line_tolerance)
    limits = EllipseLimits(
        float(ellipse_tolerance), float(min_support), _MIN_ARC, float(min_radius), _MAX_ASPECT
    )
    ellipses = find_ellipses(chains, segments, limits)
    free = (ellipses.of_segment < 0) & (segments.length >= _MIN_PIECE)
    lines = join_lines(segments, free, line_tolerance, gap, stroke_width)
    long_enough = np.hypot(*(lines[:, 2:] - lines[:, :2]).T) >= min_length
    return Primitives(lines[long_enough], join_ellipses(ellipses, stroke_width))


def _chains(pixels: np.ndarray, sigma: float, contrast: float) -> Chains:
    gradient = smooth_gradient(pixels, sigma)
    high = max(contrast, _noise_ceiling(pixels, gradient, sigma))
    return find_chains(gradient, high / 2, high, _MIN_CHAIN)


def _noise_ceiling(pixels: np.ndarray, gradient: Gradient, sigma: float) -> float:
    """The contrast, in grey levels, that the image's noise seldom reaches.

    A dense pattern has gradients everywhere, as noise has, but little of the pixel-to-pixel
    grain that Immerkaer's (1996) mask measures. So the lower of the two estimates holds.
    """
    if min(pixels.shape[:2]) < 3:
        return 0.0
    stride = int(np.sqrt(gradient.dx.size) / 32) | 1
    patches = sliding_window_view(pixels, (3, 3), axis=(0, 1))[::stride, ::stride]
    grain = np.abs(patches.reshape(-1, 9) @ np.outer([1, -2, 1], [1, -2, 1]).ravel())
    return min(
        _GRADIENT_MARGIN * float(np.quantile(gradient.contrasts(), 0.25)),
        _GRAIN_MARGIN * float(np.quantile(grain, 0.25)) / sigma,
    )


def _check_range(low: float, high: float, **options: float) -> None:
    for name, value in options.items():
        if not low <= value <= high:
            raise ShapeyardError(f"{name}: must be from {low:g} to {high:g}, got {value}")


def _grey_levels(image: np.ndarray) -> np.ndarray:
    image = np.asarray(image)
    if image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,)) or image.size == 0:
        raise ShapeyardError(f"image: expected shape (H, W) or (H, W, 3), got {image.shape}")
    if image.dtype.kind not in "buif":
        raise ShapeyardError(f"image: expected real numbers, got {image.dtype}")
    if image.dtype != np.uint8:
        if not np.isfinite(image).all():
            raise ShapeyardError("image: some pixels are NaN or infinite")
        image = image - np.float64(image.min())
        image = np.rint(image / (image.max() or 1) * 255).astype(np.uint8)
    return image
