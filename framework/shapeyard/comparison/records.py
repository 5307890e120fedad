"""Gathering finished runs into `Results`."""

from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np

from shapeyard.comparison.cache import Cache, key_of
from shapeyard.comparison.candidates import Candidate
from shapeyard.comparison.experiment import Experiment
from shapeyard.comparison.packets import Packet
from shapeyard.comparison.planning import Plan, entrants
from shapeyard.comparison.results import DatasetRecord, PipelineRecord, Results, Run, Summary
from shapeyard.comparison.studies import Study
from shapeyard.comparison.summaries import Finished, summarise
from shapeyard.comparison.versions import Code, package_versions


def gather_results(
    experiment: Experiment,
    studies: Sequence[Study],
    candidates: Sequence[Candidate],
    plans: Sequence[Plan],
    code: Code,
    cache: Cache,
) -> Results:
    datasets, summaries = [], []
    for study in studies:
        own = [plan for plan in plans if plan.study is study]
        left_out = list(_without_result(study, entrants(experiment, study, candidates), own))
        lost = {summary.pipeline for summary in left_out}
        whole = [plan for plan in own if plan.candidate.name not in lost]
        ranked, metric = _ranked(study, whole, experiment.metric, cache)
        datasets.append(_dataset(study, metric, wanted=experiment.metric if whole else None))
        summaries += [*ranked, *left_out]
    entries = {c.name: [x.entry for x in c.config.choices()] for c in candidates if c.config}
    return Results(
        title=experiment.title or f"Comparison on {', '.join(experiment.datasets)}",
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        versions=package_versions(entry for used in entries.values() for entry in used),
        seeds=experiment.seeds,
        datasets=datasets,
        pipelines=[
            PipelineRecord(
                name=c.name,
                config=c.config.to_dict() if c.config else None,
                code=code.version(entries[c.name]).source if c.config else None,
            )
            for c in candidates
        ],
        summaries=summaries,
        runs=[_run(plan) for plan in plans],
    )


def _without_result(
    study: Study, candidates: Sequence[Candidate], plans: Sequence[Plan]
) -> list[Summary]:
    """Skipped pipelines, and those with a failed run: a mean over the rest would not be fair."""
    summaries = []
    for candidate in candidates:
        headers = [plan.result.header for plan in plans if plan.candidate is candidate]
        reasons = [header["reason"] for header in headers if header["status"] == "failed"]
        if reasons or candidate.refusal:
            summaries.append(
                Summary(
                    dataset=study.name,
                    pipeline=candidate.name,
                    status="failed" if reasons else "skipped",
                    reason=reasons[0] if reasons else candidate.refusal,
                    runs=len(headers) - len(reasons),
                )
            )
    return sorted(summaries, key=lambda summary: summary.status)


def _ranked(
    study: Study, plans: Sequence[Plan], metric: str | None, cache: Cache
) -> tuple[list[Summary], str | None]:
    """The bootstrap and the pictures take seconds, which a repeated comparison is spared."""

    def compute() -> Packet:
        pipelines: dict[str, list[Finished]] = {}
        for plan in plans:
            finished = Finished(study, plan.fold, plan.result)
            pipelines.setdefault(plan.candidate.name, []).append(finished)
        summaries, used = summarise(pipelines, metric)
        return Packet({"summaries": [s.model_dump() for s in summaries], "metric": used})

    runs = [(plan.candidate.name, plan.key, plan.result.header) for plan in plans]
    images = [sample.name for sample in study.dataset.samples], study.groups.tolist()
    header = cache.remember(key_of("summaries", study.name, images, runs, metric), compute).header
    return [Summary.model_validate(summary) for summary in header["summaries"]], header["metric"]


def _dataset(study: Study, metric: str | None, wanted: str | None) -> DatasetRecord:
    samples = study.dataset.samples
    notes = list(study.notes)
    if wanted and not metric:
        notes.append(f"Nothing is ranked, because no pipeline has the metric {wanted} here.")
    return DatasetRecord(
        name=study.name,
        source=study.dataset.source,
        fingerprint=study.fingerprint(),
        protocol=study.protocol,
        classes=list(study.dataset.classes),
        images=len(samples),
        train_images=round(np.mean([len(fold.train) for fold in study.folds])),
        test_images=round(np.mean([len(fold.test) for fold in study.folds])),
        metric=metric,
        notes=notes,
        unreadable=[sample.name for sample in samples if sample.fault],
        complete=not any(samples[index].fault for fold in study.folds for index in fold.test),
    )


def _run(plan: Plan) -> Run:
    measured = {key: value for key, value in plan.result.header.items() if key in Run.model_fields}
    return Run(
        dataset=plan.study.name,
        pipeline=plan.candidate.name,
        seed=plan.fold.seed,
        fold=plan.fold.number,
        cached=plan.cached,
        train_images=len(plan.fold.train),
        test_images=len(plan.fold.test),
        **measured,
    )
