"""Pairing one image's detections with its objects, by COCO's rules."""

import numpy as np

from shapeyard import boxes as geometry

OVERLAPS = np.linspace(0.5, 0.95, 10)
FALSE_ALARM = -1
IGNORED = -2


def match_detections(
    found: np.ndarray, objects: np.ndarray, ignored: np.ndarray, crowd: np.ndarray
) -> np.ndarray:
    """For (N, 4) boxes of one class, strongest first, and (M, 4) objects of that class: (N, 10),
    the object that each box finds at each of `OVERLAPS`, or `FALSE_ALARM` or `IGNORED`.

    An object is found once. `ignored` (M,) objects absorb a box that no other object takes; those
    that are also `crowd` absorb any number of boxes that lie within them.
    """
    matches = np.full((len(found), len(OVERLAPS)), FALSE_ALARM, np.int32)
    if not (len(found) and len(objects)):
        return matches
    overlap = geometry.iou(found, objects)
    inside = geometry.intersections(found, objects[crowd])
    overlap[:, crowd] = inside / np.maximum(geometry.areas(found), 1e-12)[:, None]
    taken = np.zeros((len(OVERLAPS), len(objects)), bool)
    for index in np.flatnonzero(overlap.max(axis=1) >= OVERLAPS[0]):
        free = (overlap[index] >= OVERLAPS[:, None]) & (~taken | crowd)
        merit = np.where(free, overlap[index] + ~ignored, 0)
        levels = np.flatnonzero(free.any(axis=1))
        # Of equal overlaps, pycocotools takes the last.
        best = len(objects) - 1 - merit[levels, ::-1].argmax(axis=1)
        taken[levels, best] = True
        matches[index, levels] = np.where(ignored[best], IGNORED, best)
    return matches
