"""`shapeyard demo`."""

from pathlib import Path
from typing import Annotated

import typer

from shapeyard.cli.common import Jobs, Seed, progress
from shapeyard.cli.compare import print_results


def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to fill.")
    ] = Path("demo-output"),
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Generate cluttered scenes, compare two detectors on them, and write a report."""
    from shapeyard.demo import PICTURES, PIPELINES, run_demo

    with progress() as reporter:
        reporter.note(f"Drawing scenes, then training and testing {' and '.join(PIPELINES)}.")
        results = run_demo(output, seed, jobs, reporter)
    print_results(results)
    if results.ok:
        typer.echo(f"\nPictures: {', '.join(str(output / name) for name in PICTURES)}")
        typer.echo(f"Experiment, to edit and give to `compare`: {output / 'experiment.yaml'}")
    report = output / "report.html"
    typer.echo(f"Report: {report}")
    if not results.ok:
        raise typer.Exit(1)
