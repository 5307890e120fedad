import os
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from shapeyard import registry


class Probe:
    """A local plugin, two class folders of 12 small images each, and a cache."""

    pipeline = {  # noqa: RUF012
        "descriptor": "thumbnail",
        "codebook": "as-is",
        "learner": "means",
        "detector": "whole-image",
    }

    def __init__(self, folder):
        self.folder, self.data = folder, folder / "data"
        (folder / "plugin").mkdir()
        self.plugin = folder / "plugin" / "probe.py"
        shutil.copy(Path(__file__).with_name("probe_plugin.py"), self.plugin)
        rng = np.random.default_rng(0)
        for name, rows in (("high", slice(0, 16)), ("low", slice(16, 32))):
            (self.data / name).mkdir(parents=True)
            for number in range(12):
                image = rng.integers(0, 200, (4, 4)).repeat(8, 0).repeat(8, 1)
                image[rows] += 55
                cv2.imwrite(str(self.data / name / f"{number}.png"), image.astype(np.uint8))

    def experiment(self, **changes):
        return {"datasets": {"d": self.data}, "pipelines": {"p": self.pipeline}, **changes}

    def extractions(self):
        log = self.folder / "extractions"
        return len(log.read_text()) if log.exists() else 0


@pytest.fixture
def probe(tmp_path, monkeypatch):
    made = Probe(tmp_path)
    monkeypatch.setenv("PROBE_FOLDER", str(tmp_path))
    monkeypatch.setenv("SHAPEYARD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv(registry.PLUGINS_VARIABLE, os.fspath(made.plugin))
    monkeypatch.setattr("sys.path", list(sys.path))
    registry.installed.cache_clear()
    yield made
    registry.installed.cache_clear()
