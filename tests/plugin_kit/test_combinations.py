"""Every built-in descriptor, codebook, learner and detector, with every other."""

from itertools import product

import numpy as np
import pytest

import shapeyard
from shapeyard.config import resolve_pipeline
from shapeyard.errors import CombinationError
from shapeyard.interfaces import LocalDescriptor
from shapeyard.registry import installed
from shapeyard.testing import toy_dataset

FEW_WINDOWS = {
    "negatives": 60,
    "mined": 20,
    "mining_rounds": 1,
    "smallest": 1,
    "scale_step": 1.4,
    "step": 0.12,
    "mirror": False,
}
TINY = {
    "hog": {"cells": 16},
    "order-type": {"points": 24},
    "radial": {"size": 24},
    "kmeans": {"size": 12},
    "adaboost-trees": {"rounds": 8},
    "random-forest": {"trees": 6},
    "gradient-boosting": {"trees": 6},
    "sliding-window": FEW_WINDOWS,
    "cascade": {
        "propose": {
            "descriptor": {"name": "hog", "cells": 16},
            "learner": "linear",
            "detector": {"name": "sliding-window", "calibrate": False, **FEW_WINDOWS},
        },
        "refine": [{"descriptor": {"name": "hog", "cells": 16}, "learner": "linear"}],
        "examples": 100,
        "proposals": 3,
        "mirror": False,
    },
}


def built_in(kind):
    entries = installed().entries.values()
    return [entry.name for entry in entries if (entry.kind, entry.package) == (kind, "shapeyard")]


KINDS = ("descriptor", "codebook", "learner", "detector")
COMBINATIONS = product(*(built_in(kind) + [None] * (kind == "codebook") for kind in KINDS))


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return toy_dataset(tmp_path_factory.mktemp("toy"), count=9)


@pytest.mark.parametrize(KINDS, list(COMBINATIONS))
def test_works_or_is_refused_for_a_true_reason(
    descriptor, codebook, learner, detector, toy, tmp_path
):
    names = zip(KINDS, (descriptor, codebook, learner, detector), strict=True)
    pipeline = {kind: {"name": name, **TINY.get(name, {})} for kind, name in names if name}
    is_local = issubclass(installed().entry("descriptor", descriptor).load(), LocalDescriptor)
    if is_local != bool(codebook):
        reason = "gives local features" if is_local else "gives a vector for each window"
        with pytest.raises(CombinationError, match=f"{descriptor} {reason}"):
            resolve_pipeline(pipeline)
        return
    model = shapeyard.train(pipeline, toy, jobs=1)
    model.save(tmp_path / "model")
    loaded = shapeyard.load_model(tmp_path / "model")
    for sample in toy.samples[:2]:
        before, after = (one.predict(sample.path, threshold=-np.inf) for one in (model, loaded))
        assert len(before.scores) and np.isfinite(before.scores).all()
        np.testing.assert_equal(vars(after), vars(before))
