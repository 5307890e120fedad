import numpy as np
import pytest

from shapeyard.comparison.statistics import Trial, bootstrap, interval
from shapeyard.metrics import ClassOutcomes


def trial(right, seed=0, groups=None):
    count = len(right)
    blank = np.zeros((count, 1))
    outcomes = ClassOutcomes(blank, blank, np.ones(count, int), np.asarray(right, int))
    return Trial(outcomes, np.arange(count) if groups is None else groups, seed)


def width(trials):
    return np.ptp(interval(bootstrap([trials], "accuracy")[0]))


RIGHT = np.arange(400) % 4 > 0
BINOMIAL = 2 * 1.96 * (0.75 * 0.25 / 400) ** 0.5


def test_the_interval_of_an_accuracy_is_the_binomial_one():
    assert width([trial(RIGHT)]) == pytest.approx(BINOMIAL, rel=0.1)


def test_more_seeds_and_copies_do_not_pass_for_more_data():
    assert width([trial(RIGHT, seed) for seed in range(5)]) == pytest.approx(BINOMIAL, rel=0.1)
    copied = trial(RIGHT.repeat(4), groups=np.arange(400).repeat(4))
    assert width([copied]) == pytest.approx(BINOMIAL, rel=0.1)


def test_seeds_that_disagree_widen_the_interval():
    assert width([trial(RIGHT), trial(~RIGHT, 1)]) > 0.5


def test_pairing_shows_a_small_steady_gain_and_no_gain_where_errors_merely_move():
    better, moved = RIGHT | (np.arange(400) < 32), np.roll(RIGHT | (np.arange(400) < 32), 1)
    base, steady, noisy = bootstrap([[trial(r)] for r in (RIGHT, better, moved)], "accuracy")
    assert interval(steady - base)[0] > 0 > interval(noisy - base)[0]
