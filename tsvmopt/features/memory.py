"""Refuse a dense matrix that cannot fit, before any of it is computed."""

from contextlib import suppress
from pathlib import Path

import psutil

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_ALWAYS_FITS = 1 << 27


def memory_limit() -> int:
    """The bytes that this process can still hope for."""
    process, limits = psutil.Process(), [psutil.virtual_memory().available]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()) - process.memory_info().rss)
    if hasattr(process, "rlimit") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) >= 0:
        limits.append(cap - process.memory_info().vms)
    return min(limits)


def check_kernel_fits(n_rows: int, n_basis: int) -> None:
    """A fit holds the kernel matrix, the Hessian with its factor, and the whitened rows."""
    needed = 8 * n_basis * (3 * n_rows + 2 * n_basis if n_rows < 100 * n_basis else 2 * n_rows)
    if needed > _ALWAYS_FITS and needed > (limit := memory_limit()):
        fewer = max(1, min(1000, n_basis // 2, limit // (40 * n_rows)))
        raise KernelTooLarge(
            f"a kernel matrix of {n_rows:,} x {n_basis:,} needs about {needed / 1e9:.1f} GB to "
            f"fit, and {limit / 1e9:.1f} GB of memory are free; set landmarks={fewer}"
        )


class KernelTooLarge(MemoryError, ValueError):
    """The way out is fewer landmarks."""
