"""Doing one run in this process, on one thread: warm up, train, test and measure."""

import tempfile
import traceback
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from shapeyard.answers import Answer
from shapeyard.comparison.cache import Cache, key_of
from shapeyard.comparison.jobs import Job, decode_dataset, failure, file_hash
from shapeyard.comparison.measuring import Clock, TimedFeatureCache, peak_memory
from shapeyard.comparison.packets import Packet
from shapeyard.comparison.versions import Code, machine
from shapeyard.config import PipelineConfig, resolve_pipeline
from shapeyard.context import Context, Reporter, single_threaded_libraries
from shapeyard.data.dataset import Dataset, Sample
from shapeyard.errors import DataError, ShapeyardError
from shapeyard.evaluation import judge, scorable
from shapeyard.examples import FOLDS
from shapeyard.model import Model
from shapeyard.registry import load_plugin
from shapeyard.training import train

WARM_UP_CLASSES = 3


@dataclass(frozen=True, eq=False)
class _Decoded(Sample):
    """A sample whose image is already in memory, so that decoding is not timed."""

    pixels: Any = None

    def read(self) -> np.ndarray:
        return self.pixels


class Runner:
    """Does one job after another, remembering what is already warm."""

    def __init__(self) -> None:
        self.code, self.clock = Code(), Clock()
        self._warm: set[str] = set()

    def run(self, job: Job, reporter: Reporter) -> Packet:
        """The run's result. Whatever goes wrong is recorded in it, and not raised."""
        try:
            with single_threaded_libraries():
                return self._run(job, reporter)
        except ShapeyardError as error:
            return failure(str(error))
        except Exception as error:
            return failure(f"{type(error).__name__}: {error}", traceback.format_exc())

    def _run(self, job: Job, reporter: Reporter) -> Packet:
        for plugin in job.plugins:
            load_plugin(plugin)
        config = resolve_pipeline(job.config)
        code = self.code.version(choice.entry for choice in config.choices()).source
        if job.remote and code != job.code:
            raise ShapeyardError("the worker has another version of shapeyard or of a plugin")
        _check_files(job)
        training, test = decode_dataset(job.train), decode_dataset(job.test)
        self._warm_up(config, training, self._features(job, config))
        features = self._features(job, config)
        with peak_memory() as peak:
            start = self.clock.now()
            model = train(config, training, (), job.seed, 1, reporter, features)
            train_seconds = self.clock.now() - start
            test = scorable(model, test)
            answers, seconds = self._predict(model, test, features, reporter)
        evaluation = judge(test, answers, model.classes, model.task, model.threshold)
        saved = _saved(model)
        header = {
            "status": "ok",
            "code": code,
            "machine": machine(),
            "task": evaluation.task,
            "cropped": model.crops,
            "classes": model.classes,
            "threshold": float(model.threshold),
            "metrics": evaluation.metrics,
            "per_class": evaluation.per_class,
            "train_seconds": train_seconds,
            "milliseconds_per_image": 1e3 * float(np.mean(seconds)) if seconds else None,
            "peak_memory_mb": peak.bytes / 1e6,
            "model_mb": len(saved) / 1e6,
            "features_extracted": features.extracted if features else 0,
            "features_reused": features.reused if features else 0,
        }
        kept = {"model": np.frombuffer(saved, np.uint8)} if job.keep_model else {}
        return Packet(header, asdict(evaluation.outcomes) | kept)

    def _features(self, job: Job, config: PipelineConfig) -> TimedFeatureCache | None:
        if not job.cache_gigabytes:
            return None
        entries = [choice.entry for choice in config.choices()]
        own = {entry.load(): self.code.version([entry]) for entry in entries}
        whole = self.code.version(entries)
        folder = Path(job.cache_folder) if job.cache_folder else None
        cache = Cache(folder, job.cache_gigabytes)
        return TimedFeatureCache(cache, self.clock, lambda kind: own.get(kind, whole))

    def _warm_up(
        self, config: PipelineConfig, training: Dataset, features: TimedFeatureCache | None
    ) -> None:
        """Train and predict on a few images, so that imports and first calls are not timed."""
        key = key_of(config.to_dict())
        if key in self._warm:
            return
        self._warm.add(key)
        taken: Counter[int] = Counter()
        few = []
        for sample in training.samples:
            room = sample.label in taken or len(taken) < WARM_UP_CLASSES
            if sample.fault is None and room and taken[sample.label] < FOLDS:
                taken[sample.label] += 1
                few.append(sample)
        # So few images may be too few. A real fault will show again in the run itself.
        with suppress(Exception):
            model = train(config, replace(training, samples=few), jobs=1, cache=features)
            list(model.predict_samples(few[:2], Context(cache=features), -np.inf))

    def _predict(
        self, model: Model, test: Dataset, features: TimedFeatureCache | None, reporter: Reporter
    ) -> tuple[list[Answer | DataError], list[float]]:
        """Each sample's answer, and the seconds from pixels to answer of those that were read."""
        context, seconds = Context(model.seed, cache=features), []

        def answer(sample: Sample) -> Answer | DataError:
            try:
                values = {field.name: getattr(sample, field.name) for field in fields(sample)}
                decoded = _Decoded(**values, pixels=sample.read())
            except DataError as error:
                if sample.fault is None:
                    raise  # It was readable when the comparison began.
                return error
            start = self.clock.now()
            (result,) = model.predict_samples([decoded], context, -np.inf)
            seconds.append(self.clock.now() - start)
            return result

        return Context(reporter=reporter).map(answer, test.samples, "Testing"), seconds


def _check_files(job: Job) -> None:
    for item in (*job.train["samples"], *job.test["samples"]):
        found = file_hash(Path(item["path"]))
        if found != item["file_hash"]:
            cause = "cannot be read" if found is None else "is not as it was at the start"
            raise DataError(f"{item['path']}: {cause}, as the worker sees it")


def _saved(model: Model) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder) / "model")
        return (Path(folder) / "model").read_bytes()
