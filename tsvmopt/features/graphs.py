"""Neighbour graphs, and the sparse row operators that declarations make of them.

Row `i` has an edge `e_ij = exp(-|x_i - x_j|^2 / heat)` to each of its `n_neighbors` nearest other
rows. The operators carry the sample weights, so that a whole weight equals that many copies of a
row: it fills that many places among the neighbours, its own included. A weight below one fills
one place, and weakens the edge.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import add
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import check_array

from tsvmopt.language.affine import Affine
from tsvmopt.language.operators import stack
from tsvmopt.language.parameters import is_count, is_number
from tsvmopt.language.planes import Plane
from tsvmopt.language.subset import Index, Matrix, scale_rows
from tsvmopt.language.values import RowBlock
from tsvmopt.losses import Vector
from tsvmopt.runtime.interruption import uninterrupted

if TYPE_CHECKING:
    import networkx

__all__ = ["Graph", "arle", "differences", "global_weights", "incidence", "neighbours"]


@dataclass(frozen=True, eq=False)
class Graph:
    """A directed graph on the rows. Edges are kept as logarithms, since they underflow."""

    targets: Index
    """For each row, itself and then its neighbours, nearest first."""
    log_edges: Vector
    """`log e_ij` for each of `targets`; minus infinity where there is no edge."""
    sample_weight: Vector

    @property
    def adjacency(self) -> Matrix:
        """`e_ij`"""
        return self._matrix(np.exp(self.log_edges))

    @property
    def local_weights(self) -> Matrix:
        """`S_ij = e_ij / d_i`, with `d_i = sum_j e_ij`: the weights that reconstruct a row."""
        return self._matrix(softmax(self.log_edges, axis=1))

    @property
    def global_weights(self) -> Vector:
        """`g_i = d_i / sum(d)`, for each unit of sample weight. An outlier's is small."""
        log_degrees = np.logaddexp.reduce(self.log_edges, axis=1)
        return softmax(log_degrees + np.log(self.sample_weight)) / self.sample_weight

    @property
    def laplacian(self) -> Matrix:
        """`L`, such that `f'Lf = 1/2 sum_ij e_ij (f_i - f_j)^2`."""
        rows = self.incidence()
        return sparse.csr_array(rows.T @ rows)

    def arle(self) -> Matrix:
        """`sqrt(g) (I - S)`, whose squares sum each row's weighted error of reconstruction."""
        errors = sparse.eye_array(len(self.targets), format="csr") - self.local_weights
        return scale_rows(errors, np.sqrt(self.sample_weight * self.global_weights))

    def incidence(self) -> Matrix:
        """The incidence matrix: a row for each pair of neighbours, or one row of zeros."""
        directed = scale_rows(self.adjacency, self.sample_weight)
        pairs = sparse.triu(directed + directed.T, k=1, format="coo")
        root, edges = np.sqrt(pairs.data / 2), np.arange(pairs.nnz)
        positions = np.tile(edges, 2), np.concatenate([pairs.row, pairs.col])
        shape = max(pairs.nnz, 1), len(self.targets)
        return sparse.csr_array((np.concatenate([root, -root]), positions), shape)

    def to_networkx(self) -> networkx.DiGraph:
        """Nodes are row numbers with a `global_weight`; edges have `weight` and `local_weight`."""
        with uninterrupted():
            import networkx

        graph = networkx.DiGraph()
        for row, weight in enumerate(self.global_weights.tolist()):
            graph.add_node(row, global_weight=weight)
        edges, local = np.exp(self.log_edges), softmax(self.log_edges, axis=1)
        for row, place in np.argwhere(self.log_edges > -np.inf).tolist():
            weights = {"weight": float(edges[row, place]), "local_weight": float(local[row, place])}
            graph.add_edge(row, int(self.targets[row, place]), **weights)
        return graph

    def _matrix(self, values: Vector) -> Matrix:
        """It takes over `values`."""
        starts, shape = np.arange(len(values) + 1) * values.shape[1], (len(values), len(values))
        matrix = sparse.csr_array((values.ravel(), self.targets.flatten(), starts), shape)
        matrix.eliminate_zeros()
        matrix.sort_indices()
        return matrix


def neighbours(
    X: Any, n_neighbors: int = 5, heat: float | str = "scale", sample_weight: Any = None
) -> Graph:
    """The graph from each row to its nearest other rows, or to all of them if they are too few.

    `heat="scale"` is the mean squared length of an edge. A lone row is its own neighbour.
    """
    X = check_array(X, accept_sparse="csr", dtype=float)
    weight = np.ones(X.shape[0]) if sample_weight is None else np.asarray(sample_weight, float)
    if weight.shape != (X.shape[0],) or not np.all((weight > 0) & (weight < np.inf)):
        raise ValueError(f"sample_weight must be {X.shape[0]} positive numbers, one for each row")
    if not is_count(n_neighbors):
        raise ValueError(f"n_neighbors must be a positive whole number, not {n_neighbors!r}")
    if not (is_number(heat) and float(heat) > 0) and heat != "scale":
        raise ValueError(f"heat must be 'scale' or a positive number, not {heat!r}")

    targets, squares = _nearest(X, min(n_neighbors, X.shape[0] - 1))
    copies = _copies(weight[targets], n_neighbors)
    if heat == "scale":
        heat = np.average(squares, weights=copies * weight[:, None]) or 1.0
    with np.errstate(divide="ignore"):
        return Graph(targets, np.log(copies) - squares / float(heat), weight)


def _nearest(X: Matrix, count: int) -> tuple[Index, Vector]:
    """Each row and its `count` nearest others, with their squared distances."""
    itself, zeros = np.arange(X.shape[0])[:, None], np.zeros((X.shape[0], 1))
    if not count:
        return itself, zeros
    # The search expands the squares, which loses precision far from the origin.
    centred = X if sparse.issparse(X) else X - X.mean(axis=0)
    distances, others = NearestNeighbors(n_neighbors=count).fit(centred).kneighbors()
    return np.hstack([itself, others]), np.hstack([zeros, distances**2])


def _copies(weights: Vector, n_neighbors: int) -> Vector:
    """How much of each candidate's weight falls within the first `n_neighbors` places."""
    places = np.maximum(weights, 1.0)
    if weights.shape[1] > 1:
        places[:, 0] -= 1
    free = n_neighbors - (np.cumsum(places, axis=1) - places)
    return np.clip(free, 0.0, places, out=free) * np.minimum(weights, 1.0, out=places)


def arle(
    X: Any, n_neighbors: int = 5, heat: float | str = "scale", sample_weight: Any = None
) -> Matrix:
    """`sqrt(g) (I - S)`, for `tv.square(own.compute(tv.graphs.arle) @ f(own))`."""
    return neighbours(X, n_neighbors, heat, sample_weight).arle()


def incidence(
    X: Any, n_neighbors: int = 5, heat: float | str = "scale", sample_weight: Any = None
) -> Matrix:
    """`B` with `B'B` the Laplacian, for `tv.square(own.compute(tv.graphs.incidence) @ f(own))`."""
    return neighbours(X, n_neighbors, heat, sample_weight).incidence()


def global_weights(
    X: Any, n_neighbors: int = 5, heat: float | str = "scale", sample_weight: Any = None
) -> Vector:
    """`g`, for `tv.hinge(1 + f(rest), weights=rest.compute(tv.graphs.global_weights))`."""
    return neighbours(X, n_neighbors, heat, sample_weight).global_weights


def differences(f: Plane, *blocks: RowBlock, n_neighbors: Any = 5, heat: Any = "scale") -> Affine:
    """`B f` on one graph over several row blocks, so that its `tv.square` is `f'Lf`."""
    weights = [block.weights for block in blocks]
    parts = blocks[0].compute(
        _joint_incidence, *blocks[1:], *weights, n_neighbors=n_neighbors, heat=heat
    )
    return reduce(add, (parts[index] @ f(block) for index, block in enumerate(blocks)))


def _joint_incidence(*rows_then_weights: Any, n_neighbors: int, heat: float | str) -> list[Matrix]:
    """The incidence matrix of all the blocks together, cut into the columns of each."""
    n_blocks = len(rows_then_weights) // 2
    blocks, weights = rows_then_weights[:n_blocks], rows_then_weights[n_blocks:]
    whole = incidence(stack(blocks), n_neighbors, heat, np.concatenate(weights))
    ends = np.cumsum([0, *map(len, weights)])
    return [whole[:, start:stop] for start, stop in pairwise(ends)]
