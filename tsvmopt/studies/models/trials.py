"""The work in one cell of a model comparison: tune, fit and score one model."""

import time
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tsvmopt.search.folds import Scored
from tsvmopt.search.grid import Point
from tsvmopt.search.scoring import OutputScorer
from tsvmopt.search.tuning import Tuned
from tsvmopt.solvers import Solution, Status
from tsvmopt.studies.inputs.loaded import LoadedData
from tsvmopt.studies.inputs.metrics import CLASSIFICATION, CLUSTERING, Answers, Metric
from tsvmopt.studies.inputs.noise import Noise, noise_unit
from tsvmopt.studies.inputs.rows import SCALERS, take
from tsvmopt.studies.inputs.splits import Folds, Split, derive_seed
from tsvmopt.studies.models.folds import Fold, FoldRows, Needs
from tsvmopt.studies.models.searching import FAILED, SCORERS, GridSearch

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

    def on(self, y: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, Answers]:
        estimator, X, prediction = self.answers
        return y[rows], Answers(estimator, take(X, rows), prediction[rows])


@dataclass(frozen=True, eq=False)
class Trial:
    """An estimator on one split, and the points of its grid among which to choose."""

    conditions: Conditions
    estimator: Any
    points: Sequence[Point]
    needs: Needs
    tuning: Mapping[str, Any] | None = None
    """The settings of `Tuned`, if that chooses in place of a grid."""

    def __call__(self, sample: LoadedData) -> dict[str, Any]:
        chosen = {"params": self.points[0].settings()[0]}
        if self.conditions.task == CLUSTERING and self.has_grid:
            return self._choose_clustering(sample)
        fold = self.fold(sample)
        if self.tuning:
            chosen = self._tune(fold, self.tuning)
        elif self.has_grid:
            rows, hidden, _ = self._divide(sample)
            inner = [
                partial(self._prepare, sample, rows, hidden, train, held)
                for train, held in self._inner_folds(rows.y)
            ]
            chosen = self.search().run(inner, fold)
        return self.result(chosen["params"], fold) | chosen

    @property
    def has_grid(self) -> bool:
        return len(self.points) > 1 or len(self.points[0].own) > 1

    def search(self) -> GridSearch:
        return GridSearch(self.estimator, self.points, self.conditions.metrics[0])

    def fold(self, sample: LoadedData) -> Fold:
        """The split's training and test rows. For a clustering, both are all the rows."""
        conditions, y = self.conditions, sample.y
        if conditions.task == CLUSTERING:
            unit = noise_unit(sample.X, conditions.scale) if conditions.noise.features else None
            rng = np.random.default_rng(conditions.seed)
            X = conditions.noise.apply(sample.X, y, unit, None, rng)[0]
            rows = FoldRows(X, None, np.arange(len(y)))
            parts = rows, rows.take(np.arange(0)), rows._replace(y=y)
        else:
            parts = self._divide(sample)
        return self.needs.prepare(sample, conditions.scale, *parts, conditions.seed)

    def result(self, params: Mapping[str, Any], fold: Fold) -> dict[str, Any]:
        fit = self._fit(params, fold)
        return self._scores(fold.y_test, fit.answers) | _record(fit, params)

    def cluster_merits(self, search: GridSearch, fold: Fold, parts: Sequence[Any]) -> np.ndarray:
        """By part of the labels, and point. One clustering of all the rows serves every part."""
        merits = np.full((len(parts), len(self.points)), FAILED)
        for at, point in enumerate(self.points):
            try:
                fit = self._fit(point.shared, fold)
            except Exception as failure:
                search.failures[:] = search.failures or [failure]
            else:
                merits[:, at] = [search.metric.merit(*fit.on(fold.y_test, each)) for each in parts]
        return merits

    def _inner_folds(self, y: np.ndarray) -> Folds:
        stratify = self.conditions.task == CLASSIFICATION
        return self.conditions.split.inner(y, stratify, derive_seed(self.conditions.seed, 1))

    def _tune(self, fold: Fold, settings: Mapping[str, Any]) -> dict[str, Any]:
        metric = self.conditions.metrics[0]

        def merit(model: Any, X: Any, y: np.ndarray) -> float:
            return metric.merit(y, Answers(model, X, model.predict(X)))

        scoring = SCORERS.get(metric.name, OutputScorer(merit)) if metric.built_in else merit
        tuned = Tuned(fold.model(self.estimator, {}), scoring=scoring, refit=False, **settings)
        tuned.set_params(cv=self._inner_folds(fold.y), random_state=self.conditions.seed)
        tuned.fit(fold.X, fold.y, **fold.keywords)
        return {"params": tuned.best_params_, "searched": str(tuned.searched_)}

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

    def _prepare(
        self, sample: LoadedData, rows: FoldRows, hidden: FoldRows, train: Any, held: Any
    ) -> Fold:
        parts = rows.take(train), hidden, rows.take(held)
        return self.needs.prepare(sample, self.conditions.scale, *parts, self.conditions.seed)

    def _choose_clustering(self, sample: LoadedData) -> dict[str, Any]:
        """Cluster all rows. Some rows' labels choose the grid point, and the others' score it."""
        search, fold, folds = self.search(), self.fold(sample), self.conditions.folds
        merits = self.cluster_merits(search, fold, [known for known, _ in folds])
        record, metric = search.outcome(_as_scored(self.points, merits)), search.metric
        choices = [metric.best(metric.sign * row) for row in merits]
        fits = {at: self._fit(self.points[at].shared, fold) for at in set(choices)}
        held_out = [
            self._scores(*fits[at].on(sample.y, held))
            for at, (_, held) in zip(choices, folds, strict=True)
        ]
        means = {name: np.mean([each[name] for each in held_out]) for name in held_out[0]}
        [(commonest, _)] = Counter(choices).most_common(1)
        return means | record | _record(fits[commonest], self.points[commonest].shared)

    def _fit(self, params: Mapping[str, Any], fold: Fold) -> _Fit:
        model, clusters = fold.model(self.estimator, params), None
        # The fold may serve other fits, and some estimators work in place.
        X, y = fold.X.copy(), None if fold.y is None else fold.y.copy()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            start = time.perf_counter()
            if self.conditions.task == CLUSTERING:
                clusters = model.fit_predict(X, **fold.keywords)
            else:
                model.fit(X, y, **fold.keywords)
            seconds = time.perf_counter() - start
            answers = fold.answers(model, clusters)
        return _Fit(answers, seconds, str(caught[0].message) if caught else None)

    def _scores(self, y: np.ndarray, answers: Answers) -> dict[str, float]:
        return {metric.name: metric.of(y, answers) for metric in self.conditions.metrics}


@dataclass(frozen=True, eq=False)
class BestOfGrid:
    """A model on all the splits at once, since their mean test score chooses the grid point."""

    splits: Sequence[tuple[Mapping[str, int], Trial]]
    """The labels of each split, and its trial."""

    def __call__(self, samples: Sequence[LoadedData]) -> dict[str, Any]:
        trials = [trial for _, trial in self.splits]
        folds = [partial(trial.fold, samples[labels["repeat"]]) for labels, trial in self.splits]
        first, search = trials[0], trials[0].search()
        if not first.has_grid:
            chosen = {"params": first.points[0].settings()[0]}
        elif first.conditions.task == CLUSTERING:
            all_rows = [np.arange(len(each.y)) for each in samples]
            merits = [
                trial.cluster_merits(search, fold(), [rows])
                for trial, fold, rows in zip(trials, folds, all_rows, strict=True)
            ]
            chosen = search.outcome(_as_scored(first.points, np.vstack(merits)))
        else:
            chosen = search.run(folds, folds[0]())
        by_split = [
            {**labels, **trial.result(chosen["params"], fold())}
            for (labels, trial), fold in zip(self.splits, folds, strict=True)
        ]
        names = [metric.name for metric in first.conditions.metrics]
        record: dict[str, Any] = {n: np.mean([each[n] for each in by_split]) for n in names}
        record["warning"] = next(filter(None, (each["warning"] for each in by_split)), None)
        if statuses := [Status(each["status"]) for each in by_split if "status" in each]:
            record["status"] = max(statuses, key=list(Status).index).value
        return record | chosen | {"by_split": by_split}


def worst_status(solutions: Sequence[Solution]) -> str:
    return max((each.status for each in solutions), key=list(Status).index).value


def _record(fit: _Fit, params: Mapping[str, Any]) -> dict[str, Any]:
    record = {"params": dict(params), "fit_seconds": fit.seconds, "warning": fit.warning}
    solutions = getattr(fit.answers.model, "solutions_", None)
    if isinstance(solutions, list) and solutions and isinstance(solutions[0], Solution):
        record["status"] = worst_status(solutions)
        record["gap"] = np.fmax.reduce([each.gap for each in solutions])
    return record


def _as_scored(points: Sequence[Point], merits: np.ndarray) -> list[Scored]:
    return [Scored(point, 1, merits[:, [at]]) for at, point in enumerate(points)]
