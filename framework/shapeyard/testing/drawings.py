"""Small drawn data that every method can learn."""

from pathlib import Path

import cv2
import numpy as np

from shapeyard.answers import BACKGROUND
from shapeyard.data.dataset import Dataset, Sample
from shapeyard.examples import Task, TrainingImage, TrainingSet
from shapeyard.scene import Scene

CLASSES = ("house", "wheel")
WIDTH, HEIGHT = 112, 96


def draw(number: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """RGB pixels, (N, 4) boxes and (N,) labels: in turn a house, a wheel, and clutter alone."""
    rng = np.random.default_rng([seed, number])
    pixels = np.full((HEIGHT, WIDTH, 3), rng.integers(190, 240, 3), np.uint8)
    label = number % 3
    for line in rng.integers(0, (WIDTH, HEIGHT), (5 if label == 2 else 1, 2, 2)).tolist():
        cv2.line(pixels, line[0], line[1], (110, 110, 110), 2, cv2.LINE_AA)
    if label == 2:
        return pixels, np.zeros((0, 4)), np.zeros(0, np.int64)
    side = int(rng.integers(52, 64))
    corner = rng.integers(4, (WIDTH - side - 4, HEIGHT - side - 4))

    def fill(points: np.ndarray, gray: int) -> None:
        outline = np.round(points * side + corner).astype(np.int32)
        cv2.fillPoly(pixels, [outline], (gray, gray, gray), cv2.LINE_AA)

    if label == 0:
        fill(np.array([[0, 1], [0, 0.45], [0.5, 0], [1, 0.45], [1, 1]]), 40)
        fill(np.array([[0.35, 0.85], [0.35, 0.5], [0.65, 0.5], [0.65, 0.85]]), 220)
    else:
        angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
        for radius, gray in ((0.5, 40), (0.32, 220), (0.14, 40)):
            fill(0.5 + radius * np.c_[np.cos(angles), np.sin(angles)], gray)
    return pixels, np.r_[corner, corner + side].astype(float)[None], np.array([label])


def toy_training_set(task: Task, count: int = 18) -> TrainingSet:
    """Drawn scenes as components are given them."""
    images = []
    for number in range(count):
        pixels, boxes, labels = draw(number)
        scene = Scene(pixels)
        if task == "classification":
            boxes, labels = scene.box, labels if len(labels) else np.array([BACKGROUND])
        images.append(TrainingImage(scene, boxes, labels, number))
    return TrainingSet(images, CLASSES, task)


def toy_dataset(folder: Path, count: int = 18, seed: int = 0) -> Dataset:
    """Write small scenes of houses, wheels and clutter into `folder`, and return their boxes."""
    folder.mkdir(parents=True, exist_ok=True)
    samples = []
    for number in range(count):
        pixels, boxes, labels = draw(number, seed)
        path = folder.absolute() / f"toy-{seed}-{number:03}.png"
        path.write_bytes(cv2.imencode(".png", pixels[..., ::-1])[1].tobytes())
        unmarked = np.zeros(len(boxes), bool)
        samples.append(
            Sample(
                path,
                path.name,
                boxes,
                labels,
                unmarked,
                unmarked,
                image_id=number + 1,
                size=(WIDTH, HEIGHT),
            )
        )
    return Dataset(samples, CLASSES, str(folder), {name: i for i, name in enumerate(CLASSES, 1)})
