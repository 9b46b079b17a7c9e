"""Judge a point and its multipliers in the user's variables, whoever computed them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from math import inf, isfinite

import numpy as np

from tsvmopt.certificate.kernel import certify_without_matrix
from tsvmopt.certificate.repair import repair
from tsvmopt.certificate.residuals import (
    Certificate,
    Residuals,
    infeasibilities,
    relative,
    stationarity,
)
from tsvmopt.certificate.scales import (
    gap_rounding,
    length,
    near_residual,
    objective_size,
    residual_rounding,
    sampled_units,
    vanishes,
    violations,
)
from tsvmopt.certificate.tolerances import (
    BALANCED,
    CANCELLING,
    DOT_ROUNDING,
    SOLVE_ROUNDING,
    ZERO_OBJECTIVE,
)
from tsvmopt.language import Problem, Term
from tsvmopt.language.kernel_rows import KernelRoot
from tsvmopt.language.subset import Index, select
from tsvmopt.losses import Vector
from tsvmopt.rewrites.kernel_form import kernel_form
from tsvmopt.rewrites.offsets import without_offsets
from tsvmopt.rewrites.whitening import Whitening, whiten


def certify(problem: Problem, u: Vector, multipliers: Mapping[str, Vector]) -> Certificate:
    """The primal value at `u`, a true lower bound from the multipliers, and their relative gap.

    A term with no entry in `multipliers` takes its slope at `u`.
    """
    if not np.isfinite(np.concatenate([u, *multipliers.values()], axis=None)).all():
        return Certificate(np.nan, -inf, inf, Residuals(), dict(multipliers))
    if form := kernel_form(problem):
        found = certify_without_matrix(problem, form, u, multipliers, _measure)
        if found.gap > ZERO_OBJECTIVE**2 and _never_negative(problem):
            return _without_gap(found) if vanishes(*form.along(u), found.scale) else found
        return found
    shift = without_offsets(problem)
    found = _measure(shift.problem, shift.forward(u), multipliers)
    if found.scale and found.gap <= ZERO_OBJECTIVE**2:
        return found
    if _is_zero_optimum(problem, u, found):
        return _without_gap(found)
    return found if found.scale else replace(found, gap=inf)


def _without_gap(found: Certificate) -> Certificate:
    return replace(found, gap=0.0, residuals=found.residuals._replace(complementarity=0.0))


def _measure(problem: Problem, u: Vector, multipliers: Mapping[str, Vector]) -> Certificate:
    whitening = whiten(problem)
    r = {term: term.residual(u) for term in problem.terms}
    totals = {term: term.total_at(r[term]) for term in r}
    above_level = sum(totals.values())
    near = {term: each for term in r if (each := near_residual(term, u)) is not r[term]}
    for term, each in near.items():
        totals[term] = term.total_at(each)
    objective, scale = problem.level + above_level, objective_size(problem, u, totals)

    given = {
        term: _given(term, multipliers.get(term.name), r[term], near.get(term))
        for term in r
        if term not in whitening.factor.gathered
    }
    repaired = repair(whitening, given, r, far_rows=bool(near))
    chosen = given if repaired is None else repaired
    y = {term: chosen[term] if term in chosen else _slopes(term, r[term]) for term in r}
    named = {term.name: values for term, values in y.items()}
    feasibility, gained = _constraint_errors(problem, u, y)

    gradients = [term.rows.adjoint(values) for term, values in y.items()]
    imbalance = stationarity(problem, u, gradients, scale, unit=sampled_units(problem))
    if not isfinite(scale):
        return Certificate(objective, -inf, inf, Residuals(imbalance, feasibility), named)

    gap = complementarity = dual_feasibility = inf
    if repaired is not None:
        # The gap is summed from its non-negative parts, so that no large values cancel.
        slackness = sum(_slackness(term, y[term], r[term], near.get(term)) for term in repaired)
        gradient = sum(gradients[1:], gradients[0])
        gap = (
            slackness + _imbalance_cost(whitening, u, gradient) + _lost_cost(whitening, y, gradient)
        )
        gap = gap if isfinite(gap) else inf
        complementarity, dual_feasibility = relative(abs(slackness), scale), _moved(given, y)
    if gap > above_level and _never_negative(problem):
        gap = above_level

    # A violated constraint lowers the objective, which must not cancel an error elsewhere.
    error = relative(abs(gap + gained) + gained + gap_rounding(problem, u, y), scale)
    residuals = Residuals(imbalance, feasibility, complementarity, dual_feasibility)
    return Certificate(objective, objective - gap, error, residuals, named, scale, gap)


def _constraint_errors(problem: Problem, u: Vector, y: dict[Term, Vector]) -> tuple[float, float]:
    """The worst relative violation, and by how much the violations can lower the objective."""
    worst, gained = [], 0.0
    for term in problem.terms:
        if term.loss.constrains:
            violation = violations(problem, term, u)
            gained += float(np.abs(y[term]) @ violation)
            if violation.any():
                worst.append(float(infeasibilities(problem, term, u).max()))
    return max(worst, default=0.0), gained


def _imbalance_cost(whitening: Whitening, u: Vector, gradient: Vector) -> float:
    """The part of the gap that is due to the Lagrangian's gradient."""
    whitened = whitening.gradient(gradient)
    curved, flat = whitened[: whitening.n_curved], whitened[whitening.n_curved :]
    of_flat = float(flat @ (u[whitening.flat] / whitening.flat_scale)) if len(flat) else 0.0
    return float(curved.dot(curved)) / 2 + abs(of_flat)


def _lost_cost(whitening: Whitening, y: dict[Term, Vector], gradient: Vector) -> float:
    """What the variables that the factor dropped could gain, if only their ridge held them.

    Huge columns can differ by less than the numerical rank shows, and still by more than rounding.
    """
    factor = whitening.factor
    if factor.coupling is None or not factor.lost_ridge.any():
        return 0.0
    sizes = np.sum([np.sqrt(t.rows.column_squares()) * length(y[t]) for t in y], axis=0)
    slopes = gradient[factor.dependent] + gradient[factor.columns] @ factor.coupling
    noise = DOT_ROUNDING * (sizes[factor.dependent] + sizes[factor.columns] @ abs(factor.coupling))
    held = factor.lost_ridge > 0
    return float(np.sum((np.abs(slopes) - noise).clip(0)[held] ** 2 / factor.lost_ridge[held])) / 2


def _moved(given: dict[Term, Vector], y: dict[Term, Vector]) -> float:
    """How far the repair moved the multipliers, relative to their size."""
    if not (moved := sum(length(y[term] - given[term]) for term in given)):
        return 0.0
    return relative(moved, max(sum(map(length, given.values())), sum(map(length, y.values()))))


def _never_negative(problem: Problem) -> bool:
    """Whether `problem.level` is a lower bound, whatever the multipliers."""
    losses = (t.loss for t in problem.terms if t.total_weight and t.loss.separable)
    return all(loss.piecewise and loss.convex and not loss.base_slope for loss in losses)


def _is_zero_optimum(problem: Problem, u: Vector, found: Certificate) -> bool:
    """Whether the objective and the gap are both rounding error, so that no relative gap exists."""
    if not (isfinite(found.dual_objective) and vanishes(problem, u, found.scale)):
        return False
    if _never_negative(problem):
        return True
    y, moved = found.multipliers, without_offsets(problem).problem
    whitening = whiten(moved)
    gradient_sizes = {t: np.sqrt(t.rows.column_squares()) * length(y[t.name]) for t in moved.terms}
    of_all = np.sum(list(gradient_sizes.values()), axis=0)
    of_costs = np.sum([each for t, each in gradient_sizes.items() if not t.loss.constrains], axis=0)
    if length(whitening.gradient(of_all)) > CANCELLING * length(whitening.gradient(of_costs)) > 0:
        return False
    rounded = sum(np.abs(y[t.name]) @ residual_rounding(problem, t, u) for t in problem.terms)
    imbalance = BALANCED * length(whitening.gradient(of_all)[: whitening.n_curved])
    return bool(abs(found.excess) <= found.scale + 2 * rounded + imbalance**2)


def _slopes(term: Term, r: Vector, rows: Index | slice = slice(None)) -> Vector:
    return select(term.weight, rows) * term.loss.subgradient(r[rows])


def _given(term: Term, y: Vector | None, r: Vector, near: Vector | None) -> Vector:
    """The solver's multipliers, except that a far-off row takes its slope."""
    if y is None:
        return _slopes(term, r)
    if isinstance(term.rows, KernelRoot):  # its stored form has only as many rows as the rank
        y = np.pad(y, (0, len(term) - len(y)))
    if near is not None:
        y, far = np.array(y, dtype=float), np.flatnonzero(near != r)
        y[far] = _slopes(term, r, far)
    return y


def _slackness(term: Term, y: Vector, r: Vector, near: Vector | None) -> float:
    """The Fenchel gap. A far row whose multiplier is its slope has none, so it is evaluated at its
    `near` residual, where less is lost to rounding."""
    if near is not None:
        r, far = r.copy(), np.flatnonzero(near != r)
        on_tail = far[np.abs(y[far] - _slopes(term, r, far)) <= SOLVE_ROUNDING * np.abs(y[far])]
        r[on_tail] = near[on_tail]
    return term.loss.fenchel_gap(r, y, term.weight)
