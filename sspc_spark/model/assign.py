"""Placing rows in finished clusters: a row joins every cluster that has a core within eps of it."""

from functools import cached_property
from typing import Any

import numpy as np

from sspc_spark.model.cores import Cores, used_columns
from sspc_spark.model.labelling import Labeller
from sspc_spark.model.primary import NO_MEMBERSHIPS, Memberships, groups

# Indexes repeat a row for each of its subspaces. Past this many values they are not kept, but
# built again for each batch.
KEPT_VALUES = 16_000_000


class _Index:
    """The cores of one subspace."""

    def __init__(self, points: np.ndarray, clusters: np.ndarray, eps: float, metric: str) -> None:
        """With an `eps` of 0, only rows that equal a core are placed."""
        # Imported here, since loading kernels takes time and storing a model needs none.
        from sspc_spark.neighbours.index.row_finder import RowFinder
        from sspc_spark.neighbours.points import LabelledPoints

        self._clusters, self._eps = clusters, eps
        self._low, self._high = points.min(axis=0), points.max(axis=0)
        self._equal = RowFinder(points)
        self._near = LabelledPoints(points, clusters, eps, metric) if eps else None

    def place(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The row, the cluster and the core flag of each membership."""
        with np.errstate(over="ignore"):
            gaps = np.maximum(self._low - points, points - self._high)
        rows = np.flatnonzero((gaps <= self._eps).all(axis=1))  # never where a value is missing
        twin = self._equal.find(points[rows])
        # A core is near no other cluster of its subspace, or the two would be one.
        cores, others = rows[twin >= 0], rows[twin < 0]
        if self._near is None:
            return cores, self._clusters[twin[twin >= 0]], np.ones(len(cores), bool)
        borders, touched = self._near.touching(points[others])
        clusters = np.append(self._clusters[twin[twin >= 0]], touched)
        return np.append(cores, others[borders]), clusters, np.arange(len(clusters)) < len(cores)


class Assigner:
    """Holds all of a result's cores or some: memberships from pieces add up to the whole's."""

    def __init__(self, labeller: Labeller, metric: str, cores: Cores) -> None:
        self.subspaces, self.metric, self.cores = labeller.core_subspaces, metric, cores
        self.scaling, self.reach = labeller.scaling, labeller.cores_reach
        self.used = used_columns(self.subspaces)
        self._places = np.searchsorted(labeller.used, self.used)
        self._indexes: dict[int, _Index] = {}
        self._kept_values = 0

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_indexes": {}, "_kept_values": 0}

    def memberships(self, values: np.ndarray) -> Memberships:
        """By row, then by rank. `values` holds the labeller's `used` columns, unscaled.

        A row is a core of a cluster if, in its columns, it equals one of the cluster's cores.
        """
        if not self._entries:
            return NO_MEMBERSHIPS
        if len(self.used) < values.shape[1]:
            values = values.take(self._places, axis=1)
        found, scaled = [], self.scaling.apply(values, self.used)
        for number in self._entries:
            points = scaled.take(np.searchsorted(self.used, self.subspaces[number].columns), axis=1)
            rows, clusters, is_core = self._index(number).place(points)
            found.append((rows, clusters, np.full(len(rows), number, np.int32), is_core))
        row, cluster, subspace, core = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(row * (cluster.max(initial=0) + 1) + cluster, kind="stable")
        return Memberships(row[order], cluster[order], subspace[order], core[order])

    @cached_property
    def _entries(self) -> dict[int, np.ndarray]:
        return dict(groups(self.cores.subspace))

    @cached_property
    def _cells(self) -> np.ndarray:
        return self._cell(self.cores.value_row, self.cores.column)

    def _cell(self, row: np.ndarray, column: np.ndarray) -> np.ndarray:
        return row * (self.used[-1] + 1) + column

    def _index(self, number: int) -> _Index:
        if number in self._indexes:
            return self._indexes[number]
        (columns, eps, _), entries = self.subspaces[number], self._entries[number]
        cells = self._cell(self.cores.row[entries, None], np.array(columns))
        points = self.cores.value[self._cells.searchsorted(cells)]
        index = _Index(points, self.cores.cluster[entries], eps * self.reach, self.metric)
        if not self._indexes or self._kept_values + points.size <= KEPT_VALUES:
            self._indexes[number] = index
            self._kept_values += points.size
        return index
