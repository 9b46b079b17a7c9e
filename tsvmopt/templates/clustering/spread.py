"""The principal axes of the data, and the least-squares plane of a cluster."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from tsvmopt.language import Block, Term
from tsvmopt.language.kernel_rows import KernelRows
from tsvmopt.language.operators import Explicit, Picks
from tsvmopt.language.subset import Index, RowSubset, chunks, dense, scale_rows
from tsvmopt.language.vocabulary import SQUARE
from tsvmopt.losses import Vector

WIDE = 2000
KERNEL_COLUMNS = 500
_FLAT = 1e-10
_TIE_BREAK = 1e-10


@dataclass(frozen=True, eq=False)
class Spread:
    """The principal axes of all the rows. Constant or dependent columns make some of them flat."""

    axes: Vector
    """Those along which the rows vary, as columns."""
    scatters: Vector
    """The sum of squares along each of `axes`."""
    flat_axes: Vector | None
    """The others, unless the data are wide and they are too many to hold."""
    columns: Index | None = None
    """If the kernel's matrix is not stored, the few of its columns that the axes have."""

    @classmethod
    def of(cls, rows: Block) -> Spread:
        if isinstance(rows.features, KernelRows):
            width = rows.features.shape[1]
            columns = np.sort(np.random.default_rng(0).permutation(width)[:KERNEL_COLUMNS])
            return replace(cls.of(_narrowed(rows, columns)), columns=columns)
        if is_wide(rows):
            roots = scale_rows(dense(rows.features.matrix()) - mean_of(rows), np.sqrt(rows.weights))
            axes, lengths, _ = linalg.svd(roots.T, full_matrices=False)
            varies = lengths**2 > _FLAT * lengths[0] ** 2
            return cls(axes[:, varies], lengths[varies] ** 2, None)
        scatters, axes = linalg.eigh(_scatter(rows), driver="evd")
        varies = scatters > _FLAT * scatters[-1]
        return cls(axes[:, varies], scatters[varies], axes[:, ~varies])

    def flat_terms(self, size: int) -> list[Term]:
        """A penalty that is zero unless `w` has a part along a flat axis.

        Such a plane passes through every row, so it would be the best of each cluster.
        """
        n_features, rank = self.axes.shape
        if rank in (0, n_features):
            return []
        weight, padding = float(self.scatters.max()), [(0, 0), (0, size - n_features)]

        def along(name: str, axes: Vector, weight: float) -> Term:
            return Term(name, SQUARE.at(), Explicit(np.pad(axes.T, padding)), weight=weight)

        if self.flat_axes is not None:
            return [along("flat", self.flat_axes, weight)]
        whole = Term("flat", SQUARE.at(), Picks.span(slice(0, n_features), size), weight=weight)
        return [whole, along("not_flat", self.axes, -weight)]

    def least_axis(self, own: Block) -> Vector:
        """The normal of the plane nearest the own rows.

        Of several that pass through all the own rows, it is the one across which the data spread.
        """
        if self.columns is not None:
            w = np.zeros(own.features.shape[1])
            w[self.columns] = replace(self, columns=None).least_axis(_narrowed(own, self.columns))
            return w
        if not self.axes.size:
            return np.zeros(len(self.axes))
        scatter = self.axes.T @ _scatter(own) @ self.axes
        scatter -= _TIE_BREAK * np.diag(self.scatters)
        w = self.axes @ linalg.eigh(scatter, subset_by_index=(0, 0))[1][:, 0]
        return w * np.sign(w[np.abs(w).argmax()])


def is_wide(rows: Block) -> bool:
    """Whether a matrix of features by features is large, and larger than the data."""
    n_rows, n_features = rows.features.shape
    is_long = rows.features.sparse or n_features > n_rows
    return n_features > WIDE and is_long and not isinstance(rows.features, KernelRows)


def mean_of(block: Block) -> Vector:
    return block.features.adjoint(block.weights) / block.weights.sum()


def plane_through(own: Block, rest: Block, normal: Vector, margin: float) -> Vector:
    """The plane through the own mean, scaled to a median `|f|` of `margin` on the rest."""
    plane = np.append(normal, -normal @ mean_of(own))
    distances = np.abs(rest.features.dot(plane[:-1], plane[-1]))
    off = distances > 1e-6 * distances.max(initial=0.0)
    if not off.any():
        return plane
    median = np.quantile(distances[off], 0.5, weights=rest.weights[off], method="inverted_cdf")
    return plane * (margin / median)


def _narrowed(block: Block, columns: Index) -> Block:
    return replace(block, features=RowSubset(block.features.columns(columns)))


def _scatter(block: Block) -> Vector:
    rows, weights, mean = block.features, block.weights, mean_of(block)
    if rows.sparse:
        roots = scale_rows(rows.matrix(), np.sqrt(weights))
        return dense(roots.T @ roots) - weights.sum() * np.outer(mean, mean)
    scatter = np.zeros((len(mean),) * 2)
    for chunk in chunks(*rows.shape, least=len(mean)):
        roots = scale_rows(rows.take(chunk).matrix() - mean, np.sqrt(weights[chunk]))
        scatter += roots.T @ roots
    return scatter
