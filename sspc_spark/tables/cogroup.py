"""Bring the rows of several tables together by id, here or in one Spark shuffle."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial, reduce

import pyarrow as pa
import pyarrow.compute as pc

from sspc_spark.tables.rows import Batches, LocalRows, Rows, SparkRows
from sspc_spark.tables.table import ID

Sides = dict[str, pa.Table]

_ROWS_A_TASK = 2_000_000  # a task holds its rows in memory, in Python
_SIDE = "side"


def cogroup(
    sides: Mapping[str, Rows], work: Callable[[Sides], pa.Table], schema: pa.Schema, size: int
) -> Rows:
    """Call `work` on pieces of the tables, with all the rows of an id in the same call.

    `size` is about how many rows the tables hold together. Spark is used if any is in Spark.
    """
    spread = [rows for rows in sides.values() if isinstance(rows, SparkRows)]
    if not spread:
        return LocalRows(work({name: rows.collect() for name, rows in sides.items()}))
    from pyspark.sql.functions import lit

    spark = spread[0].data.sparkSession
    frames = [
        rows.frame(spark).withColumn(_SIDE, lit(number).cast("byte"))
        for number, rows in enumerate(sides.values())
    ]
    stacked = reduce(lambda a, b: a.unionByName(b, allowMissingColumns=True), frames)
    slots = spark.sparkContext.defaultParallelism
    tasks = slots * (1 + size // (slots * _ROWS_A_TASK))
    fields = {name: rows.schema.names for name, rows in sides.items()}
    shuffled = SparkRows(stacked.repartition(tasks, ID))
    return shuffled.map_partitions(partial(_unstacked, fields, work), schema)


def row_count(rows: Rows) -> int:
    return rows.data.count() if isinstance(rows, SparkRows) else rows.collect().num_rows


@contextmanager
def kept(rows: Rows) -> Iterator[Rows]:
    """Rows that Spark computes once however often they are used, and then lets go."""
    if not isinstance(rows, SparkRows):
        yield rows
        return
    from pyspark import StorageLevel

    rows.data.persist(StorageLevel.DISK_ONLY)
    try:
        yield rows
    finally:
        rows.data.unpersist()


def _unstacked(
    fields: dict[str, list[str]], work: Callable[[Sides], pa.Table], batches: Batches
) -> Batches:
    pieces: dict[str, list[pa.RecordBatch]] = {name: [] for name in fields}
    for batch in batches:
        for number, (name, own) in enumerate(fields.items()):
            pieces[name].append(batch.select(own).filter(pc.equal(batch[_SIDE], number)))
    if all(pieces.values()):
        sides = {name: pa.Table.from_batches(held) for name, held in pieces.items()}
        yield from work(sides).to_batches()
