"""Scoring a model on a data set."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from shapeyard.answers import Answer
from shapeyard.context import Context, Reporter, resolve_jobs, single_threaded_libraries
from shapeyard.data.checking import check_images
from shapeyard.data.dataset import Dataset, Problem, Sample
from shapeyard.errors import DataError
from shapeyard.examples import Task
from shapeyard.metrics.judging import judge_boxes, judge_classes, relabelled
from shapeyard.metrics.outcomes import PRESENT, ClassOutcomes, DetectionOutcomes, confusion_matrix

if TYPE_CHECKING:
    from shapeyard.context import FeatureCache
    from shapeyard.model import Model


def defined(value: float) -> float | None:
    """None in place of NaN or an infinity, which JSON cannot hold."""
    return float(value) if np.isfinite(value) else None


@dataclass(frozen=True)
class Evaluation:
    """A model's results. `samples` are what was scored, labelled by the model's `classes`.

    `seen` counts the images that the model was trained on. `unknown_classes` are in the data but
    not in the model; they count as background.
    """

    outcomes: ClassOutcomes | DetectionOutcomes
    samples: Sequence[Sample]
    classes: tuple[str, ...]
    threshold: float
    unreadable: Sequence[Problem] = ()
    unknown_classes: tuple[str, ...] = ()
    seen: int = 0
    split: str | None = None

    @property
    def task(self) -> Task:
        return "detection" if isinstance(self.outcomes, DetectionOutcomes) else "classification"

    @property
    def complete(self) -> bool:
        return not self.unreadable

    @cached_property
    def metrics(self) -> dict[str, float | None]:
        """Each metric over all classes; None where the data cannot define it."""
        return {name: defined(self.outcomes.metric(name)) for name in self.outcomes.names}

    @cached_property
    def per_class(self) -> dict[str, dict[str, float | None]]:
        columns = {name: self.outcomes.per_class(name) for name in self.outcomes.names}
        return {
            label: {name: defined(column[index]) for name, column in columns.items()}
            for index, label in enumerate(self.classes)
        }

    @property
    def counts(self) -> np.ndarray:
        """(C,): each class's objects under detection, and its images under classification."""
        if isinstance(self.outcomes, DetectionOutcomes):
            return np.bincount(self.outcomes.object_labels, minlength=len(self.classes))
        return (self.outcomes.presence == PRESENT).sum(axis=0)

    def confusion(self) -> np.ndarray:
        """True by predicted class at the model's threshold, with the background last.

        Under detection, the last column holds the misses and the last row the false alarms.
        """
        return confusion_matrix(*self.outcomes.pairs(self.threshold), len(self.classes))

    def to_dict(self) -> dict[str, Any]:
        """What `shapeyard evaluate --json` prints."""
        return {
            "task": self.task,
            "complete": self.complete,
            "split": self.split,
            "images": len(self.samples),
            "trained_on": self.seen,
            "metrics": self.metrics,
            "classes": {
                name: {"count": int(count), **self.per_class[name]}
                for name, count in zip(self.classes, self.counts, strict=True)
            },
            "unknown_classes": list(self.unknown_classes),
            "unreadable": [{"file": p.file, "message": p.message} for p in self.unreadable],
        }


def judge(
    dataset: Dataset,
    answers: Sequence[Answer | DataError],
    classes: tuple[str, ...],
    task: Task = "detection",
    threshold: float = -np.inf,
) -> Evaluation:
    """Score one answer for each sample, whatever made them. Their labels index `classes`."""
    samples = relabelled(dataset, classes)
    read = [None if isinstance(answer, DataError) else answer for answer in answers]
    outcomes = (
        judge_boxes(samples, read, len(classes))
        if task == "detection" and dataset.has_boxes
        else judge_classes(samples, read, len(classes), threshold)
    )
    faults = {
        sample.name: sample.fault or str(answer)
        for sample, answer in zip(samples, answers, strict=True)
        if isinstance(answer, DataError)
    }
    unreadable = [Problem(name, message) for name, message in faults.items()]
    unknown = tuple(name for name in _used_classes(dataset) if name not in classes)
    return Evaluation(outcomes, samples, classes, threshold, unreadable, unknown, 0, dataset.split)


def _used_classes(dataset: Dataset) -> list[str]:
    used = {label for sample in dataset.samples for label in (sample.tag, *sample.labels.tolist())}
    return [name for label, name in enumerate(dataset.classes) if label in used]


def scorable(model: Model, dataset: Dataset) -> Dataset:
    """The checked `dataset` as `model` is to see it."""
    if not len(dataset):
        raise DataError(f"{dataset.source}: has no images to evaluate on")
    used = _used_classes(dataset)
    if used and not set(used) & set(model.classes):
        raise DataError(
            f"{dataset.source}: has none of the model's classes ({', '.join(model.classes)}), "
            f"only {', '.join(used)}; classes are matched by name"
        )
    return dataset.cropped() if model.crops else dataset


def evaluate(
    model: Model,
    dataset: Dataset,
    jobs: int | None = None,
    reporter: Reporter | None = None,
    cache: FeatureCache | None = None,
) -> Evaluation:
    """Run `model` on every image, with no threshold, and score it against the annotations.

    Of data with splits, it takes test, else val. A detector on data without boxes is scored as a
    classifier, by its strongest detection. An image that cannot be read counts as missed, and the
    result is then not `complete`.
    """
    context = Context(jobs=resolve_jobs(jobs), reporter=reporter or Reporter(), cache=cache)
    with single_threaded_libraries():
        scored = scorable(model, check_images(dataset.for_evaluation(), context))
        answers = list(model.predict_samples(scored.samples, context, threshold=-np.inf))
    evaluation = judge(scored, answers, model.classes, model.task, model.threshold)
    return replace(evaluation, seen=sum(s.digest in model.trained_on for s in scored.samples))
