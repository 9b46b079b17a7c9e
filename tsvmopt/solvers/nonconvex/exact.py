"""`global`: branch and bound by SCIP, to see how far a local answer is from the optimum."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import inf
from time import perf_counter

from tsvmopt.certificate.stationarity import is_least_possible, magnitude
from tsvmopt.certificate.tolerances import SCIP_FEASIBILITY
from tsvmopt.language import Problem
from tsvmopt.language.parameters import is_count, is_number
from tsvmopt.rewrites.convexify import dc_split
from tsvmopt.rewrites.mixed_integer import MixedIntegerProgram
from tsvmopt.runtime.interruption import ctrl_c_handler_lock, pass_on_ctrl_c
from tsvmopt.solvers.base import Solver
from tsvmopt.solvers.nonconvex.cccp import Alternating
from tsvmopt.solvers.nonconvex.local import plus_constant, without_constant
from tsvmopt.solvers.settings import SAFETY, Settings
from tsvmopt.solvers.solution import Solution, Status

_MOST_ENTRIES = 1_000_000
_OBJECTIVE_SIZE = 100.0  # SCIP's tolerances are absolute
_BREAKDOWN = "numerical trouble"


@dataclass(frozen=True)
class Global(Solver):
    """`dual_objective` is SCIP's lower bound: the one figure that tsvmopt cannot recompute.

    The point is polished by `alternating` and is `optimal` if it is within `tol` of that bound.
    `max_iter` counts the nodes of the search.
    """

    time_limit: float = 60.0
    """In seconds, for the search."""
    max_integers: int = 500

    name = "global"
    needs = "pyscipopt"

    def __post_init__(self) -> None:
        if not (is_number(self.time_limit) and self.time_limit > 0):
            raise ValueError(f"time_limit must be a positive number, not {self.time_limit!r}")
        if not is_count(self.max_integers):
            raise ValueError(f"max_integers must be a whole number, not {self.max_integers!r}")

    def refusal(self, problem: Problem) -> str | None:
        if reason := Alternating().refusal(problem):
            return reason
        for term in problem.terms:
            if not (term.loss.piecewise or term.loss.jumps):
                return f"the term {term} is not piecewise linear-quadratic"
        split = dc_split(problem)
        integers = sum(len(t) * len(t.loss.knots) for t in split.subtracted)
        integers += sum(map(len, split.steps))
        if integers > self.max_integers:
            return (
                f"it has {integers} binary variables, and the limit is {self.max_integers} "
                "(tv.solvers.Global(max_integers=...) changes it)"
            )
        entries = problem.size * sum(len(term) for term in problem.terms if not term.is_quadratic)
        if entries > _MOST_ENTRIES:
            return f"its rows have {entries} entries, and the limit is {_MOST_ENTRIES}"
        return None

    def solve(self, problem: Problem, settings: Settings) -> Solution:
        began = perf_counter()
        found = plus_constant(self._solve(without_constant(problem), settings), problem.constant)
        return replace(found, solver=self.name).timed(began)

    def _solve(self, problem: Problem, settings: Settings) -> Solution:
        locally = replace(settings, max_iter=None, verbose=False)
        best = first = Alternating(continuation="auto").solve(problem, locally)
        if problem.convex or not first.status.certified:
            return first
        if is_least_possible(problem, first.point):
            return replace(first, status=Status.OPTIMAL, dual_objective=problem.level)

        size = magnitude(problem, first.point)
        program = MixedIntegerProgram(problem, first.point, size / _OBJECTIVE_SIZE)
        claimed = self._search(program, settings)
        if claimed in ("unbounded", "inforunbd") and program.radius == inf:
            message = "SCIP finds that the objective can fall without limit; add a penalty"
            return replace(first, status=Status.UNBOUNDED, objective=-inf, message=message)
        if program.model.getNSols():
            found = Alternating().solve(problem, Settings(settings.tol, start=program.point()))
            if found.status.certified and found.objective < first.objective:
                best = found

        bound = -inf if claimed == _BREAKDOWN else program.bound()
        # SCIP's tolerances were set for the first point, which may be far higher than the best.
        uncertainty = SCIP_FEASIBILITY * program.unit
        gap = (abs(best.objective - bound) + uncertainty) / magnitude(problem, best.point)
        if is_least_possible(problem, best.point):
            bound, gap = problem.level, 0.0
        elif bound > best.objective and gap > settings.tol:  # our point disproves the bound
            bound, gap = -inf, inf
        status, message = Status.OPTIMAL, ""
        if not gap <= settings.tol:
            status = (
                Status.LIMIT if claimed in ("timelimit", "totalnodelimit") else Status.INACCURATE
            )
            message = (
                f"the point is stationary at {best.objective:.8g}, and SCIP ended with {claimed} "
                f"and the lower bound {bound:.8g}"
            )
        return replace(
            best,
            status=status,
            dual_objective=bound,
            gap=gap,
            n_iter=program.model.getNTotalNodes(),
            history=(first.objective, best.objective),
            claimed=claimed,
            message=message,
            info={"integers": best.info["integers"], "big_m": float(program.big_m)},
        )

    def _search(self, program: MixedIntegerProgram, settings: Settings) -> str:
        model = program.model
        model.hideOutput(not settings.verbose)
        model.setParams(
            {
                "limits/time": min(self.time_limit, 1e20),
                "limits/totalnodes": settings.max_iter or -1,
                "limits/absgap": SAFETY**2 * settings.tol * _OBJECTIVE_SIZE,
                "numerics/feastol": SCIP_FEASIBILITY,
                "nlp/disable": True,  # its points overstep bounds, which large weights magnify
                "constraints/nonlinear/tightenlpfeastol": False,  # its LP solver would print
            }
        )
        try:
            with ctrl_c_handler_lock:
                model.optimize()
        except Exception as error:  # PySCIPOpt raises no narrower class
            if "LP solver" not in str(error):
                raise
            return _BREAKDOWN
        if model.getStatus() == "userinterrupt":  # SCIP catches Ctrl-C while it runs
            pass_on_ctrl_c()
        return model.getStatus()
