"""`sspc sql`."""

from typing import TYPE_CHECKING, Any

from sspc_spark.options.sql import SqlOptions

if TYPE_CHECKING:
    from sspc_spark.pipelines.context import Context

SUMMARY = "Print a run's rules as one CASE expression, which approximates each row's cluster."
ARGUMENTS = {"run": "the folder that sspc cluster or sspc sparse wrote"}
OPTIONS = (SqlOptions,)


def run(values: dict[str, Any], context: "Context") -> str:
    from sspc_spark.runs.opening import open_run

    dialect = SqlOptions.taken_from(values).dialect
    return open_run(values["run"], context.spark).model().to_sql(dialect)
