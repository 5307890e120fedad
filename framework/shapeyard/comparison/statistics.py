"""Whether a difference between two pipelines is more than noise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shapeyard.metrics.outcomes import Outcomes, defined_mean

RESAMPLES = 1000
LEVEL = 0.95


@dataclass(frozen=True)
class Trial:
    """One run's outcomes. `groups` (I,) numbers the photograph behind each scored image."""

    outcomes: Outcomes
    groups: np.ndarray
    seed: int


def bootstrap(
    pipelines: Sequence[Sequence[Trial]], metric: str, resamples: int = RESAMPLES
) -> np.ndarray:
    """(pipelines, resamples): each pipeline's mean `metric` on the same resamples.

    A resample draws test photographs and seeds, both with replacement. A photograph has one weight
    in all the runs that test on it, so more seeds do not pass for more data.
    """
    rng = np.random.default_rng(0)
    pool = np.unique(np.concatenate([trial.groups for trials in pipelines for trial in trials]))
    seeds = sorted({trial.seed for trial in pipelines[0]})
    means = np.empty((len(pipelines), resamples))
    weights = np.zeros(pool[-1] + 1)
    for column in means.T:
        weights[pool] = np.bincount(rng.integers(len(pool), size=len(pool)), minlength=len(pool))
        drawn = rng.choice(seeds, len(seeds)).tolist()
        for row, trials in enumerate(pipelines):
            values = []
            for trial in trials:
                if times := drawn.count(trial.seed):
                    values += [trial.outcomes.metric(metric, weights[trial.groups])] * times
            column[row] = defined_mean(values)
    return means


def interval(replicates: np.ndarray) -> tuple[float, float]:
    """The central `LEVEL` of the replicates that are defined."""
    low, high = np.nanquantile(replicates, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    return float(low), float(high)
