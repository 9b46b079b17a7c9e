"""Judge a point and its multipliers in the user's variables, whoever computed them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf, isfinite, sqrt
from typing import NamedTuple

import numpy as np

from tsvmopt.duality.repair import repair
from tsvmopt.losses import Vector
from tsvmopt.losses.base import per_unit_weight
from tsvmopt.modeling import Problem, Term
from tsvmopt.rewrites.standard_form import gap_floor, row_squares
from tsvmopt.rewrites.whitening import whiten

_CANCELLATION = 1e-7


class Residuals(NamedTuple):
    """How far each group of KKT conditions is from holding. All are free of units."""

    stationarity: float = inf
    """The length of the Lagrangian's gradient, relative to the terms' own gradients."""
    feasibility: float = inf
    """The worst constraint violation, relative to the size of its row and of the point."""
    complementarity: float = inf
    """The part of the gap that comes from multipliers not being the slopes of their losses."""
    dual_feasibility: float = inf
    """How far the multipliers had to be moved to be feasible, relative to their size."""


@dataclass(frozen=True)
class Certificate:
    objective: float
    dual_objective: float
    gap: float
    residuals: Residuals
    multipliers: dict[str, Vector]

    @property
    def error(self) -> float:
        """What `tol` bounds."""
        return max(self.gap, self.residuals.feasibility)


def certify(problem: Problem, u: Vector, multipliers: Mapping[str, Vector]) -> Certificate:
    """The primal value at `u`, a true lower bound from the multipliers, and their relative gap.

    A term with no entry in `multipliers` takes its slope at `u`.
    """
    if not (np.isfinite(u).all() and all(np.isfinite(y).all() for y in multipliers.values())):
        return Certificate(np.nan, -inf, inf, Residuals(), dict(multipliers))
    whitening = whiten(problem)
    r = {term: term.residual(u) for term in problem.terms}
    totals = [term.total_at(r[term]) for term in problem.terms]
    objective = problem.level + sum(totals)
    scale = max(sum(map(abs, totals)), gap_floor(problem))
    feasibility = max(_violation(problem, term, r[term], u) for term in problem.terms)

    given = {
        term: multipliers[term.name] if term.name in multipliers else _slopes(term, r[term])
        for term in problem.terms
        if term not in whitening.factor.gathered
    }
    repaired = repair(whitening, given, r)
    chosen = given if repaired is None else repaired
    y = {term: chosen[term] if term in chosen else _slopes(term, r[term]) for term in problem.terms}
    named = {term.name: values for term, values in y.items()}

    pulls = [term.rows.adjoint(values) for term, values in y.items()]
    gradient = sum(pulls[1:], pulls[0])
    stationarity = _ratio(_length(gradient), max(*map(_length, pulls), scale / (_length(u) or 1)))
    if repaired is None or not isfinite(scale):
        return Certificate(objective, -inf, inf, Residuals(stationarity, feasibility), named)

    # The gap is summed from its non-negative parts, so that no large values cancel.
    slackness = sum(term.loss.fenchel_gap(r[term], y[term], term.weight) for term in repaired)
    whitened = whitening.gradient(gradient)
    curved, flat = whitened[: whitening.n_curved], whitened[whitening.n_curved :]
    gap = slackness + float(curved @ curved) / 2
    gap += abs(float(flat @ (u[whitening.flat] / whitening.flat_scale)))
    moved = sum(_length(repaired[term] - given[term]) for term in given)
    size = max(sum(map(_length, given.values())), sum(map(_length, y.values())))
    residuals = Residuals(stationarity, feasibility, abs(slackness) / scale, _ratio(moved, size))
    relative = abs(gap) / scale if isfinite(gap) else inf
    return Certificate(objective, objective - gap, relative, residuals, named)


def _slopes(term: Term, r: Vector) -> Vector:
    return term.weight * term.loss.subgradient(r)


def _length(x: Vector) -> float:
    return sqrt(x @ x)


def _ratio(part: float, whole: float) -> float:
    return part / whole if part else 0.0


def _violation(problem: Problem, term: Term, r: Vector, u: Vector) -> float:
    if not term.loss.constrains:
        return 0.0
    violation = np.abs(term.loss.violation(r))
    if not violation.any():
        return 0.0
    return float(per_unit_weight(violation, row_sizes(problem, term, u)).max())


def row_sizes(problem: Problem, term: Term, u: Vector) -> Vector:
    """What the error in each of the term's residuals is measured against."""
    # Each variable is measured in the units of its column, so that rescaling one changes nothing.
    norms = np.where(problem.column_norms > 0, problem.column_norms, 1.0)
    rows = np.sqrt(row_squares(term.rows.matrix() * (1 / norms)))
    # Far from the origin, w and b are large and cancel. Only what is left of them excuses anything.
    whole = _length(u * norms)
    left = sqrt(sum(_length(t.residual(u) - t.offset) ** 2 for t in problem.terms))
    size = min(whole, max(left, _CANCELLATION * whole))
    return rows * size + np.abs(term.offset)
