import hashlib
import json
import shutil
import tarfile
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from format_fixtures import BOX, checked, coco, one_cat, picture, write
from PIL import Image, ImageColor
from scipy.io import savemat

from shapeyard.data.fetching import DOWNLOADS
from shapeyard.drawing import COLOURS


def test_inspect(cli, tmp_path):
    data, sheet = tmp_path / "data", tmp_path / "sheet.png"
    shutil.copy(picture(data / "a.png"), data / "b.png")
    picture(data / "c.png")
    cat = ("[red]cat", BOX)
    write(data / "train.json", coco({"a.png": [cat, ("dog", [1, 1, 1, 1])], "c.png": []}))
    write(data / "test.json", coco({"b.png": [cat], "gone.png": []}))
    report = json.loads(cli("data", "inspect", data, "--json", "--sheet", sheet).stdout)
    assert (report["images"], report["objects"], report["classes"]) == (4, 2, {"[red]cat": 2})
    assert [problem["file"] for problem in report["problems"]] == ["gone.png", "train.json"]
    assert report["duplicates"] == [{"files": ["b.png", "a.png"], "splits": ["test", "train"]}]
    assert report["box_sizes"]["[red]cat"]["width"] == {"min": 40, "median": 40, "max": 40}
    drawn = (np.asarray(Image.open(sheet)) == ImageColor.getrgb(COLOURS[0])).all(axis=2)
    assert drawn.sum() > 1000
    text = cli("data", "inspect", data).stdout
    assert "[red]cat" in text and "gone.png: the image is missing" in text


def test_convert(cli, tmp_path):
    one_cat(tmp_path / "in", "labelme")
    command = ("data", "convert", tmp_path / "in", "-o")
    assert cli(*command, tmp_path / "out.csv").exit_code == 0
    assert "--force" in cli(*command, tmp_path / "out.csv").stderr
    assert cli(*command, tmp_path / "out.csv", "--force").exit_code == 0
    assert "choose from" in cli(*command, tmp_path / "out").stderr
    assert cli(*command, tmp_path / "in/yolo", "--to", "yolo").exit_code == 0
    assert checked(tmp_path / "in/yolo").counts() == {"cat": 1}
    assert not checked(tmp_path / "in").problems


def test_convert_goes_on_past_a_broken_image(cli, tmp_path):
    write(tmp_path / "in.json", coco({picture(tmp_path / "a.png").name: [], "gone.png": []}))
    result = cli("data", "convert", tmp_path / "in.json", "-o", tmp_path / "out.json")
    assert result.exit_code == 1 and "gone.png" in result.stderr
    assert len(checked(tmp_path / "out.json")) == 1


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The address of a loopback server with a small archive laid out like Caltech-101's."""
    site = tmp_path / "site"
    picture(site / "101_ObjectCategories/cup/image_0001.jpg")
    box = {"box_coord": [[21, 60, 11, 50]]}
    savemat(write(site / "Annotations/cup/annotation_0001.mat", b""), box)
    with zipfile.ZipFile(site / "all.zip", "w") as outer:
        for name, mode in (("101_ObjectCategories.tar.gz", "w:gz"), ("Annotations.tar", "w")):
            with tarfile.open(site / name, mode) as inner:
                inner.add(site / name.partition(".")[0], name.partition(".")[0])
            outer.write(site / name, f"caltech-101/{name}")
    http = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site))
    threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
    address = f"http://127.0.0.1:{http.server_port}"
    digest = hashlib.sha256((site / "all.zip").read_bytes()).hexdigest()
    local = replace(DOWNLOADS["caltech101"], url=f"{address}/all.zip", sha256=digest)
    monkeypatch.setitem(DOWNLOADS, "caltech101", local)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield address
    http.shutdown()
    http.server_close()


def test_fetch(cli, tmp_path, server):
    assert cli("data", "fetch", "caltech101", "-o", tmp_path / "out").exit_code == 0
    assert checked(tmp_path / "out").samples[0].boxes.tolist() == [BOX]
    assert "already exists" in cli("data", "fetch", "caltech101", "-o", tmp_path / "out").stderr


@pytest.mark.parametrize(("name", "cause"), [("Annotations.tar", "SHA256"), ("absent", "404")])
def test_a_failed_fetch_leaves_nothing(cli, tmp_path, server, name, cause):
    result = cli("data", "fetch", "caltech101", "-o", tmp_path / "out", "--url", f"{server}/{name}")
    assert result.exit_code == 2 and cause in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["site"]
