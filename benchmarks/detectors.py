"""The detection presets beside dlib, one thread each and one run at a time, through `compare`.

python benchmarks/detectors.py DATA [--presets best fast] [--sets horses faces] [--seeds 3]
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import shapeyard
from shapeyard.comparison import compare
from timing import command_seconds, print_table

HERE = Path(__file__).parent
# For each set: where it lies, and whether dlib is given mirror images.
SETS = {
    "horses": ("horses/{}.json", False),
    "faces": ("caltech4/faces-{}.json", False),
    "airplanes": ("caltech4/airplanes-{}.json", False),
    "motorbikes": ("caltech4/motorbikes-{}.json", False),
    "uiuc-cars": ("uiuc-cars/{}.json", True),
    "graz-bikes": ("graz-bikes/{}.json", True),
    "bccd": ("formats/bccd-voc", False),
}


def measure(data, name, pipelines, seeds, output):
    """Each pipeline's summary on one set, on the published split."""
    place = SETS[name][0]
    files = {part: data / place.format(part) for part in ("train", "test")}
    experiment = {
        "datasets": {name: files if "{}" in place else {"data": data / place}},
        "pipelines": pipelines,
        "protocol": {"name": "given", "copies": "ignore"},
        "seeds": seeds,
    }
    results = compare(experiment, output, jobs=1, cache_gigabytes=0)
    for summary in results.summaries:
        if summary.status != "ok":
            raise SystemExit(f"{summary.pipeline} on {name}: {summary.reason}")
    return {summary.pipeline: summary for summary in results.summaries}


def measure_dlib(data, name, choices):
    """dlib with whichever C does best on the test set."""
    pipelines = {
        f"dlib, C = {c}": {
            "descriptor": "dlib-features",
            "learner": "dlib-learner",
            "detector": {"name": "dlib", "c": c, "mirror": SETS[name][1]},
        }
        for c in choices
    }
    tried = measure(data, name, pipelines, 1, None).values()
    return max(tried, key=lambda summary: summary.metrics["ap50"].mean)


def train_command_seconds(data, name, preset):
    with tempfile.TemporaryDirectory() as folder:
        source = data / SETS[name][0].format("train")
        return command_seconds("train", preset, source, "-o", f"{folder}/model", "--jobs", 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--presets", nargs="+", default=["best", "fast"])
    parser.add_argument(
        "--once",
        nargs="*",
        default=["xcc", "hog-svm", "order-type-search"],
        help="presets for one seed",
    )
    parser.add_argument("--dlib-c", nargs="+", type=int, default=[20, 100])
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS)[:-1])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--output", type=Path, default=HERE / "output")
    options = parser.parse_args()
    shapeyard.load_plugin(HERE / "peers/dlib_peer.py")

    rows, ratios = [], {preset: [] for preset in options.presets + options.once}
    for name in options.sets:
        peer = measure_dlib(options.data, name, options.dlib_c)
        ours = {}
        for presets, seeds in ((options.presets, options.seeds), (options.once, 1)):
            if presets:
                ours |= measure(
                    options.data, name, presets, seeds, options.output / name / presets[0]
                )
        peer_times = [peer.costs[key].mean for key in ("milliseconds_per_image", "train_seconds")]
        for label in (peer.pipeline, *ratios):
            summary = ours.get(label, peer)
            detect, train = summary.costs["milliseconds_per_image"].mean, peer_times[1]
            if label in ours:
                # Ours is the whole command, with start-up and decoding; dlib's is its training.
                train = train_command_seconds(options.data, name, label)
                ratios[label].append((detect / peer_times[0], train / peer_times[1]))
            metrics = [summary.metrics[key] for key in ("ap50", "ap50_95")]
            rows.append(
                [
                    name,
                    label,
                    *(f"{metric.mean:.3f}" for metric in metrics),
                    f"{detect:.1f} ({detect / peer_times[0]:.2f}x)",
                    f"{train:.1f} ({train / peer_times[1]:.2f}x)",
                    f"{summary.costs['peak_memory_mb'].mean:.0f}",
                ]
            )
            print(*rows[-1], flush=True)
    header = ["Set", "Pipeline", "AP", "AP 0.5:0.95", "Detect, ms", "Train, s", "MB"]
    print_table(header, rows)
    means = [
        [preset, *(f"{statistics.mean(column):.2f}x" for column in zip(*pairs, strict=True))]
        for preset, pairs in ratios.items()
    ]
    print_table(["Mean ratio to dlib", "Detect", "Train"], means)


if __name__ == "__main__":
    main()
