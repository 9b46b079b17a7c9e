"""The calculus of piecewise linear-quadratic losses."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from math import inf, isfinite
from typing import Any, Literal

import numpy as np

from tsvmopt.losses.base import Mask, SeparableLoss, Vector, Weight, per_unit_weight, weighted_sum
from tsvmopt.losses.conic import ConicModel, Expression, add_piece
from tsvmopt.losses.table import BoxPiece, BoxSplit, LossTable, slope_at, split, value_at

# Both are relative to the monomials that meet at a knot, which is the size of their rounding.
_JUMP_TOLERANCE = 1e-9
_KINK_TOLERANCE = 1e-12
# On a long vector, a comparison with each of a few knots is faster than a binary search.
_LONG, _FEW_KNOTS = 1000, 16


class PLQ(SeparableLoss):
    """`L(r) = a r^2 + b r + c` between knots, continuous, and infinite outside `domain`."""

    kind = "piecewise linear-quadratic"
    piecewise = True

    def __init__(
        self,
        knots: Sequence[float],
        pieces: Sequence[Sequence[float]],
        domain: tuple[float, float] = (-inf, inf),
    ) -> None:
        self.table = _checked(LossTable(knots, pieces, domain))
        self.knots, self.pieces, self.domain = self.table
        self._columns: Any = np.array(self.pieces).T.copy()
        self.knot_slopes = list(map(_slopes_around, self.knots, self.pieces, self.pieces[1:]))
        self.constrains = self.domain != (-inf, inf)
        self.kinked = self.constrains or any(before != after for before, after in self.knot_slopes)
        bends = [2 * a for a, _, _ in self.pieces]
        self.curvatures, self.polyhedral = (min(bends), max(bends)), not any(bends)
        self.curvature = None if self.knots or self.constrains else bends[0]
        self.convex = self.conic = all(a >= 0 for a, _, _ in self.pieces) and all(
            before <= after for before, after in self.knot_slopes
        )
        ends = slope_at(self.pieces[0], -inf), slope_at(self.pieces[-1], inf)
        slopes = [*ends, *(slope for sides in self.knot_slopes for slope in sides)]
        self.slopes = (
            min(slopes) if self.domain[0] == -inf else -inf,
            max(slopes) if self.domain[1] == inf else inf,
        )
        self.level = self.split.level if self.convex else self._least_at_knots()
        self.base_slope = self.split.slope if self.convex else 0.0

    def __repr__(self) -> str:
        domain = f", domain={self.domain}" if self.constrains else ""
        return f"PLQ({list(self.knots)}, {list(self.pieces)}{domain})"

    @cached_property
    def split(self) -> BoxSplit:
        if not self.convex:
            raise ValueError("only a convex loss splits into hinge and Huber pieces")
        return split(self.table, knot_slopes=self.knot_slopes)

    @cached_property
    def degree(self) -> int | None:  # type: ignore[override]
        used = np.flatnonzero(np.any(self.pieces, axis=0)).tolist()
        plain = self.convex and not (self.constrains or any(self.knots))
        return 2 - used[0] if plain and used in ([0], [1]) else None

    @cached_property
    def infimum(self) -> float:
        outer = self.pieces[0], self.pieces[-1]
        for sign, (a, b, _), end in zip((-1, 1), outer, self.domain, strict=True):
            if not isfinite(end) and (a < 0 or (a == 0 and sign * b < 0)):
                return -inf
        return float(self(np.clip(self.turning_points(), *self.domain)).min())

    def turning_points(self) -> Vector:
        """Points that include a minimiser, if the loss has one."""
        return np.unique([0.0, *self.knots, *(-b / (2 * a) for a, b, _ in self.pieces if a > 0)])

    def __call__(self, r: Weight) -> Vector:
        r = np.asarray(r, dtype=float)
        outside = (r < self.domain[0]) | (r > self.domain[1])
        return np.where(outside, inf, value_at(self._columns.take(self.piece_index(r), axis=1), r))

    def subgradient(self, r: Vector) -> Vector:
        """The slope at `r`; at a kink, the value between its two slopes that is nearest zero."""
        if not self.knots:
            a, b, _ = self.pieces[0]
            return 2 * a * r + b
        index = self.piece_index(r)
        slopes = self._columns[1].take(index)
        if not self.polyhedral:
            slopes += 2 * self._columns[0].take(index) * r
        for knot, sides in zip(self.knots, self.knot_slopes, strict=True):
            slopes = np.where(r == knot, sorted((0.0, *sides))[1], slopes)
        return slopes

    def piece_index(self, r: Vector, side: Literal["left", "right"] = "right") -> np.ndarray:
        if np.size(r) < _LONG or len(self.knots) > _FEW_KNOTS:
            return np.searchsorted(self.knots, r, side)
        index = np.zeros(r.shape, dtype=np.int8)
        for knot in self.knots:
            index += r > knot if side == "left" else r >= knot
        return index.astype(np.intp)

    def curvature_at(self, r: Vector) -> Vector:
        return 2 * self._columns[0].take(self.piece_index(r, "left"))

    def at_kink(self, r: Vector, near: Weight) -> Mask:
        sides = zip(self.knots, self.knot_slopes, strict=True)
        kinks = [knot for knot, (before, after) in sides if before != after]
        return np.abs(np.subtract.outer(r, kinks)).min(axis=1, initial=inf) <= near

    def rescaled(self, width: float, height: float) -> PLQ:
        order = 1 if width > 0 else -1
        knots, ends = ([width * x for x in xs][::order] for xs in (self.knots, self.domain))
        pieces = np.array(self.pieces[::order]) * [height / width**2, height / width, height]
        return PLQ(knots, pieces.tolist(), (ends[0], ends[1]))

    def add_to(self, model: ConicModel, r: Expression, size: int, weight: Weight) -> None:
        weight = np.full(size, weight)
        if self.base_slope:
            model.add_cost(r, self.base_slope * weight)
        for piece in self.split.pieces:
            add_piece(model, piece, r - piece.knot, weight)

    def prox(self, x: Vector, step: Weight = 1.0) -> Vector:
        """A global minimiser, if the loss is not convex."""
        x = np.asarray(x, dtype=float)
        if self.convex:
            return self._convex_prox(x, step)
        best, least = x.copy(), np.full(x.shape, inf)
        for (start, end), piece in zip(self._intervals(), self.pieces, strict=True):
            bend = 1 + 2 * step * piece[0]
            if np.any(bend <= 0) and end - start == inf:
                raise ValueError("the step is too long for this loss: the prox is unbounded")
            vertex = np.clip((x - step * piece[1]) / np.where(bend > 0, bend, 1.0), start, end)
            for r in (vertex, *map(np.asarray, filter(isfinite, (start, end)))):
                cost = step * value_at(piece, r) + (r - x) ** 2 / 2
                best, least = np.where(cost < least, r, best), np.minimum(cost, least)
        return best

    def conjugate(self) -> PLQ:
        level, slope, boxes = self.split
        if not boxes:
            return PLQ([], [(0.0, 0.0, -level)], (slope, slope))
        pieces = []
        for knot, _, _, softness, origin in boxes:
            at_origin = origin * knot - level - slope * knot - float(self._excess(np.array(knot)))
            linear = knot - softness * origin
            constant = at_origin - origin * (linear + softness * origin / 2)
            pieces.append((softness / 2, linear, constant))
        ends = [box.origin + box.upper for box in boxes]
        return PLQ(ends[:-1], pieces, (boxes[0].origin + boxes[0].lower, ends[-1]))

    def total(self, r: Vector, weight: Weight) -> float:
        if self.constrains:
            r = np.clip(r, *self.domain)
        if not self.convex:
            return weighted_sum(self(r) - self.level, weight)
        if self.curvature and not (self.base_slope or self.split.pieces[0].knot):
            return self.curvature / 2 * float(np.vdot(weight * r, r))
        return weighted_sum(self.above_level(r), weight)

    def above_level(self, r: Vector) -> Vector:
        return self._excess(r) + self.base_slope * r if self.base_slope else self._excess(r)

    def violation(self, r: Vector) -> Vector:
        return r - np.clip(r, *self.domain)

    def fenchel_gap(self, r: Vector, y: Vector, weight: Weight) -> float:
        return weighted_sum(self.fenchel_gaps(r, per_unit_weight(y, weight)), weight)

    def fenchel_gaps(self, r: Vector, slope: Vector) -> Vector:
        gap = self._excess(np.clip(r, *self.domain) if self.constrains else r)
        for box in self.split.pieces:
            s = share(box, slope)
            gap = gap - s * (r - box.knot - box.softness / 2 * s if box.softness else r - box.knot)
        return gap

    def _excess(self, r: Vector) -> Vector:
        """The sum of the box pieces, for `r` in the domain."""
        values = [_box_value(box, r) for box in self.split.pieces]
        return sum(values[1:], values[0]) if values else np.zeros_like(r)

    def _convex_prox(self, x: Vector, step: Weight) -> Vector:
        # r + step L'(r) rises with r, so the answer is in the last piece whose start it passes.
        r = x
        for index, ((start, end), (a, b, _)) in enumerate(
            zip(self._intervals(), self.pieces, strict=True)
        ):
            vertex = (x - step * b) / (1 + 2 * step * a)
            inside = np.clip(vertex, start, end)
            r = np.where(vertex > start, inside, r) if index else inside
        return r

    def _intervals(self) -> list[tuple[float, float]]:
        return list(pairwise([self.domain[0], *self.knots, self.domain[1]]))

    def _least_at_knots(self) -> float:
        return float(self(np.array([np.clip(0.0, *self.domain), *self.knots])).min())


def share(box: BoxPiece, slope: Vector) -> Vector:
    """The part of the whole loss's `slope` that falls to one box piece."""
    return np.minimum(np.maximum(slope - box.origin if box.origin else slope, box.lower), box.upper)


def _box_value(box: BoxPiece, r: Vector) -> Vector:
    t = r - box.knot if box.knot else r
    if box.softness:
        s = t / box.softness
        if box.lower == -inf and box.upper == inf:
            return s * t / 2
        s = np.minimum(np.maximum(s, box.lower), box.upper)
        return s * (t - box.softness / 2 * s)
    # An infinite bound belongs to a constraint, which t satisfies.
    upper = box.upper if box.upper < inf else 0.0
    return np.maximum(
        t if upper == 1 else upper * t, box.lower * t if -inf < box.lower < 0 else 0.0
    )


def _slopes_around(
    knot: float, left: Sequence[float], right: Sequence[float]
) -> tuple[float, float]:
    before, after = slope_at(left, knot), slope_at(right, knot)
    size_left, size_right = (abs(2 * a * knot) + abs(b) for a, b, _ in (left, right))
    if abs(after - before) <= _KINK_TOLERANCE * (size_left + size_right):
        before = after = before if size_left <= size_right else after
    return before, after


def _checked(table: LossTable) -> LossTable:
    """The table in floats, without its pieces of no width, if it is a continuous function."""
    knots = [float(knot) for knot in table.knots]
    start, end = map(float, table.domain)
    check_shape(table)
    edges = [start, *knots, end]
    if not all(map(isfinite, knots)) or not all(a <= b for a, b in pairwise(edges)):
        raise ValueError(f"the knots {knots} must be finite and in rising order")

    # A piece of no width may hold anything: Huber's middle one divides by zero at delta = 0.
    kept = [i for i in range(len(table.pieces)) if edges[i] < edges[i + 1]] or [0]
    knots, pieces = [], [tuple(map(float, table.pieces[kept[0]]))]
    for index in kept[1:]:
        piece = tuple(map(float, table.pieces[index]))
        if piece != pieces[-1]:
            knots.append(edges[index])
            pieces.append(piece)
    if not all(isfinite(number) for piece in pieces for number in piece):
        raise ValueError(f"the pieces {pieces} must be finite")

    for knot, (left, right) in zip(knots, pairwise(pieces), strict=True):
        size = sum(value_at(list(map(abs, piece)), abs(knot)) for piece in (left, right))
        before, after = value_at(left, knot), value_at(right, knot)
        if abs(after - before) > _JUMP_TOLERANCE * size:
            raise ValueError(
                f"the loss is discontinuous at the knot {knot:g}, where it jumps from {before:g} "
                f"to {after:g}; add {before - after:g} to the constant of the piece on the right, "
                "and write any jump that you mean as a term tv.step(...)"
            )
    return LossTable(tuple(knots), tuple(pieces), (start, end))


def check_shape(table: LossTable) -> None:
    if len(table.pieces) != len(table.knots) + 1:
        raise ValueError(
            f"{len(table.knots)} knots need {len(table.knots) + 1} pieces, not {len(table.pieces)}"
        )
    if not all(hasattr(piece, "__len__") and len(piece) == 3 for piece in table.pieces):
        raise ValueError("each piece is a triple (a, b, c), for a r^2 + b r + c")
