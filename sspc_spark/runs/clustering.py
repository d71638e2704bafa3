"""A table's rows, each with its labels. Every search and `assign` get them in this one way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from sspc_spark.engine.cogroup import Sides, cogroup
from sspc_spark.engine.fields import ID, KEY, Layout, slices
from sspc_spark.engine.interface import Shared
from sspc_spark.engine.packed_rows import PackedRows, packed_map
from sspc_spark.engine.packing import PACKED, modest_batches, packed
from sspc_spark.engine.rows import Rows, SparkRows
from sspc_spark.model.clusters import Subspace
from sspc_spark.model.cores import used_columns
from sspc_spark.model.labelling import Labeller
from sspc_spark.model.primary import NO_MEMBERSHIPS, Memberships, memberships_of
from sspc_spark.reading.items import item_slices
from sspc_spark.reading.table import LABEL, OUTCOMES, Table

# Parallel lists, by rank: a row's clusters, their subspaces, and whether it is a core of each.
LISTS = pa.schema(
    {
        "clusters": pa.list_(pa.int64()),
        "subspaces": pa.list_(pa.int32()),
        "cores": pa.list_(pa.bool_()),
    }
)
PRIMARY, STATUS = "primary", "status"
# In some cluster; in none; in none of those that its missing values let us judge.
STATUSES = ("clustered", "no_cluster", "missing_values")
# Null unless the model describes the rows. The last is a feature's position.
CONFIDENCE = pa.schema(
    {
        "nearest": pa.int64(),
        "probability": pa.float64(),
        "outlier": pa.float64(),
        "outlier_column": pa.int64(),
    }
)
VERDICT = pa.schema([*LISTS, (PRIMARY, pa.int64()), (STATUS, pa.int8()), *CONFIDENCE])

# The memberships that cores give a batch's rows, from the batch and its values.
Reach = Callable[[pa.RecordBatch, np.ndarray], Memberships]

_OWN_ID = "own_id"
_COLUMNS_A_ROW = 4  # a wider row weighs as several when tasks are sized


@dataclass(frozen=True)
class Definitions:
    """What a task needs to make sense of a batch of clustered rows."""

    layout: Layout
    subspaces: list[Subspace]
    used: list[int]  # the features that the batch holds
    reads_items: bool = False  # values are then a CSR array of amounts
    lists_clusters: bool = False  # whether `subspaces` has one entry for each cluster

    def places(self, subspace: int) -> np.ndarray:
        """Where a subspace's columns are among `used`."""
        return np.searchsorted(self.used, self.subspaces[subspace].columns)


@dataclass(frozen=True)
class Clustering:
    rows: Rows  # key, id, features, outcomes and VERDICT
    definitions: Definitions

    def map(self, transform: Callable[..., pa.RecordBatch], schema: pa.Schema) -> Rows:
        """Call `transform(definitions, batch, values of the used columns)` on modest batches."""
        return self.rows.map(partial(_by_slice, self.definitions, transform), schema)


def clustered(table: Table, labeller: Labeller, members: Any, whole: bool = True) -> Clustering:
    """The rows that were searched. `members` are as in `Found`, for the plan that searched.

    `whole` keeps every feature and outcome, and not only the features that the labeller uses.
    """
    if not isinstance(members, list):
        return _joined_on_spark(table, labeller, SparkRows(members), whole)
    if not members:
        return clustered_by(table, labeller, lambda *_: NO_MEMBERSHIPS, whole)
    reached = memberships_of(members, labeller.core_subspaces)
    keys = table.rows.select([KEY]).collect()[KEY].to_numpy()
    return clustered_by(table, labeller, partial(_reached_by_key, keys, reached), whole)


def clustered_by(table: Table, labeller: Labeller, reach: Reach, whole: bool) -> Clustering:
    """In one pass over the rows, where they are."""
    rows, definitions = _needed(table, labeller, whole)
    label = partial(_by_slice, definitions, partial(_label, rows.engine.share(labeller), reach))
    return Clustering(packed_map(rows, label, pa.schema([*rows.schema, *VERDICT])), definitions)


def verdict_of(labeller: Labeller, values: np.ndarray, reached: Memberships) -> list[pa.Array]:
    """The fields of VERDICT for rows × the labeller's used columns."""
    (primary, memberships), confidence = labeller.judge(values, reached)
    status, left_out = (primary < 0).astype(np.int8), np.flatnonzero(primary < 0)
    if not labeller.reads_items:  # an item is never missing
        held = np.searchsorted(labeller.used, used_columns(labeller.subspaces))
        status[left_out] += np.isnan(values[np.ix_(left_out, held)]).any(axis=1)
    if confidence is None:
        sure = [pa.nulls(len(primary), field.type) for field in CONFIDENCE]
    else:
        sure = [pa.array(part, mask=~(part >= 0)) for part in confidence]
    fields = [*lists_by_row(len(primary), *memberships), pa.array(primary), pa.array(status), *sure]
    return [values.cast(field.type) for values, field in zip(fields, VERDICT, strict=True)]


def memberships_in(batch: pa.RecordBatch) -> Memberships:
    lengths = batch["clusters"].value_lengths().to_numpy()
    flat = (batch[name].flatten().to_numpy(zero_copy_only=False) for name in LISTS.names)
    return Memberships(np.repeat(np.arange(len(batch)), lengths), *flat)


def lists_by_row(count: int, row: np.ndarray, *entries: Any) -> list[pa.Array]:
    """Each of `entries` as `count` lists, given the ascending row of every entry."""
    offsets = np.concatenate([[0], np.cumsum(np.bincount(row, minlength=count))])
    return [pa.ListArray.from_arrays(offsets.astype(np.int32), values) for values in entries]


def _needed(table: Table, labeller: Labeller, whole: bool) -> tuple[Rows, Definitions]:
    outcomes: Sequence[str] = OUTCOMES.fields(range(len(table.described.columns)))
    label = [LABEL] * (LABEL in table.rows.schema.names)
    fields = (
        [*table.layout.fields(range(table.width)), *label, *outcomes]
        if whole
        else table.layout.fields(labeller.used)
    )
    rows = table.rows.select([KEY, ID, *fields])
    return rows, Definitions(
        table.layout,
        labeller.subspaces,
        labeller.used,
        labeller.reads_items,
        not labeller.cores_reach,
    )


def _by_slice(
    definitions: Definitions, transform: Callable[..., pa.RecordBatch], batch: pa.RecordBatch
) -> pa.RecordBatch:
    layout: Any = definitions.layout
    if definitions.reads_items:
        blocks = ((piece, layout.amounts(piece)) for piece in item_slices(batch))
    else:
        used = definitions.used
        blocks = ((piece, layout.matrix(piece, used)) for piece in slices(batch, len(used)))
    pieces = [transform(definitions, *block) for block in blocks]
    return pieces[0] if len(pieces) == 1 else pa.concat_batches(pieces)


def _label(
    labeller: Shared[Labeller],
    reach: Reach,
    _: Definitions,
    batch: pa.RecordBatch,
    values: np.ndarray,
) -> pa.RecordBatch:
    verdict = verdict_of(labeller.value, values, reach(batch, values))
    return pa.record_batch([*batch.columns, *verdict], pa.schema([*batch.schema, *VERDICT]))


def _reached_by_key(
    keys: np.ndarray, reached: Memberships, batch: pa.RecordBatch, _: np.ndarray
) -> Memberships:
    """For a batch of consecutive rows among those with the ascending `keys`."""
    return reached.slice(int(keys.searchsorted(batch[KEY][0].as_py())), len(batch))


def _joined_on_spark(
    table: Table, labeller: Labeller, members: SparkRows, whole: bool
) -> Clustering:
    if not (count := members.count()):
        return clustered(table, labeller, [], whole)
    needed, definitions = _needed(table, labeller, whole)
    # cogroup goes by the field ID, so for the journey the key takes that name.
    rows = needed.frame(members.data.sparkSession).toDF(ID, _OWN_ID, *needed.schema.names[2:])
    sides = {"rows": SparkRows(rows), "members": SparkRows(members.data.withColumnRenamed(KEY, ID))}
    size = count + table.count * (1 + len(needed.schema) // _COLUMNS_A_ROW)
    join = partial(_join, definitions, members.engine.share(labeller))
    schema = pa.schema([*needed.schema, *VERDICT])
    return Clustering(PackedRows(cogroup(sides, join, PACKED, size), schema), definitions)


def _join(definitions: Definitions, labeller: Shared[Labeller], sides: Sides) -> pa.Table:
    rows = sides["rows"].rename_columns([KEY, ID, *sides["rows"].column_names[2:]])
    rows = rows.take(np.argsort(rows[KEY].to_numpy(), kind="stable"))
    key, *entries = (sides["members"][n].to_numpy() for n in (ID, "cluster", "subspace", "core"))
    keys, order = rows[KEY].to_numpy(), np.lexsort((entries[0], key))
    reached = Memberships(keys.searchsorted(key[order]), *(entry[order] for entry in entries))
    label = partial(_label, labeller, partial(_reached_by_key, keys, reached))
    batches = (_by_slice(definitions, label, batch) for batch in modest_batches(rows))
    return pa.Table.from_batches(packed(batches), PACKED)
