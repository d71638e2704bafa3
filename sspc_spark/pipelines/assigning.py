"""Putting rows into a stored model's clusters, for `assign`, stable keys and pyspark.ml."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from sspc_spark.engine.chained import chained
from sspc_spark.engine.pinning import Pins
from sspc_spark.engine.rows import GetSpark, LocalRows, Rows
from sspc_spark.model.assign import Assigner
from sspc_spark.pipelines.context import Context
from sspc_spark.reading.table import ID, KEY, ColumnLayout, Layout, Table
from sspc_spark.runs.clustering import (
    LISTS,
    PRIMARY,
    Clustering,
    Definitions,
    from_labels,
    from_members,
    lists_by_row,
)
from sspc_spark.runs.model import DensityModel, read_model
from sspc_spark.runs.opening import Run

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

STATUS = "status"
# In some cluster; in none; in none of those that its missing values let us judge.
STATUSES = ("clustered", "no_cluster", "missing_values")

_MEMBERS = pa.schema(
    {KEY: pa.int64(), "cluster": pa.int64(), "subspace": pa.int32(), "core": pa.bool_()}
)


@dataclass(frozen=True)
class _ByName:
    """The layout of a model's features in a table, which may order them otherwise or lack some."""

    layout: Layout
    places: Sequence[int | None]

    def _present(self, columns: Sequence[int]) -> list[int]:
        return [place for column in columns if (place := self.places[column]) is not None]

    def fields(self, columns: Sequence[int]) -> list[str]:
        return self.layout.fields(self._present(columns))

    def matrix(self, batch: pa.RecordBatch, columns: Sequence[int]) -> np.ndarray:
        values = np.full((len(batch), len(columns)), np.nan)
        is_present = np.array([self.places[column] is not None for column in columns], bool)
        values[:, is_present] = self.layout.matrix(batch, self._present(columns))
        return values


def _with_features(table: Table, features: list[str]) -> Table:
    if table.features == features:
        return table
    places = {name: place for place, name in enumerate(table.features)}
    layout = _ByName(table.layout, [places.get(name) for name in features])
    return replace(table, features=features, layout=layout)


@contextmanager
def assigned_by_run(context: Context, run: Run, table: Table) -> Iterator[Clustering]:
    """The table's rows in the run's clusters, usable until the block ends."""
    table = _with_features(table, run.manifest["features"])
    folder = run.folder.child("model")
    if run.manifest["search"] == "sparse":
        from sspc_spark.pipelines.sparse import labelling
        from sspc_spark.runs.sparse_model import read_sparse_model

        with labelling(context, table, read_sparse_model(folder)) as label:
            yield from_labels(replace(table, rows=chained(table.rows)), label)
        return
    pins = Pins()
    try:
        yield assigned(table, read_model(folder), context.spark, pins)
    finally:
        pins.release()


def assigned(table: Table, model: DensityModel, get_spark: GetSpark, pins: Pins) -> Clustering:
    """For a table with the model's features. `pins` holds what the result needs on Spark."""
    definitions = replace(model.definitions, layout=table.layout)
    rows = chained(table.rows.select([KEY, ID, *table.layout.fields(definitions.used)]))
    count = model.piece_count()
    assigners = model.assigners(count)
    if count > 1:
        members = _by_pieces(get_spark(), Clustering(rows, definitions), assigners, pins)
        return from_members(table, definitions, members)
    held: Any = next(assigners)
    if not isinstance(rows, LocalRows):
        held = get_spark().sparkContext.broadcast(held)  # Spark frees it with the last reference
    return _in_one_pass(Clustering(rows, definitions), held)


def _in_one_pass(unplaced: Clustering, held: Any) -> Clustering:
    schema = pa.schema([*unplaced.rows.schema, *LISTS])
    return replace(unplaced, rows=unplaced.map(partial(_with_lists, held, schema), schema))


def _by_pieces(
    spark: "SparkSession", unplaced: Clustering, assigners: Iterator[Assigner], pins: Pins
) -> "DataFrame":
    """One pass over the rows for each piece, of which the executors hold one at a time."""
    from pyspark.sql import functions as sql

    parts = []
    for assigner in assigners:
        sent = spark.sparkContext.broadcast(assigner)
        try:
            parts.append(
                pins.snapshot(unplaced.map(partial(_members, sent), _MEMBERS).frame(spark))
            )
        finally:
            sent.destroy()
    members = reduce(lambda a, b: a.unionAll(b), parts)
    return members.groupBy(KEY, "cluster", "subspace").agg(sql.max("core").alias("core"))


def _memberships(held: Any, definitions: Definitions, values: np.ndarray) -> Any:
    """`held` is an Assigner or a broadcast of one."""
    assigner = held if isinstance(held, Assigner) else held.value
    return assigner.memberships(definitions.scaling.apply(values, assigner.used))


def _with_lists(
    held: Any,
    schema: pa.Schema,
    definitions: Definitions,
    batch: pa.RecordBatch,
    values: np.ndarray,
) -> pa.RecordBatch:
    lists = lists_by_row(len(batch), *_memberships(held, definitions, values))
    return pa.record_batch([*batch.columns, *lists], schema)


def _members(
    held: Any, definitions: Definitions, batch: pa.RecordBatch, values: np.ndarray
) -> pa.RecordBatch:
    row, *entries = _memberships(held, definitions, values)
    return pa.record_batch([batch[KEY].take(row), *entries], _MEMBERS)


def verdicts(clustering: Clustering) -> Rows:
    """Each row's id, LISTS, primary cluster and status."""
    clustering = replace(clustering, rows=chained(clustering.rows)).with_primary()
    kept = [clustering.rows.schema.field(name) for name in (ID, *LISTS.names, PRIMARY)]
    schema = pa.schema([*kept, (STATUS, pa.string())])
    return clustering.map(partial(_verdicts, schema), schema)


def _verdicts(
    schema: pa.Schema, _: Definitions, batch: pa.RecordBatch, values: np.ndarray
) -> pa.RecordBatch:
    status = np.where(batch[PRIMARY].to_numpy() >= 0, 0, 1 + np.isnan(values).any(axis=1))
    kept = batch.select(schema.names[:-1]).columns
    return pa.record_batch([*kept, pa.array(STATUSES).take(status)], schema)


def verdict_struct(definitions: Definitions, held: Any, *used: pa.Array) -> pa.StructArray:
    """`clusters`, primary cluster and status, for rows given as the columns that the model uses.

    A model that uses none is given any one column, to tell the number of rows.
    """
    layout = ColumnLayout()
    fields = dict(zip(layout.fields(definitions.used), used, strict=False))
    rows = LocalRows(pa.table({ID: pa.nulls(len(used[0])), **fields}))
    clustering = _in_one_pass(Clustering(rows, replace(definitions, layout=layout)), held)
    found = verdicts(clustering).select(["clusters", PRIMARY, STATUS]).collect()
    return found.to_struct_array().combine_chunks()
