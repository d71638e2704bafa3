"""Matching a run's clusters to an earlier run's. Only counts by cluster reach the driver."""

from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from sspc_spark.engine.cogroup import Sides, cogroup
from sspc_spark.engine.fields import ID
from sspc_spark.engine.ids import id_text
from sspc_spark.engine.pinning import Pins
from sspc_spark.engine.rows import Rows
from sspc_spark.measures.succession import Link, Shared, Side, candidates, one_to_one
from sspc_spark.pipelines.context import Context
from sspc_spark.pipelines.tally import positions
from sspc_spark.reading.table import Table
from sspc_spark.runs.clustering import LISTS, memberships_in
from sspc_spark.runs.opening import Run

# With more pairs of clusters than this, only clusters in the very same columns are compared.
MOST_PAIRS = 1_000_000

_ANY = -1  # in place of the other side's cluster: the count is a cluster's size
_COUNTS = pa.schema(dict.fromkeys(["now", "then", "rows"], pa.int64()))


class _Families(NamedTuple):
    """A number for each cluster. Only clusters with equal numbers are compared."""

    now: np.ndarray
    then: np.ndarray


def successors(
    context: Context, table: Table, clusters: Rows, members: Rows, previous: Run
) -> list[Link]:
    """Overlap is taken in two ways, and a pair of clusters gets the better.

    The table's rows are assigned to the earlier clusters, which needs no row to be in both tables.
    And if both runs name their rows alike, the rows in both are followed by id, wherever they went.
    """
    now, then = _side(clusters), _side(previous.rows("clusters"))
    if not now.columns or not then.columns:
        return []
    size = table.count + previous.manifest.rows + int(now.sizes.sum() + then.sizes.sum())
    count = partial(_shared, _families(now, then), size)
    own = {"now": members.select([ID, "cluster"])}
    with closing(Pins()) as pins:
        rows = (
            previous.model()
            .assign_table(table, context.spark, pins)
            .rows.select([ID, *LISTS.names])
        )
        schema = pa.schema({ID: rows.schema.field(ID).type, "cluster": pa.int64()})
        by_place = count(own | {"then": rows.map(partial(_entries, schema), schema)})
    links = candidates(now, then, by_place)
    id_columns = _id_columns(table.reading)
    if id_columns and id_columns == _id_columns(previous.manifest.reading):
        sides = own | {
            "then": previous.rows("members").select([ID, "cluster"]),
            "now_ids": table.rows.select([ID]),
            "then_ids": previous.rows("labels").select([ID]),
        }
        if len({rows.schema.field(ID).type for rows in sides.values()}) > 1:
            sides = {name: _with_text_ids(rows) for name, rows in sides.items()}
        links += candidates(now, then, count(sides))
    return one_to_one(links)


def _id_columns(reading: dict) -> list[str]:
    return (reading.get("pivot") or [])[:1] or reading.get("id") or []


def _side(clusters: Rows) -> Side:
    table = clusters.select(["cluster", "columns", "size"]).collect().sort_by("cluster")
    return Side(list(map(frozenset, table["columns"].to_pylist())), table["size"].to_numpy())


def _families(now: Side, then: Side) -> _Families:
    if len(now.columns) * len(then.columns) <= MOST_PAIRS:
        return _Families(np.zeros_like(now.sizes), np.zeros_like(then.sizes))
    numbers = {names: at for at, names in enumerate({*now.columns, *then.columns})}
    return _Families(*(np.array([numbers[names] for names in s.columns]) for s in (now, then)))


def _entries(schema: pa.Schema, batch: pa.RecordBatch) -> pa.RecordBatch:
    row, cluster, _, _ = memberships_in(batch)
    return pa.record_batch([batch[ID].take(row), cluster], schema)


def _with_text_ids(rows: Rows) -> Rows:
    schema = rows.schema.set(0, pa.field(ID, pa.string()))
    return rows.map(lambda b: pa.record_batch([id_text(b[0]), *b.columns[1:]], schema), schema)


def _shared(families: _Families, size: int, sides: dict[str, Rows]) -> Shared:
    counted = cogroup(sides, partial(_count, families), _COUNTS, size)
    total = counted.fold(pa.table, _added) or _COUNTS.empty_table()
    now, then, rows = (total[name].to_numpy() for name in _COUNTS.names)
    now_sizes, then_sizes = np.zeros_like(families.now), np.zeros_like(families.then)
    now_sizes[now[then == _ANY]] = rows[then == _ANY]
    then_sizes[then[now == _ANY]] = rows[now == _ANY]
    pairs = (now != _ANY) & (then != _ANY)
    return Shared(now[pairs], then[pairs], rows[pairs], now_sizes, then_sizes)


def _added(one: pa.Table, other: pa.Table) -> pa.Table:
    sums = pa.concat_tables([one, other]).group_by(["now", "then"]).aggregate([("rows", "sum")])
    return sums.select(["now", "then", "rows_sum"]).rename_columns(_COUNTS.names)


def _count(families: _Families, sides: Sides) -> pa.Table:
    now, then = sides["now"], sides["then"]
    if "now_ids" in sides:
        now = now.filter(positions(now[ID], sides["then_ids"][ID]) >= 0)
        then = then.filter(positions(then[ID], sides["now_ids"][ID]) >= 0)
    ids = pa.chunked_array([*now[ID].chunks, *then[ID].cast(now[ID].type).chunks], now[ID].type)
    own, others = now["cluster"].to_numpy(), then["cluster"].to_numpy()
    family = np.append(families.now[own], families.then[others])
    spots, spot = np.unique(family * len(ids) + positions(ids, ids), return_inverse=True)

    def holds(clusters: np.ndarray, places: np.ndarray, count: int) -> sparse.csr_array:
        entries = np.ones(len(clusters), np.int64), (clusters, places)
        return sparse.csr_array(entries, shape=(count, len(spots)))

    ours = holds(own, spot[: len(own)], len(families.now))
    pairs = (ours @ holds(others, spot[len(own) :], len(families.then)).T).tocoo()
    own, own_sizes = np.unique(own, return_counts=True)
    others, other_sizes = np.unique(others, return_counts=True)
    parts = [pairs.row, pairs.col, pairs.data], [own, _ANY, own_sizes], [_ANY, others, other_sizes]
    counts = np.hstack([np.stack(np.broadcast_arrays(*part)) for part in parts]).astype(np.int64)
    return pa.table(list(counts), schema=_COUNTS)
