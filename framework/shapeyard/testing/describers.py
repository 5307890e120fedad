"""The rules for descriptors and codebooks."""

from collections.abc import Callable
from functools import cache

import numpy as np

from shapeyard.boxes import no_boxes
from shapeyard.context import Context
from shapeyard.grids import Grids
from shapeyard.interfaces import LocalDescriptor
from shapeyard.local import LocalFeatures
from shapeyard.pipeline import Pipeline
from shapeyard.scene import Scene
from shapeyard.testing import rules
from shapeyard.testing.drawings import draw, toy_training_set
from shapeyard.testing.rules import Rules, require, require_array, require_close, require_same

# Inside, the whole image, small and fractional, overhanging, and narrow.
_BOXES = [
    [20, 15, 80, 75],
    [0, 0, 112, 96],
    [40.5, 30.2, 57, 49],
    [-12, -9, 70, 104],
    [5, 5, 25, 90],
]


def awkward_scenes() -> dict[str, Scene]:
    return {
        "a blank image": Scene(np.full((64, 80), 128, np.uint8)),
        "an image of one pixel": Scene(np.zeros((1, 1, 3), np.uint8)),
    }


def unseen_scene(gray: bool = False) -> Scene:
    scene = Scene(draw(0, seed=1)[0])
    return Scene(scene.gray) if gray else scene


def window_rules(build: Callable[[], Pipeline], key: str) -> Rules:
    """For the window descriptor or the codebook at `key` in the pipelines that `build` gives."""

    def fit(jobs: int) -> Pipeline:
        pipeline = build()
        pipeline.features.fit(toy_training_set("detection"), Context(jobs=jobs))
        return pipeline

    fitted = cache(lambda: fit(1))

    def rows(pipeline: Pipeline, boxes: object = _BOXES, scene: Scene | None = None) -> np.ndarray:
        # Straight from the component, since the pipeline would convert what it gives.
        source, own = pipeline.features.sources[0], pipeline.components()[key]
        prepared = source.prepare(scene or unseen_scene())
        prepared = prepared if own is source else prepared[0]
        return own.describe(prepared, np.asarray(boxes, float))  # type: ignore[attr-defined]

    def shapes() -> None:
        width = fitted().features.sources[0].width
        require(width > 0, f"`width` should be 1 or more, not {width}")
        for gray in (False, True):
            found = rows(fitted(), scene=unseen_scene(gray))
            require_array("the result of `describe`", found, np.float32, (len(_BOXES), width))

    def seed() -> None:
        require_same("a second fit, on two threads, differs", rows(fit(2)), rows(fitted()))

    def empty() -> None:
        width = fitted().features.width
        require_array("the rows of no boxes", rows(fitted(), no_boxes()), np.float32, (0, width))
        for name, scene in awkward_scenes().items():
            found = rows(fitted(), scene.box, scene)
            require_array(f"the row of {name}", found, np.float32, (1, width))

    def batch() -> None:
        singly = np.vstack([rows(fitted(), [box]) for box in _BOXES])
        require_close("boxes described one at a time differ", singly, rows(fitted()))

    def saving() -> None:
        loaded = build()
        rules.reload(fitted().components(), loaded.components())
        loaded.components()[key].check_arrays()  # type: ignore[attr-defined]
        require_same("a copy given only `arrays` differs", rows(loaded), rows(fitted()))

    def fast() -> None:
        source = fitted().features.sources[0]
        across, down = source.stride() or (0.125, 0.125)
        windows = [(-6, -4, 56, 56, 4, 3), (10.5, 8, 72, 60, 2, 2)]
        table = [[x, y, w, h, across * w, down * h, nx, ny] for x, y, w, h, nx, ny in windows]
        grids, prepared = Grids(np.array(table, float)), source.prepare(unseen_scene())
        general = source.describe(prepared, grids.boxes())
        quick = source.describe_grids(prepared, grids)
        require_array("the result of `describe_grids`", quick, np.float32, general.shape)
        require_close("`describe_grids` differs from `describe`", quick, general)
        weights = np.random.default_rng(0).standard_normal((2, source.width), np.float32)
        scores = source.correlate(prepared, grids, weights)
        if scores is not None:
            require_close("`correlate` differs from the rows' product", scores, general @ weights.T)

    def unchanged() -> None:
        scene, boxes = unseen_scene(), np.array(_BOXES, float)
        rows(fitted(), boxes, scene)
        require(np.array_equal(boxes, np.array(_BOXES, float)), "`describe` changed the boxes")
        require_pixels_unchanged(scene)

    return {
        rules.SHAPES: shapes,
        rules.SEED: seed,
        rules.EMPTY: empty,
        rules.BATCH: batch,
        rules.SAVING: saving,
        rules.FAST: fast,
        rules.UNCHANGED: unchanged,
    }


def require_pixels_unchanged(used: Scene) -> None:
    original = unseen_scene()
    same = np.array_equal(used.pixels, original.pixels) and np.array_equal(used.gray, original.gray)
    require(same, "the scene's pixels were written to")


def local_rules(build: Callable[[], LocalDescriptor]) -> Rules:
    descriptor = build()

    def require_features(name: str, features: LocalFeatures) -> None:
        count, metric = len(features), descriptor.metric
        require_array(f"`positions` of {name}", features.positions, np.float32, (count, 2))
        require_array(f"`types` of {name}", features.types, np.int32, (count,))
        require_array(f"`values` of {name}", features.values, np.float32, (count, metric.columns))
        known = (features.types >= 0) & (features.types < metric.types)
        require(known.all(), f"`types` should lie in 0 to {metric.types - 1}, as the metric says")

    def shapes() -> None:
        for gray in (False, True):
            require_features("a drawing", descriptor.extract(unseen_scene(gray)))

    def seed() -> None:
        first = descriptor.extract(unseen_scene())
        descriptor.extract(Scene(draw(1)[0]))
        for again in (descriptor.extract(unseen_scene()), build().extract(unseen_scene())):
            for name, array in vars(again).items():
                require_same(f"`{name}` differ on a second call", array, getattr(first, name))

    def empty() -> None:
        for name, scene in awkward_scenes().items():
            require_features(name, descriptor.extract(scene))

    def unchanged() -> None:
        scene = unseen_scene()
        descriptor.extract(scene)
        require_pixels_unchanged(scene)

    return {rules.SHAPES: shapes, rules.SEED: seed, rules.EMPTY: empty, rules.UNCHANGED: unchanged}
