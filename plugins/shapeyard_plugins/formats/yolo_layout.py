"""Where a YOLO data set keeps its images, labels and class names."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shapeyard.data.collecting import Collector
from shapeyard.data.source import IMAGE_FOLDERS, Source, folded, is_image, read_text
from shapeyard.data.splits import split_word
from shapeyard.errors import ConfigError, DataError
from shapeyard.yamlfile import read_yaml

LABEL_SIGN = rb"(?m)^(\xef\xbb\xbf)?[ \t]*\d+(\.0*)?([ \t]+[-+]?[\d.,]+([eE][-+]?\d+)?){4}"
NAME_FILES = ("classes.txt", "obj.names", "classes.names", "labels.txt", "_darknet.labels")

_CONFIG_SIGN = rb"""(?m)(^|[{,\r]|\xef\xbb\xbf)[ \t]*["']?(names|nc)["']?\s*:"""
_SPLIT_KEYS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}


@dataclass
class Layout:
    """`images` gives, by folder and then by file name, each image's splits.

    `listed` are the folders that a YAML file vouches for, whose images are negatives even if none
    has a label file. In `whole_folders`, given with their splits, a label file without an image
    means a missing image.
    """

    names: dict[int, str]
    named: bool
    keypoints: bool = False
    images: dict[Path, dict[str, set[str]]] = field(default_factory=lambda: defaultdict(dict))
    listed: set[Path] = field(default_factory=set)
    whole_folders: dict[Path, set[str]] = field(default_factory=lambda: defaultdict(set))

    def add(self, path: Path, split: str | None) -> None:
        self.images[path.parent].setdefault(path.name, set()).update([split] if split else [])


def config_files(source: Source) -> list[Path]:
    """The data.yaml files, one for each folder that has any."""
    files = sorted(
        source.matching(_CONFIG_SIGN, ".yaml", ".yml"),
        key=lambda file: file.stem in ("data", "dataset"),
    )
    return sorted({file.parent: file for file in files}.values())


def label_folders(source: Source, images: Path) -> list[Path]:
    """Where the labels of a folder of images may be, likeliest first."""
    parts, places = images.parts, []
    for depth in range(len(parts) - 1, 0, -1):
        if parts[depth].lower() in IMAGE_FOLDERS:
            parent = Path(*parts[:depth])
            places = [
                parent.joinpath(name, *parts[depth + 1 :])
                for name in source.listing(parent)[1]
                if name.lower() in ("labels", "label", "annotations")
            ]
            break
    return [*places, images, images / "labels"]


def read_layouts(found: Collector) -> list[Layout]:
    """A layout for each data.yaml. Images that none lists go with the nearest, or with no YAML."""
    source = found.source
    files = [source.path] if source.is_file else config_files(source)
    layouts = {file.parent: _configured(found, file) for file in files}
    if source.is_file:
        return list(layouts.values())
    listed = {folder / n for x in layouts.values() for folder, ns in x.images.items() for n in ns}
    lists = {} if layouts else _darknet_splits(found)
    for path in source.images:
        if path not in listed:
            home = next((folder for folder in path.parents if folder in layouts), source.root)
            if home not in layouts:
                names = _names_nearby(found)
                layouts[home] = Layout(names, bool(names))
            split = source.folder_split(path.parent)
            layouts[home].whole_folders[path.parent].update([split] if split else [])
            for name in lists.get(path) or (split,):
                layouts[home].add(path, name)
    return list(layouts.values())


def _names_nearby(found: Collector) -> dict[int, str]:
    """From a list of names; or from the data.yaml above, if the user named one split's folder."""
    for file in found.source.files(".txt", ".names", ".labels"):
        if folded(file.name) in NAME_FILES or file.suffix == ".names":
            found.uses(file)
            lines = read_text(file).strip().splitlines()
            return {place: line.strip() or str(place) for place, line in enumerate(lines)}
    above = found.source.root.parent / "data.yaml"
    return _names(above, _config(found, above).get("names")) if os.path.isfile(above) else {}


def _darknet_splits(found: Collector) -> dict[Path, list[str]]:
    """Each image's splits, by the train.txt, val.txt and test.txt that list it."""
    source, splits = found.source, defaultdict(list)
    for file in source.files(".txt"):
        if (split := _SPLIT_KEYS.get(file.stem.lower())) and not source.opens_with(
            file, LABEL_SIGN
        ):
            for path in _listed_images(found, file):
                splits[path].append(split)
    return splits


def _listed_images(found: Collector, file: Path) -> list[Path]:
    found.uses(file)
    lines = filter(None, map(str.strip, read_text(file).splitlines()))
    return [Path(found.locate(file, line)) for line in lines]


def _config(found: Collector, file: Path) -> dict[Any, Any]:
    found.uses(file)
    try:
        config = read_yaml(file)
    except ConfigError as error:
        raise DataError(str(error)) from None
    if not isinstance(config, dict):
        raise DataError(f"{file}: not a YOLO data file, with the keys train, val and names")
    return config


def _configured(found: Collector, file: Path) -> Layout:
    config = _config(found, file)
    names = _names(file, config.get("names"))
    layout = Layout(names, bool(names), "kpt_shape" in config)
    for key, split in _SPLIT_KEYS.items():
        entries = config.get(key) or []
        for entry in entries if isinstance(entries, list) else [entries]:
            places = _places(file.parent, str(config.get("path") or ""), str(entry))
            place = next(filter(os.path.exists, places), None)
            if place is None:
                found.problem(file, f"{key}: {entry} was not found")
                continue
            if os.path.isfile(place):
                for path in _listed_images(found, place):
                    layout.add(path, split)
                continue
            for folder, files in found.source.walk(place):
                layout.whole_folders[Path(folder)].add(split)
                for name in filter(is_image, files):
                    layout.add(Path(folder, name), split)
    layout.listed = {*layout.images, *layout.whole_folders}
    return layout


def _names(file: Path, names: Any) -> dict[int, str]:
    if not names:
        return {}
    pairs = list(enumerate(names) if isinstance(names, list) else ())
    if isinstance(names, dict) and all(
        str(key).isdecimal() and len(str(key)) < 10 for key in names
    ):
        pairs = sorted(((int(key), name) for key, name in names.items()), key=lambda pair: pair[0])
    if not pairs or any(isinstance(name, list | dict) for _, name in pairs):
        raise DataError(f"{file}: names must be a list of names, or map numbers to names")
    return {own_id: str(own_id if name is None else name) for own_id, name in pairs}


def _places(home: Path, base: str, entry: str) -> Iterator[Path]:
    """Where an entry may be. Beside the YAML comes first, as the path may be another machine's."""
    stated = os.path.join(base.replace("\\", "/"), entry.replace("\\", "/"))
    parts = [part for part in stated.split("/") if part not in ("", ".", "..")]
    # The tail must keep the part that tells one split from another.
    marked = [place for place, part in enumerate(parts) if split_word(part)]
    last = marked[-1] if marked and split_word(entry) else len(parts) - 1
    if set(entry) <= set("./"):
        last = len(parts)
    for start in range(last + 1):
        yield home.joinpath(*parts[start:])
    literal = Path(os.path.normpath(home / stated))
    if literal not in home.parents:  # Such as `/`, which would be searched for images.
        yield literal
