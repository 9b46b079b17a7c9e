"""The problems that can be solved and certified from products with the kernel matrix alone.

    minimise  sum over planes of weight |w|^2 / 2  +  the other terms

`|w|^2` is `w'Kw` for every plane, or `w'w` for every plane.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from tsvmopt.language import Problem, Term
from tsvmopt.language.kernel_matrix import KernelMatrix
from tsvmopt.language.kernel_rows import KernelRoot, KernelSum, kernel_of, value_weights
from tsvmopt.language.operators import DataRows, Explicit, Picks
from tsvmopt.language.subset import Index, dense, scale_rows
from tsvmopt.losses import Vector
from tsvmopt.losses.fixed import SQUARE
from tsvmopt.rewrites.whitening import with_diagonal_factor


@dataclass(frozen=True, eq=False)
class KernelForm:
    kernel: KernelMatrix
    rkhs: bool
    planes: tuple[slice, ...]
    """Where each plane's `w` lies."""
    weights: Vector
    others: Index
    """The variables that are in no `w`: intercepts and extra variables."""
    terms: tuple[Term, ...]
    """All but the norms. A ridge on `(w, b)` is here with only its row for `b`."""
    constant: float

    @property
    def size(self) -> int:
        return len(self.planes) * self.kernel.shape[0] + len(self.others)

    def values(self, u: Vector) -> list[Vector]:
        """`K w` for each plane."""
        return self.kernel.exact_products([u[w] + 0.0 for w in self.planes])

    def slopes(self, multipliers: Mapping[str, Vector]) -> list[Vector]:
        """The Lagrangian's slope in each plane's value on each training row."""
        slopes = np.zeros(self.size)
        for term in self.terms:
            if isinstance(rows := term.rows, KernelSum):
                slopes += multipliers[term.name] * rows.weights
            elif isinstance(rows, DataRows) and kernel_of(rows):
                slopes += value_weights(rows, multipliers[term.name])
        return [slopes[w] for w in self.planes]

    def gradients(self, u: Vector, multipliers: Mapping[str, Vector]) -> list[Vector]:
        """The Lagrangian's gradient in each `w`, under the inner product of the norm.

        It takes no product with `K` for the RKHS norm, and one for the ridge.
        """
        slopes = self.slopes(multipliers)
        through_values = slopes if self.rkhs else self.kernel.exact_products(slopes)
        return list(map(np.add, self.direct_gradients(u, multipliers), through_values))

    def direct_gradients(self, u: Vector, multipliers: Mapping[str, Vector]) -> list[Vector]:
        """The part of `gradients` that does not come from the `slopes`."""
        direct = np.zeros(len(u))
        for term in self.terms:
            rows, y = term.rows, multipliers[term.name]
            if isinstance(rows, DataRows) and kernel_of(rows):
                direct += rows.common * np.sum(y * rows.row_factor)
            elif isinstance(rows, KernelSum):
                direct += y * rows.direct
            elif not term.is_penalty:
                direct += rows.adjoint(y)
        parts = zip(self.planes, self.weights, strict=True)
        return [weight * u[w] + direct[w] for w, weight in parts]

    def along(self, u: Vector) -> tuple[Problem, Vector]:
        """The problem in which each `w` may only be scaled, and the point that `u` is in it.

        Its variables are the norm of each `w` and then the `others`. Squares over the data are not
        gathered, so its dual bound is that of the very multipliers that its certificate reports.
        """
        values, n_planes = self.values(u), len(self.planes)
        squares = [
            u[w] @ (f if self.rkhs else u[w]) for w, f in zip(self.planes, values, strict=True)
        ]
        # Rounding can take `w'Kw` below what the function's values show it to be.
        peak = self.kernel.diagonal.max() if self.rkhs else 0.0
        norms = np.sqrt(np.maximum(squares, [(f**2).max() / (peak or np.inf) for f in values]))
        size, terms = n_planes + len(self.others), []
        for term in self.terms:
            rows = term.rows
            if isinstance(rows, Picks):
                index = n_planes + np.searchsorted(self.others, rows.index)
                terms.append(replace(term, rows=Picks(index, rows.factor, size)))
            else:
                A = self._columns(term, u, values)
                A[:, :n_planes] /= np.where(norms > 0, norms, 1.0)
                terms.append(replace(term, rows=Explicit(A)))
        picks = Picks(np.arange(n_planes), np.sqrt(self.weights), size)
        problem = Problem((*terms, Term("(norms)", SQUARE, picks, 0.0, 0.5)), size, self.constant)
        return with_diagonal_factor(problem), np.concatenate([norms, u[self.others]])

    def _columns(self, term: Term, u: Vector, values: list[Vector]) -> Vector:
        """What each `w` adds to the term's residuals, and then the columns of the `others`."""
        rows, A = term.rows, np.empty((len(term), len(self.planes) + len(self.others)))
        of_planes, of_others = np.hsplit(A, [len(self.planes)])
        if isinstance(rows, DataRows) and kernel_of(rows):
            of_others[:] = rows.common[self.others]
            for column, w, f in zip(of_planes.T, self.planes, values, strict=True):
                factor = sum(each for start, each in rows.planes if start == w.start)
                column[:] = rows.common[w] @ u[w] + factor * f[rows.samples.index]
            return scale_rows(A, rows.row_factor)
        for part, block in rows.blocks():
            of_planes[part] = np.column_stack([block[:, w] @ u[w] for w in self.planes])
            of_others[part] = dense(block[:, self.others])
        return A


def kernel_form(problem: Problem) -> KernelForm | None:
    """`None` if the kernel is stored, or if the problem has another form."""
    kernels = {kernel for term in problem.terms if (kernel := kernel_of(term.rows))}
    if len(kernels) != 1 or problem.is_ratio:
        return None
    form = problem.cache.get(KernelForm, problem.terms, lambda: _read(problem, *kernels))
    return None if form is None else replace(form, constant=problem.constant)


def _read(problem: Problem, kernel: KernelMatrix) -> KernelForm | None:
    n, starts = kernel.shape[0], set[int]()
    for term in problem.terms:
        if isinstance(term.rows, KernelRoot):
            starts.add(int(term.rows.w.index[0]))
        elif isinstance(term.rows, DataRows) and kernel_of(term.rows):
            starts.update(start for start, _ in term.rows.planes)
    planes = tuple(slice(start, start + n) for start in sorted(starts))
    in_w = np.zeros(problem.size, dtype=bool)
    for w in planes:
        in_w[w] = True

    of_rkhs, of_ridge, terms = np.zeros(problem.size), np.zeros(problem.size), []
    for term in problem.terms:
        rows = term.rows.w if isinstance(term.rows, KernelRoot) else term.rows
        if not (isinstance(rows, Picks) and in_w[rows.index].any()):
            terms.append(term)
            continue
        if not is_plain_square(term):
            return None
        diagonal = of_rkhs if isinstance(term.rows, KernelRoot) else of_ridge
        diagonal += in_w * rows.diagonal(term.weight * (term.curvature or 0.0))
        if (rest := np.flatnonzero(~in_w[rows.index])).size:
            terms.append(term.take(rest))

    rkhs = bool(of_rkhs.any())
    diagonal = of_rkhs if rkhs else of_ridge
    weights = np.array([diagonal[w.start] for w in planes])
    if (rkhs and of_ridge.any()) or not weights.all() or any(np.ptp(diagonal[w]) for w in planes):
        return None
    if not all(_reads_values(term, in_w) or (not rkhs and _is_short(term)) for term in terms):
        return None
    if rkhs:
        kernel.check_definite()
    return KernelForm(kernel, rkhs, planes, weights, np.flatnonzero(~in_w), tuple(terms), 0.0)


def is_plain_square(term: Term) -> bool:
    """Whether the term is a multiple of `|A u|^2`."""
    return term.is_quadratic and not (np.any(term.offset) or any(term.loss.pieces[0][1:]))


def _reads_values(term: Term, in_w: np.ndarray) -> bool:
    """Whether the term sees each `w` only through the function's values on training rows."""
    rows = term.rows
    if isinstance(rows, DataRows) and kernel_of(rows):
        return not rows.common[in_w].any()
    if isinstance(rows, KernelSum):
        return not rows.direct[in_w].any()
    return term.is_penalty or (len(term) == 1 and not rows.array()[0, in_w].any())


def _is_short(term: Term) -> bool:
    """Whether its rows are samples' features, or one row such as a mean, and not a graph's."""
    return len(term) == 1 or isinstance(term.rows, DataRows)
