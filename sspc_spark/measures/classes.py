"""The measures that compare clusters with the classes of a label column."""

import math
from fractions import Fraction
from functools import partial

import numpy as np
from scipy import sparse

from sspc_spark.measures.counts import ClassCounts, MergedCounts, Tally, count_merged
from sspc_spark.measures.matching import heaviest_matching
from sspc_spark.measures.pairs import Overlaps


def class_measures(counts: ClassCounts, tally: Tally) -> dict[str, float | None]:
    """`f1` merges overlapping clusters, which takes one more `tally` once they are assigned."""
    rows, class_count = int(counts.sizes.sum()), len(counts.sizes)
    if not rows:
        return {}
    merged: MergedCounts = tally(partial(count_merged, classes_given(counts), class_count))
    primary_f1 = row_overlaps(counts.primary, counts.sizes).f1()
    groups = _with_unclustered(counts)
    return {
        "f1": float(np.mean(2 * merged.hits / (merged.sizes + counts.sizes))),
        "matched_f1": heaviest_matching(primary_f1) / class_count,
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


def row_overlaps(shared: sparse.csr_array, class_sizes: np.ndarray) -> Overlaps:
    return Overlaps(shared.tocoo(), shared.sum(axis=1), class_sizes)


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
