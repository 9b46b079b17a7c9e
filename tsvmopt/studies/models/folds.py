"""What a model gets in one fold. All of it is learnt from the fold's training rows alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, is_outlier_detector
from sklearn.pipeline import Pipeline

from tsvmopt.search.grid import configure
from tsvmopt.studies.inputs.blocks import USUAL_ROWS, BlockRecipe
from tsvmopt.studies.inputs.estimators import ModelEntry
from tsvmopt.studies.inputs.loaded import LoadedData
from tsvmopt.studies.inputs.metrics import Answers, own_rows
from tsvmopt.studies.inputs.rows import centroids, is_set_valued, stack, take, take_columns
from tsvmopt.studies.inputs.splits import derive_seed
from tsvmopt.studies.validation import check_name, within
from tsvmopt.templates.estimator import Estimator
from tsvmopt.templates.further_rows import whole


class FoldRows(NamedTuple):
    """Rows as a model meets them, perhaps with noise, and their `places` in the data set."""

    X: Any
    y: Any
    places: np.ndarray

    def take(self, rows: np.ndarray) -> "FoldRows":
        return FoldRows(
            take(self.X, rows), None if self.y is None else self.y[rows], self.places[rows]
        )


class Fold(NamedTuple):
    """Encoded rows, and the keywords for `fit`. `columns` maps the data's columns to theirs."""

    X: Any
    y: Any
    X_test: Any
    y_test: Any
    keywords: Mapping[str, Any]
    columns: pd.Series | None
    outliers: tuple[Any, Any] | None
    seed: int
    """For each `random_state` that is unset."""

    def model(self, estimator: Any, params: Mapping[str, Any]) -> Any:
        """An unfitted copy of the estimator for this fold."""
        model = self.adapted(configure(estimator, params))
        unseeded = [
            name
            for name, value in model.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]
        return model.set_params(**dict.fromkeys(unseeded, self.seed))

    def answers(self, model: Any, clusters: Any = None) -> Answers:
        """Those of a fitted model on the test rows, unless they are the `clusters` of its fit."""
        X = own_rows(model, self.X_test)
        if self.outliers is not None:
            model = AsClassifier(model, *self.outliers)
        prediction = np.asarray(model.predict(X) if clusters is None else clusters)
        if self.y is None or self.y.ndim == 1:
            prediction = prediction.ravel()
        if prediction.dtype.kind == "f" and not np.isfinite(prediction).all():
            raise ValueError("some predictions are not finite")
        return Answers(model, self.X_test, prediction)

    def adapted(self, model: Any) -> Any:
        """The model, with its `views` and `task` as positions among the encoded columns."""
        if self.columns is None:
            return model
        if (views := getattr(model, "views", None)) is not None:
            model.set_params(views=[_encoded(self.columns, view) for view in views])
        if getattr(model, "task", None) is not None:
            model.set_params(task=_encoded(self.columns, model.task)[0])
        return model


@dataclass(frozen=True)
class Needs:
    """What a model needs of one data set, beyond its encoded and scaled rows."""

    blocks: Mapping[str, BlockRecipe]
    centroids: bool = False
    side_data: tuple[str, ...] = ()  # The keywords under which `fit` takes privileged columns.
    declared: bool = False
    names_columns: bool = False
    task: int | None = None  # The position of the column that names a row's task.
    outliers: tuple[Any, Any] | None = None  # For a detector: the normal class, and the other.

    @classmethod
    def of(cls, entry: ModelEntry, estimator: Any, sample: LoadedData) -> Self:
        """Raises ValueError if the data cannot serve the model."""
        needs = cls(entry.blocks)
        last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
        if not isinstance(last, Estimator):
            return needs
        blocks, params = last.declaration.further_blocks, last.get_params()
        side_data = last.declaration.side_data
        keys = {"views", "task"} & params.keys() - last.declaration.parameters.keys()
        names_columns = any(params[key] is not None or key in entry.grid for key in keys)
        if last is not estimator and (blocks or side_data or names_columns):
            raise ValueError("a model with further rows or columns cannot be in a Pipeline here")
        for name in entry.blocks:
            check_name(name, blocks, "block")
        for name in set(blocks) - entry.blocks.keys() - USUAL_ROWS.keys():
            raise ValueError(
                f'say how to make its block, as in blocks = {{ {name} = "midpoints" }}'
            )
        if side_data and sample.privileged is None:
            raise ValueError("it needs side data; name those columns of the data as privileged")
        needs = replace(
            needs,
            blocks={
                name: entry.blocks.get(name) or BlockRecipe(USUAL_ROWS[name]) for name in blocks
            },
            side_data=side_data,
            declared=True,
            names_columns=names_columns,
        )
        if not names_columns:
            return needs
        if "task" in entry.grid:
            raise ValueError("set task under params, not in the grid")
        columns = pd.Series([[at] for at in range(len(sample.names))], index=sample.names)
        for views in [params.get("views") or [], *entry.grid.get("views", [])]:
            with within("views"):
                for view in views:
                    _encoded(columns, view)
        task = params.get("task")
        return needs if task is None else replace(needs, task=_encoded(columns, task)[0])

    def prepare(
        self,
        sample: LoadedData,
        scale: str,
        train: FoldRows,
        hidden: FoldRows,
        test: FoldRows,
        seed: int,
    ) -> Fold:
        if self.outliers is not None:  # A detector learns from the normal rows, without labels.
            train = train.take(np.flatnonzero(train.y == self.outliers[0]))._replace(y=None)
        steps = sample.preparation(scale).fit(stack(train.X, hidden.X))
        columns, features = self._columns(sample, steps[0]) if self.names_columns else (None, [])

        def encoded(rows: FoldRows) -> Any:
            X = steps.transform(rows.X)
            if self.task is not None:  # Numbered, last, and neither scaled nor noisy.
                tasks = _tasks(sample, self.task)[rows.places, None]
                X = take_columns(X, features)
                return (
                    sparse.hstack([X, tasks], "csr")
                    if sparse.issparse(X)
                    else np.hstack([X, tasks])
                )
            return centroids(X) if self.centroids and is_set_valued(X) else X

        X, keywords, rng = encoded(train), {}, np.random.default_rng(derive_seed(seed, 2))
        for name, block in self.blocks.items():
            rows = block.make(X, train.y, encoded(hidden) if len(hidden.places) else X[:0], rng)
            keywords[name] = whole(rows) if self.declared else rows
        if self.side_data and (side := sample.privileged):
            known = side.preparation(scale).fit_transform(take(side.X, train.places))
            keywords |= dict.fromkeys(self.side_data, known)
        return Fold(X, train.y, encoded(test), test.y, keywords, columns, self.outliers, seed)

    def _columns(self, sample: LoadedData, encoder: Any) -> tuple[pd.Series, list[int]]:
        """Each column's positions in what the model gets, and the encoded features that it gets."""
        counts = {name: len(each) for name, each in getattr(encoder, "categories_", {}).items()}
        widths = [count if (count := counts.get(name, 1)) > 2 else 1 for name in sample.names]
        owners = np.repeat(np.arange(len(widths)), widths)
        features = np.flatnonzero(owners != self.task).tolist()
        given = pd.Series(owners if self.task is None else [*owners[features], self.task])
        places = given.groupby(given).indices
        return pd.Series([places[at].tolist() for at in range(len(widths))], sample.names), features


class AsClassifier(ClassifierMixin, BaseEstimator):
    """A fitted outlier detector, which answers in the data's two classes."""

    def __init__(self, detector: Any, normal: Any, outlier: Any) -> None:
        self.detector, self.normal, self.outlier = detector, normal, outlier
        self.classes_, self._sign = np.sort([normal, outlier]), 1 if outlier < normal else -1

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[(self._sign * self.detector.predict(X) > 0).astype(int)]

    def decision_function(self, X: Any) -> np.ndarray:
        return self._sign * self.detector.decision_function(X)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("detector"), name)


def detects_outliers(estimator: Any) -> bool:
    return hasattr(estimator, "__sklearn_tags__") and is_outlier_detector(estimator)


def _tasks(sample: LoadedData, column: int) -> np.ndarray:
    values = take_columns(sample.X, [column])
    codes = pd.factorize(np.ravel(values.toarray() if sparse.issparse(values) else values))[0]
    if (codes < 0).any():
        raise ValueError("some rows have no task")
    return codes.astype(float)


def _encoded(columns: pd.Series, wanted: Any) -> list[int]:
    """The encoded positions of a column's name or position, of a list of them, or of a slice."""
    if isinstance(wanted, slice):
        wanted = range(len(columns))[wanted]
    positions = []
    for each in wanted if np.iterable(wanted) and not isinstance(wanted, str) else [wanted]:
        if isinstance(each, str):
            positions += columns[check_name(each, columns.index, "column")]
        elif each in range(-len(columns), len(columns)):
            positions += columns.iloc[int(each)]
        else:
            raise ValueError(f"there is no column {each!r} among the {len(columns)} features")
    return positions
