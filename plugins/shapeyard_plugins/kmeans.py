"""The `kmeans` codebook."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np
from numpy import uint64 as u64
from pydantic import Field

from shapeyard.boxes import diagonals
from shapeyard.component import Parameters
from shapeyard.context import Context
from shapeyard.errors import DataError
from shapeyard.evidence import Evidence, Panel
from shapeyard.interfaces import Codebook
from shapeyard.jit import kernel
from shapeyard.local import LocalFeatures, Observed

# Features are rescaled as if their window had this diagonal, to within a step of scale.
_DIAGONAL = 200.0
_STEPS_AN_OCTAVE = 4
# Added to a cell's total, so that one stray feature does not fill an empty cell.
_PRIOR = 2.0
_CHUNK = 8192
_WINDOWS_DRAWN = 3


class _Votes(NamedTuple):
    """Each feature's (N, K) nearest `words`, nearest first, and the (N, K, depth) it adds there."""

    words: np.ndarray
    amounts: np.ndarray


@dataclass(frozen=True)
class _Prepared:
    """An image's features from top to bottom, and their votes at each step of scale asked for."""

    features: LocalFeatures
    votes: dict[int, _Votes] = field(default_factory=dict)


class KMeans(Codebook):
    """A bag of k-means words in a pyramid of spatial cells (Lazebnik et al. 2006), as counts or as
    sums of residuals (VLAD, Jegou et al. 2010).

    Lengths are taken relative to the window, so an object has the same words at any size. A row
    reshapes to (cells, words, depth). Each cell is divided by its total, then square-rooted.
    """

    most_images: ClassVar[int | None] = 1000

    class Params(Parameters):
        size: int = Field(200, ge=1, le=20_000, description="The most words")
        cells: tuple[Annotated[int, Field(ge=1, le=16)], ...] = Field(
            (3,), min_length=1, description="Cells along a window's side, at each pyramid level"
        )
        encoding: Literal["counts", "residuals"] = Field(
            "counts", description="`residuals` (VLAD) is `dimensions` times as wide, and signed"
        )
        dimensions: int = Field(40, ge=1, le=1024, description="The most principal axes kept")
        neighbours: int = Field(1, ge=1, le=16, description="The words that share a feature's vote")
        softness: float = Field(
            0.15, ge=0.01, le=10, description="Their weights' reach, in mean squared residuals"
        )
        scale_weight: float = Field(
            1.0, ge=0, le=10, description="The weight of columns that scale; 0 ignores them"
        )
        samples: int = Field(30_000, ge=100, description="About how many features are clustered")

    params: Params

    def fit(self, images: Sequence[Observed], classes: tuple[str, ...], context: Context) -> None:
        from sklearn import cluster
        from sklearn.exceptions import ConvergenceWarning

        rng = context.rng("kmeans")
        points = self._sample(images, rng)
        centre = points.mean(axis=0)
        points -= centre
        _, axes = np.linalg.eigh((points.T @ points).astype(np.float64))
        axes = np.ascontiguousarray(axes[:, ::-1][:, : self.params.dimensions], np.float32)
        points = points @ axes
        size, seed = min(self.params.size, len(points)), int(rng.integers(2**31))
        with warnings.catch_warnings():
            # Repeated features only leave some words unused.
            warnings.simplefilter("ignore", ConvergenceWarning)
            model = cluster.KMeans(size, n_init=1, max_iter=15, random_state=seed).fit(points)
        self.arrays = {
            "centre": centre,
            "axes": axes,
            "words": model.cluster_centers_.astype(np.float32),
            "spread": np.array([max(model.inertia_ / len(points), 1e-6)], np.float32),
        }

    def _sample(self, images: Sequence[Observed], rng: np.random.Generator) -> np.ndarray:
        """Embedded features from inside the training boxes, as many from each."""
        each = math.ceil(self.params.samples / max(sum(len(image.boxes) for image in images), 1))
        parts = []
        for image in images:
            for box, step in zip(image.boxes, self._steps(image.boxes).tolist(), strict=True):
                chosen = rng.permutation(_within(image.features, box))[:each]
                parts.append(self._embed(image.features[chosen], step))
        if not sum(map(len, parts)):
            raise DataError(
                "kmeans has nothing to learn words from: the descriptor found no features in any "
                "training box"
            )
        return np.concatenate(parts)

    def check_arrays(self) -> None:
        metric = self.descriptor.metric
        shapes = ((0, 2), np.float32), (0, np.int32), ((0, metric.columns), np.float32)
        embedded = metric.embed(LocalFeatures(*(np.empty(*shape) for shape in shapes))).shape[1]
        dimensions = min(embedded, self.params.dimensions)
        self.expect("centre", np.float32, (embedded,))
        self.expect("axes", np.float32, (embedded, dimensions))
        size = len(self.expect("words", np.float32, (None, dimensions)))
        self.expect("words", np.float32, (min(max(size, 1), self.params.size), dimensions))
        self.expect("spread", np.float32, (1,), low=1e-7)

    @property
    def _shape(self) -> tuple[int, int, int]:
        size, dimensions = self.arrays["words"].shape
        cells = sum(side * side for side in self.params.cells)
        return cells, size, dimensions if self.params.encoding == "residuals" else 1

    @property
    def width(self) -> int:
        return math.prod(self._shape)

    def cost(self) -> float:
        depth = self.params.dimensions if self.params.encoding == "residuals" else 1
        votes = len(self.params.cells) * self.params.neighbours * (4e-6 + 4e-7 * depth)
        return votes + 5e-10 * depth * self.params.size * sum(n * n for n in self.params.cells)

    def prepare(self, features: LocalFeatures) -> _Prepared:
        return _Prepared(features[np.argsort(features.positions[:, 1], kind="stable")])

    def describe(self, prepared: _Prepared, boxes: np.ndarray) -> np.ndarray:
        rows = np.zeros((len(boxes), *self._shape), np.float32)
        boxes, positions = np.array(boxes, np.float64, order="C"), prepared.features.positions
        steps, sides = self._steps(boxes), np.array(self.params.cells)
        bands = np.searchsorted(positions[:, 1], boxes[:, 1::2])
        for step in np.unique(steps).tolist():
            chosen = np.flatnonzero(steps == step)
            _pool(positions, *self._votes(prepared, step), boxes, bands, chosen, sides, rows)
        return rows.reshape(len(boxes), self.width)

    def panels(self, prepared: _Prepared, evidence: Evidence) -> list[Panel]:
        features, strengths = prepared.features, np.zeros(len(prepared.features))
        columns = np.abs(evidence.rows) if evidence.shares is None else evidence.shares
        for box, row in zip(evidence.boxes[:_WINDOWS_DRAWN], columns, strict=False):
            inside, worth = _within(features, box), row.reshape(self._shape).sum(axis=2)
            words = self._votes(prepared, int(self._steps(box[None])[0])).words[inside, 0]
            places = (features.positions[inside] - box[:2]) / (box[2:] - box[:2])
            for side in self.params.cells:
                x, y = np.minimum((places * side).astype(int), side - 1).T
                strengths[inside] += worth[y * side + x, words]
                worth = worth[side * side :]
        shown = np.flatnonzero(strengths > 0)
        if not len(shown):
            return []
        alpha = np.minimum(strengths[shown] / np.quantile(strengths[shown], 0.95), 1)
        title = "commonest words" if evidence.shares is None else "words that raise the score"
        draw = partial(self.descriptor.sketch, features=features[shown], strengths=alpha)
        return [Panel(f"Features of the {title}", draw, evidence.scene)]

    def _steps(self, boxes: np.ndarray) -> np.ndarray:
        """(N,) steps of scale. All are 0 if scale is ignored, so that votes are cast once."""
        octaves = np.log2(np.maximum(diagonals(boxes), 1) / _DIAGONAL)
        return np.rint(octaves * _STEPS_AN_OCTAVE * (self.params.scale_weight > 0)).astype(int)

    def _embed(self, features: LocalFeatures, step: int) -> np.ndarray:
        metric = self.descriptor.metric
        features = metric.rescaled(features, 0.5 ** (step / _STEPS_AN_OCTAVE))
        for group in metric.groups:
            if group.scales:
                features.values[:, group.start : group.stop] *= self.params.scale_weight
        return metric.embed(features)

    def _votes(self, prepared: _Prepared, step: int) -> _Votes:
        if step not in prepared.votes:
            starts = range(0, max(len(prepared.features), 1), _CHUNK)
            parts = [self._cast(prepared.features[i : i + _CHUNK], step) for i in starts]
            prepared.votes[step] = _Votes(*map(np.concatenate, zip(*parts, strict=True)))
        return prepared.votes[step]

    def _cast(self, features: LocalFeatures, step: int) -> _Votes:
        params, words = self.params, self.arrays["words"]
        points = (self._embed(features, step) - self.arrays["centre"]) @ self.arrays["axes"]
        # Half the squared distance, negated, less a term that is the same for every word.
        nearness = points @ words.T
        nearness -= np.square(words).sum(axis=1) / 2
        nearest = np.empty((len(points), min(params.neighbours, len(words))), np.int64)
        weights, every = np.empty(nearest.shape, np.float32), np.arange(len(points))
        for rank in range(nearest.shape[1]):
            nearest[:, rank] = best = nearness.argmax(axis=1)
            weights[:, rank], nearness[every, best] = nearness[every, best], -np.inf
        reach = params.softness * self.arrays["spread"] / 2
        weights = np.exp(np.maximum((weights - weights[:, :1]) / reach, -20))
        amounts = (weights / weights.sum(axis=1, keepdims=True))[:, :, None]
        if params.encoding == "residuals":
            amounts = amounts * (points[:, None] - words[nearest])
        return _Votes(nearest, amounts)


def _within(features: LocalFeatures, box: np.ndarray) -> np.ndarray:
    """The numbers of the features in a box."""
    positions = features.positions
    return np.flatnonzero(((positions >= box[:2]) & (positions < box[2:])).all(axis=1))


@kernel(fastmath=True)
def _pool(
    positions: np.ndarray,
    words: np.ndarray,
    amounts: np.ndarray,
    boxes: np.ndarray,
    bands: np.ndarray,
    chosen: np.ndarray,
    sides: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Scatter votes into the zeroed (boxes, cells, words, depth) `rows` of the `chosen` boxes.

    `bands` is the range of features level with each box. A vote is shared by four cells.
    """
    depth, run = u64(rows.shape[3]), u64(rows.shape[2] * rows.shape[3])
    inside = np.empty(len(positions) + 1, np.uint64)
    for n in chosen:
        x0, y0, x1, y1 = boxes[n, 0], boxes[n, 1], boxes[n, 2], boxes[n, 3]
        row, count, first = rows[n].reshape(-1), u64(0), 0
        for i in range(u64(bands[n, 0]), u64(bands[n, 1])):
            inside[count] = i
            count += u64((positions[i, 0] >= x0) & (positions[i, 0] < x1))
        for side in sides:
            across, down = side / (x1 - x0), side / (y1 - y0)
            for j in range(count):
                i = inside[j]
                x = min(max((positions[i, 0] - x0) * across - 0.5, 0.0), side - 1.0)
                y = min(max((positions[i, 1] - y0) * down - 0.5, 0.0), side - 1.0)
                left, top = min(max(int(x), 0), side - 1), min(max(int(y), 0), side - 1)
                rightward, downward = np.float32(x - left), np.float32(y - top)
                cell = u64(first + top * side + left) * run
                right = run if left + 1 < side else u64(0)
                below = u64(side) * run if top + 1 < side else u64(0)
                for k in range(u64(words.shape[1])):
                    start = cell + u64(words[i, k]) * depth
                    for d in range(depth):
                        lower = amounts[i, k, d] * downward
                        upper = amounts[i, k, d] - lower
                        row[start + d] += upper - upper * rightward
                        row[start + right + d] += upper * rightward
                        row[start + below + d] += lower - lower * rightward
                        row[start + below + right + d] += lower * rightward
            first += side * side
        for number in range(u64(first)):
            total = np.float32(_PRIOR)
            for i in range(run):
                total += abs(row[number * run + i])
            for i in range(run):
                value = row[number * run + i]
                row[number * run + i] = math.copysign(np.sqrt(abs(value) / total), value)
