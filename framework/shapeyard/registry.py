"""The components and presets that are installed, found through the `shapeyard_manifest` hook."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

import pluggy

from shapeyard import hooks
from shapeyard.errors import ConfigError
from shapeyard.yamlfile import read_yaml

KINDS = ("descriptor", "codebook", "learner", "detector", "reader")


@dataclass(frozen=True)
class Entry:
    """A registered component. Its `module:Class` target is imported only by `load`."""

    kind: str
    name: str
    target: str
    summary: str
    package: str
    version: str

    def load(self) -> type[Any]:
        module, _, attribute = self.target.partition(":")
        return getattr(import_module(module), attribute)


@dataclass(frozen=True)
class Preset:
    name: str
    summary: str
    pipeline: dict[str, Any]
    package: str


@dataclass
class Registry:
    entries: dict[tuple[str, str], Entry] = field(default_factory=dict)
    presets: dict[str, Preset] = field(default_factory=dict)

    def names(self, kind: str) -> list[str]:
        return [name for entry_kind, name in self.entries if entry_kind == kind]

    def entry(self, kind: str, name: str) -> Entry:
        if (kind, name) not in self.entries:
            choices = ", ".join(self.names(kind))
            raise ConfigError(f"there is no {kind} {name!r}; choose from {choices}")
        return self.entries[kind, name]

    def add(self, manifest: Path | dict[str, Any], package: str, version: str) -> None:
        content = read_yaml(manifest) if isinstance(manifest, Path) else manifest
        for kind, components in content.get("components", {}).items():
            for name, item in components.items():
                entry = Entry(kind, name, item["target"], item["summary"], package, version)
                self.entries[kind, name] = entry
        for name, item in content.get("presets", {}).items():
            self.presets[name] = Preset(name, item["summary"], item["pipeline"], package)


@cache
def installed() -> Registry:
    """The registry of this environment."""
    registry = Registry()
    for point in metadata.entry_points(group="shapeyard"):
        manager = pluggy.PluginManager("shapeyard")
        manager.add_hookspecs(hooks)
        manager.register(point.load())
        assert point.dist is not None
        for manifest in manager.hook.shapeyard_manifest():
            registry.add(manifest, point.dist.name, point.dist.version)
    return registry
