"""The manual's commands and examples run as written, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

import toy
from shapeyard.config import resolve_pipeline
from shapeyard.yamlfile import parse_yaml

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.S | re.M)
    chosen = [text for name, text in found if name == language]
    assert chosen, f"{page} has no {language} block"
    return chosen


def run_commands(cli, page, language):
    for line in "".join(blocks(page, language)).splitlines():
        if line.startswith("shapeyard "):
            result = cli(*shlex.split(line, comments=True)[1:])
            assert result.exit_code == 0, f"{line}\n{result.output}"


def write_class_folders(folder, count):
    rng = np.random.default_rng(count)
    for name in toy.CLASSES:
        (folder / name).mkdir(parents=True)
        for number in range(count):
            cv2.imwrite(str(folder / name / f"{number}.png"), toy.scene(rng, name)[0])


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_readme_and_the_examples_on_the_demos_scenes(cli):
    run_commands(cli, "README.md", "sh")
    run_commands(cli, "docs/order-types.md", "sh")
    for page in ("docs/pipelines.md", "docs/xcc.md"):
        exec(blocks(page, "python")[0], {})
    for name in ("found.json", "why.png", "map.png", "report/report.html"):
        assert Path(name).stat().st_size > 1000


def test_your_own_data_in_five_minutes(cli, toy_data):
    shutil.copytree(toy_data, "cells")
    for folder, count in (("parts/train", 5), ("parts/test", 2), ("new-images", 1)):
        write_class_folders(Path(folder), count)
    run_commands(cli, "docs/your-data.md", "")
    assert len(list(Path("drawings").rglob("*.png"))) == 2


def test_the_scikit_learn_example():
    write_class_folders(Path("photos"), 6)
    exec(blocks("docs/scikit-learn.md", "python")[0], names := {})
    assert len(names["search"].cv_results_["params"]) == 4


@pytest.mark.parametrize("page", ["pipelines", "detectors", "hog-and-sift"])
def test_the_example_pipelines_resolve(page):
    for text in blocks(f"docs/{page}.md", "yaml"):
        assert resolve_pipeline(parse_yaml(text, page)).detector


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
