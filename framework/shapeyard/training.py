"""From a data set and a config to a model."""

from dataclasses import replace
from importlib import import_module

import numpy as np

from shapeyard.answers import BACKGROUND
from shapeyard.boxes import diagonals, no_boxes
from shapeyard.config import PipelineSpec, resolve_pipeline
from shapeyard.context import (
    Context,
    FeatureCache,
    Reporter,
    resolve_jobs,
    single_threaded_libraries,
)
from shapeyard.data.checking import check_images
from shapeyard.data.dataset import Dataset, Sample
from shapeyard.errors import ConfigError, DataError
from shapeyard.examples import Task, TrainingImage, TrainingSet
from shapeyard.model import Model
from shapeyard.overrides import Overrides
from shapeyard.pipeline import Pipeline
from shapeyard.scene import Scene, resize
from shapeyard.threads import one_thread_by_environment
from shapeyard.working_scale import least_zoom, working_size


def train(
    pipeline: PipelineSpec,
    dataset: Dataset,
    overrides: Overrides = (),
    seed: int = 0,
    jobs: int | None = None,
    reporter: Reporter | None = None,
    cache: FeatureCache | None = None,
) -> Model:
    """Train a preset, a YAML file or a mapping on a data set's training split.

    `overrides` are `key.path=value` texts, or a mapping. `jobs` is the number of threads, all cores
    by default; the model does not depend on it. Unreadable images are named and left out.
    """
    if seed < 0:
        raise ConfigError(f"seed: should be 0 or more, not {seed}")
    built = Pipeline(resolve_pipeline(pipeline, overrides))
    context = Context(seed, resolve_jobs(jobs), reporter or Reporter(), cache)
    if not one_thread_by_environment():
        import_module("sklearn.linear_model")  # Only loaded libraries can be held to one thread.
    with single_threaded_libraries():
        dataset = check_images(dataset.for_training(), context)
        dataset = replace(dataset, samples=[s for s in dataset.samples if s.fault is None])
        digests = frozenset(str(sample.digest) for sample in dataset.samples)
        if built.detector.crops:
            dataset = dataset.cropped()
        training, zoom = training_set(dataset, built.detector.task, context)
        if training.task == "classification":
            _check_contrast(training, built, dataset)
        built.detector.fit(built, training, context)
    ids = {name: id_ for name, id_ in dataset.category_ids.items() if name in training.classes}
    return Model(built, training.classes, zoom, seed, digests, ids)


def _objects(sample: Sample, task: Task) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A sample's boxes, labels and ignored regions, as the task sees them."""
    assert sample.size is not None
    if task == "classification" or (sample.tag != BACKGROUND and not len(sample.boxes)):
        return np.array([[0.0, 0.0, *sample.size]]), np.array([sample.label]), no_boxes()
    usable = ~sample.ignored
    return sample.boxes[usable], sample.labels[usable], sample.boxes[sample.ignored]


def training_set(dataset: Dataset, task: Task, context: Context) -> tuple[TrainingSet, float]:
    """Checked, readable samples at their working scale, and the least zoom that set it."""
    samples = list(dataset.samples)
    if task == "classification":
        # An image that holds only ignored objects is neither an example nor background.
        samples = [s for s in samples if s.label != BACKGROUND or not len(s.boxes)]
    if not samples:
        raise DataError(f"{dataset.source}: there is no readable image to train on")
    objects = [_objects(sample, task) for sample in samples]
    labels = np.concatenate([labels for _, labels, _ in objects])
    present = np.unique(labels[labels != BACKGROUND])
    if not len(present):
        raise DataError(
            f"{dataset.source}: there is no object to train on; training needs at least one "
            "readable image with a box or in a class folder"
        )
    renumber = np.full(len(dataset.classes) + 1, BACKGROUND)
    renumber[present] = np.arange(len(present))
    zoom = least_zoom(diagonals(np.concatenate([boxes for boxes, _, _ in objects])))
    groups: dict[object, int] = {}
    images = []
    for sample, (boxes, labels, ignored) in zip(samples, objects, strict=True):
        scene, stretch = _working_scene(sample, zoom, context)
        group = groups.setdefault(sample.digest or sample.path, len(groups))
        images.append(
            TrainingImage(scene, boxes * stretch, renumber[labels], group, ignored * stretch)
        )
    return TrainingSet(images, tuple(dataset.classes[i] for i in present), task), zoom


def _working_scene(sample: Sample, zoom: float, context: Context) -> tuple[Scene, np.ndarray]:
    assert sample.size is not None
    size = working_size(*sample.size, zoom)
    scene = Scene(lambda: resize(sample.read(), *size), size, context.cache)
    return scene, np.tile(np.divide(size, sample.size), 2)


def _check_contrast(training: TrainingSet, pipeline: Pipeline, dataset: Dataset) -> None:
    if len(np.unique(training.labels)) == 1 and pipeline.learner.needs_negatives:
        raise DataError(
            f"{dataset.source}: every image is of the class {training.classes[0]!r}, and "
            f"{pipeline.config.learner.entry.name} needs something to tell it from: add a second "
            "class, or negatives (--negatives FOLDER)"
        )
