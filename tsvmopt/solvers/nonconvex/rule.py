"""What `auto` does with a problem that is not convex."""

from tsvmopt.modeling import Problem
from tsvmopt.solvers.base import Solver
from tsvmopt.solvers.nonconvex.cccp import CCCP


def choose_local(problem: Problem, inner: Solver) -> tuple[Solver, str]:
    return CCCP(inner), "a term is not convex"
