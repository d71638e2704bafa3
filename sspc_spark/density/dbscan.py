"""Every cluster of one subspace."""

import numpy as np

from sspc_spark.density.neighbours import count_neighbours, link, touching


def dbscan(
    points: np.ndarray, eps: float, tau: int, metric: str, min_size: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each cluster's (rows, cores) as ascending positions, by first core. Points are finite."""
    is_core = count_neighbours(points, points, eps, metric, tau + 1) > tau
    cores, others = np.flatnonzero(is_core), np.flatnonzero(~is_core)
    labels = link(points[cores], eps, metric)
    kept = np.bincount(labels)[labels] >= min_size
    cores, labels = cores[kept], labels[kept]
    if not len(cores):
        return []
    borders, touched = touching(points[others], points[cores], labels, eps, metric)
    rows, labels = np.concatenate([cores, others[borders]]), np.concatenate([labels, touched])
    order = np.lexsort((rows, labels))
    groups = np.split(rows[order], np.flatnonzero(np.diff(labels[order])) + 1)
    return [(group, group[is_core[group]]) for group in groups]
