"""Classification: the only window is the image itself."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import Field

from shapeyard.answers import BACKGROUND, Classification
from shapeyard.component import Parameters
from shapeyard.context import Context
from shapeyard.examples import Examples, Task, TrainingSet
from shapeyard.interfaces import Detector, Learner
from shapeyard.scene import Scene

if TYPE_CHECKING:
    from shapeyard.pipeline import Pipeline


class WholeImage(Detector):
    """Gives each image a score for every class: one class against background, or many classes.

    If the data has background, or only one class, a threshold is chosen on held-out folds, and
    an image whose best score is under it is called background.
    """

    task: ClassVar[Task] = "classification"

    class Params(Parameters):
        boxes: bool = Field(
            False, description="Classify each annotated box, cut out, in place of its image"
        )
        mirror: bool = Field(False, description="Also train on left-right mirror images")
        recall: float = Field(
            0.95,
            gt=0,
            le=1,
            description="With one class and no background, the share of held-out images that "
            "the threshold accepts",
        )

    params: Params

    @property
    def crops(self) -> bool:
        return self.params.boxes

    @property
    def threshold(self) -> float:
        return float(self.arrays.get("threshold", (-np.inf,))[0])

    def fit(self, pipeline: Pipeline, training: TrainingSet, context: Context) -> None:
        views = 2 if self.params.mirror else 1
        if self.params.mirror:
            pairs = [view for image in training.images for view in (image, image.mirrored())]
            training = replace(training, images=pairs)
        pipeline.features.fit(training, context)
        examples = _describe_all(pipeline, training, views, context)
        pipeline.learner.fit(examples, context)
        if len(training.classes) == 1 or (examples.labels == BACKGROUND).any():
            self._choose_threshold(pipeline.learner, examples, context)

    def predict(self, pipeline: Pipeline, scene: Scene, context: Context) -> Classification:
        scores = pipeline.learner.score(_describe(pipeline, scene))
        return Classification(scores[0].astype(np.float64))

    def check_arrays(self, pipeline: Pipeline, classes: int) -> None:
        if "threshold" in self.arrays:
            self.expect("threshold", np.float64, (1,))

    def _choose_threshold(self, learner: Learner, examples: Examples, context: Context) -> None:
        is_object = examples.labels != BACKGROUND
        if examples.can_validate:
            best = np.empty(len(examples))
            for fold, twin in enumerate(learner.cross_fit(examples, context)):
                held_out = examples.folds == fold
                best[held_out] = twin.score(examples.rows[held_out]).max(axis=1)
        elif is_object.all():
            context.reporter.note("Too few images to choose a threshold: every image will pass.")
            return
        else:
            context.reporter.note(
                "Too few images to hold any out: the threshold comes from the training images."
            )
            best = learner.score(examples.rows).max(axis=1).astype(np.float64)
        if is_object.all():
            threshold = float(np.quantile(best, 1 - self.params.recall, method="lower"))
        else:
            threshold = _balanced_threshold(best[is_object], best[~is_object])
        self.arrays["threshold"] = np.array([threshold])


def _describe(pipeline: Pipeline, scene: Scene) -> np.ndarray:
    return pipeline.features.describe(pipeline.features.prepare(scene), scene.box)


def _describe_all(
    pipeline: Pipeline, training: TrainingSet, views: int, context: Context
) -> Examples:
    """A row an image. Each run of `views` images shares its pixels, which are then let go."""
    scenes = [image.scene for image in training.images]
    rows = np.empty((len(scenes), pipeline.features.width), np.float32)

    def release(index: int) -> None:
        first = index - index % views
        for scene in scenes[first : first + views]:
            scene.release()

    def describe(first: int) -> None:
        for index in range(first, first + views):
            rows[index] = _describe(pipeline, scenes[index])[0]
        release(first)

    def thumbnail(row: int, side: int) -> np.ndarray:
        picture = scenes[row].crop(scenes[row].box[0], side, side)
        release(row)
        return picture

    context.map(describe, range(0, len(scenes), views), "Describing images")
    return Examples(
        rows,
        training.labels,
        np.arange(len(scenes)) // views,
        training.folds(context),
        training.classes,
        "classification",
        thumbnail=thumbnail,
    )


def _balanced_threshold(objects: np.ndarray, background: np.ndarray) -> float:
    """The cut between two scores with the least sum of miss rate and false alarm rate."""
    levels = np.unique(np.concatenate([objects, background]))
    if len(levels) == 1:
        return float(levels[0])
    cuts = (levels[:-1] + levels[1:]) / 2
    missed = np.searchsorted(np.sort(objects), cuts) * len(background)
    rejected = np.searchsorted(np.sort(background), cuts) * len(objects)
    ties = np.flatnonzero(rejected - missed == (rejected - missed).max())
    return float(cuts[ties[len(ties) // 2]])
