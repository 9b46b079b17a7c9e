"""What the rest of the package asks of a loss."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import inf
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tsvmopt.losses.conic import ConicModel, Expression
from tsvmopt.losses.table import BoxSplit

Mask: TypeAlias = NDArray[np.bool_]
Vector: TypeAlias = NDArray[np.float64]
Weight: TypeAlias = float | Vector
"""One number for a whole block of rows, or one for each row."""


class Majorant(NamedTuple):
    """`factors * loss(r + shift) + levels`: convex, above another loss, and touching it."""

    loss: Loss
    factors: Vector
    levels: Vector
    shift: float = 0.0
    smooth: Mask | bool = False
    """The rows at which the other loss has a slope, and this has the same."""


class Loss(ABC):
    """A function of a block of residuals `r`, with multipliers `y` in `weight * dL(r)`.

    Code outside this package asks a loss these questions, and never which class it is.
    """

    kind: str
    """For messages, after "the term is"."""
    convex: bool = True
    constrains: bool = False
    """Whether the loss is infinite anywhere."""
    separable: bool = False
    """Whether it is summed row by row, so that its multipliers lie in a box."""
    kinked: bool = True
    """Whether the slope jumps anywhere, as it does at the edge of a constraint."""
    conic: bool = False
    """Whether it has a conic form, `add_to`."""
    by_formula: bool = False
    """Whether it is known only by formulas for its value and its continuous slope."""
    majorised: bool = False
    """Whether it has a `majorant` in place of a split into convex minus convex."""
    jumps: bool = False
    """Whether it is the step at zero."""
    degree: int | None = None
    """The `k` with `L(t r) = t^k L(r)` for `t > 0`, if a finite convex loss has one."""
    level: float = 0.0
    """The constant that `total` leaves out, for each unit of weight."""
    slopes: tuple[float, float] = (-inf, inf)
    """The least and the greatest slope. Of a loss that is not separable, only the signs count."""
    base_slope: float = 0.0
    """The slope of a convex table that belongs to none of its box pieces."""
    curvature: float | None = None
    """The second derivative, if one polynomial gives the loss everywhere."""
    curvatures: tuple[float, float] = (0.0, inf)
    """The least and the greatest second derivative, off the kinks."""

    piecewise: bool = False
    """Whether it is piecewise linear-quadratic. The next five describe such a loss."""
    polyhedral: bool = False
    """Whether every piece is linear."""
    knots: Sequence[float] = ()
    pieces: Sequence[Sequence[float]] = ()
    knot_slopes: Sequence[tuple[float, float]] = ()
    domain: tuple[float, float] = (-inf, inf)

    @abstractmethod
    def __call__(self, r: Weight) -> Vector:
        """The value at each `r` if the loss is separable, and else that of the block."""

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

    def above_level(self, r: Vector) -> Vector:
        """A convex table's `L(r) - level`, for each `r` in the domain."""
        raise self._lacks("above_level")

    def fenchel_gaps(self, r: Vector, slope: Vector) -> Vector:
        """A convex table's `L(r) + L*(slope) - slope r`, for each `r`."""
        raise self._lacks("fenchel_gaps")

    def violation(self, r: Vector) -> Vector:
        """`r` less its nearest point in the domain."""
        return np.zeros_like(r)

    def gauge(self, y: Vector, weight: Weight) -> float:
        """The least `t` such that `y / t` needs no clipping. Zero must be inside that set."""
        raise self._lacks("gauge")

    def bounds(self, weight: Weight) -> tuple[Weight, Weight]:
        """The multipliers' box, if the loss is separable."""
        return -inf, inf

    def mobility(self, r: Vector) -> Weight:
        """How cheaply each multiplier can move, by itself, away from the slope at `r`."""
        return 0.0

    def rays(self, y: Vector) -> Any:
        """For many cones in one loss: a sparse row for each, holding its share of `y`."""
        return None

    def pooled(self, sizes: Vector) -> Vector:
        """For each row, the length of the `sizes` of the rows that are judged together with it."""
        return sizes if self.separable else np.full(len(sizes), np.linalg.norm(sizes))

    def at_kink(self, r: Vector, near: Weight) -> Mask:
        """The rows that are within `near` of a kink."""
        return np.zeros(len(r), dtype=bool)

    def majorant(self, r: Vector, typical: float, summed: float) -> Majorant:
        """That at `r`, given the size of a `typical` residual and of what is `summed` in one.

        `summed` is zero if the rows only pick variables, which rounds nothing.
        """
        raise self._lacks("majorant")

    def excess(self, r: Vector) -> float:
        """By how much a constraint that is not convex fails. `subgradient` is a slope of this."""
        raise self._lacks("excess")

    def piece_index(self, r: Vector, side: Literal["left", "right"] = "right") -> np.ndarray:
        """The piece of a table that each `r` is on. At a knot, it is the one on that `side`."""
        raise self._lacks("pieces")

    def curvature_at(self, r: Vector) -> Vector:
        raise self._lacks("second derivative")

    def prox(self, x: Vector, step: Weight = 1.0) -> Vector:
        """`argmin over r of step L(r) + |r - x|^2 / 2`"""
        raise self._lacks("prox in closed form")

    def conjugate(self) -> Loss:
        """`L*(s) = max over r of s r - L(r)`. That of a norm or a cone is zero where it `clip`s."""
        raise self._lacks("table for its conjugate")

    def cone(self) -> Loss:
        """Of a norm: the constraint that `r[0]` is at least its value at `r[1:]`."""
        raise self._lacks("cone")

    def rescaled(self, width: float, height: float) -> Loss:
        """`height L(r / width)`, of a separable loss. A negative width mirrors it."""
        raise self._lacks("rescaled form")

    def add_to(self, model: ConicModel, r: Expression, size: int, weight: Weight) -> None:
        """Write the conic form of `total(r, weight)`, for `size` rows, into the model."""
        raise self._lacks("conic form")

    @property
    def split(self) -> BoxSplit:
        """The hinge and Huber pieces of a convex table."""
        raise self._lacks("box pieces")

    @property
    def parts(self) -> tuple[Loss, ...]:
        """Losses that sum to this one: a formula with kinks is a table and a smooth remainder."""
        return (self,)

    @property
    def infimum(self) -> float:
        """The least value. For a formula, the least that a survey of every scale finds."""
        return 0.0

    def _lacks(self, what: str) -> ValueError:
        return ValueError(f"the loss is {self.kind}, and has no {what}")


class SeparableLoss(Loss):
    separable = True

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
