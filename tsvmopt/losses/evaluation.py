"""A sympy formula in one variable as a NumPy function that keeps its digits.

Values are carried as `m exp(k)`, so that no exponential overflows on the way to a moderate result.
Near a zero at the origin, where terms cancel, the Taylor series takes over.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any

import mpmath
import numpy as np
import sympy
from sympy.functions.elementary.hyperbolic import HyperbolicFunction

from tsvmopt.losses.base import Vector
from tsvmopt.losses.smooth import Formula

Wide = tuple[Any, Any]
"""`(m, k)` for `m exp(k)`"""

_MODERATE = 40.0  # a product of a dozen such exponentials is still finite
_SERIES_TERMS = 14
_SERIES_RADII = 2.0 ** -np.arange(1, 40)


def numeric(expression: Any, r: Any) -> Formula:
    wide = _compile(expression, r)

    def function(x: Vector) -> Vector:
        with np.errstate(all="ignore"):
            return _narrow(wide(x)) + np.zeros(np.shape(x))

    return function


def with_series(function: Formula, expression: Any, r: Any, side: int) -> Formula:
    """`function`, mended on one `side` of zero (or on both, for 0) if it loses digits there."""
    exact = sympy.lambdify(r, expression, "mpmath")
    sides = (side,) if side else (-1, 1)
    with mpmath.workdps(80):
        near = [each * 1e-7 for each in sides]
        if np.allclose(
            function(np.array(near)), [float(exact(mpmath.mpf(x))) for x in near], 1e-13, 0
        ):
            return function
        found = mpmath.taylor(exact, 0, _SERIES_TERMS, direction=side)
        series = np.array([float(mpmath.re(c)) for c in reversed(found)])

        def holds_at(x: float) -> bool:
            wanted = exact(mpmath.mpf(x))
            return bool(abs(np.polyval(series, x) - wanted) <= 1e-14 * abs(wanted))

        radius = next((x for x in _SERIES_RADII if all(holds_at(s * x) for s in sides)), 0.0)

    def mended(x: Vector) -> Vector:
        values, small = np.array(function(x)), np.abs(x) < radius
        values[small] = np.polyval(series, np.asarray(x)[small])
        return values

    return mended


def _narrow(x: Wide) -> Any:
    m, k = x
    if not np.any(k):
        return m
    return np.where(k == 0, m, np.sign(m) * np.exp(k + np.log(np.abs(m))))


def _compile(expression: Any, r: Any) -> Callable[[Vector], Wide]:
    if expression == r:
        return lambda x: (x, 0.0)
    if not expression.has(r):
        constant = np.float64(expression)
        return lambda x: (constant, 0.0)
    if isinstance(expression, HyperbolicFunction):
        return _compile(expression.rewrite(sympy.exp), r)
    if isinstance(expression, sympy.Pow) and expression.exp.has(r):
        exponent = _compile(expression.exp * sympy.log(expression.base), r)
        return lambda x: _exp(exponent(x))
    if isinstance(expression, sympy.log):
        constant, rest = expression.args[0].as_coeff_Add()
        if constant == 1:
            excess = _compile(rest, r)
            return lambda x: _log1p(excess(x))
    operation = _OPERATIONS.get(expression.func) or _ordinary(expression)
    operands = [_compile(each, r) for each in expression.args]
    return lambda x: operation(*(each(x) for each in operands))


def _ordinary(call: Any) -> Callable[..., Wide]:
    symbols = [sympy.Dummy() for _ in call.args]
    function = sympy.lambdify(symbols, call.func(*symbols), "scipy")
    return lambda *operands: (function(*map(_narrow, operands)), 0.0)


def _add(*operands: Wide) -> Wide:
    if not any(np.any(k) for _, k in operands):
        return sum(m for m, _ in operands), 0.0
    shifts = [np.where(m == 0, -np.inf, k) for m, k in operands]
    top = reduce(np.maximum, shifts)
    top = np.where(top == -np.inf, 0.0, top)
    return sum(m * np.exp(k - top) for (m, _), k in zip(operands, shifts, strict=True)), top


def _multiply(*operands: Wide) -> Wide:
    return reduce(np.multiply, (m for m, _ in operands)), sum(k for _, k in operands)


def _power(base: Wide, exponent: Wide) -> Wide:
    return base[0] ** exponent[0], base[1] * exponent[0]


def _exp(exponent: Wide) -> Wide:
    x = np.clip(_narrow(exponent), -1e300, 1e300)
    extreme = np.abs(x) > _MODERATE
    k = np.where(extreme, x, 0.0) if extreme.any() else 0.0
    return np.exp(x - k), k


def _log(x: Wide) -> Wide:
    return np.log(x[0]) + x[1], 0.0


def _log1p(x: Wide) -> Wide:
    if not np.any(x[1]):
        return np.log1p(x[0]), 0.0
    return np.where(x[1] > 0, _log(_add((1.0, 0.0), x))[0], np.log1p(_narrow(x))), 0.0


_OPERATIONS: dict[Any, Callable[..., Wide]] = {
    sympy.Add: _add,
    sympy.Mul: _multiply,
    sympy.Pow: _power,
    sympy.exp: _exp,
    sympy.log: _log,
}
