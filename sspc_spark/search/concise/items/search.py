"""Groups among rows of items: proposed on a sample, then refined by passes over all rows."""

from functools import partial

import numpy as np
from scipy import sparse

from sspc_spark.compute.items import ItemBlock, ItemSource, draw_rows, holders, rows_of
from sspc_spark.compute.sampling import lots
from sspc_spark.errors import UserError
from sspc_spark.model.items.counts import ItemCounts, Weighing
from sspc_spark.model.items.view import ItemView
from sspc_spark.model.mixture.model import MixtureModel
from sspc_spark.model.mixture.view import log_sum
from sspc_spark.search.concise.items.communities import communities
from sspc_spark.search.concise.items.groups import grouped
from sspc_spark.search.concise.items.partition import Partitioner, has_settled

SAMPLE_LINES, SAMPLE_ROWS = 1_000_000, 100_000  # searched in under a minute, in 0.5 GB
MOST_GROUPS, _MOST_LIFTS = 250, 20_000_000  # a lift for each group and item: 80 MB
_SAMPLE_STEPS = 8  # of classification EM, in which each component also learns its rows' activity
_PASSES = 2  # the first learns the items that the sample lacks, and the second uses them
_FOLDS, _HELD_OUT_ROWS = 5, 2000  # enough to place the outlier scale's 99th percentile
_QUANTILES = 1001


def fit_items(
    source: ItemSource, *, clusters: int | None = None, min_size: int | None = None, seed: int = 0
) -> MixtureModel:
    """A model whose methods take CSR arrays of amounts. `min_size` is a number of rows."""
    share = min(1, SAMPLE_LINES / max(1, source.lines), SAMPLE_ROWS / source.count)
    sample = draw_rows(source, share, seed).amounts
    sample = sample[np.diff(sample.indptr) > 0]
    if not sample.nnz:
        raise UserError("no row holds any item")
    weighing = Weighing.fit(sample)
    sample = sample[np.argsort(_hashes(weighing.weights(sample))[0], kind="stable")]
    weights = weighing.weights(sample)
    most = max(clusters or 1, min(MOST_GROUPS, _MOST_LIFTS // sample.shape[1]))
    labels = _proposed(weights, source.is_network, clusters, most, seed)

    counts = ItemCounts.of(weights, labels, labels.max() + 1)
    view = ItemView.fit(weighing, counts)
    for _ in range(_SAMPLE_STEPS):
        if has_settled(labels, moved := view.log_joint(weights).argmax(axis=1)):
            break
        labels, counts = moved, ItemCounts.of(weights, moved, len(view.group))
        view = ItemView.fit(weighing, counts)
    for _ in range(_PASSES if share < 1 else 0):
        labels = view.log_joint(weights).argmax(axis=1)
        counts = source.fold(partial(_counted, view), ItemCounts.__add__)
        view = ItemView.fit(weighing, counts)

    view, groups, notes = grouped(view, counts, sample, clusters, min_size)
    if clusters is None and len(view.group) == most:
        notes.append(f"The search stopped at its limit of {most} groups of these items.")
    return MixtureModel(
        views=(view,),
        groups=tuple(groups),
        ordinary=_ordinary(weighing, counts, sample, labels),
        labels_every_row=clusters is not None,
        saving=float(log_sum(view.log_joint(weights)).mean()) if groups else 0.0,
        notes=tuple(notes),
    )


def _hashes(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Of each row and each item, from their surroundings alone (Weisfeiler and Leman, 1968).

    Sorting by them makes the search blind to the order in which rows and items were given.
    """
    row, item = rows_of(matrix), matrix.indices
    cells = lots(matrix.data.astype(np.float32).view(np.int32), 0)
    rows, items = np.zeros(matrix.shape[0], np.uint64), np.zeros(matrix.shape[1], np.uint64)
    for _ in range(2):
        np.add.at(items, item, lots((rows[row] + cells).view(np.int64), 1))
        np.add.at(rows, row, lots((items[item] + cells).view(np.int64), 2))
    return rows, items


def _proposed(
    weights: sparse.csr_array, is_network: bool, clusters: int | None, most: int, seed: int
) -> np.ndarray:
    """A component for each of the sample's rows."""
    items = np.argsort(_hashes(weights)[1], kind="stable")
    shared = weights[:, items[holders(weights)[items] > 1]].sorted_indices()
    rows = np.flatnonzero(np.diff(shared.indptr))
    labels = np.zeros(weights.shape[0], np.int64)
    if not len(rows):
        return labels
    partitioner = Partitioner(shared[rows], is_network, seed)
    found = partitioner.grown(most)
    if is_network and found.max():
        found = communities(partitioner, found)
    if clusters is not None:
        found = partitioner.forced(found, clusters)
    labels[:] = np.bincount(found).argmax()  # for the rows that share no item with another
    labels[rows] = found
    return labels


def _counted(view: ItemView, block: ItemBlock) -> ItemCounts:
    weights = view.weighing.weights(block.amounts[np.diff(block.amounts.indptr) > 0])
    return ItemCounts.of(weights, view.log_joint(weights).argmax(axis=1), len(view.group))


def _ordinary(
    weighing: Weighing, counts: ItemCounts, sample: sparse.csr_array, labels: np.ndarray
) -> np.ndarray:
    """Quantiles of the log density of rows, each under a view that was fitted without it."""
    densities: list[float] = []
    for fold in range(min(_FOLDS, len(labels))):
        rows = np.arange(fold, len(labels), _FOLDS)[:_HELD_OUT_ROWS]
        own = ItemCounts.of(weighing.weights(sample[rows]), labels[rows], len(counts.rows))
        view = ItemView.fit(weighing, counts - own if len(labels) > 1 else counts)
        densities.extend(view.judge(sample[rows]).log_density)
        if len(densities) >= _HELD_OUT_ROWS:
            break
    return np.quantile(densities, np.linspace(0, 1, _QUANTILES))
