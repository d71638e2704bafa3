"""The measures that compare found with true clusters cell by cell: rows and columns both."""

import numpy as np
from scipy import sparse

from sspc_spark.measures.counts import CellCounts, Columns
from sspc_spark.measures.matching import heaviest_matching
from sspc_spark.measures.pairs import Overlaps

_PAIRS_AT_ONCE = 2**17


def cell_measures(counts: CellCounts, columns: Columns) -> dict[str, float | None]:
    """A cluster with no cells, as a sample can leave one, takes no part."""
    overlaps = cell_overlaps(counts, columns)
    shared, found_cells, true_cells = overlaps
    coverage = counts.covered / counts.rows if counts.rows else None
    if not true_cells.any():
        return {"coverage": coverage}
    # max(f, t) = f + t − min(f, t) on every cell.
    union = sum(found_cells.tolist()) + sum(true_cells.tolist()) - counts.shared_cells
    return {
        "e4sc": _e4sc(overlaps),
        "one_minus_rnia": counts.shared_cells / union,
        "one_minus_ce": heaviest_matching(shared) / union,
        "coverage": coverage,
    }


def cell_overlaps(counts: CellCounts, columns: Columns) -> Overlaps:
    """Shared rows × shared columns, for only the pairs of clusters that share rows."""
    rows = counts.shared_rows.tocoo()
    cells = rows.data.astype(np.float64)
    for start in range(0, rows.nnz, _PAIRS_AT_ONCE):
        some = slice(start, start + _PAIRS_AT_ONCE)
        in_both = columns.found[rows.row[some]].multiply(columns.truth[rows.col[some]])
        cells[some] *= np.diff(in_both.indptr)
    return Overlaps(
        sparse.coo_array((cells, rows.coords), shape=rows.shape),
        counts.found_sizes * np.diff(columns.found.indptr),
        counts.true_sizes * np.diff(columns.truth.indptr),
    )


def _e4sc(overlaps: Overlaps) -> float:
    f1, means = overlaps.f1(), []
    if not f1.data.any():
        return 0.0
    for clusters, cells in ((f1.row, overlaps.cluster_sizes), (f1.col, overlaps.class_sizes)):
        best = np.zeros(len(cells))
        np.maximum.at(best, clusters, f1.data)
        means.append(float(best[cells > 0].mean()))
    return 2 * means[0] * means[1] / sum(means)
