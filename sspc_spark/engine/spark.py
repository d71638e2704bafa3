"""The engine on Spark, through the DataFrame API that every version and Spark Connect offer."""

import pickle
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from threading import TIMEOUT_MAX, Event, Thread
from typing import TYPE_CHECKING, Any, Generic, TypeVar
from uuid import uuid4

from sspc_spark.compute.threads import out_of_time, thread_limit, time_allowed
from sspc_spark.engine.file_systems import ArrowFiles, FileSystem
from sspc_spark.engine.interface import Shared
from sspc_spark.errors import UserError

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

Item = TypeVar("Item")
Result = TypeVar("Result")
Value = TypeVar("Value")

_BYTES_IN_A_CLOSURE = 8 * 2**20  # Spark Connect sends a closure anew with every job
_MORE_THAN_ANY_SLOTS = 1_000_000

_unpickled: dict[str, Any] = {}  # in a worker: the last shared value that a task read


def task_cores() -> int:
    """`spark.task.cpus`, asked from inside a task."""
    from pyspark import TaskContext

    context = TaskContext.get()
    return max(1, int(context.cpus())) if context else 1


class SparkEngine:
    """An `Engine` with one task an item, so that a free core always takes the next."""

    def __init__(self, spark: "SparkSession") -> None:
        self.spark = spark
        self._sent: tuple[Any, Shared] | None = None

    @property
    def slots(self) -> int:
        return max(1, int(self._cores / float(self.setting("spark.task.cpus", "1"))))

    @cached_property
    def _cores(self) -> int:
        last = self.spark.range(_MORE_THAN_ANY_SLOTS).selectExpr("spark_partition_id() as part")
        return last.selectExpr("max(part)").collect()[0][0] + 1

    @property
    def is_one_machine(self) -> bool:
        """Whether tasks run in the driver's own JVM, so that no executor can be lost."""
        return self.setting("spark.master", "").partition("[")[0] == "local"

    @property
    def shares_disk(self) -> bool:
        """Whether tasks are known to see this process's files."""
        return False

    @property
    def tasks_an_executor(self) -> int:
        cores = float(self.setting("spark.executor.cores", "1"))
        return max(1, int(cores / float(self.setting("spark.task.cpus", "1"))))

    @property
    def checkpoint_folder(self) -> str | None:
        return self.setting("spark.checkpoint.dir", "") or None

    def setting(self, key: str, default: str) -> str:
        from pyspark.errors import PySparkException

        try:
            return self.spark.conf.get(key, None) or default
        except PySparkException:  # a managed service may keep its settings to itself
            return default

    def __call__(
        self, work: Callable[[Any, Item], Result], shared: Any, items: Sequence[Item]
    ) -> list[Result]:
        if not items:
            return []
        # A search comes back with the same data several times; it is sent once.
        if self._sent is None or self._sent[0] is not shared:
            self.close()
            self._sent = shared, self.share(shared)
        from pyspark import cloudpickle

        sent, each = self._sent[1], [cloudpickle.dumps(item) for item in items]

        def task(number: int) -> Any:
            with thread_limit(task_cores()):
                try:
                    return work(sent.value, pickle.loads(each[number]))
                except UserError as refusal:  # or Spark would retry it and wrap it in a trace
                    return refusal

        results = self.run_tasks(task, len(items))
        for result in results:
            if isinstance(result, UserError):
                raise result
        return results

    def run_tasks(self, task: Callable[[int], Result], count: int) -> list[Result]:
        """`task(number)` in `count` tasks. Needs neither Arrow nor this package on the workers."""
        from pyspark.sql.functions import udf

        run = udf(lambda number: pickle.dumps(task(number), 5), "binary", useArrow=False)
        results = self.spark.range(0, count, 1, count).select(run("id")).collect()
        return [pickle.loads(row[0]) for row in results]

    def share(self, value: Value) -> Shared[Value]:
        return _Pickled(self.spark, value)

    def close(self) -> None:
        if self._sent is not None:
            self._sent[1].destroy()
            self._sent = None

    def file_system(self, uri: str) -> FileSystem:
        return ArrowFiles(uri)

    def qualified(self, path: str) -> str:
        """Where Spark's own writers put `path`, if that is known."""
        return path

    def partitions(self, frame: "DataFrame") -> int | None:
        """None where that cannot be known without computing the frame."""
        return None

    def free(self, checkpointed: "DataFrame") -> None:
        """Drop a local checkpoint. Spark Connect does so itself, with the last reference."""

    @contextmanager
    def deadline(self, seconds: float) -> Iterator[None]:
        """Work that finishes all the same is kept as it is."""
        finished, late = Event(), Event()
        with self._tagged(f"sspc-{uuid4().hex}") as cancel, time_allowed(seconds):

            def watch() -> None:
                wait = min(seconds, TIMEOUT_MAX)
                while not finished.wait(wait):
                    late.set()
                    cancel()
                    wait = 0.2  # a search between two jobs is stopped in the next

            watcher = Thread(target=watch, daemon=True)
            watcher.start()
            try:
                yield
            except Exception as error:
                if not late.is_set() or isinstance(error, UserError):
                    raise
                raise out_of_time(seconds) from None
            finally:
                finished.set()
                watcher.join()

    @contextmanager
    def _tagged(self, tag: str) -> Iterator[Callable[[], Any]]:
        """Tag this thread's jobs, and give a function that cancels those that are running."""
        self.spark.addTag(tag)
        try:
            yield lambda: self.spark.interruptTag(tag)
        finally:
            self.spark.removeTag(tag)


class _Pickled(Generic[Value]):
    """Travels in the closure if it is small, and otherwise as one of the session's files."""

    def __init__(self, spark: "SparkSession", value: Value) -> None:
        self._name = f"sspc-{uuid4().hex}.pickle"
        self._bytes = pickle.dumps(value, 5)
        if len(self._bytes) > _BYTES_IN_A_CLOSURE:
            with tempfile.TemporaryDirectory() as folder:
                (path := Path(folder, self._name)).write_bytes(self._bytes)
                spark.addArtifacts(str(path), file=True)
            self._bytes = b""

    @property
    def value(self) -> Value:
        from pyspark import SparkFiles

        if self._name not in _unpickled:
            _unpickled.clear()
            stored = self._bytes or Path(SparkFiles.get(self._name)).read_bytes()
            _unpickled[self._name] = pickle.loads(stored)
        return _unpickled[self._name]

    def destroy(self) -> None:
        """A session's files stay until it ends."""
