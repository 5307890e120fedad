"""Thureson and Carlsson's tables beside ours, and the descriptor's speed.

python benchmarks/order_types.py DATA [--parts table speed] [--jobs N]
"""

import argparse
import math
import os
import statistics
from functools import partial
from pathlib import Path

import numba
import numpy as np

import shapeyard
from shapeyard.comparison import compare
from shapeyard.context import single_threaded_libraries
from shapeyard.scene import Scene
from shapeyard_plugins.order_type.descriptor import Sampling
from timing import least_seconds, print_table

HERE = Path(__file__).parent
CLASSES = ("faces", "airplanes", "motorbikes", "cars")
# The last row is the constellation model's, as the paper quotes it.
PUBLISHED = {
    "nn-whole": (81.8, 82.9, 93.0, 87.3),
    "edited-nn-whole": (83.1, 83.8, 93.2, 90.2),
    "nn-cropped": (96.0, 86.7, 94.9),
    "edited-nn-cropped": (96.4, 89.2, 94.9),
    "order-type-search": (96.4, 90.2, 92.6),
}


def table(data, jobs):
    os.environ["SHAPEYARD_DATA"] = str(data.absolute())
    results = compare(HERE / "experiments/thureson-2004.yaml", HERE / "output/thureson", jobs=jobs)
    if not results.ok:
        raise SystemExit("a run failed; see output/thureson/report.html")
    ours = {
        (summary.pipeline, summary.dataset.removesuffix("-boxed")): summary.metrics[
            "accuracy_at_eer"
        ]
        for summary in results.summaries
        if summary.status == "ok"
    }
    rows = []
    for pipeline, published in PUBLISHED.items():
        cells = [
            f"{100 * ours[pipeline, name].mean:.1f} ({figure})"
            for name, figure in zip(CLASSES, published, strict=False)
        ]
        rows.append([pipeline, *cells, "no boxes"][: len(CLASSES) + 1])
    print_table(["Accuracy at equal error (published)", *CLASSES], rows)


@numba.njit
def rank_six_angles(x, y, directions, polarities, strengths):
    """The direct way, for points sorted by height: each triplet's six angles, ranked."""
    count = len(x)
    joins = np.empty((count, count))
    for a in range(count):
        for b in range(count):
            joins[a, b] = math.atan2(y[b] - y[a], x[b] - x[a]) % math.pi
    bins, six = np.zeros(720 * 8), np.empty(6)
    for a in range(count):
        for b in range(a + 1, count):
            for c in range(b + 1, count):
                two, three = (b, c) if joins[a, b] > joins[a, c] else (c, b)
                six[0], six[1], six[2] = directions[a], directions[two], directions[three]
                six[3], six[4], six[5] = joins[a, two], joins[a, three], joins[two, three]
                order = 0
                for i in range(5):
                    smaller = 0
                    for j in range(i + 1, 6):
                        smaller += six[j] < six[i]
                    order = order * (6 - i) + smaller
                polarity = 4 * polarities[a] + 2 * polarities[two] + polarities[three]
                bins[8 * order + polarity] += strengths[a] + strengths[b] + strengths[c]
    return bins


def direct_job(pixels):
    scene = Scene(pixels)
    points, vectors, strengths, count = (a[0] for a in Sampling().gradients(scene, scene.box))
    order = np.argsort(points[:count, 1])
    angles = np.arctan2(*vectors[order].T)
    columns = (*points[order].T.copy(), angles % math.pi, (angles < 0).astype(int))
    return partial(rank_six_angles, *columns, strengths[order].astype(float))


def speed(data, jobs):
    train, test = (
        shapeyard.load_dataset(data / f"caltech4/airplanes-{split}.json")
        for split in ("train", "test")
    )
    images = [sample.read() for sample in test.samples if len(sample.boxes)][:30]
    models = [shapeyard.train(name, train) for name in ("order-type-nn", "order-type-search")]
    describe = models[0].pipeline.features.sources[0].describe
    makers = {
        "Direct kernel, 500 points": direct_job,
        "`order-type`, whole image": lambda p: partial(describe, Scene(p), Scene(p).box),
        "`order-type-nn`, pixels to score": lambda p: partial(models[0].predict, p),
        "`order-type-search`, pixels to boxes": lambda p: partial(models[1].predict, p),
    }
    with single_threaded_libraries():
        times = [
            1e3 * statistics.mean(least_seconds(make(pixels), 2) for pixels in images)
            for make in makers.values()
        ]
    direct, whole, nearest, search = times
    ratios = ["", "", f"{direct / nearest:.1f}x faster than direct", f"{search / whole:.1f}x whole"]
    rows = zip(makers, (f"{time:.1f}" for time in times), ratios, strict=True)
    print_table(["One thread, 320 px", "ms", "Ratio"], rows)


PARTS = {part.__name__: part for part in (table, speed)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--jobs", type=int, help="runs at once, for the table")
    options = parser.parse_args()
    for part in options.parts:
        PARTS[part](options.data, options.jobs)


if __name__ == "__main__":
    main()
