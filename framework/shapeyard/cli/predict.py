"""`shapeyard predict`."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shapeyard.cli import data_options
from shapeyard.cli.common import Jobs, ModelPath, Threshold, progress
from shapeyard.errors import DataError, ShapeyardError

if TYPE_CHECKING:
    from shapeyard.answers import Answer
    from shapeyard.data.dataset import Dataset, Sample


def predict(
    model_path: ModelPath,
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="IMAGES_OR_DATA...", help="Images, folders or data sets."),
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="OUT.json", help="Write the answers to a file."),
    ] = None,
    to: Annotated[
        str | None,
        typer.Option(metavar="FORMAT", help="Write them as coco, yolo, voc or csv, not as a list."),
    ] = None,
    draw: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Draw each answer on a copy of its image.")
    ] = None,
    threshold: Threshold = None,
    min_size: Annotated[
        float | None, typer.Option(metavar="PIXELS", help="Longer side of the smallest object.")
    ] = None,
    max_size: Annotated[
        float | None, typer.Option(metavar="PIXELS", help="Longer side of the largest object.")
    ] = None,
    jobs: Jobs = None,
    format: data_options.Format = None,
    split: data_options.Split = None,
) -> None:
    """Find objects in images, or classify them. Exits 1 if an image cannot be read."""
    from shapeyard.context import Context, resolve_jobs, single_threaded_libraries
    from shapeyard.data.checking import check_images
    from shapeyard.data.loading import load_inputs
    from shapeyard.data.predictions import prediction_writer
    from shapeyard.model import check_search, load_model

    check_search(threshold, min_size, max_size)
    if to and not output:
        raise ShapeyardError("--to: needs -o, to say where to write")
    if output and output.resolve() == model_path.resolve():
        raise ShapeyardError(f"{output}: is the model; write the answers elsewhere")
    model = load_model(model_path)
    dataset = load_inputs(inputs, format, split)
    writer = (
        prediction_writer(output, dataset, model.classes, to) if output else nullcontext(_print)
    )
    with progress() as reporter, single_threaded_libraries(), writer as add:
        context = Context(model.seed, resolve_jobs(jobs), reporter)
        if len(dataset) > 1 or model.crops:
            dataset = check_images(dataset, context)
        if model.crops:
            dataset = dataset.cropped()
        save_drawing = _drawer(draw, dataset) if draw else None
        readable = [sample for sample in dataset.samples if sample.fault is None]
        unreadable = len(dataset) - len(readable)
        answers = model.predict_samples(readable, context, threshold, min_size, max_size)
        for sample, answer in zip(readable, answers, strict=True):
            if isinstance(answer, DataError):
                reporter.note(str(answer))
                unreadable += 1
                continue
            add(sample, answer)
            if save_drawing:
                save_drawing(sample, answer)
    if output:
        typer.echo(f"Saved the answers for {len(dataset) - unreadable} images to {output}")
    if unreadable:
        typer.echo(f"{unreadable} of {len(dataset)} images could not be read", err=True)
        raise typer.Exit(1)


def _print(sample: Sample, answer: Answer) -> None:
    from shapeyard.answers import Classification

    if isinstance(answer, Classification):
        typer.echo(f"{sample.name}: {answer.label}")
        return
    if not len(answer):
        typer.echo(f"{sample.name}: nothing found")
    for name, score, box in zip(answer.names, answer.scores, answer.boxes, strict=True):
        corners = "({:.0f}, {:.0f}) to ({:.0f}, {:.0f})".format(*box)
        typer.echo(f"{sample.name}: {name} {score:.2f} from {corners}")


def _drawer(folder: Path, dataset: Dataset) -> Callable[[Sample, Answer], None]:
    """Give each sample a file of its own under `folder`, and never one of the inputs."""
    from shapeyard.data.writing import distinct_stems, keep_apart
    from shapeyard.drawing import save_drawing
    from shapeyard.files import make_folder

    stems = distinct_stems(dataset)
    paths = {s: folder / f"{stem}.png" for s, stem in zip(dataset.samples, stems, strict=True)}
    inputs = {sample.path.resolve().parent for sample in dataset.samples}
    if any(path.resolve().parent in inputs for path in paths.values()):
        raise ShapeyardError(f"--draw {folder}: holds the input images; choose another folder")
    make_folder(folder)
    keep_apart(folder, dataset)

    def save(sample: Sample, answer: Answer) -> None:
        save_drawing(sample.read(), answer, paths[sample])

    return save
