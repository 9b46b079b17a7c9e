"""Make multipliers dual feasible, so that the dual value is a true bound.

The squares absorb any imbalance along curved variables, at a cost that the certificate counts.
Along flat variables the multipliers must balance exactly.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsmr

from tsvmopt.certificate.tolerances import (
    BALANCED,
    COLLAPSED,
    DOT_ROUNDING,
    FAINT_BALANCED,
    FAINT_PENALTY,
)
from tsvmopt.language import Term
from tsvmopt.language.operators import Picks, stack
from tsvmopt.language.subset import Index, Matrix, dense, scale_rows, select
from tsvmopt.losses import Vector
from tsvmopt.losses.base import per_unit_weight
from tsvmopt.rewrites.whitening import Whitening

_SLIGHT = 1e-8
_MANY = 50
_NOISE = 1e-14
_DENSE_LIMIT = 1 << 24

Absorbers = dict[Term, tuple[Picks, Index]]


def repair(
    whitening: Whitening,
    multipliers: dict[Term, Vector],
    residuals: dict[Term, Vector],
    far_rows: bool,
) -> dict[Term, Vector] | None:
    """Feasible multipliers near the given ones, or `None` if none were found.

    They are projected onto their boxes and the equalities together. The multipliers of a penalty
    such as l1 are then set to cancel the gradient in its variables, and all are scaled down until
    those are within their bounds. With `far_rows` scaling is avoided, since it would enlarge the
    gap in proportion to their huge residuals.
    """
    y = {term: term.loss.clip(values, term.weight) for term, values in multipliers.items()}
    if not len(whitening.flat):
        return y
    free = np.zeros(whitening.size, dtype=bool)
    scalable = all(term.loss.slopes[0] <= 0 <= term.loss.slopes[1] for term in y)
    free[whitening.flat] = scalable and whitening.coupling is None
    absorbers = _absorbers(list(y), free)
    repaired, excess = _absorb(whitening, y, residuals, absorbers, BALANCED)
    if excess > 1 + _SLIGHT * (not far_rows):
        # Rounding alone can exceed a tiny penalty's bound, so balance its variables without it.
        free[slice(None) if far_rows else _faint(y, absorbers)] = False
        again, less = _absorb(whitening, y, residuals, _absorbers(list(y), free), FAINT_BALANCED)
        if again is not None and less < excess:
            return again
    return repaired


def _absorb(
    whitening: Whitening,
    multipliers: dict[Term, Vector],
    residuals: dict[Term, Vector],
    absorbers: Absorbers,
    rounding: float,
) -> tuple[dict[Term, Vector] | None, float]:
    """The balanced multipliers, and the factor by which they had to be scaled down."""
    unabsorbed = np.ones(whitening.size, dtype=bool)
    for picks, _ in absorbers.values():
        unabsorbed[picks.index] = False
    equalities = np.flatnonzero(unabsorbed[whitening.flat])
    y = _balanced(whitening, equalities, dict(multipliers), residuals, rounding)
    if y is None or not absorbers:
        return y, 1.0

    imbalance = sum(term.rows.adjoint(values) for term, values in y.items())
    for term, (picks, rows) in absorbers.items():
        y[term] = y[term].copy()
        y[term][rows] -= np.asarray(imbalance)[picks.index] / picks.factor
    excess = max(1.0, *(term.loss.gauge(y[term], term.weight) for term in absorbers))
    return {term: values / excess for term, values in y.items()}, excess


def _faint(y: dict[Term, Vector], absorbers: Absorbers) -> Index:
    """The variables whose penalty is negligible beside their column, as with timestamps."""
    gradient_sizes = sum(
        np.sqrt(term.rows.column_squares()) * np.linalg.norm(values) for term, values in y.items()
    )
    faint = []
    for term, (picks, rows) in absorbers.items():
        bound = np.abs(picks.factor) * select(term.weight, rows)
        faint.append(picks.index[bound < FAINT_PENALTY * np.asarray(gradient_sizes)[picks.index]])
    return np.concatenate(faint)


def _absorbers(terms: list[Term], free: np.ndarray) -> Absorbers:
    """For each two-sided penalty, its rows that are the first to pick a `free` variable."""
    absorbers, free = {}, free.copy()
    for term in terms:
        (low, high), loss = term.loss.slopes, term.loss
        two_sided = low < 0 < high and (loss.separable or not loss.constrains)
        if isinstance(term.rows, Picks) and two_sided and not term.is_quadratic:
            usable = np.flatnonzero(free[term.rows.index] & (term.rows.factor * term.weight != 0))
            rows = usable[np.unique(term.rows.index[usable], return_index=True)[1]]
            if rows.size:
                absorbers[term] = term.rows.take(rows), rows
                free[term.rows.index[rows]] = False
    return absorbers


def _balanced(
    whitening: Whitening,
    which: Index,
    y: dict[Term, Vector],
    residuals: dict[Term, Vector],
    rounding: float,
) -> dict[Term, Vector] | None:
    """Multipliers that balance on these flat variables.

    Those of a norm or a cone have no box, and move only if moving the others is not enough: first
    in any direction, and then along the boundary of their set, to which the residual is normal.
    Where a term has many cones, the multipliers of each may also be scaled down.
    """
    if not which.size:
        return y
    K = {term: whitening.flat_rows(term.rows, which) for term in y}
    limits = [
        np.broadcast_arrays(values, *t.loss.bounds(t.weight), t.weight * t.loss.mobility(r))
        for t, values, r in ((t, y[t], residuals[t]) for t in y)
    ]
    rays = {t: each for t in y if (each := t.loss.rays(y[t])) is not None}
    shrinking = [each @ K[t] for t, each in rays.items()]
    for each in rays.values():
        squares = (each * each).sum(axis=1)
        limits.append(
            np.broadcast_arrays(0.0, -1.0, 0.0, per_unit_weight(np.ones(len(squares)), squares))
        )
    blocks = [t for t in y if not t.loss.separable and len(t) * len(which) <= _DENSE_LIMIT]
    for moving, on_boundary in [([], False), *[(blocks, False), (blocks, True)] * bool(blocks)]:
        steps = [_without(dense(K[t]), residuals[t] * on_boundary) for t in moving]
        free = [np.outer([0, -np.inf, np.inf, t.weight], np.ones(len(t))) for t in moving]
        values, lower, upper, mobility = np.hstack([*limits, *free])
        rows = stack([*K.values(), *shrinking, *steps])
        found = balance(rows, np.zeros(len(which)), values, lower, upper, mobility, rounding)
        if found is None:
            continue
        lengths = [*map(len, y), *(each.shape[0] for each in shrinking), *map(len, moving)]
        parts = iter(np.split(found, np.cumsum(lengths)[:-1]))
        moved = {term: next(parts) for term in y}
        for term, each in rays.items():
            moved[term] = moved[term] + next(parts) @ each
        for term in moving:
            moved[term] = moved[term] + _without(next(parts), residuals[term] * on_boundary)
        outside = (np.linalg.norm(t.loss.clip(moved[t], t.weight) - moved[t]) for t in moving)
        if all(
            by <= DOT_ROUNDING * np.linalg.norm(y[t]) for t, by in zip(moving, outside, strict=True)
        ):
            return moved
    return None


def _without(x: Vector, direction: Vector) -> Vector:
    """`x`, or each of its columns, less its component along the direction."""
    return x - np.multiply.outer(direction, direction @ x) / (direction @ direction or 1.0)


def balance(
    K: Matrix,
    offset: Vector,
    y: Vector,
    lower: Vector,
    upper: Vector,
    mobility: Vector,
    rounding: float = BALANCED,
) -> Vector | None:
    """A point of the box near `y` with `K'y + offset = 0` to rounding, if one can be found.

    A point far smaller than `y` is balanced only to the rounding of `y`, so it is balanced again.
    If it shrinks as much again, it is only rounding error, and zero is returned if it is feasible.
    """
    for _ in range(2):
        found = _project(K, offset, y, lower, upper, mobility, rounding)
        least = COLLAPSED * np.abs(y).max(initial=0.0)
        if found is None or np.abs(found).max(initial=0.0) >= least:
            return found
        y = found
    has_zero = not offset.any() and np.all((lower <= 0) & (upper >= 0))
    return (
        np.zeros(len(y)) if has_zero else _project(K, offset, y, lower, upper, mobility, rounding)
    )


def _project(
    K: Matrix,
    offset: Vector,
    y: Vector,
    lower: Vector,
    upper: Vector,
    mobility: Vector,
    rounding: float,
) -> Vector | None:
    magnitudes, start, accepted = abs(K), np.abs(y), None
    for _ in range(50):
        imbalance = y @ K + offset
        size = (start + np.abs(y)) @ magnitudes + np.abs(offset)
        if np.all(np.abs(imbalance) <= rounding * size):
            if accepted is not None or np.all(np.abs(imbalance) <= DOT_ROUNDING * size):
                return y
            accepted = y
        # A column whose multipliers are all rounding error balances only if they are exactly zero.
        noise = (np.abs(y) <= _NOISE * np.abs(y).max()) & (lower <= 0) & (upper >= 0)
        lost = (np.abs(imbalance) > rounding * size) & (~noise @ magnitudes == 0) & (offset == 0)
        if (pinned := magnitudes @ lost > 0).any():
            y, mobility = np.where(pinned, 0.0, y), np.where(pinned, 0.0, mobility)
            continue
        # Moving a multiplier off its bound enlarges the gap, so try the others first.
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
        if len(imbalance) > _MANY and (system != 0).sum(axis=0).max() <= 1:  # a slack for each row
            squares = (system * system).sum(axis=1)
            step[rows] = -root * (per_unit_weight(imbalance, squares) @ system)
        elif sparse.issparse(system) and system.shape[0] * system.shape[1] > _DENSE_LIMIT:
            step[rows] = -root * lsmr(system, imbalance, atol=1e-14, btol=1e-14)[0]
        else:
            step[rows] = -root * np.linalg.lstsq(dense(system), imbalance, rcond=1e-13)[0]
    return step
