"""The duals of a family's standard forms, with a row of each array for each problem.

    maximise  p.a - a'(Q + diag(softness))a / 2  in a box, with  E'a + q = 0  on the flat variables

The curved variables are then `-(q + A'a)`, and the flat ones are the equalities' multipliers.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tsvmopt.language import Term
from tsvmopt.losses import Vector
from tsvmopt.losses.base import per_unit_weight, scale_bound
from tsvmopt.rewrites.family import Family

_AT_BOUND = 1e-10


class _Span(NamedTuple):
    """The rows that come from one box piece of a term."""

    position: int
    piece: int
    rows: slice


class FamilyDuals:
    """A solver writes the multipliers to `a`, and the flat variables over their `q` in `flat`."""

    def __init__(self, family: Family) -> None:
        self.family, self.n_curved = family, family.whitening.n_curved
        terms, count, size = family.problems[0].terms, len(family.problems), 0
        self.spans: list[_Span] = []
        for at in sorted(range(len(terms)), key=lambda at: not terms[at].is_quadratic):
            for piece in range(len(terms[at].loss.split.pieces) * (at not in family.gathered)):
                self.spans.append(_Span(at, piece, slice(size, size := size + len(terms[at]))))
        self.q = family.gradients(self._linear_parts())
        self.flat = self.q[:, self.n_curved :].copy()
        self.q[:, self.n_curved :] = 0.0
        self.p, self.softness, self.a = np.zeros((3, count, size))
        self.boxes, self.E = np.zeros((count, 2, size)), np.zeros((size, self.flat.shape[1]))
        for span in self.spans:
            self._fill(*span)

    def _fill(self, at: int, number: int, rows: slice) -> None:
        last = None
        for index, term in enumerate(self.family.terms(at)):
            if term is not last:
                piece, weight, last = term.loss.split.pieces[number], term.weight, term
                lower, upper = scale_bound(piece.lower, weight), scale_bound(piece.upper, weight)
                soft = piece.softness and per_unit_weight(
                    np.full(len(term), piece.softness), weight
                )
            self.p[index, rows], self.softness[index, rows] = term.offset - piece.knot, soft
            self.boxes[index, 0, rows], self.boxes[index, 1, rows] = lower, upper
        if self.q.any():
            self.p[:, rows] -= self.family.times(at, self.q)
        if self.E.size:
            self.E[rows] = self.family.rows(at)[:, self.n_curved :]

    def _linear_parts(self) -> Vector:
        """The gradient at zero of all but the box pieces."""
        family = self.family
        gradients = np.zeros((len(family.problems), family.problems[0].size))
        for at in range(len(family.problems[0].terms)):
            known: dict[Term, Vector | None] = {}
            for gradient, term in zip(gradients, family.terms(at), strict=True):
                if term not in known:
                    loss, gathered = term.loss, at in family.gathered
                    y = term.weight * (
                        loss.subgradient(np.asarray(term.offset)) if gathered else loss.base_slope
                    )
                    known[term] = term.rows.adjoint(np.full(len(term), y)) if np.any(y) else None
                if (part := known[term]) is not None:
                    gradient += part
        return gradients

    def hessian(self, index: int) -> Vector:
        """`Q`"""
        return self.family.gram([span.position for span in self.spans], index)

    def points(self) -> Vector:
        """In the declared variables."""
        v = -(self.q + self.family.adjoint(self._by_term()))
        v[:, self.n_curved :] = self.flat
        return self.family.to_user(v)

    def multipliers(self) -> dict[int, Vector]:
        """By the position of the term."""
        found = self._by_term()
        for at, Y in found.items():
            for y, term in zip(Y, self.family.terms(at), strict=True):
                if term.loss.base_slope:
                    y += term.weight * term.loss.base_slope
        return found

    def _by_term(self) -> dict[int, Vector]:
        found: dict[int, Vector] = {}
        for at, _, rows in self.spans:
            found[at] = found.get(at, 0.0) + self.a[:, rows]
        return found

    def fix_flat_variables(self) -> np.ndarray:
        """Whether enough rows are on kinks. If not, an intercept is optimal over an interval."""
        slack = _AT_BOUND * np.abs(self.a).max(axis=1, initial=0.0, keepdims=True)
        inside = (self.boxes[:, 0] + slack < self.a) & (self.a < self.boxes[:, 1] - slack)
        return (inside @ (self.E != 0)).all(axis=1) & (inside.sum(axis=1) >= self.E.shape[1])
