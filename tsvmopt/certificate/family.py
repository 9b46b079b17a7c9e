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
from tsvmopt.losses import Vector
from tsvmopt.losses.base import per_unit_weight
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
    terms, chosen = family.problems[0].terms, []
    totals = np.zeros((count, len(terms)))
    for at, (term, products) in enumerate(zip(terms, family.declared_times(points), strict=True)):
        stacks, jumps, Y = family.stacks[at], np.zeros(count), np.empty_like(products)
        for some, loss, offset, weight in stacks:
            r = products[some] + offset
            totals[some, at] = (weight * loss.above_level(r)).sum(axis=1)
            if at in multipliers:
                Y[some] = y = loss.clip(multipliers[at][some], weight)
                row_gaps = loss.fenchel_gaps(r, per_unit_weight(y, weight))
                slackness[some] += (weight * row_gaps).sum(axis=1)
            else:
                Y[some] = weight * loss.subgradient(r)
            # Rounding can move a row across a kink, where the slope is far above its multiplier.
            if jump := sum(after - before for before, after in loss.knot_slopes):
                jumps[some] = jump * weight.mean(axis=1) * sqrt(len(term))
        if flat_sizes.size and at not in family.gathered:
            flat_sizes += np.abs(Y) @ np.abs(family.rows(at)[:, n_curved:])
        if not term.is_penalty or any(each.offset.any() for each in stacks):
            magnitudes = np.abs(points) @ term.rows.column_magnitudes(term.sample_index)
            rounding += EPS * magnitudes * (np.linalg.norm(Y, axis=1) + jumps)
        chosen.append(Y)

    whitened = family.gradients(family.declared_adjoint(dict(enumerate(chosen))))
    curved, flat = whitened[:, :n_curved], whitened[:, n_curved:]
    moves = points[:, family.whitening.flat] / family.whitening.flat_scale
    gaps = slackness + np.einsum("ij,ij->i", curved, curved) / 2 + np.abs(flat * moves).sum(axis=1)
    gaps[(np.abs(flat) > BALANCED * flat_sizes).any(axis=1)] = np.inf
    for index, (problem, u) in enumerate(zip(family.problems, points, strict=True)):
        by_term = dict(zip(problem.terms, totals[index].tolist(), strict=True))
        objective, gap = problem.level + sum(by_term.values()), float(gaps[index])
        by_term |= {t: t.total_at(near_residual(t, u)) for t in by_term if _may_be_far(t)}
        scale = objective_size(problem, u, by_term)
        named = {term.name: Y[index] for term, Y in zip(problem.terms, chosen, strict=True)}
        error = relative(abs(gap) + rounding[index], scale) if scale else np.inf
        yield Certificate(objective, objective - gap, error, _FEASIBLE, named, scale, gap)


_FEASIBLE = Residuals(feasibility=0.0)


def _may_be_far(term: Term) -> bool:
    return isinstance(term.offset, np.ndarray) and term.curvature is None
