"""Change variables so that the quadratic terms become `|v|^2 / 2`.

The variables that the quadratic terms reach are *curved*: `v = R u` with `R'R` their Hessian.
The others, such as a free intercept, are *flat* and are only rescaled.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import iadd
from weakref import WeakKeyDictionary

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import blas, lapack

from tsvmopt.language import Problem, Term
from tsvmopt.language.operators import DataRows, Operator, Picks
from tsvmopt.language.subset import Index, Matrix, dense, scale_rows, select
from tsvmopt.language.task_rows import has_narrow_tasks, task_owners
from tsvmopt.losses import Vector
from tsvmopt.runtime.factorisations import cholesky, solve_transposed
from tsvmopt.runtime.memory import require

# Cholesky's error is the Hessian's condition number times the rounding unit; QR's is its root.
_CHOLESKY_LIMIT = 1e11
# Mixing turns a penalty's unit rows into rows of R's inverse, whose lengths must stay moderate.
_MIXING_LIMIT = 1e8
_LIGHT = 1e-4
_RANK_CUT = 1e-12
_DEAD_CUT = 1e-11
_SPARSE_LIMIT = 2000
_WIDE_FROM = 400
_KEPT_FACTORS = 4  # a nonconvex solve moves between a few sets of squares
_NONE = np.zeros(0, dtype=np.intp)


@dataclass(frozen=True, eq=False)
class HessianFactor:
    """`R`, on the variables `columns`, for the quadratic terms that were `gathered`."""

    gathered: tuple[Term, ...]
    columns: Index
    R: Vector
    """Upper triangular, or the vector of a diagonal."""
    dependent: Index = field(default_factory=lambda: _NONE)
    """Variables that the gathered terms reach, but cannot tell from the curved ones."""
    coupling: Vector | None = None
    """How the curved variables must move to undo a unit step in each dependent one."""
    lost_ridge: Vector = field(default_factory=lambda: np.zeros(0))
    """The ridge of each dependent variable, which is too small to show beside its column."""
    solved: WeakKeyDictionary[Operator, Matrix] = field(default_factory=WeakKeyDictionary)

    @property
    def diagonal(self) -> bool:
        return self.R.ndim == 1

    def solve(self, x: Vector, transposed: bool = False) -> Vector:
        if self.diagonal:
            return x / self.R
        return blas.dtrsv(self.R, x, trans=int(transposed))

    def whole(self, size: int) -> bool:
        """Whether `columns` is every variable, in order."""
        return len(self.columns) == size and not np.count_nonzero(self.columns != np.arange(size))

    def root(self, size: int) -> Vector:
        """A matrix over all the variables whose Gram matrix is the Hessian."""
        root = np.zeros((len(self.columns), size))
        root[:, self.columns] = np.diag(self.R) if self.diagonal else self.R
        if self.coupling is not None:
            root[:, self.dependent] = -self.R @ self.coupling
        return root

    def solve_rows(self, rows: Operator) -> Matrix:
        """`A R^-1`"""
        if rows not in self.solved:
            entries = rows.matrix() if self.diagonal else rows.array()
            if not self.whole(rows.shape[1]):
                entries = entries[:, self.columns]
            fresh = isinstance(rows, DataRows | Picks)  # their arrays are made for the caller
            self.solved[rows] = (
                scale_columns(entries, 1 / self.R)
                if self.diagonal
                else solve_transposed(self.R, entries.T, overwrite=fresh).T
            )
        return self.solved[rows]


@dataclass(frozen=True, eq=False)
class Whitening:
    """`u = T v`, with the curved part of `v` first. Variables that no term sees stay zero."""

    size: int
    factor: HessianFactor
    flat: Index
    flat_scale: Vector
    coupling: Vector | None
    """Curved by flat: the share of each flat variable in the curved ones."""

    @property
    def n_curved(self) -> int:
        return len(self.factor.columns)

    def to_user(self, v: Vector) -> Vector:
        u = np.zeros(self.size)
        u[self.flat] = v[self.n_curved :] * self.flat_scale
        u[self.factor.columns] = self.factor.solve(v[: self.n_curved])
        if self.coupling is not None:
            u[self.factor.columns] += self.coupling @ u[self.flat]
        return u

    def from_user(self, u: Vector) -> Vector:
        factor = self.factor
        curved = u[factor.columns]
        if factor.coupling is not None:
            curved = curved - factor.coupling @ u[factor.dependent]
        curved = factor.R * curved if factor.diagonal else factor.R @ curved
        return np.concatenate([curved, u[self.flat] / self.flat_scale])

    def gradient(self, g: Vector) -> Vector:
        """`T' g`"""
        curved, flat = g[self.factor.columns], g[self.flat]
        if not len(flat):
            return self.factor.solve(curved, transposed=True)
        if self.coupling is not None:
            flat = flat + curved @ self.coupling
        return np.concatenate([self.factor.solve(curved, transposed=True), flat * self.flat_scale])

    def rows(self, rows: Operator) -> Matrix:
        """`A T`, which the caller must not change."""
        curved = self.factor.solve_rows(rows)
        if not len(self.flat):
            return curved
        flat = self.flat_rows(rows)
        if sparse.issparse(curved):
            return sparse.hstack([curved, sparse.csr_array(flat)], format="csr")
        return np.hstack([curved, dense(flat)])

    def flat_rows(self, rows: Operator, which: Index | slice = slice(None)) -> Matrix:
        """Some flat columns of `A T`."""
        entries = rows.columns(self.flat[which]).matrix()
        if self.coupling is not None:
            entries = entries + rows.columns(self.factor.columns).matrix() @ self.coupling[:, which]
        return scale_columns(entries, self.flat_scale[which])


def scale_columns(matrix: Matrix, factor: Vector) -> Matrix:
    if isinstance(matrix, sparse.csr_array):  # several times faster than a product
        parts = matrix.data * factor[matrix.indices], matrix.indices.copy(), matrix.indptr.copy()
        return sparse.csr_array(parts, matrix.shape)
    is_dense = isinstance(matrix, np.ndarray)
    return matrix * factor if is_dense else matrix @ sparse.diags_array(factor)


def whiten(problem: Problem) -> Whitening:
    """The problem's whitening. Problems that share their quadratic terms share the factor."""

    def make() -> Whitening:
        squares = _squares(problem)
        factor = problem.cache.get(
            HessianFactor, squares, lambda: _factorise(problem, squares), _KEPT_FACTORS
        )
        return _add_flat_variables(problem, factor)

    return problem.cache.get(Whitening, problem.terms, make)


def with_factor(problem: Problem, factor: HessianFactor, gathered: Iterable[Term]) -> Problem:
    """The problem, to be whitened by a factor known to have the Hessian of its `gathered` terms."""
    problem = problem.with_new_cache()
    problem.cache.get(
        HessianFactor, _squares(problem), lambda: replace(factor, gathered=tuple(gathered))
    )
    return problem


def with_diagonal_factor(problem: Problem) -> Problem:
    """The problem, to be whitened by its penalties alone."""
    penalties = tuple(term for term in _squares(problem) if term.is_penalty)
    factor = _diagonal_factor(penalties, _ridge(penalties, problem.size))
    return with_factor(problem, factor, penalties)


def _squares(problem: Problem) -> tuple[Term, ...]:
    return tuple(term for term in problem.terms if term.is_quadratic and term.total_weight)


def _factorise(problem: Problem, squares: tuple[Term, ...]) -> HessianFactor:
    ridge = _ridge(squares, problem.size)
    if not all(term.is_penalty for term in squares) and not _too_wide(problem):
        penalised = any(t.is_penalty and t.curvature is None and len(t) > 1 for t in problem.terms)
        factor = _factorise_by_cholesky(
            squares, ridge, _MIXING_LIMIT if penalised else _CHOLESKY_LIMIT
        )
        if factor is not None:
            return factor
        if not penalised or ridge[: problem.n_coef].all():
            return _factorise_by_qr(squares, ridge)
    # Squares that are not gathered stay terms like any other, with unbounded multipliers.
    if _dwarfed(problem, ridge):
        return _diagonal_factor((), np.zeros(problem.size))
    return _diagonal_factor(tuple(term for term in squares if term.is_penalty), ridge)


def _dwarfed(problem: Problem, ridge: Vector) -> bool:
    """Whether some column, of timestamps say, is so large that its ridge says nothing."""
    if problem.size > _WIDE_FROM or not ridge.any():
        return False
    for term in problem.terms:
        if not (term.is_penalty or term.loss.constrains) and len(term):
            sample = term.rows.take(slice(None, None, 1 + len(term) // 256))
            squares = sample.column_squares() * (term.total_weight / len(term) / sample.shape[0])
            if np.any((squares > _CHOLESKY_LIMIT * ridge) & (ridge > 0)):
                return True
    return False


def factorise_densely(squares: tuple[Term, ...], size: int) -> HessianFactor:
    """A factor that gathers all these terms, however wide or singular they are."""
    ridge = _ridge(squares, size)
    factor = _factorise_by_cholesky(squares, ridge, _CHOLESKY_LIMIT)
    return _factorise_by_qr(squares, ridge) if factor is None else factor


def _ridge(squares: tuple[Term, ...], size: int) -> Vector:
    ridge = np.zeros(size)
    for term in squares:
        if isinstance(term.rows, Picks):
            ridge += term.rows.diagonal(_hessian_weight(term))
    return ridge


def _diagonal_factor(squares: tuple[Term, ...], ridge: Vector) -> HessianFactor:
    columns = np.flatnonzero(ridge)
    return HessianFactor(squares, columns, np.sqrt(ridge[columns]))


def _hessian_weight(term: Term) -> float | Vector:
    return term.weight * (term.curvature or 0.0)


def _too_wide(problem: Problem) -> bool:
    mixing = [term for term in problem.terms if not term.is_penalty]
    owners = task_owners(term.rows for term in mixing)
    if problem.size > _WIDE_FROM and has_narrow_tasks(owners):
        return True  # a dense factor would cost the cube of the number of tasks
    # Rows in a few wide tasks, as with a kernel, are sparse only by their blocks.
    limit = _SPARSE_LIMIT if owners is None else 3 * _SPARSE_LIMIT
    if problem.size > limit and all(t.rows.sparse or len(t) == 1 for t in mixing):
        return True
    return problem.size > max(_WIDE_FROM, 2 * sum(map(len, mixing)))


def _factorise_by_cholesky(
    squares: tuple[Term, ...], ridge: Vector, limit: float
) -> HessianFactor | None:
    """`None` if the Hessian is conditioned worse than `limit`, even in the best units."""
    grams = (term.rows.gram(_hessian_weight(term)) for term in squares if not term.is_penalty)
    hessian = reduce(iadd, grams, next(grams, np.zeros((0, 0))))
    diagonal = hessian.diagonal()
    if not np.count_nonzero(diagonal):
        return _diagonal_factor(squares, ridge)
    diagonal = hessian.flat[:: len(ridge) + 1] = diagonal + ridge
    if not diagonal.max() < np.inf:
        raise ValueError("the squares of the data overflow; rescale the data or the weights")
    (columns,) = diagonal.nonzero()
    if len(columns) < len(ridge):
        hessian = hessian[np.ix_(columns, columns)]

    scale = np.sqrt(diagonal[columns])
    hessian /= scale
    hessian /= scale[:, None]
    norm = lapack.dlange("1", hessian.T)
    R, failed = cholesky(hessian.T)
    if failed or lapack.dpocon(R, norm)[0] * limit < 1:
        return None
    R *= scale
    return HessianFactor(squares, columns, R)


def _factorise_by_qr(squares: tuple[Term, ...], ridge: Vector) -> HessianFactor:
    mixing = [term for term in squares if not term.is_penalty]
    reached = (term.rows.scaled(term.weight**0.5).column_squares() for term in mixing)
    columns = np.flatnonzero(sum(reached, ridge))
    require(64 * len(columns) ** 2, f"a nearly singular problem in {len(columns):,} variables")
    R: Matrix = np.zeros((0, len(columns)))
    for term in mixing:
        for rows, block in term.rows.blocks(least=4 * len(columns)):
            block = scale_rows(dense(block[:, columns]), select(_hessian_weight(term), rows) ** 0.5)
            R = np.linalg.qr(np.vstack([R, block]), mode="r")
    R = np.vstack([R, np.diag(np.sqrt(ridge[columns]))[ridge[columns] > 0]])
    scale = np.linalg.norm(R, axis=0)
    R, order = linalg.qr(R / scale, mode="r", pivoting=True)
    rank = int(np.count_nonzero(np.abs(R.diagonal()) > _RANK_CUT))
    R = R[:rank] * scale[order]
    square, rest = np.asfortranarray(R[:, :rank]), R[:, rank:]
    coupling = -linalg.solve_triangular(square, rest) if rest.size else None
    curved, dependent = np.split(columns[order], [rank])
    return HessianFactor(squares, curved, square, dependent, coupling, ridge[dependent])


def _column_lengths(terms: list[Term], size: int) -> Vector:
    """The lengths that set the variables' units.

    A penalty that weighs next to nothing beside the data hardly counts. A linear term, whose row
    may hold its weight, counts only for variables that no other term sees.
    """
    linear = sum((t.rows.column_squares() for t in terms if t.is_linear), np.zeros(size))
    terms = [term for term in terms if not term.is_linear]
    weights = {t: t.total_weight / len(t) for t in terms if not t.loss.constrains}
    heaviest = max((weights[term] for term in weights if not term.is_penalty), default=0.0)
    squares = np.zeros(size)
    for term in terms:
        light = term.is_penalty and weights.get(term, np.inf) < _LIGHT * heaviest
        share = weights[term] / heaviest if light else 1.0
        squares += share**2 * term.rows.column_squares()
    return np.sqrt(np.where(squares > 0, squares, linear))


def _add_flat_variables(problem: Problem, factor: HessianFactor) -> Whitening:
    if len(factor.columns) == problem.size:
        return Whitening(problem.size, factor, _NONE, np.zeros(0), None)
    terms = [t for t in problem.terms if t not in factor.gathered and t.total_weight]
    others, lengths = [term.rows for term in terms], _column_lengths(terms, problem.size)
    is_flat = lengths > 0
    is_flat[factor.columns] = is_flat[factor.dependent] = False
    flat = np.flatnonzero(is_flat)
    if factor.coupling is None or not others:
        return Whitening(problem.size, factor, flat, 1 / lengths[flat], None)

    # A dependent variable is worth keeping only if some other term tells it from the curved ones.
    reach = lengths[factor.dependent] + lengths[factor.columns] @ np.abs(factor.coupling)
    reach[reach == 0] = 1.0
    trial = Whitening(problem.size, factor, factor.dependent, 1 / reach, factor.coupling)
    seen = np.vstack([dense(trial.flat_rows(rows)) for rows in others])
    R, order = linalg.qr(seen, mode="r", pivoting=True)
    live = order[: np.count_nonzero(np.abs(R.diagonal()) > _DEAD_CUT)]
    scale = np.concatenate([1 / (np.linalg.norm(seen, axis=0) * reach)[live], 1 / lengths[flat]])
    coupling = np.hstack([factor.coupling[:, live], np.zeros((len(factor.columns), len(flat)))])
    flat = np.concatenate([factor.dependent[live], flat])
    return Whitening(problem.size, factor, flat, scale, coupling)
