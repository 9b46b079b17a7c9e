"""Judge a point of a nonconvex problem by its convex model at that point."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from math import inf

import numpy as np

from tsvmopt.certificate.convex import certify
from tsvmopt.certificate.residuals import Certificate, stationarity
from tsvmopt.certificate.scales import length, objective_size, residual_rounding, units, vanishes
from tsvmopt.certificate.tolerances import ON_KINK
from tsvmopt.language import Problem
from tsvmopt.language.operators import Operator
from tsvmopt.losses import Vector
from tsvmopt.rewrites.convexify import DCSplit, slopes
from tsvmopt.rewrites.offsets import middle

_NOT_ZERO = 1e-150
_EVERY_SIDE_UP_TO = 6
_SAMPLED_DIRECTIONS = 4
_SAMPLED_ROWS = 255


def magnitude(problem: Problem, u: Vector) -> float:
    """What a gap is measured against: the declared terms, not their convex parts."""
    return objective_size(problem, u) or _NOT_ZERO


def certify_stationary(
    split: DCSplit, u: Vector, multipliers: Mapping[str, Vector], tol: float
) -> Certificate:
    """The gap of `split.model(u)` at `u` and, with a smooth loss, the gradient's residual too.

    `multipliers` are those of a convex problem from `split`. Neither measure involves a bound on
    the curvature. No lower bound on the problem follows, so `dual_objective` is `-inf`.
    """
    problem = split.problem
    smooth = {part.whole.name for part in split.parts if part.smooth}
    given = {name: y for name, y in multipliers.items() if name not in {*smooth, ":tangent"}}
    model, size = split.model(u), magnitude(problem, u)
    local = certify(model, u, given)
    gap, residuals = local.gap, local.residuals
    if 0 < gap < inf:
        gap *= local.scale / size
    for term in split.steps:  # the model constrains a row to zero, but rounding may leave it above
        gap += (term.total_at(term.residual(u) * (model[term.name].weight > 0))) / size
    if split.smooth:
        left = gradient_residual(split, u, given)
        if gap <= tol < left:  # bounding the rounding costs a pass over the data
            left = gradient_residual(split, u, given, _slope_rounding(problem, u))
        gap, residuals = max(gap, left), residuals._replace(stationarity=left)
    if gap and is_least_possible(problem, u):
        gap = 0.0
    return replace(
        local,
        scale=size,
        objective=problem.objective(u),
        dual_objective=local.dual_objective if problem.convex else -inf,
        gap=gap,
        residuals=residuals,
        multipliers=split.back(u, local.multipliers),
    )


def is_least_possible(problem: Problem, u: Vector) -> bool:
    """Whether each loss is at its own minimum, to rounding, so that the point is optimal."""
    losses, size = (term.loss for term in problem.terms), objective_size(problem, u)
    return vanishes(problem, u, size) and all(loss.infimum >= loss.level for loss in losses)


def _slope_rounding(problem: Problem, u: Vector) -> float:
    """How far the rounding of the residuals moves the slopes of the losses that have no kink."""
    moves = []
    for term in (each for each in problem.terms if not each.loss.kinked):
        r = term.residual(u) + residual_rounding(problem, term, u)
        moved = term.weight * term.loss.subgradient(r) - slopes(term, u)
        moves.append(length(moved) * length(np.sqrt(term.rows.column_squares()) / units(problem)))
    return sum(moves)


def gradient_residual(
    split: DCSplit, u: Vector, multipliers: Mapping[str, Vector], rounding: float = 0.0
) -> float:
    """The Lagrangian's gradient, where only kinks and constraints have multipliers to choose."""
    problem, found = split.problem, split.back(u, multipliers)
    term_gradients = []
    for term in problem.terms:
        if term in split.reverse_convex:
            y = found[term.name] * term.loss.subgradient(term.residual(u))
        elif not term.loss.kinked:
            y = slopes(term, u)
        else:
            y = found[term.name]
        term_gradients.append(term.rows.adjoint(y))
    return stationarity(problem, u, term_gradients, magnitude(problem, u), rounding)


def rows_on_concave_kinks(split: DCSplit, u: Vector) -> Iterator[tuple[Operator, float]]:
    """For each term that has any, those rows and the distance that counts as being on a kink."""
    for term in (*split.subtracted, *split.reverse_convex):
        r = term.residual(u)
        if not (len(r) and term.loss.kinked):
            continue
        sample = term.take(np.arange(0, len(r), 1 + len(r) // _SAMPLED_ROWS))
        rounding = middle(residual_rounding(split.problem, sample, u))
        near = ON_KINK * (middle(np.abs(r)) or float(np.abs(r).mean())) + rounding or _NOT_ZERO
        rows = np.flatnonzero(term.loss.at_kink(r, near) & (np.asarray(term.weight) > 0))
        if rows.size:
            yield term.rows.take(rows), near


def points_past_kinks(split: DCSplit, u: Vector) -> Iterator[Vector]:
    """Points next to `u`, on the various sides of the concave kinks that it sits on.

    One tangent there can hide a descent that another shows. Trying them all is exponential, so
    beyond a few distinct rows a fixed sample of directions stands in.
    """
    if not (tied := list(rows_on_concave_kinks(split, u))):
        return
    norms, reach = units(split.problem), max(near for _, near in tied)
    A = np.unique(np.vstack([rows.array() for rows, _ in tied]) / norms, axis=0)
    for direction in _directions(A[A.any(axis=1)]):
        if change := np.abs(A @ direction).max():
            yield u + 10 * reach / change * direction / norms


def _directions(A: Vector) -> Vector:
    """Steps that move the rows of `A` to various sides of zero."""
    n_rows, size = A.shape
    if not n_rows:
        return A
    if n_rows <= _EVERY_SIDE_UP_TO:
        normals = A / np.linalg.norm(A, axis=1, keepdims=True)
        sides = product(([1.0], [-1.0]), repeat=n_rows)
        return np.array([_raising(normals * each) for each in sides])
    heaviest = np.argsort(-np.abs(A).sum(axis=0))[:_SAMPLED_DIRECTIONS]
    directions = np.vstack(
        [
            np.linalg.lstsq(A, np.ones(n_rows))[0],
            np.equal.outer(heaviest, np.arange(size)),
            np.random.default_rng(0).standard_normal((_SAMPLED_DIRECTIONS, size)),
        ]
    )
    return np.vstack([directions, -directions])


def _raising(A: Vector) -> Vector:
    """A step `d` with `A d > 0`, or zero if there is none. Least squares on `A d = 1` would miss
    some where the rows are dependent.

    It is the point of the rows' convex hull that is nearest zero, up to a factor.
    """
    from scipy.optimize import nnls

    shares = nnls(np.vstack([A.T, np.ones(len(A))]), np.r_[np.zeros(A.shape[1]), 1.0])[0]
    step = shares @ A
    return step * np.all(A @ step > 0)
