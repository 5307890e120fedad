"""dlib's HOG detector as a local plugin, so that `compare` measures it like any other pipeline.

It gets every help: boxes reshaped to the median aspect, images padded by a tenth and enlarged where
objects are under 80 px, tight crops tiled into scenes, a lowered threshold, a detector a class.
"""

import tempfile
from functools import cached_property
from pathlib import Path

import cv2
import dlib
import numpy as np
from pydantic import Field

from shapeyard import boxes as geometry
from shapeyard.answers import Detections
from shapeyard.component import Parameters
from shapeyard.interfaces import Detector, Learner, WindowDescriptor
from shapeyard.scene import resize
from shapeyard_plugins.detectors.peaks import suppress

WINDOW = 80
PADDING = 0.1
THRESHOLD_SHIFT = -0.8
TILES_ACROSS, TILES_DOWN = 4, 6


class DlibFeatures(WindowDescriptor):
    """Fills the descriptor's place; dlib computes its own features."""

    width = 0

    def describe(self, prepared, boxes):
        return np.zeros((len(boxes), 0), np.float32)


class DlibLearner(Learner):
    """Fills the learner's place; dlib has its own."""

    def fit(self, examples, context):
        pass

    def score(self, rows):
        return np.zeros((len(rows), 0), np.float32)


class Dlib(Detector):
    """dlib's simple object detector: a structural SVM on Felzenszwalb's HOG."""

    class Params(Parameters):
        c: float = Field(20.0, gt=0, description="The SVM's C")
        mirror: bool = Field(False, description="Also train on mirror images")

    def fit(self, pipeline, training, context):
        options = dlib.simple_object_detector_training_options()
        options.C, options.add_left_right_image_flips = self.params.c, self.params.mirror
        options.num_threads, options.upsample_limit = context.jobs, 0
        zooms = []
        for label in range(len(training.classes)):
            scenes = [(i.scene.pixels, i.boxes[i.labels == label]) for i in training.images]
            if len({pixels.shape for pixels, _ in scenes}) == 1 and _are_crops(scenes):
                scenes = _tiled(scenes, context.rng("tiles"))
            sizes = geometry.sizes(np.concatenate([boxes for _, boxes in scenes]))
            aspect = np.median(sizes[:, 0] / sizes[:, 1])
            zooms.append(max(1.0, WINDOW / np.percentile(np.sqrt(sizes.prod(axis=1)), 3)))
            detector = dlib.train_simple_object_detector(
                *_training_lists(scenes, zooms[-1], aspect), options
            )
            with tempfile.TemporaryDirectory() as folder:
                detector.save(f"{folder}/detector")
                self.arrays[f"detector{label}"] = np.fromfile(f"{folder}/detector", np.uint8)
        self.arrays["zooms"] = np.array(zooms)

    @cached_property
    def _detectors(self):
        detectors = []
        with tempfile.TemporaryDirectory() as folder:
            for label in range(len(self.arrays["zooms"])):
                Path(folder, "detector").write_bytes(self.arrays[f"detector{label}"].tobytes())
                detectors.append(dlib.fhog_object_detector(f"{folder}/detector"))
        return detectors

    @property
    def threshold(self):
        return 0.0

    def predict(self, pipeline, scene, context):
        boxes, scores, labels = [geometry.no_boxes()], [], []
        for label, zoom in enumerate(self.arrays["zooms"]):
            pixels, shift = _enlarged_and_padded(scene.pixels, zoom)
            found, heights, _ = self._detectors[label].run(pixels, 0, THRESHOLD_SHIFT)
            corners = [(r.left(), r.top(), r.right() + 1, r.bottom() + 1) for r in found]
            boxes.append((np.array(corners, float).reshape(-1, 4) - shift) / zoom)
            scores += heights
            labels += [label] * len(heights)
        boxes = geometry.clip(np.concatenate(boxes), scene.width, scene.height)
        found = Detections(boxes, np.array(scores), np.array(labels, np.int64))
        return found[np.argsort(-found.scores, kind="stable")]


def _enlarged_and_padded(pixels, zoom):
    pixels = resize(pixels, round(pixels.shape[1] * zoom), round(pixels.shape[0] * zoom))
    top, left = (round(PADDING * side) for side in pixels.shape[:2])
    padded = cv2.copyMakeBorder(pixels, top, top, left, left, cv2.BORDER_REPLICATE)
    return padded, np.array([left, top, left, top])


def _training_lists(scenes, zoom, aspect):
    images, rectangles = [], []
    for pixels, boxes in scenes:
        # dlib refuses a box that no window can match.
        sides = np.maximum(zoom * np.sqrt(geometry.areas(boxes)), 0.9 * WINDOW)
        pixels, shift = _enlarged_and_padded(pixels, zoom)
        extents = np.outer(sides, [aspect**0.5, aspect**-0.5])
        reshaped = geometry.from_centres(zoom * geometry.centres(boxes), extents) + shift
        # It also refuses boxes that nearly coincide, and would learn lax suppression from them.
        reshaped = reshaped[np.sort(suppress(reshaped, sides, 0.4, 0.7, len(sides)))]
        images.append(pixels)
        corners = np.round(reshaped - (0, 0, 1, 1)).astype(int).tolist()
        rectangles.append([dlib.rectangle(*box) for box in corners])
    return images, rectangles


def _are_crops(scenes):
    return all((geometry.areas(b) >= 0.95 * p.shape[0] * p.shape[1]).all() for p, b in scenes)


def _tiled(scenes, rng):
    """Equal-sized crops, shuffled and laid side by side."""
    (height, width), each = scenes[0][0].shape[:2], TILES_ACROSS * TILES_DOWN
    order = rng.permutation(len(scenes))
    tiled = []
    for chosen in np.resize(order, (-(-len(order) // each), TILES_DOWN, TILES_ACROSS)):
        pixels = np.vstack([np.hstack([scenes[index][0] for index in row]) for row in chosen])
        boxes = [
            scenes[index][1] + (x * width, y * height) * 2
            for (y, x), index in np.ndenumerate(chosen)
        ]
        tiled.append((pixels, np.concatenate(boxes)))
    return tiled
