"""iPiano, the inertial proximal gradient method, as the aR paper runs it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from tsvmopt.language import Problem
from tsvmopt.losses import Loss, Vector
from tsvmopt.rewrites.convexify import DCSplit
from tsvmopt.solvers.nonconvex.composite import Composite, composite_refusal
from tsvmopt.solvers.nonconvex.local import LocalSolver, State
from tsvmopt.solvers.settings import Settings

_STEPS_PER_CHECK = 25


@dataclass(frozen=True)
class IPiano(LocalSolver):
    """`u <- soft(u - s grad + inertia (u - u_before), s l1)` from zero, `s = step / Lipschitz`.

    `max_iter` counts steps. The paper's 500 seldom reach a stationary point. The objective can
    rise, and `history` has it at every 25th step.
    """

    inertia: float = 0.5
    step: float = 0.5

    method = "ipiano"
    default_rounds = 500

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (0 <= self.inertia < 1 and 0 < self.step < 2 * (1 - self.inertia)):
            raise ValueError(
                "iPiano converges only with inertia in [0, 1) and step in (0, 2 (1 - inertia)), "
                f"not inertia={self.inertia} and step={self.step}"
            )

    def refusal(self, problem: Problem) -> str | None:
        if reason := super().refusal(problem) or composite_refusal(problem):
            return reason
        for term in Composite(problem).smooth:
            if _greatest_curvature(term.loss) == np.inf:
                return f"the curvature of {term} has no bound, so no fixed step is safe"
        return None

    def first_state(self, split: DCSplit, settings: Settings) -> tuple[State, float]:
        return State(np.zeros(split.problem.size)), 0.0

    def rounds(self, split: DCSplit, start: State, settings: Settings) -> Iterator[State]:
        composite, target = Composite(split.problem), settings.tol
        s = self.step / (_lipschitz_constant(composite) or 1.0)
        lower, upper = s * composite.lower, s * composite.upper
        before = u = start.point
        gradient = sum(composite.gradients(composite.residuals(u)), np.zeros(len(u)))
        for taken in count(1):
            moved = u - s * gradient + self.inertia * (u - before)
            before, u = u, moved - np.minimum(np.maximum(moved, lower), upper)
            residuals = composite.residuals(u)
            gradients = composite.gradients(residuals)
            gradient = sum(gradients[1:], gradients[0])
            if taken % _STEPS_PER_CHECK:
                yield State(u)
                continue
            totals, penalty_slope = (
                composite.totals(u, residuals),
                composite.penalty_slope(u, gradient),
            )
            settled = composite.error(u, gradients, penalty_slope, totals) <= target
            target /= 2 if settled else 1  # the run resumes only if the certificate failed
            objective = split.problem.level + sum(totals)
            yield State(u, composite.multipliers(penalty_slope), objective, settled)


def _greatest_curvature(loss: Loss) -> float:
    return max(map(abs, loss.curvatures))


def _lipschitz_constant(composite: Composite) -> float:
    """The largest eigenvalue of `sum A' diag(weight sup |L''|) A`."""
    bounds = [(t.rows, t.weight * _greatest_curvature(t.loss)) for t in composite.smooth]
    size = composite.problem.size

    def times(x: Vector) -> Vector:
        return sum((rows.adjoint(bound * (rows @ x)) for rows, bound in bounds), np.zeros(size))

    x = np.random.default_rng(0).standard_normal(size)
    if size == 1 or not times(x).any():
        return float(times(x)[0] / x[0])
    hessian = LinearOperator((size, size), times, dtype=float)
    return float(eigsh(hessian, 1, v0=x, tol=1e-6, return_eigenvectors=False)[0])
