"""A regressor predicts the mean of its functions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tsvmopt.language import Block
from tsvmopt.losses import Vector
from tsvmopt.parts import Record
from tsvmopt.templates.degeneracy import CONSTANT_SPREAD, values_in_parts
from tsvmopt.templates.rule import FittedPlanes, Rule, SampleInputs
from tsvmopt.templates.training import Training


@dataclass(frozen=True)
class Mean(Rule):
    """Each output has as many planes, which stand together."""

    kind, tasks = "mean", ("regressor", "twin_regressor")

    n_outputs: int

    @classmethod
    def notation(cls, setting: Any) -> str:
        return "given by"

    @classmethod
    def formula(cls, setting: Any, uses_rkhs: bool) -> str:
        return "mean(f(x))"

    @classmethod
    def find_degenerate(cls, planes: Vector, training: Training) -> np.ndarray:
        """Only the mean predicts, so one constant bound is no fault."""
        outputs = training.arrangement.outputs(training.rows)
        means = planes.reshape(len(outputs), -1, planes.shape[1]).mean(axis=1)
        constant = [_misses_all_spread(*each) for each in zip(means, outputs, strict=True)]
        return np.repeat(constant, len(planes) // len(outputs))

    @classmethod
    def fit(cls, fitted: FittedPlanes) -> Self:
        return cls(fitted.training.arrangement.n_outputs)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(record["outputs"])

    def predict(self, values: Vector, samples: SampleInputs) -> Vector:
        means = values.reshape(len(values), self.n_outputs, -1).mean(axis=2)
        return means if self.n_outputs > 1 else means[:, 0]

    def evidence(self, values: Vector, samples: SampleInputs) -> Vector:
        return values

    def faults(self, planes: Vector, degenerate: np.ndarray, training: Training) -> list[str]:
        outputs = np.flatnonzero(degenerate.reshape(self.n_outputs, -1)[:, 0])
        which = f" of output {outputs[0]}" if outputs.size and self.n_outputs > 1 else ""
        return [f"it predicts one value{which} for every training row"] if outputs.size else []


def _misses_all_spread(function: Vector, rows: Block) -> bool:
    """Whether the function is constant although the target is not."""
    assert rows.target is not None
    negligible = CONSTANT_SPREAD * np.ptp(rows.target)
    low, high = np.inf, -np.inf
    without_intercept = np.append(function[:-1], 0.0)[None]
    for _, values in values_in_parts(without_intercept, rows.features):
        low, high = min(low, values.min()), max(high, values.max())
        if high - low >= negligible:
            return False
    return True
