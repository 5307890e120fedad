"""`shapeyard train`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from shapeyard.cli import data_options
from shapeyard.cli.common import Jobs, Overrides, Seed, progress
from shapeyard.errors import ShapeyardError


def train(
    pipeline: Annotated[
        str, typer.Argument(metavar="PIPELINE", help="A preset, such as best, or a YAML file.")
    ],
    data: data_options.Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")
    ],
    overrides: Overrides = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    format: data_options.Format = None,
    split: data_options.Split = None,
    classes: data_options.Classes = None,
    negatives: data_options.Negatives = None,
) -> None:
    """Train a pipeline on a data set, and save the model."""
    from shapeyard import training
    from shapeyard.config import resolve_pipeline
    from shapeyard.data.writing import check_target

    started = time.monotonic()
    config = resolve_pipeline(pipeline, overrides or ())
    dataset = data_options.load(data, format, split, classes, negatives)
    check_target(output, dataset)
    if Path(pipeline).is_file() and output.resolve() == Path(pipeline).resolve():
        raise ShapeyardError(f"{output}: is the pipeline's own file; write the model elsewhere")
    with progress() as reporter:
        model = training.train(config, dataset, seed=seed, jobs=jobs, reporter=reporter)
    model.save(output)
    typer.echo(
        f"Trained on {len(model.trained_on)} images of {', '.join(model.classes)} "
        f"in {time.monotonic() - started:.1f} s; saved {output}"
    )
