"""The components and presets that are installed, found through the `shapeyard_manifest` hook."""

from __future__ import annotations

import inspect
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache
from importlib import import_module, metadata, util
from pathlib import Path
from typing import Any

from shapeyard.errors import ConfigError, ShapeyardError
from shapeyard.hooks import manifests_of
from shapeyard.kinds import kind_of
from shapeyard.manifest import KINDS as KINDS
from shapeyard.manifest import Manifest, read_manifest
from shapeyard.plugin_files import read_plugin_file, sources_beside

LOCAL = "local"  # The version of a plugin that was loaded from a file.
PLUGINS_VARIABLE = "SHAPEYARD_PLUGINS"

_log = logging.getLogger("shapeyard")


class PluginError(ConfigError):
    """A plugin that cannot be used."""


@contextmanager
def _blaming(subject: str) -> Iterator[None]:
    """Turn whatever a plugin's own code raises into an error that names the plugin."""
    try:
        yield
    except ShapeyardError as error:
        raise PluginError(f"{subject}: {error}") from error
    except (Exception, SystemExit) as error:
        raise PluginError(f"{subject}: {type(error).__name__}: {error}") from error


@dataclass(frozen=True)
class Entry:
    """A registered component. Its `module:Class` target is imported only by `load`.

    A local plugin has a `file`, whose name is its `package`.
    """

    kind: str
    name: str
    target: str
    summary: str
    package: str
    version: str
    file: Path | None = None

    @property
    def provider(self) -> str:
        return str(self.file) if self.file else f"{self.package} {self.version}"

    def load(self) -> type[Any]:
        module, _, attribute = self.target.partition(":")
        with _blaming(f"the {self.kind} {self.name!r} from {self.provider} cannot be loaded"):
            component = getattr(import_module(module), attribute)
            if kind_of(component) != self.kind:
                raise ConfigError(f"{attribute} does not derive from the {self.kind} interface")
            if inspect.isabstract(component):
                missing = ", ".join(sorted(component.__abstractmethods__))
                raise ConfigError(f"{attribute} does not define {missing}")
        return component

    def sources(self) -> list[Path]:
        """The provider's source files, for telling when its code has changed."""
        files = set(sources_beside(self.file) if self.file else [])
        spec = util.find_spec(self.target.partition(":")[0].partition(".")[0])
        if spec and spec.submodule_search_locations:
            for folder in spec.submodule_search_locations:
                files.update(Path(folder).rglob("*.py"))
        elif spec and spec.origin:
            files.add(Path(spec.origin))
        return sorted(files)


@dataclass(frozen=True)
class Preset:
    name: str
    summary: str
    pipeline: dict[str, Any]
    package: str


@dataclass
class Registry:
    """`set_aside` says why each unusable provider is. `providers` has all that claim each
    (kind, name), where a preset's kind is `preset`; a name with two is an error to use."""

    entries: dict[tuple[str, str], Entry] = field(default_factory=dict)
    presets: dict[str, Preset] = field(default_factory=dict)
    set_aside: list[str] = field(default_factory=list)
    providers: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)

    def names(self, kind: str) -> list[str]:
        return [name for entry_kind, name in self.providers if entry_kind == kind]

    def entry(self, kind: str, name: str) -> Entry:
        self._require(kind, name)
        return self.entries[kind, name]

    def kinds_named(self, name: str, kind: str | None = None) -> list[str]:
        """The kinds, `preset` among them, that have this name; only `kind`, if that is given."""
        kinds = [own for own, other in self.providers if other == name and kind in (None, own)]
        if not kinds:
            names = self.names(kind) if kind else [other for _, other in self.providers]
            raise self._unknown(kind or "component or preset", name, names)
        return kinds

    def find(self, name: str, kind: str | None = None) -> Entry:
        """The one component with this name."""
        kinds = [own for own in self.kinds_named(name, kind) if own != "preset"]
        if not kinds:
            raise ConfigError(f"{name!r} is a preset, not a component")
        if len(kinds) > 1:
            raise ConfigError(f"{name!r} is both a {' and a '.join(kinds)}; give its kind")
        return self.entry(kinds[0], name)

    def preset(self, name: str) -> Preset:
        self._require("preset", name)
        return self.presets[name]

    def usable(self, kind: str) -> dict[str, type[Any]]:
        """Load every component of a kind. Those that fail are named in a warning and left out."""
        loaded = {}
        for name in self.names(kind):
            try:
                loaded[name] = self.entry(kind, name).load()
            except PluginError as error:
                self._put_aside(error)
        return loaded

    def conflicts(self) -> dict[tuple[str, str], str]:
        """A message for each name that has more than one provider."""
        return {
            (kind, name): f"the {kind} {name!r} is provided by both {' and '.join(providers)}; "
            "remove one, or rename it"
            for (kind, name), providers in self.providers.items()
            if len(providers) > 1
        }

    def add(self, manifest: Path | dict[str, Any], package: str, version: str) -> None:
        """Register all of a manifest, or nothing if it is not valid."""
        self._register(read_manifest(manifest), package, version, None)

    def add_file(self, path: Path) -> None:
        """Register a local plugin, once."""
        if path not in self.files:
            with _blaming(f"the plugin {path} cannot be loaded"):
                self._register(read_plugin_file(path), path.name, LOCAL, path)
            self.files.append(path)

    @contextmanager
    def lending(self, entries: Iterable[Entry]) -> Iterator[None]:
        """Hold further entries for the length of a block."""
        before = self.entries, self.providers
        lent = {(entry.kind, entry.name): entry for entry in entries}
        self.entries = self.entries | lent
        self.providers = self.providers | {key: [entry.provider] for key, entry in lent.items()}
        try:
            yield
        finally:
            self.entries, self.providers = before

    def _register(self, manifest: Manifest, package: str, version: str, file: Path | None) -> None:
        provider = str(file) if file else f"{package} {version}"
        for kind, items in manifest.components.items():
            for name, item in items.items():
                entry = Entry(kind, name, item.target, item.summary, package, version, file)
                self.entries.setdefault((kind, name), entry)
                self.providers.setdefault((kind, name), []).append(provider)
        for name, preset in manifest.presets.items():
            self.presets.setdefault(name, Preset(name, preset.summary, preset.pipeline, package))
            self.providers.setdefault(("preset", name), []).append(provider)

    def _require(self, kind: str, name: str) -> None:
        providers = self.providers.get((kind, name), [])
        if len(providers) > 1:
            raise PluginError(self.conflicts()[kind, name])
        if not providers:
            raise self._unknown(kind, name, self.names(kind))

    def _unknown(self, kind: str, name: str, names: list[str]) -> ConfigError:
        guess = "".join(f" (did you mean {near!r}?)" for near in get_close_matches(name, names, 1))
        aside = "".join(f". Set aside: {reason}" for reason in self.set_aside)
        return ConfigError(
            f"there is no {kind} {name!r}{guess}; choose from {', '.join(names)}{aside}"
        )

    def _put_aside(self, error: PluginError) -> None:
        if str(error) not in self.set_aside:
            self.set_aside.append(str(error))
            _log.warning("Set aside: %s", error)


@cache
def installed() -> Registry:
    """The registry of this environment, with the local plugins that `load_plugin` was given."""
    registry = Registry()
    points = [(p.dist, p) for p in metadata.entry_points(group="shapeyard") if p.dist]
    providers = [(dist.name, dist.version, point) for dist, point in points]
    # The built-ins come first and the rest by name, whatever the order of the file system.
    providers.sort(key=lambda provider: (provider[0] != "shapeyard", provider[0]))
    for package, version, point in providers:
        try:
            with _blaming(f"the plugin {package} {version} cannot be loaded"):
                manifests = manifests_of(point.load())
                if not manifests:
                    raise ConfigError(f"{point.value} has no `shapeyard_manifest` hook")
                registry.add(manifests[0], package, version)
        except PluginError as error:
            registry._put_aside(error)
    for path in filter(None, os.environ.get(PLUGINS_VARIABLE, "").split(os.pathsep)):
        try:
            registry.add_file(Path(path).resolve())
        except PluginError as error:
            registry._put_aside(error)
    return registry


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Run a local .py file or .yaml manifest and register its components, here and in the
    processes that this one starts from now on. Loading it again does nothing."""
    registry = installed()
    registry.add_file(Path(path).resolve())
    os.environ[PLUGINS_VARIABLE] = os.pathsep.join(map(str, registry.files))


def local_plugins() -> list[Path]:
    """The files loaded so far. A worker that was already running gives each to `load_plugin`."""
    return list(installed().files)


def how_to_get(package: str, version: str) -> str:
    """Advice for the user of a model whose component came from this provider, and is missing."""
    if version == LOCAL:
        return f"it came from the local file {package}; give that file to `shapeyard --plugin`"
    return f"install the package {package} (the model was made with version {version})"
