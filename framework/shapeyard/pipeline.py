"""Components, built from a checked config and wired together."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from shapeyard.component import Component
from shapeyard.context import Context
from shapeyard.errors import ModelError
from shapeyard.features import Encoded, Features, rows_at_once
from shapeyard.grids import Grids
from shapeyard.interfaces import Describer, Detector, Learner

if TYPE_CHECKING:
    from shapeyard.config import Choice, PipelineConfig

WINDOWS_AT_ONCE = 60_000


class Pipeline:
    """`features`, a `learner` and, except in some stages, a `detector`."""

    def __init__(self, config: PipelineConfig) -> None:
        self.config = config
        self._own: list[tuple[Choice, Component]] = []
        self.features = Features(
            [
                Encoded(self._build(descriptor), self._build(codebook))
                if codebook
                else self._build(descriptor)
                for descriptor, codebook in config.sources
            ]
        )
        self.learner: Learner = self._build(config.learner)
        self.stages = {key: Pipeline(stage) for key, stage in config.stages.items()}
        if config.detector:
            self.detector: Detector = self._build(config.detector)
            self.detector.stages = self.stages

    def _build(self, choice: Choice) -> Any:
        self._own.append((choice, choice.build()))
        return self._own[-1][1]

    def components(self) -> dict[str, Component]:
        """Every component by its key path, those of the stages included."""
        found = {choice.key: component for choice, component in self._own}
        for stage in self.stages.values():
            found |= stage.components()
        return found

    def refusals(self) -> Iterator[str]:
        """Each reason why the components cannot work together."""
        for choice, component in self._own:
            if reason := component.refusal(self):
                yield f"{choice.key}: {choice.entry.name}: {reason}"
        for stage in self.stages.values():
            yield from stage.refusals()

    def check_arrays(self, classes: int, targets: int | None = None) -> None:
        """Check loaded arrays. With `targets`, the learner was fitted for regression.

        A detector checks its own stages, as only it knows what they were fitted to.
        """
        for choice, component in self._own:
            try:
                if isinstance(component, Describer):
                    component.check_arrays()
                elif isinstance(component, Detector):
                    component.check_arrays(self, classes)
                elif isinstance(component, Learner) and targets is None:
                    component.check_arrays(self.features.width, classes)
                elif isinstance(component, Learner):
                    regressor: Any = component
                    regressor.check_regression(self.features.width, targets)
            except ModelError as error:
                raise ModelError(f"{choice.key}: {error}") from error

    def scan(
        self, prepared: list[Any], grids: Grids, context: Context, learner: Learner | None = None
    ) -> np.ndarray:
        """(windows, C) float32 scores, by the quickest path that the components offer.

        `learner` stands in for the pipeline's own while that is being trained.
        """
        scorer = learner or self.learner
        linear = scorer.linear()

        def score(chunk: Grids) -> np.ndarray:
            if linear is None:
                return scorer.screen(self.features.describe_grids(prepared, chunk))
            return self.features.correlate(prepared, chunk, linear[0]) + linear[1]

        limit = WINDOWS_AT_ONCE if linear else rows_at_once(self.features.width)
        first, *others = grids.chunks(limit)
        # The first chunk runs alone, so that threads do not each repeat the lazy preparation.
        parts = [score(first), *context.map(score, others)]
        return np.ascontiguousarray(np.concatenate(parts) if others else parts[0], np.float32)
