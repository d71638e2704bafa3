"""Taste groups in a long table of ratings: the whole command against MLlib's ALS and k-means.

python -m benchmarks.items [--lines N...] [--items N] [--no-peer]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.metrics import adjusted_mutual_info_score

from benchmarks.harness import measure_command, print_header, print_row

GROUPS, GROUP_ITEMS, LOYALTY = 12, 30, 0.4
LINES_A_ROW = 50
SPARK = {"spark.master": "local[*]", "spark.driver.memory": "1g"}
_ROWS_A_FILE = 50_000


def write_ratings(folder: Path, rows: int, items: int, seed: int = 0) -> np.ndarray:
    """Write Parquet files of user, item and rating, and return each user's group (-1 for none).

    Activity is log-normal and popularity follows Zipf's law. Three users in four are in a group,
    and rate each of its items with the probability `LOYALTY`, a star above their casual ratings.
    """
    rng = np.random.default_rng(seed)
    popularity = rng.permutation(1 / (np.arange(items) + 20))
    tastes = rng.choice(items, (GROUPS, GROUP_ITEMS), replace=False)
    truth = rng.integers(-GROUPS // 3, GROUPS, rows).clip(-1)
    casual = LINES_A_ROW - 0.75 * LOYALTY * GROUP_ITEMS
    folder.mkdir()
    for start in range(0, rows, _ROWS_A_FILE):
        group = truth[start : start + _ROWS_A_FILE]
        sizes = 1 + rng.poisson(casual * rng.lognormal(-0.5, 1, len(group)))
        user = np.repeat(np.arange(len(group)), sizes)
        item = rng.choice(items, len(user), p=popularity / popularity.sum())
        loyal = (rng.random((len(group), GROUP_ITEMS)) < LOYALTY) & (group >= 0)[:, None]
        fan, place = np.nonzero(loyal)
        cells = np.r_[fan * items + tastes[group[fan], place], user * items + item]
        cells, first = np.unique(cells, return_index=True)
        rating = rng.integers(1, 5, len(cells)) + (first < len(fan))
        lines = {"user": start + cells // items, "item": cells % items, "rating": rating}
        shuffled = pa.table(lines).take(rng.permutation(len(cells)))
        pq.write_table(shuffled, folder / f"{start}.parquet")
    return truth


def als_and_kmeans(input: str, output: str) -> None:
    """ALS with its defaults on implicit feedback, then k-means, told k, on unit user factors."""
    from pyspark.ml.clustering import KMeans
    from pyspark.ml.feature import Normalizer
    from pyspark.ml.functions import array_to_vector
    from pyspark.ml.recommendation import ALS
    from pyspark.sql import SparkSession

    spark = SparkSession.builder.config(map=dict(SPARK)).getOrCreate()
    users = ALS(implicitPrefs=True, seed=0).fit(spark.read.parquet(input)).userFactors
    users = users.select("id", array_to_vector("features").alias("factors"))
    users = Normalizer(inputCol="factors", outputCol="features").transform(users).cache()
    model = KMeans(k=GROUPS + 1, seed=0, predictionCol="cluster").fit(users)
    model.transform(users).select("id", "cluster").write.parquet(f"{output}/labels")


def commands(input: Path, output: Path) -> dict[str, list]:
    settings = [word for pair in SPARK.items() for word in ("--conf", "=".join(pair))]
    cluster = ["cluster", input, "--pivot", "user,item,rating", "--output", output / "sspc"]
    peer = f"from benchmarks.items import *; als_and_kmeans('{input}', '{output}/MLlib')"
    return {
        "sspc": [sys.executable, "-m", "sspc_spark", *cluster, *settings],
        "MLlib": [sys.executable, "-c", peer],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--lines", type=int, nargs="+", default=[5_000_000, 50_000_000])
    parser.add_argument("--items", type=int, default=100_000)
    parser.add_argument("--no-peer", action="store_true")
    given = parser.parse_args()
    print_header(
        "lines", "rows", "program", "groups", "AMI", "seconds", "CPU seconds", "all processes, MB"
    )
    for wanted in given.lines:
        with tempfile.TemporaryDirectory() as name:
            input = Path(name, "ratings")
            truth = write_ratings(input, wanted // LINES_A_ROW, given.items)
            lines = sum(pq.read_metadata(part).num_rows for part in input.iterdir())
            for program, command in commands(input, Path(name)).items():
                if program == "sspc" or not given.no_peer:
                    took = measure_command(command)
                    labels = pd.read_parquet(Path(name, program, "labels")).sort_values("id")
                    agreement = adjusted_mutual_info_score(truth, labels["cluster"])
                    sizes = f"{lines:,}", f"{len(truth):,}"
                    costs = took.seconds, took.cpu_seconds, took.peak_mb
                    found = labels["cluster"].max() + 1
                    print_row(*sizes, program, found, agreement, *costs)


if __name__ == "__main__":
    main()
