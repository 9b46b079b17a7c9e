"""What a solve returns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from time import perf_counter
from typing import Any

import numpy as np

from tsvmopt.certificate.residuals import Certificate, Residuals
from tsvmopt.language import Problem
from tsvmopt.losses import Vector

_FEASIBLE = 1e-9
UNEXAMINED = "only tv.solve certifies a point of a nonconvex problem"


class Status(StrEnum):
    OPTIMAL = "optimal"
    STATIONARY = "stationary"
    INACCURATE = "inaccurate"
    LIMIT = "limit"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"
    FAILED = "failed"

    @property
    def certified(self) -> bool:
        return self in (Status.OPTIMAL, Status.STATIONARY)

    @property
    def has_point(self) -> bool:
        return self not in (Status.INFEASIBLE, Status.UNBOUNDED, Status.FAILED)


class SolveError(RuntimeError, ValueError):
    """An estimator's problem was infeasible or unbounded, or its solver failed."""


@dataclass
class Answer:
    """What a solver found. None of it is trusted."""

    point: Vector
    multipliers: Mapping[str, Vector] | None = None
    """By term name. With none, the point is judged against multipliers that tsvmopt finds."""
    n_iter: int = 0
    hit_limit: bool = False
    claimed: str = ""
    setup_time: float = 0.0
    history: Sequence[float] = ()
    info: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Solution:
    """A solver's point, with the certificate that tsvmopt computed for it."""

    status: Status
    solver: str
    coef: Vector
    """`w` then `b`, for each plane of the problem."""
    objective: float = np.nan
    dual_objective: float = -np.inf
    gap: float = np.inf
    residuals: Residuals = field(default_factory=Residuals)
    multipliers: dict[str, Vector] = field(default_factory=dict)
    variables: dict[str, Vector] = field(default_factory=dict)
    """The extra variables, by name."""
    n_iter: int = 0
    history: tuple[float, ...] = ()
    """The objective after each outer round."""
    claimed: str = ""
    """What the solver itself said of its run."""
    message: str = ""
    """Why there is no certified answer, if there is none."""
    setup_time: float = 0.0
    solve_time: float = 0.0
    info: dict[str, Any] = field(default_factory=dict)
    """Whatever else the solver has to report, such as `finish_steps`."""

    @property
    def point(self) -> Vector:
        """All the variables: `coef`, then the extra ones."""
        return np.concatenate([self.coef, *self.variables.values()])

    @property
    def error(self) -> float:
        """The larger of the gap and the constraint violation: what `tol` bounds."""
        return max(self.gap, self.residuals.feasibility)

    def answer(self, **changes: Any) -> Answer:
        """This as an answer to another problem, with `changes` such as its point."""
        limited = self.status is Status.LIMIT
        same = Answer(
            self.point, self.multipliers, self.n_iter, limited, self.claimed, self.setup_time
        )
        return replace(same, **{"info": self.info, **changes})

    def timed(self, began: float) -> Solution:
        """With all the time since `began` that was not set-up as `solve_time`."""
        return replace(self, solve_time=perf_counter() - began - self.setup_time)

    def __repr__(self) -> str:
        return (
            f"Solution(status={self.status}, solver={self.solver}, objective={self.objective:.8g}, "
            f"gap={self.gap:.1e}, n_iter={self.n_iter})"
        )


def best_of(solutions: Iterable[Solution]) -> Solution:
    """The first that is certified. Failing that, the most nearly feasible, and then the lowest.

    A gap cannot rank uncertified answers, since it may only show that the multipliers are poor.
    """
    seen = []
    for solution in solutions:
        if solution.status.certified:
            return solution
        seen.append(solution)
    return min(seen, key=_rank)


def _rank(solution: Solution) -> tuple[bool, float, float]:
    usable = solution.status.has_point and np.isfinite(solution.objective)
    return not usable, max(solution.residuals.feasibility, _FEASIBLE), solution.objective


def failure(problem: Problem, solver: str, reason: str, status: Status = Status.FAILED) -> Solution:
    """A solution with no point."""
    objective = {Status.INFEASIBLE: np.inf, Status.UNBOUNDED: -np.inf}.get(status, np.nan)
    return Solution(status, solver, np.full(problem.n_coef, np.nan), objective, message=reason)


def solution_from(
    problem: Problem,
    answer: Answer,
    certificate: Certificate | None,
    solver: str,
    tol: float,
    solve_time: float = 0.0,
) -> Solution:
    """The answer, with the status that its certificate supports if it has one yet."""
    u = np.array(answer.point, dtype=float)
    status, message = Status.LIMIT if answer.hit_limit else Status.INACCURATE, UNEXAMINED
    history = tuple(answer.history)
    if certificate is None:
        certificate = Certificate(np.nan, -np.inf, np.inf, Residuals(), {})
    elif certificate.error <= tol:
        status, message = Status.OPTIMAL if problem.convex else Status.STATIONARY, ""
    else:
        message = (
            f"the gap is {certificate.gap:.1e} and the constraint violation "
            f"{certificate.residuals.feasibility:.1e} after {answer.n_iter} iterations, "
            f"against tol={tol:g}"
        )
    return Solution(
        status=status,
        solver=solver,
        coef=u[: problem.n_coef],
        objective=certificate.objective,
        dual_objective=certificate.dual_objective,
        gap=certificate.gap,
        residuals=certificate.residuals,
        multipliers=certificate.multipliers,
        variables={name: u[span] for name, span in problem.variables.items()},
        n_iter=answer.n_iter,
        history=history if message is UNEXAMINED else history or (certificate.objective,),
        claimed=answer.claimed,
        message=message,
        setup_time=answer.setup_time,
        solve_time=solve_time,
        info=answer.info,
    )
