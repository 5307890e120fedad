"""Generated scenes for the demo: bicycles and teapots among clutter and look-alike parts."""

import colorsys
from collections.abc import Callable

import cv2
import numpy as np

from shapeyard.boxes import iou

WIDTH, HEIGHT = 320, 240
_OVERSAMPLING = 2

# A figure is a list of strokes: (N, 2) points, y downwards, and a line width; 0 fills the outline.
Figure = list[tuple[np.ndarray, float]]
Rng = np.random.Generator


def _arc(x: float, y: float, a: float, b: float, start: float = 0, stop: float = 360) -> np.ndarray:
    angles = np.radians(np.linspace(start, stop, 40))
    return np.stack([x + a * np.cos(angles), y + b * np.sin(angles)], axis=1)


def _bicycle(rng: Rng) -> Figure:
    radius = rng.uniform(0.17, 0.2)
    joints = np.array([(-0.31, 0), (0.31, 0), (-0.04, 0.02), (-0.13, -0.3), (0.21, -0.32)])
    rear, front, crank, seat, head = joints + rng.normal(0, 0.012, joints.shape)
    saddle, bar = seat + np.array([-0.02, -0.07]), head + np.array([-0.02, -0.09])
    tubes = [
        [crank, rear, seat, crank, head, seat],
        [front, head, bar, bar + np.array([rng.choice([-0.1, 0.09]), -0.01])],
        [seat, saddle],
    ]
    return [
        *((_arc(hub[0], hub[1], radius, radius), 0.028) for hub in (rear, front)),
        *((np.array(tube), 0.022) for tube in tubes),
        (_arc(saddle[0], saddle[1], 0.065, 0.02), 0),
        (_arc(crank[0], crank[1], 0.035, 0.035), 0),
    ]


def _teapot(rng: Rng) -> Figure:
    a, b, tip = rng.uniform(0.24, 0.3), rng.uniform(0.19, 0.25), rng.uniform(-0.22, -0.13)
    spout = [(a - 0.08, 0.14), (0.39, 0.04), (0.44, tip + 0.06), (0.5, tip), (0.41, tip)]
    return [
        (_arc(0, 0, a, b), 0),
        (np.array([*spout, (0.33, -0.03), (a - 0.08, -0.03)]), 0),
        (_arc(-a - 0.01, -0.02, 0.15, 0.125, 60, 300), 0.04),
        (_arc(0, 0.03 - b, 0.14, 0.075), 0),
        (_arc(0, -0.075 - b, 0.035, 0.035), 0),
        (np.array([(-0.13, b - 0.04), (0.13, b - 0.04), (0.16, b + 0.03), (-0.16, b + 0.03)]), 0),
    ]


CLASSES: dict[str, Callable[[Rng], Figure]] = {"bicycle": _bicycle, "teapot": _teapot}


def _look_alike(rng: Rng) -> Figure:
    """Spectacles, a mug or a scooter: the objects' own parts, put together otherwise."""
    cup = np.array([(-0.2, -0.22), (0.22, -0.22), (0.18, 0.22), (-0.16, 0.22)])
    deck = np.array([(-0.3, 0), (0.2, 0), (0.28, -0.06), (0.2, -0.55), (0.1, -0.55)])
    figures: list[Figure] = [
        [
            *((_arc(x, 0, 0.19, 0.17), 0.028) for x in (-0.26, 0.26)),
            (_arc(0, 0, 0.08, 0.06, 180), 0.028),
        ],
        [(cup, 0), (_arc(-0.2, 0, 0.16, 0.13, 80, 280), 0.04)],
        [*((_arc(x, 0.02, 0.09, 0.09), 0.028) for x in (-0.3, 0.3)), (deck, 0.025)],
    ]
    return figures[rng.integers(len(figures))]


def _scrap(rng: Rng) -> Figure:
    sides = rng.integers(3, 7)
    corners = np.radians(np.linspace(0, 360, sides + 1))
    outlines = [
        _arc(0, 0, 0.5, rng.uniform(0.3, 0.5)),
        np.stack([np.cos(corners), np.sin(corners)], axis=1) / 2,
        rng.uniform(-0.7, 0.7, (3, 2)),
    ]
    return [(outlines[rng.integers(3)], rng.choice([0, 0.045]))]


def _colour(hue: float, lightness: float, saturation: float) -> list[float]:
    return [255 * part for part in colorsys.hls_to_rgb(hue % 1, lightness, saturation)]


def _posed(figure: Figure, size: float, tilt: float, rng: Rng) -> Figure:
    """Turned by up to `tilt` degrees, foreshortened, perhaps mirrored, and `size` pixels long."""
    angle = np.radians(rng.uniform(-tilt, tilt))
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    view = np.array([[rng.choice([-1, 1]) * rng.uniform(0.82, 1), 0], [rng.normal(0, 0.06), 1]])
    return [(points @ view @ turn * size, width * size) for points, width in figure]


def _extent(figure: Figure) -> np.ndarray:
    low = np.min([points.min(axis=0) - width / 2 for points, width in figure], axis=0)
    high = np.max([points.max(axis=0) + width / 2 for points, width in figure], axis=0)
    return np.concatenate([low, high])


def _draw(canvas: np.ndarray, figure: Figure, place: np.ndarray, colour: list[float]) -> None:
    for points, width in figure:
        outline = [np.round((points + place) * _OVERSAMPLING).astype(np.int32)]
        if width:
            thickness = max(round(width * _OVERSAMPLING), 2)
            cv2.polylines(canvas, outline, False, colour, thickness, cv2.LINE_AA)
        else:
            cv2.fillPoly(canvas, outline, colour, cv2.LINE_AA)


def _free_place(figure: Figure, taken: list[np.ndarray], rng: Rng) -> np.ndarray | None:
    """A shift that puts the figure inside the scene, nearly clear of the boxes `taken`."""
    extent = _extent(figure)
    for _ in range(40):
        place = rng.uniform(2 - extent[:2], np.array([WIDTH, HEIGHT]) - 2 - extent[2:])
        if not taken or iou((extent + np.tile(place, 2))[None], np.array(taken)).max() < 0.04:
            return place
    return None


def draw_scene(names: list[str], rng: Rng) -> tuple[np.ndarray, list[tuple[str, np.ndarray]]]:
    """RGB pixels with the named objects, as many as fit, and each one's name and box."""
    hue = rng.random()
    corners = [_colour(hue + rng.normal(0, 0.08), rng.uniform(0.8, 0.93), 0.55) for _ in range(4)]
    size = (WIDTH * _OVERSAMPLING, HEIGHT * _OVERSAMPLING)
    canvas = cv2.resize(np.array(corners, np.uint8).reshape(2, 2, 3), size)

    def scatter(count: int, largest: float, lightness: tuple[float, float]) -> None:
        for _ in range(count):
            scrap = _posed(_scrap(rng), rng.uniform(0.3, 1) * largest, 180, rng)
            colour = _colour(hue + rng.normal(0, 0.2), rng.uniform(*lightness), 0.45)
            _draw(canvas, scrap, rng.uniform(0, (WIDTH, HEIGHT)), colour)

    scatter(7, 150, (0.72, 0.86))
    scatter(12, 70, (0.45, 0.75))
    boxes: list[np.ndarray] = []
    objects = []
    for name in [*names, None, None]:
        figure = _posed(CLASSES.get(name or "", _look_alike)(rng), rng.uniform(100, 170), 35, rng)
        if (place := _free_place(figure, boxes, rng)) is not None:
            _draw(canvas, figure, place, _colour(rng.random(), rng.uniform(0.22, 0.5), 0.6))
            boxes.append(_extent(figure) + np.tile(place, 2))
            objects += [(name, boxes[-1])] if name else []
    scatter(10, 60, (0.5, 0.9))
    pixels = cv2.resize(canvas, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
    grain = rng.normal(0, 3, (HEIGHT, WIDTH, 1))
    return np.clip(pixels + grain, 0, 255).astype(np.uint8), objects
