"""From a set `A` to the row of its support function: `max over a in A of k(a, x_k)`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import validate_data

from tsvmopt.features import kernel_planes
from tsvmopt.features.feature_map import FeatureMap
from tsvmopt.features.sets import Sets, holds_sets
from tsvmopt.language.operators import Picks, stack
from tsvmopt.language.parameters import is_count
from tsvmopt.language.subset import Index, Matrix, chunks
from tsvmopt.losses import Vector

_BEYOND_THE_AXES = 200
_KERNEL_POINTS = 1000
_DWARFING = 1e6


@dataclass(frozen=True, eq=False)
class SupportFunctions(FeatureMap):
    """`basis` holds the sampling points. With no kernel, `k(a, x)` is `a.x`.

    In many dimensions most linear directions are axes, and `basis` is then sparse.
    """

    kind = "sets"

    @property
    def needs_basis(self) -> bool:
        return True

    def read(self, model: Any, X: Any) -> Sets:
        return read_sets(model, X, reset=False)

    def points(self, inputs: Sets) -> Vector:
        """The centroids."""
        return np.add.reduceat(inputs.centres, inputs.starts) / inputs.sizes[:, None]

    def sampled(self, instances: Vector, directions: Any, random_state: Any) -> SupportFunctions:
        """`directions` is `None`, a count, or the sampling points themselves."""
        n_features = instances.shape[1]
        if directions is None or is_count(directions):
            # Sorted and distinct, so that neither the order of the sets nor repeats matter.
            distinct, random = np.unique(instances, axis=0), check_random_state(random_state)
            if self.kernel is None:
                count = directions or 2 * n_features + _BEYOND_THE_AXES
                return replace(self, basis=_unit_directions(distinct, count, random))
            return replace(self, basis=_some(distinct, directions or _KERNEL_POINTS, random))
        if np.ndim(directions) != 2 or np.shape(directions)[1] != n_features:
            raise ValueError(
                f"directions must be None, a positive count, or rows of {n_features} features"
            )
        given = check_array(directions, dtype=float, copy=True, input_name="directions")
        return replace(self, basis=given if self.kernel is None else super().inputs(given))

    def inputs(self, X: Sets) -> Sets:
        radii = X.radii if X.radii is None or self.scale is None else X.radii / self.scale
        return Sets(super().inputs(X.centres), X.sizes, radii)

    def features(self, inputs: Sets) -> Vector:
        assert self.basis is not None
        table = np.empty((len(inputs), self.basis.shape[0]))
        for size in np.unique(inputs.sizes).tolist():
            alike = np.flatnonzero(inputs.sizes == size)
            for columns, points in _batches(self.basis, size):
                for rows in chunks(len(alike), size * len(columns)):
                    values = self._of_pieces(inputs[alike[rows]], points)
                    greatest = values.reshape(-1, size, len(columns)).max(axis=1)
                    table[np.ix_(alike[rows], columns)] = greatest
        return table

    def values(self, X: Sets, planes: Vector) -> Vector:
        """`f(A)` for each set and each plane, from the sampling points that any plane uses."""
        assert self.basis is not None
        used = kernel_planes.support(planes)
        survivors, inputs = replace(self, basis=self.basis[used]), self.inputs(X)
        values = np.empty((len(X), len(planes)))
        for rows in chunks(len(X), len(used), least=256):
            values[rows] = survivors.features(inputs[rows]) @ planes[:, used].T
        return values + planes[:, -1]

    def rkhs_root(self) -> Vector:
        return FeatureMap(kernel=self.kernel, basis=self.basis).rkhs_root()

    def _of_pieces(self, sets: Sets, points: Matrix) -> Vector:
        """The support function of each single point or box."""
        centres, radii, kernel = sets.centres, sets.radii, self.kernel
        if radii is None:
            return centres @ points.T if kernel is None else kernel(centres, points)
        if kernel is not None and kernel.kind in ("rbf", "laplacian"):
            total, power = np.zeros((len(centres), len(points))), 2 if kernel.kind == "rbf" else 1
            for centre, radius, x in zip(centres.T, radii.T, points.T, strict=True):
                total += np.maximum(np.abs(centre[:, None] - x) - radius[:, None], 0.0) ** power
            return np.exp(-kernel.gamma * total)
        # Over a box, a.x fills an interval, and a power of it is greatest at one end.
        middle, reach = centres @ points.T, radii @ abs(points).T
        if kernel is None:
            return middle + reach
        if kernel.kind != "poly":
            raise ValueError(
                "the maximum of a custom kernel over an interval is unknown; use a built-in "
                "kernel, or give each sample as a set of points"
            )
        ends = np.reshape([middle - reach, middle + reach], (-1, 1))
        return kernel(ends, np.ones((1, 1))).reshape(2, *middle.shape).max(axis=0)


def _batches(basis: Matrix, set_size: int) -> Iterator[tuple[Index, Matrix]]:
    """Chunks of sampling points, with their positions. Only the axes stay sparse."""
    positions = np.arange(basis.shape[0])
    groups = [(positions, basis)]
    if sparse.issparse(basis):
        is_axis = np.diff(basis.indptr) == 1
        groups = [
            (positions[is_axis], basis[is_axis]),
            (positions[~is_axis], basis[~is_axis].toarray()),
        ]
    for columns, points in groups:
        for part in chunks(len(columns), set_size):
            yield columns[part], points[part]


def read_sets(model: Any, X: Any, reset: bool) -> Sets:
    """Sets, or a table whose rows are single points. `reset` notes their columns on the model."""
    if not holds_sets(X):
        return Sets.of_rows(validate_data(model, X, reset=reset, dtype=float))
    sets = Sets.read(X)
    for table in [each for each in X if hasattr(each, "columns")] or [sets.centres]:
        validate_data(model, table, reset=reset, skip_check_array=True)
        reset = False
    return sets


def _some(rows: Vector, count: int, random: np.random.RandomState) -> Vector:
    return rows[np.sort(random.permutation(len(rows))[:count])]


def _unit_directions(instances: Vector, count: int, random: np.random.RandomState) -> Matrix:
    """Both ways along each axis; then instances, for up to half of the rest; then at random."""
    n_features = instances.shape[1]
    which = _some(np.arange(2 * n_features), count, random)
    axes = Picks(which % n_features, np.where(which < n_features, 1.0, -1.0), n_features)
    seen = _some(instances[instances.any(axis=1)], (count - len(which)) // 2, random)
    drawn = random.standard_normal((count - len(which) - len(seen), n_features))
    damping = _damping(instances)
    mixed = np.concatenate([seen * damping, drawn]) * damping
    mixed /= np.abs(mixed).max(axis=1, keepdims=True)
    return stack([axes.matrix(), mixed / np.linalg.norm(mixed, axis=1, keepdims=True)])


def _damping(instances: Vector) -> Vector:
    """A scale for each column: one, unless it is so large that a sum would lose the others."""
    sizes = np.abs(instances).max(axis=0)
    usual = np.quantile(sizes[sizes > 0], 0.5, method="lower") if sizes.any() else 1.0
    return usual / np.where(sizes > _DWARFING * usual, sizes, usual)
