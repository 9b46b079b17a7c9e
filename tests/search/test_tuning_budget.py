"""The limits on a tuning's points, folds and rows."""

from math import prod

import numpy as np
import pytest

import tsvmopt as tv
from tsvmopt.gallery import L1TWSVM, RampTWSVM
from tsvmopt.search.tuning_axes import Axis, Probe
from tsvmopt.search.tuning_budget import RowSampler, stages, usual_points, usual_rows

X, y = np.random.default_rng(0).normal(size=(1000, 3)), np.arange(1000) % 2


@pytest.mark.parametrize("budget", [2, 3, 7, 30, 100, 600, 10_000])
def test_no_budget_is_exceeded_however_many_the_parameters(budget):
    axes = [Axis(f"p{at}", 1.0, (-8, 8), 9, joint=at < 3) for at in range(12)]
    groups = stages(axes, budget)
    count = sum(prod(len(axis.values()) for axis in group) for group in groups)
    assert min(budget, 9**3 + 81) / 2 < count <= budget
    assert groups[0][0].name == "p0" and all(len(group) == 1 for group in groups[1:])
    assert all(axis.values()[axis.place_of_default()] == 1 for group in groups for axis in group)


def test_costly_models_get_fewer_points():
    plain, l1, ramp = (each().problems(X, y)[0] for each in (tv.TBSVM, L1TWSVM, RampTWSVM))
    assert [usual_points(each, 2) for each in (plain, l1, ramp)] == [600, 100, 100]
    assert [usual_points(plain, n_planes) for n_planes in (20, 40, 650)] == [600, 300, 30]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [({}, 100_000), ({"kernel": "rbf"}, 1000), ({"kernel": "rbf", "landmarks": 199}, 25_000)],
)
def test_the_rows_follow_the_number_of_variables(settings, expected):
    model = tv.TBSVM(**settings)
    assert usual_rows(lambda n: Probe.of(model, X[:n], y[:n])) == expected


def test_a_kernel_has_few_rows_even_if_its_first_classes_are_rare():
    model, labels = tv.TBSVM(kernel="rbf"), np.r_[0, 1, 2 + y]
    assert usual_rows(lambda n: Probe.of(model, X[:n], labels[:n])) == 1000


def test_folds_and_samples_keep_rare_classes():
    classes = np.repeat([0, 1, 2, 3], [600, 297, 2, 1])
    sampler = RowSampler(classes, np.random.RandomState(0))
    folds = sampler.folds(np.arange(900), 5)
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(899))
    for train, held in folds:
        assert not set(train) & set(held) and np.sum(classes[held] == 0) == 120
        counts = np.bincount(classes[sampler.sample(train, 90)])
        assert len(counts) == 4 and counts.min() > 0 and counts.sum() <= 90
        assert counts[0] == pytest.approx(2 * counts[1], abs=3)


def test_many_rows_need_fewer_folds_and_few_allow_fewer():
    def count(n_rows):
        sampler = RowSampler(np.zeros(n_rows, int), np.random.RandomState(0))
        return len(sampler.folds(np.arange(n_rows), 5))

    assert list(map(count, [4, 7, 2000, 4000, 100_000])) == [2, 3, 5, 3, 2]
    with pytest.raises(ValueError, match="too few"):
        count(3)
