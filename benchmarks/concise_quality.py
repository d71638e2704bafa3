"""The default search's answers: on real tables beside its peers, and on planted groups.

python -m benchmarks.concise_quality [real] [synthetic] [generated]
"""

import sys
from functools import partial

import numpy as np
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

from benchmarks import generators
from benchmarks.concise_data import SYNTHETIC, as_numbers, real_tables, synthetic
from benchmarks.generators import Group
from benchmarks.harness import print_header, print_row
from sspc_spark import SubspaceClustering
from sspc_spark.measures.score import score_clusters

SEEDS = range(500, 505)
GENERATED = {
    "ten clusters in 20 columns": partial(generators.planted, 3_000, 20),
    "moons in 2 of 20 columns": partial(generators.moons, 2_000),
    "rings in 2 of 20 columns": partial(generators.rings, 2_000),
    "widths from 0.2 to 5": partial(generators.densities, 3_000),
    "rows in two clusters": partial(generators.overlapping, 3_000),
    "500 columns": partial(generators.wide, 2_000),
    "extreme values": partial(generators.extremes, 3_000),
    "on/off and 1-to-5 columns": partial(generators.survey, 3_000),
    "those mixed with measurements": partial(generators.mixed, 3_000),
    "sensor logs": partial(generators.sensors, 4_000),
    "two modes and a bridge": partial(generators.bridged, 3_000),
}


def planted_scores(values: np.ndarray, truth: list[Group]) -> tuple[float, float]:
    """E4SC, and the share of the clusters found that keep the promise."""
    values = np.where(values == -9999, np.nan, values)  # as the reader of a file would
    found = SubspaceClustering().fit(values).clusters_
    e4sc = score_clusters(found, rows=len(values), truth=truth)["e4sc"] or 0.0
    return e4sc, sum(cluster.eps is not None for cluster in found) / max(1, len(found))


def on_real() -> None:
    methods = "concise", "concise told k", "k-means told k", "HDBSCAN"
    print_header("table", *(f"{method}: {one}" for one in ("AMI", "ARI") for method in methods))
    lines = []
    for name, table, classes in real_tables():
        count, points, size = classes.nunique(), as_numbers(table), max(5, len(table) // 100)
        every = (
            SubspaceClustering().fit_predict(table),
            SubspaceClustering(clusters=count).fit_predict(table),
            KMeans(count, n_init=10, random_state=0).fit_predict(points),
            HDBSCAN(size, min_samples=min(10, size), copy=True).fit_predict(points),
        )
        measures = adjusted_mutual_info_score, adjusted_rand_score
        lines.append([measure(classes, labels) for measure in measures for labels in every])
        print_row(name, *lines[-1])
    print_row("mean", *np.mean(lines, axis=0))


def on_synthetic() -> None:
    print_header("set", "E4SC", "with the promise")
    lines = [planted_scores(*synthetic(name, SEEDS[0])) for name in SYNTHETIC]
    for name, line in zip([*SYNTHETIC, "mean"], [*lines, np.mean(lines, axis=0)], strict=True):
        print_row(name, *line)


def on_generated() -> None:
    print_header("table", "mean E4SC", "lowest", "with the promise")
    for name, make in GENERATED.items():
        e4sc, promised = np.transpose([planted_scores(*make(seed=seed)) for seed in SEEDS])
        print_row(name, e4sc.mean(), e4sc.min(), promised.mean())


if __name__ == "__main__":
    for part in sys.argv[1:] or ["real", "synthetic", "generated"]:
        globals()[f"on_{part}"]()
        print()
