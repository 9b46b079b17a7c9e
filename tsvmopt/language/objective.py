"""A traced objective: a sum of weighted losses of affine expressions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, NoReturn

import numpy as np

from tsvmopt.language.affine import Affine, Reduced, Relation, per_row
from tsvmopt.language.binding import Binding
from tsvmopt.language.errors import CVXPY_WAY_OUT, DeclarationError
from tsvmopt.language.parameters import Range
from tsvmopt.language.problem import Problem, Term
from tsvmopt.language.values import Node, Parameter, RowBlock, evaluate, is_constant, node, show
from tsvmopt.losses import PLQ, Loss, LossTable, Weight, catalogue


@dataclass(frozen=True, eq=False)
class LossFamily:
    """A loss whose arguments are not yet numbers."""

    name: str
    formula: Callable[..., LossTable | Loss]
    """From the arguments to the loss. One that returns a `LossTable` takes symbols too."""
    ranges: Mapping[str, Range] = field(default_factory=dict)
    """The arguments' names, with the values that each may take."""

    @staticmethod
    def only(loss: Loss, name: str = "require") -> LossFamily:
        """The family of one loss."""
        return LossFamily(name, lambda: loss)

    @lru_cache(maxsize=256)  # noqa: B019 - bounded, and a family is small
    def at(self, *arguments: float) -> Loss:
        for (name, allowed), value in zip(self.ranges.items(), arguments, strict=False):
            if value not in allowed:
                raise ValueError(f"{name} must be in the range {allowed}, not {value:g}")
        with np.errstate(divide="ignore", invalid="ignore"):
            loss = self.formula(*map(np.float64, arguments))
        return PLQ(*loss) if isinstance(loss, LossTable) else loss


@dataclass(frozen=True, eq=False)
class FormulaFamily(LossFamily):
    """A family that has no table, and whose `formula` takes numbers only."""

    expression: Callable[..., Any] = field(kw_only=True)

    def symbolic(self, r: Any, *arguments: Any) -> Any:
        """The loss at `r`, as a sympy expression."""
        return self.expression(r, *arguments)


LINEAR = LossFamily("linear", catalogue.linear)


@node
class DeclaredTerm(Node):
    """`factor * sum_i weights_i loss(residual_i; arguments)`"""

    family: LossFamily
    residual: Affine
    arguments: tuple[Any, ...] = ()
    factor: Any = 1
    weights: Any = None
    name: str | None = None
    text: str | None = None
    """How the term was written, where that is not `family(residual)`."""

    def __str__(self) -> str:
        return self.label

    @property
    def is_linear(self) -> bool:
        return self.family is LINEAR

    @property
    def is_square(self) -> bool:
        """Of `tv.square` or `tv.rkhs`."""
        return self.family.formula is catalogue.square

    @property
    def is_constraint(self) -> bool:
        """Whether it came from `tv.require`."""
        return self.family.name == "require"

    @cached_property
    def label(self) -> str:
        shown = self.arguments[: len(self.family.ranges)]
        call = f"{self.family.name}({', '.join([str(self.residual), *map(show, shown)])})"
        product = f"{show(self.factor, tight=True)} * {self.text or call}"
        return product.removeprefix("1 * ")

    def times(self, factor: Any) -> DeclaredTerm:
        unit = not isinstance(self.factor, Node) and np.array_equal(self.factor, 1)
        return replace(self, factor=factor if unit else factor * self.factor)

    def loss(self, binding: Binding) -> Loss:
        arguments = [self.number(each, binding) for each in self.arguments]
        try:
            return self.family.at(*arguments)
        except ValueError as error:
            raise DeclarationError(f"in {self}, {error}") from None

    def number(self, quantity: Any, binding: Binding) -> float:
        plain = binding.params[quantity.name] if isinstance(quantity, Parameter) else quantity
        if isinstance(plain, int | float):
            return float(plain)
        with np.errstate(divide="ignore", invalid="ignore"):
            value = evaluate(quantity, binding)
        if not isinstance(value, float) and np.ndim(value):
            raise DeclarationError(
                f"in {self}, {show(quantity)} must be one number; a weight for each row goes "
                "inside the loss, as weights=..."
            )
        return float(value)

    def checked_factor(self, binding: Binding) -> float:
        factor = self.number(self.factor, binding)
        if abs(factor) < np.inf and (factor >= 0 or self.is_linear):
            return factor
        parts = self.factor.walk() if isinstance(self.factor, Node) else ()
        used = {part.name for part in parts if isinstance(part, Parameter)}
        at = "".join(f", with {name}={binding.params[name]}" for name in sorted(used))
        kind = "negative" if factor < 0 else "non-finite"
        raise DeclarationError(
            f"the term {self} has the {kind} weight {factor:g}{at}; a weight must be zero or "
            "more, so to subtract a loss, write the difference as one tv.piecewise"
        )

    def vanishes_without(self, empty: set[str]) -> bool:
        """Whether the term has no meaning when these blocks have no rows."""
        parts = list(self.residual.walk())
        means = [each.inner for each in parts if isinstance(each, Reduced) and each.kind == "mean"]
        blocks = {each.name for each in parts if isinstance(each, RowBlock)}
        if self.is_linear:  # its other summands stay
            return False
        over = {each.samples.name for each in (self.residual, *means) if each.samples is not None}
        return bool(over & empty) or set() < blocks <= empty

    def lowered(self, binding: Binding, name: str) -> list[tuple[str, DeclaredTerm]]:
        """The named terms to bind in this one's place. They may allocate variables."""
        loss = self.loss(binding)
        if len(loss.parts) == 1 or not loss.convex:
            return [(name, self)]
        # Convex solvers take a table or a smooth loss, and both parts of this one are convex.
        text = str(replace(self, factor=1))
        return [
            (each, replace(self, family=LossFamily.only(part), arguments=(), text=text))
            for each, part in zip((name, f"{name}:smooth"), loss.parts, strict=True)
        ]

    def bind(self, binding: Binding, name: str) -> Term:
        loss = self.loss(binding)
        rows, offset = self.residual.bind(binding)
        factor, weight = self.checked_factor(binding), self.row_weights(binding, rows.shape[0])
        if self.is_linear:
            rows, offset, weight = rows.scaled(factor), offset * factor, 1.0
        elif loss.constrains:
            weight = 1.0
        elif loss.separable:
            weight = weight * factor
        else:  # a norm takes its row weights under the root
            rows, offset, weight = rows.scaled(weight**0.5), offset * weight**0.5, factor
        return Term(name, loss, rows, offset, weight, str(self))

    def row_weights(self, binding: Binding, n_rows: int) -> Weight:
        samples = self.residual.samples
        weight = 1.0 if samples is None else binding.blocks[samples.name].weight
        if self.weights is None:
            return weight
        given = per_row(self.weights, binding, n_rows, self)
        if np.size(given) not in (1, n_rows) or np.min(given) < 0:
            raise DeclarationError(
                f"in {self}, {show(self.weights)} must give each of the {n_rows} rows a weight "
                "that is not negative; clip it with np.maximum(..., 0)"
            )
        return weight * given


@node
class Objective(Node):
    """What a declaration returns. It adds to others, and scales by numbers and parameters."""

    terms: tuple[DeclaredTerm, ...]
    constant: Any = 0

    __array_ufunc__ = None
    loose = True
    is_ratio = False

    @classmethod
    def of(cls, part: Any) -> Objective:
        if isinstance(part, Objective):
            return part
        if isinstance(part, Affine) and part.scalar:
            return cls((DeclaredTerm(LINEAR, part, text=show(part, tight=True)),))
        if isinstance(part, Affine):
            raise DeclarationError(
                f"{part} has many rows and cannot be part of an objective; sum it with "
                "tv.total(...) or apply a loss"
            )
        if isinstance(part, Relation):
            raise DeclarationError(f"the constraint {part} must be wrapped in tv.require(...)")
        if is_constant(part):
            return cls((), part)
        if isinstance(part, Node) and (advice := getattr(part, "advice", None)):
            raise DeclarationError(f"{part} is not a term; {advice}")
        raise DeclarationError(
            f"a declaration returns a sum of terms such as tv.square(f(own)), not {part!r}"
        )

    def __str__(self) -> str:
        constant = [] if show(self.constant) == "0" else [show(self.constant)]
        return " + ".join([*map(str, self.terms), *constant])

    def __add__(self, other: Any) -> Objective:
        other = Objective.of(other)
        if type(other) is not Objective:
            return NotImplemented
        return Objective(self.terms + other.terms, self.constant + other.constant)

    def __radd__(self, other: Any) -> Objective:
        return Objective.of(other) + self

    def __neg__(self) -> Objective:
        return self * -1

    def __sub__(self, other: Any) -> Objective:
        return self + -Objective.of(other)

    def __rsub__(self, other: Any) -> Objective:
        return Objective.of(other) + -self

    def __mul__(self, factor: Any) -> Objective:
        if not is_constant(factor):
            self._refuse(f"the product of {self} and {factor}")
        constant = self.constant
        if isinstance(constant, Node) or constant != 0:
            constant = factor * constant
        return Objective(tuple(term.times(factor) for term in self.terms), constant)

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> Objective:
        if not is_constant(divisor):
            raise DeclarationError(
                f"the ratio of {self} to {divisor} is not a sum of losses; write it as "
                "tv.ratio(numerator, denominator)"
            )
        return self * (1 / divisor)

    def __pow__(self, power: Any) -> NoReturn:
        self._refuse(f"a power of {self}")

    def __le__(self, other: Any) -> Relation:
        return Relation(self, "<=", other)

    def __ge__(self, other: Any) -> Relation:
        return Relation(self, ">=", other)

    def __eq__(self, other: Any) -> Relation:  # type: ignore[override]
        return Relation(self, "==", other)

    __hash__ = object.__hash__

    def _refuse(self, what: str) -> NoReturn:
        raise DeclarationError(
            f"{what} is not a sum of losses; write it as one tv.piecewise, or {CVXPY_WAY_OUT}"
        )

    def named_terms(self) -> Iterator[tuple[str, DeclaredTerm]]:
        """Each term with its name: the given one, or its loss's, numbered if that is taken."""
        return zip(self._names, self.terms, strict=True)

    @cached_property
    def _names(self) -> list[str]:
        names = []
        taken = Counter(term.name for term in self.terms if term.name is not None)
        for name, count in taken.items():
            if count > 1:
                raise DeclarationError(f"{count} terms are named {name!r}; give each its own name")
        for term in self.terms:
            name, number = term.name or term.family.name, 1
            while term.name is None and name in taken:
                number += 1
                name = f"{term.family.name}_{number}"
            taken[name] = 1
            names.append(name)
        return names

    def check(self, binding: Binding) -> None:
        """Refuse whatever is already wrong without the data."""
        for _, term in self.named_terms():
            if _needs_only_parameters(term.factor):
                term.checked_factor(binding)
            if all(map(_needs_only_parameters, term.arguments)):
                term.loss(binding)

    def bind(self, binding: Binding, variables: Mapping[str, slice], source: Any = None) -> Problem:
        constant, terms = float(evaluate(self.constant, binding)), []
        declared_size = binding.size
        empty = {name for name, block in binding.blocks.items() if not len(block)}
        lowered = [
            each
            for name, term in self.named_terms()
            if not (empty and term.vanishes_without(empty))
            for each in term.lowered(binding, name)
        ]
        added = {name: span for name, span in binding.layout.items() if span.start >= declared_size}
        for name, declared in lowered:
            term = declared.bind(binding, name)
            if term.is_linear:
                # Left in the term, a large constant would dilute the certificate's gap.
                constant += term.total_at(term.offset)
                term = replace(term, offset=0.0)
            terms.append(term)
        return Problem(tuple(terms), binding.size, constant, {**variables, **added}, source)


def _needs_only_parameters(quantity: Any) -> bool:
    return not isinstance(quantity, Node) or not any(
        hasattr(part, "rows") for part in quantity.walk()
    )
