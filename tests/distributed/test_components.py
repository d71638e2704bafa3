import math

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import coo_array, csgraph

from sspc_spark.engine.components import connected_components
from sspc_spark.engine.pinning import Pins, scratch_in
from sspc_spark.engine.storage import folder_at
from tests.partitioned import cached_tables, settings

NODES = 1600


def shapes():
    """Side by side: a chain in order, a star, a sparse random graph, and loops and repeats."""
    chain = np.c_[np.arange(999), np.arange(1, 1000)]
    star = np.c_[np.full(199, 1000), np.arange(1001, 1200)]
    random = np.random.default_rng(0).integers(1200, 1590, (220, 2))
    return np.concatenate([chain, star, random, [[1595, 1595], [1598, 1599], [1599, 1598]]])


def groups(nodes, labels):
    return {frozenset(nodes[labels == label].tolist()) for label in set(labels.tolist())}


@pytest.mark.parametrize(
    ("in_one_task", "on_disk", "adaptive"),
    [(10**6, True, True), (20, True, True), (300, False, False)],
)
def test_components_are_scipys(spark, tmp_path, in_one_task, on_disk, adaptive):
    edges = shapes()
    ids = np.r_[-(2**63), np.arange(NODES - 2) * 2**50, 2**63 - 1]
    frame = spark.createDataFrame(pa.table(list(ids[edges.T]), ["src", "dst"]))
    cached = cached_tables(spark)
    pins, scratch = Pins(), folder_at(str(tmp_path / "s"), lambda: spark) if on_disk else None
    with settings(spark, {"spark.sql.adaptive.enabled": adaptive}), scratch_in(scratch):
        found = connected_components(frame, pins, in_one_task)
        nodes, labels = (column.to_numpy() for column in found.labels.toArrow().columns)
        assert any(tmp_path.iterdir()) == (on_disk and found.rounds > 0)
        pins.release()

    graph = coo_array((np.ones(len(edges)), edges.T), shape=(NODES, NODES))
    used = np.unique(edges)
    assert len(nodes) == len(used)
    assert groups(nodes, labels) == groups(ids[used], csgraph.connected_components(graph)[1][used])
    assert (found.rounds > 0) == (in_one_task < len(edges))
    assert found.rounds <= max(0, math.log2(len(edges) / in_one_task) + 2)
    assert not any(tmp_path.iterdir())
    assert cached_tables(spark) <= cached


def test_a_graph_with_no_edges(spark):
    pins = Pins()
    nothing = spark.range(0).selectExpr("id as src", "id as dst")
    assert connected_components(nothing, pins).labels.collect() == []
    pins.release()
