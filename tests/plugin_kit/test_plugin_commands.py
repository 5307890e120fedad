"""`plugins show`, `check`, `new` and `reference`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from shapeyard.config import resolve_pipeline
from shapeyard.registry import KINDS, installed

ROOT = Path(__file__).parents[2]


def test_show_gives_parameters_limits_and_partners(cli):
    lines = [" ".join(line.split()) for line in cli("plugins", "show", "svm").stdout.splitlines()]
    assert any(line.startswith("kernel rbf rbf, linear, chi2") for line in lines)
    assert any(line.startswith("balance 0.5 number, 0 to 1") for line in lines)
    partners = cli("plugins", "show", "radial").stdout.partition("Combines with")[2]
    assert "shape-tokens" in partners and "sift" in partners and "hog" not in partners


@pytest.mark.parametrize("name", installed().presets)
def test_a_shown_preset_is_a_config_for_the_same_pipeline(cli, tmp_path, name):
    (tmp_path / "mine.yaml").write_text(cli("plugins", "show", name, "--kind", "preset").stdout)
    assert resolve_pipeline(tmp_path / "mine.yaml") == resolve_pipeline(name)


def test_check_reports_each_rule_and_exits_with_the_verdict(cli, site):
    result = cli("plugins", "check", "svm", "--set", "kernel=linear")
    assert result.exit_code == 0 and "passed  save and load" in result.stdout
    (site / "mine.py").write_text(
        "from shapeyard.testing.partners import LeastSquares\n"
        "class Inverted(LeastSquares):\n"
        "    def score(self, rows): return -super().score(rows)\n"
    )
    result = cli("--plugin", site / "mine.py", "plugins", "check", "inverted")
    assert result.exit_code == 1 and "FAILED  higher is surer" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["show", "svn"], "did you mean 'svm'"),
        (["check", "xcc"], "is a preset"),
        (["check", "svm", "--set", "c=-1"], "learner.c"),
        (["check", "svm", "--set", "c"], "KEY=VALUE"),
        (["new", "../up", "--kind", "learner"], "letters, digits"),
        (["new", "svm", "--kind", "learner"], "already provides"),
        (["new", "plugins", "--kind", "learner"], "already installed"),
        (["new", "none", "--kind", "learner"], "meaning of its own"),
        (["new", "mine", "--kind", "teacher"], "no kind 'teacher'"),
        (["new", "taken", "--kind", "learner"], "already exists"),
    ],
)
def test_mistakes_are_named_and_write_nothing(cli, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    Path("taken").mkdir()
    result = cli("plugins", *arguments)
    assert result.exit_code == 2 and cause in result.stderr
    assert list(tmp_path.rglob("*")) == [tmp_path / "taken"]


def test_the_new_packages_of_all_kinds_pass_their_own_tests(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for kind in KINDS:
        assert cli("plugins", "new", f"my-{kind}", "--kind", kind).exit_code == 0
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, tmp_path.glob("*/src"))))
    result = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True)
    assert result.returncode == 0 and f"{2 * len(KINDS)} passed" in result.stdout, result.stdout


def test_the_component_reference_is_current(cli):
    page = cli("plugins", "reference", "--package", "shapeyard").stdout
    advice = "run: shapeyard plugins reference --package shapeyard > docs/components.md"
    assert (ROOT / "docs" / "components.md").read_text(encoding="utf-8") == page, advice
