"""Refuse a kernel matrix that cannot fit, before any of it is computed."""

from tsvmopt.modeling import memory


def check_kernel_fits(n_rows: int, n_basis: int) -> None:
    """A fit holds the kernel matrix, the Hessian with its factor, and the whitened rows."""
    needed = 8 * n_basis * (3 * n_rows + 2 * n_basis if n_rows < 100 * n_basis else 2 * n_rows)
    if shortage := memory.shortage(needed):
        fewer = max(1, min(1000, n_basis // 2, memory.memory_limit() // (40 * n_rows)))
        raise KernelTooLarge(
            f"a kernel matrix of {n_rows:,} x {n_basis:,} {shortage}; set landmarks={fewer}"
        )


class KernelTooLarge(MemoryError, ValueError):
    """The way out is fewer landmarks."""
