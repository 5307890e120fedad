"""`shapeyard data`: inspect, convert and fetch data sets."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from shapeyard.cli.common import Jobs, progress
from shapeyard.cli.data_options import Classes, Data, Format, Negatives, Split, load
from shapeyard.errors import ShapeyardError

app = typer.Typer(help="Inspect, convert and fetch data sets.", no_args_is_help=True)


@app.command()
def inspect(
    data: Data,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    sheet: Annotated[
        Path | None,
        typer.Option(
            "--sheet", "-o", metavar="SHEET.png", help="Draw a contact sheet, with the boxes."
        ),
    ] = None,
    tiles: Annotated[
        int, typer.Option(min=1, max=1000, metavar="N", help="Images on the contact sheet.")
    ] = 30,
    jobs: Jobs = None,
    format: Format = None,
    split: Split = None,
    classes: Classes = None,
    negatives: Negatives = None,
) -> None:
    """Count images and objects, and list box sizes, duplicates and every problem."""
    from shapeyard.context import Context, resolve_jobs, single_threaded_libraries
    from shapeyard.data.checking import check_images
    from shapeyard.data.contact_sheet import contact_sheet
    from shapeyard.data.inspection import summarise
    from shapeyard.data.loading import recognised
    from shapeyard.data.source import Source
    from shapeyard.data.writing import check_target
    from shapeyard.files import atomic_write

    dataset = load(data, format, split, classes, negatives)
    if sheet:
        check_target(sheet, dataset)
    with progress() as reporter, single_threaded_libraries():
        context = Context(jobs=resolve_jobs(jobs), reporter=reporter)
        dataset = check_images(dataset, context, announce=False)
        report = summarise(dataset, context)
        others = recognised(Source(data), fallback=False)
        report["other_formats"] = [name for name in others if name != dataset.format]
        typer.echo(json.dumps(report, indent=2) if as_json else "\n".join(_lines(report)))
        if sheet:
            picture = contact_sheet(dataset, context, tiles)
            with atomic_write(sheet) as file:
                picture.save(file, "JPEG" if sheet.suffix.lower() in (".jpg", ".jpeg") else "PNG")
            reporter.note(f"Saved the contact sheet to {sheet}")


@app.command()
def convert(
    data: Data,
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT",
            help="A file for coco or csv; a folder for yolo or voc.",
        ),
    ],
    to: Annotated[
        str | None,
        typer.Option(metavar="FORMAT", help="coco, yolo, voc or csv. Default: by OUT's ending."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
    jobs: Jobs = None,
    format: Format = None,
    split: Split = None,
    classes: Classes = None,
    negatives: Negatives = None,
) -> None:
    """Write a data set in another format. Exits 1 if an image cannot be read."""
    from shapeyard.context import Context, resolve_jobs, single_threaded_libraries
    from shapeyard.data.checking import check_images
    from shapeyard.data.writing import check_target, write_dataset, writer_for

    writer = writer_for(output, to)
    dataset = load(data, format, split, classes, negatives)
    check_target(output, dataset, folder=writer.suffix is None)
    if output.is_file() and not force:
        raise ShapeyardError(f"{output}: already exists; give --force to replace it")
    with progress() as reporter, single_threaded_libraries():
        dataset = check_images(dataset, Context(jobs=resolve_jobs(jobs), reporter=reporter))
        for remark in write_dataset(dataset, output, to):
            reporter.note(remark)
    written = dataset.subset(i for i, sample in enumerate(dataset.samples) if not sample.fault)
    objects = sum(written.counts().values())
    typer.echo(f"Wrote {_many(len(written), 'image')} with {_many(objects, 'object')} to {output}")
    if unreadable := len(dataset) - len(written):
        typer.echo(f"Left out {_many(unreadable, 'image')} that could not be read", err=True)
        raise typer.Exit(1)


@app.command()
def fetch(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The data set: caltech101.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="A new folder. Default: ./NAME."),
    ] = None,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="A mirror of the same file.")
    ] = None,
) -> None:
    """Download a public data set, check it and unpack it."""
    from shapeyard.data import fetching

    folder = output or Path(name)
    with progress() as reporter:
        fetching.fetch(name, folder, url, reporter)
    typer.echo(f"Saved {name} to {folder}. {fetching.DOWNLOADS[name].credit}.")


def _many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _range(spread: dict[str, dict[str, float]], side: str) -> str:
    return "{min:.0f} / {median:.0f} / {max:.0f}".format(**spread[side]) if spread else ""


def _table(*rows: tuple[object, ...]) -> Iterator[str]:
    """Plain columns, which never wrap or cut a name. The first is set left, the others right."""
    from rich.cells import cell_len

    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    yield ""
    for row in cells:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        rest = (pad + cell for pad, cell in zip(pads[1:], row[1:], strict=True))
        yield "   ".join([row[0] + pads[0], *rest]).rstrip()


def _lines(report: dict[str, Any]) -> Iterator[str]:
    yield f"{report['source']}: read as {report['format']}"
    if others := report["other_formats"]:
        yield f"It also holds {' and '.join(others)}; to read that, give --format {others[0]}"
    parts = [f"{report[key]:,} {key}" for key in ("unreadable", "unlabelled") if report[key]]
    yield ", ".join(
        [f"{_many(report['images'], 'image')} ({report['negatives']:,} negative)", *parts]
    )
    yield _many(report["objects"], "object") + f", and {report['ignored']:,} ignored" * bool(
        report["ignored"]
    )
    if report["splits"]:
        counts = ((name, s["images"], s["objects"]) for name, s in report["splits"].items())
        yield from _table(("Split", "Images", "Objects"), *counts)
    spreads = [(name, n, report["box_sizes"].get(name)) for name, n in report["classes"].items()]
    spreads.append(("(images)", report["images"], report["image_sizes"]))
    yield from _table(
        ("Class", "Count", "Width min / median / max", "Height min / median / max"),
        *((name, n, _range(size, "width"), _range(size, "height")) for name, n, size in spreads),
    )
    if report["duplicates"]:
        yield f"\n{_many(len(report['duplicates']), 'set')} of duplicates:"
    for group in report["duplicates"]:
        splits = f" (in {', '.join(group['splits'])})" if group["splits"] else ""
        yield f"  {' = '.join(group['files'])}{splits}"
    problems = report["problems"]
    yield f"\n{_many(len(problems), 'problem')}:" if problems else "\nNo problems."
    yield from (f"  {problem['file']}: {problem['message']}" for problem in problems)
