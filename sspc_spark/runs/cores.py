"""A model's core rows as a table, which may be too large for any one task."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from sspc_spark.engine.rows import LocalRows, Rows, SparkRows
from sspc_spark.model.clusters import Subspace
from sspc_spark.model.cores import Cores, cores_of, used_columns
from sspc_spark.model.labelling import Labeller
from sspc_spark.model.primary import Memberships
from sspc_spark.model.scaling import Scaling
from sspc_spark.runs.clustering import Clustering, Definitions, lists_by_row, memberships_in

# One row for each input row that is a core anywhere: see `Cores`.
CORES = pa.schema(
    {
        "clusters": pa.list_(pa.int64()),
        "subspaces": pa.list_(pa.int32()),
        "columns": pa.list_(pa.int32()),
        "values": pa.list_(pa.float64()),
    }
)
# The clusters and values in the cores that a task holds at once. Each takes 20 bytes, and about
# as much again when indexed.
PIECE_ENTRIES = 10_000_000


def cores_table(clustering: Clustering, labeller: Labeller) -> Rows:
    if labeller.reads_items:
        return LocalRows(CORES.empty_table())
    return clustering.map(partial(_of_batch, labeller.scaling, labeller.core_subspaces), CORES)


def cores_of_array(labeller: Labeller, memberships: Memberships, values: np.ndarray) -> Rows:
    """`values` holds all features."""
    if labeller.reads_items:
        return LocalRows(CORES.empty_table())
    every = list(range(values.shape[1]))
    batch = _as_lists(labeller.scaling, labeller.core_subspaces, memberships, values, every)
    return LocalRows(pa.table(batch))


def piece_count(cores: Rows) -> int:
    if isinstance(cores, SparkRows):  # counted in the JVM, to which lists cost far less
        entries = cores.data.selectExpr("sum(size(clusters) + size(`values`))").collect()[0][0]
    else:
        entries = cores.fold(lambda b: len(b[0].flatten()) + len(b[-1].flatten()), int.__add__)
    return max(1, -(-(entries or 0) // PIECE_ENTRIES))


def pieces(cores: Rows, count: int) -> Iterator[Cores]:
    """The cores in `count` parts, each brought here only when it is asked for."""
    for piece in range(count):
        if count == 1:
            yield _as_arrays(cores.collect())
        elif isinstance(cores, SparkRows):
            # By content, which no second reading can change. Equal rows count once.
            chosen = cores.data.where(f"pmod(xxhash64(`values`), {count}) = {piece}")
            yield _as_arrays(SparkRows(chosen.distinct()).collect())
        else:
            yield _as_arrays(cores.collect().take(np.arange(piece, cores.count(), count)))


def _of_batch(
    scaling: Scaling,
    subspaces: list[Subspace],
    definitions: Definitions,
    batch: pa.RecordBatch,
    values: np.ndarray,
) -> pa.RecordBatch:
    return _as_lists(scaling, subspaces, memberships_in(batch), values, definitions.used)


def _as_lists(
    scaling: Scaling,
    subspaces: list[Subspace],
    memberships: Memberships,
    values: np.ndarray,
    held: list[int],
) -> pa.RecordBatch:
    """`values` has the features `held`."""
    used = used_columns(subspaces)

    def scaled(rows: np.ndarray) -> np.ndarray:
        return scaling.apply(values[np.ix_(rows, np.searchsorted(held, used))], used)

    cores = cores_of(memberships, subspaces, scaled)
    lists = lists_by_row(cores.rows, *cores[:3]) + lists_by_row(cores.rows, *cores[3:])
    return pa.record_batch(lists, CORES)


def _as_arrays(table: pa.Table) -> Cores:
    clusters, subspaces, columns, values = (table[name].combine_chunks() for name in CORES.names)

    def rows(lists: pa.ListArray) -> np.ndarray:
        return np.repeat(np.arange(len(lists)), lists.value_lengths().to_numpy())

    def flat(*lists: pa.ListArray) -> Iterator[np.ndarray]:
        return (one.flatten().to_numpy() for one in lists)

    parts = rows(clusters), *flat(clusters, subspaces), rows(values), *flat(columns, values)
    return Cores(*parts)
