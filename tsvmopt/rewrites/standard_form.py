"""The form that the convex solvers see: whitened, with each piecewise loss split into box rows.

    minimise  |v[:n_curved]|^2 / 2 + q.v + sum_i max over lower_i <= a_i <= upper_i of
                                                   a_i (A_i.v + c_i) - softness_i a_i^2 / 2

Its dual, in `a` alone, is read off the same arrays. Losses with no table stay whole, as blocks.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import isfinite
from typing import NamedTuple

import numpy as np

from tsvmopt.language import Problem, Term
from tsvmopt.language.operators import Picks, stack
from tsvmopt.language.subset import Index, Matrix, dense, select
from tsvmopt.losses import BoxPiece, Loss, Vector, Weight
from tsvmopt.losses.base import per_unit_weight
from tsvmopt.losses.plq import share
from tsvmopt.rewrites.offsets import FAR, middle
from tsvmopt.rewrites.units import Units
from tsvmopt.rewrites.whitening import Whitening, whiten

_ROUNDING = 1e-14
_SHORT_ROWS = 1e-6
_OUT_OF_REACH = 1e3
"""In typical offsets: further than a plane is likely to move."""
# A penalised variable this near its kink, relative to its row and the point, is on it.
_SNAP_TO_KINK = 1e-10
_SNAP_TO_ZERO_NORM = 1e-8
_SNAP_EFFECT = 1e-6


def _objective_rounding(problem: Problem) -> float:
    """The rounding error in an objective that is expanded about `u = 0`.

    A stopping rule may use it. The certificate does not.
    """
    if problem.magnitude_at_zero > 0:
        return _ROUNDING * problem.magnitude_at_zero
    weights = sum(abs(t.total_at(1.0)) + abs(t.total_at(-1.0)) for t in problem.terms)
    return _ROUNDING * weights or 1.0


class Iterate(NamedTuple):
    """A point of the standard form, with a multiplier for each row."""

    v: Vector
    alpha: Vector


class Segment(NamedTuple):
    """The rows of the form that come from one box piece of a term, or from a whole term."""

    term: Term
    piece: BoxPiece | None
    rows: slice
    kept: Index | slice
    """The term's rows that have any weight."""


class WholeBlock(NamedTuple):
    loss: Loss
    rows: slice
    weight: Weight


@dataclass(frozen=True, eq=False)
class StandardForm:
    A: Matrix
    c: Vector
    q: Vector
    lower: Vector
    upper: Vector
    softness: Vector
    n_curved: int
    constant: float
    blocks: tuple[WholeBlock, ...]
    """Their rows have an empty box."""

    problem: Problem
    whitening: Whitening
    segments: tuple[Segment, ...]
    scale: float
    """The form's objective is `scale` times the problem's, which makes rows about unit length."""
    units: Units

    @property
    def n_flat(self) -> int:
        return len(self.q) - self.n_curved

    @property
    def sparse(self) -> bool:
        return not isinstance(self.A, np.ndarray)

    @cached_property
    def row_squares(self) -> Vector:
        return row_squares(self.A)

    @cached_property
    def last_column(self) -> Vector:
        """With one flat variable, the coefficients of the dual's one equality."""
        return dense(self.A[:, [-1]]).ravel()

    def box(self) -> Vector:
        """`lower` and `upper`, but infinite on the rows of blocks."""
        bounds = np.array([self.lower, self.upper])
        for block in self.blocks:
            bounds[:, block.rows] = [[-np.inf], [np.inf]]
        return bounds

    def clip(self, alpha: Vector) -> Vector:
        clipped = np.minimum(np.maximum(alpha, self.lower), self.upper)
        for loss, rows, weight in self.blocks:
            clipped[rows] = loss.clip(alpha[rows], weight)
        return clipped

    def dual_slopes(self, iterate: Iterate) -> Vector:
        """The slope of the dual in each multiplier."""
        return self.A @ iterate.v + self.c - self.softness * iterate.alpha

    def error(self, iterate: Iterate) -> float:
        """A cheap estimate of the certificate's gap, to tell a solver when to stop."""
        v, alpha = iterate
        r = self.A @ v + self.c
        best, violation = self.best_multipliers(r)
        if self._soft.size:
            value = float(best.dot(r - self.softness / 2 * best))
            gap = value - float(alpha.dot(r - self.softness / 2 * alpha))
        else:
            value = float(best.dot(r))
            gap = value - float(alpha.dot(r))
        for loss, rows, weight in self.blocks:
            value += loss.total(r[rows], weight)
            gap += loss.fenchel_gap(r[rows], alpha[rows], weight) + float(alpha[rows] @ r[rows])
        if violation is not None:
            gap = abs(gap + alpha @ violation) + np.abs(alpha) @ np.abs(violation)
            for loss, rows, _ in self.blocks:
                violation[rows] = loss.violation(r[rows])

        curved, gradient = v[: self.n_curved], self.q + alpha @ self.A
        slope = curved + gradient[: self.n_curved]
        value += float(curved.dot(curved) / 2 + self.q.dot(v)) + self.constant
        scale = max(abs(value), self._rounding)
        error = (abs(gap) + float(slope.dot(slope)) / 2) / scale
        if self.n_flat:
            imbalance, flat = np.abs(gradient[self.n_curved :]), np.abs(v[self.n_curved :])
            size = np.abs(alpha).sum() + np.abs(self.q[self.n_curved :]).max()
            error += imbalance.max() * flat.sum() / scale
            error += imbalance.max() / max(size, self._rounding)
        if violation is not None:
            reach = np.sqrt(self.row_squares * (v @ v)) + np.abs(self.c)
            error += per_unit_weight(np.abs(violation), reach).max(initial=0.0)
        return float(error) if isfinite(error) else np.inf

    def best_multipliers(self, r: Vector) -> tuple[Vector, Vector | None]:
        """The maximisers in the rows' definition, and the violations where those are infinite."""
        best = np.where(r > 0, self.upper, self.lower)
        if self._soft.size:
            best[self._soft] = r[self._soft] / self.softness[self._soft]
            best = np.minimum(np.maximum(best, self.lower), self.upper)
        if not self._constrained:
            return best, None
        violated = np.isinf(best)
        best[violated] = 0.0
        return best, np.where(violated, r, 0.0)

    @cached_property
    def _soft(self) -> Index:
        return self.softness.nonzero()[0]

    @cached_property
    def _constrained(self) -> bool:
        return any(term.loss.constrains for term in self.problem.terms)

    @cached_property
    def _rounding(self) -> float:
        return self.scale * _objective_rounding(self.problem)

    def with_far_offsets_capped(self) -> StandardForm:
        """The form with far-off rows moved along the straight tails of their losses.

        While they stay on those tails, it has the same optimum and multipliers.
        """
        if len(self.segments) == 1 and not isinstance(self.segments[0].term.offset, np.ndarray):
            return self
        sizes = np.abs(self.c[self.c != 0])
        if not sizes.size or sizes.max() <= (cap := _OUT_OF_REACH * middle(sizes)):
            return self
        bound = np.where(self.c > 0, self.upper, self.lower)
        straight = np.isfinite(bound) & (self.lower < self.upper)
        straight[straight] = 4 * self.softness[straight] * np.abs(bound[straight]) < cap
        far = straight & (np.abs(self.c) > cap)
        # As in the certificate, their cost is mostly a constant, which must not enlarge the scale.
        constant = self.constant - np.abs(bound[far]).sum() * cap * (1 - FAR / _OUT_OF_REACH)
        return replace(self, c=np.where(far, np.sign(self.c) * cap, self.c), constant=constant)

    def stays_on_tails(self, capped: StandardForm, v: Vector) -> bool:
        rows = np.flatnonzero(capped.c != self.c)
        return bool(np.all((self.A[rows] @ v) / capped.c[rows] > -0.5))

    def forward(self, u: Vector | None, multipliers: Mapping[str, Vector] | None) -> Iterate:
        """The form's image of a point and its multipliers. Either may be unknown."""
        v = np.zeros(len(self.q)) if u is None else self.units.forward(self.whitening.from_user(u))
        alpha = np.zeros(len(self.c))
        if not multipliers:
            return Iterate(v, alpha)
        for term, piece, rows, kept in self.segments:
            y = multipliers.get(term.name)
            if y is None or len(y) != len(term):
                continue
            weight = select(term.weight, kept)
            alpha[rows] = y[kept] if piece is None else weight * share(piece, y[kept] / weight)
        return Iterate(v, self.clip(self.scale * alpha))

    def back(self, iterate: Iterate) -> tuple[Vector, dict[str, Vector]]:
        """The problem's point, and the multipliers of all terms but the gathered squares."""
        v, alpha = iterate
        u = self.whitening.to_user(self.units.back(v))
        multipliers = {
            term.name: np.full(len(term), term.weight * term.loss.base_slope)
            for term in self.problem.terms
            if term not in self.whitening.factor.gathered
        }
        for segment in self.segments:
            multipliers[segment.term.name][segment.kept] += alpha[segment.rows] / self.scale
            if isinstance(segment.term.rows, Picks):
                self._snap(u, v, segment, segment.term.rows.take(segment.kept))
        return u, multipliers

    def _snap(self, u: Vector, v: Vector, segment: Segment, picks: Picks) -> None:
        """Put penalised variables right on the kinks that they are at, and inside their bounds."""
        term, piece, rows, kept = segment
        offset = select(term.offset, kept) - (piece.knot if piece else 0.0)
        r, outside = picks @ u + offset, np.False_
        typical = middle(np.abs(self.c)) or float(np.abs(self.c).mean())
        reach = np.sqrt(self.row_squares[rows] * (v @ v + _SNAP_TO_ZERO_NORM * typical**2))
        if piece is not None and not piece.softness:
            outside = np.isinf(np.where(r > 0, piece.upper, piece.lower))
            on_kink = np.abs(r) <= _SNAP_TO_KINK * reach
        elif not (term.loss.separable or term.loss.constrains):
            on_kink = term.loss.at_kink(r, _SNAP_TO_ZERO_NORM * reach)
        else:
            return
        if self.units.R is not None:
            # The change of variables can stretch a row until a useful variable looks like noise.
            norms = self.problem.column_norms
            harmless = _SNAP_EFFECT * (np.linalg.norm(u * norms) + np.linalg.norm(self.c))
            on_kink &= np.abs(r) * norms[picks.index] <= harmless * np.abs(picks.factor)
        moved = np.flatnonzero((on_kink | outside) & (picks.factor != 0))
        u[picks.index[moved]] = 0.0 - select(offset, moved) / picks.factor[moved]


def row_squares(A: Matrix) -> Vector:
    if isinstance(A, np.ndarray):
        return np.einsum("ij,ij->i", A, A)
    A = A.tocsr()  # `A * A` would take twice the matrix's memory
    return type(A)((A.data**2, A.indices, A.indptr), shape=A.shape) @ np.ones(A.shape[1])


def standardise(problem: Problem) -> StandardForm:
    """The standard form of a convex problem."""
    whitening = whiten(problem)
    gradient, constant = np.zeros(problem.size), 0.0
    segments: list[Segment] = []
    for term in problem.terms:
        if term in whitening.factor.gathered:
            slopes = (term.curvature or 0.0) * (term.offset - term.loss.split.pieces[0].knot)
            constant += term.total_at(term.offset)
        else:
            slopes = term.loss.base_slope
            if slopes:
                constant += slopes * float(np.sum(term.weight * term.offset * np.ones(len(term))))
            segments += _segments(term, segments[-1].rows.stop if segments else 0)
        if isinstance(slopes, np.ndarray) or slopes:
            gradient += term.rows.adjoint(np.full(len(term), term.weight * slopes))

    A = _stack_rows(segments, whitening)
    n_rows, n_curved = A.shape[0], whitening.n_curved
    scale = _objective_scale(A, n_curved, segments)
    penalised = any(segment.term.is_penalty for segment in segments)
    units = Units.choose(A, n_curved, scale, lambda: _row_weights(segments), penalised)

    q = np.zeros(A.shape[1])
    if np.count_nonzero(gradient):
        q = scale * units.rows(whitening.gradient(gradient)[None])[0]
    c, lower, upper, softness = (np.zeros(n_rows) for _ in range(4))
    blocks = []
    for term, piece, rows, kept in segments:
        weight = scale * select(term.weight, kept)
        c[rows] = select(term.offset, kept) - (piece.knot if piece else 0.0)
        if piece is None:
            blocks.append(WholeBlock(term.loss, rows, weight))
        else:
            lower[rows], upper[rows] = piece.lower * weight, piece.upper * weight
            softness[rows] = piece.softness / weight
    return StandardForm(
        A=units.rows(A),
        c=c,
        q=q,
        lower=lower,
        upper=upper,
        softness=softness,
        n_curved=n_curved,
        constant=scale * constant,
        blocks=tuple(blocks),
        problem=problem,
        whitening=whitening,
        segments=tuple(segments),
        scale=scale,
        units=units,
    )


def _segments(term: Term, start: int) -> list[Segment]:
    if not term.total_weight:
        return []
    weighted = isinstance(term.weight, np.ndarray) and not term.weight.all()
    kept = np.flatnonzero(term.weight) if weighted else slice(None)
    length = len(term) if isinstance(kept, slice) else len(kept)
    pieces = term.loss.split.pieces if term.loss.piecewise else (None,)
    return [
        Segment(term, piece, slice(start + i * length, start + (i + 1) * length), kept)
        for i, piece in enumerate(pieces)
    ]


def _stack_rows(segments: list[Segment], whitening: Whitening) -> Matrix:
    parts = [whitening.rows(segment.term.rows)[segment.kept] for segment in segments]
    if not parts:
        return np.zeros((0, whitening.n_curved + len(whitening.flat)))
    return parts[0] if len(parts) == 1 else stack(parts)


def _row_weights(segments: list[Segment]) -> Vector:
    """The mean weight of each row's term. A constraint counts as the heaviest of the others."""
    means = np.array([segment.term.total_weight / len(segment.term) for segment in segments])
    hard = np.array([segment.term.loss.constrains for segment in segments])
    means[hard] = means[~hard].max(initial=0.0) or 1.0
    return np.repeat(means, [segment.rows.stop - segment.rows.start for segment in segments])


def _objective_scale(A: Matrix, n_curved: int, segments: list[Segment]) -> float:
    if not segments:
        return 1.0
    sample = A[:: 1 + A.shape[0] // 500, :n_curved]
    entries = sample.ravel() if isinstance(sample, np.ndarray) else sample.tocsr().data
    scale = float(entries.dot(entries)) / sample.shape[0]
    if scale > _SHORT_ROWS or (scale and A.shape[1] == n_curved):
        return scale
    # Features that are nearly zero, as from a narrow kernel, leave the fit to the flat variables.
    flat = _flat_scale(segments)
    return scale if scale > _SHORT_ROWS**2 * flat else flat


def _flat_scale(segments: list[Segment]) -> float:
    """With no square to set it, the scale that makes the largest multipliers a typical offset."""
    terms = list(dict.fromkeys(segment.term for segment in segments))
    typical = _typical_offset(terms)
    costs = [max(t.total_at(typical), t.total_at(-typical)) / len(t) for t in terms]
    mixing = [cost for cost, term in zip(costs, terms, strict=True) if not term.is_penalty]
    cost = max(mixing, default=0.0) if any(mixing) else max(costs)
    return typical**2 / cost if cost > 0 else 1 / max(t.total_weight / len(t) for t in terms)


def _typical_offset(terms: list[Term]) -> float:
    offsets = np.concatenate([np.abs(t.offset) + np.zeros(len(t)) for t in terms])
    offsets = offsets[offsets > 1e-100]  # the square of a smaller one could underflow
    return middle(offsets) if offsets.size else 1.0
