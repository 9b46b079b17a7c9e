"""A user's kernel that is rounded, indefinite or not symmetric."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import linear_kernel, rbf_kernel
from sklearn.svm import SVC

import tsvmopt as tv
from tsvmopt.features.definiteness import is_symmetric, root_of
from tsvmopt.features.tiles import FunctionTiles


@pytest.mark.parametrize("n_rows", [100, 900], ids=["stored", "in batches"])
@pytest.mark.parametrize("kernel", [linear_kernel, lambda X: rbf_kernel(X, gamma=0.05)])
def test_a_matrix_in_single_precision_gives_the_svm_of_libsvm(kernel, n_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 4)) + np.array([3, 3, 0, 0])
    y, K = X[:, 2] + X[:, 3] + rng.normal(size=n_rows) > 0, kernel(X.astype(np.float32))
    model = tv.SVM(kernel="precomputed").fit(K, y)
    expected = SVC(kernel="precomputed", tol=1e-5).fit(K, y).decision_function(K)
    assert model.solutions_[0].status == "optimal"
    assert model.decision_function(K) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("K", [[[1, 1.001], [1.001, 1]], [[1, 0.5], [0.4, 1]]])
def test_more_than_rounding_has_no_root(K):
    with pytest.raises(ValueError, match="not positive semidefinite"):
        root_of(np.array(K), is_definite=False)


def test_one_value_out_of_symmetry_is_found_among_many_rows():
    K, index = rbf_kernel(np.random.default_rng(0).normal(size=(2100, 3))), np.arange(2100)
    tiles = FunctionTiles(lambda rows, columns: K[np.ix_(rows, columns)], index, index, True)
    assert is_symmetric(tiles)
    K[1, 3] += 1e-6
    assert not is_symmetric(tiles)
