import io
import json
import subprocess
import sys
import zipfile
from contextlib import suppress

import numpy as np
import pytest

import shapeyard
from shapeyard.errors import ModelError
from shapeyard.files import atomic_write


@pytest.fixture(scope="module")
def saved(toy_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "toy.model"
    toy_model.save(path)
    return path


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewritten(path, content):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in content.items():
            archive.writestr(name, data)
    return path


def with_manifest(saved, path, **changes):
    content = members(saved)
    content["manifest.json"] = json.dumps(json.loads(content["manifest.json"]) | changes)
    return rewritten(path, content)


def as_npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def test_a_new_process_gives_the_same_answers(toy_model, saved, toy_data):
    image = toy_data / "images/test-1.png"
    script = (
        "import sys, shapeyard; found = shapeyard.load_model(sys.argv[1]).predict(sys.argv[2], -1);"
        "print(found.boxes.tolist(), found.scores.tolist(), 'sklearn' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, saved, image], text=True)
    found = toy_model.predict(image, -1)
    assert len(found) > 1
    assert printed.strip() == f"{found.boxes.tolist()} {found.scores.tolist()} False"


@pytest.mark.parametrize("preset", ["fast", "xcc"])
def test_one_seed_gives_one_model_whatever_the_jobs(preset, toy_data, tmp_path):
    dataset, files = shapeyard.load_dataset(toy_data / "train.json"), []
    for seed, jobs in ((3, 1), (3, 2), (4, 2)):
        shapeyard.train(preset, dataset, seed=seed, jobs=jobs).save(tmp_path / "model")
        files.append(members(tmp_path / "model"))
    assert files[0] == files[1]
    assert any(files[0][name] != files[2][name] for name in files[0] if name != "manifest.json")


def test_saving_a_loaded_model_changes_no_byte(saved, tmp_path):
    shapeyard.load_model(saved).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()


def test_foreign_and_missing_files(saved, tmp_path):
    (tmp_path / "text").write_text("hello")
    (tmp_path / "half").write_bytes(saved.read_bytes()[:5000])
    np.savez(tmp_path / "arrays.npz", a=np.zeros(3))
    for name in ("text", "half", "arrays.npz"):
        with pytest.raises(ModelError, match=f"{name}: .*not a shapeyard model"):
            shapeyard.load_model(tmp_path / name)
    with pytest.raises(ModelError, match="absent: cannot be read"):
        shapeyard.load_model(tmp_path / "absent")


def test_a_newer_format_asks_for_an_upgrade(saved, tmp_path):
    with pytest.raises(ModelError, match=r"newer shapeyard \(9.0\) in format 2"):
        shapeyard.load_model(
            with_manifest(saved, tmp_path / "m", format_version=2, shapeyard="9.0")
        )


def test_a_missing_plugin_names_its_package(saved, tmp_path):
    provider = {"kind": "learner", "name": "magic", "package": "yard-magic", "version": "2"}
    with pytest.raises(ModelError, match="install the package yard-magic"):
        shapeyard.load_model(with_manifest(saved, tmp_path / "m", components=[provider]))


def test_a_model_cannot_name_code_or_files(saved, toy_model, tmp_path):
    for change in ({"learner": "os:getcwd"}, {"extends": str(tmp_path / "other.yaml")}):
        config = toy_model.config.to_dict() | change
        with pytest.raises(ModelError, match="there is no"):
            shapeyard.load_model(with_manifest(saved, tmp_path / "m", config=config))


def test_object_arrays_are_refused(saved, tmp_path):
    content = members(saved) | {"learner/extra.npy": as_npy(np.array([{}], object))}
    with pytest.raises(ModelError, match="not a plain array"):
        shapeyard.load_model(rewritten(tmp_path / "m", content))


def test_flipped_bytes_are_caught_or_harmless(saved, toy_model, toy_data, tmp_path):
    rng, whole = np.random.default_rng(0), saved.read_bytes()
    image = toy_data / "images/test-1.png"
    places = np.r_[rng.integers(0, len(whole), 40), len(whole) - rng.integers(1, 1500, 60)]
    caught = 0
    for place in places:
        damaged = bytearray(whole)
        damaged[place] ^= 1 << rng.integers(8)
        (tmp_path / "m").write_bytes(damaged)
        try:
            model = shapeyard.load_model(tmp_path / "m")
        except ModelError:
            caught += 1
        else:
            np.testing.assert_array_equal(
                model.predict(image).boxes, toy_model.predict(image).boxes
            )
    assert caught >= 40


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("preset", ["fast", "xcc"])
def test_altered_arrays_never_reach_a_kernel_unchecked(preset, toy_data, tmp_path):
    path, image = tmp_path / "m", toy_data / "images/test-1.png"
    shapeyard.train(preset, shapeyard.load_dataset(toy_data / "train.json"), jobs=1).save(path)
    content = members(path)
    for name in content.keys() - {"manifest.json"}:
        array = np.load(io.BytesIO(content[name]))
        for broken in (array[None], array.astype(np.float16)):
            with pytest.raises(ModelError, match=name.split("/")[0]):
                shapeyard.load_model(rewritten(path, content | {name: as_npy(broken)}))
        with pytest.raises(ModelError, match="missing"):
            shapeyard.load_model(rewritten(path, {k: v for k, v in content.items() if k != name}))
        fills = [np.full(array.shape, fill).astype(array.dtype) for fill in (0, -7, 10**9)]
        for altered in (*fills, array[:-1] if array.ndim else array):
            with suppress(ModelError):
                model = shapeyard.load_model(rewritten(path, content | {name: as_npy(altered)}))
                assert model.predict(image, -np.inf).boxes.shape[1] == 4


def test_an_interrupted_write_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "model"
    path.write_bytes(b"earlier")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"earlier"
