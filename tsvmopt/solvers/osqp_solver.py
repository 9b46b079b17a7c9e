"""OSQP: the alternating direction method of multipliers, for quadratic programs."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tsvmopt.losses import Loss
from tsvmopt.rewrites.conic import ConicProgram
from tsvmopt.rewrites.standard_form import Iterate
from tsvmopt.runtime.interruption import ctrl_c_handler_lock, pass_on_ctrl_c, uninterrupted
from tsvmopt.solvers.conic_solver import ConicSolver
from tsvmopt.solvers.form_run import Run
from tsvmopt.solvers.settings import Settings
from tsvmopt.solvers.solution import SolveError


@dataclass(frozen=True, kw_only=True)
class OSQP(ConicSolver):
    library = "osqp"

    def takes(self, loss: Loss) -> bool:
        return loss.piecewise

    def call(self, program: ConicProgram, settings: Settings) -> Run:
        with uninterrupted():
            import osqp

        lower = program.b.copy()
        lower[program.n_equal :] = -np.inf
        tolerance = settings.tol if self.finish else 1e-3 * settings.tol
        options = {
            "eps_abs": tolerance,
            "eps_rel": tolerance,
            "max_iter": settings.max_iter or (4000 if self.finish else 50_000),
            "polishing": False,  # polishing can print, and our finish replaces it
            "verbose": False,
            **self.options,
        }
        solver = osqp.OSQP()
        P = sparse.diags(program.p, format="csc")
        try:
            solver.setup(P, program.q, program.A, lower, program.b, **options)
        except osqp.OSQPException as error:
            raise SolveError(f"OSQP refused the problem or its options: error {error}") from error
        with ctrl_c_handler_lock:
            result = solver.solve(raise_error=False)
        info = result.info
        if info.status_val == osqp.SolverStatus.OSQP_SIGINT:  # it catches Ctrl-C while it runs
            pass_on_ctrl_c()
        hit_limit = info.iter >= options["max_iter"]
        found = Iterate(np.asarray(result.x, dtype=float), np.asarray(result.y, dtype=float))
        # Where it stops near the optimum, its status no longer says why.
        late = info.run_time >= options.get("time_limit", np.inf)
        timed_out = late and info.status_val != osqp.SolverStatus.OSQP_SOLVED
        return Run(found, info.iter, hit_limit, info.status, info.setup_time, timed_out=timed_out)
