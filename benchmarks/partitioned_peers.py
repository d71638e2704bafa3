"""The partitioned plan beside the textbook Spark pipeline, and its components beside GraphFrames'.

python -m benchmarks.partitioned_peers FOLDER {pipeline,components} --size N --jars A.jar,B.jar

Needs graphframes-py on PYTHONPATH, and the jars io.graphframes:graphframes-spark4_2.13 and
graphframes-graphx-spark4_2.13 of the same version.
"""

import argparse
import itertools
import time
from collections.abc import Callable
from functools import partial, reduce
from operator import add
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from graphframes import GraphFrame
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from benchmarks.harness import print_header, print_row
from benchmarks.partitioned_runs import TAU, Blobs, run_partitioned
from sspc_spark.engine.components import connected_components
from sspc_spark.engine.pinning import Pins
from sspc_spark.engine.session import start_spark


def session(folder: Path, jars: str) -> SparkSession:
    spark = start_spark(None, {"spark.jars": jars, "spark.driver.memory": "8g"})
    spark.sparkContext.setCheckpointDir(str(folder / "graphframes-checkpoints"))
    return spark


def graphframes(nodes: DataFrame, edges: DataFrame, algorithm: str) -> DataFrame:
    # -1 leaves skew to adaptive execution, which GraphFrames' documentation calls much faster.
    return GraphFrame(nodes, edges).connectedComponents(algorithm, broadcastThreshold=-1)


def textbook(rows: DataFrame, blobs: Blobs) -> DataFrame:
    """id, component, core: by a grid self-join, a degree filter and GraphFrames."""
    names, eps = blobs.columns, blobs.eps
    cells = [f"cell_{name}" for name in names]
    gridded = rows.select("*", *(F.floor(F.col(n) / eps).alias(f"cell_{n}") for n in names))
    shifts = F.lit([list(shift) for shift in itertools.product([-1, 0, 1], repeat=blobs.width)])
    around = gridded.withColumn("shift", F.explode(shifts)).select(
        F.col("id").alias("dst"),
        *(F.col(name).alias(f"other_{name}") for name in names),
        *((F.col(cell) + F.col("shift")[at]).alias(cell) for at, cell in enumerate(cells)),
    )
    gaps = [F.col(name) - F.col(f"other_{name}") for name in names]
    pairs = (
        gridded.withColumnRenamed("id", "src")
        .join(around, cells)
        .where((reduce(add, (gap * gap for gap in gaps)) <= eps * eps) & F.expr("src != dst"))
        .select("src", "dst")
        .persist()
    )
    cores = pairs.groupBy("src").count().where(F.col("count") >= TAU).selectExpr("src as id")
    cores = cores.persist()
    to_cores = pairs.join(cores.withColumnRenamed("id", "dst"), "dst")
    as_source = cores.withColumnRenamed("id", "src")
    labels = graphframes(cores, to_cores.where("src < dst").join(as_source, "src"), "two_phase")
    borders = to_cores.join(as_source, "src", "anti").join(labels, F.expr("dst = id"))
    return labels.selectExpr("id", "component", "true as core").union(
        borders.selectExpr("src", "component", "false").distinct()
    )


def as_clusters(members: Path, cluster: str) -> set[frozenset[tuple[int, bool]]]:
    grouped = pq.read_table(members).group_by(cluster).aggregate([("id", "list"), ("core", "list")])
    return {frozenset(zip(g["id_list"], g["core_list"], strict=True)) for g in grouped.to_pylist()}


def pipeline(folder: Path, size: int, jars: str) -> None:
    blobs = Blobs(size, 3)
    source, output = blobs.written(folder), folder / "textbook-members"
    ours = run_partitioned(source, blobs.options, None)
    print_header("rows", "sspc s", "textbook s", "ratio", "same clusters")
    started = time.perf_counter()
    rows = session(folder, jars).read.parquet(str(source))
    textbook(rows, blobs).write.parquet(str(output), mode="overwrite")
    seconds = time.perf_counter() - started
    same = as_clusters(output, "component") == as_clusters(ours.folder / "members", "cluster")
    print_row(f"{size:,}", ours.seconds, seconds, seconds / ours.seconds, same)


def cpu_timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """The CPU seconds of this process, the JVM and the Python workers together; and the result."""

    def used() -> float:
        this = psutil.Process()
        return sum(sum(one.cpu_times()[:4]) for one in [this, *this.children(recursive=True)])

    before = used()
    result = work()
    return used() - before, result


def components(folder: Path, size: int, jars: str) -> None:
    spark, random = session(folder, jars), np.random.default_rng(0)
    ids = random.permutation(size + 1)
    shapes = {
        "warm-up": (ids[:14], ids[1:15]),
        "chain": (ids[:-1], ids[1:]),
        "star": (np.full(size, ids[0]), ids[1:]),
        "random": tuple(random.integers(size, size=(2, size))),
    }

    def ours(edges: DataFrame, *edges_in_one_task: int) -> tuple[int, int]:
        pins = Pins()
        found = connected_components(edges, pins, *edges_in_one_task)
        count = found.labels.select("component").distinct().count()
        pins.release()
        return count, found.rounds

    def theirs(edges: DataFrame, algorithm: str) -> int:
        nodes = edges.selectExpr("explode(array(src, dst)) as id").distinct()
        count = graphframes(nodes, edges, algorithm).select("component").distinct().count()
        spark.catalog.clearCache()
        return count

    print_header("CPU s", "sspc", "with forced rounds", "rounds", "two-phase", "contraction")
    for name, ends in shapes.items():
        pq.write_table(pa.table(list(ends), ["src", "dst"]), folder / f"{name}.parquet")
        edges = spark.read.parquet(str(folder / f"{name}.parquet"))
        default, (count, _) = cpu_timed(partial(ours, edges))
        # As for a graph 100 times what one task takes.
        forced, (again, rounds) = cpu_timed(partial(ours, edges, max(10, len(ends[0]) // 100)))
        peers = [
            cpu_timed(partial(theirs, edges, a)) for a in ("two_phase", "randomized_contraction")
        ]
        assert {again, *(found for _, found in peers)} == {count}
        if name != "warm-up":
            print_row(name, default, forced, rounds, *(seconds for seconds, _ in peers))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("what", choices=["pipeline", "components"])
    parser.add_argument("--size", type=int, required=True, help="rows, or edges")
    parser.add_argument("--jars", required=True)
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    run = pipeline if given.what == "pipeline" else components
    run(given.folder.resolve(), given.size, given.jars)


if __name__ == "__main__":
    main()
