"""The rows of a term: linear maps from the variables to its residuals."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import iadd
from typing import Any

import numpy as np
from scipy import sparse

from tsvmopt.language.subset import Index, Matrix, RowSubset, chunks, dense, scale_rows, select
from tsvmopt.losses import Vector, Weight

_FEW_COLUMNS = 32
_FILL = 4
_SMALL = 1 << 14  # entries, up to which a product costs less than the calls that avoid a copy


class Operator:  # not an ABC, whose isinstance is several times slower
    """A matrix `A` that is formed only on request."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]: ...

    @property
    @abstractmethod
    def sparse(self) -> bool: ...

    @abstractmethod
    def __matmul__(self, u: Vector) -> Vector: ...

    @abstractmethod
    def adjoint(self, y: Vector) -> Vector:
        """`A' y`"""

    @abstractmethod
    def take(self, rows: Index | slice) -> Operator:
        """`A[rows]`"""

    @abstractmethod
    def scaled(self, factor: Weight) -> Operator:
        """`diag(factor) A`"""

    @abstractmethod
    def matrix(self) -> Matrix:
        """`A` itself, which the caller must not change."""

    def plus(self, other: Operator) -> Operator | None:
        """The sum, if this kind of operator has a form of its own for it."""
        return None

    def widened(self, extra: int) -> Operator:
        """`A` with `extra` columns of zeros after its own."""
        entries = self.matrix()
        if not self.sparse:
            return Explicit(np.pad(entries, [(0, 0), (0, extra)]))
        A, shape = entries.tocsr(), (self.shape[0], self.shape[1] + extra)
        return Explicit(sparse.csr_array((A.data, A.indices, A.indptr), shape=shape))

    def equals(self, other: Operator) -> bool:
        """Whether the two are built alike from the same numbers."""
        names = getattr(self, "__dataclass_fields__", vars(self))
        return type(self) is type(other) and all(
            _equal(vars(self)[k], vars(other)[k]) for k in names
        )

    def array(self) -> Vector:
        """`A` as a dense array, which the caller must not change."""
        return dense(self.matrix())

    def columns(self, columns: Index) -> Operator:
        """`A[:, columns]`"""
        return Explicit(self.matrix()[:, columns])

    def gram(self, weight: Weight) -> Vector:
        """`A' diag(weight) A`, dense, for a weight that is not negative."""
        if not self.shape[0]:
            return np.zeros((self.shape[1], self.shape[1]))
        blocks = self.blocks(least=self.shape[1])
        roots = (scale_rows(block, select(weight, rows) ** 0.5) for rows, block in blocks)
        return reduce(iadd, (dense(root.T @ root) for root in roots))

    def column_squares(self) -> Vector:
        """The sum of squares down each column."""
        total = np.zeros(self.shape[1])
        for _, block in self.blocks():
            total += _column_squares(block)
        return total

    def column_magnitudes(self, rows: slice) -> Vector:
        """The mean of `|A[rows]|` down each column."""
        sample = self.take(rows)
        total = sum(
            (abs(block).sum(axis=0) for _, block in sample.blocks()), np.zeros(self.shape[1])
        )
        return total / max(sample.shape[0], 1)

    def blocks(self, least: int = 1) -> Iterator[tuple[slice, Matrix]]:
        """`A` a few rows at a time."""
        if self.sparse:
            yield slice(None), self.matrix()
            return
        for rows in chunks(*self.shape, least):
            yield rows, self.take(rows).matrix()


@dataclass(frozen=True, eq=False)
class Explicit(Operator):
    """A matrix that is held as it is: dense, or sparse by rows."""

    entries: Matrix

    @property
    def shape(self) -> tuple[int, int]:
        return self.entries.shape

    @property
    def sparse(self) -> bool:
        return not isinstance(self.entries, np.ndarray)

    def __matmul__(self, u: Vector) -> Vector:
        return self.entries @ u

    def adjoint(self, y: Vector) -> Vector:
        return y @ self.entries

    def take(self, rows: Index | slice) -> Operator:
        return Explicit(self.entries[rows])

    def scaled(self, factor: Weight) -> Operator:
        return Explicit(scale_rows(self.entries, factor))

    def matrix(self) -> Matrix:
        return self.entries

    def column_squares(self) -> Vector:
        return _column_squares(self.entries)


@dataclass(frozen=True, eq=False)
class Picks(Operator):
    """Rows that each pick one variable: `factor * u[index]`. Penalties are made of these."""

    index: Index
    factor: Vector
    size: int

    @classmethod
    def span(cls, variables: slice, size: int) -> Picks:
        index = np.arange(variables.start, variables.stop)
        return cls(index, np.ones(len(index)), size)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.index), self.size

    @property
    def sparse(self) -> bool:
        return True

    def __matmul__(self, u: Vector) -> Vector:
        return self.factor * u[self.index]

    def adjoint(self, y: Vector) -> Vector:
        return np.bincount(self.index, self.factor * y, self.size).astype(float, copy=False)

    def take(self, rows: Index | slice) -> Picks:
        return Picks(self.index[rows], self.factor[rows], self.size)

    def scaled(self, factor: Weight) -> Picks:
        return Picks(self.index, self.factor * factor, self.size)

    def matrix(self) -> Matrix:
        starts = np.arange(len(self.index) + 1)
        return sparse.csr_array((self.factor, self.index, starts), shape=self.shape)

    def widened(self, extra: int) -> Picks:
        return replace(self, size=self.size + extra)

    def array(self) -> Vector:
        entries = np.zeros(self.shape)
        entries[np.arange(len(self.index)), self.index] = self.factor
        return entries

    def columns(self, columns: Index) -> Operator:
        position = np.full(self.size, -1)
        position[columns] = np.arange(len(columns))
        index = position[self.index]
        if (index < 0).any():
            return super().columns(columns)
        return Picks(index, self.factor, len(columns))

    def diagonal(self, weight: Weight) -> Vector:
        """The diagonal of `A' diag(weight) A`, which is all there is of it."""
        return self.adjoint(self.factor * weight)

    def gram(self, weight: Weight) -> Vector:
        return np.diag(self.diagonal(weight))

    def column_squares(self) -> Vector:
        return self.adjoint(self.factor)


@dataclass(frozen=True, eq=False)
class DataRows(Operator):
    """`row_factor * (X w + common . u)` on rows of the user's data, without a copy.

    `w` is the sum of `factor * u[start : start + features]` over `planes`. The `common` row holds
    whatever is the same for every sample: intercepts, extra variables and means.
    """

    samples: RowSubset
    planes: tuple[tuple[int, float], ...]
    common: Vector
    row_factor: Weight = 1.0

    @property
    def shape(self) -> tuple[int, int]:
        return self.samples.shape[0], len(self.common)

    @property
    def sparse(self) -> bool:
        return self.samples.sparse

    @property
    def uniform(self) -> bool:
        return not isinstance(self.row_factor, np.ndarray)

    @property
    def filled(self) -> bool:
        """Whether `common`, a mean say, would put far more in the matrix than sparse data do."""
        if not self.sparse:
            return False
        added = self.shape[0] * (np.count_nonzero(self.common) - _FEW_COLUMNS)
        return bool(added > _FILL * self.samples.matrix().nnz)

    def __matmul__(self, u: Vector) -> Vector:
        if self._small is not None:
            return self._small.dot(u)
        w = np.zeros(self.samples.shape[1])
        for span, factor in self._spans():
            w += factor * u[span]
        r = self.samples.dot(w, float(self.common @ u))
        return r if self.uniform else r * self.row_factor

    def adjoint(self, y: Vector) -> Vector:
        # The common part is summed by itself, so that the intercept of a mean is exactly 1.
        y = y if self.uniform else y * self.row_factor
        total, moment = self.common * y.sum(), self.samples.adjoint(y)
        for span, factor in self._spans():
            total[span] += factor * moment
        return total

    def take(self, rows: Index | slice) -> DataRows:
        samples, row_factor = self.samples.take(rows), select(self.row_factor, rows)
        return DataRows(samples, self.planes, self.common, row_factor)

    def scaled(self, factor: Weight) -> DataRows:
        if isinstance(factor, np.ndarray):
            return replace(self, row_factor=self.row_factor * factor)
        planes = tuple((start, each * factor) for start, each in self.planes)
        return DataRows(self.samples, planes, self.common * factor, self.row_factor)

    def matrix(self) -> Matrix:
        return self._assemble(self.samples.matrix()) if self._small is None else self._small.copy()

    def widened(self, extra: int) -> DataRows:
        return replace(self, common=np.pad(self.common, (0, extra)))

    def blocks(self, least: int = 1) -> Iterator[tuple[slice, Matrix]]:
        if not self.filled:
            return super().blocks(least)
        return ((rows, self.take(rows).array()) for rows in chunks(*self.shape, least))

    def column_squares(self) -> Vector:
        if self._small is not None:
            return _column_squares(self._small)
        if plain := self._plain_span():
            squares = self.shape[0] * self.common**2
            squares[plain[0]] = plain[1] ** 2 * self.samples.column_squares
            return squares
        if not self.filled:
            return super().column_squares()
        data = replace(self, common=np.zeros(self.shape[1]), row_factor=1.0).matrix().tocoo()
        weights = np.full(self.shape[0], self.row_factor**2)
        stored = weights[data.row] * (data.data + self.common[data.col]) ** 2
        absent = weights.sum() - np.bincount(data.col, weights[data.row], self.shape[1])
        absent[np.bincount(data.col, minlength=self.shape[1]) == self.shape[0]] = 0.0
        return np.bincount(data.col, stored, self.shape[1]) + absent.clip(0) * self.common**2

    def column_magnitudes(self, rows: slice) -> Vector:
        if self._small is not None:
            sample = np.abs(self._small[rows])
            return sample.sum(axis=0) / (len(sample) or 1)
        if not (plain := self._plain_span()):
            return super().column_magnitudes(rows)
        data, means = self.samples.sample(rows), np.abs(self.common)
        scale = abs(plain[1]) / (len(data) or 1)
        means[plain[0]] = scale * np.abs(data).sum(axis=0, dtype=float)
        return means

    def columns(self, columns: Index) -> Operator:
        if self._small is not None:
            return Explicit(self._small[:, columns])
        n_features = self.samples.shape[1]
        wanted = [columns - start for start, _ in self.planes]
        features = np.unique(np.concatenate([w[(w >= 0) & (w < n_features)] for w in wanted]))
        return Explicit(self._placed(self.samples.columns(features), columns, features))

    def gram(self, weight: Weight) -> Vector:
        if self._small is not None:
            root = scale_rows(self._small, weight**0.5)
            return root.T.dot(root)
        spans = self._spans()
        # A row that is centred by `common` must be centred before it is squared, or digits cancel.
        if self.sparse or any(self.common[span].any() for span, _ in spans):
            return super().gram(weight)
        gram = self.samples.augmented_gram(weight * self.row_factor**2)
        if len(gram) == len(self.common) and self.planes == ((0, self.common[-1]),):
            gram *= self.common[-1] ** 2
            return gram
        whole, moments = np.zeros((self.shape[1],) * 2), self.common * gram[-1, -1] / 2
        for span, factor in spans:
            moments[span] += factor * gram[-1, :-1]
            for other, other_factor in spans:
                whole[span, other] += scale_rows(gram[:-1, :-1], factor * other_factor)
        shared = np.flatnonzero(self.common)
        cross = np.outer(self.common[shared], moments)
        whole[shared] += cross
        whole[:, shared] += cross.T
        return whole

    @cached_property
    def _small(self) -> Vector | None:
        """The matrix, if it is small and its data are a dense array."""
        if self.samples.shape[0] * len(self.common) > _SMALL or not isinstance(
            self.samples.data, np.ndarray
        ):
            return None
        return self._assemble(self.samples.matrix())

    def _plain_span(self) -> tuple[slice, float] | None:
        """Where dense data's columns lie and their factor, if rows are only scaled or negated."""
        if (
            len(self.planes) != 1
            or self.sparse
            or not (self.uniform or np.all(np.abs(self.row_factor) == 1))
        ):
            return None
        [(span, factor)] = self._spans()
        return None if np.count_nonzero(self.common[span]) else (span, factor)

    def _spans(self) -> list[tuple[slice, float]]:
        n_features = self.samples.shape[1]
        return [(slice(start, start + n_features), factor) for start, factor in self.planes]

    def _assemble(self, data: Matrix) -> Matrix:
        """The matrix, from the samples' rows."""
        width = data.shape[1]
        if self.sparse:
            return self._placed(data, np.arange(self.shape[1]), np.arange(width))
        entries = np.empty(self.shape)
        if self.planes == ((0, 1.0),) and not np.count_nonzero(self.common[:width]):
            entries[:, :width], entries[:, width:] = data, self.common[width:]
        else:
            entries[:] = self.common
            for span, factor in self._spans():
                entries[:, span] += data if factor == 1 else factor * data
        if not self.uniform:
            entries *= np.reshape(self.row_factor, (-1, 1))
        return entries

    def _placed(self, data: Matrix, columns: Index, features: Index) -> Matrix:
        """Some columns of the matrix, from the data's columns `features`."""
        common = self.common[columns]
        placement = sum(
            Picks(features + start, np.full(len(features), factor), self.shape[1]).matrix()
            for start, factor in self.planes
        )
        entries = data @ sparse.csr_array(placement)[:, columns]
        if self.sparse:
            ones = sparse.csr_array(np.ones((self.shape[0], 1)))
            common = ones @ sparse.csr_array(common[None])
        return scale_rows(entries + common, self.row_factor)


def _column_squares(A: Matrix) -> Vector:
    return np.einsum("ij,ij->j", A, A) if isinstance(A, np.ndarray) else (A * A).sum(axis=0)


def _equal(left: Any, right: Any) -> bool:
    if isinstance(left, RowSubset):
        return left.data is right.data and np.array_equal(left.index, right.index)
    if sparse.issparse(left) or sparse.issparse(right):
        return left.shape == right.shape and not (left != right).sum()
    return np.array_equal(left, right)


def add(left: Operator, right: Operator) -> Operator:
    """`left + right`, where one row is repeated to match the other side."""
    for rows, other in ((left, right), (right, left)):
        if isinstance(rows, DataRows) and rows.uniform and other.shape[0] == 1:
            return replace(rows, common=rows.common + other.array()[0])
    if (
        isinstance(left, DataRows)
        and isinstance(right, DataRows)
        and left.samples is right.samples
        and np.array_equal(left.row_factor, right.row_factor)
    ):
        return replace(left, planes=left.planes + right.planes, common=left.common + right.common)
    n_rows = max(left.shape[0], right.shape[0])
    left, right = repeat(left, n_rows), repeat(right, n_rows)
    return left.plus(right) or right.plus(left) or Explicit(left.matrix() + right.matrix())


def repeat(rows: Operator, n_rows: int) -> Operator:
    return rows if rows.shape[0] == n_rows else rows.take(np.zeros(n_rows, dtype=np.intp))


def stack(matrices: Sequence[Matrix]) -> Matrix:
    """The matrices one above another: sparse if that at least quarters the size."""
    if all(isinstance(matrix, np.ndarray) for matrix in matrices):
        return np.concatenate(matrices)
    entries = sum(matrix.shape[0] * matrix.shape[1] for matrix in matrices)
    if 4 * sum(matrix.size for matrix in matrices) > entries:
        return np.concatenate([dense(matrix) for matrix in matrices])
    return sparse.vstack([sparse.csr_array(matrix) for matrix in matrices], format="csr")
