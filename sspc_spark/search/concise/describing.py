"""What sets each group apart: its columns, and how deep the valley around it is."""

import numpy as np
from scipy.special import chdtri, rel_entr

from sspc_spark.search.concise import constants as c
from sspc_spark.search.concise.graph import nearest
from sspc_spark.search.concise.population import quantile_bins
from sspc_spark.search.concise.sample import Sample
from sspc_spark.search.concise.valleys import Border, blob_of


def telling_columns(sample: Sample, weights: np.ndarray) -> list[np.ndarray]:
    """For each group (of groups × rows), the columns in which it differs clearly from the rest."""
    if sample.width <= c.FEW_COLUMNS:  # a shape lies in all of them
        return [np.arange(sample.width)] * len(weights)
    nats, is_clear = np.zeros((2, len(weights), sample.width))
    for at, line in enumerate(sample.raw.T):
        rows = np.flatnonzero(line == line)
        if sample.distinct[at] < 2:
            continue
        bins = quantile_bins(line[rows], 8 if sample.is_number[at] else len(rows))
        marks = bins[:, None] == np.arange(bins.max() + 1)
        own = weights[:, rows] @ marks
        size, rest = own.sum(axis=1, keepdims=True) + 1e-9, marks.sum(axis=0) - own + 0.5
        nats[:, at] = rel_entr(own / size, rest / rest.sum(axis=1, keepdims=True)).sum(axis=1)
        deviance = 2 * rel_entr(own, size * marks.mean(axis=0)).sum(axis=1)
        is_clear[:, at] = deviance / (1 - size[:, 0] / (len(rows) + 1)) > chdtri(bins.max(), 0.01)
    most = nats.max(axis=1, keepdims=True)
    return [np.flatnonzero(line) for line in (nats >= c.TELLING * most) * is_clear + (nats == most)]


def separations(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each group (of groups × rows), the shallowest valley to a group that it touches."""
    labels, blobs = weights.argmax(axis=0), [blob_of(points, line) for line in weights]
    rows = np.flatnonzero(weights.max(axis=0) > 0.5)
    rows = rows[:: -(-len(rows) // 2_000) or 1]
    touches = np.zeros((len(weights),) * 2, bool)
    if len(rows) > 1:
        neighbours = nearest(points[rows], min(8, len(rows) - 1))[0]
        touches[labels[rows, None], labels[rows[neighbours]]] = True
    depth = np.ones(len(weights))
    for pair in np.argwhere(np.triu(touches | touches.T, 1)):
        border = Border(points, blobs[pair[0]], blobs[pair[1]])
        depth[pair] = np.minimum(depth[pair], border.separation())
    return depth
