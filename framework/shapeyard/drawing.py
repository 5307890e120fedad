"""An answer, drawn on its image."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from shapeyard.answers import Answer, Classification
from shapeyard.files import atomic_write

COLOURS = ("#ffd400", "#00d0ff", "#ff5fa2", "#5dff7a", "#ff9230", "#b98cff", "#ffffff")


def font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's bundled font, found without the cost of importing matplotlib."""
    from importlib.util import find_spec

    spec = find_spec("matplotlib")
    assert spec is not None and spec.origin is not None
    return ImageFont.truetype(Path(spec.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)


def draw_answer(pixels: np.ndarray, answer: Answer) -> Image.Image:
    """A copy of the image with the detections' boxes, or the class, written on it."""
    picture = Image.fromarray(pixels).convert("RGB")
    pen, size = ImageDraw.Draw(picture), max(min(picture.size) // 28, 10)
    face = font(size)

    def caption(text: str, x: float, y: float, colour: str) -> None:
        length = pen.textlength(text, face) + 4
        x, y = max(min(x, picture.width - length), 0), max(y - size - 3, 0)
        pen.rectangle((x, y, x + length, y + size + 3), fill=colour)
        pen.text((x + 2, y), text, fill="black", font=face)

    if isinstance(answer, Classification):
        caption(" ".join(answer.label.split()), 0, 0, COLOURS[0])
        return picture
    for index in reversed(range(len(answer))):
        box, label = answer.boxes[index].tolist(), answer.labels[index]
        colour = COLOURS[label % len(COLOURS)]
        pen.rectangle(box, outline=colour, width=max(size // 6, 2))
        name = " ".join(answer.classes[label].split())
        caption(f"{name} {answer.scores[index]:.2f}", box[0], box[1], colour)
    return picture


def save_drawing(pixels: np.ndarray, answer: Answer, path: Path) -> None:
    """Write `draw_answer`'s picture as a PNG."""
    with atomic_write(path) as file:
        draw_answer(pixels, answer).save(file, "PNG", compress_level=1)
