"""The choice among near-ties."""

import numpy as np
import pytest

from tsvmopt.search.tuning_choice import choose


def on_folds(means, noise):
    """Four folds with exactly these means, some of them easy for every point."""
    errors = np.random.default_rng(0).normal(0, noise, (4, len(means)))
    return np.array(means) + errors - errors.mean(axis=0) + np.c_[[0.1, -0.1, 0.05, -0.05]]


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e6, -1e7)])
def test_a_lone_peak_wins_only_if_it_is_beyond_chance(scale, shift):
    means = [0.5, 0.81, 0.5, 0.5, 0.8, 0.8, 0.8, 0.5]
    assert choose(scale * on_folds(means, 0.1) + shift, [3]) == (5,)
    assert choose(scale * on_folds(means, 0.001) + shift, [3]) == (1,)


def test_a_collapse_beside_the_best_point_does_not_count_against_it():
    assert choose(on_folds([0.5, 0.6, 0.7, 0.9, -1e9], 0.01), [2]) == (3,)


def test_a_bad_or_failed_point_between_good_ones_is_not_chosen():
    for bad in (0.0, np.nan, -np.inf):
        scores = np.ones((3, 5, 5))
        scores[:, 2, 2] = bad
        assert choose(scores, [2, 2]) != (2, 2)


@pytest.mark.parametrize("n_folds", [1, 5])
@pytest.mark.parametrize("default", [(3, 4), (0, 8), (1, 2)])
def test_a_parameter_that_changes_nothing_keeps_its_default(n_folds, default):
    assert choose(np.full((n_folds, 7, 9), 0.8), default) == default


@pytest.mark.parametrize("seed", range(5))
def test_a_solvers_noise_does_not_break_a_tie(seed):
    scores = np.tile([0.1, 0.4, 0.8, 0.9, 0.93, 0.93, 0.93, 0.93, 0.93], (2, 1))
    noise = np.random.default_rng(seed).normal(0, 1e-9, scores.shape)
    assert choose(scores + noise, [4]) == choose(scores, [4])
