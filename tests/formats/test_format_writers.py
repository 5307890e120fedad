import contextlib
import io
import json

import numpy as np
import pytest
from format_fixtures import BOX, checked, coco, names, objects, one_cat, orientation, picture, write
from hypothesis import given, settings
from hypothesis import strategies as st

from shapeyard.answers import Classification, Detections
from shapeyard.data.loading import load_inputs
from shapeyard.data.predictions import prediction_writer
from shapeyard.data.writing import write_dataset
from shapeyard.errors import ShapeyardError

TARGETS = {"coco": "out.json", "csv": "out.csv", "voc": "out", "yolo": "out"}
NAMES = ["=1+1", "no", "007", 'a "b", <c> & d;', "猫 é"]
CORNER = st.tuples(st.floats(0, 40), st.floats(0, 40), st.floats(0.01, 39), st.floats(0.01, 39))
FOUND = Detections(
    np.array([BOX, BOX], float), np.array([0.5, -2]), np.array([1, 0]), ("emu", "cat")
)


def by_picture(dataset):
    found = objects(dataset)
    return {sample.digest: (found[sample.name], sample.splits) for sample in dataset.samples}


@pytest.mark.parametrize("format", TARGETS)
@settings(max_examples=10)
@given(drawn=st.lists(st.tuples(st.sampled_from(NAMES), CORNER), min_size=1, max_size=6))
def test_round_trips_keep_boxes_names_negatives_and_splits(tmp_path_factory, format, drawn):
    folder = tmp_path_factory.mktemp("trip")
    boxes = [(name, [x, y, x + width, y + height]) for name, (x, y, width, height) in drawn]
    picture(folder / "in/x/-a b.jpg", exif=orientation(6))
    picture(folder / "in/y/-a b.jpg")
    picture(folder / "in/y/-a b.png")
    write(folder / "in/train.json", coco({"x/-a b.jpg": boxes, "y/-a b.png": []}))
    write(folder / "in/test.json", coco({"y/-a b.jpg": boxes[:1]}))
    original = checked(folder / "in")
    write_dataset(original, folder / TARGETS[format], format)
    copy = checked(folder / TARGETS[format])
    assert copy.format == format and not copy.problems and len(copy) == 3
    for digest, (expected, splits) in by_picture(original).items():
        found, found_splits = by_picture(copy)[digest]
        assert found_splits == splits and [name for name, _ in found] == [n for n, _ in expected]
        np.testing.assert_allclose([box for _, box in found], [b for _, b in expected], atol=0.01)


@pytest.mark.parametrize("format", TARGETS)
def test_ignored_boxes_never_become_objects(tmp_path, format):
    content = coco({picture(tmp_path / "in/a.png").name: [("cat", BOX)] * 3})
    content["annotations"][0]["iscrowd"] = content["annotations"][1]["ignore"] = 1
    dataset = checked(write(tmp_path / "in/all.json", content))
    remarks = write_dataset(dataset, tmp_path / TARGETS[format], format)
    copy = checked(tmp_path / TARGETS[format])
    assert copy.counts() == {"cat": 1}
    assert bool(remarks) == (copy.samples[0].crowd.tolist() != [True, False, False])


def test_csv_keeps_formulas_as_text(tmp_path):
    write(tmp_path / "in.json", coco({picture(tmp_path / "@a.png").name: [("=1+1", BOX)]}))
    write_dataset(checked(tmp_path / "in.json"), tmp_path / "out.csv")
    assert "'@a.png,100,80,'=1+1,10" in (tmp_path / "out.csv").read_text("utf-8")


def test_inputs_are_never_replaced(tmp_path):
    [file] = one_cat(tmp_path, "coco")
    before, dataset = file.read_bytes(), checked(tmp_path)
    for target, format in ((file, "coco"), (tmp_path / "images/a.png", "csv"), (tmp_path, "voc")):
        with pytest.raises(ShapeyardError, match=r"part of the input|already exists"):
            write_dataset(dataset, target, format)
    with pytest.raises(ShapeyardError, match="part of the input"):
        prediction_writer(file, dataset, ["cat"]).__enter__()
    assert file.read_bytes() == before


@pytest.mark.parametrize("format", TARGETS)
def test_an_interruption_leaves_nothing(tmp_path, monkeypatch, format):
    def interrupt(*_):
        raise KeyboardInterrupt

    one_cat(tmp_path / "in", "coco")
    monkeypatch.setattr("pathlib.Path.replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_dataset(checked(tmp_path / "in"), tmp_path / TARGETS[format], format)
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def predict(dataset, target, answer, format=None):
    with prediction_writer(target, dataset, answer.classes, format) as add:
        for sample in dataset.samples:
            add(sample, answer)


def test_the_json_list_uses_the_data_sets_own_ids(tmp_path):
    coco_tools = pytest.importorskip("pycocotools.coco")
    content = coco({picture(tmp_path / "images/a.png").name: []})
    content |= {"info": {}, "categories": [{"id": 17, "name": "cat"}]}
    content["images"][0]["id"] = 42
    file = write(tmp_path / "all.json", content)
    predict(load_inputs([file]), tmp_path / "out.json", FOUND)
    shared = {"image_id": 42, "bbox": [10, 20, 40, 40], "file_name": "images/a.png"}
    assert json.loads((tmp_path / "out.json").read_text()) == [
        shared | {"category_id": 17, "label": "cat", "score": 0.5},
        shared | {"category_id": 18, "label": "emu", "score": -2},
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        assert len(coco_tools.COCO(file).loadRes(str(tmp_path / "out.json")).anns) == 2


def test_classifications_and_empty_lists(tmp_path):
    picture(tmp_path / "cat/a.png")
    file, empty = io.BytesIO(), io.BytesIO()
    predict(load_inputs([tmp_path]), file, Classification(np.array([1.0, 2.0]), ("cat", "dog")))
    assert json.loads(file.getvalue()) == [
        {"file_name": "cat/a.png", "label": "dog", "scores": {"cat": 1, "dog": 2}}
    ]
    predict(load_inputs([tmp_path]), empty, Detections())
    assert json.loads(empty.getvalue()) == []


@pytest.mark.parametrize("format", TARGETS)
def test_predictions_in_each_format(tmp_path, format):
    picture(tmp_path / "images/a.png")
    target = tmp_path / TARGETS[format]
    predict(load_inputs([tmp_path / "images"]), target, FOUND, format)
    if target.is_dir():
        (tmp_path / "images").rename(target / "images")
    assert objects(checked(target)) == {"images/a.png": [("cat", BOX), ("emu", BOX)]}


def test_classified_crops_keep_their_place(tmp_path):
    boxes = [BOX, [60, 5, 90, 40]]
    images = {picture(tmp_path / "a.png").name: [("cat", box) for box in boxes]}
    crops = checked(write(tmp_path / "all.json", coco(images))).cropped()
    predict(crops, tmp_path / "out.csv", Classification(np.array([1.0]), ("dog",)))
    assert objects(checked(tmp_path / "out.csv")) == {"a.png": [("dog", box) for box in boxes]}


@pytest.mark.parametrize("own", TARGETS)
@pytest.mark.parametrize("format", TARGETS)
def test_predictions_left_in_the_data_are_not_read_as_truth(tmp_path, own, format):
    one_cat(tmp_path, own)
    predict(load_inputs([tmp_path]), tmp_path / TARGETS[format], FOUND, format)
    dataset = checked(tmp_path)
    assert dataset.counts() == {"cat": 1} and names(dataset) == ["images/a.png"]
