"""A family of one plane's kernel problems under a ridge, which needs no whitened rows.

Only the ridge whitens, and the squares over the data stay rows of the dual. Its Hessian is read
from `K K`, which all the planes and ridges share. That is less work than factorising the
whole Hessian, and loses digits sooner as the ridge shrinks.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from tsvmopt.language import Problem, Term
from tsvmopt.language.kernel_matrix import KernelMatrix
from tsvmopt.language.kernel_rows import kernel_of
from tsvmopt.language.operators import DataRows, Picks
from tsvmopt.language.subset import Index
from tsvmopt.losses import Vector, Weight
from tsvmopt.rewrites.elimination import Blocks
from tsvmopt.rewrites.family import Family, grouped, hessian_key
from tsvmopt.rewrites.gram_dual import gram_blocks
from tsvmopt.rewrites.kernel_form import kernel_form
from tsvmopt.rewrites.whitening import whiten, with_diagonal_factor


@dataclass(frozen=True, eq=False)
class KernelFamily(Family):
    kernel: KernelMatrix = field(kw_only=True)
    _products: dict[bytes, Vector] = field(default_factory=dict, init=False)

    def gram(self, positions: Sequence[int], index: int) -> Blocks:
        parts, (of_w, of_b) = list(map(self._samples, positions)), self.whitening.factor.R[[0, -1]]
        rows = np.concatenate([each for each, _ in parts])
        factors = np.concatenate([np.full(len(each), factor / of_w) for each, factor in parts])
        return gram_blocks(self.kernel, rows, factors, (of_w / of_b) ** 2)

    def times(self, position: int, points: Vector) -> Vector:
        return self.declared_times(self.to_user(points))[position]

    def adjoint(self, multipliers: Mapping[int, Vector]) -> Vector:
        return self.gradients(self.declared_adjoint(multipliers))

    def gradients(self, G: Vector) -> Vector:
        return G / self.whitening.factor.R

    def to_user(self, points: Vector) -> Vector:
        return points / self.whitening.factor.R

    def declared_times(self, points: Vector) -> list[Vector]:
        values, found = self._times_kernel(points[:, :-1]) + points[:, -1:], []
        for at, term in enumerate(self.problems[0].terms):
            rows, factor = self._samples(at)
            found.append((points if term.is_penalty else values).take(rows, axis=1) * factor)
        return found

    def declared_adjoint(self, multipliers: Mapping[int, Vector]) -> Vector:
        in_values, gradients = np.zeros((2, *self.scales.shape))
        for at, Y in multipliers.items():
            rows, factor = self._samples(at)
            total = gradients if self.problems[0].terms[at].is_penalty else in_values
            total[:, rows] += Y * factor
        gradients[:, :-1] += self._times_kernel(in_values[:, :-1])
        gradients[:, -1] += in_values.sum(axis=1)
        return gradients

    def _times_kernel(self, A: Vector) -> Vector:
        """The points and their certificates both need the product with the multipliers."""
        if (key := A.tobytes()) not in self._products:
            self._products[key] = A @ self.kernel.stored
        return self._products[key]

    def _samples(self, position: int) -> tuple[Index, Weight]:
        """The term's rows are a factor times some variables, or times the values at some rows."""
        if isinstance(rows := self.problems[0].terms[position].rows, Picks):
            return rows.index, rows.factor
        assert isinstance(rows, DataRows)
        return rows.samples.index, rows.row_factor * rows.common[-1]


def kernel_families(problems: Sequence[Problem]) -> Iterator[KernelFamily]:
    """Those of the problems, which have one `outline`, that differ in more than their squares."""
    first, form = problems[0], kernel_form(problems[0])
    if form is None or form.rkhs or first.size != form.kernel.shape[0] + 1:
        return
    if not all(map(_is_ridge_or_values, first.terms)):
        return
    squares = [at for at, term in enumerate(first.terms) if term.is_quadratic]
    ridges = frozenset(at for at in squares if first.terms[at].is_penalty)
    for group in grouped(problems, lambda each: tuple(hessian_key(each.terms[k]) for k in squares)):
        whitening = whiten(with_diagonal_factor(group[0])) if group[1:] else None
        if whitening and whitening.n_curved == first.size and not np.ptp(whitening.factor.R[:-1]):
            scales = np.ones((len(group), first.size))
            yield KernelFamily(group, whitening, ridges, None, scales, kernel=form.kernel)


def _is_ridge_or_values(term: Term) -> bool:
    if isinstance(rows := term.rows, Picks):
        return term.is_quadratic and term.total_weight > 0 and _rises(rows.index)
    if not (isinstance(rows, DataRows) and kernel_of(rows)) or rows.common[:-1].any():
        return False
    return rows.planes == ((0, rows.common[-1]),) and _rises(rows.samples.index)


def _rises(index: Index) -> bool:
    """If so, no position is repeated."""
    return bool((index[1:] > index[:-1]).all())
