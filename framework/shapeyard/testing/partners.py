"""Plain components that stand beside the one being checked, so that no plugin is needed."""

import cv2
import numpy as np

from shapeyard.answers import Detections
from shapeyard.context import Context
from shapeyard.examples import Examples, TrainingSet
from shapeyard.interfaces import Detector, Learner, LocalDescriptor, WindowDescriptor
from shapeyard.local import Columns, LocalFeatures, Metric
from shapeyard.pipeline import Pipeline
from shapeyard.scene import Scene


class Thumbnail(WindowDescriptor):
    """A window's darkness, 6 by 6."""

    @property
    def width(self) -> int:
        return 36

    def describe(self, prepared: Scene, boxes: np.ndarray) -> np.ndarray:
        crops = np.array([prepared.crop(box, 6, 6) for box in boxes], np.float32)
        return 1 - crops.reshape(len(boxes), self.width) / 255


class EdgePoints(LocalDescriptor):
    """Points on edges, of two types and with a column of each kind of distance."""

    @property
    def metric(self) -> Metric:
        groups = (
            Columns(0, 1, "circular", span=2 * np.pi),
            Columns(1, 2, "clipped-log", scales=True),
            Columns(2, 4, "euclidean", span=2**0.5),
        )
        return Metric(groups, types=2)

    def extract(self, scene: Scene) -> LocalFeatures:
        gray = cv2.GaussianBlur(scene.gray, (0, 0), 1.5)
        y, x = (place[::3] for place in np.nonzero(cv2.Canny(gray, 40, 80)))
        dx, dy = (cv2.Sobel(gray, cv2.CV_32F, *order)[y, x] for order in ((1, 0), (0, 1)))
        angles, shades = np.arctan2(dy, dx) % (2 * np.pi), gray[y, x] / 255
        values = np.c_[angles, np.full(len(x), 2.0), shades, shades**2]
        types = (np.hypot(dx, dy) > 250).astype(np.int32)
        return LocalFeatures(np.c_[x, y].astype(np.float32), types, values.astype(np.float32))


class LeastSquares(Learner):
    """Ridge regression on each class's indicator."""

    def fit(self, examples: Examples, context: Context) -> None:
        rows = np.c_[examples.rows, np.ones(len(examples))]
        wanted = examples.labels[:, None] == np.arange(len(examples.classes))
        penalty = np.eye(rows.shape[1])
        self.arrays["weights"] = np.linalg.solve(rows.T @ rows + penalty, rows.T @ wanted)

    def score(self, rows: np.ndarray) -> np.ndarray:
        return rows @ self.arrays["weights"][:-1] + self.arrays["weights"][-1]


class NoDetector(Detector):
    """Completes a pipeline whose features alone are checked."""

    def fit(self, pipeline: Pipeline, training: TrainingSet, context: Context) -> None:
        """There is nothing to learn."""

    def predict(self, pipeline: Pipeline, scene: Scene, context: Context) -> Detections:
        return Detections()
