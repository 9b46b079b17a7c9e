"""Compiled passes over `data[index]`, which read any float type in place and sum in doubles."""

from typing import Any

from tsvmopt.losses import Vector
from tsvmopt.runtime.jit import allocation_free


@allocation_free
def dot(data: Any, index: Any, w: Vector, shift: float, out: Vector) -> None:
    for position in range(index.size):
        row, total = data[index[position]], shift
        for j in range(w.size):
            total += row[j] * w[j]
        out[position] = total


@allocation_free
def adjoint(data: Any, index: Any, y: Vector, out: Vector) -> None:
    for position in range(index.size):
        factor = y[position]
        if factor != 0:
            row = data[index[position]]
            for j in range(out.size):
                out[j] += factor * row[j]


@allocation_free
def gather_augmented(data: Any, index: Any, factors: Vector, out: Vector) -> None:
    """The rows `factor * (x, 1)`."""
    for position in range(index.size):
        row, target, factor = data[index[position]], out[position], factors[position]
        for j in range(row.size):
            target[j] = factor * row[j]
        target[row.size] = factor


@allocation_free
def gather_block(
    G: Any, rows: Any, columns: Any, left: Vector, right: Vector, shift: float, out: Any
) -> None:
    """`out = diag(left) (G[rows][:, columns] + shift) diag(right)`"""
    for i in range(len(rows)):
        row, target = G[rows[i]], out[i]
        for j in range(len(columns)):
            target[j] = (row[columns[j]] + shift) * (left[i] * right[j])
