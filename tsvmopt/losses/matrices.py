"""Norms and cones of a block that is read as a matrix, row by row."""

from math import sqrt
from typing import Any

import numpy as np
from scipy import sparse

from tsvmopt.losses.base import Mask, Vector, Weight
from tsvmopt.losses.cones import Cone, Norm
from tsvmopt.losses.conic import ConicModel, Expression, packing


class _Shaped:
    """One of the two lengths may be -1, as in NumPy."""

    def __init__(self, rows: float, columns: float) -> None:
        self.shape = int(rows), int(columns)

    def matrix(self, r: Any) -> Any:
        return r.reshape(self.shape)


class NuclearNorm(_Shaped, Norm):
    """The sum of the singular values."""

    subscripts = ("*", "op")
    meaning = "the sum of the singular values of a vector read as a matrix, and {} the largest"

    def value(self, r: Vector) -> float:
        return float(np.linalg.norm(self.matrix(r), "nuc"))

    def dual_norm(self, y: Vector) -> float:
        return float(np.linalg.norm(self.matrix(y), 2))

    def subgradient(self, r: Vector) -> Vector:
        U, values, V = np.linalg.svd(self.matrix(r), full_matrices=False)
        return ((U * (values > len(r) * np.spacing(values[0]))) @ V).ravel()

    def project(self, y: Vector, radius: float) -> Vector:
        U, values, V = np.linalg.svd(self.matrix(y), full_matrices=False)
        return y if values[0] <= radius else ((U * np.minimum(values, radius)) @ V).ravel()

    def prox(self, x: Vector, step: Weight = 1.0) -> Vector:
        """Subtracting the projection would leave its rounding in place of the zeros."""
        U, values, V = np.linalg.svd(self.matrix(x), full_matrices=False)
        return ((U * np.maximum(values - step, 0.0)) @ V).ravel()

    def epigraph(self, model: ConicModel, r: Expression, size: int) -> Expression:
        """Half the least trace of a semidefinite `[[S, R], [R', T]]`."""
        rows, columns = self.matrix(np.arange(size)).shape
        order = rows + columns
        i, j = packing(order)
        given = np.flatnonzero((i < rows) & (j >= rows))
        free = np.setdiff1d(np.arange(len(i)), given)
        places = sparse.eye_array(len(i), format="csr")
        of_r = given[np.argsort(i[given] * columns + j[given])]
        slacks = model.variable(len(free))
        model.semidefinite(places[of_r].T @ r * sqrt(2) + places[free].T @ slacks)
        return (i == j)[free] / 2 @ slacks


class GroupNorm(_Shaped, Norm):
    """The sum of the rows' Euclidean norms."""

    subscripts = ("2,1", "2,inf")
    meaning = "the sum of the row norms of a vector read as a matrix, and {} the largest"

    def lengths(self, r: Vector) -> Vector:
        return np.linalg.norm(self.matrix(r), axis=1, keepdims=True)

    def value(self, r: Vector) -> float:
        return float(self.lengths(r).sum())

    def dual_norm(self, y: Vector) -> float:
        return float(self.lengths(y).max())

    def subgradient(self, r: Vector) -> Vector:
        lengths = self.lengths(r)
        return (self.matrix(r) / np.where(lengths > 0, lengths, 1.0)).ravel()

    def project(self, y: Vector, radius: float) -> Vector:
        lengths = self.lengths(y)
        factors = np.divide(radius, lengths, out=np.ones_like(lengths), where=lengths > radius)
        return (self.matrix(y) * factors).ravel()

    def at_kink(self, r: Vector, near: Weight) -> Mask:
        small = self.matrix(np.abs(r) <= near)
        return np.repeat(small.all(axis=1), small.shape[1])

    def epigraph(self, model: ConicModel, r: Expression, size: int) -> Expression:
        count = len(self.matrix(np.arange(size)))
        heights = model.variable(count)
        model.second_order(heights, r)
        return np.ones(count) @ heights


class SecondOrderCones(_Shaped, Cone):
    """A height for each row, and then the matrix. No row's norm is above its height."""

    def count(self, size: int) -> int:
        rows, columns = self.shape
        return rows if rows > 0 else size // (columns + 1)

    def split_heights(self, r: Vector) -> tuple[Vector, Vector]:
        count = self.count(len(r))
        return r[:count], r[count:].reshape(count, -1)

    def project(self, r: Vector) -> Vector:
        heights, rows = self.split_heights(r)
        lengths = np.linalg.norm(rows, axis=1)
        outside, middle = lengths > heights, np.maximum(heights + lengths, 0.0) / 2
        factors = np.divide(
            middle, lengths, out=np.ones_like(lengths), where=outside & (lengths > 0)
        )
        return np.append(np.where(outside, middle, heights), rows * factors[:, None])

    def clip(self, y: Vector, weight: Weight) -> Vector:
        return -self.project(-y)  # the cone is its own dual, and this cancels no digits

    def rays(self, y: Vector) -> Any:
        heights, rows = self.split_heights(y)
        cones = np.arange(len(heights))
        owners = np.append(cones, np.repeat(cones, rows.shape[1]))
        return sparse.csr_array((y, (owners, np.arange(len(y)))))

    def pooled(self, sizes: Vector) -> Vector:
        heights, rows = self.split_heights(sizes)
        lengths = np.hypot(heights, np.linalg.norm(rows, axis=1))
        return np.append(lengths, np.repeat(lengths, rows.shape[1]))

    def constrain(self, model: ConicModel, r: Expression, size: int) -> None:
        model.second_order(r[: self.count(size)], r[self.count(size) :])
