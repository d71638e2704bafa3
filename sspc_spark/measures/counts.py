"""From memberships to the overlap counts that every density measure is a formula of.

Counts of disjoint sets of rows add up, so the same code serves one array and many partitions.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

Counts = TypeVar("Counts", bound=tuple)

_DENSE_CELLS = 2**22  # held at once while cells are counted


class Memberships(NamedTuple):
    """All that is known of some rows. -1 stands for no cluster, or for an empty label."""

    found: sparse.csr_array  # bool, clusters × rows
    primary: np.ndarray  # each row's primary cluster
    classes: np.ndarray | None = None  # each row's class, numbered in the labels' sorted order
    truth: sparse.csr_array | None = None  # bool, true clusters × rows


# Applies a counting function to every block of rows, and returns the `added` results.
Tally = Callable[[Callable[[Memberships], Any]], Any]


class ClassCounts(NamedTuple):
    """Of labelled rows only."""

    sizes: np.ndarray  # of the classes
    members: sparse.csr_array  # clusters × classes: the rows they share
    primary: sparse.csr_array  # the same for primary memberships
    covered: int  # rows in any cluster


class MergedCounts(NamedTuple):
    """For each class, of the union of the clusters given to it."""

    sizes: np.ndarray
    hits: np.ndarray  # its rows of that class


class Columns(NamedTuple):
    """Which columns each cluster has: bool, clusters × columns, on one numbering of columns."""

    found: sparse.csr_array
    truth: sparse.csr_array


class CellCounts(NamedTuple):
    found_sizes: np.ndarray  # in rows
    true_sizes: np.ndarray
    shared_rows: sparse.csr_array  # found × true clusters
    shared_cells: int  # Σ min(f, t) over all cells
    covered: int
    rows: int


def added(first: Counts, second: Counts) -> Counts:
    return type(first)(*(a + b for a, b in zip(first, second, strict=True)))


def incidence(groups: Sequence[Any], width: int) -> sparse.csr_array:
    """Bool, groups × `width`, from each group's positions. Repeats count once."""
    ends = np.cumsum([0, *map(len, groups)])
    index = np.int32 if max(ends[-1], width) < 2**31 else np.int64
    arrays = [np.asarray(group) for group in groups if len(group)]
    whole = all(array.dtype.kind in "iu" for array in arrays)  # a mask must not pass for positions
    positions = np.concatenate(arrays, dtype=np.int64) if whole and arrays else np.empty(0, int)
    if not whole or (len(positions) and not 0 <= positions.min() <= positions.max() < width):
        raise IndexError(f"positions must be whole numbers from 0 to {width - 1}")
    parts = np.ones(len(positions), bool), positions.astype(index), ends.astype(index)
    matrix = sparse.csr_array(parts, shape=(len(groups), width))
    matrix.sum_duplicates()
    return matrix


def numbered_columns(
    found: Sequence[Sequence[Hashable]], truth: Sequence[Sequence[Hashable]]
) -> Columns:
    numbers: dict[Hashable, int] = {}
    sides = [
        [[numbers.setdefault(name, len(numbers)) for name in names] for names in side]
        for side in (found, truth)
    ]
    return Columns(*(incidence(side, len(numbers)) for side in sides))


def count_classes(class_count: int, block: Memberships) -> ClassCounts:
    assert block.classes is not None
    labelled = block.classes >= 0
    in_class = _one_hot(block.classes, class_count)
    return ClassCounts(
        sizes=np.bincount(block.classes[labelled], minlength=class_count),
        members=block.found @ in_class,
        primary=(_one_hot(block.primary, block.found.shape[0]).T @ in_class).tocsr(),
        covered=int(np.count_nonzero(_covered(block) & labelled)),
    )


def count_merged(given_to: np.ndarray, class_count: int, block: Memberships) -> MergedCounts:
    """`given_to` is each cluster's class. A row in two clusters of one class counts once."""
    assert block.classes is not None
    merged = (_one_hot(given_to, class_count).T.astype(bool).tocsr() @ block.found).tocoo()
    actual = block.classes[merged.col]
    return MergedCounts(
        sizes=np.bincount(merged.row[actual >= 0], minlength=class_count),
        hits=np.bincount(merged.row[actual == merged.row], minlength=class_count),
    )


def count_cells(columns: Columns, block: Memberships) -> CellCounts:
    assert block.truth is not None
    return CellCounts(
        found_sizes=np.diff(block.found.indptr).astype(np.int64),
        true_sizes=np.diff(block.truth.indptr).astype(np.int64),
        shared_rows=block.found @ block.truth.T.astype(np.int64),
        shared_cells=_shared_cells(columns, block.found, block.truth),
        covered=int(np.count_nonzero(_covered(block))),
        rows=block.found.shape[1],
    )


def _shared_cells(columns: Columns, found: sparse.csr_array, truth: sparse.csr_array) -> int:
    in_both = np.intersect1d(columns.found.indices, columns.truth.indices)
    step = max(1, _DENSE_CELLS // max(*found.shape, *truth.shape, 1))
    sides = [
        (rows.T.astype(np.int32), has.tocsc().astype(np.int32))
        for rows, has in ((found, columns.found), (truth, columns.truth))
    ]
    total = 0
    for start in range(0, len(in_both), step):
        some = in_both[start : start + step]
        f, t = (rows @ has[:, some].toarray(order="C") for rows, has in sides)
        total += int(np.minimum(f, t).sum(dtype=np.int64))
    return total


def _one_hot(numbers: np.ndarray, width: int) -> sparse.csr_array:
    """int64, so that products with it cannot overflow. A row is empty where its number is -1."""
    known = numbers >= 0
    ends = np.concatenate([[0], np.cumsum(known)]).astype(np.int32)
    parts = np.ones(ends[-1], np.int64), numbers[known].astype(np.int32), ends
    return sparse.csr_array(parts, shape=(len(numbers), width))


def _covered(block: Memberships) -> np.ndarray:
    covered = np.zeros(block.found.shape[1], bool)
    covered[block.found.indices] = True
    return covered
