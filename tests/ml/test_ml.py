import numpy as np
import pandas as pd
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as sql

import sspc_spark
from benchmarks.generators import planted
from sspc_spark.errors import UserError
from sspc_spark.ml import SubspaceClustering, SubspaceClusteringModel
from sspc_spark.runs import cores as stored_cores

PLAIN = {"eps": 1, "tau": 2, "scale": "none", "subspaces": [[0, 1]]}
POINTS = [(0.0, 0.0)] * 4 + [(9.0, 9.0)] * 3 + [(50.0, 50.0), (0.0, None), (0.0, float("inf"))]
LABELS = [0] * 4 + [1] * 3 + [-1] * 3
STATUSES = ["clustered"] * 7 + ["no_cluster"] + ["missing_values"] * 2


def by_row(frame, name="prediction"):
    return [row[name] for row in frame.select("row", name).orderBy("row").collect()]


@pytest.fixture
def points(spark):
    rows = [(row, *point) for row, point in enumerate(POINTS)]
    return spark.createDataFrame(rows, "row long, x double, y double")


@pytest.fixture(scope="module")
def wide():
    values = planted(500, 6, seed=11, clusters=3).values
    return pd.DataFrame(values, columns=list("abcdef")).assign(row=range(500))


def test_it_finds_what_the_array_estimator_finds(spark, wide):
    data = spark.createDataFrame(wide).repartition(3)
    model = SubspaceClustering(id="row").fit(data)
    expected = sspc_spark.SubspaceClustering().fit(wide.drop(columns="row"))
    assert by_row(model.transform(data)) == expected.labels_.tolist()
    found = [(tuple(c.columns), c.size, c.eps) for c in model.clusters.collect()]
    assert found == [(c.columns, len(c.rows), c.eps) for c in expected.clusters_] != []


def test_without_ids_the_partitioning_changes_nothing(spark, wide):
    data, estimator = spark.createDataFrame(wide), SubspaceClustering(exclude=["row"])
    one, other = (estimator.fit(d) for d in (data.coalesce(1), data.repartition(5, sql.rand())))
    assert one.clusters.collect() == other.clusters.collect() != []


@pytest.mark.parametrize(
    ("plan", "ids", "adaptive"),
    [
        ("broadcast", None, False),
        ("broadcast", "name", True),
        ("partitioned", None, True),
        ("partitioned", "name", False),
    ],
)
def test_generated_ids_do_not_merge_strangers(spark, plan, ids, adaptive):
    group = (sql.col("id") / 5).cast("long")
    noise = sql.expr("java_method('java.lang.Math', 'random')")  # differs in every job
    data = spark.range(10_000).select(
        sql.col("id").cast("string").alias("name"), (10 * group).alias("x"), (10 * group).alias("y")
    )
    data = data.withColumn("noise", noise).repartition(4, "noise").drop("noise")
    estimator = SubspaceClustering(**PLAIN | {"tau": 4}, id=ids, plan=plan)
    before = spark.conf.get("spark.sql.adaptive.enabled")
    spark.conf.set("spark.sql.adaptive.enabled", adaptive)
    try:
        found = estimator.fit(data).transform(data).toPandas()
    finally:
        spark.conf.set("spark.sql.adaptive.enabled", before)
    assert found.prediction.value_counts().tolist() == [5] * 2000
    assert (found.groupby("prediction").x.nunique() == 1).all()


def test_a_pipeline_with_vectors_is_saved_and_loaded(points, tmp_path):
    assembler = VectorAssembler(inputCols=["x", "y"], outputCol="v", handleInvalid="keep")
    estimator = SubspaceClustering(**PLAIN | {"subspaces": [("x", "y")]}, featuresCol="v")
    Pipeline(stages=[assembler, estimator.setMinSize("20%")]).save(str(tmp_path / "unfitted"))
    pipeline = Pipeline.load(str(tmp_path / "unfitted"))
    assert pipeline.getStages()[1].getMinSize() == "20%"
    path = str(tmp_path / "fitted 100%")
    pipeline.fit(points).save(path)
    loaded = PipelineModel.load(path)
    loaded.write().overwrite().save(path)
    result = PipelineModel.load(path).transform(points)
    assert result.columns == ["row", "x", "y", "v", "prediction", "clusters", "status"]
    assert (by_row(result), by_row(result, "status")) == (LABELS, STATUSES)
    assert loaded.stages[1].features == ["x", "y"]
    with pytest.raises(UserError, match="already exists"):
        loaded.stages[1].save(path)


def test_vectors_may_be_sparse_or_null_but_not_of_another_length(spark):
    vectors = [Vectors.sparse(2, {})] * 3 + [Vectors.dense(0, 1), None]
    data = spark.createDataFrame(list(enumerate(vectors)), ["row", "features"])
    model = SubspaceClustering(**PLAIN).fit(data)
    assert by_row(model.transform(data), "clusters") == [[0]] * 4 + [[]]
    assert model.features == ["features[0]", "features[1]"]
    with pytest.raises(Exception, match="must hold 2 values"):
        model.transform(spark.createDataFrame([([0, 0, 0],)], ["features"])).collect()


@pytest.mark.parametrize("piece", [10_000, 11])
def test_any_column_names_survive_in_one_piece_or_several(points, monkeypatch, piece):
    monkeypatch.setattr(stored_cores, "PIECE_ENTRIES", piece)
    names = ["Sepal.Length", "a`b, c"]
    data = points.toDF("row", *names).withColumns(dict.fromkeys(["id", "key", "f0"], sql.lit("u")))
    model = SubspaceClustering(**PLAIN, columns=names).fit(data)
    result = model.transform(data, {model.clustersCol: "", model.predictionCol: "group"})
    assert result.columns == [*data.columns, "group", "status"]
    assert (by_row(result, "group"), by_row(result, "status")) == (LABELS, STATUSES)
    assert model.clusters.first().columns == names


def test_a_model_without_clusters_transforms_and_loads(points, tmp_path):
    SubspaceClustering(**PLAIN | {"tau": 9}, id="row").fit(points).save(str(tmp_path / "m"))
    model = SubspaceClusteringModel.load(str(tmp_path / "m"))
    assert by_row(model.transform(points)) == [-1] * 10 and model.clusters.count() == 0


def test_a_stored_run_is_a_model(sspc, points, tmp_path):
    points.toPandas().to_parquet(tmp_path / "t.parquet")
    flags = "--scale", "none", "--eps", 1, "--tau", 2, "--subspace", "x,y", "--id", "row"
    assert sspc("cluster", tmp_path / "t.parquet", "--output", tmp_path / "run", *flags)[0] == 0
    assert (
        by_row(SubspaceClusteringModel.fromRun(str(tmp_path / "run")).transform(points)) == LABELS
    )


def test_mistakes_are_named(points):
    with pytest.raises(UserError, match="eps cannot be -1"):
        SubspaceClustering(eps=-1)
    with pytest.raises(TypeError, match="no param 'min_size'"):
        SubspaceClustering(min_size=1)
    with pytest.raises(UserError, match="no column 'z'"):
        SubspaceClustering(columns=["x", "z"]).fit(points)
    with pytest.raises(UserError, match="holds string"):
        SubspaceClustering(**PLAIN, columns=["x"]).fit(points.withColumn("x", sql.lit("a")))
    with pytest.raises(UserError, match="no data rows"):
        SubspaceClustering().fit(points.limit(0))
    model = SubspaceClustering(**PLAIN | {"eps": np.float32(1)}, id="row").fit(points)
    with pytest.raises(UserError, match="'status' already exists"):
        model.transform(points.withColumn("Status", sql.lit(1)))
    with pytest.raises(UserError, match="no column 'y'"):
        model.transform(points.drop("y"))
