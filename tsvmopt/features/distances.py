"""Distances between rows, which a search keeps while it tries one kernel width after another."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np
from scipy import sparse

from tsvmopt.features.tiles import FunctionTiles
from tsvmopt.language.subset import Index, Matrix
from tsvmopt.losses import Vector

Metric = Callable[[Matrix, Matrix], Vector]
_MOST_ENTRIES = 1 << 25


class _Table(NamedTuple):
    metric: Metric
    X: Matrix
    Z: Matrix
    values: Vector


class Distances:
    """Tables are kept until they fill a fixed allowance."""

    def __init__(self) -> None:
        self._tables: list[_Table] = []

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = _in_use.set(self)
        try:
            yield
        finally:
            _in_use.reset(token)

    def between(self, metric: Metric, X: Matrix, Z: Matrix) -> Vector | None:
        for each in self._tables:
            if each.metric is metric and _equal(each.X, X) and _equal(each.Z, Z):
                return each.values
        held = sum(each.values.size + each.X.size + each.Z.size for each in self._tables)
        if held + X.shape[0] * Z.shape[0] + X.size + Z.size > _MOST_ENTRIES:
            return None
        self._tables.append(_Table(metric, X, Z, metric(X, Z)))
        return self._tables[-1].values


_in_use: ContextVar[Distances | None] = ContextVar("distances", default=None)


def are_kept() -> bool:
    return _in_use.get() is not None


def kept_tiles(metric: Metric, gamma: float, X: Matrix, Z: Matrix) -> FunctionTiles | None:
    """Those of `exp(-gamma metric(x, z))`, if distances are being kept and there is room."""
    if (kept := _in_use.get()) is None or (table := kept.between(metric, X, Z)) is None:
        return None

    def values(rows: Index, columns: Index) -> Vector:
        K = table.take(rows, axis=0).take(columns, axis=1)
        K *= -gamma
        return np.exp(K, out=K)

    return FunctionTiles(values, np.arange(X.shape[0]), np.arange(Z.shape[0]), threadsafe=True)


def _equal(first: Matrix, second: Matrix) -> bool:
    if first.shape != second.shape or sparse.issparse(first) != sparse.issparse(second):
        return False
    return not (first != second).nnz if sparse.issparse(first) else np.array_equal(first, second)
