"""Score many combinations from their outputs, with any scorer of a fitted model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.metaestimators import available_if

from tsvmopt.losses import Vector
from tsvmopt.search.stored import Outputs

_MOST_KNOWN_BYTES = 1 << 26

ManyScores = Callable[[Any, Any, Outputs], Vector | None]
"""From the true values, their weights and the outputs; `None` leaves them to the scorer."""


@dataclass(eq=False)
class Judge:
    """A fold's held-out rows, and how a model is scored on them."""

    X: Any
    y: Any
    of_model: Callable[[Any], float]
    weight: Any = None
    of_many: ManyScores | None = None
    """A faster way to the same scores."""
    takes_stand_ins: bool = True
    """Whether `of_model` may be given an object that only acts as the fitted model."""
    by_counts: bool = False
    """Whether a score of predicted classes depends only on their confusion matrix."""
    _known: dict[bytes, float] = field(default_factory=dict, init=False)

    def scores(self, outputs: Outputs, estimator: Any, fitted: Callable[[int], Any]) -> Vector:
        """`fitted` makes the model of a combination, for a scorer that asks more of it."""
        if self.of_many and (found := self.of_many(self.truth, self.weight, outputs)) is not None:
            return found
        keys = self._keys(outputs)
        if len(self._known) * (100 + len(keys[0])) > _MOST_KNOWN_BYTES:
            self._known.clear()
        scores = [self._known.get(key) for key in keys]
        for index in [at for at, score in enumerate(scores) if score is None]:
            if (score := self._known.get(keys[index])) is None:
                model = StandIn(estimator, self.X, outputs, index, partial(fitted, index))
                score = self.of_model(model)
                if keys[index] and not model.gave_more:
                    self._known[keys[index]] = score
            scores[index] = score
        return np.array(scores, dtype=float)

    @cached_property
    def truth(self) -> np.ndarray:
        y = np.asarray(self.y)
        return y[:, 0] if y.shape[1:] == (1,) else y

    def _keys(self, outputs: Outputs) -> list[bytes]:
        """Equal where the predicted classes must score alike; empty for a regressor."""
        if (labels := outputs.layout.labels) is None:
            return [b""] * len(outputs)
        table = outputs.predictions
        if self.by_counts and self.weight is None:
            true = np.unique(self.truth, return_inverse=True)[1]
            size = len(labels) * (true.max() + 1)
            cells = table + len(labels) * true + size * np.arange(len(table))[:, None]
            table = np.bincount(cells.ravel(), minlength=size * len(table)).reshape(-1, size)
        table = np.ascontiguousarray(table, np.min_scalar_type(max(len(self.truth), len(labels))))
        return table.view(f"V{table[0].nbytes}").ravel().tolist()


@dataclass(frozen=True)
class OutputScorer:
    """A scorer that reads only a model's outputs, so that a `StandIn` serves for the model."""

    score: Callable[[Any, Any, Any], float]

    def __call__(self, model: Any, X: Any, y: Any) -> float:
        return self.score(model, X, y)


class StandIn:
    """A fitted model as a scorer sees it. Anything but its outputs comes from a real fit."""

    def __init__(
        self, estimator: Any, X: Any, outputs: Outputs, index: int, fit: Callable[[], Any]
    ) -> None:
        self._estimator, self._X, self._outputs, self._index = estimator, X, outputs, index
        self._fit, self.gave_more = fit, False
        if outputs.layout.labels is not None:
            self.classes_ = outputs.layout.labels

    @cached_property
    def _model(self) -> Any:
        self.gave_more = True
        return self._fit()

    def predict(self, X: Any) -> np.ndarray:
        if X is not self._X:
            return self._model.predict(X)
        labels, found = self._outputs.layout.labels, self._outputs.predictions[self._index]
        return found.copy() if labels is None else labels[found]

    @available_if(lambda self: self._outputs.layout.labels is not None)
    def decision_function(self, X: Any) -> Vector:
        if X is not self._X:
            return self._model.decision_function(X)
        self.gave_more = True
        return self._outputs.decisions[self._index].copy()

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        metric = r2_score if self._outputs.layout.labels is None else accuracy_score
        return metric(y, self.predict(X), sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Any:
        return self._estimator.__sklearn_tags__()

    def __getitem__(self, step: Any) -> Any:
        return self._model[step]

    def __getattr__(self, name: str) -> Any:
        if not (name.endswith("_") and not name.startswith("_")):
            getattr(self._estimator, name)  # so that asking after a method does not cost a fit
        return getattr(self._model, name)


def _positions(y: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """-1 for a class that the training rows lack."""
    matches = y[:, None] == labels
    return np.where(matches.any(axis=1), matches.argmax(axis=1), -1)


def accuracy(y: np.ndarray, weight: Any, outputs: Outputs) -> Vector | None:
    if (labels := outputs.layout.labels) is None or y.ndim > 1:
        return None
    right = outputs.predictions == _positions(y, labels)
    if weight is None:
        return np.count_nonzero(right, axis=1) / len(y)
    return np.average(right, axis=1, weights=weight)


def auc(y: np.ndarray, weight: Any, outputs: Outputs) -> Vector | None:
    labels = outputs.layout.labels
    if labels is None or len(labels) != 2 or weight is not None or set(y) != set(labels):
        return None
    count = np.count_nonzero(positive := y == labels[1])
    wins = rankdata(outputs.decisions, axis=1) @ positive - count * (count + 1) / 2
    return wins / (count * (len(y) - count))


def of_errors(score: Callable[[Vector, Vector, Callable[[Vector], Vector]], Any]) -> ManyScores:
    """`score(errors, y, mean)` of each output column, and then their mean."""

    def scores(y: np.ndarray, weight: Any, outputs: Outputs) -> Vector | None:
        if outputs.layout.labels is not None or y.shape != outputs.predictions.shape[1:]:
            return None
        y = y.astype(float)[None]
        found = score(outputs.predictions - y, y, partial(np.average, axis=1, weights=weight))
        return found if found is None else found.reshape(len(outputs), -1).mean(axis=1)

    return scores


def _r2(errors: Vector, y: Vector, mean: Callable[[Vector], Vector]) -> Vector | None:
    variance = mean((y - mean(y)[:, None]) ** 2)
    return 1 - mean(errors**2) / variance if variance.all() and y.shape[1] > 1 else None


OF_MANY: dict[str, ManyScores] = {
    "accuracy": accuracy,
    "roc_auc": auc,
    "r2": of_errors(_r2),
    "neg_mean_squared_error": of_errors(lambda errors, y, mean: -mean(errors**2)),
    "neg_root_mean_squared_error": of_errors(lambda errors, y, mean: -(mean(errors**2) ** 0.5)),
    "neg_mean_absolute_error": of_errors(lambda errors, y, mean: -mean(np.abs(errors))),
}
"""By scikit-learn's names. Its own checks take longer than solving a point of a path."""
