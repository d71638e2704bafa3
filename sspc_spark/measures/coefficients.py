"""The measures of a sparse representation: does each row draw only on its own class?"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sspc_spark.errors import UserError
from sspc_spark.measures.labels import numbered_labels
from sspc_spark.measures.names import Scores

SMALLEST_WEIGHT = 1e-3  # in size; smaller ones do not count against `preserving`


class RowScores(NamedTuple):
    """For each row. Where it has no label, or no weight on a labelled row: False and NaN."""

    preserving: np.ndarray
    error: np.ndarray


class RowTotals(NamedTuple):
    rows: int
    preserving: int
    error: float


class CoefficientScores(NamedTuple):
    preserving: float | None
    representation_error: float | None
    preserving_by_row: np.ndarray
    error_by_row: np.ndarray


def score_coefficients(coefficients: Any, labels: Any, *, represented: str) -> CoefficientScores:
    """Score the n × n coefficient matrix of any sparse subspace clustering tool.

    Parameters
    ----------
    coefficients
        A dense or SciPy sparse matrix.
    labels
        A class for each of the n points. Points with None, NaN or '' are left out.
    represented
        "rows" if row i holds the weights that represent point i (X ≈ C X, as in
        `SparseSubspaceClustering.coefficients_`); "columns" if column i does (X ≈ X C, as in the
        papers). There is no default, since the wrong one gives plausible wrong values.
    """
    if represented not in ("rows", "columns"):
        raise UserError(f"represented cannot be {represented!r}: choose from rows, columns")
    matrix = coefficients if sparse.issparse(coefficients) else np.asarray(coefficients, float)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise UserError(f"the coefficients must be a square matrix, not of shape {matrix.shape}")
    weights = sparse.coo_array(matrix if represented == "rows" else matrix.T, dtype=np.float64)
    weights.sum_duplicates()
    if not np.isfinite(weights.data).all():
        raise UserError("the coefficients hold NaN or infinity")
    classes, _ = numbered_labels(labels, weights.shape[0])
    by_row = score_rows(classes, weights.row, classes[weights.col], weights.data)
    return CoefficientScores(
        **sparse_measures(row_totals(by_row)),
        preserving_by_row=by_row.preserving,
        error_by_row=by_row.error,
    )


def score_rows(
    classes: np.ndarray, rows: np.ndarray, drawn_from: np.ndarray, weights: np.ndarray
) -> RowScores:
    """Row `rows[i]` of `classes` has `weights[i]` on a row of class `drawn_from[i]`."""
    sizes = np.abs(weights) * ((classes[rows] >= 0) & (drawn_from >= 0))
    foreign = sizes * (classes[rows] != drawn_from)
    whole = np.bincount(rows, sizes, len(classes))
    error = np.bincount(rows, foreign, len(classes)) / np.where(whole > 0, whole, np.nan)
    preserving = whole > 0
    preserving[rows[foreign >= SMALLEST_WEIGHT]] = False
    return RowScores(preserving, error)


def row_totals(scores: RowScores) -> RowTotals:
    scored = ~np.isnan(scores.error)
    return RowTotals(int(scored.sum()), int(scores.preserving.sum()), scores.error[scored].sum())


def sparse_measures(totals: RowTotals) -> Scores:
    return {
        "preserving": totals.preserving / totals.rows if totals.rows else None,
        "representation_error": float(totals.error) / totals.rows if totals.rows else None,
    }
