"""From the runs on one data set to a ranked summary of each pipeline."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapeyard.answers import BACKGROUND
from shapeyard.comparison.jobs import outcomes_in
from shapeyard.comparison.mistakes import worst_mistakes
from shapeyard.comparison.packets import Packet
from shapeyard.comparison.results import COSTS, Interval, Spread, Summary
from shapeyard.comparison.statistics import Trial, bootstrap, interval
from shapeyard.comparison.studies import Fold, Study
from shapeyard.data.dataset import Sample
from shapeyard.metrics import METRICS, ClassOutcomes, Curve, DetectionOutcomes
from shapeyard.metrics.outcomes import confusion_matrix

_DEFAULT_METRICS = ("ap50", "accuracy", "roc_auc")
_RECALLS = np.linspace(0, 1, 101)
_ALARM_RATES = np.linspace(0, 1, 101) ** 2  # Dense near 0, where good curves differ.


@dataclass(frozen=True)
class Finished:
    """A run that succeeded."""

    study: Study
    fold: Fold
    result: Packet

    @cached_property
    def outcomes(self) -> ClassOutcomes | DetectionOutcomes:
        return outcomes_in(self.result)

    @cached_property
    def samples(self) -> Sequence[Sample]:
        test = self.study.dataset.subset(self.fold.test)
        return (test.cropped() if self.result.header["cropped"] else test).samples

    def trial(self) -> Trial:
        images = self.study.dataset.samples
        group = {images[index].path: self.study.groups[index] for index in self.fold.test}
        return Trial(self.outcomes, np.array([group[s.path] for s in self.samples]), self.fold.seed)

    def confusion(self) -> np.ndarray:
        """In the order of the data set's classes, of which the model may lack some."""
        header, classes = self.result.header, self.study.dataset.classes
        truth, predicted = self.outcomes.pairs(header["threshold"])
        places = np.array([*map(classes.index, header["classes"]), BACKGROUND])
        return confusion_matrix(places[truth], places[predicted], len(classes))


def summarise(
    pipelines: Mapping[str, Sequence[Finished]], metric: str | None
) -> tuple[list[Summary], str | None]:
    """The summaries, the leader first, and the metric that ranks them."""
    summaries = [_summary(name, runs) for name, runs in pipelines.items()]
    if metric is None:
        metric = max(_DEFAULT_METRICS, key=lambda name: sum(name in s.metrics for s in summaries))
    ranked = [summary for summary in summaries if metric in summary.metrics]
    if not ranked:
        return summaries, None
    sign = -1 if METRICS[metric].higher_is_better else 1
    ranked.sort(key=lambda summary: sign * summary.metrics[metric].mean)
    means = [summary.metrics[metric].mean for summary in ranked]
    replicates = bootstrap([[run.trial() for run in pipelines[s.pipeline]] for s in ranked], metric)
    for place, summary in enumerate(ranked):
        summary.rank = means.index(means[place]) + 1
        summary.score = _interval(means[place], replicates[place])
        if place:
            difference = replicates[place] - replicates[0]
            summary.difference = _interval(means[place] - means[0], difference)
    return ranked + [summary for summary in summaries if summary.rank is None], metric


def _interval(mean: float, replicates: np.ndarray) -> Interval:
    low, high = interval(replicates)
    return Interval(mean=mean, low=low, high=high)


def _spreads(rows: Sequence[Mapping[str, float | None]], names: Iterable[str]) -> dict[str, Spread]:
    spreads = {}
    for name in names:
        if values := [value for row in rows if (value := row.get(name)) is not None]:
            spread = float(np.std(values, ddof=1)) if len(values) > 1 else None
            spreads[name] = Spread(mean=float(np.mean(values)), spread=spread)
    return spreads


def _summary(name: str, runs: Sequence[Finished]) -> Summary:
    first, headers = runs[0], [run.result.header for run in runs]
    misses, false_alarms = worst_mistakes(
        first.outcomes, first.samples, headers[0]["classes"], headers[0]["threshold"]
    )
    per_class = {
        label: _spreads([header["per_class"].get(label, {}) for header in headers], METRICS)
        for label in first.study.dataset.classes
    }
    return Summary(
        dataset=first.study.name,
        pipeline=name,
        status="ok",
        runs=len(runs),
        task=headers[0]["task"],
        cropped=headers[0]["cropped"],
        metrics=_spreads([header["metrics"] for header in headers], METRICS),
        per_class={label: spreads for label, spreads in per_class.items() if spreads},
        costs=_spreads(headers, COSTS),
        curves=_curves([run.outcomes for run in runs]),
        confusion=np.sum([run.confusion() for run in runs], axis=0).tolist(),
        misses=misses,
        false_alarms=false_alarms,
    )


def _curves(
    runs: Sequence[ClassOutcomes | DetectionOutcomes],
) -> dict[str, tuple[list[float], list[float]]]:
    """Each curve at fixed x values, averaged over classes and runs."""
    images = [ranking.curve() for outcomes in runs for ranking in outcomes.image_rankings]
    boxes = [
        levels[0].curve()
        for outcomes in runs
        if isinstance(outcomes, DetectionOutcomes)
        for levels in outcomes.box_rankings
    ]

    def roc(curve: Curve, rates: np.ndarray) -> np.ndarray:
        return np.interp(rates, curve.alarm_rate, curve.recall)

    plans: dict[str, tuple[list[Curve], Callable[..., np.ndarray], np.ndarray]] = {
        "precision_recall": (boxes or images, Curve.best_precision, _RECALLS),
        "roc": (images, roc, _ALARM_RATES),
        "recall_fppi": (boxes, Curve.best_recall, _ALARM_RATES),
    }
    curves = {}
    for name, (each, read, xs) in plans.items():
        if ys := [read(curve, xs) for curve in each if curve.positives and curve.trials]:
            curves[name] = xs.round(4).tolist(), np.mean(ys, axis=0).round(4).tolist()
    return curves
