"""DBSCAN in each subspace that the user names."""

import time
from collections import Counter

import numpy as np

from sspc_spark.compute.sampling import draw_sample
from sspc_spark.compute.source import Source
from sspc_spark.compute.threads import thread_limit
from sspc_spark.errors import UserError
from sspc_spark.model.clusters import Subspace
from sspc_spark.model.labelling import DensityLabeller
from sspc_spark.model.schema import Schema
from sspc_spark.options.density import DensityOptions
from sspc_spark.search.interface import Problem, Result, Search
from sspc_spark.search.plan import Query
from sspc_spark.search.thinning import shrunk

_PROBED_ROWS = 30_000


class NamedSearch(Search):
    def check(self, schema: Schema, options: DensityOptions) -> None:
        _named_columns(schema, options)

    def run(self, problem: Problem, options: DensityOptions) -> Result:
        counts: Counter[str] = Counter()
        queries = _queries(problem.schema, options, problem.source.count)
        subspaces, members = problem.plan.every_cluster(queries, counts)
        return Result(DensityLabeller(problem.scaling, subspaces), members, counts)

    def forecast(
        self, scaled: Source, schema: Schema, options: DensityOptions, slots: int
    ) -> float:
        from sspc_spark.neighbours.dbscan import dbscan  # a Spark driver never needs the kernels

        points = draw_sample(scaled, _PROBED_ROWS, options.seed).values
        times = []
        for query in _queries(schema, shrunk(options, scaled.count, len(points)), len(points)):
            columns, eps, tau = query.subspace
            part = points[:, columns]
            part = np.ascontiguousarray(part[query.admits(part)])
            with thread_limit(1):
                dbscan(part[:100], eps, 1, options.metric, 1)  # loads the kernels
                began = time.thread_time()
                dbscan(part, eps, tau, options.metric, 1)
            times.append((time.thread_time() - began) * scaled.count / len(points))
        return max(*times, sum(times) / slots)


def _named_columns(schema: Schema, options: DensityOptions) -> list[tuple[int, ...]]:
    """Each distinct `--subspace`, whose columns are given as names or positions."""
    names = schema.names
    positions = {key: at for at, name in enumerate(names) for key in (at, name)}
    for name in (name for subspace in options.subspaces for name in subspace):
        if name not in positions:
            known = ", ".join(names[:40]) + (", …" if len(names) > 40 else "")
            raise UserError(f"--subspace names {name!r}, which is not among the features: {known}")
    return sorted({tuple(sorted({positions[name] for name in each})) for each in options.subspaces})


def _queries(schema: Schema, options: DensityOptions, rows: int) -> list[Query]:
    assert options.eps is not None and options.tau is not None
    tau, min_size = options.tau.of(rows), options.fewest_cores(rows)
    named = _named_columns(schema, options)
    return [Query(Subspace(columns, options.eps, tau), min_size) for columns in named]
