"""A subspace of a kernel's functions, with a basis that is orthonormal under the problem's norm.

A function's coefficients are `w = Q z`, so its norm is `|z|` and its values are `F z`, for
`F = K Q`. The inner product is `v'Kw` under the RKHS norm, and `v'w` under a ridge.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from tsvmopt.language.kernel_matrix import KernelMatrix
from tsvmopt.language.subset import Index
from tsvmopt.losses import Vector
from tsvmopt.runtime.factorisations import solve_transposed

_DEPENDENT = 1e-13
"""A vector is new if the squared norm of its part outside is at least this share of its own."""
_PIVOTS_AT_ONCE = 64
_PROBES = 8


class Directions(NamedTuple):
    """Columns of coefficients that are orthogonal to a subspace."""

    coefficients: Vector
    images: Vector
    """Their products with the matrix of the inner product."""

    @property
    def squared_norms(self) -> Vector:
        return np.einsum("ij,ij->j", self.coefficients, self.images).clip(0)

    def take(self, columns: Index) -> Directions:
        return Directions(self.coefficients[:, columns], self.images[:, columns])


class PartialCholesky(NamedTuple):
    """`K` is about `L L'`, and exactly so in the columns `pivots`."""

    L: Vector
    pivots: Index
    reached: bool
    """Whether the eigenvalues left out are as small as was asked."""

    def orthonormal_span(self) -> Vector:
        return _orthonormal(_orthonormal(self.L)) if len(self.pivots) else self.L


@dataclass(frozen=True, eq=False)
class Basis(ABC):
    kernel: KernelMatrix
    blocks: tuple[Vector, ...]
    """The columns of `Q`, as they were added, so that adding more copies none."""
    features: Vector
    """`F`"""

    @property
    def single(self) -> bool:
        """Whether the features are in single precision."""
        return self.features.dtype == np.float32

    @property
    def rank(self) -> int:
        return self.features.shape[1]

    def coefficients(self, z: Vector) -> Vector:
        """`Q z`"""
        parts = np.split(z, np.cumsum([block.shape[1] for block in self.blocks[:-1]], dtype=int))
        w = self.blocks[0] @ parts[0]
        for block, part in zip(self.blocks[1:], parts[1:], strict=True):
            w += block @ part
        return w

    @abstractmethod
    def coordinates(self, w: Vector) -> Vector:
        """The `z` of the nearest function in the subspace."""

    @abstractmethod
    def outside(self, W: Vector) -> Directions:
        """The parts of these columns that the subspace lacks."""

    @abstractmethod
    def unexplained(self) -> Vector:
        """For each row, the squared norm of the part of its features that the subspace lacks."""

    @abstractmethod
    def grown(self, directions: Directions, rows: Index) -> Self:
        """With the directions, and the features of these rows, where they are new."""

    def in_double_precision(self) -> Basis:
        return self

    def _projected(self, W: Vector) -> Vector:
        return W - self.coefficients(self.coordinates(W))

    def _with(self, block: Vector, features: Vector) -> Self:
        features = np.hstack([self.features, features], dtype=self.features.dtype)
        return replace(self, blocks=(*self.blocks, block), features=features)


@dataclass(frozen=True, eq=False)
class RKHSBasis(Basis):
    """Growing it continues a Cholesky factorisation of `K`, and takes no product with it."""

    @classmethod
    def of(cls, kernel: KernelMatrix, factor: PartialCholesky) -> RKHSBasis:
        L, pivots, _ = factor
        Q = np.zeros(L.shape)
        if len(pivots):
            Q[pivots] = lapack.dtrtri(np.tril(L[pivots]), lower=1)[0].T
        return cls(kernel, (Q,), L)

    def coordinates(self, w: Vector) -> Vector:
        return self.features.T @ w

    def outside(self, W: Vector) -> Directions:
        D = self._projected(W)
        return Directions(D, self.kernel.times(D))

    def unexplained(self) -> Vector:
        return (self.kernel.diagonal - _row_squares(self.features)).clip(0)

    def grown(self, directions: Directions, rows: Index) -> Self:
        picks = np.zeros((len(self.features), len(rows)))
        picks[rows, np.arange(len(rows))] = 1.0
        V = np.hstack([directions.coefficients, picks])
        images = np.hstack([directions.images, self.kernel.block(slice(None), rows)])
        inside = np.hstack([self.coordinates(directions.coefficients), self.features[rows].T])
        images -= self.features @ inside
        gram = np.vstack([directions.coefficients.T @ images, images[rows]])
        kept, R = _independent(gram, np.abs(self.kernel.diagonal) @ V**2)
        V = V[:, kept] - self.coefficients(inside[:, kept])
        return self._with(_divided(V, R), _divided(images[:, kept], R))


@dataclass(frozen=True, eq=False)
class RidgeBasis(Basis):
    """Growing it takes one product with `K`."""

    probes: Vector
    """Random columns. What the subspace lacks of them estimates what it lacks of each row."""
    lacking: Vector
    """`K` times the part of the probes that lies outside."""

    @classmethod
    def of(cls, kernel: KernelMatrix, Q: Vector, single: bool) -> RidgeBasis:
        probes = np.random.default_rng(0).standard_normal((len(Q), _PROBES))
        features = kernel.times(Q, single=single)
        lacking = kernel.times(probes, single=single) - features @ (Q.T @ probes)
        features = features.astype(np.float32 if single else float, copy=False)
        return cls(kernel, (Q,), features, probes, lacking)

    def in_double_precision(self) -> RidgeBasis:
        return self.of(self.kernel, np.hstack(self.blocks), single=False)

    def coordinates(self, w: Vector) -> Vector:
        return np.concatenate([block.T @ w for block in self.blocks])

    def outside(self, W: Vector) -> Directions:
        D = self._projected(W)
        return Directions(D, D)

    def unexplained(self) -> Vector:
        return _row_squares(self.lacking) / _PROBES

    def grown(self, directions: Directions, rows: Index) -> Self:
        features = self._projected(self.kernel.block(slice(None), rows))
        V = _orthonormal(np.hstack([directions.coefficients, features]))
        # Rounding leaves a part inside, which is nearly all of a column that was not new.
        V = self._projected(V)
        kept, R = _independent(V.T @ V, np.ones(V.shape[1]), least=1e-2)
        V = _divided(V.take(kept, axis=1), R)
        features = self.kernel.times(V, single=self.single)
        lacking = self.lacking - features @ (V.T @ self.probes)
        return replace(self._with(V, features), lacking=lacking)


def partial_cholesky(
    kernel: KernelMatrix, eigenvalue: float, most: int, patient: bool = True
) -> PartialCholesky:
    """Randomly pivoted Cholesky, until the eigenvalues left out are about `eigenvalue`.

    It stops sooner at `most` columns, or unless `patient`, once those are unlikely to do. A kernel
    with no pivot at all gets one column of zeros.
    """
    sizes, generator = np.abs(kernel.diagonal), np.random.default_rng(0)
    left, pivots = kernel.diagonal.clip(0), np.zeros(0, dtype=np.intp)
    rows = np.zeros((most, len(sizes)))  # pages that are never written take no memory
    means, reached = list[float](), False
    while not reached and (rank := len(pivots)) < most:
        chosen = sample_rows(left, min(_PIVOTS_AT_ONCE, most - rank), generator)
        block = kernel.block(slice(None), chosen) - rows[:rank].T @ rows[:rank, chosen]
        kept, R = _independent(block[chosen], sizes[chosen])
        if reached := not len(kept):
            break
        block = _divided(block.take(kept, axis=1), R)
        rows[rank : rank + len(kept)], pivots = block.T, np.concatenate([pivots, chosen[kept]])
        explained = _row_squares(block)
        left = np.where(left - explained > _DEPENDENT * sizes, left - explained, 0.0)
        means.append(explained.sum() / len(kept))
        reached = means[-1] <= eigenvalue
        if not patient and _hoped(means, (most - len(pivots)) / len(kept)) > eigenvalue:
            break
    return PartialCholesky(rows[: max(len(pivots), 1)].T.copy(), pivots, reached)


def _hoped(means: list[float], steps: float) -> float:
    """The least that these will come to, since eigenvalues fall ever more slowly.

    The rate is that of the latter half, as single steps of random pivots often rise.
    """
    span = len(means) // 2
    return means[-1] * min(means[-1] / means[-1 - span], 1.0) ** (steps / span) if span else 0.0


def sample_rows(scores: Vector, count: int, generator: np.random.Generator) -> Index:
    """Up to `count` distinct rows, each drawn in proportion to its score."""
    candidates = np.flatnonzero(scores > 0)
    keys = scores[candidates] / generator.exponential(size=len(candidates))
    return candidates[np.argsort(-keys)[:count]]


def _independent(gram: Vector, sizes: Vector, least: float = _DEPENDENT) -> tuple[Index, Vector]:
    """The columns that add `least` of their `sizes` to the others, and their Cholesky factor."""
    scale = np.sqrt(np.where(sizes > 0, sizes, 1.0))
    gram = gram / scale / scale[:, None]
    if not gram.diagonal().max(initial=0.0) > least:  # LAPACK takes any positive first pivot
        return np.zeros(0, dtype=np.intp), np.zeros((0, 0))
    R, order, rank, _ = lapack.dpstrf(gram, tol=least)
    kept = order[:rank] - 1
    return kept, np.triu(R[:rank, :rank]) * scale[kept]


def _orthonormal(V: Vector) -> Vector:
    """Nearly orthonormal columns with nearly the same span. A second call makes them so."""
    gram = V.T @ V
    kept, R = _independent(gram, gram.diagonal())
    return _divided(V.take(kept, axis=1), R)


def _divided(V: Vector, R: Vector) -> Vector:
    """`V R^-1`, which may overwrite `V`."""
    return solve_transposed(R, V.T, overwrite=True).T if len(R) else V


def _row_squares(A: Vector) -> Vector:
    return np.einsum("ij,ij->i", A, A)
