"""Proximal Newton: minimise a quadratic model of the smooth terms plus all the others, exactly."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from tsvmopt.certificate.stationarity import gradient_residual, magnitude
from tsvmopt.language import Problem, Term
from tsvmopt.language.operators import DataRows, Operator, Picks
from tsvmopt.language.subset import Index, Matrix, scale_rows
from tsvmopt.losses import Vector
from tsvmopt.rewrites.convexify import DCSplit, dc_split, local_curvature
from tsvmopt.solvers.nonconvex.composite import Composite, composite_refusal
from tsvmopt.solvers.nonconvex.lasso import solve_lasso, solve_sparse_lasso
from tsvmopt.solvers.nonconvex.local import (
    STAGE_TOL,
    LocalSolver,
    State,
    point_of,
    step_towards,
)
from tsvmopt.solvers.nonconvex.starts import stand_in
from tsvmopt.solvers.settings import Settings

_LEAST_ADMITTED = 20
_LARGEST_HESSIAN = 4000
_NARROW = 256  # up to here, a Gram of all columns is cheaper than a copy of some
_CHEAP_ENTRIES = 100_000
_FINISHING_STEPS = 3
_EXACT = 1e-10
_CONCAVE_SHARES = (1.0, 0.7, 0.0)
_DAMPING_RANGE = (1e-13, 1e8)
_ROUNDING = 1e-15
_STAND_IN_STEPS = 15
_SWEEPS_PER_STEP = 500
_MOST_SWEPT_STEPS = 100


@dataclass(frozen=True)
class Proximal(LocalSolver):
    """Smooth terms plus l1 take damped Newton steps on a working set of variables, at a cost
    linear in the rows. With any other kink, or a Hessian too large, `inner` solves each model.
    """

    method = "proximal"
    default_rounds = 2000

    def refusal(self, problem: Problem) -> str | None:
        if reason := super().refusal(problem):
            return reason
        for term in dc_split(problem).reverse_convex:
            return f"the constraint {term} is not convex"
        for term in dc_split(problem).majorised:
            return f"the term {term} is {term.loss.kind}"
        return None

    def first_state(self, split: DCSplit, settings: Settings) -> tuple[State, float]:
        easier = stand_in(split)
        if not self._is_direct(easier):
            return super().first_state(split, settings)
        steps = _NewtonSteps(easier).states(np.zeros(easier.size), STAGE_TOL)
        for state in islice(steps, _STAND_IN_STEPS):
            if state.settled:
                break
        return State(state.point, state.multipliers, split.problem.objective(state.point)), 0.0

    def rounds(self, split: DCSplit, start: State, settings: Settings) -> Iterator[State]:
        if self._is_direct(split.problem):
            cheap = split.problem.size * max(map(len, split.problem.terms)) <= _CHEAP_ENTRIES
            finishing = _FINISHING_STEPS if cheap and settings.tol < STAGE_TOL else 0
            return _NewtonSteps(split.problem).states(start.point, settings.tol, finishing)
        return self._model_rounds(split, start, settings)

    def _is_direct(self, problem: Problem) -> bool:
        if self.name != self.method or composite_refusal(problem):
            return False
        composite = Composite(problem)
        n_rows = sum(len(term) for term in problem.terms if not term.is_penalty)
        n_free = int(np.count_nonzero(composite.lower == composite.upper))
        return n_free <= min(_LARGEST_HESSIAN, max(2 * n_rows, 400)) and (
            min(n_rows, problem.size) <= _LARGEST_HESSIAN or n_free < problem.size / 2
        )

    def _model_rounds(self, split: DCSplit, state: State, settings: Settings) -> Iterator[State]:
        problem, warm = split.problem, True
        if not any(term.loss.constrains for term in problem.terms):
            state = state._replace(objective=problem.objective(state.point))
        while True:
            found = self.solve_convex(split.model(state.point), settings, state, warm)
            point_of(found)
            lower = step_towards(problem, state, found)
            if lower is None or not lower.objective < state.objective:
                yield state._replace(multipliers=found.multipliers, settled=True)
                if not warm:
                    return
                warm = False
                continue
            gain = (state.objective - lower.objective) / magnitude(problem, lower.point)
            error = gradient_residual(split, lower.point, found.multipliers)
            state = lower._replace(settled=max(gain, error) <= settings.tol)
            yield state


class _NewtonSteps:
    """The damping rises when the line search shortens a step and falls when it does not."""

    def __init__(self, problem: Problem) -> None:
        self.composite, self.damping = Composite(problem), 1e-2
        norms = self.composite.evaluated.column_norms
        self.units = np.where(norms > 0, norms, 1.0)
        self.squares = {term: term.rows.column_squares() for term in self.composite.smooth}
        self.grams: dict[Term, Vector] = {}
        rows = [term.rows for term in self.composite.smooth if len(term) > 1]
        thin = rows and self.composite.penalties and all(each.sparse for each in rows)
        self.entries = sum(each.matrix().nnz for each in rows) if thin else np.inf
        self.swept_steps = 0

    def states(self, u: Vector, tol: float, finishing: int = 0) -> Iterator[State]:
        """Up to `finishing` steps are taken after the error is within `tol`."""
        composite, level = self.composite, self.composite.problem.level
        residuals = composite.residuals(u)
        totals, least, least_error, idle = composite.totals(u, residuals), np.inf, np.inf, 0
        first = True
        while True:
            gradients = composite.gradients(residuals)
            gradient = sum(gradients[1:], gradients[0])
            penalty_slope = composite.penalty_slope(u, gradient)
            error = composite.error(u, gradients, penalty_slope, totals)
            idle = 0 if sum(totals) < least or error < least_error / 2 else idle + 1
            least, least_error = min(least, sum(totals)), min(least_error, error)
            finishing -= error <= tol
            settled = error <= tol and (finishing < 0 or error <= _EXACT)
            if not first or settled:
                yield State(u, composite.multipliers(penalty_slope), level + least, settled)
            if error <= tol:
                self.damping = max(min(self.damping, error), _DAMPING_RANGE[0])
            if idle > 3 or not error > 0:
                return
            first, columns = False, self._working_set(u, gradient + penalty_slope)
            u, residuals, totals = self._step(u, residuals, totals, gradient, columns)

    def _working_set(self, u: Vector, imbalance: Vector) -> Index:
        """The variables that are off their kinks, and the zeros that most violate KKT."""
        chosen = (u != 0) | (self.composite.lower == self.composite.upper)
        waiting = np.flatnonzero((imbalance != 0) & ~chosen)
        worst = np.argsort(-np.abs(imbalance[waiting]) / self.units[waiting])
        chosen[waiting[worst[: max(_LEAST_ADMITTED, np.count_nonzero(u))]]] = True
        return np.flatnonzero(chosen)

    def _step(
        self, u: Vector, residuals: list[Vector], totals: list[float], g: Vector, columns: Index
    ) -> tuple[Vector, list[Vector], list[float]]:
        composite, target = self.composite, u.copy()
        lasso = g[columns], u[columns], composite.lower[columns], composite.upper[columns]
        if self._worth_sweeping(len(columns)):
            self.swept_steps += 1
            root, ridge, exact = self._sparse_root(residuals, columns)
            target[columns] = solve_sparse_lasso(root, ridge, *lasso)
        else:
            H, exact = self._hessian(residuals, columns)
            target[columns] = solve_lasso(H, *lasso)

        def trial(length: float) -> tuple[Vector, list[Vector], list[float]]:
            point = target if length == 1 else u + length * (target - u)
            if length > 1:  # no further than the kinks
                point[(point * target <= 0) & (composite.lower < composite.upper)] = 0.0
            at_point = composite.residuals(point)
            return point, at_point, composite.totals(point, at_point)

        ceiling = sum(totals) + self._rounding(u, residuals, totals)
        length, best = 1.0, trial(1.0)
        while not sum(best[2]) <= ceiling:
            length /= 4
            best = trial(length) if length > 1e-12 else (u, residuals, totals)
        self.damping = float(np.clip(self.damping * (0.2 if length == 1 else 10), *_DAMPING_RANGE))
        # Without its concave part the model's step is too short, so try longer ones.
        while not exact and 1 <= length < 1e3 and sum((far := trial(2 * length))[2]) < sum(best[2]):
            length, best = 2 * length, far
        return best

    def _rounding(self, u: Vector, residuals: list[Vector], totals: list[float]) -> float:
        """The objective's rounding error, which is mostly from cancellation in the residuals."""
        size = sum(map(abs, totals))
        for term, r in zip(self.composite.smooth, residuals, strict=True):
            products = np.sqrt(self.squares[term] @ u**2)
            size += products * np.linalg.norm(term.weight * term.loss.subgradient(r))
        return _ROUNDING * float(size)

    def _worth_sweeping(self, n_columns: int) -> bool:
        """Coordinate descent costs only the entries of sparse rows, but can converge slowly."""
        slow = self.swept_steps > _MOST_SWEPT_STEPS and n_columns <= _LARGEST_HESSIAN
        return n_columns > _NARROW and n_columns**3 > _SWEEPS_PER_STEP * self.entries and not slow

    def _curvatures(self, residuals: list[Vector], columns: Index) -> tuple[list[Vector], Vector]:
        """The curvature on each smooth term's rows, and the diagonal that the damping scales."""
        curvatures, metric = [], np.zeros(len(columns))
        for term, r in zip(self.composite.smooth, residuals, strict=True):
            curvature = term.loss.curvature_at(r)
            curvatures.append(term.weight * curvature)
            scale = term.weight * local_curvature(r, term.loss.subgradient(r), np.abs(curvature))
            metric += scale.mean() * self.squares[term][columns]
        return curvatures, np.where(metric > 0, metric, self.units[columns] ** 2)

    def _sparse_root(self, residuals: list[Vector], columns: Index) -> tuple[Matrix, Vector, bool]:
        """`B` and `ridge` with `B'B + diag(ridge)` the damped convex part of the Hessian, and
        whether that is all of it."""
        curvatures, metric = self._curvatures(residuals, columns)
        roots = [
            scale_rows(
                sparse.csr_array(term.rows.columns(columns).matrix()), np.sqrt(curvature.clip(0))
            )
            for term, curvature in zip(self.composite.smooth, curvatures, strict=True)
        ]
        return sparse.vstack(roots), self.damping * metric, all(b.min() >= 0 for b in curvatures)

    def _hessian(self, residuals: list[Vector], columns: Index) -> tuple[Vector, bool]:
        """The damped Hessian with as much of its concave part as leaves it definite, and whether
        that is all of it."""
        size = len(columns)
        convex, concave = np.zeros((2, size, size))
        ridge, (curvatures, metric) = np.zeros(size), self._curvatures(residuals, columns)
        for term, curvature in zip(self.composite.smooth, curvatures, strict=True):
            if isinstance(term.rows, Picks):
                ridge += term.rows.diagonal(curvature)[columns]
            elif term.is_quadratic and term.rows.shape[1] <= _NARROW:
                if term not in self.grams:
                    self.grams[term] = term.rows.gram(curvature)
                convex += self.grams[term][np.ix_(columns, columns)]
            else:
                convex += _gram(term.rows, curvature, columns)
                concave += _gram(term.rows, -curvature, columns)
        while self.damping <= _DAMPING_RANGE[1]:
            for share in _CONCAVE_SHARES:
                H = convex - share * concave
                H.flat[:: size + 1] += ridge if share else ridge.clip(0)
                H.flat[:: size + 1] += self.damping / 2 * metric
                if not lapack.dpotrf(H)[1]:
                    # The second half keeps it definite in whatever order it is factored.
                    H.flat[:: size + 1] += self.damping / 2 * metric
                    return H, share == 1
            self.damping *= 100
        raise ArithmeticError("the Hessian overflows; rescale the data or the weights")


def _gram(rows: Operator, weight: Vector, columns: Index) -> Vector | float:
    """`A' diag(max(weight, 0)) A` on the given columns."""
    kept = np.flatnonzero(weight > 0)
    if not kept.size:
        return 0.0
    if len(columns) == rows.shape[1] or (rows.shape[1] <= _NARROW and isinstance(rows, DataRows)):
        return rows.take(kept).gram(weight[kept])[np.ix_(columns, columns)]
    return rows.take(kept).columns(columns).gram(weight[kept])
