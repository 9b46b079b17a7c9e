"""scikit-learn's interface to the grid search."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import partial
from numbers import Real
from time import perf_counter
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.stats import rankdata
from sklearn import get_config
from sklearn.base import is_classifier, is_regressor
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring, get_scorer
from sklearn.model_selection import GridSearchCV, LeaveOneOut, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags, indexable
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.validation import check_is_fitted

from tsvmopt.language.subset import Index
from tsvmopt.search.folds import Fold, Record, Scored, count_planes, score_grid
from tsvmopt.search.grid import (
    Point,
    check_names,
    check_own_parameters,
    chooses_by_plane,
    configure,
    follows_paths,
    last_step,
    points_of,
)
from tsvmopt.search.leave_one_out import LeftOut, has_exact_leave_one_out
from tsvmopt.search.path import ParameterPath
from tsvmopt.search.rows import length, take_each
from tsvmopt.search.scoring import OF_MANY, Judge, OutputScorer

MAX_LISTED = 10_000
"""The combinations that a search may have, if it must fit each of them."""


class _Metadata(NamedTuple):
    """The keyword arguments of the estimator's `fit`, of the scorer and of the splitter."""

    fit: Mapping[str, Any]
    score: Mapping[str, Any]
    split: Mapping[str, Any]


class _ScorerError(Exception):
    """The scorer raised an error, or gave something other than one number."""


class PathSearchCV(GridSearchCV):
    """`GridSearchCV`, which solves each of a declared model's distinct problems once in a fold.

    A value of the grid may be `tv.each_plane(values)`. The model may be the last step of a
    `Pipeline`. Any search that cannot use a path, such as one with several scores, runs as
    `GridSearchCV`.
    """

    cv: Any
    param_grid: Any

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        points = points_of(self.param_grid)
        check_own_parameters(self.estimator, points)
        by_plane = chooses_by_plane(points)
        obstacle = self._obstacle(params, by_plane)
        self.__dict__.pop("scored_", None)
        self.exhaustive_ = True
        if obstacle and not by_plane:
            return super().fit(X, y, **params)
        check_names(self.estimator, points)
        X, y = indexable(X, y)
        metadata = route(self, params)
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        n_planes = 1
        if by_plane:
            path = ParameterPath(X, y, **metadata.fit)
            n_planes = count_planes(path, partial(configure, self.estimator), points)
            if not path.serves(self.estimator):
                obstacle = "a subclass of Pipeline, or fit parameters for its earlier steps"
        if not obstacle:
            try:
                return self._search(X, y, splitter, metadata, points, n_planes)
            except _ScorerError as error:
                # scikit-learn decides whether to drop the weights, warn or raise.
                obstacle = f"a scorer that raises {error.__cause__!r}"
        # If `cv` was an iterator, only `splitter` still has its folds.
        given = self.cv, self.param_grid
        grid = _listed(points, n_planes, obstacle) if by_plane else self.param_grid
        self.cv, self.param_grid = splitter, grid
        try:
            return super().fit(X, y, **params)
        finally:
            self.cv, self.param_grid = given

    def all_results(self) -> dict[str, Any]:
        """As `cv_results_`, but with a row for every combination that was scored, and no times."""
        check_is_fitted(self)
        if not hasattr(self, "scored_"):
            return self.cv_results_
        params = [each.params(at) for each in self.scored_ for at in range(each.scores.shape[1])]
        return _results(params, np.hstack([each.scores for each in self.scored_]))

    def _obstacle(self, params: Mapping[str, Any], by_plane: bool) -> str | None:
        """What needs `GridSearchCV` to fit every point."""
        # Without routing, no public call tells whether scikit-learn gives a callable the weights.
        unrouted_weights = params.get("sample_weight") is not None and not _is_routing()
        is_number = isinstance(self.error_score, Real)
        obstacles = {
            "this estimator": not follows_paths(last_step(self.estimator)),
            "several scores": isinstance(self.scoring, list | tuple | set | dict),
            "a custom scorer and unrouted weights": callable(self.scoring) and unrouted_weights,
            "this refit": not isinstance(self.refit, bool | np.bool_ | str),
            "this error_score": not (is_number or self.error_score == "raise"),
            "training scores": self.return_train_score,
            "verbose": self.verbose and not by_plane,
        }
        return next((name for name, applies in obstacles.items() if applies), None)

    def _search(
        self, X: Any, y: Any, splitter: Any, metadata: _Metadata, points: list[Point], n_planes: int
    ) -> Self:
        scorer = check_scoring(self.estimator, self.scoring)
        of_outputs = type(get_scorer("accuracy")), OutputScorer
        is_plain = not callable(self.scoring) or type(scorer) in of_outputs
        name = self.scoring or _usual_score(self.estimator)
        name = name if isinstance(name, str) and metadata.score.keys() <= {"sample_weight"} else ""
        judge = partial(_judge, scorer, name, is_plain or chooses_by_plane(points))
        is_exact = type(splitter) is LeaveOneOut and points and not metadata.fit
        is_exact = is_exact and has_exact_leave_one_out(configure(self.estimator, points[0].shared))
        left_out, n_jobs = (LeftOut(X, y), 1) if is_exact else (None, self.n_jobs)
        data = self.estimator, self.error_score, judge, left_out, X, y, metadata
        folds = [partial(_fold, *data, *rows) for rows in splitter.split(X, y, **metadata.split)]
        if not (folds and points):
            raise ValueError("the search has no folds or no grid points")
        scored, records = score_grid(
            self.estimator, points, folds, n_planes, n_jobs, self.pre_dispatch, y=y
        )
        if failures := [each.first_failure for each in records if each.first_failure]:
            n_failed = sum(each.n_failed for each in records)
            if n_failed >= sum(each.scores.size for each in scored):
                raise failures[0]
            message = f"{n_failed} fits failed, the first with: {failures[0]}"
            warnings.warn(message, FitFailedWarning, stacklevel=3)

        self.scorer_, self.multimetric_, self.n_splits_ = scorer, False, len(folds)
        self.scored_, self.exhaustive_ = scored, n_planes <= 2
        self.cv_results_ = _best_results(scored, records)
        means = self.cv_results_["mean_test_score"]
        if not (failures or np.isfinite(means).all()):
            message = f"One or more of the test scores are non-finite: {means}"
            warnings.warn(message, UserWarning, stacklevel=3)
        self.best_index_ = int(self.cv_results_["rank_test_score"].argmin())
        self.best_params_ = self.cv_results_["params"][self.best_index_]
        self.best_score_ = self.cv_results_["mean_test_score"][self.best_index_]
        if self.refit:
            began = perf_counter()
            best = configure(self.estimator, self.best_params_)
            self.best_estimator_ = best.fit(X, y, **metadata.fit)
            self.refit_time_ = perf_counter() - began
            if hasattr(best, "feature_names_in_"):
                self.feature_names_in_ = best.feature_names_in_
        return self


def route(search: GridSearchCV, params: Mapping[str, Any]) -> _Metadata:
    """Divide the keyword arguments of a search's `fit`."""
    if _is_routing():
        routed = process_routing(search, "fit", **params)
        parts = routed.estimator.fit, routed.scorer.score, routed.splitter.split
        return _Metadata(*map(dict, parts))
    fit = dict(params)
    split = {"groups": fit.pop("groups", None)}
    weights = fit.get("sample_weight")
    return _Metadata(fit, {} if weights is None else {"sample_weight": weights}, split)


def _listed(points: Sequence[Point], n_planes: int, obstacle: str) -> list[dict[str, list[Any]]]:
    """Every combination, as a grid for `GridSearchCV`."""
    count = sum(len(point.own) ** n_planes for point in points)
    if count > MAX_LISTED:
        raise ValueError(
            f"with {obstacle}, each of the grid's {count:,} combinations must be fitted, and the "
            f"limit is {MAX_LISTED:,}"
        )
    return [
        {name: [value] for name, value in point.params(choices).items()}
        for point in points
        for choices in np.ndindex(*[len(point.own)] * n_planes)
    ]


def _usual_score(estimator: Any) -> str | None:
    return "accuracy" if is_classifier(estimator) else "r2" if is_regressor(estimator) else None


def _judge(
    scorer: Any, name: str, takes_stand_ins: bool, X: Any, y: Any, params: Mapping[str, Any]
) -> Judge:
    def of_model(model: Any) -> float:
        try:
            rows = deepcopy(X) if isinstance(model, Pipeline) else X  # a step may work in place
            return float(scorer(model, rows, y, **params))
        except Exception as error:
            raise _ScorerError from error

    weight = params.get("sample_weight")
    return Judge(X, y, of_model, weight, OF_MANY.get(name), takes_stand_ins, bool(name))


def _fold(
    estimator: Any,
    error_score: Any,
    judge: Any,
    left_out: LeftOut | None,
    X: Any,
    y: Any,
    metadata: _Metadata,
    train: Index,
    test: Index,
) -> Fold:
    n_rows = length(X)
    part = partial(take_each, n_rows)
    fitted, held = part(train, {"X": X, "y": y, **metadata.fit}), part(test, {"X": X, "y": y})
    if get_tags(estimator).input_tags.pairwise:
        if np.shape(X) != (n_rows, n_rows):
            raise ValueError(f"a precomputed kernel must be square, not {np.shape(X)}")
        for rows in fitted, held:
            rows["X"] = np.asarray(rows["X"])[:, train]
    scoring = judge(*held.values(), part(test, metadata.score))
    known = partial(left_out.values, test[0]) if left_out else None
    return Fold(partial(configure, estimator), ParameterPath(**fitted), scoring, error_score, known)


def _is_routing() -> bool:
    return get_config()["enable_metadata_routing"]


def _best_results(scored: Sequence[Scored], records: Sequence[Record]) -> dict[str, Any]:
    """`cv_results_`, with each point's best combination."""
    best = [each.best() for each in scored]
    params = [each.params(at) for each, at in zip(scored, best, strict=True)]
    scores = np.column_stack([each.scores[:, at] for each, at in zip(scored, best, strict=True)])
    results = _results(params, scores)
    fit_times = [each.fit_times for each in records]
    score_times = [each.score_times for each in records]
    for name, by_fold in ("fit_time", fit_times), ("score_time", score_times):
        times = np.array([[each[at] for at in range(len(best))] for each in by_fold])
        results |= {f"mean_{name}": times.mean(axis=0), f"std_{name}": times.std(axis=0)}
    return results


def _results(points: list[dict[str, Any]], scores: np.ndarray) -> dict[str, Any]:
    """`scores` has a row for each fold."""
    results: dict[str, Any] = {"params": points}
    for name in dict.fromkeys(name for point in points for name in point):
        values = np.fromiter((point.get(name) for point in points), object, len(points))
        results[f"param_{name}"] = np.ma.array(values, mask=[name not in each for each in points])
    results |= {f"split{fold}_test_score": row for fold, row in enumerate(scores)}
    by_point = np.ascontiguousarray(scores.T)  # so that means round, and tie, as in `GridSearchCV`
    results |= {"mean_test_score": by_point.mean(axis=1), "std_test_score": by_point.std(axis=1)}
    means = np.nan_to_num(results["mean_test_score"], nan=-np.inf)
    return results | {"rank_test_score": rankdata(-means, method="min")}
