"""The cluster job: read, scale, search under a plan, and store the run."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

from sspc_spark.engine.rows import LocalRows
from sspc_spark.engine.storage import Folder
from sspc_spark.options.cluster import USUAL_REPEATS, ClusterOptions
from sspc_spark.options.density import DensityOptions
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.pipelines.context import Context
from sspc_spark.pipelines.findings import with_stability
from sspc_spark.pipelines.keys import open_previous
from sspc_spark.pipelines.searching import fitting, scaling_of, settle_plan
from sspc_spark.pipelines.store import Job, store_run
from sspc_spark.reading.reading import read_table
from sspc_spark.reading.table import Table
from sspc_spark.report.findings import Findings
from sspc_spark.search.registry import search_for


@dataclass(frozen=True)
class ClusterJob:
    input: str
    reading: ReadingOptions
    density: DensityOptions
    options: ClusterOptions


def run_cluster(context: Context, job: ClusterJob) -> Findings:
    job.density.require_density()
    with context.writing(job.input) as folder:
        open_previous(context, job.options.previous)  # a wrong name is refused before any work
        with read_input(context, job) as table:
            return cluster_table(context, job, table, folder)


@contextmanager
def read_input(context: Context, job: ClusterJob, on_spark: bool = False) -> Iterator[Table]:
    on_spark = on_spark or job.options.plan == "partitioned"
    named = [str(name) for subspace in job.density.subspaces for name in subspace]
    search = search_for(job.density)
    with context.stage("Reading"):
        table = read_table(
            job.input,
            job.reading,
            context.spark,
            named=named,
            on_spark=on_spark,
            use_categories=search.takes_categories,
        )
    try:
        search_for(job.density, table.schema).check(table.schema, job.density)
        with table.unchanged():
            yield table
    finally:
        table.release()


def cluster_table(context: Context, job: ClusterJob, table: Table, folder: Folder) -> Findings:
    """Cluster a table that has been read, and store the run in `folder`."""
    light = isinstance(table.rows, LocalRows) and job.options.plan != "partitioned"
    get_spark = partial(context.spark, light)
    plan, reason = settle_plan(
        get_spark, table, job.density, job.options.plan, context.expects_spark
    )
    engine = context.engine(plan, light)
    with ExitStack() as stack:
        if plan != "partitioned":
            table = table.brought_here()
        elif isinstance(table.rows, LocalRows):  # too large to hand over through the driver's JVM
            table = stack.enter_context(read_input(context, job, on_spark=True))
        with context.stage("Scaling"):
            scaling = scaling_of(table, job.density.scale)
        with context.stage("Searching"):
            fit = stack.enter_context(fitting(table, scaling, job.density, plan, engine))
        repeats = job.options.stability
        if repeats is None:
            repeats = USUAL_REPEATS if job.density.kind == "concise" else 0
        if repeats:
            with context.stage("Repeating the search"):
                fit = with_stability(fit, table, job.density, repeats, engine)
        settings = job.density.as_json() | job.options.as_json() | job.reading.as_json()
        if job.density.min_size or job.density.kind != "concise":
            settings["min_size"] = job.density.fewest_cores(table.count)
        record = Job(
            input=job.input,
            command=context.command(["cluster", job.input], job.density, job.options, job.reading),
            search=job.density.kind,
            settings=settings,
            plan=plan,
            given=job.density.given(),
            csv=job.options.csv,
            previous=open_previous(context, job.options.previous),
            notes=[reason] if reason else [],
        )
        return store_run(context, folder, table, fit, record)
