"""Some rows of the user's matrix, read in place."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial, reduce
from operator import iadd
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tsvmopt.losses import Vector, Weight
from tsvmopt.runtime.threads import over_rows

Matrix: TypeAlias = Any
"""A dense array or a SciPy sparse array."""
Index: TypeAlias = NDArray[np.intp]

_CHUNK_ENTRIES = 1 << 17  # fits in the cache
_COPY_ENTRIES = 1 << 20  # below this, one copy is cheaper than gathering on every use
_NARROW = 512  # with more columns, the BLAS makes better use of the threads than slices of rows do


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

    parts: Sequence[RowSubset] = ()
    """Subsets that together make up this one, whose Gram matrices it can share."""

    def __init__(self, data: Matrix, index: Index | None = None) -> None:
        self.sparse = not isinstance(data, np.ndarray)
        if not self.sparse and data.flags.writeable:
            data = data.view(np.ndarray)
            data.flags.writeable = False  # which also spares the loops a second compilation
        self.data = data
        self._chosen = index
        self.shape = (data.shape[0] if index is None else len(index), data.shape[1])
        self._unit_gram: Vector | None = None
        self._shared: dict[str, tuple[Vector, Vector]] = {}

    @cached_property
    def index(self) -> Index:
        return np.arange(self.shape[0]) if self._chosen is None else self._chosen

    def take(self, rows: Index | slice) -> RowSubset:
        if self._chosen is None:  # so that a million row numbers are not written out in vain
            chosen = np.arange(*rows.indices(self.shape[0])) if isinstance(rows, slice) else rows
        else:
            chosen = self._chosen[rows]
        subset = RowSubset(self.data, np.ascontiguousarray(chosen))
        subset._shared = self._shared
        return subset

    def matrix(self) -> Matrix:
        """The rows as a matrix, which the caller must not change."""
        return self._gather() if self._copy is None else self._copy

    def sample(self, rows: slice) -> Vector:
        """A few rows of dense data, in its own precision."""
        return self.data[self.index[rows]]

    def columns(self, columns: Index) -> Matrix:
        if self.sparse:
            return self.matrix()[:, columns]
        return self.data[np.ix_(self.index, columns)].astype(float, copy=False)

    @cached_property
    def column_squares(self) -> Vector:
        """The sum of squares down each column of dense data."""
        parts = [self] if self._copy is not None else map(self.take, chunks(*self.shape))
        return reduce(iadd, (np.einsum("ij,ij->j", A, A) for A in map(RowSubset.matrix, parts)))

    def dot(self, w: Vector, shift: float = 0.0) -> Vector:
        """`X w + shift`"""
        if self._copy is not None:
            return self._copy @ w + shift
        if self.data.dtype == float and 3 * self.shape[0] > len(self.data):
            values = self._all_products(w).take(self.index)
            values += shift
            return values
        from tsvmopt.language import passes

        w, out = np.ascontiguousarray(w), np.empty(self.shape[0])
        self._over_rows(lambda rows: passes.dot(self.data, self.index[rows], w, shift, out[rows]))
        return out

    def _all_products(self, w: Vector) -> Vector:
        """Streaming through every row is faster than hopping through a third of them, and the
        other subsets of the data are about to ask for the same `w`."""
        last = self._shared.get("products")
        if last is None or not np.array_equal(last[0], w):
            data, values = self.data, np.empty(len(self.data))
            over_rows(lambda rows: np.matmul(data[rows], w, out=values[rows]), len(data), data.size)
            last = self._shared["products"] = w.copy(), values
        return last[1]

    def adjoint(self, y: Vector) -> Vector:
        if self._copy is not None:
            return y @ self._copy
        from tsvmopt.language import passes

        def partial_sum(rows: slice) -> Vector:
            total = np.zeros(self.shape[1])
            passes.adjoint(self.data, self.index[rows], np.ascontiguousarray(y[rows]), total)
            return total

        return np.sum(self._over_rows(partial_sum), axis=0)

    def augmented_gram(self, weight: Weight) -> Vector:
        """`H' diag(weight) H` for the rows `(x, 1)` of dense data."""
        if isinstance(weight, np.ndarray):
            return self._augmented_gram(np.sqrt(weight))
        if self._unit_gram is not None:
            return weight * self._unit_gram
        if self.parts and self.shape[1] <= _NARROW:
            return reduce(iadd, (part.augmented_gram(weight) for part in self.parts))
        gram = self._augmented_gram(1.0)
        if gram.size <= _COPY_ENTRIES:
            self._unit_gram = gram.copy()
        gram *= weight
        return gram

    def _augmented_gram(self, root: Weight) -> Vector:
        size = self.shape[1] + 1
        if self._copy is not None or size > _NARROW:
            return reduce(iadd, map(partial(self._block_gram, root), chunks(*self.shape, size)))
        from tsvmopt.language import passes

        def partial_sum(rows: slice) -> Vector:
            total, index, roots = np.zeros((size, size)), self.index[rows], select(root, rows)
            buffer = np.empty((max(_CHUNK_ENTRIES // size, 2 * size), size))
            for chunk in chunks(len(index), size, 2 * size):
                block = buffer[: len(index[chunk])]
                factors = np.full(len(block), select(roots, chunk))
                passes.gather_augmented(self.data, index[chunk], factors, block)
                total += block.T @ block
            return total

        return np.sum(self._over_rows(partial_sum), axis=0)

    def _block_gram(self, root: Weight, rows: slice) -> Vector:
        data = self.data[self.index[rows]] if self._copy is None else self._copy[rows]
        block = np.empty((len(data), self.shape[1] + 1))
        block[:, :-1], block[:, -1] = data, 1.0
        block = scale_rows(block, select(root, rows))
        return block.T @ block

    def _over_rows(self, task: Callable[[slice], Any]) -> list[Any]:
        return over_rows(task, self.shape[0], self.shape[0] * self.shape[1])

    def _gather(self) -> Matrix:
        # take is the faster of the two, but would first copy an array that is not in row order.
        by_rows = not self.sparse and self.data.flags.c_contiguous
        rows = self.data.take(self.index, axis=0) if by_rows else self.data[self.index]
        return rows.astype(float, copy=False)

    @cached_property
    def _copy(self) -> Matrix | None:
        small = self.shape[0] * self.shape[1] <= _COPY_ENTRIES
        return self._gather() if small or self.sparse else None
