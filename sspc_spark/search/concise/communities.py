"""Groups in many columns: the slow modes of the neighbour graph, merged where they are one."""

from itertools import combinations

import numpy as np
from scipy import sparse

from sspc_spark.search.concise import constants as c
from sspc_spark.search.concise.graph import between, louvain, self_tuned
from sspc_spark.search.concise.grouping import Grouping, indicators, renumbered
from sspc_spark.search.concise.points import as_points, filled
from sspc_spark.search.concise.sample import Sample
from sspc_spark.search.concise.spectral import partition, slow_count, slow_modes
from sspc_spark.search.concise.valleys import Blob, Border, blob_of

_SPARE_MODES = 4  # the last few modes of a block converge poorly


def communities(sample: Sample, points: np.ndarray, count: int | None) -> Grouping:
    """`count` groups, or as many as there are. `points` is rows × columns, complete."""
    rng, graph = (
        sample.random(),
        _neighbour_graph(sample, points, c.TOLD_DITHER if count else c.LIGHT_DITHER),
    )
    start = indicators(louvain(graph, rng)).T
    modes = min(max(count or 0, start.shape[1]) + _SPARE_MODES, len(sample))
    start = np.c_[start, rng.normal(size=(len(sample), modes - start.shape[1]))]
    rates, vectors = slow_modes(graph, start, points if count else None)
    # A row with blanks lies between the groups that it could be in, and so quickens every escape.
    blur = 1 + c.BLANK_BLUR * np.isnan(sample.raw).mean()
    labels = partition(rates, vectors, count or slow_count(rates / blur, len(sample)))
    if not count:
        is_coarse = sample.distinct[sample.is_number] < c.MANY_VALUES
        is_coarse &= 2 * is_coarse.sum() < points.shape[1]  # where most are, none is the odd one
        labels = _without_cuts(points, is_coarse, graph, labels)
    return _in_pieces(graph, labels, rng)


def _neighbour_graph(sample: Sample, points: np.ndarray, light: float) -> sparse.csr_array:
    """The sum over several ditherings, where a column is so coarse that one would decide."""
    count = min(max(8, round(c.NEIGHBOURS * len(sample) ** 0.5)), len(sample) - 1)
    saliency = _saliency(points)
    graph = self_tuned(points * saliency, count)
    if sample.distinct.min() < c.MANY_VALUES:
        for stream in range(1, min(c.SAMPLE_ROWS // len(sample), c.DITHERINGS)):
            graph += self_tuned(filled(as_points(sample, stream, light)) * saliency, count)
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
        links, merged = between(graph, labels).toarray(), np.arange(labels.max() + 1)
        blobs = [blob_of(points, line) for line in indicators(labels)]
        leaks = links / np.minimum.outer(links.sum(axis=1), links.sum(axis=1))
        is_free = np.ones(len(blobs), bool)
        # Each merges once a round, so that a group between two others does not chain them.
        for a, b in sorted(combinations(range(len(blobs)), 2), key=lambda pair: -leaks[pair]):
            may_merge = is_free[a] and is_free[b] and len(set(merged)) > 2
            if may_merge and _are_one(points, is_coarse, blobs[a], blobs[b], leaks[a, b]):
                merged[b], is_free[[a, b]] = a, False
        if is_free.all():
            break
        labels = renumbered(merged)[labels]
    return labels


def _are_one(
    points: np.ndarray, is_coarse: np.ndarray, one: Blob, other: Blob, leak: float
) -> bool:
    spread = np.diag(one.covariance) + np.diag(other.covariance) + 1e-300
    gaps, kept = (one.mean - other.mean) ** 2 / spread, np.ones(points.shape[1], bool)
    if gaps.argmax() in np.flatnonzero(is_coarse) and gaps.max() > gaps.sum() / 2:
        kept[gaps.argmax()] = False
    elif leak < c.TOUCHING:
        return False
    border = Border(points[:, kept], one.within(kept), other.within(kept))
    return border.z(c.FLAT_DEPTH, wide_only=True) < -c.FLAT_Z or border.split_gain < -c.SPLIT_LOSS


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
