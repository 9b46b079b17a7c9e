"""Projection twins and neighbour graphs, against loops and cvxpy models of the formulas."""

import os
from pathlib import Path

import cvxpy as cp
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import linalg, sparse
from scipy.spatial.distance import cdist
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import tsvmopt as tv
from tsvmopt.gallery import LaplacianTWSVM
from tsvmopt.studies.generators import cross_planes, two_moons


def blobs(n=30, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 2
    return rng.normal(size=(n, 3)) + 1.5 * y[:, None], y


def edges(X, k, heat):
    squares, E = cdist(X, X, "sqeuclidean"), np.zeros((len(X), len(X)))
    for i in range(len(X)):
        for j in sorted(set(range(len(X))) - {i}, key=squares[i].__getitem__)[:k]:
            E[i, j] = np.exp(-squares[i, j] / heat)
    return E


def arle_root(X, k, heat):
    E = edges(X, k, heat)
    d = E.sum(axis=1)
    return np.sqrt(d / d.sum())[:, None] * (np.eye(len(X)) - E / d[:, None])


def features(X, kernel):
    return X if kernel == "linear" else np.exp(-0.3 * cdist(X, X, "sqeuclidean"))


def optimum(objective):
    return cp.Problem(cp.Minimize(objective)).solve("CLARABEL")


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("local", [False, True])
def test_objective_and_intercept_on_every_solver(kernel, local):
    X, y = blobs()
    params = {"c": 0.3, "ridge": 0.05, "kernel": kernel, "gamma": 0.3}
    model = tv.ARLEBTSVM(n_neighbors=4, heat=2.0, **params) if local else tv.PTSVM(**params)
    F = features(X, kernel)
    for label, problem in enumerate(model.problems(X, y)):
        own, rest, w = F[y == label], F[y != label], cp.Variable(F.shape[1])
        m = own.mean(axis=0)
        root = arle_root(X[y == label], 4, 2.0) @ own if local else (own - m) / len(own) ** 0.5
        expected = optimum(
            (cp.sum_squares(root @ w) + 0.05 * cp.sum_squares(w)) / 2
            + 0.3 * cp.sum(cp.pos(1 - (rest - m) @ w))
        )
        for solver in tv.solvers.able_solvers(problem):
            solution = tv.solve(problem, solver)
            assert solution.status.certified, solver
            assert solution.objective == pytest.approx(expected, rel=1e-5), solver
            assert solution.coef[-1] == pytest.approx(-solution.coef[:-1] @ m, abs=1e-5), solver


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_gepsvm_is_the_least_generalised_eigenvector(kernel):
    X, y = blobs()
    model = tv.GEPSVM(ridge=0.1, kernel=kernel, gamma=0.3).fit(X, y)
    H = np.column_stack([features(X, kernel), np.ones(len(X))])
    for label, solution in enumerate(model.solutions_):
        own, rest = H[y == label], H[y != label]
        values, vectors = linalg.eigh(rest.T @ rest, own.T @ own + 0.1 * np.eye(H.shape[1]))
        u = vectors[:, -1] / np.linalg.norm(rest @ vectors[:, -1])
        assert solution.status == "optimal"
        assert solution.objective == pytest.approx(1 / values[-1], rel=1e-9)
        np.testing.assert_allclose(solution.coef, u * np.sign(u @ solution.coef), atol=1e-7)
    distances = np.abs(model.plane_values(X)) / np.linalg.norm(model.planes_[:, :-1], axis=1)
    np.testing.assert_array_equal(model.predict(X), distances.argmin(axis=1))


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_laplacian_twsvm_on_every_solver(kernel):
    (X, y), U = blobs(20), blobs(12, seed=1)[0]
    everything = np.vstack([X, U])
    E = edges(everything, 3, np.inf)
    E = edges(everything, 3, cdist(everything, everything, "sqeuclidean")[E > 0].mean())
    F = everything if kernel == "linear" else features(everything, kernel)
    u = cp.Variable(F.shape[1] + 1)
    f, (i, j) = F @ u[:-1] + u[-1], np.nonzero(E)
    expected = optimum(
        cp.sum_squares(f[np.flatnonzero(y == 0)]) / 2
        + cp.sum(cp.pos(1 + f[np.flatnonzero(y == 1)]))
        + 0.01 * cp.sum_squares(u) / 2
        + 2 * E[i, j] @ cp.square(f[i] - f[j]) / 4
    )
    model = LaplacianTWSVM(smoothness=2, n_neighbors=3, kernel=kernel, gamma=0.3)
    problem = model.problems(X, y, unlabelled=U)[0]
    for solver in tv.solvers.able_solvers(problem):
        assert tv.solve(problem, solver).objective == pytest.approx(expected, rel=1e-5), solver


def test_unlabelled_rows_carry_few_labels_along_the_moons():
    X, y = two_moons(200, noise=0.06)
    few = np.concatenate([np.flatnonzero(y == label)[:2] for label in (0, 1)])
    scores = [
        LaplacianTWSVM(smoothness=smoothness, kernel="rbf", gamma=8.0)
        .fit(X[few], y[few], unlabelled=X)
        .score(X, y)
        for smoothness in (0, 1)
    ]
    assert scores[0] < 0.9
    assert scores[1] > 0.98


@pytest.mark.filterwarnings("ignore::tsvmopt.DegeneratePlaneWarning")
@pytest.mark.parametrize("model", [tv.PTSVM, tv.ARLEBTSVM, tv.GEPSVM])
def test_scikit_learn_checks(model):
    check_estimator(model(), on_skip=None)


@pytest.mark.parametrize("model", [tv.PTSVM, tv.ARLEBTSVM, tv.GEPSVM])
def test_weights_equal_repeated_rows(model):
    X, y = blobs()
    counts = np.random.default_rng(0).integers(0, 8, len(y))
    weighted = model().fit(X, y, sample_weight=counts)
    repeated = model().fit(X.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_allclose(weighted.planes_, repeated.planes_, atol=1e-7)


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (tv.GEPSVM(), "x"),
        (tv.GEPSVM(), "v"),
        (tv.PTSVM(), "x"),
        (tv.PTSVM(), "v"),
        (tv.ARLEBTSVM(), "v"),
        (tv.ARLEBTSVM(), "x"),
    ],
)
def test_cross_planes_are_separated(model, shape):
    model.fit(*cross_planes(shape=shape))
    assert model.score(*cross_planes(shape=shape, seed=1)) >= 0.95


@pytest.mark.skipif("TSVMOPT_DATA" not in os.environ, reason="TSVMOPT_DATA is not set")
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_default_arlebtsvm_keeps_near_libsvm_on_the_public_sets(kernel):
    gaps = []
    for path in sorted(Path(os.environ["TSVMOPT_DATA"], "classification").glob("*.csv")):
        table = pd.read_csv(path).sample(frac=1, random_state=0)[:450]
        X, y = scale(table.iloc[:, :-1]), table.iloc[:, -1].to_numpy()
        if len(set(y)) == 2:
            ours, theirs = (
                cross_val_score(model(kernel=kernel), X, y, cv=3).mean()
                for model in (tv.ARLEBTSVM, SVC)
            )
            gaps.append(theirs - ours)
    assert np.mean(gaps) < 0.02


@pytest.mark.parametrize("model", [tv.PTSVM, tv.ARLEBTSVM])
def test_projections_do_not_depend_on_the_origin(model):
    X, y = blobs()
    near, far = model().fit(X, y), model().fit(X + 1e5, y)
    np.testing.assert_allclose(far.plane_values(X + 1e5), near.plane_values(X), atol=1e-5)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_intercept_cancels_exactly_in_centred_rows(weighted):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 2)), np.arange(300) < 126
    weights = rng.uniform(0.1, 3, 300) if weighted else None
    for problem in tv.PTSVM().problems(X, y, sample_weight=weights):
        assert not problem.terms[-1].rows.matrix()[:, -1].any()


def test_scatter_tends_to_the_covariance():
    X, n = blobs()[0], 30
    errors = tv.graphs.arle(X, n_neighbors=n, heat=np.inf) @ X
    np.testing.assert_allclose(errors.T @ errors, (n / (n - 1)) ** 2 * np.cov(X.T, bias=True))


def test_an_outlier_has_a_small_weight_and_leaves_the_scatter_alone():
    X = blobs()[0]
    spoilt = np.vstack([X, [15.0, -15.0, 15.0]])
    weights = tv.graphs.global_weights(spoilt)
    assert weights.sum() == pytest.approx(1)
    assert weights[-1] < 1e-6 * weights[:-1].min()
    before, after = (np.linalg.norm(tv.graphs.arle(each, heat=4) @ each) for each in (X, spoilt))
    assert after == pytest.approx(before, rel=1e-6)


def test_graph_matches_its_definition_with_duplicates_and_sparse_rows():
    X = blobs()[0]
    X[1] = X[0]
    E = edges(X, 29, 2.0)
    W = (E + E.T) / 2
    for rows in (X, sparse.csr_array(X)):
        graph = tv.graphs.neighbours(rows, 29, 2.0)
        np.testing.assert_allclose(graph.adjacency.toarray(), E, atol=1e-12)
        np.testing.assert_allclose(graph.laplacian.toarray(), np.diag(W.sum(1)) - W, atol=1e-12)


def test_weights_survive_underflow():
    graph = tv.graphs.neighbours(1e4 * blobs()[0], 3, heat=1.0)
    np.testing.assert_allclose(graph.local_weights.sum(axis=1), 1)
    assert graph.global_weights.sum() == pytest.approx(1)
    assert graph.to_networkx().number_of_edges() == 90


def test_laplacian_counts_a_weight_as_copies():
    X, counts = blobs()[0], np.arange(30) % 4 + 1
    copies = X.repeat(counts, axis=0)
    weighted, repeated = tv.graphs.incidence(X, sample_weight=counts), tv.graphs.incidence(copies)
    assert np.linalg.norm(weighted @ X) == pytest.approx(np.linalg.norm(repeated @ copies))


def test_small_weights_keep_the_neighbours():
    X = blobs()[0]
    small = tv.graphs.arle(X, sample_weight=np.full(30, 1 / 30))
    np.testing.assert_allclose(small.toarray(), tv.graphs.arle(X).toarray(), atol=1e-12)


def test_networkx_graph():
    X = blobs()[0]
    graph, E = tv.graphs.neighbours(X, 3, 2.0).to_networkx(), edges(X, 3, 2.0)
    np.testing.assert_allclose(nx.to_numpy_array(graph), E)
    weights = [graph.nodes[row]["global_weight"] for row in range(30)]
    np.testing.assert_allclose(weights, E.sum(axis=1) / E.sum())


@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_class_smaller_than_n_neighbors_uses_all_its_rows(size):
    X = blobs(12)[0]
    y = np.arange(12) < size
    many, enough = (tv.ARLEBTSVM(n_neighbors=k).fit(X, y) for k in (50, max(size - 1, 1)))
    np.testing.assert_allclose(many.planes_[1], enough.planes_[1])
    assert many.solutions_[1].status == "optimal"


@pytest.mark.parametrize(
    "bad",
    [{"heat": 0}, {"heat": np.nan}, {"heat": "hot"}, {"n_neighbors": 0}, {"n_neighbors": 1.5}],
)
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        tv.ARLEBTSVM(**bad).fit(*blobs())
