"""How hot loops are compiled. numba is slow to load, so only modules of loops import this."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit

Loop = TypeVar("Loop", bound=Callable[..., Any])

# Reordering sums lets them vectorise. The rest of fastmath is unsafe with infinite bounds.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
}


def compiled(loop: Loop) -> Loop:
    try:
        return njit(cache=True, **_OPTIONS)(loop)
    except RuntimeError:  # no folder for the cache is writable
        return njit(**_OPTIONS)(loop)
