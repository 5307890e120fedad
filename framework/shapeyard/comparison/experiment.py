"""Experiment files: what they may say, checked before any work."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from shapeyard.errors import ConfigError
from shapeyard.metrics.catalogue import METRICS
from shapeyard.registry import installed
from shapeyard.yamlfile import read_yaml

Grid = dict[str, Annotated[list[Any], Field(min_length=1)]]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, given: Any) -> Any:
        if isinstance(given, str | Path):
            given = cls.from_text(str(given))
        if isinstance(given, Mapping):
            for key in given:
                if key not in cls.model_fields:
                    raise ValueError(f"no key {key!r}; choose from {', '.join(cls.model_fields)}")
        return given

    @classmethod
    def from_text(cls, text: str) -> Any:
        """The mapping that a bare word or path is short for."""
        return text


class Protocol(Section):
    """How each data set is divided. `auto` is `given` where there are splits, else `holdout`."""

    name: Literal["auto", "given", "holdout", "kfold"] = "auto"
    test_share: float = Field(default=0.3, gt=0, lt=1)
    folds: int = Field(default=5, ge=2)
    reserve: float = Field(default=0.0, ge=0, lt=1)
    copies: Literal["similar", "identical", "ignore"] = "similar"

    @classmethod
    def from_text(cls, text: str) -> Any:
        return {"name": text}

    @model_validator(mode="after")
    def _check(self) -> Self:
        owners = {"test_share": ("holdout",), "folds": ("kfold",), "reserve": ("holdout", "kfold")}
        for key, names in owners.items():
            if key in self.model_fields_set and self.name not in names:
                raise ValueError(f"{key} needs name: {' or '.join(names)}")
        if self.name == "holdout" and self.test_share + self.reserve > 1:
            raise ValueError("test_share and reserve add up to more than 1")
        return self


class DataSpec(Section):
    """One data set: `data`, or `train` and `test`. `pipelines` limits what runs on it."""

    data: Path | None = None
    train: Path | None = None
    test: Path | None = None
    train_split: str | None = None
    test_split: str | None = None
    format: str | None = None
    classes: list[str] | None = None
    negatives: list[Path] = []
    own_negatives: bool = True
    pipelines: list[str] | None = Field(None, min_length=1)

    @classmethod
    def from_text(cls, text: str) -> Any:
        return {"data": text}

    @field_validator("classes", "negatives", "pipelines", mode="before")
    @classmethod
    def _one_or_more(cls, given: Any) -> Any:
        return [given] if isinstance(given, str | Path) else given

    @model_validator(mode="after")
    def _check(self) -> Self:
        given = (self.data is not None, self.train is not None, self.test is not None)
        if given not in ((True, False, False), (False, True, True)):
            raise ValueError("give either data, or both train and test")
        return self


class Experiment(Section):
    """Every pipeline, under every combination in `grid`, on every data set, with every seed."""

    title: str | None = None
    datasets: dict[str, DataSpec] = Field(min_length=1)
    pipelines: dict[str, Any] = Field(min_length=1)
    grid: list[Grid] = []
    protocol: Protocol = Field(default_factory=Protocol)
    seeds: list[Annotated[int, Field(ge=0)]] = Field([0], min_length=1)
    metric: str | None = None

    @field_validator("datasets", "pipelines", mode="before")
    @classmethod
    def _name_each(cls, given: Any) -> Any:
        given = [given] if isinstance(given, str | Path) else given
        if not isinstance(given, list | tuple):
            return given
        if not all(isinstance(item, str | Path) for item in given):
            raise ValueError("a list takes only names and paths; write `NAME: ...` for each")
        items = list(dict.fromkeys(map(str, given)))
        stems = [Path(item).stem or item for item in items]
        return {
            s if stems.count(s) == 1 else item: item for s, item in zip(stems, items, strict=True)
        }

    @field_validator("grid", mode="before")
    @classmethod
    def _list_grids(cls, given: Any) -> Any:
        return [given] if isinstance(given, Mapping) else given

    @field_validator("seeds", mode="before")
    @classmethod
    def _count_seeds(cls, given: Any) -> Any:
        if type(given) is not int:
            return given
        if not 1 <= given <= 10_000:
            raise ValueError("a count of seeds is from 1 to 10,000; to name seeds, give a list")
        return list(range(given))

    @field_validator("seeds")
    @classmethod
    def _distinct_seeds(cls, seeds: list[int]) -> list[int]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("a seed is repeated")
        return seeds

    @field_validator("metric")
    @classmethod
    def _known_metric(cls, name: str | None) -> str | None:
        if name is not None and name not in METRICS:
            raise ValueError(f"there is no metric {name!r}; choose from {', '.join(METRICS)}")
        return name

    @model_validator(mode="after")
    def _known_pipelines(self) -> Self:
        for name, spec in self.datasets.items():
            for pipeline in spec.pipelines or ():
                if pipeline not in self.pipelines:
                    raise ValueError(
                        f"datasets.{name}.pipelines: there is no pipeline {pipeline!r}; "
                        f"choose from {', '.join(self.pipelines)}"
                    )
        return self


ExperimentSpec = str | os.PathLike[str] | Mapping[str, Any] | Experiment


def load_experiment(spec: ExperimentSpec) -> Experiment:
    """Check a YAML file or a mapping. A file's paths are relative to it, and may use $VARIABLES."""
    if isinstance(spec, Experiment):
        return spec
    if isinstance(spec, Mapping):
        return _validate(dict(spec), "")
    path = Path(spec)
    content = read_yaml(path)
    if not isinstance(content, dict):
        raise ConfigError(f"{path}: should be a mapping with the keys datasets and pipelines")
    return _anchored(_validate({"title": path.stem, **content}, f"{path}: "), path)


def _validate(content: dict[str, Any], prefix: str) -> Experiment:
    try:
        return Experiment.model_validate(content)
    except ValidationError as error:
        lines = []
        for fault in error.errors():
            where = ".".join(map(str, fault["loc"]))
            cause = fault["msg"].removeprefix("Value error, ").replace("Input should", "should")
            lines.append(prefix + (f"{where}: {cause}" if where else cause))
        raise ConfigError("\n".join(lines)) from None


def _anchored(experiment: Experiment, file: Path) -> Experiment:
    def locate(path: Path | str, key: str) -> Path:
        for name in re.findall(r"\$\{?(\w+)", str(path)):
            if name not in os.environ:
                raise ConfigError(f"{file}: {key}: the environment variable {name} is not set")
        expanded = Path(os.path.expanduser(os.path.expandvars(path)))
        # A variable holds a path as the user's shell means it, wherever this file is.
        return expanded if str(path).startswith("$") else file.parent / expanded

    def anchor(spec: DataSpec, key: str) -> DataSpec:
        paths = {k: locate(value, f"{key}.{k}") for k, value in spec if isinstance(value, Path)}
        negatives = [locate(path, f"{key}.negatives") for path in spec.negatives]
        return spec.model_copy(update={**paths, "negatives": negatives})

    datasets = {name: anchor(s, f"datasets.{name}") for name, s in experiment.datasets.items()}
    pipelines = {
        name: locate(spec, f"pipelines.{name}")
        if isinstance(spec, str) and spec not in installed().presets
        else spec
        for name, spec in experiment.pipelines.items()
    }
    return experiment.model_copy(update={"datasets": datasets, "pipelines": pipelines})
