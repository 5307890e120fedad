"""The model file: an uncompressed zip of `manifest.json` and `KEY.PATH/NAME.npy` arrays."""

import json
import math
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.lib import format as npy
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from shapeyard.context import Arrays
from shapeyard.errors import ModelError
from shapeyard.files import atomic_write

FORMAT = "shapeyard-model"
FORMAT_VERSION = 1
MANIFEST = "manifest.json"
PLAIN_KINDS = "biuf"


class Provider(BaseModel):
    model_config = ConfigDict(defer_build=True)

    kind: str
    name: str
    package: str
    version: str


class Manifest(BaseModel):
    model_config = ConfigDict(defer_build=True)

    format: Literal["shapeyard-model"] = "shapeyard-model"
    format_version: Literal[1] = 1
    shapeyard: str
    config: dict[str, Any]
    components: list[Provider]
    classes: list[str] = Field(min_length=1)
    category_ids: dict[str, int | str]
    zoom: float = Field(gt=0, le=1)
    seed: int = Field(ge=0)
    trained_on: list[str]


def write(path: Path, manifest: Manifest, arrays: Mapping[str, Arrays]) -> None:
    """Write `arrays[component][name]`. The same model always gives the same bytes."""
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        # A bare ZipInfo carries a fixed date.
        archive.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest.model_dump(), indent=1))
        for key, named in sorted(arrays.items()):
            for name, array in sorted(named.items()):
                if np.asarray(array).dtype.kind not in PLAIN_KINDS:
                    raise ModelError(f"{key}: the array {name!r} must hold numbers or booleans")
                member = zipfile.ZipInfo(f"{key}/{name}.npy")
                with archive.open(member, "w", force_zip64=True) as stream:
                    npy.write_array(stream, np.asarray(array), (1, 0), allow_pickle=False)


def read(path: Path) -> tuple[Manifest, dict[str, Arrays]]:
    """The manifest and each component's arrays. Never takes more memory than the file's size."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if MANIFEST not in archive.namelist():
                raise ModelError(f"{path}: not a shapeyard model: it holds no {MANIFEST}")
            packed = any(member.compress_type != zipfile.ZIP_STORED for member in members)
            if packed or sum(member.file_size for member in members) > path.stat().st_size:
                raise ModelError(f"{path}: not a shapeyard model: its contents are compressed")
            manifest = _read_manifest(archive.read(MANIFEST), path)
            arrays: dict[str, Arrays] = {}
            for member in members:
                if member.filename != MANIFEST:
                    key, _, name = member.filename.removesuffix(".npy").partition("/")
                    arrays.setdefault(key, {})[name] = _read_array(archive, member)
            return manifest, arrays
    except ModelError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise ModelError(f"{path}: cannot be read: {error.strerror}") from error
    except Exception as error:  # zipfile and numpy raise a dozen unrelated types on damage
        raise ModelError(f"{path}: damaged, or not a shapeyard model: {error}") from error


def _read_manifest(content: bytes, path: Path) -> Manifest:
    raw = json.loads(content)
    if not isinstance(raw, dict) or raw.get("format") != FORMAT:
        raise ModelError(f"{path}: not a shapeyard model: its manifest is of another kind")
    version = raw.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ModelError(
            f"{path}: written by a newer shapeyard ({raw.get('shapeyard')}) in format {version}; "
            f"this one reads format {FORMAT_VERSION}. Upgrade shapeyard to open it"
        )
    try:
        return Manifest.model_validate(raw)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"]))
        raise ModelError(f"{path}: damaged manifest: {key}: {fault['msg']}") from error


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    with archive.open(member) as stream:
        npy.read_magic(stream)
        shape, _, dtype = npy.read_array_header_1_0(stream)
        size = math.prod(shape) * dtype.itemsize
        if dtype.kind not in PLAIN_KINDS or size != member.file_size - stream.tell():
            raise ValueError(f"{member.filename} is not a plain array of its stated shape")
        stream.seek(0)
        return npy.read_array(stream, allow_pickle=False)
