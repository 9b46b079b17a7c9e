"""The compiled loops of SMO and of the active-set finish.

They share one file because numba's cache does not notice a change to a callee in another. All
work on the dual of the standard form and keep `v` in step with `alpha`: `dv = -A' d(alpha)`.
The slope of the dual in `alpha[i]` is `A[i].v + c[i] - softness[i] alpha[i]`.

`rows` is `(data, indices, starts)`, as in CSR; with no indices, every row is dense.
`box` is `(c, lower, upper, softness, squared row lengths)`.
"""

from math import hypot, inf, sqrt

import numpy as np
from numpy.typing import NDArray

from tsvmopt.language.subset import Index, Matrix
from tsvmopt.losses import Vector
from tsvmopt.runtime.jit import allocation_free, compiled

Rows = tuple[Vector, NDArray[np.uint32], Index]
Box = tuple[Vector, Vector, Vector, Vector, Vector]

OUTSIDE, MEMBER, FROZEN = 0, 1, 2
_MOST_PASSES = 200
NOISE = 1e-13
"""A slope this small, relative to its row and to `v`, is rounding."""


def as_rows(A: Matrix) -> Rows:
    if isinstance(A, np.ndarray):
        starts = np.arange(A.shape[0] + 1) * A.shape[1]
        return np.ascontiguousarray(A).ravel(), np.zeros(0, np.uint32), starts
    A = A.tocsr()
    return A.data, A.indices.astype(np.uint32), A.indptr.astype(np.intp)


@allocation_free
def _dot(rows: Rows, i: int, v: Vector) -> float:
    data, indices, starts = rows
    row, total = data[starts[i] : starts[i + 1]], 0.0
    if indices.size:
        columns = indices[starts[i] : starts[i + 1]]
        for j in range(row.size):
            total += row[j] * v[columns[j]]
    else:
        for j in range(row.size):
            total += row[j] * v[j]
    return total


@allocation_free
def _add_row(rows: Rows, i: int, factor: float, v: Vector) -> None:
    data, indices, starts = rows
    row = data[starts[i] : starts[i + 1]]
    if indices.size:
        columns = indices[starts[i] : starts[i + 1]]
        for j in range(row.size):
            v[columns[j]] += factor * row[j]
    else:
        for j in range(row.size):
            v[j] += factor * row[j]


@allocation_free
def _row_product(rows: Rows, i: int, j: int, zeros: Vector) -> float:
    """`A[i].A[j]`, at a cost that does not grow with the width of sparse rows."""
    data, indices, starts = rows
    if not indices.size:
        return _dot(rows, j, data[starts[i] : starts[i + 1]])
    _add_row(rows, i, 1.0, zeros)
    product = _dot(rows, j, zeros)
    for position in range(starts[i], starts[i + 1]):
        zeros[indices[position]] = 0.0
    return product


@allocation_free
def _inner(x: Vector, y: Vector, n: int) -> float:
    total = 0.0
    for j in range(n):
        total += x[j] * y[j]
    return total


@allocation_free
def _shuffle(order: Index, n: int, seed: int) -> int:
    for position in range(n - 1, 0, -1):
        seed = (seed * 1103515245 + 12345) & 0x7FFFFFFF
        other = (seed * (position + 1)) >> 31
        order[position], order[other] = order[other], order[position]
    return seed


@compiled
def sweep_singles(
    rows: Rows,
    box: Box,
    alpha: Vector,
    v: Vector,
    active: Index,
    relaxation: float,
    shrinking: bool,
    max_visits: int,
    seed: int,
) -> int:
    """Maximise over one multiplier at a time, among `active`. Returns the rows visited."""
    c, lower, upper, softness, squares = box
    n_active, passes, visits, worst = active.size, 0, 0, inf
    while passes < _MOST_PASSES and visits < max_visits and worst > 0:
        seed = _shuffle(active, n_active, seed)
        margin = worst if shrinking else inf
        kept, worst = 0, 0.0
        for position in range(n_active):
            i = active[position]
            slope = _dot(rows, i, v) + c[i] - softness[i] * alpha[i]
            bound, curvature = upper[i] if slope > 0 else lower[i], squares[i] + softness[i]
            if alpha[i] == bound:
                if abs(slope) > margin:
                    continue
            elif curvature > 0:
                worst = max(worst, abs(slope))
                moved = min(max(alpha[i] + relaxation * slope / curvature, lower[i]), upper[i])
                _add_row(rows, i, alpha[i] - moved, v)
                alpha[i] = moved
            elif abs(bound) < inf:
                alpha[i] = bound
            active[position], active[kept] = active[kept], i
            kept += 1
        n_active, passes, visits = kept, passes + 1, visits + n_active
    return visits


@compiled
def sweep_pairs(
    rows: Rows,
    box: Box,
    alpha: Vector,
    v: Vector,
    active: Index,
    e: Vector,
    relaxation: float,
    shrinking: bool,
    max_visits: int,
) -> tuple[int, float]:
    """Maximise over pairs that keep `e.alpha` fixed. Returns the visits and the equality's price.

    A pass ranks the rows by their slope for each unit of `e alpha`, and pairs the best one that
    can rise with the worst one that can fall, then the next two, and so on.
    """
    c, _, _, softness, squares = box
    n_active, passes, visits, price = active.size, 0, 0, 0.0
    rates, zeros = np.empty(n_active), np.zeros(v.size)
    while passes < _MOST_PASSES and visits < max_visits:
        visits += n_active
        highest, lowest = -inf, inf
        for position in range(n_active):
            i = active[position]
            rates[position] = (_dot(rows, i, v) + c[i] - softness[i] * alpha[i]) / e[i]
            if _room(box, alpha, i, e[i]) > 0:
                highest = max(highest, rates[position])
            if _room(box, alpha, i, -e[i]) > 0:
                lowest = min(lowest, rates[position])
        if highest > -inf or lowest < inf:
            price = -lowest if highest == -inf else -highest
            price = -(highest + lowest) / 2 if highest > -inf and lowest < inf else price
        if highest <= lowest:
            break

        kept = 0
        for position in range(n_active):
            i, rate = active[position], rates[position]
            stuck_high = _room(box, alpha, i, e[i]) == 0 and rate > highest
            stuck_low = _room(box, alpha, i, -e[i]) == 0 and rate < lowest
            if not (shrinking and (stuck_high or stuck_low)):
                active[position], active[kept], rates[kept] = active[kept], i, rate
                kept += 1
        ranked = active[np.argsort(rates[:kept])]
        bottom, top = 0, kept - 1
        while bottom < top:
            i, j = ranked[top], ranked[bottom]
            rise, fall = _room(box, alpha, i, e[i]), _room(box, alpha, j, -e[j])
            if rise == 0 or fall == 0:
                top, bottom = top - (rise == 0), bottom + (fall == 0)
                continue
            slope = (_dot(rows, i, v) + c[i] - softness[i] * alpha[i]) / e[i]
            slope -= (_dot(rows, j, v) + c[j] - softness[j] * alpha[j]) / e[j]
            curvature = (squares[i] + softness[i]) / e[i] ** 2
            curvature += (squares[j] + softness[j]) / e[j] ** 2
            curvature -= 2 * _row_product(rows, i, j, zeros) / (e[i] * e[j])
            step = min(rise, fall, relaxation * slope / curvature if curvature > 0 else inf)
            if slope > 0 and step < inf:
                _move(box, alpha, i, step / e[i], step == rise)
                _move(box, alpha, j, -step / e[j], step == fall)
                _add_row(rows, i, -step / e[i], v)
                _add_row(rows, j, step / e[j], v)
            top, bottom = top - 1, bottom + 1
        n_active, passes = kept, passes + 1
    return visits, price


@allocation_free
def _room(box: Box, alpha: Vector, i: int, e: float) -> float:
    """How far `e alpha[i]` can rise."""
    return e * ((box[2][i] if e > 0 else box[1][i]) - alpha[i])


@allocation_free
def _move(box: Box, alpha: Vector, i: int, change: float, to_bound: bool) -> None:
    lower, upper = box[1][i], box[2][i]
    moved = min(max(alpha[i] + change, lower), upper)
    alpha[i] = (upper if change > 0 else lower) if to_bound else moved


@compiled
def _admit(
    rows: Rows, box: Box, L: Vector, members: Index, k: int, i: int, scratch: Vector
) -> float:
    """Write row `k` of the members' Cholesky factor for the row `i`. Returns its relative pivot."""
    scratch[:] = 0.0
    _add_row(rows, i, 1.0, scratch)
    for j in range(k):
        L[k, j] = (_dot(rows, members[j], scratch) - _inner(L[j], L[k], j)) / L[j, j]
    diagonal = box[3][i] + box[4][i]
    pivot = 1.0 - _inner(L[k], L[k], k) / diagonal
    # A dependent row gets a tiny pivot, so its step runs along the null space to a bound.
    L[k, k], members[k] = sqrt(max(pivot, 1e-15) * diagonal), i
    return pivot


@compiled
def _expel(L: Vector, members: Index, k: int, position: int) -> None:
    """Delete a member, and rotate the factor back into a triangle."""
    cosines, sines = np.empty(k), np.empty(k)
    for row in range(position, k - 1):
        members[row] = members[row + 1]
        for j in range(position):
            L[row, j] = L[row + 1, j]
        carry = L[row + 1, position]
        for j in range(position, row):
            following = L[row + 1, j + 1]
            L[row, j] = cosines[j] * carry + sines[j] * following
            carry = cosines[j] * following - sines[j] * carry
        L[row, row] = hypot(carry, L[row + 1, row + 1])
        cosines[row], sines[row] = carry / L[row, row], L[row + 1, row + 1] / L[row, row]


@compiled
def admit_independent(
    rows: Rows, box: Box, L: Vector, members: Index, k: int, state: Index, wanted: Index, n: int
) -> int:
    """Make members of those `wanted` rows that are clearly independent. Returns the count."""
    scratch = np.empty(n)
    for i in wanted:
        if k < members.size - 1 and _admit(rows, box, L, members, k, i, scratch) > 1e-11:
            state[i], k = MEMBER, k + 1
    return k


@compiled
def _step_on_face(
    rows: Rows, box: Box, alpha: Vector, v: Vector, L: Vector, members: Index, k: int
) -> tuple[int, float]:
    """Go to the members' joint maximum, or to the first bound on the way.

    Returns the position of the member that blocked, or -1, and the length of the step.
    """
    c, lower, upper, softness, _ = box
    step, change = np.empty(k), np.zeros(v.size)
    for j in range(k):
        i = members[j]
        slope = _dot(rows, i, v) + c[i] - softness[i] * alpha[i]
        step[j] = (slope - _inner(L[j], step, j)) / L[j, j]
    gain, curvature = _inner(step, step, k), 0.0
    for j in range(k - 1, -1, -1):
        solved = step[j] = step[j] / L[j, j]
        row = L[j]
        for column in range(j):
            step[column] -= row[column] * solved
        _add_row(rows, members[j], solved, change)
        curvature += softness[members[j]] * solved**2
    curvature += _inner(change, change, v.size)

    # The true curvature sets the length, so even a poor factor cannot lower the dual.
    length, blocker = gain / curvature if curvature > 0 else inf, -1
    for j in range(k):
        i = members[j]
        if step[j] != 0:
            room = ((upper[i] if step[j] > 0 else lower[i]) - alpha[i]) / step[j]
            if room < length:
                length, blocker = room, j
    if not length < inf:
        return -1, 0.0
    for j in range(k):
        _move(box, alpha, members[j], length * step[j] if j != blocker else step[j], j == blocker)
    for column in range(v.size):
        v[column] -= length * change[column]
    return blocker, length


@compiled
def pivot(
    rows: Rows,
    box: Box,
    alpha: Vector,
    v: Vector,
    L: Vector,
    members: Index,
    k: int,
    state: Index,
    candidates: Index,
    max_steps: int,
) -> tuple[int, int]:
    """Solve exactly over the members and the candidates. Returns the member count and steps."""
    c, lower, upper, softness, squares = box
    scratch, steps, entering = np.empty(v.size), 0, -1
    while steps < max_steps:
        while k:
            blocker, length = _step_on_face(rows, box, alpha, v, L, members, k)
            steps += 1
            if blocker < 0:
                break
            leaving = members[blocker]
            # One that cannot move at all would enter again for ever.
            state[leaving] = FROZEN if leaving == entering and length == 0 else OUTSIDE
            _expel(L, members, k, blocker)
            k -= 1

        entering, steepest, size = -1, 0.0, sqrt(_inner(v, v, v.size))
        for i in candidates:
            if state[i] == OUTSIDE:
                slope = _dot(rows, i, v) + c[i] - softness[i] * alpha[i]
                noise = NOISE * (sqrt(squares[i]) * size + abs(c[i]))
                if abs(slope) > noise and alpha[i] != (upper[i] if slope > 0 else lower[i]):
                    steepness = slope**2 / (squares[i] + softness[i])
                    if steepness > steepest:
                        entering, steepest = i, steepness
        if entering < 0 or k == members.size or steps >= max_steps:
            break
        _admit(rows, box, L, members, k, entering, scratch)
        state[entering], k = MEMBER, k + 1
    return k, steps
