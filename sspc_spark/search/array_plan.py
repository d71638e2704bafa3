"""The plan for a table that fits in memory: each query is one piece of work."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sspc_spark.compute.source import Source, gather
from sspc_spark.compute.threads import Spread, thread_count, thread_limit
from sspc_spark.model.clusters import Cluster, Subspace, ranked
from sspc_spark.options.density import DensityOptions
from sspc_spark.search.plan import Found, Outline, Query

_ROWS_FOR_THREADS = 6_000


class _Columns(NamedTuple):
    values: dict[int, np.ndarray]
    metric: str


class _Boxed(NamedTuple):
    cluster: Cluster
    low: np.ndarray
    high: np.ndarray


def _components(shared: _Columns, query: Query) -> tuple[list[Cluster], int]:
    """The query's clusters, and how many components were too small to be one."""
    from sspc_spark.neighbours.dbscan import dbscan  # a Spark driver never needs the kernels

    columns, eps, tau = query.subspace
    points = np.stack([shared.values[column] for column in columns]).T
    admitted = np.flatnonzero(query.admits(points))
    found = dbscan(np.ascontiguousarray(points[admitted]), eps, tau, shared.metric, 1)
    clusters = [
        Cluster(columns, eps, tau, admitted[rows], admitted[cores])
        for rows, cores in found
        if len(cores) >= query.min_size
    ]
    return clusters, len(found) - len(clusters)


def _boxed(shared: _Columns, query: Query) -> list[_Boxed]:
    boxed = []
    for cluster in _components(shared, query)[0]:
        cores = np.stack([shared.values[column][cluster.cores] for column in cluster.columns])
        boxed.append(_Boxed(cluster, cores.min(axis=1), cores.max(axis=1)))
    return boxed


class ArrayPlan:
    def __init__(self, source: Source, metric: str, spread: Spread) -> None:
        self.source = source
        self.metric = metric
        self.spread = spread
        self.work: Counter[str] = Counter()
        self._found: dict[tuple[Query, int], Cluster] = {}

    def _solve(self, work: Callable, queries: Sequence[Query]) -> tuple[np.ndarray, list]:
        needed = sorted({column for query in queries for column in query.subspace.columns})
        keys, values = gather(self.source, needed)
        by_column = dict(zip(needed, np.ascontiguousarray(values.T), strict=True))
        # Threads only wait for each other when most of the work is Python's.
        with thread_limit(1 if len(keys) < _ROWS_FOR_THREADS else thread_count()):
            return keys, self.spread(work, _Columns(by_column, self.metric), queries)

    def every_cluster(self, queries: Sequence[Query], counts: Counter[str]) -> Found:
        solved = self._solve(_components, queries)[1]
        counts["dropped_below_min_size"] += sum(dropped for _, dropped in solved)
        return found_in_memory(ranked([cluster for some, _ in solved for cluster in some]))

    def outlines(self, queries: Sequence[Query], watched: np.ndarray) -> list[list[Outline]]:
        if not queries:
            return []
        keys, solved = self._solve(_boxed, queries)
        is_watched = np.isin(keys, watched)

        def outline(query: Query, boxed: _Boxed) -> Outline:
            rows, cores = boxed.cluster.rows, boxed.cluster.cores
            first_core = int(keys[cores[0]])
            self._found[query, first_core] = boxed.cluster
            seen = keys[rows[is_watched[rows]]], keys[cores[is_watched[cores]]]
            return Outline(query, first_core, len(rows), len(cores), boxed.low, boxed.high, *seen)

        return [
            [outline(query, boxed) for boxed in answers]
            for query, answers in zip(queries, solved, strict=True)
        ]

    def members(self, outlines: Sequence[Outline | None]) -> Found:
        nothing = Cluster(*Subspace.without_density(()), *np.empty((2, 0), np.int64))
        return found_in_memory(
            [self._found[one.query, one.first_core] if one else nothing for one in outlines]
        )

    def every_subspace(self, options: DensityOptions) -> Found:
        from sspc_spark.search.exhaustive.search import exhaustive_search  # loads kernels

        points = gather(self.source).values
        return found_in_memory(exhaustive_search(points, options, self.spread, self.work))


def found_in_memory(clusters: list[Cluster]) -> Found:
    return Found(list(dict.fromkeys(cluster.subspace for cluster in clusters)), clusters)
