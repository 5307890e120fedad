"""Positioned local features, and their distance declared as data."""

from dataclasses import dataclass
from typing import Literal

import numpy as np


@dataclass(frozen=True)
class LocalFeatures:
    """`positions` is (N, 2) float32 x, y; `types` is (N,) int32; `values` is (N, D) float32."""

    positions: np.ndarray
    types: np.ndarray
    values: np.ndarray

    def __len__(self) -> int:
        return len(self.types)

    def __getitem__(self, chosen: np.ndarray | slice) -> "LocalFeatures":
        return LocalFeatures(self.positions[chosen], self.types[chosen], self.values[chosen])


@dataclass(frozen=True)
class Columns:
    """Columns `start` to `stop` of `values`, and what they add to a distance.

    - `circular`: each column is an angle with period `span`, and adds its difference over half
      the period, so 0 to 1.
    - `clipped-log`: each column is the logarithm of a length, and adds min(|difference|, 1).
    - `euclidean`: the columns together add their Euclidean distance, which is at most `span`.

    `scales` says that the columns grow with the image. `types` limits the group to features of
    those types; the others hold 0 there.
    """

    start: int
    stop: int
    distance: Literal["circular", "clipped-log", "euclidean"]
    span: float = 1.0
    scales: bool = False
    types: tuple[int, ...] | None = None

    def applies(self, feature_type: int) -> bool:
        return self.types is None or feature_type in self.types


@dataclass(frozen=True)
class Metric:
    """The distance between two features of one type: the sum over `groups`.

    Features of different types never match.
    """

    groups: tuple[Columns, ...]
    types: int = 1

    @property
    def columns(self) -> int:
        return max(group.stop for group in self.groups)

    def largest_distance(self, feature_type: int) -> float:
        return sum(
            group.span if group.distance == "euclidean" else group.stop - group.start
            for group in self.groups
            if group.applies(feature_type)
        )

    def rescaled(self, features: LocalFeatures, factor: float) -> LocalFeatures:
        """The features as they would be in an image `factor` times as large."""
        values = features.values.copy()
        for group in self.groups:
            if group.scales:
                rows = slice(None) if group.types is None else np.isin(features.types, group.types)
                if group.distance == "clipped-log":
                    values[rows, group.start : group.stop] += np.float32(np.log(factor))
                else:
                    values[rows, group.start : group.stop] *= np.float32(factor)
        return LocalFeatures(features.positions * np.float32(factor), features.types, values)

    def embed(self, features: LocalFeatures) -> np.ndarray:
        """(N, E) float32 points whose Euclidean distance follows this one, for averaging."""
        parts = []
        for group in self.groups:
            values = features.values[:, group.start : group.stop]
            if group.distance == "circular":
                turned = values * np.float32(2 * np.pi / group.span)
                parts += [np.cos(turned) / 2, np.sin(turned) / 2]
            else:
                parts.append(values)
        if self.types > 1:
            parts.append(2 * np.eye(self.types, dtype=np.float32)[features.types])
        return np.concatenate(parts, axis=1, dtype=np.float32)


@dataclass(frozen=True)
class Observed:
    """One training image's features, with its objects' (N, 4) `boxes` and (N,) `labels`.

    A negative has no boxes under a detector. Under a classifier every image has one box, the whole
    image, and a negative's label is `BACKGROUND`.
    """

    features: LocalFeatures
    boxes: np.ndarray
    labels: np.ndarray
