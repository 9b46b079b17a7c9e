"""Restrict a tall problem to a working set of rows.

Every other row is assumed to stay on one piece of its loss, where the loss is a polynomial. Those
rows and the quadratic terms collapse into a few squares and one linear row. If the assumption
holds at the restricted optimum, that point satisfies the KKT conditions of the whole problem.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tsvmopt.language import Problem, Term
from tsvmopt.language.operators import Explicit
from tsvmopt.language.subset import Index, select
from tsvmopt.losses import Vector
from tsvmopt.losses.fixed import LINEAR, SQUARE
from tsvmopt.rewrites.whitening import HessianFactor, factorise_densely, whiten, with_factor

_WORKING = -1
_SAMPLE_ROWS = 4096  # rows enough to estimate a quantile


def screenable(term: Term, least_rows: int) -> bool:
    """Whether the term is tall and has pieces. Rows of a constraint are inside it or working."""
    loss = term.loss
    if not (loss.piecewise and loss.convex) or term.curvature is not None:
        return False
    tall = len(term) >= least_rows and not term.is_penalty and term.total_weight > 0
    return tall and loss.domain[0] < loss.domain[1] and len(loss.pieces) <= np.iinfo(np.int8).max


@dataclass(eq=False)
class Placement:
    """The piece that each row of a term is assumed to be on, or that it is working."""

    term: Term
    pieces: NDArray[np.int8]

    @classmethod
    def around(cls, term: Term, r: Vector, n_working: int) -> Placement:
        """About `n_working` rows nearest to a knot work, and the rest stay where they are."""
        placement = cls(term, np.zeros(0, dtype=np.int8))
        sample = placement._distance(r[:: 1 + len(r) // _SAMPLE_ROWS])
        width = np.sort(sample)[min(n_working * len(sample) // len(r), len(sample) - 1)]
        placement.pieces = placement._locate(r, -width)
        placement.pieces[placement.pieces != placement._locate(r, width)] = _WORKING
        return placement

    @cached_property
    def working(self) -> Index:
        return np.flatnonzero(self.pieces == _WORKING)

    def misplaced(self, r: Vector) -> Index:
        return np.flatnonzero((self._locate(r, 0.0) != self.pieces) & (self.pieces != _WORKING))

    def release(self, rows: Index) -> Vector:
        """Make these rows work, and return what they gave to the fixed rows' gradient."""
        term = self.term.take(rows)
        slopes = Placement(term, self.pieces[rows]).slopes(term.offset)
        self.working = np.concatenate([self.working, rows])
        self.pieces[rows] = _WORKING
        return term.rows.adjoint(slopes)

    def slopes(self, r: Vector | float) -> Vector:
        """The weighted slope of each row's assumed piece at `r`; zero for a working row."""
        slopes = np.zeros(len(self.pieces))
        for index, (a, b, _) in enumerate(self.term.loss.pieces):
            if a or b:
                slopes += (self.pieces == index) * (2 * a * r + b if a else b)
        slopes *= self.term.weight
        return slopes

    def squares(self) -> list[Term]:
        """The second-order parts of the rows on quadratic pieces."""
        terms = []
        for index, (a, _, _) in enumerate(self.term.loss.pieces):
            if a and (rows := np.flatnonzero(self.pieces == index)).size:
                weight = a * select(self.term.weight, rows)
                terms.append(Term("", SQUARE, self.term.rows.take(rows), weight=weight))
        return terms

    def _distance(self, r: Vector) -> Vector:
        edges = np.array([*self.term.loss.knots, *self.term.loss.domain])
        return np.abs(r[:, None] - edges).min(axis=1) * (self._locate(r, 0.0) != _WORKING)

    def _locate(self, r: Vector, shift: float) -> NDArray[np.int8]:
        """The piece of `r + shift`. On a knot it is the one on the side of the shift."""
        pieces = np.zeros(len(r), dtype=np.int8)
        for knot in self.term.loss.knots:
            pieces += r > knot - shift if np.signbit(shift) else r >= knot - shift
        if self.term.loss.constrains:
            low, high = self.term.loss.domain
            pieces[(r < low - shift) | (r > high - shift)] = _WORKING
        return pieces


class Collapsed:
    """A problem whose quadratic and linear terms are replaced by short equivalents."""

    def __init__(self, problem: Problem) -> None:
        factor = self.factor = whiten(problem).factor
        collapsed = [term for term in problem.terms if term.curvature is not None]
        if factor.diagonal:
            collapsed = [term for term in collapsed if term not in factor.gathered]
            self.roots = _roots([term for term in collapsed if term.is_quadratic], problem.size)
        else:
            self.roots = [_root_term(factor, problem.size)]
        self.problem, self.gradient = problem, np.zeros(problem.size)
        self.kept = [term for term in problem.terms if term not in collapsed]
        for term in collapsed:
            slopes = term.weight * term.loss.subgradient(np.atleast_1d(term.offset))
            if slopes.any():
                self.gradient += term.rows.adjoint(np.full(len(term), slopes))

    def sampled(self, rows: Mapping[Term, Index]) -> Problem:
        """Each screened term on a sample of its rows, weighted to stand for them all."""
        terms = {}
        for term, chosen in rows.items():
            sample = term.take(chosen)
            share = sample.total_weight / term.total_weight or 1.0
            terms[term] = replace(sample, weight=sample.weight / share)
        return self._with(terms, self.roots, self.gradient)

    def restricted(self, placements: list[Placement], fixed_gradient: Vector) -> Problem:
        """`fixed_gradient` is that of the rows that are not working, at `u = 0`."""
        terms = {each.term: each.term.take(each.working) for each in placements}
        squares = [square for each in placements for square in each.squares()]
        roots = _roots(self.roots + squares, self.problem.size) if squares else self.roots
        return self._with(terms, roots, self.gradient + fixed_gradient)

    def _with(self, terms: dict[Term, Term], roots: list[Term], gradient: Vector) -> Problem:
        kept = [terms.get(term, term) for term in self.kept]
        linear = [Term("(slopes)", LINEAR, Explicit(gradient[None]))] if gradient.any() else []
        all_terms = (*(term for term in kept if len(term)), *roots, *linear)
        problem = Problem(all_terms, self.problem.size, 0.0, self.problem.variables)
        same_squares = roots is self.roots and not self.factor.diagonal
        return with_factor(problem, self.factor, roots) if same_squares else problem


def _roots(squares: list[Term], size: int) -> list[Term]:
    squares = [term for term in squares if term.total_weight]
    return [_root_term(factorise_densely(tuple(squares), size), size)] if squares else []


def _root_term(factor: HessianFactor, size: int) -> Term:
    """One short term with the factor's Hessian, and no slope at zero."""
    return Term("(squares)", SQUARE, Explicit(factor.root(size)), weight=0.5)
