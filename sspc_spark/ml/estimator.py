"""The pyspark.ml Estimator."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from pyspark.ml import Estimator
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame

from sspc_spark.engine.engines import spark_engine
from sspc_spark.engine.interface import LocalEngine
from sspc_spark.engine.pinning import despite_lost_executors, scratch_in
from sspc_spark.engine.rows import LocalRows
from sspc_spark.errors import UserError
from sspc_spark.ml.features import Features, choose_features, column, named_fields, unique_name
from sspc_spark.ml.items import item_table
from sspc_spark.ml.model import Fitted, SubspaceClusteringModel, checkpoint_folder
from sspc_spark.ml.params import SubspaceParams
from sspc_spark.options.cluster import ClusterOptions
from sspc_spark.options.density import DensityOptions
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.pipelines.findings import clusters_at_hand, findings_of, profiles_of, with_stability
from sspc_spark.pipelines.searching import fitting, scaling_of, settle_plan
from sspc_spark.reading.reading import table_from_frame
from sspc_spark.reading.table import Table
from sspc_spark.report.findings import RunFacts
from sspc_spark.report.run_page import run_page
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
        vector = self.getOrDefault("featuresCol")
        # Items have no eps or tau, so with either a sparse vector holds numbers.
        takes_items = takes_text and not (reading.columns or density.eps or density.tau)
        with scratch_in(checkpoint_folder(spark)), ExitStack() as stack:
            table, is_vector = item_table(dataset, vector) if takes_items else None, True
            if table is None:
                features = choose_features(dataset, reading, vector, takes_text)
                table, is_vector = _table(features, reading, takes_text), features.is_vector
            stack.callback(table.release)
            if table.schema.of_items and (reading.categories or reading.describe):
                raise UserError("sparse vectors hold items, which take no categories or describe")
            plan, _ = settle_plan(lambda: spark, table, density, asked, expects_spark=True)
            if plan != "partitioned":
                table = table.brought_here()
            engine = LocalEngine() if plan == "local" else spark_engine(spark)
            scaling = scaling_of(table, density.scale)
            fit = stack.enter_context(fitting(table, scaling, density, plan, engine))
            repeats = self._options(ClusterOptions).stability or 0
            fit = with_stability(fit, table, density, repeats, engine)
            clusters = stack.enter_context(clusters_at_hand(table, fit))
            run = RunFacts(
                title=type(self).__name__,
                search=density.kind,
                features=table.features,
                given=density.given(),
                skipped=table.skipped,
                missing=table.missing,
            )
            findings, clusters = findings_of(table, fit, clusters, run)
            model = replace(fit.model, case=findings.description.case)
            fitted = Fitted.of(spark, model, clusters, is_vector)
            fitted.profiles = LocalRows(profiles_of(table, findings))
            fitted.report = run_page(findings)
        return self._copyValues(SubspaceClusteringModel(fitted))._resetUid(self.uid)


def _table(features: Features, reading: ReadingOptions, takes_text: bool) -> Table:
    ids = [field.name for field in named_fields(features.data, reading.id or (), "id")]
    id_names = [name if name not in features.names else unique_name() for name in ids]
    wanted = dict.fromkeys([*filter(None, [reading.label]), *(reading.describe or ())])
    outcomes = [field.name for field in named_fields(features.data, list(wanted), "describe")]
    outcomes = [name for name in outcomes if name not in [*features.names, *id_names]]
    data = features.data.select(*features.values, *map(column, [*ids, *outcomes]))
    options = ReadingOptions(
        id=tuple(id_names) or None,
        categories=reading.categories,
        label=reading.label if reading.label in outcomes else None,
        describe=tuple(name for name in outcomes if name != reading.label) or None,
        keep_far_values=True,
    )
    named = [name for name in features.names if name not in features.optional]
    data = data.toDF(*features.names, *id_names, *outcomes)
    return table_from_frame(data, options, named=named, use_categories=takes_text)
