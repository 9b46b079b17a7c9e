"""Products with `2 ** (rows @ columns')`, whose tiles never leave the cache."""

from math import factorial, log

import numpy as np

from tsvmopt.losses import Vector
from tsvmopt.runtime.jit import compiled

_FEW = 4  # vectors, beyond which the BLAS multiplies a tile faster
_TILE, _TILE_FOR_BLAS = (64, 256), (256, 512)
# Taylor's series of 2^r, to the rounding of each precision where |r| is at most a half.
_DOUBLE = tuple(log(2) ** k / factorial(k) for k in range(12, -1, -1))
_SINGLE = tuple(map(np.float32, _DOUBLE[-7:]))


@compiled
def _exp2(values: Vector) -> None:
    """In place, and vectorised as the C library's is not. Results stay clear of subnormals."""
    if values.itemsize == 4:
        for j in range(len(values)):
            x = max(np.float32(values[j]), np.float32(-80))
            whole, p = np.rint(x), _SINGLE[0]
            for k in range(1, len(_SINGLE)):
                p = p * (x - whole) + _SINGLE[k]
            bits = np.float32(p).view(np.int32) + (np.int32(whole) << 23)
            values[j] = np.int32(bits).view(np.float32)
    else:
        for j in range(len(values)):
            y = max(np.float64(values[j]), -900.0)
            power, q = np.rint(y), _DOUBLE[0]
            for k in range(1, len(_DOUBLE)):
                q = q * (y - power) + _DOUBLE[k]
            long_bits = np.float64(q).view(np.int64) + (np.int64(np.int32(power)) << 52)
            values[j] = np.int64(long_bits).view(np.float64)


@compiled
def _add(target: Vector, values: Vector) -> None:
    """`+=` on a slice takes seconds to compile."""
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            target[i, j] += values[i, j]


@compiled
def products(rows: Vector, columns: Vector, W: Vector, V: Vector) -> tuple[Vector, Vector]:
    """`K W` and `K'V`, from one evaluation of `K`. `V` may have no rows."""
    count = W.shape[1]
    forward, backward = np.zeros((len(rows), count)), np.zeros((len(W) if len(V) else 0, count))
    tile_height, tile_width = _TILE_FOR_BLAS if count > _FEW else _TILE
    buffer = np.empty(tile_height * tile_width, rows.dtype)
    for left in range(0, len(columns), tile_width):
        strip, part = columns[left : left + tile_width].T.copy(), W[left : left + tile_width]
        width, across = len(part), part.T.copy()
        back = np.zeros((count, width), rows.dtype)
        for top in range(0, len(rows), tile_height):
            height = min(tile_height, len(rows) - top)
            tile = buffer[: height * width].reshape(height, width)
            np.dot(rows[top : top + height], strip, tile)
            _exp2(buffer[: height * width])
            if count > _FEW:
                _add(forward[top : top + height], tile @ part)
                if len(V):
                    _add(back, V[top : top + height].T @ tile)
                continue
            for k in range(count):
                for i in range(height):
                    total = rows.dtype.type(0)
                    for j in range(width):
                        total += tile[i, j] * across[k, j]
                    forward[top + i, k] += total
                for i in range(height if len(V) else 0):
                    factor = V[top + i, k]
                    for j in range(width):
                        back[k, j] += factor * tile[i, j]
        if len(V):
            _add(backward[left : left + width], back.T)
    return forward, backward
