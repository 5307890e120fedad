"""The pipelines that an experiment's grid expands to."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shapeyard.comparison.experiment import Experiment, Grid
from shapeyard.config import PipelineConfig, resolve_pipeline
from shapeyard.errors import CombinationError, ConfigError
from shapeyard.overrides import COMPONENT_KEYS

MOST_CANDIDATES = 10_000


@dataclass(frozen=True)
class Candidate:
    """`base` is its pipeline's name in the experiment. It has a `config`, or else a `refusal`."""

    name: str
    base: str
    config: PipelineConfig | None = None
    refusal: str | None = None


def _cells(grids: Sequence[Grid]) -> Iterator[dict[str, Any]]:
    for grid in grids or [{}]:
        keys = sorted(grid, key=_depth)
        for values in itertools.product(*(grid[key] for key in keys)):
            yield dict(zip(keys, values, strict=True))


def _setting(key: str, value: Any) -> str:
    """Such as `svm`, `svm kernel=chi2` or `learner.c=10`."""
    if key in COMPONENT_KEYS and isinstance(value, Mapping) and "name" in value:
        others = (_setting(name, item) for name, item in value.items() if name != "name")
        return " ".join([str(value["name"]), *others])
    if key in COMPONENT_KEYS and isinstance(value, str) and value != "none":
        return value
    return f"{key}={value if isinstance(value, str) else json.dumps(value, default=str)}"


def expand_candidates(experiment: Experiment, overrides: Sequence[str] = ()) -> list[Candidate]:
    """Resolve each pipeline under each cell of the grid, with `key=value` overrides for all.

    A combination that cannot work gets a refusal. So does a setting that suits only some of the
    others, such as one learner's parameter. A setting that suits none is a mistake, and raises.
    """
    cells = list(itertools.islice(_cells(experiment.grid), MOST_CANDIDATES + 1))
    if len(cells) * len(experiment.pipelines) > MOST_CANDIDATES:
        raise ConfigError(f"grid: makes more than {MOST_CANDIDATES:,} pipelines")
    candidates: dict[str, Candidate] = {}
    sound: set[str | tuple[str]] = set()
    faulty = []

    def attempt(base: str, changes: list[str]) -> PipelineConfig | ConfigError:
        result = _resolved(experiment.pipelines[base], [*overrides, *changes])
        if isinstance(result, PipelineConfig | CombinationError):
            sound.update([(base,), *changes])
        return result

    for base, cell in itertools.product(experiment.pipelines, cells):
        settings = ", ".join(_setting(key, value) for key, value in cell.items())
        name = f"{base} [{settings}]" if settings else base
        changes = [f"{key}={json.dumps(value, default=str)}" for key, value in cell.items()]
        result = attempt(base, changes)
        if isinstance(result, ConfigError):
            candidate = Candidate(name, base, refusal=str(result))
            faulty.append((candidate, {(base,), *changes}))
            attempt(base, [change for change in changes if not _depth(change)])
        else:
            candidate = Candidate(name, base, result)
        if candidates.setdefault(name, candidate) != candidate:
            raise ConfigError(f"pipelines: two different pipelines are both named {name!r}")
    if mistakes := [candidate for candidate, parts in faulty if not parts <= sound]:
        raise ConfigError(_listed(mistakes))
    if not any(candidate.config for candidate in candidates.values()):
        raise CombinationError(_listed(list(candidates.values())))
    return list(candidates.values())


def _depth(change: str) -> int:
    return change.partition("=")[0].count(".")


def _resolved(spec: Any, changes: list[str]) -> PipelineConfig | ConfigError:
    if not isinstance(spec, str | Path | Mapping | PipelineConfig):
        return ConfigError(f"should be a preset, a YAML file or a mapping, not {spec!r}")
    try:
        # A swap drops the old component's parameters, so swaps go first.
        return resolve_pipeline(spec, sorted(changes, key=_depth))
    except ConfigError as error:
        return error


def _listed(refused: Sequence[Candidate]) -> str:
    """Each distinct fault once, with the first pipeline that has it."""
    first: dict[str, str] = {}
    for candidate in refused:
        for line in str(candidate.refusal).splitlines():
            first.setdefault(line, candidate.name)
    return "\n".join(f"pipeline {name}: {line}" for line, name in first.items())
