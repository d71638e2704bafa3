"""`--dry-run`: what the cluster job would read and what it would cost. Nothing is written."""

from sspc_spark.compute.threads import usable_cores
from sspc_spark.pipelines.cluster import ClusterJob, read_input
from sspc_spark.pipelines.context import Context
from sspc_spark.pipelines.searching import scaling_of, settle_plan
from sspc_spark.report.preview import Preview
from sspc_spark.search.registry import search_for


def preview(context: Context, job: ClusterJob) -> Preview:
    job.density.require_density()
    with read_input(context, job) as table:
        slots, notes = usable_cores(), list(table.notes)
        if context.expects_spark:
            plan, reason = settle_plan(context.spark, table, job.density, job.options.plan, True)
            slots = context.engine(plan).slots
            notes += [reason] if reason else []
        with context.stage("Predicting the cost"):
            scaled = scaling_of(table, job.density.scale).over(table)
            search = search_for(job.density, table.schema)
            seconds = search.forecast(scaled, table.schema, job.density, slots)
    return Preview(
        rows=table.count,
        features=table.features,
        skipped=table.skipped,
        missing=table.missing,
        notes=notes,
        search=job.density.kind,
        slots=slots,
        seconds=seconds,
        budget=job.density.time_budget,
    )
