"""The `radial` codebook (Chia et al. 2010, section 3 and eq. 5 and 6)."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Literal

import numpy as np
from pydantic import Field

from shapeyard import boxes as geometry
from shapeyard.component import Parameters
from shapeyard.context import Context
from shapeyard.evidence import Evidence, Panel
from shapeyard.grids import Grids
from shapeyard.interfaces import Codebook
from shapeyard.local import LocalFeatures, Observed
from shapeyard_plugins.xcc import radial_pictures as pictures
from shapeyard_plugins.xcc.radial_contrast import most_telling, trial_windows
from shapeyard_plugins.xcc.responses import Index, Words, respond, tabulate
from shapeyard_plugins.xcc.words import Clustering, joined, rank_radially

_LEAST_SIDE = 1e-3
_MOST_DRAWN_CLASSES = 6


class Radial(Codebook):
    """Words that have an appearance and a place around the object's centre.

    A column is 3 - R for one word, where R is its response, 0 to 2; and 0 where nothing matches.
    Lengths are fractions of the box's diagonal.
    """

    class Params(Parameters):
        size: int = Field(500, ge=1, le=100_000, description="The most words for each class")
        sectors: int = Field(30, ge=1, le=360, description="Sectors around the object's centre")
        per_sector: int = Field(60, ge=1, description="Candidates collected from each sector")
        choice: Literal["contrast", "score"] = Field(
            "contrast",
            description="Keep the collected words that best tell objects from other windows, "
            "or those with the best three-term score",
        )
        likeness: float = Field(
            0.7, gt=0, le=1, description="Under contrast, skip words that correlate more than this"
        )
        tightness: float = Field(
            0.2, gt=0, le=1, description="Clusters split while looser than this share of the range"
        )
        min_cluster: int = Field(200, ge=1, description="A cluster no larger is never split")
        bandwidth: float = Field(0.06, ge=0.005, le=2, description="Mean-shift radius, diagonals")
        widen_allowance: float = Field(1.0, ge=0.1, le=10, description="Multiplies allowances")
        widen_window: float = Field(1.5, ge=0.1, le=20, description="Multiplies windows' radii")
        frame: Literal["box", "diagonal"] = Field(
            "box", description="Places stretch with the box's two sides, or with its diagonal"
        )
        max_features: int = Field(
            400_000, ge=100, description="The most features clustered for each class"
        )

    params: Params

    def fit(self, images: Sequence[Observed], classes: tuple[str, ...], context: Context) -> None:
        parts, shapes = [], []
        for label, name in enumerate(classes):
            boxes = np.concatenate([image.boxes[image.labels == label] for image in images])
            sides = _sides(boxes)
            shape = np.exp(np.log(sides).mean(axis=0)) if len(boxes) else np.ones(2)
            shapes.append(shape / np.hypot(*shape))
            parts.append(self._learn(images, label, shapes[-1], context))
            if not len(parts[-1].types):
                context.reporter.note(f"No features lie inside the boxes of {name!r}.")
        self.arrays = {
            **joined(parts)._asdict(),
            "labels": np.repeat(
                np.arange(len(parts), dtype=np.int32), [len(p.types) for p in parts]
            ),
            "shapes": np.array(shapes, np.float32),
        }

    @property
    def words(self) -> Words:
        return Words(*(self.arrays[name] for name in Words._fields))

    @property
    def width(self) -> int:
        # With no words there is one empty column, as learners need something to fit.
        return max(len(self.arrays["types"]), 1)

    def prepare(self, features: LocalFeatures) -> Index:
        return Index.of(features, self.descriptor.metric)

    def describe(self, prepared: Index, boxes: np.ndarray) -> np.ndarray:
        return self._rows(self.words, prepared, _one_each(boxes))

    def describe_grids(self, prepared: Index, grids: Grids) -> np.ndarray:
        return self._rows(self.words, prepared, grids)

    def cost(self) -> float:
        return 2e-9 * self.params.size

    def panels(self, prepared: Index, evidence: Evidence) -> list[Panel]:
        labels, shapes = self.arrays["labels"], self.arrays["shapes"]
        shown = list(dict.fromkeys(evidence.labels.tolist())) or range(len(shapes))
        panels = []
        for label in shown[:_MOST_DRAWN_CLASSES]:
            words = self.words.take(labels == label)
            places = words.offsets * self._frames(shapes[[label]])
            draw = partial(
                pictures.draw_codebook,
                descriptor=self.descriptor,
                words=LocalFeatures(places.astype(np.float32), words.types, words.values),
                shape=shapes[label],
            )
            panels.append(Panel(f"{evidence.classes[label]}: {len(places)} words", draw))
        if len(evidence.boxes):
            draw = partial(
                pictures.draw_votes,
                descriptor=self.descriptor,
                boxes=evidence.boxes,
                voters=[self._voters(prepared, evidence, n) for n in range(len(evidence.boxes))],
            )
            panels.append(Panel("Words that voted for the detections", draw, evidence.scene))
        return panels

    def check_arrays(self) -> None:
        metric = self.descriptor.metric
        count = len(self.expect("types", np.int32, (None,), 0, metric.types - 1))
        classes = len(self.expect("shapes", np.float32, (None, 2), 0, 1))
        self.expect("labels", np.int32, (count,), 0, classes - 1)
        self.expect("values", np.float32, (count, metric.columns))
        self.expect("allowances", np.float32, (count,), 1e-12)
        self.expect("offsets", np.float32, (count, 2), -2, 2)
        self.expect("radii", np.float32, (count,), 1e-6, 100)

    @cached_property
    def _terms(self) -> np.ndarray:
        return tabulate(self.descriptor.metric)

    def _frames(self, sides: np.ndarray) -> np.ndarray:
        """(N, 2): the lengths that offsets are fractions of; for a square, its diagonal."""
        if self.params.frame == "box":
            return sides * np.sqrt(2)
        return np.hypot(sides[:, :1], sides[:, 1:]).repeat(2, axis=1)

    def _rows(self, words: Words, index: Index, grids: Grids) -> np.ndarray:
        if not len(words.types):
            return np.zeros((grids.windows, 1), np.float32)
        table = grids.table
        sides = np.maximum(table[:, 2:4], _LEAST_SIDE)
        lattices = np.empty((len(table), 9), np.float32)
        lattices[:, :2] = table[:, :2] + table[:, 2:4] / 2
        lattices[:, 2:4] = np.where(table[:, 6:] > 1, table[:, 4:6], 1)
        lattices[:, 4:6] = table[:, 6:]
        lattices[:, 6] = np.hypot(*sides.T)
        lattices[:, 7:] = self._frames(sides)
        out = np.empty((len(words.types), grids.windows), np.float32)
        respond(self._terms, words, index, lattices, out)
        return out.T

    def _learn(
        self, images: Sequence[Observed], label: int, shape: np.ndarray, context: Context
    ) -> Words:
        """One class's words, best first."""
        params = self.params
        features, boxes = self._normalised(images, label, context)
        if not len(features):
            none = np.zeros(0, np.float32)
            return Words(features.types, features.values, none, features.positions, none)
        clustering = Clustering(
            features,
            boxes,
            self.descriptor.metric,
            params.tightness,
            params.min_cluster,
            params.bandwidth,
        )
        candidates = clustering.candidates(context)
        words = candidates.words.take(rank_radially(candidates, params.sectors, params.per_sector))
        words = words._replace(
            allowances=words.allowances * np.float32(params.widen_allowance),
            radii=words.radii * np.float32(params.widen_window),
        )
        if params.choice == "score" or len(words.types) <= params.size:
            return words.take(np.arange(len(words.types))[: params.size])

        def describe(trial: tuple[LocalFeatures, np.ndarray, np.ndarray]) -> np.ndarray:
            return self._rows(words, self.prepare(trial[0]), _one_each(trial[1]))

        trials = trial_windows(images, label, context.rng("trial windows", label))
        rows = np.concatenate(context.map(describe, trials, "Choosing words"))
        is_object = np.concatenate([trial[2] for trial in trials])
        return words.take(most_telling(rows, is_object, params.size, params.likeness))

    def _normalised(
        self, images: Sequence[Observed], label: int, context: Context
    ) -> tuple[LocalFeatures, np.ndarray]:
        """The features in a class's boxes, by eq. 3 and shuffled; and the box that each was in."""
        metric = self.descriptor.metric
        objects = [(im.features, box) for im in images for box in im.boxes[im.labels == label]]
        quota = -(-self.params.max_features // max(len(objects), 1))

        def normalise(number: int) -> LocalFeatures:
            features, box = objects[number]
            x, y = features.positions.T
            inside = np.flatnonzero((x >= box[0]) & (x <= box[2]) & (y >= box[1]) & (y <= box[3]))
            if len(inside) > quota:
                inside = context.rng("quota", number).choice(inside, quota, replace=False)
            sides, own = _sides(box[None]), features[inside]
            places = (own.positions - geometry.centres(box[None])) / self._frames(sides)
            values = metric.rescaled(own, 1 / np.hypot(*sides[0])).values
            return LocalFeatures(places.astype(np.float32), own.types, values)

        parts = [images[0].features[:0], *context.map(normalise, range(len(objects)))]
        boxes = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        order = context.rng("features", label).permutation(len(boxes))
        columns = zip(*((part.positions, part.types, part.values) for part in parts), strict=True)
        return LocalFeatures(*(np.concatenate(c).take(order, axis=0) for c in columns)), boxes[
            order
        ]

    def _voters(
        self, index: Index, evidence: Evidence, number: int
    ) -> tuple[LocalFeatures, np.ndarray]:
        """The words that raised a detection's score, at their matched places; and by how much."""
        count, box = len(self.words.types), evidence.boxes[[number]]
        row = evidence.rows[number, :count]
        shares = row if evidence.shares is None else evidence.shares[number, :count]
        voting = (row > 0) & (shares > 0)
        words, sides = self.words.take(voting), _sides(box)
        places = geometry.centres(box) + words.offsets * self._frames(sides)
        scale = float(np.hypot(*sides[0]))
        return pictures.matched(self.descriptor.metric, words, index, places, scale), shares[voting]


def _sides(boxes: np.ndarray) -> np.ndarray:
    return np.maximum(geometry.sizes(boxes), _LEAST_SIDE)


def _one_each(boxes: np.ndarray) -> Grids:
    """Each box as a grid of one window."""
    return Grids(np.hstack([boxes[:, :2], geometry.sizes(boxes), np.ones((len(boxes), 4))]))
