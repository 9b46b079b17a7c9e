"""`auto` for convex problems: choose by the shape, and hand over if that does not certify."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from tsvmopt.language import Problem
from tsvmopt.language.kernel_rows import is_matrix_free, with_stored_kernel
from tsvmopt.losses.conic_program import is_semidefinite
from tsvmopt.rewrites.gram_dual import gram_dual
from tsvmopt.rewrites.lifting import filled_rows
from tsvmopt.solvers.admm import ADMM
from tsvmopt.solvers.base import Solver
from tsvmopt.solvers.by_tasks import ByTasks
from tsvmopt.solvers.clarabel_solver import Clarabel
from tsvmopt.solvers.fallbacks import fallbacks
from tsvmopt.solvers.gram import Gram
from tsvmopt.solvers.kernel_smo import dual_of
from tsvmopt.solvers.lifted import Lifted
from tsvmopt.solvers.newton import Newton
from tsvmopt.solvers.screened_columns import ScreenedColumns, worth_screening_columns
from tsvmopt.solvers.screened_rows import ScreenedRows, worth_screening_rows
from tsvmopt.solvers.settings import Settings
from tsvmopt.solvers.smo import SMO
from tsvmopt.solvers.solution import Solution, Status, best_of
from tsvmopt.solvers.subspace import Subspace, worth_subspace
from tsvmopt.solvers.wrapper import RewritingSolver

_FEW_ROWS = 500
_LARGE = 10_000
"""With more variables than this, a method that factorises is no help to SMO."""


class Choice(NamedTuple):
    solver: Solver
    reason: str

    def __str__(self) -> str:
        return f"{self.solver.name}: {self.reason}"


def _suits_batches(problem: Problem) -> bool:
    return dual_of(problem) is not None


@dataclass(frozen=True)
class ConvexAuto(Solver):
    name = "auto"
    warm_starts = True
    screen_rows: bool = True
    screen_columns: bool = True

    def choose(self, problem: Problem) -> Choice:
        """The solver that would be tried first, and why."""
        if is_matrix_free(problem):
            return self._choose_for_kernel(problem)
        if self.screen_columns and worth_screening_columns(problem):
            return Choice(ScreenedColumns(self), "an l1 penalty will leave most columns at zero")
        if filled_rows(problem):
            return Choice(Lifted(self), "centring would fill the sparse rows")
        if not ByTasks().refusal(problem):
            return Choice(ByTasks(), "each row reads the shared variables and those of one task")
        if self.screen_rows and worth_screening_rows(problem):
            return Choice(
                ScreenedRows(replace(self, screen_rows=False)), "most rows are far from a knot"
            )
        for term in problem.terms:
            if is_semidefinite(term.loss, len(term)):
                return Choice(ADMM(), f"{term} needs a semidefinite cone")
        if not all(term.loss.piecewise or term.loss.by_formula for term in problem.terms):
            return Choice(Clarabel(), "a norm needs a conic solver")
        if any(term.loss.by_formula for term in problem.terms):
            return Choice(Newton(), "a loss is given by formulas")
        kinked = [t for t in problem.terms if t.loss.piecewise and t.loss.kinked]
        if not kinked:
            return Choice(Newton(), "no loss has a kink, so a few Newton steps are exact")
        whitened = any(term.is_quadratic and not term.is_penalty for term in problem.terms)
        if sum(map(len, kinked)) > _FEW_ROWS + 4 * problem.size and not whitened:
            return Choice(Newton(), "no square whitens the many rows, so SMO would stall")
        smo = SMO(patient=problem.size > _LARGE)
        return Choice(smo, f"{kinked[0]} has a kink, so its dual is a box")

    def _choose_for_kernel(self, problem: Problem) -> Choice:
        if _suits_batches(problem):
            return Choice(SMO(), "under the RKHS norm, the dual needs only the kernel's products")
        if worth_subspace(problem):
            return self._subspace()
        if gram_dual(problem):
            return Choice(Gram(), "under a ridge, the planes on one kernel share its Gram matrix")
        return self.choose(with_stored_kernel(problem))

    def _subspace(self) -> Choice:
        reason = "the norm keeps the function smooth, so a small subspace holds it"
        return Choice(Subspace(self, patient=False), reason)

    def refusal(self, problem: Problem) -> str | None:
        return Newton().refusal(problem) and Clarabel().refusal(problem)

    def is_matrix_free(self, problem: Problem) -> bool:
        return _suits_batches(problem) or worth_subspace(problem) or bool(gram_dual(problem))

    def without_column_screening(self) -> Solver:
        return replace(self, screen_columns=False)

    def solve(self, problem: Problem, settings: Settings) -> Solution:
        first = self.choose(problem).solver
        if isinstance(first, RewritingSolver) or first.is_matrix_free(problem):
            return first.solve(problem, settings)  # these have their own fallbacks
        problem = with_stored_kernel(problem)
        attempts = [first.solve(problem, settings)]
        if attempts[0].status.certified:
            return attempts[0]
        for solver in (Newton(), Clarabel()) if problem.size <= _LARGE else (Newton(),):
            status = attempts[-1].status
            if status.certified or (status is Status.LIMIT and settings.max_iter):
                break
            if solver.name != first.name and not solver.refusal(problem):
                attempts.append(solver.solve(problem, settings))
        if not (attempts[-1].status.certified or settings.max_iter):
            for attempt in fallbacks(problem, first, settings):
                attempts.append(attempt)
                if attempt.status.certified:
                    break
        if len(attempts) == 1:
            return attempts[0]
        best = best_of(attempts)
        return replace(
            best,
            setup_time=sum(attempt.setup_time for attempt in attempts),
            solve_time=sum(attempt.solve_time for attempt in attempts),
            info={**best.info, "tried": [attempt.solver for attempt in attempts]},
        )
