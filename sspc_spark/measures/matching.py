"""The heaviest one-to-one matching between the rows and columns of a sparse table."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

# SciPy's solver takes time of the order of rows × columns, however sparse the table.
_SOLVED_DIRECTLY = 10**7


def heaviest_matching(weights: sparse.sparray) -> float:
    """The largest sum of positive `weights` of which no two share a row or a column."""
    edges = _compacted(sparse.coo_array(weights, dtype=np.float64))
    total = 0.0
    while edges.shape[0] * edges.shape[1] > _SOLVED_DIRECTLY:
        settled, left = _settle_dominant(edges)
        total += settled
        shrinking, edges = left.nnz < 0.9 * edges.nnz, left
        if not shrinking:
            break
    return total + _solve(edges)


def _compacted(edges: sparse.coo_array) -> sparse.coo_array:
    """Without stored zeros, empty rows and empty columns."""
    kept = edges.data > 0
    rows, row = np.unique(edges.row[kept], return_inverse=True)
    columns, column = np.unique(edges.col[kept], return_inverse=True)
    return sparse.coo_array((edges.data[kept], (row, column)), shape=(len(rows), len(columns)))


def _settle_dominant(edges: sparse.coo_array) -> tuple[float, sparse.coo_array]:
    """An edge that outweighs the runners-up at both its ends together is in a best matching."""
    heads_row, row_rival = _leaders(edges.row, edges.data)
    heads_column, column_rival = _leaders(edges.col, edges.data)
    dominant = heads_row & heads_column & (edges.data >= row_rival + column_rival)
    free = ~np.isin(edges.row, edges.row[dominant]) & ~np.isin(edges.col, edges.col[dominant])
    left = sparse.coo_array((edges.data * free, edges.coords), shape=edges.shape)
    return float(edges.data[dominant].sum()), _compacted(left)


def _leaders(ends: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each edge: whether it is the heaviest at this end, and the runner-up's weight there."""
    order = np.lexsort((-weights, ends))
    leads = np.zeros(len(ends), bool)
    leads[order[np.diff(ends[order], prepend=-1) != 0]] = True
    runner_up = np.zeros(ends.max() + 1)
    np.maximum.at(runner_up, ends[~leads], weights[~leads])
    return leads, runner_up[ends]


def _solve(edges: sparse.coo_array) -> float:
    if not edges.nnz:
        return 0.0
    weights = (edges if edges.shape[0] <= edges.shape[1] else edges.T).tocsr()
    # The solver must match every row, so each gets a spare column that stands for "unmatched".
    # Adding 1 to all weights keeps the spare ones from being zeros, which it would not see.
    raised = sparse.csr_array((weights.data + 1, weights.indices, weights.indptr), weights.shape)
    padded = sparse.hstack([raised, sparse.eye_array(weights.shape[0], format="csr")], "csr")
    rows, columns = min_weight_full_bipartite_matching(padded, maximize=True)
    real = columns < weights.shape[1]
    return float(weights[rows[real], columns[real]].sum())
