"""Classifiers that solve one problem for two classes, and predict by a sign."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from tsvmopt.losses import Vector
from tsvmopt.modeling import Block, Problem, Role
from tsvmopt.modeling.subset import Index, RowSubset
from tsvmopt.templates.estimator import Training
from tsvmopt.templates.factory import declare
from tsvmopt.templates.labels import DeclaredClassifier, votes


class SignClassifier(DeclaredClassifier):
    """One problem for each contest, whose planes sum to a margin for its positive class."""

    def decision_function(self, X: Any) -> Vector:
        check_is_fitted(self)
        sums = self.planes_.reshape(len(self._contests()), -1, self.planes_.shape[1]).sum(axis=1)
        margins = self.features_.values(self._validate_rows(X), sums)
        if self.one_vs_one_:
            return votes(self._pairs(), margins, len(self.classes_))
        return margins[:, 0] if len(self.classes_) == 2 else margins

    @property
    def selected_features_(self) -> Index:
        """The positions of the features that a linear model reads, in any plane."""
        return np.flatnonzero(self.coef_.any(axis=0))

    def _blocks(self, rows: Block, positive: int) -> list[Block]:
        """The declaration's row blocks, from the rows of one contest."""
        raise NotImplementedError

    def _pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(len(self.classes_)), 2))

    def _contests(self) -> list[tuple[int | None, int]]:
        """Each problem's negative class, or `None` for all the others, and its positive class."""
        if self.one_vs_one_ or len(self.classes_) == 2:
            return [*self._pairs()]
        return [(None, positive) for positive in range(len(self.classes_))]

    def _contest_names(self) -> list[str]:
        return [
            f"class {self.classes_[positive]} against "
            f"{'the rest' if negative is None else self.classes_[negative]}"
            for negative, positive in self._contests()
        ]

    def _problems(self, training: Training) -> Iterator[Problem]:
        contests = self._contests()
        for index, (negative, positive) in enumerate(contests):
            rows = training.rows
            if self.one_vs_one_:
                rows = rows.take(
                    np.flatnonzero((rows.target == negative) | (rows.target == positive))
                )
            yield self._bind(training, self._blocks(rows, positive), index, len(contests))


class MarginClassifier(SignClassifier):
    roles = (Role.PLANE, Role.ROWS, Role.TARGET)

    def _blocks(self, rows: Block, positive: int) -> list[Block]:
        return [replace(rows, target=np.where(rows.target == positive, 1.0, -1.0))]

    def _plane_names(self) -> list[str]:
        return [f"the plane of {contest}" for contest in self._contest_names()]


class JointClassifier(SignClassifier):
    roles = (Role.PLANE, Role.PLANE, Role.ROWS, Role.ROWS)

    def _blocks(self, rows: Block, positive: int) -> list[Block]:
        is_positive = rows.target == positive
        return [rows.take(np.flatnonzero(~is_positive)), rows.take(np.flatnonzero(is_positive))]

    def _plane_names(self) -> list[str]:
        return [
            f"the {side} plane of {contest}"
            for contest in self._contest_names()
            for side in ("negative", "positive")
        ]

    def _find_degenerate(self, planes: Vector, features: RowSubset) -> np.ndarray:
        """Only a pair's sum decides, so one constant plane is no fault and two that cancel are."""
        negative, positive = planes[::2], planes[1::2]
        sums = negative + positive
        constant = super()._find_degenerate(sums, features)
        positive[constant] = (sums - negative)[constant]
        return constant.repeat(2)


def margin_classifier(function: Callable[..., Any] | None = None, /, **defaults: Any) -> Any:
    """Turn `(f, rows, y, *, parameters)` into an estimator that predicts `sign(f)`.

    `y` is +1 for `classes_[1]` and -1 for `classes_[0]`.
    """
    return declare(MarginClassifier, function, **defaults)


def joint_classifier(function: Callable[..., Any] | None = None, /, **defaults: Any) -> Any:
    """Turn `(f_neg, f_pos, neg, pos, *, parameters)`, two planes in one problem, into an estimator.

    `pos` is the rows of `classes_[1]`, which is predicted where `f_neg + f_pos` is positive.
    """
    return declare(JointClassifier, function, **defaults)
