"""`sspc cluster`."""

from typing import TYPE_CHECKING, Any

from sspc_spark.options.cluster import ClusterOptions
from sspc_spark.options.density import DensityOptions
from sspc_spark.options.reading import ReadingOptions

if TYPE_CHECKING:
    from sspc_spark.pipelines.context import Context

SUMMARY = "Find the dense clusters of a table, and the columns that each lives in."
ARGUMENTS = {"input": "a file, a folder, any URI that Spark reads, or table:NAME"}
OPTIONS = (DensityOptions, ClusterOptions, ReadingOptions)


def run(values: dict[str, Any], context: "Context") -> str:
    # Every command's module is loaded to build --help, so only options are imported above.
    from sspc_spark.pipelines.cluster import ClusterJob, run_cluster
    from sspc_spark.report.summary import summary_text

    job = ClusterJob(
        values["input"],
        ReadingOptions.taken_from(values),
        DensityOptions.taken_from(values),
        ClusterOptions.taken_from(values),
    )
    if job.options.dry_run:
        from sspc_spark.pipelines.preview import preview
        from sspc_spark.report.preview import preview_text

        return preview_text(preview(context, job))
    findings = run_cluster(context, job)
    return f"{summary_text(findings)}\n\nThe run is in {context.output()}; open its report.html."
