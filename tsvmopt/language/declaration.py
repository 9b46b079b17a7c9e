"""A user's function, traced once with symbols and then bound to data as often as needed."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

from tsvmopt.language.affine import Variable
from tsvmopt.language.binding import Binding, Block, Context, Root
from tsvmopt.language.derived import derived_block
from tsvmopt.language.errors import DeclarationError
from tsvmopt.language.objective import Objective
from tsvmopt.language.parameters import ParameterSpec, PerPlane
from tsvmopt.language.planes import Plane, RootOfKernel, Shared, View
from tsvmopt.language.problem import Problem
from tsvmopt.language.values import DerivedRows, OfTheFit, Parameter, RowBlock, Target


class Role(Enum):
    """What a template passes for a positional argument. Further arguments are row blocks."""

    PLANE = auto()
    ROWS = auto()
    TARGET = auto()
    """The `y` of the rows just before it."""
    SIDE = auto()
    """-1 or +1, as a plain number."""


_WORDS = {
    Role.PLANE: "a plane",
    Role.ROWS: "a block of rows",
    Role.TARGET: "the target",
    Role.SIDE: "-1 or 1",
}
_ABOUT_AN_ARGUMENT = re.compile("'(RowBlock|Plane|Target)'|takes a row block")


@dataclass(frozen=True, eq=False)
class Trace:
    """A declaration's objective in symbols."""

    objective: Objective
    planes: tuple[Plane, ...]
    """In the order of the variables: those that predict, then the functions of side data."""
    blocks: tuple[RowBlock, ...]
    variables: tuple[Variable, ...]
    uses_rkhs: bool
    arguments: tuple[Any, ...]
    """What the declaration was called with: planes, row blocks, targets and the side."""
    scaled: tuple[ParameterSpec, ...]
    """The parameters that may be `"scale"`."""
    derived: tuple[DerivedRows, ...]
    """Each comes after those that it is made from."""

    @property
    def n_views(self) -> int:
        """Zero if the plane is not split into views."""
        return next((each.count for each in self.planes if isinstance(each, View)), 0)

    @property
    def has_tasks(self) -> bool:
        return any(isinstance(each, Shared) for each in self.planes)

    @property
    def side_data(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.on for each in self.planes if isinstance(each.on, str)))

    @property
    def spaces(self) -> tuple[Plane, ...]:
        """A plane for each matrix that a row block stands for."""
        return tuple({(each.on, type(each)): each for each in self.planes}.values())

    @property
    def in_one_space(self) -> bool:
        """Whether there are no views, tasks or side data."""
        return all(each.on is None for each in self.planes)

    @property
    def derives_basis(self) -> bool:
        return any(each.basis for each in self.derived)

    def resolved(self, params: Mapping[str, Any], blocks: Mapping[str, Block]) -> dict[str, Any]:
        """The parameters, with a number for each `"scale"`."""
        numbers = {
            spec.name: spec.resolve(params[spec.name], lambda name: blocks[name].weights.sum())
            for spec in self.scaled
        }
        return {**params, **numbers}

    def with_data(
        self,
        blocks: Sequence[Block],
        params: Mapping[str, Any],
        rkhs_root: Root = None,
        context: Context | None = None,
    ) -> Binding:
        """A binding that has every block, the derived ones included, and no variables yet."""
        named = {rows.name: block for rows, block in zip(self.blocks, blocks, strict=True)}
        binding = Binding(named, self.resolved(params, named), rkhs_root, context or Context())
        for rows in self.derived:
            named[rows.name] = derived_block(rows, binding)
        return binding

    def bind(
        self,
        blocks: Sequence[Block],
        params: Mapping[str, Any],
        rkhs_root: Root = None,
        context: Context | None = None,
    ) -> Problem:
        """The problem for these samples, one `Block` for each row block, and parameter values."""
        return self.posed(self.with_data(blocks, params, rkhs_root, context))

    def posed(self, binding: Binding) -> Problem:
        """The problem for a binding that has no variables yet."""
        for plane in self.planes:
            binding.allocate(plane.name, plane.size(binding))
        for each in self.variables:
            size = each.size if isinstance(each.size, int) else len(binding.blocks[each.size.name])
            binding.allocate(each.name, size)
        extra: list[Any] = [each for each in self.planes if isinstance(each.on, str)]
        variables = {each.name: binding.layout[each.name] for each in (*extra, *self.variables)}
        return self.objective.bind(binding, variables, source=(self, binding))


class Declaration:
    """A function `(planes and row blocks, *, parameters) -> objective`."""

    def __init__(
        self, function: Callable[..., Any], roles: Sequence[Role], usual: Sequence[str]
    ) -> None:
        """`usual` has the usual name of the argument in each role, for messages."""
        self.function = function
        self.name = function.__name__
        self.arguments, self.parameters = _read_signature(function, usual)
        self.further_blocks = self.arguments[len(roles) :]
        self.roles = (*roles, *[Role.ROWS] * len(self.further_blocks))
        self._compares_blocks = "own" in usual
        self._traces: dict[Any, Trace] = {}

        self.check(self.defaults)
        first = {
            name: value.values[0] if isinstance(value, PerPlane) else value
            for name, value in self.defaults.items()
        }
        first = {name: self.parameters[name].resolve(value) for name, value in first.items()}
        try:
            trace = self.trace(first)
        except (DeclarationError, TypeError, AttributeError) as error:
            as_number = any(f" and {name} is not a sum" in str(error) for name in self.arguments)
            if not (self.further_blocks or as_number or _ABOUT_AN_ARGUMENT.search(str(error))):
                raise
            raise DeclarationError(f"in {self.name}, {error}. {self._legend(usual)}") from error
        trace.objective.check(Binding({}, first))
        traces = trace, self.trace(first, side=1)
        self.draws = any(isinstance(x, OfTheFit) for t in traces for x in t.objective.walk())
        """Whether a function of the user's may ask for a seed."""
        self.side_data = tuple(dict.fromkeys(name for each in traces for name in each.side_data))
        """The keywords of `fit` that take a row for each row of X."""
        for name in {"X", "y", "sample_weight", *self.further_blocks} & set(self.side_data):
            raise DeclarationError(f"side data cannot be called {name}, which fit takes already")

    def _legend(self, usual: Sequence[str]) -> str:
        given = zip(self.arguments, self.roles, strict=True)
        legend = ", ".join(f"{name} is {_WORDS[role]}" for name, role in given)
        advice = "; a parameter needs a default value" if self.further_blocks else ""
        return f"Its template passes ({', '.join(usual)}), so {legend}{advice}"

    def __getstate__(self) -> dict[str, Any]:
        # Traces point at loss families, which are told apart by identity.
        return {**vars(self), "_traces": {}}

    @property
    def defaults(self) -> dict[str, Any]:
        return {name: spec.default for name, spec in self.parameters.items()}

    @cached_property
    def _shaping(self) -> dict[str, Any]:
        return {name: spec.default for name, spec in self.parameters.items() if not spec.symbolic}

    def check(self, params: Mapping[str, Any]) -> None:
        for name, spec in self.parameters.items():
            spec.check(params[name])

    def trace(self, params: Mapping[str, Any] | None = None, side: int = -1) -> Trace:
        """The objective in symbols. Of `params`, only those that shape the model are read."""
        shape = {name: (params or {}).get(name, default) for name, default in self._shaping.items()}
        if not all(isinstance(value, str | int | float | None) for value in shape.values()):
            return self._trace(shape, side)
        key = (side, *shape.values())
        if key not in self._traces:
            self._traces[key] = self._trace(shape, side)
        return self._traces[key]

    def _symbols(self, side: int, planes: dict[str, Plane]) -> list[Any]:
        symbols: list[Any] = []
        for name, role in zip(self.arguments, self.roles, strict=True):
            if role is Role.TARGET:
                symbols.append(Target(symbols[-1], name))
            elif role is Role.SIDE:
                symbols.append(side)
            elif role is Role.PLANE:
                symbols.append(planes.setdefault(name, Plane(name)))
            else:
                is_own = len(symbols) == self.roles.index(Role.ROWS) and self._compares_blocks
                symbols.append(RowBlock(name, side < 0 if is_own else None))
        return symbols

    def _trace(self, shape: Mapping[str, Any], side: int) -> Trace:
        params = {name: Parameter(name) for name in self.parameters} | dict(shape)
        given: dict[str, Plane] = {}
        objective = Objective.of(self.function(*(symbols := self._symbols(side, given)), **params))
        if any(plane.parts for plane in given.values()):  # again, for uses before the split
            symbols = self._symbols(side, given)
            objective = Objective.of(self.function(*symbols, **params))
        if len({tuple(map(type, plane.parts)) for plane in given.values()}) > 1:
            raise DeclarationError(f"{self.name} must split {' and '.join(given)} in the same way")
        if not objective.terms:
            raise DeclarationError(f"{self.name} has no term that depends on a plane")

        parts = list(objective.walk())
        variables = tuple(dict.fromkeys(part for part in parts if isinstance(part, Variable)))
        further = (part for part in parts if isinstance(part, Plane) and isinstance(part.on, str))
        predicting = (part for plane in given.values() for part in plane.parts or [plane])
        planes = (*predicting, *dict.fromkeys(further))
        names = [each.name for each in planes] + [each.name for each in variables]
        for name in names:
            if names.count(name) > 1:
                raise DeclarationError(
                    f"two variables are named {name!r}; make it once and reuse the result"
                )
        blocks = tuple(symbol for symbol in symbols if isinstance(symbol, RowBlock))
        uses_rkhs = any(isinstance(part, RootOfKernel) for part in parts)
        scaled = tuple(spec for spec in self.parameters.values() if spec.scale)
        counted = {name for spec in scaled if spec.scale for name in spec.scale.blocks}
        if unknown := counted - {rows.name for rows in blocks}:
            raise DeclarationError(f"a tv.Scale takes {min(unknown)}, which is not a row block")
        derived = tuple(dict.fromkeys(x for x in reversed(parts) if isinstance(x, DerivedRows)))
        return Trace(
            objective, planes, blocks, variables, uses_rkhs, tuple(symbols), scaled, derived
        )


def _read_signature(
    function: Callable[..., Any], usual: Sequence[str]
) -> tuple[tuple[str, ...], dict[str, ParameterSpec]]:
    arguments, parameters = [], {}
    for each in inspect.signature(function, eval_str=True).parameters.values():
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            raise DeclarationError(f"{function.__name__} must name each argument, without {each}")
        if each.default is not each.empty:
            parameters[each.name] = ParameterSpec.read(each)
        elif each.kind is each.KEYWORD_ONLY:
            raise DeclarationError(f"the parameter {each.name} needs a default value")
        else:
            arguments.append(each.name)
    if len(arguments) < len(usual):
        raise DeclarationError(
            f"{function.__name__} takes ({', '.join(arguments)}) before its parameters, but its "
            f"template passes {len(usual)} positional arguments: ({', '.join(usual)})"
        )
    return tuple(arguments), parameters
