"""The standard form's last change of variables, which gives its rows about unit length."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from tsvmopt.language.subset import Matrix
from tsvmopt.losses import Vector
from tsvmopt.rewrites.whitening import scale_columns

_MOST_MIXED = 1500
_WORTH_MIXING = 1e4
_SINGULAR = 1e13


@dataclass(frozen=True, eq=False)
class Units:
    """The whitening's variable is `scales * v`, once the flat part of `v` is solved by `R`."""

    scales: Vector
    R: Vector | None = None
    """Makes the flat columns orthogonal, where they are nearly dependent."""

    @classmethod
    def choose(
        cls,
        A: Matrix,
        n_curved: int,
        scale: float,
        row_weights: Callable[[], Vector],
        penalised: bool,
    ) -> Units:
        n_rows, n_flat = A.shape[0], A.shape[1] - n_curved
        scales = np.full(A.shape[1], scale**-0.5)
        if not n_flat:
            return cls(scales)
        scales[n_curved:] = np.sqrt(max(n_rows, 1) / n_flat)
        # With few rows, many are a penalty's, and mixing them would blur its zeros.
        most = min(n_rows / 3 if penalised else n_rows, _MOST_MIXED)
        if not (isinstance(A, np.ndarray) and 1 < n_flat <= most):
            return cls(scales)
        weights = row_weights()
        R: Matrix = np.linalg.qr(A[:, n_curved:] * (weights / weights.max())[:, None], mode="r")
        reciprocal_condition = lapack.dtrcon(R)[0]
        return cls(scales, R if 1 / _SINGULAR < reciprocal_condition < 1 / _WORTH_MIXING else None)

    def rows(self, A: Matrix) -> Matrix:
        A = scale_columns(A, self.scales)
        if self.R is not None:
            flat = slice(-len(self.R), None)
            A[:, flat] = solve_triangular(self.R, A[:, flat].T, trans="T").T
        return A

    def forward(self, whitened: Vector) -> Vector:
        v = whitened / self.scales
        if self.R is not None:
            v[-len(self.R) :] = self.R @ v[-len(self.R) :]
        return v

    def back(self, v: Vector) -> Vector:
        whitened = v * self.scales
        if self.R is not None:
            flat = slice(-len(self.R), None)
            whitened[flat] = solve_triangular(self.R, whitened[flat], check_finite=False)
        return whitened
