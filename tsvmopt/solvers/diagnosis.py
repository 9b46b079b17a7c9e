"""Prove that a problem is infeasible or unbounded, without taking a solver's word for it."""

from __future__ import annotations

from dataclasses import replace
from math import inf, isfinite

import numpy as np
from scipy import sparse

from tsvmopt.certificate.residuals import infeasibilities
from tsvmopt.certificate.scales import touched, units
from tsvmopt.certificate.tolerances import BALANCED, RAY_VIOLATION, SIGNIFICANT
from tsvmopt.language import Problem, Term
from tsvmopt.language.operators import Explicit, Picks
from tsvmopt.losses import PLQ, Loss
from tsvmopt.losses.fixed import HINGE, NON_POSITIVE, SQUARE
from tsvmopt.rewrites.offsets import without_offsets
from tsvmopt.rewrites.standard_form import row_squares
from tsvmopt.rewrites.whitening import whiten
from tsvmopt.solvers.clarabel_solver import Clarabel
from tsvmopt.solvers.settings import Settings
from tsvmopt.solvers.solution import Solution, Status

_TAKING_PART = 1e-6


def diagnose(problem: Problem, solution: Solution) -> Solution:
    """An uncertified solution, marked infeasible or unbounded if that can be shown."""
    problem = without_offsets(problem).problem
    feasible, conflict = _feasibility(problem)
    if conflict:
        status, value = Status.INFEASIBLE, inf
        message = f"no point satisfies {' and '.join(map(str, conflict))}"
    elif feasible and (falling := _terms_that_fall_for_ever(problem)):
        status, value = Status.UNBOUNDED, -inf
        message = (
            f"{' + '.join(map(str, falling))} can fall without limit; "
            "add a penalty or a constraint, or lower its weight"
        )
    else:
        return solution
    return replace(solution, status=status, message=message, objective=value, dual_objective=value)


def _feasibility(problem: Problem) -> tuple[bool, list[Term]]:
    """Whether some point is shown to meet the constraints, and those shown to conflict.

    Minimise the `t` by which all must be relaxed. A dual bound above zero is Farkas's proof, and
    its multipliers say which constraints take part.
    """
    constraints = [term for term in problem.terms if term.loss.constrains and term.total_weight]
    if not constraints:
        return True, []
    relaxed: list[Term] = []
    sources = []
    for term in constraints:
        kept = term.take(np.flatnonzero(term.weight)) if np.ndim(term.weight) else term
        A = sparse.csr_array(kept.rows.matrix()) @ sparse.diags_array(1 / units(problem))
        length = float(np.sqrt(row_squares(A).max())) or 1.0
        A, offset = A / length, kept.offset * np.ones(len(kept)) / length
        loss: Loss
        if term.loss.separable:
            loss, column = NON_POSITIVE, -np.ones((len(kept), 1))
            ends = zip((-1, 1), term.loss.domain, strict=True)
            sides = [(s * A, s * (offset - end / length)) for s, end in ends if isfinite(end)]
        else:
            loss, column, sides = term.loss, np.eye(len(term), 1), [(A, offset)]
        for rows, shift in sides:
            operator = Explicit(sparse.hstack([rows, sparse.csr_array(column)], format="csr"))
            relaxed.append(Term(str(len(relaxed)), loss, operator, shift))
            sources.append(term)

    size = problem.size + 1
    relaxation = Term("t", HINGE, Picks.span(slice(size - 1, size), size))
    proof = Clarabel().solve(Problem((*relaxed, relaxation), size), Settings())
    if not proof.status.has_point:
        return False, []
    shares = [np.abs(proof.multipliers[term.name]) for term in relaxed]
    cancelled = sum(y @ np.abs(term.offset) for y, term in zip(shares, relaxed, strict=True))
    if not proof.dual_objective > SIGNIFICANT * cancelled:
        point = proof.point[:-1] / units(problem)
        return all(infeasibilities(problem, t, point).max() <= SIGNIFICANT for t in constraints), []
    taking_part = (t for t, y in zip(sources, shares, strict=True) if y.sum() > _TAKING_PART)
    return False, list(dict.fromkeys(taking_part))


def _terms_that_fall_for_ever(problem: Problem) -> list[Term]:
    """Look for a ray along the flat variables: minimise the objective's slope at infinity, plus
    `|ray|^2 / 2`. A feasible ray with a negative slope is the proof."""
    whitening = whiten(problem)
    size = len(whitening.flat)
    terms = [t for t in problem.terms if t not in whitening.factor.gathered and t.total_weight]
    slopes = (term.loss.slopes for term in terms)
    if not size or all(low <= 0 <= high for low, high in slopes):
        return []
    far = [
        replace(t, loss=_at_infinity(t), rows=Explicit(whitening.flat_rows(t.rows)), offset=0.0)
        for t in terms
    ]
    length = Term("", SQUARE, Picks.span(slice(0, size), size), weight=0.5)
    proof = Clarabel().solve(Problem((*far, length), size), Settings())
    if not proof.residuals.feasibility <= RAY_VIOLATION:
        return []
    ray = proof.point
    rates = [term.total_at(term.residual(ray)) for term in far]
    gradient_sizes = sum(np.abs(proof.multipliers[t.name]) @ abs(t.rows.matrix()) for t in far)
    # In the user's variables, a slope may prove to be the residue of products that cancel.
    step = whitening.to_user(np.r_[np.zeros(whitening.n_curved), ray])
    products = (
        abs(proof.multipliers[t.name]) @ touched(replace(t, offset=0.0), step) for t in terms
    )
    least = SIGNIFICANT * np.linalg.norm(gradient_sizes) * np.linalg.norm(ray)
    least += BALANCED * sum(products)
    if not sum(rates) < -least:
        return []
    return [term for term, rate in zip(terms, rates, strict=True) if rate < 0]


def _at_infinity(term: Term) -> Loss:
    if not term.loss.separable:
        return term.loss
    low, high = term.loss.slopes
    pieces = [(0.0, slope if isfinite(slope) else 0.0, 0.0) for slope in (low, high)]
    return PLQ([0.0], pieces, (-inf if isfinite(low) else 0.0, inf if isfinite(high) else 0.0))
