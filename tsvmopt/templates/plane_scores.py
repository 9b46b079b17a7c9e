"""A score for each plane at each row, by a named formula or a user's own."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from tsvmopt.features import FeatureMap
from tsvmopt.features.kernels import PRECOMPUTED
from tsvmopt.language.kernel_rows import KernelRows
from tsvmopt.language.parameters import PerPlane, is_number
from tsvmopt.language.scores import (
    INTERCEPT,
    NORMS,
    RKHS_SQUARE,
    SELF_KERNEL,
    VALUE,
    ScoreFormula,
    trace_score,
)
from tsvmopt.losses import Vector
from tsvmopt.parts import Record, entry, numbers
from tsvmopt.templates.rule import FittedPlanes, SampleInputs
from tsvmopt.templates.training import Training

NAMED_SCORES = {
    "nearest": "-abs(f(x))",
    "distance": "-abs(f(x)) / norm(f.w)",
    "l1_distance": "-abs(f(x)) / absolute(f.w)",
    "signed_distance": "f(x) / norm(f.w)",
    "farthest": "abs(f(x))",
}
LOWEST_SCORE = -1e150  # finite, so that scores can be subtracted


def as_data(rule: Any) -> Any:
    """A function as the text of its formula, which pickles and saves; any other rule as it is."""
    return trace_score(rule) if callable(rule) and not isinstance(rule, type) else rule


def formula_of(rule: Any, uses_rkhs: bool = False) -> ScoreFormula:
    """`rule` is a name, a function or a formula's text. Names use the norm that is penalised."""
    rule = as_data(rule)
    if rule in NAMED_SCORES and uses_rkhs:
        return ScoreFormula.read(NAMED_SCORES[rule].replace("norm(f.w)", "sqrt(rkhs(f))"))
    return ScoreFormula.read(NAMED_SCORES.get(rule, rule))


@dataclass(frozen=True, eq=False)
class PlaneScores:
    formula: str
    constants: dict[str, Vector]
    """The formula's leaves that do not depend on the row, with an entry for each plane.

    With views or tasks, the entries for the first come first.
    """

    @classmethod
    def fit(cls, fitted: FittedPlanes) -> Self:
        fit = fitted.fit
        formula = formula_of(fit.rule, fit.declaration.trace(fit.params).uses_rkhs)
        if SELF_KERNEL in formula.leaves and fit.features.kernel == PRECOMPUTED:
            raise ValueError(f"the rule needs {SELF_KERNEL}, which kernel='precomputed' lacks")
        leaves = sorted(formula.leaves - {VALUE, SELF_KERNEL})
        return cls(formula.text, {leaf: plane_constant(leaf, fitted).ravel() for leaf in leaves})

    def __call__(self, values: Vector, samples: SampleInputs, mirrored: bool = False) -> Vector:
        """A plane whose score is not finite, as where `w` is zero, has the lowest.

        The scores of a plane's views add. `mirrored` gives the scores of `-f`.
        """
        formula, features = ScoreFormula.read(self.formula), samples.features
        leaves = {
            leaf: features.at_rows(each.reshape(features.n_functions, -1), samples.all_inputs)
            for leaf, each in self.constants.items()
        }
        leaves[VALUE] = values.reshape(len(values), features.n_views, -1)
        if mirrored:
            leaves |= {leaf: -leaves[leaf] for leaf in (VALUE, INTERCEPT) if leaf in leaves}
        if SELF_KERNEL in formula.leaves:
            leaves[SELF_KERNEL] = features.view_norms(samples.all_inputs())[:, :, None]
        scores = formula(leaves)
        with np.errstate(invalid="ignore"):
            scores = scores.sum(axis=1) if features.n_views > 1 else scores[:, 0]
        return np.where(np.isfinite(scores), scores, LOWEST_SCORE)

    def record(self) -> Record:
        return {"score": self.formula, "score_constants": self.constants}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        formula = ScoreFormula.read(entry(record, "score", str))
        given = entry(record, "score_constants", dict)
        size = record["planes"].shape[0] * record.get("functions", 1)
        leaves = sorted(formula.leaves - {VALUE, SELF_KERNEL})
        return cls(formula.text, {leaf: numbers(given, leaf, size) for leaf in leaves})


class GivenScores(PlaneScores):
    """For values that are scores already."""

    def __call__(self, values: Vector, samples: SampleInputs, mirrored: bool = False) -> Vector:
        return values.copy(order="K")


def plane_constant(leaf: str, fitted: FittedPlanes) -> Vector:
    """A norm, the intercept, an extra variable or a parameter, by functions and planes."""
    planes, features = fitted.planes, fitted.training.features
    if leaf in (INTERCEPT, RKHS_SQUARE, *NORMS):
        return features.measured(planes, partial(_measure, leaf, fitted.training))
    solutions, parameter = fitted.solutions, fitted.fit.params.get(leaf)
    if leaf in solutions[0].variables:
        values: list[Any] = [each.variables[leaf] for each in solutions]
    elif isinstance(parameter, PerPlane):
        values = [parameter.values[choice] for choice in fitted.choices]
    else:
        values = [parameter] * len(solutions)
    if not all(np.size(each) == 1 and is_number(np.ravel(each)[0]) for each in values):
        raise ValueError(
            f"the rule uses {leaf}, which must be one number: an extra variable or a parameter of "
            f"{fitted.fit.declaration.name}"
        )
    row = np.repeat(np.ravel(values).astype(float), len(planes) // len(solutions))
    return np.tile(row, (features.n_functions, 1))


def _measure(leaf: str, training: Training, features: FeatureMap, planes: Vector) -> Vector:
    if leaf == INTERCEPT:
        return planes[:, -1].copy()
    if leaf == RKHS_SQUARE and isinstance(rows := training.rows.features, KernelRows):
        rows.data.check_definite()
        return np.maximum(np.einsum("ij,ji->i", planes[:, :-1], rows.data.times(planes.T[:-1])), 0)
    if leaf == RKHS_SQUARE:
        root = training.rkhs_root if features is training.features else features.root()
        return np.square(planes[:, :-1] @ root().T if root else planes[:, :-1]).sum(axis=1)
    loss, part = NORMS[leaf]
    order = 1 if loss == "absolute" else 2
    norms = np.linalg.norm(planes if part == "coef" else planes[:, :-1], order, axis=1)
    return norms**2 if loss == "square" else norms
