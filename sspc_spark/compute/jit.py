"""The one way in which kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba

from sspc_spark.compute.kernel_cache import KernelCache, cache_root


def kernel(function: Callable[..., Any] | None = None, **flags: Any) -> Any:
    """Compile with numba, free of the GIL, and cached on disk where there is somewhere to write.

    Kernels are serial: `threads.thread_map` runs them side by side, which is safe in Spark's
    forked workers.
    """
    if function is None:
        return lambda later: kernel(later, **flags)
    compiled = numba.njit(nogil=True, error_model="numpy", **flags)(function)
    if root := cache_root():
        with suppress(AttributeError, OSError):  # typed at a prompt, so there is no source file
            compiled._cache = KernelCache(function, root)
    return compiled
