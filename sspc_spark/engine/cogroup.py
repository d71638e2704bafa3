"""Bring the rows of several tables together by id, here or in one Spark shuffle.

Spark shuffles row by row, which costs several times the work done on the rows. So tasks deal
their rows out in Arrow, and what Spark moves is a few large parcels.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial, reduce

import numpy as np
import pyarrow as pa

from sspc_spark.compute.sampling import lots
from sspc_spark.engine.rows import Batches, LocalRows, Rows, SparkRows
from sspc_spark.reading.ids import hash_ids
from sspc_spark.reading.table import ID

Sides = dict[str, pa.Table]

_ROWS_A_TASK = 2_000_000  # after the shuffle; a task holds them in memory, in Python
_ROWS_DEALT_AT_ONCE = 250_000
_PARCELS = pa.schema({"task": pa.int32(), "side": pa.string(), "rows": pa.binary()})


def cogroup(
    sides: Mapping[str, Rows], work: Callable[[Sides], pa.Table], schema: pa.Schema, size: int
) -> Rows:
    """Call `work` on pieces of the tables, with all the rows of an id in the same call.

    `size` is about how many rows the tables hold together. Spark is used if any is in Spark.
    """
    spread = [rows for rows in sides.values() if isinstance(rows, SparkRows)]
    if not spread:
        return LocalRows(work({name: rows.collect() for name, rows in sides.items()}))
    spark = spread[0].data.sparkSession
    slots = spark.sparkContext.defaultParallelism
    tasks = slots * (1 + size // (slots * _ROWS_A_TASK))
    parcels = [_as_parcels(rows, partial(_dealt, name, tasks)) for name, rows in sides.items()]
    stacked = reduce(lambda a, b: a.union(b), (rows.frame(spark) for rows in parcels))
    schemas = {name: rows.schema for name, rows in sides.items()}
    shuffled = SparkRows(stacked.repartitionById(tasks, "task"))
    return shuffled.map_partitions(partial(_gathered, schemas, work), schema)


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


def in_fewer_tasks(rows: Rows) -> Rows:
    """For `kept` rows whose passes are so short that starting a Python task is most of them."""
    if not isinstance(rows, SparkRows):
        return rows
    slots = rows.data.sparkSession.sparkContext.defaultParallelism
    return SparkRows(rows.data.coalesce(max(slots, rows.data.rdd.getNumPartitions() // 8)))


def _as_parcels(rows: Rows, deal: Callable[[Batches], Batches]) -> Rows:
    if isinstance(rows, SparkRows):
        return rows.map_partitions(deal, _PARCELS)
    batches = iter(rows.collect().to_batches(_ROWS_DEALT_AT_ONCE))
    return LocalRows(pa.Table.from_batches(deal(batches), _PARCELS))


def _dealt(side: str, tasks: int, batches: Batches) -> Batches:
    held, count = [], 0
    for batch in batches:
        held.append(batch)
        count += len(batch)
        if count >= _ROWS_DEALT_AT_ONCE:
            yield _parcels(side, tasks, pa.concat_batches(held))
            held, count = [], 0
    if count:
        yield _parcels(side, tasks, pa.concat_batches(held))


def _parcels(side: str, tasks: int, batch: pa.RecordBatch) -> pa.RecordBatch:
    ids = batch[ID]
    is_integer = pa.types.is_integer(ids.type)
    hashes = lots(np.asarray(ids).astype(np.int64), 0) if is_integer else hash_ids([ids])
    task = (hashes % np.uint64(tasks)).astype(np.min_scalar_type(tasks))  # small: a radix sort
    batch = batch.take(np.argsort(task, kind="stable"))
    sizes = np.bincount(task)
    starts, to = np.cumsum(sizes) - sizes, np.flatnonzero(sizes)
    packed = [_packed(batch.slice(starts[one], sizes[one])) for one in to]
    return pa.record_batch([to, [side] * len(to), packed], schema=_PARCELS)


def _packed(batch: pa.RecordBatch) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return sink.getvalue().to_pybytes()


def _gathered(
    schemas: dict[str, pa.Schema], work: Callable[[Sides], pa.Table], batches: Batches
) -> Batches:
    pieces: dict[str, list[pa.Table]] = {name: [] for name in schemas}
    for batch in batches:
        for side, packed in zip(batch["side"].to_pylist(), batch["rows"], strict=True):
            pieces[side].append(pa.ipc.open_stream(packed.as_py()).read_all())
    if any(pieces.values()):
        sides = {
            name: pa.concat_tables(held) if held else schemas[name].empty_table()
            for name, held in pieces.items()
        }
        yield from work(sides).to_batches()
