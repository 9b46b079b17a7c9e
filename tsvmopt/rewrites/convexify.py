"""A nonconvex problem as convex minus convex, and the convex problems that touch it at a point."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import inf, isfinite
from typing import Any, overload

import numpy as np

from tsvmopt.language import Problem, Term
from tsvmopt.language.kernel_rows import kernel_of
from tsvmopt.language.operators import Explicit
from tsvmopt.language.user_losses import UserLoss
from tsvmopt.losses import Loss, Vector
from tsvmopt.losses.base import Majorant, per_unit_weight, weighted_sum
from tsvmopt.losses.dc import NOTHING, Difference, difference
from tsvmopt.losses.fixed import HINGE, LINEAR, NON_POSITIVE, SQUARE


@dataclass(frozen=True, eq=False)
class SplitTerm:
    """The table or the smooth remainder of a nonconvex term, and its two convex sides."""

    source: Term
    whole: Term
    convex: Term
    subtracted: Term

    @property
    def smooth(self) -> bool:
        return self.whole.loss.by_formula


@dataclass(frozen=True, eq=False)
class DCSplit:
    """`problem` is `convex` less the `subtracted` terms, subject to `reverse_convex`."""

    problem: Problem
    parts: tuple[SplitTerm, ...]
    reverse_convex: tuple[Term, ...]
    """The constraints that are not convex."""
    majorised: tuple[Term, ...] = ()
    """The terms that have no such split, and give their own majorants."""

    @cached_property
    def convex(self) -> Problem:
        return self.problem.with_terms([*self._untouched, *(part.convex for part in self.parts)])

    @property
    def subtracted(self) -> tuple[Term, ...]:
        return tuple(part.subtracted for part in self.parts)

    @property
    def losses(self) -> dict[str, Difference]:
        """The split of each nonconvex term's loss, by the term's name."""
        return {part.source.name: difference(part.source.loss) for part in self.parts}

    @property
    def smooth(self) -> bool:
        return any(part.smooth for part in self.parts) or any(
            not t.loss.jumps for t in self.majorised
        )

    @property
    def steps(self) -> list[Term]:
        return [term for term in self.majorised if term.loss.jumps]

    @property
    def polyhedral(self) -> bool:
        """Whether all that is subtracted is piecewise linear."""
        linear = all(term.loss.polyhedral for term in self.subtracted)
        return linear and not (self.reverse_convex or self.smooth)

    def __str__(self) -> str:
        lines = [f"{term}: convex" for term in self._untouched]
        for part in self.parts:
            lines += [
                f"{part.source}:{' its smooth part is' if part.smooth else ''}",
                f"    {_describe(part.convex.loss)}",
                f"  - {_describe(part.subtracted.loss)}",
            ]
        lines += [f"{term}: {term.loss.kind}, with its own majorant" for term in self.majorised]
        return "\n".join([*lines, *(f"{term}: not convex" for term in self.reverse_convex)])

    def majorant(self, u: Vector, penalty: float | None = None) -> Problem:
        """The convex problem that lies above this one and touches it at `u`.

        All majorants share one factor. With a `penalty`, that is the price of breaking a constraint
        that is not convex.
        """
        return self._with_tangents(self.convex.terms, self.subtracted, u, penalty)

    def model(self, u: Vector, tangent_at: Vector | None = None) -> Problem:
        """As `majorant`, but a smooth loss bends as it does at `u`, not as much as it can."""
        terms, subtracted, constant = list(self._untouched), [], 0.0
        for part in self.parts:
            loss = part.whole.loss
            if loss.by_formula and loss.curvatures[1] > 0:
                terms.append(_parabolas(part.whole, loss, u))
                constant += _value(part.whole, u) - _value(terms[-1], u)
            else:
                terms.append(part.convex)
                subtracted.append(part.subtracted)
        model = self._with_tangents(terms, subtracted, u if tangent_at is None else tangent_at)
        # The factor of these parabolas is of no use at any other point.
        model = model if len(subtracted) == len(self.parts) else model.with_new_cache()
        return replace(model, constant=model.constant + constant)

    def first_order(self, u: Vector) -> Problem:
        """The problem, with what is convex in place of each term that has no slopes of its own.

        Those are the majorised terms and the constraints that are not convex. The KKT conditions
        at `u` stay the same.
        """
        kept = [t for t in self.problem.terms if t not in (*self.majorised, *self.reverse_convex)]
        return replace(self._with_tangents(kept, (), u), source=self.problem.source)

    def back(self, u: Vector, multipliers: Mapping[str, Vector]) -> dict[str, Vector]:
        """The problem's multipliers, from those of a convex problem that touches it at `u`."""
        found = {t.name: multipliers.get(t.name, np.zeros(len(t))) for t in self.problem.terms}
        for part in self.parts:
            name = part.source.name
            if part.smooth:
                table = found[name] if part.source.loss.kinked else 0.0
                found[name] = table + slopes(part.whole, u)
            else:
                found[name] = found[name] - slopes(part.subtracted, u)
        for term in self.majorised:
            found[term.name] = np.where(
                majorant_of(term, u).smooth, slopes(term, u), found[term.name]
            )
        return {**found, **{term.name: found[term.name][:1] for term in self.reverse_convex}}

    def forward(self, u: Vector, multipliers: Mapping[str, Vector]) -> dict[str, Vector]:
        """The inverse of `back`."""
        found = dict(multipliers)
        for part in self.parts:
            name = part.source.name
            if len(found.get(name, ())) == len(part.source):
                shift = -slopes(part.whole, u) if part.smooth else slopes(part.subtracted, u)
                found[name] = found[name] + shift
        return found

    @property
    def _untouched(self) -> list[Term]:
        return [term for term in self.problem.terms if term.loss.convex]

    def _with_tangents(
        self,
        convex: Iterable[Term],
        subtracted: Iterable[Term],
        u: Vector,
        penalty: float | None = None,
    ) -> Problem:
        terms, gradient, value = list(convex), np.zeros(len(u)), 0.0
        constant = self.problem.constant
        for term in subtracted:
            r = term.residual(u)
            if kernel_of(term.rows):
                terms.append(_tangent_by_rows(term, u))
            else:
                gradient -= term.rows.adjoint(slopes(term, u))
            value -= term.total_at(r)
            constant -= term.loss.level * term.total_weight
        for term in self.majorised:
            loss, factors, levels, shift, _ = majorant_of(term, u)
            terms.append(
                replace(term, loss=loss, offset=term.offset + shift, weight=term.weight * factors)
            )
            constant += weighted_sum(levels, term.weight)
        if gradient.any():
            terms.append(_tangent(self.problem, u, value, gradient))
        else:
            constant += value
        terms += [_linearised(term, u, penalty) for term in self.reverse_convex]
        return self.problem.with_terms(terms, constant)


def slopes(term: Term, u: Vector) -> Vector:
    return term.weight * term.loss.subgradient(term.residual(u))


@lru_cache(maxsize=256)
def bend_width(loss: Loss) -> float:
    """About how far a residual moves while a smooth loss's slope turns: the loss's own unit."""
    if not loss.by_formula:
        return 0.0
    slopes = [*filter(isfinite, loss.slopes), float(loss.subgradient(np.zeros(1))[0])]
    return 4 * max(map(abs, slopes)) / (max(map(abs, loss.curvatures)) or inf)


def local_curvature(r: Vector, slope: Vector, curvature: Vector, width: float = 1.0) -> Vector:
    """`L''`, raised where a parabola with it would send a residual far beyond its own size."""
    return np.maximum(curvature, per_unit_weight(np.abs(slope), width + np.abs(r)))


def typical_residual(term: Term, u: Vector) -> float:
    """The size of the offsets, such as a margin of 1, or with none that of the residuals."""
    return float(np.mean(np.abs(term.offset)) or np.abs(term.residual(u)).max(initial=0.0) or 1.0)


def majorant_of(term: Term, u: Vector) -> Majorant:
    summed = float(np.mean(np.abs(term.offset)))
    summed += term.row_magnitude(u) if summed or not term.is_penalty else 0.0
    return term.loss.majorant(term.residual(u), typical_residual(term, u), summed)


def _value(term: Term, u: Vector) -> float:
    return term.total_at(term.residual(u)) + term.loss.level * term.total_weight


def _parabolas(term: Term, loss: Loss, u: Vector) -> Term:
    r = term.residual(u)
    slope = loss.subgradient(r)
    bend = local_curvature(r, slope, loss.curvature_at(r), bend_width(loss))
    bend[bend < 1e-30 * bend.max()] = 0.0  # their reciprocals would overflow
    vertex = r - np.divide(slope, bend, out=np.zeros_like(r), where=bend > 0)
    return replace(term, loss=SQUARE, offset=term.offset - vertex, weight=term.weight * bend / 2)


def _tangent(problem: Problem, u: Vector, value: float, gradient: Vector) -> Term:
    """The term is as large as what it stands for, wherever `u` lies. Its row is in the units of the
    other rows, and its weight in those of the objective."""
    weight = float(np.abs(per_unit_weight(gradient, problem.column_norms)).max()) or 1.0
    row, offset = Explicit(gradient[None] / weight), (value - float(gradient @ u)) / weight
    return Term(":tangent", LINEAR, row, offset, weight, "the tangent")


def _tangent_by_rows(term: Term, u: Vector) -> Term:
    """How the negated term changes from `u`. One row of a kernel's coefficients would hide that
    it reads only the function's values."""
    falls = -slopes(term, u)
    offset = falls * (term.offset - term.residual(u))
    return Term(f":tangent:{term.name}", LINEAR, term.rows.scaled(falls), offset, 1.0)


def _linearised(term: Term, u: Vector, penalty: float | None) -> Term:
    r = term.residual(u)
    row = term.rows.adjoint(term.loss.subgradient(r))
    offset = float(term.loss.excess(r) - row @ u)
    loss, weight = (NON_POSITIVE, 1.0) if penalty is None else (HINGE, penalty)
    return Term(term.name, loss, Explicit(row[None]), offset, weight, term.label)


def _describe(loss: Loss) -> str:
    if loss.by_formula:
        return f"a formula, with curvature in [{loss.curvatures[0]:g}, {loss.curvatures[1]:g}]"
    return repr(loss)


def _parts(term: Term) -> Iterable[SplitTerm]:
    for loss in term.loss.parts:
        name = f"{term.name}:smooth" if loss.by_formula else term.name
        whole = replace(term, name=name, loss=loss)
        convex, subtracted = (loss, NOTHING) if loss.piecewise and loss.convex else difference(loss)
        yield SplitTerm(term, whole, replace(whole, loss=convex), replace(whole, loss=subtracted))


@overload
def dc_split(subject: Problem) -> DCSplit: ...
@overload
def dc_split(subject: UserLoss | Loss) -> Difference: ...
def dc_split(subject: Any) -> DCSplit | Difference:
    """A problem, or a loss from `tv.piecewise` or `tv.smooth`, as convex minus convex."""
    if isinstance(subject, UserLoss):
        subject = subject.loss
    if isinstance(subject, Loss) and subject.majorised:
        raise ValueError(f"{subject} is {subject.kind}, which is not convex minus convex")
    if isinstance(subject, Loss):
        return Difference(subject, NOTHING) if subject.convex else difference(subject)
    if not isinstance(subject, Problem) or subject.is_ratio:
        raise ValueError(
            "dc_split takes a sum of losses from model.problems(X, y), or a loss from "
            f"tv.piecewise or tv.smooth, not a {type(subject).__name__}"
        )
    majorised = tuple(term for term in subject.terms if term.loss.majorised)
    nonconvex = [t for t in subject.terms if not (t.loss.convex or t.loss.majorised)]
    reverse_convex = tuple(term for term in nonconvex if not term.loss.separable)
    found = tuple(part for term in nonconvex if term not in reverse_convex for part in _parts(term))
    return DCSplit(subject, found, reverse_convex, majorised)
