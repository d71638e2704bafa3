"""The plan for a table that fits in memory: each query is one piece of work."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sspc_spark.compute.source import Source, gather
from sspc_spark.compute.threads import Spread
from sspc_spark.density.clusters import Cluster
from sspc_spark.density.dbscan import dbscan
from sspc_spark.density.plan import Choice, Outline, Query


class _Columns(NamedTuple):
    values: dict[int, np.ndarray]
    metric: str


class _Boxed(NamedTuple):
    cluster: Cluster
    low: np.ndarray
    high: np.ndarray


def _answer(shared: _Columns, query: Query) -> list[_Boxed]:
    columns, eps, tau = query.subspace
    points = np.stack([shared.values[column] for column in columns]).T
    admitted = np.flatnonzero(query.admits(points))
    points = np.ascontiguousarray(points[admitted])
    answers = []
    for rows, cores in dbscan(points, eps, tau, shared.metric, query.min_size):
        cluster = Cluster(columns, eps, tau, admitted[rows], admitted[cores])
        inside = points[cores]
        answers.append(_Boxed(cluster, inside.min(axis=0), inside.max(axis=0)))
    return answers


class ArrayPlan:
    def __init__(self, source: Source, metric: str, spread: Spread) -> None:
        self.source = source
        self.metric = metric
        self.spread = spread
        self._found: dict[tuple[Query, int], Cluster] = {}

    def _solve(self, queries: Sequence[Query]) -> tuple[np.ndarray, list[list[_Boxed]]]:
        needed = sorted({column for query in queries for column in query.subspace.columns})
        keys, values = gather(self.source, needed)
        by_column = dict(zip(needed, np.ascontiguousarray(values.T), strict=True))
        return keys, self.spread(_answer, _Columns(by_column, self.metric), queries)

    def every_cluster(self, queries: Sequence[Query]) -> list[Cluster]:
        return [boxed.cluster for answers in self._solve(queries)[1] for boxed in answers]

    def outlines(self, queries: Sequence[Query], watched: np.ndarray) -> list[list[Outline]]:
        if not queries:
            return []
        keys, solved = self._solve(queries)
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

    def clusters(self, choices: Sequence[Choice]) -> list[Cluster]:
        return [
            replace(self._found[outline.query, outline.first_core], profile=profile)
            for outline, profile in choices
        ]
