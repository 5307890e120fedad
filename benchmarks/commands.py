"""Every command and API call on small and large inputs, and how costs grow.

python benchmarks/commands.py DATA [--presets best fast] [--parts calls growth threads scale]
"""

import argparse
import json
import shutil
import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import shapeyard
from shapeyard.context import single_threaded_libraries
from shapeyard.images import read_image
from timing import command_seconds, least_seconds, print_table, run_command

SIZES = {"320 px": None, "1080p": (1920, 1080), "12 MP": (4000, 3000)}


def derive(source, target, count, resize=None):
    """Write `count` images of a COCO file, evenly chosen or repeated, as a new data set.

    `resize` maps an image's size to a new one. Repeats lose a few columns, so that none is a copy.
    """
    content = json.loads(source.read_text())
    target.with_suffix("").mkdir()
    images, annotations, known = [], [], len(content["images"])
    for number in range(count):
        old = content["images"][number * known // count if count < known else number % known]
        pixels = cv2.imread(str(source.parent / old["file_name"]))
        size = resize(old["width"], old["height"]) if resize else (old["width"], old["height"])
        stretch = np.tile(np.divide(size, (old["width"], old["height"])), 2)
        method = cv2.INTER_AREA if stretch[0] < 1 else cv2.INTER_CUBIC
        pixels = cv2.resize(pixels, size, interpolation=method)[:, : size[0] - number // known]
        name = f"{target.stem}/{number}.jpg"
        cv2.imwrite(str(target.parent / name), pixels)
        images.append({"id": number, "file_name": name})
        annotations += [
            {**box, "image_id": number, "bbox": (box["bbox"] * stretch).tolist()}
            for box in content["annotations"]
            if box["image_id"] == old["id"]
        ]
    annotations = [{**box, "id": number} for number, box in enumerate(annotations)]
    target.write_text(json.dumps({**content, "images": images, "annotations": annotations}))
    return target


def collage(data, size):
    """A large picture with a photograph's detail everywhere: test images side by side."""
    paths = sorted((data / "graz-bikes/images").iterdir())
    across, down = -(-size[0] // 400), -(-size[1] // 300)
    tiles = [cv2.resize(cv2.imread(str(path)), (400, 300)) for path in paths[: across * down]]
    rows = [np.hstack(tiles[row * across : (row + 1) * across]) for row in range(down)]
    return np.vstack(rows)[: size[1], : size[0]]


def calls(data, work, models):
    small, train = data / "horses/images/horse150.jpg", data / "horses/train.json"
    many = derive(data / "horses/test.json", work / "many.json", 1000)
    files = {name: work / f"{name}.jpg" if size else small for name, size in SIZES.items()}
    for name, size in SIZES.items():
        if size:
            cv2.imwrite(str(files[name]), collage(data, size))
    rows = {}
    for path in models.values():
        model, one = shapeyard.load_model(path), ("--jobs", 1)
        model.predict(small)
        jobs = {"`load_model`": partial(shapeyard.load_model, path)}
        jobs["`model.save`"] = partial(model.save, work / "copy")
        for name, file in files.items():
            jobs[f"`model.predict`, {name}"] = partial(model.predict, read_image(file))
            jobs[f"`predict`, {name}"] = partial(command_seconds, "predict", path, file, *one)
        for name in ("320 px", "12 MP"):
            picture = (path, files[name], "-o", work / "why.png")
            jobs[f"`explain`, {name}"] = partial(command_seconds, "explain", *picture)
        for command in ("predict", "evaluate"):
            jobs[f"`{command}`, 1,000 images"] = partial(command_seconds, command, path, many, *one)
        for label, job in jobs.items():
            repeats = 3 if "320" in label or "model" in label else 1
            rows.setdefault(label, []).append(f"{least_seconds(job, repeats):.3f}")
    print_table(["Seconds", *models], [[label, *times] for label, times in rows.items()])
    test = data / "horses/test.json"
    others = {
        "`--help`": ["--help"],
        "`plugins list`": ["plugins", "list"],
        "`plugins show hog`": ["plugins", "show", "hog"],
        "`plugins check linear`": ["plugins", "check", "linear"],
        "`data inspect`, 1,000 images": ["data", "inspect", many, "--json"],
        "`data convert`, 1,000 images": ["data", "convert", many, "-o", work / "many.csv"],
        "`compare -p fast`, horses": [
            *("compare", "-p", "fast", "--train", train, "--test", test),
            *("-o", work / "compared", "--no-cache"),
        ],
        "`demo`": ["demo", "-o", work / "demo"],
    }
    rows = [[label, f"{command_seconds(*command):.3f}"] for label, command in others.items()]
    seconds = least_seconds(partial(shapeyard.load_dataset, many))
    print_table(["", "Seconds"], [*rows, ["`load_dataset`, 1,000 images", f"{seconds:.3f}"]])


def growth(data, work, models):
    train, test = data / "horses/train.json", data / "horses/test.json"
    tenfold = derive(train, work / "tenfold.json", 2000)
    small = derive(train, work / "small.json", 60, lambda *_: (400, 300))
    large = derive(train, work / "large.json", 60, lambda *_: (4000, 3000))
    few, many = (derive(test, work / f"n{count}.json", count) for count in (500, 5000))
    decoding = [
        least_seconds(lambda p=path: [read_image(f).shape for f in p.with_suffix("").iterdir()], 1)
        for path in (small, large)
    ]
    photograph = collage(data, (640, 480))[..., 1]
    noise = np.random.default_rng(0).integers(0, 256, photograph.shape, np.uint8)
    checks = ((np.indices(photograph.shape) // 3).sum(axis=0) % 2 * 255).astype(np.uint8)
    rows = []
    for preset, path in models.items():
        runs = [
            run_command("train", preset, source, "-o", work / "model", "--jobs", 1)
            for source in (train, tenfold, small, large)
        ]
        memory = [run_command("predict", path, s, "-o", work / "out.json")[1] for s in (few, many)]
        model = shapeyard.load_model(path)
        times = [least_seconds(partial(model.predict, p)) for p in (photograph, noise, checks)]
        rows.append(
            [
                preset,
                f"{runs[1][0] / runs[0][0]:.1f}x, {runs[1][1]:.0f} MB",
                f"{(runs[3][0] - decoding[1]) / (runs[2][0] - decoding[0]):.2f}x",
                "{:.0f} and {:.0f} MB".format(*memory),
                f"{times[1] / times[0]:.1f}x, {times[2] / times[0]:.1f}x",
            ]
        )
    header = ["Training on 10x the images", "Training on 4000x3000, less decoding"]
    print_table(["", *header, "`predict` on 500 and 5,000", "Noise, checkerboard"], rows)


def threads(data, work, models):
    many, rows = derive(data / "horses/test.json", work / "threads.json", 2000), []
    for preset, path in models.items():
        row = [preset]
        for command in (("train", preset, data / "horses/train.json"), ("predict", path, many)):
            times = [command_seconds(*command, "-o", work / f"j{n}", "--jobs", n) for n in (1, 2)]
            same = (work / "j1").read_bytes() == (work / "j2").read_bytes()
            row.append(f"{times[0] / times[1]:.2f}x, {'same' if same else 'DIFFERENT'} bytes")
        rows.append(row)
    print_table(["`--jobs 2` over `--jobs 1`", "`train`, horses", "`predict`, 2,000 images"], rows)


def scale(data, work, models):
    test, zooms = data / "horses/test.json", (0.6, 1, 2)
    count = len(shapeyard.load_dataset(test))
    sets = [
        derive(test, work / f"z{k}.json", count, lambda w, h, z=zoom: (round(w * z), round(h * z)))
        for k, zoom in enumerate(zooms)
    ]
    rows = []
    for preset, path in models.items():
        model = shapeyard.load_model(path)
        scores = [shapeyard.evaluate(model, shapeyard.load_dataset(s)).metrics for s in sets]
        rows.append([preset, *(f"{metrics['ap50']:.3f}" for metrics in scores)])
    print_table(["AP on horses resized by", *zooms], rows)


PARTS = {part.__name__: part for part in (calls, growth, threads, scale)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--presets", nargs="+", default=["best", "fast", "xcc"])
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    work = Path(tempfile.mkdtemp())
    try:
        models = {preset: work / f"{preset}.model" for preset in options.presets}
        for preset, path in models.items():
            run_command("train", preset, options.data / "horses/train.json", "-o", path)
        with single_threaded_libraries():
            for part in options.parts:
                PARTS[part](options.data, work, models)
    finally:
        shutil.rmtree(work)


if __name__ == "__main__":
    main()
