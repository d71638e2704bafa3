"""The whole default command on a million rows of Parquet, beside Spark MLlib's k-means.

python -m benchmarks.concise_command [ROWS]
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.generators import Group, planted
from benchmarks.harness import SSPC, measure_command, print_header, print_row
from sspc_spark.measures.score import score_clusters

REPEATS = 2

# Like the command, it starts Spark, reads the file, and stores a label for each row.
K_MEANS = """
import sys
from pyspark.ml.clustering import KMeans
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import SparkSession

settings = {"spark.ui.enabled": "false", "spark.driver.memory": "4g"}
spark = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
table = spark.read.parquet(sys.argv[1])
vectors = VectorAssembler(inputCols=table.columns, outputCol="features").transform(table)
model = KMeans(k=10, seed=0).fit(vectors)
model.transform(vectors).select("prediction").write.mode("overwrite").parquet(sys.argv[2])
"""


def stored_clusters(run: Path) -> list[Group]:
    members = pq.read_table(run / "members")
    ids, numbers = members["id"].to_numpy(), members["cluster"].to_numpy()
    return [
        Group(
            tuple(int(name[1:]) for name in one["columns"]), np.sort(ids[numbers == one["cluster"]])
        )
        for one in pq.read_table(run / "clusters", columns=["cluster", "columns"]).to_pylist()
    ]


def main(rows: int) -> None:
    values, truth = planted(rows, 20, seed=100)
    env = os.environ | {"PYSPARK_PYTHON": sys.executable}
    with tempfile.TemporaryDirectory() as name:
        table, run, labels = (Path(name, leaf) for leaf in ("table.parquet", "run", "labels"))
        columns = {f"c{at}": column for at, column in enumerate(values.T)}
        pq.write_table(pa.table(columns), table, row_group_size=125_000)
        commands = {
            "sspc cluster": [*SSPC, "cluster", table, "--output", run, "--overwrite"],
            "MLlib k-means, k = 10": [sys.executable, "-c", K_MEANS, table, labels],
        }
        print_header("command", "seconds", "peak MB")
        for title, command in commands.items():
            best = min(measure_command(command, env) for _ in range(REPEATS))
            print_row(title, f"{best.seconds:.1f}", best.peak_mb)
        e4sc = score_clusters(stored_clusters(run), rows=rows, truth=truth)["e4sc"]
        print(f"\nE4SC of the run: {e4sc:.3f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
