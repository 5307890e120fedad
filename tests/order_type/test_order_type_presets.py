"""From pixels to answers with order types, and the two nearest-neighbour learners."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

import shapeyard
import toy
from shapeyard.context import Context, Reporter
from shapeyard.examples import Examples
from shapeyard.explanation import reasons
from shapeyard.scene import Scene
from shapeyard.similarity import measure_similarity
from shapeyard_plugins.learners.nearest import EditedNearest, Nearest
from shapeyard_plugins.order_type.descriptor import OrderType, Sampling

CROPS = {"detector.boxes": True, "descriptor.points": 80}


def drawing(name="cart", seed=0):
    return toy.scene(np.random.default_rng(seed), name)[0]


def describe(pixels, box=None):
    scene = Scene(pixels)
    return OrderType(points=150).describe(scene, scene.box if box is None else np.array([box]))[0]


def on_a_circle(degrees, labels, task="classification"):
    angles, numbers = np.radians(degrees), np.arange(len(degrees))
    rows = (np.c_[np.cos(angles), np.sin(angles)] * (1 + numbers[:, None])).astype(np.float32)
    return Examples(rows, np.array(labels), numbers, numbers % 3, ("a",), task)


def score_at(learner, examples, degrees, context=None):
    learner.fit(examples, context or Context())
    return learner.score(5 * on_a_circle([degrees], [0]).rows)[0, 0]


def test_a_picture_gives_the_set_count_of_gradients():
    scene = Scene(drawing())
    assert Sampling().gradients(scene, scene.box).counts.tolist() == [500]


def test_image_size_leaves_no_trace():
    pixels = drawing()
    assert describe(pixels) @ describe(pixels.repeat(3, 0).repeat(3, 1)) > 0.9999
    assert describe(pixels) @ describe(drawing("house")) < 0.95


def test_a_window_is_described_as_its_crop_is():
    pixels = drawing()
    assert describe(pixels, (20.0, 10, 130, 100)) @ describe(pixels[10:100, 20:130]) > 0.9999


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (90, 120)])
def test_a_blank_image_gives_zeros_and_a_finite_score(shape, toy_data):
    blank = np.full(shape, 77, np.uint8)
    assert not describe(blank).any()
    model = shapeyard.train("order-type-nn", shapeyard.load_dataset(toy_data), CROPS)
    assert model.predict(blank).scores.tolist() == [0, 0]
    assert model.predict(blank).label == "background"


def test_nn_scores_the_nearest_proximity_and_weighs_negatives_only_in_detection():
    def cosine(degrees):
        return np.cos(np.radians(degrees))

    assert score_at(Nearest(), on_a_circle([0, 40], [0, 0]), 30) == pytest.approx(cosine(10))
    examples = on_a_circle([0, 40, 80], [0, 0, -1])
    assert score_at(Nearest(), examples, 30) == pytest.approx(cosine(10), abs=1e-6)

    mean, learner = np.float32([7, 3]), Nearest()
    rows = mean + np.float32([[1, 0], [0, 1], [-1, -1]])
    learner.fit(replace(examples, rows=rows, task="detection"), Context())
    score = learner.score(mean + on_a_circle([30], [0]).rows)[0, 0]
    assert score == pytest.approx(cosine(30) - cosine(195), abs=1e-5)


def test_editing_drops_an_object_that_lies_among_background():
    examples = on_a_circle([0, 2, 4, 6, 66, 60, 70], [0, 0, 0, 0, 0, -1, -1])
    assert score_at(EditedNearest(), examples, 66) == pytest.approx(0.5, abs=1e-6)


def test_editing_that_would_empty_a_class_says_so():
    notes, reporter = [], Reporter()
    reporter.note = notes.append
    examples = on_a_circle([0, 5, 10, 15], [0, -1, 0, -1])
    assert score_at(EditedNearest(), examples, 0, Context(reporter=reporter)) > 0.9
    assert "would empty the class 'a'" in notes[0]


@pytest.mark.parametrize("preset", ["order-type-nn", "order-type-edited-nn"])
def test_the_papers_presets_classify_crops_and_explain(preset, toy_data):
    data = shapeyard.load_dataset(toy_data)
    model = shapeyard.train(preset, data, CROPS)
    assert shapeyard.evaluate(model, data).metrics["roc_auc"] > 0.95
    panels = reasons(model, Scene(drawing()), model.predict(drawing()))
    assert [panel.title.split()[0] for panel in panels] == ["Sampled", "Nearest"]


def test_the_search_finds_objects_and_classifies_images_by_their_best_window(toy_data, tmp_path):
    data = shapeyard.load_dataset(toy_data)
    model = shapeyard.train("order-type-search", data)
    assert shapeyard.evaluate(model, data).metrics["ap50"] > 0.9
    for name in toy.CLASSES:
        (tmp_path / name).mkdir()
        for seed in range(3):
            cv2.imwrite(str(tmp_path / name / f"{seed}.png"), drawing(name, 50 + seed))
    assert shapeyard.evaluate(model, shapeyard.load_dataset(tmp_path)).metrics["roc_auc"] == 1


@pytest.mark.parametrize("preset", ["order-type-nn", "hog-svm"])
def test_similarity_is_higher_within_a_class(preset, toy_data, cli, tmp_path):
    measured = measure_similarity(preset, shapeyard.load_dataset(toy_data), each=6, boxes=True)
    assert measured.within(0).mean() > measured.between().mean() + 0.05
    assert measured.layout()[0].shape == (len(measured.labels), 2)
    result = cli("similarity", preset, toy_data, "--each", 4, "-o", tmp_path / "map.png")
    assert result.exit_code == 0 and Image.open(tmp_path / "map.png").width > 1000
