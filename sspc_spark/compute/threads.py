"""Running independent pieces of work side by side, within limits on threads and time."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any, Protocol, TypeVar

from sspc_spark.errors import BudgetError

Item = TypeVar("Item")
Result = TypeVar("Result")

_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)
# When the time is up, and how many seconds were allowed.
_deadline: ContextVar[tuple[float, float]] = ContextVar("deadline", default=(math.inf, math.inf))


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


@contextmanager
def time_allowed(seconds: float) -> Iterator[None]:
    """After `seconds`, `check_time` raises, and so `thread_map` starts no further item."""
    token = _deadline.set((time.monotonic() + seconds, seconds))
    try:
        yield
    finally:
        _deadline.reset(token)


def check_time() -> None:
    end, seconds = _deadline.get()
    if time.monotonic() > end:
        raise out_of_time(seconds)


def out_of_time(seconds: float) -> BudgetError:
    return BudgetError(
        f"the search did not finish in its --time-budget of {seconds:g}s, and no run was "
        f"stored; try --time-budget {4 * seconds:g}s, more executors, or fewer --columns"
    )


def thread_map(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`work` on each item, results in order. Work that maps in its turn stays on its thread."""
    pending, deadline = list(items), _deadline.get()

    def in_time(item: Item) -> Result:
        check_time()
        return work(item)

    def start_thread() -> None:
        _limit.set(1)
        _deadline.set(deadline)

    threads = min(thread_count(), len(pending))
    if threads <= 1:
        return [in_time(item) for item in pending]
    pool = ThreadPoolExecutor(threads, initializer=start_thread)
    try:
        return list(pool.map(in_time, pending))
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
