"""Newton's method on the primal, with an exact line search.

Losses with a continuous slope are minimised as they are. Kinks are smoothed by an augmented
Lagrangian, which is centred on the last multipliers and sharpened from round to round.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tsvmopt.losses import Vector
from tsvmopt.rewrites.standard_form import Iterate, StandardForm
from tsvmopt.solvers.form_run import Run
from tsvmopt.solvers.newton_system import solve_newton_system
from tsvmopt.solvers.settings import SAFETY, Settings

_DEFAULT_STEPS = 2000
_STEPS_PER_ROUND = 60
_SHARPENING = 0.2
_SHARPEST = 1e-9
_LEAST_DAMPING = 1e-13
_ROUNDS_WITHOUT_GAIN = 8


def minimise(form: StandardForm, start: Iterate, settings: Settings, finish: bool = True) -> Run:
    limit, target = settings.max_iter or _DEFAULT_STEPS, SAFETY * settings.tol
    if form.blocks or not finish:
        target *= SAFETY**2  # no exact finish follows, and Newton's last digits are cheap
    smoothing = _smoothing(form)
    best, least, current = start, np.inf, start
    steps, idle, sharpness, damping = 0, 0, 1.0, 1e-2
    while steps < limit and idle < _ROUNDS_WITHOUT_GAIN:
        added = np.maximum(sharpness * smoothing - form.softness, 0.0)
        lagrangian = _Lagrangian(form, current, added, damping)
        current, taken = lagrangian.minimise(min(_STEPS_PER_ROUND, limit - steps))
        steps += taken
        error = form.error(current)
        idle = idle + 1 if sharpness <= _SHARPEST and not error < 0.9 * least else 0
        if error <= least:
            best, least = current, error
        if error <= target:
            return Run(best, steps, claimed="converged", error=least)
        if taken < _STEPS_PER_ROUND:
            sharpness = max(sharpness * _SHARPENING, _SHARPEST)
            damping = max(damping * _SHARPENING**2, _LEAST_DAMPING)
    hit_limit = steps >= limit
    return Run(best, steps, hit_limit, "iteration limit" if hit_limit else "stalled")


def _smoothing(form: StandardForm) -> Vector:
    """The softness that each kink starts with: enough to spread it over a typical residual."""
    width = form.upper - form.lower
    typical = float(np.abs(form.c).mean()) or 1.0
    spread = np.divide(
        typical * np.sqrt(form.row_squares), width, out=np.zeros(len(width)), where=width > 0
    )
    smoothing = np.maximum(spread, form.row_squares)
    smoothing[smoothing == 0] = 1.0
    nearly_a_kink = (form.softness == 0) | (form.softness < 1e-4 * spread)
    return np.where(nearly_a_kink, smoothing, 0.0)


class _Lagrangian:
    """The objective with `added` softness about the centre's multipliers, and with a proximal
    term of weight `damping` that holds the flat variables near the centre's."""

    def __init__(self, form: StandardForm, centre: Iterate, added: Vector, damping: float) -> None:
        self.form, self.centre, self.added = form, centre, added
        self.stiffness = 1 / (form.softness + added)
        self.offset = form.c + added * centre.alpha
        self.diagonal = np.ones(len(form.q))
        self.diagonal[form.n_curved :] = damping
        self.linear = form.q.copy()
        self.linear[form.n_curved :] -= damping * centre.v[form.n_curved :]
        for block in form.blocks:
            self.offset[block.rows] = form.c[block.rows]

    def slopes(self, r: Vector) -> tuple[Vector, Vector]:
        """The first and second derivatives of each row's loss."""
        free = r * self.stiffness
        alpha = np.minimum(np.maximum(free, self.form.lower), self.form.upper)
        curvature = self.stiffness * (alpha == free)
        for loss, rows, weight in self.form.blocks:
            alpha[rows], curvature[rows] = (
                weight * loss.subgradient(r[rows]),
                weight * loss.mobility(r[rows]),
            )
        return alpha, curvature

    def minimise(self, max_steps: int) -> tuple[Iterate, int]:
        A, v = self.form.A, self.centre.v
        r = A @ v + self.offset
        alpha, curvature = self.slopes(r)
        for step in range(1, max_steps + 1):
            smooth_gradient = self.diagonal * v + self.linear
            gradient = smooth_gradient + alpha @ A
            direction = solve_newton_system(A, curvature, self.diagonal, -gradient)
            decrease = -float(gradient @ direction)
            if not 0 < decrease < np.inf:
                break
            change = A @ direction
            length = _find_root(self._along(r, change, direction, smooth_gradient), -decrease)
            v, r, before = v + length * direction, r + length * change, curvature
            alpha, curvature = self.slopes(r)

            same_piece = abs(length - 1) < 1e-6 and np.array_equal(before, curvature)
            progress = self.added @ (alpha - self.centre.alpha) ** 2
            negligible = 1e-24 * (self.diagonal @ v**2 + np.abs(alpha) @ np.abs(r))
            if same_piece or (step > 1 and decrease <= max(1e-3 * progress, negligible)):
                break
        return Iterate(v, alpha), step

    def _along(
        self, r: Vector, change: Vector, direction: Vector, smooth_gradient: Vector
    ) -> Callable[[float], tuple[float, float]]:
        start, second, squares = (
            smooth_gradient @ direction,
            self.diagonal @ direction**2,
            change**2,
        )

        def derivatives(t: float) -> tuple[float, float]:
            alpha, curvature = self.slopes(r + t * change)
            return float(start + t * second + alpha @ change), float(second + curvature @ squares)

        return derivatives


def _find_root(derivatives: Callable[[float], tuple[float, float]], at_zero: float) -> float:
    """The root of a rising function that is negative at zero, by Newton steps inside a bracket."""
    low, high, t, stride = 0.0, np.inf, 1.0, np.inf
    for _ in range(60):
        value, slope = derivatives(t)
        if abs(value) <= -1e-4 * at_zero:
            return t
        low, high = (t, high) if value < 0 else (low, t)
        guess = t - value / slope
        if not (low < guess < high and abs(guess - t) < stride / 2):
            guess = 2 * t if high == np.inf else (low + high) / 2 if low else high / 8
        if high - low <= 1e-12 * low:
            break
        t, stride = guess, abs(guess - t)
    return low
