"""Images and their annotations, in one convention whatever format they came from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from shapeyard.answers import BACKGROUND
from shapeyard.boxes import areas, no_boxes
from shapeyard.data.splits import split_word
from shapeyard.errors import DataError


@dataclass(frozen=True)
class Problem:
    """Something wrong with one file, and what was done about it."""

    file: str
    message: str

    def __str__(self) -> str:
        return f"{self.file}: {self.message}"


@dataclass(frozen=True, eq=False)
class Sample:
    """One image. With no objects and no `tag`, it is a negative.

    `name` is the path within the data set. `boxes` is (N, 4) float64 x0, y0, x1, y1 in the upright
    image's pixels and `labels` is (N,) int64, indices into the data set's classes. `ignored` (N,)
    marks boxes that count neither as hits nor as misses, and `crowd` (N,) those of them that cover
    many objects. `tag` is the class of the image as a whole, as a class folder gives it. `region`
    cuts the sample down to a box. `size` (upright width and height of what `read` returns) and
    `fault` (why the image cannot be read) are certain once `check_images` has run, which also
    sets `digest`, a hash that copies of one picture share, and fits the boxes to the image if
    `stated_size`, the size that the annotation gave, shows another frame. `added` marks a negative
    from outside the data set, which joins any split. `scores` (N,) is for predicted boxes.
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
    digest: str | None = None
    stated_size: tuple[int, int] | None = None
    added: bool = False
    scores: np.ndarray | None = None

    @property
    def label(self) -> int:
        """The image's class: its tag, else its largest object's class, else `BACKGROUND`."""
        if self.tag != BACKGROUND or self.ignored.all():
            return self.tag
        return int(self.labels[np.argmax(np.where(self.ignored, -1, areas(self.boxes)))])

    def keeping(self, chosen: np.ndarray) -> "Sample":
        """This sample with only the boxes that the (N,) mask picks."""
        if chosen.all():
            return self
        return replace(
            self,
            boxes=self.boxes[chosen],
            labels=self.labels[chosen],
            ignored=self.ignored[chosen],
            crowd=self.crowd[chosen],
            scores=None if self.scores is None else self.scores[chosen],
        )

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
    """Samples and their class names. `category_ids` holds the data's own id for each name.

    `unlabelled` are images that were left out for want of an annotation, and `files` are the
    annotation files that were read. `chosen` says that the samples were already picked, by split or
    by `subset`; `split` is that split's name.
    """

    samples: Sequence[Sample]
    classes: tuple[str, ...]
    source: str = ""
    category_ids: Mapping[str, int | str] = field(default_factory=dict)
    problems: Sequence[Problem] = ()
    unlabelled: Sequence[Sample] = ()
    files: Sequence[Path] = ()
    format: str = ""
    split: str | None = None
    chosen: bool = False

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def has_boxes(self) -> bool:
        return any(len(sample.boxes) for sample in self.samples)

    @property
    def splits(self) -> tuple[str, ...]:
        return tuple(sorted({split for sample in self.samples for split in sample.splits}))

    def counts(self) -> dict[str, int]:
        """Each class's objects that are not ignored. A tagged image without boxes is one object."""
        labels = [sample.labels[~sample.ignored] for sample in self.samples]
        tags = [s.tag for s in self.samples if s.tag != BACKGROUND and not len(s.boxes)]
        found = np.concatenate([*labels, np.array(tags, np.int64)])
        counts = np.bincount(found, minlength=len(self.classes)).tolist()
        return dict(zip(self.classes, counts, strict=True))

    def subset(self, indices: Iterable[int]) -> "Dataset":
        return replace(self, samples=[self.samples[index] for index in indices], chosen=True)

    def with_split(self, name: str) -> "Dataset":
        """One split. `trainval` is also train and val together, and `all` is everything."""
        splits = self.splits
        if name == "all" and name not in splits:
            return replace(self, split=name, chosen=True)
        wanted = {name} if name in splits else {split_word(name) or name}
        if wanted == {"trainval"} and "trainval" not in splits:
            wanted = {"train", "val"}
        if not wanted.intersection(splits):
            choices = f"choose from {', '.join(splits)} or all" if splits else "it has no splits"
            raise DataError(f"{self.source}: there is no split {name!r}; {choices}")
        samples = [sample for sample in self.samples if sample.added or sample.splits & wanted]
        return replace(self, samples=samples, split=name, chosen=True, unlabelled=())

    def for_training(self) -> "Dataset":
        """Unless samples were already chosen: trainval, else train, and never a test image."""
        if self.chosen or not self.splits:
            return self
        data = self._first_of("trainval", "train")
        if data.split is None and any(not (s.splits or s.added) for s in self.samples):
            data = replace(data, samples=[s for s in self.samples if "val" not in s.splits])
        kept = [sample for sample in data.samples if "test" not in sample.splits]
        if all(sample.added for sample in kept):
            raise DataError(
                f"{self.source}: every image is in the test split, which training never takes by "
                "itself; to train on it all the same, give --split test"
            )
        shared = [s.name for s in data.samples if data.split and "test" in s.splits]
        problems = [Problem(name, "also in the test split; not trained on") for name in shared]
        return replace(data, samples=kept, problems=[*data.problems, *problems])

    def for_evaluation(self) -> "Dataset":
        """Unless samples were already chosen: test, else val, else all."""
        return self if self.chosen or not self.splits else self._first_of("test", "val")

    def _first_of(self, *names: str) -> "Dataset":
        splits = self.splits
        name = next((name for name in names if name in splits), None)
        if name is None:
            return replace(self, chosen=True)
        data = self.with_split(name)
        if strays := sum(not (sample.splits or sample.added) for sample in self.samples):
            problem = Problem(self.source, f"images that are in no split were left out: {strays}")
            return replace(data, problems=[*data.problems, problem])
        return data

    def with_classes(self, names: Iterable[str]) -> "Dataset":
        """Number the classes as in `names`, which may hold some that this data lacks.

        Other classes' boxes go, and their images stay. An image tagged with another class goes.
        """
        classes = tuple(dict.fromkeys(names))
        if classes == self.classes:
            return self
        places = {name: place for place, name in enumerate(classes)}
        table = np.array([places.get(name, BACKGROUND) for name in self.classes], np.int64)
        samples = []
        for sample in self.samples:
            tag = BACKGROUND if sample.tag == BACKGROUND else int(table[sample.tag])
            if sample.tag == BACKGROUND or tag != BACKGROUND:
                labels = table[sample.labels]
                renumbered = replace(sample, labels=labels, tag=tag)
                samples.append(renumbered.keeping(labels != BACKGROUND))
        return replace(self, samples=samples, classes=classes)

    def without_unused_classes(self) -> "Dataset":
        """Drop the classes that have nothing to learn from."""
        return self.with_classes(name for name, count in self.counts().items() if count)

    def cropped(self) -> "Dataset":
        """Each object as a tagged image of its own. Images without boxes stay whole."""
        samples = [sample for sample in self.samples if not len(sample.boxes)]
        for sample in self.samples:
            usable = ~sample.ignored
            for box, label in zip(sample.boxes[usable], sample.labels[usable], strict=True):
                x0, y0 = np.floor(box[:2].clip(0)).astype(int).tolist()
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
                        digest=sample.digest,
                        splits=sample.splits,
                    )
                )
        return replace(self, samples=samples)
