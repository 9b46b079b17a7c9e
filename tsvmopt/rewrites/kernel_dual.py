"""The dual of one plane's problem under the RKHS norm, in the coefficients of the function.

    minimise  w'Kw / 2 + bias (sum a)^2 / 2 + sum_i (softness_i a_i / 2 - target_i) a_i

There is one `a_i`, in a box, for each piece of each row's loss, and `w` sums those of each training
row. A free intercept adds `sum a = 0`. A penalised one is `bias * sum a`.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tsvmopt.language import Term
from tsvmopt.language.kernel_rows import KernelRows, KernelSum, kernel_of
from tsvmopt.language.operators import DataRows, Picks
from tsvmopt.language.subset import Index
from tsvmopt.losses import BoxPiece, Vector
from tsvmopt.losses.base import per_unit_weight
from tsvmopt.losses.plq import share
from tsvmopt.rewrites.kernel_form import KernelForm, is_plain_square

_ROUNDING = 1e-13


class Boxes(NamedTuple):
    row: Index
    """The training row of each coefficient."""
    target: Vector
    lower: Vector
    upper: Vector
    softness: Vector

    def take(self, index: Index) -> Boxes:
        return Boxes(self.row[index], *(each[index] for each in self[1:]))


class _Segment(NamedTuple):
    term: Term
    piece: BoxPiece | None
    """`None` for the loss's linear part, whose multipliers are fixed."""
    factor: Vector
    """The multipliers are this times the coefficients."""


@dataclass(frozen=True, eq=False)
class KernelDual:
    form: KernelForm
    boxes: Boxes
    segments: tuple[_Segment, ...]
    free_intercept: bool
    bias: float

    def forward(self, multipliers: Mapping[str, Vector] | None) -> Vector:
        """The coefficients nearest to these multipliers, which may be unknown."""
        parts = []
        for term, piece, factor in self.segments:
            y = (multipliers or {}).get(term.name)
            if piece is None or y is None or len(y) != len(term):
                parts.append(np.zeros(len(term)))
            else:
                parts.append(term.weight * share(piece, per_unit_weight(y, term.weight)) / factor)
        return np.clip(np.concatenate(parts), self.boxes.lower, self.boxes.upper)

    def w(self, a: Vector) -> Vector:
        return np.bincount(self.boxes.row, a, self.form.kernel.shape[0]).astype(float) + 0.0

    def multipliers(self, a: Vector) -> dict[str, Vector]:
        y, start = {term.name: np.zeros(len(term)) for term, _, _ in self.segments}, 0
        for term, _, factor in self.segments:
            y[term.name] += factor * a[start : start + len(term)]
            start += len(term)
        return y


def kernel_dual(form: KernelForm) -> KernelDual | None:
    """`None` unless each term is a piecewise loss of the function's values, or a ridge on `b`."""
    if not form.rkhs or len(form.planes) != 1 or len(form.others) != 1:
        return None
    weight, ridge, intercepts = float(form.weights[0]), 0.0, set[float]()
    segments, boxes = list[_Segment](), list[Boxes]()
    for term in (_row_by_row(each, form) for each in form.terms):
        rows, loss = term.rows, term.loss
        if isinstance(rows, Picks) and is_plain_square(term):
            ridge += float(rows.diagonal(term.weight * (term.curvature or 0.0)).sum())
            continue
        if not (isinstance(rows, DataRows) and kernel_of(rows) and loss.piecewise and loss.convex):
            return None
        of_plane = sum(factor for _, factor in rows.planes)
        scale = np.full(len(term), of_plane * rows.row_factor)
        if not scale.all():
            return None
        intercepts.add(rows.common[form.others[0]] / of_plane)
        for piece in [*loss.split.pieces, *[None] * bool(loss.base_slope)]:
            segments.append(_Segment(term, piece, -weight / scale))
            boxes.append(_boxes(segments[-1], rows.samples.index, scale))
    if not boxes or intercepts not in ({0.0}, {1.0}):
        return None
    whole, has_intercept = Boxes(*map(np.concatenate, zip(*boxes, strict=True))), 1.0 in intercepts
    bias = weight / ridge if has_intercept and ridge else 0.0
    return KernelDual(form, whole, tuple(segments), has_intercept and not ridge, bias)


def _row_by_row(term: Term, form: KernelForm) -> Term:
    """A linear term in a sum of the function's values, as one in each value. Others stay."""
    rows, w, b = term.rows, form.planes[0], form.others[0]
    if not (isinstance(rows, KernelSum) and term.is_linear) or rows.direct[w].any():
        return term
    weights, intercept = rows.weights[w], np.eye(1, form.size, b)[0]
    if abs(weights.sum() - rows.direct[b]) > _ROUNDING * np.abs(weights).sum() or not weights.any():
        return term
    index = np.flatnonzero(weights)
    values = DataRows(KernelRows(form.kernel, index), ((w.start, 1.0),), intercept, weights[index])
    return replace(term, rows=values, offset=term.offset / len(index))


def _boxes(segment: _Segment, row: Index, scale: Vector) -> Boxes:
    term, piece, factor = segment
    weight = np.full(len(term), term.weight)
    piece = piece or BoxPiece(0.0, term.loss.base_slope, term.loss.base_slope, 0.0, 0.0)
    low, high = (np.where(weight > 0, end, 0.0) * weight / factor for end in piece[1:3])
    softness = per_unit_weight(piece.softness * -factor / scale, weight)
    target = (piece.knot - term.offset) / scale
    return Boxes(row, target, np.minimum(low, high), np.maximum(low, high), softness)
