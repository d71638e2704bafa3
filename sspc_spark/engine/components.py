"""Connected components of a graph in Spark, by randomised contraction.

In each round every node moves to the lowest-hashed node among itself and its neighbours, which
shrinks the graph by a constant factor in expectation, so O(log n) rounds suffice (Bögeholz, Brand
and Todor, "In-database connected component analysis"). What fits one task is finished there.
"""

import logging
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sspc_spark.engine.pinning import Pins
from sspc_spark.engine.rows import Batches, SparkRows

EDGES_IN_ONE_TASK = 2_000_000

_LABELS = pa.schema({"node": pa.int64(), "component": pa.int64()})

log = logging.getLogger(__name__)


class Components(NamedTuple):
    labels: DataFrame  # node, component (one of the component's nodes); every node once
    edges: list[int]  # how many there were at first, and after each round of joins

    @property
    def rounds(self) -> int:
        return len(self.edges) - 1


def connected_components(
    edges: DataFrame, pins: Pins, edges_in_one_task: int = EDGES_IN_ONE_TASK
) -> Components:
    """`edges` has the long columns `src` and `dst`, and is read more than once."""
    moves: list[DataFrame] = []
    sizes = [edges.count()]
    while sizes[-1] > edges_in_one_task:
        log.info("Linking clusters: round %d, %s edges", len(sizes), f"{sizes[-1]:,}")
        moves.append(_cut(pins, _moves(edges, salt=len(sizes))))
        edges = _cut(pins, _contracted(edges, moves[-1]))
        sizes.append(edges.count())
    labels = SparkRows(edges.repartition(1)).map_partitions(_label_in_task, _LABELS).data
    for move in reversed(moves):
        later = labels.withColumnRenamed("node", "target")
        labels = move.join(later, "target", "left").select(
            "node", F.coalesce("component", "target").alias("component")
        )
    return Components(pins.snapshot(labels), sizes)


def _cut(pins: Pins, frame: DataFrame) -> DataFrame:
    """Counted first: a checkpoint keeps Spark's guess at its size, which each round would cube."""
    with SparkRows(frame).kept() as rows:
        rows.count()
        return pins.snapshot(frame.select("*"), as_files=True)


def label_nodes(src: np.ndarray, dst: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct nodes of some edges, ascending, and the smallest node connected to each."""
    from scipy.sparse import coo_array, csgraph

    nodes, ends = np.unique(np.concatenate([src, dst]), return_inverse=True)
    graph = coo_array((np.ones(len(src), bool), ends.reshape(2, -1)), shape=(len(nodes),) * 2)
    labels = csgraph.connected_components(graph, directed=False)[1]
    return nodes, nodes[np.unique(labels, return_index=True)[1]][labels]


def _label_in_task(batches: Batches) -> Batches:
    if held := list(batches):
        edges = pa.Table.from_batches(held)
        labels = label_nodes(edges["src"].to_numpy(), edges["dst"].to_numpy())
        yield from pa.table(list(labels), _LABELS).to_batches(100_000)


def _moves(edges: DataFrame, salt: int) -> DataFrame:
    """node, target. The hash is one to one on longs, so a recomputed round agrees with itself."""

    def lot(name: str) -> F.Column:
        return F.xxhash64(F.lit(salt), name)

    lower = F.when(lot("src") < lot("dst"), F.col("src")).otherwise(F.col("dst"))
    offers = edges.select(F.explode(F.array("src", "dst")).alias("node"), lower.alias("target"))
    return offers.groupBy("node").agg(F.min_by("target", lot("target")).alias("target"))


def _contracted(edges: DataFrame, moves: DataFrame) -> DataFrame:
    for end in ("src", "dst"):
        moved = edges.withColumnRenamed(end, "node").join(moves, "node")
        edges = moved.drop("node").withColumnRenamed("target", end)
    ordered = F.least("src", "dst").alias("src"), F.greatest("src", "dst").alias("dst")
    return edges.where(F.col("src") != F.col("dst")).select(*ordered).distinct()
