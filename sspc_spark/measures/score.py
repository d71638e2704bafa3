"""Score clusters that are held as arrays, whichever tool found them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from sspc_spark.errors import UserError
from sspc_spark.measures.cells import cell_measures
from sspc_spark.measures.classes import class_measures
from sspc_spark.measures.counts import (
    Columns,
    Memberships,
    count_cells,
    count_classes,
    incidence,
    numbered_columns,
)
from sspc_spark.measures.labels import numbered_labels
from sspc_spark.measures.names import DENSITY_MEASURES, Scores


def score_clusters(
    found: Sequence[Any],
    *,
    rows: int,
    labels: Any = None,
    truth: Sequence[Any] | None = None,
    primary: Any = None,
    cores_only: bool = False,
) -> Scores:
    """Every density measure, by name; None for those that the arguments leave undefined.

    Parameters
    ----------
    found, truth
        Clusters: objects or dicts with `columns` and `rows` (positions), and perhaps `cores`.
        Clusters may overlap. `found` is in rank order.
    rows
        How many rows the table has.
    labels
        A class for each row, text or numbers. Rows with None, NaN or '' are left out.
    primary
        For each row a position in `found`, or -1, such as an estimator's `labels_`. By default,
        the row's first cluster as a core, else its first as a border row.
    cores_only
        Leave out the found clusters' border rows.

    Examples
    --------
    >>> found = [{"columns": ["x"], "rows": [0, 1]}]
    >>> score_clusters(found, rows=4, labels=["a", "a", "b", "b"])["matched_f1"]
    0.5
    """
    members = [_cores(cluster) if cores_only else _part(cluster, "rows") for cluster in found]
    block = Memberships(_rows_matrix(members, rows, "found"), np.full(rows, -1))
    scores: Scores = dict.fromkeys(DENSITY_MEASURES)
    if truth is not None:
        true_rows = _rows_matrix([_part(cluster, "rows") for cluster in truth], rows, "true")
        columns = _columns(found, truth)
        scores |= cell_measures(count_cells(columns, block._replace(truth=true_rows)), columns)
    if labels is not None:
        classes, class_count = numbered_labels(labels, rows)
        primary = _primary(found, block.found, primary)
        block = block._replace(classes=classes, primary=primary)

        def tally(count: Callable[[Memberships], Any]) -> Any:
            return count(block)

        scores |= class_measures(tally(partial(count_classes, class_count)), tally)
    return scores


def _part(cluster: Any, name: str) -> Any:
    return cluster[name] if isinstance(cluster, Mapping) else getattr(cluster, name)


def _cores(cluster: Any) -> Any:
    has_cores = "cores" in cluster if isinstance(cluster, Mapping) else hasattr(cluster, "cores")
    return _part(cluster, "cores" if has_cores else "rows")


def _rows_matrix(members: list[Any], rows: int, kind: str) -> sparse.csr_array:
    try:
        return incidence(members, rows)
    except IndexError as error:
        raise UserError(f"in the {kind} clusters, row {error}") from None


def _columns(found: Sequence[Any], truth: Sequence[Any]) -> Columns:
    sides = [[_part(cluster, "columns") for cluster in side] for side in (found, truth)]
    named = [{isinstance(name, str) for name in set().union(*side)} for side in sides]
    if all(named) and not named[0] & named[1]:
        raise UserError("found and true clusters must both name their columns, or both number them")
    return numbered_columns(*sides)


def _primary(found: Sequence[Any], members: sparse.csr_array, given: Any) -> np.ndarray:
    """-1 also where the row is not among its primary cluster's `members`."""
    clusters, rows = members.shape
    if given is None:
        primary = np.full(rows, -1)
        for positions in ([_part(c, "rows") for c in found], [_cores(c) for c in found]):
            for number in reversed(range(clusters)):
                primary[np.asarray(positions[number], np.intp)] = number
    else:
        primary = np.array(given)
        if primary.shape != (rows,) or not np.isin(primary, np.arange(-1, clusters)).all():
            raise UserError(f"primary must give each of {rows:,} rows a found cluster, or -1")
        primary = primary.astype(np.int64)
    placed = np.flatnonzero(primary >= 0)
    if len(placed):
        primary[placed[~_holds(members, primary[placed], placed)]] = -1
    return primary


def _holds(members: sparse.csr_array, clusters: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`members[clusters, rows]`, by bisection: SciPy scans a whole cluster for each of few rows."""
    low, end = members.indptr[clusters].astype(np.int64), members.indptr[clusters + 1]
    if not members.nnz:
        return np.zeros(len(rows), bool)
    for power in reversed(range(int((end - low).max()).bit_length())):
        ahead = low + 2**power
        low = np.where(
            (ahead < end) & (members.indices.take(ahead, mode="clip") <= rows), ahead, low
        )
    return (low < end) & (members.indices.take(low, mode="clip") == rows)
