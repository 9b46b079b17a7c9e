"""The work in one cell of a model comparison: tune, fit and score one model on one split."""

import time
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tsvmopt.search.grid import configure, follows_paths
from tsvmopt.search.path import ParameterPath, path_order
from tsvmopt.search.tuning import Tuned
from tsvmopt.solvers import Solution, Status
from tsvmopt.studies.inputs.loaded import LoadedData
from tsvmopt.studies.inputs.metrics import CLASSIFICATION, CLUSTERING, Answers, Metric
from tsvmopt.studies.inputs.noise import Noise, noise_unit
from tsvmopt.studies.inputs.rows import SCALERS, take
from tsvmopt.studies.inputs.splits import Folds, Split, derive_seed
from tsvmopt.studies.models.folds import AsClassifier, Fold, FoldRows, Needs
from tsvmopt.studies.running.cells import describe

CERTIFIED = [status.value for status in Status if status.certified]


@dataclass(frozen=True, eq=False)
class Conditions:
    """What is the same for every model on one split.

    `folds` is one (train, test) pair or, for a clustering, the folds of the labels.
    """

    task: str
    folds: Folds
    split: Split
    noise: Noise
    scale: str
    scale_target: str
    metrics: Sequence[Metric]
    seed: int


class _Fit(NamedTuple):
    answers: Answers
    seconds: float
    warning: str | None


@dataclass(frozen=True, eq=False)
class Trial:
    """An estimator, and the points of its grid among which to choose."""

    conditions: Conditions
    estimator: Any
    points: Sequence[Mapping[str, Any]]
    needs: Needs
    tuning: Mapping[str, Any] | None = None
    """The settings of `Tuned`, if that chooses in place of a grid."""

    def __call__(self, sample: LoadedData) -> dict[str, Any]:
        return (self._cluster if self.conditions.task == CLUSTERING else self._predict)(sample)

    def _predict(self, sample: LoadedData) -> dict[str, Any]:
        train, hidden, test = self._divide(sample)
        search = self._search(sample, train, hidden) if len(self.points) > 1 else {}
        point = self.points[self.conditions.metrics[0].best(search["search"]) if search else 0]
        fold = self._prepare(sample, train, hidden, test)
        if self.tuning:
            tuned = self._tuned(fold, self.tuning)
            point, search = tuned.best_params_, {"searched": str(tuned.searched_)}
        fit = self._fit(point, fold)
        return {**self._scores(test.y, fit.answers), **_record(fit, point), **search}

    def _inner_folds(self, y: np.ndarray) -> Folds:
        stratify = self.conditions.task == CLASSIFICATION
        return self.conditions.split.inner(y, stratify, derive_seed(self.conditions.seed, 1))

    def _tuned(self, fold: Fold, settings: Mapping[str, Any]) -> Tuned:
        metric = self.conditions.metrics[0]

        def merit(model: Any, X: Any, y: np.ndarray) -> float:
            score = metric.of(y, Answers(model, X, model.predict(X)))
            return score if metric.higher_is_better else -score

        tuned = Tuned(self._model({}, fold), scoring=merit, refit=False, **settings)
        tuned.set_params(cv=self._inner_folds(fold.y), random_state=self.conditions.seed)
        return tuned.fit(fold.X, fold.y, **fold.keywords)

    def _divide(self, sample: LoadedData) -> tuple[FoldRows, FoldRows, FoldRows]:
        """Labelled, unlabelled and test rows, with the target scaled and the noise added."""
        conditions, noise, y = self.conditions, self.conditions.noise, sample.y
        [(training, testing)] = conditions.folds
        if conditions.scale_target != "none":
            columns = y.reshape(len(y), -1)
            scaler = SCALERS[conditions.scale_target]().fit(columns[training])
            y = scaler.transform(columns).reshape(y.shape)
        train, test = (FoldRows(take(sample.X, at), y[at], at) for at in (training, testing))
        unit = noise_unit(train.X, conditions.scale) if noise.features else None
        classes, rng = np.unique(y), np.random.default_rng(conditions.seed)
        train = FoldRows(*noise.apply(train.X, train.y, unit, classes, rng), training)
        if noise.test:
            test = FoldRows(*noise.apply(test.X, test.y, unit, classes, rng), testing)
        labelled = noise.labelled(train.y, conditions.task == CLASSIFICATION, rng)
        return train.take(np.flatnonzero(labelled)), train.take(np.flatnonzero(~labelled)), test

    def _search(self, sample: LoadedData, rows: FoldRows, hidden: FoldRows) -> dict[str, Any]:
        """Each point's mean score over folds of the training rows; NaN if it failed on any."""
        conditions, folds = self.conditions, self._inner_folds(rows.y)
        scores = np.full((len(folds), len(self.points)), np.nan)
        failures: dict[int, Exception] = {}
        for row, (train, held) in zip(scores, folds, strict=True):
            fold = self._prepare(sample, rows.take(train), hidden, rows.take(held))
            for index, fit in self._fit_all(failures, fold):
                row[index] = conditions.metrics[0].of(rows.y[held], fit.answers)
        return _search_record(scores, failures)

    def _cluster(self, sample: LoadedData) -> dict[str, Any]:
        """Cluster all rows. Some rows' labels choose the grid point, and the others' score it."""
        conditions, y, points = self.conditions, sample.y, self.points
        unit = noise_unit(sample.X, conditions.scale) if conditions.noise.features else None
        rng = np.random.default_rng(conditions.seed)
        rows = FoldRows(
            conditions.noise.apply(sample.X, y, unit, None, rng)[0], None, np.arange(len(y))
        )
        fold = self._prepare(sample, rows, rows.take(np.arange(0)), rows)
        if len(points) == 1:
            fit = self._fit(points[0], fold)
            return {**self._scores(y, fit.answers), **_record(fit, points[0])}

        def on(fit: _Fit, at: np.ndarray) -> tuple[np.ndarray, Answers]:
            estimator, X, prediction = fit.answers
            return y[at], Answers(estimator, take(X, at), prediction[at])

        failures: dict[int, Exception] = {}
        metric = conditions.metrics[0]
        scores = np.full((len(conditions.folds), len(points)), np.nan)
        for index, fit in self._fit_all(failures, fold):
            scores[:, index] = [metric.of(*on(fit, known)) for known, _ in conditions.folds]
        choices = [metric.best(row) for row in scores]
        fits = {index: self._fit(points[index], fold) for index in set(choices)}
        held_out = [
            self._scores(*on(fits[index], held))
            for index, (_, held) in zip(choices, conditions.folds, strict=True)
        ]
        means = {name: np.mean([each[name] for each in held_out]) for name in held_out[0]}
        [(commonest, _)] = Counter(choices).most_common(1)
        return (
            means | _record(fits[commonest], points[commonest]) | _search_record(scores, failures)
        )

    def _prepare(
        self, sample: LoadedData, train: FoldRows, hidden: FoldRows, test: FoldRows
    ) -> Fold:
        seed = derive_seed(self.conditions.seed, 2)
        return self.needs.prepare(sample, self.conditions.scale, train, hidden, test, seed)

    def _fit_all(self, failures: dict[int, Exception], fold: Fold) -> Iterator[tuple[int, _Fit]]:
        """Fit each point that has not failed yet; new errors are added to `failures`."""
        path = ParameterPath(fold.X, fold.y, **fold.keywords)
        for index in path_order(self.estimator, self.points):
            if index not in failures:
                try:
                    yield index, self._fit(self.points[index], fold, path)
                except Exception as failure:
                    failures[index] = failure
        if len(failures) == len(self.points):
            raise failures[0]

    def _model(self, point: Mapping[str, Any], fold: Fold) -> Any:
        model = fold.adapted(configure(self.estimator, point))
        unseeded = [
            name
            for name, value in model.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]
        return model.set_params(**dict.fromkeys(unseeded, self.conditions.seed))

    def _fit(self, point: Mapping[str, Any], fold: Fold, path: ParameterPath | None = None) -> _Fit:
        model, X, y, X_test = self._model(point, fold), fold.X, fold.y, fold.X_test
        if path is None or not follows_paths(model):
            # Other grid points will get these rows, and some estimators work in place.
            X, y, X_test = (None if part is None else part.copy() for part in (X, y, X_test))
            path = ParameterPath(X, y, **fold.keywords)
        clusters = self.conditions.task == CLUSTERING
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            start = time.perf_counter()
            fitted = model.fit_predict(X, **fold.keywords) if clusters else path.fit(model)
            seconds = time.perf_counter() - start
            if self.needs.outliers is not None:
                model = AsClassifier(model, *self.needs.outliers)
            prediction = np.asarray(fitted if clusters else model.predict(X_test))
        if y is None or y.ndim == 1:
            prediction = prediction.ravel()
        if prediction.dtype.kind == "f" and not np.isfinite(prediction).all():
            raise ValueError("some predictions are not finite")
        warning = str(caught[0].message) if caught else None
        return _Fit(Answers(model, fold.X_test, prediction), seconds, warning)

    def _scores(self, y: np.ndarray, answers: Answers) -> dict[str, float]:
        return {metric.name: metric.of(y, answers) for metric in self.conditions.metrics}


def worst_status(solutions: Sequence[Solution]) -> str:
    return max((each.status for each in solutions), key=list(Status).index).value


def _record(fit: _Fit, point: Mapping[str, Any]) -> dict[str, Any]:
    record = {"params": dict(point), "fit_seconds": fit.seconds, "warning": fit.warning}
    solutions = getattr(fit.answers.model, "solutions_", None)
    if isinstance(solutions, list) and solutions and isinstance(solutions[0], Solution):
        record["status"] = worst_status(solutions)
        record["gap"] = np.fmax.reduce([each.gap for each in solutions])
    return record


def _search_record(scores: np.ndarray, failures: Mapping[int, Exception]) -> dict[str, Any]:
    # A fold on which no point has a score, as for the AUC of a single class, is left out.
    defined = ~np.isnan(scores).all(axis=1)
    record: dict[str, Any] = {"search": (scores[defined] if defined.any() else scores).mean(axis=0)}
    if failures:
        count = f"{len(failures)} of {scores.shape[1]} grid points failed"
        record["skipped"] = f"{count}, the first with {describe(failures[min(failures)])}"
    return record
