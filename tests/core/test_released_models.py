"""Models that a release saved must open, and answer alike, in every later one.

The files in `released/` were trained on the toy scenes, and between them hold every built-in
component. Never rewrite them; a new format adds its own.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import shapeyard

RELEASED = Path(__file__).parent / "released"
ANSWERS = json.loads((RELEASED / "answers.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", ANSWERS)
def test_a_released_model_gives_its_answer(name):
    answer = shapeyard.load_model(RELEASED / name).predict(RELEASED / "scene.png", -np.inf)
    for field, expected in ANSWERS[name].items():
        found = getattr(answer, field)[: len(expected)]
        np.testing.assert_allclose(found, expected, atol=1 if field == "boxes" else 0.02)
