"""The tables of the named losses. Their arguments may be numbers or symbols."""

from math import inf
from typing import Any

from tsvmopt.losses.table import Table

ZERO = (0, 0, 0)


def linear() -> Table:
    """`r`"""
    return Table([], [(0, 1, 0)])


def square() -> Table:
    """`r^2`"""
    return Table([], [(1, 0, 0)])


def pinball(tau: Any) -> Table:
    """`max(r, -tau r)`"""
    return Table([0], [(0, -tau, 0), (0, 1, 0)])


def hinge() -> Table:
    """`max(r, 0)`"""
    return pinball(0)


def absolute() -> Table:
    """`|r|`"""
    return pinball(1)


def insensitive(epsilon: Any) -> Table:
    """`max(|r| - epsilon, 0)`"""
    return Table([-epsilon, epsilon], [(0, -1, -epsilon), ZERO, (0, 1, -epsilon)])


def huber(delta: Any) -> Table:
    """`r^2 / (2 delta)` up to `|r| = delta`, then `|r| - delta / 2`"""
    drop = -delta / 2
    return Table([-delta, delta], [(0, -1, drop), (1 / (2 * delta), 0, 0), (0, 1, drop)])


def h_epsilon(epsilon: Any, delta: Any) -> Table:
    """`huber(max(|r| - epsilon, 0), delta)`"""
    a, b, c = 1 / (2 * delta), epsilon / delta, epsilon**2 / (2 * delta)
    drop = -epsilon - delta / 2
    return Table(
        [-epsilon - delta, -epsilon, epsilon, epsilon + delta],
        [(0, -1, drop), (a, b, c), ZERO, (a, -b, c), (0, 1, drop)],
    )


def non_positive() -> Table:
    """The indicator of `r <= 0`"""
    return Table([], [ZERO], (-inf, 0))


def zero() -> Table:
    """The indicator of `r = 0`"""
    return Table([], [ZERO], (0, 0))


def ramp(height: Any) -> Table:
    """`min(max(r, 0), height)`"""
    return Table([0, height], [ZERO, (0, 1, 0), (0, 0, height)])
