"""Writing every atom as a sparse combination of the others, in blocks spread over workers."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sspc_spark.compute.source import block_rows
from sspc_spark.compute.threads import Spread, thread_map
from sspc_spark.options.sparse import SparseOptions
from sspc_spark.search.sparse.dictionary import Dictionary, arrange
from sspc_spark.search.sparse.homotopy import Penalty, follow_paths
from sspc_spark.search.sparse.omp import Codes, matching_pursuit

_BLOCK_ROWS = 2048
_TASKS_PER_SLOT = 4


class _Problem(NamedTuple):
    dictionary: Dictionary
    options: SparseOptions


def represent(atoms: np.ndarray, options: SparseOptions, spread: Spread) -> sparse.csr_array:
    """The coefficients of unit rows: row i represents atom i, and the diagonal is empty."""
    count = len(atoms)
    step = -(-count // (_TASKS_PER_SLOT * spread.slots))
    tasks = [range(start, min(start + step, count)) for start in range(0, count, step)]
    parts = spread(_solve_task, _Problem(arrange(atoms), options), tasks)
    return sparse.vstack(parts, format="csr")


def _solve_task(problem: _Problem, rows: range) -> sparse.csr_array:
    nonzeros, width = problem.options.most_nonzeros, problem.dictionary.atoms.shape[1]
    step = min(_BLOCK_ROWS, block_rows(width + min(nonzeros, width) ** 2))
    blocks = [rows[start : start + step] for start in range(0, len(rows), step)]
    return sparse.vstack(thread_map(partial(_solve_block, problem), blocks), format="csr")


def _solve_block(problem: _Problem, block: range) -> sparse.csr_array:
    dictionary, options = problem
    own = np.arange(block.start, block.stop)
    rows = dictionary.atoms[own]
    if options.solver == "omp":
        codes = matching_pursuit(dictionary, rows, own, options.most_nonzeros)
    elif options.solver == "bp":
        codes = follow_paths(dictionary, rows, own, Penalty(np.inf, 0.0, options.most_nonzeros))
    else:
        penalty = Penalty(options.gamma, 1 / options.l1_ratio - 1, options.most_nonzeros)
        codes = follow_paths(dictionary, rows, own, penalty)
    return _as_matrix(codes, len(dictionary.atoms))


def _as_matrix(codes: Codes, atoms: int) -> sparse.csr_array:
    present = codes.weights != 0
    starts = np.concatenate([[0], np.cumsum(present.sum(axis=1))])
    entries = (codes.weights[present], codes.atoms[present], starts)
    matrix = sparse.csr_array(entries, shape=(len(present), atoms))
    matrix.sort_indices()
    return matrix
