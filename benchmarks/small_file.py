"""A small file through the whole command, beside a script of pandas and k-means.

Compilation is timed apart, as the first run with an empty kernel cache.
"""

import os
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import SHARED_DATA, SSPC, measure_command, print_header, print_row

K_MEANS = """
import sys
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.preprocessing import scale

table = pd.read_csv(sys.argv[1])
table["cluster"] = KMeans(6).fit_predict(scale(table.drop(columns="label")))
table.to_csv(sys.argv[2])
"""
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
        peer = median_seconds([sys.executable, "-c", K_MEANS, GLASS[0], Path(folder, "out.csv")])
        print(f"pandas and k-means: {peer:.2f} s")
        print_header("job", "first run, s", "later runs, s", "against the script")
        for name, words in JOBS.items():
            command = [*SSPC, *words, "--output", Path(folder, "run"), "--overwrite"]
            fresh = os.environ | {"NUMBA_CACHE_DIR": str(Path(folder, name))}
            first = measure_command(command, fresh).seconds
            later = median_seconds(command, fresh)
            print_row(name, first, later, later / peer)


if __name__ == "__main__":
    main()
