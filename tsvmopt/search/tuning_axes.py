"""The values to try for each parameter, from the declaration and the scale of the data."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from inspect import signature
from itertools import chain, islice
from math import inf, log2
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array

from tsvmopt.features import FeatureMap
from tsvmopt.features.kernels import resolve_gamma
from tsvmopt.language import Problem, Trace
from tsvmopt.language.affine import Scaled, Shifted
from tsvmopt.language.binding import Binding
from tsvmopt.language.objective import DeclaredTerm
from tsvmopt.language.parameters import ParameterSpec, Range, is_number
from tsvmopt.language.rebinding import parameters_among
from tsvmopt.language.values import Parameter, RowBlock, Target
from tsvmopt.losses import Loss
from tsvmopt.search.grid import last_step, prefix_of
from tsvmopt.search.path import ParameterPath
from tsvmopt.templates.estimator import Estimator, checked_parts
from tsvmopt.templates.preparation import prepare
from tsvmopt.templates.training import Training

# Spans, as powers of two. A weight's is about 1, and the others are about the default.
_WEIGHTS, _WIDTHS, _SHAPES, _COUNTS = (-8, 8), (-8, 4), (-4, 4), (-2, 2)
_LONGEST_STEP = 3
_NARROW = 20  # A range up to this many times as long as its default is searched evenly.
_POSITIVE = Range(0, open="low")


@dataclass(frozen=True)
class Axis:
    """A parameter's values, which are multiples of `unit` about `default`."""

    name: str
    default: float
    span: tuple[float, float]
    count: int
    """The number of values, if the budget allows."""
    joint: bool = False
    """Whether it is in the first grid. The others are searched one at a time."""
    range: Range = _POSITIVE
    unit: Any = 1.0
    """One number, or a list with one for each view."""
    integer: bool = False

    def values(self) -> list[Any]:
        """In order of size, with the default among them."""
        found = [_rounded(value * np.asarray(self.unit)) for value in self._multiples()]
        if isinstance(self.unit, list):
            return found
        found = list(map(round, found)) if self.integer else found
        return sorted({value for value in found if value in self.range})

    def scaled_default(self) -> Any:
        return _rounded(self.default * np.asarray(self.unit))

    def place_of_default(self) -> int:
        """Its position among the values."""
        sizes = np.reshape(self.values(), (-1, np.size(self.unit)))[:, 0]
        return int(np.abs(sizes - np.ravel(self.scaled_default())[0]).argmin())

    def _multiples(self) -> np.ndarray:
        low, high = self.range.low, self.range.high
        if high - low <= _NARROW * max(abs(self.default), 1) and self.unit == 1:
            values, gap = np.linspace(low, high, self.count, retstep=True)
            values[0] += gap / 4 * (not self.range.includes_low)
            values[-1] -= gap / 4 * (not self.range.includes_high)
            values[np.abs(values - self.default).argmin()] = self.default
            return values
        below, above = self.span
        step = min((above - below) / (self.count - 1), _LONGEST_STEP)
        powers = np.arange(self.count) + round(below / (above - below) * (self.count - 1))
        if self.default:
            return self.default * 2.0 ** (step * powers)
        return np.append(0, 2.0 ** (step * powers[1:]) / (1 if self.integer else 8))


def _rounded(value: np.ndarray) -> Any:
    """To three digits, so that a chosen value can be printed and typed again."""
    return [*map(_rounded, value)] if value.ndim else float(f"{value:.3g}")


def declared_model(estimator: Any) -> Estimator:
    """The estimator or a pipeline's last step, which must be one that a score can tune."""
    model = last_step(estimator)
    if not isinstance(model, Estimator):
        name = f"the class {model.__name__}" if isinstance(model, type) else type(model).__name__
        raise ValueError(
            f"cannot tune {name}: the grid is worked out from a declared model, such as "
            "tv.TBSVM(), alone or as a Pipeline's last step; give any other a grid of your own"
        )
    if not hasattr(model, "score"):
        raise ValueError(
            f"cannot tune {type(model).__name__}: it learns without a target, so no score can "
            "choose its parameters; if you have labels, give it a grid in a study"
        )
    return model


class Probe(NamedTuple):
    """A model's first problems on some rows, which show its form and the scale of the data."""

    model: Estimator
    prefix: str
    """Of the model's parameters among those of its pipeline."""
    training: Training
    problems: list[Problem]
    """Two, since the sides of a declaration may have different parameters."""
    earlier_widths: dict[str, float]
    """What `gamma="scale"` stands for in each earlier step that has it."""

    @classmethod
    def of(cls, estimator: Any, X: Any, y: Any, **params: Any) -> Probe:
        estimator, prefix, widths = clone(estimator), prefix_of(estimator), {}
        if isinstance(estimator, Pipeline):
            path = ParameterPath(X, y)
            for count, (name, step) in enumerate(estimator.steps[:-1], 1):
                if str(getattr(step, "gamma", None)) == "scale":
                    rows = check_array(path.after_head(estimator[:count]).X, accept_sparse="csr")
                    widths[f"{name}__gamma"] = resolve_gamma("scale", rows, 1.0)
            X = path.after_head(estimator).X
        model = declared_model(estimator)
        named = {key.removeprefix(prefix): value for key, value in params.items()}
        named = {key: value for key, value in named.items() if "__" not in key}
        scheme, fit = checked_parts(model)
        training = prepare(model, scheme, fit, X, y, named.pop("sample_weight", None), named)
        return cls(model, prefix, training, [*islice(scheme.problems(training, fit), 2)], widths)

    @property
    def size(self) -> int:
        """The variables of a problem. The first may be of two rare classes, on a small basis."""
        return max(self.problems[0].size, self.training.rows.features.shape[1])

    def axes(self, keep: Collection[str]) -> list[Axis]:
        """One for each number that is at its default and not in `keep`, the joint ones first."""
        model, defaults = self.model, signature(type(self.model)).parameters
        first, *others = map(self._declared, self.problems)
        declared = {axis.name: axis for axis in first}
        for axis in chain(*others):
            declared.setdefault(axis.name, replace(axis, joint=False))
        own = [
            replace(axis, name=self.prefix + axis.name)
            for axis in (*self._width(), *declared.values(), *self._of_scheme())
            if repr(getattr(model, axis.name)) == repr(defaults[axis.name].default)
        ]
        earlier = [_width_axis(name, unit) for name, unit in self.earlier_widths.items()]
        free = [axis for axis in earlier + own if axis.name not in keep]
        return sorted(free, key=lambda axis: not axis.joint)

    def for_more_rows(self, chosen: dict[str, Any], growth: float) -> dict[str, Any]:
        """The values for `growth` times as many rows, which changes those with a `Scale`."""
        blocks, moved = _source(self.problems[0])[1].blocks, {}
        for spec in self.model.declaration.parameters.values():
            if spec.scale and (name := self.prefix + spec.name) in chosen:
                here = spec.scale.at(lambda block: blocks[block].weights.sum())
                there = spec.scale.at(lambda block: growth * blocks[block].weights.sum())
                if (
                    here
                    and (value := _rounded(np.asarray(chosen[name] * there / here))) in spec.range
                ):
                    moved[name] = value
        return chosen | moved

    def _width(self) -> Iterator[Axis]:
        maps = getattr(self.training.features, "maps", ())[: self.training.features.n_views]
        widths = [_gamma_of(each) for each in maps or [self.training.features]]
        if any(widths):
            units = [width or 1.0 for width in widths]
            yield _width_axis("gamma", units if len(units) > 1 else units[0])

    def _of_scheme(self) -> Iterator[Axis]:
        """Such as the shift of a shifted regressor, which `standardize` frees of its units."""
        unit = 1.0 if self.model.standardize else self._target_unit()
        for name, value in self.model._template.scheme.parameters().items():
            if isinstance(value, float):
                yield Axis(name, getattr(self.model, name), _SHAPES, 5, unit=unit)

    def _target_unit(self) -> float:
        if not is_regressor(self.model):
            return 1.0
        target = np.asarray(self.training.rows.target)
        target = target - target[0]  # so that a constant's variance is exactly zero
        mean = partial(np.average, axis=0, weights=self.training.rows.weights)
        return float(np.sqrt(mean((target - mean(target)) ** 2).mean())) or 1.0

    def _declared(self, problem: Problem) -> Iterator[Axis]:
        trace, binding = _source(problem)
        objective = trace.objective
        terms = [*objective.terms, *getattr(objective, "denominator", objective).terms]
        has_target = any(isinstance(part, Target) for part in objective.walk())
        unit = self._target_unit() if has_target else 1.0
        specs = self.model.declaration.parameters
        used = [name for name in specs if name in parameters_among(objective)]
        weighs = {name: [t for t in terms if name in _factors(t, binding)] for name in used}
        weights = [name for name in used if weighs[name] and not specs[name].integer]
        penalties = [name for name in weights if not any(map(_reads_rows, weighs[name]))]
        losses = [name for name in weights if name not in penalties]
        # The first weight of a loss and the first of a penalty, or else the first two weights.
        joint = [*dict.fromkeys([*losses[:1], *penalties[:1], *weights])][:2]
        fixed = [term for term in terms if not _factors(term, binding)]
        degree = _degree(fixed[0].loss(binding)) if fixed else 2
        for name in filter(lambda name: is_number(binding.params[name]), used):
            spec, default = specs[name], binding.params[name]
            allowed = _allowed(spec, terms)
            axis = Axis(name, default, _SHAPES, 5, name in joint, allowed)
            power = 0
            if spec.integer:
                axis = replace(axis, span=_COUNTS, integer=True)
            elif name in weights:
                power = degree - _degree(weighs[name][0].loss(binding))
                span = _SHAPES if spec.scale else _weight_span(default)
                axis = replace(axis, span=span, count=9 if axis.joint else 7)
            elif any(_in_units_of_residual(name, term, binding) for term in terms):
                power = 1
            # Any other end of a range is in the user's units, and so is the default.
            is_free = not spec.scale and {abs(allowed.low), abs(allowed.high)} <= {0, inf}
            yield replace(axis, unit=unit**power) if is_free else axis


def _source(problem: Problem) -> tuple[Trace, Binding]:
    assert problem.source is not None
    return problem.source


def _width_axis(name: str, unit: Any) -> Axis:
    return Axis(name, 1.0, _WIDTHS, 7, joint=True, unit=unit)


def _gamma_of(features: FeatureMap) -> float | None:
    kernel = features.kernel
    return kernel.gamma if kernel and kernel.kind in ("rbf", "laplacian", "poly") else None


def _weight_span(default: float) -> tuple[float, float]:
    """The usual weights, and enough beyond an unusual default to see past it."""
    centre = log2(abs(default)) if default else 0.0
    return min(_WEIGHTS[0] - centre, -2), max(_WEIGHTS[1] - centre, 2)


def _factors(term: DeclaredTerm, binding: Binding) -> frozenset[str]:
    """The parameters that weigh a term. A linear term has its weight inside its residual."""
    if term.loss(binding).constrains:
        return frozenset()
    scaled = term.residual.walk() if term.is_linear else ()
    return parameters_among(term.factor, *(x.factor for x in scaled if isinstance(x, Scaled)))


def _reads_rows(term: DeclaredTerm) -> bool:
    return any(isinstance(part, RowBlock) for part in term.residual.walk())


def _allowed(spec: ParameterSpec, terms: list[DeclaredTerm]) -> Range:
    """The declared range or, with none, that of the loss whose argument the parameter is."""
    of_losses = (
        allowed
        for term in terms
        for allowed, argument in zip(term.family.ranges.values(), term.arguments, strict=False)
        if isinstance(argument, Parameter) and argument.name == spec.name
    )
    return next(of_losses, spec.range) if spec.range == Range() else spec.range


def _degree(loss: Loss) -> int:
    """The power of the residual's units in which the loss is measured."""
    if loss.piecewise:
        return 2 if loss.pieces[0][0] or loss.pieces[-1][0] else 1
    return loss.degree or 2


def _in_units_of_residual(name: str, term: DeclaredTerm, binding: Binding) -> bool:
    """Whether the parameter is an offset of the term's residual, or moves a knot of its loss."""
    shifts = (part.shift for part in term.residual.walk() if isinstance(part, Shifted))
    if name in parameters_among(*shifts):
        return True
    if name not in parameters_among(*term.arguments):
        return False
    before = term.loss(binding)
    moved = Binding(binding.blocks, {**binding.params, name: 0.99 * binding.params[name] or 0.01})
    try:
        return before.piecewise and list(term.loss(moved).knots) != list(before.knots)
    except ValueError:  # The default is at the end of its range.
        return False
