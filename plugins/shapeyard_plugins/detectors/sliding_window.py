"""The multi-scale sliding window, trained with hard-negative mining."""

import math
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from shapeyard import boxes as geometry
from shapeyard.answers import BACKGROUND, Detections
from shapeyard.context import Context
from shapeyard.errors import ModelError
from shapeyard.examples import TrainingImage, TrainingSet
from shapeyard.grids import Grids
from shapeyard.interfaces import Learner
from shapeyard.pipeline import Pipeline
from shapeyard.scene import Scene
from shapeyard_plugins.detectors import labelling, lattice, peaks
from shapeyard_plugins.detectors.box_detector import BoxDetector, BoxParameters, merge_classes
from shapeyard_plugins.detectors.labelling import Described

LARGEST_AREA = 1.15
FEW_PIXELS = 36.0  # Smaller windows cost much and show little, so only training sizes go below.
MOST_POSITIVES = 4000
SLOW_SECONDS = 60


class SlidingWindow(BoxDetector):
    """Scores windows of a few shapes at every size and place, and keeps the distinct peaks."""

    class Params(BoxParameters):
        step: float = Field(
            0.05,
            ge=0.01,
            le=1,
            description="Step as a share of the window's diagonal, unless the descriptor sets one",
        )
        pixel_step: float | None = Field(
            None, ge=1, description="A fixed step in pixels, in place of `step`"
        )
        scale_step: float = Field(1.15, ge=1.02, le=4, description="Ratio between window sizes")
        smallest: float = Field(
            0.55, ge=0.05, le=10, description="Least size searched, over the least training size"
        )
        largest: float | None = Field(
            None,
            ge=1,
            description="Greatest size searched, over the greatest training size; else the image's",
        )
        overhang: float = Field(
            0.15, ge=0, lt=0.5, description="Share of a window's side that may lie past each edge"
        )
        shapes: int = Field(
            3, ge=1, le=8, description="Most aspect ratios; only as many as the boxes need are used"
        )
        positives: int = Field(
            4, ge=0, le=100, description="Most grid windows an object, besides its own box"
        )
        positive_iou: float = Field(0.7, gt=0, le=1, description="Least IoU of a positive window")
        negative_iou: float = Field(0.4, gt=0, le=1, description="A negative's IoU is below this")
        negatives: int = Field(4000, ge=1, description="Random negative windows to start from")
        mining_rounds: int = Field(2, ge=0, le=20, description="Rounds of hard-negative mining")
        mined: int = Field(2000, ge=1, description="Hard negatives added in a round")
        limit: int = Field(
            30, ge=1, le=100_000, description="Boxes a class, plus one for each 200 windows"
        )

    params: Params

    def grids(self, pipeline: Pipeline, scene: Scene) -> tuple[Grids, np.ndarray]:
        """The scene's windows, and (classes, grids) flags of where each class is looked for."""
        params = self.params
        image = (scene.width, scene.height)
        rows, searched = [], []
        for aspect, known in zip(
            self.arrays["aspects"].tolist(), self.arrays["sizes"], strict=True
        ):
            stretch = math.sqrt(aspect)
            ranges = [self._size_range(low, high, stretch, scene) for low, high in known.tolist()]
            size = min(least for least, _ in ranges)
            slack = math.sqrt(params.scale_step)
            while size <= max(most for _, most in ranges):
                window = (size * stretch, size / stretch)
                step = self._step(pipeline, *window)
                row = lattice.lay_grid(image, window, step, params.overhang)
                wanted = [least / slack <= size <= most for least, most in ranges]
                if row[6] * row[7] and any(wanted):
                    rows.append(row)
                    searched.append(wanted)
                size *= params.scale_step
        flags = np.array(searched, bool).reshape(len(rows), self.arrays["sizes"].shape[1])
        return Grids(np.array(rows, float).reshape(-1, 8)), np.ascontiguousarray(flags.T)

    def _step(self, pipeline: Pipeline, width: float, height: float) -> tuple[float, float]:
        params, stride = self.params, pipeline.features.stride
        if params.pixel_step is None and stride:
            return stride[0] * width, stride[1] * height
        step = params.pixel_step or params.step * math.hypot(width, height)
        return step, step

    def _size_range(
        self, least: float, most: float, stretch: float, scene: Scene
    ) -> tuple[float, float]:
        """The sizes to search for a class of these training sizes, with one window shape."""
        if not most:
            return math.inf, 0.0
        params, longer = self.params, max(stretch, 1 / stretch)
        asked_least, asked_most = scene.wanted
        if asked_least:
            least = asked_least / longer
        else:
            least = max(least * params.smallest, min(0.9 * least, FEW_PIXELS))
        if asked_most:
            most = asked_most / longer
            least = min(least, most)
        else:
            most = most * params.largest * params.scale_step if params.largest else math.inf
        least = max(least, lattice.LEAST_SIZE)
        return least, min(max(most, least), math.sqrt(LARGEST_AREA * scene.width * scene.height))

    def find(self, pipeline: Pipeline, scene: Scene, context: Context) -> Detections:
        return self._find(pipeline, pipeline.learner, scene, context)

    def _find(
        self, pipeline: Pipeline, learner: Learner, scene: Scene, context: Context
    ) -> Detections:
        prepared = pipeline.features.prepare(scene)
        return self._peaks(pipeline, learner, scene, prepared, context, final=True)

    def _peaks(
        self,
        pipeline: Pipeline,
        learner: Learner,
        scene: Scene,
        prepared: Any,
        context: Context,
        final: bool,
    ) -> Detections:
        """Distinct peaks: `final` ones for users, or the windows themselves for mining."""
        params = self.params
        grids, searched = self.grids(pipeline, scene)
        if not len(grids):
            return Detections()
        by_class = np.ascontiguousarray(pipeline.scan(prepared, grids, context, learner).T)
        limit = params.limit + grids.windows // 200
        parts = []
        for scores, flags, overlap in zip(by_class, searched, self.arrays["overlaps"], strict=True):
            boxes, heights = peaks.local_maxima(scores, grids.table, flags)
            if not final:
                kept = peaks.suppress(boxes, heights, 0.6, 1.0, 3 * limit)
                parts.append((boxes[kept], heights[kept]))
                continue
            kept = peaks.suppress(boxes, heights, overlap, params.containment, limit)
            boxes, heights = boxes[kept], heights[kept]
            if params.voting:
                boxes = peaks.vote(boxes, heights, scores, grids.table, flags, self.temperature)
            parts.append((geometry.clip(boxes, scene.width, scene.height), heights))
        return merge_classes(parts)

    def fit(self, pipeline: Pipeline, training: TrainingSet, context: Context) -> None:
        boxes, labels = training.boxes, training.labels
        self.arrays["aspects"] = aspects = lattice.learn_aspects(boxes, labels, self.params.shapes)
        self.arrays["sizes"] = lattice.learn_sizes(boxes, labels, aspects, len(training.classes))
        training = self.fit_features(pipeline, training, context)
        self._announce_cost(pipeline, training, context)
        parts = self._first_examples(pipeline, training, context)
        parts += self.describe_copies(pipeline, training, context, partial(self._scatter, pipeline))
        for _ in range(self.params.mining_rounds):
            draft = pipeline.learner.fresh()
            draft.fit(labelling.gather(parts, training, context, draft=True), context)
            parts += self._mine(pipeline, draft, training, parts, context)
        examples = labelling.gather(parts, training, context)
        del parts
        self.fit_learner(pipeline.learner, examples, context)

        def find(index: int, learner: Learner) -> Detections:
            return self._find(pipeline, learner, training.images[index].scene, context)

        self.fit_calibration(pipeline.learner, examples, training, context, find)

    def _announce_cost(self, pipeline: Pipeline, training: TrainingSet, context: Context) -> None:
        each = pipeline.features.cost() + pipeline.learner.cost(pipeline.features.width)
        sample = training.images[:: max(len(training.images) // 20, 1)]
        seconds = each * np.mean([self.grids(pipeline, image.scene)[0].windows for image in sample])
        scans = (self.params.mining_rounds + self.params.calibrate) * len(training.images)
        if seconds * scans > SLOW_SECONDS * context.jobs:
            context.reporter.note(
                f"This pairing is slow: expect about {seconds:.2g} s an image, and "
                f"{seconds * scans / context.jobs / 60:.0f} min of scanning in training. "
                "Under `cascade` it would score far fewer windows."
            )

    def _first_examples(
        self, pipeline: Pipeline, training: TrainingSet, context: Context
    ) -> list[Described]:
        """Windows on each object, and random ones elsewhere."""
        params, mirrored = self.params, bool(self.arrays["mirrored"])
        # Classes share the budget evenly, so that a common one cannot crowd out the rest.
        room = MOST_POSITIVES / len(training.classes) / (1 + mirrored)
        extras = np.clip(room // np.bincount(training.labels) - 1, 0, params.positives).astype(int)
        negatives = math.ceil(params.negatives / len(training.images))

        def sample(index: int, image: TrainingImage) -> list[Described]:
            grids = self.grids(pipeline, image.scene)[0]
            own, labels = self._positives(grids, image, extras)
            others = _random_windows(grids, 3 * negatives + 5, context.rng("negatives", index))
            others = others[labelling.is_background(others, image, params.negative_iou)][:negatives]
            labels = np.r_[labels, np.full(len(others), BACKGROUND)]
            part = (index, np.concatenate([own, others]), labels)
            prepared = pipeline.features.prepare(image.scene)
            both = mirrored & (labels != BACKGROUND)
            return labelling.describe_both_ways(pipeline.features, prepared, image, part, both)

        return [p for parts in training.map(sample, context, "Describing windows") for p in parts]

    def _scatter(
        self, pipeline: Pipeline, boxes: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """For each box, the nearest window of a grid that lies at random."""
        windows = lattice.reshape(boxes, self.arrays["aspects"])
        sides = geometry.sizes(windows)
        steps = np.array([self._step(pipeline, *window) for window in sides.tolist()])
        middles = geometry.centres(windows) + steps * rng.uniform(-0.5, 0.5, steps.shape)
        growth = self.params.scale_step ** rng.uniform(-0.5, 0.5, (len(boxes), 1))
        return geometry.from_centres(middles, sides * growth)

    def _positives(
        self, grids: Grids, image: TrainingImage, extras: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        windows, labels = [lattice.reshape(image.boxes, self.arrays["aspects"])], [image.labels]
        candidates = grids.boxes() if extras[image.labels].any() else geometry.no_boxes()
        for box, label in zip(image.boxes, image.labels, strict=True):
            if extras[label]:
                overlaps = geometry.iou(candidates, box[None])[:, 0]
                close = np.flatnonzero(overlaps >= self.params.positive_iou)
                best = close[np.argsort(-overlaps[close], kind="stable")[: extras[label]]]
                windows.append(candidates[best])
                labels.append(np.full(len(best), label))
        return np.concatenate(windows), np.concatenate(labels)

    def _mine(
        self,
        pipeline: Pipeline,
        learner: Learner,
        training: TrainingSet,
        known: list[Described],
        context: Context,
    ) -> list[Described]:
        """The strongest false peaks that are not yet among the examples."""
        params = self.params
        each = math.ceil(2 * params.mined / len(training.images))
        seen = {(part.image, window.tobytes()) for part in known for window in part.windows}

        def mine(index: int, image: TrainingImage) -> tuple[Described, np.ndarray]:
            prepared = pipeline.features.prepare(image.scene)
            found = self._peaks(pipeline, learner, image.scene, prepared, context, final=False)
            found = found[labelling.is_background(found.boxes, image, params.negative_iou)]
            new = np.array([(index, box.tobytes()) not in seen for box in found.boxes], bool)
            found = found[new][:each]
            rows = pipeline.features.describe(prepared, found.boxes)
            return Described(
                index, found.boxes, np.full(len(found), BACKGROUND), rows
            ), found.scores

        mined = training.map(mine, context, "Mining hard negatives")
        ranked = np.sort(np.concatenate([scores for _, scores in mined]))[-params.mined :]
        return [part[scores >= ranked[0]] for part, scores in mined if len(scores)]

    def check_arrays(self, pipeline: Pipeline, classes: int) -> None:
        super().check_arrays(pipeline, classes)
        aspects = self.expect("aspects", np.float64, (None,), 1e-5, 1e5)
        if not 1 <= len(aspects) <= self.params.shapes:
            raise ModelError(f"the array 'aspects' has {len(aspects)} entries")
        self.expect("sizes", np.float64, (len(aspects), classes, 2), 0, 1e6)


def _random_windows(grids: Grids, count: int, rng: np.random.Generator) -> np.ndarray:
    """Windows drawn so that large sizes, which have few, are not swamped by small ones."""
    if not len(grids):
        return geometry.no_boxes()
    counts = np.diff(grids.starts)
    chosen = rng.choice(len(grids), count, p=np.sqrt(counts) / np.sqrt(counts).sum())
    numbers = grids.starts[chosen] + rng.integers(counts[chosen])
    return grids.boxes(rng.permutation(np.unique(numbers)))
