"""Groups in many columns: the slow modes of the neighbour graph, merged where they are one."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sspc_spark.search.concise import constants as c
from sspc_spark.search.concise.graph import as_points, between, filled, louvain, self_tuned
from sspc_spark.search.concise.grouping import Grouping, indicators, renumbered
from sspc_spark.search.concise.sample import Sample
from sspc_spark.search.concise.spectral import partition, slow_count, slow_modes
from sspc_spark.search.concise.valleys import Border, blob_of


def communities(sample: Sample, points: np.ndarray, count: int | None) -> Grouping:
    """`count` groups, or as many as there are. `points` is rows × columns, complete."""
    rng, graph = sample.random(), _neighbour_graph(sample, points)
    start = indicators(louvain(graph, rng)).T
    extra = min(max(4, (count or 0) + 4 - start.shape[1]), len(sample) - start.shape[1])
    start = np.c_[start, rng.normal(size=(len(sample), extra))]
    rates, vectors = slow_modes(graph, start, points if count else None)
    labels = partition(vectors[:, : count or slow_count(rates)])
    if not count:
        labels = _without_cuts(points, graph, labels)
    return _in_pieces(graph, labels, rng)


def _neighbour_graph(sample: Sample, points: np.ndarray) -> sparse.csr_array:
    """The sum over several ditherings, where there are columns so coarse that one would decide."""
    count = min(max(8, round(c.NEIGHBOURS * len(sample) ** 0.5)), len(sample) - 1)
    graph = self_tuned(points, count)
    if sample.distinct.min() < 30:
        for stream in range(1, int(np.clip(c.SAMPLE_ROWS / len(sample), 1, 12))):
            graph += self_tuned(filled(as_points(sample, stream)), count)
    return graph


def _without_cuts(points: np.ndarray, graph: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """Merge neighbours that clearly have no valley between them, as a long group's slices do."""
    while labels.max() > 1:
        links = between(graph, labels).toarray()
        blobs = [blob_of(points, line) for line in indicators(labels)]
        is_one = np.zeros(links.shape, bool)
        volume = links.sum(axis=1)
        for a, b in np.argwhere(np.triu(links > c.TOUCH * np.minimum.outer(volume, volume), 1)):
            is_one[a, b] = Border(points, blobs[a], blobs[b]).flatness(c.FLAT) > c.FLAT_Z
        if not is_one.any():
            break
        labels = connected_components(is_one, directed=False)[1][labels]
    return labels


def _in_pieces(graph: sparse.csr_array, labels: np.ndarray, rng: np.random.Generator) -> Grouping:
    """Each group as its own communities, so that the components follow its shape."""
    within = graph.copy()
    within.data *= np.repeat(labels, np.diff(graph.indptr)) == labels[graph.indices]
    pieces = louvain(within, rng, c.PIECE_RESOLUTION)
    # Rows cut off from their group join its largest piece.
    size = np.bincount(pieces)[pieces]
    for label in range(labels.max() + 1):
        own = labels == label
        pieces[own & (size < c.PIECE_ROWS)] = pieces[own][size[own].argmax()]
    pieces = renumbered(pieces)
    group = np.zeros(pieces.max() + 1, int)
    group[pieces] = labels
    return Grouping(indicators(pieces), group)
