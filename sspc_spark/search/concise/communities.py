"""Groups in many columns: the slow modes of the neighbour graph, merged where they are one."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sspc_spark.search.concise import constants as c
from sspc_spark.search.concise.graph import between, louvain, self_tuned
from sspc_spark.search.concise.grouping import Grouping, indicators, renumbered
from sspc_spark.search.concise.points import as_points, filled
from sspc_spark.search.concise.sample import Sample
from sspc_spark.search.concise.spectral import partition, slow_count, slow_modes
from sspc_spark.search.concise.valleys import Border, blob_of

_SPARE_MODES = 4  # the last few modes of a block converge poorly


def communities(sample: Sample, points: np.ndarray, count: int | None) -> Grouping:
    """`count` groups, or as many as there are. `points` is rows × columns, complete."""
    rng, graph = sample.random(), _neighbour_graph(sample, points)
    start = indicators(louvain(graph, rng)).T
    modes = min(max(count or 0, start.shape[1]) + _SPARE_MODES, len(sample))
    start = np.c_[start, rng.normal(size=(len(sample), modes - start.shape[1]))]
    rates, vectors = slow_modes(graph, start, points if count else None)
    labels = partition(rates, vectors, count or slow_count(rates, len(sample)))
    if not count:
        is_coarse = sample.distinct[sample.is_number] < c.MANY_VALUES
        labels = _without_cuts(points, is_coarse, graph, labels)
    return _in_pieces(graph, labels, rng)


def _neighbour_graph(sample: Sample, points: np.ndarray) -> sparse.csr_array:
    """The sum over several ditherings, where a column is so coarse that one would decide."""
    count = min(max(8, round(c.NEIGHBOURS * len(sample) ** 0.5)), len(sample) - 1)
    saliency = _saliency(points)
    graph = self_tuned(points * saliency, count)
    if sample.distinct.min() < c.MANY_VALUES:
        for stream in range(1, min(c.SAMPLE_ROWS // len(sample), c.DITHERINGS)):
            graph += self_tuned(filled(as_points(sample, stream, light=True)) * saliency, count)
    return graph


def _saliency(points: np.ndarray) -> np.ndarray:
    """A weight for each column, from the share of its variance that the others explain."""
    centred = points - points.mean(axis=0)
    centred /= np.linalg.norm(centred, axis=0) + 1e-300
    ridge = 0.02 + points.shape[1] / len(points)
    precision = np.linalg.inv(centred.T @ centred + ridge * np.eye(points.shape[1]))
    return (np.maximum(0, 1 - 1 / np.diag(precision)) + 0.05) ** c.SALIENCY_POWER


def _without_cuts(
    points: np.ndarray, is_coarse: np.ndarray, graph: sparse.csr_array, labels: np.ndarray
) -> np.ndarray:
    """Merge groups that clearly have no valley between them, as a long group's slices do.

    `is_coarse` marks the leading columns that have few values. Such a column has a valley at every
    value, so where it makes most of the difference, the others are asked.
    """
    while labels.max() > 1:
        links = between(graph, labels).toarray()
        volume, is_one = links.sum(axis=1), np.zeros(links.shape, bool)
        blobs = [blob_of(points, line) for line in indicators(labels)]
        for a, b in zip(*np.triu_indices(len(blobs), 1), strict=True):
            one, other, kept = blobs[a], blobs[b], np.ones(points.shape[1], bool)
            spread = np.diag(one.covariance) + np.diag(other.covariance) + 1e-300
            gaps = (one.mean - other.mean) ** 2 / spread
            if gaps.argmax() in np.flatnonzero(is_coarse) and gaps.max() > gaps.sum() / 2:
                kept[gaps.argmax()] = False
            elif links[a, b] < c.TOUCHING * min(volume[a], volume[b]):
                continue
            border = Border(points[:, kept], one.within(kept), other.within(kept))
            is_flat = border.z(c.FLAT_DEPTH, wide_only=True) < -c.FLAT_Z
            is_one[a, b] = is_flat or border.split_gain < -c.SPLIT_LOSS
        count, merged = connected_components(is_one, directed=False)
        if count in (1, len(blobs)):
            break
        labels = merged[labels]
    return labels


def _in_pieces(graph: sparse.csr_array, labels: np.ndarray, rng: np.random.Generator) -> Grouping:
    """Each group as its own communities, so that the components follow its shape."""
    within = graph.copy()
    within.data *= np.repeat(labels, np.diff(graph.indptr)) == labels[graph.indices]
    pieces = louvain(within, rng)
    size = np.bincount(pieces)[pieces]
    for label in range(labels.max() + 1):
        own = labels == label
        pieces[own & (size < c.FEWEST_ROWS)] = pieces[own][size[own].argmax()]
    pieces = renumbered(pieces)
    group = np.zeros(pieces.max() + 1, int)
    group[pieces] = labels
    return Grouping(indicators(pieces), group)
