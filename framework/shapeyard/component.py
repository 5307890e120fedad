"""What every component has: checked parameters, and a fitted state made of plain arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, RootModel

from shapeyard.errors import ModelError

if TYPE_CHECKING:
    from shapeyard.pipeline import Pipeline


class Parameters(BaseModel):
    """Base of each component's `Params`. Declare fields with defaults, limits and descriptions."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class Stage(RootModel[dict[str, Any] | str]):
    """A detector's parameter that holds a pipeline; `tuple[Stage, ...]` holds several."""


class Component:
    """Base of all five kinds.

    A subclass declares `class Params(Parameters)` and `params: Params`. All that fitting learns
    goes in `self.arrays`, which is exactly what a model file holds, so a loaded component is the
    fitted one. A component is fitted once; after that, threads share it and must not change it.
    """

    Params: ClassVar[type[Parameters]] = Parameters
    params: Any

    def __init__(self, **params: Any) -> None:
        self.params = self.Params(**params)
        self.arrays: dict[str, np.ndarray] = {}

    def fresh(self, **changes: Any) -> Self:
        """An unfitted twin, with any parameters changed."""
        return type(self)(**{**dict(self.params), **changes})

    def refusal(self, pipeline: Pipeline) -> str | None:
        """Why this component cannot work in `pipeline`, if so. Asked before any work."""
        return None

    def expect(
        self,
        name: str,
        dtype: type[np.generic],
        shape: tuple[int | None, ...],
        low: float | None = None,
        high: float | None = None,
    ) -> np.ndarray:
        """For `check_arrays`: return an array after checking it. `None` allows any length.

        Floats must be finite, and all values within `low` and `high`, both included.
        """
        array = self.arrays.get(name)
        if array is None:
            raise ModelError(f"the array {name!r} is missing")
        if array.dtype != dtype:
            raise ModelError(f"the array {name!r} holds {array.dtype}, not {np.dtype(dtype)}")
        if array.ndim != len(shape) or any(
            wanted not in (None, found) for wanted, found in zip(shape, array.shape, strict=True)
        ):
            raise ModelError(f"the array {name!r} has shape {array.shape}, not {shape}")
        if array.size:
            least, most = array.min(), array.max()
            if not (np.isfinite(least) and np.isfinite(most)):
                raise ModelError(f"the array {name!r} holds values that are not finite")
            if (low is not None and least < low) or (high is not None and most > high):
                raise ModelError(f"the array {name!r} holds values outside {low} to {high}")
        return array
