"""What the local solvers share: where to start, when to stop, and what to report."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from tsvmopt.certificate.stationarity import magnitude
from tsvmopt.language import Problem
from tsvmopt.language.parameters import is_count
from tsvmopt.losses import Vector
from tsvmopt.losses.surrogates import overshoot
from tsvmopt.rewrites.convexify import DCSplit, dc_split
from tsvmopt.rewrites.offsets import without_offsets
from tsvmopt.solvers.base import Solver
from tsvmopt.solvers.convex_registry import CONVEX_SOLVERS
from tsvmopt.solvers.diagnosis import diagnose
from tsvmopt.solvers.nonconvex.starts import (
    STEP_STAGES,
    least_squares_ratio,
    scattered,
    stand_in,
    wider,
    without_far_rows,
)
from tsvmopt.solvers.nonconvex.verdict import Examination, examine
from tsvmopt.solvers.settings import SAFETY, Settings
from tsvmopt.solvers.solution import Answer, Solution, SolveError, Status, failure, solution_from

STAGE_TOL = 1e-3
_WIDEST = 30


class State(NamedTuple):
    point: Vector
    multipliers: Mapping[str, Vector] | None = None
    """Those of the convex problem that gave the point."""
    objective: float = np.inf
    """Infinite where it is not known, or the point may be infeasible."""
    settled: bool = False
    """Whether the point is worth the cost of a certificate."""


class NoPoint(Exception):
    """A run has ended with nothing to return but its status."""

    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class LocalSolver(Solver):
    """A descent method: subclasses write `rounds`. `max_iter` counts the rounds of one run.

    Unless it is given a start, a run's first round solves the problem with each nonconvex loss
    replaced by its convex stand-in.
    """

    inner: str | Solver = "auto"
    """The solver of the convex problems."""
    restarts: int = 0
    """Further runs, from seeded random points around the best so far."""
    continuation: int | Literal["auto"] = 0
    """One further run, through losses `2^k, ..., 4, 2` times as wide, for this `k`. With `"auto"`
    and no start, the widest has not begun to level off at the residuals of the zero plane."""
    trim: bool = False
    """With no start, one further run if the stand-in does better without the data's far rows."""
    stretch: bool = False
    """With no start, one further run from twice the stand-in's solution, which outliers shrink."""

    method: ClassVar[str]
    default_rounds: ClassVar[int]

    def __post_init__(self) -> None:
        if self.restarts != 0 and not is_count(self.restarts):
            raise ValueError(f"restarts must be a whole number, not {self.restarts!r}")
        if self.continuation != "auto" and self.continuation not in range(_WIDEST + 1):
            raise ValueError(
                f"continuation must be 'auto' or a whole number up to {_WIDEST}, "
                f"not {self.continuation!r}"
            )

    @property
    def name(self) -> str:  # type: ignore[override]
        inner = self.inner.name if isinstance(self.inner, Solver) else self.inner
        return self.method if inner == "auto" else f"{self.method}:{inner}"

    @property
    def convex_solver(self) -> Solver:
        found = (
            CONVEX_SOLVERS.get(self.inner.lower()) if isinstance(self.inner, str) else self.inner
        )
        if not isinstance(found, Solver) or isinstance(found, LocalSolver):
            raise ValueError(
                f"{self.method} needs a convex solver inside, not {self.inner!r}; choose from "
                f"{', '.join(CONVEX_SOLVERS)}, or pass an instance of tv.solvers.Solver"
            )
        return found

    def check_installed(self) -> None:
        super().check_installed()
        self.convex_solver.check_installed()

    def without_column_screening(self) -> Solver:
        return replace(self, inner=self.convex_solver.without_column_screening())

    def refusal(self, problem: Problem) -> str | None:
        if problem.is_ratio:
            return problem.nonconvexity
        return self.convex_solver.refusal(dc_split(problem).convex)

    def rounds(self, split: DCSplit, start: State, settings: Settings) -> Iterator[State]:
        """The state after each round, for as long as the method gains anything."""
        raise NotImplementedError

    def report(self, split: DCSplit, u: Vector) -> dict[str, Any]:
        """Entries for `Solution.info`."""
        return {}

    def solve(self, problem: Problem, settings: Settings) -> Solution:
        began = perf_counter()
        try:
            with np.errstate(over="ignore", invalid="ignore"):
                solution = self._solve_shifted(problem, settings)
        except NoPoint as end:
            solution = failure(problem, self.name, str(end), end.status)
        except (ArithmeticError, SolveError, np.linalg.LinAlgError) as error:
            solution = failure(problem, self.name, f"{type(error).__name__}: {error}")
        return solution.timed(began)

    def solve_convex(
        self, problem: Problem, settings: Settings, near: State | None = None, warm: bool = True
    ) -> Solution:
        """A convex problem's solution, which is explained if it is far from certified.

        Solvers return a good start as it is, so for the last digits `warm` leaves the point out.
        """
        point, multipliers = (
            (near.point if warm else None, near.multipliers) if near else (None, None)
        )
        inner = Settings(SAFETY * settings.tol, None, point, multipliers, settings.random_state)
        solution = self.convex_solver.solve(problem, inner)
        if solution.status.has_point and not solution.error <= settings.tol**0.5:
            return diagnose(problem, solution)
        return solution

    def first_state(self, split: DCSplit, settings: Settings) -> tuple[State, float]:
        """Where a run starts by itself, and the time that setting up took."""
        problem, easier = split.problem, stand_in(split)
        if (u := least_squares_ratio(split)) is not None:
            return State(u, None, problem.objective(u)), 0.0
        if not easier.terms:
            return State(np.zeros(problem.size)), 0.0
        found = self.solve_convex(easier, settings)
        if found.status is Status.UNBOUNDED:  # the problem itself may still be bounded
            return State(np.zeros(problem.size)), found.setup_time
        objective = np.inf if split.reverse_convex else problem.objective(point_of(found))
        return State(point_of(found), found.multipliers, objective), found.setup_time

    def _solve_shifted(self, problem: Problem, settings: Settings) -> Solution:
        shift, tol = without_offsets(without_constant(problem)), settings.tol
        split = dc_split(shift.problem)
        found = self._best_run(split, settings.mapped(shift.forward), problem.constant)
        if not (shift.moves and found.status.has_point):
            return found
        # The way back rounds the intercept, so the point is judged again.
        answer = found.answer(point=shift.back(found.point), history=found.history)
        y = split.forward(found.point, found.multipliers)
        verdict = examine(split, shift.forward(answer.point), y, tol)
        if not verdict.certificate.error <= tol:  # the unshifted problem allows for that rounding
            verdict = examine(dc_split(without_constant(problem)), answer.point, y, tol)
        judged = solution_from(problem, answer, verdict.certificate, self.name, tol)
        return replace(plus_constant(judged, problem.constant), history=found.history)

    def _best_run(self, split: DCSplit, settings: Settings, constant: float) -> Solution:
        run_from = partial(self._run, split, settings, constant)
        if settings.start is None:
            first, setup_time = self.first_state(split, settings)
        else:
            multipliers = split.forward(settings.start, settings.multipliers or {})
            first, setup_time = State(settings.start, multipliers), 0.0
        runs = [run_from(first)]
        if stages := self._stages(split, settings):
            runs.append(run_from(self._continued(split, stages, settings)))
        if self.trim and settings.start is None and (near := without_far_rows(split)):
            other = self.first_state(near, settings)[0]
            other = other._replace(objective=split.problem.objective(other.point))
            if other.objective < first.objective < np.inf:
                runs.append(run_from(other))
        if self.stretch and settings.start is None:
            runs.append(run_from(State(2 * first.point)))
        generator = np.random.default_rng(settings.random_state or 0)
        for _ in range(self.restarts):
            best = _best(split.problem, runs, settings.tol)
            centre = best.point if best.status.has_point else first.point
            runs.append(run_from(State(scattered(split, centre, generator))))
        best = _best(split.problem, runs, settings.tol)
        info = {**best.info, "runs": [run.objective + constant for run in runs]}
        return replace(plus_constant(best, constant), setup_time=setup_time, info=info)

    def _stages(self, split: DCSplit, settings: Settings) -> int:
        if self.continuation != "auto":
            return int(self.continuation)
        if settings.start is not None:
            return 0
        if split.steps:
            return STEP_STAGES
        terms = (part.source for part in split.parts)
        ratio = max((overshoot(t.loss, float(np.median(t.offset))) for t in terms), default=0.0)
        return int(min(np.ceil(np.log2(max(ratio, 1.0))), _WIDEST))

    def _continued(self, split: DCSplit, stages: int, settings: Settings) -> State:
        loose = replace(settings, tol=max(settings.tol, STAGE_TOL), verbose=False)
        state = State(np.zeros(split.problem.size) if settings.start is None else settings.start)
        for stage in range(stages, 0, -1):
            wide = wider(split, 2.0**stage)
            try:
                if stage == stages and settings.start is None:
                    state = self.first_state(wide, loose)[0]
                rounds = self.rounds(wide, State(*state[:2]), loose)
                for _, state in zip(range(self._limit(settings)), rounds, strict=False):
                    if state.settled:
                        break
            except NoPoint:  # a wider loss can outweigh the terms that bound the problem
                continue
        return State(*state[:2])

    def _limit(self, settings: Settings) -> int:
        return settings.max_iter or self.default_rounds

    def _run(self, split: DCSplit, settings: Settings, constant: float, state: State) -> Solution:
        problem, limit, tol = split.problem, self._limit(settings), settings.tol
        objectives = [state.objective] if state.objective < np.inf else []
        rounds, verdict = self.rounds(split, state, settings), None
        while len(objectives) < limit:
            try:
                following = next(rounds, None)
            except NoPoint as end:
                return failure(problem, self.name, str(end), end.status)
            if following is not None:
                state, verdict = following, None
                objectives.append(state.objective)
                if settings.verbose:
                    print(f"{self.name} round {len(objectives)}: {state.objective + constant:.10g}")
                if not state.settled:
                    continue
            verdict = verdict or examine(split, state.point, state.multipliers, tol)
            if len(objectives) < limit and (lower := _past_kink(problem, state, verdict)):
                state, rounds, verdict = lower, self.rounds(split, lower, settings), None
                objectives.append(state.objective)
            elif following is None or verdict.certificate.error <= tol:
                break
        verdict = verdict or examine(split, state.point, state.multipliers, tol)
        answer = Answer(
            state.point,
            n_iter=len(objectives),
            hit_limit=len(objectives) >= limit,
            history=[value for value in objectives if value < np.inf],
            info=self.report(split, state.point),
        )
        return solution_from(problem, answer, verdict.certificate, self.name, tol)


def without_constant(problem: Problem) -> Problem:
    """Beside a large constant, rounding would hide the differences between objectives."""
    return problem.with_terms(problem.terms, 0.0) if problem.constant else problem


def plus_constant(solution: Solution, constant: float) -> Solution:
    return replace(
        solution,
        objective=solution.objective + constant,
        dual_objective=solution.dual_objective + constant,
        history=tuple(value + constant for value in solution.history),
    )


def point_of(solution: Solution) -> Vector:
    if not solution.status.has_point:
        raise NoPoint(solution.status, solution.message)
    return solution.point


def step_towards(problem: Problem, state: State, target: Solution) -> State | None:
    """The first point that is no higher, of the target and those ever nearer to the state."""
    point = target.point
    for _ in range(40):
        objective = problem.objective(point)
        if objective <= state.objective:
            return State(point, target.multipliers, objective)
        point = (point + state.point) / 2
    return None


def _past_kink(problem: Problem, state: State, verdict: Examination) -> State | None:
    lower = verdict.way_down and step_towards(problem, state, verdict.way_down)
    return lower if lower and lower.objective < state.objective else None


def _best(problem: Problem, runs: list[Solution], tol: float) -> Solution:
    """The first run to reach the best point, so that rounding does not choose between equals."""
    best = min(runs, key=_rank)
    if not best.status.certified:
        return best
    level = best.objective + SAFETY * tol * magnitude(problem, best.point)
    return next(run for run in runs if run.status.certified and run.objective <= level)


def _rank(run: Solution) -> tuple[bool, bool, float]:
    unbounded = run.status is Status.UNBOUNDED
    return not (run.status.certified or unbounded), not run.history and not unbounded, run.objective
