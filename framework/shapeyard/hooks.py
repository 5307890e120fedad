"""The hook through which every provider, built-in or not, hands in its components."""

import sys
from pathlib import Path
from typing import Any

import pluggy

INTERFACE_VERSION = 1

hookspec = pluggy.HookspecMarker("shapeyard")
hookimpl = pluggy.HookimplMarker("shapeyard")


@hookspec
def shapeyard_manifest() -> Path | dict[str, Any]:
    """Return the provider's manifest: the path of a YAML file, or the same content as a dict."""
    raise NotImplementedError


def manifests_of(provider: object) -> list[Any]:
    """What a provider's module hands in through the hook: one manifest, or none."""
    manager = pluggy.PluginManager("shapeyard")
    manager.add_hookspecs(sys.modules[__name__])
    manager.register(provider)
    return list(manager.hook.shapeyard_manifest())
