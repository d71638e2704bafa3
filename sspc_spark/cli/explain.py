"""`sspc explain`."""

from typing import TYPE_CHECKING, Any

from sspc_spark.options.explain import ExplainOptions
from sspc_spark.options.reading import ReadingOptions

if TYPE_CHECKING:
    from sspc_spark.pipelines.context import Context

SUMMARY = "Say why one row is in its cluster, or in none."
ARGUMENTS = {
    "run": "the folder that sspc cluster wrote",
    "input": "rows with the run's columns: a file, a folder, a URI or table:NAME",
}
OPTIONS = (ExplainOptions, ReadingOptions)


def run(values: dict[str, Any], context: "Context") -> str:
    from sspc_spark.pipelines.explain import explain_row
    from sspc_spark.report.explanation import explanation_text

    row, reading = ExplainOptions.taken_from(values).row, ReadingOptions.taken_from(values)
    return explanation_text(explain_row(context, values["run"], values["input"], str(row), reading))
