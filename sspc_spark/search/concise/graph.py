"""The nearest-neighbour graph of some points, and its communities (Blondel et al. 2008)."""

import numpy as np
from scipy import sparse

from sspc_spark.compute.jit import kernel
from sspc_spark.compute.threads import thread_map
from sspc_spark.search.concise import constants as c

_ROWS_A_TASK = 128


def nearest(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows × count: each row's nearest other rows, in order, and their squared distances."""
    found, squares = np.zeros((len(points), count), np.int32), np.empty((len(points), count))
    lengths = (points**2).sum(axis=1)
    left, right = np.c_[-2 * points, np.ones(len(points))], np.c_[points, lengths].T.copy()

    def search(start: int) -> None:
        rows = slice(start, start + _ROWS_A_TASK)
        _smallest(left[rows] @ right, start, found[rows], squares[rows])

    thread_map(search, range(0, len(points), _ROWS_A_TASK))
    return found, np.maximum(squares + lengths[:, None], 0)


def linked(neighbours: np.ndarray, weights: np.ndarray | None = None) -> sparse.csr_array:
    """The symmetric graph in which a link counts once for each end that chose it."""
    rows, count = neighbours.shape
    data = np.ones(rows * count) if weights is None else weights.ravel()
    chosen = sparse.csr_array((data, neighbours.ravel(), np.arange(rows + 1) * count), (rows, rows))
    return chosen + chosen.T


def self_tuned(points: np.ndarray, count: int) -> sparse.csr_array:
    """Links weighed against the spacing at both ends (Zelnik-Manor and Perona 2004)."""
    neighbours, squares = nearest(points, count)
    spacing = np.sqrt(squares[:, min(count, c.SPACING_NEIGHBOUR) - 1]) + 1e-15
    logs = -2 * squares / (spacing[:, None] * spacing[neighbours])
    weights = np.exp(logs - logs.max(axis=1, keepdims=True))
    return linked(neighbours, weights / weights.sum(axis=1, keepdims=True))


def between(graph: sparse.csr_array, labels: np.ndarray) -> sparse.csr_array:
    """The graph of the labels: the weight of the links from each to each."""
    rows = len(labels)
    member = sparse.csr_array((np.ones(rows), labels, np.arange(rows + 1)))
    return (member.T @ graph @ member).tocsr()


def louvain(graph: sparse.csr_array, rng: np.random.Generator, resolution: float = 1) -> np.ndarray:
    """Each row's community, from 0."""
    labels = np.arange(graph.shape[0])
    level = graph
    while True:
        moved = _settled(level, np.arange(level.shape[0]), rng, resolution)
        if moved.max() + 1 == level.shape[0]:
            return _settled(graph, labels, rng, resolution)
        labels, level = moved[labels], between(level, moved)


def _settled(
    graph: sparse.csr_array, labels: np.ndarray, rng: np.random.Generator, resolution: float
) -> np.ndarray:
    labels = labels.astype(np.int64)
    links = graph.indptr.astype(np.int64), graph.indices.astype(np.int64), graph.data
    _move_nodes(*links, graph.sum(axis=1), rng.permutation(len(labels)), float(resolution), labels)
    return np.unique(labels, return_inverse=True)[1]


@kernel
def _smallest(distances: np.ndarray, start: int, found: np.ndarray, squares: np.ndarray) -> None:
    count = found.shape[1]
    for row in range(len(distances)):
        line, kept = distances[row], squares[row]
        line[start + row] = np.inf
        kept.fill(np.inf)
        limit = kept[-1]
        for other in range(len(line)):
            if line[other] < limit:
                at = count - 1
                while at and kept[at - 1] > line[other]:
                    kept[at], found[row, at] = kept[at - 1], found[row, at - 1]
                    at -= 1
                kept[at], found[row, at] = line[other], other
                limit = kept[-1]


@kernel
def _move_nodes(
    starts: np.ndarray,
    ends: np.ndarray,
    weights: np.ndarray,
    degree: np.ndarray,
    order: np.ndarray,
    resolution: float,
    labels: np.ndarray,
) -> None:
    """Move each node to the neighbouring community that raises modularity most, until none does."""
    volume, pull, total = np.zeros(len(labels)), np.zeros(len(labels)), 1e-300
    for node in order:
        volume[labels[node]] += degree[node]
        total += degree[node]
    for _ in range(12):
        moves = 0
        for node in order:
            for link in range(starts[node], starts[node + 1]):
                if ends[link] != node:
                    pull[labels[ends[link]]] += weights[link]
            best, price = labels[node], resolution * degree[node] / total
            volume[best] -= degree[node]
            most = pull[best] - price * volume[best] + 1e-9
            for link in range(starts[node], starts[node + 1]):
                label = labels[ends[link]]
                if pull[label] > 0 and pull[label] - price * volume[label] > most:
                    best, most = label, pull[label] - price * volume[label]
                pull[label] = 0
            moves += best != labels[node]
            labels[node] = best
            volume[best] += degree[node]
        if not moves:
            break
