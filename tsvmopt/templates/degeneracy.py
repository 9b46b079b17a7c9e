"""Find planes that are constant on the training rows, and say what may have caused them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from tsvmopt.language.subset import Index, RowSubset, chunks, dense
from tsvmopt.losses import Vector

CONSTANT_SPREAD = 1e-8
_SAMPLE_ROWS = 64
_EXTREME = 1e8


class DegeneratePlaneWarning(UserWarning):
    """An optimal plane is constant on the data, or a model predicts one value for all of it."""


def flatten_constant(planes: Vector, features: RowSubset) -> np.ndarray:
    """Which planes are constant. Their rounding noise is cleared in place."""
    sample = _sample(features)
    values = sample.matrix() @ planes[:, :-1].T + planes[:, -1]
    constant = _within_noise(values, 1.0)
    for index in constant.nonzero()[0]:
        plane = planes[index]
        values = features.dot(plane[:-1], plane[-1]) if plane[:-1].any() else plane[-1:]
        constant[index] = is_constant(values, features)
        if constant[index]:
            plane[:-1], plane[-1] = 0.0, float(f"{values.mean():.7g}")
    return constant


def is_constant(values: Vector, features: RowSubset) -> bool:
    """Whether a plane with these values on the features is constant but for noise."""
    if not _within_noise(values, 1.0):
        return False
    # Noise about the zero plane is small beside the usual margin of 1. A valid plane can be as
    # small on small features: w may shrink with them, and f then shrinks quadratically.
    rows = _sample(features).matrix()
    spread = dense(rows.max(axis=0) - rows.min(axis=0)).max()
    return bool(_within_noise(values, min(1.0, spread or 1.0) ** 2))


def values_in_parts(planes: Vector, features: RowSubset) -> Iterator[tuple[slice, Vector]]:
    """The planes' values on a subsample, which is usually enough, and then on all the rows."""
    width = max(len(planes), 1 if features.sparse else features.shape[1])
    for rows in chain([_sample_rows(features)], chunks(features.shape[0], width, least=256)):
        yield rows, features.take(rows).matrix() @ planes[:, :-1].T + planes[:, -1]


def only_label(parts: Iterable[Index]) -> Any:
    """The label that fills every part, if there is one."""
    only = None
    for labels in parts:
        only = labels[0] if only is None else only
        if (labels != only).any():
            return None
    return only


def extreme_scale(features: RowSubset) -> str | None:
    """The cause and a remedy, if the features are far too large or small for a usual penalty."""
    largest = abs(_sample(features).matrix()).max()
    if not largest or 1 / _EXTREME < largest < _EXTREME:
        return None
    size = "large" if largest > 1 else "small"
    return f"features near {largest:.0e} are too {size} for the penalties; set standardize=True"


def _sample(features: RowSubset) -> RowSubset:
    return features.take(_sample_rows(features))


def _sample_rows(features: RowSubset) -> slice:
    return slice(None, None, 1 + features.shape[0] // _SAMPLE_ROWS)


def _within_noise(values: Vector, unit: float) -> np.ndarray:
    low, high = values.min(axis=0), values.max(axis=0)
    return high - low <= CONSTANT_SPREAD * np.maximum(np.maximum(high, -low), unit)
