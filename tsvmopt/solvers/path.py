"""Solve the problems of a parameter path together, in one compiled call for each Hessian."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from tsvmopt.certificate.family import certify_family
from tsvmopt.language import Problem
from tsvmopt.language.kernel_rows import is_matrix_free, with_stored_kernel
from tsvmopt.losses import Vector
from tsvmopt.rewrites.elimination import Elimination
from tsvmopt.rewrites.family import Family, families, grouped, is_plain, outline
from tsvmopt.rewrites.family_duals import FamilyDuals
from tsvmopt.rewrites.kernel_family import kernel_families
from tsvmopt.rewrites.kernel_form import kernel_form
from tsvmopt.runtime.memory import TooLarge, shortage
from tsvmopt.runtime.threads import threads_for
from tsvmopt.solvers.settings import SAFETY
from tsvmopt.solvers.solution import Answer, Solution, solution_from

# Beyond these, solving each problem from the last one's solution is faster.
_MOST_ROWS, _MOST_SOFT_ROWS = 1000, 250  # of the dual, besides three for each variable
_MOST_VARIABLES, _MOST_UNDER_RKHS = 5000, 1000
_MOST_FLAT = 4
_MOST_ENTRIES = 1 << 25

_EQUALITY_WEIGHT = 100.0  # against the diagonal; each round of multipliers gains this factor
_WORK_PER_CALL = 3e9  # a fraction of a second, after which Python can see Ctrl-C


def solve_along(problems: Sequence[Problem], tol: float) -> dict[Problem, Solution]:
    """The solutions of those that share their rows, suit the method, and are certified by it.

    Each is started from the one before it, so neighbours should be alike.
    """
    solutions: dict[Problem, Solution] = {}
    for group in grouped([each for each in problems if is_plain(each)], outline):
        if len(group) > 1 and _is_small(group[0], len(group)):
            with suppress(TooLarge, np.linalg.LinAlgError), threads_for(group[0].size):
                _solve_group(group, tol, solutions)
    return solutions


@np.errstate(over="ignore", invalid="ignore")
def _solve_group(group: list[Problem], tol: float, solutions: dict[Problem, Solution]) -> None:
    for kernel_family in kernel_families(group):
        with suppress(np.linalg.LinAlgError):
            solutions.update(_solve(kernel_family, tol))
    if len(left := [each for each in group if each not in solutions]) > 1:
        stored = dict(zip(_on_stored_kernel(left), left, strict=True))
        for family in families(list(stored)):
            solutions.update((stored[each], found) for each, found in _solve(family, tol))


def _is_small(problem: Problem, count: int) -> bool:
    size, n_rows = problem.size, sum(map(len, problem.terms))
    kinked = [term for term in problem.terms if term.curvature is None]
    pieces = [(len(term), each.softness) for term in kinked for each in term.loss.split.pieces]
    n_dual, n_soft = sum(n for n, _ in pieces), sum(n for n, softness in pieces if softness)
    rkhs = (form := kernel_form(problem)) is not None and form.rkhs
    return (
        size <= (_MOST_UNDER_RKHS if rkhs else _MOST_VARIABLES)
        and n_dual <= _MOST_ROWS + 3 * size
        and n_soft <= _MOST_SOFT_ROWS + size
        and n_rows * (count + size / 2) <= _MOST_ENTRIES
        and not shortage(8 * (6 * size**2 + 3 * n_dual**2 + 4 * n_rows * (count + size)))
    )


def _on_stored_kernel(problems: list[Problem]) -> list[Problem]:
    if not is_matrix_free(problems[0]):
        return problems
    stored = with_stored_kernel(problems[0]).terms
    return [
        problem.with_terms(
            replace(term, rows=each.rows) for term, each in zip(problem.terms, stored, strict=True)
        )
        for problem in problems
    ]


def _solve(family: Family, tol: float) -> Iterator[tuple[Problem, Solution]]:
    duals = FamilyDuals(family)
    # A square that the whitening did not gather may have added many rows.
    if duals.E.shape[1] > _MOST_FLAT or len(duals.E) > _MOST_ROWS + 3 * family.problems[0].size:
        return
    runs = grouped(range(len(family.problems)), lambda index: family.scales[index].tobytes())
    for run in runs if len(duals.E) else []:
        _solve_run(duals, run)
    certificates = certify_family(family, points := duals.points(), duals.multipliers())
    for problem, u, certificate, is_unique in zip(
        family.problems, points, certificates, duals.fix_flat_variables(), strict=True
    ):
        if is_unique and certificate.error <= SAFETY * tol:
            yield problem, solution_from(problem, Answer(u), certificate, "path", tol)


def _solve_run(duals: FamilyDuals, run: list[int]) -> None:
    """These problems have one Hessian."""
    blocks, every = duals.hessian(run[0]), np.arange(len(duals.E))
    p, boxes, softness = duals.p[run], duals.boxes[run], duals.softness[run]
    if duals.E.size:
        Q = blocks(every, every)
        unit = np.sqrt(_EQUALITY_WEIGHT * (Q.trace() or 1.0) / np.square(duals.E).sum())
        E, b = np.ascontiguousarray(unit * duals.E.T), unit * duals.flat[run]
        duals.a[run] = _in_boxes(Q + E.T @ E, p, boxes, softness, E, b)
        duals.flat[run] = unit * b
        return
    # One factor must serve the whole run, so a coefficient whose softness changes stays.
    is_unbounded = np.isinf(boxes).all(axis=(0, 1)) & (softness == softness[0]).all(axis=0)
    unbounded, boxed = every[is_unbounded], every[~is_unbounded]
    none = np.zeros((0, len(boxed))), np.zeros((len(run), 0))
    if not len(unbounded):
        duals.a[run] = _in_boxes(blocks(every, every), p, boxes, softness, *none)
        return
    factor = Elimination.of(blocks, unbounded, boxed, softness[0, unbounded])
    t, slopes = factor.reduce(p.take(unbounded, 1), p.take(boxed, 1))
    a = _in_boxes(factor.Q, slopes, boxes.take(boxed, 2), softness.take(boxed, 1), *none)
    duals.a[np.ix_(run, boxed)], duals.a[np.ix_(run, unbounded)] = a, factor.restore(t, a)


def _in_boxes(Q: Vector, p: Vector, boxes: Vector, soft: Vector, E: Vector, b: Vector) -> Vector:
    from tsvmopt.solvers.path_loops import solve_path

    found, step = np.zeros((len(p) + 1, len(Q))), 1 + int(_WORK_PER_CALL // (1 + len(Q) ** 3))
    for start in range(0, len(p), step):
        some = slice(start, start + step)
        solve_path(Q, p[some], boxes[some], soft[some], E, b[some], found[start:])
    return found[1:]
