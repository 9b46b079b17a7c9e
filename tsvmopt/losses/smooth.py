"""Losses given by formulas."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tsvmopt.losses.base import Loss, SeparableLoss, Vector, Weight, per_unit_weight, weighted_sum
from tsvmopt.losses.plq import PLQ

Formula = Callable[[Vector], Vector]


@dataclass(eq=False)
class Smooth(SeparableLoss):
    """`L(r)` with its first two derivatives, and the ranges that they take."""

    value: Formula
    slope: Formula
    curvature: Formula
    slopes: tuple[float, float]
    curvatures: tuple[float, float]
    level: float = 0.0

    def __post_init__(self) -> None:
        self.convex = self.curvatures[0] >= 0

    def __call__(self, r: Weight) -> Vector:
        return self.value(np.asarray(r, dtype=float))

    def total(self, r: Vector, weight: Weight) -> float:
        return weighted_sum(self.value(r) - self.level, weight)

    def subgradient(self, r: Vector) -> Vector:
        return self.slope(r)

    def mobility(self, r: Vector) -> Weight:
        return np.maximum(self.curvature(r), 0.0)

    def fenchel_gap(self, r: Vector, y: Vector, weight: Weight) -> float:
        """By Fenchel's equality the gap is zero at the `t` where the slope is `y / weight`.

        At `r` it is then at most `|r - t| |L'(r) - L'(t)|`, so it is enough to step past `t`.
        """
        target = np.clip(per_unit_weight(y, weight), *self.slopes)
        miss = (target - self.slope(r)) * (np.asarray(weight) > 0)
        rounding = 4 * np.finfo(float).eps * np.abs(target)
        reach = 1e-9 * (1 + np.abs(r))
        short = np.flatnonzero(np.abs(miss) > rounding)
        for _ in range(80):
            toward = np.sign(miss[short])
            ahead = self.slope(r[short] + toward * reach[short])
            short = short[toward * (target[short] - ahead) > rounding[short]]
            if not short.size:
                return weighted_sum(reach * np.abs(miss), weight)
            reach[short] *= 2
        return np.inf


@dataclass(eq=False)
class Mixed(SeparableLoss):
    """A formula with kinks: `L = table + remainder`, where the remainder's slope is continuous."""

    value: Formula
    """The sum itself, in which the two parts have not had to cancel."""
    table: PLQ
    remainder: Smooth
    level: float = 0.0

    def __post_init__(self) -> None:
        self.convex = self.table.convex and self.remainder.convex
        low, high = np.add(self.table.slopes, self.remainder.slopes)
        self.slopes = (low, high)

    def __call__(self, r: Weight) -> Vector:
        return self.value(np.asarray(r, dtype=float))

    def total(self, r: Vector, weight: Weight) -> float:
        return weighted_sum(self.value(r) - self.level, weight)

    def subgradient(self, r: Vector) -> Vector:
        return self.table.subgradient(r) + self.remainder.slope(r)

    def fenchel_gap(self, r: Vector, y: Vector, weight: Weight) -> float:
        pull = weight * self.remainder.slope(r)
        share = self.table.clip(y - pull, weight)
        rest = self.remainder.fenchel_gap(r, y - share, weight)
        return self.table.fenchel_gap(r, share, weight) + rest


def parts(loss: Loss) -> tuple[Loss, ...]:
    """Losses that sum to this one, none of them `Mixed`."""
    return (loss.table, loss.remainder) if isinstance(loss, Mixed) else (loss,)


def survey_points(centres: Sequence[float] = ()) -> Vector:
    """Residuals at every scale from 1e-9 to 1e9, around zero and around each centre."""
    distances = np.logspace(-9, 9, 18 * 64 + 1)
    offsets = np.concatenate([-distances, [0.0], distances])
    return np.unique(np.add.outer([0.0, *centres], offsets))
