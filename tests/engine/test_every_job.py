"""Every job and the pyspark.ml estimator give on this Spark what they give without one."""

import json

import pandas as pd
import pyarrow.parquet as pq
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.feature import VectorAssembler

from sspc_spark import SubspaceClustering, ml
from sspc_spark.engine.partitioned.plan import BLOCK_ROWS_SETTING
from tests.deploy.tools import DENSITY, GROUPS, groups, planted
from tests.partitioned import settings

pytestmark = pytest.mark.slow


@pytest.fixture
def job(sspc, spark, tmp_path, monkeypatch):
    """Runs a command in a folder that has the rows as one file, and as a folder for Spark."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "parts").mkdir()
    pq.write_table(planted(), "rows.parquet")
    pq.write_table(planted()[:55], "parts/a.parquet")
    pq.write_table(planted()[55:], "parts/b.parquet")

    def run(words, *more):
        status, out, err = sspc(*words.split(), *more)
        assert status == 0, err
        return out

    return run


def stored(folder):
    table = pd.read_parquet(folder)
    return table.sort_values(
        [name for name in ("id", "cluster") if name in table], ignore_index=True
    )


@pytest.mark.parametrize(
    ("search", "plan"),
    [("--subspace=x,y", "partitioned"), ("--search=exhaustive", "broadcast")],
)
def test_cluster_assign_and_score(job, spark, search, plan):
    job("cluster rows.parquet --plan local --output here --label kind", *DENSITY, search)
    with settings(spark, {BLOCK_ROWS_SETTING: "30"}):
        job(f"cluster parts --plan {plan} --output there --label kind --csv", *DENSITY, search)
    assert groups("there/labels")[:2] == GROUPS
    for name in "labels", "members", "clusters":
        here, there = (stored(f"{run}/{name}") for run in ("here", "there"))
        pd.testing.assert_frame_equal(there, here)
    if plan == "partitioned":
        job("assign there parts --output assigned")
        assert groups("assigned/labels") == GROUPS
        assert json.loads(job("score there --data parts"))["coverage"] == 0.7


def test_the_concise_search_of_a_catalog_table(job, spark):
    spark.createDataFrame(planted().to_pandas()).createOrReplaceTempView("planted")
    job("cluster rows.parquet --plan local --output here --id id")
    job("cluster table:planted --plan partitioned --output there --id id --where id>=0")
    assert len(groups("here/labels")) >= 2
    pd.testing.assert_frame_equal(stored("there/labels"), stored("here/labels"))


def test_sweep_and_sparse(job):
    job(
        "sweep parts --output sweep --label kind --subspace x,y --trials 1",
        *DENSITY,
        "--eps=0.001,2",
    )
    assert pd.read_json("sweep/sweep.json", typ="series").best["eps"] == 2
    for table in "rows.parquet", "parts":
        job(f"sparse {table} --output {table}.run --id id --clusters 2 --solver omp --nonzeros 2")
    assert stored("parts.run/labels").equals(stored("rows.parquet.run/labels"))


def test_the_estimator_in_a_saved_pipeline(spark, tmp_path):
    table = planted().to_pandas()
    data, options = spark.createDataFrame(table), {"eps": 2, "tau": 10, "subspaces": [["x", "y"]]}
    assembler = VectorAssembler(inputCols=["x", "y", "z"], outputCol="features")
    estimator = ml.SubspaceClustering(**options, id="id", plan="partitioned")
    Pipeline(stages=[assembler, estimator]).fit(data).save(str(tmp_path / "model"))
    found = PipelineModel.load(str(tmp_path / "model")).transform(data).orderBy("id").collect()
    expected = SubspaceClustering(**options).fit(table[["x", "y", "z"]]).labels_.tolist()
    assert [row.prediction for row in found] == expected and set(expected) == {-1, 0, 1}
    assert [row.clusters for row in found] == [[label] * (label >= 0) for label in expected]
