"""What a search needs of a plan, so that it is written once for arrays and for Spark."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from sspc_spark.compute.source import Source
from sspc_spark.compute.threads import Spread
from sspc_spark.model.clusters import Subspace
from sspc_spark.options.density import DensityOptions


class Query(NamedTuple):
    """Asks for every cluster of a subspace that has at least `min_size` cores."""

    subspace: Subspace
    min_size: int
    # Lowest and highest scaled value for each of the subspace's columns. Rows outside are
    # ignored, so the asker must check that a cluster's cores stay clear of the window's edge.
    window: tuple[tuple[float, ...], tuple[float, ...]] | None = None

    def admits(self, points: np.ndarray) -> np.ndarray:
        """Which rows take part, given their scaled values in the subspace's columns."""
        if self.window is None:
            return ~np.isnan(points).any(axis=1)
        low, high = self.window
        return np.logical_and.reduce((points >= low) & (points <= high), axis=1)


@dataclass(frozen=True, eq=False)
class Outline:
    """A cluster without its rows, which stay with the plan."""

    query: Query
    first_core: int  # the smallest key of a core; with the query, it names the cluster
    size: int
    cores: int
    low: np.ndarray  # the box around the cores, scaled
    high: np.ndarray
    watched_rows: np.ndarray  # ascending keys: the watched rows that are members
    watched_cores: np.ndarray  # those of them that are cores


class Found(NamedTuple):
    subspaces: list[Subspace]
    # In memory, a list of ranked `Cluster`s. On Spark, a DataFrame of key, cluster (the rank),
    # subspace (a position in `subspaces`) and core.
    members: Any


class Plan(Protocol):
    work: Counter[str]  # what it has done, for the run's record

    @property
    def source(self) -> Source:
        """All rows, scaled."""

    @property
    def spread(self) -> Spread: ...

    def outlines(self, queries: Sequence[Query], watched: np.ndarray) -> list[list[Outline]]:
        """Each query's clusters on all rows, by first core. Ask for many at once."""

    def members(self, outlines: Sequence[Outline | None]) -> Found:
        """The rows of clusters that `outlines` gave, numbered in this order. None has no rows."""

    def every_cluster(self, queries: Sequence[Query], counts: Counter[str]) -> Found:
        """All the queries' clusters, ranked. `counts` is told how many were too small."""

    def every_subspace(self, options: DensityOptions) -> Found:
        """The exhaustive search's clusters, ranked."""
