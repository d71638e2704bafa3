"""Rows that Spark holds as whole Arrow batches.

Spark turns Arrow into its own rows and back at every pass, which for wide rows with lists costs
many times the work done on them. It passes these on unopened.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING

import pyarrow as pa

from sspc_spark.engine.interface import Engine
from sspc_spark.engine.packing import PACKED, packed, unpacked
from sspc_spark.engine.rows import Batches, LocalRows, Rows, Summary, Transform

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


@dataclass(frozen=True)
class PackedRows:
    """`Rows` whose transformations give ordinary rows."""

    packs: Rows  # PACKED
    schema: pa.Schema

    @property
    def engine(self) -> Engine:
        return self.packs.engine

    def count(self) -> int:
        return self.fold(len, int.__add__) or 0

    def select(self, names: Sequence[str]) -> "PackedRows":
        return replace(self, schema=pa.schema([self.schema.field(name) for name in names]))

    def map_partitions(self, work: Callable[[Batches], Batches], schema: pa.Schema) -> Rows:
        names = self.schema.names
        return self.packs.map_partitions(lambda packs: work(_opened(names, packs)), schema)

    def map(self, transform: Transform, schema: pa.Schema) -> Rows:
        return self.map_partitions(lambda batches: map(transform, batches), schema)

    def fold(
        self,
        summarise: Callable[[pa.RecordBatch], Summary],
        merge: Callable[[Summary, Summary], Summary],
    ) -> Summary | None:
        names = self.schema.names
        return self.packs.fold(
            lambda packs: reduce(merge, map(summarise, _opened(names, iter([packs])))), merge
        )

    def regroup(
        self, by: str, transform: Callable[[pa.Table], pa.Table], schema: pa.Schema
    ) -> Rows:
        return self._unpacked().regroup(by, transform, schema)

    @contextmanager
    def kept(self) -> Iterator[Rows]:
        with self.packs.kept():
            yield self

    def collect(self) -> pa.Table:
        return self._unpacked().collect()

    def frame(self, spark: "SparkSession") -> "DataFrame":
        return self._unpacked().frame(spark)

    def _unpacked(self) -> Rows:
        return self.map(lambda batch: batch, self.schema)


def packed_map(rows: Rows, transform: Transform, schema: pa.Schema) -> Rows:
    """`rows.map`, for a result that Spark need only hand back to Python."""
    if isinstance(rows, LocalRows):
        return rows.map(transform, schema)
    packs = rows.map_partitions(lambda batches: packed(map(transform, batches)), PACKED)
    return PackedRows(packs, schema)


def _opened(names: list[str], packs: Batches) -> Batches:
    return (batch.select(names) for batch in unpacked(packs))
