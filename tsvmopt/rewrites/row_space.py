"""Shrink a wide ratio of quadratics to the space that its rows span.

Variables with the same penalties can be rotated together. Off the rows' span only those penalties
see them, so one direction there stands for all, and the small problem keeps every eigenvalue.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from tsvmopt.losses import Vector
from tsvmopt.modeling import Term
from tsvmopt.modeling.operators import Explicit, Picks
from tsvmopt.modeling.ratio import RatioProblem
from tsvmopt.modeling.subset import Index

_WIDE_FROM = 200


@dataclass(frozen=True, eq=False)
class RowSpace:
    """`problem` has the coordinates in `basis` of the variables `rotated`, then the `others`."""

    problem: RatioProblem
    rotated: Index
    others: Index
    basis: Vector

    def back(self, v: Vector) -> Vector:
        u, width = np.empty(len(self.rotated) + len(self.others)), self.basis.shape[1]
        u[self.rotated], u[self.others] = self.basis @ v[:width], v[width:]
        return u


def restrict_to_row_space(problem: RatioProblem) -> RowSpace | None:
    """`None` unless that would at least halve the variables."""
    terms = (*problem.terms, *problem.denominator)
    mixing = [term for term in terms if not term.is_penalty]
    wide = max(_WIDE_FROM, 2 * sum(map(len, mixing)))
    if problem.size <= wide or not mixing:
        return None
    ridges = {t: t.rows.diagonal(t.weight) for t in terms if isinstance(t.rows, Picks)}
    penalties = np.column_stack([np.zeros(problem.size), *ridges.values()])
    groups = np.unique(penalties, axis=0, return_inverse=True)[1].ravel()
    alike = groups == np.bincount(groups).argmax()
    if alike.sum() <= wide:
        return None

    rows = np.vstack([term.rows.array() for term in mixing])
    rotated, others = np.flatnonzero(alike), np.flatnonzero(~alike)
    # With the largest first, a pivoted QR keeps the digits of columns in smaller units.
    rotated = rotated[np.argsort(-np.abs(rows).max(axis=0)[rotated])]
    spanning = np.pad(rows[:, rotated].T, [(0, 0), (0, 1)])  # the zero column adds a direction
    basis = linalg.qr(spanning, mode="economic", pivoting=True)[0]
    stand_ins = np.concatenate([np.full(basis.shape[1], rotated[0]), others])
    size = len(stand_ins)

    def restricted(term: Term) -> Term:
        if term in ridges:
            every = Picks.span(slice(0, size), size)
            return replace(term, rows=every, offset=0.0, weight=ridges[term][stand_ins])
        A = term.rows.array()
        return replace(term, rows=Explicit(np.hstack([A[:, rotated] @ basis, A[:, others]])))

    above, below = (tuple(map(restricted, side)) for side in (problem.terms, problem.denominator))
    return RowSpace(RatioProblem(above, size, denominator=below), rotated, others, basis)
