"""Nearest neighbour and edited nearest neighbour (Thureson and Carlsson 2004, section 4)."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from pydantic import Field

from shapeyard.answers import BACKGROUND
from shapeyard.component import Parameters
from shapeyard.context import Context, Reporter
from shapeyard.errors import ModelError
from shapeyard.evidence import Evidence, Panel
from shapeyard.examples import Examples
from shapeyard.interfaces import Learner
from shapeyard.similarity import unit_rows
from shapeyard_plugins.learners.scaling import representatives

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLOCK = 512  # rows compared at a time, which bounds memory
THUMBNAIL = 48
SHOWN = 6


class Nearest(Learner):
    """A class's score is its nearest example's proximity: the normalised inner product.

    For classification that is all, and background is not used. For detection, rows are taken
    from their mean, the proximity of the nearest background window is subtracted, and the windows
    are condensed to cluster centres so that a scan stays quick.
    """

    needs_negatives: ClassVar[bool] = False

    class Params(Parameters):
        objects: int = Field(
            128, ge=1, description="In detection, the most examples stored for each class"
        )
        negatives: int = Field(
            256, ge=1, description="In detection, the most background examples stored"
        )

    params: Params

    def fit(self, examples: Examples, context: Context) -> None:
        detecting = examples.task == "detection"
        # What all windows have in common would swamp what sets objects apart.
        sample = representatives(examples.labels)
        self.arrays = {"mean": examples.rows[sample].mean(axis=0)} if detecting else {}
        rows = self._directions(examples.rows)
        kept = self._kept(rows, examples, context)
        stored, sources = [], []
        for label in range(len(examples.classes)):
            members = np.flatnonzero(kept & (examples.labels == label))
            limit = self.params.objects if detecting else len(members)
            centres, nearest = _condense(rows[members], limit, context.rng("condense", label))
            stored.append(centres)
            sources.append(members[nearest])
        background = rows[examples.labels == BACKGROUND] if detecting else rows[:0]
        self.arrays |= {
            "objects": np.concatenate(stored),
            "counts": np.array([len(centres) for centres in stored], np.int64),
            "negatives": _condense(background, self.params.negatives, context.rng("condense"))[0],
        }
        if examples.thumbnail is not None and not examples.draft:
            picture = examples.thumbnail
            self.arrays["thumbnails"] = np.stack(
                context.map(lambda row: picture(row, THUMBNAIL), np.concatenate(sources).tolist())
            )

    def cross_fit(self, examples: Examples, context: Context) -> list[Self]:
        # What editing does to a validation fold is no news to the user.
        return super().cross_fit(examples, replace(context, reporter=Reporter()))

    def score(self, rows: np.ndarray) -> np.ndarray:
        objects, negatives = self.arrays["objects"], self.arrays["negatives"]
        counts = self.arrays["counts"]
        starts = np.cumsum(counts) - counts
        scores = np.empty((len(rows), len(counts)), np.float32)
        for first in range(0, len(rows), BLOCK):
            block = self._directions(rows[first : first + BLOCK])
            best = np.maximum.reduceat(block @ objects.T, starts, axis=1)
            if len(negatives):
                best -= (negatives @ block.T).max(axis=0)[:, None]
            scores[first : first + BLOCK] = best
        return scores

    def shares(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        objects, negatives = self.arrays["objects"], self.arrays["negatives"]
        rows = self._directions(rows)
        own = np.where(self._labels() == labels[:, None], rows @ objects.T, -np.inf)
        weights = objects[own.argmax(axis=1)]
        if len(negatives):
            weights -= negatives[(rows @ negatives.T).argmax(axis=1)]
        return rows * weights

    def cost(self, width: int) -> float:
        return width * (self.params.objects + self.params.negatives) * 3e-11

    def panels(self, evidence: Evidence) -> list[Panel]:
        if "thumbnails" not in self.arrays or not len(evidence.rows):
            return []
        proximity = self.arrays["objects"] @ self._directions(evidence.rows[:1])[0]
        nearest = np.argsort(-proximity, kind="stable")[:SHOWN]
        labels = self._labels()
        captions = [f"{evidence.classes[labels[i]]} {proximity[i]:.3f}" for i in nearest]
        draw = partial(_draw_gallery, self.arrays["thumbnails"][nearest], captions)
        return [Panel("Nearest training images, with proximity", draw)]

    def check_arrays(self, width: int, classes: int) -> None:
        stored = len(self.expect("objects", np.float32, (None, width), -1.001, 1.001))
        self.expect("negatives", np.float32, (None, width), -1.001, 1.001)
        if self.expect("counts", np.int64, (classes,), 1, stored).sum() != stored:
            raise ModelError("the array 'counts' does not add up to the rows of 'objects'")
        if "mean" in self.arrays:
            self.expect("mean", np.float32, (width,))
        if "thumbnails" in self.arrays:
            self.expect("thumbnails", np.uint8, (stored, THUMBNAIL, THUMBNAIL))

    def _kept(self, rows: np.ndarray, examples: Examples, context: Context) -> np.ndarray:
        """(N,) bool: the object examples to learn from."""
        return examples.labels != BACKGROUND

    def _directions(self, rows: np.ndarray) -> np.ndarray:
        return unit_rows(rows - self.arrays["mean"] if "mean" in self.arrays else rows)

    def _labels(self) -> np.ndarray:
        counts = self.arrays["counts"]
        return np.repeat(np.arange(len(counts)), counts)


class EditedNearest(Nearest):
    """As `Nearest`, but an object example stays only if its `k` nearest neighbours share its class.

    Neighbours come from other images. A class that editing would empty is reported, and keeps
    those of its examples that have the most neighbours of their own class.
    """

    class Params(Nearest.Params):
        k: int = Field(3, ge=1, le=100, description="Neighbours that must share an example's class")

    params: Params

    def _kept(self, rows: np.ndarray, examples: Examples, context: Context) -> np.ndarray:
        k = self.params.k
        kept = np.zeros(len(examples), bool)
        if not examples.draft and len(np.unique(examples.labels)) == 1:
            context.reporter.note("edited-nn has no background or second class to edit against.")
        for label, name in enumerate(examples.classes):
            members = np.flatnonzero(examples.labels == label)
            strangers = _count_strangers(rows, examples, members, k)
            kept[members] = strangers == strangers.min()
            if strangers.min() > 0 and not examples.draft:
                context.reporter.note(
                    f"Editing would empty the class {name!r}: none of its {len(members)} examples "
                    f"has only that class among its {k} nearest neighbours. Kept the "
                    f"{kept[members].sum()} that come closest. Add examples, lower learner.k, "
                    "or use the learner nn."
                )
        return kept


def _count_strangers(
    rows: np.ndarray, examples: Examples, members: np.ndarray, k: int
) -> np.ndarray:
    """For each of one class's rows, how many of its `k` nearest neighbours have another label."""
    foreign = examples.labels != examples.labels[members[0]]
    k = min(k, len(rows))
    counts = []
    for first in range(0, len(members), BLOCK):
        block = members[first : first + BLOCK]
        proximity = rows[block] @ rows.T
        proximity[examples.images[block, None] == examples.images] = -np.inf
        nearest = np.argpartition(proximity, -k, axis=1)[:, -k:]
        eligible = np.isfinite(np.take_along_axis(proximity, nearest, axis=1))
        counts.append((foreign[nearest] & eligible).sum(axis=1))
    return np.concatenate(counts)


def _condense(
    rows: np.ndarray, limit: int, rng: np.random.Generator, rounds: int = 4
) -> tuple[np.ndarray, np.ndarray]:
    """At most `limit` unit rows that stand for `rows`, by spherical k-means, and the index of
    the row nearest to each."""
    if len(rows) <= limit:
        return rows, np.arange(len(rows))
    centres = rows[rng.choice(len(rows), limit, replace=False)]
    for _ in range(rounds):
        owners = (rows @ centres.T).argmax(axis=1)
        centres = unit_rows(np.stack([rows[owners == i].sum(axis=0) for i in np.unique(owners)]))
    return centres, (centres @ rows.T).argmax(axis=1)


def _draw_gallery(pictures: np.ndarray, captions: list[str], axes: Axes) -> None:
    across = min(len(pictures), 3)
    for index, (picture, caption) in enumerate(zip(pictures, captions, strict=True)):
        x, y = 1.1 * (index % across), 1.25 * (index // across)
        axes.imshow(picture, cmap="gray", vmin=0, vmax=255, extent=(x, x + 1, y + 1, y))
        axes.text(x + 0.5, y + 1.04, caption, ha="center", va="top", size=8, parse_math=False)
    axes.set(xlim=(0, 1.1 * across - 0.1), ylim=(1.25 * -(-len(pictures) // across), 0))
    axes.set_axis_off()
