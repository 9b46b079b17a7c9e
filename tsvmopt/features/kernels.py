"""Kernel functions, and the default for their width."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import euclidean_distances, manhattan_distances
from sklearn.utils.extmath import row_norms
from sklearn.utils.sparsefuncs import mean_variance_axis

from tsvmopt.features.distances import Metric, are_kept, kept_tiles
from tsvmopt.features.tiles import FunctionTiles, GaussianTiles
from tsvmopt.language.kernel_matrix import Tiles
from tsvmopt.language.parameters import is_count, is_number
from tsvmopt.language.subset import Index, Matrix, chunks, dense
from tsvmopt.losses import Vector, Weight

PRECOMPUTED = "precomputed"
KERNELS = ("linear", "rbf", "poly", "laplacian", PRECOMPUTED)

_HARMLESS = 1e3  # squares up to this size cancel with an error near 1e-13
_NEGLIGIBLE = -40.0  # an exponent whose value is below the rounding of one
_ROUNDING = 1e-13
_COSTLY_FROM = 200  # features
_DENSE_IS_FASTER = 10  # entries for each one that is stored


@dataclass(frozen=True)
class Kernel:
    """`exp(-gamma |x - z|^2)`, `(gamma x.z + coef0)^degree`, `exp(-gamma |x - z|_1)`, or a
    function of two matrices."""

    kind: str | Callable[[Matrix, Matrix], Matrix]
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 1.0
    table: Matrix | None = None
    """A precomputed kernel's matrix, during the fit. Its basis is rows of the identity."""

    def __call__(self, X: Matrix, Z: Matrix) -> Vector:
        """The matrix with a row for each row of `X` and a column for each row of `Z`."""
        if self.kind == PRECOMPUTED:
            return self._looked_up(X, Z).astype(float, copy=False)
        X = X.astype(float, copy=False)
        if self.kind == "rbf":
            return _gaussian(X, Z, self.gamma)
        if self.kind == "laplacian":
            return _laplacian(X, Z, self.gamma)
        if callable(self.kind):
            K = np.array(dense(self.kind(X.copy(), Z.copy())), dtype=float, order="C")
            if K.shape != (X.shape[0], Z.shape[0]):
                raise ValueError(
                    f"kernel(X, Z) must return a matrix of shape {(X.shape[0], Z.shape[0])}, "
                    f"with a row for each row of X, not one of shape {K.shape}"
                )
        else:
            with np.errstate(over="ignore"):
                K = (self.gamma * dense(X @ Z.T) + self.coef0) ** self.degree
        if not np.isfinite(K).all():
            raise ValueError("the kernel gave NaN or infinity; rescale the data or lower gamma")
        return K

    def _looked_up(self, X: Matrix, Z: Matrix) -> Vector:
        if not sparse.issparse(X):
            return X.take(Z.indices, axis=1)
        if self.table is None:
            raise ValueError("with kernel='precomputed', X must be a dense matrix")
        return self.table[np.ix_(X.indices, Z.indices)]

    @property
    def is_definite(self) -> bool:
        """Whether every matrix of it is known to be positive semidefinite."""
        return self.kind in ("rbf", "laplacian") or (self.kind == "poly" and self.coef0 >= 0)

    def tiles(self, X: Matrix, Z: Matrix) -> Tiles:
        metric = are_kept() and self._costly_metric(X, Z)
        if metric and (kept := kept_tiles(metric, self.gamma, X, Z)):
            return kept
        if self.kind == "rbf" and _nearly_dense(X) and _nearly_dense(Z):
            centre = dense(Z).mean(axis=0)
            x, z = dense(X) - centre, dense(Z) - centre
            with np.errstate(over="ignore", invalid="ignore"):
                largest = sum(row_norms(each, squared=True).max(initial=0.0) for each in (x, z))
            if self.gamma * largest <= _HARMLESS:
                return GaussianTiles.of(x, z, self.gamma)
        # A user's function may not be safe in threads.
        return FunctionTiles(self, X, Z, threadsafe=not callable(self.kind))

    def _costly_metric(self, X: Matrix, Z: Matrix) -> Metric | None:
        """The distance that the kernel is a function of, if it takes longer than the function."""
        if self.kind != "rbf" or X.shape[1] < _COSTLY_FROM:
            return _manhattan if self.kind == "laplacian" else None
        with np.errstate(over="ignore"):
            largest = sum(row_norms(each, squared=True).max(initial=0.0) for each in (X, Z))
        return _squared_euclidean if self.gamma * largest <= _HARMLESS else None


def _squared_euclidean(X: Matrix, Z: Matrix) -> Vector:
    return euclidean_distances(X.astype(float), Z.astype(float), squared=True)


def _nearly_dense(X: Matrix) -> bool:
    return not sparse.issparse(X) or X.shape[0] * X.shape[1] <= _DENSE_IS_FASTER * X.nnz


def _manhattan(X: Matrix, Z: Matrix) -> Vector:
    if sparse.issparse(X) or sparse.issparse(Z):
        return manhattan_distances(*map(_with_short_indices, (X.astype(float), Z)))
    return cdist(X, Z, "cityblock")


def _laplacian(X: Matrix, Z: Matrix, gamma: float) -> Vector:
    K = _manhattan(X, Z)
    K *= -gamma
    return np.exp(K, out=K)


def _with_short_indices(X: Matrix) -> Matrix:
    X = sparse.csr_array(X)
    parts = X.data.copy(), X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return sparse.csr_array(parts, shape=X.shape)


def _gaussian(X: Matrix, Z: Matrix, gamma: float) -> Vector:
    """By `|x|^2 - 2 x.z + |z|^2`, and by `|x - z|^2` for the pairs where that would cancel."""
    x, z = X, Z
    if not (sparse.issparse(X) or sparse.issparse(Z)):
        centre = Z.mean(axis=0)  # after centring, few pairs suffer cancellation
        x, z = X - centre, Z - centre
    with np.errstate(over="ignore", invalid="ignore"):
        left, right = gamma * row_norms(x, squared=True), gamma * row_norms(z, squared=True)
        K = dense(x @ (2 * gamma * z).T)
        K -= left[:, None]
        K -= right
        if not left.max(initial=0.0) + right.max(initial=0.0) <= _HARMLESS:
            sizes = left[:, None] + right
            pairs = np.nonzero(~((sizes <= _HARMLESS) | (K + _ROUNDING * sizes < _NEGLIGIBLE)))
            K[pairs] = -gamma * _squared_distances(X, Z, *pairs)
    return np.exp(np.minimum(K, 0.0, out=K), out=K)


def _squared_distances(X: Matrix, Z: Matrix, of_x: Index, of_z: Index) -> Vector:
    squares = np.empty(len(of_x))
    entries_in_a_pair = X.size // X.shape[0] + Z.size // Z.shape[0]
    for part in chunks(len(squares), entries_in_a_pair):
        squares[part] = row_norms(X[of_x[part]] - Z[of_z[part]], squared=True)
    return squares


def check_kernel(kind: Any, gamma: Any, degree: Any, coef0: Any) -> None:
    if not callable(kind) and not (isinstance(kind, str) and kind in KERNELS):
        raise ValueError(f"unknown kernel {kind!r}; choose from {', '.join(KERNELS)} or a function")
    if not (0 < gamma < np.inf if is_number(gamma) else str(gamma) in ("scale", "auto")):
        raise ValueError(f"gamma must be 'scale', 'auto' or a positive number, not {gamma!r}")
    if not is_count(degree):
        raise ValueError(f"degree must be a positive whole number, not {degree!r}")
    if not (is_number(coef0) and np.isfinite(coef0)):
        raise ValueError(f"coef0 must be a finite number, not {coef0!r}")


def resolve_gamma(gamma: float | str, X: Matrix, weight: Weight, centre: bool = False) -> float:
    """As in scikit-learn, `"scale"` is one over the features times the variance of all entries.

    With `centre`, sparse rows get the value that they would have if their columns were centred.
    """
    if not isinstance(gamma, str):
        return float(gamma)
    if gamma == "auto":
        return 1 / X.shape[1]
    X, weights = X.astype(float, copy=False), np.ones(X.shape[0]) * weight
    if centre and sparse.issparse(X):
        total = mean_variance_axis(X, axis=0, weights=weights)[1].sum()
        return float(1 / total) if total > 0 else 1.0
    means = X.sum(axis=1) / X.shape[1]
    mean = np.average(means, weights=weights)
    if sparse.issparse(X):
        stored = sparse.csr_array((X.data - mean, X.indices, X.indptr), X.shape)
        squares = row_norms(stored, squared=True) + (X.shape[1] - np.diff(X.indptr)) * mean**2
    else:
        squares = row_norms(X - mean, squared=True)
    spread = np.average(squares, weights=weights)
    return float(1 / spread) if spread > 0 else 1.0
