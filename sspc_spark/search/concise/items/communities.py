"""Joining the pieces of a network's communities.

Members of a large community link mostly to their own corner of it, so the code length cuts it up.
Pieces are joined where a random walk of two steps passes freely between them (Markov stability;
Delvenne, Yaliraki and Barahona, 2010) and no gap lies between them.
"""

import numpy as np
from scipy import sparse

from sspc_spark.compute.items import members, with_values
from sspc_spark.search.concise.items.partition import Partitioner, renumbered

# Two pieces touch if this share of the smaller's size is nearer to the other (Hennig, 2010).
_TOUCHING = 0.025
_RESOLUTION_ROUNDS = 5
_JOININGS = 2  # rows move after the first, which can bring more pieces into touch


def communities(partitioner: Partitioner, pieces: np.ndarray) -> np.ndarray:
    """Labels of whole communities, or of one group if chance explains the pieces."""
    # A member's own column repays its label whatever the groups are, so it is charged twice.
    if not partitioner.merged(pieces, pieces.max() + 1, label_cost=2).max():
        return partitioner.whole
    for _ in range(_JOININGS):
        pieces = partitioner.refined(_by_modularity(partitioner.weights, pieces))
    return pieces


def _by_modularity(weights: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """Greedy mergers by gain in modularity, at a resolution fitted in turn (Newman, 2016)."""
    reach, resolution = _reach(weights, labels), 1.0
    for _ in range(_RESOLUTION_ROUNDS):
        joined, flow = _joined(reach, labels, resolution)
        if len(flow) == 1:
            return labels
        inside = np.trace(flow) / flow.sum()
        by_chance = np.square(flow.sum(axis=1) / flow.sum()).sum()
        # Midway, as a ratio, between the flow inside communities and that between them.
        resolution = np.sqrt(inside / by_chance * max(0, 1 - inside) / (1 - by_chance))
    return joined


def _reach(weights: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """Rows × groups: the weight that walks from a row to an item, and on to another holder."""
    held = members(labels, labels.max() + 1) @ weights
    others = held.sum(axis=0)[weights.indices] - weights.data
    steps = with_values(weights, weights.data / others)
    reach = (steps @ held.T).toarray()
    reach[np.arange(len(labels)), labels] -= steps.multiply(weights).sum(axis=1)
    return reach


def _joined(
    reach: np.ndarray, labels: np.ndarray, resolution: float
) -> tuple[np.ndarray, np.ndarray]:
    """The labels after merging, and the flow between the merged groups."""
    while True:
        groups = reach.shape[1]
        rows = members(labels, groups)
        flow, sizes = rows @ reach, np.bincount(labels)
        strays = rows @ (reach >= reach[np.arange(len(labels)), labels][:, None])
        touching = strays + strays.T > _TOUCHING * np.minimum.outer(sizes, sizes)
        by_chance = np.outer(flow.sum(axis=1), flow.sum(axis=1)) / flow.sum()
        gains = np.triu((flow - resolution * by_chance) * touching, 1)
        kept, gone = np.unravel_index(gains.argmax(), gains.shape)
        if gains[kept, gone] <= 0:
            return labels, flow
        into = renumbered(np.where(np.arange(groups) == gone, kept, np.arange(groups)))
        labels, reach = into[labels], reach @ members(into, groups - 1).T
