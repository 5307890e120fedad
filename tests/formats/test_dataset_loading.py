import pytest
from format_fixtures import BOX, checked, coco, names, objects, one_cat, picture, problems, write

from shapeyard.context import Context, Reporter
from shapeyard.data.checking import check_images
from shapeyard.data.loading import load_dataset, load_inputs
from shapeyard.errors import DataError, ShapeyardError

CAT, DOG = ("cat", BOX), ("dog", [60, 5, 90, 40])


def with_splits(folder, **splits):
    for split, letters in splits.items():
        images = {picture(folder / f"{letter}.png").name: [CAT] for letter in letters}
        write(folder / f"{split}.json", coco(images))
    return load_dataset(folder)


def letters(dataset):
    return "".join(name[0] for name in names(dataset))


@pytest.mark.parametrize(
    ("splits", "training", "evaluation"),
    [
        ({"train": "a", "val": "b", "trainval": "ab", "test": "c"}, "ab", "c"),
        ({"train": "a", "valid": "b", "test": "c"}, "a", "c"),
        ({"train": "a", "val": "b"}, "a", "b"),
        ({"train": "ab", "test": "bc"}, "a", "bc"),
        ({"everything": "abc", "test": "c"}, "ab", "c"),
        ({"rest": "a", "val": "b"}, "a", "b"),
        ({"val": "ab"}, "ab", "ab"),
        ({"first": "ab", "second": "bc"}, "abc", "abc"),
    ],
)
def test_default_splits(tmp_path, splits, training, evaluation):
    dataset = with_splits(tmp_path, **splits)
    assert dataset.counts() == {"cat": len(dataset)}
    assert letters(dataset.for_training().for_training()) == training
    assert letters(dataset.for_evaluation().for_evaluation()) == evaluation


def test_training_takes_test_only_when_told(tmp_path):
    dataset = with_splits(tmp_path, test="ab")
    with pytest.raises(DataError, match="--split test"):
        dataset.for_training()
    assert letters(load_dataset(tmp_path, split="test").for_training()) == "ab"
    assert letters(load_dataset(tmp_path / "test.json").for_training()) == "ab"
    assert letters(dataset.subset([1]).for_training()) == "b"


def test_choosing_a_split(tmp_path):
    with_splits(tmp_path, train="a", valid="b", test="c")
    for split, expected in (("valid", "b"), ("trainval", "ab"), ("all", "abc")):
        assert letters(load_dataset(tmp_path, split=split).for_training()) == expected
    with pytest.raises(DataError, match="no split 'dev'; choose from test, train, val"):
        load_dataset(tmp_path, split="dev")


def test_classes_are_matched_by_name(tmp_path):
    images = {picture(tmp_path / "a.png").name: [CAT, DOG], picture(tmp_path / "b.png").name: [CAT]}
    write(tmp_path / "first.json", coco(images))
    write(tmp_path / "second.json", coco({picture(tmp_path / "c.png").name: [DOG]}))
    dataset = load_dataset(tmp_path)
    assert dataset.counts() == {"cat": 2, "dog": 2}
    assert objects(dataset.with_classes(["emu", "dog", "cat"])) == objects(dataset)
    dogs = load_dataset(tmp_path, classes=["dog"])
    assert objects(dogs) == {"a.png": [DOG], "b.png": [], "c.png": [DOG]}
    assert load_dataset(tmp_path, classes=["dog, cat"]).classes == ("dog", "cat")
    with pytest.raises(DataError, match="no class 'dgo'; choose from dog"):
        load_dataset(tmp_path, classes=["dgo"])


def test_added_negatives_join_any_split(tmp_path):
    with_splits(tmp_path / "data", train="a", test="b")
    picture(tmp_path / "empty/a.png")
    dataset = load_dataset(tmp_path / "data", negatives=tmp_path / "empty")
    assert objects(dataset.for_training()) == {"a.png": [CAT], "empty/a.png": []}


def test_negatives_within_the_data(tmp_path):
    one_cat(tmp_path / "boxes", "voc")
    picture(tmp_path / "boxes/empty/b.png")
    dataset = load_dataset(tmp_path / "boxes", negatives=tmp_path / "boxes/empty")
    assert names(dataset) == ["empty/b.png", "images/a.png"] and not dataset.problems
    for name in ("train/cat/1.png", "train/other/1.png", "test/cat/1.png", "test/other/1.png"):
        picture(tmp_path / "tags" / name)
    folders = [tmp_path / "tags/train/other", tmp_path / "tags/test/other"]
    dataset = load_dataset(tmp_path / "tags", negatives=folders)
    assert dataset.counts() == {"cat": 2}
    assert names(dataset.for_training()) == ["train/cat/1.png", "train/other/1.png"]


def test_broken_images_are_named_once(tmp_path):
    dataset = with_splits(tmp_path, all="abcd")
    write(tmp_path / "b.png", b"")
    write(tmp_path / "c.png", (tmp_path / "c.png").read_bytes()[:200])
    (tmp_path / "d.png").unlink()
    notes, reporter = [], Reporter()
    reporter.note = notes.append
    context = Context(jobs=2, reporter=reporter)
    dataset = check_images(dataset, context)
    assert check_images(dataset, context) is dataset
    assert [note[:5] for note in notes] == ["b.png", "c.png", "d.png"]
    assert problems(dataset) == "\n".join(notes)
    assert [bool(sample.digest) for sample in dataset.samples] == [True, False, False, False]


def test_inputs_have_names_and_ids_of_their_own(tmp_path):
    one_cat(tmp_path / "set", "voc")
    picture(tmp_path / "set/images/new.png")
    files = [picture(tmp_path / f"{folder}/1.png") for folder in "xyz"]
    inputs = load_inputs([files[0], files[1], files[0], files[2].parent, tmp_path / "set"])
    assert names(inputs) == ["images/a.png", "images/new.png", "x/1.png", "y/1.png", "z/1.png"]
    assert len({sample.image_id for sample in inputs.samples}) == 5


def test_unknown_paths_and_formats(tmp_path):
    with pytest.raises(DataError, match="no such file or folder"):
        load_dataset(tmp_path / "nowhere")
    with pytest.raises(DataError, match="known format"):
        load_dataset(tmp_path)
    one_cat(tmp_path, "voc")
    with pytest.raises(ShapeyardError, match="vocc"):
        load_dataset(tmp_path, format="vocc")
    assert checked(tmp_path, format="folders").counts() == {}


def test_padding_after_a_class_name_makes_no_new_class(tmp_path):
    boxes = [(name, BOX) for name in ("cat", "cat ", "cat\0\0")]
    write(tmp_path / "boxes.json", coco({picture(tmp_path / "a.png").name: boxes}))
    assert load_dataset(tmp_path).classes == ("cat",)
