"""How much any clusters shorten a description of the rows: a measure that needs no labels."""

from collections.abc import Sequence

import numpy as np
from scipy.special import entr, rel_entr

from sspc_spark.model.clusters import Cluster

_BINS = 20  # over a column's usual span: the default scaling's 0 to 100 in steps of 5


def saving(points: np.ndarray, clusters: Sequence[Cluster]) -> float:
    """Nats a row, against describing each column by its own histogram. `points` is rows × columns.

    A cell is credited to one cluster only, so a cluster that repeats others adds nothing. No
    clusters score 0, and so do clusters that explain nothing, such as one of all the rows.
    """
    codes = np.stack([_binned(column) for column in points.T])
    overall = np.stack([_histogram(column) for column in codes])
    claims = [_claim(codes, overall, cluster) for cluster in clusters]
    worth = [
        len(c.rows) * gains.sum() - cost for c, (gains, cost) in zip(clusters, claims, strict=True)
    ]
    credited, total = np.zeros(points.shape), 0.0
    for at in sorted(np.flatnonzero(np.array(worth) > 0).tolist(), key=lambda at: -worth[at]):
        (gains, cost), rows, columns = claims[at], clusters[at].rows, np.array(clusters[at].columns)
        added = gains.sum() - credited[np.ix_(rows, columns)].sum(axis=1)
        if (gain := added[added > 0].sum() - cost) > 0:
            credited[np.ix_(rows[added > 0], columns)] = gains
            total += gain
    return total / len(points)


def _binned(values: np.ndarray) -> np.ndarray:
    """A blank has a bin of its own."""
    is_blank = np.isnan(values)
    low, high = np.percentile(values[~is_blank], [1, 99]) if not is_blank.all() else (0, 0)
    return np.where(is_blank, _BINS + 1, np.linspace(low, high, _BINS).searchsorted(values))


def _histogram(codes: np.ndarray) -> np.ndarray:
    return np.bincount(codes, minlength=_BINS + 2) / len(codes)


def _claim(codes: np.ndarray, overall: np.ndarray, cluster: Cluster) -> tuple[np.ndarray, float]:
    """The nats saved on a member's cell in each column, and the nats to describe the cluster."""
    columns, members = list(cluster.columns), len(cluster.rows)
    if not members:
        return np.zeros(len(columns)), 0.0
    own = np.stack([_histogram(codes[column, cluster.rows]) for column in columns])
    # Only where it is narrow, or it would earn by merely lacking the other clusters' peaks.
    is_narrow = entr(own).sum(axis=1) < np.log(_BINS / 2)
    gains = rel_entr(own, overall[columns]).sum(axis=1) * is_narrow
    cost = len(columns) * np.log(len(codes) * members)  # each column, and two ends in it
    # Independent columns would put the share `chance` of the rows where the cluster lies.
    share, chance = members / codes.shape[1], np.exp(-gains.sum())
    if chance >= share:
        return np.zeros(len(columns)), cost
    net = np.log(share) + gains.sum() + rel_entr(1 - share, 1 - chance) / share
    return gains * net / gains.sum(), cost
