"""Whether a kernel's matrix is symmetric and positive semidefinite, and its root if it is."""

from __future__ import annotations

import numpy as np

from tsvmopt.language.kernel_matrix import Tiles
from tsvmopt.losses import Vector
from tsvmopt.runtime.factorisations import cholesky, pivoted_cholesky

_DOUBLE_ROUNDING = 1e-12
_SHIFTS = (1e-10, 1e-9, 1e-8, 1e-7, 1e-6)  # as shares of the matrix's norm


def is_symmetric(tiles: Tiles) -> bool:
    """From one pass over all the values."""
    probe = _probe(tiles.shape[0])[:, None]
    forward, backward = tiles.products(probe, probe)
    return bool(np.abs(forward - backward).max() <= _DOUBLE_ROUNDING * np.abs(forward).max())


def root_of(K: Vector, is_definite: bool) -> Vector:
    """`R` with `R'R = K`, and as few rows as its rank, or that of a rounded `K` plus a shift."""
    factor, order = pivoted_cholesky(K)
    R = np.zeros((max(len(factor), 1), len(K)))
    R[: len(factor), order] = factor
    if is_definite:
        return R
    probe, norm = _probe(len(K)), np.abs(K).sum(axis=1).max()
    if np.abs(K @ probe - (R @ probe) @ R).max() <= _DOUBLE_ROUNDING * norm:
        return R
    del factor, R
    # Values in single precision leave small negative eigenvalues. A norm that ignored their
    # directions would let huge coefficients fit the rounding at no cost.
    if np.abs(K @ probe - probe @ K).max() <= _SHIFTS[-1] * norm:
        for shift in norm * np.array(_SHIFTS):
            if not _shifted_cholesky(K, shift)[1]:
                return _shifted_cholesky(K, 2 * shift)[0]
    raise ValueError(
        "the kernel is not positive semidefinite on these rows, so it has no RKHS norm; "
        "use another kernel, or penalise tv.square(f.w)"
    )


def _shifted_cholesky(K: Vector, shift: float) -> tuple[Vector, bool]:
    shifted = K + K.T
    shifted /= 2
    shifted.flat[:: len(K) + 1] += shift
    return cholesky(shifted.T)


def _probe(size: int) -> Vector:
    return np.cos(np.arange(size) ** 2.0)
