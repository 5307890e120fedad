"""`shapeyard similarity`."""

from pathlib import Path
from typing import Annotated

import typer

from shapeyard.cli import data_options
from shapeyard.cli.common import Jobs, Overrides, Seed, progress
from shapeyard.errors import ShapeyardError


def similarity(
    pipeline: Annotated[
        str,
        typer.Argument(metavar="PIPELINE", help="A preset or YAML file; its features are used."),
    ],
    data: data_options.Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="PICTURE.png", help="The picture to write.")
    ],
    each: Annotated[
        int, typer.Option(min=1, max=1000, metavar="N", help="Most images drawn from each class.")
    ] = 30,
    boxes: Annotated[
        bool, typer.Option("--boxes", help="Compare the annotated objects, not whole images.")
    ] = False,
    overrides: Overrides = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    format: data_options.Format = None,
    split: data_options.Split = None,
    classes: data_options.Classes = None,
    negatives: data_options.Negatives = None,
) -> None:
    """Map which images a descriptor finds alike, within classes and between them."""
    from shapeyard.config import resolve_pipeline
    from shapeyard.context import Context, resolve_jobs
    from shapeyard.data.writing import check_target
    from shapeyard.explanation import SUFFIXES
    from shapeyard.similarity import measure_similarity
    from shapeyard.similarity_figure import save_figure

    if output.suffix.lower() not in SUFFIXES:
        raise ShapeyardError(f"{output}: a picture's name must end in one of {', '.join(SUFFIXES)}")
    config = resolve_pipeline(pipeline, overrides or ())
    dataset = data_options.load(data, format, split, classes, negatives)
    check_target(output, dataset)
    with progress() as reporter:
        context = Context(seed, resolve_jobs(jobs), reporter)
        measured = measure_similarity(config, dataset, each, boxes, context)
    save_figure(measured, output)
    for name, values in (
        ("within a class", measured.within()),
        ("between classes", measured.between()),
    ):
        if len(values):
            typer.echo(f"Mean proximity {name}: {values.mean():.3f}")
    typer.echo(f"Saved {output}, of {len(measured.labels)} images")
