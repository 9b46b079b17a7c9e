"""How large a subspace starts, how fast it grows, and when the stored matrix is better."""

from __future__ import annotations

from math import ceil, inf, log
from typing import NamedTuple

import numpy as np

from tsvmopt.language.kernel_matrix import KernelMatrix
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
"""A start usually means a path. On fewer rows, one dense factor for all its points is faster."""
_MOST_ROUNDS = 300
_MANY_ENTRIES = 100_000_000
"""Beyond this many rows times rank, the subspace grows slowly, to save memory."""
_ROUNDS_AHEAD, _ROUNDS_AHEAD_IF_LARGE = 8, 40
_HELD, _COPIED = 16, 16  # bytes an entry: the basis and its features, and the solver's copies
_LEAST_RANK = 64


class _Costs(NamedTuple):
    batch: int
    """The fewest rows that a round adds."""
    first_share: float
    """With a first subspace of this share of the rows, the stored matrix is faster."""
    budget: float
    """A solve on the stored matrix takes as long as rounds whose `(rank / rows)^2` sum to this."""


# Batches are small under a ridge, where each new row costs a product with K. The RKHS norm has more
# budget, since its stored form needs a pivoted QR.
_RIDGE, _RKHS = _Costs(24, 0.2, 0.4), _Costs(64, 0.4, 2.0)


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
        self.may_give_up = not patient and _can_store(self.kernel)
        self.generator = np.random.default_rng(0)
        self.rounds: list[SubspaceRound] = []

    @property
    def is_large(self) -> bool:
        return self.n_rows * self.basis.rank >= _MANY_ENTRIES

    def begin(self, searches: list[Search]) -> bool:
        """Make the first subspace, with the start in it. False if that is not worth while."""
        start = searches[0].settings.start
        if self.may_give_up and start is not None and not self.rkhs and self.n_rows < _PATHS_FROM:
            return False
        most = self._most_at_first()
        curvature = min(_negligible_curvature(search.form) for search in searches)
        eigenvalue = curvature if self.rkhs else curvature**0.5
        factor = partial_cholesky(self.kernel, eigenvalue, most, patient=not self.may_give_up)
        if self.may_give_up and not factor.reached:
            return False
        if self.rkhs:
            self.basis = RKHSBasis.of(self.kernel, factor)
        else:
            Q = factor.orthonormal_span()
            del factor  # the product is where memory peaks
            double = curvature < _SINGLE_FROM_CURVATURE or any(s.needs_double for s in searches)
            self.basis = RidgeBasis.of(self.kernel, Q, single=not double)
        if start is not None:
            planes = np.column_stack([start[w] for w in searches[0].form.planes])
            self.basis = self.basis.grown(self.basis.outside(planes), np.zeros(0, dtype=np.intp))
        return True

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


def _can_store(kernel: KernelMatrix) -> bool:
    try:
        kernel.before_storing()
    except memory.TooLarge:
        return False
    return True
