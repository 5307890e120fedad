"""Images and their annotations, in one convention whatever format they came from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from shapeyard.answers import BACKGROUND
from shapeyard.boxes import areas, no_boxes


@dataclass(frozen=True)
class Problem:
    """Something wrong with one file, and what was done about it."""

    file: str
    message: str


@dataclass(frozen=True, eq=False)
class Sample:
    """One image. With no objects and no `tag`, it is a negative.

    `name` is the path within the data set. `boxes` is (N, 4) float64 x0, y0, x1, y1 in the upright
    image's pixels and `labels` is (N,) int64, indices into the data set's classes. `ignored` (N,)
    marks boxes that count neither as hits nor as misses, and `crowd` (N,) those of them that cover
    many objects. `tag` is the class of the image as a whole, as a class folder gives it. `region`
    cuts the sample down to a box. `size` (upright width and height of what `read` returns) and
    `fault` (why the image cannot be read) are certain once `check_images` has run.
    """

    path: Path
    name: str
    boxes: np.ndarray = field(default_factory=no_boxes)
    labels: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    ignored: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    crowd: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    tag: int = BACKGROUND
    image_id: int | str | None = None
    splits: frozenset[str] = frozenset()
    region: tuple[int, int, int, int] | None = None
    size: tuple[int, int] | None = None
    fault: str | None = None

    @property
    def label(self) -> int:
        """The image's class: its tag, else its largest object's class, else `BACKGROUND`."""
        if self.tag != BACKGROUND or self.ignored.all():
            return self.tag
        return int(self.labels[np.argmax(np.where(self.ignored, -1, areas(self.boxes)))])

    def read(self) -> np.ndarray:
        """The upright uint8 pixels, gray or RGB."""
        from shapeyard.images import read_image

        pixels = read_image(self.path)
        if self.region is None:
            return pixels
        x0, y0, x1, y1 = self.region
        return np.ascontiguousarray(pixels[y0:y1, x0:x1])


@dataclass(frozen=True, eq=False)
class Dataset:
    """Samples and their class names. `category_ids` holds the data's own id for each name."""

    samples: Sequence[Sample]
    classes: tuple[str, ...]
    source: str = ""
    category_ids: Mapping[str, int | str] = field(default_factory=dict)
    problems: Sequence[Problem] = ()

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def has_boxes(self) -> bool:
        return any(len(sample.boxes) for sample in self.samples)

    def subset(self, indices: Iterable[int]) -> "Dataset":
        return replace(self, samples=[self.samples[index] for index in indices])

    def cropped(self) -> "Dataset":
        """Each object as a tagged image of its own. Images without boxes stay whole."""
        samples = [sample for sample in self.samples if not len(sample.boxes)]
        for sample in self.samples:
            usable = ~sample.ignored
            for box, label in zip(sample.boxes[usable], sample.labels[usable], strict=True):
                x0, y0 = np.floor(box[:2]).astype(int).tolist()
                x1, y1 = np.ceil(box[2:]).astype(int).tolist()
                samples.append(
                    Sample(
                        sample.path,
                        sample.name,
                        tag=int(label),
                        image_id=sample.image_id,
                        region=(x0, y0, x1, y1),
                        size=(x1 - x0, y1 - y0),
                        fault=sample.fault,
                    )
                )
        return replace(self, samples=samples)
