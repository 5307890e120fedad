"""`shapeyard plugins`: see, check and start plugins."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shapeyard.errors import ConfigError

if TYPE_CHECKING:
    from shapeyard.registry import Entry

app = typer.Typer(help="List, inspect, check and start plugins.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="A name from `plugins list`.")]
Kind = Annotated[
    str | None, typer.Option("--kind", metavar="KIND", help="Which, if two kinds share the name.")
]


@app.command("list")
def list_plugins(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """List every component and preset, with its provider."""
    from shapeyard.registry import KINDS, installed

    registry = installed()
    entries = sorted(registry.entries.values(), key=lambda entry: KINDS.index(entry.kind))
    presets, conflicts = registry.presets.values(), list(registry.conflicts().values())
    if as_json:
        keys = ("kind", "name", "summary", "package", "version")
        listing = {
            "components": [{key: getattr(entry, key) for key in keys} for entry in entries],
            "presets": [
                {"name": p.name, "summary": p.summary, "package": p.package} for p in presets
            ],
            "set_aside": registry.set_aside,
            "conflicts": conflicts,
        }
        typer.echo(json.dumps(listing, indent=2))
    else:
        rows = [(entry.kind, entry.name, entry.package, entry.summary) for entry in entries]
        rows += [("preset", preset.name, preset.package, preset.summary) for preset in presets]
        _print_table(("Kind", "Name", "Provider", "Summary"), rows, whole=3)
    if conflicts:
        raise ConfigError("\n".join(conflicts))


@app.command()
def show(name: Name, kind: Kind = None) -> None:
    """Print a component's parameters and partners, or a preset in full as YAML."""
    from shapeyard.registry import installed

    for number, own in enumerate(installed().kinds_named(name, kind)):
        if number:
            typer.echo()
        if own == "preset":
            _show_preset(name)
        else:
            _show_component(installed().entry(own, name))


@app.command()
def check(
    name: Name,
    kind: Kind = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="Set a parameter (depth=3), or name a partner that it needs (descriptor=sift).",
        ),
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(exists=True, metavar="PATH", help="For a reader: a sample in its format."),
    ] = None,
) -> None:
    """Try a component against the contract. Exits with 1 if it breaks a rule."""
    from shapeyard.registry import KINDS, installed
    from shapeyard.testing import run_checks
    from shapeyard.yamlfile import parse_yaml

    entry, given = installed().find(name, kind), {}
    for setting in settings or ():
        key, equals, value = setting.partition("=")
        if not equals:
            raise ConfigError(f"--set {setting}: write KEY=VALUE, such as depth=3")
        given[key.removeprefix(f"{entry.kind}.")] = parse_yaml(value, f"--set {key}")
    own = entry.load().Params.model_fields
    beside = {key: given.pop(key) for key in KINDS if key in given and key not in own}
    outcomes = run_checks(name, entry.kind, given, data, beside)
    typer.echo(f"The {entry.kind} {name}, from {entry.provider}")
    for outcome in outcomes:
        status = "FAILED" if outcome.status == "failed" else outcome.status
        typer.echo(f"  {status:8}{outcome.rule}{outcome.detail and ': '}{outcome.detail}")
    if any(outcome.status == "failed" for outcome in outcomes):
        raise typer.Exit(1)


@app.command()
def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The component's name and folder.")],
    kind: Annotated[
        str,
        typer.Option(
            "--kind", metavar="KIND", help="descriptor, codebook, learner, detector or reader."
        ),
    ],
) -> None:
    """Write ./NAME/, an installable package with a working component and its tests."""
    from shapeyard.scaffold import new_plugin

    folder = new_plugin(name, kind)
    typer.echo(f"Wrote {folder}/. The {kind} is in {next(folder.glob(f'src/*/{kind}.py'))}. Next:")
    typer.echo(f"  pip install -e ./{name}\n  shapeyard plugins check {name}")


@app.command()
def reference(
    package: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only what this package provides.")
    ] = None,
) -> None:
    """Print the reference of all components, in Markdown."""
    from shapeyard.reference import reference_page

    typer.echo(reference_page(package), nl=False)


def _show_preset(name: str) -> None:
    import yaml

    from shapeyard.config import resolve_pipeline
    from shapeyard.registry import installed

    preset = installed().preset(name)
    config = resolve_pipeline(name).to_dict()
    typer.echo(f"# {name}, from {preset.package}: {' '.join(preset.summary.split())}")
    typer.echo(yaml.safe_dump(config, sort_keys=False, allow_unicode=True), nl=False)


def _show_component(entry: "Entry") -> None:
    from shapeyard.reference import about, parameters, partners, traits

    component = entry.load()
    typer.echo(f"{entry.name}: {entry.summary}")
    typer.echo(" ".join([f"A {entry.kind} from {entry.provider}.", *traits(component)]))
    if about(component):
        typer.echo(f"\n{about(component)}")
    typer.echo()
    if rows := parameters(component):
        _print_table(("Parameter", "Default", "Allowed", "Meaning"), rows, whole=1)
    else:
        typer.echo("It has no parameters.")
    if combines := partners(entry):
        typer.echo("\nCombines with")
        for kind, names in combines.items():
            typer.echo(f"  {kind + ':':12}{', '.join(names) or 'nothing, at its defaults'}")


def _print_table(header: Sequence[str], rows: Iterable[Sequence[str]], whole: int) -> None:
    """The first `whole` columns never wrap. Piped output has room for a line a row."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for number, title in enumerate(header):
        table.add_column(title, no_wrap=number < whole, overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console()
    if console.is_terminal:
        console.print(table)
        return
    for line in console.render_lines(table, console.options.update_width(200), pad=False):
        typer.echo("".join(segment.text for segment in line).rstrip())
