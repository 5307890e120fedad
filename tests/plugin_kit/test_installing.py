"""What a user does after installing, in a new virtual environment outside the checkout.

The tests share that environment, so run them in one process. They need a package index.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from shapeyard.registry import KINDS

ROOT = Path(__file__).parents[2]
TUTORIAL = (ROOT / "docs" / "writing-a-plugin.md").read_text(encoding="utf-8")
LEARNER = re.search(r"```python\n(.*?)```", TUTORIAL, re.S)[1]
UV = f'"{find_uv_bin()}" --quiet'
# Named outright, so that nothing can land in the environment that runs the tests.
INSTALL = f'{UV} pip install --python "$VIRTUAL_ENV/bin/python"'


class User:
    """Runs shell commands with the new environment active."""

    def __init__(self, home):
        self.home, self.venv = home, home / "venv"
        inherited = {
            k: v
            for k, v in os.environ.items()
            if not k.startswith(("PYTHON", "PYTEST", "SHAPEYARD"))
        }
        self.variables = inherited | {
            "PATH": f"{self.venv / 'bin'}{os.pathsep}{os.defpath}",
            "VIRTUAL_ENV": str(self.venv),
            "NUMBA_CACHE_DIR": str(home / "kernels"),
        }

    def run(self, script, folder):
        variables = self.variables | {"SHAPEYARD_CACHE": str(folder / "cache")}
        result = subprocess.run(
            ["bash", "-ec", script], cwd=folder, env=variables, capture_output=True, text=True
        )
        assert result.returncode == 0, f"{script}\n{result.stdout}\n{result.stderr}"
        return result.stdout

    def install(self, requirement):
        self.run(f"{INSTALL} --reinstall-package shapeyard {requirement}", self.home)
        # numba goes by the dates of files; with equal dates, two installs compile only once.
        for path in self.venv.glob("lib/*/site-packages/shapeyard*/**/*.py"):
            os.utime(path, (1e9, 1e9))


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    """The environment, beside a repository of the checkout as it now stands, and its wheel."""
    user = User(tmp_path_factory.mktemp("home"))
    listing = user.run("git ls-files -z --cached --others --exclude-standard", ROOT)
    for name in filter(lambda name: (ROOT / name).is_file(), listing.split("\0")):
        (user.home / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, user.home / "source" / name)
    commit = "git -c user.name=Test -c user.email=test@example.com commit --no-gpg-sign -qm Copy"
    user.run(f"git init -q; git add .; {commit}", user.home / "source")
    user.run(f'{UV} venv --seed --python "{sys.executable}" venv', user.home)
    user.run(f"{UV} build --wheel --out-dir dist source", user.home)
    user.install("dist/*.whl pytest")
    assert user.run("command -v pip", user.home).strip() == str(user.venv / "bin" / "pip")
    return user


def summaries(folder):
    return json.loads((folder / "results.json").read_text(encoding="utf-8"))["summaries"]


def test_the_tutorials_learner_is_short_and_keeps_the_contract(site, cli):
    assert len(LEARNER.splitlines()) < 40
    (site / "lda.py").write_text(LEARNER)
    assert cli("--plugin", site / "lda.py", "plugins", "check", "shrunk-lda").exit_code == 0


@pytest.mark.install
def test_the_wheel_stands_alone(user, tmp_path):
    for package in ("shapeyard", "shapeyard_plugins"):
        script = f"import {package}; print(*{package}.__path__, end='')"
        folder = Path(user.run(f'python -c "{script}"', tmp_path))
        assert folder.is_relative_to(user.venv) and (folder / "py.typed").exists()
        assert (
            not (folder.parent / "framework").exists() and not (folder.parent / "plugins").exists()
        )


@pytest.mark.install
def test_the_tutorial_runs_from_the_wheel(user, tmp_path):
    (tmp_path / "lda.py").write_text(LEARNER)
    for block in re.findall(r"```sh\n(.*?)```", TUTORIAL, re.S):
        user.run(block, tmp_path)
    assert (tmp_path / "demo-output" / "report.html").is_file()
    assert "shapeyard-shrunk-lda" in user.run("shapeyard plugins list", tmp_path)
    scores = {
        s["pipeline"]: s["metrics"]["ap50"]["mean"] for s in summaries(tmp_path / "lda-report")
    }
    assert len(scores) == 2 and "shrunk-lda" in "".join(scores) and min(scores.values()) > 0.5


@pytest.mark.install
def test_untouched_scaffolds_of_all_kinds_work_together_in_workers(user, tmp_path, toy_data):
    for kind in KINDS:
        user.run(f"shapeyard plugins new my-{kind} --kind {kind}", tmp_path)
    user.run(f"{INSTALL} ./my-*", tmp_path)
    listed = json.loads(user.run("shapeyard plugins list --json", tmp_path))["components"]
    assert {(f"my-{kind}", f"shapeyard-my-{kind}") for kind in KINDS} <= {
        (item["name"], item["package"]) for item in listed
    }
    features = [{"descriptor": "my-descriptor"}, {"descriptor": "sift", "codebook": "my-codebook"}]
    pipeline = {"features": features, "learner": "my-learner", "detector": "my-detector"}
    (tmp_path / "mine.yaml").write_text(json.dumps(pipeline))
    user.run(
        f"""
        shapeyard data convert "{toy_data}/train.json" -o boxes.jsonl
        shapeyard train mine.yaml boxes.jsonl -o mine.model
        shapeyard predict mine.model boxes.jsonl --threshold=-inf -o found.json
        shapeyard compare -p mine.yaml --grid learner=my-learner,linear --train boxes.jsonl \
            --jobs 2 -o report
        """,
        tmp_path,
    )
    assert json.loads((tmp_path / "found.json").read_text())
    assert [summary["status"] for summary in summaries(tmp_path / "report")] == ["ok", "ok"]


@pytest.mark.install
def test_the_demo_runs_after_installing_from_git(user, tmp_path):
    user.install(f"git+{(user.home / 'source').as_uri()}")
    [origin] = user.venv.glob("lib/*/site-packages/shapeyard-*.dist-info/direct_url.json")
    assert json.loads(origin.read_text())["vcs_info"]["vcs"] == "git"
    user.run("shapeyard demo", tmp_path)
    assert {summary["status"] for summary in summaries(tmp_path / "demo-output")} == {"ok"}
