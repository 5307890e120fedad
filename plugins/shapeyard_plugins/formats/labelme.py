"""LabelMe: a JSON file of shapes for each image."""

import math
from collections import defaultdict
from pathlib import Path
from typing import Any

from shapeyard.data.collecting import Collector
from shapeyard.data.dataset import Dataset
from shapeyard.data.reader import Reader
from shapeyard.data.source import Source
from shapeyard.errors import DataError
from shapeyard_plugins.formats.parsing import bounds, is_set, number, read_json, stated_size

_SIGN = rb'"shapes"\s*:\s*\[|"image(Path|Data)"\s*:'
_NO_REGION = ("point", "points", "line")


class LabelMe(Reader):
    """Each shape's bounds are a box. Shapes with one label and `group_id` are one object."""

    priority = 85

    def recognises(self, source: Source) -> bool:
        return any(source.matching(_SIGN, ".json"))

    def read(self, source: Source) -> Dataset:
        found = Collector(source)
        for file in source.companions(_SIGN, ".json"):
            with found.tolerating(file):
                content = read_json(file)
                shapes = content.get("shapes") if isinstance(content, dict) else None
                if not isinstance(shapes, list) or not all(isinstance(s, dict) for s in shapes):
                    raise DataError(f"{file}: not LabelMe: 'shapes' must be a list of objects")
                objects = _objects(found, file, shapes)
                image = found.image(
                    found.companion(file, str(content.get("imagePath") or "")),
                    [source.folder_split(file.parent)],
                    stated_size(content.get("imageWidth"), content.get("imageHeight")),
                )
                for (name, ignored, _), points in objects.items():
                    found.box(file, image, name, bounds(points), ignored)
        found.rest_unlabelled()
        return found.finish()


def _objects(
    found: Collector, file: Path, shapes: list[dict[str, Any]]
) -> dict[tuple[str, bool, object], list[float]]:
    """Each object's points, as x, y, x, y, ..., by its name, whether it is ignored, and group."""
    objects: dict[tuple[str, bool, object], list[float]] = defaultdict(list)
    for place, shape in enumerate(shapes, 1):
        name = "" if shape.get("label") is None else str(shape["label"])
        kind, group, flags = shape.get("shape_type"), shape.get("group_id"), shape.get("flags")
        if kind in _NO_REGION:
            found.problem(file, f"shape {place} ({name}) is a {kind}, with no area; left out")
        elif name != "_background_":
            difficult = flags.get("difficult") if isinstance(flags, dict) else None
            ignored = name == "__ignore__" or is_set(shape.get("difficult") or difficult)
            key = name, ignored, place if group is None else str(group)
            objects[key] += _points(shape, f"{file}: shape {place}")
    return objects


def _points(shape: dict[str, Any], what: str) -> list[float]:
    pairs = shape.get("points")
    if not (isinstance(pairs, list) and pairs):
        raise DataError(f"{what} has no points")
    if not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
        raise DataError(f"{what}: each point must be x and y")
    points = [number(value, f"{what}: a coordinate") for pair in pairs for value in pair]
    if shape.get("shape_type") == "circle" and len(pairs) == 2:
        x, y, radius = *points[:2], math.dist(points[:2], points[2:])
        return [x - radius, y - radius, x + radius, y + radius]
    return points
