"""The broadcast plan: every executor holds the data, and pieces of work are spread over tasks."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from threading import Event, Thread
from typing import TYPE_CHECKING, Any, TypeVar

from sspc_spark.compute.threads import thread_limit
from sspc_spark.engine.rows import task_cores
from sspc_spark.errors import UserError

if TYPE_CHECKING:
    from pyspark import Accumulator, Broadcast
    from pyspark.sql import SparkSession

Item = TypeVar("Item")
Result = TypeVar("Result")

log = logging.getLogger(__name__)


def _task(work: Callable[[Any, Item], Result], shared: "Broadcast", item: Item) -> Any:
    with thread_limit(task_cores()):
        try:
            return work(shared.value, item)
        except UserError as refusal:  # returned, or Spark would retry it and wrap it in a trace
            return refusal


def _counted(done: "Accumulator", result: Result) -> Result:
    done.add(1)
    return result


@contextmanager
def _reporting(done: "Accumulator", total: int) -> Iterator[None]:
    finished = Event()

    def report() -> None:
        while not finished.wait(1):
            log.info("Searching: %d of %d tasks done", done.value, total)

    Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        finished.set()


class SparkSpread:
    """A `Spread` with one task an item, so that a free core always takes the next."""

    def __init__(self, spark: "SparkSession") -> None:
        self._context = spark.sparkContext
        self._sent: tuple[Any, Broadcast] | None = None

    @property
    def slots(self) -> int:
        cores_a_task = float(self._context.getConf().get("spark.task.cpus") or 1)
        return max(1, int(self._context.defaultParallelism / cores_a_task))

    def __call__(
        self, work: Callable[[Any, Item], Result], shared: Any, items: Sequence[Item]
    ) -> list[Result]:
        if not items:
            return []
        # A search comes back with the same data several times; it is sent once.
        if self._sent is None or self._sent[0] is not shared:
            self.close()
            self._sent = shared, self._context.broadcast(shared)
        done = self._context.accumulator(0)
        tasks = self._context.parallelize(items, len(items))
        with _reporting(done, len(items)):
            working = tasks.map(partial(_task, work, self._sent[1]))
            results = working.map(partial(_counted, done)).collect()
        for result in results:
            if isinstance(result, UserError):
                raise result
        return results

    def close(self) -> None:
        """Free the executors' copies now, and not when Spark's cleaner gets to them."""
        if self._sent is not None:
            self._sent[1].destroy()
            self._sent = None
