"""Plugins that a user names by path: one Python file, or a manifest beside its modules."""

import inspect
import re
import sys
import traceback
import zlib
from importlib import util
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from shapeyard.errors import ConfigError
from shapeyard.hooks import INTERFACE_VERSION, manifests_of
from shapeyard.kinds import kind_of
from shapeyard.manifest import Manifest, read_manifest


class _FreshLoader(SourceFileLoader):
    """Skips cached bytecode, which misses an edit made within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


def read_plugin_file(path: Path) -> Manifest:
    """The manifest of a .py or YAML file, with targets that this process can import."""
    if path.suffix not in (".py", ".yaml", ".yml"):
        raise ConfigError("it is neither a .py file nor a .yaml manifest")
    if not path.is_file():
        raise ConfigError("there is no such file")
    # Last on the path, so that a file in this folder never hides an installed module.
    if str(_import_root(path)) not in sys.path:
        sys.path.append(str(_import_root(path)))
    if path.suffix == ".py":
        module = _import_file(path)
        manifest = read_manifest(next(iter(manifests_of(module)), None) or _classes_in(module))
    else:
        manifest = read_manifest(path)
    for items in manifest.components.values():
        for item in items.values():
            name, _, attribute = item.target.partition(":")
            beside = path.with_name(f"{name}.py")
            if beside.is_file():
                item.target = f"{_import_file(beside).__name__}:{attribute}"
    return manifest


def sources_beside(path: Path) -> list[Path]:
    """The plugin file, and all that it could import from its folder."""
    root = _import_root(path)
    packages = [marker.parent for marker in root.glob("*/__init__.py")]
    return sorted({path, *root.glob("*.py"), *(f for p in packages for f in p.rglob("*.py"))})


def _import_root(path: Path) -> Path:
    return next(folder for folder in path.parents if not (folder / "__init__.py").exists())


def _import_file(path: Path) -> ModuleType:
    """Import under a name of its own, since the file's name may be taken."""
    name = f"_shapeyard_plugin_{zlib.crc32(bytes(path)):08x}"
    if name not in sys.modules:
        loader = _FreshLoader(name, str(path))
        spec = util.spec_from_file_location(name, path, loader=loader)
        assert spec is not None
        sys.modules[name] = util.module_from_spec(spec)
        try:
            loader.exec_module(sys.modules[name])
        except (Exception, SystemExit) as error:
            del sys.modules[name]
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f"line {frame.lineno}: " for frame in frames if frame.filename == str(path)]
            cause = f"{''.join(lines[-1:])}{type(error).__name__}: {error}"
            raise ConfigError(f"{path.name}: {cause}") from error
    return sys.modules[name]


def _classes_in(module: ModuleType) -> dict[str, Any]:
    """A manifest of the module's public components: `NearestMean` becomes `nearest-mean`."""
    components: dict[str, dict[str, Any]] = {}
    for attribute, value in inspect.getmembers(module, inspect.isclass):
        kind = kind_of(value)
        if kind is None or value.__module__ != module.__name__ or attribute.startswith("_"):
            continue
        if inspect.isabstract(value) and value.__subclasses__():
            continue
        name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", attribute).lower()
        components.setdefault(kind, {})[name] = {
            "target": f"{module.__name__}:{attribute}",
            "summary": (value.__doc__ or "").strip().partition("\n")[0].removesuffix("."),
        }
    if not components:
        raise ConfigError("it defines no component class and no `shapeyard_manifest` hook")
    return {"interface": INTERFACE_VERSION, "components": components}
