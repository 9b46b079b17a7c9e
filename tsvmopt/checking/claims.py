"""Hand-written KKT systems and screening rules, tested at certified optima."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import replace
from math import sqrt
from typing import Any

import numpy as np

from tsvmopt.certificate.tolerances import CHECKED_CLAIM, CHECKED_VALUE, CLEAR_FAULT
from tsvmopt.checking.candidate import Candidate
from tsvmopt.checking.instance import Instance
from tsvmopt.checking.report import Finding, Verdict
from tsvmopt.language import Problem, Term
from tsvmopt.language.operators import Explicit
from tsvmopt.losses import PLQ, Vector
from tsvmopt.losses.fixed import LINEAR
from tsvmopt.solvers import Solution, Status, solve

_LEAST_ERROR = 1e-10
_ROUNDING = 1e-15
_SENSES = ("==", "<=", ">=", "<", ">")
_EXTRA = "(added)"


def judge_conditions(conditions: Callable[..., Any], complete: bool, instance: Instance) -> Finding:
    """They must hold at the optimum and, if they are to be complete, nowhere else."""
    best = instance.solution
    if broken := _broken(conditions, instance, best):
        name, where = next(iter(broken.items()))
        kind = f"{' and '.join(map(repr, broken))} false at the optimum"
        return Finding(instance, Verdict.FAIL, kind, f"at the optimum, {name!r} has {where}")
    for flaw, other in _altered_optima(instance) if complete else ():
        if not _broken(conditions, instance, other):
            detail = (
                f"they all hold at {other.point.round(4).tolist()}, which is not optimal; look "
                f"for a missing condition on {flaw}, or pass complete=False if these are only some"
            )
            return Finding(instance, Verdict.FAIL, "incomplete", detail)
    return Finding(instance, Verdict.PASS)


def judge_screening(rule: Callable[..., Any], masks: list[Any], instance: Instance) -> Finding:
    """Discarding is safe if the smaller problem has the same optimum. It adds to `masks`."""
    problem, best = instance.problem, instance.solution
    claims = _ask(rule, instance, best)
    sizes = {term.name: len(term) for term in problem.terms} | {"w": problem.n_coef - 1}
    for name, claim in (claims if isinstance(claims, Mapping) else {"w": claims}).items():
        if name not in sizes:
            raise ValueError(f"{name!r} is not one of {', '.join(sizes)}")
        masks.append(mask := _holds(claim, best)[0])
        if mask.size != sizes[name]:
            raise ValueError(
                f"the rule for {name} must compare {sizes[name]} numbers, not {mask.size}"
            )
        if name == "w":
            kept = np.append(~mask, np.ones(problem.size - len(mask), dtype=bool))
            terms = [replace(t, rows=Explicit(t.rows.array() * kept)) for t in problem.terms]
            needed, what = np.abs(best.point[: len(mask)]), "coefficient"
        else:
            terms = [term for term in problem.terms if term.name != name]
            terms += [] if mask.all() else [problem[name].take(np.flatnonzero(~mask))]
            needed, what = np.abs(best.multipliers[name]), "multiplier"
        worst = int((needed * mask).argmax())
        if (needed * mask)[worst] <= CHECKED_CLAIM * (needed.max() or 1.0):
            continue
        # The optimum need not be unique, so another may do without what this one uses.
        smaller = Problem(tuple(terms), problem.size, problem.constant)
        solution = solve(smaller, tol=1e-9)
        if solution.status in (Status.INACCURATE, Status.LIMIT, Status.FAILED):
            return Finding(instance, Verdict.UNDECIDED, "solver failure", solution.message)
        before = best.objective if name == "w" else smaller.objective(best.point)
        change = abs(solution.objective - before) / instance.scale
        if change > CHECKED_VALUE:
            detail = (
                f"it discards {name}[{worst}], whose {what} at the optimum has size "
                f"{needed[worst]:.4g}, and so moves the optimum"
            )
            return Finding(instance, Verdict.FAIL, "unsafe", detail, change > CLEAR_FAULT)
    return Finding(instance, Verdict.PASS)


def _ask(function: Callable[..., Any], instance: Instance, at: Solution) -> Any:
    return instance.call(function, at.point.copy(), deepcopy(dict(at.multipliers)))


def _broken(conditions: Callable[..., Any], instance: Instance, at: Solution) -> dict[str, str]:
    claims = _ask(conditions, instance, at)
    if not (isinstance(claims, Mapping) and claims):
        raise ValueError('it must return conditions by name, as in {"sign": (alpha, ">=", 0)}')
    broken = {}
    for name, claim in claims.items():
        holds, left, right = _holds(claim, at)
        if not holds.all():
            row = int(np.where(holds, -1, np.abs(left - right)).argmax())
            broken[name] = f"{left[row]:.6g} {claim[1]} {right[row]:.6g} in row {row}"
    return broken


def _noise(at: Solution) -> float:
    """The difference that counts as none.

    A side may be in the units of the point or of the multipliers, so the larger of the two excuses
    only the error of the solution itself.
    """
    size = float(np.abs(at.point).max())
    largest = max((float(np.abs(each).max()) for each in at.multipliers.values()), default=size)
    small, large = sorted([size, largest])
    error = min(sqrt(at.gap) + _LEAST_ERROR, CHECKED_CLAIM)
    return max(CHECKED_CLAIM * small, error * large, _ROUNDING)


def _holds(claim: Any, at: Solution) -> tuple[Any, Vector, Vector]:
    """Where `(left, sense, right)` is true, if numbers that differ by rounding are equal."""
    if not (isinstance(claim, tuple) and len(claim) == 3 and str(claim[1]) in _SENSES):
        raise ValueError(
            'write each comparison as a triple such as (abs(g), "<", l1), so that rounding cannot '
            f"decide it; the senses are {', '.join(_SENSES)}"
        )
    sides = np.broadcast_arrays(*(np.asarray(side, dtype=float) for side in claim[::2]))
    left, right = map(np.ravel, sides)
    equal = np.isclose(left, right, rtol=CHECKED_CLAIM, atol=_noise(at))
    beyond = {"<": left < right, ">": left > right, "=": equal}[claim[1][0]]
    return (beyond | equal if claim[1].endswith("=") else beyond & ~equal), left, right


def _altered_optima(instance: Instance) -> Iterator[tuple[str, Solution]]:
    """Optima of altered problems, each of which breaks one kind of condition and no other."""
    problem, best = instance.problem, instance.solution
    if problem.is_ratio:  # its stationary points are eigenvectors, and these are not
        for index, step in enumerate(np.eye(len(best.coef)) * np.linalg.norm(best.coef) / 2):
            if abs(best.coef[index]) < np.abs(best.coef).max():
                yield f"stationarity in u[{index}]", replace(best, coef=best.coef + step)
        return
    for flaw, terms, owner in _alterations(problem, best):
        start = None if problem.convex else best.point
        solution = solve(Problem(terms, problem.size), tol=1e-9, start=start)
        if not solution.status.certified:
            continue
        u, y = solution.point, dict(solution.multipliers)
        extra = y.pop(_EXTRA, 0.0)
        if owner is not None:
            y[owner] = y[owner] + extra
        if (instance.excess(u) if problem.convex else _kkt_residual(problem, u)) > CLEAR_FAULT:
            yield flaw, replace(solution, multipliers=y)


def _kkt_residual(problem: Problem, u: Vector) -> float:
    """The worst KKT residual under the best multipliers. A higher point may be stationary too."""
    candidate = Candidate(problem, u, CHECKED_VALUE)
    return max(each.residual for _, each in candidate.conditions(candidate.completed({}, {}), ()))


def _alterations(
    problem: Problem, best: Solution
) -> Iterator[tuple[str, tuple[Term, ...], str | None]]:
    """What each breaks, its terms, and the term that the added one's multipliers count towards."""
    slope = max(float(np.abs(each).max()) for each in best.multipliers.values()) or 1.0
    for index in dict.fromkeys([0, *range(problem.n_coef - 1, problem.size)]):
        row = Explicit(slope * np.eye(1, problem.size, index))
        tilt = Term(_EXTRA, LINEAR, row)
        yield f"stationarity in u[{index}]", (*problem.terms, tilt), None
    for term in problem.terms:
        if term.curvature is not None or not (term.loss.convex or term.loss.separable):
            continue
        others = tuple(each for each in problem.terms if each is not term)
        for sign, end in ((1, "upper"), (-1, "lower")):
            shifted = replace(term, offset=term.offset + sign / 2)
            yield f"the complementarity of {term.name}", (*others, shifted), None
            wall = PLQ([0.0], [(0, min(sign, 0), 0), (0, max(sign, 0), 0)])
            steeper = Term(_EXTRA, wall, term.rows, term.offset, 100 * slope)
            yield f"the {end} bound of {term.name}", (*problem.terms, steeper), term.name
