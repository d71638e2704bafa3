"""Subspace clustering as a pyspark.ml Estimator and Model."""

from sspc_spark.ml.estimator import SubspaceClustering
from sspc_spark.ml.model import SubspaceClusteringModel

__all__ = ["SubspaceClustering", "SubspaceClusteringModel"]
