"""A run's `clusters` table: each cluster's definition, size, and range in the input's units."""

from functools import partial

import numpy as np
import pyarrow as pa

from sspc_spark.engine.rows import Rows
from sspc_spark.model.clusters import Subspace
from sspc_spark.model.primary import groups
from sspc_spark.runs.clustering import (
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
        "low": pa.list_(pa.float64()),
        "high": pa.list_(pa.float64()),
    }
)
# One row for each cluster and column that a batch holds.
_PARTS = pa.schema(
    dict.fromkeys(["cluster", "subspace", "column", "size", "cores"], pa.int64())
    | dict.fromkeys(["low", "high"], pa.float64())
)


def clusters_table(clustering: Clustering, features: list[str]) -> Rows:
    whole = partial(_whole, clustering.definitions.subspaces, features)
    return clustering.map(_parts, _PARTS).regroup("cluster", whole, CLUSTERS)


def _parts(definitions: Definitions, batch: pa.RecordBatch, values: np.ndarray) -> pa.RecordBatch:
    row, cluster, subspace, core = memberships_in(batch)
    used, parts = definitions.used, []
    for number, entries in groups(subspace):
        entries = entries[np.argsort(cluster[entries], kind="stable")]
        starts = np.flatnonzero(np.diff(cluster[entries], prepend=-1))
        points = values[np.ix_(row[entries], definitions.places(number, used))]
        part = np.broadcast_arrays(
            cluster[entries[starts], None],
            number,
            definitions.subspaces[number].columns,
            np.diff(starts, append=len(entries))[:, None],
            np.add.reduceat(core[entries].astype(np.int64), starts)[:, None],
            np.minimum.reduceat(points, starts),
            np.maximum.reduceat(points, starts),
        )
        parts.append([field.ravel() for field in part])
    if not parts:
        return pa.RecordBatch.from_pylist([], _PARTS)
    return pa.record_batch([np.concatenate(field) for field in zip(*parts, strict=True)], _PARTS)


def _whole(subspaces: list[Subspace], features: list[str], parts: pa.Table) -> pa.Table:
    part = {name: parts[name].to_numpy() for name in _PARTS.names}
    cell = part["cluster"] * len(features) + part["column"]
    order = np.argsort(cell)
    starts = np.flatnonzero(np.diff(cell[order], prepend=-1))

    def merged(name: str, how: np.ufunc = np.minimum) -> np.ndarray:
        return how.reduceat(part[name][order], starts)

    clusters, first, row = np.unique(merged("cluster"), return_index=True, return_inverse=True)
    subspace = merged("subspace")[first]
    columns, low, high = lists_by_row(
        len(clusters),
        row,
        pa.array(features, pa.string()).take(merged("column")),
        merged("low"),
        merged("high", np.maximum),
    )
    eps = pa.array([each.eps for each in subspaces], pa.float64()).take(subspace)
    tau = pa.array([each.tau for each in subspaces], pa.int64()).take(subspace)
    size, cores = merged("size", np.add)[first], merged("cores", np.add)[first]
    return pa.table([clusters, columns, eps, tau, size, cores, low, high], schema=CLUSTERS)
