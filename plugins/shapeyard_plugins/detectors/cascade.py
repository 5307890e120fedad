"""A cascade: one pipeline proposes boxes, others move them, and the last scores them."""

import math

import numpy as np
from pydantic import Field

from shapeyard import boxes as geometry
from shapeyard.answers import BACKGROUND, Detections
from shapeyard.component import Stage
from shapeyard.context import Context
from shapeyard.examples import TrainingImage, TrainingSet
from shapeyard.interfaces import Learner, Regressor
from shapeyard.pipeline import Pipeline
from shapeyard.scene import Scene
from shapeyard_plugins.detectors import labelling, peaks, refinement
from shapeyard_plugins.detectors.box_detector import BoxDetector, BoxParameters, merge_classes
from shapeyard_plugins.detectors.calibration import hits
from shapeyard_plugins.detectors.labelling import Described

REFINED_ERROR = 0.06  # About how far off a refined box's edge is, as a share of its side.

_PROPOSE = {
    "descriptor": "hog",
    "learner": "linear",
    "detector": {
        "name": "sliding-window",
        "overlap": 0.5,
        "containment": 1.0,
        "calibrate": False,
        "limit": 60,
    },
}
_REFINE = {"descriptor": "hog", "learner": "linear"}


class Cascade(BoxDetector):
    """The pipeline's own features and learner score the few boxes that earlier stages hand on."""

    class Params(BoxParameters):
        propose: Stage = Field(Stage(_PROPOSE), description="A detector's pipeline that proposes")
        refine: tuple[Stage, ...] = Field(
            (Stage(_REFINE),),
            max_length=8,
            description="Features and a regressing learner for each step that moves the boxes",
        )
        proposals: int = Field(
            20,
            ge=1,
            le=10_000,
            description="Boxes a class to hand on, plus two for each one that looks like an object",
        )
        positives: int = Field(
            6, ge=0, le=100, description="Most boxes an object to train on, besides its own"
        )
        positive_iou: float = Field(0.7, gt=0, le=1, description="Least IoU of a positive box")
        negative_iou: float = Field(0.45, gt=0, le=1, description="A negative's IoU is below this")
        examples: int = Field(
            6000,
            ge=10,
            description="About how many boxes a stage trains on, for each of up to three classes",
        )

    params: Params

    @property
    def _proposer(self) -> Pipeline:
        return self.stages["propose"]

    @property
    def _refiners(self) -> list[Pipeline]:
        return [self.stages[f"refine.{index}"] for index in range(len(self.params.refine))]

    def _budget(self, training: TrainingSet) -> int:
        return self.params.examples * min(len(training.classes), 3)

    def refusal(self, pipeline: Pipeline) -> str | None:
        if not self._proposer.config.detector or self._proposer.detector.task != "detection":
            return "`propose` needs a detector that finds boxes, such as sliding-window"
        for index, stage in enumerate(self._refiners):
            if stage.config.detector:
                return f"`refine.{index}` only moves boxes, so it takes no detector"
            if not isinstance(stage.learner, Regressor):
                name = stage.config.learner.entry.name
                return (
                    f"`refine.{index}` needs a learner that regresses, such as linear, not {name}"
                )
        return None

    def _propose(self, scene: Scene, context: Context) -> Detections:
        found = self._proposer.detector.predict(self._proposer, scene, context)
        assert isinstance(found, Detections)
        return found

    def _shortlist(self, found: Detections, generosity: int = 1) -> Detections:
        """Each class's strongest proposals; a crowded image gets more."""
        chosen = np.zeros(len(found), bool)
        for label, likely in enumerate(self.arrays["likely"].tolist()):
            own = np.flatnonzero(found.labels == label)
            extra = 2 * np.count_nonzero(found.scores[own] >= likely)
            chosen[own[: generosity * self.params.proposals + extra]] = True
        return found[chosen]

    def find(self, pipeline: Pipeline, scene: Scene, context: Context) -> Detections:
        found = self._shortlist(self._propose(scene, context))
        for stage in self._refiners if len(found) else ():
            found = refinement.refine(stage, scene, found)
        found = _of_wanted_size(found, scene)
        if not len(found):
            return found
        rows = pipeline.features.describe(pipeline.features.prepare(scene), found.boxes)
        return self._rescore(pipeline.learner, found, rows)

    def _rescore(self, learner: Learner, found: Detections, rows: np.ndarray) -> Detections:
        params, scores = self.params, learner.score(rows).astype(np.float64)
        parts = []
        for label, overlap in enumerate(self.arrays["overlaps"]):
            own = found.labels == label
            boxes, heights = found.boxes[own], scores[own, label]
            kept = peaks.suppress(boxes, heights, overlap, params.containment, len(boxes))
            if params.voting:
                parts.append(
                    (peaks.vote_among(boxes, heights, kept, self.temperature), heights[kept])
                )
            else:
                parts.append((boxes[kept], heights[kept]))
        return merge_classes(parts)

    def fit(self, pipeline: Pipeline, training: TrainingSet, context: Context) -> None:
        budget, original = self._budget(training), training
        training = self.fit_features(pipeline, training, context)
        self._proposer.detector.fit(self._proposer, training, context)
        found = training.map(lambda _, i: self._propose(i.scene, context), context, "Proposing")
        self.arrays["likely"] = _likely_scores(found, training)
        # Training images are easier for the proposer than new ones, so look further down its list.
        found = [self._shortlist(proposals, generosity=2) for proposals in found]
        mirrored = bool(self.arrays["mirrored"])
        for number, stage in enumerate(self._refiners):
            stage.features.fit(original, context)
            refinement.fit(stage, training, found, number, mirrored, budget, context)
            found = _refine_all(stage, training, found, context)
        parts = self._examples(pipeline, training, found, context)
        parts += self.describe_copies(pipeline, training, context, _scatter)
        examples = labelling.gather(parts, training, context)
        del parts
        self.fit_learner(pipeline.learner, examples, context)

        def find(index: int, learner: Learner) -> Detections:
            shortlist = self._shortlist(found[index])
            prepared = pipeline.features.prepare(training.images[index].scene)
            rows = pipeline.features.describe(prepared, shortlist.boxes)
            return self._rescore(learner, shortlist, rows)

        self.fit_calibration(pipeline.learner, examples, training, context, find)

    def _examples(
        self, pipeline: Pipeline, training: TrainingSet, found: list[Detections], context: Context
    ) -> list[Described]:
        params, mirrored = self.params, bool(self.arrays["mirrored"])
        budget = self._budget(training)
        room = budget / 3 / len(training.classes) / (1 + mirrored)
        quotas = np.minimum(room / np.bincount(training.labels), params.positives + 1)
        negatives = math.ceil(budget * 2 / 3 / len(training.images))

        def sample(index: int, image: TrainingImage) -> list[Described]:
            rng = context.rng("rescoring", index)
            own, objects = refinement.boxes_near_objects(
                found[index].boxes,
                image,
                quotas,
                params.positive_iou,
                REFINED_ERROR,
                rng,
                own_first=True,
            )
            others = self._negatives(found[index].boxes, image, negatives, rng)
            labels = np.r_[image.labels[objects], np.full(len(others), BACKGROUND)]
            part = (index, np.concatenate([own, others]), labels)
            prepared = pipeline.features.prepare(image.scene)
            both = mirrored & (labels != BACKGROUND)
            return labelling.describe_both_ways(pipeline.features, prepared, image, part, both)

        return [p for parts in training.map(sample, context, "Describing boxes") for p in parts]

    def _negatives(
        self, proposed: np.ndarray, image: TrainingImage, count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """The strongest distinct false proposals, then near misses if those are too few."""
        misses = refinement.jitter(np.repeat(image.boxes, 4, axis=0), 0.35, image.scene, rng)
        boxes = np.concatenate([proposed, rng.permutation(misses)])
        boxes = boxes[labelling.is_background(boxes, image, self.params.negative_iou)]
        return boxes[peaks.suppress(boxes, -np.arange(len(boxes), dtype=float), 0.8, 1.0, count)]

    def check_arrays(self, pipeline: Pipeline, classes: int) -> None:
        super().check_arrays(pipeline, classes)
        self.expect("likely", np.float64, (classes,))
        self._proposer.check_arrays(classes)
        for stage in self._refiners:
            stage.check_arrays(classes, targets=4)


def _of_wanted_size(found: Detections, scene: Scene) -> Detections:
    """Refining can carry a box far from the sizes that were searched."""
    least, most = scene.wanted
    longer, slack = geometry.sizes(found.boxes).max(axis=1), 1 + 2 * REFINED_ERROR
    return found[(longer * slack >= (least or 0)) & (longer / slack <= (most or math.inf))]


def _scatter(boxes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    errors = rng.uniform(-REFINED_ERROR, REFINED_ERROR, boxes.shape)
    return boxes + errors * np.tile(geometry.sizes(boxes), 2)


def _refine_all(
    stage: Pipeline, training: TrainingSet, found: list[Detections], context: Context
) -> list[Detections]:
    def refine(index: int, image: TrainingImage) -> Detections:
        return refinement.refine(stage, image.scene, found[index])

    return training.map(refine, context, "Refining boxes")


def _likely_scores(found: list[Detections], training: TrainingSet) -> np.ndarray:
    """For each class, a proposal score that four in five of its training objects reach."""
    right = [one[hits(one, image)] for one, image in zip(found, training.images, strict=True)]
    scores = np.concatenate([one.scores for one in right])
    labels = np.concatenate([one.labels for one in right])
    never = np.finfo(np.float64).max
    return np.array(
        [
            np.percentile(scores[labels == label], 20) if label in labels else never
            for label in range(len(training.classes))
        ]
    )
