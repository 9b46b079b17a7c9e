"""A cross-validated grid search that walks each fold along a parameter path."""

from __future__ import annotations

import warnings
from time import perf_counter
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import clone, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, ParameterGrid, check_cv
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.parallel import Parallel, delayed

from tsvmopt.modeling.subset import Index
from tsvmopt.templates.path import ParameterPath, path_order


class PathSearchCV(GridSearchCV):
    """`GridSearchCV` for one score, which reuses kernels, factors and solutions within a fold.

    The model may be the last step of a `Pipeline`. `n_jobs` spreads the folds over processes.
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        cv: Any = None,
        n_jobs: int | None = None,
        refit: bool = True,
        error_score: Any = np.nan,
    ) -> None:
        options = {"n_jobs": n_jobs, "refit": refit, "error_score": error_score}
        super().__init__(estimator, param_grid, scoring=scoring, cv=cv, **options)

    def fit(self, X: Any, y: Any = None, *, groups: Any = None, **fit_params: Any) -> Self:
        if isinstance(self.scoring, list | tuple | set | dict) or self.refit not in (True, False):
            raise ValueError("PathSearchCV takes one score and refit=True or False")
        X, y, groups = indexable(X, y, groups)
        points = list(ParameterGrid(self.param_grid))
        folds = check_cv(self.cv, y, classifier=is_classifier(self.estimator)).split(X, y, groups)
        self.scorer_, self.multimetric_ = check_scoring(self.estimator, self.scoring), False
        walks = Parallel(self.n_jobs)(
            delayed(self._walk)(points, X, y, fit_params, *fold) for fold in folds
        )
        scores, seconds, failures = zip(*walks, strict=True)
        self.n_splits_ = len(walks)
        self.cv_results_ = _results(points, np.array(scores), np.array(seconds))
        if failed := [error for fold in failures for error in fold]:
            if len(failed) == len(points) * len(walks):
                raise failed[0]
            message = f"{len(failed)} fits failed, the first with: {failed[0]}"
            warnings.warn(message, FitFailedWarning, stacklevel=2)

        self.best_index_ = int(self.cv_results_["rank_test_score"].argmin())
        self.best_params_ = points[self.best_index_]
        self.best_score_ = self.cv_results_["mean_test_score"][self.best_index_]
        if self.refit:
            began = perf_counter()
            self.best_estimator_ = self._model_at(self.best_params_).fit(X, y, **fit_params)
            self.refit_time_ = perf_counter() - began
            if hasattr(self.best_estimator_, "feature_names_in_"):
                self.feature_names_in_ = self.best_estimator_.feature_names_in_
        return self

    def _model_at(self, point: dict[str, Any]) -> Any:
        return clone(self.estimator).set_params(**clone(point, safe=False))

    def _walk(
        self,
        points: list[dict[str, Any]],
        X: Any,
        y: Any,
        fit_params: dict[str, Any],
        train: Index,
        test: Index,
    ) -> tuple[np.ndarray, np.ndarray, list[Exception]]:
        n_rows = _length(X)

        def part(values: Any, rows: Index) -> Any:
            return _safe_indexing(values, rows) if _length(values) == n_rows else values

        given = {name: part(value, train) for name, value in fit_params.items()}
        path = ParameterPath(part(X, train), part(y, train), **given)
        held = part(X, test), part(y, test)
        # As in GridSearchCV, sample weights weigh the score too.
        weights = fit_params.get("sample_weight")
        weighing = {} if weights is None else {"sample_weight": part(weights, test)}

        (scores, seconds), failures = np.zeros((2, len(points))), []
        for index in path_order(self.estimator, points):
            model, began = self._model_at(points[index]), perf_counter()
            try:
                path.fit(model)
                seconds[index] = perf_counter() - began
                scores[index] = self.scorer_(model, *held, **weighing)
            except Exception as error:
                if self.error_score == "raise":
                    raise
                scores[index] = self.error_score
                failures.append(error)
        return scores, seconds, failures


def _length(values: Any) -> int | None:
    if isinstance(values, list | tuple):
        return len(values)
    return next(iter(getattr(values, "shape", ())), None)


def _results(points: list[dict[str, Any]], scores: np.ndarray, seconds: np.ndarray) -> dict:
    means = scores.mean(axis=0)
    results = {"mean_fit_time": seconds.mean(axis=0), "std_fit_time": seconds.std(axis=0)}
    for name in dict.fromkeys(name for point in points for name in point):
        column = results[f"param_{name}"] = np.ma.masked_all(len(points), dtype=object)
        for index, point in enumerate(points):
            if name in point:
                column[index] = point[name]
    return {
        **results,
        "params": points,
        **{f"split{fold}_test_score": row for fold, row in enumerate(scores)},
        "mean_test_score": means,
        "std_test_score": scores.std(axis=0),
        "rank_test_score": rankdata(-np.nan_to_num(means, nan=-np.inf), method="min"),
    }
