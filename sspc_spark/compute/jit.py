"""The one way in which kernels are compiled."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba


def kernel(function: Callable[..., Any] | None = None, **flags: Any) -> Any:
    """Compile with numba, free of the GIL, and cached on disk where there is somewhere to write.

    Kernels are serial: `threads.thread_map` runs them side by side, which is safe in Spark's
    forked workers. numba judges a cached kernel by its own file alone, so after editing a
    kernel that other files call, run `make clean`.
    """
    if function is None:
        return lambda later: kernel(later, **flags)
    compiled = numba.njit(nogil=True, error_model="numpy", **flags)(function)
    # From a zip, numba's cache never hits, and it fails at the first call if there is no home.
    if Path(function.__code__.co_filename).is_file():
        try:
            compiled.enable_caching()
        except RuntimeError:  # neither the package's folder nor a home can be written
            return compiled
    return compiled
