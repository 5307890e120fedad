"""`find_primitives` beside OpenCV contrib's EdgeDrawing, on images with known ellipses.

    python benchmarks/ellipses.py DATA/ellipses --peer-python PEER/bin/python

Each NAME.png has a NAME.txt whose rows are x, y, semi-axes a, b and an angle in radians. The peer
needs `opencv-contrib-python-headless`, in an environment of its own. Both find lines and ellipses
in a decoded gray image, on one thread.
"""

import argparse
import json
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

MATCHING_IOU = 0.8
Finder = Callable[[np.ndarray], np.ndarray]


def ours() -> Finder:
    from shapeyard_plugins.xcc import find_primitives

    return lambda image: find_primitives(image).ellipses


def edge_drawing() -> Finder:
    detector = cv2.ximgproc.createEdgeDrawing()

    def find(image: np.ndarray) -> np.ndarray:
        detector.detectEdges(image)
        detector.detectLines()
        found = detector.detectEllipses()
        # A circle has only a radius, and an ellipse only its two semi-axes.
        x, y, radius, a, b, degrees = np.reshape([] if found is None else found, (-1, 6)).T
        return np.column_stack([x, y, radius + a, radius + b, np.radians(degrees)])

    return find


def measure(find: Finder, paths: list[Path], repeats: int) -> dict:
    """Each image's ellipses, and the mean over images of the median time."""
    cv2.setNumThreads(1)
    found, seconds = [], []
    for path in paths:
        image = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        found.append(find(image).tolist())
        laps = []
        for _ in range(repeats):
            start = time.process_time()
            find(image)
            laps.append(time.process_time() - start)
        seconds.append(np.median(laps))
    return {"found": found, "ms": 1000 * float(np.mean(seconds))}


def overlap(first: np.ndarray, second: np.ndarray) -> float:
    """The area IoU of two ellipses."""
    if np.hypot(*(first[:2] - second[:2])) > first[2:4].max():
        return 0.0
    around = np.linspace(0, 2 * np.pi, 90, endpoint=False)
    polygons = []
    for x, y, a, b, angle in (first, second):
        outline = (a * np.cos(around) + 1j * b * np.sin(around)) * np.exp(1j * angle)
        points = np.column_stack([outline.real + x, outline.imag + y]) - first[:2]
        polygons.append(points.astype(np.float32))
    common = cv2.intersectConvexConvex(*polygons)[0]
    return common / (sum(map(cv2.contourArea, polygons)) - common)


def count_matches(truth: np.ndarray, found: np.ndarray) -> int:
    """Each true ellipse takes the best found one that is still free."""
    free, matches = list(found), 0
    for ellipse in truth:
        overlaps = [overlap(ellipse, other) for other in free]
        if overlaps and max(overlaps) >= MATCHING_IOU:
            del free[int(np.argmax(overlaps))]
            matches += 1
    return matches


def report(name: str, result: dict, truths: list[np.ndarray]) -> None:
    found = [np.reshape(ellipses, (-1, 5)) for ellipses in result["found"]]
    matches = sum(map(count_matches, truths, found))
    claimed, present = sum(map(len, found)), sum(map(len, truths))
    print(
        f"{name:16} precision {matches / max(claimed, 1):.4f}  recall {matches / present:.4f}  "
        f"F {2 * matches / (claimed + present):.4f}  {result['ms']:.2f} ms an image"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer-python", help="a Python that has OpenCV's contrib build")
    parser.add_argument("--repeats", type=int, default=15)
    parser.add_argument("--as-peer", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    paths = sorted(options.folder.glob("*.png"))
    if not paths:
        parser.error(f"{options.folder} holds no PNG images")
    if options.as_peer:
        print(json.dumps(measure(edge_drawing(), paths, options.repeats)))
        return
    truths = [np.loadtxt(path.with_suffix(".txt"), delimiter=",", ndmin=2) for path in paths]
    result = measure(ours(), paths, options.repeats)
    report("find_primitives", result, truths)
    if options.peer_python:
        command = [options.peer_python, __file__, options.folder, "--as-peer"]
        peer = json.loads(subprocess.check_output([*command, f"--repeats={options.repeats}"]))
        report("EdgeDrawing", peer, truths)
        print(f"time ratio {result['ms'] / peer['ms']:.2f}")


if __name__ == "__main__":
    main()
