"""The pyspark.ml Estimator."""

from contextlib import ExitStack
from typing import Any

from pyspark.ml import Estimator
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame

from sspc_spark.engine.engines import spark_engine
from sspc_spark.engine.interface import LocalEngine
from sspc_spark.engine.pinning import despite_lost_executors, scratch_in
from sspc_spark.ml.features import Features, choose_features, column, named_fields, unique_name
from sspc_spark.ml.model import Fitted, SubspaceClusteringModel, checkpoint_folder
from sspc_spark.ml.params import SubspaceParams
from sspc_spark.options.cluster import ClusterOptions
from sspc_spark.options.density import DensityOptions
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.pipelines.searching import fitting, scaling_of, settle_plan
from sspc_spark.reading.reading import table_from_frame
from sspc_spark.reading.table import Table
from sspc_spark.runs.extents import clusters_table, with_fields
from sspc_spark.search.registry import search_for


class SubspaceClustering(
    Estimator[SubspaceClusteringModel], SubspaceParams, DefaultParamsReadable, DefaultParamsWritable
):
    """Find the groups hidden in a few columns of a DataFrame, and say which columns.

    The keyword arguments are the options of `sspc cluster` in camelCase, and the names of the
    input and output columns: `explainParams()` lists them. The features are `columns` if that is
    set, else the vector `featuresCol` if there is one, else every column of numbers or
    categories.
    """

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self.setParams(**params)

    def _fit(self, dataset: DataFrame) -> SubspaceClusteringModel:
        return despite_lost_executors(lambda: self._fit_once(dataset))

    def _fit_once(self, dataset: DataFrame) -> SubspaceClusteringModel:
        density, reading = self._options(DensityOptions), self._options(ReadingOptions)
        density.require_density()
        spark, asked = dataset.sparkSession, self._options(ClusterOptions).plan
        takes_text = search_for(density).takes_categories
        features = choose_features(dataset, reading, self.getOrDefault("featuresCol"), takes_text)
        with scratch_in(checkpoint_folder(spark)), ExitStack() as stack:
            table = _table(features, reading, takes_text)
            stack.callback(table.release)
            plan, _ = settle_plan(lambda: spark, table, density, asked, expects_spark=True)
            if plan != "partitioned":
                table = table.brought_here()
            engine = LocalEngine() if plan == "local" else spark_engine(spark)
            scaling = scaling_of(table, density.scale)
            fit = stack.enter_context(fitting(table, scaling, density, plan, engine))
            clusters = clusters_table(fit.clustering, table.schema)
            clusters = with_fields(clusters, {"separation": fit.model.labeller.separations})
            fitted = Fitted.of(spark, fit.model, clusters, features.is_vector)
        return self._copyValues(SubspaceClusteringModel(fitted))._resetUid(self.uid)


def _table(features: Features, reading: ReadingOptions, takes_text: bool) -> Table:
    ids = [field.name for field in named_fields(features.data, reading.id or (), "id")]
    id_names = [name if name not in features.names else unique_name() for name in ids]
    data = features.data.select(*features.values, *map(column, ids))
    options = ReadingOptions(
        id=tuple(id_names) or None, categories=reading.categories, keep_far_values=True
    )
    named = [name for name in features.names if name not in features.optional]
    data = data.toDF(*features.names, *id_names)
    return table_from_frame(data, options, named=named, use_categories=takes_text)
