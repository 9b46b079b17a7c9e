"""`auto`: choose a solver from the problem's shape, and hand over if it does not certify."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from tsvmopt.losses import PLQ
from tsvmopt.modeling import Problem
from tsvmopt.solvers.base import Settings, Solver
from tsvmopt.solvers.clarabel_solver import Clarabel
from tsvmopt.solvers.eigen import Eigen
from tsvmopt.solvers.newton import Newton
from tsvmopt.solvers.nonconvex.rule import choose_local
from tsvmopt.solvers.smo import SMO
from tsvmopt.solvers.solution import Solution, Status


class Choice(NamedTuple):
    solver: Solver
    reason: str

    def __str__(self) -> str:
        return f"{self.solver.name}: {self.reason}"


@dataclass(frozen=True)
class Auto(Solver):
    name = "auto"

    def choose(self, problem: Problem) -> Choice:
        """The solver that would be tried first, and why."""
        if not Eigen().refusal(problem):
            return Choice(Eigen(), "a ratio of quadratics is an eigenproblem")
        if not problem.convex:
            return Choice(*choose_local(problem, inner=self))
        if Newton().refusal(problem):
            return Choice(Clarabel(), "a norm needs a conic solver")
        if SMO().refusal(problem):
            return Choice(Newton(), "a loss is given by formulas")
        kinked = [t for t in problem.terms if isinstance(t.loss, PLQ) and t.loss.kinked]
        if not kinked:
            return Choice(Newton(), "no loss has a kink, so a few Newton steps are exact")
        return Choice(SMO(patient=False), f"{kinked[0]} has a kink, so its dual is a box")

    def refusal(self, problem: Problem) -> str | None:
        return self.choose(problem).solver.refusal(problem)

    def solve(self, problem: Problem, settings: Settings) -> Solution:
        first = self.choose(problem).solver
        reserves = [each for each in (Newton(), Clarabel()) if each.name != first.name]
        attempts: list[Solution] = []
        for solver in (first, *reserves):
            if attempts and solver.refusal(problem):
                continue
            attempts.append(solver.solve(problem, settings))
            status = attempts[-1].status
            if status.certified or (status is Status.LIMIT and settings.max_iter):
                break
        if len(attempts) == 1:
            return attempts[0]
        best = min(attempts, key=lambda attempt: (not attempt.status.has_point, attempt.error))
        return replace(
            best,
            setup_time=sum(attempt.setup_time for attempt in attempts),
            solve_time=sum(attempt.solve_time for attempt in attempts),
            info={**best.info, "tried": [attempt.solver for attempt in attempts]},
        )
