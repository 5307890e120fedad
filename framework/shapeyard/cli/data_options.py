"""The options of every command that reads a data set."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from shapeyard.data.dataset import Dataset

_PANEL = "Data"

Data = Annotated[
    Path, typer.Argument(metavar="DATA", help="A data set: a file or folder in any known format.")
]
Format = Annotated[
    str | None,
    typer.Option(
        "--format",
        metavar="NAME",
        help="The data's format, such as coco, voc, yolo or csv. Recognised if not given.",
        rich_help_panel=_PANEL,
    ),
]
Split = Annotated[
    str | None,
    typer.Option(
        "--split",
        metavar="NAME",
        help="The split to use, such as train, val or test; or all.",
        rich_help_panel=_PANEL,
    ),
]
Classes = Annotated[
    list[str] | None,
    typer.Option(
        "--classes",
        metavar="A,B",
        help="Use only these classes.",
        rich_help_panel=_PANEL,
    ),
]
Negatives = Annotated[
    list[Path] | None,
    typer.Option(
        "--negatives",
        metavar="FOLDER",
        help="Add a folder of images that hold no object.",
        rich_help_panel=_PANEL,
    ),
]


def load(
    data: Path,
    format: str | None = None,
    split: str | None = None,
    classes: list[str] | None = None,
    negatives: list[Path] | None = None,
) -> "Dataset":
    """Load a data set from the options above."""
    from shapeyard.data.loading import load_dataset

    return load_dataset(data, format, split, classes, negatives)
