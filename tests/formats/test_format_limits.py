import contextlib
import io
import json
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from format_fixtures import ONE_CAT, checked, names, one_cat, picture, write
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from shapeyard.data import source
from shapeyard.data.loading import load_dataset
from shapeyard.errors import DataError
from shapeyard_plugins.formats.matlab import read_numbers

ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
ALIASES = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.xml", f'<!DOCTYPE a [<!ENTITY e0 "x">{ENTITIES}]><annotation>&e9;', "entity"),
        ("a.xml", "<annotation>" + "<a>" * 100_000, "more than 100 levels"),
        ("a.json", '{"images": [{"a":' + "[" * 100_000, "recursion limit"),
        ("a.yaml", f"a0: &a0 x\n{ALIASES}names: *a9", "expands to more than"),
        ("a.yaml", "names: " + "[" * 1000 + "]" * 1000, "nested more than"),
        ("a.csv", 'file,class\n"' + "x" * 200_000, "field limit"),
    ],
    ids=["entities", "deep xml", "deep json", "aliases", "deep yaml", "long cell"],
)
def test_expansion_and_nesting_are_refused(tmp_path, name, text, message):
    with pytest.raises(DataError, match=f"{name}: .*{message}"):
        load_dataset(write(tmp_path / name, text))


@pytest.mark.parametrize(("limit", "value"), [("MAX_BYTES", 9), ("MAX_FILES", 1), ("MAX_DEPTH", 0)])
def test_limits_on_files_and_folders(tmp_path, monkeypatch, limit, value):
    one_cat(tmp_path, "coco")
    monkeypatch.setattr(source, limit, value)
    with pytest.raises(DataError, match="the limit"):
        load_dataset(tmp_path)


@pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")
def test_link_loops_and_pipes_do_not_hang(tmp_path):
    picture(tmp_path / "cat/a.png")
    (tmp_path / "cat/again").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe.json")
    assert names(checked(tmp_path)) == ["cat/a.png"]


def test_recognising_imports_no_heavy_library(tmp_path):
    one_cat(tmp_path, "csv")
    script = "import sys, shapeyard; shapeyard.load_dataset(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).split()
    assert not {"scipy", "sklearn", "numba", "matplotlib", "pooch"}.intersection(loaded)


def test_a_yolo_split_above_its_data_set_is_not_searched(tmp_path):
    config = one_cat(tmp_path / "set", "yolo")[-1]
    picture(tmp_path / "holiday/b.png")
    write(config, f"train: images\nval: {tmp_path}\nnames: [cat]")
    assert names(checked(config)) == ["images/a.png"]


def read_or_refuse(path, format):
    """Whatever the input, the result is a DataError or boxes that a kernel may trust."""
    top, listing = path.parents[1], source.Source.listing

    def confined(self, folder):
        """A random path must not lead the reader out of the test's own folder."""
        return (
            listing(self, folder) if Path(os.path.abspath(folder)).is_relative_to(top) else ([], [])
        )

    with contextlib.suppress(DataError), mock.patch.object(source.Source, "listing", confined):
        dataset = checked(path, format=format)
        for sample in dataset.samples:
            assert (sample.boxes[:, 2:] > sample.boxes[:, :2]).all()
            assert ((sample.labels >= 0) & (sample.labels < len(dataset.classes))).all()
            assert sample.fault or (sample.boxes >= 0).all()
            assert sample.fault or (sample.boxes[:, 2:] <= sample.size).all()


BYTES = st.binary(max_size=2).map(lambda noise: noise.translate(None, b"/\\"))
WORDS = [
    b"nan",
    b"1e999",
    b"-",
    b"9" * 400,
    b"\0",
    b"null",
    b"[]",
    b"{}",
    b"\n",
    b",",
    b'"',
]
EDITS = st.tuples(st.integers(0, 400), st.integers(0, 6), st.sampled_from(WORDS) | BYTES)
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text("0a.\0", max_size=4),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.just("id"), inner),
    max_leaves=5,
)


@pytest.mark.parametrize("format", ONE_CAT)
@settings(max_examples=80)
@given(edits=st.lists(EDITS, min_size=1, max_size=3), forced=st.booleans())
def test_damaged_text(tmp_path_factory, format, edits, forced):
    folder = tmp_path_factory.getbasetemp() / "damaged" / format / "set"
    files = one_cat(folder, format)
    for place, length, insert in edits:
        content = (file := files[place % len(files)]).read_bytes()
        place %= len(content) + 1
        write(file, content[:place] + insert + content[place + length :])
    read_or_refuse(folder, format if forced else None)


def slots(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from slots(node[key])


@pytest.mark.parametrize("format", ["coco", "labelme", "yolo"])
@settings(max_examples=120)
@given(place=st.integers(0, 100), value=VALUES)
def test_values_of_the_wrong_type(tmp_path_factory, format, place, value):
    folder = tmp_path_factory.getbasetemp() / "mistyped" / format / "set"
    file = one_cat(folder, format)[-1]
    config = {"path": "", "train": ["images"], "names": {"0": "cat"}}
    content = config if format == "yolo" else json.loads(file.read_text())
    places = list(slots(content))
    parent, key = places[place % len(places)]
    parent[key] = value
    read_or_refuse(write(file, content), format)


@settings(max_examples=150)
@given(
    compressed=st.booleans(),
    dtype=st.sampled_from(["u1", "i2", "f8"]),
    edits=st.lists(st.tuples(st.integers(126, 400), st.integers(0, 255)), max_size=3),
)
def test_matlab_files(tmp_path_factory, compressed, dtype, edits):
    file = io.BytesIO()
    variables = {"outline": np.ones((2, 3)), "box_coord": np.array([[1, 2, 3, 4]], dtype)}
    savemat(file, variables, do_compression=compressed)
    content = bytearray(file.getvalue())
    for place, value in edits:
        content[place % len(content)] = value
    path = write(tmp_path_factory.getbasetemp() / "a.mat", bytes(content))
    try:
        assert read_numbers(path, "box_coord") == [1, 2, 3, 4] or edits
    except DataError as error:
        assert edits and "a.mat" in str(error)
