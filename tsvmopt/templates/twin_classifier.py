"""`@tv.classifier`: a plane for each class, near its own rows and away from the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import combinations
from typing import Any, ClassVar

import numpy as np

from tsvmopt.losses import Vector
from tsvmopt.modeling import Problem, Role
from tsvmopt.modeling.ratio import Ratio
from tsvmopt.solvers import Solution
from tsvmopt.templates.estimator import Training
from tsvmopt.templates.factory import declare
from tsvmopt.templates.labels import DeclaredClassifier, votes

RULES = {
    "nearest": "the smallest |f(x)|",
    "distance": "the smallest |f(x)| / |w|",
    "l1_distance": "the smallest |f(x)| / |w|_1",
    "signed_distance": "the largest f(x) / |w|",
}
_TIE = 1e-10
_INFINITELY_FAR = 1e150  # finite, so that scores can be subtracted


class TwinClassifier(DeclaredClassifier):
    roles = (Role.PLANE, Role.ROWS, Role.ROWS)
    common: ClassVar[dict[str, Any]] = {**DeclaredClassifier.common, "rule": "nearest"}

    def decision_function(self, X: Any) -> Vector:
        values = self.plane_values(X)
        scores = values if self.rule_ == "signed_distance" else -np.abs(values)
        norms = self.plane_norms_
        scores = np.where(norms > 0, scores / np.where(norms > 0, norms, 1.0), -_INFINITELY_FAR)
        if self.one_vs_one_:
            pairs = _level_ties(scores.reshape(len(scores), -1, 2))
            return votes(self._pairs(), pairs[..., 1] - pairs[..., 0], len(self.classes_))
        scores = _level_ties(scores)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # Class weights only scale a ratio, so they cannot favour a class as scikit-learn expects.
        tags.classifier_tags.poor_score = isinstance(self.declaration.trace().objective, Ratio)
        return tags

    def _check_params(self) -> None:
        if self.rule not in RULES:
            raise ValueError(f"unknown rule {self.rule!r}; choose from {', '.join(RULES)}")
        super()._check_params()

    def _pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(len(self.classes_)), 2))

    def _contests(self) -> list[tuple[int, int | None]]:
        """Each plane's own class, and the class that it faces; `None` for all the others."""
        if self.one_vs_one_ or len(self.classes_) == 2:
            return [each for pair in self._pairs() for each in (pair, pair[::-1])]
        return [(own, None) for own in range(len(self.classes_))]

    def _problems(self, training: Training) -> Iterator[Problem]:
        rows, n_classes = training.rows, len(self.classes_)
        members = [rows.take(np.flatnonzero(rows.target == code)) for code in range(n_classes)]
        for own, other in self._contests():
            if other is None:
                others = members[:own] + members[own + 1 :]
                rest = rows.take(np.flatnonzero(rows.target != own), parts=others)
            else:
                rest = members[other]
            yield self._bind(training, [members[own], rest], own, n_classes)

    def _plane_names(self) -> list[str]:
        against = [f" against {label}" if self.one_vs_one_ else "" for label in self.classes_]
        return [
            f"the plane of class {self.classes_[own]}{against[other or 0]}"
            for own, other in self._contests()
        ]

    def _adopt(self, solutions: list[Solution], training: Training) -> None:
        super()._adopt(solutions, training)
        self.rule_, w = self.rule, self.planes_[:, :-1]
        if self.rule == "nearest":
            self.plane_norms_ = np.ones(len(w))
            return
        if training.rkhs_root and self.declaration.trace(self._declared_params()).uses_rkhs:
            w = w if self.rule == "l1_distance" else w @ training.rkhs_root().T
        self.plane_norms_ = np.linalg.norm(w, 1 if self.rule == "l1_distance" else 2, axis=1)


def _level_ties(scores: Vector) -> Vector:
    """A row on the margins of two planes is a true tie, which rounding must not decide."""
    best = scores.max(axis=-1, keepdims=True)
    return np.where(scores >= best - _TIE * np.abs(best), best, scores)


def classifier(function: Callable[..., Any] | None = None, /, **defaults: Any) -> Any:
    """Turn `(f, own, rest, *, parameters)`, the objective of one class's plane, into an estimator.

    Keywords change the defaults of the common parameters: `@tv.classifier(rule="distance")`.
    """
    return declare(TwinClassifier, function, **defaults)
