"""Every built-in keeps the contract, and the kit catches a breach of each rule."""

import itertools
import json
from dataclasses import replace

import numpy as np
import pytest

from shapeyard.answers import Detections
from shapeyard.component import Parameters
from shapeyard.interfaces import Codebook, Detector, Regressor
from shapeyard.registry import installed
from shapeyard.testing import ContractError, check_component, rules, run_checks
from shapeyard.testing.partners import EdgePoints, LeastSquares, Thumbnail
from shapeyard_plugins.formats.coco import Coco

BUILT_IN = [key for key, entry in installed().entries.items() if entry.package == "shapeyard"]
QUICK = {"random-forest": {"trees": 20}, "gradient-boosting": {"trees": 20}}
SAMPLES = {
    "voc": "raccoon-voc-csv",
    "yolo": "coco8-yolo",
    "labelme": "fruit-labelme",
    "dlib": "faces-dlib",
    "csv": "raccoon-voc-csv",
    "pascal1": "graz-pascal1",
    "caltech101": "caltech101",
    "masks": "weizmann-masks",
    "folders": "../caltech10",
}
TICKS = itertools.count(1)


@pytest.mark.parametrize(("kind", "name"), BUILT_IN)
def test_built_ins_keep_the_contract(kind, name):
    check_component(name, kind, QUICK.get(name))


@pytest.mark.parametrize("kernel", ["linear", "chi2"])
def test_other_kernels_keep_the_contract(kernel):
    check_component("svm", params={"kernel": kernel})


@pytest.mark.parametrize("name", SAMPLES)
def test_readers_keep_the_contract_on_real_files(name, real_data):
    outcomes = run_checks(name, "reader", data=real_data / "formats" / SAMPLES[name])
    assert [outcome for outcome in outcomes if outcome.status != "passed"] == []


class Counts(Codebook):
    width = 1

    def fit(self, images, classes, context):
        self.arrays["unit"] = np.float32([np.mean([len(image.features) for image in images])])

    def describe(self, prepared, boxes):
        places = prepared.positions
        inside = ((places >= boxes[:, None, :2]) & (places < boxes[:, None, 2:])).all(axis=2)
        return inside.sum(axis=1, keepdims=True, dtype=np.float32) / self.arrays["unit"]


class TwoBoxes(Detector):
    def fit(self, pipeline, training, context):
        self.arrays["scores"] = np.array([2.0, 1.0])

    def predict(self, pipeline, scene, context):
        return Detections(np.repeat(scene.box, 2, axis=0), self.arrays["scores"], np.arange(2))


class Ridge(LeastSquares, Regressor):
    def fit_regression(self, rows, targets, context):
        self.arrays["weights"] = np.linalg.lstsq(np.c_[rows, np.ones(len(rows))], targets)[0]

    def regress(self, rows):
        return self.score(rows)


def altered(base, method, change):
    """`base`, with `change(self, result, *arguments)` standing in for one method's result."""

    def wrapper(self, *arguments):
        return change(self, getattr(base, method)(self, *arguments), *arguments)

    return type("Faulty", (base,), {method: wrapper})


def drifting(name):
    return lambda self, *_: self.arrays.update({name: self.arrays[name] * next(TICKS)})


def forgetful(base):
    """Keeps what it learnt where a model file does not look."""

    class Faulty(base):
        def fit(self, *arguments):
            super().fit(*arguments)
            self.learnt = True

    name = next(name for name in ("score", "describe", "predict") if hasattr(base, name))
    return altered(Faulty, name, lambda self, result, *_: self.learnt and result)


def blanking(self, result, scene, *_):
    scene.pixels[:2] = 0
    return result


def centred(self, values, *_):
    return values - values.sum(axis=0) / max(len(values), 1) / 10


def touching(self, dataset, source):
    source.path.write_bytes(source.path.read_bytes())
    return dataset


def shifted(self, dataset, _):
    return replace(dataset, samples=[replace(s, boxes=s.boxes + 1) for s in dataset.samples])


class Named(LeastSquares):
    class Params(Parameters):
        name: str = "mine"


BREACHES = {
    "learner": [
        (rules.PARAMETERS, Named),
        (rules.SHAPES, altered(LeastSquares, "score", lambda _, s, rows: s[:, 0])),
        (rules.SHAPES, altered(LeastSquares, "score", lambda _, s, rows: s * np.nan)),
        (rules.SHAPES, altered(LeastSquares, "shares", lambda _, s, rows, labels: rows[:, 1:])),
        (rules.SEED, altered(LeastSquares, "fit", drifting("weights"))),
        (rules.EMPTY, altered(LeastSquares, "score", lambda _, s, rows: s + 0 * rows.max())),
        (rules.BATCH, altered(LeastSquares, "score", centred)),
        (rules.SAVING, forgetful(LeastSquares)),
        (
            rules.SAVING,
            altered(LeastSquares, "fit", lambda s, *_: s.arrays.update(a=np.array([{}]))),
        ),
        (rules.FAST, altered(LeastSquares, "screen", lambda _, s, rows: s / 2)),
        (
            rules.FAST,
            altered(LeastSquares, "linear", lambda *_: (np.ones((2, 12), "f"), np.ones(2))),
        ),
        (rules.UNCHANGED, altered(LeastSquares, "fit", lambda s, _, e, c: e.rows.sort())),
        (rules.ORDER, altered(LeastSquares, "score", lambda _, s, rows: -s)),
        (rules.REGRESSION, altered(Ridge, "regress", lambda _, s, rows: -s)),
    ],
    "window": [
        (rules.SHAPES, altered(Thumbnail, "describe", lambda _, rows, *__: rows.astype(float))),
        (rules.SEED, altered(Thumbnail, "describe", lambda _, rows, *__: rows * next(TICKS))),
        (rules.EMPTY, altered(Thumbnail, "describe", lambda _, rows, *__: np.stack(list(rows)))),
        (rules.BATCH, altered(Thumbnail, "describe", centred)),
        (rules.SAVING, forgetful(Thumbnail)),
        (rules.FAST, altered(Thumbnail, "describe_grids", lambda _, rows, *__: rows[::-1])),
        (
            rules.FAST,
            altered(Thumbnail, "correlate", lambda s, _, p, g, w: np.ones((g.windows, 2))),
        ),
        (rules.UNCHANGED, altered(Thumbnail, "prepare", blanking)),
    ],
    "local": [
        (
            rules.SHAPES,
            altered(EdgePoints, "extract", lambda _, f, s: replace(f, types=f.types + 1)),
        ),
        (rules.SEED, altered(EdgePoints, "extract", lambda _, f, s: f[next(TICKS) % 7 :])),
        (rules.EMPTY, altered(EdgePoints, "extract", lambda _, f, s: f[np.array([0])])),
        (rules.UNCHANGED, altered(EdgePoints, "extract", blanking)),
    ],
    "codebook": [
        (rules.SHAPES, altered(Counts, "describe", lambda _, rows, *__: rows.astype(float))),
        (rules.SEED, altered(Counts, "fit", drifting("unit"))),
        (rules.EMPTY, altered(Counts, "prepare", lambda _, f, __: f[np.array([0])])),
        (rules.BATCH, altered(Counts, "describe", centred)),
        (rules.SAVING, forgetful(Counts)),
        (rules.FAST, altered(Counts, "describe_grids", lambda _, rows, *__: rows + 1)),
    ],
    "detector": [
        (rules.SHAPES, altered(TwoBoxes, "predict", lambda _, found, *__: found[::-1])),
        (rules.SEED, altered(TwoBoxes, "fit", drifting("scores"))),
        (
            rules.EMPTY,
            altered(TwoBoxes, "predict", lambda _, f, p, s, c: f if s.width > 1 else None),
        ),
        (
            rules.BATCH,
            altered(
                TwoBoxes, "predict", lambda _, f, *__: replace(f, scores=f.scores + next(TICKS))
            ),
        ),
        (rules.SAVING, forgetful(TwoBoxes)),
        (
            rules.UNCHANGED,
            altered(TwoBoxes, "predict", lambda s, f, p, scene, c: blanking(s, f, scene)),
        ),
    ],
    "reader": [
        (rules.SHAPES, altered(Coco, "read", lambda _, dataset, s: replace(dataset, classes=()))),
        (
            rules.SEED,
            altered(Coco, "read", lambda _, d, s: replace(d, classes=("a", str(next(TICKS))))),
        ),
        (rules.EMPTY, altered(Coco, "recognises", lambda *_: True)),
        (
            rules.BAD_INPUT,
            altered(
                Coco,
                "recognises",
                lambda _, r, s: [json.loads(f.read_text()) for f in s.files(".json")],
            ),
        ),
        (rules.UNCHANGED, altered(Coco, "read", touching)),
        (rules.ROUND_TRIP, altered(Coco, "read", shifted)),
    ],
}


@pytest.mark.parametrize("sound", [LeastSquares, Ridge, Thumbnail, EdgePoints, Counts, TwoBoxes])
def test_the_unaltered_components_pass(sound):
    assert {outcome.status for outcome in run_checks(sound)} == {"passed"}


@pytest.mark.parametrize(
    ("rule", "faulty"),
    [pytest.param(*case, id=f"{kind}-{case[0]}") for kind, own in BREACHES.items() for case in own],
)
def test_a_breach_is_caught_under_its_rule(rule, faulty):
    with pytest.raises(ContractError, match=f"- {rule}: "):
        check_component(faulty)


def test_a_crash_is_reported_with_its_place_and_leaves_the_registry_alone():
    before = dict(installed().entries)
    with pytest.raises(ContractError, match=r"ZeroDivisionError.*test_contract\.py, line \d+"):
        check_component(altered(Thumbnail, "prepare", lambda *_: 1 / 0))
    assert installed().entries == before
