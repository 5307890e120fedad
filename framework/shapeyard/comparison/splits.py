"""Seeded, stratified splits by image, in which copies of one image stay together.

Each function takes a data set that `check_images` has seen, and optionally `groups`, (N,), equal
for copies; by default, identical images are copies. Splits depend on the images' content and
classes, and not on their names or order.
"""

import numpy as np

from shapeyard.answers import BACKGROUND
from shapeyard.data.dataset import Dataset

Split = tuple[np.ndarray, np.ndarray]


def identical_groups(dataset: Dataset) -> np.ndarray:
    """(N,) group numbers, equal for identical images."""
    contents = [sample.digest or str(sample.path) for sample in dataset.samples]
    return np.unique(contents, return_inverse=True)[1]


def _strata(dataset: Dataset, groups: np.ndarray | None) -> list[list[list[int]]]:
    """For each class, its groups of indices in order of content. A group with several classes
    counts as its rarest, which is the one most at risk of being absent from a side."""
    groups = identical_groups(dataset) if groups is None else groups
    samples = dataset.samples
    members: dict[int, list[int]] = {}
    for index in sorted(range(len(samples)), key=lambda i: samples[i].digest or samples[i].name):
        members.setdefault(int(groups[index]), []).append(index)
    present = [{s.tag, *s.labels[~s.ignored].tolist()} - {BACKGROUND} for s in samples]
    counts = np.bincount([label for labels in present for label in labels] or [0])
    strata: dict[str, list[list[int]]] = {}
    for group in members.values():
        ranked = [(counts[label], dataset.classes[label]) for i in group for label in present[i]]
        strata.setdefault(min(ranked, default=(0, ""))[1], []).append(group)
    return [strata[name] for name in sorted(strata)]


def _indices(groups: list[list[int]]) -> np.ndarray:
    return np.array(sorted(index for group in groups for index in group), np.int64)


def _with_rest(dataset: Dataset, test: list[list[int]]) -> Split:
    return np.setdiff1d(np.arange(len(dataset)), _indices(test)), _indices(test)


def _shuffled_free(stratum: list[list[int]], reserve: float, seed: int) -> list[list[int]]:
    free = stratum[round(reserve * len(stratum)) :]
    order = np.random.default_rng([seed, len(stratum)]).permutation(len(free))
    return [free[place] for place in order]


def reserved(dataset: Dataset, share: float, groups: np.ndarray | None = None) -> np.ndarray:
    """The fixed `share` of each class that `reserve` keeps out of every test part, to tune on."""
    strata = _strata(dataset, groups)
    return _indices([g for stratum in strata for g in stratum[: round(share * len(stratum))]])


def holdout(
    dataset: Dataset,
    test_share: float,
    seed: int,
    reserve: float = 0.0,
    groups: np.ndarray | None = None,
) -> Split:
    """Training and test indices. Each class of two images or more is on both sides."""
    test = []
    for stratum in _strata(dataset, groups):
        count = min(max(round(test_share * len(stratum)), 1), len(stratum) - 1)
        test += _shuffled_free(stratum, reserve, seed)[:count]
    return _with_rest(dataset, test)


def kfold(
    dataset: Dataset, folds: int, seed: int, reserve: float = 0.0, groups: np.ndarray | None = None
) -> list[Split]:
    """Training and test indices for each fold. Each image that is not reserved is tested once."""
    strata = _strata(dataset, groups)
    dealt = [group for stratum in strata for group in _shuffled_free(stratum, reserve, seed)]
    return [_with_rest(dataset, dealt[fold::folds]) for fold in range(folds)]
