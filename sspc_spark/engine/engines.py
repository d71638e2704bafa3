"""The engine that suits a session."""

from typing import TYPE_CHECKING

from sspc_spark.engine.classic import ClassicEngine
from sspc_spark.engine.spark import SparkEngine

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def spark_engine(spark: "SparkSession") -> SparkEngine:
    is_connect = type(spark).__module__.startswith("pyspark.sql.connect")
    return SparkEngine(spark) if is_connect else ClassicEngine(spark)
