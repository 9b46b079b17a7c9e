"""Solvers by name."""

from __future__ import annotations

from importlib.util import find_spec

from tsvmopt.modeling import Problem
from tsvmopt.solvers.auto import Auto
from tsvmopt.solvers.base import Solver
from tsvmopt.solvers.clarabel_solver import Clarabel
from tsvmopt.solvers.ecos_solver import ECOS
from tsvmopt.solvers.eigen import Eigen
from tsvmopt.solvers.newton import Newton
from tsvmopt.solvers.osqp_solver import OSQP
from tsvmopt.solvers.smo import SMO

SOLVERS: dict[str, Solver] = {
    solver.name: solver
    for solver in (
        Auto(),
        SMO(),
        Newton(),
        OSQP(),
        OSQP(dual=True),
        ECOS(),
        ECOS(dual=True),
        Clarabel(),
        Clarabel(dual=True),
        Eigen(),
    )
}


def get_solver(solver: str | Solver) -> Solver:
    """The solver with this name, or the given one, if what it needs is installed."""
    found = SOLVERS.get(solver.lower()) if isinstance(solver, str) else solver
    if not isinstance(found, Solver):
        raise ValueError(
            f"unknown solver {solver!r}; choose from {', '.join(SOLVERS)}, or pass an instance of "
            "tv.solvers.Solver"
        )
    found.check_installed()
    return found


def able_solvers(problem: Problem) -> list[str]:
    """The names of the installed solvers that can take the problem."""
    return [
        name
        for name, solver in SOLVERS.items()
        if (not solver.needs or find_spec(solver.needs)) and solver.refusal(problem) is None
    ]
