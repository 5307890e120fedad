import unicodedata

import cv2
import numpy as np
import pytest
from format_fixtures import (
    BOX,
    ONE_CAT,
    checked,
    coco,
    labelme,
    names,
    objects,
    one_cat,
    pascal1,
    picture,
    problems,
    shape,
    voc,
    voc_object,
    write,
)
from scipy.io import savemat

from shapeyard.data.loading import load_dataset
from shapeyard.errors import DataError

CAT = [("cat", BOX)]


@pytest.mark.parametrize("format", ONE_CAT)
def test_each_format_is_recognised_among_litter(tmp_path, format):
    files = one_cat(tmp_path / "données 数据 [1]", format)
    for folder in {files[0].parent, tmp_path / "données 数据 [1]/images"}:
        for name in (".DS_Store", "Thumbs.db", "._a.png", f"._{files[0].name}", "__MACOSX/b.png"):
            write(folder / name, b"\0\5\26\7")
    for path in (tmp_path / "données 数据 [1]", files[-1]):
        dataset = checked(path)
        assert dataset.format == format and not dataset.problems
        assert list(objects(dataset).values()) == [CAT]


@pytest.mark.parametrize("format", ONE_CAT)
def test_a_missing_image_keeps_its_objects(tmp_path, format):
    one_cat(tmp_path, format)
    (tmp_path / "images/a.png").unlink()
    dataset = checked(tmp_path)
    assert dataset.counts() == {"cat": 1} and "missing" in dataset.samples[0].fault


def test_accents_chinese_backslashes_and_letter_case(tmp_path):
    picture(tmp_path / "图片" / unicodedata.normalize("NFD", "café 1.JPG"))
    picture(tmp_path / "图片/2.png")
    images = {
        "图片\\café 1.jpg": [("猫 é", BOX)],
        "C:\\Users\\x\\图片\\2.png": [("猫 e\u0301", BOX)],
    }
    write(tmp_path / "all.json", coco(images))
    dataset = checked(tmp_path)
    assert dataset.counts() == {"猫 é": 2} and not dataset.problems


def test_voc_oddities(tmp_path):
    for name in "abcde":
        picture(tmp_path / f"JPEGImages/{name}.jpg")
    part = voc_object("head", [1, 1, 5, 5]).replace("object>", "part>")
    difficult = voc_object(extra="<difficult>1</difficult>")
    write(tmp_path / "Annotations/a.xml", voc("a", voc_object(box=[0, 2.5, 9.25, 8]), size=(0, 0)))
    write(tmp_path / "Annotations/b.xml", voc("a.jpg", voc_object(extra=part), difficult))
    write(tmp_path / "Annotations/c.xml", voc("IMG_1.png"))
    write(tmp_path / "Annotations/other.xml", voc("d.jpg", voc_object(box=[90, 70, 130, -5])))
    dataset = checked(tmp_path)
    assert objects(dataset) == {
        "JPEGImages/a.jpg": [("cat", [0, 2.5, 9.25, 8])],
        "JPEGImages/b.jpg": CAT * 2,
        "JPEGImages/c.jpg": [],
        "JPEGImages/d.jpg": [("cat", [90, 0, 100, 70])],
    }
    assert dataset.samples[1].ignored.tolist() == [False, True]
    assert problems(dataset) == "JPEGImages/e.jpg: has no annotation; left out"


def test_voc_image_sets(tmp_path):
    for name in ("a", "b 1", "c"):
        picture(tmp_path / f"JPEGImages/{name}.jpg")
        picture(tmp_path / f"SegmentationClass/{name}.png")
        write(tmp_path / f"Annotations/{name}.xml", voc(f"{name}.jpg", voc_object()))
    lists = {"train": "a\r\n", "trainval": "a\nb 1\n", "cat_train": "a  1\n", "cat_test": "c -1\n"}
    for split, text in lists.items():
        write(tmp_path / f"ImageSets/Main/{split}.txt", text)
    dataset = checked(tmp_path)
    assert dataset.splits == ("test", "train", "trainval") and not dataset.problems
    assert names(dataset.for_training()) == ["JPEGImages/a.jpg", "JPEGImages/b 1.jpg"]
    assert names(dataset.for_evaluation()) == ["JPEGImages/c.jpg"]


@pytest.mark.parametrize("damage", [b"", b"<annotation><obj", b'{"shapes": [{"lab'])
@pytest.mark.parametrize("format", ["voc", "labelme"])
def test_an_image_without_a_readable_annotation_is_no_negative(tmp_path, format, damage):
    [file] = one_cat(tmp_path, format)
    picture(tmp_path / "images/b.png")
    picture(tmp_path / "images/c.png")
    write(file.with_stem("b"), damage)
    dataset = checked(tmp_path)
    assert names(dataset) == ["images/a.png"]
    assert f"b{file.suffix}: not valid" in problems(dataset)
    assert "images/c.png: has no annotation" in problems(dataset)


def test_boxes_without_area_are_reported(tmp_path):
    picture(tmp_path / "a.png")
    boxes = [BOX, [5, 5, 5, 9], [200, 5, 300, 9], ["nan", 1, 2, 3]]
    write(tmp_path / "a.xml", voc("a.png", *(voc_object(box=box) for box in boxes)))
    dataset = checked(tmp_path)
    assert objects(dataset) == {"a.png": CAT} and len(dataset.problems) == 3
    assert "a.xml: the cat box (5, 5, 5, 9) in a.png has no area" in problems(dataset)


def test_coco_oddities(tmp_path):
    for name in "abc":
        picture(tmp_path / f"train2017/{name}.jpg")
        picture(tmp_path / f"val2017/{name}.jpg")
    content = {
        "categories": [{"id": 7, "name": "unused"}, {"id": 0, "name": "cat"}],
        "images": [
            {"id": own, "file_name": f"{name}.jpg"}
            for own, name in zip((0, "x", "5"), "abc", strict=True)
        ],
        "annotations": [
            {"image_id": "0", "category_id": "0", "bbox": ["10", 20, 40, 40]},
            {"image_id": "x", "category_id": 0, "bbox": [10, 20, 40, 40], "iscrowd": 1},
            {"image_id": "x", "category_id": 0, "segmentation": [[10, 20, 50, 30, 30, 60]]},
            {"id": 9, "image_id": 99, "category_id": 0, "bbox": [1, 1, 2, 2]},
        ],
    }
    file = write(tmp_path / "annotations/instances_val2017.json", content)
    for path in (tmp_path, file, file.parent):
        dataset = checked(path)
        assert objects(dataset) == {
            "val2017/a.jpg": CAT,
            "val2017/b.jpg": CAT * 2,
            "val2017/c.jpg": [],
        }
        assert [sample.image_id for sample in dataset.samples] == [0, "x", "5"]
        assert dataset.samples[1].crowd.tolist() == dataset.samples[1].ignored.tolist() == [1, 0]
        assert dataset.counts() == {"cat": 2} and dataset.category_ids["cat"] == 0
        assert "annotation 9: no image has the id 99" in problems(dataset)


def test_coco_ids_that_clash_are_refused(tmp_path):
    content = coco({"a.png": CAT, "b.png": []})
    content["images"][1]["id"] = 1
    with pytest.raises(DataError, match="two images have the id 1"):
        load_dataset(write(tmp_path / "all.json", content))


def test_a_namesake_never_stands_in_for_a_missing_image(tmp_path):
    for name in ("cats/2.png", "dogs/1.png", "test/3.png", "x/4.png", "y/4.png"):
        picture(tmp_path / name)
    images = {"cats/1.png": CAT, "3.png": CAT, "4.png": CAT, "birds/1.png": CAT, "dogs/1.png": CAT}
    write(tmp_path / "train.json", coco(images))
    dataset = checked(tmp_path)
    assert [sample.name for sample in dataset.samples if not sample.fault] == ["dogs/1.png"]
    assert dataset.counts() == {"cat": 5}
    assert "4.png could be x/4.png or y/4.png" in problems(dataset)


@pytest.mark.parametrize(
    "paths",
    [
        "path:\ntrain: images/train\nval: images/val",
        "path: /home/someone/sets/pets\ntrain: images/train\nval: [images/val]",
        "train: C:\\pets\\images\\train\nval: ../images/val/",
        "path: ../datasets/pets\ntrain: train.txt\nval: images/val",
    ],
)
def test_yolo_oddities(tmp_path, paths):
    for name in ("train/a.png", "train/b.png", "train/c.png", "val/a.png"):
        picture(tmp_path / "images" / name)
    write(tmp_path / "data.yaml", f"{paths}\nnames:\n  0: no\n  1: unused\n  2: cat\n")
    write(tmp_path / "train.txt", "".join(f"/gone/images/train/{name}.png\n" for name in "abc"))
    write(tmp_path / "labels/train/a.txt", "2 .3 .5 .4 .5\r\n\r\n0 .1 .25 .5 .3 .2 .75\r\n")
    write(tmp_path / "labels/train/b.txt", "")
    write(tmp_path / "labels/val/a.txt", "2 .3 .5 .4 .5 0.98")
    for path in (tmp_path, tmp_path / "data.yaml"):
        dataset = checked(path)
        assert objects(dataset.for_training()) == {
            "images/train/a.png": [*CAT, ("no", BOX)],
            "images/train/b.png": [],
            "images/train/c.png": [],
        }
        assert objects(dataset.for_evaluation()) == {"images/val/a.png": CAT}
        assert dataset.category_ids == {"no": 0, "unused": 1, "cat": 2} and not dataset.problems


def test_yolo_with_a_folder_for_each_split(tmp_path):
    for split in ("train", "valid"):
        picture(tmp_path / split / "images/a.png")
        write(tmp_path / split / "labels/a.txt", "0 .3 .5 .4 .5")
    splits = "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n"
    write(tmp_path / "data.yaml", f"{splits}nc: 1\nnames: ['cat']")
    dataset = checked(tmp_path)
    assert objects(dataset.for_evaluation()) == {"valid/images/a.png": CAT}
    assert problems(dataset) == "data.yaml: test: ../test/images was not found"
    assert objects(checked(tmp_path / "train")) == {"images/a.png": CAT}


def test_yolo_without_yaml(tmp_path):
    for name in "abc":
        picture(tmp_path / f"{name}.png")
    write(tmp_path / "classes.txt", "dog\ncat\n")
    write(tmp_path / "a.txt", "1 .3 .5 .4 .5")
    write(tmp_path / "b.txt", "1 30 40 40 40")
    dataset = checked(tmp_path)
    assert objects(dataset) == {"a.png": CAT, "c.png": []}
    assert "b.txt: line 1: coordinates must be fractions" in problems(dataset)


def test_labelme_shapes(tmp_path):
    picture(tmp_path / "a.png")
    shapes = [
        shape("reversed", "rectangle", [50, 60], [10, 20]),
        shape("round", "circle", [30, 40], [42, 56]),
        shape("halves", "polygon", [10, 20], [20, 20], [15, 30], group_id=1),
        shape("halves", "polygon", [40, 50], [50, 60], [45, 60], group_id=1),
        shape("nose", "point", [3, 3]),
    ]
    write(tmp_path / "a.json", labelme("..\\elsewhere\\a.png", *shapes))
    dataset = checked(tmp_path)
    assert objects(dataset) == {"a.png": [("reversed", BOX), ("round", BOX), ("halves", BOX)]}
    assert "shape 5 (nose) is a point" in problems(dataset)


def test_pascal1_corners_in_reverse(tmp_path):
    picture(tmp_path / "set/PNGImages/a.png")
    text = pascal1("set/PNGImages/a.png", "(50, 60) - (11, 21)") + "# Rhône"
    write(tmp_path / "set/Annotations/a.txt", text.encode("latin-1"))
    assert objects(checked(tmp_path)) == {"set/PNGImages/a.png": CAT}


def test_dlib_files_that_repeat_each_other(tmp_path):
    picture(tmp_path / "a.png")
    for name, left in (("training", 10), ("training_with_landmarks", 11)):
        boxes = (
            f"<box top='20' left='{left}' width='40' height='40'><part name='0' x='1' y='1'/></box>"
            "<box top='0' left='0' width='9' height='9' ignore='1'><label>é</label></box>"
        )
        text = f"<dataset><images><image file='a.png'>{boxes}</image></images></dataset>"
        declared = f"<?xml version='1.0' encoding='ISO-8859-1'?>{text}"
        write(tmp_path / f"{name}.xml", declared.encode("latin-1"))
    dataset = checked(tmp_path)
    assert objects(dataset) == {"a.png": [("object", BOX), ("é", [0, 0, 9, 9])]}
    assert dataset.counts() == {"object": 1, "é": 0} and dataset.splits == ("train",)


def test_caltech101(tmp_path):
    for name in ("airplanes/image_0001", "airplanes/image_0002", "BACKGROUND_Google/image_0001"):
        picture(tmp_path / f"101_ObjectCategories/{name}.jpg")
    file = write(tmp_path / "Annotations/Airplanes_Side_2/annotation_0001.mat", b"")
    savemat(file, {"box_coord": np.array([[21, 60, 11, 50]], np.uint16)})
    write(file.with_stem("annotation_0002"), file.read_bytes()[:150])
    dataset = checked(tmp_path)
    assert list(objects(dataset).values()) == [[], [("airplanes", BOX)]]
    assert "annotation_0002.mat: not a MATLAB 5 file" in problems(dataset)


@pytest.mark.parametrize(
    ("name", "paper", "first", "second"),
    [
        ("masks/a.png", 0, 255, 255),
        ("masks/a.jpg", 0, 255, 255),
        ("masks/a.png", 255, 0, 0),
        ("PedMasks/a_mask.png", 0, 1, 2),
        ("images/a_mask.png", 0, (128, 0, 0), (0, 128, 0)),
    ],
)
def test_masks(tmp_path, name, paper, first, second):
    picture(tmp_path / "images/a.jpg", (200, 160))
    picture(tmp_path / "images/b.jpg")
    mask = np.full((80, 100, 3), paper, np.uint8)
    mask[20:60, 10:45] = mask[30:34, 46:50] = mask[70, 5] = first
    mask[11:29, 71:90] = second
    cv2.imwrite(str(write(tmp_path / name, b"")), mask)
    dataset = checked(tmp_path)
    assert sorted(objects(dataset)["images/a.jpg"]) == [
        ("object", [20, 40, 100, 120]),
        ("object", [142, 22, 180, 58]),
    ]
    assert problems(dataset) == "images/b.jpg: has no annotation; left out"


@pytest.mark.parametrize("classes", [("bus", "train"), ("mask", "plain"), ("flask", "test_tube")])
@pytest.mark.parametrize("inside", ["", "archive/"])
def test_class_folders(tmp_path, classes, inside):
    for name in (*classes, "background"):
        picture(tmp_path / f"{inside}{name}/1.png")
    dataset = checked(tmp_path)
    assert dataset.counts() == dict.fromkeys(classes, 1)
    assert len(dataset) == 3 and not dataset.splits and not dataset.problems


def test_class_folders_within_splits(tmp_path):
    for name in ("Training/bus/1.png", "Training/train/1.png", "valid/train/1.png", "test/1.png"):
        picture(tmp_path / name)
    dataset = checked(tmp_path)
    assert dataset.for_training().counts() == {"bus": 1, "train": 1}
    assert names(dataset.for_evaluation()) == ["valid/train/1.png"]
    assert problems(dataset) == "test/1.png: has no annotation; left out"


def test_annotations_in_an_unknown_format_are_pointed_out(tmp_path):
    picture(tmp_path / "images/a.png")
    write(tmp_path / "export.json", {"a.png": {"regions": []}})
    dataset = checked(tmp_path)
    assert not dataset.classes and "export.json: is in no known" in problems(dataset)
