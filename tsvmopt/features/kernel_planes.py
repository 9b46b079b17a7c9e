"""Planes on a kernel's basis, mostly zeros where each pair of classes has its own rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from tsvmopt.language.subset import Index, Matrix
from tsvmopt.losses import Vector

_LARGE = 1 << 16  # entries
_MOSTLY_ZEROS = 4  # entries for each that is not zero
_BLOCKS_FROM_SAMPLES, _BLOCKS_FROM_PLANES = 64, 12


def compact(planes: Matrix) -> Matrix:
    """The planes, as a sparse table by columns if there are many and they are mostly zeros."""
    if sparse.issparse(planes) or planes.size < _LARGE or len(planes) <= _MOSTLY_ZEROS:
        return planes
    mostly_zeros = _MOSTLY_ZEROS * np.count_nonzero(planes) < planes.size
    return sparse.csc_array(planes) if mostly_zeros else planes


def support(planes: Matrix) -> Index:
    """The basis rows that have a coefficient in any plane."""
    if sparse.issparse(planes):
        return np.flatnonzero(np.diff(planes.tocsc().indptr[:-1]))
    return np.flatnonzero(planes[:, :-1].any(axis=0))


def blocks(planes: Matrix, n_samples: int) -> Iterator[tuple[Index, Any, Matrix]]:
    """Some basis rows, the planes that read them, and the coefficients, by rows and planes.

    Each row that has a coefficient is in one block, so the planes share its kernel values.
    """
    used = support(planes := compact(planes))
    if not sparse.issparse(planes):
        yield used, slice(None), planes[:, used].T
        return
    W = sparse.csr_array(planes.T)
    if n_samples < _BLOCKS_FROM_SAMPLES or W.nnz < _BLOCKS_FROM_PLANES * len(used):
        yield used, slice(None), W[used]
        return
    # The rows of a class are read by the same planes, so together they make a dense block.
    first_plane = W.indices[W.indptr[used]]
    for plane in np.unique(first_plane):
        block = W[rows := used[first_plane == plane]]
        readers = np.flatnonzero(np.bincount(block.indices))
        yield rows, readers, block[:, readers].toarray()


def intercepts(planes: Matrix) -> Vector:
    return planes[:, [-1]].toarray().ravel() if sparse.issparse(planes) else planes[:, -1]
