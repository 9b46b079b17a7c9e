"""Solve `(diag(d) + A' diag(curvature) A) x = b` in whichever space is smaller."""

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.linalg import LinearOperator, cg

from tsvmopt.losses import Vector
from tsvmopt.modeling.subset import Matrix, dense, scale_rows
from tsvmopt.rewrites.whitening import scale_columns

_LARGEST_SPARSE_FACTOR = 2500


def solve_newton_system(A: Matrix, curvature: Vector, d: Vector, b: Vector) -> Vector:
    """Only the rows at a kink or on a quadratic piece have curvature, and only they are read."""
    active = np.flatnonzero(curvature)
    if not active.size:
        return b / d
    B = scale_rows(A[active], np.sqrt(curvature[active]))
    k, n = B.shape
    if sparse.issparse(B) and min(k, n) > _LARGEST_SPARSE_FACTOR:
        return _conjugate_gradients(B, d, b)
    # Woodbury's identity divides by d, which loses digits to a loose spring.
    if k < n and (d.min() == d.max() == 1 or n > _LARGEST_SPARSE_FACTOR):
        B, b = scale_columns(B, d**-0.5), b * d**-0.5
        return (b - _solve_shifted(dense(B @ B.T), 1.0, B @ b) @ B) * d**-0.5
    return _solve_shifted(dense(B.T @ B), d, b)


def _solve_shifted(gram: Vector, shift: Vector | float, b: Vector) -> Vector:
    diagonal = gram.diagonal() + shift
    for jitter in (0.0, 1e-14, 1e-11, 1e-8):
        np.fill_diagonal(gram, diagonal * (1 + jitter))
        _, x, failed = lapack.dposv(gram.T, b)
        if not failed:
            return x
    return b / diagonal


def _conjugate_gradients(B: Matrix, d: Vector, b: Vector) -> Vector:
    hessian = LinearOperator((len(d), len(d)), lambda x: d * x + (B @ x) @ B, dtype=float)
    scaling = sparse.diags_array(1 / (d + (B * B).sum(axis=0)))
    return cg(hessian, b, rtol=1e-4, maxiter=500, M=scaling)[0]
