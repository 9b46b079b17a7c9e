"""An estimator that tunes a declared model, with no grid to write."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cache
from math import ceil, prod
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, GroupKFold, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import check_consistent_length, check_random_state, get_tags, indexable
from sklearn.utils.metadata_routing import UNUSED, MethodMapping
from sklearn.utils.validation import check_is_fitted

from tsvmopt.language.parameters import is_count
from tsvmopt.language.subset import Index
from tsvmopt.search.cv import PathSearchCV, route
from tsvmopt.search.grid import configure, prefix_of
from tsvmopt.search.rows import length, take, take_each
from tsvmopt.search.tuning_axes import Axis, Probe, declared_model
from tsvmopt.search.tuning_budget import (
    MOST_HELD_OUT,
    Folds,
    RowSampler,
    stages,
    usual_points,
    usual_rows,
)
from tsvmopt.search.tuning_choice import choose
from tsvmopt.solvers import SolveError
from tsvmopt.templates.classes.labels import encode_labels
from tsvmopt.templates.further_rows import unwrapped, whole
from tsvmopt.templates.training import checked_weights

Grid = dict[str, list[Any]]


class Searched(NamedTuple):
    """What a tuning tried."""

    grids: list[Grid]
    """In turn, each with the parameters that the earlier ones chose."""
    n_folds: int
    n_rows: int
    """The most that a fold was fitted to."""

    @property
    def n_points(self) -> int:
        return sum(prod(map(len, grid.values())) for grid in self.grids)

    def __str__(self) -> str:
        if not self.grids:
            return "nothing"
        grids = (
            " x ".join(
                f"{name} ({len(axis)} from {axis[0]} to {axis[-1]})" for name, axis in grid.items()
            )
            for grid in self.grids
        )
        folds = f"{self.n_folds} fold{'s' * (self.n_folds > 1)} of {self.n_rows:,} training rows"
        return f"{', then '.join(grids)}; {self.n_points} points on {folds}"


class Tuned(GridSearchCV):
    """A declared classifier or regressor, or a `Pipeline` that ends in one, that tunes itself.

    `fit` searches each number that is at its default and not named in `keep`, at up to `budget`
    points and on up to `max_rows` training rows a fold. It sets `best_params_`, `best_estimator_`
    and `searched_`. It has no `best_score_`, which would be optimistic: `cross_val_score` of this
    estimator is the nested score.
    """

    __metadata_request__fit: ClassVar = {"sample_weight": UNUSED}  # the estimator requests them

    def __init__(
        self,
        estimator: Any,
        *,
        keep: Collection[str] = (),
        scoring: Any = None,
        cv: Any = 5,
        budget: int | None = None,
        max_rows: int | None = None,
        refit: bool = True,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator, self.keep, self.scoring, self.cv = estimator, keep, scoring, cv
        self.budget, self.max_rows, self.refit = budget, max_rows, refit
        self.n_jobs, self.random_state = n_jobs, random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Self:
        """`params` are those of the estimator's `fit`, and `groups` for the folds."""
        keep = self._checked_keep()
        if y is None:
            raise ValueError("tuning requires y to be passed, but the target y is None")
        X, y = indexable(X, y)
        if sample_weight is not None:
            params["sample_weight"] = checked_weights(sample_weight, length(y) or 0)
        # The far corners of a grid were not the user's choice. The final fit still warns.
        with warnings.catch_warnings(action="ignore"):
            chosen, searched = self._tune(X, y, params, keep)

        for name in ("best_estimator_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        self.best_params_, self.searched_ = chosen, searched
        self.scorer_, self.multimetric_ = check_scoring(self.estimator, self.scoring), False
        if self.refit:
            best = configure(self.estimator, chosen)
            self.best_estimator_ = best.fit(X, y, **route(self, params).fit)
            if hasattr(best, "feature_names_in_"):
                self.feature_names_in_ = best.feature_names_in_
        return self

    def get_metadata_routing(self) -> Any:
        """A count of folds takes `groups` too."""
        splitter = GroupKFold() if self.cv is None or is_count(self.cv) else self.cv
        mapping = MethodMapping().add(caller="fit", callee="split")
        return super().get_metadata_routing().add(splitter=splitter, method_mapping=mapping)

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags, tags.target_tags = inner.input_tags, inner.target_tags
        return tags

    def _checked_keep(self) -> list[Any]:
        """The names in `keep`, once all the settings have been checked."""
        declared_model(self.estimator)
        for name in ("budget", "max_rows"):
            if not ((value := getattr(self, name)) is None or is_count(value)):
                raise ValueError(f"{name} must be None or a positive whole number, not {value!r}")
        if isinstance(self.scoring, list | tuple | set | dict):
            raise ValueError(f"one score chooses the parameters, so scoring is not {self.scoring}")
        is_one = isinstance(self.keep, str) or not np.iterable(self.keep)
        keep: list[Any] = [self.keep] if is_one else list(self.keep)
        known = self.estimator.get_params()
        for name in (name for name in keep if name not in known):
            raise ValueError(f"cannot keep {name!r}; the parameters are {', '.join(known)}")
        return keep

    def _tune(
        self, X: Any, y: Any, params: Mapping[str, Any], keep: list[str]
    ) -> tuple[dict[str, Any], Searched]:
        metadata, prefix = route(self, params), prefix_of(self.estimator)
        check_consistent_length(X, y, metadata.split.get("groups"))
        sampler = RowSampler(self._classes(y), check_random_state(self.random_state))
        n_rows = len(sampler.classes)
        weight = metadata.fit.get(f"{prefix}sample_weight", metadata.fit.get("sample_weight"))
        # A row of no weight is as if it were absent.
        rows = np.flatnonzero(np.broadcast_to(checked_weights(weight, n_rows), n_rows))

        @cache
        def probe_on(count: int) -> Probe:
            data = {"X": X, "y": y, **self._with_fewer_rows(metadata.fit, n_rows, count)}
            if len(rows) > count:
                data = take_each(n_rows, some := sampler.sample(rows, count), data)
                if get_tags(self.estimator).input_tags.pairwise and np.shape(X)[1:] == (n_rows,):
                    data["X"] = np.asarray(data["X"])[:, some]
            return Probe.of(self.estimator, **data)

        most = self.max_rows or usual_rows(probe_on)
        probe = probe_on(most)
        folds = [
            (sampler.sample(train, most), sampler.sample(held, max(most, MOST_HELD_OUT)))
            for train, held in self._folds(X, y, sampler, rows, metadata.split)
        ]
        axes, n_planes = probe.axes(keep), len(probe.training.arrangement.plane_names())
        grids = stages(axes, self.budget or usual_points(probe.problems[0], n_planes))
        unsplit = {key: value for key, value in params.items() if key not in metadata.split}
        data = {"X": X, "y": y, **self._with_fewer_rows(unsplit, n_rows, most)}

        # Until its turn comes, a parameter has its default in the units of the data.
        chosen = {axis.name: axis.scaled_default() for axis in axes if axis.unit != 1}
        self._check_one_fold_works(chosen, folds, data)
        for grid in grids:
            chosen |= self._best_of(grid, chosen, folds, data)
        tried = [{axis.name: axis.values() for axis in grid} for grid in grids]
        searched = Searched(tried, len(folds), max(len(train) for train, _ in folds))
        return probe.for_more_rows(chosen, max(len(rows) / most, 1)), searched

    def _classes(self, y: Any) -> Index:
        labels = np.asarray(y)
        if is_classifier(self.estimator) and labels.shape[1:] in ((), (1,)) and len(labels):
            return encode_labels(labels.ravel())[1].astype(np.intp)
        return np.zeros(len(labels), np.intp)

    def _with_fewer_rows(self, params: Mapping[str, Any], n_rows: int, most: int) -> dict[str, Any]:
        """Each further block is sampled as the training rows are, and to `most` rows at most."""
        names = declared_model(self.estimator).declaration.further_blocks
        blocks = {key: each for key, each in params.items() if key.rpartition("__")[2] in names}
        fewer = dict(params)
        for key, block in unwrapped(blocks, n_rows).items():
            if size := length(block):
                order = check_random_state(self.random_state).permutation(size)
                count = ceil(most * min(size / n_rows, 1))
                fewer[key] = whole(take(block, np.sort(order[:count])))
        return fewer

    def _folds(
        self, X: Any, y: Any, sampler: RowSampler, rows: Index, split: Mapping[str, Any]
    ) -> Folds:
        cv = 5 if self.cv is None else self.cv
        if is_count(cv) and cv > 1:
            return sampler.folds(rows, cv, split.get("groups"))
        every = np.arange(len(sampler.classes))  # A splitter may give masks.
        folds = (
            [every[part][np.isin(every[part], rows)] for part in fold]
            for fold in check_cv(cv).split(X, y, **split)
        )
        return [(train, held) for train, held in folds if len(train) and len(held)]

    def _search(self, chosen: Mapping[str, Any], grid: Grid, **settings: Any) -> PathSearchCV:
        model = configure(self.estimator, chosen)
        return PathSearchCV(model, grid, scoring=self.scoring, refit=False, **settings)

    def _check_one_fold_works(
        self, chosen: Mapping[str, Any], folds: Folds, data: Mapping[str, Any]
    ) -> None:
        """Raise now what a whole grid would only record as NaN, such as a scorer's error."""
        failure: Exception = ValueError("cv gives no fold with rows to fit and rows to score")
        for fold in folds:
            try:
                with suppress(SolveError):  # Other values may have a solution.
                    self._search(chosen, {}, cv=[fold], error_score="raise").fit(**data)
                return
            except Exception as error:
                failure = error
        raise failure

    def _best_of(
        self, axes: list[Axis], chosen: Mapping[str, Any], folds: Folds, data: Mapping[str, Any]
    ) -> dict[str, Any]:
        axes = sorted(axes, key=lambda axis: axis.name)  # as a search orders its points
        grid = {axis.name: axis.values() for axis in axes}
        results = self._search(chosen, grid, cv=folds, n_jobs=self.n_jobs).fit(**data).cv_results_
        scores = np.array([results[f"split{fold}_test_score"] for fold in range(len(folds))])
        # A fold on which no point has a score, as for the AUC of a single class, is left out.
        scores = scores[np.isfinite(scores).any(axis=1)]
        if not (len(scores) and np.isfinite(scores).all(axis=0).any()):
            raise ValueError(f"no values of {', '.join(grid)} have a score on every fold")
        shape = [len(values) for values in grid.values()]
        place = choose(scores.reshape(-1, *shape), [axis.place_of_default() for axis in axes])
        return results["params"][np.ravel_multi_index(place, shape)]


def without_tuning(model: Any) -> Any:
    """The model that a fitted `Tuned` chose, after any steps of a pipeline that ends in it."""
    if isinstance(model, Tuned):
        check_is_fitted(model, "best_estimator_")
        return model.best_estimator_
    if not (isinstance(model, Pipeline) and isinstance(model[-1], Tuned)):
        return model
    *earlier, (name, tuned) = model.steps
    best = without_tuning(tuned)
    inner = best.steps if isinstance(best, Pipeline) else [("", best)]
    return Pipeline([*earlier, *((f"{name}_{key}".rstrip("_"), step) for key, step in inner)])
