"""Solve a wide l1 problem on a few columns at a time, around any solver.

Each round solves the problem on a working set, checks every other column's KKT condition in one
pass, adds violators and drops slack columns. The certificate is that of the whole problem.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from time import perf_counter
from typing import NamedTuple

import numpy as np

from tsvmopt.language import Problem
from tsvmopt.language.subset import Index
from tsvmopt.losses import Vector
from tsvmopt.rewrites.column_screening import Kinks, restrict_columns
from tsvmopt.solvers.base import Solver, judge
from tsvmopt.solvers.settings import Settings
from tsvmopt.solvers.solution import Solution, Status, failure
from tsvmopt.solvers.wrapper import RewritingSolver

_WORTH_FROM = 200
_WARM_BATCH = 48
_COLD_BATCH = 200
_NEGLIGIBLE = 1e-2
"""A violation below this share of `tol` cannot spoil the certificate."""
_TIGHTENING, _TIGHTEST = 1e-3, 1e-12
_PATIENCE = 30
"""After this many rounds the batches grow, so that no problem takes very many."""
_NONE = np.zeros(0, dtype=np.intp)


class ColumnRound(NamedTuple):
    """What one round did. `added` and `dropped` make the next round's working set."""

    columns: int
    nonzero: int
    violators: int
    added: int
    dropped: int
    objective: float
    n_iter: int


def worth_screening_columns(problem: Problem) -> bool:
    """Whether many variables have an l1 penalty, and the rows are not far more than those."""
    if problem.size < _WORTH_FROM or not problem.convex:
        return False
    constraints = (term for term in problem.terms if term.loss.constrains)
    if any(term.loss.violation(term.offset * np.ones(len(term))).any() for term in constraints):
        return False  # working sets may be infeasible, and solvers are slow to give up on those
    kinks = Kinks.of(problem)
    count = np.count_nonzero(kinks.screenable & (kinks.size > 0))
    n_rows = sum(len(term) for term in problem.terms if not term.is_penalty)
    return bool(count >= max(_WORTH_FROM, problem.size / 2, n_rows / 4))


@dataclass(frozen=True)
class ScreenedColumns(RewritingSolver):
    """`max_iter` limits each round. `info["column_rounds"]` has each `ColumnRound` as a dict."""

    prefix = "columns"

    @property
    def warm_starts(self) -> bool:  # type: ignore[override]
        return self.solver.warm_starts

    def solve(self, problem: Problem, settings: Settings) -> Solution:
        began, kinks = perf_counter(), Kinks.of(problem)
        if not kinks.screenable.any():
            return self.solver.solve(problem, settings)
        search = _WorkingSet(kinks, self.solver.without_column_screening(), settings)
        solution = None
        while solution is None:
            solution = search.next_round()
        history = tuple(each.objective for each in search.rounds)
        info = {**solution.info, "column_rounds": [each._asdict() for each in search.rounds]}
        return replace(solution, history=history, setup_time=search.setup_time, info=info).timed(
            began
        )


class _WorkingSet:
    """The working set and the last point, from round to round."""

    def __init__(self, kinks: Kinks, solver: Solver, settings: Settings) -> None:
        self.kinks, self.problem = kinks, kinks.problem
        self.solver, self.settings = solver, settings
        self.warm = solver.warm_starts
        self.batch = _WARM_BATCH if self.warm else _COLD_BATCH
        self.point = np.zeros(self.problem.size) if settings.start is None else settings.start
        self.multipliers, self.tol = settings.multipliers, settings.tol
        self.threshold = _NEGLIGIBLE * settings.tol * kinks.size
        self.constrained = any(term.loss.constrains for term in self.problem.terms)
        self.rounds: list[ColumnRound] = []
        self.setup_time, self.least, self.swept = 0.0, np.inf, False

        self.chosen = kinks.screenable & (self.point != 0)
        if not self.chosen.any():
            self.chosen[self._first_columns()] = True

    def next_round(self) -> Solution | None:
        """The whole problem's solution, if this round was the last."""
        restriction = restrict_columns(self.kinks, self.chosen)
        settings = replace(self.settings, tol=self.tol, start=None, multipliers=None)
        if self.warm if self.rounds else self.settings.start is not None:
            start, multipliers = restriction.forward(self.point, self.multipliers)
            settings = replace(settings, start=start, multipliers=multipliers)
        part = self.solver.solve(restriction.problem, settings)
        self.setup_time += part.setup_time
        if not part.status.has_point:
            return failure(self.problem, part.solver, part.message, part.status)
        self.point, self.multipliers, excess = restriction.back(part.point, part.multipliers)

        outside = self.kinks.screenable & ~self.chosen
        violators = np.flatnonzero(outside & (excess > self.threshold))
        if part.status is Status.LIMIT and self.settings.max_iter:
            added = dropped = _NONE
        elif self.constrained and part.residuals.feasibility > self.settings.tol:
            # The constraints may need more columns, and these multipliers only hint at which.
            count = 3 * max(self.batch, int(self.chosen.sum()))
            added, dropped = _varied(np.flatnonzero(outside), excess, count), _NONE
        else:
            added, dropped = self._exchange(part, violators, excess)
        self._record(part, len(violators), len(added), len(dropped))
        self.chosen[added], self.chosen[dropped] = True, False
        return None if added.size or dropped.size else self._conclude(part)

    def _first_columns(self) -> Index:
        """Judged by the slopes of the losses at zero."""
        slopes = {
            term.name: term.weight * term.loss.subgradient(term.offset + np.zeros(len(term)))
            for term in self.problem.terms
        }
        excess = self.kinks.excess(self.kinks.needed_slopes(slopes))
        return _varied(np.flatnonzero(self.kinks.screenable), excess, self.batch)

    def _exchange(self, part: Solution, violators: Index, excess: Vector) -> tuple[Index, Index]:
        """The columns to add and to drop."""
        # An interior-point method leaves slack columns near zero, not at it.
        cost = np.abs(self.point) * self.kinks.size**2
        slack = cost < -excess * abs(part.objective - self.problem.level)
        idle = np.flatnonzero(self.chosen & ((self.point == 0) | slack))
        n_active = int(self.chosen.sum()) - len(idle)
        if len(self.rounds) >= _PATIENCE:
            self.batch += self.batch // 4
        count = max(self.batch, n_active if self.warm else 2 * n_active)
        added = _varied(violators, excess, count)

        # To rule out cycles, columns go only after a true descent, and once more at the end.
        if part.status.certified and added.size and part.objective < self.least:
            self.least = part.dual_objective - abs(part.objective) * self.settings.tol
            return added, idle[np.argsort(-excess[idle], kind="stable")[count // 2 :]]
        if part.status.certified and not (added.size or self.swept) and self.point[idle].any():
            self.swept = True
            return added, idle if n_active else idle[1:]
        return added, _NONE

    def _record(self, part: Solution, violators: int, added: int, dropped: int) -> None:
        sizes = int(self.chosen.sum()), int(np.count_nonzero(self.point[self.chosen]))
        self.rounds.append(
            ColumnRound(*sizes, violators, added, dropped, part.objective, part.n_iter)
        )
        if self.settings.verbose:
            print(self.rounds[-1])

    def _conclude(self, part: Solution) -> Solution | None:
        n_iter = sum(each.n_iter for each in self.rounds)
        answer = part.answer(point=self.point, multipliers=self.multipliers, n_iter=n_iter)
        solution = judge(self.problem, answer, part.solver, self.settings.tol)
        if part.status.certified and not solution.status.certified and self.tol > _TIGHTEST:
            # The whole problem's certificate can be stricter than the working set's.
            self.tol = max(self.tol * _TIGHTENING, _TIGHTEST)
            self.warm = False  # a warm start would be returned unchanged
            return None
        return solution


def _varied(candidates: Index, excess: Vector, count: int) -> Index:
    """`count` candidates: the worst few, then ever more thinly down the ranking.

    Sampling points and kernel columns have near duplicates, so the worst are all alike.
    """
    if len(candidates) <= count:
        return candidates
    ranking = candidates[np.argsort(-excess[candidates], kind="stable")]
    skipped = (len(candidates) - count) * np.linspace(0, 1, count) ** 3
    return ranking[np.arange(count) + skipped.astype(np.intp)]


def ruled_out(problem: Problem, solution: Solution, *, margin: float = 1e-3) -> Index:
    """The variables with `|g_k| < l1` at the dual optimum, which are zero in every optimum.

    Computed multipliers are not exact, so `|g_k|` must fall short by the share `margin` of `l1`.
    """
    if solution.status != "optimal":
        raise ValueError(
            f"the theorem needs an optimal solution, not one that is {solution.status}"
        )
    if not 0 <= margin < 1:
        raise ValueError(f"margin must be in the range [0, 1), not {margin}")
    if len(solution.point) != problem.size or any(
        len(solution.multipliers.get(term.name, ())) != len(term) for term in problem.terms
    ):
        raise ValueError("the solution is of another problem: its variables or its terms differ")
    kinks = Kinks.of(problem)
    needed = kinks.needed_slopes(solution.multipliers)
    # A bare sign constraint has no weight to be measured against.
    scale = np.where(kinks.size > 0, kinks.size, np.abs(needed).max())
    slack = kinks.excess(needed) < -margin * scale
    return np.flatnonzero(kinks.screenable & slack & (solution.point == 0))
