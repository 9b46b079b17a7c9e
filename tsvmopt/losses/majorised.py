"""Losses with an infinite slope or a jump, which are not convex minus convex.

Each has a convex majorant of its own at any residuals, and the local solvers descend by those.
"""

from math import inf

import numpy as np

from tsvmopt.losses import catalogue
from tsvmopt.losses.base import Loss, Majorant, SeparableLoss, Vector, Weight, weighted_sum
from tsvmopt.losses.fixed import HINGE, NON_POSITIVE
from tsvmopt.losses.plq import PLQ

# All are shares of a typical residual.
_NEAR = 1e-7  # about how near to a kink an outside solver lands
_MARGIN = 1e-10  # more than our solvers overstep a constraint by
_ROUNDING = 1e-13


class _Majorised(SeparableLoss):
    convex, majorised = False, True

    def total(self, r: Vector, weight: Weight) -> float:
        return weighted_sum(self(r), weight)

    def fenchel_gap(self, r: Vector, y: Vector, weight: Weight) -> float:
        return inf


class Power(_Majorised):
    """`|r|^p`, with `0 < p < 1`."""

    kind = "a power below 1"
    surrogate = PLQ(*catalogue.absolute())

    def __init__(self, p: float) -> None:
        self.p = p

    def __repr__(self) -> str:
        return f"|r|^{self.p:g}"

    def __call__(self, r: Weight) -> Vector:
        return np.abs(np.asarray(r, dtype=float)) ** self.p

    def subgradient(self, r: Vector) -> Vector:
        return self.p * np.divide(self(r), r, out=np.zeros_like(r), where=r != 0)

    def majorant(self, r: Vector, typical: float, summed: float) -> Majorant:
        """Reweighted l1. Every slope is a subgradient at zero, so a large finite one will do."""
        at_zero = np.abs(r) <= _ROUNDING * summed
        slopes = self.subgradient(np.where(at_zero, _NEAR * typical, np.abs(r)))
        return Majorant(self.surrogate, slopes, self(r) - slopes * np.abs(r), smooth=~at_zero)


class Step(_Majorised):
    """1 where `r > 0`, and else 0."""

    kind = "a step"
    jumps = True
    slopes = (0.0, inf)
    surrogate = HINGE

    def __repr__(self) -> str:
        return "[r > 0]"

    def __call__(self, r: Weight) -> Vector:
        return (np.asarray(r) > 0).astype(float)

    def subgradient(self, r: Vector) -> Vector:
        return np.zeros_like(r)

    def rescaled(self, width: float, height: float) -> Loss:
        """A step has no width, so it becomes a ramp of this one."""
        return PLQ(*catalogue.ramp(1)).rescaled(width, height)

    def majorant(self, r: Vector, typical: float, summed: float) -> Majorant:
        """A row that is counted is free, and any other must stay at or below zero.

        It is held a margin below, since the least rounding above would count it.
        """
        margin = _MARGIN * typical + _ROUNDING * summed if summed else 0.0
        counted = (r > _NEAR * typical + margin).astype(float)
        return Majorant(NON_POSITIVE, 1 - counted, counted, shift=margin)
