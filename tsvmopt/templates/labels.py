"""What all classifiers share: labels of any type, class weights, and prediction from scores."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from tsvmopt.losses import Vector, Weight
from tsvmopt.modeling.subset import Index
from tsvmopt.templates.estimator import DeclaredEstimator, Training
from tsvmopt.templates.validation import checked_weights, validate_training


class DeclaredClassifier(ClassifierMixin, DeclaredEstimator):
    """The training rows' `target` is each row's position in `classes_`."""

    common: ClassVar[dict[str, Any]] = {
        **DeclaredEstimator.common,
        "multi_class": "ovr",
        "class_weight": None,
    }

    def decision_function(self, X: Any) -> Vector:
        """A score for each class; with two classes, one that is positive for `classes_[1]`."""
        raise NotImplementedError

    def predict(self, X: Any) -> np.ndarray:
        scores = self.decision_function(X)
        return self.classes_[
            (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
        ]

    def _check_params(self) -> None:
        if self.multi_class not in ("ovr", "ovo"):
            raise ValueError(f"multi_class must be 'ovr' or 'ovo', not {self.multi_class!r}")
        if not (isinstance(self.class_weight, dict) or self.class_weight in (None, "balanced")):
            raise ValueError(
                f"class_weight must be None, 'balanced' or a dict, not {self.class_weight!r}"
            )
        super()._check_params()

    def _validate_training(self, X: Any, y: Any) -> tuple[Any, np.ndarray]:
        return validate_training(self, X, y)

    def _prepare(self, X: Any, y: Any, sample_weight: Any, blocks: dict[str, Any]) -> Training:
        self._check_params()
        X, y = self._validate_training(X, y)
        self.classes_, codes = _encode(y)
        self.one_vs_one_ = self.multi_class == "ovo" and len(self.classes_) > 2
        weight = self._with_class_weights(checked_weights(sample_weight, len(y)), codes)
        return self._training(X, codes, weight, blocks)  # type: ignore[arg-type]

    def _with_class_weights(self, weight: Weight, codes: Index) -> Weight:
        if isinstance(self.class_weight, dict):
            factors = compute_class_weight(
                self.class_weight, classes=self.classes_, y=self.classes_
            )
            if not (np.isfinite(factors).all() and factors.min() >= 0):
                raise ValueError(
                    f"class_weight cannot be negative or infinite: {self.class_weight}"
                )
            weight = weight * factors[codes]
        elif self.class_weight is None and not isinstance(weight, np.ndarray):
            return weight
        totals = np.bincount(codes, np.ones(len(codes)) * weight)
        if not totals.all():
            raise ValueError(
                f"the class {self.classes_[totals.argmin()]} has zero weight; give it some, or "
                "remove its rows"
            )
        return (
            weight * (totals.mean() / totals)[codes] if self.class_weight == "balanced" else weight
        )


def _encode(y: np.ndarray) -> tuple[np.ndarray, Index]:
    if y.dtype.kind == "i" and 0 <= y.min() < y.max() < len(y):
        present = np.bincount(y) > 0  # several times faster than sorting
        codes = y if present.all() else (np.cumsum(present) - 1).take(y)
        return np.flatnonzero(present).astype(y.dtype), codes
    try:
        classes = np.unique(y)
    except TypeError:
        raise ValueError(
            "the labels mix types or hold missing values; make them all text or all numbers"
        ) from None
    if classes.dtype.kind not in "iubU":
        # Whole numbers and booleans are labels even where pandas keeps them as objects.
        check_classification_targets(y.tolist() if y.dtype == object else y)
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes[0]}; at least two classes are needed")
    return classes, np.searchsorted(classes, y)


def votes(pairs: list[tuple[int, int]], margins: Vector, n_classes: int) -> Vector:
    """One-vs-one scores from margins that are positive for each pair's second class.

    The summed margins add less than half a vote, so they only break ties.
    """
    wins, confidence = np.zeros((2, len(margins), n_classes))
    for (first, second), margin in zip(pairs, margins.T, strict=True):
        wins[:, first] += margin <= 0
        wins[:, second] += margin > 0
        confidence[:, first] -= margin
        confidence[:, second] += margin
    return wins + confidence / (3 * (np.abs(confidence) + 1))
