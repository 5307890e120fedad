"""Kernels that cost one matrix product."""

import numpy as np

# Sampling interval of the chi-squared map with three terms a column.
_INTERVAL = 0.6
_CONSTANT = np.float32(np.sqrt(_INTERVAL))
_WAVE = np.float32(np.sqrt(2 * _INTERVAL / np.cosh(np.pi * _INTERVAL)))


def chi2_map(rows: np.ndarray) -> np.ndarray:
    """(N, D) rows to (N, 3 D) points whose squared distance is about sum (x - y)² / (x + y).

    The homogeneous kernel map of Vedaldi and Zisserman (2012), made odd for negative values.
    """
    sizes = np.abs(rows)
    roots = np.copysign(np.sqrt(sizes), rows)
    phases = np.log(np.maximum(sizes, np.float32(1e-30))) * np.float32(_INTERVAL)
    waves = roots * _WAVE
    return np.hstack([roots * _CONSTANT, waves * np.cos(phases), waves * np.sin(phases)])


def chi2_slopes(rows: np.ndarray) -> np.ndarray:
    """(N, 3 D): the derivative of `chi2_map`, times its input."""
    constant, cosine, sine = np.hsplit(chi2_map(rows), 3)
    return np.hstack([constant / 2, cosine / 2 - _INTERVAL * sine, sine / 2 + _INTERVAL * cosine])


def half_squares(points: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", points, points) / 2


def gaussian(left: np.ndarray, right: np.ndarray, left_halves: np.ndarray) -> np.ndarray:
    """(L, R) exp(-|l - r|² / 2), given `half_squares(left)`."""
    values = left @ right.T
    values -= left_halves[:, None]
    values -= half_squares(right)
    # The floor keeps out denormal numbers, which are very slow.
    return np.exp(np.clip(values, -50, 0, out=values), out=values)
