"""The settings of a model comparison, checked, with its data loaded."""

from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from tsvmopt.search.grid import check_size
from tsvmopt.studies.inputs.data import Data
from tsvmopt.studies.inputs.estimators import Model, task_of
from tsvmopt.studies.inputs.loaded import LoadedData
from tsvmopt.studies.inputs.metrics import (
    CLASSIFICATION,
    CLUSTERING,
    DEFAULT_METRICS,
    METRICS,
    OUTLIER_METRICS,
    REGRESSION,
    TASKS,
    Metric,
    find_metric,
)
from tsvmopt.studies.inputs.noise import Noise
from tsvmopt.studies.inputs.rows import SCALERS, numbers
from tsvmopt.studies.inputs.splits import LEAVE_ONE_OUT, Folds, Split
from tsvmopt.studies.models.folds import Needs, detects_outliers
from tsvmopt.studies.validation import (
    CheckedFields,
    check_distinct,
    check_name,
    list_of,
    number,
    one_of,
    table,
    whole,
    within,
)

NESTED, BEST_OF_GRID = "nested", "best-of-grid"
_COLUMNS = (
    *("data", "noise", "model", "repeat", "fold", "params"),
    *("search", "searched", "skipped", "plane_by_plane", "by_split"),
    *("gap", "warning", "error", "seed", "fit_seconds", "cell_seconds", "splits", "failed"),
    *("status", "message"),
)


@dataclass(eq=False)
class ModelPlan(CheckedFields):
    data: Annotated[Any, list_of(table(Data))]
    models: Annotated[Any, list_of(table(Model))]
    _: KW_ONLY
    title: str = "Model comparison"
    task: str = ""
    metrics: Any = None
    protocol: Annotated[str, one_of(NESTED, BEST_OF_GRID)] = NESTED
    split: Annotated[Any, table(Split)] = field(default_factory=Split)
    noise: Annotated[Any, list_of(table(Noise))] = field(default_factory=Noise)
    scale: Annotated[str, one_of(*SCALERS)] = "standard"
    scale_target: Annotated[str, one_of(*SCALERS)] = "none"
    budget: Annotated[int | None, whole(1)] = None
    percent: bool = True
    show_params: bool = False
    alpha: Annotated[float, number(0.001, 0.5)] = 0.05
    seed: Annotated[int, whole(0)] = 0
    folder: Path = Path()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.folder = Path(self.folder).absolute()
        check_distinct([data.name for data in self.data], "data sets")
        check_distinct([model.name for model in self.models], "models")
        check_distinct([noise.name for noise in self.noise], "noise levels")

        self.estimators, self.points, self.settings = {}, {}, {}
        for model in self.models:
            with within(f"model {model.name!r}"):
                self.estimators[model.name] = model.estimator(self.folder)
                if model.tune and self.protocol != NESTED:
                    raise ValueError(f"tune is always nested; {BEST_OF_GRID} needs a grid")
                sampled = replace(model, sample=model.sample or self.budget)
                self.settings[model.name] = sampled.settings(self.seed)
                self.points[model.name] = sampled.points(self.seed)
        self.task = self._common_task()
        self.metrics = self._chosen_metrics()
        self._check_suits_task()
        self.needs: dict[tuple[str, str], Needs] = {}
        self.samples: dict[str, list[LoadedData]] = {}
        for data in self.data:
            with within(f"data {data.name!r}"):
                self._load(data)
        self.notes: Any = {name: samples[0].notes for name, samples in self.samples.items()}

    def split_of(self, data: Data) -> Split:
        return data.split or self.split

    def folds_of(self, split: Split, sample: LoadedData, seed: int) -> Folds:
        if self.task == CLUSTERING and not self.is_tuned:
            return []
        if sample.n_train is None:
            return split.outer(sample.y, self.task != REGRESSION, seed)
        return [(np.arange(sample.n_train), np.arange(sample.n_train, len(sample.y)))]

    @property
    def is_tuned(self) -> bool:
        """Whether some model chooses its parameters without seeing the test rows."""
        return self.protocol == NESTED and any(map(self.chooses, self.points))

    def chooses(self, name: str) -> bool:
        """Whether this model has parameters to choose."""
        return len(self.settings[name]) > 1 or any(m.tune for m in self.models if m.name == name)

    def _load(self, data: Data) -> None:
        """Load the rows, and see that they can take the noise and the splits."""
        split = self.split_of(data)
        self.samples[data.name] = data.load(self.folder, self.task, self.seed, split.repeats)
        sample = self.samples[data.name][0]
        if any(noise.features for noise in self.noise):
            numbers(sample.X)
        for noise in self.noise:
            noise.for_classes(sample.y)
        for model in self.models:
            with within(f"model {model.name!r}"):
                estimator = self.estimators[model.name]
                n_planes = len(np.unique(sample.y)) if self.task == CLASSIFICATION else 2
                check_size(self.points[model.name], n_planes)
                outliers = sample.normal_and_outliers if detects_outliers(estimator) else None
                self.needs[data.name, model.name] = replace(
                    Needs.of(model, estimator, sample), centroids=model.centroids, outliers=outliers
                )
        folds = self.folds_of(split, sample, seed=0)
        if self.is_tuned and self.task != CLUSTERING:
            with within("inner_folds"):
                y, stratify = sample.y[folds[0][0]], self.task == CLASSIFICATION
                noise = max(self.noise, key=lambda noise: noise.hidden)
                split.inner(y[noise.labelled(y, stratify, np.random.default_rng(0))], stratify, 0)

    def _common_task(self) -> str:
        tasks = {
            name: CLASSIFICATION if detects_outliers(each) else task_of(each)
            for name, each in self.estimators.items()
        }
        task = self.task or next(filter(None, tasks.values()), None)
        if task is None:
            raise ValueError(f"the models do not say what they do; set task to one of {TASKS}")
        check_name(task, TASKS, "task")
        for name, own in tasks.items():
            if own not in (task, None):
                raise ValueError(f"model {name!r} is for {own}, and this study is of {task}")
        return task

    def _chosen_metrics(self) -> list[Metric]:
        has_detector = any(map(detects_outliers, self.estimators.values()))
        wanted = self.metrics or (OUTLIER_METRICS if has_detector else DEFAULT_METRICS[self.task])
        metrics = [
            each if isinstance(each, Metric) else find_metric(each, self.task)
            for each in (wanted if isinstance(wanted, list | tuple) else [wanted])
        ]
        for metric in metrics:
            if metric.name in _COLUMNS:
                raise ValueError(f"the results have a column {metric.name!r}; rename the metric")
        check_distinct([metric.name for metric in metrics], "metrics")
        if metrics[0].higher_is_better is None:
            raise ValueError(f"the first metric tunes and ranks, which {metrics[0].name} cannot")
        return metrics

    def _check_suits_task(self) -> None:
        for setting, task, is_used in [
            ("noise on labels", CLASSIFICATION, any(noise.labels for noise in self.noise)),
            ("noise on the target", REGRESSION, any(noise.target for noise in self.noise)),
            ("scale_target", REGRESSION, self.scale_target != "none"),
        ]:
            if is_used and self.task != task:
                raise ValueError(f"{setting} is for {task}, not {self.task}")
        if self.task == CLUSTERING and any(noise.hidden for noise in self.noise):
            raise ValueError("a clusterer sees no labels, so none can be hidden")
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
