"""One run, as plain data that can be sent to another process or machine."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from shapeyard.comparison.packets import Packet
from shapeyard.data.dataset import Dataset, Sample
from shapeyard.metrics.outcomes import ClassOutcomes, DetectionOutcomes

_ARRAYS = {"boxes": float, "labels": np.int64, "ignored": bool, "crowd": bool}


def file_hash(path: Path) -> str | None:
    """None if the file cannot be read."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except (OSError, ValueError):
        return None


def annotation(sample: Sample) -> dict[str, Any]:
    """All about a sample that can change a result, apart from its pixels."""
    arrays = {name: getattr(sample, name).tolist() for name in _ARRAYS}
    return {**arrays, "tag": int(sample.tag), "region": sample.region}


def encode_dataset(dataset: Dataset, hashes: dict[Path, str | None]) -> dict[str, Any]:
    samples = [
        {
            "path": str(sample.path.absolute()),
            "file_hash": hashes[sample.path],
            **{key: getattr(sample, key) for key in ("name", "size", "fault", "digest")},
            **annotation(sample),
        }
        for sample in dataset.samples
    ]
    names = {"source": dataset.source, "category_ids": dict(dataset.category_ids)}
    return {"samples": samples, "classes": dataset.classes, **names}


def _decode_sample(item: dict[str, Any]) -> Sample:
    values = {key: value for key, value in item.items() if key != "file_hash"}
    values |= {name: np.array(item[name], dtype) for name, dtype in _ARRAYS.items()}
    values |= {key: item[key] and tuple(item[key]) for key in ("size", "region")}
    values |= {"path": Path(item["path"]), "boxes": values["boxes"].reshape(-1, 4)}
    return Sample(**values)


def decode_dataset(encoded: dict[str, Any]) -> Dataset:
    samples = [_decode_sample(item) for item in encoded["samples"]]
    return Dataset(samples, tuple(encoded["classes"]), encoded["source"], encoded["category_ids"])


@dataclass(frozen=True)
class Job:
    """`train` and `test` are encoded data sets. `code` is the hash of the source that the run
    expects to find, and `plugins` the local plugin files. With no `cache_folder`, a worker uses
    its own default."""

    name: str
    config: dict[str, Any]
    seed: int
    train: dict[str, Any]
    test: dict[str, Any]
    code: str
    plugins: Sequence[str]
    cache_folder: str | None
    cache_gigabytes: float
    keep_model: bool
    remote: bool

    def to_packet(self) -> Packet:
        return Packet(vars(self))


def failure(reason: str, traceback: str | None = None) -> Packet:
    return Packet({"status": "failed", "reason": reason, "traceback": traceback})


def outcomes_in(result: Packet) -> ClassOutcomes | DetectionOutcomes:
    kind = DetectionOutcomes if result.header["task"] == "detection" else ClassOutcomes
    return kind(**{field.name: result.arrays[field.name] for field in fields(kind)})
