"""Tiny components that can be watched, slowed and broken. PROBE_FOLDER is where they report."""

import os
import time
from pathlib import Path

import cv2
import numpy as np

from shapeyard.component import Parameters
from shapeyard.interfaces import Codebook, Learner, LocalDescriptor
from shapeyard.local import Columns, LocalFeatures, Metric

SIGN = +1


class Thumbnail(LocalDescriptor):
    """The image at 4 x 4, as one feature."""

    metric = Metric((Columns(0, 16, "euclidean"),))

    def extract(self, scene):
        with (Path(os.environ["PROBE_FOLDER"]) / "extractions").open("a") as log:
            log.write(".")
        values = cv2.resize(scene.gray, (4, 4), interpolation=cv2.INTER_AREA).reshape(1, 16)
        return LocalFeatures(np.zeros((1, 2), "f4"), np.zeros(1, "i4"), values.astype("f4"))


class AsIs(Codebook):
    """The one feature is the row."""

    width = 16

    def fit(self, images, classes, context):
        pass

    def describe(self, prepared, boxes):
        return np.repeat(prepared.values, len(boxes), axis=0)


class Means(Learner):
    """The nearest class mean, over the first `columns` columns."""

    class Params(Parameters):
        columns: int = 16
        trouble: str = ""

    def fit(self, examples, context):
        folder, trouble = Path(os.environ["PROBE_FOLDER"]), self.params.trouble
        print("a plugin's chatter")
        if trouble == "raise":
            raise RuntimeError("<b>no luck</b>")
        if trouble == "crash":
            os._exit(7)
        if trouble == "hoard":
            np.ones(10_000_000)
        if trouble == "stall" and (folder / "stall").exists():
            (folder / "stall").write_text(f"{os.getpid()} {os.getppid()}")
            (folder / "stall").rename(folder / "stalled")
            time.sleep(120)
        labels = range(len(examples.classes))
        self.arrays["means"] = np.array(
            [examples.rows[examples.labels == i].mean(0) for i in labels]
        )

    def score(self, rows):
        gaps = (rows[:, None] - self.arrays["means"])[..., : self.params.columns]
        return -SIGN * np.linalg.norm(gaps, axis=2)
