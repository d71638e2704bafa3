"""The core rows of a result, which are all that is needed to place new rows in its clusters."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sspc_spark.model.clusters import Subspace
from sspc_spark.model.primary import Memberships, groups


class Cores(NamedTuple):
    """A row that is a core of a thousand clusters is held once. Rows are numbered from 0."""

    # One entry for each cluster that a row is a core of, by row.
    row: np.ndarray
    cluster: np.ndarray
    subspace: np.ndarray
    # One entry for each column that any of a row's clusters holds, by row and then by column.
    value_row: np.ndarray
    column: np.ndarray
    value: np.ndarray  # scaled

    @property
    def rows(self) -> int:
        return int(self.row.max(initial=-1)) + 1


def used_columns(subspaces: Sequence[Subspace]) -> list[int]:
    return sorted({column for subspace in subspaces for column in subspace.columns})


def cores_of(
    memberships: Memberships,
    subspaces: Sequence[Subspace],
    scaled: Callable[[np.ndarray], np.ndarray],
) -> Cores:
    """`scaled(rows)` gives those rows' values in the `used_columns`."""
    row, cluster, subspace = (entries[memberships.core] for entries in memberships[:3])
    is_first = np.diff(row, prepend=-1) > 0
    rows, row = row[is_first], np.cumsum(is_first) - 1
    used = np.array(used_columns(subspaces), np.int32)
    needed = np.zeros((len(rows), len(used)), bool)
    for number, entries in groups(subspace):
        needed[np.ix_(row[entries], used.searchsorted(subspaces[number].columns))] = True
    value_row, place = np.nonzero(needed)
    return Cores(row, cluster, subspace, value_row, used[place], scaled(rows)[needed])
