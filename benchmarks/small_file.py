"""A small file through the whole command, beside a bare Spark session with one Python task.

Compilation is timed apart, as the first run with an empty kernel cache.
"""

import os
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import SHARED_DATA, SSPC, measure_command, print_header, print_row

SESSION = (
    "from pyspark.sql import SparkSession;"
    "spark = SparkSession.builder.master('local[*]').config('spark.ui.enabled', 'false')"
    ".getOrCreate();"
)
BARE = {
    "RDD": SESSION + "spark.sparkContext.parallelize([1], 1).map(abs).collect(); spark.stop()",
    "Arrow": SESSION + "spark.range(1).mapInArrow(lambda b: b, 'id long').collect(); spark.stop()",
}
GLASS = [SHARED_DATA / "opensubspace/glass.csv", "--label", "label"]
JOBS = {
    "concise": ["cluster", *GLASS],
    "exhaustive": ["cluster", *GLASS, "--search", "exhaustive", "--eps", 5, "--tau", 8],
    "one subspace": ["cluster", *GLASS, "--subspace", "dim0,dim1", "--eps", 5, "--tau", 8],
    "sparse": ["sparse", *GLASS, "--clusters", 6],
}


def median_seconds(command: list, env: dict[str, str] | None = None) -> float:
    return statistics.median(measure_command(command, env).seconds for _ in range(3))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | {"PYSPARK_PYTHON": sys.executable}
        bare = {name: median_seconds([sys.executable, "-c", c], env) for name, c in BARE.items()}
        print(", ".join(f"bare session, {name} task: {s:.1f} s" for name, s in bare.items()))
        print_header("job", "first run, s", "later runs, s", "× bare RDD", "× bare Arrow")
        for name, words in JOBS.items():
            command = [*SSPC, *words, "--output", Path(folder, "run"), "--overwrite"]
            fresh = env | {"NUMBA_CACHE_DIR": str(Path(folder, name))}
            first = measure_command(command, fresh).seconds
            later = median_seconds(command, fresh)
            print_row(name, first, later, *(later / seconds for seconds in bare.values()))


if __name__ == "__main__":
    main()
