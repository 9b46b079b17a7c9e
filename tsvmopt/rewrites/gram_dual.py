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

from tsvmopt.language import Problem
from tsvmopt.language.kernel_matrix import KernelMatrix
from tsvmopt.language.subset import Index
from tsvmopt.losses import Vector
from tsvmopt.rewrites.elimination import Blocks, Elimination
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


def gram_blocks(
    kernel: KernelMatrix, samples: Index, factors: Vector, bias: float, precision: type = np.float64
) -> Blocks:
    """Those of `K K + bias`, where each coefficient has one of the `samples` and a factor."""
    from tsvmopt.language.passes import gather_block

    known, index = _grams.setdefault(kernel, {}), samples.astype(np.uintp)
    if precision not in known:
        K = kernel.stored
        if precision is np.float32:
            K = np.add(K, _NO_SUBNORMALS * K[0, 0], dtype=precision)
        known[precision] = K @ K.T
    G = known[precision]

    def block(rows: Index, columns: Index) -> Vector:
        out = np.empty((len(rows), len(columns)), G.dtype)
        gather_block(G, index[rows], index[columns], factors[rows], factors[columns], bias, out)
        return out

    return block


def _eliminate(gram: GramDual, precision: type) -> Elimination | None:
    dual, (samples, *_, softness) = gram.dual, gram.dual.boxes
    blocks = gram_blocks(dual.form.kernel, samples, np.ones(len(samples)), dual.bias, precision)
    try:
        found = Elimination.of(blocks, gram.unbounded, gram.boxed, softness[gram.unbounded])
    except np.linalg.LinAlgError:
        return None
    found.Q.flat[:: len(found.Q) + 1] += softness[gram.boxed]
    return found
