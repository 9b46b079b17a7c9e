"""A kernel problem with each plane held to a subspace: a linear problem on its features."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tsvmopt.language import Problem, Term
from tsvmopt.language.kernel_rows import KernelSum, kernel_of
from tsvmopt.language.operators import DataRows, Explicit, Operator, Picks
from tsvmopt.language.subset import Index, RowSubset, dense
from tsvmopt.losses import Vector
from tsvmopt.losses.fixed import SQUARE
from tsvmopt.rewrites.kernel_form import KernelForm
from tsvmopt.rewrites.subspace import Basis

_ROWS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class SubspaceProblem:
    """Its variables are each plane's `z` in turn, and then the form's `others`.

    Its terms have the names, the residuals and so the multipliers of the form's.
    """

    form: KernelForm
    basis: Basis

    @cached_property
    def problem(self) -> Problem:
        form, features = self.form, RowSubset(self.basis.features)
        terms = [replace(term, rows=self._rows(term.rows, features)) for term in form.terms]
        for index, (z, weight) in enumerate(zip(self._spans, form.weights, strict=True)):
            picks = Picks.span(z, self._size)
            terms.append(Term(f"(norm {index})", SQUARE, picks, 0.0, float(weight) / 2))
        return Problem(tuple(terms), self._size, form.constant)

    def forward(self, u: Vector) -> Vector:
        planes = [self.basis.coordinates(u[w]) for w in self.form.planes]
        return np.concatenate([*planes, u[self.form.others]])

    def back(self, point: Vector) -> Vector:
        form = self.form
        u = np.empty(form.size)
        for w, z in zip(form.planes, self._spans, strict=True):
            u[w] = self.basis.coefficients(point[z])
        u[form.others] = point[self._spans[-1].stop :]
        return u

    @property
    def _spans(self) -> list[slice]:
        rank = self.basis.rank
        return [slice(index * rank, (index + 1) * rank) for index in range(len(self.form.planes))]

    @property
    def _size(self) -> int:
        return self._spans[-1].stop + len(self.form.others)

    def _rows(self, rows: Operator, features: RowSubset) -> Operator:
        """Under a ridge, a row that reads `w` maps as a point does."""
        if isinstance(rows, Picks):
            return Picks(self._position(rows.index), rows.factor, self._size)
        if isinstance(rows, KernelSum) and self.form.rkhs:
            return Explicit(self.forward(rows.weights + rows.direct)[None])
        if not (isinstance(rows, DataRows) and kernel_of(rows)):
            blocks = (dense(block).T for _, block in rows.blocks(least=_ROWS_AT_ONCE))
            return Explicit(np.vstack([self.forward(block).T for block in blocks]))
        starts = {w.start: z.start for w, z in zip(self.form.planes, self._spans, strict=True)}
        planes = tuple((starts[start], factor) for start, factor in rows.planes)
        samples = features.take(rows.samples.index)
        return DataRows(samples, planes, self.forward(rows.common), rows.row_factor)

    def _position(self, others: Index) -> Index:
        return self._spans[-1].stop + np.searchsorted(self.form.others, others)
