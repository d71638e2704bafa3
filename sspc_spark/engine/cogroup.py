"""Bring the rows of several tables together by id, here or in one Spark shuffle."""

from collections.abc import Callable, Mapping
from functools import partial, reduce

import numpy as np
import pyarrow as pa

from sspc_spark.compute.sampling import lots
from sspc_spark.engine.fields import ID
from sspc_spark.engine.ids import hash_ids
from sspc_spark.engine.packing import addresses, pack, shuffled, unpack
from sspc_spark.engine.rows import Batches, LocalRows, Rows, SparkRows
from sspc_spark.engine.spark import SparkEngine

Sides = dict[str, pa.Table]

_ROWS_A_TASK = 2_000_000  # after the shuffle; a task holds them in memory, in Python
_ROWS_DEALT_AT_ONCE = 250_000
_PARCELS = pa.schema({"address": pa.int32(), "side": pa.string(), "rows": pa.binary()})


def cogroup(
    sides: Mapping[str, Rows], work: Callable[[Sides], pa.Table], schema: pa.Schema, size: int
) -> Rows:
    """Call `work` on pieces of the tables, with all the rows of an id in the same call.

    `size` is about how many rows the tables hold together. Spark is used if any is in Spark.
    """
    engines = (rows.engine for rows in sides.values())
    engine = next((one for one in engines if isinstance(one, SparkEngine)), None)
    if engine is None:
        return LocalRows(work({name: rows.collect() for name, rows in sides.items()}))
    spark, slots = engine.spark, engine.slots
    tasks = slots * (1 + size // (slots * _ROWS_A_TASK))
    parcels = [
        rows.map_partitions(partial(_dealt, name, tasks), _PARCELS) for name, rows in sides.items()
    ]
    stacked = reduce(lambda a, b: a.union(b), (rows.frame(spark) for rows in parcels))
    schemas = {name: rows.schema for name, rows in sides.items()}
    gathered = partial(_gathered, schemas, work)
    return SparkRows(shuffled(stacked, tasks)).map_partitions(gathered, schema)


def in_fewer_tasks(rows: Rows) -> Rows:
    """For `kept` rows whose passes are so short that starting a Python task is most of them."""
    if not isinstance(rows, SparkRows) or not (tasks := rows.engine.partitions(rows.data)):
        return rows
    return SparkRows(rows.data.coalesce(max(rows.engine.slots, tasks // 8)))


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
    cells = [pack(batch.slice(starts[one], sizes[one])) for one in to]
    return pa.record_batch([addresses(tasks)[to], [side] * len(to), cells], schema=_PARCELS)


def _gathered(
    schemas: dict[str, pa.Schema], work: Callable[[Sides], pa.Table], batches: Batches
) -> Batches:
    pieces: dict[str, list[pa.Table]] = {name: [] for name in schemas}
    for batch in batches:
        for side, cell in zip(batch["side"].to_pylist(), batch["rows"], strict=True):
            pieces[side].append(pa.table(unpack(cell.as_buffer())))
    if any(pieces.values()):
        sides = {
            name: pa.concat_tables(held) if held else schemas[name].empty_table()
            for name, held in pieces.items()
        }
        yield from work(sides).to_batches()
