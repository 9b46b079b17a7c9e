import cvxpy as cp
import numpy as np
import pytest

import tsvmopt as tv
from tests.spine import CONVEX_SOLVERS, blobs, design, minimum, pinball, wdbc
from tsvmopt.gallery import L1TWSVM, NuTWSVM
from tsvmopt.solvers import Answer, Solver

X, y = blobs(40, spread=0.7)


@tv.classifier
def FreeIntercept(f, own, rest):
    return tv.square(f.w) + tv.hinge(1 - f(own)) + tv.hinge(1 + f(rest))


@tv.classifier
def LinearProgram(f, own, rest):
    return tv.absolute(f(own)) + tv.hinge(1 + f(rest)) + tv.absolute(f.w)


@tv.classifier
def Scaled(f, own, rest, *, factor=1.0, constant=0.0):
    shifted = tv.piecewise([0], [(0, -0.5, constant), (0, 1, constant)])
    objective = 0.5 * tv.square(f(own)) + 100 * shifted(1 + f(rest)) + 0.5 * tv.square(f.coef)
    return factor * objective + constant + 0 * tv.total(constant + f(rest))


@pytest.mark.parametrize("model", [tv.PinTWSVM, NuTWSVM, L1TWSVM, FreeIntercept, LinearProgram])
def test_the_dual_value_is_a_true_bound_whatever_the_multipliers(model):
    problem = model().problems(X, y)[0]
    optimum = tv.to_cvxpy(problem).solve(cp.CLARABEL)
    best, rng = tv.solve(problem), np.random.default_rng(0)
    for noise in np.repeat([1e-6, 1e-3, 1.0, 100.0], 5):
        point = best.point + noise * rng.normal(size=problem.size)
        wrong = {k: v + noise * rng.normal(size=len(v)) for k, v in best.multipliers.items()}
        certificate = tv.certify(problem, point, wrong)
        assert -np.inf < certificate.dual_objective <= optimum + 1e-7
        assert certificate.residuals.dual_feasibility < np.inf


class Liar(Solver):
    name = "liar"

    def __init__(self, error, multipliers=True):
        self.error, self.multipliers = error, multipliers

    def run(self, problem, settings):
        best = tv.solve(problem)
        multipliers = best.multipliers if self.multipliers else None
        return Answer(best.point * (1 + self.error), multipliers, claimed="optimal")


@pytest.mark.parametrize("multipliers", [True, False])
def test_a_solver_is_judged_by_its_point_and_not_its_word(multipliers):
    problem = tv.TBSVM().problems(X, y)[0]
    assert tv.solve(problem, Liar(0.0, multipliers)).status == "optimal"
    wrong = tv.solve(problem, Liar(0.01, multipliers))
    assert (wrong.status, wrong.claimed) == ("inaccurate", "optimal")
    assert wrong.objective - wrong.dual_objective > 1e-4
    assert tv.solve(problem, Liar(np.nan, multipliers)).status == "failed"


def test_a_point_outside_a_constraint_is_not_optimal():
    model = tv.classifier(lambda f, own, rest: tv.square(f.coef) + tv.require(f.b >= 1))
    solution = tv.solve(model().problems(X, y)[0], Liar(-0.001))
    assert solution.status == "inaccurate"
    assert solution.residuals.feasibility > 1e-4


@pytest.mark.parametrize("origin", [0.0, 1e6, 1e9])
def test_data_far_from_the_origin_excuse_no_violation(origin):
    def squares(f, own, rest):
        return tv.square(f(own)) + tv.square(1 + f(rest))

    def bounded(f, own, rest):
        return squares(f, own, rest) + tv.require(f(own) >= -0.1)

    free, problem = (tv.classifier(d)().problems(X + origin, y)[0] for d in (squares, bounded))
    assert tv.certify(problem, tv.solve(free).point, {}).residuals.feasibility > 1e-4
    assert tv.solve(problem).status == "optimal"


def test_the_gap_ignores_scale_and_constants():
    gaps = [
        tv.solve(Scaled(**params).problems(X, y)[0], Liar(0.01)).gap
        for params in ({}, {"factor": 1e-9}, {"factor": 1e9}, {"constant": 1e9})
    ]
    assert gaps[0] > 1e-4
    np.testing.assert_allclose(gaps, gaps[0], rtol=1e-6)


@pytest.mark.parametrize("solver", CONVEX_SOLVERS)
@pytest.mark.parametrize("factor", [1.0, 1e-9])
def test_unscaled_kernel_pinball_is_never_falsely_optimal(solver, factor):
    X, y = wdbc(step=6, raw=True)
    A, u = design(X, "rbf"), cp.Variable(len(X) + 1)
    squares = cp.sum_squares(A[y == 0] @ u) + cp.sum_squares(u)
    expected = minimum(squares / 2 + 100 * pinball(1 + A[y == 1] @ u, 0.5))
    solution = tv.solve(Scaled(kernel="rbf", factor=factor).problems(X, y)[0], solver)
    assert solution.status == "optimal"
    assert solution.objective / factor == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("solver", CONVEX_SOLVERS)
def test_an_optimum_of_zero_is_certified(solver):
    lines = np.c_[np.r_[np.arange(10.0), np.arange(10.0)], np.repeat([0.0, 1.0], 10)]
    model = tv.TWSVM(ridge=0, solver=solver).fit(lines, np.repeat([0, 1], 10))
    assert [each.objective for each in model.solutions_] == pytest.approx([0, 0], abs=1e-12)


@pytest.mark.parametrize("solver", CONVEX_SOLVERS)
def test_an_equality_has_one_sign_convention(solver):
    """The Lagrangian gains `y (left - right)`, and a constant is always the right side."""
    spellings = [
        (lambda f: f.b == 3, -6),
        (lambda f: 3 == f.b, -6),  # noqa: SIM300
        (lambda f: f.b - 3 == 0, -6),
        (lambda f: 3 - f.b == 0, 6),
        (lambda f: f.b >= 3, 6),
        (lambda f: 3 <= f.b, 6),  # noqa: SIM300
    ]
    for relation, expected in spellings:

        def declaration(f, own, rest, *, relation=relation):
            return tv.square(f.coef) + tv.require(relation(f), name="price")

        solution = tv.solve(tv.classifier(declaration)().problems(X, y)[0], solver)
        assert solution.multipliers["price"] == pytest.approx([expected])


@pytest.mark.parametrize("size", [1e12, 1e20])
@pytest.mark.parametrize("linear", [False, True])
def test_huge_multipliers_that_cancel_hide_no_gradient(size, linear):
    @tv.regressor
    def Pinned(f, rows, y):
        fit = tv.total(f(rows) * y) + tv.square(f.w) if linear else tv.square(y - f(rows))
        low, high = tv.total(f.w) >= 0, tv.total(f.w) <= 0
        return fit + tv.require(low, name="low") + tv.require(high, name="high")

    rows, target = np.array([[1.0, 0], [-1, 0], [0, 1], [0, -1]]), np.array([1.0, -1, -1, 1])
    problem = Pinned().problems(rows, target)[0]
    assert tv.solve(problem).objective < problem.objective(np.zeros(3)) - 1
    huge = {"low": np.array([size]), "high": np.array([size])}
    assert tv.certify(problem, np.zeros(3), huge).error > 1e-6


@pytest.mark.parametrize("seed", range(3))
def test_huge_columns_that_nearly_coincide_are_not_taken_for_equal(seed):
    """The second column differs from the first by the class, in its 14th digit."""
    rng, y = np.random.default_rng(seed), np.arange(20) % 2
    common = 1e14 * (1 + rng.random(20))
    problem = tv.TBSVM(ridge=1e-3).problems(np.column_stack([common, common + 2 * y]), y)[0]
    known = problem.objective(np.array([0.5, -0.5, 0.0]))
    solution = tv.solve(problem)
    assert known < 0.1
    assert solution.dual_objective <= known
    assert solution.status != "optimal" or solution.objective <= known


def test_a_solution_on_the_stored_kernel_certifies_on_the_problem_as_it_was_posed(monkeypatch):
    """Repeated rows lower the kernel's rank, and so the number of the norm's multipliers."""
    monkeypatch.setattr("tsvmopt.features.feature_map.MATRIX_FREE_FROM", 0)

    @tv.classifier
    def Unpenalised(f, own, rest, *, ridge=0.0):
        return tv.square(f(own)) + tv.hinge(1 + f(rest)) + ridge * tv.rkhs(f)

    rows = np.repeat(np.arange(4.0), 3)[:, None]
    problem = Unpenalised(kernel="rbf").problems(rows, np.tile([0, 0, 1], 4))[0]
    solution = tv.solve(problem)
    found = tv.certify(problem, solution.point, solution.multipliers)
    assert len(solution.multipliers["rkhs"]) == 4 and found.error <= 1e-6
    assert found.objective == pytest.approx(4 * 7 / 8)  # at each row, 2 f^2 + 1 + f with f = -1/4
