"""Time `sspc score` beside one plain Spark join and count, and the function on arrays.

python -m benchmarks.score [--rows 10000000] [--clusters 1000] [--text-ids] [--folder DIR]
python -m benchmarks.score --arrays
"""

import argparse
import json
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import MISSING, fields
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.harness import measure_command, print_header, print_row, timed

CONF = {"spark.driver.memory": "1g"}
CLASSES, FILES = 100, 8


def write_tables(folder, rows, clusters, text_ids):
    """Each row is in two clusters. Nine in ten have a primary one that follows their class."""
    random = np.random.default_rng(0)
    names = pa.array([f"class {n}" for n in range(CLASSES)])
    for name in ("data", "run/members"):
        (folder / name).mkdir(parents=True)
    for part, ids in enumerate(np.array_split(random.permutation(rows), FILES)):
        count, file = len(ids), f"part-{part}.parquet"
        ids = pc.utf8_lpad(pc.cast(ids, "string"), 10, "0") if text_ids else pa.array(ids)
        classes = random.integers(0, CLASSES, count)
        data = {"id": ids, "label": names.take(classes)} | dict(
            zip("xy", random.random((2, count)), strict=True)
        )
        pq.write_table(pa.table(data), folder / "data" / file)
        first = np.where(random.random(count) < 0.9, classes, random.integers(0, clusters, count))
        second = (first + random.integers(1, clusters, count)) % clusters
        members = {
            "id": pa.concat_arrays([ids, ids]),
            "cluster": np.concatenate([first, second]),
            "core": np.ones(2 * count, bool),
            "primary": np.arange(2 * count) < count,
        }
        shuffled = pa.table(members).take(random.permutation(2 * count))
        pq.write_table(shuffled, folder / "run/members" / file)


def write_manifest(folder):
    from sspc_spark.model.scaling import fit_scaling
    from sspc_spark.options.common import CommonOptions
    from sspc_spark.options.reading import ReadingOptions
    from sspc_spark.pipelines.context import Context
    from sspc_spark.reading.reading import read_table
    from sspc_spark.runs.manifest import Manifest

    with closing(Context(CommonOptions())) as context:
        options = ReadingOptions(id="id", label="label")
        table = read_table(str(folder / "data"), options, context.spark)
    unknown = {field.name: {} for field in fields(Manifest) if field.default is MISSING}
    known = {name: getattr(table, name) for name in ("fingerprint", "reading", "schema")}
    known |= {"search": "exhaustive", "seconds": 0, "rows": table.count}
    known |= {"counts": {"memberships": 2 * table.count}, "scaling": fit_scaling(table, "none")}
    (folder / "run/run.json").write_text(json.dumps(Manifest(**unknown | known).as_json()))


def join(spark, folder):
    members, data = (spark.read.parquet(str(folder / name)) for name in ("run/members", "data"))
    print(members.join(data.select("id", "label"), "id").count())


def score(spark, folder):
    from sspc_spark.cli.main import main

    assert not main(["score", f"{folder}/run", "--data", f"{folder}/data", "--label", "label"])


def step(name, folder):
    """In a process of its own. Prints its result, then its seconds once Spark had started."""
    from sspc_spark.engine.session import start_spark

    if name == "manifest":
        return write_manifest(folder)
    spark = start_spark(None, CONF)
    began = time.perf_counter()
    {"join": join, "score": score}[name](spark, folder)
    print(time.perf_counter() - began)
    return spark.stop()


def on_spark(folder, rows, clusters, text_ids):
    command = [sys.executable, "-m", "benchmarks.score", "--step"]
    if not (folder / "run/run.json").exists():
        write_tables(folder, rows, clusters, text_ids)
        measure_command([*command, "manifest", folder])
    print_header("work", "seconds", "ratio", "after Spark's start", "ratio", "peak MB")
    results, peer = {}, None
    for name in ("join", "score"):
        measured = measure_command([*command, name, folder])
        results[name], inner = measured.stdout.splitlines()
        times = np.array([measured.seconds, float(inner)])
        peer = times if peer is None else peer
        print_row(name, *np.column_stack([times, times / peer]).ravel(), measured.peak_mb)
    assert int(results["join"]) == 2 * rows
    assert abs(json.loads(results["score"])["accuracy"] - 0.9) < 0.01


def on_arrays():
    from sspc_spark.measures.score import score_clusters

    random = np.random.default_rng(0)

    def clusters(count, rows, size):
        return [
            {
                "columns": random.choice(16, 4, replace=False).tolist(),
                "rows": np.sort(random.choice(rows, size, replace=False)),
            }
            for _ in range(count)
        ]

    print_header("rows", "clusters", "memberships", "labels, s", "truth, s")
    for rows, count, size in (10**4, 20, 2000), (10**4, 2000, 2000), (10**6, 100_000, 40):
        found, truth = clusters(count, rows, size), clusters(10, rows, rows // 10)
        seconds = [
            timed(lambda: score_clusters(found, rows=rows, **against), 3)[0]  # noqa: B023
            for against in ({"labels": random.integers(0, 10, rows)}, {"truth": truth})
        ]
        print_row(f"{rows:,}", f"{count:,}", f"{count * size:,}", *seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--clusters", type=int, default=1000)
    parser.add_argument("--text-ids", action="store_true")
    parser.add_argument("--folder", help="keep the generated tables here, and use them again")
    parser.add_argument("--arrays", action="store_true", help="time score_clusters instead")
    parser.add_argument("--step", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.step:
        step(arguments.step[0], Path(arguments.step[1]))
    elif arguments.arrays:
        on_arrays()
    else:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(arguments.folder or scratch)
            on_spark(folder, arguments.rows, arguments.clusters, arguments.text_ids)
