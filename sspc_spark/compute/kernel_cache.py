"""Where compiled kernels are kept: under a digest of their source, wherever that source lies.

numba's own cache goes by a file's path, which for a `--py-files` zip is new in every application,
and by that one file's text, so that it would keep a kernel whose callee has since changed.
"""

import hashlib
import os
import re
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

from numba.core.caching import CompileResultCacheImpl, FunctionCache, _CacheLocator

_IMPORT = re.compile(r"^from (sspc_spark[\w.]*) import (\([^)]*\)|.*)", re.M)


@cache
def cache_root() -> Path | None:
    """The first place that can be written."""
    for place in _places():
        with suppress(OSError):
            place.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=place).close()
            return place
    return None


def _places() -> Iterator[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen, "sspc-kernels")
    yield Path(__file__).parent.parent / "__pycache__" / "sspc-kernels"  # fails inside a zip
    with suppress(RuntimeError):  # a user without a home
        yield Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "sspc-kernels")
    with suppress(OSError):
        private = Path(tempfile.gettempdir(), f"sspc-kernels-{os.getuid()}")
        private.mkdir(mode=0o700, exist_ok=True)
        found = private.lstat()
        # What is loaded from here is run, so nobody else may have been able to write it.
        if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o22:
            yield private


@cache
def _imported(source: bytes) -> list[str]:
    """The names in this package that a file imports at its top, some of which are modules."""
    names = []
    for module, members in _IMPORT.findall(source.decode()):
        names += [module, *(f"{module}.{member}" for member in re.findall(r"\w+", members))]
    return names


def _source_digest(name: str) -> str:
    """Of a module, and of all that it imports from this package, directly or not."""
    sources: dict[str, bytes] = {}
    pending = [name]
    while pending:
        module: Any = sys.modules[pending.pop()]
        if module.__name__ not in sources:
            source = sources[module.__name__] = module.__loader__.get_data(module.__file__)
            pending += [each for each in _imported(source) if each in sys.modules]
    return hashlib.sha256(b"\0".join(sources.values())).hexdigest()[:20]


class _Locator(_CacheLocator):
    def __init__(self, function: Callable[..., Any], root: Path) -> None:
        self._py_file = function.__code__.co_filename  # numba names it in its warnings
        self._line = function.__code__.co_firstlineno
        self._digest = _source_digest(function.__module__)
        self._folder = root / f"{function.__module__}-{self._digest}"

    @classmethod
    def from_function(cls, py_func: Callable[..., Any], py_file: str) -> Self | None:
        root = cache_root()
        try:
            return cls(py_func, root) if root else None
        except (AttributeError, KeyError, OSError):  # typed at a prompt
            return None

    def get_cache_path(self) -> str:
        return str(self._folder)

    def get_source_stamp(self) -> str:
        return self._digest

    def get_disambiguator(self) -> str:
        return str(self._line)


class _Implementation(CompileResultCacheImpl):
    _locator_classes = [_Locator]  # noqa: RUF012


class KernelCache(FunctionCache):
    _impl_class = _Implementation

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk costs the next run a compilation, not this its result
            super().save_overload(sig, data)
