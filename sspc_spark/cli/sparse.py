"""`sspc sparse`."""

from typing import TYPE_CHECKING, Any

from sspc_spark.options.cluster import StoringOptions
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.options.sparse import SparseOptions

if TYPE_CHECKING:
    from sspc_spark.pipelines.context import Context

SUMMARY = "Group rows by the tilted subspace that they lie on, as images and embeddings do."
ARGUMENTS = {"input": "a file, a folder, any URI that Spark reads, or table:NAME"}
OPTIONS = (SparseOptions, StoringOptions, ReadingOptions)


def run(values: dict[str, Any], context: "Context") -> str:
    from sspc_spark.pipelines.sparse import SparseJob, run_sparse
    from sspc_spark.report.summary import summary_text

    job = SparseJob(
        values["input"],
        ReadingOptions.taken_from(values),
        SparseOptions.taken_from(values),
        StoringOptions.taken_from(values),
    )
    findings = run_sparse(context, job)
    return f"{summary_text(findings)}\n\nThe run is in {context.output()}; open its report.html."
