"""SMO in batches for the RKHS norm, in memory that is linear in the rows."""

from __future__ import annotations

from collections.abc import Callable
from time import perf_counter

import numpy as np

from tsvmopt.certificate.repair import balance
from tsvmopt.language import Problem
from tsvmopt.losses import Vector
from tsvmopt.rewrites.kernel_dual import KernelDual, kernel_dual
from tsvmopt.rewrites.kernel_form import kernel_form
from tsvmopt.rewrites.offsets import middle
from tsvmopt.runtime.progress import progress
from tsvmopt.solvers.base import judge
from tsvmopt.solvers.batches import Descent, Effort
from tsvmopt.solvers.settings import Settings
from tsvmopt.solvers.solution import Answer, Solution, failure

_AIMS = (0.1, 0.1, 1e-2, 1e-4)  # as shares of tol; only the first attempt is in single precision
_LEAST_BATCHES = 60


def dual_of(problem: Problem) -> KernelDual | None:
    """The dual that batches can solve, if the problem has one."""
    if (form := kernel_form(problem)) is None:
        return None
    return problem.cache.get(KernelDual, problem.terms, lambda: kernel_dual(form))


def solve_in_batches(problem: Problem, dual: KernelDual, settings: Settings, name: str) -> Solution:
    """`max_iter` counts batches."""
    began, boxes, a = perf_counter(), dual.boxes, _feasible_start(dual, settings)
    if a is None:
        return failure(problem, name, "no multipliers balance the intercept").timed(began)
    # A large offset in the targets would cost the slopes precision, so it goes into the intercept.
    origin = middle(boxes.target) if dual.free_intercept else 0.0
    boxes = boxes._replace(target=boxes.target - origin)
    effort = Effort(settings.max_iter or _default_limit(len(a)))
    with progress(name) as show, np.errstate(over="ignore", invalid="ignore"):
        for attempt, aim in enumerate(_AIMS):
            # After the first attempt, this product is the one that the certificate took.
            values = dual.form.kernel.exact_products([dual.w(a)])[0][boxes.row]
            slope = boxes.target - values - dual.bias * a.sum() - boxes.softness * a
            effort.next_factor, single = 0, not attempt
            descent = Descent(
                dual.form.kernel, boxes, dual.free_intercept, dual.bias, a, slope, single, effort
            )
            b = origin + _descend(descent, aim * settings.tol, show) + dual.bias * a.sum()
            u = np.empty(problem.size)
            u[dual.form.planes[0]], u[dual.form.others] = dual.w(a), b
            claimed = "iteration limit" if effort.exhausted else "converged"
            n_iter = min(effort.asked, effort.limit)
            answer = Answer(u, dual.multipliers(a), n_iter, effort.exhausted, claimed)
            solution = judge(problem, answer, name, settings.tol)
            if solution.status.certified or effort.exhausted or not solution.status.has_point:
                break
    return solution.timed(began)


def _descend(descent: Descent, aim: float, show: Callable[[str], None]) -> float:
    """Until the relative gap is at most `aim`. Returns the free intercept."""
    while True:
        survey = descent.survey()
        size = max(abs(survey.objective), survey.gap)
        if not survey.gap > aim * size or not descent.step(survey, aim * size):
            return survey.intercept
        show(f"gap {survey.gap / size:.0e}")


def _feasible_start(dual: KernelDual, settings: Settings) -> Vector | None:
    a, boxes = dual.forward(settings.multipliers), dual.boxes
    if not (dual.free_intercept and a.any()):
        return a
    ones = np.ones(len(a))
    return balance(ones[:, None], np.zeros(1), a, boxes.lower, boxes.upper, ones)


def _default_limit(size: int) -> int:
    """On small problems, about the time that the stored matrix would take."""
    return _LEAST_BATCHES + min(size**2 // 5000, 5 * size)
