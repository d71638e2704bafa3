"""Compiled kernels on disk: one file each, named by a digest of all that the code depends on.

numba's own cache goes by a file's path, which for a `--py-files` zip is new in every application.
It also keeps a kernel whose callee has changed, and its unlocked index can pair a signature with
another's code.
"""

import hashlib
import os
import pickle
import re
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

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
def _source_digest(name: str) -> bytes:
    """Of a module, and of all that it imports from this package at its top, directly or not."""
    sources: dict[str, bytes] = {}
    pending = [name]
    while pending:
        module: Any = sys.modules.get(pending.pop())
        if module and module.__name__ not in sources:
            source = sources[module.__name__] = module.__loader__.get_data(module.__file__)
            for package, members in _IMPORT.findall(source.decode()):
                pending += [package, *(f"{package}.{m}" for m in re.findall(r"\w+", members))]
    return hashlib.sha256(b"\0".join(sources.values())).digest()


class KernelCache:
    """The two calls that numba's dispatcher makes of a cache. Any fault is a miss."""

    def __init__(self, function: Callable[..., Any], root: Path) -> None:
        self.cache_path = root
        self._function = function
        self._source = _source_digest(function.__module__)

    def _file(self, signature: Any, codegen: Any) -> Path:
        function = self._function
        place = function.__module__, function.__qualname__, function.__code__.co_firstlineno
        versions = sys.version, numba.__version__, np.__version__
        key = repr((place, str(signature), codegen.magic_tuple(), versions)).encode()
        captured = dumps([cell.cell_contents for cell in function.__closure__ or ()])
        digest = hashlib.sha256(self._source + key + captured).hexdigest()[:32]
        return self.cache_path / f"{function.__name__}-{digest}.kernel"

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        context.refresh()
        with suppress(OSError):
            stored = self._file(signature, context.codegen()).read_bytes()
            checksum, content = stored[:32], stored[32:]
            if hashlib.sha256(content).digest() == checksum:
                stored_signature, parts = pickle.loads(content)
                if stored_signature == signature:  # two types may print alike
                    return CompileResult._rebuild(context, *parts)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.lifted or compiled.library.has_dynamic_globals:  # holds this process's pointers
            return
        content = dumps((signature, compiled._reduce()))
        with suppress(OSError):  # a full disk costs the next run a compilation, not this its result
            file = self._file(signature, compiled.codegen)
            file.write_bytes(hashlib.sha256(content).digest() + content)
