"""How well each cluster recurs in another clustering of the same rows (Hennig 2007)."""

import numpy as np


def best_jaccards(labels: np.ndarray, again: np.ndarray, clusters: int) -> np.ndarray:
    """For each of `clusters`, its Jaccard index with the most similar cluster of `again`.

    Both label the same rows, with -1 for none. NaN for a cluster that has none of these rows.
    """
    pairs, shared = np.unique(np.c_[labels, again], axis=0, return_counts=True)
    ours, theirs = np.bincount(labels + 1, minlength=clusters + 1), np.bincount(again + 1)
    jaccards = shared / (ours[pairs[:, 0] + 1] + theirs[pairs[:, 1] + 1] - shared)
    best = np.zeros(clusters + 1)
    np.maximum.at(best, pairs[:, 0] + 1, jaccards * (pairs[:, 1] >= 0))
    return np.where(ours > 0, best, np.nan)[1:]
