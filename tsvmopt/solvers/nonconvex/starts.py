"""Easier problems and random points, for a local solver to start from."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tsvmopt.language import Problem, Term
from tsvmopt.language.operators import DataRows
from tsvmopt.language.subset import chunks
from tsvmopt.language.vocabulary import SQUARE
from tsvmopt.losses import Vector
from tsvmopt.losses.surrogates import convex_surrogate
from tsvmopt.rewrites.convexify import DCSplit, dc_split, typical_residual
from tsvmopt.solvers.eigen import Eigen
from tsvmopt.solvers.settings import Settings

FEW_ROWS = 2000
"""Up to here a further start is cheap, and a few rows can decide where a run ends."""

STEP_STAGES = 6

_KEPT_SHARE = 0.7
_SAMPLED_ROWS = 500
_FAR = 4.0  # median deviations beyond the median distance
_FAR_SHARE = 0.03


def stand_in(split: DCSplit) -> Problem:
    """The problem with convex surrogates of its losses, and only its convex constraints."""
    return split.problem.with_terms(
        term if term.loss.convex else replace(term, loss=convex_surrogate(term.loss))
        for term in split.problem.terms
        if term not in split.reverse_convex
    )


def wider(split: DCSplit, factor: float) -> DCSplit:
    """Each step becomes a ramp, which is twice as wide as its offsets at the first stage."""

    def widened(term: Term) -> Term:
        if term.loss.jumps:
            unit = typical_residual(term, np.zeros(split.problem.size)) / 2 ** (STEP_STAGES - 1)
            return replace(term, loss=term.loss.rescaled(factor * unit, 1.0))
        plain = term.loss.convex or term.loss.majorised or not term.loss.separable
        return term if plain else replace(term, loss=term.loss.rescaled(factor, factor))

    return dc_split(split.problem.with_terms(map(widened, split.problem.terms)))


def least_squares_ratio(split: DCSplit) -> Vector | None:
    """For the least `N` with `D >= 1`, where both are homogeneous: the best point in squares.

    The convex surrogate's solution is zero there, which shows no direction.
    """
    problem, bounds = split.problem, split.reverse_convex
    if len(bounds) != 1 or not all(
        t in bounds or (t.loss.degree and t.loss.infimum == 0) for t in problem.terms
    ):
        return None
    offset = np.full(len(bound := bounds[0]), bound.offset)
    if (
        not offset[0] > 0
        or offset[1:].any()
        or any(t.has_offset for t in problem.terms if t is not bound)
    ):
        return None
    above = [
        replace(t, loss=SQUARE.at(), weight=t.weight ** (2 / t.loss.degree))
        for t in problem.terms
        if t.loss.degree
    ]
    below = Term("below", SQUARE.at(), bound.rows.take(slice(1, None)))
    found = Eigen().solve(Problem(tuple(above), problem.size, denominator=(below,)), Settings())
    if not found.status.has_point:
        return None
    scaled = []
    for u in (found.point, -found.point):
        once, twice = (offset[0] - bound.loss.excess(bound.residual(k * u)) for k in (1, 2))
        if 0 < once < twice:
            scaled.append(u * (offset[0] / once) ** (1 / np.log2(twice / once)))
    return min(scaled, key=problem.objective, default=None)


def without_far_rows(split: DCSplit) -> DCSplit | None:
    """The problem with no weight on the farthest rows of its nonconvex terms, if that may help.

    A convex stand-in follows such rows, and can leave the start on the wrong side of the rest.
    """
    trimmed = {term: _trimmed(term) for term in {part.source for part in split.parts}}
    if all(after is before for before, after in trimmed.items()):
        return None
    return dc_split(split.problem.with_terms(trimmed.get(t, t) for t in split.problem.terms))


def _trimmed(term: Term) -> Term:
    if not isinstance(term.rows, DataRows) or term.rows.sparse or not term.total_weight:
        return term
    samples, every = term.rows.samples, slice(None, None, 1 + len(term) // _SAMPLED_ROWS)
    weights = np.full(len(term), term.weight)[every]
    if samples.shape[1] >= len(term) or not weights.any():
        return term

    def quantile(values: Vector, share: float = 0.5) -> Vector:
        return np.quantile(values, share, axis=0, weights=weights, method="inverted_cdf")

    sample = samples.take(every).matrix()
    centre = quantile(sample)
    spread = quantile(np.abs(sample - centre))
    units = np.where(spread > 0, spread, np.inf)

    def distances(X: Vector) -> Vector:
        return np.linalg.norm((X - centre) / units, axis=1)

    sampled = distances(sample)
    far = quantile(sampled) + _FAR * quantile(np.abs(sampled - quantile(sampled)))
    if len(term) > FEW_ROWS and weights @ (sampled > far) < _FAR_SHARE * weights.sum():
        return term
    limit = quantile(sampled, _KEPT_SHARE)
    near = [distances(samples.take(rows).matrix()) <= limit for rows in chunks(*samples.shape)]
    return replace(term, weight=term.weight * np.concatenate(near).astype(float))


def scattered(split: DCSplit, u: Vector, generator: np.random.Generator) -> Vector:
    """A random point whose residuals differ from those at `u` by a tenth of their size, or more."""
    terms = [*(part.source for part in split.parts), *split.reverse_convex, *split.majorised]
    norms = np.sqrt(sum(term.rows.column_squares() for term in terms))
    length = np.linalg.norm(np.concatenate([term.residual(u) for term in terms])) or 1.0
    length *= 10 ** generator.uniform(-1, 0)
    noise = generator.standard_normal(len(u)) * length / np.sqrt(np.count_nonzero(norms) or 1)
    return u + np.divide(noise, norms, out=np.zeros(len(u)), where=norms > 0)
