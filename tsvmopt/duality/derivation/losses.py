"""A term's loss in symbols: what it is, and the convex pieces that stand for it in the primal."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import sympy

from tsvmopt.duality.derivation.algebra import Function, Scalar
from tsvmopt.duality.derivation.constants import Constants
from tsvmopt.duality.derivation.formulas import SmoothLoss, numeric, smooth_loss
from tsvmopt.duality.derivation.instance import Instance
from tsvmopt.duality.derivation.printing import Cases, Show
from tsvmopt.duality.derivation.scalars import Known, Scalars, exact, tidy
from tsvmopt.losses import PLQ, BoxPiece, Split, Table
from tsvmopt.losses.dc import split_dc
from tsvmopt.losses.table import slope_at, split, value_at
from tsvmopt.modeling.language import HINGE
from tsvmopt.modeling.objective import DeclaredTerm, FormulaFamily
from tsvmopt.modeling.parameters import Range


@dataclass(eq=False)
class SymbolicLoss:
    """`whole = table + curvature r^2 / 2 + smooth - subtracted`, where all four are convex."""

    whole: Function
    table: Split | None = None
    curvature: Scalar = 0
    smooth: SmoothLoss | None = None
    convex: Function | None = None
    subtracted: Function | None = None
    subtracted_slope: Function | None = None
    lines: list[tuple[Scalar, Scalar]] = field(default_factory=list)
    """The slope and intercept of each piece of `subtracted`, if it is piecewise linear."""
    definition: list[tuple[Show, Any]] = field(default_factory=list)
    halves: list[tuple[Show, Any]] = field(default_factory=list)
    """The definitions of `convex` and `subtracted`."""


def symbolic_table(table: Table, scalars: Scalars) -> Table:
    """In SymPy, without pieces of no width."""
    knots = [tidy(knot) for knot in table.knots]
    edges = [-sympy.oo, *knots, sympy.oo]
    wide = [i for i, (a, b) in enumerate(pairwise(edges)) if scalars.compare(a, b) < 0]
    pieces = [tuple(map(scalars.tidy_bound, table.pieces[i])) for i in wide]
    return Table([edges[i] for i in wide[1:]], pieces, table.domain)


def symbolic_split(table: Table, scalars: Scalars) -> Split:
    """With a bound of zero in each piece that is unbounded on one side only."""
    level, slope, found = split(table, scalars.compare)
    pieces: list[BoxPiece] = []
    for piece in found:
        box = BoxPiece(*map(scalars.tidy_bound, piece))
        lopsided = box.lower.is_infinite != box.upper.is_infinite and 0 not in box[1:3]
        nothing = sympy.S.Zero
        pieces += [box._replace(upper=nothing), box._replace(lower=nothing)] if lopsided else [box]
    return Split(scalars.tidy_bound(level), scalars.tidy_bound(slope), tuple(pieces[::-1]))


def is_convex(table: Table, scalars: Scalars) -> bool:
    bends = [scalars.compare(a, 0) for a, _, _ in table.pieces]
    bends += [
        scalars.compare(slope_at(right, knot), slope_at(left, knot))
        for knot, (left, right) in zip(table.knots, pairwise(table.pieces), strict=True)
    ]
    return min(bends) >= 0


class Losses:
    """Names each loss once, however many terms use it."""

    def __init__(self, constants: Constants) -> None:
        self.constants, self.scalars = constants, constants.scalars
        self.named: list[SymbolicLoss] = []

    def arguments(self, term: DeclaredTerm) -> tuple[Scalar, ...]:
        arguments = tuple(map(self.constants.scalar, term.arguments))
        for value, allowed in zip(arguments, term.family.ranges.values(), strict=False):
            self.scalars.narrow(value, allowed)
        return arguments

    def table(self, term: DeclaredTerm) -> Table | None:
        if isinstance(term.family, FormulaFamily):
            return None
        table = term.family.formula(*self.arguments(term))
        assert isinstance(table, Table)
        return symbolic_table(table, self.scalars)

    def of(self, term: DeclaredTerm) -> SymbolicLoss:
        def make() -> SymbolicLoss:
            table = self.table(term)
            if term.family is HINGE:
                assert table is not None
                hinge = Function("", lambda at, r: np.maximum(r, 0), "positive")
                return SymbolicLoss(hinge, symbolic_split(table, self.scalars))
            self.named.append(self._from_table(table) if table else self._from_formula(term))
            return self.named[-1]

        return self.constants.once((term.family, self.arguments(term)), make)

    @property
    def r(self) -> sympy.Symbol:
        return sympy.Symbol(self.constants.letter("r z").name, real=True)

    @property
    def s(self) -> sympy.Symbol:
        return sympy.Symbol(self.constants.letter("s z").name, real=True)

    def _from_table(self, table: Table) -> SymbolicLoss:
        name = self.constants.names.fresh("ell")
        loss = SymbolicLoss(Function(name, lambda at, r: _at(table, at)(r)))
        loss.definition = [self._defined(loss.whole, self._shown(table))]
        if is_convex(table, self.scalars):
            loss.table = symbolic_split(table, self.scalars)
            return loss
        convex, subtracted = self._split_dc(table)
        loss.table = symbolic_split(convex, self.scalars)
        self._name_halves(
            loss,
            (self._shown(convex), lambda at, r: _at(convex, at)(r)),
            (self._shown(subtracted), lambda at, r: _at(subtracted, at)(r)),
            lambda at, r: _at(subtracted, at).subgradient(r),
        )
        if not any(a for a, _, _ in subtracted.pieces):
            loss.lines = [(b, c) for _, b, c in subtracted.pieces]
        return loss

    def _from_formula(self, term: DeclaredTerm) -> SymbolicLoss:
        assert isinstance(term.family, FormulaFamily)
        r, arguments, name = self.r, self.arguments(term), self.constants.names.fresh("ell")
        formula = exact(sympy.S(term.family.symbolic(r, *arguments)))
        loss = SymbolicLoss(Function(name, numeric(formula, r)))
        loss.definition = [self._defined(loss.whole, formula)]
        at_model: Any = term.family.at(*map(self.scalars.at_model, arguments))
        if at_model.convex:
            loss.smooth = smooth_loss(name, formula, r, self.s, self.scalars)
            return loss

        def bound(name: str, side: int, meaning: str) -> Scalar:
            def source(at: Instance) -> float:
                found: Any = term.loss(at.binding)
                return max((2 * side - 1) * found.curvatures[side], 0.0)

            symbol = self.scalars.add(self.constants.names.fresh(name), Known(_POSITIVE, 1, source))
            return self.constants.introduce(symbol, meaning, Show("curvature", loss.whole, r))

        if at_model.curvatures[1] < sympy.oo:
            loss.curvature = bound("kappa M", 1, "{} is the largest value of {}")
            convex = loss.curvature * r**2 / 2
            shown = convex, Show("-", convex, Show("apply", loss.whole, r))
        else:
            added = bound("kappa M", 0, "{} is minus the least value of {}") * r**2 / 2
            convex, shown = formula + added, (Show("+", Show("apply", loss.whole, r), added), added)
        subtracted = convex - formula
        self._name_halves(
            loss,
            (shown[0], numeric(convex, r)),
            (shown[1], numeric(subtracted, r)),
            numeric(subtracted.diff(r), r),
        )
        if loss.curvature == 0:
            assert loss.convex is not None
            loss.smooth = smooth_loss(loss.convex.name, convex, r, self.s, self.scalars)
        return loss

    def _split_dc(self, table: Table) -> list[Table]:
        halves = split_dc(table, self.scalars.compare)
        return [symbolic_table(half, self.scalars) for half in halves]

    def _name_halves(
        self,
        loss: SymbolicLoss,
        convex: tuple[Any, Callable[..., Any]],
        subtracted: tuple[Any, Callable[..., Any]],
        slope: Callable[..., Any],
    ) -> None:
        index = loss.whole.name.partition("_")[2] or None
        loss.convex = Function(self.constants.names.fresh("phi", index), convex[1])
        loss.subtracted = Function(self.constants.names.fresh("psi", index), subtracted[1])
        loss.subtracted_slope = Function(loss.subtracted.name, slope, "slope")
        loss.halves = [
            self._defined(loss.convex, convex[0]),
            self._defined(loss.subtracted, subtracted[0]),
        ]

    def _defined(self, function: Function, formula: Any) -> tuple[Show, Any]:
        return Show("apply", function, self.r), formula

    def _shown(self, table: Table) -> Any:
        formulas = [sympy.collect(tidy(value_at(piece, self.r)), self.r) for piece in table.pieces]
        if not table.knots:
            return formulas[0]
        if not any(a for a, _, _ in table.pieces) and is_convex(table, self.scalars):
            return Show("largest", formulas[::-1])
        return Cases(self.r, table.knots, formulas)


_POSITIVE = Range(0, open="low")


def _at(table: Table, at: Instance) -> PLQ:
    knots = [at.scalar(knot) for knot in table.knots]
    # A piece of no width may divide by zero, and is never used.
    wide = [True, *(a < b for a, b in pairwise(knots)), True][: len(table.pieces)]
    pieces = [
        list(map(at.scalar, piece)) if used else [0, 0, 0]
        for piece, used in zip(table.pieces, wide, strict=True)
    ]
    return PLQ(knots, pieces)
