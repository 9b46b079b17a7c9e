"""A grid in which each plane may choose its own values."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline

from tsvmopt.language.parameters import PerPlane
from tsvmopt.language.rebinding import parameters_in
from tsvmopt.rewrites.family import grouped

MAX_SETTINGS = 1_000_000
MAX_COMBINATIONS = 20_000_000

Make = Callable[[Mapping[str, Any]], Any]
"""Gives an unfitted estimator with these parameters."""


@dataclass(frozen=True)
class EachPlane:
    """The values among which each plane chooses."""

    values: tuple[Any, ...]

    def __repr__(self) -> str:
        return f"each_plane({list(self.values)})"


def each_plane(values: Iterable[Any]) -> EachPlane:
    """In a grid: each plane chooses its own value. The result is given as `tv.per_plane(...)`."""
    if isinstance(values, str | Mapping) or not np.iterable(values):
        raise ValueError(f"each_plane takes a list of values, not {values!r}")
    listed = tuple(each.item() if isinstance(each, np.generic) else each for each in values)
    if not listed or any(np.iterable(each) and not isinstance(each, str) for each in listed):
        raise ValueError(f"each_plane takes a list of one or more numbers, not {list(listed)}")
    return EachPlane(listed)


class Point(NamedTuple):
    """Values that the planes share, and the settings among which each plane then chooses."""

    shared: Mapping[str, Any]
    own: Sequence[Mapping[str, Any]] = ({},)

    def settings(self) -> list[dict[str, Any]]:
        return [{**self.shared, **each} for each in self.own]

    def params(self, choices: Sequence[int]) -> dict[str, Any]:
        """The estimator's parameters, given the position in `own` that each plane takes."""
        values = {name: tuple(self.own[at][name] for at in choices) for name in self.own[0]}
        own = {name: PerPlane(each) if each[1:] else each[0] for name, each in values.items()}
        return {**self.shared, **own}


class PathGroup(NamedTuple):
    """Settings that share their features and their trace."""

    fixed: dict[str, Any]
    free: list[str]
    positions: list[int]


def points_of(param_grid: Any) -> list[Point]:
    """Those of a grid or a list of grids, in the order of `GridSearchCV`."""
    parts, count = [], 0
    for grid in [param_grid] if isinstance(param_grid, Mapping) else param_grid:
        axes = sorted(grid.items()) if isinstance(grid, Mapping) else []
        own = {name: axis.values for name, axis in axes if isinstance(axis, EachPlane)}
        shared = ParameterGrid([{k: v for k, v in axes if k not in own} if own else grid])
        for name, values in shared.param_grid[0].items():
            if any(isinstance(each, EachPlane) for each in values):
                raise ValueError(f"give {name} as tv.each_plane([...]) itself, and not in a list")
        parts.append((shared, own))
        count += prod(map(len, [*shared.param_grid[0].values(), *own.values()]))
    if count > MAX_SETTINGS:
        raise ValueError(f"the grid has {count:,} settings, and the limit is {MAX_SETTINGS:,}")
    points = []
    for shared, own in parts:
        settings = [dict(zip(own, values, strict=True)) for values in product(*own.values())]
        points += [Point(each, settings) for each in shared]
    return points


def chooses_by_plane(points: Sequence[Point]) -> bool:
    return any(point.own[0] for point in points)


def check_size(points: Sequence[Point], n_planes: int) -> None:
    """More than two planes are searched one at a time, so their combinations do not count."""
    count = sum(len(point.own) ** n_planes for point in points)
    if n_planes <= 2 and count > MAX_COMBINATIONS:
        raise ValueError(
            f"the grid has {count:,} combinations, and the limit is {MAX_COMBINATIONS:,}; "
            "let the planes share a parameter, or give fewer values"
        )


def check_own_parameters(estimator: Any, points: Sequence[Point]) -> None:
    """Only a number that the declaration names, or `gamma`, can differ by plane."""
    for name in sorted({name for point in points for name in point.own[0]}):
        if not follows_paths(last_step(estimator)):
            raise ValueError(
                f"tv.each_plane needs a declared model whose planes are separate problems, which "
                f"{type(last_step(estimator)).__name__} is not; give {name} a plain list"
            )
        allowed = [prefix_of(estimator) + each for each in (*_symbols(estimator), "gamma")]
        if name not in allowed:
            raise ValueError(f"{name} cannot differ by plane; only {', '.join(allowed)} can")


def last_step(estimator: Any) -> Any:
    return estimator[-1] if isinstance(estimator, Pipeline) else estimator


def prefix_of(estimator: Any) -> str:
    """That of the last step's parameters."""
    return f"{estimator.steps[-1][0]}__" if isinstance(estimator, Pipeline) else ""


def follows_paths(model: Any) -> bool:
    """False for a scheme that iterates, and for a subclass, which may have its own `fit`."""
    return "_template" in vars(type(model)) and not model._template.scheme.iterates


def path_parameters(estimator: Any) -> list[str]:
    """The parameters that leave the features and the trace as they are."""
    model = last_step(estimator)
    if not follows_paths(model):
        return []
    in_basis = basis_parameters(model)
    return [prefix_of(estimator) + name for name in _symbols(estimator) if name not in in_basis]


def basis_parameters(model: Any) -> list[str]:
    """Those that enter rows derived for a kernel's basis, which all the planes then share."""
    declaration = model.declaration
    traces = [declaration.trace(vars(model), side) for side in (-1, 1)]
    derived = [rows for trace in traces for rows in trace.derived if rows.basis]
    names = {name for rows in derived for name in parameters_in(rows)}
    may_read_kernel = derived and declaration.draws
    return sorted(names | {"gamma"} if may_read_kernel else names)


def planes_are_classes(estimator: Any) -> bool:
    """Whether `tv.per_plane` takes a value for each class."""
    return getattr(last_step(estimator)._template.scheme, "values_by_class", False)


def _symbols(estimator: Any) -> list[str]:
    specs = last_step(estimator).declaration.parameters
    return [name for name, spec in specs.items() if spec.symbolic]


def configure(estimator: Any, params: Mapping[str, Any]) -> Any:
    """An unfitted copy of `estimator`, with copies of these parameters."""
    return clone(estimator).set_params(**clone(dict(params), safe=False))


def check_names(estimator: Any, points: Sequence[Point]) -> None:
    """Raise if the estimator lacks a parameter, which would otherwise count as a failed fit."""
    for point in {(*each.shared, *each.own[0]): each for each in points}.values():
        configure(estimator, {**point.shared, **point.own[0]})


def on_one_path(make: Make, settings: Sequence[Mapping[str, Any]]) -> Iterator[PathGroup]:
    """The settings, in groups that differ only in `path_parameters`."""
    usual = path_parameters(make({}))
    for group in in_groups(settings, usual):
        # The grid may replace a pipeline's last step, or reshape the declaration.
        model = make(_without(settings[group[0]], usual))
        free = [name for name in path_parameters(model) if name in usual]
        for part in in_groups([settings[at] for at in group], free):
            positions = [group[at] for at in part]
            yield PathGroup(_without(settings[positions[0]], free), free, positions)


def _without(setting: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: value for name, value in setting.items() if name not in names}


def value_key(value: Any) -> Any:
    """Equal for equal plain values. Any other counts by identity, as a grid repeats its objects."""
    is_plain = isinstance(value, str | int | float | np.generic | PerPlane | None)
    return (type(value), repr(value)) if is_plain else id(value)


def in_groups(settings: Sequence[Mapping[str, Any]], free: Iterable[str]) -> list[list[int]]:
    """The positions of the settings that differ only in the `free` parameters."""
    skipped = set(free)

    def key(at: int) -> Hashable:
        return frozenset((k, value_key(v)) for k, v in settings[at].items() if k not in skipped)

    return grouped(range(len(settings)), key)
