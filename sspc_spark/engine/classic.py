"""What a driver beside its JVM does otherwise than a client of Spark Connect.

None of it changes a result. It sends values, reaches files, frees storage and cancels jobs.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from sspc_spark.engine.file_systems import HadoopFiles
from sspc_spark.engine.interface import Shared
from sspc_spark.engine.spark import SparkEngine, Value

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


class ClassicEngine(SparkEngine):
    @property
    def _cores(self) -> int:
        return self.spark.sparkContext.defaultParallelism

    @property
    def shares_disk(self) -> bool:
        return self.is_one_machine

    @property
    def tasks_an_executor(self) -> int:
        if self.setting("spark.executor.cores", ""):
            return super().tasks_an_executor
        # A standalone master gives an executor all its worker's cores. The driver is listed too.
        executors = self.spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() - 1
        return max(1, self.slots // max(1, executors))

    @property
    def checkpoint_folder(self) -> str | None:
        return self.spark.sparkContext.getCheckpointDir()

    def share(self, value: Value) -> Shared[Value]:
        return self.spark.sparkContext.broadcast(value)

    def file_system(self, uri: str) -> HadoopFiles:
        return HadoopFiles(self.spark, uri)

    def qualified(self, path: str) -> str:
        return self.file_system(path).qualified(path)

    def partitions(self, frame: "DataFrame") -> int | None:
        return frame.rdd.getNumPartitions()

    def free(self, checkpointed: "DataFrame") -> None:
        checkpointed._jdf.queryExecution().logical().rdd().unpersist(False)

    @contextmanager
    def _tagged(self, tag: str) -> Iterator[Callable[[], Any]]:
        context = self.spark.sparkContext
        context.addJobTag(tag)
        try:
            yield lambda: context.cancelJobsWithTag(tag)
        finally:
            context.removeJobTag(tag)
