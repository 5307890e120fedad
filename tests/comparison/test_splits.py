import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shapeyard import load_dataset
from shapeyard.comparison.cache import Cache
from shapeyard.comparison.experiment import DataSpec, Protocol
from shapeyard.comparison.splits import holdout, kfold, reserved
from shapeyard.comparison.studies import prepare_study
from shapeyard.comparison.versions import CodeVersion
from shapeyard.context import Context
from shapeyard.data.checking import check_images
from shapeyard.data.copies import group_copies
from shapeyard.data.dataset import Dataset, Sample
from shapeyard.errors import DataError
from toy import clutter, draw_object, write_coco


def tagged(counts, copies=1):
    samples = [
        Sample(Path(f"{tag}/{number}-{copy}"), "", tag=tag, digest=f"{number * 37 % 101}/{tag}")
        for tag, count in enumerate(counts, -1)
        for number in range(count)
        for copy in range(copies)
    ]
    return Dataset(samples, ("a", "b"))


def digests(dataset, indices):
    return {dataset.samples[index].digest for index in indices}


def tally(dataset, indices):
    return np.bincount([dataset.samples[i].tag + 1 for i in indices], minlength=3)


def study(spec, protocol="auto", seeds=(0,)):
    parts = DataSpec.model_validate(spec), Protocol.model_validate(protocol)
    return prepare_study("d", *parts, seeds, Context(), Cache(gigabytes=0), CodeVersion("", ""))


counts = st.tuples(*[st.integers(4, 30)] * 3)


@settings(max_examples=30)
@given(counts, st.integers(0, 99), st.integers(1, 2))
def test_a_holdout_is_stratified_and_keeps_copies_and_the_reserve_in_place(counts, seed, copies):
    dataset = tagged(counts, copies)
    train, test = holdout(dataset, 0.5, seed, reserve=0.2)
    assert sorted([*train, *test]) == list(range(len(dataset)))
    assert not digests(dataset, train) & digests(dataset, test)
    assert np.abs(tally(dataset, test) / copies - np.array(counts) / 2).max() <= 0.5
    assert tally(dataset, reserved(dataset, 0.2)).tolist() == [
        copies * round(n / 5) for n in counts
    ]
    assert set(reserved(dataset, 0.2)) <= set(train)


@settings(max_examples=30)
@given(counts, st.integers(0, 99), st.integers(2, 4))
def test_k_folds_test_each_image_once_and_evenly(counts, seed, folds):
    dataset = tagged(counts, 2)
    splits = kfold(dataset, folds, seed)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(dataset)))
    assert np.ptp([tally(dataset, test) for _, test in splits], axis=0).max() <= 2
    assert not any(digests(dataset, train) & digests(dataset, test) for train, test in splits)


def test_a_split_depends_on_the_seed_and_not_on_the_order_of_files():
    dataset = tagged((9, 9, 9))
    backwards = dataset.subset(range(26, -1, -1))
    tested = digests(dataset, holdout(dataset, 0.3, 1)[1])
    assert tested == digests(backwards, holdout(backwards, 0.3, 1)[1])
    assert tested != digests(dataset, holdout(dataset, 0.3, 2)[1])


def test_a_class_of_one_image_stays_in_training():
    dataset = tagged((5, 5, 1))
    assert tally(dataset, holdout(dataset, 0.9, 0)[0]).tolist() == [1, 1, 1]


@pytest.fixture
def leaky(toy_data, tmp_path):
    """The toy data, with a smaller JPEG of a training negative as the last test image."""
    folder = Path(shutil.copytree(toy_data, tmp_path / "data"))
    image = cv2.resize(cv2.imread(str(folder / "images/train-3.png")), (128, 96), interpolation=3)
    cv2.imwrite(str(folder / "images/copy.jpg"), image, [cv2.IMWRITE_JPEG_QUALITY, 80])
    content = json.loads((folder / "test.json").read_text())
    content["images"].append({"id": 99, "file_name": "images/copy.jpg"})
    (folder / "test.json").write_text(json.dumps(content))
    return {"train": folder / "train.json", "test": folder / "test.json"}


def test_a_given_split_loses_the_training_copies_of_its_test_images(leaky):
    prepared = study(leaky)
    assert (len(prepared.folds[0].train), len(prepared.folds[0].test)) == (26, 16)
    assert "images/train-3.png" in prepared.notes[0]
    assert len(study(leaky, {"copies": "identical"}).folds[0].train) == 27


def test_a_re_encoded_copy_never_straddles_a_fold(leaky):
    for fold in study(leaky, "kfold", seeds=(0, 1, 2)).folds:
        assert (2 in fold.test) == (42 in fold.test)


def test_testing_on_the_training_images_is_refused(toy_data):
    same = {"train": toy_data / "train.json", "test": toy_data / "train.json"}
    with pytest.raises(DataError, match="every training image is also a test image"):
        study(same)
    assert len(study(same, {"copies": "ignore"}).folds[0].train) == 27


def test_a_folder_keeps_its_own_splits_and_shares_out_added_negatives(toy_data, tmp_path):
    rng = np.random.default_rng(5)
    for number in range(6):
        cv2.imwrite(str(tmp_path / f"{number}.png"), clutter(rng))
    (fold,) = study({"data": toy_data, "negatives": tmp_path}).folds
    assert (len(fold.train), len(fold.test)) == (27 + 4, 15 + 2)


def test_the_datas_own_negatives_can_be_left_out(toy_data):
    kept = study({"data": toy_data, "classes": ["cart"], "own_negatives": False}).dataset
    assert len(kept) == kept.counts()["cart"] == 14


def test_cross_validation_can_keep_to_the_training_split(toy_data):
    assert len(study({"data": toy_data, "train_split": "train"}, "kfold").dataset) == 27


def test_protocols_that_the_data_cannot_serve_are_refused(toy_data):
    with pytest.raises(DataError, match="too few distinct images"):
        study(toy_data / "train.json", {"name": "kfold", "folds": 40})


def test_frames_of_a_fixed_camera_are_not_copies(tmp_path):
    background, scenes = clutter(np.random.default_rng(0), 960, 720), []
    for x in (100, 300, 500):
        image, box = background.copy(), (x, 100, x + 6, 106)
        draw_object(image, "house", box, 140)
        scenes.append((image, [("house", box)]))
    dataset = check_images(
        load_dataset(write_coco(tmp_path / "a.json", [*scenes, (background, [])]))
    )
    assert group_copies(dataset.samples).tolist() == [0, 1, 2, 3]


def test_the_horses_known_copies_are_found(real_data):
    prepared = study({side: real_data / f"horses/{side}.json" for side in ("train", "test")})
    assert "2 (images/horse004.jpg, images/horse071.jpg)" in prepared.notes[0]
