"""Eliminate the dual coefficients that have no bounds, which leaves a problem in a box."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from tsvmopt.language.subset import Index
from tsvmopt.losses import Vector

Blocks = Callable[[Index, Index], Vector]
"""Gives a new array with these rows and columns of a dual's Hessian."""


@dataclass(frozen=True, eq=False)
class Elimination:
    """The Hessian is `[[LL', LW], [W'L', W'W + Q]]`, with the unbounded block first.

    A slope may be a vector, or have a row for each of several problems.
    """

    L: Vector
    W: Vector
    Q: Vector
    """In double precision, whatever that of the factor."""

    @classmethod
    def of(cls, blocks: Blocks, unbounded: Index, boxed: Index, softness: Vector) -> Elimination:
        """`softness` is added to the unbounded block's diagonal. It may raise `LinAlgError`."""
        S, W = blocks(unbounded, unbounded), blocks(unbounded, boxed)
        S.flat[:: len(S) + 1] += softness
        L, failed = get_lapack_funcs("potrf", [S])(S.T, lower=1, clean=0, overwrite_a=1)
        if failed:
            raise np.linalg.LinAlgError("the unbounded block is not positive definite")
        if W.size:
            trsm = get_blas_funcs("trsm", [L])
            W = trsm(1.0, L, W.T, side=1, lower=1, trans_a=1, overwrite_b=1).T
        Q = blocks(boxed, boxed).astype(float, copy=False)
        Q -= W.T @ W
        return cls(L, W, Q)

    def reduce(self, unbounded: Vector, boxed: Vector) -> tuple[Vector, Vector]:
        """From the two parts of the slope, the `t` of `restore` and the slope in the box."""
        t = self._solve(unbounded)
        return t, boxed - t @ self.W

    def restore(self, t: Vector, boxed: Vector) -> Vector:
        """The best step of the unbounded coefficients, given that of the others."""
        return self._solve(t - boxed.astype(t.dtype) @ self.W.T, transposed=True)

    def _solve(self, x: Vector, transposed: bool = False) -> Vector:
        trtrs = get_lapack_funcs("trtrs", [self.L])
        return trtrs(self.L, x.T, lower=1, trans=int(transposed))[0].T
