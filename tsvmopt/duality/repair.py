"""Make multipliers dual feasible, so that the dual value is a true bound.

The squares absorb any imbalance along curved variables, at a cost that the certificate counts.
Along flat variables the multipliers must balance exactly.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsmr

from tsvmopt.losses import Norm, Vector
from tsvmopt.losses.base import SeparableLoss
from tsvmopt.modeling import Term
from tsvmopt.modeling.operators import Picks, stack
from tsvmopt.modeling.subset import Index, Matrix, dense, scale_rows
from tsvmopt.rewrites.whitening import Whitening

_ROUNDING = 1e-12
_LAST_DIGIT = 1e-15
_DENSE_LIMIT = 1 << 24


def repair(
    whitening: Whitening, multipliers: dict[Term, Vector], residuals: dict[Term, Vector]
) -> dict[Term, Vector] | None:
    """Feasible multipliers near the given ones, or `None` if none were found.

    They are projected onto their boxes and the equalities together. A penalty such as l1 then
    takes up the imbalance of its own variables, and all are scaled until it is within its bounds.
    """
    y = {term: term.loss.clip(values, term.weight) for term, values in multipliers.items()}
    if not len(whitening.flat):
        return y
    scalable = all(_slopes(term)[0] <= 0 <= _slopes(term)[1] for term in y)
    absorbers = _absorbers(whitening, list(y)) if scalable else {}

    unabsorbed = np.ones(whitening.size, dtype=bool)
    for picks, _ in absorbers.values():
        unabsorbed[picks.index] = False
    equalities = np.flatnonzero(unabsorbed[whitening.flat])
    if equalities.size and not _balance_terms(whitening, equalities, y, residuals):
        return None
    if not absorbers:
        return y

    imbalance = sum(term.rows.adjoint(values) for term, values in y.items())
    for term, (picks, rows) in absorbers.items():
        y[term] = y[term].copy()
        y[term][rows] -= np.asarray(imbalance)[picks.index] / picks.factor
    excess = max(1.0, *(term.loss.gauge(y[term], term.weight) for term in absorbers))
    return {term: values / excess for term, values in y.items()}


def _slopes(term: Term) -> tuple[float, float]:
    if isinstance(term.loss, SeparableLoss):
        return term.loss.slopes
    return (-1.0, 1.0) if isinstance(term.loss, Norm) else (0.0, 0.0)


def _absorbers(whitening: Whitening, terms: list[Term]) -> dict[Term, tuple[Picks, Index]]:
    """For each two-sided penalty, its rows that are the first to pick a flat variable."""
    free = np.zeros(whitening.size, dtype=bool)
    free[whitening.flat] = whitening.coupling is None
    absorbers = {}
    for term in terms:
        two_sided = _slopes(term)[0] < 0 < _slopes(term)[1]
        if isinstance(term.rows, Picks) and two_sided and not term.is_quadratic:
            usable = np.flatnonzero(free[term.rows.index] & (term.rows.factor * term.weight != 0))
            rows = usable[np.unique(term.rows.index[usable], return_index=True)[1]]
            if rows.size:
                absorbers[term] = term.rows.take(rows), rows
                free[term.rows.index[rows]] = False
    return absorbers


def _balance_terms(
    whitening: Whitening, which: Index, y: dict[Term, Vector], residuals: dict[Term, Vector]
) -> bool:
    matrices, limits = [], []
    for term, values in y.items():
        matrices.append(whitening.flat_rows(term.rows, which))
        if isinstance(term.loss, SeparableLoss):
            mobility = term.weight * term.loss.mobility(residuals[term])
            bounds = np.broadcast_arrays(values, *term.loss.bounds(term.weight), mobility)
        else:
            bounds = values, values, values, np.zeros_like(values)
        limits.append(np.array(bounds))
    values, lower, upper, mobility = np.hstack(limits)
    balanced = balance(stack(matrices), np.zeros(len(which)), values, lower, upper, mobility)
    if balanced is not None:
        y.update(zip(y, np.split(balanced, np.cumsum(list(map(len, y)))[:-1]), strict=True))
    return balanced is not None


def balance(
    K: Matrix, pull: Vector, y: Vector, lower: Vector, upper: Vector, mobility: Vector
) -> Vector | None:
    """A point of the box near `y` with `K'y + pull = 0` to rounding, if one can be found."""
    magnitudes, start, accepted = abs(K), np.abs(y), None
    for _ in range(50):
        imbalance = y @ K + pull
        size = (start + np.abs(y)) @ magnitudes + np.abs(pull)
        if np.all(np.abs(imbalance) <= _ROUNDING * size):
            if accepted is not None or np.all(np.abs(imbalance) <= _LAST_DIGIT * size):
                return y
            accepted = y
        # Multipliers inside their box move for free; those at a bound are the last resort.
        movable = (lower < y) & (y < upper)
        step = _least_step(K, imbalance, mobility * movable)
        left = imbalance + step @ K
        if np.linalg.norm(left) > 1e-3 * np.linalg.norm(imbalance):
            direction = -(K @ left)
            movable |= ((direction > 0) & (y < upper)) | ((direction < 0) & (y > lower))
            step = _least_step(K, imbalance, mobility * movable)
        moved = np.clip(y + step, lower, upper)
        if np.array_equal(moved, y):
            break
        y = moved
    return accepted


def _least_step(K: Matrix, imbalance: Vector, mobility: Vector) -> Vector:
    step, rows = np.zeros(len(mobility)), np.flatnonzero(mobility)
    if rows.size:
        root = np.sqrt(mobility[rows])
        system = scale_rows(K[rows], root).T
        if sparse.issparse(system) and system.shape[0] * system.shape[1] > _DENSE_LIMIT:
            step[rows] = -root * lsmr(system, imbalance, atol=1e-14, btol=1e-14)[0]
        else:
            step[rows] = -root * np.linalg.lstsq(dense(system), imbalance, rcond=1e-13)[0]
    return step
