"""The `members` and `labels` tables of a run or an assignment."""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa

from sspc_spark.engine.fields import ID
from sspc_spark.engine.rows import Rows
from sspc_spark.runs.clustering import CONFIDENCE, LISTS, PRIMARY, STATUS, STATUSES, memberships_in

# What `labels/` may hold beside the id.
LABELS = pa.schema(
    {
        "cluster": pa.int64(),
        "cluster_key": pa.string(),
        "clusters": pa.list_(pa.int64()),
        "cores": pa.list_(pa.bool_()),
        STATUS: pa.string(),
        "nearest": pa.int64(),
        "probability": pa.float64(),
        "outlier": pa.float64(),
        "outlier_column": pa.string(),
    }
)
RUN_LABELS = ("cluster", *CONFIDENCE.names)


def members_table(rows: Rows) -> Rows:
    fields = {"cluster": pa.int64(), "core": pa.bool_(), "primary": pa.bool_()}
    schema = pa.schema({ID: rows.schema.field(ID).type, **fields})
    return rows.select([ID, PRIMARY, *LISTS.names]).map(partial(_members, schema), schema)


def _members(schema: pa.Schema, batch: pa.RecordBatch) -> pa.RecordBatch:
    row, cluster, _, core = memberships_in(batch)
    primary = batch[PRIMARY].to_numpy()[row] == cluster
    return pa.record_batch([batch[ID].take(row), cluster, core, primary], schema)


def labels_table(
    rows: Rows, features: list[str], names: Sequence[str] = RUN_LABELS, keys: pa.Array | None = None
) -> Rows:
    """The id and the fields `names` of LABELS. `cluster_key` needs each cluster's key."""
    schema = pa.schema([(ID, rows.schema.field(ID).type), *map(LABELS.field, names)])
    named = pa.array(features, pa.string())

    def labels(batch: pa.RecordBatch) -> pa.RecordBatch:
        fields = [label_field(batch, name, named, keys) for name in names]
        return pa.record_batch([batch[ID], *fields], schema)

    return rows.map(labels, schema)


def label_field(
    verdict: pa.RecordBatch, name: str, features: pa.Array, keys: pa.Array | None = None
) -> pa.Array:
    """One of LABELS, from a batch that has VERDICT."""
    if name == "cluster_key":
        assert keys is not None
        primary = verdict[PRIMARY].to_numpy()
        return keys.take(pa.array(primary, mask=primary < 0))
    if name == STATUS:
        return pa.array(STATUSES).take(verdict[STATUS])
    if name == "outlier_column":
        return features.take(verdict[name])
    return verdict[PRIMARY if name == "cluster" else name]
