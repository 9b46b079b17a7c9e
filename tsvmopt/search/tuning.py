"""An estimator that tunes a declared model, with no grid to write."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Mapping
from functools import cache
from math import prod
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import GroupKFold, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import check_consistent_length, check_random_state, get_tags, indexable
from sklearn.utils.validation import check_is_fitted

from tsvmopt.language.parameters import is_count
from tsvmopt.language.subset import Index
from tsvmopt.search.cv import PathSearchCV
from tsvmopt.search.grid import configure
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
from tsvmopt.templates.classes.labels import encode_labels
from tsvmopt.templates.degeneracy import DegeneratePlaneWarning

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
            return "nothing, since every parameter was set"
        grids = (
            " x ".join(
                f"{name} ({len(axis)} from {axis[0]} to {axis[-1]})" for name, axis in grid.items()
            )
            for grid in self.grids
        )
        folds = f"{self.n_folds} fold{'s' * (self.n_folds > 1)} of {self.n_rows:,} training rows"
        return f"{', then '.join(grids)}; {self.n_points} points on {folds}"


class Tuned(PathSearchCV):
    """A declared classifier or regressor, or a `Pipeline` that ends in one, that tunes itself.

    `fit` searches each number that is at its default and not named in `keep`, at up to `budget`
    points and on up to `max_rows` training rows a fold. It sets `best_params_`, `best_estimator_`
    and `searched_`. It has no `best_score_`, which would be optimistic: `cross_val_score` of this
    estimator is the nested score.
    """

    # What the inherited methods read.
    pre_dispatch, error_score, verbose, return_train_score = "2*n_jobs", np.nan, 0, False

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

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """`params` are those of the estimator's `fit`, and `groups` for the folds."""
        keep = self._checked_keep()
        if y is None:
            raise ValueError("tuning requires y to be passed, but the target y is None")
        X, y = indexable(X, y)
        check_consistent_length(X, y)
        metadata = self._route(params)
        sampler = RowSampler(self._classes(y), check_random_state(self.random_state))
        rows = np.arange(len(sampler.classes))

        @cache
        def probe_on(count: int) -> Probe:
            return self._probe(X, y, metadata.fit, sampler.sample(rows, count))

        most = self.max_rows or usual_rows(len(rows), lambda count: probe_on(count).problem)
        folds = [
            (sampler.sample(train, most), sampler.sample(held, max(most, MOST_HELD_OUT)))
            for train, held in self._folds(X, y, sampler, metadata.split)
        ]
        probe = probe_on(most)
        axes, n_planes = probe.axes(keep), len(probe.training.arrangement.plane_names())
        groups = stages(axes, self.budget or usual_points(probe.problem, n_planes))

        # Until its turn comes, a parameter has its default in the units of the data.
        chosen = {axis.name: axis.scaled_default() for axis in axes if axis.unit != 1}
        unsplit = {key: value for key, value in params.items() if key not in metadata.split}
        for group in groups:
            chosen |= self._best_of(group, configure(self.estimator, chosen), folds, X, y, unsplit)

        grids = [{axis.name: axis.values() for axis in group} for group in groups]
        self.searched_ = Searched(grids, len(folds), max(len(train) for train, _ in folds))
        self.scorer_, self.multimetric_ = check_scoring(self.estimator, self.scoring), False
        self.best_params_ = probe.for_more_rows(chosen, max(len(rows) / most, 1))
        if self.refit:
            best = configure(self.estimator, self.best_params_)
            self.best_estimator_ = best.fit(X, y, **metadata.fit)
            self.__dict__.pop("feature_names_in_", None)
            if hasattr(best, "feature_names_in_"):
                self.feature_names_in_ = best.feature_names_in_
        return self

    def _checked_keep(self) -> list[str]:
        """The names in `keep`, once all the settings have been checked."""
        declared_model(self.estimator)
        for name in ("budget", "max_rows"):
            if not ((value := getattr(self, name)) is None or (is_count(value) and value > 1)):
                raise ValueError(f"{name} must be None or a whole number above 1, not {value!r}")
        if isinstance(self.scoring, list | tuple | set | dict):
            raise ValueError(f"one score chooses the parameters, so scoring is not {self.scoring}")
        keep = [self.keep] if isinstance(self.keep, str) else list(self.keep)
        known = self.estimator.get_params()
        for name in (name for name in keep if name not in known):
            raise ValueError(f"cannot keep {name!r}; the parameters are {', '.join(known)}")
        return keep

    def _classes(self, y: Any) -> Index:
        labels = np.asarray(y)
        if is_classifier(self.estimator) and labels.shape[1:] in ((), (1,)) and len(labels):
            return encode_labels(labels.ravel())[1].astype(np.intp)
        return np.zeros(len(labels), np.intp)

    def _probe(self, X: Any, y: Any, params: Mapping[str, Any], rows: Index) -> Probe:
        n_rows = length(X)
        if len(rows) == n_rows:
            return Probe.of(self.estimator, X, y, dict(params))
        is_kernel = get_tags(self.estimator).input_tags.pairwise
        X = np.asarray(X)[np.ix_(rows, rows)] if is_kernel else take(X, rows)
        return Probe.of(self.estimator, X, take(y, rows), take_each(n_rows, rows, params))

    def _folds(self, X: Any, y: Any, sampler: RowSampler, split: Mapping[str, Any]) -> Folds:
        cv = 5 if self.cv is None else self.cv
        if is_count(cv) and cv > 1:
            if split.get("groups") is None:
                return sampler.folds(cv)
            cv = GroupKFold(cv)
        rows = np.arange(len(sampler.classes))  # A splitter may give masks.
        return [(rows[train], rows[held]) for train, held in check_cv(cv).split(X, y, **split)]

    def _best_of(
        self, axes: list[Axis], model: Any, folds: Folds, X: Any, y: Any, params: Mapping[str, Any]
    ) -> dict[str, Any]:
        axes = sorted(axes, key=lambda axis: axis.name)  # as a search orders its points
        grid = {axis.name: axis.values() for axis in axes}
        search = PathSearchCV(
            model, grid, scoring=self.scoring, cv=folds, refit=False, n_jobs=self.n_jobs
        )
        with warnings.catch_warnings():
            # The far corners of the grid were not the user's choice. The final fit still warns.
            for category in (DegeneratePlaneWarning, ConvergenceWarning, FitFailedWarning):
                warnings.simplefilter("ignore", category)
            warnings.filterwarnings("ignore", "One or more of the test scores are non-finite")
            results = search.fit(X, y, **params).cv_results_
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
