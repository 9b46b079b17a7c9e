"""A definite quadratic plus an l1-like penalty, by an active-set method on its Hessian."""

import numpy as np
from scipy.linalg import lapack

from tsvmopt.losses import Vector

_MOST_FACES = 30
_TRIED_LENGTHS = 12


def solve_lasso(H: Vector, g: Vector, x: Vector, lower: Vector, upper: Vector) -> Vector:
    """Minimise `g.(z - x) + (z - x)'H(z - x) / 2 + sum max(lower z, upper z)`, starting at `x`.

    Each step descends, so the answer is of use even where it is cut short.
    """
    z, gradient, kinked = x.copy(), g.copy(), lower < upper
    for _ in range(_MOST_FACES):
        wish = (gradient < -upper) * 1.0 - (gradient > -lower)
        side = np.where(z != 0, np.sign(z), wish) * kinked
        step = _step_on_face(H, gradient + np.where(side > 0, upper, lower), z, side, kinked)
        crossing = np.flatnonzero(side * (z + step) < 0)
        if crossing.size:
            # Variables stop at zero. The best point is at one of the stops, or at the full step.
            stops = np.full(len(z), np.inf)
            stops[crossing] = -z[crossing] / step[crossing]
            lengths = np.append(np.sort(stops[crossing])[:: 1 + len(crossing) // _TRIED_LENGTHS], 1)
            moves = np.where(lengths[:, None] >= stops, -z, np.outer(lengths, step))
            pull = gradient + np.where(side > 0, upper, lower)
            step = moves[np.argmin(((moves @ H / 2 + pull) * moves).sum(axis=1))]
        z += step
        gradient += H @ step
        held = (z != 0) | ~kinked | ((lower <= -gradient) & (-gradient <= upper))
        if not step.any() or (not crossing.size and held.all()):
            break
    return z


def _step_on_face(H: Vector, pull: Vector, z: Vector, side: Vector, kinked: Vector) -> Vector:
    """Newton's step with the signs fixed. A zero that it would push the wrong way stays zero."""
    while True:
        face, step = np.flatnonzero((side != 0) | ~kinked), np.zeros(len(z))
        if face.size:
            _, solved, failed = lapack.dposv(H[face][:, face], pull[face])
            step[face] = 0.0 if failed else -solved
        backwards = (z == 0) & (side * step < 0)
        if not backwards.any():
            return step
        side[backwards] = 0.0
