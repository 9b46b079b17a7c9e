"""A study's models: an estimator, its fixed parameters and its grid."""

import importlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from sklearn.base import clone, is_classifier, is_clusterer, is_regressor

from tsvmopt.language.parameters import per_plane
from tsvmopt.models import find_model
from tsvmopt.search.grid import (
    MAX_SETTINGS,
    EachPlane,
    Point,
    check_own_parameters,
    configure,
    each_plane,
)
from tsvmopt.search.tuning_axes import declared_model
from tsvmopt.studies.inputs.blocks import BlockRecipe
from tsvmopt.studies.inputs.data import defining_file
from tsvmopt.studies.inputs.metrics import TASKS
from tsvmopt.studies.validation import (
    CheckedFields,
    check_name,
    check_type,
    number,
    table,
    whole,
    within,
)
from tsvmopt.templates.estimator import Estimator, checked_parts


@dataclass(eq=False)
class ModelEntry(CheckedFields):
    """A catalogue name, "file.py:Name", a path such as "sklearn.svm.SVC", a class or an instance.

    `grid` gives each parameter a list, or powers as `{"base": 2, "from": -5, "to": 5, "step": 2}`.
    Under a key such as "c1, c2" several parameters move together. `sample` keeps that many
    settings of the grid, at random. `blocks` says how each further row block is made.
    """

    model: Any
    _: KW_ONLY
    name: str = ""
    params: Mapping[str, Any] = field(default_factory=dict)
    grid: Mapping[str, Any] = field(default_factory=dict)
    sample: Annotated[int | None, whole(1)] = None
    blocks: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not _is_estimator(self.model):
            check_type(self.model, str, "model", "a name or a scikit-learn estimator")
        super().__post_init__()
        self.params = {name: _value(value) for name, value in self.params.items()}
        self.grid = {key: _axis(key, values) for key, values in self.grid.items()}
        self.blocks = {
            key: table(BlockRecipe)(each, f"block {key}") for key, each in self.blocks.items()
        }
        names = self.parameter_names()
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"the parameter {name!r} is set twice in params and grid")
        if isinstance(self.model, str):
            self.name = self.name or self.model.replace(":", ".").rpartition(".")[2]
        self.name = self.name or getattr(self.model, "__name__", type(self.model).__name__)

    def parameter_names(self) -> list[str]:
        return [*self.params, *(name for key in self.grid for name in _tied_names(key))]

    def files(self, folder: Path) -> list[Path]:
        return [path] if (path := defining_file(self.model, folder)) else []

    def estimator(self, folder: Path) -> Any:
        """The unfitted estimator, with every parameter's name and value checked."""
        found = self._find(folder) if isinstance(self.model, str) else self.model
        try:
            estimator = found() if callable(found) else clone(found)
        except TypeError as error:
            raise ValueError(f"{error}; pass an instance from Python instead") from error
        for name in self.parameter_names():
            check_name(name, estimator.get_params(), "parameter")
        estimator.set_params(**self.params)
        if own := _untied(dict.fromkeys(self._own_keys)):
            check_own_parameters(estimator, [Point({}, [own])])
        first = {key: values[0] for key, values in self._axes.items()}
        others = ({key: value} for key, values in self._axes.items() for value in values[1:])
        for change in [{}, *others]:
            _check_values(configure(estimator, _untied(first | change)))
        return estimator

    @property
    def size(self) -> int:
        """The number of settings in the whole grid."""
        return math.prod(map(len, self._axes.values()))

    def settings(self, seed: int) -> list[dict[str, Any]]:
        """A value for each key. Those of `each_plane` go last, and the last changes fastest."""
        size, kept = self.size, min(self.sample or self.size, self.size)
        if kept > MAX_SETTINGS:
            raise ValueError(
                f"the grid has {size:,} settings and the limit is {MAX_SETTINGS:,}; set sample"
            )
        axes = self._axes.items()
        return [{key: axis[at[key]] for key, axis in axes} for at in self._places(seed)]

    def points(self, seed: int) -> list[Point]:
        """The same settings by parameter, with those that differ only in a plane's own together."""
        shared, own = [key for key in self.grid if key not in self._own_keys], self._own_keys
        pairs = zip(self.settings(seed), self._places(seed), strict=True)
        points = []
        for _, group in groupby(pairs, lambda pair: [pair[1][key] for key in shared]):
            settings = [setting for setting, _ in group]
            common = _untied({key: settings[0][key] for key in shared})
            points.append(Point(common, [_untied({k: each[k] for k in own}) for each in settings]))
        return points

    @property
    def _own_keys(self) -> list[str]:
        return [key for key, axis in self.grid.items() if isinstance(axis, EachPlane)]

    @property
    def _axes(self) -> dict[str, Sequence[Any]]:
        own = {key: self.grid[key].values for key in self._own_keys}
        return {key: axis for key, axis in self.grid.items() if key not in own} | own

    def _places(self, seed: int) -> list[dict[str, int]]:
        size, axes = self.size, self._axes
        chosen = np.random.default_rng(seed).choice(size, min(self.sample or size, size), False)
        shape = [len(axis) for axis in axes.values()]
        places = zip(*np.unravel_index(np.sort(chosen), shape), strict=True) if shape else [()]
        return [dict(zip(axes, at, strict=True)) for at in places]

    def _find(self, folder: Path) -> type:
        path = defining_file(self.model, folder)
        if path is None and "." in self.model:
            return _import_estimator(self.model)
        return find_model(f"{path}:{self.model.rpartition(':')[2]}" if path else self.model)


@dataclass(eq=False, kw_only=True)
class Model(ModelEntry):
    """A model to compare. `centroids` shows it only the mean of each set-valued sample.

    With `tune`, `tv.Tuned` chooses the parameters that `params` leaves, in place of a grid.
    """

    centroids: bool = False
    tune: bool = False

    def estimator(self, folder: Path) -> Any:
        estimator = super().estimator(folder)
        if self.tune and self.grid:
            raise ValueError("give tune or a grid, not both")
        if self.tune:
            declared_model(estimator)
        return estimator


def task_of(estimator: Any) -> str | None:
    tests = is_classifier, is_regressor, is_clusterer
    if not hasattr(estimator, "__sklearn_tags__"):
        return None
    return next((task for task, test in zip(TASKS, tests, strict=True) if test(estimator)), None)


def _tied_names(key: str) -> list[str]:
    return [name.strip() for name in key.split(",")]


def _untied(choice: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for key, value in choice.items() for name in _tied_names(key)}


def _is_estimator(candidate: Any) -> bool:
    return hasattr(candidate, "fit") and hasattr(candidate, "get_params")


def _import_estimator(dotted: str) -> type:
    module_name, _, name = dotted.rpartition(".")
    try:
        module = importlib.import_module(module_name)
    except (ImportError, TypeError) as error:
        raise ValueError(f"unknown model {dotted!r}: {error}") from error
    if not _is_estimator(getattr(module, name, None)):
        known = [key for key, value in vars(module).items() if _is_estimator(value)]
        check_name(name, known, f"model in {module_name}:")
    return getattr(module, name)


def _check_values(estimator: Any) -> None:
    """Make the checks that an estimator would otherwise leave until it is fitted."""
    for part in [estimator, *estimator.get_params().values()]:
        if isinstance(part, Estimator):
            checked_parts(part)
        elif _is_plain_scikit_learn(part):
            # It checks its parameters before its data, and only that error is of both kinds.
            try:
                clone(part).fit(None, None)
            except Exception as error:
                if isinstance(error, ValueError) and isinstance(error, TypeError):
                    raise


def _is_plain_scikit_learn(part: Any) -> bool:
    """One of scikit-learn's own estimators, whose `fit` calls no other."""
    is_theirs = _is_estimator(part) and type(part).__module__.startswith("sklearn.")
    return is_theirs and not any(map(_is_estimator, part.get_params().values()))


def _axis(key: str, values: Any) -> list[Any] | EachPlane:
    with within(f"grid of {key}"):
        if isinstance(values, Mapping) and list(values) == ["each_plane"]:  # As TOML spells it.
            return each_plane(_listed(values["each_plane"]))
        return values if isinstance(values, EachPlane) else _listed(values)


def _listed(values: Any) -> list[Any]:
    if isinstance(values, Mapping):
        values = _powers(values)
    if isinstance(values, str) or not isinstance(values, Sequence | np.ndarray):
        raise ValueError(f"give a list of values, not {values!r}")
    if len(values) == 0:
        raise ValueError("the list is empty")
    return [_value(value) for value in values]


def _value(value: Any) -> Any:
    if isinstance(value, Mapping) and list(value) == ["per_plane"]:  # As TOML spells it.
        check_type(value["per_plane"], list, "per_plane", "a list of numbers")
        return per_plane(*value["per_plane"])
    return value.item() if isinstance(value, np.generic) else value


def _powers(powers: Mapping[str, Any]) -> list[float]:
    for key in powers:
        check_name(key, ["base", "from", "to", "step"], "key")
    base = number(1, 100)(powers.get("base"), "base")
    low = number(-100, 100)(powers.get("from"), "from")
    high = number(low, 100)(powers.get("to"), "to")
    step = number(0.01)(powers.get("step", 1), "step")
    return [float(base) ** float(power) for power in np.arange(low, high + step * 1e-9, step)]
