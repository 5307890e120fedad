"""The shape of a pipeline's config, and changing it by `extends` and `--set`.

Nothing here judges names or values; `config` does that once all changes are in.
"""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

from shapeyard.component import Stage
from shapeyard.errors import ConfigError, ShapeyardError
from shapeyard.registry import installed
from shapeyard.yamlfile import parse_yaml

Overrides = Sequence[str] | Mapping[str, Any]

SOURCE_KEYS = ("descriptor", "codebook")
COMPONENT_KEYS = (*SOURCE_KEYS, "learner", "detector")
MAX_STAGE_DEPTH = 4


def expand(raw: Any, path: str = "", depth: int = 0) -> dict[str, Any]:
    """The long form: `features` as a list, components as mappings, and stages written out."""
    where = path.rstrip(".") or "pipeline"
    if depth > MAX_STAGE_DEPTH:
        raise ConfigError(f"{where}: pipelines are nested more than {MAX_STAGE_DEPTH} deep")
    if isinstance(raw, str):
        raw = {"extends": raw}
    if not isinstance(raw, Mapping):
        raise ConfigError(f"{where}: must be a preset's name or a mapping, not {raw!r}")
    given = {str(key): copy.deepcopy(value) for key, value in raw.items()}
    if "features" in given and any(key in given for key in SOURCE_KEYS):
        raise ConfigError(f"{path}features: give either features, or descriptor and codebook")
    pipeline: dict[str, Any] = {"features": [{}]}
    if "extends" in given:
        name, presets = given.pop("extends"), installed().presets
        if not isinstance(name, str) or name not in presets:
            choices = ", ".join(presets)
            raise ConfigError(f"{path}extends: there is no preset {name!r}; choose from {choices}")
        pipeline = expand(installed().preset(name).pipeline, path, depth + 1)
    for key, value in given.items():
        _assign(pipeline, key.split("."), value, path + key)
        _write_out(pipeline, path, depth)
    return pipeline


def override(pipeline: dict[str, Any], overrides: Overrides) -> None:
    """Apply `key.path=value` texts, or a mapping of key paths to values, in order."""
    if isinstance(overrides, str):
        overrides = [overrides]
    changes = overrides.items() if isinstance(overrides, Mapping) else map(_parse, overrides)
    for key, value in changes:
        _assign(pipeline, key.split("."), copy.deepcopy(value), key)
        _write_out(pipeline, "", 0)


def _parse(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise ConfigError(
            f"--set {text}: write KEY=VALUE, such as learner=svm or codebook.size=500"
        )
    return key.strip(), parse_yaml(value, f"--set {key}")


def _write_out(pipeline: dict[str, Any], path: str, depth: int) -> None:
    """Bring what was just assigned into the long form, so that the next key path can enter it."""
    sources = pipeline["features"]
    if not isinstance(sources, list) or not sources:
        raise ConfigError(f"{path}features: must be a list of one or more descriptors")
    sources[:] = [{"descriptor": s} if isinstance(s, str) else s for s in sources]
    for holder in (pipeline, *sources):
        if not isinstance(holder, dict):
            raise ConfigError(f"{path}features: {holder!r} is not a descriptor and its codebook")
        for key in COMPONENT_KEYS:
            if holder.get(key) in (None, "none"):
                holder.pop(key, None)
            elif isinstance(holder[key], str):
                holder[key] = {"name": holder[key]}
    detector = pipeline.get("detector")
    if not isinstance(detector, dict):
        return
    for key, default in stage_defaults(detector.get("name")).items():
        value, where = detector.get(key, default), f"{path}detector.{key}."
        if isinstance(value, list):
            detector[key] = [expand(s, f"{where}{i}.", depth + 1) for i, s in enumerate(value)]
        elif value is not None:
            detector[key] = expand(value, where, depth + 1)


def stage_defaults(detector: Any) -> dict[str, Any]:
    """The default of each parameter of the named detector that holds pipelines."""
    try:
        fields = installed().entry("detector", str(detector)).load().Params.model_fields
    except ShapeyardError:
        return {}
    defaults: dict[str, Any] = {}
    for key, field in fields.items():
        if field.annotation is Stage:
            defaults[key] = None if field.is_required() else field.default.root
        elif field.annotation == tuple[Stage, ...]:
            defaults[key] = None if field.is_required() else [s.root for s in field.default]
    return defaults


def _assign(holder: Any, keys: list[str], value: Any, path: str) -> None:
    key, *rest = keys
    if isinstance(holder, list):
        if not key.isdecimal() or int(key) >= len(holder):
            raise ConfigError(f"{path}: {key!r} is not a place in a list of {len(holder)}")
        if rest:
            _assign(holder[int(key)], rest, value, path)
        else:
            holder[int(key)] = value
        return
    if not isinstance(holder, dict):
        raise ConfigError(f"{path}: {holder!r} has no {key!r} inside it")
    if key in SOURCE_KEYS and "features" in holder:
        holder = _only_source(holder["features"], key, path)
    if key in COMPONENT_KEYS and rest == ["name"]:
        rest = []
    if rest:
        _assign(holder.setdefault(key, {}), rest, value, path)
        return
    old = holder.get(key)
    change = {"name": value} if isinstance(value, str) else value
    is_component = key in COMPONENT_KEYS and isinstance(old, dict) and isinstance(change, dict)
    if old and is_component and change.get("name", old.get("name")) == old.get("name"):
        old.update(change)
    else:
        holder[key] = value


def _only_source(sources: list[dict[str, Any]], key: str, path: str) -> dict[str, Any]:
    holders = sources if len(sources) == 1 else [source for source in sources if key in source]
    if len(holders) != 1:
        choices = ", ".join(f"features.{index}.{key}" for index in range(len(sources)))
        raise ConfigError(f"{path}: this pipeline has several feature sources; name one: {choices}")
    return holders[0]
