"""From a sympy formula in one variable to a loss: its pieces, its kinks and its curvature.

The ranges of the slope and the curvature are found numerically, from 1e-9 to 1e9 on both sides
of zero, of each knot, and of each root of a polynomial in the formula.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import exp, inf
from typing import Any, NamedTuple

import numpy as np
import sympy
from scipy.optimize import brentq, minimize_scalar
from sympy.core.function import AppliedUndef
from sympy.core.relational import Relational

from tsvmopt.losses.base import Loss, Vector
from tsvmopt.losses.evaluation import numeric, with_series
from tsvmopt.losses.majorised import Power
from tsvmopt.losses.plq import PLQ
from tsvmopt.losses.smooth import Formula, Mixed, Smooth, survey_points

SWITCHES = (sympy.Piecewise, sympy.Max, sympy.Min, sympy.Abs, sympy.sign, sympy.Heaviside)
_JUMP = 1e-9
_ROUNDING = 1e-12
_STEEPEST_BEND = 1e12


class _Piece(NamedTuple):
    start: float
    end: float
    expression: Any


def analyse(expression: Any, r: Any) -> Loss:
    """A `PLQ` if every piece is at most quadratic, `Mixed` if there are kinks, else `Smooth`."""
    exact = {each: sympy.Rational(repr(float(each))) for each in expression.atoms(sympy.Float)}
    expression = expression.xreplace(exact)
    if expression.has(sympy.nan, sympy.zoo, sympy.oo, -sympy.oo, sympy.I):
        raise ValueError(f"the formula is {expression}, which is not a finite real number")
    for unknown in expression.atoms(AppliedUndef):
        raise ValueError(f"the function {unknown.func} has no definition")
    base, power = expression.as_base_exp()
    if base == sympy.Abs(r) and power.is_number and 0 < power < 1:
        return Power(float(power))
    pieces = list(_pieces(_Piece(-inf, inf, expression), r))
    knots = [piece.start for piece in pieces[1:]]
    if all(_is_quadratic(piece.expression, r) for piece in pieces):
        polynomials = (sympy.Poly(piece.expression, r) for piece in pieces)
        return PLQ(knots, [[float(each.nth(k)) for k in (2, 1, 0)] for each in polynomials])

    values, slopes, bends = (
        [_derivative(piece, r, order) for piece in pieces] for order in range(3)
    )
    sums = (each for piece in pieces for each in piece.expression.atoms(sympy.Add))
    centres = [x for each in sums if each.is_polynomial(r) for x in _roots(each, r)]
    points = survey_points([*knots, *centres])
    for piece, value, slope in zip(pieces, values, slopes, strict=True):
        _check_finite(piece, value, slope, points, r)
    for knot, jump in zip(knots, _jumps(knots, values), strict=True):
        if jump:
            raise ValueError(f"the loss is discontinuous at {knot:g}, where it jumps by {jump:g}")

    value, slope, bend = (_joined(knots, each) for each in (values, slopes, bends))
    jumps = _jumps(knots, slopes)
    rises, drops = np.cumsum([0.0, *jumps]), np.cumsum([0.0, *np.multiply(jumps, knots)])
    kinks = PLQ(knots, [(0, b, -c) for b, c in zip(rises, drops, strict=True)])

    def remainder_slope(x: Vector) -> Vector:
        return slope(x) - rises[np.searchsorted(knots, x, "right")]

    def curvature(x: Vector) -> Vector:
        return np.nan_to_num(bend(x), nan=0.0, posinf=_STEEPEST_BEND, neginf=-_STEEPEST_BEND)

    noise = _joined(knots, [_rounding(piece.expression.diff(r, 2), r) for piece in pieces])
    curvatures = _range(bend, points, noise(points))
    if curvatures == (-inf, inf):
        raise ValueError(
            "the curvature has no bound above or below, so the loss is not convex minus convex in "
            "any way that can be found; round off its sharpest bends"
        )
    level = _range(value, points)[0]
    level = level if level > -inf else float(value(np.zeros(1))[0])
    if not kinks.knots:
        return Smooth(value, slope, curvature, _range(slope, points), curvatures, level)
    remainder = Smooth(
        lambda x: value(x) - kinks(x),
        remainder_slope,
        curvature,
        _range(remainder_slope, points),
        curvatures,
        level,
    )
    return Mixed(value, kinks, remainder, level)


def _is_quadratic(expression: Any, r: Any) -> bool:
    return bool(expression.is_polynomial(r) and sympy.degree(expression, r) <= 2)


def _pieces(piece: _Piece, r: Any) -> Iterator[_Piece]:
    """Cut at the innermost `Max`, `Abs` or the like, until each piece is a plain formula."""
    start, end, expression = piece
    for switch in sympy.postorder_traversal(expression):
        if isinstance(switch, SWITCHES) and switch.has(r):
            break
    else:
        yield piece
        return
    cuts = {x for decider in deciders(switch) for x in _roots(decider, r) if start < x < end}
    for low, high in pairwise([start, *sorted(cuts), end]):
        branch = branch_at(switch, {r: sympy.Rational(point_inside(low, high))})
        yield from _pieces(_Piece(low, high, expression.xreplace({switch: branch})), r)


def deciders(switch: Any) -> list[Any]:
    """The expressions whose signs choose the branch."""
    if isinstance(switch, sympy.Piecewise):
        return [each.lhs - each.rhs for each in switch.atoms(Relational)]
    if isinstance(switch, sympy.Max | sympy.Min):
        return [a - b for i, a in enumerate(switch.args) for b in switch.args[:i]]
    return [switch.args[0]]


def branch_at(switch: Any, at: dict[Any, Any]) -> Any:
    if isinstance(switch, sympy.Piecewise):
        return next((value for value, holds in switch.args if holds.subs(at)), sympy.nan)
    if isinstance(switch, sympy.Max | sympy.Min):
        choose = max if isinstance(switch, sympy.Max) else min
        return choose(switch.args, key=lambda each: each.subs(at).evalf(30))
    if isinstance(switch, sympy.Abs):
        return switch.args[0] * (-1 if switch.args[0].subs(at) < 0 else 1)
    return switch.subs(at)


def point_inside(low: float, high: float) -> float:
    """A point of the interval, off its middle, where a symmetric formula may touch zero."""
    if low == -inf:
        low = min(high, 0.0) - 1 - abs(min(high, 0.0))
    high = high if high < inf else max(low, 0.0) + 1 + abs(low)
    return low + (high - low) / exp(1)


def _roots(expression: Any, r: Any) -> list[float]:
    if not expression.has(r):
        return []
    if expression.is_polynomial(r) and sympy.Poly(expression, r).domain.is_Numerical:
        return [float(root) for root in sympy.real_roots(expression, r)]
    function, points = numeric(expression, r), survey_points()
    signs = np.sign(function(points))
    points, signs = points[np.abs(signs) == 1], signs[np.abs(signs) == 1]
    found = []
    for i in np.flatnonzero(signs[:-1] != signs[1:]):
        low, high = points[i : i + 2]
        at_zero = low < 0 < high and expression.subs(r, 0) == 0
        found.append(0.0 if at_zero else brentq(function, low, high, xtol=1e-300, rtol=1e-15))
    return found


def _derivative(piece: _Piece, r: Any, order: int) -> Formula:
    expression = piece.expression.diff(r, order) if order else piece.expression
    # Over one denominator, the terms of a logistic's derivatives cancel exactly and not in floats.
    expression = sympy.factor_terms(sympy.together(expression)) if order else expression
    if expression.has(sympy.Derivative):
        raise ValueError(f"sympy cannot differentiate {piece.expression}")
    function = numeric(expression, r)
    if not piece.start <= 0 <= piece.end:
        return function
    side, at_zero = int(piece.start == 0) - int(piece.end == 0), expression.subs(r, 0)
    if at_zero is sympy.nan and side and order:  # as in the slope of |r|^1.5
        limit = float(sympy.limit(expression, r, 0, "+" if side > 0 else "-"))
        return lambda x: np.where(x == 0, limit, function(x))
    return with_series(function, expression, r, side) if at_zero == 0 else function


def _rounding(expression: Any, r: Any) -> Formula:
    """A bound on the error from adding up the expression's terms."""
    terms = [numeric(term, r) for term in sympy.Add.make_args(sympy.expand_mul(expression))]
    return lambda x: _ROUNDING * np.sum([np.abs(term(x)) for term in terms], axis=0)


def _check_finite(piece: _Piece, value: Formula, slope: Formula, points: Vector, r: Any) -> None:
    powers = [each.base for each in piece.expression.atoms(sympy.Pow) if each.exp.is_negative]
    risky = [*powers, *(each.args[0] for each in piece.expression.atoms(sympy.log))]
    bad = [x for each in risky for x in _roots(each, r) if piece.start <= x <= piece.end]
    points = points[(piece.start <= points) & (points <= piece.end)]
    bad += list(points[np.isnan(value(points))])
    if bad:
        raise ValueError(
            f"the formula is not a finite real number at r = {min(bad, key=abs):g}; a loss needs a "
            "value for every residual, so continue it with sympy.Piecewise"
        )
    ends = np.array([x for x in (piece.start, 0.0, piece.end) if x in points])
    for x in ends[~np.isfinite(slope(ends))]:
        raise ValueError(f"the slope is infinite at r = {x:g}; round it there, or use tv.power")


def _jumps(knots: Sequence[float], functions: Sequence[Formula]) -> list[float]:
    """By how much the functions differ at the knots between them, beyond rounding."""
    jumps = []
    for knot, (left, right) in zip(knots, pairwise(functions), strict=True):
        step = 1e-3 * abs(knot)
        before, after = left(np.array([knot, knot - step])), right(np.array([knot, knot + step]))
        jump = float(after[0] - before[0])
        jumps.append(jump if abs(jump) > _JUMP * np.abs([before, after]).max() else 0.0)
    return jumps


def _joined(knots: Sequence[float], functions: Sequence[Formula]) -> Formula:
    """Each function on its own piece. A knot belongs to the piece on its right."""

    def joined(x: Vector) -> Vector:
        x = np.asarray(x, dtype=float)
        values, index = np.empty(x.shape), np.searchsorted(knots, x, "right")
        for i, function in enumerate(functions):
            values[index == i] = function(x[index == i])
        return values

    return joined if knots else functions[0]


def _range(function: Formula, points: Vector, noise: Vector | float = 0.0) -> tuple[float, float]:
    """The least and the greatest value, infinite where the function is still growing far out."""
    with np.errstate(over="ignore", invalid="ignore"):
        values = np.nan_to_num(function(points), nan=0.0, posinf=inf, neginf=-inf)
        values = np.where(np.isfinite(values) & (np.abs(values) <= noise), 0.0, values)
        far, nearer = values[[0, -1]], function(points[[0, -1]] / 10)
        ends = []
        for sign in (-1, 1):
            index = int(np.argmax(sign * values))
            best = sign * values[index]
            if best and index in (0, len(points) - 1):
                end = int(index > 0)
                if not sign * (far[end] - nearer[end]) <= 1e-3 * abs(far[end]):
                    best = inf if best > 0 else 0.0
            elif best and best < inf:
                bounds = points[index - 1], points[index + 1]
                peak = minimize_scalar(
                    lambda x, sign=sign: -sign * float(function(np.array([x]))[0]),
                    bounds=bounds,
                    options={"xatol": 1e-7 * (bounds[1] - bounds[0])},
                )
                best = max(best, -peak.fun)
            ends.append(float(sign * best) + 0.0)
    return ends[0], ends[1]
