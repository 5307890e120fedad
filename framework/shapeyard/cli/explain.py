"""`shapeyard explain`."""

from pathlib import Path
from typing import Annotated

import typer

from shapeyard.cli.common import ModelPath, Threshold
from shapeyard.errors import ShapeyardError


def explain(
    model: ModelPath,
    image: Annotated[Path, typer.Argument(metavar="IMAGE", help="The image to explain.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="PICTURE.png", help="The picture to write.")
    ],
    threshold: Threshold = None,
) -> None:
    """Draw what a model finds in an image, and why."""
    from shapeyard import explanation
    from shapeyard.model import load_model

    if output.resolve() == model.resolve():
        raise ShapeyardError(f"{output}: is the model; write the picture elsewhere")
    explanation.explain(load_model(model), image, output, threshold)
    typer.echo(f"Saved {output}")
