"""The measures that compare clusters with the classes of a label column."""

import math
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sspc_spark.measures.counts import ClassCounts, MergedCounts, Tally, count_merged
from sspc_spark.measures.matching import heaviest_matching


class BestClusters(NamedTuple):
    """For each class, the cluster with the highest F1 (ties: the best ranked), or -1."""

    cluster: np.ndarray
    shared: np.ndarray
    precision: np.ndarray  # NaN where there is no cluster
    recall: np.ndarray
    f1: np.ndarray


def class_measures(counts: ClassCounts, tally: Tally) -> dict[str, float | None]:
    """`f1` merges overlapping clusters, which takes one more `tally` once they are assigned."""
    rows, class_count = int(counts.sizes.sum()), len(counts.sizes)
    if not rows:
        return {}
    merged: MergedCounts = tally(partial(count_merged, classes_given(counts), class_count))
    groups = _with_unclustered(counts)
    return {
        "f1": float(np.mean(2 * merged.hits / (merged.sizes + counts.sizes))),
        "matched_f1": heaviest_matching(_f1_table(counts.primary, counts.sizes)) / class_count,
        "one_minus_entropy": _one_minus_entropy(counts.members),
        "coverage": counts.covered / rows,
        "accuracy": heaviest_matching(counts.primary) / rows,
        "ari": _adjusted_rand(groups),
        "nmi": _normalised_mutual_information(groups),
    }


def classes_given(counts: ClassCounts) -> np.ndarray:
    """For each cluster C the first class K with the largest |C∩K|²/|K|; -1 without labels."""
    pairs = counts.members.sorted_indices().tocoo()
    shared, sizes = pairs.data, counts.sizes[pairs.col]
    merit = shared.astype(np.float64) ** 2 / sizes
    best = np.zeros(pairs.shape[0])
    np.maximum.at(best, pairs.row, merit)
    close = np.flatnonzero(merit >= best[pairs.row] * (1 - 1e-12))
    chosen = np.full(pairs.shape[0], -1)
    firsts = close[np.diff(pairs.row[close], prepend=-1) != 0]
    chosen[pairs.row[firsts]] = firsts
    # With large counts, floats cannot tell a tie from a near miss.
    first = chosen[pairs.row[close]]
    for rival in close[(shared[close] != shared[first]) | (sizes[close] != sizes[first])]:
        holder = chosen[pairs.row[rival]]
        theirs, held = (Fraction(int(shared[i]) ** 2, int(sizes[i])) for i in (rival, holder))
        if theirs > held:
            chosen[pairs.row[rival]] = rival
    return np.append(pairs.col, -1)[chosen]


def best_clusters(counts: ClassCounts) -> BestClusters:
    table = _f1_table(counts.members, counts.sizes)
    order = np.lexsort((table.row, -table.data, table.col))
    best = order[np.diff(table.col[order], prepend=-1) != 0]
    cluster, shared = np.full(len(counts.sizes), -1), np.zeros(len(counts.sizes), np.int64)
    f1 = np.zeros(len(counts.sizes))
    cluster[table.col[best]] = table.row[best]
    shared[table.col[best]] = counts.members.data[best]
    f1[table.col[best]] = table.data[best]
    cluster_sizes = np.append(counts.members.sum(axis=1), np.nan)[cluster]
    return BestClusters(cluster, shared, shared / cluster_sizes, shared / counts.sizes, f1)


def _f1_table(shared: sparse.csr_array, class_sizes: np.ndarray) -> sparse.coo_array:
    """The F1 of each cluster and class that share rows, in the order of `shared.data`."""
    sizes, pairs = shared.sum(axis=1), shared.tocoo()
    f1 = 2 * pairs.data / (sizes[pairs.row] + class_sizes[pairs.col])
    return sparse.coo_array((f1, pairs.coords), shape=pairs.shape)


def _one_minus_entropy(members: sparse.csr_array) -> float | None:
    if not members.nnz or members.shape[1] < 2:
        return None
    sizes, pairs = members.sum(axis=1), members.tocoo()
    entropy = np.sum(pairs.data * np.log(sizes[pairs.row] / pairs.data)) / sizes.sum()
    return max(0.0, float(1 - entropy / math.log(members.shape[1])))


def _with_unclustered(counts: ClassCounts) -> sparse.coo_array:
    """The contingency table, in which the rows of no cluster are one more group."""
    unclustered = sparse.csr_array((counts.sizes - counts.primary.sum(axis=0))[None, :])
    return sparse.vstack([counts.primary, unclustered], "csr").tocoo()


def _pairs(sizes: np.ndarray) -> int:
    """In Python's integers: products of pair counts pass 2**63 at about 80,000 rows."""
    values, repeats = np.unique(sizes, return_counts=True)
    return sum(math.comb(v, 2) * r for v, r in zip(values.tolist(), repeats.tolist(), strict=True))


def _adjusted_rand(table: sparse.coo_array) -> float:
    in_both, in_groups, in_classes = map(_pairs, (table.data, table.sum(1), table.sum(0)))
    if in_both == in_groups == in_classes:
        return 1.0
    pairs, chance = math.comb(int(table.data.sum()), 2), in_groups * in_classes
    return 2 * (in_both * pairs - chance) / ((in_groups + in_classes) * pairs - 2 * chance)


def _entropy(sizes: np.ndarray) -> float:
    shares = sizes[sizes > 0] / sizes.sum()
    return float(-np.sum(shares * np.log(shares)))


def _normalised_mutual_information(table: sparse.coo_array) -> float:
    """Over the arithmetic mean of the two entropies, as in scikit-learn."""
    apart = _entropy(table.sum(1)) + _entropy(table.sum(0))
    if apart == 0:
        return 1.0
    return min(1.0, max(0.0, 2 * (apart - _entropy(table.data)) / apart))
