"""The partitioned search on one single-core worker and on two: with new executors, and again.

python -m benchmarks.partitioned_workers FOLDER [--rows N] [--width D]
"""

import argparse
from functools import partial
from pathlib import Path

from pyspark.sql import SparkSession

from benchmarks.harness import print_header, print_row, timed
from benchmarks.partitioned_runs import MEMORY, TAU, Blobs
from sspc_spark.engine.fields import KEY
from sspc_spark.engine.partitioned.plan import PartitionedPlan
from sspc_spark.engine.rows import SparkRows
from sspc_spark.engine.session import start_spark
from sspc_spark.model.clusters import Subspace
from sspc_spark.model.scaling import fit_scaling
from sspc_spark.reading.table import Table
from sspc_spark.search.plan import Query
from tests.standalone import standalone


def search(spark: SparkSession, blobs: Blobs, source: Path) -> int:
    rows = spark.read.parquet(str(source)).toDF(KEY, *(f"f{n}" for n in range(blobs.width)))
    table = Table(SparkRows(rows), blobs.rows, blobs.columns)
    query = Query(Subspace(tuple(range(blobs.width)), blobs.eps, TAU), 1)
    with PartitionedPlan(spark, table, fit_scaling(table, "none"), "euclidean") as plan:
        return plan.every_cluster([query]).members.count()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=4_000_000)
    parser.add_argument("--width", type=int, default=12)
    given = parser.parse_args()
    folder, blobs = given.folder.resolve(), Blobs(given.rows, given.width)
    folder.mkdir(parents=True, exist_ok=True)
    print_header("workers", "first search, s", "second, s", "memberships")
    for workers in (1, 2):
        with standalone(folder / "cluster", workers, pinned=True) as cluster:
            spark = start_spark(cluster.url, cluster.conf | MEMORY)
            work = partial(search, spark, blobs, blobs.written(folder))
            print_row(workers, timed(work)[0], *timed(work))
            spark.stop()


if __name__ == "__main__":
    main()
