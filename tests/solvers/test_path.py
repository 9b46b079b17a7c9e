from itertools import product

import numpy as np
import pytest
from scipy import sparse

import tsvmopt as tv
from tests.spine import blobs
from tsvmopt.certificate.family import certify_family
from tsvmopt.language.rebinding import rebound
from tsvmopt.rewrites.family import families
from tsvmopt.solvers.path import solve_along

X, y = blobs(40, spread=0.8)
X[-3:] = X[:3]
TARGET = np.sin(X[:, 0]) + X[:, 1]
WIDE = 2.0 ** np.arange(-8, 9, 4)


@tv.classifier
def Mixed(f, own, rest, *, c=1.0, ridge=1.0, delta=0.5):
    losses = tv.huber(1 + f(rest), delta) + tv.insensitive(f(own), delta)
    return tv.square(f(own)) + c * losses + ridge * tv.rkhs(f) + 0.1 * tv.total(f(rest))


def family_of(model, grid, X=X, y=y, **fit):
    first = model.problems(X, y, **fit)[0]
    problems = [first]
    for values in product(*grid.values()):
        params = first.source[1].params | dict(zip(grid, values, strict=True))
        problems.append(rebound(problems[-1], params))
    return problems[1:]


@pytest.mark.parametrize(
    ("model", "grid", "data"),
    [
        (tv.TBSVM(kernel="rbf"), {"ridge": WIDE, "c": WIDE}, {}),
        (tv.TBSVM(), {"ridge": [1e-9, *WIDE], "c": [1.0, 9.0]}, {"X": sparse.csr_array(X)}),
        (tv.TWSVM(ridge=0.0), {"c": WIDE}, {"sample_weight": np.arange(40) % 3}),
        (tv.PinTWSVM(kernel="rbf", gamma=0.01), {"tau": [0.0, 0.4, 1.0], "c": WIDE}, {}),
        (tv.LSTSVM(kernel="rbf"), {"ridge": WIDE, "c": WIDE}, {}),
        (tv.LSTSVM(), {"ridge": WIDE, "c": WIDE}, {"sample_weight": 1 + np.arange(40) % 3}),
        (tv.PTSVM(), {"ridge": WIDE, "c": [0.01, 1.0]}, {}),
        (Mixed(kernel="rbf"), {"ridge": WIDE, "c": [0.5, 3.0], "delta": [0.4]}, {}),
        (tv.SVM(kernel="rbf"), {"c": WIDE[2:]}, {}),
        (tv.SVR(), {"epsilon": [0.05, 0.3], "c": WIDE[2:]}, {"y": TARGET}),
        (tv.HEpsilonTSVR(kernel="rbf"), {"ridge": WIDE, "delta": [0.1, 0.5]}, {"y": TARGET}),
    ],
)
def test_a_path_certifies_what_an_outside_solver_finds(model, grid, data):
    problems = family_of(model, grid, **data)
    solutions = solve_along(problems, 1e-6)
    assert len(solutions) >= 0.8 * len(problems)
    for index, (problem, solution) in enumerate(solutions.items()):
        alone = tv.certify(problem, solution.point, solution.multipliers)
        assert solution.status == "optimal" and alone.error <= 1e-6
        assert solution.objective == pytest.approx(alone.objective, rel=1e-9)
        if not index % 4:
            theirs = tv.solve(problem, "clarabel", tol=1e-8)
            assert solution.objective == pytest.approx(theirs.objective, rel=1e-6, abs=1e-9)


@tv.classifier
def Signed(f, own, rest, *, c=1.0, ridge=1.0):
    errors = tv.huber(1 - 2 * f(rest), 0.5) + tv.hinge(
        rest.compute(lambda X: 1 + X[:, 0] ** 2) * f(rest) + 0.2
    )
    return c * errors + tv.square(f(own) - 0.1) + ridge * tv.square(f.w) + 3 * tv.square(f.b)


@pytest.mark.parametrize("model", [tv.TBSVM(kernel="rbf"), Signed(kernel="laplacian")])
def test_a_kernel_under_a_ridge_needs_no_factor_of_the_whole_hessian(model, monkeypatch):
    monkeypatch.setattr("tsvmopt.features.feature_map.MATRIX_FREE_FROM", 0)
    problems = family_of(model, {"ridge": [0.1, 4.0], "c": WIDE[1:4]})
    with monkeypatch.context() as patch:
        patch.setattr("tsvmopt.solvers.path.families", None)
        solutions = solve_along(problems, 1e-6)
    for problem in problems:
        theirs = tv.solve(problem, "clarabel", tol=1e-8).objective
        assert solutions[problem].objective == pytest.approx(theirs, rel=1e-6)
        assert problem.objective(solutions[problem].point) == pytest.approx(theirs, rel=1e-6)


@pytest.mark.parametrize("model", [tv.TBSVM(kernel="rbf"), tv.SVM()])
def test_the_family_gap_never_understates_the_error_of_a_spoilt_point(model):
    grid = {"c": WIDE[1:]} | ({"ridge": WIDE} if "ridge" in model.get_params() else {})
    [family] = families(family_of(model, grid))
    best, rng = [tv.solve(each) for each in family.problems], np.random.default_rng(0)
    for noise in (1e-6, 1e-3, 1e-1):
        points = np.array([s.point * rng.normal(1, noise, len(s.point)) for s in best])
        y = np.array([s.multipliers["hinge"] * rng.normal(1, noise) for s in best])
        found = certify_family(family, points, {1: y})
        for problem, u, solution, certificate in zip(
            family.problems, points, best, found, strict=True
        ):
            assert certificate.dual_objective <= solution.objective * (1 + 1e-9)
            assert certificate.gap >= 1 - solution.objective / problem.objective(u) - 1e-9


def test_a_far_target_does_not_hide_a_family_gap():
    target = np.append(TARGET[:-1], 1e12)
    [family] = families(family_of(tv.SVR(), {"c": [1.0, 2.0]}, y=target))
    best = [tv.solve(each) for each in family.problems]
    points = np.array([each.point * 1.1 for each in best])
    y = np.array([each.multipliers["insensitive"] for each in best])
    assert all(each.gap > 1e-4 for each in certify_family(family, points, {1: y}))


def test_other_problems_are_left_to_the_usual_solver():
    assert not solve_along(family_of(tv.gallery.L1TWSVM(), {"c": WIDE}), 1e-6)
    assert not solve_along(family_of(tv.gallery.RampTWSVM(), {"c": WIDE}), 1e-6)
    assert not solve_along(family_of(tv.SVM(), {"c": [1e-5, 2e-5]}), 1e-6)  # the intercept is free


@pytest.mark.parametrize("seed", range(12))
def test_what_a_path_certifies_on_badly_scaled_data_passes_the_full_certificate(seed):
    rng = np.random.default_rng(seed)
    rows = X * 10.0 ** rng.integers(-2, 4, 3) + rng.choice([0, 0, 1e3])
    kind = [tv.TBSVM, tv.LSTSVM, tv.EpsilonTSVR][seed % 3]
    model = kind(kernel="poly", gamma=2.0 ** rng.integers(-8, 4))
    target = TARGET + rng.choice([0, 1e7]) if kind is tv.EpsilonTSVR else y
    for grid in {"ridge": WIDE, "c": [1e-3, 1e3]}, {"ridge": [0.0], "c": WIDE}:
        for problem, solution in solve_along(family_of(model, grid, rows, target), 1e-6).items():
            assert tv.certify(problem, solution.point, solution.multipliers).error <= 1e-6
