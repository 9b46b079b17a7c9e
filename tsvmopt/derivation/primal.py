"""The model as a convex program with slack variables, and its Lagrangian."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import sympy

from tsvmopt.derivation import slacks
from tsvmopt.derivation.algebra import (
    Expr,
    NamedFunction,
    Program,
    Statement,
    Symbol,
    balanced,
    number,
    total,
)
from tsvmopt.derivation.document import Prose
from tsvmopt.derivation.evaluation import Evaluator
from tsvmopt.derivation.losses import Losses, SymbolicLoss
from tsvmopt.derivation.notation import Notation
from tsvmopt.derivation.slacks import SlackForm, Square, TermRows
from tsvmopt.language import vocabulary
from tsvmopt.language.affine import Stacked
from tsvmopt.language.comparison import Comparison
from tsvmopt.language.matrices import ROW_CONES
from tsvmopt.language.objective import DeclaredTerm, FormulaFamily
from tsvmopt.language.parameters import Range
from tsvmopt.language.values import SampleWeights
from tsvmopt.losses import BoxPiece, BoxSplit, EuclideanNorm, Loss
from tsvmopt.rewrites.convexify import majorant_of


class Tangent(NamedTuple):
    """What stands for a term's subtracted loss in the convex subproblem."""

    rows: TermRows
    loss: SymbolicLoss
    residual: Symbol
    """The term's residuals at the current point."""
    slope: Symbol
    constant: Symbol


class Summand(NamedTuple):
    """A term as it was declared."""

    rows: TermRows
    value: Expr
    slope: Expr | None = None
    """Its gradient in the residual, if that is continuous."""
    loss: SymbolicLoss | None = None


class PrimalProblem:
    def __init__(self, notation: Notation) -> None:
        self.notation, self.scalars, self.losses = notation, notation.scalars, Losses(notation)
        objective = notation.trace.objective
        self.constant = self.linear = number(notation.scalar(objective.constant))
        self.prices: list[sympy.Symbol] = []
        """The multiplier of each constraint on losses, which is a factor of that one's terms."""
        self.convex = True
        self.squares: dict[Square, tuple[TermRows, BoxPiece]] = {}
        """Those that have no slack variable."""
        self.form = SlackForm()
        self.tangents: list[Tangent] = []
        self.majorants: dict[NamedFunction, Prose] = {}
        """What stands for each loss that is not convex minus convex."""
        self.summands: list[Summand] = []
        self.requirements: list[Statement] = []

        terms = [
            (name, term)
            for name, term in objective.named_terms()
            if not (term.family is vocabulary.EQUALITY and notation.solve_intercept(term.residual))
        ]
        self.centred = self._centre([term for _, term in terms])
        """Whether the intercept was solved for by its square, and not by a constraint."""
        # The constraints come last, so that the losses get the letters that papers give them.
        for name, term in sorted(terms, key=lambda each: each[1].is_constraint):
            self._add(name, term)

    @property
    def unconstrained(self) -> bool:
        return not (self.requirements or self.prices)

    @property
    def differentiable(self) -> bool:
        return self.unconstrained and all(each.slope is not None for each in self.summands)

    @property
    def declared(self) -> Program:
        objective, budgets = self._split(
            total(each.value for each in self.summands) + self.constant
        )
        return Program("min", self.notation.variables, objective, self.requirements + budgets)

    @property
    def program(self) -> Program:
        costs = [each.value for each in (*self.squares, *self.form.squares)]
        costs += [*(cost for _, cost, _ in self.form.smooth), self.form.cost, self.linear]
        objective, budgets = self._split(total(costs))
        variables = self.notation.variables + self.form.slacks
        return Program("min", variables, objective.factored(), budgets + self.form.constraints)

    @property
    def priced(self) -> list[Expr]:
        """Each constraint on losses, times its multiplier."""
        pairs = zip(self.prices, self.program.constraints, strict=False)
        return [(each.sides[0] - each.sides[1]).bracketed * price for price, each in pairs]

    @property
    def lagrangian(self) -> Expr:
        products = (-y.T @ surplus.bracketed for y, surplus in self.form.pairs)
        return total([self.program.objective, *self.priced, *products])

    def stationarity(self, x: Symbol) -> Statement:
        form = self.form
        gradients = [each.gradient(x) for each in (*self.squares, *form.squares)]
        gradients += [slope for slack, _, slope in form.smooth if slack is x]
        gradients.append((form.cost + self.linear).coefficient(x).T)
        gradients += [-surplus.coefficient(x).T @ y for y, surplus in form.pairs]
        return Statement(total(gradients, x.rows).collected(), "=", 0)

    def give_slacks(self, keep: Callable[[Square], bool]) -> None:
        """Give every other square a slack variable, and so a multiplier."""
        moved = [self.squares.pop(each) for each in list(self.squares) if not keep(each)]
        self.form = (
            sum((slacks.box_form(self.notation, *each) for each in moved), SlackForm()) + self.form
        )

    def _split(self, costs: Expr) -> tuple[Expr, list[Statement]]:
        """The objective, and the constraint that each price multiplies."""
        objective = costs.map_coefficients(lambda k: k.subs(dict.fromkeys(self.prices, 0)))
        spent = [
            Expr(costs.shape, [(x, k.diff(p)) for x, k in costs.terms.items()]) for p in self.prices
        ]
        return objective, [balanced(-each, ">=").flipped() for each in spent]

    def _centre(self, terms: list[DeclaredTerm]) -> bool:
        """An intercept that is in one square, and nowhere else, makes that residual's mean zero."""
        notation = self.notation
        if notation.joined or any(each.is_constraint for each in terms):
            return False
        intercepts = {b for _, b in notation.planes.values()}
        holders = [t for t in terms if intercepts & set(notation.lower(t.residual).symbols())]
        if len(holders) != 1 or holders[0].weights is not None or notation.in_feature_space:
            return False
        r, is_square = holders[0].residual, holders[0].family is vocabulary.SQUARE
        lowered = notation.lower(r)
        slopes = [each for b in intercepts for each in lowered.coefficient(b).symbols()]
        # With an offset, such as a target, the equality in the dual is the shorter way to say it.
        plain = all(each.ones for each in slopes) and not lowered.constant
        return plain and is_square and notation.solve_intercept(r.mean())

    def _add(self, name: str, term: DeclaredTerm) -> None:
        if isinstance(term, Comparison):
            self._add_comparison(name, term)
        elif term.family in (vocabulary.CONE, ROW_CONES):
            assert isinstance(term.residual, Stacked)
            height, r = map(self.notation.residual, term.residual.parts)
            rows = term_rows(self.notation, name, term, r)
            if term.family is ROW_CONES:
                self.form += slacks.row_cones_form(self.notation, rows, height)
            else:
                self.form += slacks.norm_form(self.notation, rows, EuclideanNorm(), height)
            self.requirements.append(self.form.constraints[-1])
        else:
            rows = term_rows(self.notation, name, term)
            if not term.is_linear:
                self.scalars.narrow(rows.factor.as_coeff_Mul()[1], Range(0))
            self._add_rows(rows, term, 1)

    def _add_comparison(self, name: str, comparison: Comparison) -> None:
        printed = self.notation.multiplier("theta omega", number(0), comparison.name).name
        positive = Range(0, open="low")

        def value(at: Evaluator) -> Any:
            return at.multipliers[name][0] if at.multipliers else at.given[at.name(printed)]

        price = self.scalars.add(printed, positive, 1.0, value)
        self.prices.append(price)
        constant = number(self.notation.scalar(comparison.excess.constant) * price)
        self.constant, self.linear = self.constant + constant, self.linear + constant
        for term in comparison.excess.terms:
            rows = term_rows(self.notation, name, term)
            sign = 1 if term.is_linear else self.scalars.compare(rows.factor, 0)
            self._add_rows(rows._replace(factor=rows.factor * sign * price), term, sign)

    def _add_rows(self, rows: TermRows, term: DeclaredTerm, sign: int) -> None:
        """With a `sign` of -1, the loss is subtracted."""
        term = self._resolved_power(term) if term.family is vocabulary.POWER else term
        r, loss = rows.residual, block_loss(self.notation, term)
        if rows.factor == 0:
            return
        has_majorant = term.family is vocabulary.STEP or isinstance(term.family, FormulaFamily)
        if has_majorant and self.losses.at_model(term).majorised:
            self._add_majorant(rows, term)
            return
        mirrored = self.notation.sign < 0 and r.varying.negative
        if mirrored and (not loss.constrains if loss else self.losses.is_even(term)):
            rows = rows._replace(residual=(r := -r), multiplier=-rows.multiplier)
        if loss and loss.constrains:
            self.form += slacks.cone_form(self.notation, rows, loss)
            self.requirements.append(self.form.constraints[-1])
        elif loss:
            self.summands.append(
                Summand(rows, slacks.norms(rows, loss)[0](r) * (sign * rows.factor))
            )
            if sign > 0:
                self.form += slacks.norm_form(self.notation, rows, loss, None)
            else:
                self._subtract_norm(rows, loss)
        elif split := self.losses.unnamed(term, sign):
            value = self._add_split(rows, split)
            if term.is_constraint:
                self.requirements.append(self.form.constraints[-1])
            elif term.family is vocabulary.ABSOLUTE:
                self.summands.append(Summand(rows, (rows.metric @ r).norm("l1") * rows.factor))
            else:
                ones, weighing = self.notation.ones(r.rows), rows.metric * rows.factor
                slopes = ((r - ones * box.knot) / box.softness for box in split.pieces)
                self.summands.append(
                    Summand(rows, value, weighing @ sum(slopes, ones * split.slope))
                )
        else:
            self._add_loss(rows, self.losses.of(term, sign))

    def _add_loss(self, rows: TermRows, loss: SymbolicLoss) -> None:
        r, weighing = rows.residual, rows.metric * rows.factor
        written = r.constant + r.varying
        slope = weighing @ loss.slope(written) if loss.slope else None
        self.summands.append(Summand(rows, rows.cost.T @ loss.whole(written), slope, loss))
        if loss.subtracted:
            tangent = self._tangent(rows, loss)
            self.linear += -tangent.slope.T @ weighing @ r + tangent.constant * rows.factor
            rows = rows._replace(multiplier=rows.multiplier + weighing @ tangent.slope)
        # Beside a table, the curved part takes its own slope and leaves the table the rest.
        gradient = weighing @ (loss.smooth.slope(r) if loss.smooth else r * loss.curvature)
        curved = rows._replace(multiplier=gradient) if loss.table else rows
        if loss.curvature != 0:
            parabola = BoxPiece(*map(sympy.S, (0, -sympy.oo, sympy.oo, 1 / loss.curvature, 0)))
            self._add_split(curved, BoxSplit(0, 0, (parabola,)))
        if loss.smooth:
            self.form += slacks.smooth_form(self.notation, curved, loss.smooth)
        if loss.table:
            self._add_split(rows._replace(multiplier=rows.multiplier - gradient), loss.table)

    def _resolved_power(self, term: DeclaredTerm) -> DeclaredTerm:
        """The derivation holds on the model's side of `p = 1`, or at 1 or 2, which are tables."""
        p = self.notation.scalar(term.arguments[0])
        value = self.scalars.at_model(p)
        if family := {1.0: vocabulary.ABSOLUTE, 2.0: vocabulary.SQUARE}.get(value):
            self.scalars.assume(p - int(value))
            self.scalars.assume(int(value) - p)
            return replace(term, family=family, arguments=())
        self.scalars.assume(p - 1 if value > 1 else 1 - p, strict=True)
        return term

    def _add_majorant(self, rows: TermRows, term: DeclaredTerm) -> None:
        """A power below 1 becomes a weighted l1 norm, and a step a constraint on some rows."""
        notation, r, whole = self.notation, rows.residual, self.losses.majorised(term)
        self.summands.append(Summand(rows, rows.cost.T @ whole(r.constant + r.varying)))

        def at_point(choices: str, part: str) -> Symbol:
            def value(at: Evaluator) -> Any:
                return getattr(majorant_of(term.bind(at.binding, rows.name), at.point), part)

            return Symbol(notation.names.numbered(choices), r.shape, value)

        v, h, self.convex = at_point("v", "factors"), at_point("h", "levels"), False
        self.linear += rows.cost.T @ h
        if term.family is vocabulary.STEP:
            family, ones = vocabulary.INEQUALITY, notation.ones(r.rows)
            held = notation.diagonal(v) @ r
            rows = rows._replace(
                factor=sympy.S.One, weights=ones, metric=notation.diagonal(ones), residual=held
            )
            text = (
                "Let the integer {} be 1 in each row where {} is positive at the current point, "
                "and 0 elsewhere, and let {} be the opposite. The counted rows are free, and the "
                "others must stay at or below zero."
            )
            self.majorants[whole] = Prose(text, h, r, v)
        else:
            family, weights = vocabulary.ABSOLUTE, rows.metric @ v
            rows = rows._replace(weights=weights, metric=notation.diagonal(weights))
            text = (
                "For each row of {} at the current point, let {} and {} be the slope and the "
                "intercept of the tangent of {} in the row's absolute value. At zero, any large "
                "slope will do."
            )
            self.majorants[whole] = Prose(text, r, v, h, whole)
        split = self.losses.unnamed(replace(term, family=family, arguments=()), 1)
        assert split is not None
        self._add_split(rows, split)

    def _subtract_norm(self, rows: TermRows, loss: Loss) -> None:
        r, now = rows.residual, self._at_current_point(rows.residual)
        name = self.notation.names.numbered("v")
        unit = Symbol(name, r.shape, lambda at: rows.loss(at).subgradient(at.vector(now)))
        sentence = "{} is a subgradient of {}, with respect to its argument, at the current point"
        self.notation.introduce(unit, sentence, slacks.norms(rows, loss)[0](r))
        self.linear -= unit.T @ r * rows.factor

    def _at_current_point(self, r: Expr) -> Symbol:
        self.convex, name = False, self.notation.names.numbered("rbar")
        return Symbol(name, r.shape, lambda at: Evaluator(at.binding, at.scalars, at.point)(r))

    def _add_split(self, rows: TermRows, split: BoxSplit) -> Expr:
        """Returns the part of the term that needs no slack."""
        r, ones = rows.residual, self.notation.ones(rows.residual.rows)
        value = rows.cost.T @ (r * split.slope + ones * split.level)
        self.linear += value
        for box in split.pieces:
            if box.softness != 0 and box.lower.is_infinite and box.upper.is_infinite:
                square = Square(rows.factor / box.softness, r - ones * box.knot, rows.metric)
                if square.residual:  # solving for an intercept may have left nothing
                    self.squares[square] = rows, box
                value += square.value
            else:
                self.form += slacks.box_form(self.notation, rows, box, len(split.pieces) == 1)
        return value

    def _tangent(self, rows: TermRows, loss: SymbolicLoss) -> Tangent:
        assert loss.subtracted and loss.subtracted_slope
        name, now = self.notation.names.numbered, self._at_current_point(rows.residual)
        slope = Symbol(name("v"), now.shape, definition=loss.subtracted_slope(now))
        offset = slope.T @ rows.metric @ now - rows.weights.T @ loss.subtracted(now)
        self.tangents.append(Tangent(rows, loss, now, slope, Symbol(name("h"), definition=offset)))
        return self.tangents[-1]


def block_loss(notation: Notation, term: DeclaredTerm) -> Loss | None:
    """The term's loss at the model's values, if it is a norm or a cone: those are classes."""
    if not isinstance(term.family.formula, type) or term.family is vocabulary.STEP:
        return None
    return term.family.at(*map(notation.at_model, term.arguments))


def term_rows(notation: Notation, name: str, term: DeclaredTerm, r: Expr | None = None) -> TermRows:
    """`r` is given where it is only a part of the term's residual."""
    r = notation.residual(term.residual) if r is None else r
    factor, weights, given = sympy.S.One, notation.ones(r.rows), None
    block = block_loss(notation, term)
    if not term.is_constraint and not (block and block.constrains):
        factor, given, samples = notation.scalar(term.factor), term.weights, term.residual.samples
        if samples is not None and notation.weighted:
            given = samples.weights if given is None else given * samples.weights
    if given is None:
        pass
    elif block:  # a norm takes its weights under the root
        r = notation.diagonal(notation.vector(given**0.5, r.rows)) @ r
    elif (level := notation.common_entry(given)) is not None:
        factor *= level
    elif isinstance(given, SampleWeights):
        weights = notation.vector(given, r.rows)
    else:
        weights = notation.named_vector(given, r.rows)
    # A convex formula with kinks is bound as two terms.
    y = Symbol(
        "", r.shape, lambda at: at.multipliers[name] + at.multipliers.get(f"{name}:smooth", 0)
    )
    metric = notation.diagonal(weights)
    return TermRows(
        name, term.name, factor, weights, metric, r, y, lambda at: term.loss(at.binding)
    )
