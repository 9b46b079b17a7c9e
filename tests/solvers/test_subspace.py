"""The growing subspace, against the stored matrix and cvxpy."""

import gc
import weakref

import cvxpy as cp
import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

import tsvmopt as tv
from tests.solvers.test_kernel_smo import (  # noqa: F401 - fixtures
    always_matrix_free,
    never_stored,
    random_problem,
    sample,
)
from tests.solvers.test_wide_data import peak_of
from tsvmopt.certificate.kernel_stationarity import certify_stationary_without_matrix
from tsvmopt.language.kernel_matrix import KernelMatrix
from tsvmopt.language.kernel_rows import with_stored_kernel
from tsvmopt.rewrites import gram_dual
from tsvmopt.rewrites.convexify import dc_split
from tsvmopt.rewrites.kernel_form import kernel_form
from tsvmopt.rewrites.subspace import _hoped, partial_cholesky
from tsvmopt.runtime import memory
from tsvmopt.search.path import ParameterPath
from tsvmopt.solvers import Auto, Settings, Subspace, subspace, subspace_growth
from tsvmopt.solvers.nonconvex.verdict import examine
from tsvmopt.solvers.subspace_growth import Growth

pytestmark = [
    pytest.mark.filterwarnings("ignore::tsvmopt.DegeneratePlaneWarning"),
    pytest.mark.usefixtures("always_matrix_free"),
]

NORMS = {"rkhs": tv.rkhs, "ridge": lambda f: tv.square(f.w)}
either_norm = pytest.mark.parametrize("norm", NORMS.values(), ids=NORMS)
NONCONVEX = {"ramp": lambda r: tv.ramp(r, 0.7), "roboss": lambda r: tv.roboss(r, 2.0, 1.0)}


@pytest.fixture
def small_batches(monkeypatch):
    """So that a few dozen rows take several rounds, and the subspace is not all of them."""
    for name in ("_RIDGE", "_RKHS"):
        monkeypatch.setattr(subspace_growth, name, getattr(subspace_growth, name)._replace(batch=2))


def twin(norm, far=tv.hinge, **options):
    def model(f, own, rest, *, c=1.0, ridge=1.0):
        return 0.5 * tv.square(f(own)) + c * far(1 + f(rest)) + 0.5 * ridge * norm(f)

    return tv.classifier(model)(**{"kernel": "rbf", **options})


def classes(n, seed=0):
    X, target = sample(n, seed)
    return X, target > 0


def forced(problem, solver=None, **settings):
    solution = Subspace(solver or Auto()).solve(problem, Settings(**settings))
    assert not kernel_form(problem).kernel.is_stored
    return solution


@either_norm
@pytest.mark.parametrize("seed", range(30))
def test_it_gives_the_objective_of_the_stored_matrix(small_batches, norm, seed):
    problem = random_problem(seed, norm)
    ours = forced(problem)
    stored = tv.solve(with_stored_kernel(problem))
    # At an optimum of zero, the last bit decides either method's status.
    assert ours.status == "optimal" or ours.objective < 1e-28
    assert ours.objective == pytest.approx(stored.objective, rel=1e-6)
    assert ours.dual_objective <= stored.objective * (1 + 1e-9) + 1e-28


@either_norm
def test_it_gives_the_optimum_of_the_formula(small_batches, norm):
    X, y = classes(70)
    K, w, b = rbf_kernel(X, gamma=0.3), cp.Variable(70), cp.Variable()
    size = cp.quad_form(w, cp.psd_wrap(K)) if norm is tv.rkhs else cp.sum_squares(w)
    cost = cp.sum_squares(K[~y] @ w + b) / 2 + 2 * cp.sum(cp.pos(1 + K[y] @ w + b)) + size / 4
    optimum = cp.Problem(cp.Minimize(cost)).solve(cp.CLARABEL)
    found = forced(twin(norm, gamma=0.3, c=2.0, ridge=0.5).problems(X, y)[0])
    w.value, b.value = found.coef[:-1], found.coef[-1]
    assert (found.objective, cost.value) == pytest.approx((optimum, optimum), rel=1e-6)


@either_norm
def test_it_takes_joint_planes_extra_variables_and_cones(norm):
    @tv.joint_classifier
    def model(f, g, neg, pos):
        rho = tv.variable("rho")
        near = tv.square(f(neg)) + tv.square(g(pos))
        far = tv.hinge(rho + f(pos) - g(pos)) + tv.norm(1 + g(neg) - f(neg))
        return near + far + norm(f) + 3 * norm(g) - 5 * rho + tv.square(rho)

    [problem] = model(kernel="rbf").problems(*classes(120))
    ours, stored = forced(problem), tv.solve(with_stored_kernel(problem))
    assert ours.status == "optimal"
    assert ours.objective == pytest.approx(stored.objective, rel=1e-6)
    assert ours.variables["rho"] == pytest.approx(stored.variables["rho"], rel=1e-2)


def assert_as_stored(problem):
    ours, stored = forced(problem), tv.solve(with_stored_kernel(problem))
    assert (ours.status, stored.status) == ("optimal", "optimal")
    assert ours.objective == pytest.approx(stored.objective, rel=1e-6)


@either_norm
@pytest.mark.parametrize("loss", [tv.total, tv.square, tv.hinge])
def test_it_takes_a_loss_of_weighted_means(small_batches, norm, loss):
    @tv.joint_classifier
    def model(f, g, neg, pos):
        apart = 3 * f(pos).mean() - (2 * g(neg)).sum() / neg.count + f.b / 2
        return tv.square(f(neg)) + tv.absolute(g(pos)) + loss(1 + apart) + norm(f) + norm(g)

    assert_as_stored(model(kernel="rbf").problems(*classes(90), 1 + np.arange(90) % 3)[0])


@either_norm
@pytest.mark.parametrize(
    "constraint",
    [
        lambda f, own, rest: f(rest) <= -1,
        lambda f, own, rest: f(own).mean() >= 0.5,
        lambda f, own, rest: f(own).mean() == 0,
    ],
    ids=["rows", "mean", "equality"],
)
def test_it_takes_constraints_that_a_constant_meets(small_batches, norm, constraint):
    @tv.classifier
    def model(f, own, rest):
        fit = tv.square(f(own)) + tv.hinge(1 + f(rest))
        return fit + norm(f) + tv.require(constraint(f, own, rest))

    assert_as_stored(model(kernel="rbf").problems(*classes(90))[0])


def test_constraints_that_need_a_flexible_function_do_not_suit():
    @tv.margin_classifier
    def hard_margin(f, rows, y):
        return tv.square(f.w) + tv.require(y * f(rows) >= 1)

    assert not subspace.suits_subspace(hard_margin(kernel="rbf").problems(*classes(60))[0])


def test_a_ridge_takes_derived_rows(small_batches):
    @tv.classifier
    def model(f, own, rest):
        between = own.derive(lambda X: (X[1:] + X[:-1]) / 2)
        fit = tv.square(f(own)) + tv.hinge(1 + f(rest)) + tv.insensitive(f(between), 0.1)
        return fit + tv.square(f.w)

    assert_as_stored(model(kernel="rbf").problems(*classes(90))[0])


@pytest.mark.usefixtures("never_stored")
def test_a_fit_with_a_universum_stores_no_matrix(small_batches, monkeypatch):
    @tv.classifier
    def model(f, own, rest, universum):
        fit = tv.square(f(own)) + tv.hinge(1 + f(rest)) + tv.hinge(-0.8 - f(universum))
        return fit + tv.square(f.coef)

    def objectives(**options):
        fit = model(kernel="rbf", **options).fit(*classes(90), universum=sample(40, 1)[0])
        assert [each.status for each in fit.solutions_] == ["optimal"] * 2
        return [each.objective for each in fit.solutions_]

    ours = objectives(solver=Subspace(Auto()))
    monkeypatch.undo()
    assert ours == pytest.approx(objectives(), rel=1e-6)


def test_a_ridge_takes_means_and_indefinite_kernels():
    X, y = classes(120)

    def sigmoid(A, B):
        return np.tanh(0.3 * A @ B.T - 1)

    for model in (tv.PTSVM(kernel="rbf"), tv.TBSVM(kernel=sigmoid)):
        assert_as_stored(model.problems(X, y)[0])


@either_norm
def test_a_kernel_of_zeros_leaves_the_intercept(norm):
    X = sample(40)[0]
    problem = twin(norm, kernel=lambda A, B: 0 * A @ B.T).problems(X, np.arange(40) < 10)[0]
    found = forced(problem)
    assert found.status == "optimal"
    assert found.coef[-1] == pytest.approx(-10 / 30)  # the least of 30 b^2 / 2 + 10 (1 + b)


@either_norm
@pytest.mark.parametrize("loss", NONCONVEX)
@pytest.mark.parametrize("seed", range(3))
def test_a_stationary_point_is_one_with_the_stored_matrix(norm, loss, seed):
    problem = twin(norm, NONCONVEX[loss]).problems(*classes(150, seed))[0]
    found = forced(problem)
    assert found.status == "stationary"
    stored = with_stored_kernel(problem)
    assert found.objective == pytest.approx(stored.objective(found.point), rel=1e-9)
    assert examine(dc_split(stored), found.point, None, 1e-6).certificate.error <= 1.01e-6


@either_norm
@pytest.mark.parametrize("loss", NONCONVEX)
def test_a_point_that_is_stationary_only_in_a_subspace_is_not_certified(monkeypatch, norm, loss):
    monkeypatch.setattr(subspace_growth, "_MOST_ROUNDS", 1)
    problem = twin(norm, NONCONVEX[loss]).problems(*classes(150))[0]
    found = forced(problem)
    stored = examine(dc_split(with_stored_kernel(problem)), found.point, None, 1e-6)
    assert found.status == "inaccurate"
    assert found.gap >= 0.99 * stored.certificate.gap > 1e-5


def test_a_point_on_a_concave_kink_is_not_certified():
    @tv.regressor
    def capped(f, rows, y):
        return tv.ramp(y - f(rows), 1.0) + tv.rkhs(f)

    X = sample(20)[0]
    [problem] = capped(kernel="rbf").problems(X, np.r_[1.0, -np.ones(19)])
    slopes = {term.name: np.zeros(len(term)) for term in problem.terms}
    found = certify_stationary_without_matrix(problem, kernel_form(problem), np.zeros(21), slopes)
    assert found.gap == np.inf


@either_norm
def test_a_search_that_is_cut_short_keeps_a_true_bound(monkeypatch, norm):
    monkeypatch.setattr(subspace_growth, "_MOST_ROUNDS", 1)
    problem = twin(norm, c=100.0, ridge=1e-4).problems(*classes(150))[0]
    found, stored = forced(problem), tv.solve(with_stored_kernel(problem))
    assert found.status == "inaccurate"
    assert found.dual_objective <= stored.objective < found.objective


def test_single_precision_gives_way_if_it_spoils_the_certificate(monkeypatch):
    times = KernelMatrix.times

    def rough(self, W, rows=slice(None), single=False):
        return times(self, W, rows) * (1.001 if single else 1.0)

    monkeypatch.setattr(KernelMatrix, "times", rough)
    assert forced(tv.TBSVM(kernel="rbf").problems(*classes(150))[0]).status == "optimal"


@either_norm
def test_a_nonconvex_search_stays_at_a_stationary_start(norm):
    problem = twin(norm, NONCONVEX["ramp"]).problems(*classes(150))[0]
    first = forced(problem)
    again = forced(problem, start=first.point, multipliers=first.multipliers)
    assert again.objective == pytest.approx(first.objective, rel=1e-6)
    assert len(again.info["subspace_rounds"]) < len(first.info["subspace_rounds"])


@pytest.mark.parametrize("inner", ["newton", "clarabel", "osqp:dual"])
def test_it_takes_any_solver(inner):
    problem = tv.TBSVM(kernel="rbf").problems(*classes(80))[0]
    found = forced(problem, tv.solvers.get_solver(inner))
    assert (found.status, found.solver) == ("optimal", f"subspace:{inner}")


def test_max_iter_limits_each_round():
    problem = tv.TBSVM(kernel="rbf", c=100.0).problems(*classes(150))[0]
    assert forced(problem, tv.solvers.Newton(), max_iter=1).status == "limit"


def test_a_problem_that_does_not_suit_goes_to_the_solver_whole():
    problem = twin(lambda f: tv.absolute(f.w)).problems(*classes(60))[0]
    found = tv.solve(problem, Subspace(Auto()))
    assert found.status == "optimal"
    assert "subspace_rounds" not in found.info


@pytest.mark.usefixtures("never_stored")
def test_the_planes_of_a_fit_share_their_passes(monkeypatch):
    passes, times = [], KernelMatrix.times
    monkeypatch.setattr(KernelMatrix, "times", lambda *a, **k: passes.append(1) or times(*a, **k))
    monkeypatch.setattr(subspace, "_RIDGE_FROM", 0)
    X, target = sample(800)
    model = tv.TBSVM(kernel="rbf", gamma=0.05, multi_class="ovr")
    model.fit(X, np.digitize(target, [-0.5, 0, 0.5]))
    assert [each.status for each in model.solutions_] == ["optimal"] * 4
    assert len(passes) <= 2 * len(model.solutions_[0].info["subspace_rounds"]) + 4


@pytest.mark.usefixtures("never_stored")
def test_auto_fits_many_rows_in_less_than_the_matrix():
    X, y = classes(4000)
    model = tv.TBSVM(kernel="rbf", gamma=0.1)
    assert peak_of(lambda: model.fit(X, y)) < 0.5 * 8 * len(X) ** 2
    assert {(s.status, s.solver) for s in model.solutions_} == {("optimal", "subspace:smo")}
    assert model.score(X, y) > 0.75


@pytest.fixture(params=["gram", "smo"])
def stored_solver(request, monkeypatch):
    """`auto` tries a subspace on any number of rows, and then turns to this solver."""
    monkeypatch.setattr(subspace, "_RIDGE_FROM", 0)
    if request.param != "gram":
        monkeypatch.setattr(gram_dual, "MOST_ROWS", 0)
    return request.param


def test_auto_stores_the_matrix_for_a_tiny_ridge_only_if_that_fits(stored_solver):
    X, y = classes(300)
    roomy = tv.TWSVM(kernel="rbf").fit(X, y).solutions_[0]
    assert (roomy.status, roomy.solver) == ("optimal", stored_solver)

    def refuse():
        raise memory.TooLarge

    problem = tv.TWSVM(kernel="rbf").problems(X, y)[0]
    kernel_form(problem).kernel.before_storing = refuse
    tight = tv.solve(problem)
    assert (tight.status, tight.solver[:8]) == ("optimal", "subspace")
    assert tight.objective == pytest.approx(roomy.objective, rel=1e-6)


def test_auto_gives_up_on_a_tiny_ridge_before_the_first_subspace_is_complete():
    kernel = kernel_form(tv.TWSVM(kernel="rbf", gamma=1.0).problems(*classes(1500))[0]).kernel
    patient, hasty = (partial_cholesky(kernel, 1e-2, 300, each) for each in (True, False))
    assert not (patient.reached or hasty.reached)
    assert len(hasty.pivots) < len(patient.pivots) / 2
    assert partial_cholesky(kernel, 3.0, 300, patient=False).reached


def test_planes_that_turn_to_the_stored_matrix_hold_one_factor_at_a_time(stored_solver):
    X, target = sample(300)
    model = tv.TWSVM(kernel="rbf", multi_class="ovr").fit(X, target > 0)
    two, six = (np.argsort(target).argsort() % count for count in (2, 6))
    assert peak_of(lambda: model.fit(X, six)) < 2 * peak_of(lambda: model.fit(X, two))


def test_a_path_on_few_rows_turns_to_the_factor_that_its_points_share(stored_solver):
    path = ParameterPath(*classes(700))
    fits = [path.fit(tv.TBSVM(kernel="rbf", gamma=0.02, c=c)) for c in (0.5, 1.0)]
    assert [each.solutions_[0].solver for each in fits] == ["subspace:smo", stored_solver]
    assert fits[1].solutions_[0].status == "optimal"


def test_a_clusterers_rounds_share_their_first_subspace_and_then_free_it(monkeypatch):
    made, make = [], subspace_growth.partial_cholesky

    def counted(kernel, *given, **named):
        made.append(weakref.ref(kernel))
        return make(kernel, *given, **named)

    monkeypatch.setattr(subspace_growth, "partial_cholesky", counted)
    monkeypatch.setattr(subspace, "_RIDGE_FROM", 0)
    monkeypatch.setattr("tsvmopt.templates.clustering.scheme.STORED_BELOW", 0)
    X = sample(600)[0][:, :2] + 5 * (np.arange(600) % 3)[:, None]
    model = tv.TWSVC(kernel="rbf", n_clusters=3, random_state=0).fit(X)
    assert {each.solver for each in model.solutions_} == {"subspace:cccp"}
    gc.collect()
    assert [each() for each in made] == [None]


@pytest.mark.parametrize(("ridge", "stays"), [(1e-5, True), (1.0, False)])
def test_many_rows_stay_on_the_subspace_if_their_hessian_would_need_a_qr(ridge, stays):
    rows = np.random.default_rng(0).normal(size=(6000, 3))
    problem = tv.TWSVM(kernel="rbf", ridge=ridge).problems(rows, rows[:, 0] > 0)[0]
    assert Growth(kernel_form(problem), patient=False).may_give_up is not stays


def test_a_step_of_pivots_that_rises_by_chance_does_not_end_the_subspace():
    falling = [1000.0, 200.0, 60.0, 20.0, 9.0, 4.0, 4.1]
    assert _hoped(falling, steps=20) < 0.01
    assert _hoped([1.0, 0.99, 1.0, 0.98], steps=20) > 0.5
