import json
import shutil

import pytest

import shapeyard
from shapeyard.errors import DataError


@pytest.fixture(scope="module")
def model_file(toy_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("evaluation") / "toy.model"
    toy_model.save(path)
    return path


def test_it_takes_the_test_split_and_says_how_many_images_were_trained_on(
    cli, model_file, toy_data
):
    report = json.loads(cli("evaluate", model_file, toy_data, "--json").stdout)
    assert (report["split"], report["images"], report["trained_on"]) == ("test", 15, 0)
    assert report["metrics"]["ap50"] > 0.8
    assert report["classes"]["cart"]["count"] == 5
    result = cli("evaluate", model_file, toy_data, "--split", "all")
    assert result.exit_code == 0
    assert "trained on 27 of them" in result.stdout
    assert "house" in result.stdout


def test_an_unreadable_image_is_missed_and_the_status_says_so(cli, model_file, toy_data, tmp_path):
    data = shutil.copytree(toy_data, tmp_path / "data")
    (data / "images/test-1.png").write_bytes(b"")
    result = cli("evaluate", model_file, data / "test.json", "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["complete"]) == (1, False)
    assert "test-1.png" in result.stderr
    assert report["classes"]["cart"]["count"] == 5
    assert report["classes"]["cart"]["recall_at_fppi"] <= 0.8


def test_the_order_of_classes_and_the_threads_change_nothing(toy_model, toy_data):
    dataset = shapeyard.load_dataset(toy_data / "test.json")
    turned = dataset.with_classes(["unused", "house", "cart"])
    expected = shapeyard.evaluate(toy_model, dataset, jobs=1).to_dict()
    assert shapeyard.evaluate(toy_model, turned, jobs=2).to_dict() == expected


def test_class_folders_score_a_detector_as_a_classifier(toy_model, toy_data, tmp_path):
    for number, name in enumerate(("cart", "house", "background") * 2, 1):
        (tmp_path / name).mkdir(exist_ok=True)
        shutil.copy(toy_data / f"images/test-{number}.png", tmp_path / name)
    evaluation = shapeyard.evaluate(toy_model, shapeyard.load_dataset(tmp_path), jobs=1)
    assert (evaluation.task, evaluation.metrics["roc_auc"]) == ("classification", 1)
    (tmp_path / "cart").rename(tmp_path / "Wagon")
    shutil.rmtree(tmp_path / "house")
    with pytest.raises(DataError, match=r"none of the model's classes \(cart, house\), only Wagon"):
        shapeyard.evaluate(toy_model, shapeyard.load_dataset(tmp_path), jobs=1)


def test_a_model_of_cropped_boxes_is_scored_on_cropped_boxes(toy_data):
    dataset = shapeyard.load_dataset(toy_data)
    model = shapeyard.train(
        "hog-svm", dataset, {"detector": {"name": "whole-image", "boxes": True}}
    )
    evaluation = shapeyard.evaluate(model, dataset, jobs=1)
    assert sum(sample.region is not None for sample in evaluation.samples) == 10
    assert evaluation.metrics["accuracy"] > 0.9
