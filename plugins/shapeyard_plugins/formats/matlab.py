"""One small array from a MATLAB 5 file. SciPy's reader can crash the process on a damaged one."""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from shapeyard.data.source import read_bytes
from shapeyard.errors import DataError

MAX_VARIABLE_BYTES = 1_000_000

_HEADER_BYTES, _MATRIX, _COMPRESSED = 128, 14, 15
_NUMBER_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8"}


def read_numbers(path: Path, name: str) -> list[float]:
    """The values of the numeric variable `name`, in column order."""
    content = read_bytes(path)
    order = "<" if content[_HEADER_BYTES - 2 : _HEADER_BYTES] == b"IM" else ">"
    try:
        for kind, body in _elements(content[_HEADER_BYTES:], order):
            if kind == _COMPRESSED:
                inflated = zlib.decompressobj().decompress(body, MAX_VARIABLE_BYTES)
                kind, body = next(_elements(inflated, order), (0, b""))
            if kind == _MATRIX:
                _flags, _shape, (_, own_name), (number_type, values), *_ = _elements(body, order)
                if own_name == name.encode():
                    return list(
                        map(float, np.frombuffer(values, order + _NUMBER_TYPES[number_type]))
                    )
    except (zlib.error, ValueError, KeyError):
        pass
    raise DataError(f"{path}: not a MATLAB 5 file with numbers in {name}")


def _elements(content: bytes, order: str) -> Iterator[tuple[int, bytes]]:
    """The type and the bytes of each data element."""
    place = 0
    while place + 8 <= len(content):
        kind, size = struct.unpack_from(f"{order}II", content, place)
        if kind >> 16:  # Up to four bytes are packed in with their tag.
            yield kind & 0xFFFF, content[place + 4 : place + 4 + min(kind >> 16, 4)]
            place += 8
        else:
            yield kind, content[place + 8 : place + 8 + size]
            place += 8 + size + (0 if kind == _COMPRESSED else -size % 8)
