"""Rows that Spark holds as whole Arrow batches.

Spark turns Arrow into its own rows and back at every pass, which for wide rows with lists costs
many times the work done on them. It passes these on unopened.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING, TypeVar

import pyarrow as pa

from sspc_spark.engine.rows import Batches, Rows, SparkRows, Transform

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

Summary = TypeVar("Summary")

PACKED = pa.schema({"batch": pa.binary()})


def packed(batches: Iterable[pa.RecordBatch]) -> pa.Table:
    """One row of PACKED for each batch, which must have rows."""

    def row(batch: pa.RecordBatch) -> pa.RecordBatch:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, batch.schema) as writer:
            writer.write_batch(batch)
        return pa.record_batch([[sink.getvalue().to_pybytes()]], PACKED)

    return pa.Table.from_batches(map(row, batches), PACKED)


@dataclass(frozen=True)
class PackedRows:
    """`Rows` whose transformations give ordinary `SparkRows`."""

    packs: SparkRows  # PACKED
    schema: pa.Schema

    def select(self, names: Sequence[str]) -> "PackedRows":
        return replace(self, schema=pa.schema([self.schema.field(name) for name in names]))

    def map(self, transform: Transform, schema: pa.Schema) -> SparkRows:
        names = self.schema.names

        def work(packs: Batches) -> Batches:
            return (transform(batch) for pack in packs for batch in _opened(names, pack))

        return self.packs.map_partitions(work, schema)

    def fold(
        self,
        summarise: Callable[[pa.RecordBatch], Summary],
        merge: Callable[[Summary, Summary], Summary],
    ) -> Summary | None:
        names = self.schema.names
        return self.packs.fold(lambda p: reduce(merge, map(summarise, _opened(names, p))), merge)

    def regroup(
        self, by: str, transform: Callable[[pa.Table], pa.Table], schema: pa.Schema
    ) -> Rows:
        return self._unpacked().regroup(by, transform, schema)

    def collect(self) -> pa.Table:
        return self._unpacked().collect()

    def frame(self, spark: "SparkSession") -> "DataFrame":
        return self._unpacked().data

    def _unpacked(self) -> SparkRows:
        return self.map(lambda batch: batch, self.schema)


def _opened(names: list[str], packs: pa.RecordBatch) -> Batches:
    for pack in packs["batch"]:
        yield pa.ipc.open_stream(pack.as_buffer()).read_next_batch().select(names)
