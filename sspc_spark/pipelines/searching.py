"""Choosing a plan and fitting a table under it, for the command and for pyspark.ml."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from sspc_spark.engine.engines import spark_engine
from sspc_spark.engine.interface import Engine
from sspc_spark.engine.rows import GetSpark
from sspc_spark.engine.spark import SparkEngine
from sspc_spark.model.scaling import Scaling, fit_scaling
from sspc_spark.options.density import DensityOptions
from sspc_spark.pipelines.plans import check_broadcast, choose_plan, fits_here
from sspc_spark.reading.items import item_source
from sspc_spark.reading.table import ItemLayout, Table
from sspc_spark.runs.clustering import Clustering, clustered
from sspc_spark.runs.cores import cores_table
from sspc_spark.runs.model import Model
from sspc_spark.search.array_plan import ArrayPlan
from sspc_spark.search.interface import Problem, Result
from sspc_spark.search.plan import Plan
from sspc_spark.search.registry import search_for, takes_amounts


@dataclass(frozen=True)
class Fit:
    """A model, and the rows that it was fitted on with their labels."""

    model: Model
    clustering: Clustering
    counts: Counter[str] = field(default_factory=Counter)
    work: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    stability: Sequence[float | None] = ()  # by cluster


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
        needs_every_column = search_for(density).walks_lattice
        if not expects_spark and fits_here(table, needs_every_column):
            return "local", None
        engine = spark_engine(get_spark())
        return choose_plan(engine, table, needs_every_column, len(density.subspaces))
    if asked == "broadcast":
        check_broadcast(spark_engine(get_spark()), table)
    return asked, None


@contextmanager
def fitting(
    table: Table, scaling: Scaling, options: DensityOptions, plan_name: str, engine: Engine
) -> Iterator[Fit]:
    """The fit, whose rows can be used until the block ends.

    Unless the plan is partitioned, the table must have been brought here.
    """
    with ExitStack() as stack:
        plan: Plan
        items = item_source(table) if takes_amounts(options, table.schema) else None
        if plan_name == "partitioned" and not items:  # items need only passes over the rows
            from sspc_spark.engine.partitioned.plan import PartitionedPlan  # imports pyspark

            assert isinstance(engine, SparkEngine)
            plan = stack.enter_context(
                PartitionedPlan(engine.spark, table, scaling, options.metric)
            )
        else:
            plan = ArrayPlan(scaling.over(table), options.metric, engine)
        with closing(engine), engine.deadline(options.time_budget):
            result = search_for(options, table.schema).run(
                Problem(table, table.schema, scaling, plan, items), options
            )
        with labelled_fit(table, result, options.metric) as fit:
            yield replace(fit, work=plan.work)


@contextmanager
def labelled_fit(table: Table, result: Result, metric: str = Model.metric) -> Iterator[Fit]:
    """Label the rows that were searched, once however often the block reads them."""
    clustering = clustered(table, result.labeller, result.members)
    model = Model(table.schema, result.labeller, metric)
    with clustering.rows.kept():
        if result.labeller.has_cores:
            model = replace(model, cores=cores_table(clustering, result.labeller))
        yield Fit(model, clustering, result.counts, notes=result.notes)
