"""Arrow rows that are either here or across Spark, so that logic on batches is written once."""

import json
import pickle
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Protocol, TypeVar

import pyarrow as pa

from sspc_spark.compute.source import block_rows
from sspc_spark.compute.threads import thread_limit, thread_map
from sspc_spark.engine.engines import spark_engine
from sspc_spark.engine.interface import Engine, LocalEngine
from sspc_spark.engine.packing import PACKED, modest_batches, pack, packed, unpack, unpacked
from sspc_spark.engine.spark import SparkEngine, task_cores
from sspc_spark.engine.types import arrow_schema, spark_schema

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

    @property
    def engine(self) -> Engine:
        """What runs the work on these rows."""

    def count(self) -> int: ...

    def select(self, names: Sequence[str]) -> "Rows": ...

    def map(self, transform: Transform, schema: pa.Schema) -> "Rows":
        """Transform each batch. Across Spark this is lazy, and redone at every use."""

    def map_partitions(self, work: Callable[[Batches], Batches], schema: pa.Schema) -> "Rows":
        """Run `work` on the batches of each partition. Rows that are here form one."""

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

    def kept(self) -> AbstractContextManager["Rows"]:
        """The same rows, computed once however often the block uses them."""

    def collect(self) -> pa.Table: ...

    def frame(self, spark: "SparkSession") -> "DataFrame": ...


@dataclass(frozen=True)
class LocalRows:
    table: pa.Table

    @property
    def schema(self) -> pa.Schema:
        return self.table.schema

    @property
    def engine(self) -> Engine:
        return LocalEngine()

    def count(self) -> int:
        return self.table.num_rows

    def _batches(self) -> list[pa.RecordBatch]:
        batches = self.table.to_batches(block_rows(self.table.num_columns))
        return [batch for batch in batches if batch.num_rows]

    def select(self, names: Sequence[str]) -> "LocalRows":
        return LocalRows(self.table.select(list(names)))

    def map(self, transform: Transform, schema: pa.Schema) -> "LocalRows":
        return LocalRows(pa.Table.from_batches(thread_map(transform, self._batches()), schema))

    def map_partitions(self, work: Callable[[Batches], Batches], schema: pa.Schema) -> "LocalRows":
        return LocalRows(pa.Table.from_batches(work(iter(self._batches())), schema))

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

    def kept(self) -> AbstractContextManager[Rows]:
        return nullcontext(self)

    def collect(self) -> pa.Table:
        return self.table

    def frame(self, spark: "SparkSession") -> "DataFrame":
        from pyspark.sql.types import BinaryType, StructField, StructType

        schema = arrow_schema(spark_schema(self.schema))
        cells = [(pack(batch),) for batch in modest_batches(self.table.cast(schema))]
        packs = spark.createDataFrame(cells, StructType([StructField("batch", BinaryType())]))
        return SparkRows(packs).map_partitions(unpacked, schema).data


@dataclass(frozen=True)
class SparkRows:
    """Column names must be plain words: Spark gives dots and backticks a meaning."""

    data: "DataFrame"

    @cached_property
    def schema(self) -> pa.Schema:
        return arrow_schema(self.data.schema)

    @property
    def engine(self) -> SparkEngine:
        return spark_engine(self.data.sparkSession)

    def count(self) -> int:
        return self.data.count()

    def select(self, names: Sequence[str]) -> "SparkRows":
        return SparkRows(self.data.select(*names))

    def map_partitions(self, work: Callable[[Batches], Batches], schema: pa.Schema) -> "SparkRows":
        declared = self.schema

        def task(batches: Batches) -> Batches:
            with thread_limit(task_cores()):
                yield from work(_typed(batch, declared) for batch in batches if batch.num_rows)

        return SparkRows(self.data.mapInArrow(task, spark_schema(schema)))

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
        engine = self.engine
        if (engine.partitions(self.data) or 4 * engine.slots) > _SUMMARIES_AT_THE_DRIVER:
            fewer = SparkRows(parts.data.repartition(_SUMMARIES_AT_THE_DRIVER // 4))
            parts = fewer.map_partitions(lambda batches: merged(unpickled(batches)), schema)
        summaries = [pickle.loads(row[0]) for row in parts.data.collect()]
        return reduce(merge, summaries) if summaries else None

    @contextmanager
    def kept(self) -> Iterator[Rows]:
        from pyspark import StorageLevel

        self.data.persist(StorageLevel.DISK_ONLY)
        try:
            yield self
        finally:
            self.data.unpersist()

    def collect(self) -> pa.Table:
        cells = self.map_partitions(packed, PACKED).data.collect()
        return pa.Table.from_batches([unpack(row[0]) for row in cells], self.schema)

    def frame(self, spark: "SparkSession") -> "DataFrame":
        return self.data


def _typed(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """Spark's batches vary with the session's time zone and its use of large types."""
    return batch if batch.schema == schema else batch.cast(schema)


def value_counts(batch: pa.RecordBatch) -> Counter:
    """A summary for `fold`: how often each value of the batch's first field occurs."""
    values, counts = batch[0].value_counts().flatten()
    return Counter(dict(zip(values.to_pylist(), counts.to_pylist(), strict=True)))


def lookup_frame(spark: "SparkSession", table: pa.Table) -> "DataFrame":
    """A small table of integers and text as a constant of the query, to be broadcast in joins."""
    from pyspark.sql import functions as sql
    from pyspark.sql.types import ArrayType

    rows = sql.from_json(
        sql.lit(json.dumps(table.to_pylist())), ArrayType(spark_schema(table.schema))
    )
    return sql.broadcast(spark.range(0, 1, 1, 1).select(sql.inline(rows)))
