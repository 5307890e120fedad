"""`shapeyard evaluate`."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from shapeyard.cli import data_options
from shapeyard.cli.common import Jobs, ModelPath, progress
from shapeyard.cli.data_options import Classes, Data, Format, Negatives, Split

if TYPE_CHECKING:
    from shapeyard.evaluation import Evaluation


def evaluate(
    model: ModelPath,
    data: Data,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
    jobs: Jobs = None,
    format: Format = None,
    split: Split = None,
    classes: Classes = None,
    negatives: Negatives = None,
) -> None:
    """Score a model on labelled data: its test split, else val, else all of it.

    Exits with 1 if an image could not be read.
    """
    import shapeyard

    loaded = shapeyard.load_model(model)
    dataset = data_options.load(data, format, split, classes, negatives)
    with progress() as reporter:
        evaluation = shapeyard.evaluate(loaded, dataset, jobs, reporter)
    if as_json:
        typer.echo(json.dumps(evaluation.to_dict(), indent=2, allow_nan=False))
    else:
        _print(evaluation)
    if not evaluation.complete:
        count = len(evaluation.unreadable)
        typer.echo(f"Incomplete: unreadable images, counted as missed: {count}.", err=True)
        raise typer.Exit(1)


def _print(evaluation: "Evaluation") -> None:
    from shapeyard.cli.tables import print_table
    from shapeyard.metrics import METRICS

    def row(name: str, count: int, metrics: dict[str, float | None]) -> list[str]:
        return [name, str(count), *("-" if v is None else f"{v:.4f}" for v in metrics.values())]

    counted = "Objects" if evaluation.task == "detection" else "Images"
    header = ["Class", counted, *(METRICS[name].title for name in evaluation.metrics)]
    pairs = zip(evaluation.per_class.items(), evaluation.counts, strict=True)
    rows = [row(name, count, metrics) for (name, metrics), count in pairs]
    total = evaluation.counts.sum() if evaluation.task == "detection" else len(evaluation.samples)
    overall = row("all", total, evaluation.metrics)
    if len(rows) == 1:
        print_table(["Class", rows[0][0]], list(zip(header[1:], overall[1:], strict=True)))
    else:
        print_table(header, [*rows, overall])
    part = f" of the split {evaluation.split}" if evaluation.split else ""
    flattered = ", which flatters these scores" if evaluation.seen else ""
    typer.echo(
        f"{len(evaluation.samples)} images{part}; the model was trained on {evaluation.seen} of "
        f"them{flattered}."
    )
    if unknown := ", ".join(evaluation.unknown_classes):
        typer.echo(f"Not classes of the model, so counted as background: {unknown}.")
