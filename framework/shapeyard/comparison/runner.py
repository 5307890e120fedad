"""Running an experiment: plan the runs, do those that are not cached, and write the results."""

import os
import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from shapeyard.comparison.cache import DEFAULT_GIGABYTES, Cache, key_of
from shapeyard.comparison.candidates import expand_candidates
from shapeyard.comparison.executors import run_locally, run_on_cluster
from shapeyard.comparison.experiment import ExperimentSpec, load_experiment
from shapeyard.comparison.planning import Plan, plan_runs
from shapeyard.comparison.records import gather_results
from shapeyard.comparison.report import write_report
from shapeyard.comparison.results import Results
from shapeyard.comparison.studies import prepare_study
from shapeyard.comparison.versions import Code
from shapeyard.context import Context, Reporter, resolve_jobs, single_threaded_libraries
from shapeyard.errors import ConfigError
from shapeyard.files import atomic_write, check_writable, make_folder

OUTPUTS = ("results.json", "results.csv", "report.html")


def compare(
    experiment: ExperimentSpec,
    output: str | os.PathLike[str] | None = None,
    *,
    overrides: Sequence[str] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    cache_folder: str | os.PathLike[str] | None = None,
    cache_gigabytes: float = DEFAULT_GIGABYTES,
    keep_models: bool = False,
    reporter: Reporter | None = None,
) -> Results:
    """Run an experiment, given as a YAML file or a mapping, and write `OUTPUTS` to `output`.

    Each run has one thread; `jobs` run at once, or a Dask `scheduler` runs them. `overrides` are
    `key=value` changes to every pipeline. A cache of 0 gigabytes is neither read nor written.
    `keep_models` saves each pipeline's first model at its `model_path`. A run that fails is
    recorded and does not raise: see `Results.ok`.
    """
    if not 0 <= cache_gigabytes < 1e9:
        raise ConfigError(f"cache size: should be 0 gigabytes or more, not {cache_gigabytes}")
    if keep_models and output is None:
        raise ConfigError("keep_models: needs an output folder")
    experiment, code = load_experiment(experiment), Code()
    candidates = expand_candidates(experiment, overrides)
    context = Context(jobs=resolve_jobs(jobs), reporter=reporter or Reporter())
    cache = Cache(Path(cache_folder).absolute() if cache_folder else None, cache_gigabytes)
    with single_threaded_libraries():
        studies = [
            prepare_study(
                name, spec, experiment.protocol, experiment.seeds, context, cache, code.framework
            )
            for name, spec in experiment.datasets.items()
        ]
        if output is not None:
            make_folder(Path(output))
            for name in OUTPUTS:
                check_writable(Path(output) / name)
        plans = list(plan_runs(experiment, studies, candidates, code, keep_models))
        _execute(plans, context, cache, scheduler, shared_cache=bool(cache_folder))
        results = gather_results(experiment, studies, candidates, plans, code, cache)
    cache.trim()
    if output is not None:
        _write(results, plans, Path(output))
    return results


def _execute(
    plans: Sequence[Plan], context: Context, cache: Cache, scheduler: str | None, shared_cache: bool
) -> None:
    """Give each plan its result. Plans that come to the same thing share one run."""
    waiting: dict[str, list[Plan]] = {}
    for plan in plans:
        found = cache.get(plan.key)
        if found is not None and ("model" in found.arrays or not plan.keep_model):
            plan.result, plan.cached = found, True
        else:
            waiting.setdefault(plan.key, []).append(plan)
    if reused := sum(plan.cached for plan in plans):
        context.reporter.note(f"Reusing {reused} of {len(plans)} runs from the cache.")
    if not waiting:
        return
    alike = list(waiting.values())
    folder = str(cache.folder) if shared_cache or scheduler is None else None
    jobs = [same[0].job(folder, cache.capacity / 1e9, scheduler is not None) for same in alike]
    finished = (
        run_locally(jobs, context.jobs, context.reporter)
        if scheduler is None
        else run_on_cluster(jobs, scheduler, context.reporter)
    )
    with closing(finished), context.reporter.task("Runs", len(jobs)) as advance:
        for place, result in finished:
            first = alike[place][0]
            if result.header["status"] == "failed":
                context.reporter.note(f"{jobs[place].name} failed: {result.header['reason']}")
            elif result.header["code"] == first.code.source:  # Else it was edited meanwhile.
                cache.put(first.key, result)
            for plan in alike[place]:
                plan.result = result
            advance()


def model_path(output: Path, dataset: str, pipeline: str) -> Path:
    """Where `keep_models` puts a model. A name that has to change gets a hash, to stay unique."""

    def safe(name: str) -> str:
        plain = re.sub(r"[^a-z0-9_-]+", "-", name.lower()).strip("-")[:80]
        return name if plain == name else f"{plain}-{key_of(name)[:6]}"

    return output / "models" / safe(dataset) / f"{safe(pipeline)}.model"


def _write(results: Results, plans: Sequence[Plan], output: Path) -> None:
    results.save(output / "results.json")
    results.save_csv(output / "results.csv")
    write_report(results, output / "report.html")
    for plan in plans:
        if plan.keep_model and "model" in plan.result.arrays:
            path = model_path(output, plan.study.name, plan.candidate.name)
            make_folder(path.parent)
            with atomic_write(path) as file:
                file.write(plan.result.arrays["model"].tobytes())
