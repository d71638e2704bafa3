"""The concise search's quality with default settings, beside HDBSCAN and k-means.

python -m benchmarks.concise_quality [synthetic] [real] [generated] [nothing] [growth]
"""

import sys
from functools import partial

import numpy as np
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.preprocessing import minmax_scale

from benchmarks import generators
from benchmarks.concise_data import HELD_OUT, REAL, SYNTHETIC, real, synthetic
from benchmarks.generators import Group
from benchmarks.harness import print_header, print_row, timed
from sspc_spark import SubspaceClustering
from sspc_spark.measures.score import score_clusters

SEEDS = range(200, 205)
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
    "purchases of 300 items": partial(generators.purchases, 3_000, items=300),
}


def hdbscan(values: np.ndarray) -> np.ndarray:
    model = HDBSCAN(min_cluster_size=max(5, len(values) // 100), copy=True)
    return model.fit_predict(minmax_scale(values))


def scores(given: np.ndarray, width: int, **against) -> dict:
    """Of a peer's labels, as clusters in all columns."""
    groups = [np.flatnonzero(given == label) for label in range(given.max() + 1)]
    found = [Group(tuple(range(width)), rows) for rows in groups]
    return score_clusters(found, rows=len(given), primary=given, **against)


def e4sc(values: np.ndarray, truth: list[Group]) -> float:
    found = SubspaceClustering().fit(values).clusters_
    return score_clusters(found, rows=len(values), truth=truth)["e4sc"] or 0.0


def on_synthetic() -> None:
    print_header("set", "E4SC", "1−CE", "HDBSCAN E4SC", "ms", "HDBSCAN ms", "ratio")
    lines = []
    for name in SYNTHETIC:
        values, truth = synthetic(name, SEEDS[0])
        ours, model = timed(partial(SubspaceClustering().fit, values), 5)
        theirs, labels = timed(partial(hdbscan, values), 3)
        own = score_clusters(model.clusters_, rows=len(values), truth=truth)
        peer = scores(labels, values.shape[1], truth=truth)
        lines.append((own["e4sc"], own["one_minus_ce"], peer["e4sc"]))
        print_row(name, *lines[-1], round(1e3 * ours), round(1e3 * theirs), f"{ours / theirs:.2f}")
    print_row("mean", *np.mean(lines, axis=0), "", "", "")


def on_real() -> None:
    print_header("set", "classes", "clusters", "concise", "HDBSCAN", "k-means", "seconds")
    lines = []
    for name in REAL + HELD_OUT:
        values, classes = real(name)
        seconds, model = timed(partial(SubspaceClustering().fit, values))
        count = int(classes.max()) + 1
        k_means = KMeans(count, n_init=10, random_state=0).fit_predict(minmax_scale(values))
        every = model.labels_, hdbscan(values), k_means
        lines.append([scores(one, 1, labels=classes)["matched_f1"] or 0.0 for one in every])
        print_row(name, count, len(model.clusters_), *lines[-1], f"{seconds:.1f}")
        if name == REAL[-1]:
            print_row("**mean of these seven**", "", "", *np.mean(lines, axis=0), "")


def on_generated() -> None:
    print_header("table", "mean E4SC", "lowest")
    for name, make in GENERATED.items():
        results = [e4sc(*make(seed)) for seed in SEEDS]
        print_row(name, np.mean(results), min(results))


def on_nothing() -> None:
    print_header("table", "tables", "with any cluster", "most clusters")
    shapes = [(100, 5), (1_000, 2), (2_000, 20), (10_000, 8)]
    kinds = "uniform", "normal", "skewed", "discrete"
    makers = {f"{kind} noise": partial(generators.noise, kind) for kind in kinds}
    for name, make in (makers | {"one correlated Gaussian": generators.correlated}).items():
        tables = [make(rows, seed, columns) for rows, columns in shapes for seed in SEEDS]
        counts = [len(SubspaceClustering().fit(values).clusters_) for values in tables]
        print_row(name, len(tables), np.count_nonzero(counts), max(counts))


def on_growth() -> None:
    print_header("rows", "clusters", "E4SC")
    for rows in 2_000, 20_000, 200_000, 2_000_000:
        values, truth = generators.bridged(rows, SEEDS[0])
        found = SubspaceClustering().fit(values).clusters_
        print_row(f"{rows:,}", len(found), score_clusters(found, rows=rows, truth=truth)["e4sc"])


if __name__ == "__main__":
    for part in sys.argv[1:] or ["synthetic", "real", "generated", "nothing", "growth"]:
        globals()[f"on_{part}"]()
        print()
