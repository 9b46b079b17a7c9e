"""Run a method on a problem's standard form, finish exactly, and map the result back."""

from __future__ import annotations

from collections.abc import Callable
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from tsvmopt.language import Problem
from tsvmopt.rewrites.offsets import without_offsets
from tsvmopt.rewrites.standard_form import Iterate, StandardForm, standardise
from tsvmopt.solvers.active_set import finish_exactly
from tsvmopt.solvers.settings import SAFETY, Settings
from tsvmopt.solvers.solution import Answer

_AT_BOUND = 1e-10


class Run(NamedTuple):
    """What a solver found on the standard form."""

    iterate: Iterate
    n_iter: int
    hit_limit: bool = False
    claimed: str = ""
    setup_time: float = 0.0
    gave_up: bool = False
    """Whether the iterate is too far off to be worth finishing."""
    timed_out: bool = False
    """Whether the limit that was hit is the user's limit on time."""
    error: float | None = None
    """The form's `error` at the iterate, if that is known."""


Method = Callable[[StandardForm, Iterate, Settings], Run]


def run_on_form(
    method: Method, problem: Problem, settings: Settings, finish: bool = True, ours: bool = True
) -> Answer:
    """With `ours`, the finish counts as part of the method; otherwise it is reported apart."""

    def finished(form: StandardForm) -> tuple[Run, dict[str, Any]]:
        run, target = _run(method, form, settings), SAFETY * settings.tol
        stopped_by_user = run.timed_out or (run.hit_limit and settings.max_iter is not None)
        if not finish or stopped_by_user or run.gave_up:
            return run, {}
        began, before = perf_counter(), form.error(run.iterate) if run.error is None else run.error
        iterate, error, steps = finish_exactly(form, run.iterate, before, target)
        info = {"finish_steps": steps, "finish_time": perf_counter() - began}
        if not ours:
            info["gap_before_finish"] = before
        if iterate is run.iterate:
            return run, info
        claimed = "converged" if ours and error <= target < before else run.claimed
        return run._replace(iterate=iterate, claimed=claimed), info

    began = perf_counter()
    moved = without_offsets(problem)
    form, settings = standardise(moved.problem), settings.mapped(moved.forward)
    capped = form.with_far_offsets_capped()
    setup_time = perf_counter() - began

    run, info = finished(capped)
    if not (capped is form or run.hit_limit or form.stays_on_tails(capped, run.iterate.v)):
        capped, (run, info) = form, finished(form)
    point, multipliers = capped.back(_centred(form, run.iterate))
    point, setup_time = moved.back(point), setup_time + run.setup_time
    return Answer(point, multipliers, run.n_iter, run.hit_limit, run.claimed, setup_time, info=info)


def _run(method: Method, form: StandardForm, settings: Settings) -> Run:
    if not (len(form.c) and len(form.q)):
        return Run(_without_rows_or_variables(form), 0, claimed="solved by whitening")
    start = form.forward(settings.start, settings.multipliers)
    if settings.start is not None and (error := form.error(start)) <= SAFETY * settings.tol:
        return Run(start, 0, claimed="the start is optimal", error=error)
    return method(form, start, settings)


def _without_rows_or_variables(form: StandardForm) -> Iterate:
    v = -form.q
    v[form.n_curved :] = 0.0
    return Iterate(v, form.best_multipliers(form.c)[0])


def _centred(form: StandardForm, iterate: Iterate) -> Iterate:
    """A free intercept with no row on a kink is optimal over an interval. Take its middle, as
    LIBSVM does, so that the plane does not depend on the solver or on the start."""
    if form.n_flat != 1 or form.blocks:
        return iterate
    v, alpha = iterate
    e, slack = form.last_column, _AT_BOUND * np.abs(alpha).max(initial=0.0)
    low, high = alpha <= form.lower + slack, alpha >= form.upper - slack
    if not np.all(low | high | (e == 0)):
        return iterate
    tied = np.flatnonzero(e)
    shifts = -form.dual_slopes(iterate)[tied] / e[tied]
    caps = np.where(e > 0, low, high)[tied]
    least, most = shifts[~caps].max(initial=-np.inf), shifts[caps].min(initial=np.inf)
    if not -np.inf < least < most < np.inf:
        return iterate
    return Iterate(np.append(v[:-1], v[-1] + (least + most) / 2), alpha)
