"""The rules' names, and what the checks of all kinds share."""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from shapeyard import model_file
from shapeyard.component import Component

PARAMETERS = "parameters"
SHAPES = "shapes and types"
SEED = "same seed, same result"
EMPTY = "empty input"
BATCH = "batch against single"
SAVING = "save and load"
FAST = "fast path against general path"
UNCHANGED = "input left unchanged"
ORDER = "higher is surer"
REGRESSION = "regression"
BAD_INPUT = "bad input"
ROUND_TRIP = "write and read"

Rules = dict[str, Callable[[], None]]

TOLERANCE = 1e-3  # Of the largest value: room for float32 sums in another order.


@dataclass(frozen=True)
class Outcome:
    """How one rule went. `error` is what the component raised, if that is how it failed."""

    rule: str
    status: Literal["passed", "failed", "skipped"]
    detail: str = ""
    error: BaseException | None = None


class Breach(Exception):
    """A rule is broken."""


class Inapplicable(Exception):
    """A rule cannot be tried on this component."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise Breach(message)


def require_array(what: str, value: Any, dtype: Any, shape: tuple[int, ...]) -> None:
    """`dtype` may be a family, such as `np.floating`."""
    require(isinstance(value, np.ndarray), f"{what} should be an array, not {type(value).__name__}")
    require(value.shape == shape, f"{what} should have shape {shape}, not {value.shape}")
    require(
        np.issubdtype(value.dtype, dtype), f"{what} should be {dtype.__name__}, not {value.dtype}"
    )
    require(np.isfinite(value).all(), f"{what} should be finite")


def require_close(message: str, found: Any, wanted: Any, tolerance: float = TOLERANCE) -> None:
    found, wanted = np.asarray(found, float), np.asarray(wanted, float)
    require(found.shape == wanted.shape, f"{message}: shapes {found.shape} and {wanted.shape}")
    gap, size = np.abs(found - wanted).max(initial=0), np.abs(wanted).max(initial=0)
    require(gap <= tolerance * size, f"{message}: by {gap:.3g}, in values up to {size:.3g}")


def require_same(message: str, found: Any, wanted: Any) -> None:
    require_close(message, found, wanted, tolerance=1e-6)


def reload(fitted: Mapping[str, Component], fresh: Mapping[str, Component]) -> None:
    """Give each fresh component its twin's arrays, by way of a real model file."""
    manifest = model_file.Manifest(
        shapeyard="",
        config={},
        components=[],
        classes=[""],
        category_ids={},
        zoom=1,
        seed=0,
        trained_on=[],
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        model_file.write(path, manifest, {key: part.arrays for key, part in fitted.items()})
        arrays = model_file.read(path)[1]
    for key, component in fresh.items():
        component.arrays = arrays.get(key, {})
