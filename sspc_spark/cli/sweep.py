"""`sspc sweep`."""

from typing import TYPE_CHECKING, Any

from sspc_spark.options.cluster import ClusterOptions
from sspc_spark.options.density import DensityOptions
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.options.sweep import SweepOptions

if TYPE_CHECKING:
    from sspc_spark.pipelines.context import Context

SUMMARY = "Try numbers of clusters, or eps and tau, on samples of a table, and choose the best."
ARGUMENTS = {"input": "a file, a folder, any URI that Spark reads, or table:NAME"}
OPTIONS = (DensityOptions, SweepOptions, ClusterOptions, ReadingOptions)


def run(values: dict[str, Any], context: "Context") -> str:
    from sspc_spark.pipelines.cluster import ClusterJob
    from sspc_spark.pipelines.sweep.job import preview_sweep, run_sweep
    from sspc_spark.report.summary import summary_text
    from sspc_spark.report.sweep_text import plan_text, sweep_text

    options = SweepOptions.taken_from(values)
    job = ClusterJob(
        values["input"],
        ReadingOptions.taken_from(values),
        DensityOptions.taken_from(values | dict.fromkeys(["clusters", "eps", "tau"])),
        ClusterOptions.taken_from(values),
    )
    if job.options.dry_run:
        return plan_text(preview_sweep(context, job, options))
    sweep, applied = run_sweep(context, job, options)
    paragraphs = [sweep_text(sweep), *([summary_text(applied)] if applied else [])]
    return "\n\n".join([*paragraphs, f"The sweep is in {context.output()}; open its report.html."])
