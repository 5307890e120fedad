"""`hog` beside scikit-image's, and the cost of its paths, on one thread.

    python benchmarks/hog_speed.py IMAGE

Both describe the same gray image with 8-pixel cells and 9 orientations, from decoded pixels.
Each time is the median CPU time of repeated calls.
"""

import argparse
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
from skimage.feature import hog as peer_hog

from shapeyard.context import Context, single_threaded_libraries
from shapeyard.examples import TrainingImage, TrainingSet
from shapeyard.grids import Grids
from shapeyard.images import read_image
from shapeyard.scene import Scene, resize
from shapeyard_plugins.hog.descriptor import Hog

CELL = 8
SETTINGS: list[dict[str, object]] = [
    {},
    {"cell_size": 4},
    {"colour": True},
    {"cell_size": 4, "orientations": 6, "signed": False, "energy": False},
]


def milliseconds(function: Callable[[], object], repeats: int = 25) -> float:
    function()
    return 1000 * float(
        np.median(timeit.repeat(function, timer=time.process_time, number=1, repeat=repeats))
    )


def fitted(scene: Scene, **params: object) -> Hog:
    hog, image = Hog(**params), TrainingImage(scene, scene.box, np.array([0]), 0)
    hog.fit(TrainingSet([image], ("image",), "classification"), Context())
    return hog


def against_peer(gray: np.ndarray) -> None:
    height, width = gray.shape
    scene = Scene(gray)
    hog = fitted(scene, cells=(width // CELL) * (height // CELL), cell_size=CELL)
    ours = milliseconds(lambda: hog.describe(hog.prepare(Scene(gray)), scene.box))
    theirs = milliseconds(lambda: peer_hog(gray, 9, (CELL, CELL), (2, 2)), 9)
    print(f"| {width} x {height} | {theirs:.1f} | {ours:.2f} | {theirs / ours:.0f}x |")


def paths(image: np.ndarray, params: dict[str, object]) -> None:
    """Windows of 7 x 7 cells from 80 px up, 1.17 apart in size, overhanging by a fifth."""
    scene = Scene(image)
    hog = fitted(scene, cells=49, aspect=1, **params)
    sides = 80 * 1.17 ** np.arange(10)[:, None] * np.ones(2)
    counts = ((scene.width, scene.height) - 0.6 * sides) // (sides / 7) + 1
    grids = Grids(np.hstack([-0.2 * sides, sides, sides / 7, counts]))
    weights = np.ones((1, hog.width), np.float32)
    prepared, boxes = hog.prepare(scene), grids.boxes()[::10]
    scan = milliseconds(lambda: hog.correlate(hog.prepare(Scene(image)), grids, weights))
    box = milliseconds(lambda: hog.describe(prepared, boxes)) * 1000 / len(boxes)
    print(f"| {params or 'defaults'} | {grids.windows} | {scan:.2f} | {box:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path)
    image = read_image(parser.parse_args().image)
    with single_threaded_libraries():
        print("| Image | scikit-image, ms | hog, ms | Ratio |\n| --- | --- | --- | --- |")
        for size in (320, 240), (512, 512):
            against_peer(resize(Scene(image).gray, *size))
        print("\n| Settings | Windows | Scan, ms | One box, µs |\n| --- | --- | --- | --- |")
        for params in SETTINGS:
            paths(resize(image, 320, 240), params)


if __name__ == "__main__":
    main()
