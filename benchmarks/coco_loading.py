"""Time loading a COCO file with 100,000 boxes, against pycocotools.

    python benchmarks/coco_loading.py

Each figure is the median of five loads in a process that has already imported its library.
"""

import contextlib
import io
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from pycocotools.coco import COCO

from shapeyard.data.loading import load_dataset

BOXES, CLASSES, REPEATS = 100_000, 80, 5
# Images, and points in each box's outline. COCO itself has 7 boxes an image.
CASES = [(1_000, 0), (14_000, 0), (14_000, 24), (100_000, 0)]


def write_data(folder: Path, images: int, points: int) -> Path:
    """The image files are empty: loading looks for them, but does not open them."""
    rng = np.random.default_rng(0)
    (folder / "images").mkdir()
    names = [f"images/{number:012}.jpg" for number in range(images)]
    for name in names:
        (folder / name).touch()
    boxes = rng.uniform(1, 240, (BOXES, 4)).round(2).tolist()
    outlines = rng.uniform(1, 480, (BOXES, 1, 2 * points)).round(2).tolist()
    content = {
        "images": [
            {"id": number, "file_name": name, "width": 640, "height": 480}
            for number, name in enumerate(names)
        ],
        "annotations": [
            {
                "id": number,
                "image_id": number % images,
                "category_id": number % CLASSES,
                "bbox": box,
                "area": round(box[2] * box[3], 2),
                "iscrowd": 0,
            }
            | ({"segmentation": outline} if points else {})
            for number, (box, outline) in enumerate(zip(boxes, outlines, strict=True))
        ],
        "categories": [{"id": number, "name": f"class {number}"} for number in range(CLASSES)],
    }
    (folder / "boxes.json").write_text(json.dumps(content))
    return folder / "boxes.json"


def seconds(load: Callable[[Path], object], path: Path) -> float:
    with contextlib.redirect_stdout(io.StringIO()):
        start = time.process_time()
        loaded = load(path)
        elapsed = time.process_time() - start
    del loaded  # Freeing is not timed.
    return elapsed


def main() -> None:
    print("| Images | Outlines | shapeyard | pycocotools |\n| --- | --- | --- | --- |")
    for images, points in CASES:
        with tempfile.TemporaryDirectory() as folder:
            path = write_data(Path(folder), images, points)
            assert sum(load_dataset(path).counts().values()) == BOXES
            runs = [(seconds(load_dataset, path), seconds(COCO, path)) for _ in range(REPEATS)]
        ours, theirs = map(statistics.median, zip(*runs, strict=True))
        print(f"| {images:,} | {'yes' if points else 'no'} | {ours:.2f} s | {theirs:.2f} s |")


if __name__ == "__main__":
    main()
