"""Awkward inputs, through training, prediction and evaluation."""

import json
import shutil

import cv2
import numpy as np
import pytest
from format_fixtures import orientation, write
from PIL import Image

from toy import scene, write_coco


@pytest.fixture(scope="module")
def model(toy_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("awkward") / "model"
    toy_model.save(path)
    return path


def test_every_pixel_format_gives_the_same_detections(toy_model, tmp_path):
    gray, _ = scene(np.random.default_rng(7), "house")
    image = Image.fromarray(gray)
    cv2.imwrite(str(tmp_path / "16.png"), gray.astype(np.uint16) * 257)
    cv2.imwrite(str(tmp_path / "12.tif"), gray.astype(np.uint16) << 4)
    image.convert("P").save(tmp_path / "palette.PNG")
    image.convert("CMYK").save(tmp_path / "cmyk.tiff")
    image.convert("RGB").save(tmp_path / "rgb.bmp")
    image.save(tmp_path / "gray.pgm")
    image.save(tmp_path / "gray.webp", lossless=True)
    image.save(tmp_path / "png.jpg", "PNG")
    image.rotate(90, expand=True).save(tmp_path / "turned.png", exif=orientation(6))
    expected = toy_model.predict(gray)
    assert expected.names[0] == "house"
    for path in tmp_path.iterdir():
        found = toy_model.predict(path)
        assert np.array_equal(found.boxes, expected.boxes), path.name
        assert np.array_equal(found.scores, expected.scores), path.name


@pytest.fixture
def broken_data(toy_data, tmp_path):
    folder = shutil.copytree(toy_data, tmp_path / "data")
    for split in ("train", "test"):
        first, second, third = (folder / f"images/{split}-{number}.png" for number in (1, 2, 4))
        write(first, first.read_bytes()[:900])
        write(second, b"")
        third.unlink()
    return folder


def names_broken(result, split):
    return all(result.stderr.count(f"{split}-{number}.png") == 1 for number in (1, 2, 4))


def test_training_goes_on_past_broken_images(cli, broken_data, tmp_path):
    result = cli("train", "fast", broken_data, "-o", tmp_path / "model", "--jobs", 1)
    assert result.exit_code == 0 and names_broken(result, "train")
    assert "24 images" in result.stdout and "test-1" not in result.stderr


def test_prediction_goes_on_and_exits_1(cli, model, broken_data, tmp_path):
    result = cli("predict", model, broken_data / "test.json", "-o", tmp_path / "out.json")
    assert result.exit_code == 1 and names_broken(result, "test")
    assert (
        len({entry["image_id"] for entry in json.loads((tmp_path / "out.json").read_text())}) >= 6
    )


def test_evaluation_counts_their_objects_as_missed(cli, model, broken_data):
    result = cli("evaluate", model, broken_data, "--json")
    assert result.exit_code == 1 and names_broken(result, "test")
    report = json.loads(result.stdout)
    assert not report["complete"] and 0.4 < report["metrics"]["ap50"] < 0.75


@pytest.mark.parametrize(
    "names",
    [["house"], ["house"] * 4, ["house"] * 4 + ["cart", None]],
    ids=["one image", "no negatives", "a class with one box"],
)
def test_very_little_data_trains(cli, tmp_path, names):
    rng = np.random.default_rng(3)
    drawn = [(name, *scene(rng, name)) for name in names]
    write_coco(tmp_path / "all.json", [(image, [(n, box)] if n else []) for n, image, box in drawn])
    assert cli("train", "fast", tmp_path, "-o", tmp_path / "model", "--jobs", 1).exit_code == 0
    assert "house" in cli("predict", tmp_path / "model", tmp_path / "images/all-1.png").stdout


def test_images_without_labels_say_what_is_needed(cli, toy_data, tmp_path):
    result = cli("train", "fast", toy_data / "images", "-o", tmp_path / "model")
    assert result.exit_code == 2 and "box" in result.stderr
