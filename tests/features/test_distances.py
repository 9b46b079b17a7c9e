import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels

from tsvmopt.features import kernels
from tsvmopt.features.distances import Distances
from tsvmopt.language.kernel_matrix import entries

X = np.random.default_rng(0).normal(size=(20, 200)) / 10


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("kind", "metric"), [("rbf", "_squared_euclidean"), ("laplacian", "_manhattan")]
)
def test_distances_are_computed_once_for_all_widths(kind, metric, form, monkeypatch):
    calls, original = [], getattr(kernels, metric)
    monkeypatch.setattr(kernels, metric, lambda *rows: calls.append(1) or original(*rows))
    with Distances().in_use():
        for gamma in (0.01, 0.1, 1.0):
            for rows in (X, 2 * X):
                K = entries(kernels.Kernel(kind, gamma).tiles(form(rows), form(X[:7])))
                np.testing.assert_allclose(K, pairwise_kernels(rows, X[:7], kind, gamma=gamma))
    assert len(calls) == 2


def test_rows_far_from_the_origin_keep_their_digits():
    with Distances().in_use():
        K = entries(kernels.Kernel("rbf", 1.0).tiles(X + 1e6, X + 1e6))
    np.testing.assert_allclose(K, pairwise_kernels(X, X, "rbf", gamma=1.0), rtol=1e-7)
