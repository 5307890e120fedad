"""From annotations and answers to outcomes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shapeyard.answers import BACKGROUND, Answer, Classification, Detections
from shapeyard.data.dataset import Dataset, Sample
from shapeyard.metrics.matching import FALSE_ALARM, IGNORED, OVERLAPS, match_detections
from shapeyard.metrics.outcomes import (
    PRESENT,
    UNREAD,
    UNSURE,
    ClassOutcomes,
    DetectionOutcomes,
)

MOST_DETECTIONS = 100


def relabelled(dataset: Dataset, classes: Sequence[str]) -> list[Sample]:
    """The samples with labels that index `classes`, matched by name. Other classes are dropped."""
    place = {name: index for index, name in enumerate(classes)}
    # The extra entry lets BACKGROUND, which is -1, map to itself.
    new = np.array([*(place.get(name, BACKGROUND) for name in dataset.classes), BACKGROUND])
    samples = []
    for sample in dataset.samples:
        known = new[sample.labels] != BACKGROUND
        samples.append(
            replace(
                sample,
                boxes=sample.boxes[known],
                labels=new[sample.labels[known]],
                ignored=sample.ignored[known],
                crowd=sample.crowd[known],
                tag=int(new[sample.tag]),
            )
        )
    return samples


def _presence(samples: Sequence[Sample], classes: int) -> np.ndarray:
    presence = np.zeros((len(samples), classes), np.int8)
    for row, sample in zip(presence, samples, strict=True):
        row[sample.labels] = UNSURE
        row[sample.labels[~sample.ignored]] = PRESENT
        if sample.tag != BACKGROUND:
            row[sample.tag] = PRESENT
    return presence


def _image_scores(answers: Sequence[Answer | None], classes: int) -> np.ndarray:
    scores = np.full((len(answers), classes), -np.inf)
    for row, answer in zip(scores, answers, strict=True):
        if isinstance(answer, Classification):
            row[:] = answer.scores
        elif answer is not None:
            np.maximum.at(row, answer.labels, answer.scores)
    return scores


def judge_classes(
    samples: Sequence[Sample], answers: Sequence[Answer | None], classes: int, threshold: float
) -> ClassOutcomes:
    """Judge whole images; a detector answers with its strongest detection. None is unread."""
    scores = _image_scores(answers, classes)
    best = scores.max(axis=1)
    predicted = np.where((best >= threshold) & (best > -np.inf), scores.argmax(axis=1), BACKGROUND)
    predicted[[answer is None for answer in answers]] = UNREAD
    truth = np.array([sample.label for sample in samples], np.int64)
    return ClassOutcomes(scores, _presence(samples, classes), truth, predicted)


def _match_image(sample: Sample, found: Detections, first: int) -> tuple[Detections, np.ndarray]:
    """The detections that count, and their matches, with usable objects numbered from `first`."""
    found = found[np.argsort(-found.scores, kind="stable")]
    numbers = first + np.cumsum(~sample.ignored) - 1
    matches = np.full((len(found), len(OVERLAPS)), FALSE_ALARM, np.int32)
    counted = np.zeros(len(found), bool)
    for label in np.unique(found.labels):
        own = np.flatnonzero(sample.labels == label)
        rows = np.flatnonzero(found.labels == label)
        # COCO's cap would put a ceiling on recall in an image with more objects than that.
        rows = rows[:MOST_DETECTIONS] if len(own) <= MOST_DETECTIONS else rows
        local = match_detections(
            found.boxes[rows], sample.boxes[own], sample.ignored[own], sample.crowd[own]
        )
        local[local >= 0] = numbers[own[local[local >= 0]]]
        unboxed = sample.tag == label and not len(own)
        matches[rows], counted[rows] = IGNORED if unboxed else local, True
    return found[counted], matches[counted]


def judge_boxes(
    samples: Sequence[Sample], answers: Sequence[Answer | None], classes: int
) -> DetectionOutcomes:
    """Match each image's detections to its objects. An unread image (None) has no detections."""
    counts = [int((~sample.ignored).sum()) for sample in samples]
    pairs = [
        _match_image(sample, answer if isinstance(answer, Detections) else Detections(), first)
        for sample, answer, first in zip(samples, answers, np.cumsum([0, *counts]), strict=False)
    ]
    images = np.arange(len(samples))
    return DetectionOutcomes(
        image_scores=_image_scores(answers, classes),
        presence=_presence(samples, classes),
        boxes=np.concatenate([found.boxes for found, _ in pairs]),
        scores=np.concatenate([found.scores for found, _ in pairs], dtype=float),
        labels=np.concatenate([found.labels for found, _ in pairs]),
        images=np.repeat(images, [len(found) for found, _ in pairs]),
        matches=np.concatenate([matches for _, matches in pairs]),
        objects=np.concatenate([sample.boxes[~sample.ignored] for sample in samples]),
        object_labels=np.concatenate([sample.labels[~sample.ignored] for sample in samples]),
        object_images=np.repeat(images, counts),
    )
