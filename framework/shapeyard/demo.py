"""The demo: generate scenes, compare two pipelines on them, and draw what they found."""

import json
from pathlib import Path

import numpy as np
import yaml
from PIL import Image

from shapeyard.comparison.results import Results
from shapeyard.comparison.runner import OUTPUTS, compare, model_path
from shapeyard.context import Reporter
from shapeyard.demo_scenes import CLASSES, HEIGHT, WIDTH, draw_scene
from shapeyard.drawing import draw_answer
from shapeyard.errors import ShapeyardError
from shapeyard.explanation import explain
from shapeyard.files import atomic_write, make_folder
from shapeyard.images import read_image
from shapeyard.model import Model, load_model

PIPELINES = ("xcc", "fast")
IMAGES = {"train": 18, "test": 42}
PICTURES = ("detections.png", "explanation.png")
_CONTENTS = [
    ["bicycle", "teapot"],
    ["bicycle"],
    ["teapot"],
    ["teapot", "bicycle"],
    [],
    ["bicycle", "teapot"],
]
_MARKER = ".shapeyard-demo"
_SHEET_COLUMNS, _SHEET_ROWS, _GAP = 4, 3, 6


def run_demo(
    output: Path, seed: int = 0, jobs: int | None = None, reporter: Reporter | None = None
) -> Results:
    """Leave the scenes, the experiment, its results and models, and `PICTURES` in `output`."""
    _claim(output)
    scenes = {split: write_scenes(output / "scenes", split, seed) for split in IMAGES}
    experiment = {
        "title": "Bicycles and teapots among clutter",
        "datasets": {"scenes": {split: f"scenes/{split}.json" for split in IMAGES}},
        "pipelines": list(PIPELINES),
        "seeds": [seed],
    }
    with atomic_write(output / "experiment.yaml") as file:
        file.write(yaml.safe_dump(experiment, sort_keys=False).encode())
    results = compare(
        output / "experiment.yaml", output, jobs=jobs, keep_models=True, reporter=reporter
    )
    if results.ok:
        model = load_model(model_path(output, "scenes", PIPELINES[0]))
        _draw_sheet(model, scenes["test"], output / PICTURES[0])
        explain(model, scenes["test"][0], output / PICTURES[1])
    return results


def _claim(output: Path) -> None:
    """Replace an earlier demo's files, but nobody else's."""
    make_folder(output)
    names = ("scenes", "models", "experiment.yaml", *PICTURES, *OUTPUTS)
    taken = [name for name in names if (output / name).exists()]
    if taken and not (output / _MARKER).exists():
        raise ShapeyardError(f"{output}: already holds {taken[0]}; give another folder with -o")
    (output / _MARKER).touch()


def write_scenes(folder: Path, split: str, seed: int) -> list[Path]:
    """Write one split's images and its COCO file, and return the images."""
    make_folder(folder / split)
    rng = np.random.default_rng([seed, list(IMAGES).index(split)])
    ids = {name: number for number, name in enumerate(CLASSES, 1)}
    images, annotations = [], []
    names = [f"{split}/{number:03}.jpg" for number in range(IMAGES[split])]
    for number, name in enumerate(names):
        pixels, objects = draw_scene(_CONTENTS[number % len(_CONTENTS)], rng)
        with atomic_write(folder / name) as file:
            Image.fromarray(pixels).save(file, "JPEG", quality=92)
        images.append({"id": number + 1, "file_name": name, "width": WIDTH, "height": HEIGHT})
        for label, box in objects:
            x, y, width, height = np.round([*box[:2], *(box[2:] - box[:2])], 1).tolist()
            place = {"bbox": [x, y, width, height], "area": round(width * height), "iscrowd": 0}
            annotations.append({"image_id": number + 1, "category_id": ids[label], **place})
    content = {
        "images": images,
        "annotations": [{"id": number, **item} for number, item in enumerate(annotations, 1)],
        "categories": [{"id": number, "name": name} for name, number in ids.items()],
    }
    with atomic_write(folder / f"{split}.json") as file:
        file.write(json.dumps(content).encode())
    return [folder / name for name in names]


def _draw_sheet(model: Model, images: list[Path], path: Path) -> None:
    """The first test scenes, right or wrong, with the model's detections."""
    across, down = WIDTH + _GAP, HEIGHT + _GAP
    sheet = Image.new("RGB", (_SHEET_COLUMNS * across + _GAP, _SHEET_ROWS * down + _GAP), "white")
    for number, image in enumerate(images[: _SHEET_COLUMNS * _SHEET_ROWS]):
        row, column = divmod(number, _SHEET_COLUMNS)
        pixels = read_image(image)
        picture = draw_answer(pixels, model.predict(pixels))
        sheet.paste(picture, (_GAP + column * across, _GAP + row * down))
    with atomic_write(path) as file:
        sheet.save(file, "PNG")
