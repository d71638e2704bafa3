"""A run's `clusters` table: each cluster's definition, size, and range in the input's units."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from sspc_spark.engine.rows import Rows
from sspc_spark.model.clusters import Subspace
from sspc_spark.model.primary import groups
from sspc_spark.model.schema import Kind, Schema
from sspc_spark.runs.clustering import (
    PRIMARY,
    Clustering,
    Definitions,
    lists_by_row,
    memberships_in,
)

CLUSTERS = pa.schema(
    {
        "cluster": pa.int64(),
        "columns": pa.list_(pa.string()),
        "eps": pa.float64(),
        "tau": pa.int64(),
        "size": pa.int64(),
        "cores": pa.int64(),
        "low": pa.list_(pa.float64()),  # null for a category
        "high": pa.list_(pa.float64()),
        "primary_size": pa.int64(),
        # The rest is null until `with_fields` sets it.
        "name": pa.string(),
        "separation": pa.float64(),
        "stability": pa.float64(),
        "rule": pa.string(),
        "rule_precision": pa.float64(),
        "rule_recall": pa.float64(),
    }
)
# One row for each cluster and column that a batch holds.
_PARTS = pa.schema(
    dict.fromkeys(["cluster", "subspace", "column", "size", "cores", "primary_size"], pa.int64())
    | dict.fromkeys(["low", "high"], pa.float64())
)


def clusters_table(clustering: Clustering, schema: Schema) -> Rows:
    whole = partial(_whole, clustering.definitions.subspaces, schema)
    return clustering.map(_parts, _PARTS).regroup("cluster", whole, CLUSTERS)


def with_fields(clusters: Rows, fields: Mapping[str, Sequence[Any]]) -> Rows:
    """Set fields of CLUSTERS, given by rank. Clusters past the end of a list get null."""
    arrays = {
        name: pa.array([*own, None], CLUSTERS.field(name).type) for name, own in fields.items()
    }

    def set_fields(batch: pa.RecordBatch) -> pa.RecordBatch:
        for name, values in arrays.items():
            ranks = np.minimum(batch["cluster"].to_numpy(), len(values) - 1)
            batch = batch.set_column(batch.schema.get_field_index(name), name, values.take(ranks))
        return batch

    return clusters.map(set_fields, clusters.schema) if arrays else clusters


def _parts(definitions: Definitions, batch: pa.RecordBatch, values: np.ndarray) -> pa.RecordBatch:
    row, cluster, subspace, core = memberships_in(batch)
    is_primary, parts = batch[PRIMARY].to_numpy()[row] == cluster, []
    for number, entries in groups(subspace):
        entries = entries[np.argsort(cluster[entries], kind="stable")]
        starts = np.flatnonzero(np.diff(cluster[entries], prepend=-1))
        if definitions.reads_items:
            held: Any = values[row[entries]][:, definitions.subspaces[number].columns]
            points = held.toarray()
        else:
            points = values[np.ix_(row[entries], definitions.places(number))]
        part = np.broadcast_arrays(
            cluster[entries[starts], None],
            number,
            definitions.subspaces[number].columns,
            np.diff(starts, append=len(entries))[:, None],
            np.add.reduceat(core[entries], starts, dtype=np.int64)[:, None],
            np.add.reduceat(is_primary[entries], starts, dtype=np.int64)[:, None],
            np.fmin.reduceat(points, starts),
            np.fmax.reduceat(points, starts),
        )
        parts.append([field.ravel() for field in part])
    if definitions.lists_clusters:  # one that no row joins still gets its line, and so its key
        for number, (columns, _, _) in enumerate(definitions.subspaces):
            parts.append(
                list(np.broadcast_arrays(number, number, columns, 0, 0, 0, np.nan, np.nan))
            )
    if not parts:
        return pa.RecordBatch.from_pylist([], _PARTS)
    return pa.record_batch([np.concatenate(field) for field in zip(*parts, strict=True)], _PARTS)


def _whole(subspaces: list[Subspace], schema: Schema, parts: pa.Table) -> pa.Table:
    part = {name: parts[name].to_numpy() for name in _PARTS.names}
    cell = part["cluster"] * len(schema.columns) + part["column"]
    order = np.argsort(cell)
    starts = np.flatnonzero(np.diff(cell[order], prepend=-1))

    def merged(name: str, how: np.ufunc = np.minimum) -> np.ndarray:
        return how.reduceat(part[name][order], starts)

    clusters, first, row = np.unique(merged("cluster"), return_index=True, return_inverse=True)
    subspace, column = merged("subspace")[first], merged("column")
    low, high = merged("low", np.fmin), merged("high", np.fmax)
    no_range = np.isin(column, schema.positions(Kind.CATEGORY)) | np.isnan(low)
    columns, low, high = lists_by_row(
        len(clusters),
        row,
        pa.array(schema.names, pa.string()).take(column),
        pa.array(low, mask=no_range),
        pa.array(high, mask=no_range),
    )
    eps = pa.array([each.eps for each in subspaces], pa.float64()).take(subspace)
    tau = pa.array([each.tau for each in subspaces], pa.int64()).take(subspace)
    size, cores, primary = (merged(n, np.add)[first] for n in ("size", "cores", "primary_size"))
    known = [clusters, columns, eps, tau, size, cores, low, high, primary]
    unknown = [pa.nulls(len(clusters), field.type) for field in list(CLUSTERS)[len(known) :]]
    return pa.table([*known, *unknown], schema=CLUSTERS)
