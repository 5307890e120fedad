"""What the formats share: JSON and XML within limits, and numbers with clear errors."""

import codecs
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from pydantic_core import from_json

from shapeyard.data.source import read_bytes
from shapeyard.errors import DataError

MAX_XML_DEPTH = 100


def read_json(path: Path) -> Any:
    """Pydantic's parser is quicker than the standard one, and stops at 200 levels of nesting."""
    try:
        return from_json(read_bytes(path).removeprefix(codecs.BOM_UTF8), cache_strings="keys")
    except ValueError as error:
        raise DataError(f"{path}: not valid UTF-8 JSON: {error}") from None


def read_xml(path: Path) -> Element:
    """The root element, with lower-case tags and no namespace prefixes."""
    builder, parser, depth = TreeBuilder(), expat.ParserCreate(), 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > MAX_XML_DEPTH:
            raise DataError(f"{path}: nested more than {MAX_XML_DEPTH} levels deep, the limit")
        builder.start(tag.rpartition(":")[2].lower(), attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag.rpartition(":")[2].lower())

    def refuse_entity(name: str, *_: object) -> None:
        raise DataError(f"{path}: declares the XML entity {name!r}; entities are not expanded")

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, refuse_entity
    try:
        parser.Parse(read_bytes(path).lstrip(), True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise DataError(f"{path}: not valid XML: {error}") from None
    return builder.close()


def number(value: Any, what: str) -> float:
    """`what` names the value in the error."""
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        found = "missing" if value is None else f"{value!r:.60}, not a number"
        raise DataError(f"{what} is {found}") from None


def stated_size(width: Any, height: Any) -> tuple[int, int] | None:
    """An annotation's image size, unless it is absent or a stand-in such as 0x0."""
    try:
        whole = type(width) is type(height) is int
        size = (width, height) if whole else (int(float(width)), int(float(height)))
    except (TypeError, ValueError, OverflowError):
        return None
    return size if 1 < size[0] < 2**31 and 1 < size[1] < 2**31 else None


def is_set(flag: Any) -> bool:
    """Whether a flag such as `difficult` is on, as a number or in words."""
    return bool(flag) and str(flag).strip().lower() in ("1", "1.0", "true", "yes")


def bounds(coordinates: Sequence[float]) -> tuple[float, float, float, float]:
    """The box around x, y, x, y, ..."""
    across, down = coordinates[::2], coordinates[1::2]
    return min(across), min(down), max(across), max(down)


def plain(value: float) -> float | int:
    """A coordinate to write: whole if it is whole, else to a thousandth of a pixel."""
    rounded = round(value, 3)
    return int(rounded) if rounded == int(rounded) else rounded
