import cv2
import numpy as np
import pytest

import shapeyard
import toy
from shapeyard import boxes as geometry
from shapeyard.errors import ConfigError, DataError
from shapeyard_plugins.detectors.lattice import learn_aspects


def trained(folder, scenes, preset="fast", *overrides):
    dataset = shapeyard.load_dataset(toy.write_coco(folder / "train.json", scenes))
    return shapeyard.train(preset, dataset, overrides, jobs=1)


def carts(count, seed=0):
    rng = np.random.default_rng(seed)
    return [
        (image, [("cart", box)]) for image, box in (toy.scene(rng, "cart") for _ in range(count))
    ]


def negatives(count, **size):
    rng = np.random.default_rng(5)
    return [(toy.clutter(rng, **size), []) for _ in range(count)]


def assert_found(found, *boxes, iou=0.6):
    assert len(found) == len(boxes)
    assert (geometry.iou(np.array(boxes, float), found.boxes).max(axis=1) > iou).all()


@pytest.mark.parametrize("preset", ["best", "fast", "hog-svm", "xcc"])
def test_presets_find_two_classes_and_leave_clean_images_alone(preset, toy_data):
    model = shapeyard.train(preset, shapeyard.load_dataset(toy_data), jobs=1)
    assert shapeyard.evaluate(model, shapeyard.load_dataset(toy_data)).metrics["ap50"] > 0.95
    assert not any(len(model.predict(image)) for image, _ in negatives(5))
    for shape in ((1, 1), (1, 300), (200, 300), (200, 300, 3)):
        assert len(model.predict(np.full(shape, 90, np.uint8), threshold=-np.inf)) == 0
    assert len(model.predict(np.eye(3), threshold=-np.inf)) == 0


@pytest.mark.parametrize("zoom", [0.65, 2, 9])
def test_objects_are_found_beyond_the_training_sizes(toy_model, zoom):
    image, [(_, box)] = carts(1, seed=9)[0]
    found = toy_model.predict(cv2.resize(image, None, fx=zoom, fy=zoom), threshold=-np.inf)
    assert_found(found[:1], np.multiply(box, zoom))


def test_size_limits_are_obeyed(toy_model):
    image = toy.clutter(np.random.default_rng(1), 420, 240)
    small, large = (20, 30, 90, 86), (190, 50, 390, 210)
    for box in (small, large):
        toy.draw_object(image, "cart", box)
    assert_found(toy_model.predict(image, max_size=100), small)
    assert_found(toy_model.predict(image, min_size=140), large)
    with pytest.raises(ConfigError, match="more than max_size"):
        toy_model.predict(image, min_size=90, max_size=50)


def test_a_crowd_of_small_objects_in_a_large_image(toy_model):
    image = toy.clutter(np.random.default_rng(2), 1500, 1100)
    boxes = [(x, y, x + 60, y + 60) for x in range(20, 1420, 110) for y in range(20, 1020, 110)]
    for box in boxes:
        toy.draw_object(image, "house", box)
    assert_found(toy_model.predict(image), *boxes)
    alone, threaded = (toy_model.predict(image, -np.inf, jobs=jobs) for jobs in (1, 2))
    np.testing.assert_array_equal(alone.boxes, threaded.boxes)


def test_large_photographs_are_shrunk_and_answered_in_their_own_pixels(tmp_path):
    def enlarged(image, objects):
        bigger = cv2.resize(image, None, fx=12, fy=12)
        return bigger, [(name, [12 * edge for edge in box]) for name, box in objects]

    model = trained(tmp_path, [enlarged(*scene) for scene in carts(8) + negatives(2)])
    assert model.zoom < 0.2
    image, [(_, box)] = enlarged(*carts(1, seed=9)[0])
    assert_found(model.predict(image), box)


def test_mirroring_is_chosen_only_for_objects_that_face_either_way(tmp_path):
    def turned(image, objects):
        boxes = geometry.mirror(np.array([objects[0][1]]), image.shape[1])
        return cv2.flip(image, 1), [("cart", boxes[0].tolist())]

    one_way = carts(12)
    either_way = one_way[:7] + [turned(*scene) for scene in one_way[7:]]
    assert not trained(tmp_path, one_way).pipeline.detector.arrays["mirrored"]
    assert trained(tmp_path, either_way).pipeline.detector.arrays["mirrored"]


@pytest.mark.parametrize("with_negatives", [True, False])
def test_training_on_tight_crops_finds_objects_in_scenes(tmp_path, with_negatives):
    crops = [
        (image[y0:y1, x0:x1], [("cart", (0, 0, x1 - x0, y1 - y0))])
        for image, [(_, (x0, y0, x1, y1))] in carts(15)
    ]
    model = trained(tmp_path, crops + negatives(15 * with_negatives, width=76, height=60))
    for image, [(_, box)] in carts(4, seed=9):
        assert_found(model.predict(image)[:1], box)


def test_mixed_aspect_ratios_get_boxes_of_their_own_shape(tmp_path):
    def house(rng, wide, tall):
        image, (x, y) = toy.clutter(rng, 200, 160), rng.integers(5, 40, 2).tolist()
        toy.draw_object(image, "house", box := (x, y, x + wide, y + tall))
        return image, [("house", box)]

    rng, shapes = np.random.default_rng(0), [(40, 110), (70, 70), (140, 45)]
    model = trained(tmp_path, [house(rng, *shape) for shape in shapes * 6])
    for image, [(_, box)] in (house(rng, *shape) for shape in shapes):
        assert_found(model.predict(image), box, iou=0.75)


def test_no_more_shapes_are_used_than_the_boxes_need():
    boxes = np.array([[0, 0, width, 10] for width in (10, 11, 12, 40, 44)], float)
    assert len(learn_aspects(boxes[:3], np.zeros(3, int), 3)) == 1
    np.testing.assert_allclose(learn_aspects(boxes, np.zeros(5, int), 3), [1.1, 4.2], atol=0.01)


@pytest.mark.parametrize("preset", ["best", "fast", "xcc"])
def test_one_image_is_enough_to_train_on(tmp_path, preset):
    [(image, [(_, box)])] = scenes = carts(1)
    assert_found(trained(tmp_path, scenes, preset).predict(image)[:1], box)


def test_data_without_objects_says_what_is_needed(tmp_path):
    with pytest.raises(DataError, match="needs at least one"):
        trained(tmp_path, negatives(3))


def test_a_slow_pairing_announces_its_time(toy_data, monkeypatch):
    class Listener(shapeyard.context.Reporter):
        def note(self, message):
            raise InterruptedError(message)

    monkeypatch.setattr("shapeyard_plugins.hog.descriptor.Hog.cost", lambda _: 0.01)
    with pytest.raises(InterruptedError, match=r"slow: expect about \d+ s an image"):
        shapeyard.train("hog-svm", shapeyard.load_dataset(toy_data), reporter=Listener())


@pytest.mark.parametrize(("preset", "least"), [("best", 0.94), ("fast", 0.9), ("xcc", 0.9)])
def test_presets_on_the_weizmann_horses(real_data, preset, least):
    horses = shapeyard.load_dataset(real_data / "horses")
    assert shapeyard.evaluate(shapeyard.train(preset, horses), horses).metrics["ap50"] > least


@pytest.mark.parametrize(("crops", "margin"), [(12, 0), (6, 1), (0, 1)])
def test_no_stage_learns_a_margin_from_tight_crops_alone(tmp_path, crops, margin):
    scenes = carts(12)
    for index, (image, [(_, (x0, y0, x1, y1))]) in enumerate(scenes[:crops]):
        scenes[index] = image[y0:y1, x0:x1], [("cart", (0, 0, x1 - x0, y1 - y0))]
    trained(tmp_path, scenes + negatives(8), "fast").save(tmp_path / "model")
    pipeline = shapeyard.load_model(tmp_path / "model").pipeline
    for stage in (pipeline, *pipeline.detector.stages.values()):
        [hog] = stage.features.sources
        assert hog.layout.context == margin
