"""The two rules that put a row into a fitted cluster. Each gives a fitted row its own label."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import sparse

from sspc_spark.compute.blas import one_blas_thread
from sspc_spark.compute.source import block_rows
from sspc_spark.compute.threads import thread_map
from sspc_spark.options.sparse import NONZEROS, SparseOptions
from sspc_spark.search.sparse.dictionary import Dictionary, arrange
from sspc_spark.search.sparse.directions import has_direction, unit_rows
from sspc_spark.search.sparse.homotopy import Penalty, follow_paths
from sspc_spark.search.sparse.mixture import log_densities
from sspc_spark.search.sparse.omp import NEGLIGIBLE
from sspc_spark.search.sparse.search import most_correlated
from sspc_spark.search.sparse.subspace import Subspace

_BLOCK_ROWS = 4096
_UNANIMOUS = 6
_SAME_DIRECTION = 1 - 1e-12
_VOTING = Penalty(SparseOptions.gamma, 1 / SparseOptions.l1_ratio - 1, NONZEROS["elastic-net"])


class SparseModel(ABC):
    rule: ClassVar[str]

    def assign(self, values: np.ndarray) -> np.ndarray:
        """Each row's cluster, or -1 for a zero or incomplete one. Rows may have any length."""
        step = min(_BLOCK_ROWS, block_rows(values.shape[1]))
        blocks = [values[start : start + step] for start in range(0, len(values), step)]
        with one_blas_thread():
            return np.concatenate([np.empty(0, np.int64), *thread_map(self._assign_block, blocks)])

    def _assign_block(self, values: np.ndarray) -> np.ndarray:
        labels, usable = np.full(len(values), -1), has_direction(values)
        if usable.any():
            labels[usable] = self._label(unit_rows(values[usable]))
        return labels

    @abstractmethod
    def _label(self, rows: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def renumbered(self, order: np.ndarray) -> "SparseModel":
        """The model in which cluster order[i] is called i."""


@dataclass(frozen=True, eq=False)
class SubspaceModel(SparseModel):
    """A row goes to the subspace that it most probably came from."""

    rule = "subspaces"
    subspaces: list[Subspace]
    sizes: np.ndarray

    def _label(self, rows: np.ndarray) -> np.ndarray:
        return (log_densities(self.subspaces, rows) + np.log(self.sizes)[:, None]).argmax(axis=0)

    def renumbered(self, order: np.ndarray) -> "SubspaceModel":
        return SubspaceModel([self.subspaces[cluster] for cluster in order], self.sizes[order])


@dataclass(frozen=True, eq=False)
class NeighbourModel(SparseModel):
    """A row joins its nearest rows, or if they differ, those that weigh most in representing it."""

    rule = "neighbours"
    atoms: np.ndarray
    labels: np.ndarray

    @cached_property
    def _dictionary(self) -> Dictionary:
        return arrange(self.atoms)

    def _label(self, rows: np.ndarray) -> np.ndarray:
        nothing, floors = np.full(len(rows), -1), np.full(len(rows), NEGLIGIBLE)
        near = most_correlated(self._dictionary, rows, nothing[:, None], floors, _UNANIMOUS)
        nearest = near[:, 0]
        labels = np.where(nearest >= 0, self.labels[nearest], -1)
        closeness = np.abs(np.einsum("ij,ij->i", rows, self.atoms[nearest]))
        # Most rows lie deep in a cluster, where a vote would take far longer to say the same.
        in_doubt = ((near < 0) | (self.labels[near] != labels[:, None])).any(axis=1)
        new = np.flatnonzero((nearest >= 0) & in_doubt & (closeness < _SAME_DIRECTION))
        if len(new):
            codes = follow_paths(self._dictionary, rows[new], nothing[new], _VOTING)
            voters = np.repeat(np.arange(len(new)), codes.atoms.shape[1])
            ballots = np.abs(codes.weights).ravel(), (voters, self.labels[codes.atoms].ravel())
            votes = sparse.coo_array(ballots).toarray()
            labels[new] = np.where(votes.any(axis=1), votes.argmax(axis=1), labels[new])
        return labels

    def renumbered(self, order: np.ndarray) -> "NeighbourModel":
        return NeighbourModel(self.atoms, np.argsort(order)[self.labels])
