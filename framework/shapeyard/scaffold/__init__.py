"""Writing the package of a new plugin."""

import re
import shutil
from importlib import util
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from shapeyard import __version__
from shapeyard.errors import ConfigError, ShapeyardError
from shapeyard.hooks import INTERFACE_VERSION
from shapeyard.manifest import KINDS, NAME_PATTERN
from shapeyard.registry import installed

LONGEST_NAME = 40
_YAML_WORDS = ("none", "null", "true", "false")


def new_plugin(name: str, kind: str, parent: Path = Path()) -> Path:
    """Create `parent/name`, an installable package that registers a `kind` called `name`."""
    _check_name(name, kind)
    words = re.split("[-_]", name.removeprefix("shapeyard-"))
    module = "_".join(["shapeyard", *words]).lower()
    folder = parent / name
    if folder.exists():
        raise ShapeyardError(f"{folder}: already exists; choose another name, or move it away")
    if util.find_spec(module):
        raise ConfigError(f"{name!r}: its module, {module}, is already installed; choose another")
    values = {
        "name": name,
        "kind": kind,
        "module": module,
        "package": module.replace("_", "-"),
        "class_name": _class_name(words, kind),
        "interface": INTERFACE_VERSION,
        "version": __version__,
    }
    files = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"src/{module}/__init__.py": "hook.py",
        f"src/{module}/manifest.yaml": "manifest.yaml",
        f"src/{module}/{kind}.py": f"{kind}.py",
        f"tests/test_{module}.py": "test.py",
    }
    templates = Environment(
        loader=PackageLoader(__name__),
        undefined=StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    texts = {
        path: templates.get_template(f"{own}.jinja").render(values) for path, own in files.items()
    }
    _write_all(folder, texts)
    return folder


def _check_name(name: str, kind: str) -> None:
    if kind not in KINDS:
        raise ConfigError(f"there is no kind {kind!r}; choose from {', '.join(KINDS)}")
    if not re.fullmatch(NAME_PATTERN, name) or len(name) > LONGEST_NAME:
        raise ConfigError(
            f"{name!r}: a name is up to {LONGEST_NAME} letters, digits and single hyphens or "
            "underscores, and starts with a letter, such as nearest-mean"
        )
    if name.lower() in _YAML_WORDS:
        raise ConfigError(f"{name!r} has a meaning of its own in a config; choose another name")
    if providers := installed().providers.get((kind, name)):
        raise ConfigError(f"{providers[0]} already provides a {kind} {name!r}; choose another name")


def _class_name(words: list[str], kind: str) -> str:
    """`nearest-mean` becomes `NearestMean`, unless the example's code needs that name."""
    name = "".join(word.capitalize() for word in words)
    code = (Path(__file__).parent / "templates" / f"{kind}.py.jinja").read_text(encoding="utf-8")
    return name if name[0].isalpha() and name not in re.findall(r"\w+", code) else f"My{name}"


def _write_all(folder: Path, texts: dict[str, str]) -> None:
    try:
        folder.mkdir()
        try:
            for path, text in texts.items():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_text(text, encoding="utf-8")
        except BaseException:
            shutil.rmtree(folder)
            raise
    except OSError as error:
        raise ShapeyardError(f"{folder}: cannot be written: {error.strerror}") from error
