"""A pipeline's feature sources, joined into one row a window."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from shapeyard.boxes import diagonals
from shapeyard.context import Arrays, Context
from shapeyard.evidence import Evidence, Panel
from shapeyard.examples import TrainingImage, TrainingSet
from shapeyard.grids import Grids
from shapeyard.interfaces import Codebook, LocalDescriptor, WindowDescriptor
from shapeyard.local import LocalFeatures, Observed
from shapeyard.scene import Scene


def local_features(descriptor: LocalDescriptor, scene: Scene) -> LocalFeatures:
    """A scene's features, extracted once however many stages or runs ask."""

    def as_arrays() -> Arrays:
        return dict(vars(descriptor.extract(scene)))

    def extract() -> LocalFeatures:
        if scene.cache is None:
            return descriptor.extract(scene)
        return LocalFeatures(**scene.cache.fetch(descriptor, scene.pixels, as_arrays))

    return scene.keep((type(descriptor), repr(descriptor.params)), extract)


class _Octaves(dict[int, Any]):
    """What a codebook prepares from each octave of one scene, on first use."""

    def __init__(self, codebook: Codebook, scene: Scene) -> None:
        self.codebook, self.scene = codebook, scene

    def __missing__(self, octave: int) -> Any:
        features = local_features(self.codebook.descriptor, self.scene.octave(octave))
        self[octave] = self.codebook.prepare(features)
        return self[octave]


class Encoded(WindowDescriptor):
    """A local descriptor and its codebook, seen as one window descriptor."""

    def __init__(self, descriptor: LocalDescriptor, codebook: Codebook) -> None:
        super().__init__()
        self.descriptor, self.codebook = descriptor, codebook
        codebook.descriptor = descriptor

    def _octaves(self, lengths: np.ndarray) -> np.ndarray:
        return np.ceil(np.log2(np.maximum(lengths / self.descriptor.reach, 1))).astype(int)

    def fit(self, training: TrainingSet, context: Context) -> None:
        def observe(_: int, image: TrainingImage) -> list[Observed]:
            octaves = self._octaves(diagonals(image.boxes))
            return [
                Observed(
                    local_features(self.descriptor, image.scene.octave(octave)),
                    image.boxes[octaves == octave] * 0.5**octave,
                    image.labels[octaves == octave],
                )
                for octave in np.unique(octaves).tolist() or [0]
            ]

        most = self.codebook.most_images
        if most is not None and len(training.images) > most:
            shuffled = [
                training.images[i] for i in context.rng("words").permutation(len(training.images))
            ]
            chosen = sorted(shuffled, key=lambda image: not len(image.boxes))[:most]
            training = TrainingSet(chosen, training.classes, training.task)
        observed = training.map(observe, context, "Extracting features")
        self.codebook.fit([one for image in observed for one in image], training.classes, context)

    @property
    def width(self) -> int:
        return self.codebook.width

    def prepare(self, scene: Scene) -> _Octaves:
        return _Octaves(self.codebook, scene)

    def describe(self, prepared: _Octaves, boxes: np.ndarray) -> np.ndarray:
        octaves = self._octaves(diagonals(boxes))
        rows = np.empty((len(boxes), self.width), np.float32)
        for octave in set(octaves.tolist()):
            chosen = octaves == octave
            rows[chosen] = self.codebook.describe(prepared[octave], boxes[chosen] * 0.5**octave)
        return rows

    def _runs(self, grids: Grids) -> list[tuple[int, Grids]]:
        """Neighbouring grids of one octave, in that octave's pixels."""
        octaves = self._octaves(np.hypot(grids.table[:, 2], grids.table[:, 3]))
        if not octaves.any():
            return [(0, grids)]
        table = grids.table.copy()
        table[:, :6] *= 0.5 ** octaves[:, None]
        cuts = np.flatnonzero(np.diff(octaves)) + 1
        firsts = octaves[np.r_[0, cuts]].tolist()
        return list(zip(firsts, map(Grids, np.split(table, cuts)), strict=True))

    def describe_grids(self, prepared: _Octaves, grids: Grids) -> np.ndarray:
        parts = [self.codebook.describe_grids(prepared[o], run) for o, run in self._runs(grids)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def correlate(self, prepared: _Octaves, grids: Grids, weights: np.ndarray) -> np.ndarray | None:
        parts = []
        for octave, run in self._runs(grids):
            part = self.codebook.correlate(prepared[octave], run, weights)
            if part is None:
                return None
            parts.append(part)
        return np.concatenate(parts)

    def stride(self) -> tuple[float, float] | None:
        return self.codebook.stride()

    def cost(self) -> float:
        return self.codebook.cost()

    def panels(self, prepared: _Octaves, evidence: Evidence) -> list[Panel]:
        octaves = self._octaves(diagonals(evidence.boxes))
        panels: dict[tuple[str, int], Panel] = {}
        for octave in sorted(set(octaves.tolist())) or [0]:
            scene = evidence.scene.octave(octave)
            part = evidence[octaves == octave]
            part = replace(part, scene=scene, boxes=part.boxes * 0.5**octave)
            for panel in self.descriptor.panels(scene) + self.codebook.panels(
                prepared[octave], part
            ):
                panels[panel.title, octave if panel.backdrop else 0] = panel
        return list(panels.values())


class Features:
    """Several window descriptors side by side. The methods are those of `WindowDescriptor`."""

    def __init__(self, sources: Sequence[WindowDescriptor]) -> None:
        self.sources = sources

    def fit(self, training: TrainingSet, context: Context) -> None:
        for source in self.sources:
            source.fit(training, context)

    @cached_property
    def columns(self) -> list[slice]:
        """Each source's part of a row, once fitted."""
        ends = np.cumsum([source.width for source in self.sources]).tolist()
        return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]

    @property
    def width(self) -> int:
        return self.columns[-1].stop

    def prepare(self, scene: Scene) -> list[Any]:
        return [source.prepare(scene) for source in self.sources]

    def describe(self, prepared: list[Any], boxes: np.ndarray) -> np.ndarray:
        pairs = zip(self.sources, prepared, strict=True)
        return _join([source.describe(own, boxes) for source, own in pairs])

    def describe_grids(self, prepared: list[Any], grids: Grids) -> np.ndarray:
        pairs = zip(self.sources, prepared, strict=True)
        return _join([source.describe_grids(own, grids) for source, own in pairs])

    def correlate(self, prepared: list[Any], grids: Grids, weights: np.ndarray) -> np.ndarray:
        """`rows @ weights.T`, by each source's fast path where it has one."""
        total = np.zeros((grids.windows, len(weights)), np.float32)
        for source, own, columns in zip(self.sources, prepared, self.columns, strict=True):
            part = np.ascontiguousarray(weights[:, columns], np.float32)
            scores = source.correlate(own, grids, part)
            if scores is None:
                chunks = grids.chunks(rows_at_once(source.width))
                scores = np.concatenate([source.describe_grids(own, c) @ part.T for c in chunks])
            total += scores
        return total

    @cached_property
    def stride(self) -> tuple[float, float] | None:
        """The stride of the first source that needs one, once fitted."""
        return next(filter(None, (source.stride() for source in self.sources)), None)

    def cost(self) -> float:
        return sum(source.cost() for source in self.sources)

    def panels(self, prepared: list[Any], evidence: Evidence) -> list[Panel]:
        panels = []
        for source, own, columns in zip(self.sources, prepared, self.columns, strict=True):
            shares = None if evidence.shares is None else evidence.shares[:, columns]
            part = replace(evidence, rows=evidence.rows[:, columns], shares=shares)
            panels += source.panels(own, part)
        return panels


def rows_at_once(width: int) -> int:
    """How many rows of this width to hold at a time: 32 MB of them."""
    return max(8_000_000 // max(width, 1), 1)


def _join(parts: list[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
