import numpy as np
import pytest

from tsvmopt.studies import generators


@pytest.mark.parametrize("generate", generators.GENERATORS.values())
def test_the_seed_fixes_the_draw(generate):
    first, again, other = (np.vstack(generate(30, seed=seed)[0]) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_sinc():
    X, y = generators.sinc(5000, noise=0.2, distribution="uniform")
    error = y - np.sin(X[:, 0]) / X[:, 0]
    assert 0.199 < np.abs(error).max() <= 0.2
    assert 12.5 < np.abs(X).max() <= 4 * np.pi


@pytest.mark.parametrize(("shape", "lowest"), [("x", -1), ("v", 0)])
def test_cross_planes(shape, lowest):
    X, y = generators.cross_planes(1000, noise=0, shape=shape)
    assert np.array_equal(X[:, 1], np.where(y == 1, X[:, 0], -X[:, 0]))
    assert X[:, 1].min() == pytest.approx(lowest, abs=0.02)


def test_sparse_gaussian_has_the_stated_moments():
    X, y = generators.sparse_gaussian(100_000, p=7)
    covariance = np.eye(7)
    covariance[:5, :5] -= 0.2 * (1 - np.eye(5))
    for label, sign in [(0, -1), (1, 1)]:
        mean = sign * np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0, 0])
        assert X[y == label].mean(axis=0) == pytest.approx(mean, abs=0.02)
        assert np.cov(X[y == label].T) == pytest.approx(covariance, abs=0.03)


def test_point_sets_are_ragged_and_differ_in_spread():
    X, y = generators.point_sets(600, p=3, points=(4, 6), spread=(0.5, 2))
    assert {each.shape for each in X} == {(4, 3), (5, 3), (6, 3)}
    variances = np.array([each.var(axis=0, ddof=1).mean() for each in X])
    assert [variances[y == c].mean() for c in (0, 1)] == pytest.approx([0.25, 4], rel=0.1)
