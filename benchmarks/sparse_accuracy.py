"""Accuracy on random subspaces and on real data: python -m benchmarks.sparse_accuracy"""

import warnings

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

from benchmarks.harness import SHARED_DATA, print_header, print_row
from benchmarks.sparse_reference import accuracy, union_of_subspaces
from sspc_spark import SparseSubspaceClustering
from sspc_spark.search.sparse.graph import affinity, eigenvectors, polish, split

# Rows in each subspace, their dimensions, columns, noise; and how many seeds.
SHAPES = {
    "5 × 6-d in R⁹, 1,500 rows": ((300, (6,) * 5, 9, 0), 20),
    "the same, noise 0.05": ((300, (6,) * 5, 9, 0.05), 20),
    "the same, noise 0.1": ((300, (6,) * 5, 9, 0.1), 5),
    "the same, 200 rows, no noise": ((40, (6,) * 5, 9, 0), 5),
    "3 planes in R³": ((100, (2,) * 3, 3, 0), 5),
    "4 × 3-d in R⁴, noise 0.005": ((300, (3,) * 4, 4, 0.005), 5),
    "1, 2, 4, 7-d in R¹², unequal sizes, noise 0.02": (
        ([100, 200, 400, 800], (1, 2, 4, 7), 12, 0.02),
        5,
    ),
    "20 × 4-d in R²⁰, noise 0.03": ((100, (4,) * 20, 20, 0.03), 5),
    "4 × 25-d in R⁵⁰, noise 0.05": ((200, (25,) * 4, 50, 0.05), 5),
    "10 × 8-d in R²⁰⁰, noise 0.08": ((60, (8,) * 10, 200, 0.08), 5),
}
FIRST_SEED = 100
REAL = ["paper/pendigits", "paper/wdbc", "opensubspace/shape", "opensubspace/vowel"]


def graph_alone(model):
    graph, count = affinity(model.coefficients_), model.n_clusters_
    return polish(graph, split(eigenvectors(graph, count, 0), count))


def synthetic():
    print_header("data", "seeds", "graph alone", "mean", "worst", "count estimated rightly")
    for name, (shape, seeds) in SHAPES.items():
        count, scores, right = len(shape[1]), [], 0
        for seed in range(FIRST_SEED, FIRST_SEED + seeds):
            rows, truth = union_of_subspaces(*shape, seed=seed)
            model = SparseSubspaceClustering(clusters=count).fit(rows)
            scores.append([accuracy(truth, graph_alone(model)), accuracy(truth, model.labels_)])
            right += SparseSubspaceClustering().fit(rows).n_clusters_ == count
        alone, whole = np.transpose(scores)
        print_row(name, seeds, alone.mean(), whole.mean(), whole.min(), f"{right} of {seeds}")


def real_sets():
    yield "digits", *load_digits(return_X_y=True)
    for name in REAL if SHARED_DATA.is_dir() else []:
        table = pd.read_csv(SHARED_DATA / f"{name}.csv")
        yield name.split("/")[1], table.drop(columns="label").to_numpy(), table["label"].to_numpy()


def real():
    solvers = ["elastic-net", "bp", "omp"]
    print_header("data", "classes", *solvers, "estimated count", "its accuracy")
    for name, rows, truth in real_sets():
        count = len(set(truth))
        models = [SparseSubspaceClustering(clusters=count, solver=solver) for solver in solvers]
        models.append(SparseSubspaceClustering())
        *given, estimated = (accuracy(truth, model.fit_predict(rows)) for model in models)
        print_row(name, count, *given, models[-1].n_clusters_, estimated)


def digits_subsets(trials=10):
    rows, truth = load_digits(return_X_y=True)
    scores = []
    for seed in range(trials):
        kept = np.random.default_rng(seed).permutation(len(rows))[: len(rows) * 4 // 5]
        model = SparseSubspaceClustering(clusters=10, seed=seed)
        scores.append(accuracy(truth[kept], model.fit_predict(rows[kept])))
    print(
        f"digits, {trials} random four fifths: mean {np.mean(scores):.3f}, worst {min(scores):.3f}"
    )


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The graph falls")
    for table in (synthetic, real, digits_subsets):
        table()
        print()
