"""The measures that compare found with true clusters cell by cell: rows and columns both."""

import numpy as np
from scipy import sparse

from sspc_spark.measures.counts import CellCounts, Columns
from sspc_spark.measures.matching import heaviest_matching

_PAIRS_AT_ONCE = 2**17


def cell_measures(counts: CellCounts, columns: Columns) -> dict[str, float | None]:
    """A cluster with no cells, as a sample can leave one, takes no part."""
    found_cells = counts.found_sizes * np.diff(columns.found.indptr)
    true_cells = counts.true_sizes * np.diff(columns.truth.indptr)
    coverage = counts.covered / counts.rows if counts.rows else None
    if not true_cells.any():
        return {"coverage": coverage}
    shared = _cells_of_pairs(counts.shared_rows.tocoo(), columns)
    # max(f, t) = f + t − min(f, t) on every cell.
    union = sum(found_cells.tolist()) + sum(true_cells.tolist()) - counts.shared_cells
    return {
        "e4sc": _e4sc(shared, found_cells, true_cells),
        "one_minus_rnia": counts.shared_cells / union,
        "one_minus_ce": heaviest_matching(shared) / union,
        "coverage": coverage,
    }


def _cells_of_pairs(rows: sparse.coo_array, columns: Columns) -> sparse.coo_array:
    """Shared rows × shared columns, for only the pairs of clusters that share rows."""
    cells = rows.data.astype(np.float64)
    for start in range(0, rows.nnz, _PAIRS_AT_ONCE):
        some = slice(start, start + _PAIRS_AT_ONCE)
        in_both = columns.found[rows.row[some]].multiply(columns.truth[rows.col[some]])
        cells[some] *= np.diff(in_both.indptr)
    return sparse.coo_array((cells, rows.coords), shape=rows.shape)


def _e4sc(shared: sparse.coo_array, found_cells: np.ndarray, true_cells: np.ndarray) -> float:
    if not shared.data.any():
        return 0.0
    f1 = 2 * shared.data / np.maximum(1, found_cells[shared.row] + true_cells[shared.col])
    means = []
    for clusters, cells in ((shared.row, found_cells), (shared.col, true_cells)):
        best = np.zeros(len(cells))
        np.maximum.at(best, clusters, f1)
        means.append(float(best[cells > 0].mean()))
    return 2 * means[0] * means[1] / sum(means)
