"""Telling when code has changed, and recording what a result was made with."""

import hashlib
import platform
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib import metadata, util
from os.path import isfile
from pathlib import Path
from typing import Any, NamedTuple

import shapeyard
from shapeyard.comparison.cache import key_of
from shapeyard.context import resolve_jobs
from shapeyard.registry import Entry

LIBRARIES = ("numpy", "numba", "opencv-python-headless", "pillow", "scikit-learn", "scipy")
_IMPORT = re.compile(rb"^[ \t]*(?:from (\w+)[\w.]* import |import ([\w., ]+))", re.MULTILINE)


class CodeVersion(NamedTuple):
    """`source` is the same wherever the same code is. `surroundings` covers what that code imports
    and the other files of its packages, by size and date, so it is true of one machine only."""

    source: str
    surroundings: str


def stamp(path: Path) -> tuple[str, int, int]:
    stat = path.stat()
    return str(path), stat.st_size, stat.st_mtime_ns


def named_files(value: Any) -> list[tuple[str, int, int]]:
    """The stamp of each file that a config's values name, such as a file of weights."""
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [found for item in items for found in named_files(item)]
    return [stamp(Path(value))] if isinstance(value, str) and "." in value and isfile(value) else []


def _imported_files(name: str) -> list[Path]:
    """Files that change when the top-level module `name` does."""
    try:
        spec = None if name in sys.stdlib_module_names else util.find_spec(name)
    except (ImportError, ValueError):
        return []
    if spec is None or not spec.has_location:
        return []
    origin = Path(str(spec.origin))
    # Installing another version rewrites every file, whereas a person edits just one.
    installed = not {"site-packages", "dist-packages"}.isdisjoint(origin.parts)
    if installed or not spec.submodule_search_locations:
        return [origin]
    return list(origin.parent.rglob("*.py"))


def _version_of(files: list[Path]) -> CodeVersion:
    contents = [file.read_bytes() for file in files]
    names = {
        name.split()[0].partition(b".")[0].decode()
        for content in contents
        for single, several in _IMPORT.findall(content)
        for name in (single or several).split(b",")
        if name.strip()
    }
    others = {file for name in names for file in _imported_files(name)}
    for package in (file.parent for file in files if file.name == "__init__.py"):
        others.update(file for file in package.iterdir() if file.is_file())
    return CodeVersion(
        key_of([hashlib.sha256(content).hexdigest() for content in contents]),
        key_of(sys.version, sorted(map(stamp, others - set(files)))),
    )


class Code:
    """Versions of the code on disk, each read once. Make a new one to notice an edit."""

    def __init__(self) -> None:
        self.framework = _version_of(sorted(Path(shapeyard.__file__).parent.rglob("*.py")))
        self._providers: dict[tuple[str, str], CodeVersion] = {}

    def version(self, entries: Iterable[Entry]) -> CodeVersion:
        """Of the framework and of all that provides these components."""
        versions = {self.framework}
        for entry in entries:
            provider = (entry.provider, re.split("[.:]", entry.target)[0])
            if provider not in self._providers:
                self._providers[provider] = _version_of(entry.sources())
            versions.add(self._providers[provider])
        sources, surroundings = zip(*sorted(versions), strict=True)
        return CodeVersion(key_of(sources), key_of(surroundings))


def package_versions(entries: Iterable[Entry]) -> dict[str, str]:
    versions = {"shapeyard": shapeyard.__version__, "python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions | {entry.package: entry.version for entry in entries}


def machine() -> str:
    """The processor and system, without the host's name."""
    processor = platform.machine()
    with suppress(OSError):
        if named := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            processor = named[1]
    return f"{processor}, {resolve_jobs(None)} cores, {platform.system()}"
