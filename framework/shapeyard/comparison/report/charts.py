"""The geometry of the report's charts. The templates turn it into SVG, and escape all text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shapeyard.answers import BACKGROUND_NAME
from shapeyard.comparison.results import Summary

LEFT, RIGHT, TOP, BOTTOM = 52, 466, 12, 270
COLOURS = ("#2563c9", "#e2711d", "#14946b", "#c2378f", "#7a55d6", "#a88a00", "#0e9bb8", "#8c564b")
OTHER_COLOUR = "#8792a2"
MOST_CLASSES = 20
CURVES = {
    "precision_recall": ("Precision against recall", "Recall", "Precision"),
    "recall_fppi": ("Recall against false positives", "False positives an image", "Recall"),
    "roc": ("ROC, image by image", "False positive rate", "True positive rate"),
}


def colour(place: int) -> str:
    return COLOURS[place] if place < len(COLOURS) else OTHER_COLOUR


@dataclass(frozen=True)
class Axis:
    """Maps values from the first tick to the last onto the pixels from `start` to `stop`."""

    ticks: Sequence[float]
    start: float
    stop: float
    logarithmic: bool = False

    def at(self, value: float) -> float:
        scale = math.log if self.logarithmic else float
        low, high = scale(self.ticks[0]), scale(self.ticks[-1])
        return round(self.start + (scale(value) - low) / (high - low) * (self.stop - self.start), 1)


def linear_axis(low: float, high: float, start: float, stop: float) -> Axis:
    """Up to about six round ticks that cover `low` to `high`."""
    step = next((s for s in (0.005, 0.01, 0.02, 0.05, 0.1, 0.2) if high - low <= 5 * s), 0.5)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    first -= first == last
    return Axis([round(tick * step, 3) for tick in range(first, last + 1)], start, stop)


def log_axis(low: float, high: float, start: float, stop: float) -> Axis:
    low, high = low / 1.15, high * 1.15
    factors = (1, 2, 5) if high / low < 200 else (1,)
    ticks = [factor * 10.0**power for power in range(-6, 9) for factor in factors]
    inside = slice(np.searchsorted(ticks, low) - 1, np.searchsorted(ticks, high) + 1)
    return Axis(ticks[inside], start, stop, logarithmic=True)


@dataclass(frozen=True)
class Chart:
    """`series` holds each pipeline's place in the leaderboard, its summary, and its marks."""

    x: Axis
    y: Axis
    series: list[tuple[int, Summary, list[tuple[float, float]]]]


def curve_chart(summaries: Sequence[Summary], name: str) -> Chart | None:
    """One curve of the leading pipelines, with the y axis cut to where they differ."""
    drawn = [(i, s) for i, s in enumerate(summaries[: len(COLOURS)]) if name in s.curves]
    if not drawn:
        return None
    probe = 0.8 if name == "precision_recall" else 0.02
    lowest = min(float(np.interp(probe, *summary.curves[name])) for _, summary in drawn)
    x = linear_axis(0, 1, LEFT, RIGHT)
    y = linear_axis(max(min(lowest - 0.1, 0.8), 0), 1, BOTTOM, TOP)
    series = [
        (place, summary, [(x.at(a), y.at(b)) for a, b in zip(*summary.curves[name], strict=True)])
        for place, summary in drawn
    ]
    return Chart(x, y, series[::-1])


def speed_chart(summaries: Sequence[Summary]) -> Chart | None:
    """Score against time. The marks are the mean and the two ends of its interval."""
    drawn = [
        (place, summary, max(time.mean, 1e-3), summary.score)
        for place, summary in enumerate(summaries)
        if summary.score and (time := summary.costs.get("milliseconds_per_image"))
    ]
    if not drawn:
        return None
    times = [time for _, _, time, _ in drawn]
    ends = [end for *_, score in drawn for end in (score.low, score.mean, score.high)]
    x, y = (
        log_axis(min(times), max(times), LEFT, RIGHT),
        linear_axis(min(ends), max(ends), BOTTOM, TOP),
    )
    series = [
        (place, summary, [(x.at(time), y.at(v)) for v in (score.mean, score.low, score.high)])
        for place, summary, time, score in drawn
    ]
    return Chart(x, y, series[::-1])


def difference_axis(summaries: Sequence[Summary], width: int) -> Axis:
    """For the leaderboard's intervals, with room around zero."""
    ends = [0.0, *(v for s in summaries if (d := s.difference) for v in (d.low, d.mean, d.high))]
    margin = (max(ends) - min(ends)) * 0.06 or 0.01
    return Axis([min(ends) - margin, max(ends) + margin], 0, width)


@dataclass(frozen=True)
class Confusion:
    """`shares` is each count's part of its row. `hidden` classes were left out for room."""

    names: list[str]
    counts: list[list[int]]
    shares: list[list[float]]
    hidden: int


def confusion(summary: Summary, classes: Sequence[str]) -> Confusion:
    """The classes that occur; of very many, those with the most errors."""
    counts, names = np.array(summary.confusion), [*classes, BACKGROUND_NAME]
    involved = counts.sum(axis=0) + counts.sum(axis=1)
    used = np.flatnonzero(involved)
    errors = (involved - 2 * counts.diagonal())[used]
    shown = np.sort(used[np.argsort(-errors, kind="stable")[:MOST_CLASSES]])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    if summary.task == "detection":
        # The background has no count of its own, so false alarms are set against all detections.
        shares[-1] = counts[-1] / np.maximum(counts.sum(axis=0), 1)
    block = np.ix_(shown, shown)
    return Confusion(
        [names[index] for index in shown],
        counts[block].tolist(),
        shares[block].round(2).tolist(),
        len(used) - len(shown),
    )
