"""Losses with a continuous slope, given by formulas."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tsvmopt.losses.base import SeparableLoss, Vector, Weight, per_unit_weight, weighted_sum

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
