"""Window descriptors and learners as scikit-learn estimators.

steps = [("rows", Descriptor("hog")), ("learner", Classifier("svm", kernel="rbf"))]
GridSearchCV(Pipeline(steps), {"rows__cells": [36, 64], "learner__c": [1, 10]})
"""

from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from shapeyard.context import Context
from shapeyard.errors import CombinationError
from shapeyard.examples import FOLDS, Examples, TrainingImage, TrainingSet
from shapeyard.interfaces import WindowDescriptor
from shapeyard.model import Image, load_pixels
from shapeyard.registry import installed
from shapeyard.scene import Scene


class _Adapter(BaseEstimator):
    """Shows a component's parameters as the estimator's own. As ever, `fit` checks them."""

    _kind: ClassVar[str]

    def __init__(self, name: str, random_state: int = 0, **params: Any) -> None:
        self.name, self.random_state, self._params = name, random_state, params

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The name, the seed, and the parameters that were set; the rest keep their defaults."""
        return {"name": self.name, "random_state": self.random_state, **self._params}

    def set_params(self, **params: Any) -> Self:
        self.name = params.pop("name", self.name)
        self.random_state = params.pop("random_state", self.random_state)
        self._params = self._params | params
        return self

    def _build(self) -> Any:
        # Grids are often numpy arrays.
        given = {k: v.item() if isinstance(v, np.generic) else v for k, v in self._params.items()}
        return installed().entry(self._kind, self.name).load()(**given)


class Descriptor(TransformerMixin, _Adapter):
    """Turns images, as paths or gray or RGB arrays of any sizes, into a row each."""

    _kind = "descriptor"

    def fit(self, X: Iterable[Image], y: Any = None) -> Self:
        descriptor = self._build()
        if not isinstance(descriptor, WindowDescriptor):
            raise CombinationError(f"{self.name} gives local features, and not a row an image")
        scenes = [Scene(load_pixels(image)) for image in X]
        classes, labels = np.unique([0] * len(scenes) if y is None else y, return_inverse=True)
        images = [
            TrainingImage(scene, scene.box, np.array([label]), group)
            for group, (scene, label) in enumerate(zip(scenes, labels, strict=True))
        ]
        training = TrainingSet(images, tuple(map(str, classes)), "classification")
        descriptor.fit(training, Context(self.random_state))
        self.descriptor_ = descriptor
        return self

    def transform(self, X: Iterable[Image]) -> np.ndarray:
        check_is_fitted(self)
        descriptor, scenes = self.descriptor_, (Scene(load_pixels(image)) for image in X)
        rows = [descriptor.describe(descriptor.prepare(scene), scene.box)[0] for scene in scenes]
        return np.array(rows, np.float32).reshape(len(rows), descriptor.width)


class Classifier(ClassifierMixin, _Adapter):
    """Classifies rows with a learner. Every value of `y` is a class; none means background."""

    _kind = "learner"

    def fit(self, X: Any, y: Any) -> Self:
        learner = self._build()
        rows, y = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y holds one class, and {self.name} needs two or more")
        context, numbers = Context(self.random_state), np.arange(len(rows))
        folds = np.empty_like(numbers)
        folds[np.lexsort((context.rng("folds").random(len(rows)), labels))] = numbers % FOLDS
        learner.fit(Examples(rows, labels, numbers, folds, tuple(map(str, self.classes_))), context)
        self.learner_ = learner
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """(N, C) scores; with two classes, (N,), the second's lead over the first."""
        check_is_fitted(self)
        scores = self.learner_.score(validate_data(self, X, dtype=np.float32, reset=False))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        scores = self.decision_function(X)
        return self.classes_[
            scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(int)
        ]
