"""`tv.solve`: check the request, run the solver, and explain an answer that is not certified."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from tsvmopt.language import Problem
from tsvmopt.language.kernel_rows import is_matrix_free, with_stored_kernel
from tsvmopt.language.parameters import is_count, is_number
from tsvmopt.rewrites.convexify import dc_split
from tsvmopt.rewrites.kernel_form import kernel_form
from tsvmopt.runtime.memory import TooLarge
from tsvmopt.runtime.threads import borrowed_threads, threads_for
from tsvmopt.solvers.base import Solver
from tsvmopt.solvers.convex_auto import ConvexAuto
from tsvmopt.solvers.diagnosis import diagnose
from tsvmopt.solvers.nonconvex.verdict import examine
from tsvmopt.solvers.registry import able_solvers, get_solver
from tsvmopt.solvers.settings import Settings
from tsvmopt.solvers.solution import UNEXAMINED, Solution, Status, best_of, solution_from
from tsvmopt.solvers.subspace import Subspace


def solve(
    problem: Problem,
    solver: str | Solver = "auto",
    *,
    tol: float = 1e-6,
    max_iter: int | None = None,
    start: Solution | ArrayLike | None = None,
    random_state: int | None = None,
    verbose: bool = False,
) -> Solution:
    """Solve a problem and certify the answer.

    `start` is a point, or the solution of a problem with the same variables. What becomes of the
    problem is in the solution's `status`; only a request that makes no sense raises.
    """
    check_limits(tol, max_iter)
    chosen = get_solver(solver)
    _check_able(chosen, problem)

    point, multipliers = None, None
    if isinstance(start, Solution):
        if start.status.has_point:
            point, multipliers = start.point, start.multipliers
    elif start is not None:
        point = np.array(start, dtype=float)
    if point is not None and (point.shape != (problem.size,) or not np.isfinite(point).all()):
        raise ValueError(f"start must be {problem.size} finite numbers, one for each variable")

    settings = Settings(tol, max_iter, point, multipliers, random_state, verbose)
    if is_matrix_free(problem) and chosen.is_matrix_free(problem):
        with borrowed_threads():
            solution = chosen.solve(problem, settings)
        solution = _or_with_matrix(solution, problem, chosen, settings)
    else:
        solution = _with_matrix(problem, chosen, settings)
    if verbose:
        print(solution)
    return solution


def sharing_key(problem: Problem, solver: Solver) -> Hashable:
    """Equal for the problems that `solve_together` takes at once; `None` if it takes none."""
    form = kernel_form(problem)
    return form and _subspace_for(problem, solver) and (form.kernel, form.rkhs)


def solve_together(
    problems: Sequence[Problem], solver: Solver, settings: Settings
) -> list[Solution]:
    """As `solve`, for problems with one `sharing_key`. They share their passes over the kernel."""
    subspace = _subspace_for(problems[0], solver)
    assert subspace is not None
    for problem in problems:
        _check_able(solver, problem)
    with borrowed_threads():
        found = subspace.solve_together(problems, settings)
    # Copies, so that each stored factor is freed before the next is made.
    copies = (replace(p, terms=tuple(map(replace, p.terms))).with_new_cache() for p in problems)
    solutions = [
        _or_with_matrix(solution, problem, solver, settings)
        for solution, problem in zip(found, copies, strict=True)
    ]
    if settings.verbose:
        print(*solutions, sep="\n")
    return solutions


def _subspace_for(problem: Problem, solver: Solver) -> Subspace | None:
    if not solver.is_matrix_free(problem):
        return None
    chosen = solver.choose(problem).solver if isinstance(solver, ConvexAuto) else solver
    return chosen if isinstance(chosen, Subspace) else None


def _check_able(solver: Solver, problem: Problem) -> None:
    if reason := solver.refusal(problem):
        able = ", ".join(able_solvers(problem))
        way_out = f"solvers that can: {able}" if able else "no built-in solver can"
        raise ValueError(f"{solver.name} cannot take this problem, because {reason}; {way_out}")


def _with_matrix(problem: Problem, solver: Solver, settings: Settings) -> Solution:
    problem = with_stored_kernel(problem)
    with threads_for(problem.size):
        solution = examined(problem, solver.solve(problem, settings), settings.tol)
        if problem.convex and solution.status in (Status.INACCURATE, Status.LIMIT):
            return diagnose(problem, solution)
    return solution


def _or_with_matrix(
    solution: Solution, problem: Problem, solver: Solver, settings: Settings
) -> Solution:
    """If products did not certify, the stored matrix is tried, where there is memory for it."""
    if solution.status.certified or (solution.status is Status.LIMIT and settings.max_iter):
        return solution
    try:
        if solver.refusal(problem := with_stored_kernel(problem)):
            return solution
        other = _with_matrix(problem, solver, settings)
    except TooLarge:
        return solution
    return best_of([other, solution]) if other.status.has_point else other


def examined(problem: Problem, solution: Solution, tol: float) -> Solution:
    """The solution, with a certificate of stationarity if it still lacks one."""
    if solution.message != UNEXAMINED:
        return solution
    with np.errstate(over="ignore", invalid="ignore"):
        certificate = examine(dc_split(problem), solution.point, None, tol).certificate
    answer = solution.answer(history=solution.history)
    return solution_from(problem, answer, certificate, solution.solver, tol, solution.solve_time)


def check_limits(tol: float, max_iter: int | None) -> None:
    if not (is_number(tol) and 0 < tol < np.inf):
        raise ValueError(f"tol must be a positive number, not {tol!r}")
    if max_iter is not None and not is_count(max_iter):
        raise ValueError(f"max_iter must be None or a positive whole number, not {max_iter!r}")
