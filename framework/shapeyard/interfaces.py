"""The four kinds of component that make a pipeline.

    image -> descriptor -> [codebook] -> one row a window -> learner -> scores -> detector -> boxes

Abstract methods are the contract. The rest are optional capabilities, with defaults that are
right but slow or silent.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from shapeyard.answers import Answer
from shapeyard.component import Component
from shapeyard.context import Context
from shapeyard.evidence import Evidence, Panel
from shapeyard.examples import FOLDS, Examples, Task, TrainingSet
from shapeyard.grids import Grids
from shapeyard.local import LocalFeatures, Metric, Observed
from shapeyard.scene import Scene

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from shapeyard.pipeline import Pipeline


class Describer(Component, ABC):
    """Gives a row for any window: finite float32, larger meaning more present.

    `prepared` is whatever the subclass's `prepare` returned for the image. Windows are float64
    boxes in that image's pixels. They may overhang it, and there may be none.
    """

    @property
    @abstractmethod
    def width(self) -> int:
        """The length of a row, once fitted."""

    @abstractmethod
    def describe(self, prepared: Any, boxes: np.ndarray) -> np.ndarray:
        """(N, 4) boxes to (N, width) rows."""

    def describe_grids(self, prepared: Any, grids: Grids) -> np.ndarray:
        """Fast path: the rows of `grids.boxes()`, in C or Fortran order."""
        return self.describe(prepared, grids.boxes())

    def correlate(self, prepared: Any, grids: Grids, weights: np.ndarray) -> np.ndarray | None:
        """Fast path for linear learners: `rows @ weights.T`, for (C, width) float32 weights,
        without building the rows. None if there is no such path."""
        return None

    def stride(self) -> tuple[float, float] | None:
        """The x and y steps, as fractions of the window's sides, that the fast paths need."""
        return None

    def cost(self) -> float:
        """Rough seconds a window on a grid, so that a slow pairing can announce its time."""
        return 0.0

    def panels(self, prepared: Any, evidence: Evidence) -> list[Panel]:
        """Pictures for `explain`."""
        return []

    def check_arrays(self) -> None:
        """Raise `ModelError`, through `expect`, unless the loaded arrays are safe to use."""


class WindowDescriptor(Describer):
    """A descriptor that gives a vector for any window."""

    def fit(self, training: TrainingSet, context: Context) -> None:
        """Learn anything that depends on the data, such as the window's shape."""

    def prepare(self, scene: Scene) -> Any:
        """Do the work that all of an image's windows share."""
        return scene


class LocalDescriptor(Component, ABC):
    """A descriptor that gives a set of positioned features. It learns nothing; a codebook follows.

    Windows whose diagonal passes `reach` pixels are described from a halved image, again and
    again, so that large objects are seen at the same detail as small ones.
    """

    reach: ClassVar[float] = 520.0

    @property
    @abstractmethod
    def metric(self) -> Metric:
        """The features' distance."""

    @abstractmethod
    def extract(self, scene: Scene) -> LocalFeatures:
        """The features of a whole image; there may be none."""

    def sketch(self, axes: Axes, features: LocalFeatures, strengths: np.ndarray) -> None:
        """Draw features where they lie, each as dark as its strength, 0 to 1."""
        if len(features):
            x, y = features.positions.T
            axes.scatter(x, y, s=8, color="tab:blue", alpha=strengths)  # type: ignore[arg-type]

    def panels(self, scene: Scene) -> list[Panel]:
        """Pictures for `explain`."""
        return []


class Codebook(Describer):
    """Learns words from local features, then turns an image's features into rows.

    `descriptor` is set before any other call, and gives the `metric` and `sketch`. If `most_images`
    is set, `fit` gets a sample of that many, those with objects first, which bounds its memory.
    """

    descriptor: LocalDescriptor
    most_images: ClassVar[int | None] = None

    @abstractmethod
    def fit(self, images: Sequence[Observed], classes: tuple[str, ...], context: Context) -> None:
        """Learn the words."""

    def prepare(self, features: LocalFeatures) -> Any:
        """Do the work that all of an image's windows share."""
        return features


class Learner(Component, ABC):
    """Fits rows to labels, and scores rows.

    Rows may come in C or Fortran order, and there may be none to score. Every class has examples.
    Background examples may be missing if there are two classes or more, or if `needs_negatives`
    is false.
    """

    needs_negatives: ClassVar[bool] = True

    @abstractmethod
    def fit(self, examples: Examples, context: Context) -> None:
        """Fill `self.arrays`. Draw random numbers from `context.rng`."""

    @abstractmethod
    def score(self, rows: np.ndarray) -> np.ndarray:
        """(N, D) rows to (N, C) finite scores, a column a class; higher is surer."""

    def screen(self, rows: np.ndarray) -> np.ndarray:
        """Fast path for scanning: as `score`, but hopeless rows may get any low finite score."""
        return self.score(rows)

    def linear(self) -> tuple[np.ndarray, np.ndarray] | None:
        """(C, D) float32 weights and (C,) offsets, if scores are `rows @ weights.T + offsets`."""
        return None

    def shares(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray | None:
        """(N, D): each column's part in each row's score for its label, or None if unknown."""
        linear = self.linear()
        return None if linear is None else rows * linear[0][labels]

    def cross_fit(self, examples: Examples, context: Context) -> list[Self]:
        """After `fit`, and only if `examples.can_validate`: a twin for each fold, fitted without
        that fold and scoring on the same scale. Detectors calibrate with them."""

        def without(fold: int) -> Any:
            twin = self.fresh()
            twin.fit(replace(examples[examples.folds != fold], draft=False), context)
            return twin

        return context.map(without, range(FOLDS), "Fitting validation folds")

    def cost(self, width: int) -> float:
        """Rough seconds to score a row of this width, known before fitting."""
        return 0.0

    def panels(self, evidence: Evidence) -> list[Panel]:
        """Pictures for `explain`."""
        return []

    def check_arrays(self, width: int, classes: int) -> None:
        """Raise `ModelError`, through `expect`, unless the loaded arrays are safe to use."""


class Regressor(Learner):
    """A learner that can instead be fitted to numbers, as box refinement needs."""

    @abstractmethod
    def fit_regression(self, rows: np.ndarray, targets: np.ndarray, context: Context) -> None:
        """Fit (N, D) rows to (N, T) targets."""

    @abstractmethod
    def regress(self, rows: np.ndarray) -> np.ndarray:
        """(N, D) rows to (N, T) estimates."""

    def check_regression(self, width: int, targets: int) -> None:
        """As `check_arrays`, for the arrays of `fit_regression`."""


class Detector(Component, ABC):
    """Chooses the windows to train on and to score, and turns scores into answers.

    Parameters of type `Stage` hold further pipelines. They are built, saved and loaded for the
    detector, which finds them in `stages` by key path, such as `propose` or `refine.0`.
    """

    task: ClassVar[Task] = "detection"
    stages: dict[str, Pipeline]

    @property
    def crops(self) -> bool:
        """Whether each annotated box is to be cut out and treated as an image of its own."""
        return False

    @property
    def threshold(self) -> float:
        """The score, chosen in training, below which an answer is not worth showing."""
        return -np.inf

    @abstractmethod
    def fit(self, pipeline: Pipeline, training: TrainingSet, context: Context) -> None:
        """Fit `pipeline.features`, then `pipeline.learner`, and fill `self.arrays`."""

    @abstractmethod
    def predict(self, pipeline: Pipeline, scene: Scene, context: Context) -> Answer:
        """`Detections`, strongest first, or a `Classification`; with no threshold applied."""

    def check_arrays(self, pipeline: Pipeline, classes: int) -> None:
        """Raise `ModelError`, through `expect`, unless the loaded arrays are safe to use."""
