"""Model comparisons: data sets x noise levels x models x grids, on shared seeded splits."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tsvmopt.studies.cells import Cell
from tsvmopt.studies.data import Data, Sample
from tsvmopt.studies.estimators import Model, configure, task_of
from tsvmopt.studies.fingerprint import fingerprint
from tsvmopt.studies.metrics import (
    CLASSIFICATION,
    CLUSTERING,
    DEFAULT_METRICS,
    METRICS,
    REGRESSION,
    TASKS,
    Metric,
)
from tsvmopt.studies.noise import Noise
from tsvmopt.studies.report import Section
from tsvmopt.studies.samples import SCALERS, numbers
from tsvmopt.studies.splits import LEAVE_ONE_OUT, Folds, Split, derive_seed
from tsvmopt.studies.study import Study
from tsvmopt.studies.trials import Entrant, Setting, Trial
from tsvmopt.studies.validation import (
    build,
    build_each,
    check_count,
    check_distinct,
    check_name,
    check_number,
    check_type,
    within,
)

NESTED, BEST_OF_GRID = "nested", "best-of-grid"
MAX_CELLS = 1_000_000
_COLUMNS = (
    *("data", "noise", "model", "repeat", "fold", "point", "params", "search", "skipped"),
    *(
        "status",
        "gap",
        "warning",
        "error",
        "seed",
        "fit_seconds",
        "cell_seconds",
        "splits",
        "failed",
    ),
)


@dataclass(eq=False)
class ModelStudy(Study):
    """Compare `models` on `data`. Entries may be `Data` and `Model`, tables of their fields, or
    just their first field.

    The first of `metrics` tunes and ranks. The "nested" `protocol` tunes within each split's
    training rows; "best-of-grid" reports the point with the best test score, as many papers do.
    """

    data: Any
    models: Any
    _: KW_ONLY
    title: str = "Model comparison"
    task: str = ""
    metrics: Any = None
    protocol: str = NESTED
    split: Any = field(default_factory=Split)
    noise: Any = field(default_factory=Noise)
    scale: str = "standard"
    scale_target: str = "none"
    alpha: float = 0.05
    seed: int = 0
    folder: Path = Path()

    def __post_init__(self) -> None:
        check_type(self.title, str, "title", "text")
        check_name(self.protocol, [NESTED, BEST_OF_GRID], "protocol")
        check_name(self.scale, SCALERS, "scale")
        check_name(self.scale_target, SCALERS, "scale_target")
        check_number(self.alpha, "alpha", 0.001, 0.5)
        check_count(self.seed, "seed", 0)
        self.folder = Path(self.folder).absolute()
        with within("split"):
            self.split = build(Split, self.split)
        self.data = build_each(Data, self.data, "data")
        self.models = build_each(Model, self.models, "models")
        self.noise = build_each(Noise, self.noise, "noise")
        check_distinct([data.name for data in self.data], "data sets")
        check_distinct([model.name for model in self.models], "models")
        check_distinct([noise.name for noise in self.noise], "noise levels")

        self._estimators, self.points = {}, {}
        for model in self.models:
            with within(f"model {model.name!r}"):
                self._estimators[model.name] = model.estimator(self.folder)
                self.points[model.name] = model.points(self.seed)
        self.task = self._common_task()
        self.metrics = self._chosen_metrics()
        self._check_suits_task()
        self.samples: dict[str, list[Sample]] = {}
        for data in self.data:
            with within(f"data {data.name!r}"):
                self._load(data)

    def split_of(self, data: Data) -> Split:
        return data.split or self.split

    def inputs(self) -> list[Path]:
        return [path for entry in self.data + self.models if (path := entry.path(self.folder))]

    def cells(self) -> Iterator[Cell]:
        for data in self.data:
            yield from self._cells_of(data)

    def summarize(self, frame: pd.DataFrame) -> pd.DataFrame:
        from tsvmopt.studies.model_summary import summarize

        return summarize(self, frame)

    def overview(self, frame: pd.DataFrame) -> str:
        from tsvmopt.studies.model_report import overview

        return overview(self, frame)

    def sections(self, frame: pd.DataFrame) -> list[Section]:
        from tsvmopt.studies.model_report import sections

        return sections(self, frame)

    def _cells_of(self, data: Data) -> Iterator[Cell]:
        samples = self.samples[data.name]
        contents = {
            sample: fingerprint(sample.X, sample.y, sample.preprocessor) for sample in set(samples)
        }
        entrants = [
            entrant for model in self.models for entrant in self._entrants(model, samples[0])
        ]
        settings = list(self._settings(data))
        if len(settings) * len(entrants) > MAX_CELLS:
            raise ValueError(f"data {data.name!r} would take more than {MAX_CELLS:,} cells")
        for where, setting in settings:
            sample = samples[where["repeat"]]
            conditions = fingerprint(contents[sample], _conditions(setting))
            tuning = fingerprint(setting.folds, setting.split.inner_folds, setting.split.by_time)
            for who, entrant, identity in entrants:
                key = fingerprint(
                    "models", conditions, identity, tuning if entrant.is_tuned else ""
                )
                labels = {"data": data.name, "noise": setting.noise.name, **who, **where}
                yield Cell(key, labels, Trial(setting, entrant), sample, setting.seed)

    def _entrants(self, model: Model, sample: Sample) -> Iterator[tuple[dict, Entrant, str]]:
        """One entrant or, for best-of-grid, one a point; each with its labels and its digest."""
        estimator, points = self._estimators[model.name], self.points[model.name]
        is_bare = (
            isinstance(model.model, str | type) and "n_clusters" not in model.parameter_names()
        )
        if is_bare and "n_clusters" in estimator.get_params():
            estimator = configure(estimator, {"n_clusters": len(np.unique(sample.y))})
        identity = fingerprint(estimator, model.centroids)
        groups = [points] if self.protocol == NESTED else [[point] for point in points]
        for index, group in enumerate(groups):
            who = {"model": model.name} | ({} if self.protocol == NESTED else {"point": index})
            yield who, Entrant(estimator, group, model.centroids), fingerprint(identity, group)

    def _settings(self, data: Data) -> Iterator[tuple[dict[str, int], Setting]]:
        split = self.split_of(data)
        for noise, (repeat, sample) in product(self.noise, enumerate(self.samples[data.name])):
            folds = self._folds(split, sample, derive_seed(self.seed, 1, repeat))
            groups = [folds] if self.task == CLUSTERING else [[pair] for pair in folds]
            for fold, group in enumerate(groups):
                seed = derive_seed(self.seed, 2, repeat, fold)
                scales = self.scale, self.scale_target
                setting = Setting(self.task, group, split, noise, *scales, self.metrics, seed)
                yield {"repeat": repeat, "fold": fold}, setting

    def _folds(self, split: Split, sample: Sample, seed: int) -> Folds:
        if self.task == CLUSTERING and not self.is_tuned:
            return []
        if sample.n_train is None:
            return split.outer(sample.y, self.task != REGRESSION, seed)
        return [(np.arange(sample.n_train), np.arange(sample.n_train, len(sample.y)))]

    @property
    def is_tuned(self) -> bool:
        """Whether some model chooses its parameters without seeing the test rows."""
        return self.protocol == NESTED and any(len(points) > 1 for points in self.points.values())

    def _load(self, data: Data) -> None:
        """Load the rows, and see that they can take the noise and the splits."""
        split = self.split_of(data)
        self.samples[data.name] = data.load(self.folder, self.task, self.seed, split.repeats)
        sample = self.samples[data.name][0]
        if any(noise.features for noise in self.noise):
            numbers(sample.X)
        folds = self._folds(split, sample, seed=0)
        if self.is_tuned and self.task != CLUSTERING:
            with within("inner_folds"):
                split.inner(sample.y[folds[0][0]], self.task == CLASSIFICATION, seed=0)

    def _common_task(self) -> str:
        tasks = {name: task_of(estimator) for name, estimator in self._estimators.items()}
        task = self.task or next(filter(None, tasks.values()), None)
        if task is None:
            raise ValueError(f"the models do not say what they do; set task to one of {TASKS}")
        check_name(task, TASKS, "task")
        for name, own in tasks.items():
            if own not in (task, None):
                raise ValueError(f"model {name!r} is for {own}, and this study is of {task}")
        return task

    def _chosen_metrics(self) -> list[Metric]:
        wanted = self.metrics or DEFAULT_METRICS[self.task]
        known = [name for name, metric in METRICS.items() if self.task in metric.tasks]
        metrics = []
        for metric in wanted if isinstance(wanted, list | tuple) else [wanted]:
            if not isinstance(metric, Metric):
                check_name(metric, known, f"{self.task} metric")
            elif metric.name in _COLUMNS:
                raise ValueError(f"the results have a column {metric.name!r}; rename the metric")
            metrics.append(metric if isinstance(metric, Metric) else METRICS[metric])
        check_distinct([metric.name for metric in metrics], "metrics")
        if metrics[0].higher_is_better is None:
            raise ValueError(f"the first metric tunes and ranks, which {metrics[0].name} cannot")
        return metrics

    def _check_suits_task(self) -> None:
        if self.task != CLASSIFICATION and any(noise.labels for noise in self.noise):
            raise ValueError(f"noise on labels is for classification, not {self.task}")
        if self.task != REGRESSION and any(noise.target for noise in self.noise):
            raise ValueError(f"noise on the target is for regression, not {self.task}")
        if self.task != REGRESSION and self.scale_target != "none":
            raise ValueError(f"scale_target is for regression, not {self.task}")
        if self.scale_target != "none" and METRICS["tracking_error"] in self.metrics:
            raise ValueError("tracking_error needs the target in its own units: drop scale_target")
        for split in map(self.split_of, self.data):
            on_one_row = self.metrics if split.folds == LEAVE_ONE_OUT else []
            if split.inner_folds == LEAVE_ONE_OUT:
                on_one_row = on_one_row or self.metrics[:1]
            for metric in on_one_row:
                if not metric.by_row:
                    raise ValueError(
                        f"{metric.name} is undefined on one row, so not for {LEAVE_ONE_OUT}"
                    )


def _conditions(setting: Setting) -> list[Any]:
    """What a cell's result depends on, so that more repeats or another title rerun nothing."""
    scores = [(metric.name, metric.score, metric.higher_is_better) for metric in setting.metrics]
    scales = setting.scale, setting.scale_target
    folds = None if setting.task == CLUSTERING else setting.folds
    return [setting.task, folds, vars(setting.noise), scales, scores, setting.seed]
