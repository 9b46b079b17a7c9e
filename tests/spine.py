"""Data, and cvxpy models written from the formulas with none of tsvmopt's code."""

from importlib.util import find_spec

import cvxpy as cp
import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale

OUTSIDE_SOLVERS = [name for name in ("osqp", "ecos", "clarabel") if find_spec(name)]
CONVEX_SOLVERS = [
    "auto",
    "smo",
    "newton",
    *(name + side for name in OUTSIDE_SOLVERS for side in ("", ":dual")),
]


def wdbc(step=1, raw=False):
    X, y = load_breast_cancer(return_X_y=True)
    X, y = X[::step], y[::step]
    return (X if raw else scale(X)), y


def blobs(n=60, features=3, classes=2, seed=0, spread=2.0):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % classes
    return rng.normal(size=(n, features)) + spread * rng.normal(size=(classes, features))[y], y


def design(X, kernel="linear"):
    """Rows `(x, 1)`, or `(k(x, X), 1)` at scikit-learn's default width."""
    rows = X if kernel == "linear" else rbf_kernel(X, gamma=1 / (X.shape[1] * X.var()))
    return np.c_[rows, np.ones(len(X))]


def minimum(objective, constraints=()):
    """The objective at cvxpy's point, which is a true value whatever the solver believes."""
    problem = cp.Problem(cp.Minimize(objective), list(constraints))
    problem.solve(cp.CLARABEL, tol_gap_abs=1e-12, tol_gap_rel=1e-11, tol_feas=1e-11)
    assert problem.status in ("optimal", "optimal_inaccurate")
    return float(objective.value)


def pinball(r, tau):
    return cp.sum(cp.maximum(r, -tau * r))


def random_convex_table(rng):
    """Knots and pieces with a random mix of kinks, smooth joins, lines and parabolas."""
    knots = np.sort(rng.normal(size=rng.integers(0, 4)))
    pieces = [(rng.choice([0, rng.uniform(0.1, 2)]), rng.uniform(-2, 0.5), rng.normal())]
    for knot in knots:
        a, b, c = pieces[-1]
        value, slope = a * knot**2 + b * knot + c, 2 * a * knot + b
        a, slope = rng.choice([0, rng.uniform(0.1, 2)]), slope + rng.choice([0, rng.uniform(0, 2)])
        b = slope - 2 * a * knot
        pieces.append((a, b, value - a * knot**2 - b * knot))
    return list(knots), pieces


def table_value(knots, pieces, r):
    a, b, c = np.array(pieces)[np.searchsorted(knots, r)].T
    return a * r**2 + b * r + c
