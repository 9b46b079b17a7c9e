"""Convex problems on the same rows, which differ only in their weights, offsets and losses.

Where they differ in the weight of a square, one eigendecomposition whitens them all: in the
variables that whiten the lightest Hessian, that square's eigenvectors make every Hessian diagonal.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy import linalg

from tsvmopt.language import Problem, Term
from tsvmopt.language.operators import Explicit, Operator
from tsvmopt.language.subset import Index, Matrix, dense, scale_rows
from tsvmopt.losses import Loss, Vector, Weight
from tsvmopt.rewrites.elimination import Blocks
from tsvmopt.rewrites.offsets import without_offsets
from tsvmopt.rewrites.whitening import Whitening, whiten

_SPECTRUM_FROM = 5  # weights; an eigendecomposition costs about as much as this many factors
_WIDEST_RATIO = 1e8  # of the weights, whose product with the rounding unit is the Hessians' error
_PROPORTIONAL = 1e-14

T = TypeVar("T")


class Stack(NamedTuple):
    """One term of the problems that have the same loss in it. Each array has a row for each.

    It has one column if its value is the same for all the term's rows.
    """

    problems: Index
    loss: Loss
    offset: Vector
    weight: Vector


@dataclass(frozen=True, eq=False)
class Family:
    """Each problem's whitening is `u = T V (scales * v)`, with `T` that of `whitening`."""

    problems: Sequence[Problem]
    whitening: Whitening
    gathered: frozenset[int]
    """The positions of the terms that make the Hessian."""
    V: Vector | None
    scales: Vector
    """A row for each problem."""
    _rows: dict[int, Vector] = field(default_factory=dict, init=False)

    @cached_property
    def stacks(self) -> list[list[Stack]]:
        """By the position of the term."""
        by_position = zip(*(problem.terms for problem in self.problems), strict=True)
        return [list(_stacks(terms)) for terms in by_position]

    def rows(self, position: int) -> Vector:
        """`A T V`, for one term."""
        if position not in self._rows:
            self._rows[position] = self._rotated(self.problems[0].terms[position].rows)
        return self._rows[position]

    def gram(self, positions: Sequence[int], index: int) -> Blocks:
        """That of these terms' rows, as one problem whitens them, without the flat variables."""
        n_curved = self.whitening.n_curved
        A = np.vstack([self.rows(at)[:, :n_curved] for at in positions])
        A *= self.scales[index, :n_curved]

        def block(rows: Index, columns: Index) -> Vector:
            left = A[rows]  # numpy halves the work if both factors are one array
            return left @ (left if columns is rows else A[columns]).T

        return block

    def times(self, position: int, points: Vector) -> Vector:
        """One term's rows times each problem's whitened point."""
        return (points * self.scales) @ self.rows(position).T

    def adjoint(self, multipliers: Mapping[int, Vector]) -> Any:
        """The sum of `A'y` over some terms, in each problem's whitened variables."""
        return sum(Y @ self.rows(at) for at, Y in multipliers.items()) * self.scales

    def declared_times(self, points: Vector) -> list[Vector]:
        """Each term's rows times each point."""
        return [np.ascontiguousarray((A @ points.T).T) for A in self._matrices]

    def declared_adjoint(self, multipliers: Mapping[int, Vector]) -> Any:
        return sum(Y @ self._matrices[at] for at, Y in multipliers.items())

    def gradients(self, G: Vector) -> Vector:
        """A gradient for each problem, in its whitened variables."""
        return self._rotated(Explicit(G)) * self.scales

    def to_user(self, points: Vector) -> Vector:
        points = points * self.scales
        points = points if self.V is None else points @ self.V.T
        return np.array([self.whitening.to_user(each) for each in points])

    @cached_property
    def _matrices(self) -> list[Matrix]:
        return [term.rows.matrix() for term in self.problems[0].terms]

    def _rotated(self, rows: Operator) -> Vector:
        whitened = dense(self.whitening.rows(rows))
        return whitened if self.V is None else whitened @ self.V


def _stacks(terms: Sequence[Term]) -> Iterator[Stack]:
    for group in grouped(range(len(terms)), lambda at: terms[at].loss):
        offsets, weights = zip(*((terms[at].offset, terms[at].weight) for at in group), strict=True)
        yield Stack(np.array(group), terms[group[0]].loss, _stacked(offsets), _stacked(weights))


def _stacked(values: Sequence[Weight]) -> Vector:
    if any(isinstance(each, np.ndarray) for each in values):
        return np.array(np.broadcast_arrays(*values))
    return np.array(values, dtype=float)[:, None]


def is_plain(problem: Problem) -> bool:
    """Whether it can be in a family: convex tables with no constraint, and no kinked penalty."""
    return problem.convex and all(
        term.loss.piecewise
        and not term.loss.constrains
        and (term.curvature is not None or not term.is_penalty)
        for term in problem.terms
    )


def outline(problem: Problem) -> Hashable:
    """Equal for plain problems that `families` can take together."""
    return tuple(
        (term.rows, len(term.loss.split.pieces), term.is_quadratic, term.total_weight > 0)
        for term in problem.terms
    )


def families(problems: Sequence[Problem]) -> Iterator[Family]:
    """The problems, which have one `outline`, in as few families as pay."""
    first = problems[0]
    if without_offsets(first).moves:  # large offsets cancel, unless each problem is shifted
        return
    counts = {
        at: len({hessian_key(problem.terms[at]) for problem in problems})
        for at, term in enumerate(first.terms)
        if term.is_quadratic
    }
    varying = sorted((at for at in counts if counts[at] > 1), key=counts.__getitem__)
    varying.sort(key=lambda at: first.terms[at].is_penalty)
    # A square over few rows costs less as rows of the dual than a new factor does.
    loose = {at for at in varying[:-1] if len(first.terms[at]) < first.size - 1}
    spectral = varying.pop() if varying and counts[varying[-1]] >= _SPECTRUM_FROM else None
    fixed = [at for at in varying if at not in loose]
    for group in grouped(problems, lambda p: tuple(hessian_key(p.terms[at]) for at in fixed)):
        yield from _with_spectrum(group, spectral, loose)


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for each in items:
        groups[key(each)].append(each)
    return list(groups.values())


def hessian_key(term: Term) -> Hashable:
    weight = term.weight * (term.curvature or 0.0)
    return weight.tobytes() if isinstance(weight, np.ndarray) else weight


def _with_spectrum(
    problems: list[Problem], spectral: int | None, loose: set[int]
) -> Iterator[Family]:
    ratios = np.ones(len(problems))
    if spectral is not None:
        ratios = _ratios([problem.terms[spectral] for problem in problems])
    lightest = problems[int(np.argmin(ratios))]
    terms = [term for at, term in enumerate(lightest.terms) if at not in loose]
    whitening = whiten(lightest.with_terms(terms).with_new_cache())
    if loose and whitening.n_curved < lightest.size:  # only a loose square reaches some variable
        return
    if whitening.factor.lost_ridge.any():  # which only the full certificate accounts for
        return
    gathered = frozenset(
        at for at, term in enumerate(lightest.terms) if term in whitening.factor.gathered
    )
    size = whitening.n_curved + len(whitening.flat)
    if spectral is None or spectral not in gathered:
        yield Family(problems, whitening, gathered, None, np.ones((len(problems), size)))
    # A direction that is lost in the rounding of the lightest Hessian may count in a heavier one.
    elif ratios.max() <= _WIDEST_RATIO and not len(whitening.factor.dependent):
        eigenvalues, V = _spectrum(lightest.terms[spectral], whitening)
        yield Family(
            problems, whitening, gathered, V, (1 + np.outer(ratios - 1, eigenvalues)) ** -0.5
        )
    else:
        for group in grouped(problems, lambda problem: hessian_key(problem.terms[spectral])):
            yield from _with_spectrum(group, None, loose)


def _ratios(squares: list[Term]) -> Vector:
    """Each Hessian as a multiple of the lightest; infinite if it is none."""
    weights = _stacked([term.weight * (term.curvature or 0.0) for term in squares])
    totals = weights.sum(axis=1)
    if not totals.all():
        return np.ones(len(squares))  # by their outline, none has any weight
    shares = weights / totals[:, None]
    alike = (np.abs(shares - shares[0]) <= _PROPORTIONAL * shares[0]).all(axis=1)
    return np.where(alike, totals / totals.min(), np.inf)


def _spectrum(square: Term, whitening: Whitening) -> tuple[Vector, Vector]:
    """That of its Hessian in the whitened variables. It has no part in the flat ones."""
    rows = dense(whitening.rows(square.rows))[:, : whitening.n_curved]
    root = scale_rows(rows, (square.weight * (square.curvature or 0.0)) ** 0.5)
    eigenvalues, V = linalg.eigh(root.T @ root, overwrite_a=True, driver="evd")
    n_flat = len(whitening.flat)
    return np.pad(eigenvalues.clip(0), (0, n_flat)), linalg.block_diag(V, np.eye(n_flat))
