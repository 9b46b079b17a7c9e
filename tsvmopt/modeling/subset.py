"""Some rows of the user's matrix, read in place."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tsvmopt.losses import Vector, Weight

Matrix: TypeAlias = Any
"""A dense array or a SciPy sparse array."""
Index: TypeAlias = NDArray[np.intp]

_CHUNK_ENTRIES = 1 << 17  # fits in the cache
_COPY_ENTRIES = 1 << 20  # below this, one copy is cheaper than gathering on every use


def chunks(n_rows: int, n_columns: int, least: int = 1) -> Iterator[slice]:
    step = max(least, _CHUNK_ENTRIES // max(n_columns, 1))
    return (slice(start, start + step) for start in range(0, n_rows, step))


def select(values: Weight, rows: Index | slice) -> Weight:
    """The entries of a per-row quantity, which may be one number for all rows."""
    return values[rows] if isinstance(values, np.ndarray) else values


def scale_rows(matrix: Matrix, factor: Weight) -> Matrix:
    if not isinstance(factor, np.ndarray):
        return matrix if factor == 1 else matrix * factor
    if sparse.issparse(matrix):
        return sparse.diags_array(factor) @ matrix
    return matrix * factor[:, None]


def dense(matrix: Matrix) -> Vector:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


class RowSubset:
    """`data[index]`, in double precision whatever the data's type."""

    def __init__(self, data: Matrix, index: Index | None = None) -> None:
        self.data = data
        self.index = np.arange(data.shape[0]) if index is None else index
        self.shape = (len(self.index), data.shape[1])
        self.sparse = sparse.issparse(data)

    def take(self, rows: Index | slice) -> RowSubset:
        return RowSubset(self.data, self.index[rows])

    def matrix(self) -> Matrix:
        """The rows as a matrix, which the caller must not change."""
        return self._gather(slice(None)) if self._copy is None else self._copy

    def columns(self, columns: Index) -> Matrix:
        if self.sparse:
            return self.matrix()[:, columns]
        return self.data[np.ix_(self.index, columns)].astype(float, copy=False)

    def dot(self, w: Vector) -> Vector:
        if self._copy is not None:
            return self._copy @ w
        return np.concatenate([self._gather(rows) @ w for rows in chunks(*self.shape)])

    def adjoint(self, y: Vector) -> Vector:
        if self._copy is not None:
            return y @ self._copy
        total = np.zeros(self.shape[1])
        for rows in chunks(*self.shape):
            total += y[rows] @ self._gather(rows)
        return total

    def _gather(self, rows: slice) -> Matrix:
        return self.data[self.index[rows]].astype(float, copy=False)

    @cached_property
    def _copy(self) -> Matrix | None:
        small = self.shape[0] * self.shape[1] <= _COPY_ENTRIES
        return self._gather(slice(None)) if small or self.sparse else None
