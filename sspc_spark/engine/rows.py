"""Arrow rows that are either here or across Spark, so that logic on batches is written once."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Protocol, TypeVar

import pyarrow as pa

from sspc_spark.compute.source import block_rows
from sspc_spark.compute.threads import thread_limit, thread_map

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

Summary = TypeVar("Summary")
Batches = Iterator[pa.RecordBatch]
Transform = Callable[[pa.RecordBatch], pa.RecordBatch]
# Starts Spark when first called, so that what needs no Spark is refused or done without it.
GetSpark = Callable[[], "SparkSession"]

_SUMMARIES_AT_THE_DRIVER = 64


class Rows(Protocol):
    @property
    def schema(self) -> pa.Schema: ...

    def select(self, names: Sequence[str]) -> "Rows": ...

    def map(self, transform: Transform, schema: pa.Schema) -> "Rows":
        """Transform each batch. Across Spark this is lazy, and redone at every use."""

    def regroup(
        self, by: str, transform: Callable[[pa.Table], pa.Table], schema: pa.Schema
    ) -> "Rows":
        """Transform tables that each hold all the rows of some values of `by`."""

    def fold(
        self,
        summarise: Callable[[pa.RecordBatch], Summary],
        merge: Callable[[Summary, Summary], Summary],
    ) -> Summary | None:
        """Summarise each batch that has rows and merge the summaries; None without rows."""

    def collect(self) -> pa.Table: ...

    def frame(self, spark: "SparkSession") -> "DataFrame": ...


@dataclass(frozen=True)
class LocalRows:
    table: pa.Table

    @property
    def schema(self) -> pa.Schema:
        return self.table.schema

    def _batches(self) -> list[pa.RecordBatch]:
        batches = self.table.to_batches(block_rows(self.table.num_columns))
        return [batch for batch in batches if batch.num_rows]

    def select(self, names: Sequence[str]) -> "LocalRows":
        return LocalRows(self.table.select(list(names)))

    def map(self, transform: Transform, schema: pa.Schema) -> "LocalRows":
        return LocalRows(pa.Table.from_batches(thread_map(transform, self._batches()), schema))

    def regroup(
        self, by: str, transform: Callable[[pa.Table], pa.Table], schema: pa.Schema
    ) -> "LocalRows":
        return LocalRows(transform(self.table) if self.table.num_rows else schema.empty_table())

    def fold(
        self,
        summarise: Callable[[pa.RecordBatch], Summary],
        merge: Callable[[Summary, Summary], Summary],
    ) -> Summary | None:
        summaries = thread_map(summarise, self._batches())
        return reduce(merge, summaries) if summaries else None

    def collect(self) -> pa.Table:
        return self.table

    def frame(self, spark: "SparkSession") -> "DataFrame":
        return spark.createDataFrame(self.table)


@dataclass(frozen=True)
class SparkRows:
    """Column names must be plain words: Spark gives dots and backticks a meaning."""

    data: "DataFrame"

    @property
    def schema(self) -> pa.Schema:
        from pyspark.sql.pandas.types import to_arrow_schema

        return to_arrow_schema(self.data.schema, timezone="UTC")

    def select(self, names: Sequence[str]) -> "SparkRows":
        return SparkRows(self.data.select(*names))

    def map_partitions(self, work: Callable[[Batches], Batches], schema: pa.Schema) -> "SparkRows":
        """Run `work` on each partition's batches, within the task's share of the cores."""
        from pyspark.sql.pandas.types import from_arrow_schema

        def task(batches: Batches) -> Batches:
            with thread_limit(task_cores()):
                yield from work(batch for batch in batches if batch.num_rows)

        return SparkRows(self.data.mapInArrow(task, from_arrow_schema(schema, True)))

    def map(self, transform: Transform, schema: pa.Schema) -> "SparkRows":
        return self.map_partitions(lambda batches: map(transform, batches), schema)

    def regroup(
        self, by: str, transform: Callable[[pa.Table], pa.Table], schema: pa.Schema
    ) -> "SparkRows":
        def whole(batches: Batches) -> Batches:
            if held := list(batches):
                yield from transform(pa.Table.from_batches(held)).to_batches()

        return SparkRows(self.data.repartition(by)).map_partitions(whole, schema)

    def fold(
        self,
        summarise: Callable[[pa.RecordBatch], Summary],
        merge: Callable[[Summary, Summary], Summary],
    ) -> Summary | None:
        schema = pa.schema({"summary": pa.binary()})

        def merged(summaries: Iterator[Summary]) -> Batches:
            for first in summaries:
                yield pa.record_batch([[pickle.dumps(reduce(merge, summaries, first))]], schema)

        def unpickled(batches: Batches) -> Iterator[Summary]:
            return (pickle.loads(one) for batch in batches for one in batch[0].to_pylist())

        parts = self.map_partitions(lambda batches: merged(map(summarise, batches)), schema)
        if self.data.rdd.getNumPartitions() > _SUMMARIES_AT_THE_DRIVER:
            fewer = SparkRows(parts.data.repartition(_SUMMARIES_AT_THE_DRIVER // 4))
            parts = fewer.map_partitions(lambda batches: merged(unpickled(batches)), schema)
        summaries = [pickle.loads(row[0]) for row in parts.data.collect()]
        return reduce(merge, summaries) if summaries else None

    def collect(self) -> pa.Table:
        return self.data.toArrow()

    def frame(self, spark: "SparkSession") -> "DataFrame":
        return self.data


def task_cores() -> int:
    """`spark.task.cpus`, asked from inside a task."""
    from pyspark import TaskContext

    context = TaskContext.get()
    return max(1, int(context.cpus())) if context else 1
