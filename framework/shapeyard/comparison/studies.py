"""One data set of an experiment: read, checked, fingerprinted and split."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from shapeyard.answers import BACKGROUND
from shapeyard.comparison.cache import Cache, key_of
from shapeyard.comparison.experiment import DataSpec, Protocol
from shapeyard.comparison.jobs import annotation, decode_dataset, encode_dataset, file_hash
from shapeyard.comparison.packets import Packet
from shapeyard.comparison.splits import holdout, identical_groups, kfold
from shapeyard.comparison.versions import CodeVersion
from shapeyard.context import Context
from shapeyard.data.checking import check_images
from shapeyard.data.copies import group_copies
from shapeyard.data.dataset import Dataset, Problem
from shapeyard.data.loading import load_dataset
from shapeyard.errors import DataError

_NAMES_SHOWN = 5


@dataclass(frozen=True)
class Fold:
    """Indices into a study's images, for one seed."""

    seed: int
    number: int
    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Study:
    """`dataset` holds all the images, `groups` is equal for copies, and `contents` hashes each
    sample's file and annotation. `notes` are for the reader of the results."""

    name: str
    dataset: Dataset
    hashes: dict[Path, str | None]
    contents: list[str]
    groups: np.ndarray
    folds: list[Fold]
    protocol: str
    notes: list[str]

    @cached_property
    def encoded(self) -> dict[str, Any]:
        return encode_dataset(self.dataset, self.hashes)

    def fingerprint(self, indices: Sequence[int] | np.ndarray | None = None) -> str:
        """A hash of content, which moving or renaming the data leaves alone."""
        chosen = self.contents if indices is None else [self.contents[i] for i in indices]
        return key_of(self.dataset.classes, chosen)


def prepare_study(
    name: str,
    spec: DataSpec,
    protocol: Protocol,
    seeds: Sequence[int],
    context: Context,
    cache: Cache,
    code: CodeVersion,
) -> Study:
    pool, is_test = _load(spec, protocol)
    paths = list(dict.fromkeys(sample.path for sample in pool.samples))
    hashes = dict(zip(paths, context.map(file_hash, paths), strict=True))
    pool, groups = _checked(pool, hashes, protocol, context, cache, code)
    notes = [str(problem) for problem in pool.problems[:_NAMES_SHOWN]]
    if len(pool.problems) > _NAMES_SHOWN:
        notes.append(f"{len(pool.problems)} problems in all; `shapeyard data inspect` lists them.")
    if is_test is None:
        folds = list(_random_folds(pool, protocol, seeds, groups))
        if copies := len(groups) - len(set(groups.tolist())):
            notes.append(f"Copies of other images, each kept on its original's side: {copies}.")
    else:
        train, test = _given_sides(pool, is_test, groups, notes)
        folds = [Fold(seed, 0, train, test) for seed in seeds]
    if not all(len(fold.train) and len(fold.test) for fold in folds):
        raise DataError(
            f"{pool.source}: has too few distinct images ({len(set(groups.tolist()))}) for this "
            "protocol: one side of a split would be empty"
        )
    notes += _untrained_classes(pool, folds)
    contents = [key_of(hashes[sample.path], annotation(sample)) for sample in pool.samples]
    described = _describe(protocol, is_test is not None, len(seeds))
    return Study(name, pool, hashes, contents, groups, folds, described, notes)


def _load(spec: DataSpec, protocol: Protocol) -> tuple[Dataset, np.ndarray | None]:
    """All the images, and which are for testing if the given split is to be used."""
    main = spec.data or spec.train
    assert main is not None
    first = load_dataset(main, spec.format, None, spec.classes, spec.negatives)
    first = first if spec.own_negatives else _without_own_negatives(first)
    random = protocol.name in ("holdout", "kfold")
    train = first.with_split(spec.train_split) if spec.train_split else None
    if spec.test is None and spec.test_split is None:
        has_test = not {"test", "val"}.isdisjoint(first.splits)
        if protocol.name == "given" and not has_test:
            raise DataError(
                f"{main}: has no test or val split for the protocol `given`; name a test set, or "
                "use holdout or kfold"
            )
        if random or not has_test:
            return train or first, None
    second = first if spec.test is None else load_dataset(spec.test, spec.format)
    test = second.with_split(spec.test_split) if spec.test_split else second.for_evaluation()
    train = first.for_training() if train is None else train
    if second is first:
        # A split such as trainval may hold the one that is tested on.
        tested = {sample.path for sample in test.samples if not sample.added}
        train = replace(train, samples=[s for s in train.samples if s.path not in tested])
    classes = train.classes if spec.classes else (*train.classes, *test.classes)
    test = test.with_classes(classes)
    test = test if spec.own_negatives else _without_own_negatives(test)
    own = [sample for sample in test.samples if not sample.added]
    train = train.with_classes(classes)
    pool = replace(
        train,
        samples=[*train.samples, *own],
        source=train.source if second is first else f"{train.source} and {test.source}",
        problems=list(dict.fromkeys([*train.problems, *test.problems])),
    )
    return pool, None if random else np.arange(len(pool)) >= len(train)


def _without_own_negatives(data: Dataset) -> Dataset:
    return replace(data, samples=[s for s in data.samples if s.added or s.label != BACKGROUND])


def _checked(
    pool: Dataset,
    hashes: dict[Path, str | None],
    protocol: Protocol,
    context: Context,
    cache: Cache,
    code: CodeVersion,
) -> tuple[Dataset, np.ndarray]:
    """The checked images and their groups of copies. Both need decoding, so both are cached."""

    def check() -> Packet:
        checked = check_images(pool, context)
        if protocol.copies == "similar":
            groups = group_copies(checked.samples, context)
        else:
            groups = (
                np.arange(len(pool)) if protocol.copies == "ignore" else identical_groups(checked)
            )
        problems = [[problem.file, problem.message] for problem in checked.problems]
        return Packet({**encode_dataset(checked, hashes), "problems": problems}, {"groups": groups})

    stated = [sample.stated_size for sample in pool.samples]
    given = (encode_dataset(pool, hashes), stated, list(map(str, pool.problems)))
    packet = cache.remember(key_of("checked", given, protocol.copies, code), check)
    samples = [
        replace(checked, path=sample.path, added=sample.added)
        for checked, sample in zip(decode_dataset(packet.header).samples, pool.samples, strict=True)
    ]
    problems = [Problem(*problem) for problem in packet.header["problems"]]
    return replace(pool, samples=samples, problems=problems, chosen=True), packet.arrays["groups"]


def _random_folds(
    pool: Dataset, protocol: Protocol, seeds: Sequence[int], groups: np.ndarray
) -> Iterator[Fold]:
    for seed in seeds:
        if protocol.name == "kfold":
            splits = kfold(pool, protocol.folds, seed, protocol.reserve, groups)
        else:
            splits = [holdout(pool, protocol.test_share, seed, protocol.reserve, groups)]
        yield from (Fold(seed, number, *split) for number, split in enumerate(splits))


def _given_sides(
    pool: Dataset, is_test: np.ndarray, groups: np.ndarray, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The test side stays whole, so that scores can be set beside published ones."""
    added = np.flatnonzero([sample.added for sample in pool.samples])
    if len(added):
        share = is_test.sum() / max(len(pool) - len(added), 1)
        is_test = is_test.copy()
        is_test[added[holdout(pool.subset(added), share, 0, groups=groups[added])[1]]] = True
        notes.append("The added negatives were divided between training and test.")
    leaked = ~is_test & np.isin(groups, groups[is_test])
    if leaked.any():
        if (leaked | is_test).all():
            raise DataError(
                f"{pool.source}: every training image is also a test image; use a separate test "
                "set, or a holdout or k-fold protocol (to allow it: copies=ignore)"
            )
        names = [sample.name for sample in pool.subset(np.flatnonzero(leaked).tolist()).samples]
        listed = ", ".join(names[:_NAMES_SHOWN]) + (", ..." if len(names) > _NAMES_SHOWN else "")
        notes.append(f"Left out of training, as copies of test images: {len(names)} ({listed}).")
    return np.flatnonzero(~is_test & ~leaked), np.flatnonzero(is_test)


def _untrained_classes(pool: Dataset, folds: Sequence[Fold]) -> list[str]:
    missing = set()
    for fold in folds:
        trained, tested = pool.subset(fold.train).counts(), pool.subset(fold.test).counts()
        if not any(trained[name] and tested[name] for name in trained):
            sides = (", ".join(n for n in side if side[n]) or "none" for side in (trained, tested))
            raise DataError(
                "{}: no class is in both training ({}) and test ({}); classes are matched by "
                "name".format(pool.source, *sides)
            )
        missing |= {name for name, count in tested.items() if count and not trained[name]}
    listed = ", ".join(sorted(missing))
    return [f"Counted as background where training lacks them: {listed}."] if missing else []


def _describe(protocol: Protocol, given: bool, seeds: int) -> str:
    if given:
        text = "the given split"
    elif protocol.name == "kfold":
        text = f"stratified {protocol.folds}-fold cross-validation"
    else:
        text = f"a stratified holdout of {protocol.test_share:.0%}"
    if protocol.reserve:
        text += f", with a fixed {protocol.reserve:.0%} always in training"
    return f"{text}, {seeds} seed{'s' * (seeds > 1)}"
