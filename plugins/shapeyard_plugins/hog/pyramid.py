"""An image and its halvings, packed so that one kernel call can reach them all."""

from typing import NamedTuple

import numpy as np

from shapeyard.scene import Scene

_SMALLEST_SIDE = 8


class Pyramid(NamedTuple):
    """`planes` is (1 or 3, pixels) uint8: gray or R, G and B, one octave after another.
    `octaves` is (K, 3) int64: where each starts in a plane, its width and its height."""

    planes: np.ndarray
    octaves: np.ndarray


def pyramid_of(scene: Scene, colour: bool) -> Pyramid:
    """Built once for a scene, whichever stage asks. A gray image always has one plane."""
    colour = colour and scene.pixels.ndim == 3
    return scene.keep(
        ("hog pyramid", colour), lambda: _pack(scene.pixels if colour else scene.gray)
    )


def _pack(pixels: np.ndarray) -> Pyramid:
    levels = [Scene(pixels)]
    while min(levels[-1].width, levels[-1].height) >= 2 * _SMALLEST_SIDE:
        levels.append(levels[-1].octave(1))
    octaves, total = [], 0
    for level in levels:
        octaves.append((total, level.width, level.height))
        total += level.width * level.height
    planes = np.empty((3 if pixels.ndim == 3 else 1, total), np.uint8)
    for level, (start, width, height) in zip(levels, octaves, strict=True):
        planes[:, start : start + width * height] = level.pixels.reshape(width * height, -1).T
    return Pyramid(planes, np.array(octaves, np.int64))
