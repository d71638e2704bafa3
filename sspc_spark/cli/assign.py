"""`sspc assign`."""

from typing import TYPE_CHECKING, Any

from sspc_spark.options.assign import AssignOptions
from sspc_spark.options.reading import ReadingOptions

if TYPE_CHECKING:
    from sspc_spark.pipelines.context import Context

SUMMARY = "Put new rows into the clusters of a finished run."
ARGUMENTS = {
    "run": "the folder that sspc cluster or sspc sparse wrote",
    "input": "rows with the run's columns: a file, a folder, a URI or table:NAME",
}
OPTIONS = (AssignOptions, ReadingOptions)


def run(values: dict[str, Any], context: "Context") -> str:
    from sspc_spark.pipelines.assign import AssignJob, run_assign
    from sspc_spark.report.assignment import assignment_text

    reading, options = ReadingOptions.taken_from(values), AssignOptions.taken_from(values)
    assignment = run_assign(context, AssignJob(values["run"], values["input"], reading, options))
    return f"{assignment_text(assignment)}\n\nEach row's cluster is in {context.output()}/labels."
