"""Which of a row's clusters is its primary one."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sspc_spark.model.clusters import Cluster, Subspace
from sspc_spark.model.profile import describes


class Memberships(NamedTuple):
    """One entry for each pair of a row and a cluster that holds it."""

    row: np.ndarray  # position
    cluster: np.ndarray  # rank
    subspace: np.ndarray  # position in the list of the result's subspaces
    core: np.ndarray

    def slice(self, start: int, rows: int) -> "Memberships":
        """Those of some consecutive rows, counted from the first. Entries must be by row."""
        kept = slice(*self.row.searchsorted([start, start + rows]))
        return Memberships(self.row[kept] - start, *(entries[kept] for entries in self[1:]))


NO_MEMBERSHIPS = Memberships(*(np.empty(0, kind) for kind in ("int64", "int64", "int32", "bool")))


def memberships_of(clusters: Sequence[Cluster], subspaces: Sequence[Subspace]) -> Memberships:
    """Of ranked clusters, by row and then by rank."""
    numbers = {subspace: number for number, subspace in enumerate(subspaces)}
    subspace = [numbers[cluster.subspace] for cluster in clusters]
    rank = np.repeat(np.arange(len(clusters)), [len(cluster.rows) for cluster in clusters])
    row = np.concatenate([np.empty(0, np.int64), *(cluster.rows for cluster in clusters)])
    core = np.zeros(len(row), bool)
    start = 0
    for cluster in clusters:
        core[start + np.searchsorted(cluster.rows, cluster.cores)] = True
        start += len(cluster.rows)
    order = np.argsort(row, kind="stable")
    rank = rank[order]
    return Memberships(row[order], rank, np.array(subspace, np.int32)[rank], core[order])


def clusters_from_memberships(
    memberships: Memberships, subspaces: Sequence[Subspace]
) -> list[Cluster]:
    """Where `subspaces` has one entry for each cluster."""
    row, cluster, _, core = memberships
    clusters = []
    for number, (columns, eps, tau) in enumerate(subspaces):
        own = cluster == number
        clusters.append(Cluster(columns, eps, tau, row[own], row[own & core]))
    return clusters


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
        for rank, entries in groups(cluster):
            values = points(row[entries], subspace[contested[entries[0]]])
            merit[entries] = np.nan_to_num(describes(profiles[rank], values), nan=-np.inf)
    best = np.full(count, -np.inf)
    np.maximum.at(best, row, merit)
    winning = merit == best[row]
    primary[row] = np.iinfo(primary.dtype).max
    np.minimum.at(primary, row[winning], cluster[winning])
    return primary
