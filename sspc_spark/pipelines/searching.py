"""Choosing a plan and running a search under it, for the command and for pyspark.ml."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

import numpy as np

from sspc_spark.engine.interface import Engine
from sspc_spark.engine.plans import check_broadcast, choose_plan, fits_here
from sspc_spark.engine.rows import GetSpark
from sspc_spark.engine.spark import SparkEngine, spark_engine
from sspc_spark.model.scaling import Scaling, fit_scaling
from sspc_spark.options.density import DensityOptions
from sspc_spark.reading.table import ItemLayout, Table
from sspc_spark.runs.clustering import (
    Clustering,
    Definitions,
    from_clusters,
    from_members,
)
from sspc_spark.search.registry import find_clusters, named_queries


def scaling_of(table: Table, kind: str) -> Scaling:
    if isinstance(table.layout, ItemLayout) and kind in ("robust", "range"):
        # Each column holds both 0 and 1 and nothing else, so no pass over them is needed.
        return Scaling(kind, np.zeros(table.width), np.ones(table.width))
    return fit_scaling(table, kind)


def settle_plan(
    get_spark: GetSpark, table: Table, density: DensityOptions, asked: str, expects_spark: bool
) -> tuple[str, str | None]:
    """The plan to run, and a sentence on why if Spark is used and the choice was left to us."""
    if asked == "auto":
        if not expects_spark and fits_here(table, density.kind == "exhaustive"):
            return "local", None
        return choose_plan(spark_engine(get_spark()), table, density)
    if asked == "broadcast":
        check_broadcast(spark_engine(get_spark()), table)
    return asked, None


@dataclass(frozen=True)
class Search:
    """One search of one table, which either plan can run."""

    engine: Engine
    table: Table
    scaling: Scaling
    options: DensityOptions
    counts: Counter[str]

    @contextmanager
    def under(self, plan: str) -> Iterator[Clustering]:
        """The result, whose rows can be used until the block ends."""
        if plan != "partitioned":
            yield self._broadcast()
        else:
            with self._partitioned() as clustering:
                yield clustering

    def _broadcast(self) -> Clustering:
        table = self.table.brought_here()
        scaled = self.scaling.over(table)
        with closing(self.engine) as spread:
            clusters = find_clusters(scaled, table.features, self.options, spread, self.counts)
        return from_clusters(table, self.scaling, clusters)

    @contextmanager
    def _partitioned(self) -> Iterator[Clustering]:
        from sspc_spark.engine.partitioned.plan import PartitionedPlan

        table, options, profiles = self.table, self.options, None
        assert isinstance(self.engine, SparkEngine)
        with PartitionedPlan(self.engine.spark, table, self.scaling, options.metric) as plan:
            if options.kind == "concise":
                from sspc_spark.search.concise.search import concise_search

                choices = concise_search(plan, options, counts=self.counts)
                found = plan.members([choice.outline for choice in choices])
                profiles = [choice.profile for choice in choices if choice.profile is not None]
            elif options.kind == "exhaustive":
                from sspc_spark.engine.partitioned.exhaustive import partitioned_exhaustive

                found = partitioned_exhaustive(plan, options, counts=self.counts)
            else:
                queries = named_queries(options, table.features, table.count)
                found = plan.every_cluster(queries, counts=self.counts)
            self.counts.update({f"partitioned_{name}": n for name, n in plan.work.items()})
            definitions = Definitions(table.layout, self.scaling, found.subspaces, profiles or None)
            yield from_members(table, definitions, found.members)
