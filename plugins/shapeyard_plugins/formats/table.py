"""A table with a box, or an image's class, in each row."""

import csv
import os
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from shapeyard.answers import BACKGROUND_NAME
from shapeyard.data.collecting import Collector
from shapeyard.data.dataset import Dataset
from shapeyard.data.reader import Writer
from shapeyard.data.source import Source, is_image, read_text
from shapeyard.data.splits import says_only_split, split_word
from shapeyard.data.spreadsheet import as_cell, from_cell
from shapeyard.data.writing import relative_path
from shapeyard.errors import DataError
from shapeyard_plugins.formats.parsing import is_set, plain, stated_size
from shapeyard_plugins.formats.table_cells import (
    BOX_COLUMNS,
    Header,
    find_header,
    number_reader,
    rows,
    title_key,
)

_CORNERS = [("xmin", "ymin", "xmax", "ymax"), ("x1", "y1", "x2", "y2"), ("x0", "y0", "x1", "y1")]
_SIDED = [
    (*start, *sides)
    for start in [("xmin", "ymin"), ("x", "y"), ("cx", "cy"), ("x0", "y0"), ("x1", "y1")]
    for sides in [("boxwidth", "boxheight"), ("width", "height")]
]
_BOX_ROW = (
    rb'(?i)\.(jpe?g|png|bmp|tiff?|webp|pgm)\b[^\n]{0,200}?([,;\t|][ "]{0,3}\d[\d.]{0,20}"?){4}'
)
_NO_VALUE = ("", "-", "na", "n/a", "nan", "null", "none")

Row = dict[str, str]


class Csv(Writer):
    """Columns are known by their titles. A row with an image and no box is a negative."""

    priority = 50
    suffix = ".csv"

    def recognises(self, source: Source) -> bool:
        return bool(_tables(source))

    def read(self, source: Source) -> Dataset:
        found = Collector(source)
        files = [source.path] if source.is_file else _tables(source)
        for file in files or source.files(".csv", ".tsv"):
            found.uses(file)
            text = read_text(file)
            try:
                _read_table(found, file, text)
            except DataError as error:
                raise DataError(f"{file}: {error}") from None
        found.rest_unlabelled()
        return found.finish()

    def write(self, dataset: Dataset, target: Path) -> list[str]:
        samples = dataset.samples
        extras = {
            "difficult": any((sample.ignored & ~sample.crowd).any() for sample in samples),
            "iscrowd": any(sample.crowd.any() for sample in samples),
            "split": bool(dataset.splits),
            "score": any(sample.scores is not None for sample in samples),
        }
        titles = ["filename", "width", "height", "class", *_CORNERS[0]]
        titles += [title for title, needed in extras.items() if needed]
        with target.open("w", encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
            table = csv.DictWriter(file, titles, extrasaction="ignore")
            table.writeheader()
            for sample in samples:
                width, height = sample.size or (0, 0)
                image = {"filename": as_cell(relative_path(sample, target))}
                image |= {"width": width, "height": height}
                image["split"] = as_cell("+".join(sorted(sample.splits)))
                if not len(sample.boxes):
                    table.writerow(image)
                for index, box in enumerate(sample.boxes.tolist()):
                    row = image | dict(zip(_CORNERS[0], map(plain, box), strict=True))
                    row["class"] = as_cell(dataset.classes[sample.labels[index]])
                    row["difficult"] = int(sample.ignored[index] and not sample.crowd[index])
                    row["iscrowd"] = int(sample.crowd[index])
                    row["score"] = "" if sample.scores is None else float(sample.scores[index])
                    table.writerow(row)
        return []


def _tables(source: Source) -> list[Path]:
    """The files that look like annotations. In a folder, a table with scores is not one."""
    tables = []
    for file in source.files(".csv", ".tsv"):
        header = find_header(source.head(file).decode("utf-8-sig", errors="replace"))
        if header is not None:
            fits = source.is_file or "score" not in header.columns
        elif source.is_file:
            fits = file.suffix.lower() in (".csv", ".tsv")
        else:
            fits = source.opens_with(file, _BOX_ROW)
        if fits:
            tables.append(file)
    return tables


def _box_columns(header: Header) -> tuple[str, ...]:
    """The four columns of a box; or none, for a table of whole images' classes."""
    keys = [title_key(title) for title in header.titles]
    for place in header.columns.values():
        if keys.count(keys[place]) > 1:
            raise DataError(f"two columns are called {header.titles[place]!r}; rename one")
    for roles in [*_CORNERS, *_SIDED]:
        if header.columns.keys() >= set(roles):
            return roles
    if header.columns.keys() & BOX_COLUMNS or any("box" in key for key in keys):
        raise DataError(
            f"cannot tell the box from the columns {', '.join(header.titles)}; "
            "give it four, called xmin, ymin, xmax and ymax"
        )
    return ()


def _body(header: Header, text: str) -> dict[int, Row]:
    """Each row's cells by role, by line number."""
    body = {}
    for line, cells in rows(text, header.delimiter):
        if line > header.line and cells != header.titles:
            if any(cells[len(header.titles) :]):
                raise DataError(
                    f"line {line} has more cells than the header; if it has decimal commas, "
                    "save the table with semicolons or with decimal points"
                )
            cells += [""] * len(header.titles)
            body[line] = {role: from_cell(cells[at]) for role, at in header.columns.items()}
    return body


def _read_table(found: Collector, file: Path, text: str) -> None:
    header = find_header(text)
    if header is None:
        raise DataError(
            "found no header with known titles, so the columns could be in any order; begin with "
            "filename,class,xmin,ymin,xmax,ymax"
        )
    roles, body = _box_columns(header), _body(header, text)
    if "class" not in header.columns:
        spare = [t for at, t in enumerate(header.titles) if t and at not in header.columns.values()]
        if spare:
            found.problem(file, f"no column is called class; not read: {', '.join(spare)}")
    sides = next(
        (p for p in [("imagewidth", "imageheight"), ("width", "height")] if p[0] in header.columns),
        (),
    )
    sides = sides if header.columns.keys() >= set(sides) and not set(sides) & set(roles) else ()
    cells = (row[role] for row in body.values() for role in (*roles, *sides))
    read = number_reader(cells, header.delimiter)
    boxes = {
        line: _numbers(header, line, row, roles, read)
        for line, row in body.items()
        if any(row[role].lower() not in _NO_VALUE for role in roles)
    }
    fractions = bool(boxes) and 0 < np.abs(list(boxes.values())).max() <= 1.5
    for line, row in body.items():
        path = found.locate(file, row["file"])
        if not row["file"] and line in boxes:
            raise DataError(f"line {line} has a box but no image; fill in its file name")
        # Such as a row of units, or of totals.
        remark = line not in boxes or row.get("class") == ""
        if remark and not is_image(path) and not os.path.isfile(path):
            found.problem(file, f"line {line} names no image; left out")
            continue
        stated = all(row[side].lower() not in _NO_VALUE for side in sides) and sides
        size = stated_size(*_numbers(header, line, row, sides, read)) if stated else None
        if fractions and size is None:
            size = found.size_of(Path(path))
        name, splits = row.get("class", ""), _splits(row.get("split", ""))
        tag = name if not roles and name.lower() not in ("", BACKGROUND_NAME) else None
        if not roles and not name:
            found.unlabelled([path])
            continue
        image = found.image(path, splits or [found.source.file_split(file)], size, tag=tag)
        if line in boxes:
            corners = _corners(boxes[line], roles) * np.tile(
                size if fractions and size else (1, 1), 2
            )
            flags = is_set(row.get("ignored")), is_set(row.get("crowd"))
            found.box(file, image, name, corners.tolist(), *flags)


def _numbers(
    header: Header, line: int, row: Row, roles: tuple[str, ...], read: Callable[[str], float]
) -> list[float]:
    values = []
    for role in roles:
        try:
            values.append(min(max(read(row[role]), -1e18), 1e18))
        except DataError as error:
            title = header.titles[header.columns[role]]
            raise DataError(f"line {line}, column {title}: {error}") from None
    return values


def _corners(values: list[float], roles: tuple[str, ...]) -> np.ndarray:
    if roles in _CORNERS:
        return np.array(values)
    x, y, width, height = values
    if roles[0] == "cx":
        x, y = x - width / 2, y - height / 2
    return np.array([x, y, x + width, y + height])


def _splits(cell: str) -> list[str]:
    names = filter(None, re.split(r"\s*\+\s*", cell))
    return [(says_only_split(name) and split_word(name)) or name for name in names]
