"""What a comparison found: the contents of results.json, and results.csv.

A field may be added with a default at any time. Anything else needs a new `FORMAT_VERSION`, and a
step in `load_results` that brings the older files up to it.
"""

import csv
import io
import json
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from shapeyard.data.spreadsheet import as_cell
from shapeyard.errors import ShapeyardError
from shapeyard.files import atomic_write
from shapeyard.metrics.catalogue import METRICS

FORMAT = "shapeyard-results"
FORMAT_VERSION = 1
COSTS = ("train_seconds", "milliseconds_per_image", "peak_memory_mb", "model_mb")

Status = Literal["ok", "skipped", "failed"]
Box = tuple[float, float, float, float]


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Spread(Record):
    """The mean over runs, and their standard deviation if there are several."""

    mean: float
    spread: float | None = None


class Interval(Record):
    """An estimate and its 95% bootstrap interval."""

    mean: float
    low: float
    high: float

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


class Mistake(Record):
    """A miss or a false alarm. `box` is None when a whole image was misjudged, and `score` when
    nothing was found. `thumbnail` is a JPEG in base64."""

    file: str
    truth: str
    predicted: str
    score: float | None = None
    box: Box | None = None
    thumbnail: str | None = None


class Run(Record):
    """One training and its test. `alongside` is how many other runs could share the machine."""

    dataset: str
    pipeline: str
    seed: int
    fold: int
    status: Status
    reason: str | None = None
    traceback: str | None = None
    cached: bool = False
    train_images: int = 0
    test_images: int = 0
    metrics: dict[str, float | None] = {}
    train_seconds: float | None = None
    milliseconds_per_image: float | None = None
    peak_memory_mb: float | None = None
    model_mb: float | None = None
    features_extracted: int = 0
    features_reused: int = 0
    machine: str | None = None
    alongside: int = 0


class Summary(Record):
    """One pipeline on one data set, over all its runs.

    `score` is the ranking metric, and `difference` is that minus the leader's. `curves` holds each
    curve's x and y values. `confusion` is true by predicted class, the background last.
    """

    dataset: str
    pipeline: str
    status: Status
    reason: str | None = None
    runs: int = 0
    task: str | None = None
    cropped: bool = False
    rank: int | None = None
    score: Interval | None = None
    difference: Interval | None = None
    metrics: dict[str, Spread] = {}
    per_class: dict[str, dict[str, Spread]] = {}
    costs: dict[str, Spread] = {}
    curves: dict[str, tuple[list[float], list[float]]] = {}
    confusion: list[list[int]] = []
    misses: list[Mistake] = []
    false_alarms: list[Mistake] = []


class DatasetRecord(Record):
    """`fingerprint` covers every image's bytes and annotations. `metric` ranks the pipelines."""

    name: str
    source: str
    fingerprint: str
    protocol: str
    classes: list[str]
    images: int
    train_images: int
    test_images: int
    metric: str | None = None
    notes: list[str] = []
    unreadable: list[str] = []
    complete: bool = True


class PipelineRecord(Record):
    """`config` is resolved, and `code` hashes the source behind it. Skipped ones have neither."""

    name: str
    config: dict[str, Any] | None = None
    code: str | None = None


class Results(Record):
    """`summaries` are in order of data set, then of rank."""

    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    title: str
    created: str
    versions: dict[str, str]
    seeds: list[int]
    datasets: list[DatasetRecord]
    pipelines: list[PipelineRecord]
    summaries: list[Summary]
    runs: list[Run]

    @property
    def ok(self) -> bool:
        """Whether no run failed and every test image was read."""
        failed = any(summary.status == "failed" for summary in self.summaries)
        return not failed and all(dataset.complete for dataset in self.datasets)

    def on(self, dataset: str) -> list[Summary]:
        """One data set's summaries, the leader first."""
        return [summary for summary in self.summaries if summary.dataset == dataset]

    def summary(self, pipeline: str, dataset: str | None = None) -> Summary:
        """One pipeline's summary, on the named data set or else the first."""
        return {s.pipeline: s for s in self.on(dataset or self.datasets[0].name)}[pipeline]

    def save(self, path: str | PathLike[str]) -> None:
        with atomic_write(Path(path)) as file:
            file.write(json.dumps(self.model_dump(), indent=1, allow_nan=False).encode())

    def save_csv(self, path: str | PathLike[str]) -> None:
        """A row for each data set and pipeline."""
        rows = [self._row(summary) for summary in self.summaries]
        text = io.StringIO()
        writer = csv.DictWriter(text, list(rows[0]))
        writer.writeheader()
        writer.writerows({key: as_cell(value) for key, value in row.items()} for row in rows)
        with atomic_write(Path(path)) as file:
            file.write(text.getvalue().encode("utf-8-sig", "replace"))

    def _row(self, summary: Summary) -> dict[str, Any]:
        dataset = next(record for record in self.datasets if record.name == summary.dataset)
        row = summary.model_dump(include={"dataset", "pipeline", "status", "runs", "rank"})
        row |= {"complete": dataset.complete, "ranked_by": dataset.metric}
        for suffix, field in (("", "mean"), ("_low", "low"), ("_high", "high")):
            row[f"difference{suffix}"] = getattr(summary.difference, field, None)
        used = [name for name in METRICS if any(name in s.metrics for s in self.summaries)]
        for name in (*used, *COSTS):
            value = (summary.metrics | summary.costs).get(name)
            row |= {name: value and value.mean, f"{name}_spread": value and value.spread}
        return row | {"fingerprint": dataset.fingerprint, "reason": summary.reason}


def load_results(path: str | PathLike[str]) -> Results:
    """Open a results.json, or the folder that holds one, from this release or an earlier one."""
    file = Path(path) / "results.json" if Path(path).is_dir() else Path(path)
    try:
        content = json.loads(file.read_bytes())
    except OSError as error:
        raise ShapeyardError(f"{file}: cannot be read: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise ShapeyardError(f"{file}: not valid JSON: {error}") from error
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise ShapeyardError(f"{file}: not the results of `shapeyard compare`")
    if content.get("format_version") not in range(1, FORMAT_VERSION + 1):
        raise ShapeyardError(
            f"{file}: has format version {content.get('format_version')}, and this release reads "
            f"up to {FORMAT_VERSION}; upgrade shapeyard"
        )
    try:
        return Results.model_validate(content)
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"]))
        raise ShapeyardError(f"{file}: damaged at {where}: {fault['msg']}") from error
