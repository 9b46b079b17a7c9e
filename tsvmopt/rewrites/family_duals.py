"""The duals of a family's standard forms, with a row of each array for each problem.

    maximise  p.a - a'(Q + diag(softness))a / 2  in a box, with  E'a + q = 0  on the flat variables

The curved variables are then `-(q + A'a)`, and the flat ones are the equalities' multipliers.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tsvmopt.losses import Vector
from tsvmopt.losses.base import per_unit_weight, scale_bound
from tsvmopt.rewrites.elimination import Blocks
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
        for at, term in enumerate(terms):
            for piece in range(len(term.loss.split.pieces) * (at not in family.gathered)):
                self.spans.append(_Span(at, piece, slice(size, size := size + len(term))))
        self.q = family.gradients(self._linear_parts())
        self.flat = self.q[:, self.n_curved :].copy()
        self.q[:, self.n_curved :] = 0.0
        self.p, self.softness, self.a = np.zeros((3, count, size))
        self.boxes, self.E = np.zeros((count, 2, size)), np.zeros((size, self.flat.shape[1]))
        for span in self.spans:
            self._fill(*span)

    def _fill(self, at: int, number: int, rows: slice) -> None:
        for some, loss, offset, weight in self.family.stacks[at]:
            piece = loss.split.pieces[number]
            self.p[some, rows] = offset - piece.knot
            self.boxes[some, 0, rows] = scale_bound(piece.lower, weight)
            self.boxes[some, 1, rows] = scale_bound(piece.upper, weight)
            if piece.softness:
                softness = np.full(weight.shape, piece.softness)
                self.softness[some, rows] = per_unit_weight(softness, weight)
        if self.q.any():
            self.p[:, rows] -= self.family.times(at, self.q)
        if self.E.size:
            self.E[rows] = self.family.rows(at)[:, self.n_curved :]

    def _linear_parts(self) -> Vector:
        """The gradient at zero of all but the box pieces."""
        family, slopes = self.family, dict[int, Vector]()
        count, first = len(family.problems), family.problems[0]
        for at, term in enumerate(first.terms):
            for some, loss, offset, weight in family.stacks[at]:
                y = weight * (
                    loss.subgradient(offset) if at in family.gathered else loss.base_slope
                )
                if y.any():
                    slopes.setdefault(at, np.zeros((count, len(term))))[some] = y
        return family.declared_adjoint(slopes) if slopes else np.zeros((count, first.size))

    def hessian(self, index: int) -> Blocks:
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
            for some, loss, _, weight in self.family.stacks[at]:
                Y[some] += weight * loss.base_slope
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
