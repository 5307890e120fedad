"""How alike a pipeline's features find images (Thureson and Carlsson 2004, figures 5 and 6)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from shapeyard.answers import BACKGROUND, BACKGROUND_NAME
from shapeyard.context import Context, single_threaded_libraries
from shapeyard.errors import DataError
from shapeyard.examples import TrainingImage
from shapeyard.scene import resize

if TYPE_CHECKING:
    from shapeyard.config import PipelineSpec
    from shapeyard.data.dataset import Dataset

THUMBNAIL = 72


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """(N, D) float32 rows of length one, whose inner products are proximities. Zeros stay zeros."""
    lengths = np.sqrt(np.einsum("nd,nd->n", rows, rows))
    return (rows / np.maximum(lengths, 1e-20)[:, None]).astype(np.float32, copy=False)


@dataclass(frozen=True)
class Similarity:
    """N images: (N, N) normalised inner products, (N,) `labels` into `classes`, and pictures."""

    proximity: np.ndarray
    labels: np.ndarray
    classes: tuple[str, ...]
    thumbnails: list[np.ndarray]

    def within(self, label: int | None = None) -> np.ndarray:
        """The proximity of each pair of images of one class, or of any one class."""
        rows = np.ones(len(self.labels), bool) if label is None else self.labels == label
        return self.proximity[np.triu((self.labels[:, None] == self.labels) & rows, 1)]

    def between(self) -> np.ndarray:
        """The proximity of each pair of images of different classes."""
        return self.proximity[np.triu(self.labels[:, None] != self.labels, 1)]

    def layout(self) -> tuple[np.ndarray, float]:
        """(N, 2) places by classical multidimensional scaling, and the share of variance kept."""
        gram = self.proximity.astype(np.float64)
        gram -= gram.mean(axis=0)
        gram -= gram.mean(axis=1, keepdims=True)
        values, vectors = np.linalg.eigh(gram)
        values = np.where(values > 1e-6, values, 0)
        kept = values[-2:].sum() / values.sum() if values.any() else 1.0
        return (vectors * np.sqrt(values))[:, :-3:-1], float(kept)


def measure_similarity(
    pipeline: PipelineSpec,
    dataset: Dataset,
    each: int = 30,
    boxes: bool = False,
    context: Context | None = None,
) -> Similarity:
    """Compare up to `each` random images of each class, or with `boxes` their annotated objects.

    Only the pipeline's features are used. Any that learn are fitted to these images.
    """
    from shapeyard.config import resolve_pipeline
    from shapeyard.data.checking import check_images
    from shapeyard.pipeline import Pipeline
    from shapeyard.training import training_set

    built, context = Pipeline(resolve_pipeline(pipeline)), context or Context()
    features = built.features

    def describe(_: int, image: TrainingImage) -> tuple[np.ndarray, np.ndarray]:
        scene = image.scene
        row = features.describe(features.prepare(scene), scene.box)[0]
        zoom = THUMBNAIL / max(scene.width, scene.height)
        size = (max(round(side * zoom), 1) for side in (scene.width, scene.height))
        picture = resize(scene.rgb, *size)
        scene.release()
        return row, picture

    with single_threaded_libraries():
        chosen = check_images(_draw(dataset, each, context), context)
        chosen = replace(chosen, samples=[s for s in chosen.samples if s.fault is None])
        if boxes or built.detector.crops:
            chosen = _draw(chosen.cropped(), each, context)
        if len(chosen) < 2:
            raise DataError(f"{dataset.source}: a comparison needs two readable images or more")
        training, _ = training_set(chosen, "classification", context)
        features.fit(training, context)
        rows, thumbnails = zip(*training.map(describe, context, "Describing images"), strict=True)
        units = unit_rows(np.stack(rows))
        proximity = units @ units.T
    classes = training.classes + (BACKGROUND_NAME,) * (BACKGROUND in training.labels)
    return Similarity(proximity, training.labels % len(classes), classes, list(thumbnails))


def _draw(dataset: Dataset, each: int, context: Context) -> Dataset:
    labels = np.array([sample.label for sample in dataset.samples], np.int64)
    order = context.rng("similarity").permutation(len(labels))
    drawn = [order[labels[order] == label][:each] for label in np.unique(labels)]
    return dataset.subset(sorted(index for indices in drawn for index in indices))
