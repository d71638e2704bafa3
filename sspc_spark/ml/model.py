"""The pyspark.ml Model: transforming, saving and loading."""

from dataclasses import dataclass, replace
from typing import Any, Self

import pyarrow as pa
from pyspark import Broadcast, SparkContext
from pyspark.ml import Model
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

from sspc_spark.engine.pinning import Pins
from sspc_spark.engine.rows import LocalRows, Rows, SparkRows
from sspc_spark.engine.storage import Folder, folder_at
from sspc_spark.errors import UserError
from sspc_spark.ml.features import Features, column, plain_features, unique_name, vector_features
from sspc_spark.ml.params import SubspaceParams
from sspc_spark.pipelines.assigning import STATUS, assigned, verdict_struct, verdicts
from sspc_spark.reading.table import ID, KEY, ColumnLayout, Table
from sspc_spark.runs.clustering import PRIMARY
from sspc_spark.runs.model import DensityModel, read_model, write_model
from sspc_spark.runs.opening import FORMAT, open_run

_OUTPUTS = {"predictionCol": PRIMARY, "clustersCol": "clusters", "statusCol": STATUS}
_VERDICT = f"clusters array<long>, {PRIMARY} long, {STATUS} string"


@dataclass
class Fitted:
    """What copies of a model share."""

    model: DensityModel
    clusters: Rows
    is_vector: bool
    is_small: bool  # one task can hold all the cores
    _sent: tuple[SparkContext, Broadcast] | None = None

    @classmethod
    def of(cls, model: DensityModel, clusters: Rows, is_vector: bool) -> Self:
        """Copied from the input or files that they came from, which may then change or go.

        A small model is kept at the driver, where it outlives any executor.
        """
        pins = Pins()

        def lasting(rows: Rows) -> Rows:
            return SparkRows(pins.snapshot(rows.data)) if isinstance(rows, SparkRows) else rows

        model = replace(model, cores=lasting(model.cores))
        if model.piece_count() > 1:
            return cls(model, lasting(clusters), is_vector, False)
        model = replace(model, cores=LocalRows(model.cores.collect()))
        pins.release()
        return cls(model, LocalRows(clusters.collect()), is_vector, True)

    def sent(self, context: SparkContext) -> Broadcast:
        if self._sent is None or self._sent[0] is not context:
            self._sent = context, context.broadcast(next(self.model.assigners(1)))
        return self._sent[1]


class SubspaceClusteringModel(Model, SubspaceParams, MLReadable, MLWritable):
    """Adds each row's primary cluster, all its clusters and its status to a DataFrame.

    A row joins every cluster that has a core within its `eps`, under the fitted scaling.
    """

    def __init__(self, fitted: Fitted) -> None:
        super().__init__()
        self._fitted = fitted

    @classmethod
    def fromRun(cls, location: str) -> Self:
        """The model of a run that `sspc cluster` stored. It reads plain columns by name."""
        run = open_run(location, SparkSession.active)
        if run.manifest["search"] == "sparse":
            raise UserError(f"{run.folder} is a sparse run: use sspc assign")
        return cls(Fitted.of(read_model(run.folder.child("model")), run.rows("clusters"), False))

    @property
    def features(self) -> list[str]:
        return list(self._fitted.model.features)

    @property
    def clusters(self) -> DataFrame:
        """`cluster`, `columns`, `eps`, `tau`, `size`, `cores`, `low` and `high`, best first."""
        return self._fitted.clusters.frame(SparkSession.active()).orderBy("cluster")

    def _transform(self, dataset: DataFrame) -> DataFrame:
        named = ((self.getOrDefault(param), part) for param, part in _OUTPUTS.items())
        outputs = [(name, part) for name, part in named if name]
        taken = {name.casefold() for name in dataset.columns}
        for name, _ in outputs:
            if name.casefold() in taken:
                raise UserError(
                    f"the output column {name!r} already exists: rename it, or set "
                    "predictionCol, clustersCol or statusCol"
                )
            taken.add(name.casefold())
        if self._fitted.is_vector:
            features = vector_features(
                dataset, self.getOrDefault("featuresCol"), len(self.features)
            )
        else:
            features = plain_features(dataset, self.features, "the model needs all its features")
        verdict = unique_name()
        judged = (self._at_once if self._fitted.is_small else self._by_pieces)(features, verdict)
        added = [sql.col(verdict)[part].alias(name) for name, part in outputs]
        return judged.select("*", *added).drop(*set(judged.columns) - set(dataset.columns))

    def _at_once(self, features: Features, verdict: str) -> DataFrame:
        """Lazy, and only the columns that the clusters use pass through Python."""
        definitions = self._fitted.model.definitions
        sent = self._fitted.sent(features.data.sparkSession.sparkContext)

        @sql.arrow_udf(_VERDICT)  # type: ignore[call-overload]  # the stubs lack the form with hints
        def judge(*used: pa.Array) -> pa.Array:
            return verdict_struct(definitions, sent, *used)

        used = [features.values[at] for at in definitions.used or [0]]
        return features.data.withColumn(verdict, judge(*used))

    def _by_pieces(self, features: Features, verdict: str) -> DataFrame:
        """Stores the rows first: numbers that Spark generates can differ from job to job."""
        model, pins, number = self._fitted.model, Pins(), unique_name()
        data = pins.snapshot(features.data.withColumn(number, sql.monotonically_increasing_id()))
        used, spark = model.definitions.used, data.sparkSession
        fields = zip(used, ColumnLayout().fields(used), strict=True)
        values = [features.values[at].alias(field) for at, field in fields]
        rows = data.select(column(number).alias(KEY), column(number).alias(ID), *values)
        table = Table(SparkRows(rows), data.count(), model.features)
        found = verdicts(assigned(table, model, lambda: spark, pins)).frame(spark)
        found = found.select(
            sql.col(ID).alias(number), sql.struct(*_OUTPUTS.values()).alias(verdict)
        )
        return data.join(found, number)

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader:
        return _Reader()


def _folder(path: str, spark: SparkSession) -> Folder:
    """Where Spark's own writers put `path`: without a scheme, on its default file system."""
    jvm: Any = spark.sparkContext._jvm
    given = jvm.org.apache.hadoop.fs.Path(path)
    files = given.getFileSystem(spark._jsparkSession.sessionState().newHadoopConf())
    full = files.makeQualified(given)
    is_local = full.toUri().getScheme() == "file"
    return folder_at(full.toUri().getPath() if is_local else full.toString(), lambda: spark)


class _Writer(MLWriter):
    def __init__(self, instance: SubspaceClusteringModel) -> None:
        super().__init__()
        self._instance = instance

    def saveImpl(self, path: str) -> None:
        fitted, folder = self._instance._fitted, _folder(path, self.sparkSession)
        if folder.exists():
            raise UserError(f"{folder} already exists: use write().overwrite().save(path)")
        folder.write_rows("clusters", fitted.clusters)
        write_model(folder.child("model"), fitted.model)
        extra = {"sspcFormat": FORMAT, "isVector": fitted.is_vector}
        DefaultParamsWriter.saveMetadata(self._instance, path, self.sparkSession, extra)


class _Reader(MLReader):
    def load(self, path: str) -> SubspaceClusteringModel:
        name = f"{__name__}.{SubspaceClusteringModel.__name__}"
        metadata = DefaultParamsReader.loadMetadata(path, self.sparkSession, name)
        folder = _folder(path, self.sparkSession)
        if metadata["sspcFormat"] > FORMAT:
            raise UserError(f"{folder} has format {metadata['sspcFormat']}; upgrade sspc_spark")
        model, clusters = read_model(folder.child("model")), folder.read_rows("clusters")
        loaded = SubspaceClusteringModel(Fitted.of(model, clusters, metadata["isVector"]))
        loaded._resetUid(metadata["uid"])
        DefaultParamsReader.getAndSetParams(loaded, metadata)
        return loaded
