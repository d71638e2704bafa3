"""Density clusters by brute force, straight from their definition. Holds every pair."""

import numpy as np
from scipy.sparse.csgraph import connected_components


def brute_neighbours(queries, points, eps, metric="euclidean"):
    """A queries × points matrix: who is within eps of whom. NaN is near nothing."""
    total = np.zeros((len(queries), len(points)))
    combine = {"euclidean": np.add, "chebyshev": np.maximum}[metric]
    with np.errstate(over="ignore", invalid="ignore"):
        for column in range(points.shape[1]):
            difference = queries[:, column, None] - points[None, :, column]
            total = combine(total, difference * difference)
    return total <= eps * eps


def brute_clusters(points, eps, tau, metric="euclidean", min_size=1):
    """(rows, cores) of each cluster, by first core. Rows with a missing value take no part."""
    points = np.asarray(points, dtype=np.float64)
    near = brute_neighbours(points, points, eps, metric)
    np.fill_diagonal(near, False)
    all_cores = np.flatnonzero((near.sum(axis=1) >= tau) & np.isfinite(points).all(axis=1))
    if not len(all_cores):
        return []
    _, component = connected_components(near[np.ix_(all_cores, all_cores)], directed=False)
    clusters = []
    for number in dict.fromkeys(component):
        cores = all_cores[component == number]
        if len(cores) >= min_size:
            clusters.append((np.union1d(cores, np.flatnonzero(near[cores].any(axis=0))), cores))
    return clusters


def as_lists(clusters):
    """(rows, cores) pairs in a form that == compares."""
    return [(rows.tolist(), cores.tolist()) for rows, cores in clusters]
