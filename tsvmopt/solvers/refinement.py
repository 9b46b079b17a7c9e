"""Iterative refinement of an answer that fails its certificate only through rounding.

A solver's error is relative to the data, but the gap is relative to the objective, which can be
far smaller. In the problem for the step from the answer, the data are the small residuals.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from time import perf_counter

import numpy as np

from tsvmopt.certificate.scales import objective_size, residual_rounding
from tsvmopt.language import Problem, Term
from tsvmopt.losses import Vector
from tsvmopt.rewrites.offsets import with_offsets, without_offsets
from tsvmopt.solvers.base import judge
from tsvmopt.solvers.settings import Settings
from tsvmopt.solvers.solution import Answer, Solution, best_of

_MARGINS = (0.5, 16.0, 512.0)
"""For each round, in units of the residuals' rounding."""
_NEARLY = 1e-6
_HEAVY = 1e6

Solve = Callable[[Problem, Settings], Solution]


def refined(solve: Solve, problem: Problem, settings: Settings, first: Solution) -> Solution:
    """A certified solution near `first` if one is found, and otherwise the best one seen."""
    began = perf_counter()
    best = best_of(chain([first], _candidates(solve, problem, settings, first)))
    elapsed = first.solve_time + perf_counter() - began
    return replace(best, setup_time=first.setup_time, solve_time=elapsed)


def _candidates(
    solve: Solve, problem: Problem, settings: Settings, first: Solution
) -> Iterator[Solution]:
    def judged(point: Vector, source: Solution, n_iter: int) -> Solution:
        answer = Answer(point, source.multipliers, n_iter, False, first.claimed, info=first.info)
        return judge(problem, answer, first.solver, settings.tol)

    # If the optimum is zero, no point near it has a small relative error, so try zero itself.
    zero = np.zeros(problem.size)
    if (at_zero := judged(zero, first, first.n_iter)).status.certified:
        yield at_zero
    last = first
    for margin in _MARGINS:
        if not _nearly_solved(problem, last):
            return
        warm = replace(settings, start=zero, multipliers=last.multipliers)
        step = solve(_step_problem(problem, last, margin), warm)
        if not step.status.has_point:
            return
        last = judged(last.point + step.point, step, last.n_iter + step.n_iter)
        yield last


def _nearly_solved(problem: Problem, solution: Solution) -> bool:
    """Whether the error is small beside the answer or beside the data."""
    size = problem.magnitude_at_zero or sum(term.total_weight for term in problem.terms)
    small = abs(solution.objective - solution.dual_objective) <= _NEARLY * size
    return small or solution.gap <= _NEARLY**0.5


def _step_problem(problem: Problem, last: Solution, margin: float) -> Problem:
    """The problem in `u - last.point`, with each hinge's rows kept `margin` off the kink."""
    shift = without_offsets(problem)
    costly = [t for t in problem.terms if not (_paying_side(t) and _is_met(t, last.point))]
    size = objective_size(problem.with_terms(costly), last.point)
    point, offsets = shift.forward(last.point), []
    for term, moved in zip(problem.terms, shift.problem.terms, strict=True):
        r = moved.residual(point)
        if side := _paying_side(term):
            r = r + side * margin * residual_rounding(problem, term, last.point)
        offsets.append(0.0 if term.is_linear else r)
    step = with_offsets(problem, offsets)
    terms = tuple(_lightened(term, size) for term in step.terms)
    # Whether a ridge is worth whitening by depends on the other terms' weights.
    return step if terms == step.terms else step.with_terms(terms).with_new_cache()


def _paying_side(term: Term) -> int:
    """The sign of the residuals that have a loss, if those of the other sign have none."""
    if not term.loss.piecewise or term.is_penalty or not len(term):
        return 0
    low, high = term.loss.slopes
    return int(low == 0) - int(high == 0)


def _is_met(term: Term, u: Vector) -> bool:
    return term.total_at(term.residual(u)) <= _NEARLY * term.total_at(term.offset)


def _lightened(term: Term, size: float) -> Term:
    """Cap the weight of a hinge that is so heavy that it acts as a constraint."""
    if not _paying_side(term) or term.loss.constrains or not size:
        return term
    reach = float(np.abs(term.offset).mean())
    cost = (term.total_at(reach) + term.total_at(-reach)) / len(term)
    return (
        replace(term, weight=term.weight * (_HEAVY * size / cost)) if cost > _HEAVY * size else term
    )
