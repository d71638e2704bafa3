"""Sparse subspace clustering from end to end, on as many rows as fit an executor."""

import logging
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sspc_spark.compute.blas import one_blas_thread
from sspc_spark.compute.sampling import draw_sample
from sspc_spark.compute.source import Source
from sspc_spark.compute.threads import Spread
from sspc_spark.errors import UserError
from sspc_spark.options.sparse import SparseOptions
from sspc_spark.search.sparse.directions import Directions, directions_of
from sspc_spark.search.sparse.graph import affinity
from sspc_spark.search.sparse.model import NeighbourModel, SparseModel, SubspaceModel
from sspc_spark.search.sparse.partition import Problem, partition
from sspc_spark.search.sparse.represent import represent

log = logging.getLogger(__name__)

_NEARLY_EQUAL = 0.999  # a cosine


@dataclass(frozen=True)
class Fit:
    keys: np.ndarray  # of the rows that were drawn, ascending
    coefficients: sparse.csr_array  # among those rows; row i represents row i
    model: SparseModel  # cluster 0 is the largest
    clusters: int
    notes: list[str]
    warnings: list[str]


def fit(source: Source, options: SparseOptions, spread: Spread) -> Fit:
    keys, values = draw_sample(source, options.most_fitted(source.width), options.seed)
    directions = directions_of(values)
    del values
    _check_enough(directions, options.clusters, len(keys), source.count)
    log.info("Representing %s rows", f"{len(directions.atoms):,}")
    coefficients = represent(directions.atoms, options, spread)
    log.info("Splitting the graph")
    problem = Problem(directions.atoms, directions.copies, affinity(coefficients), options.seed)
    with one_blas_thread():
        model, pieces = _cluster(problem, options, spread)
    labels = model.labels if isinstance(model, NeighbourModel) else model.assign(problem.atoms)
    _, firsts = np.unique(labels, return_index=True)
    order = np.lexsort([firsts, -np.bincount(labels, problem.copies)])

    notes, warnings, dimensions = [], [], _dimensions(model)
    if len(keys) < source.count:
        notes.append(
            f"Fitted on a sample of {len(keys):,} of the {source.count:,} rows (--fit-rows); "
            "the others were assigned to its clusters and have no coefficients."
        )
    if options.clusters is None:
        notes.append(f"The number of clusters, {len(order)}, is an estimate; --clusters sets it.")
    if dimensions:
        notes.append(f"The clusters lie on subspaces of {dimensions} dimensions.")
    if pieces > len(order):
        apart = f"The graph falls into {pieces:,} unconnected pieces, more than the clusters"
        if dimensions:
            notes.append(f"{apart}; they were grouped by the subspaces that fit them.")
        else:
            warnings.append(f"{apart}, so some were joined arbitrarily. Raise --clusters.")
    by_row = _by_row(coefficients, directions, len(keys))
    return Fit(keys, by_row, model.renumbered(order), len(order), notes, warnings)


def _dimensions(model: SparseModel) -> str:
    """Such as "6" or "2 to 4" if the clusters are true subspaces; otherwise empty."""
    subspaces = model.subspaces if isinstance(model, SubspaceModel) else []
    if not subspaces or not all(subspace.is_flat(len(subspace.axes)) for subspace in subspaces):
        return ""
    dimensions = [subspace.strong_axes for subspace in subspaces]
    return " to ".join(map(str, sorted({min(dimensions), max(dimensions)})))


def _check_enough(directions: Directions, clusters: int | None, drawn: int, rows: int) -> None:
    which = f"the {rows:,} rows" if drawn == rows else f"the {drawn:,} rows drawn (--fit-rows)"
    if not len(directions.atoms):
        raise UserError(
            f"each of {which} is all zeros or has a missing value, so none can be clustered; "
            "--exclude leaves out a column with many gaps"
        )
    if clusters and clusters > len(directions.atoms):
        raise UserError(
            f"--clusters {clusters} is more than {which} allow: they point in "
            f"{len(directions.atoms):,} different direction(s). Equal and proportional rows count "
            "once, and zero or incomplete rows not at all"
        )


def _cluster(problem: Problem, options: SparseOptions, spread: Spread) -> tuple[SparseModel, int]:
    """The model, and the number of unconnected pieces in the graph that gave it."""
    pieces, piece_of = connected_components(problem.graph, directed=False)
    kept, kept_as = np.unique(_stand_ins(problem.atoms, piece_of, options), return_inverse=True)
    if pieces <= (options.clusters or 1) or len(kept) == len(problem.atoms):
        return partition(problem, options.clusters), pieces
    atoms, copies = problem.atoms[kept], np.bincount(kept_as, problem.copies)
    graph = affinity(represent(atoms, options, spread))
    model, pieces = _cluster(Problem(atoms, copies, graph, options.seed), options, spread)
    if isinstance(model, NeighbourModel):
        model = NeighbourModel(problem.atoms, model.labels[kept_as])
    return model, pieces


def _stand_ins(atoms: np.ndarray, piece_of: np.ndarray, options: SparseOptions) -> np.ndarray:
    """Each atom itself, or the first of a few nearly equal ones that only represent each other."""
    _, firsts, sizes = np.unique(piece_of, return_index=True, return_counts=True)
    closeness = np.abs(np.einsum("ij,ij->i", atoms, atoms[firsts[piece_of]]))
    is_tight = np.bincount(piece_of, closeness < _NEARLY_EQUAL) == 0
    is_huddle = is_tight & (sizes <= 2 * options.most_nonzeros)
    return np.where(is_huddle[piece_of], firsts[piece_of], np.arange(len(atoms)))


def _by_row(coefficients: sparse.csr_array, directions: Directions, rows: int) -> sparse.csr_array:
    """Coefficients among atoms as coefficients among rows; a copy is represented by the first."""
    entries, firsts = coefficients.tocoo(), directions.firsts
    originals = firsts[directions.atom_of]
    is_copy = originals != directions.rows
    weights = np.concatenate([entries.data, directions.signs[is_copy]])
    represented = np.concatenate([firsts[entries.row], directions.rows[is_copy]])
    neighbours = np.concatenate([firsts[entries.col], originals[is_copy]])
    return sparse.csr_array((weights, (represented, neighbours)), shape=(rows, rows))
