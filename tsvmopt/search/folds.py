"""Score a grid on folds: every combination of two planes, and more planes one at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, cycle
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from tsvmopt.language.subset import Index
from tsvmopt.losses import Vector
from tsvmopt.runtime.memory import require
from tsvmopt.runtime.progress import progress
from tsvmopt.search.grid import (
    Make,
    Point,
    check_size,
    in_groups,
    path_parameters,
    planes_are_classes,
)
from tsvmopt.search.path import ParameterPath, path_order
from tsvmopt.search.scoring import Judge
from tsvmopt.search.stored import StoredValues, store_values

_TIE = 1e-12
_BATCH = 2048  # settings, whose solutions are all held at once


class Fold(NamedTuple):
    make: Make
    path: ParameterPath
    """On the training rows."""
    judge: Judge
    error_score: Any = np.nan
    """The score of a fit that fails, or `"raise"`."""
    known: Callable[[Make, Sequence[Mapping[str, Any]], Any], StoredValues | None] | None = None
    """May give the values without a fit, from the settings and a key that stands for them."""


class Scored(NamedTuple):
    """A point of the grid, and the score of each combination of its settings that was tried."""

    point: Point
    n_planes: int
    scores: Vector
    """By fold and combination."""
    tried: Index | None = None
    """`choices`, if the search went plane by plane."""

    @property
    def choices(self) -> Index:
        """For each combination, the position in `point.own` that each plane takes."""
        return _all_choices(self.point, self.n_planes) if self.tried is None else self.tried

    def params(self, combination: int) -> dict[str, Any]:
        if self.tried is not None:
            return self.point.params(self.tried[combination].tolist())
        shape = [len(self.point.own)] * self.n_planes
        return self.point.params([int(at) for at in np.unravel_index(combination, shape)])

    def best(self) -> int:
        """The first combination with the greatest mean score."""
        return int(np.nan_to_num(self.scores.mean(axis=0), nan=-np.inf).argmax())

    def by_setting(self, means: Vector) -> Vector:
        """For each setting, the greatest of the combinations' `means` where some plane takes it."""
        if len(self.point.own) == 1:
            return means
        greatest = np.full(len(self.point.own), np.nan)
        for taken in self.choices.T:
            np.fmax.at(greatest, taken, means)
        return greatest


@dataclass
class Record:
    """The cost and the failures of the work on one fold. Times are by the position of the point."""

    fit_times: defaultdict[int, float] = field(default_factory=lambda: defaultdict(float))
    score_times: defaultdict[int, float] = field(default_factory=lambda: defaultdict(float))
    n_failed: int = 0
    first_failure: Exception | None = None

    def add(self, other: Record) -> None:
        """`other` is of other points."""
        self.fit_times |= other.fit_times
        self.score_times |= other.score_times
        self.n_failed += other.n_failed
        self.first_failure = self.first_failure or other.first_failure


def _share(times: defaultdict[int, float], points: Collection[int], began: float) -> None:
    each = (perf_counter() - began) / len(points)
    for at in points:
        times[at] += each


def count_planes(path: ParameterPath, make: Make, points: Sequence[Point]) -> int:
    """At the first valid point, since the grid may set `multi_class` or a needed parameter."""
    for point in points[:-1]:
        with suppress(ValueError):
            return path.count_planes(make(point.shared))
    return path.count_planes(make(points[-1].shared))


def score_grid(
    estimator: Any,
    points: Sequence[Point],
    folds: Sequence[Callable[[], Fold]],
    n_planes: int = 1,
    n_jobs: int | None = None,
    pre_dispatch: Any = "2*n_jobs",
    shows_progress: bool = True,
    y: Any = None,
) -> tuple[list[Scored], list[Record]]:
    """A greater score is better. `n_planes` is how many values `tv.per_plane` takes.

    Given `y`, the target of all the rows, a fold that lacks a class leaves out that class's values.
    """
    check_size(points, n_planes)
    batches = list(_batches(estimator, points))
    records, scored = [Record() for _ in folds], dict[int, Scored]()
    parallel = Parallel(n_jobs, pre_dispatch=pre_dispatch, return_as="generator")
    with progress("search") if shows_progress else nullcontext(str) as show:
        if n_planes > 2:
            classes = np.unique(y) if y is not None and planes_are_classes(estimator) else None
            tasks = (delayed(_by_plane)(batch, folds, n_planes, classes) for batch in batches)
            for found, parts in parallel(tasks):
                scored |= found
                for record, part in zip(records, parts, strict=True):
                    record.add(part)
                show(f"{len(scored)} of {len(points)} points")
            return [scored[at] for at in range(len(points))], records

        counts = [len(point.own) ** n_planes for point in points]
        require(8 * (len(folds) + 2) * sum(counts), f"a table of {sum(counts):,} combinations")
        tables, done = [np.empty((len(folds), count)) for count in counts], 0

        def report(count: int) -> None:
            nonlocal done
            done += count
            show(f"{done / (len(folds) * len(points)):.0%}")

        here = report if effective_n_jobs(n_jobs) == 1 else None
        tasks = (delayed(_on_fold)(batches, fold, n_planes, here) for fold in folds)
        for index, (rows, part) in enumerate(parallel(tasks)):
            for at, row in rows.items():
                tables[at][index] = row
            records[index] = part
            report(0 if here else len(points))
    return [Scored(*each) for each in zip(points, cycle([n_planes]), tables)], records


def _batches(estimator: Any, points: Sequence[Point]) -> Iterator[dict[int, Point]]:
    """Points that share their features, by position."""
    order = path_order(estimator, [point.shared for point in points])
    for group in in_groups([points[at].shared for at in order], path_parameters(estimator)):
        step = max(_BATCH // max(len(points[order[at]].own) for at in group), 1)
        for start in range(0, len(group), step):
            yield {order[at]: points[order[at]] for at in group[start : start + step]}


def _all_choices(point: Point, n_planes: int) -> Index:
    return np.indices([len(point.own)] * n_planes).reshape(n_planes, -1).T


def _on_fold(
    batches: Sequence[Mapping[int, Point]],
    make_fold: Callable[[], Fold],
    n_planes: int,
    report: Callable[[int], None] | None,
) -> tuple[dict[int, Vector], Record]:
    fold, record, rows = make_fold(), Record(), {}
    for batch in batches:
        solved = _SolvedBatch(fold, batch, record)
        for at, row in solved.all_scores(n_planes):
            rows[at] = row
            if report:
                report(1)
    return rows, record


def _by_plane(
    batch: Mapping[int, Point], folds: Sequence[Callable[[], Fold]], n_planes: int, classes: Any
) -> tuple[dict[int, Scored], list[Record]]:
    solved = [_SolvedBatch(make_fold(), batch, Record()) for make_fold in folds]
    present = [
        slice(None) if classes is None else np.isin(classes, each.fold.path.y) for each in solved
    ]

    def scores(at: int, choices: Index) -> Vector:
        pairs = zip(solved, present, strict=True)
        return np.array([each.scores(at, choices[:, planes]) for each, planes in pairs])

    found = {at: _ascend(point, n_planes, partial(scores, at)) for at, point in batch.items()}
    return found, [each.record for each in solved]


def _ascend(point: Point, n_planes: int, scores: Callable[[Index], Vector]) -> Scored:
    """From the best shared setting, each plane in turn takes its best, until none gains."""
    settings = range(len(point.own))
    shared = [(each,) * n_planes for each in settings]
    tried = dict(zip(shared, (first := scores(np.array(shared))).T, strict=True))
    defined = ~np.isnan(first).all(axis=1)  # a fold with no score would stop every gain
    defined |= ~defined.any()

    def best_of(choices: list[tuple[int, ...]]) -> tuple[int, ...]:
        """The first, of those that differ only by rounding."""
        if new := [each for each in choices if each not in tried]:
            tried.update(zip(new, scores(np.array(new)).T, strict=True))
        table = np.array([tried[each][defined] for each in choices])
        means = np.fmax(table.mean(axis=1), -np.inf)  # NaN is the least
        return choices[np.isclose(means, means.max(), rtol=_TIE, atol=0).argmax()]

    best, settled, plane = best_of(shared), 0, 0
    while settled < n_planes:
        others = [
            (*best[:plane], each, *best[plane + 1 :]) for each in settings if each != best[plane]
        ]
        before, best = best, best_of([best, *others])
        settled, plane = settled + 1 if best == before else 1, (plane + 1) % n_planes
    return Scored(point, n_planes, np.column_stack(list(tried.values())), np.array(list(tried)))


class _SolvedBatch:
    """Points that share their features, on one fold."""

    def __init__(self, fold: Fold, batch: Mapping[int, Point], record: Record) -> None:
        self.fold, self.batch, self.record, self.estimator = fold, batch, record, fold.make({})
        began, counts = perf_counter(), [len(point.own) for point in batch.values()]
        self.starts = dict(zip(batch, accumulate(counts, initial=0), strict=False))
        self.stored = None
        if fold.judge.takes_stand_ins:
            settings = [each for point in batch.values() for each in point.settings()]
            known = fold.known and fold.known(fold.make, settings, tuple(batch))
            self.stored = known or store_values(fold.make, fold.path, fold.judge.X, settings)
            fold.path.forget()
        _share(record.fit_times, batch, began)

    def all_scores(self, n_planes: int) -> Iterator[tuple[int, Vector]]:
        """Points with one setting are scored together, as each call has its overhead."""
        single = [at for at, point in self.batch.items() if len(point.own) == 1]
        if single and self.stored:
            scores = self._scores(np.array(single), np.zeros((len(single), n_planes), np.intp))
            yield from zip(single, scores[:, None], strict=True)
        for at, point in self.batch.items():
            if len(point.own) > 1 or not self.stored:
                yield at, self.scores(at, _all_choices(point, n_planes))

    def scores(self, at: int, choices: Index) -> Vector:
        return self._scores(np.full(len(choices), at), choices)

    def _scores(self, points: Index, choices: Index) -> Vector:
        scores, stored = np.empty(len(points)), self.stored
        known = np.zeros(len(points), bool)

        def fitted(index: int) -> Any:
            point = self.batch[points[index]]
            model = self.fold.make(point.params(choices[index].tolist()))
            return self.fold.path.fit(model, remember=len(point.own) > 1)

        def fitted_among(some: Index, index: int) -> Any:
            return fitted(some[index])

        if stored and choices.shape[1] in (1, stored.layout.n_planes):
            began, (distinct, inverse) = perf_counter(), np.unique(points, return_inverse=True)
            settings = choices + np.array([self.starts[at] for at in distinct])[inverse, None]
            known = stored.can_mix(settings)
            rows = np.flatnonzero(known)
            settings = np.broadcast_to(settings[rows], (len(rows), stored.layout.n_planes))
            for part, outputs in stored.mixed(settings):
                at = rows[part]
                scores[at] = self.fold.judge.scores(
                    outputs, self.estimator, partial(fitted_among, at)
                )
            _share(self.record.score_times, distinct.tolist(), began)
        for index in np.flatnonzero(~known).tolist():
            scores[index] = self._score_alone(int(points[index]), partial(fitted, index))
        return scores

    def _score_alone(self, at: int, fit: Callable[[], Any]) -> float:
        began, record = perf_counter(), self.record
        try:
            model = fit()
        except Exception as error:
            if self.fold.error_score == "raise":
                raise
            record.n_failed += 1
            record.first_failure = record.first_failure or error
            return self.fold.error_score
        finally:
            record.fit_times[at] += (fitted := perf_counter()) - began
        score = self.fold.judge.of_model(model)
        record.score_times[at] += perf_counter() - fitted
        return score
