"""Options and the progress display that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from shapeyard.context import Reporter

ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file from `train`.")]
Jobs = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Threads to use in all. Default: every core."),
]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="One seed gives one result.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Swap a component (learner=svm) or set a parameter (codebook.size=1000).",
    ),
]
Threshold = Annotated[
    float | None,
    typer.Option(
        metavar="T", help="Least score to keep; -inf keeps all. Default: chosen in training."
    ),
]


@contextmanager
def progress() -> Iterator["Reporter"]:
    """A reporter that writes to standard error."""
    from shapeyard.cli.reporter import TerminalReporter

    yield TerminalReporter()
