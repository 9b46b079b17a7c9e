"""The Euclidean norm and its cone: losses of a whole block, for the conic solvers."""

import numpy as np

from tsvmopt.losses.base import Loss, Vector, Weight


class Norm(Loss):
    """`|r|`, the Euclidean norm of the block. Its weight is one number."""

    def total(self, r: Vector, weight: Weight) -> float:
        return float(weight * np.linalg.norm(r))

    def subgradient(self, r: Vector) -> Vector:
        return r / (np.linalg.norm(r) or 1.0)

    def clip(self, y: Vector, weight: Weight) -> Vector:
        length = np.linalg.norm(y)
        return y * (weight / length) if length > weight else y

    def fenchel_gap(self, r: Vector, y: Vector, weight: Weight) -> float:
        return self.total(r, weight) - float(y @ r)

    def gauge(self, y: Vector, weight: Weight) -> float:
        return float(np.linalg.norm(y) / weight)


class Cone(Loss):
    """Zero where `|r[1:]| <= r[0]`, and infinite elsewhere."""

    constrains = True

    def total(self, r: Vector, weight: Weight) -> float:
        return 0.0

    def subgradient(self, r: Vector) -> Vector:
        return np.zeros_like(r)

    def clip(self, y: Vector, weight: Weight) -> Vector:
        return -_project(-y)

    def fenchel_gap(self, r: Vector, y: Vector, weight: Weight) -> float:
        return -float(y @ r)

    def violation(self, r: Vector) -> Vector:
        return r - _project(r)


def _project(r: Vector) -> Vector:
    height, radius = r[0], np.linalg.norm(r[1:])
    if radius <= height:
        return r
    if radius <= -height:
        return np.zeros_like(r)
    return (height + radius) / 2 * np.concatenate([[1.0], r[1:] / radius])
