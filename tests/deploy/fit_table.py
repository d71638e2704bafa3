"""Fits the pyspark.ml estimator to a catalog's table, and writes each row's cluster."""

import sys

from pyspark.sql import SparkSession

from sspc_spark.ml import SubspaceClustering

table, output = SparkSession.active().table(sys.argv[1]), sys.argv[2]
options = {"eps": 2, "tau": 10, "scale": "none", "subspaces": [["x", "y"]]}
model = SubspaceClustering(**options, id="id", plan="partitioned", predictionCol="cluster").fit(
    table
)
model.transform(table).write.parquet(output)
sys.exit(0)
