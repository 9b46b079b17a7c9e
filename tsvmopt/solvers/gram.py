"""Solve a small kernel problem under a ridge in its dual, on the Gram matrix of the kernel's rows.

Each round solves for the step from the last point, with exact slopes. So the factor may be in
single precision for as long as the rounds converge fast.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import inf

import numpy as np

from tsvmopt.language import Problem
from tsvmopt.losses import Vector
from tsvmopt.rewrites.elimination import Elimination
from tsvmopt.rewrites.gram_dual import GramDual, gram_dual
from tsvmopt.solvers.base import Solver
from tsvmopt.solvers.batches import newton_steps
from tsvmopt.solvers.settings import Settings
from tsvmopt.solvers.solution import Answer

_AIM = 1e-3  # as a share of tol
_SINGLE_UP_TO = 1e6  # stiffness
_SLOW = 0.25  # the share of the gap that a round leaves
_BOX_LIMITS = {np.float32: (1e-4, 3), np.float64: (1e-7, 12)}
"""The share of its first violation to which a round solves the box, and the most attempts."""


@dataclass(frozen=True)
class Gram(Solver):
    """`max_iter` counts rounds."""

    name = "gram"
    warm_starts = True

    def refusal(self, problem: Problem) -> str | None:
        return None if gram_dual(problem) else "it is no small kernel problem under a ridge"

    def is_matrix_free(self, problem: Problem) -> bool:
        """It takes the kernel as it is bound, and stores it."""
        return gram_dual(problem) is not None

    def run(self, problem: Problem, settings: Settings) -> Answer:
        gram = gram_dual(problem)
        assert gram is not None
        rounds, dual = _Rounds(gram, settings), gram.dual
        aim, limit = _AIM * settings.tol, settings.max_iter or inf
        for precision in list(_BOX_LIMITS)[not gram.stiffness() < _SINGLE_UP_TO :]:
            before, first = inf, rounds.count
            while aim < rounds.gap <= _SLOW * before and rounds.count < limit:
                if (factor := gram.eliminated(problem, precision)) is None:
                    break
                # The gap at a start says little about how far off that is.
                before = rounds.gap if rounds.count > first else inf
                rounds.step(factor, *_BOX_LIMITS[precision])
            if rounds.gap <= 100 * aim:
                break
        u = np.empty(problem.size)
        u[dual.form.planes[0]], u[dual.form.others] = rounds.w, dual.bias * rounds.a.sum()
        limited = rounds.count >= limit and rounds.gap > aim
        claimed = "converged" if rounds.gap <= settings.tol else "stalled"
        claimed = "iteration limit" if limited else claimed
        return Answer(u, dual.multipliers(rounds.a), rounds.count, limited, claimed)


class _Rounds:
    def __init__(self, gram: GramDual, settings: Settings) -> None:
        self.gram, self.count = gram, 0
        self.a = gram.dual.forward(settings.multipliers)
        self.w = gram.w(self.a)
        self._measure()

    def _measure(self) -> None:
        from tsvmopt.solvers.batch_loops import survey

        self.slope = self.gram.slopes(self.a, self.w)
        _, gap, objective, *_ = survey(self.a, self.slope, *self.gram.dual.boxes[1:], False)
        self.gap = gap and gap / max(abs(objective), gap)

    def step(self, factor: Elimination, gain: float, attempts: int) -> None:
        unbounded, boxed, boxes = self.gram.unbounded, self.gram.boxed, self.gram.dual.boxes
        t, slope = factor.reduce(self.slope[unbounded], self.slope[boxed])
        a = self.a[boxed]
        _solve_box(factor.Q, slope, a, boxes.lower[boxed], boxes.upper[boxed], gain, attempts)
        step = np.zeros(len(self.a))
        step[boxed] = a - self.a[boxed]
        step[unbounded] = factor.restore(t, step[boxed])
        self.count += 1
        if np.isfinite(step).all():
            self.a += step
            self.a[boxed] = a
            self.w += self.gram.w(step)  # all of `a` would bring new rounding into every round
            self._measure()


def _solve_box(
    Q: Vector, slope: Vector, a: Vector, lower: Vector, upper: Vector, gain: float, attempts: int
) -> None:
    """In place: single coordinates find the free coefficients, and Newton steps settle those."""
    from tsvmopt.solvers.batch_loops import solve_by_singles

    movable = np.where(slope > 0, a < upper, a > lower)
    enough = gain * np.abs(slope[movable]).max(initial=0.0)
    for _ in range(attempts if enough > 0 else 0):
        if not solve_by_singles(Q, slope, a, lower, upper, enough, len(a)):
            return
        newton_steps(Q, slope, a, lower, upper, keep_sum=False)
