"""A table's rows, each with the list of clusters that hold it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from sspc_spark.engine.cogroup import Sides, cogroup
from sspc_spark.engine.packed_rows import PackedRows
from sspc_spark.engine.packing import PACKED, modest_batches, packed
from sspc_spark.engine.rows import LocalRows, Rows, SparkRows
from sspc_spark.model.clusters import Cluster, Subspace
from sspc_spark.model.cores import used_columns
from sspc_spark.model.primary import Memberships, memberships_of, primary_clusters, profiles_of
from sspc_spark.model.scaling import Scaling
from sspc_spark.reading.table import ID, KEY, Layout, Table, slices

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

# Parallel lists, by rank: a row's clusters, their subspaces, and whether it is a core of each.
LISTS = pa.schema(
    {
        "clusters": pa.list_(pa.int64()),
        "subspaces": pa.list_(pa.int32()),
        "cores": pa.list_(pa.bool_()),
    }
)
PRIMARY = "primary"

_OWN_ID = "own_id"
_COLUMNS_A_ROW = 4  # a wider row weighs as several when tasks are sized


@dataclass(frozen=True)
class Definitions:
    """What a task needs to make sense of a batch of clustered rows."""

    layout: Layout
    scaling: Scaling
    subspaces: list[Subspace]
    profiles: list[np.ndarray] | None = None  # by rank; concise search only

    @property
    def used(self) -> list[int]:
        """The columns that are in some cluster."""
        return used_columns(self.subspaces)

    def places(self, subspace: int, used: Sequence[int]) -> np.ndarray:
        """Where a subspace's columns are among `used`."""
        return np.searchsorted(used, self.subspaces[subspace].columns)


@dataclass(frozen=True)
class Clustering:
    rows: Rows  # key, id, the fields of the used columns, and LISTS
    definitions: Definitions

    def map(self, transform: Callable[..., pa.RecordBatch], schema: pa.Schema) -> Rows:
        """Call `transform(definitions, batch, values of the used columns)` on modest batches."""
        return self.rows.map(partial(_by_slice, self.definitions, transform), schema)

    def with_primary(self) -> "Clustering":
        if PRIMARY in self.rows.schema.names:
            return self
        schema = self.rows.schema.append(pa.field(PRIMARY, pa.int64()))
        return replace(self, rows=self.map(_with_primary, schema))


def _by_slice(
    definitions: Definitions, transform: Callable[..., pa.RecordBatch], batch: pa.RecordBatch
) -> pa.RecordBatch:
    used = definitions.used
    pieces = [
        transform(definitions, piece, definitions.layout.matrix(piece, used))
        for piece in slices(batch, len(used))
    ]
    return pieces[0] if len(pieces) == 1 else pa.concat_batches(pieces)


def _with_primary(
    definitions: Definitions, batch: pa.RecordBatch, values: np.ndarray
) -> pa.RecordBatch:
    used = definitions.used

    def points(rows: np.ndarray, subspace: int) -> np.ndarray:
        raw = values[np.ix_(rows, definitions.places(subspace, used))]
        return definitions.scaling.apply(raw, definitions.subspaces[subspace].columns)

    primary = primary_clusters(len(batch), memberships_in(batch), definitions.profiles, points)
    return batch.append_column(PRIMARY, pa.array(primary, pa.int64()))


def memberships_in(batch: pa.RecordBatch) -> Memberships:
    lengths = batch["clusters"].value_lengths().to_numpy()
    flat = (batch[name].flatten().to_numpy(zero_copy_only=False) for name in LISTS.names)
    return Memberships(np.repeat(np.arange(len(batch)), lengths), *flat)


def lists_by_row(count: int, row: np.ndarray, *entries: np.ndarray) -> list[pa.Array]:
    """Each of `entries` as `count` lists, given the ascending row of every entry."""
    offsets = np.concatenate([[0], np.cumsum(np.bincount(row, minlength=count))])
    return [pa.ListArray.from_arrays(offsets.astype(np.int32), values) for values in entries]


def _needed(table: Table, definitions: Definitions) -> Rows:
    return table.rows.select([KEY, ID, *table.layout.fields(definitions.used)])


def from_clusters(table: Table, scaling: Scaling, clusters: Sequence[Cluster]) -> Clustering:
    """For a table that is here, and its ranked clusters."""
    subspaces, memberships = memberships_of(clusters)
    definitions = Definitions(table.layout, scaling, subspaces, profiles_of(clusters))
    rows = _needed(table, definitions).collect()
    for field, lists in zip(LISTS, lists_by_row(table.count, *memberships), strict=True):
        rows = rows.append_column(field, lists)
    return Clustering(LocalRows(rows), definitions)


def from_members(table: Table, definitions: Definitions, members: "DataFrame") -> Clustering:
    """For memberships that are in Spark: `key`, `cluster`, `subspace` and `core`."""
    needed = _needed(table, definitions)
    # cogroup goes by the field ID, so for the journey the key takes that name.
    rows = needed.frame(members.sparkSession).toDF(ID, _OWN_ID, *needed.schema.names[2:])
    sides = {"rows": SparkRows(rows), "members": SparkRows(members.withColumnRenamed(KEY, ID))}
    size = members.count() + table.count * (1 + len(definitions.used) // _COLUMNS_A_ROW)
    packs = cogroup(sides, partial(_joined, definitions), PACKED, size)
    assert isinstance(packs, SparkRows)
    schema = pa.schema([*needed.schema, *LISTS, pa.field(PRIMARY, pa.int64())])
    return Clustering(PackedRows(packs, schema), definitions)


def _joined(definitions: Definitions, sides: Sides) -> pa.Table:
    rows = sides["rows"].rename_columns([KEY, ID, *sides["rows"].column_names[2:]])
    if not rows.num_rows:
        return PACKED.empty_table()
    rows = rows.take(np.argsort(rows[KEY].to_numpy(), kind="stable"))
    key, *entries = (sides["members"][n].to_numpy() for n in (ID, "cluster", "subspace", "core"))
    order = np.lexsort((entries[0], key))
    row = np.searchsorted(rows[KEY].to_numpy(), key[order])
    lists = lists_by_row(len(rows), row, *(entry[order] for entry in entries))
    for field, values in zip(LISTS, lists, strict=True):
        rows = rows.append_column(field, values.cast(field.type))
    batches = (_by_slice(definitions, _with_primary, batch) for batch in modest_batches(rows))
    return pa.Table.from_batches(packed(batches), PACKED)


def from_labels(table: Table, label: Callable[[pa.RecordBatch], np.ndarray]) -> Clustering:
    """For clusters that hold all columns and do not overlap; `label` gives a batch's, or -1."""
    everything = Subspace(tuple(range(table.width)), None, None)  # type: ignore[arg-type]
    unscaled = Scaling("none", np.zeros(0), np.zeros(0))
    definitions = Definitions(table.layout, unscaled, [everything])
    rows = _needed(table, definitions)
    schema = pa.schema([*rows.schema, *LISTS])
    return Clustering(rows.map(partial(_labelled, label, schema), schema), definitions)


def _labelled(
    label: Callable[[pa.RecordBatch], np.ndarray], schema: pa.Schema, batch: pa.RecordBatch
) -> pa.RecordBatch:
    labels = label(batch).astype(np.int64)
    row = np.flatnonzero(labels >= 0)
    entries = labels[row], np.zeros(len(row), np.int32), np.ones(len(row), bool)
    return pa.record_batch([*batch.columns, *lists_by_row(len(batch), row, *entries)], schema)
