"""Writing outputs so that an interruption never leaves half a file."""

import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from shapeyard.errors import ShapeyardError


def check_writable(path: Path) -> None:
    """Fail now, before any long work, if the file `path` could not be written afterwards."""
    if path.is_dir():
        raise ShapeyardError(f"{path}: is a folder; give a file name")
    if not path.parent.is_dir():
        raise ShapeyardError(f"{path}: the folder {path.parent} does not exist")
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise ShapeyardError(f"{path}: cannot be written: {error.strerror}") from error


def make_folder(path: Path) -> None:
    """Create an output folder if need be, and check that it takes files."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError as error:
        raise ShapeyardError(f"{path}: cannot be used as a folder: {error.strerror}") from error


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` only if the block finishes."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise ShapeyardError(f"{path}: cannot be written: {error.strerror or error}") from error
    finally:
        partial.unlink(missing_ok=True)
