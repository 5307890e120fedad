"""The file or folder that a user named, listed once for all the readers."""

import os
import re
import unicodedata
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from shapeyard.data.splits import says_only_split, split_word
from shapeyard.errors import DataError

MAX_BYTES = 2_000_000_000
MAX_FILES = 5_000_000
MAX_DEPTH = 32
PEEK_BYTES = 32_768
IGNORE_FILE = ".shapeyardignore"

# HEIC cannot be decoded. It is listed so that such photographs are reported, not overlooked.
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp", ".gif"),
    *(".pgm", ".ppm", ".pbm", ".pnm", ".avif", ".jp2", ".heic", ".heif"),
)
IMAGE_FOLDERS = frozenset({"images", "image", "img", "imgs", "jpegimages", "pngimages", "rgb"})
_LITTER = frozenset({"__macosx", "thumbs.db", "desktop.ini", "@eadir", "__pycache__"})


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def folded(name: str) -> str:
    """A file name as macOS compares them: without case, and however accents are coded."""
    return unicodedata.normalize("NFC", name).casefold()


def read_bytes(path: Path) -> bytes:
    """An annotation file's content."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise DataError(f"{path}: larger than {MAX_BYTES:,} bytes, the limit for annotations")
        return path.read_bytes()
    except OSError as error:
        raise DataError(f"{path}: cannot be read: {error.strerror}") from error


def read_text(path: Path) -> str:
    """A UTF-8 file's text, without any byte-order mark."""
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DataError(f"{path}: line {line}: not UTF-8 text; save the file as UTF-8") from None


class Source:
    """`path` is what the user named, made absolute. `root` is that folder, or that file's folder.

    Listings are sorted, and leave out hidden files and the litter of file managers. A folder
    below the root that holds an `IGNORE_FILE` is passed over.
    """

    def __init__(self, path: str | Path) -> None:
        self.given = str(path)
        self.path = Path(os.path.abspath(os.path.expanduser(path)))
        self.is_file = os.path.isfile(self.path)
        if not self.is_file and not os.path.isdir(self.path):
            raise DataError(f"{path}: there is no such file or folder")
        self.root = self.path.parent if self.is_file else self.path
        self.unlisted: dict[str, str] = {}
        self._listings: dict[str, tuple[list[str], list[str]]] = {}
        self._splits: dict[str, str | None] = {}

    def listing(self, folder: str | Path) -> tuple[list[str], list[str]]:
        """The names of a folder's files, and of its folders. Both are empty if there is none."""
        folder = str(folder)
        if folder not in self._listings:
            files: list[str] = []
            folders: list[str] = []
            try:
                with os.scandir(folder) as entries:
                    for entry in entries:
                        name = entry.name
                        if name.startswith((".", "~$")) or name.lower() in _LITTER:
                            continue
                        if entry.is_file(follow_symlinks=False):
                            files.append(name)
                        elif os.path.isdir(entry):
                            folders.append(name)
                        elif os.path.isfile(entry) or not os.path.exists(entry):
                            files.append(name)  # A broken link is a missing file; a pipe is none.
            except PermissionError as error:
                self.unlisted[folder] = error.strerror or ""
            except (OSError, ValueError):
                pass
            self._listings[folder] = sorted(files), sorted(folders)
        return self._listings[folder]

    def walk(self, top: str | Path, depth: int | None = None) -> Iterator[tuple[str, list[str]]]:
        """Each folder from `top` down, at most `depth` levels, with its files. Follows links."""
        pending: list[tuple[str, tuple[str, ...]]] = [(str(top), ())]
        count = 0
        while pending:
            folder, above = pending.pop()
            real = os.path.realpath(folder)
            if real in above or (above and os.path.exists(os.path.join(folder, IGNORE_FILE))):
                continue
            files, folders = self.listing(folder)
            count += len(files) + len(folders)
            if count > MAX_FILES:
                raise DataError(f"{top}: holds more than {MAX_FILES:,} files, the limit")
            if len(above) > MAX_DEPTH:
                raise DataError(f"{top}: folders are nested more than {MAX_DEPTH} deep, the limit")
            yield folder, files
            if depth is None or len(above) < depth:
                pending += [(os.path.join(folder, sub), (*above, real)) for sub in folders[::-1]]

    @cached_property
    def _tree(self) -> list[tuple[str, list[str]]]:
        return list(self.walk(self.root))

    def files(self, *suffixes: str) -> list[Path]:
        """The files with these lower-case endings; or the one file named, whatever its ending."""
        if self.is_file:
            return [self.path]
        return [
            Path(folder, name)
            for folder, names in self._tree
            for name in names
            if name.lower().endswith(suffixes)
        ]

    def matching(self, pattern: bytes, *suffixes: str) -> Iterator[Path]:
        """Those of `files` whose opening bytes hold the regular expression."""
        return (path for path in self.files(*suffixes) if self.opens_with(path, pattern))

    def companions(self, pattern: bytes, suffix: str) -> list[Path]:
        """For formats with a file for each image: those `matching`, and those that are named after
        an image in a folder with a match, so that a damaged one is reported."""
        if self.is_file:
            return [self.path]
        matched = set(self.matching(pattern, suffix))
        folders = {path.parent for path in matched}
        stems = {folded(path.stem) for path in self.images}
        return [
            path
            for path in self.files(suffix)
            if path in matched or (path.parent in folders and folded(path.stem) in stems)
        ]

    def opens_with(self, path: Path, pattern: bytes) -> bool:
        return re.search(pattern, self.head(path)) is not None

    def head(self, path: Path) -> bytes:
        """A file's opening bytes, for telling its format. Zero bytes, as in UTF-16, are dropped."""
        try:
            with path.open("rb") as file:
                return file.read(PEEK_BYTES).replace(b"\0", b"")
        except OSError:
            return b""

    @cached_property
    def images(self) -> list[Path]:
        """The images in the folder; or the one file named, if it is an image."""
        return [path for path in self.files(*IMAGE_SUFFIXES) if is_image(path.name)]

    def name(self, path: str | Path) -> str:
        """A path as messages show it: from the root, with forward slashes."""
        return os.path.relpath(path, self.root).replace(os.sep, "/")

    def folder_split(self, folder: str | Path) -> str | None:
        """The split that a folder is in, by its name or one above it. The root's does not count."""
        folder = str(folder)
        if folder not in self._splits:
            inside = folder.startswith(os.path.join(self.root, "")) and folder != str(self.root)
            parent, name = os.path.split(folder)
            self._splits[folder] = (
                (self.folder_split(parent) or self._own_split(parent, name)) if inside else None
            )
        return self._splits[folder]

    def _own_split(self, parent: str, name: str) -> str | None:
        split = split_word(name)
        if split is None:
            return None
        others = {split_word(other) for other in self.listing(parent)[1] if other != name}
        if others - {None, split}:
            return split
        # Beside `bus` and `car`, `train` is a vehicle.
        return split if says_only_split(name) and (split != "train" or not others) else None

    def file_split(self, path: Path) -> str | None:
        """The split of a file that annotates many images. A file named by itself has none."""
        if self.is_file:
            return None
        return split_word(path.stem) or self.folder_split(path.parent)
