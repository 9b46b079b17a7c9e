"""A rule says how the planes' values become a prediction."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from tsvmopt.features import FeatureMap
from tsvmopt.language.subset import Index, Matrix, dense
from tsvmopt.losses import Vector
from tsvmopt.parts import Saved
from tsvmopt.solvers import Solution
from tsvmopt.templates.degeneracy import flatten_constant, only_label, values_in_parts
from tsvmopt.templates.solving import Fit
from tsvmopt.templates.training import Training


class SampleInputs(NamedTuple):
    """The samples behind some values, for the few rules that need more than the values."""

    features: FeatureMap
    inputs: Callable[[Any], Any]
    """Gives those at an index or a slice."""

    @classmethod
    def of(cls, training: Training, part: slice) -> SampleInputs:
        return cls(training.features, lambda chosen: training.rows.source[part][chosen])

    def points(self, chosen: Index) -> Matrix:
        """Standardised, and before any kernel."""
        return self.features.points(self.inputs(chosen))

    def all_inputs(self) -> Any:
        return self.inputs(slice(None))


class FittedPlanes(NamedTuple):
    """What a rule learns from."""

    planes: Vector
    degenerate: np.ndarray
    solutions: Sequence[Solution]
    choices: Sequence[int]
    """Which value of a `per_plane` parameter each solution took."""
    training: Training
    fit: Fit


class Rule(Saved):
    """An instance is fitted, and holds all that prediction reads beside the features and planes."""

    tasks: ClassVar[tuple[str, ...]]
    """Those of the schemes that it serves."""
    takes_formulas: ClassVar[bool] = False
    """Whether it serves a formula that is given as the rule."""
    takes_sparse_planes: ClassVar[bool] = False
    """Whether `deciding_planes` may be given a sparse table."""

    @classmethod
    def notation(cls, setting: Any) -> str:
        """Words that follow "The prediction at a sample x is", for this value of `rule`."""
        return f"given by the rule {cls.__name__}"

    @classmethod
    def formula(cls, setting: Any, uses_rkhs: bool) -> str:
        """What a derivation prints after those words, if anything.

        It is a score's formula, or a comparison of two, in which `argmax`, `sum`, `mean` and
        `count` run over the planes, `following` reads the next plane, and `sign` is allowed.
        """
        return ""

    @classmethod
    def find_degenerate(cls, planes: Vector, training: Training) -> np.ndarray:
        """Which planes are constant on the data. Their rounding noise may be cleared in place."""
        return flatten_constant(planes, training.rows.features)

    @classmethod
    def fit(cls, fitted: FittedPlanes) -> Self:
        return cls()

    def deciding_planes(self, planes: Vector) -> Vector:
        """The planes whose values `predict` is given."""
        return planes

    def planes_on(self, features: FeatureMap, planes: Matrix) -> Matrix:
        """The deciding planes; for a formula, which scores each view, those of every view."""
        planes = self.deciding_planes(planes if self.takes_sparse_planes else dense(planes))
        return features.view_planes(planes) if self.takes_formulas else planes

    def predict(self, values: Vector, samples: SampleInputs) -> np.ndarray:
        """`values` has a row for each sample. Classes and clusters are given by position."""
        raise NotImplementedError

    def evidence(self, values: Vector, samples: SampleInputs) -> Vector | None:
        """All that prediction takes from the planes, if each column comes from one problem alone.

        A search can then mix the columns of several fits, and give them to `on_evidence`.
        """
        return None

    def on_evidence(self, degenerate: np.ndarray) -> Self:
        """The rule that takes `evidence` in place of values, with these planes degenerate."""
        return self

    def faults(self, planes: Vector, degenerate: np.ndarray, training: Training) -> list[str]:
        """The ways in which the fitted model fails to tell its training rows apart."""
        faults, arrangement = [], training.arrangement
        if (constant := degenerate.nonzero()[0]).size:
            others = f" and {len(constant) - 1} more are" if len(constant) > 1 else " is"
            faults.append(f"{arrangement.plane_names()[constant[0]]}{others} constant on the data")
        parts = values_in_parts(self.planes_on(training.features, planes), training.rows.features)
        only = only_label(
            self.predict(values, SampleInputs.of(training, part)) for part, values in parts
        )
        if only is not None and (fault := arrangement.constant_prediction(only)):
            faults.append(fault)
        return faults
