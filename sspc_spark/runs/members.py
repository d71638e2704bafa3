"""A run's `members` and `labels` tables."""

from functools import partial

import pyarrow as pa

from sspc_spark.engine.rows import Rows
from sspc_spark.reading.table import ID
from sspc_spark.runs.clustering import LISTS, PRIMARY, memberships_in


def members_table(rows: Rows) -> Rows:
    fields = {"cluster": pa.int64(), "core": pa.bool_(), "primary": pa.bool_()}
    schema = pa.schema({ID: rows.schema.field(ID).type, **fields})
    return rows.select([ID, PRIMARY, *LISTS.names]).map(partial(_members, schema), schema)


def _members(schema: pa.Schema, batch: pa.RecordBatch) -> pa.RecordBatch:
    row, cluster, _, core = memberships_in(batch)
    primary = batch[PRIMARY].to_numpy()[row] == cluster
    return pa.record_batch([batch[ID].take(row), cluster, core, primary], schema)


def labels_table(rows: Rows) -> Rows:
    schema = pa.schema({ID: rows.schema.field(ID).type, "cluster": pa.int64()})
    return rows.select([ID, PRIMARY]).map(lambda b: pa.record_batch(b.columns, schema), schema)
