"""The gaps of a family's problems, with each product taken for all of them at once.

The gap and its scale are those of `certify`. Nothing is repaired here, so a point that needs more
care has a large gap, and is left to the ordinary solver and certificate.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from math import sqrt

import numpy as np

from tsvmopt.certificate.residuals import Certificate, Residuals, relative
from tsvmopt.certificate.scales import near_residual, objective_size
from tsvmopt.certificate.tolerances import BALANCED, EPS
from tsvmopt.language import Term
from tsvmopt.language.operators import Picks
from tsvmopt.losses import Vector
from tsvmopt.rewrites.family import Family


def certify_family(
    family: Family, points: Vector, multipliers: Mapping[int, Vector]
) -> Iterator[Certificate]:
    """Each array has a row for each problem. `multipliers` is by the position of the term.

    Of the residuals, only feasibility is measured.
    """
    count, n_curved = len(points), family.whitening.n_curved
    flat_sizes = np.zeros((count, len(family.whitening.flat)))
    slackness, rounding = np.zeros(count), np.zeros(count)
    residuals, chosen = family.declared_times(points), []
    for at, first in enumerate(family.problems[0].terms):
        terms, R = family.terms(at), residuals[at]
        Y = np.empty_like(R)
        for index, (term, r, y) in enumerate(zip(terms, R, Y, strict=True)):
            r += term.offset
            if at in multipliers:
                y[:] = term.loss.clip(multipliers[at][index], term.weight)
                slackness[index] += term.loss.fenchel_gap(r, y, term.weight)
            else:
                y[:] = term.weight * term.loss.subgradient(r)
        if flat_sizes.size and at not in family.gathered:
            flat_sizes += np.abs(Y) @ np.abs(family.rows(at)[:, n_curved:])
        if not isinstance(first.rows, Picks) or any(np.any(term.offset) for term in terms):
            magnitudes = np.abs(points) @ first.rows.column_magnitudes(first.sample_index)
            rounding += (
                EPS * magnitudes * (np.linalg.norm(Y, axis=1) + np.array([*map(_jumps, terms)]))
            )
        chosen.append(Y)

    whitened = family.gradients(family.declared_adjoint(dict(enumerate(chosen))))
    curved, flat = whitened[:, :n_curved], whitened[:, n_curved:]
    moves = points[:, family.whitening.flat] / family.whitening.flat_scale
    gaps = slackness + np.einsum("ij,ij->i", curved, curved) / 2 + np.abs(flat * moves).sum(axis=1)
    gaps[(np.abs(flat) > BALANCED * flat_sizes).any(axis=1)] = np.inf
    for index, (problem, u) in enumerate(zip(family.problems, points, strict=True)):
        totals = {t: t.total_at(R[index]) for t, R in zip(problem.terms, residuals, strict=True)}
        objective, gap = problem.level + sum(totals.values()), float(gaps[index])
        totals |= {t: t.total_at(near_residual(t, u)) for t in totals if _may_be_far(t)}
        scale = objective_size(problem, u, totals)
        named = {term.name: Y[index] for term, Y in zip(problem.terms, chosen, strict=True)}
        error = relative(abs(gap) + rounding[index], scale) if scale else np.inf
        yield Certificate(objective, objective - gap, error, _FEASIBLE, named, scale, gap)


_FEASIBLE = Residuals(feasibility=0.0)


def _jumps(term: Term) -> float:
    """Rounding can move a row across a kink, where the slope is far above its multiplier."""
    jump = sum(after - before for before, after in term.loss.knot_slopes)
    return jump * term.total_weight / sqrt(len(term) or 1)


def _may_be_far(term: Term) -> bool:
    return isinstance(term.offset, np.ndarray) and term.curvature is None
