"""Clusters that stay in Spark: their totals, their ranks and their members."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sspc_spark.engine.pinning import Pins
from sspc_spark.engine.rows import lookup_frame
from sspc_spark.search.plan import Found, Query

_ROWS_TO_BROADCAST = 200_000
_PARTITION_SHIFT = 33  # where monotonically_increasing_id keeps the partition's number


class Solution(NamedTuple):
    """Query and component numbers are distinct over all of one plan's solutions."""

    queries: dict[int, Query]  # by number, in the order asked
    parts: DataFrame  # see `solve`

    @classmethod
    def of_all(cls, solutions: Sequence["Solution"]) -> "Solution":
        queries = {n: query for solution in solutions for n, query in solution.queries.items()}
        return cls(queries, reduce(lambda a, b: a.unionByName(b), (one.parts for one in solutions)))

    def clusters(self, *more: Column) -> DataFrame:
        """component, query, first_core, cores and `more`, for those with enough cores."""
        totals = self.parts.groupBy("component").agg(
            F.max("query").alias("query"),
            F.min("first_core").alias("first_core"),
            F.sum("cores").alias("cores"),
            *more,
        )
        sizes = {query.min_size for query in self.queries.values()}
        if len(sizes) == 1:
            return totals.where(F.col("cores") >= sizes.pop())
        least = self.by_query(min_size=[query.min_size for query in self.queries.values()])
        return totals.join(least, "query").where("cores >= min_size").drop("min_size")

    def by_query(self, **columns: Sequence[int]) -> DataFrame:
        """A small table of `query` and some number for each."""
        return numbers(self.parts, query=list(self.queries), **columns)

    def members(self, ranks: DataFrame) -> DataFrame:
        """`Found.members`, given the component, cluster and subspace of those that are wanted."""
        rows = self.parts.join(ranks, "component").select(
            "cluster", "subspace", "cores", F.posexplode("keys").alias("place", "key")
        )
        return rows.selectExpr(
            "key", "cluster", "int(subspace) as subspace", "place < cores as core"
        )

    def ranked(self, clusters: DataFrame, pins: Pins) -> tuple[Found, int]:
        """These clusters by cores × columns, column positions and first core; and their number."""
        subspaces = [query.subspace for query in self.queries.values()]
        place_of = {c: place for place, c in enumerate(sorted({s.columns for s in subspaces}))}
        about = self.by_query(
            subspace=range(len(subspaces)),
            width=[len(subspace.columns) for subspace in subspaces],
            place=[place_of[subspace.columns] for subspace in subspaces],
        )
        ordered = clusters.join(about, "query").orderBy(
            (F.col("cores") * F.col("width")).desc(), "place", "first_core", "subspace"
        )
        ranks, count = _numbered(ordered.select("component", "subspace"), pins)
        return Found(subspaces, self.members(broadcast_if_few(ranks, count))), count


def numbers(beside: DataFrame, **columns: Sequence[int]) -> DataFrame:
    """A small table of longs from the driver, to be broadcast in joins."""
    table = pa.table({name: np.array(values, np.int64) for name, values in columns.items()})
    return lookup_frame(beside.sparkSession, table)


def broadcast_if_few(frame: DataFrame, most_rows: int) -> DataFrame:
    """Spares the other side of a join its shuffle, at a bounded cost to the driver."""
    return F.broadcast(frame) if most_rows <= _ROWS_TO_BROADCAST else frame


def corners() -> list[Column]:
    """Aggregates `low` and `high`: the box around a group's boxes."""
    return [
        F.expr(
            f"reduce(collect_list({name}), first({name}, true), "
            f"(a, b) -> zip_with(a, b, (x, y) -> {extreme}(x, y))) as {name}"
        )
        for name, extreme in (("low", "least"), ("high", "greatest"))
    ]


def _numbered(ordered: DataFrame, pins: Pins) -> tuple[DataFrame, int]:
    """Add `cluster`, each row's position, without bringing the rows to one task; count them."""
    marked = pins.snapshot(ordered.withColumn("mark", F.monotonically_increasing_id()))
    marked = marked.withColumn("part", F.shiftright("mark", _PARTITION_SHIFT))
    sizes = sorted(marked.groupBy("part").count().collect())
    parts, counts = np.array(sizes, np.int64).reshape(-1, 2).T
    shifts = counts.cumsum() - counts - (parts << _PARTITION_SHIFT)
    shifted = marked.join(numbers(marked, part=parts.tolist(), shift=shifts.tolist()), "part")
    return shifted.selectExpr("component", "subspace", "mark + shift as cluster"), int(counts.sum())
