"""Remove the offsets in columns and targets that a free intercept absorbs.

`x.w + b - y` is `(x - centre).w + (b + centre.w - origin) - (y - origin)`. The centre and the
origin are values from the data, so subtracting them rounds nothing, and no large products have to
cancel. The new problem has the same objective and multipliers.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import sparse

from tsvmopt.language import Problem, Term
from tsvmopt.language.operators import Explicit, Picks
from tsvmopt.language.subset import Index, dense, select
from tsvmopt.losses import Vector, Weight
from tsvmopt.rewrites.whitening import whiten, with_factor
from tsvmopt.runtime.memory import require

FAR = 16.0
"""A value this many times the typical one is far off."""
_WORTH_COPYING = 1e3
_CHEAP_COPY = 100_000
_OFF_CENTRE = 4.0
_RESIDUE = 1e-12


@dataclass(frozen=True, eq=False)
class Shift:
    """A problem in shifted variables, and the ways there and back."""

    problem: Problem
    centres: dict[int, Vector] = field(default_factory=dict)
    """By intercept."""
    origin: Vector | None = None
    """`None` if nothing moves."""

    def forward(self, u: Vector) -> Vector:
        return self._moved(u, 1)

    def back(self, u: Vector) -> Vector:
        return self._moved(u, -1)

    @property
    def moves(self) -> bool:
        return self.origin is not None

    def _moved(self, u: Vector, sign: int) -> Vector:
        if self.origin is None:
            return u
        moved = u - sign * self.origin
        for b, centre in self.centres.items() if np.isfinite(u).all() else ():
            # The sum cancels, so it is taken exactly.
            w = moved if sign < 0 else u
            total = sum(Fraction(centre[k]) * Fraction(w[k]) for k in np.flatnonzero(centre))
            moved[b] = float(Fraction(u[b]) + sign * (total - Fraction(self.origin[b])))
        return moved


def without_offsets(problem: Problem) -> Shift:
    """Most problems have no large offset, and stay as they are."""

    def make() -> Any:
        # Local solvers have no factor to undo a column's offset, so they need centring sooner.
        soon = not problem.convex and problem.size * max(map(len, problem.terms)) <= _CHEAP_COPY
        found = shifted(problem, FAR if soon else _WORTH_COPYING)
        return found if found.moves else None  # holding its own problem would keep the cache alive

    if shift := problem.cache.get(Shift, problem.terms, make):
        return replace(shift, problem=replace(shift.problem, constant=problem.constant))
    return Shift(problem)


def shifted(problem: Problem, beyond: float) -> Shift:
    """Centring copies the rows, so it waits for a column `beyond` times its spread from zero."""
    free = _unpenalised(problem)
    if not np.count_nonzero(free):
        return Shift(problem)
    if centres := _centres(problem, free, beyond) if beyond < np.inf else {}:
        problem = problem.with_terms(_centred(t, centres) for t in problem.terms).with_new_cache()
    if (origin := _origin(problem, free)).any():
        problem = with_offsets(problem, [term.residual(origin) for term in problem.terms])
    return Shift(problem, centres, origin) if centres or origin.any() else Shift(problem)


def with_offsets(problem: Problem, offsets: Iterable[Weight]) -> Problem:
    """The problem with other offsets. It shares the factor, which does not depend on them."""
    moved = {t: replace(t, offset=new) for t, new in zip(problem.terms, offsets, strict=True)}
    other = problem.with_terms(moved.values())
    if not problem.convex:
        return other.with_new_cache()
    factor = whiten(problem).factor
    return with_factor(other, factor, [moved[term] for term in factor.gathered])


def middle(values: Vector) -> float:
    """The median of an even sample, which is one of the values."""
    sample = np.sort(values[:: 1 + len(values) // 255])
    return float(sample[(len(sample) - 1) // 2])


def _unpenalised(problem: Problem) -> np.ndarray:
    """Whether each variable is free of penalties that draw it to zero."""
    drawn = np.zeros(problem.size, dtype=bool)
    for term in problem.terms:
        if isinstance(term.rows, Picks) and not (term.is_linear or term.loss.constrains):
            weights = term.rows.factor * (term.weight * (term.offset == 0))
            drawn[term.rows.index[weights.nonzero()]] = True
    return ~drawn


def _intercept(problem: Problem, term: Term, free: np.ndarray) -> tuple[int, Vector] | None:
    """The last `free` variable whose entries in the term's sample have one magnitude, and those."""
    candidates = np.flatnonzero(free)
    entries = term.sample.columns(candidates).matrix()
    filled = np.flatnonzero((entries != 0).sum(axis=0) == entries.shape[0])
    entries = dense(entries[:, filled])
    for k in np.flatnonzero(np.ptp(np.abs(entries), axis=0) == 0)[::-1]:
        index, size = int(candidates[filled[k]]), abs(entries[0, k])
        # A difference of rows can leave rounding residue where the intercept cancels.
        if size == 1 or size > _RESIDUE * max(problem.column_norms[index], abs(entries).max()):
            return index, entries[:, k]
    return None


def _centres(problem: Problem, free: np.ndarray, beyond: float) -> dict[int, Vector]:
    centres: dict[int, Vector] = {}
    free = free & (np.arange(problem.size) < problem.n_coef)
    mixing = (term for term in problem.terms if len(term) > 1 and not term.is_penalty)
    for term in sorted(mixing, key=len, reverse=True):
        if not (found := _intercept(problem, term, free)) or found[0] in centres:
            continue
        columns, first, spread = _full_columns(term, problem.n_coef, found[1])
        size = np.abs(first)
        far = columns[(spread > 0) & (size > beyond * spread)]
        if far.size and not _cut_to_rank(problem, far, found[0]):
            centre = centres[found[0]] = np.zeros(problem.size)
            centre[columns] = first * (size > _OFF_CENTRE * spread)
    for centre in centres.values():
        centre[list(centres)] = 0.0
    return centres


def _full_columns(term: Term, n_coef: int, intercept: Vector) -> tuple[Index, Vector, Vector]:
    """The sample's columns with no zero: which, their first entries and their ranges."""
    sample = term.sample.matrix()[:, :n_coef]
    columns = np.flatnonzero((sample != 0).sum(axis=0) == sample.shape[0])
    values = dense(sample[:, columns])
    values /= intercept[:, None]
    return columns, values[0].copy(), np.ptp(values, axis=0)


def _cut_to_rank(problem: Problem, columns: Index, intercept: int) -> bool:
    """Whether a square that centring leaves alone reaches more of these columns than it has rows.

    The RKHS norm of a nearly constant kernel is one. It leaves free the directions in which the
    columns differ only by rounding, and centring would make that rounding look like data.
    """
    for term in problem.terms:
        if term.is_quadratic and not term.is_penalty and len(term) < len(columns):
            reached = term.rows.column_squares() > 0
            if not reached[intercept] and reached[columns].sum() > len(term):
                return True
    return False


def _centred(term: Term, centres: dict[int, Vector]) -> Term:
    for intercept, centre in centres.items():
        column = term.rows.columns(np.array([intercept])).array()
        if not column.any():
            continue
        if term.rows.sparse:
            rows = sparse.csr_array(column) @ sparse.csr_array(-centre[None]) + term.rows.matrix()
        else:
            require(8 * len(term) * len(centre), f"centring {len(term):,} rows")
            rows = column * -centre
            for span, block in term.rows.blocks():
                rows[span] += block
        term = replace(term, rows=Explicit(rows))
    return term


def _origin(problem: Problem, free: np.ndarray) -> Vector:
    """Where the intercepts take up the common part of their targets, if that is large."""
    origin = np.zeros(problem.size)
    for term in problem.terms:
        if term.is_penalty or term.is_linear or not (np.ndim(term.offset) and term.total_weight):
            continue
        if _is_common(np.abs(term.offset)) and (
            found := _intercept(problem, term, free & (origin == 0))
        ):
            shifts = -(term.sample @ origin + select(term.offset, term.sample_index)) / found[1]
            origin[found[0]] = middle(shifts) * _is_common(shifts)
    return origin


def _is_common(values: Vector) -> bool:
    centre = middle(values)
    return abs(centre) > FAR * middle(np.abs(values - centre))
