"""Ratios: of quadratics, which is an eigenproblem, and of any convex homogeneous sums."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from tsvmopt.language.binding import Binding
from tsvmopt.language.errors import DeclarationError
from tsvmopt.language.objective import DeclaredTerm, Objective
from tsvmopt.language.problem import Problem, Term
from tsvmopt.language.values import node, show
from tsvmopt.language.vocabulary import require


@node
class _Quotient(Objective):
    denominator: Objective = Objective(())

    def _alone(self, other: Any) -> NoReturn:
        raise DeclarationError(
            f"{self} must be the whole objective; move {show(other)} into its numerator"
        )

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _alone


@node
class HomogeneousRatio(_Quotient):
    """`terms` is the numerator and then `require(denominator >= 1)`.

    Scaling a point leaves the ratio as it is, so the two problems have the same stationary points.
    """

    def __str__(self) -> str:
        return f"ratio({Objective(self.terms[:-1])}, {self.denominator})"

    def check(self, binding: Binding) -> None:
        super().check(binding)
        self.denominator.check(binding)

    def bind(self, binding: Binding, variables: Mapping[str, slice], source: Any = None) -> Problem:
        degrees: dict[int, Term] = {}
        for declared in (*self.terms[:-1], *self.denominator.terms):
            term = declared.bind(binding, "")
            if term.loss.degree is None or term.loss.infimum < 0 or term.has_offset:
                raise DeclarationError(
                    f"in a ratio, {term} must be convex, never negative and scale with the plane, "
                    "as tv.absolute, tv.hinge, tv.square and the norms do with no offset"
                )
            if term.total_weight:
                degrees[term.loss.degree] = term
        if len(degrees) > 1:
            raise DeclarationError(
                f"in a ratio, {degrees[1]} scales as the plane and {degrees[2]} as its square, so "
                "the ratio depends on the scale; use tv.norm in place of tv.square"
            )
        return super().bind(binding, variables, source)


@node
class Ratio(_Quotient):
    """`terms` is the numerator."""

    is_ratio = True

    def __str__(self) -> str:
        return f"rayleigh({super().__str__()}, {self.denominator})"

    def check(self, binding: Binding) -> None:
        self.denominator.check(binding)

    def bind(self, binding: Binding, variables: Mapping[str, slice], source: Any = None) -> Problem:
        terms = tuple(_bind_signed(term, binding, name) for name, term in self.named_terms())
        below = self.denominator.bind(binding, variables).terms
        for term in (*terms, *below):
            if term.has_offset:
                raise DeclarationError(
                    f"the term {term} has an offset, so the ratio is not an eigenproblem; "
                    "remove the offset, or declare a sum of losses"
                )
        return Problem(terms, binding.size, 0.0, variables, source, denominator=below)


def _bind_signed(declared: DeclaredTerm, binding: Binding, name: str) -> Term:
    factor = declared.number(declared.factor, binding)
    if not np.isfinite(factor):
        raise DeclarationError(f"the term {declared} has the non-finite weight {factor:g}")
    term = replace(declared, factor=1).bind(binding, name)
    return replace(term, weight=term.weight * factor, label=str(declared))


def rayleigh(numerator: Objective, denominator: Objective) -> Objective:
    """Minimise `numerator / denominator`, each a sum of `tv.square` terms with no offsets.

    Terms of the numerator may be subtracted. The solution is scaled to a denominator of one.
    """
    for side in (numerator, denominator):
        if type(side) is not Objective or show(side.constant) != "0":
            raise DeclarationError(f"rayleigh takes two sums of tv.square terms, not {show(side)}")
        for term in side.terms:
            if not term.is_square:
                raise DeclarationError(
                    f"the term {term} is not a square, so the ratio is not an eigenproblem; "
                    "use tv.ratio, or declare a sum of losses"
                )
    return Ratio(numerator.terms, 0, denominator)


def ratio(numerator: Objective, denominator: Objective) -> Objective:
    """Minimise `numerator / denominator`, two convex sums that scale alike with the plane.

    The solution is scaled to a denominator of one. With squares alone this is `rayleigh`; otherwise
    the answer is a stationary point.
    """
    for side in (numerator, denominator):
        if type(side) is not Objective or show(side.constant) != "0":
            raise DeclarationError(f"ratio takes two sums of losses, not {show(side)}")
    if all(t.is_square for t in (*numerator.terms, *denominator.terms)):
        return rayleigh(numerator, denominator)
    scale = require(denominator >= 1, name="denominator")
    return HomogeneousRatio((*numerator.terms, *scale.terms), 0, denominator)
