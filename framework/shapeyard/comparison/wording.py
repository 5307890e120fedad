"""Results in words and rounded figures, the same in the terminal and in the report."""

from collections.abc import Sequence

from shapeyard.comparison.results import DatasetRecord, Results, Spread, Summary
from shapeyard.metrics.catalogue import METRICS

COST_TITLES = {
    "train_seconds": "Training",
    "milliseconds_per_image": "An image",
    "peak_memory_mb": "Peak memory",
    "model_mb": "Model",
}
FEW_IMAGES = 40
_UNITS = {"train_seconds": "s", "milliseconds_per_image": "ms"}
_SHOWN = {
    "detection": ("ap50", "ap50_95", "recall_at_fppi", "roc_auc"),
    "classification": ("accuracy", "roc_auc", "accuracy_at_eer"),
}


def rounded(value: float) -> str:
    """Two or three significant figures, without an exponent."""
    return f"{value:,.{0 if value >= 10 else 1 if value >= 1 else 2}f}"


def spread(value: Spread | None) -> str:
    if value is None:
        return "-"
    return f"{value.mean:.3f}" + ("" if value.spread is None else f" ±{value.spread:.3f}")


def cost(summary: Summary, name: str) -> str:
    if name not in summary.costs:
        return "-"
    value, unit = summary.costs[name].mean, _UNITS.get(name, "MB")
    if unit == "MB" and value < 1:
        value, unit = value * 1000, "kB"
    return f"{rounded(value)} {unit}"


def behind(summary: Summary) -> str:
    """The difference from the leader, with its interval."""
    gap = summary.difference
    if gap is None:
        return "leader" if summary.rank else "-"
    return f"{gap.mean:+.3f} ({gap.low:+.3f} to {gap.high:+.3f})"


def leading_metrics(dataset: DatasetRecord, summaries: Sequence[Summary]) -> list[str]:
    """The ranking metric, then the few that best describe these pipelines."""
    names = [dataset.metric, *(name for s in summaries for name in _SHOWN.get(s.task or "", ()))]
    return [n for n in dict.fromkeys(names) if n and any(n in s.metrics for s in summaries)]


def verdict(dataset: DatasetRecord, summaries: Sequence[Summary]) -> str:
    """Who leads, by how much, and whether that could be noise."""
    ranked = [summary for summary in summaries if summary.score]
    if not ranked or dataset.metric is None:
        return "No pipeline could be ranked."
    leader, *others = ranked
    title, score = METRICS[dataset.metric].title, leader.metrics[dataset.metric].mean
    if not others:
        return f"{leader.pipeline} scores {score:.3f} on {title}, with nothing to set it against."
    close = [s.pipeline for s in others if s.difference and not s.difference.excludes_zero]
    gap = abs(score - others[0].metrics[dataset.metric].mean)
    opening = f"{leader.pipeline} {'leads' if gap else 'ties'} on {title} with {score:.3f}"
    if not close:
        return (
            f"{opening}. It is {gap:.3f} ahead of {others[0].pipeline}, which is more than noise."
        )
    rivals = " or ".join(close) if len(close) < 3 else f"{len(close)} others"
    return f"{opening}{', but' if gap else ';'} this test cannot tell it from {rivals}."


def cautions(results: Results, dataset: DatasetRecord) -> list[str]:
    """What a reader should know before trusting one data set's figures."""
    runs = [run for run in results.runs if run.dataset == dataset.name and run.status == "ok"]
    scored = [summary for summary in results.on(dataset.name) if summary.status == "ok"]
    notes = list(dataset.notes)
    if not dataset.complete:
        notes.insert(0, "Incomplete: test images that could not be read count as missed.")
    tested = sum({run.fold: run.test_images for run in runs}.values())
    if 0 < tested < FEW_IMAGES:
        notes.append("With so few test images, even the intervals are rough.")
    if len({summary.cropped for summary in scored}) > 1:
        cropped = ", ".join(summary.pipeline for summary in scored if summary.cropped)
        notes.append(f"Tested on boxes that were cut out for them, an easier task: {cropped}.")
    if len({run.machine for run in runs}) > 1:
        notes.append("The runs were timed on different kinds of machine.")
    return notes
