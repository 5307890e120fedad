"""The command line: a thin layer over the Python API. Heavy libraries load inside commands."""

from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import shapeyard
from shapeyard.cli.explain import explain
from shapeyard.cli.predict import predict
from shapeyard.cli.train import train
from shapeyard.errors import ShapeyardError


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


for command in (train, predict, explain):
    app.command()(command)
for name in ("evaluate", "compare", "demo", "similarity", "data", "plugins"):
    if (Path(__file__).parent / f"{name}.py").exists():
        module = import_module(f"shapeyard.cli.{name}")
        if name in ("data", "plugins"):
            app.add_typer(module.app, name=name)
        else:
            app.command()(getattr(module, name))


def main() -> None:
    app(prog_name="shapeyard")
