"""The default search on arrays and one thread: beside Gaussian mixtures, and as tables grow.

python -m benchmarks.concise_speed [real] [growth]
"""

import sys
import time
from collections.abc import Callable
from functools import partial

from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from benchmarks.concise_data import as_numbers, real_tables
from benchmarks.generators import planted
from benchmarks.harness import print_header, print_row
from sspc_spark import SubspaceClustering
from sspc_spark.compute.threads import thread_limit
from sspc_spark.measures.score import score_clusters
from sspc_spark.search.concise.cost import predict_seconds

SHAPES = [(500, 10), (5_000, 20), (100_000, 50), (100_000, 20), (1_000_000, 20)]
SHAPES += [(4_000, 400), (4_000, 4_000), (2_000, 25_000)]


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def on_real() -> None:
    ours = theirs = 0.0
    for _, table, _ in real_tables():
        ours += cpu_seconds(partial(SubspaceClustering().fit, table))
        for count in range(1, 13):
            mixture = GaussianMixture(count, random_state=0)
            theirs += cpu_seconds(partial(mixture.fit, as_numbers(table)))
    print_header("concise, s", "GaussianMixture of 1 to 12, s", "ratio")
    print_row(ours, theirs, ours / theirs)


def on_growth() -> None:
    print_header("rows", "columns", "seconds", "forecast", "E4SC")
    for rows, columns in SHAPES:
        (values, truth), model = planted(rows, columns, seed=400), SubspaceClustering()
        seconds = cpu_seconds(partial(model.fit, values))
        e4sc = score_clusters(model.clusters_, rows=rows, truth=truth)["e4sc"]
        print_row(f"{rows:,}", f"{columns:,}", seconds, predict_seconds(rows, columns, 1), e4sc)


if __name__ == "__main__":
    with thread_limit(1), threadpool_limits(1):
        SubspaceClustering().fit(planted(7_000, 8).values)  # loads the kernels
        for part in sys.argv[1:] or ["real", "growth"]:
            globals()[f"on_{part}"]()
            print()
