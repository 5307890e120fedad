"""The rules for detectors."""

from collections.abc import Callable
from functools import cache

import numpy as np

from shapeyard.answers import Answer, Classification, Detections
from shapeyard.context import Context
from shapeyard.pipeline import Pipeline
from shapeyard.scene import Scene
from shapeyard.testing import rules
from shapeyard.testing.describers import awkward_scenes, require_pixels_unchanged, unseen_scene
from shapeyard.testing.drawings import CLASSES, draw, toy_training_set
from shapeyard.testing.rules import Rules, require, require_array, require_same


def detector_rules(build: Callable[[], Pipeline]) -> Rules:
    task = build().detector.task

    def fit(jobs: int) -> Pipeline:
        pipeline = build()
        pipeline.detector.fit(pipeline, toy_training_set(task), Context(jobs=jobs))
        return pipeline

    fitted = cache(lambda: fit(1))

    def answer(pipeline: Pipeline, scene: Scene | None = None) -> Answer:
        return pipeline.detector.predict(pipeline, scene or unseen_scene(), Context())

    def require_answer(name: str, scene: Scene) -> None:
        found, wanted = (
            answer(fitted(), scene),
            Detections if task == "detection" else Classification,
        )
        require(isinstance(found, wanted), f"for {task}, `predict` should give {wanted.__name__}")
        if isinstance(found, Classification):
            require_array(f"`scores` of {name}", found.scores, np.floating, (len(CLASSES),))
            return
        boxes, labels = found.boxes, found.labels
        require_array(f"`scores` of {name}", found.scores, np.floating, (len(found),))
        require_array(f"`boxes` of {name}", boxes, np.floating, (len(found), 4))
        require_array(f"`labels` of {name}", labels, np.integer, (len(found),))
        require((boxes[:, 2:] > boxes[:, :2]).all(), "`boxes` should be x0, y0, x1, y1, with area")
        require(np.isin(labels, range(len(CLASSES))).all(), "`labels` should index the classes")
        require((np.diff(found.scores) <= 0).all(), "detections should come strongest first")

    def shapes() -> None:
        for gray in (False, True):
            require_answer("a drawing", unseen_scene(gray))
        require(not np.isnan(fitted().detector.threshold), "`threshold` should not be NaN")

    def seed() -> None:
        _require_same_answer(
            "a second fit, on two threads, differs", answer(fit(2)), answer(fitted())
        )

    def empty() -> None:
        for name, scene in awkward_scenes().items():
            require_answer(name, scene)

    def batch() -> None:
        scenes = [unseen_scene(), Scene(draw(1, seed=1)[0]), unseen_scene()]
        alone = answer(fitted())
        together = Context(jobs=2).map(lambda scene: answer(fitted(), scene), scenes)
        _require_same_answer("an answer depends on other images", together[-1], alone)

    def saving() -> None:
        loaded = build()
        rules.reload(fitted().components(), loaded.components())
        loaded.check_arrays(len(CLASSES))
        _require_same_answer("a copy given only `arrays` differs", answer(loaded), answer(fitted()))
        same = loaded.detector.threshold == fitted().detector.threshold
        require(same, "a copy given only `arrays` has another `threshold`")

    def unchanged() -> None:
        scene = unseen_scene()
        answer(fitted(), scene)
        require_pixels_unchanged(scene)

    return {
        rules.SHAPES: shapes,
        rules.SEED: seed,
        rules.EMPTY: empty,
        rules.BATCH: batch,
        rules.SAVING: saving,
        rules.UNCHANGED: unchanged,
    }


def _require_same_answer(message: str, found: Answer, wanted: Answer) -> None:
    for name in ("scores", "boxes", "labels") if isinstance(wanted, Detections) else ("scores",):
        require_same(f"{message} in `{name}`", getattr(found, name), getattr(wanted, name))
