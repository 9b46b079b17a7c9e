"""A kernel matrix that is multiplied tile by tile, and stored only if a solver asks for it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, reduce
from operator import iadd
from typing import Any, Protocol

import numpy as np

from tsvmopt.language.subset import Index, Matrix
from tsvmopt.losses import Vector
from tsvmopt.runtime.threads import borrowed_threads, over_rows

_REMEMBERED = 8  # products: a few for each plane of a fit
_ONE_TILE = 1 << 18
_STRIP = 768
_MIRRORED = 32  # vectors; with more, multiplying costs more than the kernel's values


class Tiles(Protocol):
    """The kernel's values between some rows and some columns."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def threadsafe(self) -> bool: ...

    def take(self, rows: Index | slice, columns: Index | slice) -> Tiles: ...

    def in_single_precision(self) -> Tiles:
        """Faster and rougher, or the same where that would lose too many digits."""

    def array(self) -> Vector: ...

    def diagonal(self) -> Vector: ...

    def products(self, W: Matrix, V: Vector | None = None) -> tuple[Vector, Vector]:
        """`K W`, and `K'V` if there is a `V`."""


class KernelMatrix:
    """`K[i, j] = k(x_i, x_j)` on the training rows, symmetric, in memory that is linear in them.

    `single=True` allows single precision, which may serve iterations but never a certificate.
    """

    def __init__(
        self, tiles: Tiles, before_storing: Callable[[], None], check_definite: Callable[[], None]
    ) -> None:
        self.tiles, self.shape = tiles, tiles.shape
        self.before_storing = before_storing
        """Raises `TooLarge` if a fit on the stored matrix would not fit in memory."""
        self.check_definite = check_definite
        """Raises `ValueError` if the kernel is seen to have no RKHS norm."""
        self._products: dict[bytes, Vector] = {}

    @cached_property
    def stored(self) -> Vector:
        self.before_storing()
        return self.block(slice(None), slice(None))

    @property
    def is_stored(self) -> bool:
        return "stored" in vars(self)

    @cached_property
    def diagonal(self) -> Vector:
        return self.tiles.diagonal()

    def block(self, rows: Index | slice, columns: Index | slice, single: bool = False) -> Vector:
        """`K[rows][:, columns]`"""
        return entries((self._single if single else self.tiles).take(rows, columns))

    def times(self, W: Matrix, rows: Index | slice = slice(None), single: bool = False) -> Vector:
        """`K[rows] @ W`, for a vector or a matrix. The rows of `W` that are zero cost nothing."""
        columns = W.reshape(len(W), -1)
        used = np.flatnonzero(columns.any(axis=1))
        tiles = self._single if single else self.tiles
        whole = isinstance(rows, slice) and rows == slice(None)
        if whole and 3 * len(used) > 2 * len(W) > 8 * _STRIP and columns.shape[1] <= _MIRRORED:
            values = _symmetric_product(tiles, columns)
        else:
            which = used if len(used) < len(W) else slice(None)
            values = product(tiles.take(rows, which), columns[which])
        return values if W.ndim > 1 else values[:, 0]

    def exact_products(self, vectors: list[Vector]) -> list[Vector]:
        """`K w` for each, read-only. Those that were not among the last few share one pass."""
        known, keys = dict(self._products), [w.tobytes() for w in vectors]
        if new := {key: w for key, w in zip(keys, vectors, strict=True) if key not in known}:
            W = np.column_stack(list(new.values()))
            values = (self.stored @ W if self.is_stored else self.times(W)).T.copy()
            values.flags.writeable = False
            known |= zip(new, values, strict=True)
            self._products = dict(list(known.items())[-max(_REMEMBERED, len(new)) :])
        return [known[key] for key in keys]

    @cached_property
    def _single(self) -> Tiles:
        return self.tiles.in_single_precision()


def entries(tiles: Tiles) -> Vector:
    """All the values, computed in threads."""
    if 0 < tiles.shape[0] * tiles.shape[1] <= _ONE_TILE:
        return tiles.array().astype(float, copy=False)
    values = np.empty(tiles.shape)
    step = max(256, (1 << 17) // max(tiles.shape[1], 1))

    def fill(part: slice) -> None:
        for start in range(part.start, part.stop, step):
            rows = slice(start, min(start + step, part.stop))
            values[rows] = tiles.take(rows, slice(None)).array()

    if values.size:
        _over_rows(fill, tiles)
    return values


def product(tiles: Tiles, W: Vector) -> Vector:
    """The product with a matrix, computed in threads."""
    values = np.zeros((tiles.shape[0], W.shape[1]))

    def fill(rows: slice) -> None:
        values[rows] = tiles.take(rows, slice(None)).products(W)[0]

    if values.size and W.shape[0]:
        _over_rows(fill, tiles)
    return values


def _symmetric_product(tiles: Tiles, W: Vector) -> Vector:
    """Each value above the diagonal serves below it too."""

    def of_rows(part: slice) -> Vector:
        values = np.zeros(W.shape)
        for start in range(part.start, part.stop, _STRIP):
            stop = min(start + _STRIP, part.stop)
            rows, later = slice(start, stop), slice(stop, None)
            values[rows] += tiles.take(rows, rows).products(W[rows])[0]
            if stop < len(W):
                forward, backward = tiles.take(rows, later).products(W[later], W[rows])
                values[rows] += forward
                values[later] += backward
        return values

    return reduce(iadd, _over_rows(of_rows, tiles))


def _over_rows(task: Callable[[slice], Any], tiles: Tiles) -> list[Any]:
    work = tiles.shape[0] * tiles.shape[1] * tiles.threadsafe
    with borrowed_threads():
        return over_rows(task, tiles.shape[0], work)
