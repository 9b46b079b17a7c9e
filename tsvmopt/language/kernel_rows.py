"""The rows and the RKHS norm of a kernel matrix that is not stored, and their stored forms."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from tsvmopt.language.kernel_matrix import KernelMatrix
from tsvmopt.language.operators import DataRows, Explicit, Operator, Picks
from tsvmopt.language.problem import Problem, Term
from tsvmopt.language.subset import Index, Matrix, RowSubset, chunks
from tsvmopt.losses import Vector, Weight
from tsvmopt.runtime.memory import ALWAYS_FITS

_stored_terms: WeakKeyDictionary[Term, Term] = WeakKeyDictionary()


class KernelRows(RowSubset):
    """`K[index]`. Products and a few rows are computed from the kernel; more stores the matrix."""

    data: KernelMatrix

    def __init__(self, data: KernelMatrix, index: Index | None = None) -> None:
        self.data, self.sparse, self._chosen = data, False, index
        self.shape = (data.shape[0] if index is None else len(index), data.shape[1])

    @cached_property
    def stored(self) -> RowSubset:
        rows = RowSubset(self.data.stored, self._chosen)
        rows.parts = [part.stored for part in self.parts if isinstance(part, KernelRows)]
        return rows

    def take(self, rows: Index | slice) -> KernelRows:
        return KernelRows(self.data, np.ascontiguousarray(self.index[rows]))

    def matrix(self) -> Matrix:
        if self.data.is_stored or 8 * self.shape[0] * self.shape[1] > ALWAYS_FITS:
            return self.stored.matrix()
        return self.data.block(self.index, slice(None))

    def sample(self, rows: slice) -> Vector:
        return self.take(rows).matrix()

    def columns(self, columns: Index) -> Matrix:
        return self.data.block(self.index, columns)

    @cached_property
    def column_squares(self) -> Vector:
        blocks = (self.take(rows).matrix() for rows in chunks(*self.shape, least=64))
        return sum((np.einsum("ij,ij->j", A, A) for A in blocks), np.zeros(self.shape[1]))

    def dot(self, w: Vector, shift: float = 0.0) -> Vector:
        if 8 * self.shape[0] < self.data.shape[0]:
            return self.data.times(w, self.index) + shift
        # Other rows are about to ask for the same plane, or for its negative.
        sign = -1.0 if w[np.argmax(w != 0)] < 0 else 1.0
        return sign * self.data.exact_products([sign * w + 0.0])[0][self.index] + shift

    def adjoint(self, y: Vector) -> Vector:
        z = np.bincount(self.index, y, self.shape[1])
        return self.data.stored @ z if self.data.is_stored else self.data.times(z)

    def augmented_gram(self, weight: Weight) -> Vector:
        return self.stored.augmented_gram(weight)


@dataclass(frozen=True, eq=False)
class KernelRoot(Operator):
    """`R w` with `R'R = K`. Using it factorises `K`, which a `KernelForm` never does."""

    kernel: KernelMatrix
    root: Callable[[], Matrix]
    w: Picks

    @property
    def shape(self) -> tuple[int, int]:
        return self.w.shape

    @property
    def sparse(self) -> bool:
        return False

    def stored(self) -> Operator:
        """With only as many rows as the rank."""
        self.kernel.before_storing()
        R = self.root()
        entries = np.zeros((len(R), self.w.size))
        entries[:, self.w.index[0] : self.w.index[-1] + 1] = R
        return Explicit(entries)

    def matrix(self) -> Matrix:
        entries = self.stored().matrix()
        return np.pad(entries, [(0, self.shape[0] - len(entries)), (0, 0)])

    def __matmul__(self, u: Vector) -> Vector:
        self.kernel.before_storing()
        r = self.root() @ (self.w @ u)
        return np.pad(r, (0, self.shape[0] - len(r)))

    def adjoint(self, y: Vector) -> Vector:
        self.kernel.before_storing()
        R = self.root()
        return self.w.adjoint(y[: len(R)] @ R)

    def take(self, rows: Index | slice) -> Operator:
        return Explicit(self.matrix()[rows])

    def scaled(self, factor: Weight) -> Operator:
        return Explicit(self.matrix()).scaled(factor)

    def widened(self, extra: int) -> KernelRoot:
        return replace(self, w=self.w.widened(extra))


@dataclass(frozen=True, eq=False)
class KernelSum(Explicit):
    """One row that sums a function's values on training rows, such as their mean.

    It keeps the weights, since the RKHS norm could recover them only by inverting `K`.
    """

    weights: Vector
    """In the place of each `w`, the weight of that plane's value on each training row."""
    direct: Vector
    """The row, less `K` times those weights."""

    def scaled(self, factor: Weight) -> KernelSum:
        return KernelSum(self.entries * factor, self.weights * factor, self.direct * factor)

    def plus(self, other: Operator) -> KernelSum:
        row = other.array()
        weights, direct = (
            (other.weights, other.direct) if isinstance(other, KernelSum) else (0.0, row[0])
        )
        return KernelSum(self.entries + row, self.weights + weights, self.direct + direct)


def summed(rows: Operator, weights: Vector, total: float) -> Operator:
    """The one row `weights' A / total`."""
    if isinstance(rows, KernelSum):
        return rows.scaled(weights / total)
    # Dividing last keeps the intercept's 1 exact, so that it cancels in `f(rows) - mean`.
    entries = rows.adjoint(weights)[None] / total
    if not (isinstance(rows, DataRows) and kernel_of(rows)):
        return Explicit(entries)
    direct = rows.common * np.sum(weights * rows.row_factor) / total
    return KernelSum(entries, value_weights(rows, weights) / total, direct)


def value_weights(rows: DataRows, y: Vector) -> Vector:
    """The weight that `y' A` gives each plane's value on each training row, in place of its `w`."""
    n_rows, weights = rows.samples.shape[1], np.zeros(rows.shape[1])
    of_rows = np.bincount(rows.samples.index, y * rows.row_factor, n_rows)
    for start, factor in rows.planes:
        weights[start : start + n_rows] += factor * of_rows
    return weights


def kernel_of(rows: Operator) -> KernelMatrix | None:
    """The matrix, not stored, that these rows read."""
    if isinstance(rows, DataRows):
        return rows.samples.data if isinstance(rows.samples, KernelRows) else None
    return rows.kernel if isinstance(rows, KernelRoot) else None


def is_matrix_free(problem: Problem) -> bool:
    return any(kernel_of(term.rows) for term in (*problem.terms, *problem.denominator))


def with_stored_kernel(problem: Problem) -> Problem:
    """The same problem on the stored matrix, which every solver takes."""
    if not is_matrix_free(problem):
        return problem
    terms, below = (tuple(map(_stored, each)) for each in (problem.terms, problem.denominator))
    return replace(problem, terms=terms, denominator=below)


def _stored(term: Term) -> Term:
    """Problems that share a term share its stored form, and so their factor."""
    rows = term.rows
    if term not in _stored_terms:
        if isinstance(rows, KernelRoot):
            _stored_terms[term] = replace(term, rows=rows.stored())
        elif isinstance(rows, DataRows) and isinstance(rows.samples, KernelRows):
            _stored_terms[term] = replace(term, rows=replace(rows, samples=rows.samples.stored))
    return _stored_terms.get(term, term)
