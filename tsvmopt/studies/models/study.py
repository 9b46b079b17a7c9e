"""Model comparisons: data sets x noise levels x models x grids, on shared seeded splits."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, product
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from tsvmopt.search.grid import configure
from tsvmopt.studies.fingerprint import fingerprint
from tsvmopt.studies.inputs.data import Data
from tsvmopt.studies.inputs.estimators import Model
from tsvmopt.studies.inputs.metrics import CLUSTERING
from tsvmopt.studies.inputs.splits import derive_seed
from tsvmopt.studies.models.plan import BEST_OF_GRID, ModelPlan
from tsvmopt.studies.models.sections import overview, sections
from tsvmopt.studies.models.summary import summarize
from tsvmopt.studies.models.trials import BestOfGrid, Conditions, Trial
from tsvmopt.studies.running.cells import Cell
from tsvmopt.studies.study import Study

MAX_CELLS = 1_000_000


class ModelStudy(ModelPlan, Study):
    """Compare `models` on `data`. Entries may be `Data` and `Model`, tables of their fields, or
    just their first field.

    The first of `metrics` tunes and ranks. The "nested" `protocol` tunes within each split's
    training rows; "best-of-grid" reports the point with the best test score, as many papers do.
    """

    summarize, overview, sections = summarize, overview, sections

    def inputs(self) -> list[Path]:
        return [path for entry in self.data + self.models for path in entry.files(self.folder)]

    def cells(self) -> Iterator[Cell]:
        for data in self.data:
            yield from self._cells_of(data)

    def _cells_of(self, data: Data) -> Iterator[Cell]:
        samples = self.samples[data.name]
        contents = {sample: fingerprint(replace(sample, notes=())) for sample in set(samples)}
        grids = {model.name: self._grid(model, data) for model in self.models}
        splits = list(self._conditions(data))
        if len(splits) * len(grids) > MAX_CELLS:
            raise ValueError(f"data {data.name!r} would take more than {MAX_CELLS:,} cells")
        for noise, group in groupby(splits, itemgetter(0)):
            level = [
                (
                    labels,
                    each,
                    fingerprint(contents[samples[labels["repeat"]]], _dependencies(each)),
                )
                for _, labels, each in group
            ]
            if self.protocol == BEST_OF_GRID:
                common = [digest for *_, digest in level]
                for name, (grid, identity) in grids.items():
                    work = BestOfGrid([(labels, Trial(each, *grid)) for labels, each, _ in level])
                    key = fingerprint(BEST_OF_GRID, common, identity)
                    yield Cell(key, _labels(data, noise, name), work, samples, self.seed)
                continue
            for labels, conditions, digest in level:
                split, sample = conditions.split, samples[labels["repeat"]]
                tuning = fingerprint(conditions.folds, split.inner_folds, split.by_time)
                for name, (grid, identity) in grids.items():
                    key = fingerprint("models", digest, identity, tuning * self.chooses(name))
                    trial, names = Trial(conditions, *grid), _labels(data, noise, name)
                    yield Cell(key, names | labels, trial, sample, conditions.seed)

    def _grid(self, model: Model, data: Data) -> tuple[tuple, str]:
        """What a `Trial` needs of the model, and its digest."""
        estimator, points = self.estimators[model.name], self.points[model.name]
        sample, needs = self.samples[data.name][0], self.needs[data.name, model.name]
        is_bare = (
            isinstance(model.model, str | type) and "n_clusters" not in model.parameter_names()
        )
        if is_bare and "n_clusters" in estimator.get_params():
            estimator = configure(estimator, {"n_clusters": len(np.unique(sample.y))})
        tuning = {"keep": list(model.params), "budget": model.sample or self.budget}
        tuned = [tuning] * model.tune
        # The grid and its sample stand for the points, which may be a million.
        sampled = len(self.settings[model.name]) < model.size and [tuning["budget"], self.seed]
        identity = fingerprint(estimator, needs, *tuned, list(model.grid.items()), sampled)
        return (estimator, points, needs, *tuned), identity

    def _conditions(self, data: Data) -> Iterator[tuple[str, dict[str, int], Conditions]]:
        split = self.split_of(data)
        for noise, (repeat, sample) in product(self.noise, enumerate(self.samples[data.name])):
            folds = self.folds_of(split, sample, derive_seed(self.seed, 1, repeat))
            groups = [folds] if self.task == CLUSTERING else [[pair] for pair in folds]
            for fold, group in enumerate(groups):
                seed = derive_seed(self.seed, 2, repeat, fold)
                scales = self.scale, self.scale_target
                level = noise.for_classes(sample.y)
                conditions = Conditions(self.task, group, split, level, *scales, self.metrics, seed)
                yield noise.name, {"repeat": repeat, "fold": fold}, conditions


def _labels(data: Data, noise: str, model: str) -> dict[str, Any]:
    return {"data": data.name, "noise": noise, "model": model}


def _dependencies(conditions: Conditions) -> list[Any]:
    """What a cell's result depends on, so that more repeats or another title rerun nothing."""
    scores = [
        (each.name, each.score, each.higher_is_better, each.sees) for each in conditions.metrics
    ]
    scales = conditions.scale, conditions.scale_target
    folds = None if conditions.task == CLUSTERING else conditions.folds
    return [conditions.task, folds, vars(conditions.noise), scales, scores, conditions.seed]
