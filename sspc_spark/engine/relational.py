"""Filtering, sorting and joining `Rows`: with Arrow here, and as queries across Spark."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sspc_spark.engine.pinning import Pins
from sspc_spark.engine.rows import Batches, LocalRows, Rows, SparkRows, Transform
from sspc_spark.engine.storage import Folder

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def empty_batch(schema: pa.Schema) -> pa.RecordBatch:
    return pa.record_batch([pa.nulls(0, field.type) for field in schema], schema)


def columns_at_once(rows: Rows) -> int:
    """For a fold over many columns: here few, so that batches have many rows; on Spark all."""
    return 256 if isinstance(rows, LocalRows) else len(rows.schema)


def cached(rows: Rows, pins: Pins) -> Rows:
    """Computed once, until `pins` are released."""
    return SparkRows(pins.cached(rows.data)) if isinstance(rows, SparkRows) else rows


def transformed(
    rows: Rows, pins: Pins, transform: Transform, query: Callable[["DataFrame"], "DataFrame"] | None
) -> Rows:
    """`transform` of each batch, computed once. Spark prefers an equal `query`, if there is one:
    it stores nothing, and a later pass over three columns reads only those three.
    """
    if query and isinstance(rows, SparkRows):
        return SparkRows(query(rows.data))
    return cached(rows.map(transform, transform(empty_batch(rows.schema)).schema), pins)


def between(rows: Rows, name: str, start: int, stop: int = 2**63 - 1) -> Rows:
    """Those whose integer field `name` is at least `start` and below `stop`."""
    if isinstance(rows, SparkRows):
        return SparkRows(rows.data.where(f"{name} >= {start} and {name} < {stop}"))
    table = rows.collect()
    places = np.flatnonzero((start <= (values := table[name].to_numpy())) & (values < stop))
    is_run = len(places) and places[-1] - places[0] < len(places)
    return LocalRows(table.slice(places[0], len(places)) if is_run else table.take(places))


def chosen_by_spark(
    rows: Rows, key: str, needed: Sequence[str], choose: Callable[[Rows], "DataFrame"]
) -> Rows:
    """The rows that `choose` keeps. From here, Spark is sent only their `key` and `needed`."""
    if isinstance(rows, SparkRows):
        return SparkRows(choose(rows))
    keys = SparkRows(choose(rows.select([key, *needed])).select(key)).collect()[key]
    table = rows.collect()
    return LocalRows(table.filter(pc.is_in(table[key], keys.combine_chunks())))


def sorted_here(rows: Rows, by: str) -> LocalRows:
    """By a field of distinct integers, or of anything that Arrow sorts, structs of such too."""
    table = rows.collect()
    values = table[by].combine_chunks()
    if pa.types.is_integer(values.type) and np.all((own := values.to_numpy())[1:] > own[:-1]):
        return LocalRows(table)
    parts = {str(at): part for at, part in enumerate(_parts(values))}
    order = pc.sort_indices(pa.table(parts), [(name, "ascending") for name in parts])
    return LocalRows(table.take(order))


def with_key(rows: Rows, by: str, key: str, pins: Pins) -> Rows:
    """With a first int64 field `key`: `by` if that is an integer, else its rank.

    Rows that are here come in that order.
    """
    is_integer = pa.types.is_integer(rows.schema.field(by).type)
    if isinstance(rows, SparkRows):
        data = rows.data
        if is_integer:
            return SparkRows(data.select(data[by].cast("long").alias(key), *data.columns))
        return SparkRows(pins.numbered(data.orderBy(by), key).select(key, *data.columns))
    table = sorted_here(rows, by).table
    keys = table[by].cast(pa.int64()) if is_integer else pa.array(np.arange(table.num_rows))
    return LocalRows(table.add_column(0, key, keys))


def first_repeat(rows: Rows, by: str) -> pa.Array:
    """The lowest value of `by` that several rows have, or nothing. `rows` are `with_key`'s."""
    if isinstance(rows, SparkRows):
        repeats = rows.data.groupBy(by).count().where("count > 1").select(by).orderBy(by).limit(1)
        return SparkRows(repeats).collect()[by].combine_chunks()
    values = rows.collect()[by].combine_chunks()
    same = np.logical_and.reduce([pc.equal(part[1:], part[:-1]) for part in _parts(values)])
    return values.take(np.flatnonzero(same)[:1])


def _parts(values: pa.Array) -> list[pa.Array]:
    return values.flatten() if pa.types.is_struct(values.type) else [values]


def left_joined(
    rows: Rows, others: Rows, on: str, order: str, text: Callable[[pa.ChunkedArray], pa.Array]
) -> Rows:
    """`rows`, in their `order`, with the fields of `others`. `text` tells values of `on` apart."""
    if isinstance(rows, SparkRows):
        joined = rows.data.join(others.frame(rows.data.sparkSession), on, "left")
        return SparkRows(joined.orderBy(order))
    table, found = rows.collect(), others.collect()
    found = found.take(pc.index_in(text(table[on]), text(found[on]))).drop_columns(on)
    return LocalRows(
        pa.table(table.columns + found.columns, table.schema.names + found.schema.names)
    )


def write_lines(lines: Rows, header: str, folder: Folder, name: str, in_parts: bool) -> str:
    """Write one field of text as `name`.csv, or from Spark perhaps as parts in `name`."""
    if isinstance(lines, SparkRows) and in_parts:
        parts = lines.map_partitions(partial(_headed, header), lines.schema)
        parts.data.write.option("lineSep", "\r\n").text(folder.child(name).uri)
        return name
    folder.write_text(f"{name}.csv", "\r\n".join([header, *lines.collect()[0].to_pylist(), ""]))
    return f"{name}.csv"


def _headed(header: str, batches: Batches) -> Batches:
    for number, batch in enumerate(batches):
        if number == 0:
            yield pa.record_batch([[header]], batch.schema)
        yield batch
