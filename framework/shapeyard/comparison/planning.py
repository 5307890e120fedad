"""The runs that an experiment asks for, each with the key that its result is cached under."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from shapeyard.comparison.cache import key_of
from shapeyard.comparison.candidates import Candidate
from shapeyard.comparison.experiment import Experiment
from shapeyard.comparison.jobs import Job, failure
from shapeyard.comparison.packets import Packet
from shapeyard.comparison.studies import Fold, Study
from shapeyard.comparison.versions import Code, CodeVersion, named_files
from shapeyard.registry import local_plugins


@dataclass
class Plan:
    """One pipeline on one fold. `result` is filled in from the cache or by a run."""

    study: Study
    candidate: Candidate
    fold: Fold
    config: dict[str, Any]
    code: CodeVersion
    key: str
    keep_model: bool
    result: Packet = field(default_factory=lambda: failure("not run"))
    cached: bool = False

    def job(self, cache_folder: str | None, cache_gigabytes: float, remote: bool) -> Job:
        samples = self.study.encoded["samples"]
        train, test = (
            {**self.study.encoded, "samples": [samples[index] for index in side]}
            for side in (self.fold.train, self.fold.test)
        )
        return Job(
            name=f"{self.candidate.name} on {self.study.name}",
            config=self.config,
            seed=self.fold.seed,
            train=train,
            test=test,
            code=self.code.source,
            plugins=list(map(str, local_plugins())),
            cache_folder=cache_folder,
            cache_gigabytes=cache_gigabytes,
            keep_model=self.keep_model,
            remote=remote,
        )


def entrants(
    experiment: Experiment, study: Study, everyone: Sequence[Candidate]
) -> list[Candidate]:
    """The candidates that the experiment enters for this data set."""
    chosen = experiment.datasets[study.name].pipelines or experiment.pipelines
    return [candidate for candidate in everyone if candidate.base in chosen]


def plan_runs(
    experiment: Experiment,
    studies: Sequence[Study],
    candidates: Sequence[Candidate],
    code: Code,
    keep_models: bool,
) -> Iterator[Plan]:
    for study in studies:
        data = [[study.fingerprint(f.train), study.fingerprint(f.test)] for f in study.folds]
        for candidate in entrants(experiment, study, candidates):
            if candidate.config is None:
                continue
            config = candidate.config.to_dict()
            version = code.version(choice.entry for choice in candidate.config.choices())
            for place, fold in enumerate(study.folds):
                key = key_of("run", config, named_files(config), version, data[place], fold.seed)
                yield Plan(study, candidate, fold, config, version, key, keep_models and not place)
