"""Other statements of a convex problem, for `auto` to try when it cannot certify the given one."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from tsvmopt.language import Problem, Term
from tsvmopt.language.operators import Picks
from tsvmopt.losses.fixed import SQUARE
from tsvmopt.rewrites.offsets import FAR, shifted
from tsvmopt.rewrites.whitening import whiten
from tsvmopt.solvers.base import Solver, judge
from tsvmopt.solvers.settings import Settings
from tsvmopt.solvers.solution import Solution

_RIDGES = (1e-10, 1e-14, 1e-18)
_MOST_SCALING = 1e100  # a loss is rescaled by the square of the factor, which must not overflow


def fallbacks(problem: Problem, solver: Solver, settings: Settings) -> Iterator[Solution]:
    """The solver's answer to each statement, judged on the problem as it was given."""
    with suppress(MemoryError):  # the answers so far are better than none
        shift = shifted(problem, beyond=FAR)
        factors = _row_factors(shift.problem)
        terms = [_rescaled(term, factors[term.name]) for term in shift.problem.terms]
        scaled = problem.with_terms(terms).with_new_cache()
        changed = shift.centres or scaled.terms != shift.problem.terms
        for other in [scaled] * bool(changed) + _with_faint_ridges(scaled):
            found = solver.solve(other, replace(settings, start=None, multipliers=None))
            if found.status.has_point:
                y = {name: factor * found.multipliers[name] for name, factor in factors.items()}
                answer = found.answer(point=shift.back(found.point), multipliers=y)
                yield judge(problem, answer, found.solver, settings.tol, found.solve_time)


def _row_factors(problem: Problem) -> dict[str, float]:
    """Powers of two that bring the rows of all terms to the length of the main term's."""
    main = max(problem.terms, key=lambda term: (not term.is_penalty, len(term)))
    units = main.rows.column_squares()
    seen, factors = units > 0, {}
    for term in problem.terms:
        with np.errstate(all="ignore"):
            squares = np.sum(term.rows.column_squares()[seen] / units[seen]) * len(main)
            ratio = np.sqrt(seen.sum() * len(term) / squares)
        is_far = 1 / _MOST_SCALING < ratio <= 1 / FAR or FAR <= ratio < _MOST_SCALING
        factors[term.name] = 2.0 ** round(np.log2(ratio)) if is_far else 1.0
    return factors


def _rescaled(term: Term, factor: float) -> Term:
    """The same term with its residuals `factor` times as large, and its multipliers as small."""
    if factor == 1:
        return term
    loss = term.loss.rescaled(factor, factor) if term.loss.separable else term.loss
    rows, offset = term.rows.scaled(factor), term.offset * factor
    return replace(term, loss=loss, rows=rows, offset=offset, weight=term.weight / factor)


def _with_faint_ridges(problem: Problem) -> list[Problem]:
    """Where the squares are singular, as for a kernel with no ridge, the objective can fall until
    the coefficients are too large to evaluate. Ever smaller ridges go as far as rounding allows."""
    if whiten(problem).coupling is None:
        return []
    squares = (term for term in problem.terms if term.is_quadratic)
    diagonal = float(np.mean(sum(t.rows.scaled(t.weight**0.5).column_squares() for t in squares)))
    every = Picks.span(slice(0, problem.size), problem.size)
    ridges = (Term("(ridge)", SQUARE, every, weight=share * diagonal) for share in _RIDGES)
    return [problem.with_terms((*problem.terms, ridge)) for ridge in ridges]
