"""The choice among a grid's points, many of whose scores differ only by chance."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter

from tsvmopt.losses import Vector

_NEAR_TIE = 2.0  # standard errors
_STEP_COST = 0.02  # standard errors, for each squared step from the default
_SOLVER_NOISE = 1e-6  # of a score; two solves of one problem may differ by this
_LEADERS = 0.1  # the share of the points on which the standard error is measured


def choose(scores: Vector, default: Sequence[int]) -> tuple[int, ...]:
    """Of the points that nearly tie with the best, the one amid most others that do.

    `scores` has an axis for the folds and then one for each parameter, and is NaN where a fit
    failed. Each point weighs `exp(-shortfall / standard error)`. These weights are smoothed, and
    not the scores, since a good point often lies beside one at which the model collapses. A point
    counts a little less the further it is from `default`.
    """
    means = scores.mean(axis=0)
    means[~np.isfinite(means)] = -np.inf
    shortfall = (means.max() - means) / _standard_error(scores.reshape(len(scores), -1), means)
    steps = np.indices(means.shape, sparse=True)
    distance = sum((each - at) ** 2 for each, at in zip(steps, default, strict=True))
    support = gaussian_filter(np.exp(-shortfall), 1.0) * np.exp(-_STEP_COST * distance)
    best = np.where(shortfall <= _NEAR_TIE, support, -1.0).argmax()
    return tuple(map(int, np.unravel_index(best, means.shape)))


def _standard_error(scores: Vector, means: Vector) -> float:
    """Of a leading point's mean, apart from what an easy or a hard fold does to every point."""
    least = _SOLVER_NOISE * abs(means.max()) or 1e-300
    count = min(max(round(_LEADERS * means.size), 3), np.isfinite(means).sum())
    best, *others = np.argsort(-means, axis=None, kind="stable")[:count]
    if len(scores) == 1 or not others:
        return least
    variances = (scores[:, others] - scores[:, [best]]).var(axis=0, ddof=1) / 2
    return max(float(np.sqrt(np.median(variances) / len(scores))), least)
