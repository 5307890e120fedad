"""COCO JSON: one file, or a folder with a file for each split."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from shapeyard.data.collecting import UNNAMED_CLASS, Collector
from shapeyard.data.dataset import Dataset
from shapeyard.data.reader import Writer
from shapeyard.data.source import Source
from shapeyard.data.writing import relative_path
from shapeyard.errors import DataError
from shapeyard_plugins.formats.parsing import bounds, is_set, number, plain, read_json, stated_size

_SIGN = rb'(?s)\A[^\[{]{0,200}\{.*?"(images|annotations|categories|licenses)"\s*:\s*\[\s*[{\]]'
_PREDICTIONS = "Predicted by shapeyard"
_WHOLE = re.compile(r"0|[1-9][0-9]{0,30}")


class Coco(Writer):
    """Crowds are ignored regions, and images without annotations are negatives."""

    priority = 70
    suffix = ".json"

    def recognises(self, source: Source) -> bool:
        return bool(_files(source))

    def read(self, source: Source) -> Dataset:
        found = Collector(source)
        files = [source.path] if source.is_file else _files(source)
        for file in files:
            found.uses(file)
            content = read_json(file)
            if len(files) > 1 and (reason := _not_ground_truth(content)):
                found.problem(file, f"{reason}; not read")
            else:
                _read_file(found, file, content)
        if not source.is_file:
            for file in source.files(".json"):
                if source.file_split(file) and file not in files:
                    found.problem(file, "is named like a split, but is not COCO; not read")
        return found.finish()

    def write(self, dataset: Dataset, target: Path) -> list[str]:
        images: list[dict[str, Any]] = []
        annotations: list[dict[str, Any]] = []
        for sample in dataset.samples:
            width, height = sample.size or (0, 0)
            name = relative_path(sample, target)
            image = {"id": sample.image_id, "file_name": name, "width": width, "height": height}
            images.append(image | ({"splits": sorted(sample.splits)} if sample.splits else {}))
            for index, (x0, y0, x1, y1) in enumerate(sample.boxes.tolist()):
                annotation = {
                    "id": len(annotations) + 1,
                    "image_id": sample.image_id,
                    "category_id": dataset.category_ids[dataset.classes[sample.labels[index]]],
                    "bbox": [plain(value) for value in (x0, y0, x1 - x0, y1 - y0)],
                    "area": plain((x1 - x0) * (y1 - y0)),
                    "iscrowd": int(sample.crowd[index]),
                }
                if sample.ignored[index] and not sample.crowd[index]:
                    annotation["ignore"] = 1
                if sample.scores is not None:
                    annotation["score"] = float(sample.scores[index])
                annotations.append(annotation)
        categories = [{"id": own, "name": name} for name, own in dataset.category_ids.items()]
        predicted = any(sample.scores is not None for sample in dataset.samples)
        info = {"description": _PREDICTIONS} if predicted else {}
        content = {"info": info, "images": images, "annotations": annotations}
        target.write_text(json.dumps(content | {"categories": categories}), encoding="utf-8")
        return []


def _files(source: Source) -> list[Path]:
    """In a folder, the predictions that `write` left there are not annotations."""
    files = source.matching(_SIGN, ".json")
    return [f for f in files if source.is_file or not source.opens_with(f, _PREDICTIONS.encode())]


def _not_ground_truth(content: Any) -> str | None:
    """Why one of a folder's several files should not be merged with the others."""
    if not isinstance(content, dict) or "images" not in content:
        return "lists no images"
    notes = content.get("annotations")
    if not isinstance(notes, list):
        return "has no annotations, so its images are not labelled"
    first = notes[0] if notes and isinstance(notes[0], dict) else {}
    if "caption" in first or "segments_info" in first:
        return "holds captions or panoptic segments"
    return "holds predictions, with scores" if "score" in first else None


def _entries(file: Path, content: Any, key: str) -> list[dict[str, Any]]:
    entries = content.get(key) if isinstance(content, dict) else None
    if entries is None and key != "images":
        return []
    if not isinstance(entries, list) or not set(map(type, entries)) <= {dict}:
        raise DataError(f"{file}: not a COCO data set: {key!r} must be a list of objects")
    return entries


def _key(value: Any) -> Any:
    """Ids 7, 7.0 and "7" are one id."""
    if isinstance(value, int):
        return value
    if isinstance(value, str):
        return int(value) if _WHOLE.fullmatch(value) else value
    return value if isinstance(value, float) else None


def _own_id(file: Path, entry: dict[str, Any], kind: str, seen: dict[Any, int]) -> int | str:
    own = entry.get("id")
    if isinstance(own, float) and own.is_integer():
        own = int(own)
    if not isinstance(own, (int, str)):
        raise DataError(f"{file}: {kind} number {len(seen) + 1} has no id")
    return own


def _read_file(found: Collector, file: Path, content: Any) -> None:
    images: dict[Any, int] = {}
    split = found.source.file_split(file)
    for entry in _entries(file, content, "images"):
        own = _own_id(file, entry, "image", images)
        name = entry.get("file_name") or entry.get("filename") or entry.get("coco_url")
        if not isinstance(name, str):
            raise DataError(f"{file}: the image with id {own!r} has no file_name")
        splits = entry.get("splits")
        place = found.image(
            found.locate(file, name),
            map(str, splits) if isinstance(splits, list) else (split,),
            stated_size(entry.get("width"), entry.get("height")),
            own,
        )
        if images.setdefault(_key(own), place) != place:
            raise DataError(f"{file}: two images have the id {own!r}, so their boxes are mixed up")
    labels: dict[Any, int] = {}
    for entry in _entries(file, content, "categories"):
        own = _own_id(file, entry, "category", labels)
        label = found.label(own if entry.get("name") is None else entry["name"], own)
        if labels.setdefault(_key(own), label) != label:
            raise DataError(f"{file}: two categories have the id {own!r}")
    notes = _entries(file, content, "annotations")
    try:
        columns = _regular_columns(notes, images, labels)
    except (KeyError, TypeError, ValueError, OverflowError):
        notes = _repaired(found, file, notes, images, labels)
        columns = _regular_columns(notes, images, labels)
    found.boxes(file, *columns)


def _regular_columns(
    notes: list[dict[str, Any]], images: dict[Any, int], labels: dict[Any, int]
) -> tuple[Any, Any, np.ndarray, Any, Any]:
    """The annotations as arrays, if each has known ids and four numbers."""
    places, classes, values = list[int](), list[int](), list[float]()
    ignored, crowd = np.zeros((2, len(notes)), bool)
    for index, note in enumerate(notes):  # One pass, as the notes do not fit in the CPU's cache.
        box = note["bbox"]
        if type(box) is not list or len(box) != 4:
            raise ValueError
        values += box
        places.append(images[note["image_id"]])
        classes.append(labels[note["category_id"]])
        if note.get("iscrowd") or note.get("ignore") or note.get("difficult"):
            crowd[index] = is_set(note.get("iscrowd"))
            ignored[index] = is_set(note.get("ignore")) or is_set(note.get("difficult"))
    corners = np.fromiter(values, float, len(values)).reshape(-1, 4)
    with np.errstate(all="ignore"):
        corners[:, 2:] += corners[:, :2]
    return np.fromiter(places, int), np.fromiter(classes, int), corners, ignored, crowd


def _repaired(
    found: Collector,
    file: Path,
    notes: list[dict[str, Any]],
    images: dict[Any, int],
    labels: dict[Any, int],
) -> list[dict[str, Any]]:
    """The annotations that can be made regular. The others are reported."""
    regular = []
    for place, note in enumerate(notes, 1):
        image, category = _key(note.get("image_id")), _key(note.get("category_id"))
        try:
            if image not in images:
                raise DataError(f"no image has the id {note.get('image_id')!r:.60}")
            box = _box(note)
        except DataError as error:
            found.problem(file, f"annotation {note.get('id', place)!s:.60}: {error}; left out")
            continue
        if category not in labels:
            name = UNNAMED_CLASS if category is None else str(category)
            labels[category] = found.label(name, category)
            found.problem(file, f"no category has the id {category!r}; its class is called {name}")
        regular.append(note | {"image_id": image, "category_id": category, "bbox": box})
    return regular


def _box(note: dict[str, Any]) -> list[float]:
    box, outline = note.get("bbox"), note.get("segmentation")
    if isinstance(box, list) and len(box) == 4:
        return [number(value, "a value of bbox") for value in box]
    if not box and isinstance(outline, list) and all(isinstance(p, list) for p in outline):
        points = [number(value, "a point") for polygon in outline for value in polygon]
        if len(points) >= 4:
            x0, y0, x1, y1 = bounds(points)
            return [x0, y0, x1 - x0, y1 - y0]
    raise DataError("bbox is not four numbers")
