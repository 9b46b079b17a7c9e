"""Solve a problem with centred sparse rows in its lifted form, around any solver."""

from __future__ import annotations

from dataclasses import dataclass, replace
from time import perf_counter

from tsvmopt.language import Problem
from tsvmopt.rewrites.lifting import lift
from tsvmopt.solvers.base import judge
from tsvmopt.solvers.settings import Settings
from tsvmopt.solvers.solution import Solution, failure
from tsvmopt.solvers.wrapper import RewritingSolver

_TIGHTENINGS = (1.0, 1e-3)
"""Factors on `tol`. A violation that the lifted problem allows can fail the original's gap."""


@dataclass(frozen=True)
class Lifted(RewritingSolver):
    prefix = "lifted"

    def solve(self, problem: Problem, settings: Settings) -> Solution:
        began, lifting = perf_counter(), lift(problem)
        start, multipliers = lifting.forward(settings.start, settings.multipliers)
        inner = replace(settings, start=start, multipliers=multipliers)
        for tightening in _TIGHTENINGS:
            part = self.solver.solve(lifting.problem, replace(inner, tol=tightening * settings.tol))
            if not part.status.has_point:
                return failure(problem, part.solver, part.message, part.status)
            point, found = lifting.back(part.point, part.multipliers)
            answer = part.answer(point=point, multipliers=found)
            solution = judge(problem, answer, part.solver, settings.tol)
            if solution.status.certified or not part.status.certified:
                break
            inner = inner.starting_from(part)
        return solution.timed(began)
