"""An active-set method for a sequence of box QPs `a'(Q + diag(softness))a / 2 - p.a` with one `Q`.

The coefficients inside their bounds are the members. `R'R` is their block of the Hessian; it is
updated as they enter and leave, and kept from one problem to the next.
"""

import numpy as np

from tsvmopt.language.subset import Index
from tsvmopt.losses import Vector
from tsvmopt.runtime.jit import allocation_free, compiled

_LEAST_PIVOT = 1e-13  # of the diagonal; a dependent member takes a long step, and hits a bound
_ROUNDING = 1e-15
_BALANCED = 1e-14
_MOST_ROUNDS = 300


@allocation_free
def _subtract(x: Vector, factor: float, row: Vector) -> None:
    for k in range(len(x)):
        x[k] -= factor * row[k]


@allocation_free
def _solve_transposed(R: Vector, x: Vector) -> None:
    for k in range(len(x)):
        x[k] /= R[k, k]
        _subtract(x[k + 1 :], x[k], R[k, k + 1 : len(x)])


@allocation_free
def _solve(R: Vector, x: Vector) -> None:
    for k in range(len(x) - 1, -1, -1):
        row, known, total = R[k, k + 1 : len(x)], x[k + 1 :], 0.0
        for j in range(len(known)):
            total += row[j] * known[j]
        x[k] = (x[k] - total) / R[k, k]


@compiled
def _admit(R: Vector, members: Index, count: int, row: Vector, diagonal: float) -> None:
    """Add a column to `R` for the coefficient with this `row` of `Q`."""
    column, pivot = np.empty(count), diagonal
    for k in range(count):
        column[k] = row[members[k]]
    _solve_transposed(R, column)
    for k in range(count):
        R[k, count] = column[k]
        pivot -= column[k] * column[k]
    R[count, count] = np.sqrt(max(pivot, _LEAST_PIVOT * diagonal, 1e-300))


@allocation_free
def _expel(R: Vector, members: Index, count: int, position: int) -> None:
    """Delete a column of `R`, and restore the triangle by rotations."""
    for k in range(position + 1):
        row = R[k, position:count]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    for k in range(position, count - 1):
        members[k] = members[k + 1]
        above, below = R[k, k : count - 1], R[k + 1, k:count]
        radius = np.sqrt(above[0] * above[0] + below[1] * below[1])
        cos, sin = above[0] / radius, below[1] / radius
        for j in range(len(above)):
            x, y = above[j], below[j + 1]
            above[j], below[j] = cos * x + sin * y, cos * y - sin * x


@compiled
def _newton(R: Vector, members: Index, slope: Vector, a: Vector, box: Vector) -> int:
    """Minimise over the members, expelling each that meets a bound. Returns how many are left."""
    count, step = len(slope), np.empty(len(slope))
    while count:
        for k in range(count):
            step[k] = slope[k]
        _solve_transposed(R, step[:count])
        _solve(R, step[:count])
        length, blocking = 1.0, -1
        for k in range(count):
            room = box[int(step[k] > 0), members[k]] - a[members[k]]
            if abs(room) < length * abs(step[k]):
                length, blocking = room / step[k], k
        for k in range(count):
            i = members[k]
            a[i] = min(max(a[i] + length * step[k], box[0, i]), box[1, i])
        if blocking < 0:
            break
        a[members[blocking]] = box[int(step[blocking] > 0), members[blocking]]
        _expel(R, members, count, blocking)
        count -= 1
        for k in range(count):
            slope[k] = (1 - length) * slope[k + (k >= blocking)]
    return count


@compiled
def _minimise(
    Q: Vector,
    p: Vector,
    box: Vector,
    soft: Vector,
    a: Vector,
    R: Vector,
    members: Index,
    count: int,
) -> int:
    """Alternate a pass of coordinate descent on the others with a Newton step on the members."""
    size, worst_before = len(Q), np.inf
    slope, applied, lengths = p.copy(), np.zeros(size), np.empty(size)
    is_member = np.zeros(size, np.bool_)
    for i in range(size):
        lengths[i] = np.sqrt(Q[i, i])
    for number in range(_MOST_ROUNDS):
        reach, worst, moved = 0.0, 0.0, number == 0
        for i in range(size):
            if a[i] != applied[i]:
                _subtract(slope, a[i] - applied[i], Q[i])
            applied[i], is_member[i] = a[i], False
            reach += lengths[i] * abs(a[i])
        for i in members[:count]:
            noise = _ROUNDING * (abs(p[i]) + lengths[i] * reach)
            is_member[i], worst = True, max(worst, abs(slope[i] - soft[i] * a[i]) / noise)
        for i in range(size):
            if is_member[i]:
                continue
            own, diagonal = slope[i] - soft[i] * a[i], Q[i, i] + soft[i]
            # In the first round, the members have not yet answered the change of problem.
            if number and abs(own) > _ROUNDING * (abs(p[i]) + lengths[i] * reach):
                a[i] = min(max(a[i] + own / diagonal, box[0, i]), box[1, i])
                if a[i] != applied[i]:
                    _subtract(slope, a[i] - applied[i], Q[i])
                    applied[i], moved = a[i], True
            if box[0, i] < a[i] < box[1, i]:
                _admit(R, members, count, Q[i], diagonal)
                members[count], moved = i, True
                count += 1
        if not moved and (worst <= 1 or worst > worst_before / 2):
            break
        worst_before = np.inf if moved else worst
        left = np.empty(count)
        for k in range(count):
            left[k] = slope[members[k]] - soft[members[k]] * a[members[k]]
        count = _newton(R, members, left, a, box)
    return count


@compiled
def solve_path(
    Q: Vector, p: Vector, boxes: Vector, softness: Vector, E: Vector, b: Vector, found: Vector
) -> None:
    """Each row of `p`, `boxes`, `softness` and `b` is a problem; a box is two rows of bounds.

    The first row of `found` is the start, and each answer is written to the next. The equalities
    `E a + b = 0` are met by the method of multipliers, for which `Q` must include `E'E`; their
    multipliers are written over `b`.
    """
    size, count = len(Q), int(np.intp(0))  # a literal would compile its callees twice
    R, members, prices = np.empty((size, size)), np.empty(size, np.intp), np.zeros(len(E))
    for index in range(len(p)):
        a, box, before = found[index + 1], boxes[index], max(index - 1, 0)
        for i in range(size):
            a[i] = min(max(found[index, i], box[0, i]), box[1, i])
            for side in range(2):  # a coefficient on a bound moves with it
                if found[index, i] == boxes[before, side, i] and np.isfinite(box[side, i]):
                    a[i] = box[side, i]
            if softness[index, i] != softness[before, i]:
                count = 0
        for _ in range(_MOST_ROUNDS):
            shifted, balanced = p[index].copy(), True
            for k in range(len(E)):
                _subtract(shifted, b[index, k] - prices[k], E[k])
            count = _minimise(Q, shifted, box, softness[index], a, R, members, count)
            for k in range(len(E)):
                excess, whole = b[index, k], abs(b[index, k])
                for i in range(size):
                    excess, whole = excess + E[k, i] * a[i], whole + abs(E[k, i] * a[i])
                prices[k] -= excess
                balanced &= abs(excess) <= _BALANCED * whole
            if balanced:
                break
        for k in range(len(E)):
            b[index, k] = prices[k]
