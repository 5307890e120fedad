"""`shapeyard compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shapeyard.cli.common import Overrides, progress
from shapeyard.cli.data_options import Classes, Format, Negatives
from shapeyard.errors import ConfigError

if TYPE_CHECKING:
    from shapeyard.comparison.results import Results, Summary


def _option(*names: str, metavar: str | None, help: str, panel: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=panel)


def _inline(*names: str, metavar: str, help: str) -> Any:
    return _option(*names, metavar=metavar, help=help, panel="In place of an experiment file")


def _running(*names: str, metavar: str | None = None, help: str) -> Any:
    return _option(*names, metavar=metavar, help=help, panel="Running")


def compare(
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="DIR", help="For results.json, results.csv and report.html."
        ),
    ],
    experiment: Annotated[
        Path | None, typer.Argument(metavar="[EXPERIMENT]", help="An experiment's YAML file.")
    ] = None,
    overrides: Overrides = None,
    pipelines: Annotated[
        list[str] | None,
        _inline("--pipeline", "-p", metavar="PIPELINE", help="A preset or YAML file; repeat it."),
    ] = None,
    train: Annotated[
        Path | None, _inline(metavar="DATA", help="Training data; without --test, it is split.")
    ] = None,
    test: Annotated[Path | None, _inline(metavar="DATA", help="Test data.")] = None,
    grid: Annotated[
        list[str] | None,
        _inline(metavar="KEY=A,B", help="Try each value in each pipeline: learner=svm,nn."),
    ] = None,
    protocol: Annotated[
        str | None,
        _inline(metavar="TEXT", help="given, holdout or kfold, with settings: kfold,folds=3."),
    ] = None,
    seeds: Annotated[int | None, _inline(metavar="N", help="Repeat with N seeds.")] = None,
    metric: Annotated[str | None, _inline(metavar="NAME", help="The metric to rank by.")] = None,
    format: Format = None,
    classes: Classes = None,
    negatives: Negatives = None,
    jobs: Annotated[
        int | None,
        _running(metavar="N", help="Runs at once, one thread each. Default: every core."),
    ] = None,
    scheduler: Annotated[
        str | None, _running(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    cache: Annotated[
        Path | None,
        _running(metavar="DIR", help="Default: $SHAPEYARD_CACHE, else the user's cache folder."),
    ] = None,
    cache_size: Annotated[float, _running(metavar="GB", help="The cache's size cap.")] = 5.0,
    no_cache: Annotated[
        bool, _running("--no-cache", help="Neither read nor write the cache.")
    ] = False,
    keep_models: Annotated[
        bool, _running("--keep-models", help="Save each pipeline's first model in DIR/models.")
    ] = False,
) -> None:
    """Train and test pipelines on the same splits, and report which wins, and at what cost.

    Exits with 1 if a run failed or a test image could not be read.
    """
    from shapeyard import comparison

    data: dict[str, Any] = {"format": format, "classes": classes, "negatives": negatives}
    data |= {"train": train, "test": test} if test else {"data": train}
    inline: dict[str, Any] = {"pipelines": pipelines, "seeds": seeds, "metric": metric}
    inline |= {"grid": grid and _grid(grid), "protocol": protocol and _protocol(protocol)}
    spec: Any = experiment
    if experiment is None:
        if not (pipelines and train):
            raise ConfigError("give an experiment file, or -p PIPELINE (repeated) and --train DATA")
        spec = _given(inline) | {"datasets": {_data_name(train): _given(data)}}
    elif given := _given(inline | data):
        raise ConfigError(f"{experiment}: put {', '.join(given)} in this file, not in options")
    with progress() as reporter:
        results = comparison.compare(
            spec,
            output,
            overrides=overrides or (),
            jobs=jobs,
            scheduler=scheduler,
            cache_folder=cache,
            cache_gigabytes=0 if no_cache else cache_size,
            keep_models=keep_models,
            reporter=reporter,
        )
    print_results(results)
    typer.echo(f"Report: {output / 'report.html'}")
    if not results.ok:
        raise typer.Exit(1)


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value is not None}


def _data_name(train: Path) -> str:
    path = train.resolve()
    return path.parent.name if path.stem.lower() == "train" else path.stem


def _grid(texts: list[str]) -> dict[str, Any]:
    from shapeyard.yamlfile import parse_yaml

    grid = {}
    for text in texts:
        key, _, values = text.partition("=")
        if not (key and values) or key in grid:
            raise ConfigError(f"--grid {text}: write each key once, as in learner=svm,nn")
        grid[key] = parse_yaml(f"[{values}]", f"--grid {key}")
    return grid


def _protocol(text: str) -> dict[str, str]:
    pairs = (part.partition("=") for part in text.split(","))
    return dict((key, value) if equals else ("name", key) for key, equals, value in pairs)


def print_results(results: "Results") -> None:
    """A leaderboard for each data set, with its verdict and all that qualifies it."""
    from shapeyard.cli.tables import print_table
    from shapeyard.comparison import wording
    from shapeyard.metrics import METRICS

    for dataset in results.datasets:
        summaries = results.on(dataset.name)
        scored = [summary for summary in summaries if summary.status == "ok"]
        names = wording.leading_metrics(dataset, scored)[:2]

        def row(summary: "Summary", names: list[str] = names) -> list[str]:
            figures = [wording.spread(summary.metrics.get(name)) for name in names]
            costs = [wording.cost(summary, name) for name in wording.COST_TITLES]
            return [summary.pipeline, *figures[:1], wording.behind(summary), *figures[1:], *costs]

        typer.echo(f"\n{dataset.name}: {dataset.protocol}; {dataset.test_images} test images\n")
        if scored:
            titles = [METRICS[name].title for name in names]
            header = ["Pipeline", *titles[:1], "Against the leader", *titles[1:]]
            print_table([*header, *wording.COST_TITLES.values()], list(map(row, scored)))
            typer.echo()
        typer.echo(wording.verdict(dataset, summaries))
        for summary in summaries:
            if summary.status != "ok":
                typer.echo(f"{summary.status.capitalize()}: {summary.pipeline}: {summary.reason}")
        for note in wording.cautions(results, dataset):
            typer.echo(note)
