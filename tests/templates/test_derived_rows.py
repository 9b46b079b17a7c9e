"""Blocks that are computed from others, and what a function may ask of the fit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics.pairwise import polynomial_kernel

import tsvmopt as tv
from tsvmopt.search.path import ParameterPath

y = np.arange(40) % 2
X = np.random.default_rng(0).normal(size=(40, 3)) + 2 * y[:, None]


def deriving(function, basis=False):
    @tv.classifier(standardize=False, tol=1e-10)
    def Model(f, own, rest, *, n: int = 5):
        near, far = (rows.derive(function, n, basis=basis) for rows in (own, rest))
        return 0.5 * tv.square(f(near)) + tv.hinge(1 + f(far)) + 0.5 * tv.square(f.coef)

    return Model


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_positions_keep_their_weights_and_new_rows_bring_their_own(kernel):
    def positions(rows, n):
        return np.arange(n)

    def new_rows(rows, n, sample_weight):
        return tv.Rows(rows[:n], sample_weight=sample_weight[:n])

    weight, settings = np.linspace(1, 3, 40), {"kernel": kernel, "gamma": 0.3}
    plain = tv.TBSVM(standardize=False, tol=1e-10, **settings).fit(X[:10], y[:10], weight[:10])
    for function in (positions, new_rows):
        model = deriving(function, basis=True)(**settings).fit(X, y, weight)
        assert_allclose(model.decision_function(X), plain.decision_function(X), atol=1e-7)


def test_the_basis_is_derived_once_and_a_path_follows_its_parameters():
    seeds = []

    def some(rows, n, random_state):
        seeds.append(random_state)
        return np.random.default_rng(random_state).permutation(len(rows))[:n]

    model = deriving(some, basis=True)(kernel="rbf").fit(X, y)
    assert model.directions_.shape == (10, 3)
    assert seeds == [seeds[0]] * 2
    path = ParameterPath(X, y)
    for n in (3, 6):
        found = path.fit(model.set_params(n=n, random_state=1))
        assert_array_equal(found.directions_, clone(model).fit(X, y).directions_)


def test_a_function_is_given_the_fitted_kernel():
    seen = []

    def diagonal(rows, norms, kernel):
        seen.append((rows, kernel(rows, rows), norms))
        return norms

    @tv.outlier_detector
    def Model(f, rows):
        return tv.square(f(rows) - rows.compute(diagonal, rows.squared_norms)) + tv.rkhs(f)

    Model(kernel="poly", degree=2, standardize=True).fit(X)
    [(rows, matrix, norms)] = seen
    assert_allclose(matrix, polynomial_kernel(rows, degree=2, gamma=1 / 3))
    assert_allclose(norms, matrix.diagonal())


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda rows, n: rows[:, :2], "a matrix of 3 columns"),
        (lambda rows, n: rows * np.nan, "NaN or infinity"),
        (lambda rows, n: [99], "out of bounds"),
        (lambda rows, n: (rows, rows[:, 0]), r"return tv\.Rows"),
        (lambda rows, n: None, "neither a matrix nor positions"),
        (lambda rows, n: tv.Rows(rows, radius=[1, 2]), "radius must have a finite entry for each"),
    ],
)
def test_bad_rows_are_refused_by_their_cause(function, message):
    with pytest.raises(tv.DeclarationError, match=message):
        deriving(function)().fit(X, y)


class Shift:
    def __init__(self, by):
        self.by = by

    def apply(self, rows):
        return rows + self.by


@pytest.mark.parametrize(
    ("first", "second"),
    [({"up": 1.0}, {"down": 1.0}), ({"then": Shift(1.0).apply}, {"then": Shift(-1.0).apply})],
)
def test_basis_rows_are_derived_again_for_another_keyword_or_object(first, second):
    def moved(rows, up=0.0, down=0.0, then=np.asarray):
        return then(rows[:1] + up - down)

    @tv.regressor(kernel="rbf", standardize=False)
    def Model(f, rows, y):
        a, b = (rows.derive(moved, basis=True, **each) for each in (first, second))
        return tv.square(y - f(rows)) + tv.square(f(a)) + tv.square(f(b)) + tv.square(f.coef)

    assert_allclose(np.sort(Model().fit(X, X[:, 0]).directions_, axis=0), [X[0] - 1, X[0] + 1])


@pytest.mark.filterwarnings("ignore::tsvmopt.DegeneratePlaneWarning")
def test_each_plane_derives_its_rows_with_its_own_kernel():
    def marked(rows, kernel):
        return np.full((1, 3), kernel(np.zeros((1, 3)), np.eye(1, 3)))

    @tv.classifier(kernel="rbf", standardize=False)
    def Model(f, own, rest):
        mark = own.derive(marked, basis=True)
        return tv.square(f(mark)) + tv.hinge(1 + f(rest)) + tv.square(f.coef)

    model = Model(gamma=tv.per_plane(0.1, 0.5)).fit(X, y)
    marks = np.exp([[-0.1] * 3, [-0.5] * 3])
    for index, problem in enumerate(model.problems(X, y)):
        assert_allclose(model.features_.maps[index].basis, marks)
        assert problem.terms[0].rows.array()[0, index] == pytest.approx(1)  # k(mark, mark)
