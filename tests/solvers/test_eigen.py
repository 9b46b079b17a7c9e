"""Ratios of quadratics, against SciPy's eigensolver."""

import numpy as np
import pytest
from scipy import linalg

import tsvmopt as tv

rng = np.random.default_rng(0)
X, y = rng.normal(size=(40, 4)) + 1, np.arange(40) % 2
OWN, REST = (np.column_stack([X[y == label], np.ones(20)]) for label in (0, 1))


def solved(declaration, X=X, y=y, **params):
    return tv.solve(tv.classifier(declaration)(**params).problems(X, y)[0])


def gepsvm(f, own, rest, *, scale=1.0):
    return tv.rayleigh(scale * tv.square(f(own)), tv.square(f(rest)))


def test_singular_denominator():
    solution = solved(lambda f, own, rest: tv.rayleigh(tv.square(f(own)), tv.square(f.w)))
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(linalg.eigvalsh(20 * np.cov(X[::2].T, ddof=0))[0])
    assert np.linalg.norm(solution.coef[:-1]) == pytest.approx(1)


@pytest.mark.parametrize("c", [0.01, 1, 1e4])
def test_indefinite_numerator(c):
    def kppc(f, own, rest):
        return tv.rayleigh(tv.square(f(own)) - c * tv.square(f(rest)), tv.square(f.coef))

    solution, least = solved(kppc), linalg.eigvalsh(OWN.T @ OWN - c * REST.T @ REST)[0]
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(least, rel=1e-10)
    assert solution.dual_objective == pytest.approx(least, rel=1e-8)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_units_and_repeated_columns_change_nothing(scale):
    least = linalg.eigvalsh(OWN.T @ OWN, REST.T @ REST)[0]
    awkward = np.column_stack([X * [1e-6, 1, 1e6, 1], X[:, 1], np.zeros(40)])
    solution = solved(gepsvm, awkward, scale=scale)
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(scale * least, rel=1e-8)


def test_fewer_rows_than_features_give_zero():
    solution = solved(gepsvm, X[:4], y[:4])
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(0, abs=1e-20)


@pytest.mark.parametrize("c", [1, 2])
def test_unbounded_ratio(c):
    # At c = 1 the numerator is linear in the intercept, and at c = 2 concave.
    def falling(f, own, rest):
        return tv.rayleigh(tv.square(f(own)) - c * tv.square(f(rest)), tv.square(f.w))

    assert solved(falling).status == "unbounded"


def test_zero_denominator():
    solution = solved(lambda f, own, rest: tv.rayleigh(tv.square(f(own)), 0 * tv.square(f.w)))
    assert solution.status == "infeasible"


def test_other_solvers_refuse_and_name_eigen():
    with pytest.raises(ValueError, match=r"ratio of quadratics.*eigen"):
        tv.GEPSVM(solver="osqp").fit(X, y)


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        (lambda f, own, rest: tv.rayleigh(tv.hinge(f(own)), tv.square(f.w)), "not a square"),
        (lambda f, own, rest: tv.rayleigh(tv.square(1 + f(own)), tv.square(f.w)), "offset"),
        (lambda f, own, rest: tv.rayleigh(tv.square(f(own)) + 1, tv.square(f.w)), "two sums"),
        (lambda f, own, rest: tv.rayleigh(tv.square(f(own)), -tv.square(f.w)), "negative"),
        (lambda f, own, rest: tv.square(f.w) + gepsvm(f, own, rest), "whole objective"),
        (lambda f, own, rest: gepsvm(f, own, rest, scale=np.inf), "non-finite"),
    ],
)
def test_what_is_not_an_eigenproblem_is_refused(declaration, message):
    with pytest.raises(tv.DeclarationError, match=message):
        solved(declaration)
