"""Batch SMO and the certificate without the matrix, against the stored matrix and LIBSVM."""

import sys
from unittest.mock import patch

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.svm import SVC, SVR

import tsvmopt as tv
from tests.solvers.test_wide_data import peak_of
from tsvmopt.certificate.convex import certify
from tsvmopt.features import feature_map
from tsvmopt.language.kernel_matrix import KernelMatrix
from tsvmopt.language.kernel_rows import with_stored_kernel
from tsvmopt.rewrites.kernel_form import kernel_form
from tsvmopt.runtime import memory, progress
from tsvmopt.solvers import batches
from tsvmopt.solvers.settings import Settings

pytestmark = pytest.mark.filterwarnings("ignore::tsvmopt.DegeneratePlaneWarning")

LOSSES = [
    tv.hinge,
    tv.square,
    tv.absolute,
    lambda r: tv.pinball(r, 0.3),
    lambda r: tv.huber(r, 0.5),
    lambda r: tv.insensitive(r, 0.2),
    lambda r: tv.hinge(r) + 0.25 * tv.hinge(r - 1) + tv.square(0.1 * r),
]


@pytest.fixture
def never_stored(monkeypatch):
    monkeypatch.setattr(KernelMatrix, "stored", property(lambda _: pytest.fail("K was stored")))


@pytest.fixture
def always_matrix_free(monkeypatch):
    monkeypatch.setattr(feature_map, "MATRIX_FREE_FROM", 0)


def sample(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    return X, X[:, 0] * X[:, 1] + 0.3 * rng.normal(size=n)


def random_problem(seed, norm=tv.rkhs):
    rng = np.random.default_rng(seed)
    X, target = sample(rng.integers(12, 90), seed)
    if seed % 3 == 0:
        X[5:10] = X[:5]
    weights = rng.integers(1, 9, len(X)) / 4 if seed % 2 else None
    near, far = (LOSSES[i] for i in rng.integers(len(LOSSES), size=2))
    gamma, ridge = 2.0 ** rng.integers(-10, 11, 2)
    intercept = rng.choice(["free", "penalised", "none"])

    def penalty(f):
        return ridge * (norm(f) + tv.square(f.b) if intercept != "free" else norm(f))

    def value(f, rows):
        return f(rows) - f.b if intercept == "none" else f(rows)

    def regression(f, rows, y):
        return near(y - value(f, rows)) + 0.5 * far(value(f, rows) - y - 0.1) + penalty(f)

    def margin(f, rows, y):
        return far(1 - y * value(f, rows)) + penalty(f)

    def twin(f, own, rest):
        return near(2 * value(f, own)) + far(1 + value(f, rest)) + penalty(f)

    model = [tv.regressor(regression), tv.margin_classifier(margin), tv.classifier(twin)]
    y = target if (kind := rng.integers(3)) == 0 else target > np.median(target)
    return model[kind](kernel="rbf", gamma=gamma).problems(X, y, weights)[0]


@pytest.mark.parametrize("seed", range(60))
def test_batches_give_the_objective_of_the_stored_matrix(always_matrix_free, monkeypatch, seed):
    if seed % 4 == 0:
        monkeypatch.setattr(batches, "BATCH", 32)
    problem = random_problem(seed)
    ours = tv.solvers.SMO().solve(problem, Settings(max_iter=5000))
    assert not kernel_form(problem).kernel.is_stored
    stored = tv.solve(with_stored_kernel(problem))
    assert ours.status == "optimal"
    assert ours.objective == pytest.approx(stored.objective, rel=1e-6)


@pytest.mark.parametrize("intercept", ["free", "penalised"])
def test_active_sets_finish_where_many_coefficients_are_free(
    always_matrix_free, monkeypatch, intercept
):
    @tv.regressor
    def model(f, rows, y):
        ridge = tv.square(f.b) if intercept == "penalised" else 0
        return 100 * tv.insensitive(y - f(rows), 0.05) + tv.rkhs(f) + ridge

    monkeypatch.setattr(batches, "BATCH", 16)
    [problem] = model(kernel="rbf", gamma=0.5).problems(*sample(100))
    ours = tv.solvers.SMO().solve(problem, Settings(max_iter=150))  # batches alone need thousands
    assert ours.status == "optimal"
    assert ours.objective == pytest.approx(tv.solve(with_stored_kernel(problem)).objective, 1e-6)


@pytest.mark.parametrize("name", ["TPMSVM", "TPISVR"])
def test_batches_take_a_linear_term_in_a_sum_of_values(always_matrix_free, name):
    X, target = sample(80)
    model = getattr(tv.gallery, name)(kernel="rbf")
    y = target if name == "TPISVR" else target > 0
    problems = model.problems(X, y, 1 + np.arange(80) % 3)
    found = [tv.solvers.SMO().solve(problem, Settings()) for problem in problems]
    assert not kernel_form(problems[0]).kernel.is_stored
    for problem, ours in zip(problems, found, strict=True):
        assert ours.status == "optimal"
        stored = tv.solve(with_stored_kernel(problem))
        assert ours.objective == pytest.approx(stored.objective, rel=1e-6)
        assert {len(ours.multipliers[t.name]) for t in problem.terms if t.is_linear} == {1}


@pytest.mark.parametrize("norm", [tv.rkhs, lambda f: tv.square(f.w)], ids=["rkhs", "ridge"])
@pytest.mark.parametrize("seed", range(100, 112))
def test_the_bound_holds_for_any_point_and_multipliers(always_matrix_free, norm, seed):
    problem, rng = random_problem(seed, norm), np.random.default_rng(seed)
    best = tv.solve(stored := with_stored_kernel(problem), tol=1e-9)
    assert certify(problem, best.point, best.multipliers).gap < 1e-6
    for noise in (1e-3, 1.0):
        u = best.point * (1 + noise * rng.normal(size=problem.size))
        y = {name: y + noise * rng.normal(size=len(y)) for name, y in best.multipliers.items()}
        for point, given in ((u, y), (u, {}), (best.point, y), (0 * u, best.multipliers)):
            found = certify(problem, point, given)
            assert found.objective == pytest.approx(stored.objective(point), rel=1e-7)
            assert found.dual_objective <= best.objective * (1 + 1e-9)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "laplacian", rbf_kernel])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_an_svm_is_that_of_libsvm(never_stored, kernel, form):
    X, target = sample(900)
    y, settings = target > 0, {"gamma": 0.25, "coef0": 1.0}
    model = tv.SVM(kernel=kernel, **settings).fit(form(X), y)
    theirs = SVC(kernel=laplacian_kernel if kernel == "laplacian" else kernel, tol=1e-7, **settings)
    theirs.fit(X, y)
    assert model.solutions_[0].status == "optimal"
    assert model.decision_function(form(X)) == pytest.approx(theirs.decision_function(X), abs=5e-3)
    assert len(np.setxor1d(model.support_, theirs.support_)) <= 5


@pytest.mark.parametrize("offset", [0.0, 1e6])
def test_an_svr_is_that_of_libsvm_at_any_offset(never_stored, offset):
    X, y = sample(800)
    model = tv.SVR(kernel="rbf").fit(X + offset, y + offset)
    expected = SVR(gamma=model.features_.kernel.gamma, tol=1e-7).fit(X, y).predict(X)
    assert model.predict(X + offset) - offset == pytest.approx(expected, abs=5e-3)


def test_a_hard_margin_is_met_or_shown_to_be_impossible(always_matrix_free):
    @tv.margin_classifier
    def Hard(f, rows, y):
        return tv.rkhs(f) + tv.require(y * f(rows) >= 1)

    X, _ = sample(80)
    y = X[:, 0] > 0
    X[y, 0] += 0.5
    [problem] = Hard(kernel="rbf").problems(X, y)
    ours = tv.solve(problem)
    assert not kernel_form(problem).kernel.is_stored
    assert ours.objective == pytest.approx(tv.solve(with_stored_kernel(problem)).objective, 1e-5)
    X[0], y[0] = X[1], not y[1]
    assert tv.solve(Hard(kernel="rbf").problems(X, y)[0]).status == "infeasible"


def test_a_limit_is_reported_and_a_start_is_used(never_stored):
    X, target = sample(1500)
    [problem] = tv.SVM(kernel="rbf").problems(X, target > 0)
    stopped, best = tv.solve(problem, max_iter=1), tv.solve(problem)
    assert (stopped.status, stopped.n_iter) == ("limit", 1)
    assert stopped.dual_objective <= best.objective <= stopped.objective
    assert tv.solve(problem, start=best).n_iter <= 1 < best.n_iter


def test_memory_is_linear_and_only_a_stored_matrix_is_guarded(monkeypatch):
    X, target = sample(4000)
    model = tv.SVM(kernel="rbf").fit(X[:600], target[:600] > 0)
    monkeypatch.setattr(memory, "memory_limit", lambda: 10**8)
    assert peak_of(lambda: model.fit(X, target > 0).predict(X)) < 8 * 4000**2 / 10
    with pytest.raises(memory.TooLarge, match="set landmarks"):
        model.set_params(solver="newton").fit(X, target > 0)


def test_the_pairs_of_single_precision_rows_are_fitted_in_double():
    X, target = sample(150)
    X, y = X.astype(np.float32), np.digitize(target, [-0.3, 0.3])
    expected = tv.LSTSVM(kernel="rbf").fit(X.astype(float), y).planes_
    with patch.object(feature_map, "MATRIX_FREE_FROM", 120):
        assert tv.LSTSVM(kernel="rbf").fit(X, y).planes_ == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_is_shown_only_on_a_terminal_and_then_erased(monkeypatch, capsys, terminal):
    monkeypatch.setattr(progress, "_QUIET", 0.0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    X, target = sample(600)
    tv.SVM(kernel="rbf").fit(X, target > 0)
    shown = capsys.readouterr().err
    assert ("smo: gap" in shown and shown.endswith("\r\x1b[K")) if terminal else not shown


def test_a_fit_of_many_pairs_counts_them(monkeypatch):
    monkeypatch.setattr(progress, "_QUIET", 0.0)
    monkeypatch.setattr(progress, "_PAUSE", 0.0)
    X, target = sample(420)
    with progress.shown_by((lines := []).append):
        tv.SVM(kernel="rbf").fit(X, np.digitize(target, [-0.3, 0.3]))
    assert lines[-2].startswith("SVM: problem 3")
    assert not lines[-1]


def test_a_kernel_with_no_rkhs_norm_is_refused():
    X, target = sample(500)
    with pytest.raises(ValueError, match="not positive semidefinite"):
        tv.SVM(kernel=lambda X, Z: np.tanh(X @ Z.T - 1)).fit(X, target > 0)
