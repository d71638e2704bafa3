"""The pyspark.ml Model: transforming, saving and loading."""

import json
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark import ml
from pyspark.ml.util import (
    DefaultParamsReader,
    DefaultParamsWriter,
    MLReadable,
    MLReader,
    MLWritable,
    MLWriter,
)
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from sspc_spark.engine.engines import spark_engine
from sspc_spark.engine.fields import ID, KEY
from sspc_spark.engine.interface import Shared
from sspc_spark.engine.pinning import Pins, scratch_in
from sspc_spark.engine.rows import LocalRows, Rows, SparkRows
from sspc_spark.engine.storage import Folder, folder_at, glob_escaped
from sspc_spark.engine.types import spark_schema
from sspc_spark.errors import UserError
from sspc_spark.ml.features import Features, column, fitted_features, unique_name, vector_features
from sspc_spark.ml.items import amounts_from_lists, item_features
from sspc_spark.ml.params import SubspaceParams
from sspc_spark.model.schema import Schema
from sspc_spark.reading.arrays import encode_array
from sspc_spark.reading.table import ColumnLayout, Table
from sspc_spark.report.page import framed
from sspc_spark.runs.clustering import VERDICT, verdict_of
from sspc_spark.runs.cores import piece_count
from sspc_spark.runs.manifest import FORMAT, check_format, write_json
from sspc_spark.runs.members import LABELS, label_field, labels_table
from sspc_spark.runs.migration import migrated_clusters
from sspc_spark.runs.model import Model
from sspc_spark.runs.opening import open_run

_OUTPUTS = {
    "predictionCol": "cluster",
    "clustersCol": "clusters",
    "statusCol": "status",
    "nearestCol": "nearest",
    "probabilityCol": "probability",
    "outlierCol": "outlier",
    "outlierColumnCol": "outlier_column",
}
_REPORT = "report.html"
_ONLY_SINCE_FORMAT_2 = "a model of format 1 has no profiles or report: fit it again"
_ABOUT = "sspc.json"  # in format 1, its entries are in Spark's own metadata


def checkpoint_folder(spark: SparkSession) -> Folder | None:
    """A new folder within Spark's checkpoint folder, if the user has set one."""
    location = spark_engine(spark).checkpoint_folder
    return _folder(location, spark).child(unique_name()) if location else None


@dataclass
class Fitted:
    """What copies of a model share."""

    model: Model
    clusters: Rows
    is_vector: bool
    is_small: bool  # one task can hold all the cores
    profiles: Rows | None = None  # format 1 has neither
    report: str | None = None
    _sent: tuple[SparkSession, Shared[Model]] | None = None

    @classmethod
    def of(cls, spark: SparkSession, model: Model, clusters: Rows, is_vector: bool) -> Self:
        """Copied from the input or files that they came from, which may then change or go.

        A small model is kept at the driver, where it outlives any executor.
        """
        if piece_count(model.cores) == 1:
            model = replace(model, cores=LocalRows(model.cores.collect()))
            return cls(model, LocalRows(clusters.collect()), is_vector, True)
        with scratch_in(checkpoint_folder(spark), lasting=True):
            cores, clusters = (
                rows
                if isinstance(rows, LocalRows)
                else SparkRows(Pins().snapshot(rows.frame(spark)))
                for rows in (model.cores, clusters)
            )
        return cls(replace(model, cores=cores), clusters, is_vector, False)

    def with_pages_of(self, folder: Folder) -> Self:
        """With the profiles and the report of a run, or of a saved model."""
        if not folder.exists("profiles"):
            return self
        profiles = LocalRows(folder.read_rows("profiles").collect())
        return replace(self, profiles=profiles, report=folder.read_text(_REPORT))

    def sent(self, spark: SparkSession) -> Shared[Model]:
        if self._sent is None or self._sent[0] is not spark:
            self._sent = spark, spark_engine(spark).share(self.model)
        return self._sent[1]


class SubspaceClusteringModel(ml.Model, SubspaceParams, MLReadable, MLWritable):
    """Adds each row's primary cluster, all its clusters and its status to a DataFrame.

    Rows are placed as by `sspc assign`. Params such as `probabilityCol` name further columns.
    """

    def __init__(self, fitted: Fitted) -> None:
        super().__init__()
        self._fitted = fitted

    @classmethod
    def fromRun(cls, location: str) -> Self:
        """The model of a run that `sspc cluster` stored. It reads plain columns by name.

        That of a `--pivot` run reads `featuresCol` if there is one, with a slot for each feature.
        """
        run = open_run(location, SparkSession.active)
        if run.manifest.search == "sparse":
            raise UserError(f"{run.folder} is a sparse run: use sspc assign")
        fitted = Fitted.of(SparkSession.active(), run.model(), run.rows("clusters"), False)
        return cls(fitted.with_pages_of(run.folder))

    @property
    def features(self) -> list[str]:
        return list(self._fitted.model.schema.names)

    @property
    def clusters(self) -> DataFrame:
        """As in a run's `clusters/`, best first."""
        return self._fitted.clusters.frame(SparkSession.active()).orderBy("cluster")

    @property
    def profiles(self) -> DataFrame:
        """As in a run's `profiles/`."""
        if self._fitted.profiles is None:
            raise UserError(_ONLY_SINCE_FORMAT_2)
        return self._fitted.profiles.frame(SparkSession.active())

    def toSql(self, dialect: str = "spark") -> str:
        """One CASE expression that approximates the prediction, as `sspc sql` prints it."""
        return self._fitted.model.to_sql(dialect)

    def saveReport(self, path: str | PathLike[str]) -> None:
        """On this machine."""
        if self._fitted.report is None:
            raise UserError(_ONLY_SINCE_FORMAT_2)
        Path(path).write_text(self._fitted.report, encoding="utf-8")

    def _repr_html_(self) -> str | None:
        return self._fitted.report and str(framed(self._fitted.report))

    def _transform(self, dataset: DataFrame) -> DataFrame:
        named = ((self.getOrDefault(param), part) for param, part in _OUTPUTS.items())
        outputs = [(name, part) for name, part in named if name]
        taken = {name.casefold() for name in dataset.columns}
        for name, _ in outputs:
            if name.casefold() in taken:
                raise UserError(
                    f"the output column {name!r} already exists: rename it, or set "
                    "the param that names it"
                )
            taken.add(name.casefold())
        model, vector = self._fitted.model, self.getOrDefault("featuresCol")
        if model.labeller.reads_items and (self._fitted.is_vector or vector in dataset.columns):
            features = item_features(dataset, vector, len(self.features))
        elif self._fitted.is_vector:
            features = vector_features(dataset, vector, len(self.features))
        else:
            features = fitted_features(dataset, model.schema, takes_text=model.labeller.explains)
        verdict, parts = unique_name(), [part for _, part in outputs]
        judged = (self._at_once if self._fitted.is_small else self._by_pieces)(
            features, verdict, parts
        )
        added = [sql.col(verdict)[part].alias(name) for name, part in outputs]
        return judged.select("*", *added).drop(*set(judged.columns) - set(dataset.columns))

    def _at_once(self, features: Features, verdict: str, parts: list[str]) -> DataFrame:
        """Lazy, and only the columns that the clusters use pass through Python."""
        sent = self._fitted.sent(features.data.sparkSession)

        def judge(*used: pd.Series) -> pd.DataFrame:
            return _judged(sent.value, parts, used)

        kind = spark_schema(pa.schema(map(LABELS.field, parts)))
        # A model that uses no column is given one, to tell the number of rows.
        labeller = self._fitted.model.labeller
        used = (
            features.values
            if labeller.reads_items and features.is_vector
            else [features.values[at] for at in labeller.used or [0]]
        )
        return features.data.withColumn(verdict, sql.pandas_udf(judge, kind)(*used))  # type: ignore[call-overload]

    def _by_pieces(self, features: Features, verdict: str, parts: list[str]) -> DataFrame:
        """Stores the rows first: numbers that Spark generates can differ from job to job."""
        model, pins, number = self._fitted.model, Pins(), unique_name()
        used, spark = model.labeller.used, features.data.sparkSession
        fields = zip(used, ColumnLayout().fields(used), strict=True)
        values = [features.values[at].alias(field) for at, field in fields]
        with scratch_in(checkpoint_folder(spark), lasting=True):
            numbered = features.data.withColumn(number, sql.monotonically_increasing_id())
            data = pins.snapshot(numbered)
            rows = data.select(column(number).alias(KEY), column(number).alias(ID), *values)
            numbers = [(KEY, "int64"), (ID, "int64"), *((f, "float64") for f in rows.columns[2:])]
            encoded = SparkRows(rows).map(
                partial(_encoded_batch, _used_schema(model)), pa.schema(numbers)
            )
            coded = {c.name: c.categories for c in model.schema.columns if c.categories}
            table = Table(encoded, data.count(), self.features, categories=coded)
            clustering = model.assign_table(table, lambda: spark, pins)
        found = labels_table(clustering.rows, self.features, parts).frame(spark)
        return data.join(
            found.select(found[ID].alias(number), sql.struct(*parts).alias(verdict)), number
        )

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader:
        return _Reader()


def _used_schema(model: Model) -> Schema:
    return Schema(tuple(model.schema.columns[at] for at in model.labeller.used))


def _encoded(schema: Schema, cells: list[pa.Array]) -> np.ndarray:
    """Rows × the schema's columns. Without any, `cells` has one array that counts the rows."""
    if not schema.columns:
        return np.empty((len(cells[0]), 0))
    return encode_array(pa.table(cells, schema.names), schema)


def _encoded_batch(schema: Schema, batch: pa.RecordBatch) -> pa.RecordBatch:
    values = _encoded(schema, batch.columns[2:])
    return pa.record_batch([batch[KEY], batch[ID], *values.T], batch.schema.names)


def _judged(model: Model, parts: list[str], used: tuple[pd.Series, ...]) -> pd.DataFrame:
    """`parts` of LABELS, for rows given as the columns that the model uses."""
    cells = [pa.array(own, from_pandas=True) for own in used]
    if pa.types.is_list(cells[0].type):
        values = encode_array(amounts_from_lists(cells, len(model.schema.columns)), model.schema)
    else:
        values = _encoded(_used_schema(model), cells)
    verdict = pa.record_batch(
        verdict_of(model.labeller, values, model.assigner.memberships(values)), VERDICT
    )
    features = pa.array(model.schema.names, pa.string())
    fields = {part: label_field(verdict, part, features) for part in parts}
    return pa.table(fields).to_pandas(types_mapper=pd.ArrowDtype)


def _folder(path: str, spark: SparkSession) -> Folder:
    return folder_at(spark_engine(spark).qualified(path), lambda: spark)


class _Writer(MLWriter):
    def __init__(self, instance: SubspaceClusteringModel) -> None:
        super().__init__()
        self._instance = instance

    def save(self, path: str) -> None:
        if self.shouldOverwrite:  # the base class does this through the JVM
            _folder(path, self.sparkSession).delete()
        self.saveImpl(path)

    def saveImpl(self, path: str) -> None:
        fitted, folder = self._instance._fitted, _folder(path, self.sparkSession)
        if folder.exists():
            raise UserError(f"{folder} already exists: use write().overwrite().save(path)")
        folder.write_rows("clusters", fitted.clusters)
        fitted.model.save(folder.child("model"))
        if fitted.profiles is not None and fitted.report is not None:
            folder.write_rows("profiles", fitted.profiles)
            folder.write_text(_REPORT, fitted.report)
        write_json(folder, _ABOUT, {"sspcFormat": FORMAT, "isVector": fitted.is_vector})
        DefaultParamsWriter(self._instance).saveImpl(folder.uri)


class _Reader(MLReader):
    def load(self, path: str) -> SubspaceClusteringModel:
        spark = self.sparkSession
        folder = _folder(path, spark)
        text = spark.read.text(glob_escaped(folder.child("metadata").uri)).collect()[0][0]
        metadata = json.loads(text)
        if metadata["class"] != f"{__name__}.{SubspaceClusteringModel.__name__}":
            raise UserError(f"{folder} holds a {metadata['class']}")
        about = json.loads(folder.read_text(_ABOUT)) if folder.exists(_ABOUT) else metadata
        check_format(about["sspcFormat"], folder)
        model = Model.load(folder.child("model"))
        clusters = migrated_clusters(folder.read_rows("clusters"), None)
        fitted = Fitted.of(spark, model, clusters, about["isVector"])
        loaded = SubspaceClusteringModel(fitted.with_pages_of(folder))
        loaded._resetUid(metadata["uid"])
        DefaultParamsReader.getAndSetParams(loaded, metadata)
        return loaded
