"""What detectors and learners are trained on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, TypeVar

import numpy as np

from shapeyard import boxes as geometry
from shapeyard.answers import BACKGROUND
from shapeyard.context import Context
from shapeyard.scene import Scene

Task = Literal["detection", "classification"]
Result = TypeVar("Result")

FOLDS = 3
RESIDENT_PIXELS = 200_000_000
TIGHT_FILL = 0.85


@dataclass(frozen=True)
class TrainingImage:
    """A scene and its objects: (N, 4) `boxes` and (N,) `labels`.

    `ignored` is (M, 4) regions that are neither objects nor background. `group` is shared by
    images made from one photograph, which must stay on one side of any validation split.
    For classification there is exactly one box, the whole image, and its label may be `BACKGROUND`.
    """

    scene: Scene
    boxes: np.ndarray
    labels: np.ndarray
    group: int
    ignored: np.ndarray = field(default_factory=geometry.no_boxes)

    @property
    def is_tight(self) -> bool:
        """Whether the image is little more than one object."""
        largest = geometry.areas(self.boxes).max(initial=0)
        return bool(largest >= TIGHT_FILL * self.scene.width * self.scene.height)

    def mirrored(self) -> "TrainingImage":
        boxes, ignored = (geometry.mirror(b, self.scene.width) for b in (self.boxes, self.ignored))
        return replace(self, scene=self.scene.mirrored(), boxes=boxes, ignored=ignored)


@dataclass(frozen=True)
class TrainingSet:
    """Images at their working scale. Every class has at least one box."""

    images: Sequence[TrainingImage]
    classes: tuple[str, ...]
    task: Task

    @cached_property
    def boxes(self) -> np.ndarray:
        return np.concatenate([image.boxes for image in self.images])

    @cached_property
    def labels(self) -> np.ndarray:
        return np.concatenate([image.labels for image in self.images])

    @property
    def tight_share(self) -> float:
        """The share of the photographs with objects that show nothing around them."""
        tight = {image.group for image in self.images if image.is_tight}
        return len(tight) / len({image.group for image in self.images if len(image.boxes)})

    def map(
        self,
        function: Callable[[int, TrainingImage], Result],
        context: Context,
        label: str | None = None,
    ) -> list[Result]:
        """Call `function(index, image)` on each image, on threads and in bounded memory."""
        pixels = np.cumsum([image.scene.width * image.scene.height for image in self.images])

        def visit(index: int) -> Result:
            result = function(index, self.images[index])
            if pixels[index] > RESIDENT_PIXELS:
                self.images[index].scene.release()
            return result

        return context.map(visit, range(len(self.images)), label)

    def folds(self, context: Context) -> np.ndarray:
        """Each image's validation fold, 0 to `FOLDS` - 1: by group, and even in each class."""
        counts = np.bincount(self.labels[self.labels != BACKGROUND], minlength=len(self.classes))
        rarest: dict[int, int] = {}
        for image in self.images:
            present = image.labels[image.labels != BACKGROUND]
            label = int(present[np.argmin(counts[present])]) if len(present) else BACKGROUND
            rarest[image.group] = max(label, rarest.get(image.group, BACKGROUND))
        shuffled = context.rng("folds").permutation(sorted(rarest)).tolist()
        fold = {
            group: i % FOLDS for i, group in enumerate(sorted(shuffled, key=rarest.__getitem__))
        }
        return np.array([fold[image.group] for image in self.images])


@dataclass(frozen=True)
class Examples:
    """What a learner fits.

    `rows` is (N, D) finite float32. `labels` is (N,), each an index into `classes` or
    `BACKGROUND`. `images` is (N,), the image that each row came from, and `folds` is (N,), a
    validation fold that never splits an image. `draft` marks a fit that is only used to mine
    negatives, so costly model selection may be skipped. `thumbnail(row, side)` gives a square gray
    picture of that row's window.
    """

    rows: np.ndarray
    labels: np.ndarray
    images: np.ndarray
    folds: np.ndarray
    classes: tuple[str, ...]
    task: Task = "classification"
    draft: bool = False
    thumbnail: Callable[[int, int], np.ndarray] | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: np.ndarray) -> "Examples":
        """The chosen rows, without thumbnails."""
        return replace(
            self,
            rows=self.rows[chosen],
            labels=self.labels[chosen],
            images=self.images[chosen],
            folds=self.folds[chosen],
            thumbnail=None,
        )

    @property
    def can_validate(self) -> bool:
        """Whether no fold is empty, and every label is still there with any one fold left out."""
        present = len(np.unique(self.labels))
        return all(
            (self.folds == fold).any()
            and len(np.unique(self.labels[self.folds != fold])) == present
            for fold in range(FOLDS)
        )

    @classmethod
    def from_windows(
        cls,
        training: TrainingSet,
        images: np.ndarray,
        windows: np.ndarray,
        rows: np.ndarray,
        labels: np.ndarray,
        context: Context,
        draft: bool = False,
    ) -> "Examples":
        """Examples from described `windows` of the training images numbered `images`."""

        def thumbnail(row: int, side: int) -> np.ndarray:
            return training.images[images[row]].scene.crop(windows[row], side, side)

        folds = training.folds(context)[images]
        return cls(rows, labels, images, folds, training.classes, training.task, draft, thumbnail)
