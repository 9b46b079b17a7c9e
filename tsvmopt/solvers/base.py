"""What a solver is, and how its answer is judged."""

from __future__ import annotations

from dataclasses import replace
from importlib.util import find_spec
from time import perf_counter

import numpy as np

from tsvmopt.certificate.convex import certify
from tsvmopt.language import Problem
from tsvmopt.solvers.form_run import run_on_form
from tsvmopt.solvers.newton_method import minimise
from tsvmopt.solvers.settings import Settings
from tsvmopt.solvers.solution import (
    Answer,
    Solution,
    SolveError,
    failure,
    solution_from,
)


class MissingExtra(ImportError, ValueError):
    """An optional package is needed."""


class Solver:
    """Give a subclass a `name` and a `run`. It must keep no state between runs."""

    name = "custom"
    needs: str | None = None
    """An optional package that the solver imports."""
    warm_starts = False
    """Whether a good `start` saves the solver work."""
    needs_source = False
    """Whether it takes a problem only as declared, and no rewrite of it."""

    def refusal(self, problem: Problem) -> str | None:
        """Why this solver cannot take the problem, or `None` if it can."""
        return problem.nonconvexity

    def is_matrix_free(self, problem: Problem) -> bool:
        """Whether it solves this kernel problem from products. If not, the matrix is stored."""
        return False

    def run(self, problem: Problem, settings: Settings) -> Answer:
        raise NotImplementedError

    def solve(self, problem: Problem, settings: Settings) -> Solution:
        """Run, and certify the answer. Only a solver made of other solvers overrides this.

        A numerical breakdown is the status `failed`. Any other exception is a bug, and is raised.
        """
        began = perf_counter()
        try:
            with np.errstate(over="ignore", invalid="ignore"):
                answer = self.run(problem, settings)
                solve_time = perf_counter() - began - answer.setup_time
                return judge(problem, answer, self.name, settings.tol, solve_time)
        except (SolveError, np.linalg.LinAlgError) as error:
            reason = f"{type(error).__name__}: {error}"
            return failure(problem, self.name, reason).timed(began)

    def without_column_screening(self) -> Solver:
        """The same solver, with any `auto` in it told to keep all the columns."""
        return self

    def check_installed(self) -> None:
        if self.needs and find_spec(self.needs) is None:
            raise MissingExtra(f"the solver {self.name} is optional; run: pip install {self.needs}")

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def judge(
    problem: Problem, answer: Answer, solver: str, tol: float, solve_time: float = 0.0
) -> Solution:
    """The answer with its certificate, and the status that the certificate supports.

    Stationarity takes convex solves to verify, so `tv.solve` certifies a nonconvex problem's.
    """
    u = np.array(answer.point, dtype=float)
    if u.shape != (problem.size,) or not np.isfinite(u).all():
        reason = f"it did not return {problem.size} finite numbers"
        return replace(
            failure(problem, solver, reason), claimed=answer.claimed, solve_time=solve_time
        )
    if not problem.convex:
        return solution_from(problem, answer, None, solver, tol, solve_time)
    multipliers = answer.multipliers
    if multipliers is None:
        found = run_on_form(minimise, problem, Settings(tol, start=u))
        multipliers = found.multipliers or {}
    return solution_from(problem, answer, certify(problem, u, multipliers), solver, tol, solve_time)
