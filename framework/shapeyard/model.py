"""A trained pipeline, ready to answer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

import numpy as np

from shapeyard import __version__, model_file
from shapeyard.answers import Answer, Detections
from shapeyard.config import PipelineConfig, resolve_pipeline
from shapeyard.context import Context, resolve_jobs
from shapeyard.data.dataset import Sample
from shapeyard.errors import ConfigError, DataError, ModelError
from shapeyard.examples import Task
from shapeyard.images import as_pixels, read_image
from shapeyard.pipeline import Pipeline
from shapeyard.registry import how_to_get, installed
from shapeyard.scene import Scene, resize
from shapeyard.working_scale import SMALL_OBJECT_DIAGONAL, working_size

Image = str | PathLike[str] | np.ndarray


def load_pixels(image: Image) -> np.ndarray:
    """The upright uint8 pixels of a file or of a gray or RGB array."""
    return read_image(Path(image)) if isinstance(image, str | PathLike) else as_pixels(image)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `train` and `load_model` return. Threads may share one.

    `zoom` is the least working scale, `trained_on` holds the training images' digests, and
    `category_ids` the training data's own id for each class.
    """

    pipeline: Pipeline
    classes: tuple[str, ...]
    zoom: float
    seed: int
    trained_on: frozenset[str]
    category_ids: Mapping[str, int | str] = field(default_factory=dict)

    def __repr__(self) -> str:
        names = " + ".join(choice.entry.name for choice in self.config.choices())
        return f"<Model for {self.task} of {', '.join(self.classes)}: {names}>"

    @property
    def config(self) -> PipelineConfig:
        return self.pipeline.config

    @property
    def task(self) -> Task:
        return self.pipeline.detector.task

    @property
    def crops(self) -> bool:
        """Whether the model classifies annotated boxes and not whole images."""
        return self.pipeline.detector.crops

    @property
    def threshold(self) -> float:
        """The threshold chosen in training."""
        return self.pipeline.detector.threshold

    def predict(
        self,
        image: Image,
        threshold: float | None = None,
        min_size: float | None = None,
        max_size: float | None = None,
        jobs: int = 1,
    ) -> Answer:
        """`Detections` in the image's own pixels, or a `Classification`.

        `image` is a path, or a gray or RGB array. `threshold` defaults to the one chosen in
        training; `-inf` keeps every candidate. `min_size` and `max_size` replace the default range
        of object sizes, as the longer side in pixels. More `jobs` help on large images only.
        """
        context = Context(self.seed, resolve_jobs(jobs))
        return self._answer(load_pixels(image), context, threshold, min_size, max_size)

    def predict_samples(
        self,
        samples: Sequence[Sample],
        context: Context,
        threshold: float | None = None,
        min_size: float | None = None,
        max_size: float | None = None,
    ) -> Iterator[Answer | DataError]:
        """An answer for each sample in order, or the error that reading its image raised."""

        def answer(sample: Sample) -> Answer | DataError:
            try:
                pixels = sample.read()
            except DataError as error:
                return error
            return self._answer(pixels, context, threshold, min_size, max_size)

        return context.stream(answer, samples, "Predicting")

    def scene(self, pixels: np.ndarray, context: Context, min_size: float | None = None) -> Scene:
        """The image at the scale at which the components see it."""
        zoom = max(self.zoom, SMALL_OBJECT_DIAGONAL / min_size) if min_size else self.zoom
        size = working_size(pixels.shape[1], pixels.shape[0], zoom)
        return Scene(resize(pixels, *size), cache=context.cache)

    def predict_scene(self, scene: Scene, context: Context) -> Answer:
        """The answer in the scene's own pixels, with no threshold."""
        answer = self.pipeline.detector.predict(self.pipeline, scene, context)
        return replace(answer, classes=self.classes)

    def _answer(
        self,
        pixels: np.ndarray,
        context: Context,
        threshold: float | None,
        min_size: float | None,
        max_size: float | None,
    ) -> Answer:
        check_search(threshold, min_size, max_size)
        scene = self.scene(pixels, context, min_size)
        across, down = pixels.shape[1] / scene.width, pixels.shape[0] / scene.height
        scene.wanted = (min_size and min_size / across, max_size and max_size / across)
        answer = self.predict_scene(scene, context)
        if isinstance(answer, Detections):
            answer = replace(answer, boxes=answer.boxes * (across, down, across, down))
        return answer.above(self.threshold if threshold is None else threshold)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as one file. An earlier file is replaced whole or not at all."""
        entries = {choice.entry for choice in self.config.choices()}
        manifest = model_file.Manifest(
            shapeyard=__version__,
            config=self.config.to_dict(),
            components=[
                model_file.Provider(kind=e.kind, name=e.name, package=e.package, version=e.version)
                for e in sorted(entries, key=lambda entry: (entry.kind, entry.name))
            ],
            classes=list(self.classes),
            category_ids=dict(self.category_ids),
            zoom=self.zoom,
            seed=self.seed,
            trained_on=sorted(self.trained_on),
        )
        arrays = {key: part.arrays for key, part in self.pipeline.components().items()}
        model_file.write(Path(path), manifest, arrays)


def check_search(threshold: float | None, min_size: float | None, max_size: float | None) -> None:
    """Refuse prediction options that could only give a misleading answer."""
    if threshold is not None and np.isnan(threshold):
        raise ConfigError("threshold: should be a number or -inf, not nan")
    for name, size in (("min_size", min_size), ("max_size", max_size)):
        if size is not None and not size >= 12:
            raise ConfigError(f"{name}: should be 12 pixels or more, not {size}")
    if min_size and max_size and min_size > max_size:
        raise ConfigError(f"min_size: {min_size} is more than max_size, {max_size}")


def load_model(path: str | PathLike[str]) -> Model:
    """Open a model file. It can name registered components only, and holds no code."""
    manifest, arrays = model_file.read(Path(path))
    _check_installed(manifest.components, path)
    try:
        pipeline = Pipeline(resolve_pipeline(manifest.config))
        for key, component in pipeline.components().items():
            component.arrays = arrays.get(key, {})
        pipeline.check_arrays(len(manifest.classes))
    except (ConfigError, ModelError) as error:
        raise ModelError(f"{path}: not a usable model: {error}") from error
    return Model(
        pipeline,
        tuple(manifest.classes),
        manifest.zoom,
        manifest.seed,
        frozenset(manifest.trained_on),
        manifest.category_ids,
    )


def _check_installed(providers: Sequence[model_file.Provider], path: object) -> None:
    for provider in providers:
        if provider.name not in installed().names(provider.kind):
            advice = how_to_get(provider.package, provider.version)
            raise ModelError(f"{path}: needs the {provider.kind} {provider.name!r}; {advice}")
