"""Tests on the real weights, which are downloaded once."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

import shapeyard
from shapeyard.errors import ConfigError, ModelError
from shapeyard.scene import Scene
from shapeyard.sklearn import Descriptor
from shapeyard.testing import check_component, toy_dataset

NAME = "facebook/dinov2-small"
QUICK = {"descriptor.size": 56}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "weights").mkdir()
    shutil.copy(hf_hub_download(NAME, "config.json"), tmp_path / "weights")
    (tmp_path / "weights/model.safetensors").symlink_to(hf_hub_download(NAME, "model.safetensors"))
    return tmp_path / "weights"


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return toy_dataset(tmp_path_factory.mktemp("toy"))


def test_keeps_the_contract():
    check_component("dinov2", params={"size": 42})


def test_rows_are_those_of_transformers():
    import torch
    from transformers import AutoModel

    image = (
        np.random.default_rng(0).integers(0, 256, (14, 14, 3), np.uint8).repeat(16, 0).repeat(16, 1)
    )
    settings = json.loads(Path(hf_hub_download(NAME, "preprocessor_config.json")).read_text())
    pixels = (image / 255 - settings["image_mean"]) / settings["image_std"]
    with torch.inference_mode():
        output = AutoModel.from_pretrained(NAME)(
            torch.tensor(pixels).float().permute(2, 0, 1)[None]
        )
    expected = np.r_[
        output.pooler_output[0].numpy(), output.last_hidden_state[0, 1:].mean(0).numpy()
    ]
    assert Descriptor("dinov2").fit_transform([image])[0] == pytest.approx(expected, abs=1e-3)


def test_a_model_outlives_the_folder_of_its_weights(folder, toy, tmp_path):
    overrides = {**QUICK, "descriptor.model": str(folder)}
    shapeyard.train("dinov2-linear", toy, overrides).save(tmp_path / "toy.model")
    shutil.rmtree(folder)
    model = shapeyard.load_model(tmp_path / "toy.model")
    assert shapeyard.evaluate(model, toy_dataset(tmp_path, seed=1)).metrics["accuracy"] > 0.9


def test_code_and_pickles_in_a_folder_are_never_run(folder, toy, tmp_path):
    config = json.loads((folder / "config.json").read_text())
    config["auto_map"] = {"AutoModel": "custom.Model", "AutoConfig": "custom.Config"}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    overrides = {**QUICK, "descriptor.model": str(folder)}
    shapeyard.train("dinov2-linear", toy, overrides)
    assert not (tmp_path / "ran").exists()
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(ConfigError, match=r"model\.safetensors"):
        shapeyard.train("dinov2-linear", toy, overrides)


def test_wrong_folders_are_named(folder, toy):
    with pytest.raises(ConfigError, match=r"descriptor\.model.*absent.*no such folder"):
        shapeyard.train("dinov2-linear", toy, {"descriptor.model": str(folder / "absent")})
    (folder / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(ConfigError, match="not a small, base or large DINOv2"):
        shapeyard.train("dinov2-linear", toy, {"descriptor.model": str(folder)})


def test_damaged_weights_are_refused():
    descriptor = Descriptor("dinov2", size=28).fit([np.zeros((9, 9), np.uint8)]).descriptor_
    scene = Scene(np.zeros((9, 9), np.uint8))
    assert descriptor.describe(scene, scene.box).shape == (1, 768)
    descriptor.arrays["encoder.layer.3.mlp.fc1.bias"] = np.zeros(3, np.float32)
    with pytest.raises(ModelError, match=r"fc1\.bias"):
        descriptor.check_arrays()


def test_checking_a_config_does_not_load_torch():
    script = (
        "import sys; from shapeyard.config import resolve_pipeline; "
        "resolve_pipeline('dinov2-linear'); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.skipif("SHAPEYARD_DATA" not in os.environ, reason="SHAPEYARD_DATA is not set")
def test_classifies_photographs_from_three_examples_a_class():
    root = Path(os.environ["SHAPEYARD_DATA"], "caltech10")
    train, test = shapeyard.load_dataset(root / "train"), shapeyard.load_dataset(root / "test")
    model = shapeyard.train("dinov2-linear", train.subset(range(0, len(train), 10)))
    assert shapeyard.evaluate(model, test.subset(range(0, len(test), 8))).metrics["accuracy"] > 0.9
