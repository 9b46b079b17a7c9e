"""A problem as a smooth function plus an l1-like penalty on each variable."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from math import inf

import numpy as np

from tsvmopt.certificate.residuals import stationarity
from tsvmopt.language import Problem, Term
from tsvmopt.language.operators import DataRows, Explicit, Picks
from tsvmopt.losses import Vector

_COPY_ENTRIES = 1 << 20
_SPARSE_COPY_ENTRIES = 1 << 16


def composite_refusal(problem: Problem) -> str | None:
    penalised = np.zeros(problem.size)
    for term in problem.terms:
        if not term.loss.kinked:
            continue
        if not (isinstance(term.rows, Picks) and _is_l1_like(term)):
            return f"the term {term} is neither smooth nor an l1 penalty"
        penalised += np.bincount(term.rows.index, minlength=problem.size)
        if penalised.max() > 1:
            return f"the term {term} penalises a variable for the second time"
    return None


def _is_l1_like(term: Term) -> bool:
    loss = term.loss
    if not (loss.convex and loss.polyhedral):
        return False
    return loss.knots == (0.0,) and not loss.constrains and not term.has_offset


class Composite:
    """`sum of the smooth terms + sum_j max(lower_j u_j, upper_j u_j)`"""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.penalties = [t for t in problem.terms if t.loss.kinked]
        self.lower, self.upper = np.zeros((2, problem.size))
        for term in self.penalties:
            assert isinstance(term.rows, Picks)
            ends = np.outer(term.loss.slopes, term.weight * term.rows.factor)
            self.lower[term.rows.index], self.upper[term.rows.index] = np.sort(ends, axis=0)

    @cached_property
    def smooth(self) -> list[Term]:
        return [_materialised(term) for term in self.problem.terms if term not in self.penalties]

    @cached_property
    def evaluated(self) -> Problem:
        """The problem in the terms whose residuals are computed here, so that none is repeated."""
        terms = [*self.penalties, *self.smooth]
        same = set(terms) == set(self.problem.terms)
        return self.problem if same else self.problem.with_terms(terms)

    def residuals(self, u: Vector) -> list[Vector]:
        return [term.residual(u) for term in self.smooth]

    def totals(self, u: Vector, residuals: list[Vector]) -> list[float]:
        """The objective in parts, less `problem.level`."""
        penalty = float(np.maximum(self.lower * u, self.upper * u).sum())
        return [penalty, *(t.total_at(r) for t, r in zip(self.smooth, residuals, strict=True))]

    def gradients(self, residuals: list[Vector]) -> list[Vector]:
        """The gradient of each smooth term."""
        pairs = zip(self.smooth, residuals, strict=True)
        found = [t.rows.adjoint(t.weight * t.loss.subgradient(r)) for t, r in pairs]
        return found or [np.zeros(self.problem.size)]

    def penalty_slope(self, u: Vector, gradient: Vector) -> Vector:
        """The penalty's slope at `u` that best cancels the gradient."""
        at_zero = np.clip(-gradient, self.lower, self.upper)
        return np.where(u > 0, self.upper, np.where(u < 0, self.lower, at_zero))

    def multipliers(self, penalty_slope: Vector) -> dict[str, Vector]:
        found = {}
        for term in self.penalties:
            assert isinstance(term.rows, Picks)
            factor = term.rows.factor
            found[term.name] = penalty_slope[term.rows.index] / np.where(factor == 0, inf, factor)
        return found

    def error(
        self, u: Vector, gradients: list[Vector], penalty_slope: Vector, totals: list[float]
    ) -> float:
        """The gradient's residual, as the certificate measures it."""
        return stationarity(self.evaluated, u, [*gradients, penalty_slope], sum(map(abs, totals)))


def _materialised(term: Term) -> Term:
    """Small rows are cheaper as an array, and sparse ones would be assembled at every step."""
    rows = term.rows
    if isinstance(rows, Picks):
        return term
    if len(term) * rows.shape[1] <= (_SPARSE_COPY_ENTRIES if rows.sparse else _COPY_ENTRIES):
        return replace(term, rows=Explicit(rows.array()))
    if rows.sparse and not (isinstance(rows, DataRows) and rows.filled):
        return replace(term, rows=Explicit(rows.matrix()))
    return term
