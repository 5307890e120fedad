"""Caltech-101: class folders of images, and a MATLAB file with each image's box."""

import re
from pathlib import Path

from shapeyard.data.collecting import Collector
from shapeyard.data.dataset import Dataset
from shapeyard.data.reader import Reader
from shapeyard.data.source import Source
from shapeyard.errors import DataError
from shapeyard_plugins.formats.folders import NEGATIVE_FOLDERS
from shapeyard_plugins.formats.matlab import read_numbers

_ANNOTATION = re.compile(r"annotation_(\d+)\.mat", re.IGNORECASE)
_IMAGE_FOLDER_OF = {
    "Airplanes_Side_2": "airplanes",
    "Faces_2": "Faces",
    "Faces_3": "Faces_easy",
    "Motorbikes_16": "Motorbikes",
}


class Caltech101(Reader):
    """Each image has its folder's class as well as a box, so it serves both tasks."""

    priority = 60

    def recognises(self, source: Source) -> bool:
        return bool(_annotations(source) and source.images)

    def read(self, source: Source) -> Dataset:
        found = Collector(source)
        annotations = _annotations(source)
        for path in source.images:
            name = path.parent.name
            file = annotations.get((name, path.stem.rpartition("_")[2]))
            splits = [source.folder_split(path.parent)]
            found.unlabelled([path])
            if name.lower() in NEGATIVE_FOLDERS:
                found.image(path, splits)
            elif file is not None:
                with found.tolerating(file):
                    corners = _box(file)
                    found.box(file, found.image(path, splits, tag=name), name, corners)
        folders = {path.parent.name: path.parent for path in source.images}
        present = {(path.parent.name, path.stem.rpartition("_")[2]) for path in source.images}
        for (name, number), file in annotations.items():
            if name in folders and (name, number) not in present:
                with found.tolerating(file):
                    corners, missing = _box(file), folders[name] / f"image_{number}.jpg"
                    found.box(file, found.image(missing, tag=name), name, corners)
        return found.finish()


def _annotations(source: Source) -> dict[tuple[str, str], Path]:
    """Each annotation file, by its images' folder and its number."""
    return {
        (_IMAGE_FOLDER_OF.get(file.parent.name, file.parent.name), match[1]): file
        for file in source.files(".mat")
        if (match := _ANNOTATION.fullmatch(file.name))
    }


def _box(file: Path) -> tuple[float, float, float, float]:
    values = read_numbers(file, "box_coord")
    if len(values) != 4:
        raise DataError(f"{file}: box_coord holds {len(values)} numbers, not four")
    y0, y1, x0, x1 = values
    return min(x0, x1) - 1, min(y0, y1) - 1, max(x0, x1), max(y0, y1)
