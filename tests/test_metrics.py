from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from sklearn import metrics as reference

from shapeyard.answers import BACKGROUND, Classification, Detections
from shapeyard.data.dataset import Dataset, Sample
from shapeyard.errors import DataError
from shapeyard.evaluation import judge
from shapeyard.metrics import roc

CLASSES = ("cup", "key")
quick = settings(max_examples=25, deadline=None, derandomize=True)
seeds = st.integers(0, 10_000)
A, B, FAR = [0, 0, 10, 10], [20, 0, 30, 10], [50, 50, 60, 60]


def image(boxes=(), labels=None, ignored=None, crowd=None, tag=BACKGROUND):
    def flags(given):
        return np.zeros(len(boxes), bool) if given is None else np.array(given, bool)

    labels = np.zeros(len(boxes), np.int64) if labels is None else np.array(labels, np.int64)
    boxes = np.array(boxes, float).reshape(-1, 4)
    return Sample(Path("a.png"), "a.png", boxes, labels, flags(ignored), flags(crowd), tag)


def found(boxes=(), scores=(), labels=None):
    labels = np.zeros(len(boxes), np.int64) if labels is None else np.array(labels, np.int64)
    return Detections(np.array(boxes, float).reshape(-1, 4), np.array(scores, float), labels)


def random_case(seed, detections=12):
    rng = np.random.default_rng(seed)
    samples, answers = [], []
    for index in range(8):
        count = rng.integers(index == 0, 5)
        corners = rng.integers(0, 30, (count, 2))
        boxes = np.hstack([corners, corners + rng.integers(10, 30, (count, 2))])
        crowd = (rng.random(count) < 0.2) & (index > 0)
        samples.append(image(boxes, rng.integers(0, 2, count), crowd, crowd))
        near = np.vstack([boxes, [FAR]])[rng.integers(0, count + 1, detections)]
        near = near + rng.integers(-3, 4, near.shape)
        scores = rng.random(detections).round(1)
        answers.append(found(near, scores, rng.random(detections) < 0.1 + seed % 2 * 0.4))
    return Dataset(samples, CLASSES), answers


def pycocotools_ap(dataset, answers):
    def entry(number, box, label):
        x, y, width, height = (*box[:2], *(box[2:] - box[:2]))
        place = {"bbox": [x, y, width, height], "area": width * height}
        return {"image_id": number, "category_id": int(label), **place}

    objects = [
        {**entry(number, box, label), "iscrowd": int(crowd)}
        for number, sample in enumerate(dataset.samples)
        for box, label, crowd in zip(sample.boxes, sample.labels, sample.crowd, strict=True)
    ]
    truth = COCO()
    truth.dataset = {
        "images": [{"id": number} for number in range(len(dataset))],
        "categories": [{"id": 0}, {"id": 1}],
        "annotations": [{"id": number + 1, **item} for number, item in enumerate(objects)],
    }
    truth.createIndex()
    results = [
        {**entry(number, box, label), "score": score}
        for number, answer in enumerate(answers)
        for box, label, score in zip(answer.boxes, answer.labels, answer.scores, strict=True)
    ]
    scorer = COCOeval(truth, truth.loadRes(results), "bbox")
    scorer.evaluate()
    scorer.accumulate()
    scorer.summarize()
    return scorer.stats[1], scorer.stats[0]


@quick
@given(seeds, st.sampled_from([3, 12, 130]))
def test_ap_equals_pycocotools_with_ties_crowds_and_its_cap(seed, detections):
    dataset, answers = random_case(seed, detections)
    metrics = judge(dataset, answers, CLASSES).metrics
    assert (metrics["ap50"], metrics["ap50_95"]) == pytest.approx(pycocotools_ap(dataset, answers))


@quick
@given(seeds)
def test_roc_equals_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    positive = np.append(rng.random(40) < 0.4, [True, False])
    scores = (rng.normal(size=42) + positive).round(seed % 3)
    curve = roc(scores, positive)
    alarms, recall, _ = reference.roc_curve(positive, scores, drop_intermediate=False)
    assert curve.alarm_rate == pytest.approx(alarms)
    assert curve.recall == pytest.approx(recall)
    assert curve.roc_auc() == pytest.approx(reference.roc_auc_score(positive, scores))
    assert curve.rp_auc() == pytest.approx(reference.average_precision_score(positive, scores))


@quick
@given(seeds)
def test_weighting_an_image_equals_repeating_it(seed):
    dataset, answers = random_case(seed)
    rng = np.random.default_rng(seed)
    answers = [replace(answer, scores=rng.random(len(answer))) for answer in answers]
    weights = rng.integers(0, 3, len(dataset)) + np.eye(len(dataset), dtype=int)[0]
    drawn = np.repeat(np.arange(len(dataset)), weights)
    repeated = judge(dataset.subset(drawn), [answers[i] for i in drawn], CLASSES).outcomes
    outcomes = judge(dataset, answers, CLASSES).outcomes
    for name in outcomes.names:
        assert outcomes.metric(name, weights) == pytest.approx(repeated.metric(name), nan_ok=True)


def test_the_equal_error_point_has_a_name_as_error_and_as_accuracy():
    curve = roc([9, 8, 7, 1, 6, 3, 2, 0], [1, 1, 1, 1, 0, 0, 0, 0])
    assert (curve.roc_eer(), curve.accuracy_at_eer()) == (0.25, 0.75)
    assert roc([1, 1, 1], [1, 0, 0]).roc_eer() == 0.5
    assert roc([1, -np.inf, -np.inf], [1, 0, 0]).roc_eer() == 0


def test_a_second_detection_and_one_on_a_negative_are_false_positives():
    dataset = Dataset([image([A, B]), *[image()] * 7], CLASSES)
    answers = [found([A, A, B], [9, 8, 6]), found([A], [7]), *[found()] * 6]
    result = judge(dataset, answers, CLASSES)
    assert result.metrics["rp_auc"] == (1 + 2 / 4) / 2
    assert result.metrics["rp_eer"] == 0.5
    assert result.metrics["recall_at_fppi"] == 0.5  # The second object costs 2 in 8 images.
    assert result.metrics["roc_auc"] == 1
    assert result.confusion().tolist() == [[2, 0, 0], [0, 0, 0], [2, 0, 0]]
    assert result.per_class["key"]["ap50"] is None


@pytest.mark.parametrize("answer", [found([A], [1]), found([B, A], [2, 1])])
def test_a_difficult_object_is_neither_a_hit_nor_a_miss(answer):
    dataset = Dataset([image([B, A], ignored=[True, False])], CLASSES)
    assert judge(dataset, [answer], CLASSES).metrics["ap50"] == 1


def test_all_of_more_than_a_hundred_objects_can_be_found():
    boxes = np.arange(150)[:, None] * 20 + np.array(A)
    result = judge(Dataset([image(boxes)], CLASSES), [found(boxes, np.arange(150))], CLASSES)
    assert result.metrics["ap50"] == 1


def test_no_detections_score_nothing():
    metrics = judge(Dataset([image([A]), image()], CLASSES), [found()] * 2, CLASSES).metrics
    assert (metrics["ap50"], metrics["rp_eer"], metrics["roc_auc"]) == (0, 1, 0.5)


def test_classes_are_matched_by_name():
    dataset = Dataset([image([A, B], [2, 1])], ("key", "pen", "cup"))
    result = judge(dataset, [found([A], [1], [0])], CLASSES)
    assert result.metrics["ap50"] == 1
    assert result.unknown_classes == ("pen",)


def test_a_box_with_the_wrong_class_is_one_confusion():
    result = judge(Dataset([image([A])], CLASSES), [found([A], [1], [1])], CLASSES)
    assert result.confusion().tolist() == [[0, 1, 0], [0, 0, 0], [0, 0, 0]]


def test_a_tagged_image_without_boxes_gives_no_false_alarms():
    dataset = Dataset([image([A]), image(tag=0)], CLASSES)
    assert judge(dataset, [found([A], [1]), found([A], [2])], CLASSES).metrics["ap50"] == 1


def test_a_detector_classifies_data_without_boxes_by_its_strongest_detection():
    dataset = Dataset([image(tag=0), image(tag=1), image(), image()], CLASSES)
    answers = [found([A, B], [3, 2], [0, 1]), found([A], [0.5], [1]), found([A], [0]), found()]
    result = judge(dataset, answers, CLASSES, threshold=1)
    assert (result.task, result.metrics["accuracy"]) == ("classification", 0.75)
    assert result.per_class["key"]["roc_auc"] == pytest.approx(2 / 3)


@quick
@given(seeds)
def test_classifier_metrics_equal_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth = np.arange(30) % 3
    scores = rng.normal(size=(30, 3)) + np.eye(3)[truth]
    dataset = Dataset([image(tag=int(label)) for label in truth], ("a", "b", "c"))
    result = judge(dataset, list(map(Classification, scores)), dataset.classes, "classification")
    predicted = scores.argmax(axis=1)
    assert result.metrics["accuracy"] == pytest.approx(reference.accuracy_score(truth, predicted))
    assert result.metrics["roc_auc"] == pytest.approx(
        reference.roc_auc_score(np.eye(3)[truth], scores)
    )
    assert (result.confusion()[:3, :3] == reference.confusion_matrix(truth, predicted)).all()


def test_an_unread_image_is_wrong_even_if_it_is_background():
    answers = [Classification(np.array([1.0, 0.0])), DataError("empty")]
    result = judge(Dataset([image(tag=0), image()], CLASSES), answers, CLASSES, "classification")
    assert result.metrics["accuracy"] == 0.5
    assert not result.complete
