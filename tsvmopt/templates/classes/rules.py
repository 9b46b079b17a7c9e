"""How planes choose a class: each contest gets a margin, and the margins give the class scores."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from scipy import sparse

from tsvmopt.losses import Vector
from tsvmopt.parts import Record, numbers
from tsvmopt.templates.classes.labels import NO_PLANE, Classes
from tsvmopt.templates.degeneracy import flatten_constant
from tsvmopt.templates.plane_scores import (
    LOWEST_SCORE,
    GivenScores,
    PlaneScores,
    as_data,
    formula_of,
)
from tsvmopt.templates.rule import FittedPlanes, Rule, SampleInputs
from tsvmopt.templates.training import Training

LEAST_MARGIN = 1e-150  # wins a pair's vote, and adds nothing to the summed margins
_TIE = 1e-10


@dataclass(frozen=True, eq=False)
class ClassRule(Rule):
    tasks = ("classifier",)

    classes: Classes
    abstaining: np.ndarray
    """The planes that lose to any other: the degenerate ones, except in files of format 1."""

    def margins(self, values: Vector, samples: SampleInputs) -> Vector:
        """A column for each contest."""
        raise NotImplementedError

    def class_scores(self, values: Vector, samples: SampleInputs) -> Vector:
        """A column for each class, or just the margin of the only two."""
        margins, classes, sizes = self.margins(values, samples), self.classes, self.classes.sizes
        if not classes.in_pairs:
            scores = np.full((len(values), len(sizes)), 2 * LOWEST_SCORE)
            scores[:, [second for _, second in classes.contests]] = margins
            return scores
        if np.count_nonzero(margins) < margins.size:
            first, second = np.transpose(classes.contests)
            margins[(margins == 0) & (sizes[second] > sizes[first])] = LEAST_MARGIN
        if len(sizes) == 2:
            return margins[:, 0]
        return np.where(sizes > 0, _votes(margins, classes.contests, len(sizes)), -1.0)

    def scores(self, values: Vector, samples: SampleInputs) -> Vector:
        """Every tie is broken, by the least amount, for the larger class and then the first."""
        scores, sizes = self.class_scores(values, samples), self.classes.sizes
        if scores.ndim == 1:
            return scores
        by_size = np.argsort(-sizes, kind="stable")
        winners = by_size[scores[:, by_size].argmax(axis=1)]
        tied = np.flatnonzero(winners != scores.argmax(axis=1))
        scores[tied, winners[tied]] = np.nextafter(scores[tied, winners[tied]], np.inf)
        return scores[:, 1] - scores[:, 0] if len(sizes) == 2 else scores

    def predict(self, values: Vector, samples: SampleInputs) -> np.ndarray:
        scores = self.scores(values, samples)
        return (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)

    def on_evidence(self, degenerate: np.ndarray) -> Self:
        return replace(self, abstaining=degenerate)

    def record(self) -> Record:
        return {"abstaining": self.abstaining}

    @classmethod
    def fit(cls, fitted: FittedPlanes) -> Self:
        return cls(fitted.training.arrangement, fitted.degenerate.copy())

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(*read_classes(record))


def read_classes(record: Record) -> tuple[Classes, np.ndarray]:
    classes = Classes.from_record(record)
    return classes, numbers(record, "abstaining", len(classes.planes), kinds="b")


def tie_break(evidence: Vector) -> Vector:
    """An increasing function of the evidence, which is never worth half a vote."""
    return evidence / (3 * (np.abs(evidence) + 1))


def _votes(margins: Vector, pairs: tuple[tuple[int, int], ...], n_classes: int) -> Vector:
    sides, times_first = _sides(pairs, n_classes)
    wins, confidence = times_first + (sides @ (margins.T > 0)).T, (sides @ margins.T).T
    return wins + tie_break(confidence)


@lru_cache(maxsize=8)
def _sides(pairs: tuple[tuple[int, int], ...], n_classes: int) -> tuple[sparse.csr_array, Any]:
    """Classes by pairs, -1 for a pair's first class and +1 for its second; and each class's -1s."""
    first, second = np.transpose(pairs)
    identity = sparse.eye_array(n_classes, format="csr")
    return (identity[second] - identity[first]).T.tocsr(), np.bincount(first, minlength=n_classes)


@dataclass(frozen=True, eq=False)
class BestPlane(ClassRule):
    """Each plane scores a row, and the greatest score wins.

    Where a pair has one plane, `-f` stands for its first class.
    """

    kind, takes_formulas, takes_sparse_planes = "best_plane", True, True

    plane_scores: PlaneScores

    @classmethod
    def notation(cls, setting: Any) -> str:
        words = {"nearest": "is nearest", "distance": "is nearest", "farthest": "is farthest"}
        return f"the class whose plane {words.get(as_data(setting), 'scores best')}"

    @classmethod
    def formula(cls, setting: Any, uses_rkhs: bool) -> str:
        return f"argmax({formula_of(setting, uses_rkhs).text})"

    @classmethod
    def fit(cls, fitted: FittedPlanes) -> Self:
        classes, scores = fitted.training.arrangement, PlaneScores.fit(fitted)
        if classes.is_boundary:
            n_values = len(fitted.planes) * fitted.training.features.n_views
            probe = np.full((1, n_values), 0.7), SampleInputs.of(fitted.training, slice(1))
            if not fitted.degenerate.all() and np.array_equal(
                scores(*probe), scores(*probe, mirrored=True)
            ):
                raise ValueError(
                    f"the rule {scores.formula} scores f and -f alike, so it cannot choose between "
                    "two classes that share one plane; use rule='sign' or a formula with a sign"
                )
        return cls(classes, fitted.degenerate.copy(), scores)

    def margins(self, values: Vector, samples: SampleInputs) -> Vector:
        scores, sides = self.plane_scores(values, samples), self.classes.contest_planes
        scores[:, self.abstaining] = LOWEST_SCORE
        second = scores[:, sides[1]]
        if NO_PLANE not in sides[0]:
            first = scores[:, sides[0]]
        elif self.classes.in_pairs:
            mirrored = self.plane_scores(values, samples, mirrored=True)
            first = np.where(self.abstaining, LOWEST_SCORE, mirrored)[:, sides[1]]
        else:
            best = second.max(axis=1, keepdims=True)
            return np.where(_ties(second, best), best, second)
        margins = second - first
        margins[_ties(np.minimum(first, second), np.maximum(first, second))] = 0.0
        if self.abstaining.any():
            unopposed = (self.abstaining[sides] & (sides != NO_PLANE)).any(axis=0)
            margins[:, unopposed] = LEAST_MARGIN * np.sign(margins[:, unopposed])
        return margins

    def evidence(self, values: Vector, samples: SampleInputs) -> Vector | None:
        mirrors = self.classes.in_pairs and NO_PLANE in self.classes.contest_planes[0]
        return None if mirrors else self.plane_scores(values, samples)

    def on_evidence(self, degenerate: np.ndarray) -> Self:
        return replace(self, abstaining=degenerate, plane_scores=GivenScores("f(x)", {}))

    def record(self) -> Record:
        return super().record() | self.plane_scores.record()

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(*read_classes(record), PlaneScores.from_record(record))


def _ties(scores: Vector, best: Vector) -> np.ndarray:
    """Scores that differ only by rounding are tied, as for a row on two planes' margins."""
    return scores >= best - _TIE * np.abs(best)


class Sign(ClassRule):
    """A contest's margin is the sum of its planes."""

    kind, takes_sparse_planes = "sign", True

    @classmethod
    def notation(cls, setting: Any) -> str:
        return "the second class where this is positive, and else the first"

    @classmethod
    def formula(cls, setting: Any, uses_rkhs: bool) -> str:
        return "sign(sum(f(x)))"

    @classmethod
    def find_degenerate(cls, planes: Vector, training: Training) -> np.ndarray:
        """Test each contest's sum for constancy, since only the sum predicts."""
        first, second = training.arrangement.contest_planes
        if NO_PLANE in first:
            return super().find_degenerate(planes, training)
        sums = planes[first] + planes[second]
        constant = flatten_constant(sums, training.rows.features)
        planes[second[constant]] = (sums - planes[first])[constant]
        return np.isin(np.arange(len(planes)), [first[constant], second[constant]])

    def deciding_planes(self, planes: Vector) -> Vector:
        first, second = self.classes.contest_planes
        return planes[second] if NO_PLANE in first else planes[first] + planes[second]

    def evidence(self, values: Vector, samples: SampleInputs) -> Vector | None:
        return values

    def margins(self, values: Vector, samples: SampleInputs) -> Vector:
        abstaining = self.abstaining[self.classes.contest_planes[1]]
        sums = values * samples.features.n_views  # a plane's value is the mean of its views
        return np.where(abstaining, 0.0 if self.classes.in_pairs else LOWEST_SCORE, sums)
