"""The options of the sql command."""

from dataclasses import dataclass

from sspc_spark.options.declare import Options, option
from sspc_spark.options.values import one_of

DIALECTS = ("spark", "duckdb", "postgres", "bigquery", "snowflake")


@dataclass(frozen=True)
class SqlOptions(Options):
    dialect: str = option("spark", "the database that will run it", one_of(*DIALECTS))
