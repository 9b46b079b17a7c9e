"""How the rows spread: the axes that a plane can use, and the plane that lies nearest a cluster."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from tsvmopt.losses import Vector
from tsvmopt.modeling import Block, Term
from tsvmopt.modeling.language import SQUARE
from tsvmopt.modeling.operators import Explicit
from tsvmopt.modeling.subset import chunks, dense, scale_rows

_FLAT = 1e-10
_TIE_BREAK = 1e-10


@dataclass(frozen=True, eq=False)
class Spread:
    """The principal axes of all the rows. Constant or dependent columns make some of them flat."""

    axes: Vector
    """Those along which the rows vary, as columns."""
    scatters: Vector
    """The sum of squares along each of `axes`."""
    flat_axes: Vector

    @classmethod
    def of(cls, rows: Block) -> Spread:
        scatters, axes = linalg.eigh(_mean_and_scatter(rows)[1], driver="evd")
        varies = scatters > _FLAT * scatters[-1]
        return cls(axes[:, varies], scatters[varies], axes[:, ~varies])

    def flat_terms(self, size: int) -> list[Term]:
        """A penalty that is zero unless `w` has a part along a flat axis.

        Such a plane passes through every row, so it would be the best of each cluster.
        """
        if not (self.flat_axes.size and self.axes.size):
            return []
        rows = np.pad(self.flat_axes.T, [(0, 0), (0, size - len(self.axes))])
        return [Term("flat", SQUARE.at(), Explicit(rows), weight=float(self.scatters[-1]))]

    def kpc_plane(self, own: Block, rest: Block, margin: float) -> Vector:
        """The plane nearest the own rows, scaled to a median `|f|` of `margin` on the rest.

        Of several that pass through all the own rows, it is the one across which the data spread.
        """
        if not self.axes.size:
            return np.zeros(len(self.axes) + 1)
        mean, scatter = _mean_and_scatter(own)
        scatter = self.axes.T @ scatter @ self.axes - _TIE_BREAK * np.diag(self.scatters)
        w = self.axes @ linalg.eigh(scatter, subset_by_index=(0, 0))[1][:, 0]
        w *= np.sign(w[np.abs(w).argmax()])
        distances = np.abs(rest.features.dot(w, -w @ mean))
        off_plane = distances > 1e-6 * distances.max(initial=0.0)
        if off_plane.any():
            weights = rest.weights[off_plane]
            w *= margin / np.quantile(
                distances[off_plane], 0.5, weights=weights, method="inverted_cdf"
            )
        return np.append(w, -w @ mean)


def _mean_and_scatter(block: Block) -> tuple[Vector, Vector]:
    weights = block.weights
    mean = block.features.adjoint(weights) / weights.sum()
    rows = block.features
    if rows.sparse:
        roots = scale_rows(rows.matrix(), np.sqrt(weights))
        return mean, dense(roots.T @ roots) - weights.sum() * np.outer(mean, mean)
    scatter = np.zeros((len(mean),) * 2)
    for chunk in chunks(*rows.shape, least=len(mean)):
        roots = scale_rows(rows.take(chunk).matrix() - mean, np.sqrt(weights[chunk]))
        scatter += roots.T @ roots
    return mean, scatter
