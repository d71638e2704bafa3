"""Which of a row's clusters is its primary one."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sspc_spark.model.clusters import Cluster, Subspace


class Memberships(NamedTuple):
    """One entry for each pair of a row and a cluster that holds it."""

    row: np.ndarray  # position
    cluster: np.ndarray  # rank
    subspace: np.ndarray  # position in the list of the result's subspaces
    core: np.ndarray


def memberships_of(clusters: Sequence[Cluster]) -> tuple[list[Subspace], Memberships]:
    """The distinct subspaces of ranked clusters, and their memberships by row, then by rank."""
    numbers: dict[Subspace, int] = {}
    subspace = [numbers.setdefault(cluster.subspace, len(numbers)) for cluster in clusters]
    rank = np.repeat(np.arange(len(clusters)), [len(cluster.rows) for cluster in clusters])
    row = np.concatenate([np.empty(0, np.int64), *(cluster.rows for cluster in clusters)])
    core = np.zeros(len(row), bool)
    start = 0
    for cluster in clusters:
        core[start + np.searchsorted(cluster.rows, cluster.cores)] = True
        start += len(cluster.rows)
    order = np.argsort(row, kind="stable")
    rank = rank[order]
    return list(numbers), Memberships(
        row[order], rank, np.array(subspace, np.int32)[rank], core[order]
    )


def groups(labels: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each distinct label, with its ascending positions."""
    order = np.argsort(labels, kind="stable")
    for positions in np.split(order, 1 + np.flatnonzero(np.diff(labels[order]))):
        if len(positions):
            yield int(labels[positions[0]]), positions


def primary_clusters(
    count: int,
    memberships: Memberships,
    profiles: Sequence[np.ndarray] | None,
    points: Callable[[np.ndarray, int], np.ndarray],
) -> np.ndarray:
    """Each row's primary cluster, -1 for none.

    With the concise search's `profiles`, that is the cluster that describes the row best, judged
    on `points(rows, subspace)`, the scaled values. Otherwise it is the row's first cluster as a
    core, else its first as a border row.
    """
    row, cluster, subspace, core = memberships
    primary = np.full(count, -1)
    primary[row] = cluster
    contested = np.flatnonzero(np.bincount(row, minlength=count)[row] > 1)
    row, cluster, merit = row[contested], cluster[contested], core[contested].astype(float)
    if profiles is not None and len(contested):
        from sspc_spark.model.profile import describes

        for rank, entries in groups(cluster):
            values = points(row[entries], subspace[contested[entries[0]]])
            merit[entries] = np.nan_to_num(describes(profiles[rank], values), nan=-np.inf)
    best = np.full(count, -np.inf)
    np.maximum.at(best, row, merit)
    winning = merit == best[row]
    primary[row] = np.iinfo(primary.dtype).max
    np.minimum.at(primary, row[winning], cluster[winning])
    return primary


def profiles_of(clusters: Sequence[Cluster]) -> list[np.ndarray] | None:
    return [cluster.profile for cluster in clusters if cluster.profile is not None] or None


def primary_labels(clusters: Sequence[Cluster], scaled: np.ndarray) -> np.ndarray:
    """`primary_clusters` for ranked clusters of one scaled array."""
    subspaces, memberships = memberships_of(clusters)

    def points(rows: np.ndarray, subspace: int) -> np.ndarray:
        return scaled[np.ix_(rows, np.array(subspaces[subspace].columns))]

    return primary_clusters(len(scaled), memberships, profiles_of(clusters), points)
