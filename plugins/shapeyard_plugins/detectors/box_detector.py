"""What `sliding-window` and `cascade` share: mirroring, suppression and calibrated scores."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from shapeyard import boxes as geometry
from shapeyard.answers import BACKGROUND, Detections
from shapeyard.component import Parameters
from shapeyard.context import Context
from shapeyard.examples import FOLDS, Examples, TrainingImage, TrainingSet
from shapeyard.interfaces import Detector, Learner
from shapeyard.pipeline import Pipeline
from shapeyard.scene import Scene
from shapeyard_plugins.detectors.calibration import calibrated, fit_calibration
from shapeyard_plugins.detectors.distortion import distorted
from shapeyard_plugins.detectors.labelling import Described, face_either_way
from shapeyard_plugins.detectors.tight_crops import surround_tight_crops

CALIBRATION_IMAGES = 400
MOST_FROM_COPIES = 2400
WINDOWS_A_COPY = 3


class BoxParameters(Parameters):
    overlap: float = Field(
        0.3,
        gt=0,
        le=1,
        description="IoU with a stronger box that drops a box; raised for classes that crowd",
    )
    voting: float = Field(
        0.1,
        ge=0,
        le=10,
        description="Softness of box averaging, over the positives' lead in score; 0 is off",
    )
    containment: float = Field(
        0.8, gt=0, le=1, description="Share of the smaller of two boxes at which the weaker goes"
    )
    mirror: bool | Literal["auto"] = Field(
        "auto", description="Also train on mirror images; `auto` decides by validation"
    )
    copies: int = Field(
        0, ge=0, le=50, description="Resized, stretched and turned copies of each object's image"
    )
    surround_crops: bool = Field(
        True, description="Give training images that are just the object a backdrop"
    )
    calibrate: bool = Field(
        True, description="Turn scores into chances, and choose a threshold, on held-out images"
    )


class BoxDetector(Detector):
    """A detector whose subclass finds boxes with raw scores."""

    params: BoxParameters

    @abstractmethod
    def find(self, pipeline: Pipeline, scene: Scene, context: Context) -> Detections:
        """Distinct boxes within the image, with the learner's own scores, strongest first."""

    @property
    def threshold(self) -> float:
        return float(self.arrays["threshold"]) if self.params.calibrate else -np.inf

    @property
    def temperature(self) -> float:
        return self.params.voting * float(self.arrays["lead"])

    def predict(self, pipeline: Pipeline, scene: Scene, context: Context) -> Detections:
        if _is_blank(scene.pixels):
            return Detections()
        found = self.find(pipeline, scene, context)
        return calibrated(found, self.arrays["calibration"]) if self.params.calibrate else found

    def check_arrays(self, pipeline: Pipeline, classes: int) -> None:
        self.expect("mirrored", np.bool_, ())
        self.expect("overlaps", np.float64, (classes,), 0, 1)
        self.expect("lead", np.float64, (), 1e-9)
        if self.params.calibrate:
            self.expect("calibration", np.float64, (classes, 2))
            self.expect("threshold", np.float64, (), 0, 1)

    def fit_features(
        self, pipeline: Pipeline, training: TrainingSet, context: Context
    ) -> TrainingSet:
        """Fit the features, decide on mirroring, and return the images to go on with."""
        pipeline.features.fit(training, context)
        self.arrays["overlaps"] = np.maximum(_crowding(training), self.params.overlap)
        mirror = self.params.mirror
        if mirror == "auto":
            mirror = face_either_way(pipeline.features, training, context)
        self.arrays["mirrored"] = np.array(mirror)
        return surround_tight_crops(training, context) if self.params.surround_crops else training

    def describe_copies(
        self,
        pipeline: Pipeline,
        training: TrainingSet,
        context: Context,
        scatter: Callable[[np.ndarray, np.random.Generator], np.ndarray],
    ) -> list[Described]:
        """Positives from distorted copies of the images. `scatter` turns true boxes into windows
        as far off as those that the learner will meet. Many objects need fewer copies."""
        features, mirrored = pipeline.features, bool(self.arrays["mirrored"])
        wanted = MOST_FROM_COPIES / len(training.classes) / WINDOWS_A_COPY
        copies = np.minimum(wanted / np.bincount(training.labels), self.params.copies)

        def describe(index: int, image: TrainingImage) -> list[Described]:
            rng, parts = context.rng("copies", index), []
            counts = np.floor(copies[image.labels] + rng.random()).astype(int)
            for number in range(most := counts.max(initial=0)):
                copy = distorted(image, number, most, rng)
                copy = copy.mirrored() if mirrored and rng.random() < 0.5 else copy
                objects = np.flatnonzero(counts > number).repeat(WINDOWS_A_COPY)
                windows = scatter(copy.boxes[objects], rng)
                rows = features.describe(features.prepare(copy.scene), windows)
                parts.append(Described(index, image.boxes[objects], image.labels[objects], rows))
            return parts

        if not self.params.copies:
            return []
        return [p for parts in training.map(describe, context, "Describing copies") for p in parts]

    def fit_learner(self, learner: Learner, examples: Examples, context: Context) -> None:
        """Fit it, and measure how far positives score above negatives: the unit of `voting`."""
        learner.fit(examples, context)
        rng, background = context.rng("lead"), examples.labels == BACKGROUND
        samples = (
            rng.permutation(np.flatnonzero(kind))[:300] for kind in (~background, background)
        )
        objects, others = (learner.score(examples.rows[s]).max(axis=1).mean() for s in samples)
        self.arrays["lead"] = np.array(max(float(objects - others), 1e-6))

    def fit_calibration(
        self,
        learner: Learner,
        examples: Examples,
        training: TrainingSet,
        context: Context,
        find: Callable[[int, Learner], Detections],
    ) -> None:
        """Calibrate on what `find(image index, learner)` gives with learners that never saw it."""
        if not self.params.calibrate:
            return
        twins = learner.cross_fit(examples, context) if examples.can_validate else [learner] * FOLDS
        folds = training.folds(context)
        chosen = _sample_with_every_class(training, context)

        def held_out(index: int, _: TrainingImage) -> Detections | None:
            return find(index, twins[folds[index]]) if index in chosen else None

        results = training.map(held_out, context, "Calibrating")
        found = [result for result in results if result is not None]
        images = [training.images[index] for index in sorted(chosen)]
        self.arrays |= fit_calibration(found, images, len(training.classes))


def _crowding(training: TrainingSet) -> np.ndarray:
    """For each class, an IoU with a neighbour of that class that few of its objects pass."""
    closest = []
    for image in training.images:
        overlaps = geometry.iou(image.boxes, image.boxes) * (image.labels[:, None] == image.labels)
        closest.append(np.triu(overlaps, 1).max(axis=1, initial=0))
    worst = np.concatenate(closest)
    usual = [np.percentile(worst[training.labels == c], 98) for c in range(len(training.classes))]
    return np.minimum(np.array(usual) + 0.05, 0.6)


def _sample_with_every_class(training: TrainingSet, context: Context) -> set[int]:
    order = context.rng("calibration").permutation(len(training.images)).tolist()
    chosen = set(order[:CALIBRATION_IMAGES])
    for label in range(len(training.classes)):
        chosen.update([index for index in order if label in training.images[index].labels][:20])
    return chosen


def _is_blank(pixels: np.ndarray) -> bool:
    # The middle row settles it for nearly every photograph.
    return all((part == pixels[0, 0]).all() for part in (pixels[len(pixels) // 2], pixels))


def merge_classes(parts: Sequence[tuple[np.ndarray, np.ndarray]]) -> Detections:
    """Each class's boxes and scores, as one list with the strongest first."""
    if len(parts) == 1:
        return Detections(*parts[0], np.zeros(len(parts[0][1]), np.int64))
    boxes, scores = (np.concatenate(column) for column in zip(*parts, strict=True))
    labels = np.repeat(np.arange(len(parts)), [len(part[1]) for part in parts])
    return Detections(boxes, scores, labels)[np.argsort(-scores, kind="stable")]
