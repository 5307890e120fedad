"""PASCAL 1.00 text annotations, as in VOC2005, Graz and INRIA Person."""

import re
from pathlib import Path

from shapeyard.data.collecting import Collector
from shapeyard.data.dataset import Dataset
from shapeyard.data.reader import Reader
from shapeyard.data.source import Source, read_bytes
from shapeyard.errors import DataError
from shapeyard_plugins.formats.parsing import bounds, stated_size

_SIGN = rb"PASCAL Annotation Version 1|Image filename\s*:"
_NAME = re.compile(r'Image filename\s*:\s*"([^"\n]*)"')
_SIZE = re.compile(r"Image size \(X x Y x C\)\s*:\s*(\d+)\s*x\s*(\d+)")
_COUNT = re.compile(r"Objects with ground truth\s*:\s*(\d{1,9})")
_POINT = r"\(\s*(-?\d+(?:\.\d+)?)\s*,\s*(-?\d+(?:\.\d+)?)\s*\)"
_BOX = re.compile(rf'Bounding box for object \d+ "(?:PAS)?([^"]*)"[^:]*:\s*{_POINT}\s*-\s*{_POINT}')


class Pascal1(Reader):
    """Pixels count from 1, and both corners are inside the box. `PASbicycle` is `bicycle`."""

    priority = 82

    def recognises(self, source: Source) -> bool:
        return any(source.matching(_SIGN, ".txt"))

    def read(self, source: Source) -> Dataset:
        found = Collector(source)
        for file in source.companions(_SIGN, ".txt"):
            with found.tolerating(file):
                _read_file(found, file)
        found.rest_unlabelled()
        return found.finish()


def _read_file(found: Collector, file: Path) -> None:
    # Some sets have Latin-1 in their comments, which are not needed.
    text = read_bytes(file).decode("utf-8-sig", errors="replace")
    name, size, count = _NAME.search(text), _SIZE.search(text), _COUNT.search(text)
    if name is None:
        raise DataError(f"{file}: not a PASCAL 1.00 annotation in UTF-8: no 'Image filename'")
    boxes = []
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if line.startswith("Bounding box"):
            if not (box := _BOX.match(line)) or "\ufffd" in box[1]:
                raise DataError(f'{file}: line {number}: not UTF-8 "NAME" : (x, y) - (x, y)')
            boxes.append(box)
    if count and len(boxes) < int(count[1]):
        raise DataError(f"{file}: announces {count[1]} objects, but has {len(boxes)} boxes")
    image = found.image(
        found.companion(file, name[1]),
        [found.source.folder_split(file.parent)],
        stated_size(*size.groups()) if size else None,
    )
    for box in boxes:
        x0, y0, x1, y1 = bounds([float(value) for value in box.groups()[1:]])
        found.box(file, image, box[1], (x0 - 1, y0 - 1, x1, y1))
