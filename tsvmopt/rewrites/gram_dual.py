"""The dual of one plane's kernel problem under a ridge, with its squares eliminated.

With `w = K a`, the ridge `w'w` is the RKHS norm of the kernel `G = K K`, which all the planes on
one basis share. A square's coefficients have no bounds, so a Cholesky factor of their block of `G`
eliminates them, and leaves a problem in a box.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from tsvmopt.language import Problem
from tsvmopt.language.kernel_matrix import KernelMatrix
from tsvmopt.language.subset import Index
from tsvmopt.losses import Vector
from tsvmopt.rewrites.kernel_dual import KernelDual, kernel_dual
from tsvmopt.rewrites.kernel_form import kernel_form

MOST_ROWS = 3000
_NO_SUBNORMALS = 1e-15  # added to the kernel's values, as a share of the first

_grams: WeakKeyDictionary[KernelMatrix, dict[type, Vector]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class GramDual:
    dual: KernelDual
    """That of the RKHS norm, which has the same boxes and multipliers."""
    unbounded: Index
    boxed: Index
    """The other coefficients that can move."""

    def slopes(self, a: Vector, w: Vector) -> Vector:
        """From `K` itself, so without the rounding in `G`."""
        boxes, values = self.dual.boxes, self.dual.form.kernel.stored @ w
        return boxes.target - values[boxes.row] - self.dual.bias * a.sum() - boxes.softness * a

    def w(self, a: Vector) -> Vector:
        return self.dual.form.kernel.stored @ self.dual.w(a)

    def stiffness(self) -> float:
        """About the factor by which a relative error in `G` grows in the residuals."""
        boxes, K = self.dual.boxes, self.dual.form.kernel.stored
        reach = max((boxes.upper - boxes.lower)[self.boxed], default=0.0)
        total = np.vdot(K, K) + self.dual.bias * len(K)
        return float(total * max(reach, 1 / boxes.softness[self.unbounded].min()))

    def eliminated(self, problem: Problem, precision: type) -> Elimination | None:
        """`None` if the factor fails. The points of a path in a hinge's weight share it."""
        boxes = self.dual.boxes
        arrays = boxes.row, boxes.softness, self.unbounded, self.boxed
        key: Any = self.dual.form.kernel, precision, self.dual.bias, *(a.tobytes() for a in arrays)
        return problem.cache.get(Elimination, key, lambda: _eliminate(self, precision), keep=2)


@dataclass(frozen=True, eq=False)
class Elimination:
    """The dual's Hessian is `[[LL', LW], [W'L', W'W + Q]]`, with the unbounded block first."""

    L: Vector
    W: Vector
    Q: Vector

    def solve(self, x: Vector, transposed: bool = False) -> Vector:
        return get_blas_funcs("trsv", [self.L])(self.L, x, lower=1, trans=int(transposed))


def gram_dual(problem: Problem) -> GramDual | None:
    """`None` unless the problem has that dual, and it is no larger than the primal."""
    form = kernel_form(problem)
    if form is None or form.rkhs or form.kernel.shape[0] >= MOST_ROWS:
        return None

    def make() -> GramDual | None:
        dual = kernel_dual(replace(form, rkhs=True))
        if dual is None or dual.free_intercept:
            return None
        _, _, lower, upper, softness = dual.boxes
        unbounded = np.isinf(lower) & np.isinf(upper) & (softness > 0)
        moving = lower < upper
        if not unbounded.any() or moving.sum() > form.kernel.shape[0]:
            return None
        return GramDual(dual, np.flatnonzero(unbounded), np.flatnonzero(moving & ~unbounded))

    return problem.cache.get(GramDual, problem.terms, make)


def gram_of(kernel: KernelMatrix, precision: type = np.float64) -> Vector:
    """`K K`"""
    known = _grams.setdefault(kernel, {})
    if precision not in known:
        K = kernel.stored
        if precision is np.float32:
            K = np.add(K, _NO_SUBNORMALS * K[0, 0], dtype=precision)
        known[precision] = K @ K.T
    return known[precision]


def _eliminate(gram: GramDual, precision: type) -> Elimination | None:
    boxes, G = gram.dual.boxes, gram_of(gram.dual.form.kernel, precision)
    first, second = boxes.row[gram.unbounded], boxes.row[gram.boxed]
    above = G.take(first, 0)
    S, W, Q = above.take(first, 1), above.take(second, 1), G.take(second, 0).take(second, 1)
    for block in (S, W, Q):
        block += gram.dual.bias
    S.flat[:: len(S) + 1] += boxes.softness[gram.unbounded]
    L, failed = get_lapack_funcs("potrf", [S])(S.T, lower=1, clean=0, overwrite_a=1)
    if failed:
        return None
    if W.size:
        W = get_blas_funcs("trsm", [L])(1.0, L, W.T, side=1, lower=1, trans_a=1, overwrite_b=1).T
    Q = np.subtract(Q, W.T @ W, dtype=float)
    Q.flat[:: len(Q) + 1] += boxes.softness[gram.boxed]
    return Elimination(L, W, Q)
