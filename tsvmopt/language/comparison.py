"""A constraint between sums of losses, rewritten in the constraints that solvers know.

Extra variables bound the convex losses on the smaller side from above. What is left is linear or,
if a loss is subtracted, one `ReverseConvex`.
"""

from __future__ import annotations

from functools import partial, reduce
from math import isfinite, sqrt
from operator import add
from typing import Any

import numpy as np

from tsvmopt.language.affine import Affine, Stacked, Variable
from tsvmopt.language.binding import Binding
from tsvmopt.language.errors import DeclarationError
from tsvmopt.language.objective import DeclaredTerm, LossFamily, Objective
from tsvmopt.language.values import node, show
from tsvmopt.losses import Loss, SecondOrderCone, Vector, Weight
from tsvmopt.losses.dc import ReverseConvex, difference
from tsvmopt.losses.fixed import NON_POSITIVE, ZERO

COMPARISON = LossFamily("require", partial(ReverseConvex, ()))


@node
class Comparison(DeclaredTerm):
    """`excess <= 0`. The `residual` is only that of its first term."""

    excess: Objective = Objective(())

    def lowered(self, binding: Binding, name: str) -> list[tuple[str, DeclaredTerm]]:
        lowering = _Lowering(self, binding, name)
        for term in self.excess.terms:
            lowering.add(term)
        return lowering.finish()


class _Lowering:
    """A conic model that gathers `constant + sum(linear) + |squared|^2 - sum(subtracted) <= 0`."""

    def __init__(self, comparison: Comparison, binding: Binding, name: str) -> None:
        self.comparison, self.binding, self.name = comparison, binding, name
        self.constant = self._finite(comparison.excess.constant)
        self.linear: list[Affine] = []
        self.squared: list[Affine] = []
        self.subtracted: list[tuple[Loss, Affine, int, Weight]] = []
        self.constraints: list[tuple[Loss, Affine]] = []
        self.n_variables = 0

    def add(self, term: DeclaredTerm) -> None:
        loss, r, factor = term.loss(self.binding), term.residual, self._finite(term.factor)
        n_rows = r.bind(self.binding).rows.shape[0]
        weight = np.full(n_rows, term.row_weights(self.binding, n_rows))
        if loss.constrains:
            raise DeclarationError(f"{self.comparison} holds a constraint; give each its own term")
        if loss.majorised:
            raise DeclarationError(
                f"in {self.comparison}, {term} is {loss.kind}, which has no tangent at zero; move "
                "it to the objective, or bound tv.ramp in its place"
            )
        if not factor:
            return
        if not loss.separable:
            r = r * np.sqrt(weight)
            if factor > 0:
                height = self.variable()
                self.constraints.append((loss.cone(), Stacked((height, r))))
                self.linear.append(factor * height)
            else:
                self.subtracted.append((loss, r, n_rows, -factor))
            return
        for part in loss.parts:
            convex, subtracted = difference(part if factor > 0 else part.rescaled(1, -1))
            if not convex.conic:
                raise DeclarationError(
                    f"in {self.comparison}, the curvature of {term} has no bound, so no table "
                    "lies above it; move it to the objective, or write it with tv.piecewise"
                )
            scaled = abs(factor) * weight
            self.constant += (convex.level - subtracted.level) * scaled.sum()
            convex.add_to(self, r, n_rows, scaled)
            if subtracted.curvature != 0:
                self.subtracted.append((subtracted, r, n_rows, scaled))

    def finish(self) -> list[tuple[str, DeclaredTerm]]:
        nothing = 0 * self.comparison.residual.sum()
        main: tuple[Loss, Affine]
        if self.squared and not (self.linear or self.subtracted) and self.constant < 0:
            main = SecondOrderCone(), Stacked((nothing + sqrt(-self.constant), *self.squared))
        else:
            if self.squared:
                self._bound_squares()
            excess = reduce(add, self.linear, nothing) + self.constant
            main = self._reverse_convex(excess) if self.subtracted else (NON_POSITIVE, excess)
        text = self.comparison.text
        named = [(self.name, text, *main)]
        for number, constraint in enumerate(self.constraints, 1):
            named.append((f"{self.name}:{number}", f"bound {number} in {text}", *constraint))
        return [
            (name, DeclaredTerm(LossFamily.only(loss), r, text=label))
            for name, label, loss, r in named
        ]

    def _finite(self, quantity: Any) -> float:
        if not isfinite(value := self.comparison.number(quantity, self.binding)):
            raise DeclarationError(f"in {self.comparison}, {show(quantity)} is {value}")
        return value

    def variable(self, size: int = 1) -> Affine:
        self.n_variables += 1
        name = f"{self.name}:{self.n_variables}"
        self.binding.allocate(name, size)
        return Variable(name, size)

    def zero(self, x: Affine) -> None:
        self.constraints.append((ZERO, x))

    def nonnegative(self, x: Affine) -> None:
        self.constraints.append((NON_POSITIVE, -x))

    def second_order(self, height: Affine, x: Affine) -> None:
        self.constraints.append((SecondOrderCone(), Stacked((height, x))))

    def semidefinite(self, x: Affine) -> None:
        raise NotImplementedError  # only tables are written here, and a norm keeps its own cone

    def add_cost(self, x: Affine, weight: Vector) -> None:
        self.linear.append(x @ weight)

    def add_squares(self, x: Affine, weight: Vector) -> None:
        self.squared.append(x * np.sqrt(weight))

    def _bound_squares(self) -> None:
        """`|z|^2 <= s` is `|(2 sqrt(unit) z, s - unit)| <= s + unit`, best with `s` near `unit`."""
        s, unit = self.variable(), abs(self.constant) or 1.0
        sides = (2 * sqrt(unit) * z for z in self.squared)
        self.second_order(s + unit, Stacked((s - unit, *sides)))
        self.linear.append(s)

    def _reverse_convex(self, excess: Affine) -> tuple[Loss, Affine]:
        summands, start = [], 1
        for loss, _, n_rows, weight in self.subtracted:
            summands.append((loss, slice(start, start + n_rows), weight))
            start += n_rows
        return ReverseConvex(summands), Stacked((excess, *(r for _, r, _, _ in self.subtracted)))
