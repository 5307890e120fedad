"""The command line: a thin layer over the Python API. Heavy libraries load inside commands."""

import gc
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import shapeyard
from shapeyard.cli import data, plugins
from shapeyard.cli.compare import compare
from shapeyard.cli.demo import demo
from shapeyard.cli.evaluate import evaluate
from shapeyard.cli.explain import explain
from shapeyard.cli.predict import predict
from shapeyard.cli.similarity import similarity
from shapeyard.cli.train import train
from shapeyard.errors import ShapeyardError
from shapeyard.threads import hold_libraries_to_one_thread


class _Commands(TyperGroup):
    """Prints the errors that users can put right as plain messages, with exit status 2."""

    def invoke(self, context: Any) -> Any:
        try:
            return super().invoke(context)
        except ShapeyardError as error:
            typer.echo(f"Error: {error}".replace("\n", "\n       "), err=True)
            raise typer.Exit(2) from None


app = typer.Typer(
    cls=_Commands,
    help="Recognise objects by shape on a CPU, and compare methods fairly.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"shapeyard {shapeyard.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    plugin: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Load a local plugin: a .py file or a .yaml manifest."),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    for path in plugin or ():
        shapeyard.load_plugin(path)


for command in (demo, train, predict, evaluate, explain, similarity, compare):
    app.command()(command)
app.add_typer(data.app, name="data")
app.add_typer(plugins.app, name="plugins")


def main() -> None:
    hold_libraries_to_one_thread()
    # Imports make many objects and little garbage; collecting, then and at exit, is wasted.
    gc.set_threshold(100_000)
    try:
        app(prog_name="shapeyard")
    finally:
        gc.freeze()
