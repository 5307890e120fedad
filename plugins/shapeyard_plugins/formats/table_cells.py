"""A spreadsheet's export as rows of text: finding its header, and reading its numbers."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from unicodedata import normalize

from shapeyard.errors import DataError

TITLE_ROWS = 50
DELIMITERS = ",;\t|"

# The names that each column goes by, best first, without case, spaces or punctuation.
_ALIASES = {
    "file": "filename imagepath filepath imagefile imagefilename imagename imgname imgpath file "
    "image img path fname photo picture frame imageid",
    "class": "class classname label labelname category categoryname object objectname type "
    "species name labels classid categoryid",
    "split": "split splits subset set",
    "ignored": "difficult ignore ignored",
    "crowd": "iscrowd crowd isgroupof",
    "score": "score",
    "imagewidth": "imagewidth imgwidth",
    "imageheight": "imageheight imgheight",
    "xmin": "xmin minx left",
    "ymin": "ymin miny top",
    "xmax": "xmax maxx right",
    "ymax": "ymax maxy bottom",
    "cx": "cx xc xcenter centerx xcentre centrex",
    "cy": "cy yc ycenter centery ycentre centrey",
    "boxwidth": "bboxwidth boxwidth bboxw boxw w",
    "boxheight": "bboxheight boxheight bboxh boxh h",
    "x": "x bboxx boxx",
    "y": "y bboxy boxy",
} | {name: name for name in ("x0", "y0", "x1", "y1", "x2", "y2", "width", "height")}
_CLASS_WORDS = re.compile("class|label|type|category|species")
BOX_COLUMNS = frozenset(_ALIASES) - {"file", "class", "split", "ignored", "crowd", "score"}
BOX_COLUMNS -= {"imagewidth", "imageheight", "width", "height"}

_SPACES = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d?[.,]\d{3}")


@dataclass(frozen=True)
class Header:
    """`columns` gives each known column's place among `titles`, which stand on line `line`."""

    delimiter: str
    line: int
    titles: list[str]
    columns: dict[str, int]


def rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything, with their line numbers."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise DataError(f"line {reader.line_num}: not valid CSV: {error}") from None


def find_header(text: str) -> Header | None:
    """The first row that names a column of images, and one of classes or coordinates."""
    for delimiter in DELIMITERS:
        try:
            for line, cells in islice(rows(text, delimiter), TITLE_ROWS):
                columns = _columns(cells)
                if "file" in columns and ("class" in columns or columns.keys() & BOX_COLUMNS):
                    return Header(delimiter, line, cells, columns)
        except DataError:
            continue
    return None


def title_key(title: str) -> str:
    return re.sub(r"[(\[].{0,20}[)\]]$|[\W_]", "", title.lower())


def _columns(titles: list[str]) -> dict[str, int]:
    keys = [title_key(title) for title in titles]
    columns = {}
    for role, aliases in _ALIASES.items():
        if key := next((alias for alias in aliases.split() if alias in keys), None):
            columns[role] = keys.index(key)
    spare = [place for place in range(len(keys)) if place not in columns.values()]
    likely = [place for place in spare if _CLASS_WORDS.search(keys[place])]
    if len(likely) == 1 and ("class" not in columns or keys[columns["class"]] == "name"):
        columns["class"] = likely[0]
    return columns


def number_reader(cells: Iterable[str], delimiter: str) -> Callable[[str], float]:
    """A reader for these cells, which takes its decimal mark from those that can mean one thing."""
    marks = {
        max(",.", key=cell.rfind)
        for cell in cells
        if ("," in cell or "." in cell) and not _GROUPED.fullmatch(cell)
    }
    proven = len(marks) == 1
    decimal = marks.pop() if proven else "." if delimiter == "," else None

    def read(cell: str) -> float:
        if cell.isascii() and cell.isdigit():
            return float(cell)
        text = _SPACES.sub("", normalize("NFKC", cell).replace("\u2212", "-"))
        if "," in text and "." in text:
            text = text.replace(min(",.", key=text.rfind), "")
        elif _GROUPED.fullmatch(text) and (decimal is None or decimal not in text):
            whole = re.sub("[.,]", "", text)
            if not proven:
                raise DataError(
                    f"{cell} could be {text.replace(',', '.')} or {whole}; "
                    "save the numbers without separators of thousands, and with a decimal point"
                )
            text = whole
        if not _NUMBER.fullmatch(text := text.replace(",", ".")):
            raise DataError(f"{cell!r:.60} is not a number" if cell else "it is empty")
        return float(text)

    return read
