"""The concave-convex procedure: replace all that is subtracted by its tangent, solve, repeat."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tsvmopt.certificate.scales import residual_rounding
from tsvmopt.certificate.stationarity import gradient_residual, magnitude
from tsvmopt.language import Problem, Term
from tsvmopt.language.subset import Index
from tsvmopt.losses import Vector
from tsvmopt.rewrites.convexify import DCSplit, dc_split
from tsvmopt.solvers.nonconvex.local import LocalSolver, NoPoint, State, point_of
from tsvmopt.solvers.nonconvex.starts import FEW_ROWS, scattered
from tsvmopt.solvers.settings import SAFETY, Settings
from tsvmopt.solvers.solution import Solution, Status

_PENALTY_GROWTH = 4.0
_PENALTY_RISES = 20
_FLIPS = 3
_GAIN = 1e-13


@dataclass(frozen=True)
class CCCP(LocalSolver):
    """Each round keeps the factor of the one before and starts from its solution."""

    method = "cccp"
    default_rounds = 5000

    def rounds(self, split: DCSplit, start: State, settings: Settings) -> Iterator[State]:
        if split.reverse_convex:
            return self._penalty_rounds(split, start, settings)
        return self._plain_rounds(split, start, settings)

    def _plain_rounds(self, split: DCSplit, state: State, settings: Settings) -> Iterator[State]:
        """For a smooth concave part, the tangent is taken at a point extrapolated by momentum."""
        previous, streak, warm = state.point, 0, True
        while True:
            u = state.point
            momentum = 0.0 if split.polyhedral or split.majorised else streak / (streak + 3)
            majorant = split.majorant(u + momentum * (u - previous))
            found = self.solve_convex(majorant, settings, state, warm)
            objective = split.problem.objective(point_of(found))
            if objective < state.objective or _hidden_descent(split, majorant, u, found.point):
                following = State(found.point, found.multipliers, objective)
                state = following._replace(settled=_settled(split, state, following, settings.tol))
                previous, streak = u, streak + 1
                yield state
            elif lower := self._flipped(split, majorant, found, state, settings):
                yield (state := lower)
            elif momentum:
                streak = 0
            else:
                yield state._replace(multipliers=found.multipliers, settled=True)
                if not warm:
                    return
                warm = False

    def _flipped(
        self, split: DCSplit, majorant: Problem, found: Solution, state: State, settings: Settings
    ) -> State | None:
        """A lower point with one row of a step on its other side, if a likely row gives one.

        It tries constrained rows with the largest multipliers, and counted ones nearest zero.
        """
        for step in (each for each in split.steps if len(each) <= FEW_ROWS):
            held, y = majorant[step.name], found.multipliers[step.name]
            weight = np.full(len(held), held.weight)
            pressing = [i for i in np.argsort(-y)[:_FLIPS] if y[i] > 0]
            counted = np.flatnonzero((weight == 0) & (np.asarray(step.weight) > 0))
            for row in (
                *pressing,
                *counted[np.argsort(step.residual(state.point)[counted])][:_FLIPS],
            ):
                changed = weight.copy()
                changed[row] = not weight[row]
                terms = (replace(t, weight=changed) if t is held else t for t in majorant.terms)
                inner = Settings(SAFETY * settings.tol, None, found.point, found.multipliers)
                trial = self.convex_solver.solve(majorant.with_terms(terms), inner)
                if trial.status.certified:
                    objective = split.problem.objective(trial.point)
                    if state.objective - objective > settings.tol * abs(objective):
                        return State(trial.point, trial.multipliers, objective)
        return None

    def _penalty_rounds(self, split: DCSplit, state: State, settings: Settings) -> Iterator[State]:
        """Penalty CCCP: the penalty on a nonconvex constraint rises until it is met."""
        problem, generator = split.problem, np.random.default_rng(settings.random_state or 0)
        penalty, rises = _first_penalty(split, state.point), 0
        touch, last = state.point, np.inf
        while rises <= _PENALTY_RISES:
            found = self.solve_convex(split.majorant(touch, penalty), settings, state)
            if found.status is Status.UNBOUNDED:
                penalty, rises = penalty * _PENALTY_GROWTH, rises + 1
                continue
            u = point_of(found)
            shortfall = max(_shortfall(problem, term, u) for term in split.reverse_convex)
            if shortfall <= SAFETY * settings.tol:
                objective = problem.objective(u)
                if not objective < state.objective:
                    yield state._replace(multipliers=found.multipliers, settled=True)
                    return
                gain = (state.objective - objective) / magnitude(problem, u)
                state, touch = State(u, found.multipliers, objective, gain <= settings.tol), u
                yield state
                continue
            penalty, rises = penalty * _PENALTY_GROWTH, rises + 1
            if state.objective == np.inf:
                # A flat tangent, as that of |w|^2 at zero, gives no direction at any penalty.
                touch = u if shortfall < 0.999 * last else scattered(split, u, generator)
                state, last = State(u, found.multipliers), shortfall
                yield state
        if state.objective == np.inf:
            point_of(found)
            broken = [
                t for t in split.reverse_convex if _shortfall(problem, t, u) > SAFETY * settings.tol
            ]
            raise NoPoint(
                Status.FAILED,
                f"no point was found that satisfies {' and '.join(map(str, broken))}; the search "
                "is local, so another start may find one",
            )


def _hidden_descent(split: DCSplit, majorant: Problem, u: Vector, found: Vector) -> bool:
    """Whether the majorant fell. `|r|^p` magnifies rounding at zero, which can hide a descent."""
    if split.steps or not split.majorised:
        return False
    return majorant.objective(u) - majorant.objective(found) > _GAIN * magnitude(majorant, u)


def _settled(split: DCSplit, before: State, after: State, tol: float) -> bool:
    if split.steps:  # until no row is worth moving to its other side
        return False
    if split.polyhedral:
        pieces = ((_pieces(t, before.point), _pieces(t, after.point)) for t in split.subtracted)
        return all(np.array_equal(*pair) for pair in pieces)
    if before.objective - after.objective > tol * magnitude(split.problem, after.point):
        return False
    return not split.smooth or gradient_residual(split, after.point, after.multipliers or {}) <= tol


def _sides(constraint: Term, u: Vector) -> tuple[float, float]:
    """By how much the constraint is violated, and the size of the quantities that it compares."""
    r = constraint.residual(u)
    excess = constraint.loss.excess(r)
    return excess, abs(r[0]) + abs(r[0] - excess) or 1.0


def _shortfall(problem: Problem, constraint: Term, u: Vector) -> float:
    excess, size = _sides(constraint, u)
    slopes = np.abs(constraint.loss.subgradient(constraint.residual(u)))
    return (excess - float(slopes @ residual_rounding(problem, constraint, u))) / size


def _first_penalty(split: DCSplit, u: Vector) -> float:
    """The penalty at which wholly violating a constraint costs about as much as the objective."""
    problem = split.problem
    elsewhere = scattered(split, u, np.random.default_rng(0))
    size = max(magnitude(problem, u), magnitude(problem, elsewhere))
    return size / max(_sides(term, u)[1] for term in split.reverse_convex)


@dataclass(frozen=True)
class Alternating(CCCP):
    """The papers' mixed-integer decomposition, which is CCCP seen from the integers' side.

    An integer for each row picks a linear piece of the subtracted loss: 0 the piece at zero, and
    ..., -1, 1, ... those to its left and right. With the integers fixed the problem is convex;
    with the plane fixed they are read off the residuals. They are in `info["integers"]`.
    A step's is 1 where the row is counted, and 0 where it is held at or below zero.
    """

    method = "alternating"

    def refusal(self, problem: Problem) -> str | None:
        return super().refusal(problem) or integer_refusal(dc_split(problem))

    def report(self, split: DCSplit, u: Vector) -> dict[str, Any]:
        counted = {term.name: (term.residual(u) > 0).astype(np.intp) for term in split.steps}
        return {"integers": {term.name: _pieces(term, u) for term in split.subtracted} | counted}


def integer_refusal(split: DCSplit) -> str | None:
    """Why the problem has no mixed-integer form, if it has none."""
    for term in split.reverse_convex:
        return f"the constraint {term} is not convex"
    for term in (*split.subtracted, *split.majorised):
        if not (term.loss.polyhedral or term.loss.jumps):
            return f"the concave part of {term} is not piecewise linear"
    return None


def _pieces(term: Term, u: Vector) -> Index:
    loss = term.loss
    return loss.piece_index(term.residual(u), "left") - np.searchsorted(loss.knots, 0.0)
