"""Checking a pipeline's whole config, before any work."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from shapeyard.errors import CombinationError, ConfigError, ShapeyardError
from shapeyard.interfaces import LocalDescriptor
from shapeyard.overrides import SOURCE_KEYS, Overrides, expand, override, stage_defaults
from shapeyard.registry import Entry, installed
from shapeyard.yamlfile import read_yaml


@dataclass(frozen=True)
class Choice:
    """A registered component with every parameter filled in. `key` is its key path."""

    key: str
    entry: Entry
    params: dict[str, Any]

    def build(self) -> Any:
        return self.entry.load()(**self.params)

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.entry.name, **self.params}


@dataclass(frozen=True)
class PipelineConfig:
    """A checked pipeline. Only a stage of another pipeline may lack a detector."""

    sources: tuple[tuple[Choice, Choice | None], ...]
    learner: Choice
    detector: Choice | None
    stages: dict[str, PipelineConfig] = field(default_factory=dict)

    def choices(self) -> Iterator[Choice]:
        """Every component, those of the stages included."""
        own = [*(choice for pair in self.sources for choice in pair), self.learner, self.detector]
        yield from (choice for choice in own if choice is not None)
        for stage in self.stages.values():
            yield from stage.choices()

    def to_dict(self) -> dict[str, Any]:
        """The resolved config, as plain data that resolves to itself."""
        sources = [
            {key: choice.to_dict() for key, choice in zip(SOURCE_KEYS, pair, strict=True) if choice}
            for pair in self.sources
        ]
        config: dict[str, Any] = sources[0] if len(sources) == 1 else {"features": sources}
        config["learner"] = self.learner.to_dict()
        if self.detector:
            config["detector"] = self.detector.to_dict()
        return config


PipelineSpec = str | Path | Mapping[str, Any] | PipelineConfig


def resolve_pipeline(spec: PipelineSpec, overrides: Overrides = ()) -> PipelineConfig:
    """Check a preset's name, a YAML file or a mapping, with `key.path=value` changes applied.

    Raises `ConfigError` listing every wrong name, key and value, or `CombinationError` if the
    components cannot work together.
    """
    presets = installed().presets
    if isinstance(spec, PipelineConfig):
        return _resolve(spec.to_dict(), overrides)
    if isinstance(spec, Mapping) or (isinstance(spec, str) and spec in presets):
        return _resolve(spec, overrides)
    if not Path(spec).is_file():
        raise ConfigError(f"{spec}: neither a YAML file nor a preset ({', '.join(presets)})")
    raw = read_yaml(Path(spec))
    try:
        return _resolve(raw, overrides)
    except ConfigError as error:
        lines = str(error).splitlines()
        raise type(error)("\n".join(f"{spec}: {line}" for line in lines)) from None


def _resolve(raw: Any, overrides: Overrides) -> PipelineConfig:
    from shapeyard.pipeline import Pipeline

    pipeline = expand(raw)
    override(pipeline, overrides)
    faults: list[str] = []
    config = _check_pipeline(pipeline, "", faults)
    if config is None:
        raise ConfigError("\n".join(faults))
    refusals = list(_codebook_mismatches(config)) or list(Pipeline(config).refusals())
    if refusals:
        raise CombinationError("\n".join(refusals))
    return config


def _check_pipeline(raw: dict[str, Any], path: str, faults: list[str]) -> PipelineConfig | None:
    before = len(faults)
    for key in sorted(raw.keys() - {"features", "learner", "detector"}):
        keys = "extends, descriptor, codebook, features, learner, detector"
        faults.append(f"{path}{key}: unknown key; choose from {keys}")
    sources = []
    for index, source in enumerate(raw["features"]):
        where = path if len(raw["features"]) == 1 else f"{path}features.{index}."
        for key in sorted(map(str, source.keys() - set(SOURCE_KEYS))):
            faults.append(f"{where}{key}: unknown key; choose from descriptor, codebook")
        descriptor = _check_component(source, "descriptor", where, faults)
        codebook = _check_component(source, "codebook", where, faults, required=False)
        if descriptor:
            sources.append((descriptor, codebook))
    learner = _check_component(raw, "learner", path, faults)
    detector = _check_component(raw, "detector", path, faults, required=not path)
    stages = _check_stages(detector, faults) if detector else {}
    if len(faults) > before or learner is None:
        return None
    return PipelineConfig(tuple(sources), learner, detector, stages)


def _check_stages(detector: Choice, faults: list[str]) -> dict[str, PipelineConfig]:
    """Check the pipelines among a detector's parameters, and put their resolved form back."""
    stages = {}

    def check(key: str, raw: dict[str, Any]) -> dict[str, Any]:
        stage = _check_pipeline(raw, f"{detector.key}.{key}.", faults)
        if stage is None:
            return raw
        stages[key] = stage
        return stage.to_dict()

    for key in stage_defaults(detector.entry.name):
        value = detector.params[key]
        if isinstance(value, list):
            detector.params[key] = [check(f"{key}.{i}", raw) for i, raw in enumerate(value)]
        else:
            detector.params[key] = check(key, value)
    return stages


def _check_component(
    holder: dict[str, Any], kind: str, path: str, faults: list[str], required: bool = True
) -> Choice | None:
    key, raw, registry = path + kind, holder.get(kind), installed()
    if raw is None and not required:
        return None
    if not isinstance(raw, dict) or not isinstance(raw.get("name"), str):
        faults.append(f"{key}: needs a name; choose from {', '.join(registry.names(kind))}")
        return None
    given = {str(name): value for name, value in raw.items() if name != "name"}
    try:
        entry = registry.entry(kind, raw["name"])
        component = entry.load()
    except ShapeyardError as error:
        faults.append(f"{key}: {error}")
        return None
    try:
        params = component.Params(**given).model_dump(mode="json")
    except ValidationError as error:
        known = ", ".join(component.Params.model_fields)
        for fault in error.errors():
            where = ".".join([key, *map(str, fault["loc"])])
            if fault["type"] == "extra_forbidden":
                choices = f"choose from {known}" if known else "it takes none"
                faults.append(f"{where}: {entry.name} has no such parameter; {choices}")
            else:
                cause = fault["msg"].removeprefix("Value error, ").replace("Input should", "should")
                found = f", not {fault['input']!r}" if fault["loc"] else ""
                faults.append(f"{where}: {cause}{'' if fault['type'] == 'missing' else found}")
        return None
    for name, value in given.items():
        # pydantic would take `true` for the number 1.
        if isinstance(value, bool) and not isinstance(params[name], bool):
            faults.append(f"{key}.{name}: should be a number, not {str(value).lower()}")
    return Choice(key, entry, params)


def _codebook_mismatches(config: PipelineConfig) -> Iterator[str]:
    for descriptor, codebook in config.sources:
        name, key = descriptor.entry.name, descriptor.key.removesuffix("descriptor") + "codebook"
        if issubclass(descriptor.entry.load(), LocalDescriptor):
            if codebook is None:
                choices = ", ".join(installed().names("codebook"))
                yield f"{key}: {name} gives local features, which need a codebook: {choices}"
        elif codebook is not None:
            yield (
                f"{key}: {name} gives a vector for each window, so {codebook.entry.name} has no "
                f"local features to work on; set {key}=none"
            )
    for stage in config.stages.values():
        yield from _codebook_mismatches(stage)
