"""Data sets as their authors saved them."""

import numpy as np
import pytest
from format_fixtures import checked, objects

from shapeyard.data.loading import load_dataset
from shapeyard.data.writing import write_dataset

READINGS = {
    "raccoon-voc-csv": ("voc", 20, 22, 0),
    "bccd-voc": ("voc", 364, 4886, 2),
    "faces-dlib": ("dlib", 9, 43, 0),
    "fruit-labelme": ("labelme", 3, 29, 0),
    "coco8-yolo": ("yolo", 8, 30, 0),
    "coco8-seg-yolo": ("yolo", 8, 30, 0),
    "graz-pascal1": ("pascal1", 5, 5, 0),
    "weizmann-masks": ("masks", 9, 9, 0),
    "caltech101": ("caltech101", 18, 18, 0),
    "exif-orientation": ("folders", 9, 0, 0),
    "pngsuite": ("folders", 161, 161, 0),
}


@pytest.mark.parametrize("name", READINGS)
def test_readings_and_round_trips(real_data, tmp_path, name):
    dataset = checked(real_data / "formats" / name)
    count = sum(dataset.counts().values())
    assert (dataset.format, len(dataset), count, len(dataset.problems)) == READINGS[name]
    for format in ("coco", "csv", "voc", "yolo") * dataset.has_boxes:
        write_dataset(dataset, tmp_path / format, format)
        copy = checked(tmp_path / format)
        assert len(copy) == len(dataset) and copy.counts() == dataset.counts()
        twins = {sample.digest: sample for sample in copy.samples}
        for sample in dataset.samples:
            np.testing.assert_allclose(twins[sample.digest].boxes, sample.boxes, atol=0.002)


@pytest.mark.parametrize("name", ["raccoon-voc-csv", "bccd-voc"])
def test_tables_agree_with_the_xml(real_data, name):
    folder = real_data / "formats" / name
    assert objects(load_dataset(folder, format="csv")) == objects(load_dataset(folder))


def test_splits(real_data):
    faces, horses = (
        load_dataset(real_data / "formats/faces-dlib"),
        load_dataset(real_data / "horses"),
    )
    assert faces.for_training().counts() == {"object": 18}
    assert faces.for_evaluation().counts() == {"object": 25}
    assert (len(horses.for_training()), len(horses.for_evaluation())) == (200, 456)


def test_all_orientations_show_one_scene(real_data):
    samples = load_dataset(real_data / "formats/exif-orientation").samples
    scenes = np.array([sample.read()[::8, ::8] for sample in samples], float)
    assert np.abs(scenes - scenes[0]).mean(axis=(1, 2, 3)).max() < 5
