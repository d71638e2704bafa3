"""Running independent pieces of work side by side, within a limit on threads."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any, Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


@cache
def usable_cores() -> int:
    from joblib import cpu_count  # knows about affinity masks and container quotas

    return cpu_count()


def thread_count() -> int:
    """How many threads the caller may use."""
    return _limit.get() or usable_cores()


@contextmanager
def thread_limit(threads: int) -> Iterator[None]:
    token = _limit.set(threads)
    try:
        yield
    finally:
        _limit.reset(token)


def thread_map(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`work` on each item, results in order. Work that maps in its turn stays on its thread."""
    pending = list(items)
    threads = min(thread_count(), len(pending))
    if threads <= 1:
        return [work(item) for item in pending]
    pool = ThreadPoolExecutor(threads, initializer=_limit.set, initargs=(1,))
    try:
        return list(pool.map(work, pending))
    finally:
        pool.shutdown(cancel_futures=True)


class Spread(Protocol):
    """Somewhere to run independent work: threads here, or Spark tasks."""

    @property
    def slots(self) -> int:
        """How many items run at once. Results must never depend on it."""

    def __call__(
        self, work: Callable[[Any, Item], Result], shared: Any, items: Sequence[Item]
    ) -> list[Result]:
        """`work(shared, item)` for each item, started and returned in order.

        `work` is a module-level function. `shared` may be large; items should be small.
        """


class ThreadSpread:
    @property
    def slots(self) -> int:
        return thread_count()

    def __call__(
        self, work: Callable[[Any, Item], Result], shared: Any, items: Sequence[Item]
    ) -> list[Result]:
        return thread_map(partial(work, shared), items)
