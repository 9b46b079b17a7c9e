"""What the rest of the package asks of a loss."""

from abc import ABC, abstractmethod
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Vector: TypeAlias = NDArray[np.float64]
Weight: TypeAlias = float | Vector
"""One number for a whole block of rows, or one for each row."""


class Loss(ABC):
    """A function of a block of residuals `r`, with multipliers `y` in `weight * dL(r)`."""

    convex: bool = True
    constrains: bool = False
    """Whether the loss is infinite anywhere."""
    level: float = 0.0
    """The constant that `total` leaves out, for each unit of weight."""

    @abstractmethod
    def total(self, r: Vector, weight: Weight) -> float:
        """`sum weight (L(r) - level)` at the point of the domain nearest to `r`."""

    @abstractmethod
    def subgradient(self, r: Vector) -> Vector:
        """An element of `dL(r)`."""

    @abstractmethod
    def clip(self, y: Vector, weight: Weight) -> Vector:
        """The nearest multipliers at which the conjugate is finite."""

    @abstractmethod
    def fenchel_gap(self, r: Vector, y: Vector, weight: Weight) -> float:
        """`sum weight (L(r) + L*(y / weight)) - y.r`, or a bound above it, for clipped `y`."""

    def violation(self, r: Vector) -> Vector:
        """`r` less its nearest point in the domain."""
        return np.zeros_like(r)

    def gauge(self, y: Vector, weight: Weight) -> float:
        """The least `t` such that `y / t` needs no clipping. Zero must be inside that set."""
        raise NotImplementedError


class SeparableLoss(Loss):
    """A loss that is summed row by row, so that its multipliers lie in a box."""

    slopes: tuple[float, float]
    """The least and the greatest slope."""

    @abstractmethod
    def __call__(self, r: Weight) -> Vector:
        """The value at each `r`."""

    def bounds(self, weight: Weight) -> tuple[Weight, Weight]:
        low, high = self.slopes
        return scale_bound(low, weight), scale_bound(high, weight)

    def clip(self, y: Vector, weight: Weight) -> Vector:
        low, high = self.bounds(weight)
        return np.minimum(np.maximum(y, low), high)

    def gauge(self, y: Vector, weight: Weight) -> float:
        slope = per_unit_weight(y, weight)
        return float(max(slope.min() / self.slopes[0], slope.max() / self.slopes[1]))

    def mobility(self, r: Vector) -> Weight:
        """How cheaply each multiplier can move away from the slope at `r`."""
        return 1.0


def weighted_sum(values: Vector, weight: Weight) -> float:
    if isinstance(weight, np.ndarray):
        return float(weight @ values)
    return weight * float(values.sum())


def scale_bound(bound: float, weight: Weight) -> Weight:
    """`bound * weight`, where a row of no weight has a zero multiplier whatever the bound."""
    if abs(bound) < np.inf:
        return bound * weight
    if isinstance(weight, np.ndarray):
        return np.where(weight > 0, bound, 0.0)
    return bound if weight > 0 else 0.0


def per_unit_weight(y: Vector, weight: Weight) -> Vector:
    """`y / weight`, and zero on rows of no weight."""
    if isinstance(weight, np.ndarray):
        return np.divide(y, weight, out=np.zeros_like(y), where=weight > 0)
    return y / weight if weight > 0 else np.zeros_like(y)
