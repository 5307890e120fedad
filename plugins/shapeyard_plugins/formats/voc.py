"""Pascal VOC: an XML file for each image, and lists of splits in ImageSets."""

import re
from collections import defaultdict
from functools import cache
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from shapeyard.data.collecting import Collector
from shapeyard.data.dataset import Dataset, Sample
from shapeyard.data.finding import image_stem
from shapeyard.data.reader import Writer
from shapeyard.data.source import Source, read_text
from shapeyard.data.splits import says_only_split, split_word
from shapeyard.data.writing import copy_image, distinct_stems, image_name
from shapeyard.errors import DataError
from shapeyard_plugins.formats.parsing import is_set, number, plain, read_xml, stated_size

_SIGN = rb"(?i)<(\w+:)?annotation[\s>/]"
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_CLASS_ROW = re.compile(r"(.*\S)\s+(?:-1|0|1)")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Voc(Writer):
    """Parts are not objects, and difficult objects are ignored. Coordinates are read as written."""

    priority = 90

    def recognises(self, source: Source) -> bool:
        return any(source.matching(_SIGN, ".xml"))

    def read(self, source: Source) -> Dataset:
        found = Collector(source)
        image_sets = cache(lambda folder: _image_sets(found, folder))
        for file in source.companions(_SIGN, ".xml"):
            listed = image_sets(file.parent).get(image_stem(file.stem), ())
            with found.tolerating(file):
                root = read_xml(file)
                if root.tag != "annotation":
                    raise DataError(f"{file}: not Pascal VOC: its root is <{root.tag}>")
                objects = [_object(file, node) for node in _objects(root)]
                image = found.image(
                    found.companion(file, (root.findtext("filename") or "").strip()),
                    listed or [source.folder_split(file.parent)],
                    stated_size(root.findtext("size/width"), root.findtext("size/height")),
                )
                for name, corners, difficult in objects:
                    found.box(file, image, name, corners, difficult)
        found.rest_unlabelled()
        return found.finish()

    def write(self, dataset: Dataset, target: Path) -> list[str]:
        (target / "Annotations").mkdir()
        members = defaultdict(list)
        for sample, stem in zip(dataset.samples, distinct_stems(dataset), strict=True):
            tree = ElementTree(_annotation(sample, image_name(sample, stem), dataset.classes))
            indent(tree)
            tree.write(target / "Annotations" / f"{stem}.xml", encoding="utf-8")
            if sample.scores is None:
                copy_image(sample, target / "JPEGImages", stem)
            for split in sample.splits:
                members[re.sub(r"[^\w-]", "_", split)].append(f"{stem}\n")
        for split, lines in members.items():
            (target / "ImageSets/Main").mkdir(parents=True, exist_ok=True)
            (target / f"ImageSets/Main/{split}.txt").write_text("".join(lines), encoding="utf-8")
        crowds = sum(int(sample.crowd.sum()) for sample in dataset.samples)
        return [f"crowds were written as difficult objects: {crowds}"] if crowds else []


def _objects(root: Element) -> list[Element]:
    return [*root.findall("object"), *root.findall("objects/object")]


def _object(file: Path, node: Element) -> tuple[str, list[float], bool]:
    name = node.findtext("name") or ""
    corners = [number(node.findtext(f"bndbox/{key}"), f"{file}: {key}") for key in _CORNERS]
    return name, corners, is_set(node.findtext("difficult"))


def _image_sets(found: Collector, annotations: Path) -> dict[str, set[str]]:
    """The splits of each image stem, from the ImageSets nearest to a folder of annotations."""
    source = found.source
    splits: dict[str, set[str]] = defaultdict(set)
    for base in [] if source.is_file else [annotations, *annotations.parents[:2]]:
        for folder in (base / "ImageSets/Main", base / "ImageSets"):
            files = [folder / name for name in source.listing(folder)[0] if name.endswith(".txt")]
            plain_lists = {split_word(file.stem) for file in files if says_only_split(file.stem)}
            for file in files:
                split = split_word(file.stem)
                if split and split in plain_lists and not says_only_split(file.stem):
                    continue  # Such as horse_train.txt, which lists all of train.txt again.
                found.uses(file)
                for line in filter(None, map(str.strip, read_text(file).splitlines())):
                    row = None if says_only_split(file.stem) else _CLASS_ROW.fullmatch(line)
                    name = (row[1] if row else line).replace("\\", "/").rpartition("/")[2]
                    splits[image_stem(name.removesuffix(".xml"))].add(split or file.stem)
            if files:
                return splits
    return splits


def _annotation(sample: Sample, name: str, classes: tuple[str, ...]) -> Element:
    def add(parent: Element, **values: object) -> Element:
        for tag, value in values.items():
            SubElement(parent, tag).text = _NOT_XML.sub("\ufffd", str(value))
        return parent

    root = add(Element("annotation"), folder="JPEGImages", filename=name)
    width, height = sample.size or (0, 0)
    add(SubElement(root, "size"), width=width, height=height, depth=3)
    for index, box in enumerate(sample.boxes.tolist()):
        node = add(
            SubElement(root, "object"),
            name=classes[sample.labels[index]],
            pose="Unspecified",
            truncated=0,
            difficult=int(sample.ignored[index]),
        )
        if sample.scores is not None:
            add(node, score=float(sample.scores[index]))
        add(SubElement(node, "bndbox"), **dict(zip(_CORNERS, map(plain, box), strict=True)))
    return root
