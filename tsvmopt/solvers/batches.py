"""Descent on a kernel dual: solve a batch of the worst violators, and update all the slopes."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, cho_solve

from tsvmopt.language.kernel_matrix import KernelMatrix
from tsvmopt.language.subset import Index
from tsvmopt.losses import Vector
from tsvmopt.rewrites.kernel_dual import Boxes
from tsvmopt.runtime import memory
from tsvmopt.runtime.factorisations import cholesky

BATCH = 512
_BATCH_GAIN = 0.1  # a batch is solved to this share of its first violation
_STEPS_PER_COEFFICIENT = 8
_SHRUNK_GAIN = 0.01  # the shrunk coefficients are solved to this share of the gap
_NEWTON_STEPS = 100
_DAMPING = 1e-13
_DAMPING_IF_ROUNDED = 1e-7  # a user's kernel in single precision is slightly indefinite
_MOST_FREE = 5000  # coefficients in one factor, which is 200 MB
_LEAST_WAIT = 30  # batches before such a factor
_ACTIVE_SET_STEPS = 20  # only the first half may free a coefficient, so that they cannot cycle


@dataclass
class Effort:
    """The batches of one solve."""

    limit: int
    asked: int = 0
    next_factor: int = 0
    """No factor of all the free coefficients is tried before this many."""

    @property
    def exhausted(self) -> bool:
        return self.asked > self.limit

    def pays_for_factors(self, n_free: int) -> bool:
        """Whether the batches so far took about as long as the active-set steps would."""
        cost = _LEAST_WAIT + n_free / 40 + (n_free / 400) ** 3
        return BATCH < n_free <= _MOST_FREE and self.asked >= max(cost, self.next_factor)


class Survey(NamedTuple):
    """The gap and the objective are in units of the norm's weight."""

    intercept: float
    gap: float
    objective: float
    top: float
    """The greatest slope among coefficients that can rise."""
    bottom: float
    """The least among those that can fall."""
    n_active: int
    """How many coefficients could be in a violating pair."""


@dataclass(eq=False)
class Descent:
    kernel: KernelMatrix
    boxes: Boxes
    free_intercept: bool
    bias: float
    a: Vector
    slope: Vector
    """Minus the dual's gradient: the target, less the function's value and the softness."""
    single: bool
    """Whether slopes may be updated in single precision."""
    effort: Effort
    batch: Index = field(default_factory=lambda: np.zeros(0, dtype=np.intp))

    def __post_init__(self) -> None:
        self._rows, self._place = np.unique(self.boxes.row, return_inverse=True)

    def survey(self) -> Survey:
        from tsvmopt.solvers.batch_loops import survey

        return Survey(*survey(self.a, self.slope, *self.boxes[1:], self.free_intercept))

    def step(self, survey: Survey, goal: float) -> bool:
        """Lower the gap towards `goal`. `False` if nothing moved."""
        if not survey.n_active:
            return False
        if len(self.a) > max(BATCH, 2 * survey.n_active):
            rise = (self.a < self.boxes.upper) & (self.slope >= survey.bottom)
            fall = (self.a > self.boxes.lower) & (self.slope <= survey.top)
            goal = max(goal, _SHRUNK_GAIN * survey.gap)
            return self._solve_shrunk(np.flatnonzero(rise | fall), goal)
        self.effort.asked += 1
        if self.effort.exhausted:
            return False
        free = (self.boxes.lower < self.a) & (self.a < self.boxes.upper)
        if self.effort.pays_for_factors(int(np.count_nonzero(free))):
            solved, asked = self._solve_by_active_sets(free), self.effort.asked
            self.effort.next_factor = asked + _LEAST_WAIT if solved else 2 * asked
            if solved:
                return True
        self.batch = self._next_batch(survey.intercept)
        gain = _BATCH_GAIN if len(self.a) > BATCH else max(0.1 * goal / survey.gap, 1e-4)
        return self._solve_batch(min(gain, _BATCH_GAIN) * (survey.top - survey.bottom))

    def _solve_shrunk(self, active: Index, goal: float) -> bool:
        """Only these coefficients can be in a violating pair, so the others' slopes can wait."""
        boxes, a, slope = self.boxes.take(active), self.a[active], self.slope[active]
        part = replace(self, boxes=boxes, a=a, slope=slope, batch=self.batch[:0])
        survey = part.survey()
        while part.step(survey, goal) and (survey := part.survey()).gap > goal:
            pass
        return self._move(active, part.a, part.slope)

    def _next_batch(self, intercept: float) -> Index:
        """The free coefficients of the last batch stay, or the batches would undo each other."""
        from tsvmopt.solvers.batch_loops import worst_violators

        if len(self.a) <= BATCH:
            return np.arange(len(self.a))
        last, a, lower, upper = self.batch, self.a, self.boxes.lower, self.boxes.upper
        kept = last[(lower[last] < a[last]) & (a[last] < upper[last])][-BATCH // 2 :]
        descent = self.slope - intercept  # centred, since the search rounds each slope
        return worst_violators(a, descent, lower, upper, kept, (BATCH - len(kept)) // 2)

    def _solve_batch(self, enough: float) -> bool:
        from tsvmopt.solvers.batch_loops import solve_by_pairs, solve_by_singles

        batch = self.batch
        lower, upper = self.boxes.lower[batch], self.boxes.upper[batch]
        Q = self._hessian(batch, self.single and len(batch) < len(self.a))
        a, slope, limit = self.a[batch], self.slope[batch], _STEPS_PER_COEFFICIENT * len(batch)
        solve = solve_by_pairs if self.free_intercept else solve_by_singles
        enough = enough if self.free_intercept else enough / 2
        if solve(Q, slope, a, lower, upper, enough, limit) == limit:
            newton_steps(self._hessian(batch), slope, a, lower, upper, self.free_intercept)
        return self._move(batch, a, slope)

    def _solve_by_active_sets(self, free: np.ndarray) -> bool:
        """Primal-dual active-set steps, for when the free coefficients do not fit in a batch.

        Each step minimises over all of them, fixes those that leave the box, and frees the
        violators. That need not converge, so its point is kept only if it is feasible and better.
        """
        lower, upper = self.boxes.lower, self.boxes.upper
        a, slope, most_wrong = self.a.copy(), self.slope, len(self.a)
        for count in range(_ACTIVE_SET_STEPS):
            index = np.flatnonzero(free)
            if not 0 < len(index) <= _MOST_FREE or memory.shortage(8 * len(index) ** 2):
                return False
            Q = self._hessian(index)
            Q.flat[:: len(Q) + 1] += _DAMPING * Q.trace()
            R, failed = cholesky(Q.T)
            if failed:
                return False
            sides = np.column_stack([slope[index], np.ones(len(index))])
            step, per_intercept = cho_solve((R, False), sides, check_finite=False).T
            del Q, R
            excess = step.sum() + np.sum(a - self.a)
            intercept = excess / per_intercept.sum() if self.free_intercept else 0.0
            a[index] += step - intercept * per_intercept
            slope, outside = self._slopes_at(a), (a < lower) | (a > upper)
            violates = ~free & np.where(slope > intercept, a < upper, a > lower)
            violates &= 2 * count < _ACTIVE_SET_STEPS
            if (n_wrong := int((outside | violates).sum())) > most_wrong:  # it diverges
                return False
            if not n_wrong:
                gain = (a - self.a) @ (slope + self.slope - 2 * intercept)
                return bool(gain > 0) and self._move(np.arange(len(a)), a, slope)
            a, free = a.clip(lower, upper), (free & ~outside) | violates
            slope, most_wrong = self._slopes_at(a), n_wrong + len(index) // 50 + 5
        return False

    def _hessian(self, index: Index, single: bool = False) -> Vector:
        rows = self.boxes.row[index]
        Q = self.kernel.block(rows, rows, single)
        if self.bias:
            Q += self.bias
        Q.flat[:: len(rows) + 1] += self.boxes.softness[index]
        return Q

    def _slopes_at(self, a: Vector) -> Vector:
        change = a - self.a
        return self.slope - self._values(slice(None), change) - self.boxes.softness * change

    def _values(self, index: Index | slice, a: Vector, single: bool = False) -> Vector:
        """What these coefficients add to the function, on the row of every coefficient."""
        w = np.bincount(self.boxes.row[index], a, self.kernel.shape[0])
        rows = self._rows if len(self._rows) < len(w) else slice(None)
        return self.kernel.times(w, rows, single)[self._place] + self.bias * a.sum()

    def _move(self, index: Index, a: Vector, slope: Vector) -> bool:
        """Set some coefficients, whose own slopes are known."""
        change = a - self.a[index]
        if not (change.any() and np.isfinite(change).all()):
            return False
        if len(index) < len(self.a):
            self.slope -= self._values(index, change, self.single)
        self.a[index], self.slope[index] = a, slope
        return True


def newton_steps(
    Q: Vector, slope: Vector, a: Vector, lower: Vector, upper: Vector, keep_sum: bool
) -> None:
    """Minimise over the free coefficients, fixing each that meets a bound.

    SMO crawls where their block of the kernel is nearly singular, as it is for a large `c`.
    """
    free = np.flatnonzero((lower < a) & (a < upper))
    if len(free) <= keep_sum:
        return
    block, low, high = Q[np.ix_(free, free)], lower[free], upper[free]
    for damping in (_DAMPING, _DAMPING_IF_ROUNDED):
        factor, failed = cholesky(block + damping * block.trace() * np.eye(len(free)))
        if not failed:
            break
    else:
        return
    # One factor serves all the steps: each equality projects its own column out of the direction.
    point, descent, moving = a[free], slope[free], np.ones(len(free), dtype=bool)
    normals, normal = np.zeros((0, len(free))), np.ones(len(free)) if keep_sum else None
    for _ in range(min(_NEWTON_STEPS, len(free) - keep_sum)):
        if normal is not None:
            normal = _orthogonal(blas.dtrsv(factor, normal, trans=1), normals)
            normals = np.vstack([normals, normal / np.linalg.norm(normal)])
        direction = blas.dtrsv(factor, _orthogonal(blas.dtrsv(factor, descent, trans=1), normals))
        direction = moving * (direction - keep_sum * direction[moving].mean())
        gain, bend = descent @ direction, direction @ (change := block @ direction)
        if not gain > 0:
            break
        ends = np.where(direction > 0, high, low)
        room = np.full(len(free), np.inf)
        np.divide(ends - point, direction, out=room, where=direction != 0)
        first = int(room.argmin())
        length = min(gain / bend if bend > 0 else np.inf, room[first])
        if length == np.inf:
            break
        point, descent = np.clip(point + length * direction, low, high), descent - length * change
        if length < room[first]:
            break
        point[first], moving[first] = ends[first], False
        normal = np.eye(1, len(free), first)[0]
    slope -= (point - a[free]) @ Q[free]
    a[free] = point


def _orthogonal(x: Vector, normals: Vector) -> Vector:
    """Projected twice, since once leaves rounding error where `x` is nearly in their span."""
    x = x - (normals @ x) @ normals
    return x - (normals @ x) @ normals
