"""The KKT residuals, free of units. Convex and local certificates and the checker share them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, isfinite, sqrt
from typing import NamedTuple

import numpy as np

from tsvmopt.certificate.scales import constraint_sizes, length, units, violations
from tsvmopt.language import Problem, Term
from tsvmopt.losses import Vector
from tsvmopt.losses.base import per_unit_weight
from tsvmopt.rewrites.convexify import bend_width


class Residuals(NamedTuple):
    """How far each group of KKT conditions is from holding."""

    stationarity: float = inf
    """The length of the Lagrangian's gradient, relative to the terms' own gradients."""
    feasibility: float = inf
    """The worst constraint violation, relative to the size of what its row touches."""
    complementarity: float = inf
    """The part of the gap that comes from multipliers not being the slopes of their losses."""
    dual_feasibility: float = inf
    """How far the multipliers had to be moved to be feasible, relative to their size."""


@dataclass(frozen=True)
class Certificate:
    objective: float
    dual_objective: float
    gap: float
    residuals: Residuals
    multipliers: dict[str, Vector]
    scale: float = inf
    """What the gap is relative to."""
    excess: float = inf
    """`objective - dual_objective`, with the digits that a large constant takes from both."""

    @property
    def error(self) -> float:
        """What `tol` bounds."""
        return max(self.gap, self.residuals.feasibility)


def relative(part: float, whole: float) -> float:
    """`part / whole`, but 0 if `part` is 0, and infinite if `whole` is 0 or either overflows."""
    if not part:
        return 0.0
    return part / whole if 0 < whole < inf and isfinite(part) else inf


def stationarity(
    problem: Problem,
    u: Vector,
    gradients: Sequence[Vector],
    size: float,
    rounding: float = 0.0,
    unit: Vector | None = None,
) -> float:
    """The length of the `imbalances`, less a `rounding` error in the gradient.

    `unit` may give an estimate of the variables' `units`.
    """
    gradient, whole = _gradient(
        problem, u, gradients, size, units(problem) if unit is None else unit
    )
    return relative(max(length(gradient) - rounding, 0.0), whole)


def imbalances(problem: Problem, u: Vector, gradients: Sequence[Vector], size: float) -> Vector:
    """The Lagrangian's gradient in each variable, relative to the longest term's.

    `gradients` has each term's `A'y`, and `size` is that of the objective. Each variable is in
    the units of its column.
    """
    gradient, whole = _gradient(problem, u, gradients, size, units(problem))
    return np.abs(gradient) / (whole or 1.0)


def infeasibilities(problem: Problem, term: Term, u: Vector) -> Vector:
    """Each row's violation beyond rounding, relative to the row's size and at most 1."""
    violation = violations(problem, term, u)
    if not violation.any():
        return violation
    sizes = np.maximum(constraint_sizes(problem, term, u), violation)
    return np.where(np.isfinite(sizes), per_unit_weight(violation, sizes), 1.0)


def typical_slope(problem: Problem, u: Vector, size: float) -> float:
    """The slope that changes the objective by `size` over the length of the residuals.

    It is the scale of stationarity where every term's own gradient is near zero.
    """
    reach = sum(length(t.residual(u)) + bend_width(t.loss) * sqrt(len(t)) for t in problem.terms)
    return size / reach if reach else 0.0


def _gradient(
    problem: Problem, u: Vector, gradients: Sequence[Vector], size: float, unit: Vector
) -> tuple[Vector, float]:
    scaled = [each / unit for each in gradients]
    return sum(scaled[1:], scaled[0]), max(*map(length, scaled), typical_slope(problem, u, size))
