"""A study's grid search: how its metric scores a fold, and what is kept of the scores."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from tsvmopt.search import folds as search
from tsvmopt.search.grid import Point, chooses_by_plane
from tsvmopt.search.path import ParameterPath
from tsvmopt.search.scoring import OF_MANY, Judge, of_errors
from tsvmopt.studies.inputs.metrics import Metric
from tsvmopt.studies.models.folds import Fold
from tsvmopt.studies.running.cells import describe

FAILED = -np.inf
"""The merit of a fit that fails. NaN is that of a fold on which the metric is undefined."""

SCORERS = {
    "accuracy": "accuracy",
    "mse": "neg_mean_squared_error",
    "rmse": "neg_root_mean_squared_error",
    "mae": "neg_mean_absolute_error",
}
"""scikit-learn's names for the merits of our metrics."""

_OF_MANY = {
    **OF_MANY,
    **{ours: OF_MANY[theirs] for ours, theirs in SCORERS.items()},
    "auc": OF_MANY["roc_auc"],
    "sse_sst": of_errors(
        lambda errors, y, mean: -mean(errors**2) / y.var(axis=1) if np.ptp(y, 1).all() else None
    ),
    "tracking_error": of_errors(lambda errors, y, mean: -np.sqrt(252) * errors.std(1, ddof=1)),
}


@dataclass(eq=False)
class GridSearch:
    """One search of a grid. It is given the folds, or else the merits themselves."""

    estimator: Any
    points: Sequence[Point]
    metric: Metric
    failures: list[Exception] = field(default_factory=list)

    def run(self, folds: Sequence[Callable[[], Fold]], whole: Fold) -> dict[str, Any]:
        """The best `params`, and the record of the search. They will be fitted to `whole`."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The chosen point's own fit still warns.
            n_planes = 1
            if chooses_by_plane(self.points):
                path = ParameterPath(whole.X, whole.y, **whole.keywords)
                n_planes = search.count_planes(
                    path, partial(whole.model, self.estimator), self.points
                )
            judged = [partial(self._judged, fold) for fold in folds]
            scored, records = search.score_grid(
                self.estimator,
                self.points,
                judged,
                n_planes,
                shows_progress=False,
                n_jobs=1,
                y=whole.y,
            )
        self.failures += [each.first_failure for each in records if each.first_failure]
        return self.outcome(scored)

    def outcome(self, scored: Sequence[search.Scored]) -> dict[str, Any]:
        merits = np.hstack([each.scores for each in scored])
        failed = (merits == FAILED).any(axis=0)
        if self.failures and failed.all():
            raise self.failures[0]
        # A fold on which no point has a score, as for the AUC of a single class, is left out.
        defined = (merits > FAILED).any(axis=1)
        means = np.where(failed, np.nan, merits[defined | ~defined.any()].mean(axis=0))
        starts = np.cumsum([0, *(each.scores.shape[1] for each in scored)])
        best = self.metric.best(self.metric.sign * means)
        at = int(starts.searchsorted(best, side="right")) - 1
        profiles = map(search.Scored.by_setting, scored, np.split(means, starts[1:-1]))
        record = {
            "params": scored[at].params(best - starts[at]),
            "search": self.metric.sign * np.concatenate(list(profiles)),
        }
        if scored[0].tried is not None:
            record["plane_by_plane"] = True
        if self.failures:
            count = f"{failed.sum()} of {len(failed)} grid points failed"
            record["skipped"] = f"{count}, the first with {describe(self.failures[0])}"
        return record

    def _judged(self, make_fold: Callable[[], Fold]) -> search.Fold:
        fold, metric = make_fold(), self.metric

        def merit(model: Any) -> float:
            try:
                answers = fold.answers(model)
            except Exception as failure:
                self.failures[:] = self.failures or [failure]
                return FAILED
            return metric.merit(fold.y_test, answers)

        # A user's metric gets fitted models, unless there are too many combinations to fit.
        is_many = chooses_by_plane(self.points) and not isinstance(self.estimator, Pipeline)
        of_many = _OF_MANY.get(metric.name) if metric.built_in and not fold.outliers else None
        judge = Judge(
            fold.X_test,
            fold.y_test,
            merit,
            of_many=of_many,
            takes_stand_ins=metric.built_in or is_many,
            by_counts=metric.built_in,
        )
        path = ParameterPath(fold.X, fold.y, **fold.keywords)
        return search.Fold(partial(fold.model, self.estimator), path, judge, FAILED)
