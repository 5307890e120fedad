"""Finding plugins, installed and local, and surviving the broken ones."""

import json
import shutil
import subprocess
import sys

import pytest
import yaml

import shapeyard
from shapeyard.config import resolve_pipeline
from shapeyard.errors import ConfigError, ModelError
from shapeyard.registry import PluginError, installed, load_plugin, local_plugins
from shapeyard.testing import toy_dataset

LEARNER = '''
import numpy as np
from shapeyard.interfaces import Learner

class ClassMean(Learner):
    """The product with each class's [bold]mean."""

    def fit(self, examples, context):
        labels = range(len(examples.classes))
        means = [examples.rows[examples.labels == c].mean(0) for c in labels]
        self.arrays["means"] = np.array(means)

    def score(self, rows):
        return rows @ self.arrays["means"].T
'''
HOOK = """
from shapeyard.hooks import hookimpl

@hookimpl
def shapeyard_manifest():
    return {!r}
"""


def manifest(name, target, **changes):
    learners = {name: {"target": target, "summary": "A mean"}}
    return {"interface": 1, "components": {"learner": learners}} | changes


def install(site, package, name="class-mean", hook=None, code=LEARNER, **changes):
    """Lay a distribution out as pip would."""
    (site / package).mkdir()
    content = manifest(name, f"{package}.learner:ClassMean", **changes)
    (site / package / "__init__.py").write_text(HOOK.format(content) if hook is None else hook)
    (site / package / "learner.py").write_text(code)
    info = site / f"{package}-1.2.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.2\n")
    (info / "entry_points.txt").write_text(f"[shapeyard]\n{package} = {package}\n")
    installed.cache_clear()


def pipeline(learner):
    return {"descriptor": "hog", "learner": learner, "detector": "whole-image"}


def test_a_plugin_is_listed_with_its_provider_and_imported_on_use(site, cli):
    install(site, "acme")
    listed = json.loads(cli("plugins", "list", "--json").stdout)["components"]
    own = {"kind": "learner", "name": "class-mean", "summary": "A mean"}
    assert own | {"package": "acme", "version": "1.2"} in listed
    assert "acme.learner" not in sys.modules
    entry = installed().entry("learner", "class-mean")
    assert site / "acme" / "learner.py" in entry.sources()
    assert entry.load().__name__ == "ClassMean"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"hook": "import absent_library"}, "No module named 'absent_library'"),
        ({"hook": "raise SystemExit(3)"}, "SystemExit"),
        ({"hook": "def ("}, "SyntaxError"),
        ({"hook": ""}, "no `shapeyard_manifest` hook"),
        ({"hook": HOOK.format([1])}, "not a mapping"),
        ({"hook": HOOK.format("absent.yaml")}, "absent.yaml: cannot be read"),
        ({"interface": 2, "novelty": 1}, "interface version 2, and this shapeyard has version 1"),
        ({"components": {"teacher": {}}}, "components.teacher"),
        ({"presets": {"mine": {"summary": ""}}}, "presets.mine.pipeline"),
        ({"name": "two words"}, "two words"),
    ],
)
def test_a_broken_plugin_is_named_and_set_aside(site, cli, caplog, fault, cause):
    install(site, "broken", **{"name": "lost"} | fault)
    install(site, "sound")
    result = cli("plugins", "list", "--json")
    [reason] = json.loads(result.stdout)["set_aside"]
    assert result.exit_code == 0 and "broken 1.2" in reason and cause in reason
    assert reason in caplog.text
    resolve_pipeline(pipeline("class-mean"))
    with pytest.raises(ConfigError, match=r"no learner 'lost'.*Set aside.*broken"):
        resolve_pipeline(pipeline("lost"))


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import absent_library", "absent_library"),
        ("", "no attribute 'ClassMean'"),
        ("class ClassMean: ...", "does not derive from the learner interface"),
        (LEARNER.replace("def score", "def scores"), "does not define score"),
    ],
)
def test_a_broken_component_spoils_only_itself(site, code, cause):
    install(site, "acme", code=code)
    with pytest.raises(ConfigError, match=f"'class-mean' from acme 1.2.*{cause}"):
        resolve_pipeline(pipeline("class-mean"))
    assert "linear" in installed().usable("learner").keys() - {"class-mean"}
    assert "acme" in installed().set_aside[0]


def test_two_providers_of_one_name_are_both_named(site, cli):
    install(site, "acme", name="svm", presets={"xcc": {"summary": "", "pipeline": pipeline("nn")}})
    for spec in (pipeline("svm"), "xcc"):
        with pytest.raises(ConfigError, match=r"both shapeyard \S+ and acme 1\.2"):
            resolve_pipeline(spec)
    resolve_pipeline(pipeline("linear"))
    result = cli("plugins", "list")
    assert result.exit_code == 2 and "'svm' is provided by both" in result.stderr


def test_a_model_says_which_package_it_needs(site, tmp_path):
    install(site, "acme")
    shapeyard.train(pipeline("class-mean"), toy_dataset(tmp_path / "toy")).save(tmp_path / "model")
    shutil.rmtree(site / "acme-1.2.dist-info")
    installed.cache_clear()
    with pytest.raises(ModelError, match="install the package acme"):
        shapeyard.load_model(tmp_path / "model")


def test_a_model_never_loads_a_local_plugin(site, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(LEARNER)
    load_plugin(tmp_path / "mine.py")
    shapeyard.train(pipeline("class-mean"), toy_dataset(tmp_path / "toy")).save(tmp_path / "model")
    monkeypatch.setenv("SHAPEYARD_PLUGINS", "")
    monkeypatch.chdir(tmp_path)
    installed.cache_clear()
    with pytest.raises(ModelError, match=r"mine\.py.*--plugin"):
        shapeyard.load_model("model")
    load_plugin("mine.py")
    assert shapeyard.load_model("model").classes == ("house", "wheel")


def test_a_local_file_registers_its_classes_here_and_in_new_processes(site, tmp_path, cli):
    path = tmp_path / "random.py"  # A name that is taken.
    path.write_text(LEARNER)
    result = cli("--plugin", path, "--plugin", path, "plugins", "list")
    assert result.exit_code == 0 and "each class's [bold]mean" in result.stdout
    assert local_plugins() == [path] and path in installed().find("class-mean").sources()
    script = "from shapeyard.registry import installed; installed().find('class-mean').load()"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("module", ["means", "methods.means"])
def test_a_local_manifest_finds_the_modules_beside_it(site, tmp_path, module):
    (tmp_path / "methods").mkdir()
    (tmp_path / "methods" / "__init__.py").touch()
    source = tmp_path / f"{module.replace('.', '/')}.py"
    source.write_text(LEARNER)
    (tmp_path / "mine.yaml").write_text(yaml.dump(manifest("mine", f"{module}:ClassMean")))
    load_plugin(tmp_path / "mine.yaml")
    entry = installed().find("mine")
    assert entry.load().__name__ == "ClassMean" and source in entry.sources()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.py", None, "no such file"),
        ("a.py", "\n1 / 0", "line 2: ZeroDivisionError"),
        ("a.py", "x = 1", "defines no component"),
        ("a.txt", "", "neither"),
        ("a.yaml", "components: {}", "interface: Field required"),
    ],
)
def test_a_bad_local_plugin_is_an_error(site, tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_text(content)
    with pytest.raises(PluginError, match=f"{name}.*{cause}"):
        load_plugin(tmp_path / name)
    assert not local_plugins()


@pytest.mark.parametrize(
    ("arguments", "also_absent"), [(["--help"], ["pydantic"]), (["plugins", "list"], [])]
)
def test_ten_plugins_load_no_heavy_library(site, arguments, also_absent):
    for number in range(10):
        install(site, f"acme{number}", name=f"mean-{number}", code=f"import sklearn\n{LEARNER}")
    command = [sys.executable, "-X", "importtime", "-c", "from shapeyard.cli import main; main()"]
    result = subprocess.run([*command, *arguments], capture_output=True, text=True, check=True)
    loaded = {
        line.rpartition("|")[2].strip().partition(".")[0] for line in result.stderr.splitlines()
    }
    heavy = {"numpy", "numba", "cv2", "sklearn", "scipy", "matplotlib", "torch", *also_absent}
    assert "typer" in loaded and not loaded & heavy
    assert ("mean-9" in result.stdout) == ("list" in arguments)
