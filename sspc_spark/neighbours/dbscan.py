"""Every cluster of one subspace."""

from typing import NamedTuple

import numpy as np

from sspc_spark.compute.jit import kernel
from sspc_spark.neighbours.distance import Radius
from sspc_spark.neighbours.index.borders import label_nodes, labels_near
from sspc_spark.neighbours.index.counting import count_near
from sspc_spark.neighbours.index.equal_rows import collapse_equal_rows
from sspc_spark.neighbours.index.leaves import as_sets, pack
from sspc_spark.neighbours.index.linking import components
from sspc_spark.neighbours.index.tree import fit_tree

NOISE = -1


class _Borders(NamedTuple):
    """(slot, cluster) pairs, sorted by slot."""

    slots: np.ndarray
    clusters: np.ndarray


class _Lists(NamedTuple):
    """Each cluster's rows, end to end."""

    rows: np.ndarray
    ends: np.ndarray  # how far each cluster is filled


@kernel
def _count_cores(roles: np.ndarray, weights: np.ndarray, min_size: int) -> np.ndarray:
    """Each component's cores. Those with too few get 0, and their slots become noise."""
    cores = np.zeros(roles.max() + 1, np.int64)
    for slot in range(len(weights)):
        if roles[slot] >= 0:
            cores[roles[slot]] += weights[slot]
    for slot in range(len(weights)):
        if roles[slot] >= 0 and cores[roles[slot]] < min_size:
            cores[roles[slot]] = 0
            roles[slot] = NOISE
    return cores


@kernel
def _list_rows(roles: np.ndarray, borders: _Borders, members: _Lists, cores: _Lists) -> None:
    """A row's role is the cluster it is a core of, NOISE, or -2 less its first border pair."""
    for row in range(len(roles)):
        role = roles[row]
        if role >= 0:
            members.rows[members.ends[role]] = cores.rows[cores.ends[role]] = row
            members.ends[role] += 1
            cores.ends[role] += 1
        elif role != NOISE:
            pair = first = -2 - role
            while pair < len(borders.slots) and borders.slots[pair] == borders.slots[first]:
                members.rows[members.ends[borders.clusters[pair]]] = row
                members.ends[borders.clusters[pair]] += 1
                pair += 1


def _empty_lists(sizes: np.ndarray) -> _Lists:
    ends = sizes.cumsum()
    return _Lists(np.empty(ends[-1], np.int64), ends - sizes)


def _split(lists: _Lists, sizes: np.ndarray, clusters: np.ndarray) -> list[np.ndarray]:
    spans = zip(lists.ends[clusters].tolist(), sizes[clusters].tolist(), strict=True)
    return [lists.rows[end - size : end] for end, size in spans]


def dbscan(
    points: np.ndarray, eps: float, tau: int, metric: str, min_size: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each cluster's (rows, cores) as ascending positions, by first core. Points are finite."""
    if len(points) <= tau or len(points) < min_size:
        return []
    radius = Radius.of(eps, metric)
    distinct = collapse_equal_rows(points)
    packed = pack(distinct.points, radius)
    leaves, everyone = packed.leaves, packed.everyone()
    weights = distinct.weights()
    if weights is not None:
        weights = weights[packed.order]

    enough = tau + 1  # a row is near itself
    tree = fit_tree(leaves, everyone)
    dense = as_sets(count_near(leaves, everyone, tree, weights, radius, (enough, enough)) >= enough)
    roles = components(fit_tree(leaves, dense), radius)
    if weights is None:
        weights = np.ones(len(points), np.int64)
    core_counts = _count_cores(roles, weights, int(min_size))
    clusters = np.flatnonzero(core_counts)
    if not len(clusters):
        return []

    tree = fit_tree(leaves, as_sets(roles >= 0))
    borders = _Borders(
        *labels_near(leaves, everyone & ~dense, tree, label_nodes(tree, roles), radius)
    )
    first_pairs = np.flatnonzero(np.diff(borders.slots, prepend=-1))
    roles[borders.slots[first_pairs]] = -2 - first_pairs
    sizes = core_counts.copy()
    np.add.at(sizes, borders.clusters, weights[borders.slots])

    members, cores = _empty_lists(sizes), _empty_lists(core_counts)
    _list_rows(distinct.by_row(packed.by_point(roles)), borders, members, cores)
    clusters = clusters[np.argsort(cores.rows[(cores.ends - core_counts)[clusters]])]
    return list(
        zip(_split(members, sizes, clusters), _split(cores, core_counts, clusters), strict=True)
    )
