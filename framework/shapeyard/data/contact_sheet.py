"""One picture of many images with their boxes, to see at a glance that the data was read right."""

import math
from collections import defaultdict
from itertools import chain, zip_longest

import numpy as np
from PIL import Image, ImageDraw

from shapeyard.answers import BACKGROUND, BACKGROUND_NAME
from shapeyard.context import Context
from shapeyard.data.dataset import Dataset, Sample
from shapeyard.drawing import COLOURS, font
from shapeyard.errors import DataError
from shapeyard.scene import resize

WIDTH, HEIGHT, CAPTION, GAP = 280, 210, 18, 6
_PAPER, _INK, _IGNORED = "#202124", "#e8eaed", "#9aa0a6"
_NAMED_BOXES = 8


def contact_sheet(dataset: Dataset, context: Context, count: int = 30) -> Image.Image:
    """Up to `count` readable images, drawn evenly from the classes. Ignored boxes are gray."""
    samples = _chosen(dataset, context, count)
    if not samples:
        raise DataError(f"{dataset.source}: has no readable image to draw")
    columns = math.ceil(math.sqrt(len(samples)))
    step_x, step_y = WIDTH + GAP, HEIGHT + CAPTION + GAP
    size = (columns * step_x + GAP, math.ceil(len(samples) / columns) * step_y + GAP)
    sheet = Image.new("RGB", size, _PAPER)
    for place, tile in enumerate(context.stream(lambda s: _tile(s, dataset.classes), samples)):
        sheet.paste(tile, (GAP + place % columns * step_x, GAP + place // columns * step_y))
    return sheet


def _chosen(dataset: Dataset, context: Context, count: int) -> list[Sample]:
    by_class = defaultdict(list)
    for index in context.rng("contact sheet").permutation(len(dataset)).tolist():
        if dataset.samples[index].fault is None:
            by_class[dataset.samples[index].label].append(index)
    turns = chain.from_iterable(zip_longest(*by_class.values()))
    picked = [index for index in turns if index is not None][:count]
    return [dataset.samples[index] for index in sorted(picked)]


def _tile(sample: Sample, classes: tuple[str, ...]) -> Image.Image:
    pixels = sample.read()
    scale = min(WIDTH / pixels.shape[1], HEIGHT / pixels.shape[0])
    width, height = (max(round(side * scale), 1) for side in pixels.shape[1::-1])
    corner = ((WIDTH - width) // 2, (HEIGHT - height) // 2)
    tile = Image.new("RGB", (WIDTH, HEIGHT + CAPTION), _PAPER)
    tile.paste(Image.fromarray(resize(pixels, width, height)), corner)
    pen, letters = ImageDraw.Draw(tile), font(11)

    def name_tag(text: str, x: float, y: float, colour: str) -> None:
        text = " ".join(text.split())[:40]
        length = pen.textlength(text, letters) + 4
        x, y = max(min(x, WIDTH - length), 0), max(y - 14, corner[1])
        pen.rectangle((x, y, x + length, y + 14), fill=colour)
        pen.text((x + 2, y), text, "black", letters)

    boxes = (sample.boxes * scale + np.tile(corner, 2)).tolist()
    colours = [
        _IGNORED if ignored else COLOURS[label % len(COLOURS)]
        for label, ignored in zip(sample.labels, sample.ignored, strict=True)
    ]
    for box, colour in zip(boxes, colours, strict=True):
        pen.rectangle(box, outline=colour, width=2)
    # In a crowded image, names would hide the picture: give each class's only once.
    firsts = np.unique(sample.labels, return_index=True)[1]
    for index in range(len(boxes)) if len(boxes) <= _NAMED_BOXES else firsts:
        name_tag(classes[sample.labels[index]], boxes[index][0], boxes[index][1], colours[index])
    if sample.tag != BACKGROUND and not boxes:
        name_tag(classes[sample.tag], *corner, COLOURS[sample.tag % len(COLOURS)])
    elif classes and not boxes:
        name_tag(BACKGROUND_NAME, *corner, _IGNORED)
    name = " ".join(sample.name.split())
    name = name if len(name) <= 42 else f"\u2026{name[-41:]}"
    pen.text((WIDTH / 2, HEIGHT + 3), name, _INK, letters, anchor="ma")
    return tile
