"""How large a subspace starts, how fast it grows, and when the stored matrix is better."""

from __future__ import annotations

from math import ceil, inf, log
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, proxy

import numpy as np

from tsvmopt.language.kernel_matrix import KernelMatrix
from tsvmopt.language.problem import Cache
from tsvmopt.rewrites.kernel_form import KernelForm
from tsvmopt.rewrites.subspace import (
    Basis,
    Directions,
    RidgeBasis,
    RKHSBasis,
    partial_cholesky,
    sample_rows,
)
from tsvmopt.runtime import memory
from tsvmopt.solvers.subspace_search import Search, data_terms

_CONDITION = 2.0
"""Outside the first subspace, the losses' curvature may be this many times the norm's."""
_SINGLE_FROM_CURVATURE = 0.5
"""With a weaker norm, single precision in the features would show in the gap."""
_PATHS_FROM = 4000
"""A convex problem with a start is usually on a path. On fewer rows, its one factor is faster."""
_STIFF, _STIFF_FROM = 3e10, 5000
"""Near this condition number a stored matrix needs a pivoted QR, too slow on so many rows."""
_MOST_ROUNDS = 300
_MANY_ENTRIES = 100_000_000
"""Beyond this many rows times rank, the subspace grows slowly, to save memory."""
_ROUNDS_AHEAD, _ROUNDS_AHEAD_IF_LARGE = 8, 40
_HELD, _COPIED = 16, 16  # bytes an entry: the basis and its features, and the solver's copies
_LEAST_RANK = 64

_shared: WeakKeyDictionary[KernelMatrix, Cache] = WeakKeyDictionary()


class _Costs(NamedTuple):
    batch: int
    """The fewest rows that a round adds."""
    first_share: float
    """With a first subspace of this share of the rows, the stored matrix is faster."""
    budget: float
    """A solve on the stored matrix takes as long as rounds whose `(rank / rows)^2` sum to this."""


# Batches are small under a ridge, where each new row costs a product with K. The RKHS norm has more
# budget, since its stored form needs a pivoted QR.
_RIDGE, _RKHS = _Costs(24, 0.25, 0.4), _Costs(64, 0.4, 2.0)


class SubspaceRound(NamedTuple):
    rank: int
    gap: float
    """The largest estimate among the problems that are not yet solved."""


class Growth:
    basis: Basis

    def __init__(self, form: KernelForm, patient: bool) -> None:
        self.kernel, self.rkhs, self.n_rows = form.kernel, form.rkhs, form.kernel.shape[0]
        self.costs = _RKHS if form.rkhs else _RIDGE
        self.batch = self.costs.batch
        self.may_give_up = not (patient or _is_stiff(form)) and _can_store(self.kernel)
        self.generator = np.random.default_rng(0)
        self.rounds: list[SubspaceRound] = []

    @property
    def is_large(self) -> bool:
        return self.n_rows * self.basis.rank >= _MANY_ENTRIES

    def begin(self, searches: list[Search]) -> bool:
        """Make the first subspace, with the start in it. False if that is not worth while."""
        start, convex = searches[0].settings.start, searches[0].problem.convex
        shares_factor = start is not None and convex and not self.rkhs
        if self.may_give_up and shares_factor and self.n_rows < _PATHS_FROM:
            return False
        curvature = min(_negligible_curvature(search.form) for search in searches)
        double = curvature < _SINGLE_FROM_CURVATURE or any(s.needs_double for s in searches)
        find = self._first_basis if start is None else self._shared_first_basis
        if (basis := find(curvature, double)) is None:
            return False
        if start is not None:
            planes = np.column_stack([start[w] for w in searches[0].form.planes])
            basis = basis.grown(basis.outside(planes), np.zeros(0, dtype=np.intp))
        self.basis = basis
        return True

    def _first_basis(self, curvature: float, double: bool) -> Basis | None:
        eigenvalue, most = curvature if self.rkhs else curvature**0.5, self._most_at_first()
        factor = partial_cholesky(self.kernel, eigenvalue, most, patient=not self.may_give_up)
        if self.may_give_up and not factor.reached:
            return None
        kernel = proxy(self.kernel)  # or `_shared` would keep the kernel alive
        if self.rkhs:
            return RKHSBasis.of(kernel, factor)
        Q = factor.orthonormal_span()
        del factor  # the product is where memory peaks
        return RidgeBasis.of(kernel, Q, single=not double)

    def _shared_first_basis(self, curvature: float, double: bool) -> Basis | None:
        """A clusterer's rounds, and near points of a path, begin from the same one."""
        curvature = float(2 ** np.floor(np.log2(curvature)))
        key: Any = curvature, double, self.rkhs, self.may_give_up
        known = _shared.setdefault(self.kernel, Cache())
        return known.get(Basis, key, lambda: self._first_basis(curvature, double))

    def grow(self, directions: Directions, searches: list[Search]) -> bool:
        """Add the directions and some rows' features. False if the searches should end instead."""
        rank, least = self.basis.rank, self.costs.batch
        if self._is_slow(min(search.target for search in searches)):
            self.batch = min(2 * self.batch, max(rank // 2, least))
        elif self.is_large:
            self.batch = max(self.batch // 2, least)
        spent = sum(each.rank**2 for each in self.rounds) + (rank + self.batch) ** 2
        if (
            len(self.rounds) >= _MOST_ROUNDS
            or (self.may_give_up and spent > self.costs.budget * self.n_rows**2)
            or memory.shortage(self.n_rows * (_COPIED * rank + (_HELD + _COPIED) * self.batch))
        ):
            return False
        if refined := self.basis.single and any(search.needs_double for search in searches):
            self.basis = self.basis.in_double_precision()
        scores = self.basis.unexplained() * sum(search.priorities for search in searches)
        self.basis = self.basis.grown(directions, sample_rows(scores, self.batch, self.generator))
        return refined or self.basis.rank > rank or any(s.can_tighten for s in searches)

    def _most_at_first(self) -> int:
        most = ceil(self.costs.first_share * self.n_rows)
        if self.may_give_up:
            return most
        column = (_HELD + _COPIED) * self.n_rows
        memory.require(_LEAST_RANK * column, f"a kernel fit on {self.n_rows:,} rows")
        half_of_memory = max(memory.memory_limit(), memory.ALWAYS_FITS) // (2 * column)
        return max(min(most, _MANY_ENTRIES // self.n_rows + 1, half_of_memory), 1)

    def _is_slow(self, target: float) -> bool:
        """Whether many rounds lie ahead, at the rate of the last few."""
        gaps = [each.gap for each in self.rounds[-6 if self.is_large else -3 :]]
        if len(gaps) < (6 if self.is_large else 2) or not target < gaps[-1] < inf:
            return False
        rate = log(max(gaps[0] / gaps[-1], 1.0)) / (len(gaps) - 1)
        ahead = _ROUNDS_AHEAD_IF_LARGE if self.is_large else _ROUNDS_AHEAD
        return log(gaps[-1] / target) > ahead * rate


def _negligible_curvature(form: KernelForm) -> float:
    """The eigenvalue of the rows' Gram matrix below which the norm outweighs the losses.

    A loss's curvature is taken to be its weight, which is about right for residuals near one.
    """
    weights = [
        float(np.mean(term.weight * rows.row_factor**2)) * max(f**2 for _, f in rows.planes)
        for term, rows in data_terms(form)
        if not term.is_linear
    ]
    return _CONDITION * float(form.weights.min()) / (max(weights, default=0.0) or 1.0)


def _is_stiff(form: KernelForm) -> bool:
    """A typical row's sum is about the kernel's greatest eigenvalue."""
    if form.rkhs or (n_rows := form.kernel.shape[0]) < _STIFF_FROM:
        return False
    greatest = np.abs(form.kernel.block(slice(None, None, n_rows // 16), slice(None))).sum(1).mean()
    return bool(_CONDITION * greatest**2 > _STIFF * _negligible_curvature(form))


def _can_store(kernel: KernelMatrix) -> bool:
    try:
        kernel.before_storing()
    except memory.TooLarge:
        return False
    return True
