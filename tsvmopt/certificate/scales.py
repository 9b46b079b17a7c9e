"""What a gap and a violation are measured against, and how much of each rounding can explain.

No scale here grows with an offset that a variable absorbs, or with a few far-off targets.
"""

from __future__ import annotations

from math import sqrt

import numpy as np

from tsvmopt.certificate.tolerances import (
    DOT_ROUNDING,
    EPS,
    EXACT_FIT,
    LOST_IN_ROUNDING,
    SOLVE_ROUNDING,
    ZERO_BOUND,
    ZERO_OBJECTIVE,
)
from tsvmopt.language import Problem, Term
from tsvmopt.losses import Vector
from tsvmopt.rewrites.offsets import FAR, middle, without_offsets
from tsvmopt.rewrites.standard_form import row_squares

_SAMPLED_ROWS = 2048


def length(x: Vector) -> float:
    return sqrt(x.dot(x))


def units(problem: Problem) -> Vector:
    """Each variable is measured in the units of its column, so rescaling one changes nothing."""
    return np.where(problem.column_norms > 0, problem.column_norms, 1.0)


def sampled_units(problem: Problem) -> Vector:
    """An estimate of `units` that needs no pass over many dense rows. It decides no status."""
    squares = np.zeros(problem.size)
    for term in problem.terms:
        if (step := 1 + len(term) // _SAMPLED_ROWS) == 1 or term.rows.sparse:
            squares += term.rows.column_squares()
        else:
            squares += step * term.rows.take(slice(None, None, step)).column_squares()
    squares[squares == 0] = 1.0
    return np.sqrt(squares)


def near_residual(term: Term, u: Vector) -> Vector:
    """The residuals, with those of outlying targets clipped where the loss is linear.

    An outlier adds a large constant to the objective, beside which any gap would look small.
    """
    r, offset = term.residual(u), term.offset
    if not (isinstance(offset, np.ndarray) and term.loss.separable and len(r)):
        return r
    if term.curvature is not None or np.abs(r).max() <= FAR * (typical := middle(np.abs(r))):
        return r
    deviations = np.abs(offset - (centre := middle(offset)))
    if not (deviations := deviations[deviations > SOLVE_ROUNDING * abs(centre)]).size:
        return r
    # The cap follows the residuals. In an exact fit those are zero, so it follows the targets.
    sample, spread = np.sort(np.abs(r[:: 1 + len(r) // _SAMPLED_ROWS])), middle(deviations)
    most = float(sample[9 * (len(sample) - 1) // 10])
    cap = FAR * (
        min(most, typical + spread) if most > LOST_IN_ROUNDING * spread else EXACT_FIT * spread
    )
    far = np.flatnonzero(np.abs(r) > cap)
    capped, near = np.copysign(cap, r[far]), r.copy()
    straight = term.loss.subgradient(capped) == term.loss.subgradient(r[far])
    near[far[straight]] = capped[straight]
    return near


def objective_size(problem: Problem, u: Vector, totals: dict[Term, float] | None = None) -> float:
    """The summed magnitudes of the terms at `u`, without their constants. It may be zero.

    The linear terms count as one, since they can cancel each other at every point.
    """
    totals = totals or {term: term.total_at(near_residual(term, u)) for term in problem.terms}
    linear = [term for term in totals if term.is_linear]
    size = sum(abs(total) for term, total in totals.items() if not term.is_linear)
    if not linear:
        return size
    value = sum(totals[term] for term in linear)
    value = min(abs(value), abs(value - sum(term.total_at(term.offset) for term in linear)))
    if value > size:
        # A linear term's value depends on the origin; its change over the residuals does not.
        slopes = {term: np.abs(term.weight * term.loss.base_slope) for term in linear}
        change = sum(float(np.sum(slopes[t] * row_lengths(problem, t))) for t in linear)
        change *= _length_of_residuals([t for t in totals if not t.is_linear], u)
        if size + change > LOST_IN_ROUNDING * value:
            value = min(value, max(change, size))
    return size + value


def gap_rounding(problem: Problem, u: Vector, y: dict[Term, Vector]) -> float:
    """How far the rounding of `A u` moves the objective. The rows' errors are independent."""
    # The residuals of a penalty with no offset are the variables themselves, and are exact.
    adding = (term for term in y if not term.is_penalty or term.has_offset)
    rounding = EPS / 2 * sum(length(y[term]) * term.row_magnitude(u) for term in adding)
    # Huge multipliers of opposite constraints cancel, and their rounding can hide the gradient.
    if constraints := [term for term in y if term.loss.constrains and y[term].any()]:
        data = (t for t in y if not (t.is_penalty or t.is_linear) and t.total_weight)
        reach = sum(length(near_residual(t, u)[y[t] != 0]) for t in data)
        size = sum(float(abs(y[term]) @ row_lengths(problem, term)) for term in constraints)
        rounding += DOT_ROUNDING * size * reach
    return rounding


def residual_rounding(problem: Problem, term: Term, u: Vector) -> Vector:
    """A bound on the error in each residual that comes from rounding the point and the offset."""
    reach = row_lengths(problem, term) * length(u * units(problem))
    return DOT_ROUNDING * (reach + np.abs(term.offset))


def vanishes(problem: Problem, u: Vector, size: float) -> bool:
    """Whether the terms, of this `size` at `u`, are zero to within their residuals' rounding."""
    if size > ZERO_OBJECTIVE * problem.magnitude_at_zero > 0:  # a cheap form of the next test
        return False
    at_origin = objective_size(without_offsets(problem).problem, np.zeros(problem.size))
    if size > ZERO_OBJECTIVE * at_origin > 0:
        return False
    for term in problem.terms:
        r = term.residual(u)
        if total := abs(term.total_at(r)):
            slopes = np.abs(term.weight * term.loss.subgradient(r))
            if not total <= slopes @ residual_rounding(problem, term, u):
                return False
    return True


def violations(problem: Problem, term: Term, u: Vector) -> Vector:
    """How far each of the term's rows is outside its domain, beyond what rounding explains."""
    violation = np.abs(term.loss.violation(term.residual(u))) * (np.asarray(term.weight) > 0)
    if not violation.any():
        return violation
    # A solver's rounding error is proportional to the residuals, even where the point is zero.
    fitted = length(np.array([length(near_residual(t, u)) for t in _fitting(problem, term)]))
    rounding = (
        DOT_ROUNDING * touched(term, u) + SOLVE_ROUNDING * row_lengths(problem, term) * fitted
    )
    return np.maximum(violation - term.loss.pooled(rounding), 0.0)


def constraint_sizes(problem: Problem, term: Term, u: Vector) -> Vector:
    """What each row's violation is measured against: `|a| |u| + |offset|`, within limits.

    It is at most the row's share of the residuals, since a large target and an intercept cancel.
    It is at least a small part of that share, since a bound of zero has no size.
    """
    shares = row_lengths(problem, term) * _length_of_residuals(_fitting(problem, term), u)
    shares = term.loss.pooled(shares)
    return np.clip(term.loss.pooled(touched(term, u)), ZERO_BOUND * shares, shares)


def _length_of_residuals(terms: list[Term], u: Vector) -> float:
    """Each residual counts with or without its offset, whichever is smaller."""
    pairs = ((term.residual(u), term.offset) for term in terms)
    return length(np.array([length(np.minimum(abs(r), abs(r - offset))) for r, offset in pairs]))


def _fitting(problem: Problem, constraint: Term) -> list[Term]:
    """The constraint, and the terms that have a loss which is neither linear nor a constraint."""
    paying = (t for t in problem.terms if not (t.is_linear or t.loss.constrains) and t.total_weight)
    return [constraint, *(term for term in paying if term is not constraint)]


def touched(term: Term, u: Vector) -> Vector:
    """`|A| |u| + |offset|`"""
    sums = [abs(block) @ np.abs(u) for _, block in term.rows.blocks()]
    return np.concatenate(sums) + np.abs(term.offset)


def row_lengths(problem: Problem, term: Term) -> Vector:
    per_unit = 1 / units(problem)
    return np.sqrt(np.concatenate([row_squares(A * per_unit) for _, A in term.rows.blocks()]))
