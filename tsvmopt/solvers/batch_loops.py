"""The loops of batch SMO, which minimises `a'Qa / 2 - p.a` in a box, given `slope = p - Qa`.

A search for the best coordinate takes the greatest of integer keys that end with the position,
which vectorises where an argmax of floats does not. Array expressions are avoided, as they are slow
to compile.
"""

from typing import Any

import numpy as np

from tsvmopt.language.subset import Index
from tsvmopt.losses import Vector
from tsvmopt.runtime.jit import compiled

_POSITIONS = 1 << 11
_ROWS = (1 << 28) - 1
_FLAT = 1e-12  # as a share of the diagonal: the curvature given to a pair of equal rows


@compiled
def _ordered_bits(bits: Any) -> int:
    return bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)


@compiled
def _ordered(value: float) -> int:
    """An integer that sorts as the value does."""
    return _ordered_bits(np.float64(value).view(np.int64))


@compiled
def _key(value: float, position: int) -> int:
    return (_ordered(value) & -_POSITIONS) | position


@compiled
def _value(ordered: int) -> float:
    return np.int64(_ordered_bits(ordered)).view(np.float64)


@compiled
def survey(
    a: Vector,
    slope: Vector,
    target: Vector,
    lower: Vector,
    upper: Vector,
    softness: Vector,
    free_intercept: bool,
) -> tuple[float, float, float, float, float, int]:
    """The fields of a `Survey`."""
    highest, lowest, largest = _ordered(-np.inf), _ordered(np.inf), 0
    n_free, total, objective = 0, 0.0, 0.0
    for k in range(len(a)):
        rises, falls = a[k] < upper[k], a[k] > lower[k]
        highest = max(highest, _ordered(slope[k] if rises else -np.inf))
        lowest = min(lowest, _ordered(slope[k] if falls else np.inf))
        largest = max(largest, _ordered(abs(a[k])))
        n_free += rises & falls
        total += slope[k] if rises & falls else 0.0
        objective += a[k] * (target[k] + slope[k])
    top, bottom, largest_coefficient = _value(highest), _value(lowest), _value(largest)
    if not free_intercept:
        b, top = 0.0, max(top, -bottom, 0.0)
        bottom = -top
    elif n_free:
        b = total / n_free
    elif np.isfinite(top - bottom):  # any value between is optimal, and LIBSVM takes the middle
        b = (top + bottom) / 2
    else:
        b = top if np.isfinite(top) else bottom if np.isfinite(bottom) else 0.0
    gap, n_active = 0.0, 0
    for k in range(len(a)):
        descent, up, down = slope[k] - b, upper[k] - a[k], a[k] - lower[k]
        step, descent = up if descent > 0 else down, abs(descent)
        step = descent / softness[k] if softness[k] * step > descent else step
        # A constraint's multiplier has no bound, so the largest coefficient stands in for one.
        step = step if step < np.inf else descent + largest_coefficient
        gap += step * (descent - softness[k] * step / 2)
        n_active += ((up > 0) & (slope[k] >= bottom)) | ((down > 0) & (slope[k] <= top))
    return b, gap, objective / 2, top, bottom, n_active


@compiled
def worst_violators(
    a: Vector, slope: Vector, lower: Vector, upper: Vector, kept: Index, count: int
) -> Index:
    """`kept`, and from each of `count` interleaved groups the best to raise and to lower."""
    count -= 1 - count % 2  # odd, so that alternating classes share every group
    taken, no_key = np.zeros(len(a), np.bool_), _ordered(-np.inf) | _ROWS
    batch, size = np.empty(len(kept) + 2 * count, np.intp), len(kept)
    for k in range(size):
        batch[k], taken[kept[k]] = kept[k], True
    best = np.full((2, count), no_key)
    rising, falling = best[0], best[1]
    for start in range(0, len(a), count):
        end = min(start + count, len(a))
        own, slopes, skip = a[start:end], slope[start:end], taken[start:end]
        low, high = lower[start:end], upper[start:end]
        for k in range(end - start):
            rise = slopes[k] if (own[k] < high[k]) & ~skip[k] else -np.inf
            fall = -slopes[k] if (own[k] > low[k]) & ~skip[k] else -np.inf
            rising[k] = max(rising[k], (_ordered(rise) & ~_ROWS) | (start + k))
            falling[k] = max(falling[k], (_ordered(fall) & ~_ROWS) | (start + k))
    for k in range(2 * count):
        key = best[k % 2, k // 2]
        if key != no_key and not taken[key & _ROWS]:
            batch[size], taken[key & _ROWS] = key & _ROWS, True
            size += 1
    return batch[:size]


@compiled
def _diagonal(Q: Vector) -> tuple[Vector, float]:
    """With the least curvature that a step may assume."""
    diagonal, flat = np.empty(len(Q)), 1e-300
    for k in range(len(Q)):
        diagonal[k], flat = Q[k, k], max(flat, _FLAT * Q[k, k])
    return diagonal, flat


@compiled
def solve_by_pairs(
    Q: Vector, slope: Vector, a: Vector, lower: Vector, upper: Vector, enough: float, limit: int
) -> int:
    """Keep `sum a`, choosing pairs by second-order gain until none violates by over `enough`."""
    size, (diagonal, flat) = len(a), _diagonal(Q)
    # Added to a slope, these hide the coordinates that cannot rise, or cannot fall.
    no_rise, no_fall = np.empty(size), np.empty(size)
    for k in range(size):
        no_rise[k] = 0.0 if a[k] < upper[k] else -np.inf
        no_fall[k] = 0.0 if a[k] > lower[k] else np.inf
    i, j, step = 0, 0, 0.0
    for count in range(limit):
        best, of_i, of_j = _key(-np.inf, 0), Q[i], Q[j]
        for k in range(size):
            slope[k] -= step * (of_i[k] - of_j[k])
            best = max(best, _key(slope[k] + no_rise[k], k))
        i = best & (_POSITIONS - 1)
        top, own, of_i = slope[i] + no_rise[i], diagonal[i], Q[i]
        best, violators = 0, 0
        for k in range(size):
            rise = top - (slope[k] + no_fall[k])
            violators += rise > enough
            rise = rise if rise > 0 else 0.0
            bend = own + diagonal[k] - 2 * of_i[k]
            best = max(best, _key(rise * rise / (bend if bend > flat else flat), k))
        j = best & (_POSITIONS - 1)
        if not violators or best < _POSITIONS:
            return count
        to_upper, to_lower = upper[i] - a[i], a[j] - lower[j]
        step = (top - slope[j]) / max(own + diagonal[j] - 2 * of_i[j], flat)
        step = min(step, to_upper, to_lower)
        a[i] = upper[i] if step == to_upper else min(a[i] + step, upper[i])
        a[j] = lower[j] if step == to_lower else max(a[j] - step, lower[j])
        for k in (i, j):
            no_rise[k] = 0.0 if a[k] < upper[k] else -np.inf
            no_fall[k] = 0.0 if a[k] > lower[k] else np.inf
    for k in range(size):
        slope[k] -= step * (Q[i, k] - Q[j, k])
    return limit


@compiled
def solve_by_singles(
    Q: Vector, slope: Vector, a: Vector, lower: Vector, upper: Vector, enough: float, limit: int
) -> int:
    """Move the coordinate that gains most, until none violates by over `enough`."""
    size, (inverse, flat) = len(a), _diagonal(Q)
    for k in range(size):
        inverse[k] = 1 / max(inverse[k], flat)
    i, step = 0, 0.0
    for count in range(limit):
        best, violators, of_i = 0, 0, Q[i]
        for k in range(size):
            slope[k] -= step * of_i[k]
            movable = (a[k] < upper[k]) if slope[k] > 0 else (a[k] > lower[k])
            size_of_slope = abs(slope[k]) if movable else 0.0
            violators += size_of_slope > enough
            best = max(best, _key(size_of_slope * size_of_slope * inverse[k], k))
        i = best & (_POSITIONS - 1)
        if not violators or best < _POSITIONS:
            return count
        moved = min(max(a[i] + slope[i] * inverse[i], lower[i]), upper[i])
        step, a[i] = moved - a[i], moved
    for k in range(size):
        slope[k] -= step * Q[i, k]
    return limit
