"""A problem whose concave part is piecewise linear, as a mixed-integer program for SCIP.

A concave kink subtracts `jump (x)+`, which is the greater of `jump x` and 0: a binary variable for
each row chooses. The variables are the whitened ones, in which the squares are `|v|^2 / 2`.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import inf, isfinite
from typing import Any

import numpy as np

from tsvmopt.losses import PLQ, BoxPiece, Vector
from tsvmopt.losses.dc import difference
from tsvmopt.losses.easing import turning_points
from tsvmopt.modeling import Problem, Term
from tsvmopt.modeling.subset import dense
from tsvmopt.rewrites.convexify import slopes
from tsvmopt.rewrites.whitening import whiten

# A binary variable is whole only to a tolerance, and M multiplies that error.
_LARGEST_M = 1e3


def infimum(loss: PLQ) -> float:
    outer = loss.pieces[0], loss.pieces[-1]
    for sign, (a, b, _), end in zip((-1, 1), outer, loss.domain, strict=True):
        if not isfinite(end) and (a < 0 or (a == 0 and sign * b < 0)):
            return -inf
    return float(loss(np.clip(turning_points(loss), *loss.domain)).min())


class MixedIntegerProgram:
    """`model` minimises `(objective - problem.constant) / unit`.

    `ceiling` is the objective at some feasible point. The squares can then be no larger than the
    ceiling less the least of the other terms, which bounds `v` and so each residual: the big M.
    A row with no moderate bound gets an indicator constraint instead.
    """

    def __init__(self, problem: Problem, ceiling: float, unit: float) -> None:
        import pyscipopt

        self.problem, self.unit, self.whitening = problem, unit, whiten(problem)
        self.model, self.sum = pyscipopt.Model(), pyscipopt.quicksum
        self.model.hideOutput()
        self.big_m = 0.0

        squares = self.whitening.factor.gathered
        others = [term for term in problem.terms if term not in squares and term.total_weight]
        # The squares are `least + |v - centre|^2 / 2`, and the model's `v` is that difference.
        zero = np.zeros(problem.size)
        gradient = sum((term.rows.adjoint(slopes(term, zero)) for term in squares), zero)
        k = self.whitening.n_curved
        self.centre = -self.whitening.gradient(gradient)
        self.centre[k:] = 0.0
        least = Problem(squares, problem.size).objective(self.whitening.to_user(self.centre))
        floor = least + sum(infimum(_table(term)) * term.total_weight for term in others)
        self.radius = np.sqrt(max(2 * (ceiling - problem.constant - floor) / unit, 0.0) + 1e-6)

        bounds = [self.radius if j < k else inf for j in range(len(self.centre))]
        self.v = [self._variable(-bound, bound) for bound in bounds]
        costs = [self._square(v) / 2 for v in self.v[:k]]
        costs += [cost / unit for term in others for cost in self._row_costs(term)]
        self.model.setObjective(self.sum(costs) + least / unit)

    def point(self) -> Vector:
        """The best point that SCIP has found."""
        v = np.array([self.model.getVal(each) for each in self.v])
        return self.whitening.to_user(self.centre + self.unit**0.5 * v)

    def bound(self) -> float:
        bound = self.model.getDualbound()
        if self.model.isInfinity(abs(bound)):
            return -inf
        return self.problem.constant + self.unit * bound

    def _row_costs(self, term: Term) -> Iterator[Any]:
        loss, k = _table(term), self.whitening.n_curved
        convex, subtracted = difference(loss)
        assert isinstance(convex, PLQ) and isinstance(subtracted, PLQ)
        A = dense(self.whitening.rows(term.rows))
        middles, A = A @ self.centre + term.offset, A * self.unit**0.5
        reaches = np.full(len(term), inf)
        if self.radius < inf:
            curved = ~A[:, k:].any(axis=1)
            reaches[curved] = self.radius * np.linalg.norm(A[curved], axis=1)
        weights, least = np.full(len(term), term.weight), infimum(loss)
        for i in np.flatnonzero(weights):
            low, high = middles[i] - reaches[i], middles[i] + reaches[i]
            r = self._variable(low, high)
            row = self.sum(A[i, j] * self.v[j] for j in np.flatnonzero(A[i]))
            self.model.addCons(r == row + middles[i])
            # `subtracted` has no level and no slope of its own, since it is flat left of zero.
            gains = [self._chosen(piece, r, low, high) for piece in subtracted.split.pieces]
            level, slope, pieces = convex.split
            value = self.sum([self._above(piece, r) for piece in pieces]) + slope * r + level
            cost = self._variable(least, inf)  # which keeps the relaxation from falling far
            self.model.addCons(cost >= value - self.sum(gains))
            yield weights[i] * cost

    def _above(self, piece: BoxPiece, r: Any) -> Any:
        """An expression that is at least the box piece."""
        t, value = r - piece.knot, self._variable(0.0, inf)
        soft = self._variable(-inf, inf) if piece.softness else 0.0
        for sign, slope in ((-1, piece.lower), (1, piece.upper)):
            self.model.addCons(
                slope * (t - soft) <= value if isfinite(slope) else sign * (t - soft) <= 0
            )
        return value + self._square(soft) / (2 * piece.softness) if piece.softness else value

    def _chosen(self, piece: BoxPiece, r: Any, low: float, high: float) -> Any:
        """An expression that is at most the one-sided hinge piece, for `r` in `[low, high]`."""
        jump, sign = piece.upper - piece.lower, 1.0 if piece.upper else -1.0
        x = sign * (r - piece.knot)
        least, most = sorted((sign * (low - piece.knot), sign * (high - piece.knot)))
        if most <= 0 or least >= 0:
            return jump * x if most > 0 else 0.0
        beyond, gain = self.model.addVar(vtype="B"), self._variable(0.0, most)
        if max(most, -least) <= _LARGEST_M:
            self.big_m = max(self.big_m, most, -least)
            self.model.addCons(gain <= most * beyond)
            self.model.addCons(gain <= x - least * (1 - beyond))
        else:
            self.model.addConsIndicator(gain <= 0, beyond, activeone=False)
            self.model.addConsIndicator(gain - x <= 0, beyond)
        return jump * gain

    def _square(self, x: Any) -> Any:
        above = self._variable(0.0, inf)
        self.model.addCons(x * x <= above)
        return above

    def _variable(self, low: float, high: float) -> Any:
        return self.model.addVar(lb=low if low > -inf else None, ub=high if high < inf else None)


def _table(term: Term) -> PLQ:
    assert isinstance(term.loss, PLQ)
    return term.loss
