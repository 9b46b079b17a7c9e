"""How hot loops are compiled. numba is slow to load, so only modules of loops import this."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from tsvmopt.runtime.interruption import uninterrupted

with uninterrupted():
    from numba import njit
    from numba.core.caching import FunctionCache

Loop = TypeVar("Loop", bound=Callable[..., Any])


def compiled(loop: Loop, **options: Any) -> Loop:
    # Reordering sums lets them vectorise. The rest of fastmath is unsafe with infinite bounds.
    fastmath = {"reassoc", "contract"}
    dispatcher: Any = njit(nogil=True, fastmath=fastmath, error_model="numpy", **options)(loop)
    if dispatcher is not loop:  # as it is under NUMBA_DISABLE_JIT
        # numba imports the rest of itself when it first compiles a loop or loads one.
        dispatcher._compile_for_args = uninterrupted()(dispatcher._compile_for_args)
        with suppress(RuntimeError):  # no folder for the cache is writable
            dispatcher._cache = _OptionalCache(loop)
    return dispatcher


def allocation_free(loop: Loop) -> Loop:
    """`compiled`, for a loop that makes no array, and so needs no reference counts.

    They are atomic, and each slice or call would spend more on them than on a short row.
    """
    return compiled(loop, _nrt=False, forceinline=True)


class _OptionalCache(FunctionCache):
    """With `cache=True`, a damaged file or a full disk fails the call. Here it only costs time."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except Exception:
            self.flush()  # the index is written first, and may point at an older loop's code

    def flush(self) -> None:
        with suppress(OSError):
            super().flush()
