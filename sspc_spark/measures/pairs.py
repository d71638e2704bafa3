"""The F1 of each cluster against each class or true cluster that it overlaps."""

from typing import NamedTuple

import numpy as np
from scipy import sparse


class Overlaps(NamedTuple):
    """In rows or in cells."""

    shared: sparse.coo_array  # clusters × classes
    cluster_sizes: np.ndarray
    class_sizes: np.ndarray

    def f1(self) -> sparse.coo_array:
        """With its entries in the order of `shared`'s."""
        sizes = self.cluster_sizes[self.shared.row] + self.class_sizes[self.shared.col]
        f1 = 2 * self.shared.data / np.maximum(1, sizes)
        return sparse.coo_array((f1, self.shared.coords), shape=self.shared.shape)


class BestClusters(NamedTuple):
    """For each class, the cluster with the highest F1 (ties: the best ranked), or -1."""

    size: np.ndarray
    cluster: np.ndarray
    precision: np.ndarray  # NaN where there is no cluster
    recall: np.ndarray
    f1: np.ndarray


def best_clusters(overlaps: Overlaps) -> BestClusters:
    table, sizes = overlaps.f1(), overlaps.class_sizes
    order = np.lexsort((table.row, -table.data, table.col))
    best = order[(np.diff(table.col[order], prepend=-1) != 0) & (table.data[order] > 0)]
    entry = np.full(len(sizes), -1)
    entry[table.col[best]] = best
    # Entry -1 picks what is appended: the values of a class that no cluster touches.
    cluster = np.append(table.row, -1)[entry]
    shared = np.append(overlaps.shared.data, 0)[entry]
    precision = shared / np.append(overlaps.cluster_sizes, np.nan)[cluster]
    return BestClusters(sizes, cluster, precision, shared / sizes, np.append(table.data, 0)[entry])
