"""A picture of a model's answer for one image, with the reasons that its components can give."""

import math
from os import PathLike
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from shapeyard.answers import Answer, Classification
from shapeyard.context import Context, resolve_jobs
from shapeyard.drawing import draw_answer
from shapeyard.errors import ShapeyardError
from shapeyard.evidence import Evidence, Panel
from shapeyard.files import atomic_write, check_writable
from shapeyard.model import Image, Model, load_pixels
from shapeyard.scene import Scene, resize

MOST_EXPLAINED = 12
PANEL_INCHES = 4.4
PANEL_PIXELS = 1000
SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")


def explain(
    model: Model, image: Image, path: str | PathLike[str], threshold: float | None = None
) -> None:
    """Write the picture to `path`.

    If no detection passes the threshold, the picture explains the strongest candidate.
    """
    path = Path(path)
    if path.suffix.lower() not in SUFFIXES:
        raise ShapeyardError(f"{path}: a picture's name must end in one of {', '.join(SUFFIXES)}")
    check_writable(path)
    if (
        isinstance(image, str | PathLike)
        and path.exists()
        and path.resolve() == Path(image).resolve()
    ):
        raise ShapeyardError(f"{path}: is the image to explain; write the picture elsewhere")
    scene = model.scene(load_pixels(image), Context())
    candidates = model.predict_scene(scene, Context(model.seed, resolve_jobs(None)))
    title, shown = _to_show(candidates, model.threshold if threshold is None else threshold)
    picture = draw_answer(scene.pixels, shown)
    picture.thumbnail((PANEL_PIXELS, PANEL_PIXELS))
    panels = [Panel(title, lambda axes: axes.imshow(picture).axes.set_axis_off())]
    _render(panels + reasons(model, scene, shown), scene, path)


def _to_show(candidates: Answer, threshold: float) -> tuple[str, Answer]:
    if isinstance(candidates, Classification):
        return f"Class: {candidates.above(threshold).label}", candidates.above(threshold)
    passed = candidates.above(threshold)
    if len(candidates) and not len(passed):
        return "No detection; the strongest candidate", candidates[:1]
    return f"Detections: {len(passed)}", passed


def reasons(model: Model, scene: Scene, answer: Answer) -> list[Panel]:
    """The panels that the features and the learner give for an answer in the scene's pixels."""
    if isinstance(answer, Classification):
        boxes, labels = scene.box, np.array([np.argmax(answer.scores)])
    else:
        boxes, labels = answer.boxes[:MOST_EXPLAINED], answer.labels[:MOST_EXPLAINED]
    features, learner = model.pipeline.features, model.pipeline.learner
    prepared = features.prepare(scene)
    rows = features.describe(prepared, boxes)
    evidence = Evidence(scene, boxes, labels, model.classes, rows, learner.shares(rows, labels))
    return features.panels(prepared, evidence) + learner.panels(evidence)


def _shrunk(pixels: np.ndarray) -> np.ndarray:
    """Matplotlib is slow to shrink a large photograph itself."""
    height, width = pixels.shape
    step = math.ceil(max(height, width) / PANEL_PIXELS)
    return resize(pixels, math.ceil(width / step), math.ceil(height / step))


def _render(panels: list[Panel], scene: Scene, path: Path) -> None:
    columns = {4: 2, 7: 4, 8: 4}.get(len(panels), min(len(panels), 3))
    rows = math.ceil(len(panels) / columns)
    height = PANEL_INCHES * min(max(scene.height / scene.width, 0.6), 1.4) + 0.4
    with rc_context({"text.parse_math": False, "axes.titlesize": 11}):
        figure = Figure((columns * PANEL_INCHES, rows * height), dpi=110, layout="constrained")
        for place, panel in enumerate(panels, 1):
            axes = figure.add_subplot(rows, columns, place, title=panel.title)
            backdrop = panel.backdrop
            if backdrop:
                extent = (0, backdrop.width, backdrop.height, 0)
                gray = _shrunk(backdrop.gray)
                axes.imshow(gray, "gray", vmin=0, vmax=255, alpha=0.35, extent=extent)
                axes.set_axis_off()
                axes.set_autoscale_on(False)
            panel.draw(axes)
        with atomic_write(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower())
