import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import shapeyard


@pytest.fixture(scope="module")
def model(cli, toy_data, tmp_path_factory):
    path = tmp_path_factory.mktemp("commands") / "toy.model"
    result = cli("train", "fast", toy_data, "-o", path, "--set", "detector.overlap=0.25")
    assert result.exit_code == 0, result.stderr
    return path


def test_train_takes_the_training_split_and_the_overrides(model):
    loaded = shapeyard.load_model(model)
    assert len(loaded.trained_on) == 27
    assert loaded.config.to_dict()["detector"]["overlap"] == 0.25


def test_predict_writes_coco_results(cli, model, toy_data, tmp_path):
    assert cli("predict", model, toy_data / "test.json", "-o", tmp_path / "a.json").exit_code == 0
    found = json.loads((tmp_path / "a.json").read_text())
    truth = json.loads((toy_data / "test.json").read_text())["annotations"]
    keys = [(entry["image_id"], entry["category_id"]) for entry in found]
    assert keys == [(entry["image_id"], entry["category_id"]) for entry in truth]
    assert (found[0]["file_name"], found[0]["label"]) == ("images/test-1.png", "cart")
    np.testing.assert_allclose([f["bbox"] for f in found], [t["bbox"] for t in truth], atol=9)


def test_all_candidates_are_the_same_on_any_number_of_threads(cli, model, toy_data, tmp_path):
    for jobs in (1, 2):
        options = ("-o", tmp_path / f"{jobs}.json", "--threshold=-inf", "--jobs", jobs)
        cli("predict", model, toy_data / "test.json", *options)
    assert len(json.loads((tmp_path / "1.json").read_text())) > 20
    assert (tmp_path / "1.json").read_text() == (tmp_path / "2.json").read_text()


def test_images_of_one_name_get_their_own_drawings(cli, model, toy_data, tmp_path):
    for number, folder in enumerate("ab", 1):
        (tmp_path / folder).mkdir()
        shutil.copy(toy_data / f"images/test-{number}.png", tmp_path / folder / "same.png")
    images = [tmp_path / folder / "same.png" for folder in "ab"]
    result = cli("predict", model, *images, "--draw", tmp_path / "drawn")
    assert "a/same.png: cart" in result.stdout and "b/same.png: house" in result.stdout
    assert len({path.read_bytes() for path in (tmp_path / "drawn").glob("*.png")}) == 2


def test_no_output_replaces_an_input(cli, model, toy_data, tmp_path):
    image = tmp_path / "one.png"
    shutil.copy(toy_data / "images/test-1.png", image)
    inputs = (image, model, toy_data / "train.json")
    before = [path.read_bytes() for path in inputs]
    for command in (
        ("predict", model, image, "--draw", tmp_path),
        ("predict", model, image, "-o", image),
        ("predict", model, image, "-o", model),
        ("explain", model, image, "-o", image),
        ("train", "fast", inputs[2], "-o", inputs[2]),
    ):
        assert cli(*command).exit_code == 2
    assert [path.read_bytes() for path in inputs] == before


def test_a_missing_output_folder_is_found_before_training(cli, toy_data, tmp_path, monkeypatch):
    monkeypatch.setattr("shapeyard.training.train", lambda *_, **__: pytest.fail("trained"))
    result = cli("train", "fast", toy_data, "-o", tmp_path / "absent/model")
    assert result.exit_code == 2
    assert "absent does not exist" in result.stderr


def test_a_wrong_config_is_a_plain_message(cli, tmp_path):
    result = cli("train", "xcc", "no-data", "-o", tmp_path / "m", "--set", "learner=[bold]x")
    assert result.exit_code == 2
    assert result.stderr.startswith("Error: ") and "Traceback" not in result.stderr


@pytest.mark.parametrize("preset", ["best", "fast", "xcc"])
def test_explain_draws_more_than_the_boxes(cli, preset, toy_data, tmp_path):
    cli("train", preset, toy_data, "-o", tmp_path / "m")
    Image.new("L", (1, 1)).save(tmp_path / "dot.png")
    for image in (tmp_path / "dot.png", toy_data / "images/test-1.png"):
        assert cli("explain", tmp_path / "m", image, "-o", tmp_path / "why.png").exit_code == 0
    picture = np.asarray(Image.open(tmp_path / "why.png").convert("L"))
    assert picture.shape[1] > 900
    assert picture[:, picture.shape[1] // 2 :].std() > 10


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "__pycache__").touch()  # A file in the folder's place stops even root.
    (tmp_path / "use.py").write_text(
        "from shapeyard.jit import kernel\n@kernel\ndef twice(x): return 2 * x\nprint(twice(4))"
    )
    blocked = str(tmp_path / "__pycache__")
    places = {"HOME": blocked, "XDG_CACHE_HOME": blocked, "NUMBA_CACHE_DIR": blocked}
    command = [sys.executable, tmp_path / "use.py"]
    result = subprocess.run(command, env=os.environ | places, capture_output=True, text=True)
    assert result.stdout == "8\n"
    assert result.stderr.startswith("Compiling")
