"""Putting an array under the partitioned plan, and reading its results back."""

from collections import defaultdict
from contextlib import contextmanager

import numpy as np
import pyarrow as pa

from sspc_spark.compute.source import ArraySource
from sspc_spark.engine.fields import KEY
from sspc_spark.engine.partitioned.plan import BLOCK_ROWS_SETTING, PartitionedPlan
from sspc_spark.engine.rows import LocalRows, SparkRows
from sspc_spark.model.scaling import fit_scaling
from sspc_spark.reading.table import Table


@contextmanager
def settings(spark, changes):
    before = {key: spark.conf.get(key, None) for key in changes}
    for key, value in changes.items():
        spark.conf.set(key, value)
    try:
        yield
    finally:
        for key, value in before.items():
            spark.conf.unset(key) if value is None else spark.conf.set(key, value)


@contextmanager
def planned(spark, values, block_rows, *, metric="euclidean", partitions=2, keys=None):
    names = [f"f{column}" for column in range(values.shape[1])]
    keys = np.arange(len(values)) if keys is None else keys
    frame = LocalRows(pa.table([keys, *values.T], [KEY, *names])).frame(spark)
    table = Table(SparkRows(frame.repartition(partitions)), len(values), names)
    scaling = fit_scaling(ArraySource(values), "none")
    with (
        settings(spark, {BLOCK_ROWS_SETTING: block_rows}),
        PartitionedPlan(spark, table, scaling, metric) as plan,
    ):
        yield plan


def clusters_of(found):
    """(subspace, rows, cores) by rank."""
    grouped = defaultdict(list)
    for member in sorted(found.members.select("cluster", "key", "core", "subspace").collect()):
        grouped[member.cluster, member.subspace].append(member)
    assert [rank for rank, _ in grouped] == list(range(len(grouped)))
    return [
        (found.subspaces[subspace], [m.key for m in rows], [m.key for m in rows if m.core])
        for (_, subspace), rows in grouped.items()
    ]


def cached_tables(spark):
    return set(spark.sparkContext._jsc.getPersistentRDDs().keys())
