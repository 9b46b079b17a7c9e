"""Whole `fit` calls at the default tolerance, certificate included and compilation not: the best
of several, against one run of a slow competitor. Tall data is `make_classification` with 5% label
noise. cvxpy gets the fastest of Clarabel, ECOS and OSQP that comes within 1e-4 of the optimum, in a
race on a tenth of the rows where there are many. `X.T @ X` gets its best number of threads.
LIBLINEAR gets the loosest tolerance that comes within 1e-5.

On 200 rows, Python's overhead dominates.
"""

import os
import warnings

import cvxpy as cp
import numpy as np
from scipy.linalg import cholesky, solve_triangular
from sklearn.datasets import load_breast_cancer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale
from sklearn.svm import SVC, LinearSVC
from threadpoolctl import threadpool_limits

import tsvmopt as tv
from solvers.benchmarks.measuring import (
    Ratio,
    compared,
    objective_of,
    once,
    real,
    tall,
    timed,
    with_ones,
)


def twin_objective(H, G, u):
    return ((H @ u) @ (H @ u) + u @ u) / 2 + np.maximum(1 + G @ u, 0).sum()


def twin_in_cvxpy(X, y, solver):
    A, total = with_ones(X), 0.0
    for label in (0, 1):
        H, G, u = A[y == label], A[y != label], cp.Variable(A.shape[1])
        squares = cp.sum_squares(H @ u) + cp.sum_squares(u)
        cp.Problem(cp.Minimize(squares / 2 + cp.sum(cp.pos(1 + G @ u)))).solve(solver)
        total += twin_objective(H, G, u.value)
    return total


def fastest_in_cvxpy(solve, expected):
    """The fastest of cvxpy's three solvers among those within 1e-4 of the optimum."""
    times = {}
    for solver in (cp.CLARABEL, cp.ECOS, cp.OSQP):
        with warnings.catch_warnings(action="ignore"):
            try:
                seconds, objective = once(lambda solver=solver: solve(solver))
            except cp.SolverError:
                continue
        if objective <= expected * (1 + 1e-4):
            times[solver] = seconds
    return min(times, key=times.get)


def against_cvxpy(work, model, solve, X, y):
    """On tall data the three solvers race on a tenth of the rows, and the winner runs on all."""
    trial = slice(None, None, 10 if len(y) > 15_000 else 1)
    expected = objective_of(model.fit(X[trial], y[trial]))
    solver = fastest_in_cvxpy(lambda solver: solve(X[trial], y[trial], solver), expected)
    ours, model = timed(lambda: model.fit(X, y))
    theirs, objective = once(lambda: solve(X, y, solver))
    check = compared(objective_of(model), objective)
    return Ratio(work, f"cvxpy with {solver}", ours, theirs, check)


def twin_in_rehline(X, y):
    """Each plane whitened by hand, which leaves ReHLine's own form: hinges and `|v|^2 / 2`."""
    from rehline import ReHLine

    planes = []
    for label in (0, 1):
        H, G = with_ones(X[y == label]), with_ones(X[y != label])
        R = cholesky(H.T @ H + np.eye(H.shape[1]))
        ones = np.ones((1, len(G)))
        model = ReHLine(C=1.0, U=ones, V=ones, tol=1e-4, max_iter=100_000)
        model.fit(solve_triangular(R, G.T, trans="T").T)
        planes.append(solve_triangular(R, model.coef_))
    return planes


def million_rows():
    X, y = tall(1_000_000)
    work = "TBSVM, 1,000,000 x 32"
    ours, model = timed(lambda: tv.TBSVM().fit(X, y))
    with threadpool_limits(1):
        alone = timed(lambda: X.T @ X)[0]
    yield Ratio(work, "one `X.T @ X`", ours, min(alone, timed(lambda: X.T @ X)[0]))
    theirs, planes = timed(lambda: twin_in_rehline(X, y), repeats=2, warm_up=False)
    A = with_ones(X)
    objective = sum(twin_objective(A[y == k], A[y != k], u) for k, u in enumerate(planes))
    check = compared(objective_of(model), objective)
    yield Ratio(work, "ReHLine, whitened by hand", ours, theirs, check)


def linear_twin():
    yield against_cvxpy("TBSVM, 100,000 x 32", tv.TBSVM(), twin_in_cvxpy, *tall(100_000))
    if "TSVMOPT_DATA" in os.environ:
        work = "TBSVM, magic (19,020 x 10)"
        yield against_cvxpy(work, tv.TBSVM(), twin_in_cvxpy, *real("magic"))


def linear_svm():
    """LIBLINEAR penalises the intercept, so it gets a large `intercept_scaling`, and the loosest
    tolerance that brings it within 1e-5 of the optimum. LIBSVM is quadratic in the rows: its time
    on a fifth of them, times five, is a bound below its time on all."""
    X, y = tall(100_000)
    ours, model = timed(lambda: tv.SVM().fit(X, y))
    for tol in (1e-1, 1e-2, 1e-3):
        rival = LinearSVC(
            loss="hinge", tol=tol, intercept_scaling=3, max_iter=10**6, random_state=0
        )
        theirs, rival = once(lambda rival=rival: rival.fit(X, y))
        w, margins = rival.coef_[0], (2 * y - 1) * rival.decision_function(X)
        objective = w @ w / 2 + np.maximum(1 - margins, 0).sum()
        if objective <= objective_of(model) * (1 + 1e-5):
            break
    libsvm = 5 * once(lambda: SVC(kernel="linear").fit(X[::5], y[::5]))[0]
    check = f"{compared(objective_of(model), objective)}; LIBSVM needs over {libsvm:.0f} s"
    against = f"LIBLINEAR at `tol={tol:g}`" if theirs <= libsvm else "LIBSVM (a lower bound)"
    yield Ratio("linear SVM, 100,000 x 32", against, ours, min(theirs, libsvm), check)


def landmarks():
    if "TSVMOPT_DATA" not in os.environ:
        return
    X, X_test, y, y_test = train_test_split(*real("magic"), test_size=0.2, random_state=0)
    model = tv.TBSVM(kernel="rbf", landmarks=300, random_state=0)
    ours, model = timed(lambda: model.fit(X, y))
    theirs, rival = timed(lambda: SVC().fit(X, y), repeats=2, warm_up=False)
    check = f"accuracy {model.score(X_test, y_test):.1%} against {rival.score(X_test, y_test):.1%}"
    yield Ratio("RBF TBSVM, 300 landmarks, magic", "`SVC`", ours, theirs, check)


def full_kernel():
    def solve(X, y, solver):
        return twin_in_cvxpy(rbf_kernel(X), y, solver)

    X, y = load_breast_cancer(return_X_y=True)
    yield against_cvxpy("RBF TBSVM, wdbc", tv.TBSVM(kernel="rbf"), solve, scale(X), y)


def regression():
    model = tv.HEpsilonTSVR()

    def solve(X, y, solver):
        """The two problems coincide, so cvxpy too solves one."""
        u = cp.Variable(X.shape[1] + 1)
        r = y - with_ones(X) @ u
        tube = cp.huber(cp.pos(cp.abs(r) - model.epsilon), model.delta) / (2 * model.delta)
        squares = cp.sum_squares(r) + model.ridge * cp.sum_squares(u[:-1])
        objective = squares / 2 + model.c * cp.sum(tube)
        cp.Problem(cp.Minimize(objective)).solve(solver)
        return 2 * objective.value

    X, rng = tall(100_000)[0], np.random.default_rng(0)
    y = X @ rng.normal(size=32) / 6 + 0.3 * rng.standard_t(3, len(X))
    yield against_cvxpy("HEpsilonTSVR, 100,000 x 32", model, solve, X, y)


def small():
    X, y = tall(200, 10)
    ours, model = timed(lambda: tv.TBSVM().fit(X, y), 200)
    for kernel in ("linear", "rbf"):
        theirs, rival = timed(lambda kernel=kernel: SVC(kernel=kernel).fit(X, y), 200)
        check = f"training accuracy {model.score(X, y):.1%} against {rival.score(X, y):.1%}"
        yield Ratio("TBSVM, 200 x 10", f"`SVC`, {kernel}", ours, theirs, check)


CASES = [million_rows, linear_twin, linear_svm, landmarks, full_kernel, regression, small]
