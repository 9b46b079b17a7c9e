"""`auto`: choose a solver from the problem's shape."""

from dataclasses import dataclass

from tsvmopt.language import Problem
from tsvmopt.rewrites.convexify import dc_split
from tsvmopt.solvers.base import Solver
from tsvmopt.solvers.convex_auto import Choice, ConvexAuto
from tsvmopt.solvers.eigen import Eigen
from tsvmopt.solvers.nonconvex.cccp import CCCP, Alternating
from tsvmopt.solvers.nonconvex.proximal import Proximal
from tsvmopt.solvers.nonconvex.starts import FEW_ROWS
from tsvmopt.solvers.settings import Settings
from tsvmopt.solvers.solution import Solution
from tsvmopt.solvers.subspace import worth_subspace

_FEW_VARIABLES = 100


@dataclass(frozen=True)
class Auto(ConvexAuto):
    """`screen_rows` and `screen_columns` say whether it may solve on a working set of those."""

    def choose(self, problem: Problem) -> Choice:
        """The solver that would be tried first, and why."""
        if problem.convex:
            return super().choose(problem)
        return self._subspace() if worth_subspace(problem) else self._choose_nonconvex(problem)

    def _choose_nonconvex(self, problem: Problem) -> Choice:
        if not Eigen().refusal(problem):
            return Choice(Eigen(), "a ratio of quadratics is an eigenproblem")
        return Choice(*_choose_local(problem, inner=self))

    def refusal(self, problem: Problem) -> str | None:
        if problem.convex:
            return super().refusal(problem)
        return self._choose_nonconvex(problem).solver.refusal(problem)

    def solve(self, problem: Problem, settings: Settings) -> Solution:
        if problem.convex:
            return super().solve(problem, settings)
        return self.choose(problem).solver.solve(problem, settings)


def _choose_local(problem: Problem, inner: Solver) -> tuple[Solver, str]:
    split = dc_split(problem)
    for term in split.reverse_convex:
        return CCCP(inner), f"{term} is not convex, so it needs the penalty procedure"
    for term in split.majorised:
        solver = Alternating if split.polyhedral else CCCP
        return solver(
            inner, continuation="auto"
        ), f"{term} is {term.loss.kind}, with its own majorant"
    small = sum(len(part.source) for part in split.parts) <= FEW_ROWS
    for part in split.parts:
        if part.whole.loss.by_formula and part.whole.loss.curvatures[1] > 0:
            reason = f"{part.source} is smooth and neither convex nor concave"
            cheap = small and problem.size <= _FEW_VARIABLES
            return Proximal(inner, continuation="auto", trim=True, stretch=cheap), reason
    reason = f"{split.parts[0].source} is a convex table less a convex loss"
    return CCCP(inner, continuation="auto" if small else 0, trim=True), reason
