"""The rules for learners."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from shapeyard.answers import BACKGROUND
from shapeyard.context import Context
from shapeyard.examples import FOLDS, Examples, Task
from shapeyard.interfaces import Learner, Regressor
from shapeyard.testing import rules
from shapeyard.testing.rules import Rules, require, require_array, require_close, require_same

WIDTH = 12
_CASES = {
    "one class and background": (0, BACKGROUND),
    "two classes": (0, 1),
    "three classes": (0, 1, 2),
    "two classes and background": (0, 1, BACKGROUND),
}


def toy_examples(kinds: tuple[int, ...], seed: int = 0) -> Examples:
    """Rows in which each label has three strong columns. The last column is always zero."""
    labels = np.repeat(kinds, 24)
    rows = np.random.default_rng(seed).random((len(labels), WIDTH), np.float32)
    rows += np.arange(WIDTH) // 3 == labels[:, None] % 4
    rows[:, -1] = 0
    numbers, classes = np.arange(len(labels)), ("a", "b", "c")[: max(kinds) + 1]
    task: Task = "detection" if BACKGROUND in kinds else "classification"
    return Examples(rows, labels, numbers, numbers % FOLDS, classes, task)


def learner_rules(build: Callable[[], Learner]) -> Rules:
    cases = _CASES | ({} if build().needs_negatives else {"one class alone": (0,)})
    usual = _CASES["two classes and background"]

    def fit(examples: Examples, jobs: int = 1) -> Learner:
        learner = build()
        learner.fit(examples, Context(jobs=jobs))
        return learner

    @cache
    def fitted(kinds: tuple[int, ...] = usual) -> Learner:
        return fit(toy_examples(kinds))

    def unseen(kinds: tuple[int, ...] = usual) -> np.ndarray:
        return toy_examples(kinds, seed=1).rows

    def shapes() -> None:
        for name, kinds in cases.items():
            rows, learner = unseen(kinds), fitted(kinds)
            shape = (len(rows), max(kinds) + 1)
            require_array(f"the scores for {name}", learner.score(rows), np.floating, shape)
        examples, rows = toy_examples(usual), unseen()
        shares = fitted().shares(rows, np.arange(len(rows)) % 2)
        if shares is not None:
            require_array("the result of `shares`", shares, np.floating, rows.shape)
        twins = fit(examples).cross_fit(examples, Context())
        require(len(twins) == FOLDS, f"`cross_fit` should give {FOLDS} twins, not {len(twins)}")
        for other in (*twins, fit(replace(examples, draft=True))):
            require_array(
                "a draft's or twin's scores", other.score(rows), np.floating, (len(rows), 2)
            )

    def seed() -> None:
        again = fit(toy_examples(usual), jobs=2).score(unseen())
        require_same("a second fit, on two threads, differs", again, fitted().score(unseen()))

    def empty() -> None:
        for name in ("score", "screen"):
            score = getattr(fitted(), name)
            for rows in (np.zeros((0, WIDTH), np.float32), np.zeros((1, WIDTH), np.float32)):
                what = f"`{name}` of {'a row of zeros' if len(rows) else 'no rows'}"
                require_array(what, score(rows), np.floating, (len(rows), 2))

    def batch() -> None:
        rows, score = unseen(), fitted().score
        singly = np.vstack([score(rows[index : index + 1]) for index in range(len(rows))])
        require_close("rows scored one at a time differ", singly, score(rows))
        require_close("rows in Fortran order differ", score(np.asfortranarray(rows)), score(rows))

    def saving() -> None:
        for kinds in cases.values():
            loaded, rows = build(), unseen(kinds)
            rules.reload({"learner": fitted(kinds)}, {"learner": loaded})
            loaded.check_arrays(WIDTH, max(kinds) + 1)
            wanted = fitted(kinds).score(rows)
            require_same("a copy given only `arrays` differs", loaded.score(rows), wanted)

    def fast() -> None:
        learner, rows = fitted(), unseen()
        scores, screened = learner.score(rows), learner.screen(rows)
        require_array("the result of `screen`", screened, np.floating, scores.shape)
        for quick, general in zip(screened.T, scores.T, strict=True):
            best = np.sort(general)[-5:]
            require_close("`screen` differs on the best rows", np.sort(quick)[-5:], best)
            chosen = general >= best[0]
            require_close("`screen` differs on the best rows", quick[chosen], general[chosen])
        if (linear := learner.linear()) is not None:
            require_array("the weights of `linear`", linear[0], np.float32, (2, WIDTH))
            require_close("`linear` differs from `score`", rows @ linear[0].T + linear[1], scores)

    def unchanged() -> None:
        examples, original, rows = toy_examples(usual), toy_examples(usual), unseen()
        fit(examples).score(rows)
        for name in ("rows", "labels", "images", "folds"):
            same = np.array_equal(getattr(examples, name), getattr(original, name))
            require(same, f"`fit` changed `examples.{name}`")
        require(np.array_equal(rows, unseen()), "`score` changed the rows")

    def order() -> None:
        for name, kinds in _CASES.items():
            examples = toy_examples(kinds, seed=1)
            for label, scores in enumerate(fitted(kinds).score(examples.rows).T):
                own = examples.labels == label
                inverted = (scores[own, None] < scores[~own]).mean()
                require(inverted < 0.7, f"with {name}, column {label} is lower on its own class")

    def regression() -> None:
        rows = toy_examples(usual).rows
        targets = rows[:, :4].astype(float) - rows[:, 4:8]
        learner, loaded = build(), build()
        assert isinstance(learner, Regressor) and isinstance(loaded, Regressor)
        learner.fit_regression(rows, targets, Context())
        estimates = learner.regress(rows)
        require_array("the result of `regress`", estimates, np.floating, targets.shape)
        require_array("`regress` of no rows", learner.regress(rows[:0]), np.floating, (0, 4))
        require(np.square(estimates - targets).mean() < targets.var(), "it is worse than the mean")
        rules.reload({"learner": learner}, {"learner": loaded})
        loaded.check_regression(WIDTH, 4)
        require_same("a copy given only `arrays` differs", loaded.regress(rows), estimates)

    return {
        rules.SHAPES: shapes,
        rules.SEED: seed,
        rules.EMPTY: empty,
        rules.BATCH: batch,
        rules.SAVING: saving,
        rules.FAST: fast,
        rules.UNCHANGED: unchanged,
        rules.ORDER: order,
    } | ({rules.REGRESSION: regression} if isinstance(build(), Regressor) else {})
