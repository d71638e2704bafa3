"""Profiles, stability and SQL through the command and both estimators."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from sspc_spark import SubspaceClustering, ml
from sspc_spark.engine.rows import LocalRows
from sspc_spark.model.description import describe
from sspc_spark.pipelines import findings
from tests.description.test_rules import on_duckdb

NAMED = ["--subspace", "x,y", "--eps", 1, "--tau", 8, "--scale", "none"]


@pytest.fixture(scope="module")
def frame():
    """Two clear groups, nine rows that are dense only all together, and scattered ones."""
    random = np.random.default_rng(0)
    group = np.repeat([0, 1, 2, 3], [300, 200, 9, 40])
    points = np.array([[0, 0], [10, 10], [0, 20], [50, 50]])[group]
    points = points + random.uniform(-1, 1, points.shape) * np.array([1, 1, 0.3, 30])[group, None]
    churn = np.where(random.random(len(group)) < 0.1 + 0.5 * (group == 1), "Yes", "No")
    columns = {
        "z": random.random(len(group)),
        "churn": churn,
        "spend": 100.0 * group + random.random(len(group)),
    }
    return pd.DataFrame({"x": points[:, 0], "y": points[:, 1], **columns}).round(3)


def stored(run, name, *order):
    return pd.read_parquet(run / name).sort_values(list(order), ignore_index=True)


def cluster(sspc, frame, run, *more):
    frame.to_csv(run.parent / "t.csv", index=False)
    outcomes = "--label", "churn", "--describe", "spend", "--stability", 4
    status, said, error = sspc(
        "cluster", run.parent / "t.csv", "--output", run, *NAMED, *outcomes, *more
    )
    assert status == 0, error
    return said


def test_a_run_stores_what_its_labels_bear_out(sspc, frame, tmp_path):
    said = cluster(sspc, frame, run := tmp_path / "run")
    labels, clusters = stored(run, "labels", "id").cluster, stored(run, "clusters", "cluster")
    rates = (frame.churn == "Yes").groupby(labels).mean()
    assert f"{rates[1]:.1%}, against {(frame.churn == 'Yes').mean():.1%} overall" in said
    profiles = stored(run, "profiles", "cluster")
    churn = profiles.query("column == 'churn' and value == 'Yes'")
    assert churn.share.tolist() == rates[[0, 1, 2]].tolist()
    for name in "x", "z", "spend":
        own = profiles[profiles.column == name]
        assert own["median"].tolist() == pytest.approx(
            frame[name].groupby(labels).median()[[0, 1, 2]]
        )
        assert own.overall_mean.tolist() == pytest.approx([frame[name].mean()] * 3)
    assert clusters.name.nunique() == 3 and clusters.primary_size.tolist() == [300, 200, 9]
    assert clusters.stability[:2].min() > 0.95 and clusters.stability[2] < 0.6
    assert "Unstable" in said
    status, sql, _ = sspc("sql", run)
    counts = json.loads((run / "run.json").read_text())["counts"]
    assert status == 0 and (on_duckdb(frame, sql) == labels).sum() == counts[
        "rows_agreeing_with_sql"
    ] == len(frame)
    assert '"x"' in sspc("sql", run, "--dialect", "postgres")[1]


def test_the_partitioned_plan_describes_alike(sspc, spark, frame, tmp_path, monkeypatch):
    monkeypatch.setattr(describe, "_WHOLE_CELLS", 0)
    monkeypatch.setattr(describe, "_SAMPLE_ROWS", 300)
    plans = "local", "partitioned"
    for plan in plans:
        cluster(sspc, frame, tmp_path / plan, "--plan", plan)
    for name, order in ("clusters", ["cluster"]), ("profiles", ["cluster", "column", "value"]):
        pd.testing.assert_frame_equal(*(stored(tmp_path / plan, name, *order) for plan in plans))


def test_many_clusters_are_described_where_they_are(sspc, frame, tmp_path, monkeypatch):
    cluster(sspc, frame, tmp_path / "few")
    monkeypatch.setattr(findings, "_BYTES_BROUGHT", 0)
    cluster(sspc, frame, tmp_path / "many")
    pd.testing.assert_frame_equal(
        *(stored(tmp_path / n, "clusters", "cluster") for n in ("few", "many"))
    )


def test_the_estimator_says_what_the_command_does(sspc, frame, tmp_path):
    cluster(sspc, frame, run := tmp_path / "run")
    model = SubspaceClustering(
        subspaces=[["x", "y"]], eps=1, tau=8, scale="none", describe=["churn", "spend"], stability=4
    )
    assert "iframe" not in model._repr_html_()
    model = pickle.loads(pickle.dumps(model.fit(frame)))
    summary, clusters = model.summary(), stored(run, "clusters", "cluster")
    for name in "name", "primary_size", "stability", "rule", "rule_recall":
        assert summary[name].tolist() == clusters[name].tolist()
    assert summary["churn = Yes"][1] == (frame.churn[model.labels_ == 1] == "Yes").mean()
    pd.testing.assert_frame_equal(model.profiles(), pd.read_parquet(run / "profiles"))
    assert model.to_sql("duckdb") + "\n" == sspc("sql", run, "--dialect", "duckdb")[1]
    assert (model.predict(frame[["x", "y", "z"]]) == model.labels_).all()
    model.save_report(tmp_path / "report.html")
    assert summary.name[0] in (tmp_path / "report.html").read_text()
    assert model._repr_mimebundle_()["text/html"].startswith("<iframe")


def test_the_ml_model_says_it_too_and_keeps_it_when_saved(sspc, spark, frame, tmp_path):
    cluster(sspc, frame, run := tmp_path / "run", "--plan", "local")
    options = {"subspaces": [["x", "y"]], "eps": 1, "tau": 8, "scale": "none", "id": "row"}
    outcomes = {"label": "churn", "describe": ["spend"], "stability": 4}
    data = LocalRows(pa.table(frame.assign(row=range(len(frame))))).frame(spark)
    ml.SubspaceClustering(**options, **outcomes).fit(data).save(str(tmp_path / "saved"))
    model = ml.SubspaceClusteringModel.load(str(tmp_path / "saved"))
    told = ["name", "stability", "rule"]
    assert model.clusters.toPandas()[told].equals(stored(run, "clusters", "cluster")[told])
    pd.testing.assert_frame_equal(model.profiles.toPandas(), pd.read_parquet(run / "profiles"))
    assert model.transform(data).where(f"prediction <> {model.toSql()}").count() == 0
    model.saveReport(tmp_path / "report.html")
    assert "churn = Yes is highest" in (tmp_path / "report.html").read_text()


def test_the_sql_takes_stand_ins_for_blanks_as_the_run_did(sspc, frame, tmp_path):
    frame = frame.assign(
        x=frame.x.mask(frame.index % 9 == 0, -9999), y=frame.y.mask(frame.index % 7 == 0, -5)
    )
    cluster(sspc, frame, run := tmp_path / "run", "--missing=-5")
    agreeing = (on_duckdb(frame, sspc("sql", run)[1]) == stored(run, "labels", "id").cluster).sum()
    assert (
        agreeing == json.loads((run / "run.json").read_text())["counts"]["rows_agreeing_with_sql"]
    )


def test_a_stable_cluster_keeps_its_key_under_another_seed(sspc, tmp_path):
    values = np.random.default_rng(0).normal(size=(600, 3)) + 20 * (np.arange(600)[:, None] % 2)
    pd.DataFrame(values, columns=list("abc")).to_csv(tmp_path / "t.csv", index=False)
    first, second = tmp_path / "first", tmp_path / "second"
    sspc("cluster", tmp_path / "t.csv", "--output", first)
    sspc("cluster", tmp_path / "t.csv", "--output", second, "--seed", 1, "--previous", first)
    stable = pd.read_parquet(first / "clusters").query("stability >= 0.8")
    assert len(stable) == 2 and set(stable.key) <= set(pd.read_parquet(second / "clusters").key)


def test_one_population_is_an_answer_that_suggests_a_number_of_clusters(sspc, tmp_path):
    values = np.random.default_rng(0).normal(size=(500, 3))
    pd.DataFrame(values, columns=list("abc")).to_csv(tmp_path / "t.csv", index=False)
    said = sspc("cluster", tmp_path / "t.csv", "--output", tmp_path / "run")[1]
    assert said.count("one population") == 1 and re.search(r"give --clusters \d", said)


def test_a_model_without_clusters_has_an_empty_summary(frame):
    model = SubspaceClustering(subspaces=[["x"]], eps=1e-9, tau=99, stability=2).fit(frame)
    assert model.summary().empty and model.profiles().empty and model.to_sql() == "-1"
