"""From the arguments of `fit` to the training data, in each of the model's feature spaces."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from tsvmopt.features import FeatureMap, RowFeatures
from tsvmopt.features.composite import KernelPerPlane, beside
from tsvmopt.features.feature_map import is_all
from tsvmopt.features.side_data import read_side_data, with_side_data
from tsvmopt.language import Block
from tsvmopt.language.binding import Context
from tsvmopt.language.fingerprint import fingerprint
from tsvmopt.language.operators import stack
from tsvmopt.language.subset import Matrix, RowSubset, dense
from tsvmopt.losses import Vector, Weight
from tsvmopt.templates.footprint import check_memory, check_tables, stores_on_demand
from tsvmopt.templates.further_rows import Whole, unwrapped
from tsvmopt.templates.precomputed import by_position, is_precomputed
from tsvmopt.templates.scheme import Scheme
from tsvmopt.templates.solving import Fit
from tsvmopt.templates.training import Arrangement, Training, checked_weights


def prepare(
    model: Any, scheme: Scheme, fit: Fit, X: Any, y: Any, sample_weight: Any, named: dict[str, Any]
) -> Training:
    """Check the data and fit the feature maps. From here until `adopt`, the model is not fitted."""
    declaration = fit.declaration
    _check_keywords(fit, named)
    model.__dict__.pop("planes_", None)
    y = scheme.read(model, y)
    X, shape = fit.features.as_rows(X)
    X = fit.features.read(model, X)
    if is_precomputed(fit):
        fit, X = by_position(scheme, fit, X)
    n_rows = X.shape[0]
    if y is not None and len(y) != n_rows:
        raise ValueError(f"X and y have inconsistent numbers of samples: {n_rows} and {len(y)}")
    target, weight, arrangement = scheme.encode(y, checked_weights(sample_weight, n_rows), n_rows)
    further = unwrapped({name: named[name] for name in declaration.further_blocks}, n_rows)
    for name in declaration.side_data:
        if isinstance(named[name], Whole):
            raise ValueError(f"{name} is side data, which folds split with X; leave out tv.whole")
    side = {name: read_side_data(name, named[name], n_rows) for name in declaration.side_data}
    if isinstance(weight, np.ndarray) and not weight.all():  # such a row is as if it were absent
        kept = weight > 0
        X, target, weight = X[kept], target[kept], weight[kept]
        side = {name: rows[kept] for name, rows in side.items()}

    names = getattr(model, "feature_names_in_", None)
    settings = fit.features.for_columns(model.n_features_in_, None if names is None else [*names])
    data = _Data(scheme, fit, X, weight, target, arrangement, side)
    each_plane = settings.each_plane()
    maps = tuple(each.fit(X, weight, data.random_state) for each in each_plane)
    maps = tuple(replace(each, sample_shape=shape) for each in maps) if shape else maps
    features = maps[0] if len(maps) == 1 else KernelPerPlane(maps=maps)
    data.further = [_further_inputs(model, features, *each) for each in further.items()]
    if features.n_basis and settings.landmarks is None and fit.trace().derives_basis:
        features = features.with_basis(data.derived_basis(maps))
    elif features.n_basis and is_all(settings.landmarks) and further:
        inputs = [features.inputs(X), *(each for each in data.further if each is not None)]
        features = features.with_basis(stack([features.points(each) for each in inputs]))
    guard = partial(check_memory, scheme, fit, arrangement, target, features, further)
    if stores_on_demand(scheme, fit):
        check_tables(arrangement, features.n_basis, further)
        return data.training(features, each_plane[0], features.basis_rows(cache(guard)))
    if features.n_basis:
        guard()
    if not isinstance(features, KernelPerPlane):
        return data.training(features, each_plane[0])
    by_plane = tuple(map(data.training, features.maps, each_plane))
    whole = beside([each.rows.features.data for each in by_plane])
    rows = Block.of(whole, by_plane[0].rows.source, weight, target)
    return replace(by_plane[0], features=features, rows=rows, by_plane=by_plane)


def _check_keywords(fit: Fit, named: Mapping[str, Any]) -> None:
    declaration = fit.declaration
    taken = ["sample_weight", *declaration.further_blocks, *declaration.side_data]
    if unknown := named.keys() - set(taken):
        raise TypeError(
            f"fit got an unexpected argument: {', '.join(sorted(unknown))}; after X and y, "
            f"{declaration.name} takes {', '.join(taken)}"
        )
    for name in taken[1:]:
        if named.get(name) is None:
            what = "side data" if name in declaration.side_data else "more rows"
            raise ValueError(f"{declaration.name} needs {what}: fit(X, y, {name}=...)")


def _further_inputs(model: Any, features: FeatureMap, name: str, given: Any) -> Any:
    """`None` for a block with no rows, whose terms vanish."""
    if getattr(given, "shape", None) == (0, model.n_features_in_):
        return None
    try:
        return features.inputs(features.read(model, given))
    except ValueError as error:
        raise ValueError(f"in the rows given as {name}: {error}") from None


class _Data:
    """The checked arguments of `fit`."""

    def __init__(
        self,
        scheme: Scheme,
        fit: Fit,
        X: Any,
        weight: Weight,
        target: Vector,
        arrangement: Arrangement,
        side: Mapping[str, Matrix],
    ) -> None:
        self.scheme, self.fit, self.arrangement = scheme, fit, arrangement
        self.X, self.weight, self.target, self.side = X, weight, target, side
        self.further: list[Any] = []
        self.results = _Results()
        self.random_state = fit.options.random_state
        # Several maps must choose the same landmarks, and several problems derive the same rows.
        if not isinstance(self.random_state, int | np.integer) and fit.needs_one_seed():
            self.random_state = check_random_state(self.random_state).randint(2**31)

    def training(
        self, features: FeatureMap, settings: RowFeatures, known: RowSubset | None = None
    ) -> Training:
        """`known` has the features of the training rows, if the caller has them."""
        training = self._with_blocks(features, features.block, known)
        rows, context, roots = training.rows, training.context, features.roots()
        if self.side:
            side = self.fit.side.settings(settings)
            rows, side_roots = with_side_data(rows, side, self.side, self.random_state)
            roots = roots | side_roots
        training = replace(
            training,
            rows=rows,
            rows_are_basis=settings.rows_are_basis and not self.fit.trace().derives_basis,
            rkhs_root=features.root(),
            context=replace(context, roots=roots) if roots else context,
        )
        return self.scheme.arranged(training)

    def derived_basis(self, maps: Sequence[FeatureMap]) -> Matrix:
        """The distinct rows that any problem derives for the basis, in the order that they come."""

        def before_kernel(inputs: Any, weight: Weight = 1.0, target: Any = None) -> Block:
            return Block.of(maps[0].points(inputs), inputs, weight, target)

        distinct: dict[bytes, Matrix] = {}
        by_plane = tuple(self._with_blocks(each, before_kernel) for each in maps)
        training = replace(by_plane[0], by_plane=by_plane if len(maps) > 1 else ())
        for subproblem in self.scheme.posed(training):
            for rows in self.fit.basis_rows(subproblem):
                for row in (rows[index : index + 1] for index in range(rows.shape[0])):
                    distinct.setdefault(dense(row).astype(float).tobytes(), row)
        if not distinct:
            raise ValueError(f"{self.fit.declaration.name} derived no rows for the kernel's basis")
        return stack(list(distinct.values()))

    def _with_blocks(
        self, features: FeatureMap, block: Callable[..., Block], known: RowSubset | None = None
    ) -> Training:
        given = features.inputs(self.X), self.weight, self.target
        rows = block(*given) if known is None else Block(known, *given)
        none = np.zeros(0, np.intp)
        further = tuple(rows.take(none) if each is None else block(each) for each in self.further)
        seed = int(self.random_state) if isinstance(self.random_state, int | np.integer) else 0
        shape = None if features.n_basis else features.sample_shape
        context = Context(
            features.between, features.squared_norms, block, {}, seed, self.results, shape
        )
        return Training(features, self.arrangement, rows, further, False, None, context)


class _Results:
    """Calls a function once for each value of its arguments."""

    def __init__(self) -> None:
        self._known: dict[Any, Any] = {}

    def __call__(self, function: Callable[..., Any], args: list[Any], kwargs: Any) -> Any:
        key = function, tuple(kwargs), *map(_key_of, (*args, *kwargs.values()))
        if key not in self._known:
            self._known[key] = function(*args, **kwargs)
        return self._known[key]


def _key_of(argument: Any) -> Any:
    # The fitted kernel is a method of a map, which is replaced once it has its basis.
    if isinstance(features := getattr(argument, "__self__", None), FeatureMap):
        maps = getattr(features, "maps", [features])
        return argument.__func__, *(each.kernel and each.kernel.gamma for each in maps)
    return argument if callable(argument) else fingerprint(argument)
