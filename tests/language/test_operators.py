import numpy as np
import pytest
from scipy import sparse

from tsvmopt.language.operators import DataRows, Explicit, Picks
from tsvmopt.language.subset import RowSubset

RNG = np.random.default_rng(0)
FORMS = {
    "dense": lambda X: X,
    "float32": lambda X: X.astype(np.float32),
    "fortran": np.asfortranarray,
    "sparse": sparse.csr_array,
}


def data_rows(form, n_rows, mixed):
    X = RNG.integers(-3, 4, size=(n_rows, 6)).astype(float)
    index = RNG.permutation(n_rows)[: n_rows * 3 // 4]
    common, A = np.eye(15)[6], np.zeros((len(index), 15))
    planes, factor = ((0, 1.0),), 1.0
    if mixed:
        planes, common, factor = ((0, 2.0), (7, -1.0)), RNG.normal(size=15), RNG.normal(size=len(A))
    for start, scale in planes:
        A[:, start : start + 6] = scale * X[index]
    rows = DataRows(RowSubset(FORMS[form](X), index), planes, common, factor)
    return rows, (A + common) * np.reshape(factor, (-1, 1))


def assert_acts_as(rows, A):
    u, y, weight = RNG.normal(size=A.shape[1]), RNG.normal(size=len(A)), RNG.random(len(A))
    columns, some = np.array([3, 0, 6]), np.array([2, 0])
    pairs = [
        (rows @ u, A @ u),
        (rows.adjoint(y), y @ A),
        (rows.array(), A),
        (rows.gram(weight), A.T @ (A * weight[:, None])),
        (rows.gram(2.0), 2 * A.T @ A),
        (rows.column_squares(), (A**2).sum(axis=0)),
        (rows.column_magnitudes(slice(None, None, 3)), np.abs(A[::3]).mean(axis=0)),
        (rows.columns(columns).array(), A[:, columns]),
        (rows.widened(2).array(), np.pad(A, [(0, 0), (0, 2)])),
        (rows.take(some).array(), A[some]),
        (rows.scaled(weight) @ u, weight * (A @ u)),
        (rows.scaled(-2.0) @ u, -2 * A @ u),
    ]
    for actual, expected in pairs:
        np.testing.assert_allclose(actual, expected, atol=1e-11 * np.abs(expected).max())


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("n_rows", [12, 4000, 240_000])
@pytest.mark.parametrize("mixed", [False, True])
def test_rows_of_the_data_act_as_their_matrix(form, n_rows, mixed):
    assert_acts_as(*data_rows(form, n_rows, mixed))


@pytest.mark.parametrize("n_rows", [12, 4000])
def test_rows_with_signs_act_as_their_matrix(n_rows):
    rows, A = data_rows("dense", n_rows, mixed=False)
    signs = RNG.choice([-1.0, 1.0], len(A))
    assert_acts_as(rows.scaled(signs), A * signs[:, None])


@pytest.mark.parametrize("factor", [1.0, RNG.normal(size=30)])
def test_centred_sparse_rows_act_as_their_matrix(factor):
    X = sparse.random_array((30, 200), density=0.03, rng=RNG).toarray()
    X[:, 0] = 1e9 + RNG.normal(size=30)
    mean = X.mean(axis=0)
    rows = DataRows(RowSubset(sparse.csr_array(X)), ((0, 1.0),), -mean, factor)
    A = (X - mean) * np.reshape(factor, (-1, 1))
    assert rows.filled
    np.testing.assert_allclose(rows.column_squares(), (A**2).sum(axis=0))
    np.testing.assert_allclose(rows.gram(1.0), A.T @ A, atol=1e-12)


def test_picks_and_explicit_rows_act_as_their_matrix():
    index, factor = np.array([3, 0, 3, 6]), np.array([1.0, -2, 3, 4])
    A = np.eye(7)[index] * factor[:, None]
    for rows in (Picks(index, factor, 7), Explicit(A), Explicit(sparse.csr_array(A))):
        assert_acts_as(rows, A)
