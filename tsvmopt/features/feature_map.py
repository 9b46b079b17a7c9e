"""The fitted feature map: standardise, then apply the kernel."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Self, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_array, check_random_state
from sklearn.utils.extmath import row_norms
from sklearn.utils.validation import validate_data

from tsvmopt.features import kernel_planes
from tsvmopt.features.definiteness import is_symmetric, root_of
from tsvmopt.features.kernels import PRECOMPUTED, Kernel, check_kernel
from tsvmopt.language.binding import Block, Root, Space, inner_products
from tsvmopt.language.kernel_matrix import KernelMatrix, entries, product
from tsvmopt.language.kernel_rows import KernelRows
from tsvmopt.language.parameters import is_count
from tsvmopt.language.subset import Matrix, RowSubset, chunks, dense
from tsvmopt.losses import Vector, Weight
from tsvmopt.parts import Record, Saved, numbers, require
from tsvmopt.rewrites.whitening import scale_columns

ARRAY_RULES: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}
MATRIX_FREE_FROM = 400  # rows
_ROWS_TO_CHECK = 2000

Measure: TypeAlias = Callable[["FeatureMap", Vector], Vector]
"""Gives a number for each row `(w, b)` on a plain map."""


@dataclass(frozen=True, eq=False)
class FeatureMap(Saved):
    kind = "rows"

    mean: Vector | None = None
    scale: Vector | None = None
    kernel: Kernel | None = None
    basis: Matrix | None = None
    """The training rows or the landmarks, standardised."""
    sample_shape: tuple[int, int] | None = field(default=None, kw_only=True)
    """That of the training samples, if they were matrices."""

    @classmethod
    def standardising(cls, X: Matrix, weight: Weight) -> FeatureMap:
        """Sparse rows are scaled but not centred, which would make them dense."""
        centre = not sparse.issparse(X)
        weights = weight if isinstance(weight, np.ndarray) else None
        scaler = StandardScaler(with_mean=centre).fit(_canonical(X), sample_weight=weights)
        return cls(scaler.mean_ if centre else None, scaler.scale_)

    def with_kernel(
        self, kernel: Kernel, inputs: Matrix, landmarks: Any, random_state: Any
    ) -> FeatureMap:
        """`landmarks` is `None` or "all" for all the inputs, a count, or the rows themselves."""
        n_rows, n_features = inputs.shape
        if landmarks is None or is_all(landmarks):
            basis = inputs
        elif is_count(landmarks):
            chosen = check_random_state(random_state).permutation(n_rows)[: int(landmarks)]
            basis = inputs[np.sort(chosen)]
        elif np.ndim(landmarks) == 2 and np.shape(landmarks)[1] == n_features:
            basis = self.inputs(check_array(landmarks, accept_sparse="csr", input_name="landmarks"))
        else:
            raise ValueError(
                f"landmarks must be None, 'all', a positive count, or rows of {n_features} features"
            )
        return replace(self, kernel=kernel, basis=basis.astype(float, copy=True))

    def for_prediction(self) -> Self:
        """Without a precomputed kernel's training matrix."""
        if self.kernel is None or self.kernel.table is None:
            return self
        return replace(self, kernel=replace(self.kernel, table=None))

    def with_basis(self, inputs: Matrix) -> Self:
        return self if self.kernel is None else replace(self, basis=inputs.astype(float))

    @property
    def n_basis(self) -> int:
        """Of the largest function; zero in the linear form."""
        return 0 if self.basis is None else self.basis.shape[0]

    @property
    def n_matrices(self) -> int:
        """How many kernel matrices a fit holds."""
        return 1

    @property
    def n_views(self) -> int:
        return 1

    @property
    def n_functions(self) -> int:
        """Of one plane: its views, or its tasks."""
        return 1

    def n_columns(self, n_inputs: int) -> int:
        return self.n_basis or n_inputs

    def block(self, inputs: Any, weight: Weight = 1.0, target: Vector | None = None) -> Block:
        return Block.of(self.features(inputs), inputs, weight, target)

    def root(self) -> Root:
        return None if self.kernel is None else cache(self.rkhs_root)

    def roots(self) -> dict[Space, Root]:
        """Those of the `spaces` of its blocks."""
        return {}

    def planes_of(self, coefs: Vector, n_columns: int) -> Vector:
        """The solutions' coefficients, as a row `(w, b)` for each plane on `features`."""
        return coefs.reshape(-1, n_columns + 1)

    def view_planes(self, planes: Vector) -> Vector:
        """Planes that give the values of the first view, then those of the second, and so on."""
        return planes

    def measured(self, planes: Vector, measure: Measure) -> Vector:
        """A table of functions by planes."""
        return measure(self, planes)[None]

    def at_rows(self, table: Vector, inputs: Callable[[], Any]) -> Vector:
        """A table from `measured`, such that it broadcasts to samples by views by planes."""
        return table

    def view_norms(self, inputs: Any) -> Vector:
        """`k(x, x)`, by samples and views."""
        return self.squared_norms(inputs)[:, None]

    def between(self, X: Matrix, Z: Matrix) -> Vector:
        """The kernel matrix of two sets of points."""
        return inner_products(X, Z) if self.kernel is None else self.kernel(X, Z.astype(float))

    def read(self, model: Any, X: Any) -> Any:
        """Check samples against those that the model was fitted on."""
        X, shape = flattened(X)
        if shape and self.sample_shape not in (None, shape):
            raise ValueError(
                f"the samples have the shape {shape}, but the model's had {self.sample_shape}"
            )
        return validate_data(model, X, reset=False, **ARRAY_RULES)

    def points(self, inputs: Any) -> Matrix:
        """A point for each input, between which distances can be measured."""
        return inputs

    def squared_norms(self, inputs: Any) -> Vector:
        """`k(x, x)` for each input."""
        points, kernel = self.points(inputs), self.kernel
        if kernel is None:
            return row_norms(points.astype(float, copy=False), squared=True)
        tiles = (points[start : start + 64] for start in range(0, points.shape[0], 64))
        return np.concatenate([kernel(tile, tile.astype(float)).diagonal() for tile in tiles])

    def inputs(self, X: Matrix) -> Matrix:
        """The rows as they are before any kernel."""
        X = _canonical(X)
        if self.mean is not None:
            X = dense(X) - self.mean
        return X if self.scale is None else scale_columns(X, 1 / self.scale)

    def features(self, inputs: Matrix) -> Matrix:
        if self.kernel is None or self.basis is None:
            return inputs
        return entries(self.kernel.tiles(inputs, self.basis))

    def basis_rows(self, before_storing: Callable[[], None]) -> RowSubset:
        """The features of the basis itself. Only those of a few rows are stored at once."""
        assert self.kernel is not None and self.basis is not None
        tiles = self.kernel.tiles(self.basis, self.basis)
        if tiles.shape[0] < MATRIX_FREE_FROM:
            return RowSubset(entries(tiles))
        if not (self.kernel.is_definite or is_symmetric(tiles)):
            before_storing()
            return RowSubset(entries(tiles))
        return KernelRows(KernelMatrix(tiles, before_storing, cache(self._check_definite)))

    def _check_definite(self) -> None:
        assert self.kernel is not None and self.basis is not None
        if not self.kernel.is_definite:
            step = 1 + (self.basis.shape[0] - 1) // _ROWS_TO_CHECK
            replace(self, basis=self.basis[::step]).rkhs_root()

    def values(self, X: Matrix, planes: Vector) -> Vector:
        """`f(x)` for each row and each plane, a few rows at a time."""
        if self.kernel is not None:
            return self._kernel_values(X, planes)
        values = np.empty((X.shape[0], len(planes)))
        thin = sparse.issparse(X) and not self.n_basis and self.mean is None
        for rows in chunks(X.shape[0], 1 if thin else planes.shape[1], least=256):
            part = self.features(self.inputs(X[rows]))
            # The order in memory would otherwise change the last digit.
            part = part if sparse.issparse(part) else np.ascontiguousarray(part)
            values[rows] = part @ planes[:, :-1].T
        return values + planes[:, -1]

    def _kernel_values(self, X: Matrix, planes: Matrix) -> Vector:
        """From the support vectors alone."""
        assert self.kernel is not None and self.basis is not None
        values = np.tile(kernel_planes.intercepts(planes), (X.shape[0], 1))
        for rows in chunks(X.shape[0], X.shape[1], least=4096):
            inputs = self.inputs(X[rows])
            for support, readers, W in kernel_planes.blocks(planes, inputs.shape[0]):
                if support.size:
                    tiles = self.kernel.tiles(inputs, self.basis[support])
                    values[rows, readers] += product(tiles, W)
        return values

    def compact(self, planes: Vector) -> Matrix:
        """The planes in the form that a fitted model keeps, and that `values` also takes."""
        return kernel_planes.compact(planes) if type(self) is FeatureMap and self.kernel else planes

    def in_user_units(self, planes: Vector) -> tuple[Vector, Vector]:
        """Linear planes as coefficients and intercepts for the unstandardised rows."""
        if self.n_basis:
            raise AttributeError(
                "coef_ and intercept_ exist only with kernel='linear' on plain rows; see planes_"
            )
        w = planes[..., :-1] / (1.0 if self.scale is None else self.scale)
        return w, planes[..., -1] - (0.0 if self.mean is None else w @ self.mean)

    def rkhs_root(self) -> Vector:
        """`R` with `R'R` the kernel matrix of the basis."""
        assert self.kernel is not None
        return root_of(self.features(self.basis), self.kernel.is_definite)

    def record(self) -> Record:
        kernel = self.kernel and {
            "kind": self.kernel.kind,
            "gamma": self.kernel.gamma,
            "degree": self.kernel.degree,
            "coef0": self.kernel.coef0,
        }
        record = {"mean": self.mean, "scale": self.scale, "kernel": kernel, "basis": self.basis}
        return record | ({"sample_shape": list(self.sample_shape)} if self.sample_shape else {})

    @classmethod
    def from_record(cls, record: Record) -> Self:
        n_inputs, kernel = record["inputs"]["count"], None
        mean, scale, basis = (
            None if record[key] is None else numbers(record, key, *rows, n_inputs)
            for key, rows in (("mean", []), ("scale", []), ("basis", [None]))
        )
        require(scale is None or (scale > 0).all(), "scale")
        if (given := record["kernel"]) is not None:
            settings = given["kind"], given["gamma"], given["degree"], given["coef0"]
            check_kernel(*settings)
            require(given["kind"] != "linear" and not isinstance(given["gamma"], str), "kernel")
            kernel = Kernel(*settings)
        features = cls(mean, scale, kernel, basis)
        if (shape := record.get("sample_shape")) is not None:
            fits = len(shape) == 2 and all(map(is_count, shape)) and np.prod(shape) == n_inputs
            require(fits, "sample_shape")
            features = replace(features, sample_shape=tuple(shape))
        require(features.needs_basis == (basis is not None), "basis")
        if kernel and kernel.kind == PRECOMPUTED:
            require(_picks_rows(basis), "basis")
        return features

    @property
    def needs_basis(self) -> bool:
        return self.kernel is not None


def is_all(landmarks: Any) -> bool:
    """Whether the basis is every row given to `fit`, those of further blocks included."""
    return isinstance(landmarks, str) and landmarks == "all"


def flattened(X: Any) -> tuple[Any, Any]:
    """Samples that are matrices as rows, in row-major order, and their shape. Others stay."""
    if isinstance(X, list | tuple) and len(X) and np.ndim(X[0]) == 2:
        if len(shapes := {np.shape(each) for each in X}) > 1:
            raise ValueError(f"the samples are matrices of different shapes: {sorted(shapes)[:3]}")
        X = np.asarray(X)
    if getattr(X, "ndim", None) != 3:
        return X, None
    count, rows, columns = X.shape
    return np.asarray(X).reshape(count, rows * columns), (rows, columns)


def _picks_rows(basis: Matrix) -> bool:
    return sparse.issparse(basis) and bool((np.diff(basis.indptr) == 1).all())


def _canonical(X: Matrix) -> Matrix:
    """A sparse matrix may have duplicate entries, which scikit-learn's norms would square apart."""
    if not sparse.issparse(X):
        return X
    X = sparse.csr_array(X)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X
