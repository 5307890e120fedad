"""YOLO: a text file for each image, with a box or a polygon on each line, and a data.yaml."""

from pathlib import Path

import numpy as np
import yaml

from shapeyard.data.collecting import Collector
from shapeyard.data.dataset import Dataset, Sample
from shapeyard.data.finding import image_stem
from shapeyard.data.reader import Writer
from shapeyard.data.source import Source, folded, is_image, read_text
from shapeyard.data.writing import copy_image, distinct_stems
from shapeyard.errors import DataError
from shapeyard_plugins.formats.parsing import bounds, number
from shapeyard_plugins.formats.yolo_layout import (
    LABEL_SIGN,
    NAME_FILES,
    Layout,
    config_files,
    label_folders,
    read_layouts,
)

# Only a broken image gets this size: its objects must still be counted.
_UNKNOWN_SIZE = (1000, 1000)
_WRITTEN_SPLITS = {"test": "test", "val": "val", "train": "train", "trainval": "train"}


class Yolo(Writer):
    """An image with an empty label file, or with none, is a negative."""

    priority = 80

    def recognises(self, source: Source) -> bool:
        if source.is_file:
            return bool(config_files(source))
        if any(source.matching(LABEL_SIGN, ".txt")):
            return bool(source.images or config_files(source))
        in_labels = any("labels" in file.parts[-3:-1] for file in source.files(".txt"))
        return in_labels and bool(config_files(source))

    def read(self, source: Source) -> Dataset:
        found = Collector(source)
        for layout in read_layouts(found):
            for own_id, name in layout.names.items():
                found.label(name, own_id)
            for folder in dict.fromkeys([*layout.images, *layout.whole_folders]):
                _read_folder(found, layout, folder)
            if layout.names and not layout.named:
                found.problem(source.path, "no data.yaml or classes.txt names the classes")
        found.rest_unlabelled()
        dataset = found.finish()
        if dataset.samples and not any(file.suffix.lower() == ".txt" for file in dataset.files):
            raise DataError(f"{source.given}: found no label files, in `labels` or by the images")
        return dataset

    def write(self, dataset: Dataset, target: Path) -> list[str]:
        ids = {name: place for place, name in enumerate(dataset.category_ids)}
        numbers = [ids[name] for name in dataset.classes]
        folders = [_folder(sample, bool(dataset.splits)) for sample in dataset.samples]
        for sample, folder, stem in zip(
            dataset.samples, folders, distinct_stems(dataset), strict=True
        ):
            labels = target / "labels" / folder
            labels.mkdir(parents=True, exist_ok=True)
            (labels / f"{stem}.txt").write_text(_lines(sample, numbers), encoding="utf-8")
            if sample.scores is None:
                copy_image(sample, target / "images" / folder, stem)
        splits = {key: f"images/{key}" for key in ("train", "val", "test") if key in folders}
        config = splits if dataset.splits else {"train": "images", "val": "images"}
        text = yaml.safe_dump(
            config | {"names": dict(enumerate(ids))}, allow_unicode=True, sort_keys=False
        )
        (target / "data.yaml").write_text(text, encoding="utf-8")
        ignored = sum(int(sample.ignored.sum()) for sample in dataset.samples)
        remarks = [f"YOLO has no difficult objects or crowds; left out: {ignored}"] * bool(ignored)
        if lost := sorted(set(dataset.splits) - set(splits)):
            remarks.append(f"YOLO has only train, val and test, so not {', '.join(lost)}")
        return remarks


def _folder(sample: Sample, has_splits: bool) -> str:
    folders = (folder for split, folder in _WRITTEN_SPLITS.items() if split in sample.splits)
    return next(folders, "other" if has_splits else "")


def _lines(sample: Sample, numbers: list[int]) -> str:
    sample = sample.keeping(~sample.ignored)
    boxes = sample.boxes / np.tile(sample.size or _UNKNOWN_SIZE, 2)
    columns = [(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]]
    rows = np.column_stack(columns if sample.scores is None else [*columns, sample.scores])
    return "".join(
        f"{numbers[label]} {' '.join(f'{value:.7f}' for value in row)}\n"
        for label, row in zip(sample.labels, rows, strict=True)
    )


def _read_folder(found: Collector, layout: Layout, folder: Path) -> None:
    """Read the labels of the images in one folder."""
    source, images = found.source, layout.images[folder]
    labels = {
        image_stem(name[:-4]): place / name
        for place in reversed(label_folders(source, folder))
        for name in source.listing(place)[0]
        if name.lower().endswith(".txt")
    }
    if labels.keys().isdisjoint(map(image_stem, images)) and folder not in layout.listed:
        return  # Such as a folder of plots: its images are not labelled.
    if folder in layout.whole_folders:
        present = set(map(image_stem, filter(is_image, source.listing(folder)[0])))
        images = images | {
            f"{file.stem}.jpg": layout.whole_folders[folder]
            for stem, file in labels.items()
            if stem not in present and _is_label_file(source, file)
        }
    if images and not labels:
        found.problem(folder, "has no label files, so all of its images are negatives")
    for name, splits in images.items():
        file = labels.get(image_stem(name))
        if file is None:
            found.image(folder / name, splits)
            continue
        with found.tolerating(file):
            rows = _rows(file, layout)
            size = found.size_of(folder / name) if rows else None
            image = found.image(folder / name, splits, size)
            width, height = size or _UNKNOWN_SIZE
            for own_id, (x0, y0, x1, y1) in rows:
                if own_id not in layout.names:
                    if layout.named:
                        found.problem(file, f"class {own_id} has no name, so it is called {own_id}")
                    layout.names[own_id] = str(own_id)
                    found.label(own_id, own_id)
                corners = (x0 * width, y0 * height, x1 * width, y1 * height)
                found.box(file, image, layout.names[own_id], corners)


def _is_label_file(source: Source, file: Path) -> bool:
    return folded(file.name) not in NAME_FILES and source.opens_with(file, LABEL_SIGN)


def _rows(file: Path, layout: Layout) -> list[tuple[int, tuple[float, float, float, float]]]:
    """Each line's class, and its corners as fractions of the image."""
    rows = []
    for line_number, line in enumerate(read_text(file).splitlines(), 1):
        cells, where = line.partition("#")[0].split(), f"{file}: line {line_number}"
        if not cells:
            continue
        own_id, *values = (number(cell.replace(",", "."), f"{where}: a value") for cell in cells)
        if len(values) < 4 or not own_id.is_integer() or not 0 <= own_id < 1e9:
            raise DataError(f"{where}: expected a class number and four or more coordinates")
        # A last value without a partner is a confidence.
        values = values[:4] if layout.keypoints else values[: len(values) // 2 * 2]
        if not all(-1 <= value <= 2 for value in values):
            raise DataError(f"{where}: coordinates must be fractions of the image, from 0 to 1")
        if len(values) == 4:
            x, y, width, height = values
            values = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
        rows.append((int(own_id), bounds(values)))
    return rows
