import os
from pathlib import Path

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import check_estimator

import tsvmopt as tv
from tests.spine import design, minimum

MODELS = [tv.KPC, tv.KPPC, tv.TWSVC, tv.RampTWSVC, tv.IRampTWSVC]
SETS = [
    *("blood", "compound", "flame", "glass", "haberman", "iris", "lenses", "seeds", "simplex"),
    *("spherical_4_3", "spherical_5_2", "wine", "zoo"),
]
IRIS, SPECIES = load_iris(return_X_y=True)
ROWS = design(scale(IRIS))


def ramps(r, delta=0.3, s=-0.2, t=1.0):
    side = np.where(r >= 0, 1, t)
    within = side * np.clip(abs(r) - 1 + delta, 0, 1 - s)
    return within, 2 + 2 * delta - side * np.clip(abs(r) + s, 0, 1 + delta + s)


def clusters(model):
    for k, solution in enumerate(model.solutions_):
        yield ROWS[model.labels_ == k], ROWS[model.labels_ != k], solution


def test_kpc_planes_are_the_least_principal_axes():
    for own, _, solution in clusters(tv.KPC(n_clusters=3).fit(IRIS)):
        least = np.linalg.svd(own - own.mean(axis=0), compute_uv=False)[-2] ** 2
        assert solution.objective == pytest.approx(least, rel=1e-6)
        assert np.linalg.norm(solution.coef[:-1]) == pytest.approx(1)
        assert solution.status == "optimal"


def test_kppc_planes_are_the_least_eigenvectors():
    for own, rest, solution in clusters(tv.KPPC(n_clusters=3, c=0.1).fit(IRIS)):
        values, vectors = np.linalg.eigh(own.T @ own - 0.1 * rest.T @ rest)
        assert solution.objective == pytest.approx(values[0])
        assert abs(solution.coef @ vectors[:, 0]) == pytest.approx(1)


def test_twsvc_planes_solve_the_problem_with_their_signs_fixed():
    for own, rest, solution in clusters(tv.TWSVC(n_clusters=3, c=2, ridge=0.5).fit(IRIS)):
        u, signs = cp.Variable(5), np.sign(rest @ solution.coef)
        hinges = cp.sum(cp.pos(1 - cp.multiply(signs, rest @ u)))
        least = minimum(cp.sum_squares(own @ u) / 2 + 2 * hinges + cp.sum_squares(u) / 4)
        assert solution.objective == pytest.approx(least, rel=1e-5)
        assert solution.status == "stationary"


@pytest.mark.parametrize("t", [0.5, 1])
def test_iramp_planes_solve_the_problem_with_their_integers_fixed(t):
    def cost(rows, u, at, low, high):
        """`side(r) ((|r| - low)+ - (|r| - high)+)`, with the second part on its piece at `at`."""
        r, r0 = rows @ u, rows @ at
        subtracted = cp.multiply(r0 > high, r - high) + t * cp.multiply(r0 < -high, -r - high)
        return cp.sum(cp.pos(r - low) + t * cp.pos(-r - low) - subtracted)

    model = tv.IRampTWSVC(n_clusters=3, c_within=2, t=t).fit(IRIS)
    for own, rest, solution in clusters(model):
        u, at = cp.Variable(5), solution.coef
        within, between = ramps(own @ at, t=t)[0].sum(), ramps(rest @ at, t=t)[1].sum()
        assert solution.objective == pytest.approx(at @ at / 2 + 2 * within + between)
        rows = 2 * cost(own, u, at, 0.7, 1.9) + cost(rest, u, at, 1.3, 0.2) + 2.6 * len(rest)
        assert solution.objective == pytest.approx(minimum(cp.sum_squares(u) / 2 + rows), rel=1e-5)


def test_iramp_losses_are_bounded_and_follow_their_formulas():
    rng = np.random.default_rng(0)
    drawn = [(rng.random(), -rng.random(), rng.random()) for _ in range(8)]
    r = np.r_[np.linspace(-4, 4, 161), -1e12, 1e12]
    for delta, s, t in [(0, 0, 0), (0, 0, 1), *drawn]:
        problem = tv.IRampTWSVC(delta=delta, s=s, t=t, init=[0, 0, 1, 1]).problems(IRIS[::40])[0]
        within, between = problem["within"].loss(r), problem["between"].loss(r)
        assert np.allclose([within, between], ramps(r, delta, s, t))
        assert within.min() == 0 and between.max() == pytest.approx(2 + 2 * delta)
        assert within.max() == pytest.approx(1 - s)
        assert between.min() == pytest.approx(1 + delta - s)


def test_iramp_is_ramp_at_t_one():
    ramp, iramp = tv.RampTWSVC(n_clusters=3), tv.IRampTWSVC(n_clusters=3, t=1)
    assert np.array_equal(ramp.fit_predict(IRIS), iramp.fit_predict(IRIS))
    assert np.allclose(ramp.planes_, iramp.planes_)


@pytest.mark.parametrize(
    "model", [tv.KPC(), tv.KPPC(), tv.TWSVC(), tv.RampTWSVC(), tv.IRampTWSVC(rule="cost")]
)
def test_no_round_raises_the_objective(model):
    history = model.set_params(n_clusters=3).fit(IRIS).history_
    assert len(history) > 2
    assert np.all(np.diff(history) <= 0)


def test_the_cost_rule_breaks_its_ties_by_distance():
    model = tv.IRampTWSVC(n_clusters=3, t=0.2, c_within=2, rule="cost").fit(IRIS)
    X = np.random.default_rng(0).normal(IRIS.mean(axis=0), 2, size=(500, 4))
    f = model.plane_values(X)
    within, between = ramps(f, t=0.2)
    expected = np.lexsort((abs(f), (2 * within - between).round(10)))[:, 0]
    assert np.array_equal(model.predict(X), expected)
    assert np.any(expected != abs(f).argmin(axis=1))


def test_kpc_finds_lines_that_cross():
    x = np.random.default_rng(0).uniform(-1, 1, 100)
    line = np.arange(100) % 2
    X = np.c_[x, x * (2 * line - 1)]
    assert adjusted_rand_score(line, tv.KPC(n_init=5).fit_predict(X)) == 1


@pytest.mark.parametrize("landmarks", [None, 20])
@pytest.mark.parametrize("model", MODELS)
def test_kernel_forms_find_blobs(model, landmarks):
    X, y = make_blobs(60, centers=[(0, 0), (9, 1), (3, 8)], random_state=0)
    model = model(n_clusters=3, kernel="rbf", landmarks=landmarks).fit(X)
    assert adjusted_rand_score(y, model.labels_) == 1
    assert np.array_equal(model.predict(X), model.labels_)


@pytest.mark.filterwarnings("ignore::tsvmopt.DegeneratePlaneWarning")
@pytest.mark.parametrize("model", MODELS)
def test_scikit_learn_checks(model):
    check_estimator(model(), on_skip=None)


@pytest.mark.parametrize("model", MODELS)
def test_labels_do_not_depend_on_the_units(model):
    X = IRIS[::2]
    labels = model(n_clusters=3).fit_predict(X)
    for factor in (1024, 1 / 1024):
        assert np.array_equal(model(n_clusters=3).fit_predict(X * factor), labels)


def public(name):
    if "TSVMOPT_DATA" not in os.environ:
        pytest.skip("TSVMOPT_DATA is not set")
    table = pd.read_csv(Path(os.environ["TSVMOPT_DATA"], "clustering", f"{name}.csv"))
    return table.drop(columns="target").to_numpy(float), table["target"].nunique()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("model", MODELS)
def test_defaults_work_on_public_data(model, name):
    X, n_clusters = public(name)
    model = model(n_clusters=n_clusters).fit(X)
    assert model.converged_ and set(model.labels_) == set(range(n_clusters))
    assert all(each.status.certified for each in model.solutions_)
    assert np.array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("name", SETS)
def test_public_data_reach_the_planes_as_the_same_numbers_in_any_units(name):
    X, _ = public(name)
    plain, large, small = (
        tv.KPC(n_clusters=1).fit(rows).features_.inputs(rows) for rows in (X, X * 1024, X / 1024)
    )
    assert np.array_equal(plain, large) and np.array_equal(plain, small)
