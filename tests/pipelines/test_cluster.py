"""The stored run, and its agreement with the estimator and with DBSCAN."""

import json
import os
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import DBSCAN

from benchmarks.generators import planted
from sspc_spark import SubspaceClustering
from sspc_spark.model.scaling import Scaling

SEARCHES = {
    "concise": {},
    "exhaustive": {"search": "exhaustive", "eps": 3, "tau": 25},
}


@pytest.fixture
def table(tmp_path):
    values = planted(600, 6, seed=11, clusters=3).values * [1, 10, 100, 1, 1, 0.01]
    values[::37, 1] = np.nan
    frame = pd.DataFrame(values, columns=list("abcdef"))
    frame.to_parquet(tmp_path / "t.parquet")
    return frame


@pytest.mark.parametrize("plan", ["local", "broadcast", "partitioned"])
@pytest.mark.parametrize("search", SEARCHES)
def test_the_run_holds_the_estimators_clusters(sspc, tmp_path, table, search, plan):
    flags = [word for name, value in SEARCHES[search].items() for word in (f"--{name}", value)]
    run = tmp_path / "a run [1]"
    status, out, err = sspc(
        "cluster", tmp_path / "t.parquet", "--output", run, "--plan", plan, *flags
    )
    assert (status, err) == (0, "")
    model = SubspaceClustering(**SEARCHES[search]).fit(table)
    assert len(model.clusters_) >= 3 and f"{len(model.clusters_)} clusters" in out
    clusters = pd.read_parquet(run / "clusters").sort_values("cluster")
    members = pd.read_parquet(run / "members").sort_values("id")
    assert clusters["cluster"].tolist() == list(range(len(model.clusters_)))
    for stored, cluster in zip(clusters.itertuples(), model.clusters_, strict=True):
        own, inside = members[members.cluster == stored.cluster], table.iloc[cluster.rows]
        density = (None, None) if np.isnan(stored.eps) else (stored.eps, stored.tau)
        assert (tuple(stored.columns), *density) == tuple(cluster.subspace)
        assert (stored.size, stored.cores) == (len(cluster.rows), len(cluster.cores))
        assert stored.primary_size == (model.labels_ == stored.cluster).sum()
        assert own.id.tolist() == cluster.rows.tolist()
        assert own.id[own.core].tolist() == cluster.cores.tolist()
        assert stored.low.tolist() == inside[list(cluster.columns)].min().tolist()
        assert stored.high.tolist() == inside[list(cluster.columns)].max().tolist()
    labels = pd.read_parquet(run / "labels").sort_values("id")
    assert labels["cluster"].tolist() == model.labels_.tolist()
    assert members.cluster[members.primary].tolist() == model.labels_[model.labels_ >= 0].tolist()
    assert {path.name for path in run.iterdir()} == {
        *("clusters", "members", "labels", "profiles", "model", "run.json", "report.html", "_SSPC")
    }


def test_a_stored_run_can_be_checked_with_dbscan_and_repeated(sspc, tmp_path, table):
    run = tmp_path / "run"
    assert sspc("cluster", tmp_path / "t.parquet", "--output", run, "--scale", "range")[0] == 0
    manifest = json.loads((run / "run.json").read_text())
    scaled = pd.DataFrame(Scaling.from_json(manifest["scaling"]).apply(table.to_numpy()))
    scaled.columns = manifest["features"]
    members = pd.read_parquet(run / "members")
    promised = pd.read_parquet(run / "clusters").dropna(subset="eps").astype({"tau": int})
    assert len(promised) >= 2
    for stored in promised.itertuples():
        points = scaled[stored.columns].dropna()
        oracle = DBSCAN(eps=stored.eps, min_samples=stored.tau + 1, algorithm="kd_tree").fit(points)
        component = pd.Series(oracle.labels_, points.index).iloc[oracle.core_sample_indices_]
        cores = members.id[(members.cluster == stored.cluster) & members.core].tolist()
        assert component.index[component == component[cores[0]]].tolist() == cores
    assert sspc(*shlex.split(manifest["command"])[1:], "--overwrite")[0] == 0
    assert pd.read_parquet(run / "members").equals(members)


@pytest.mark.parametrize("plan", ["local", "broadcast", "partitioned"])
def test_an_empty_result_is_a_run(sspc, tmp_path, table, plan):
    run = tmp_path / "run"
    flags = "--subspace", "a,b", "--eps", "1e-9", "--tau", 5, "--plan", plan
    status, out, _ = sspc("cluster", tmp_path / "t.parquet", "--output", run, *flags)
    assert status == 0 and "no cluster" in out.lower()
    assert pd.read_parquet(run / "labels")["cluster"].tolist() == [-1] * len(table)
    assert pd.read_parquet(run / "clusters").empty and pd.read_parquet(run / "members").empty


@pytest.mark.slow
def test_counts_are_the_same_under_every_plan(sspc, tmp_path, table):
    flags = "--subspace", "a,b", "--eps", 3, "--tau", 1, "--min-size", 20
    counts = []
    for plan in "local", "partitioned":
        words = "cluster", tmp_path / "t.parquet", "--output", tmp_path / plan, "--plan", plan
        assert sspc(*words, *flags)[0] == 0
        counts.append(json.loads((tmp_path / plan / "run.json").read_text())["counts"])
    assert counts[0] == counts[1] and counts[0]["dropped_below_min_size"] > 0


def test_a_local_file_needs_no_java(tmp_path, table):
    script = "import sys, sspc_spark.cli.main as m; sys.exit(m.main() or 'pyspark' in sys.modules)"
    command = [sys.executable, "-c", script, "cluster", "t.parquet", "--output", "run"]
    no_java = os.environ | {"JAVA_HOME": str(tmp_path), "PATH": ""}
    subprocess.run(command, cwd=tmp_path, env=no_java, check=True)
    assert json.loads((tmp_path / "run/run.json").read_text())["plan"] == "local"


@pytest.mark.parametrize(
    "flags",
    ["", "--search exhaustive --eps 3 --tau 25", "--subspace a,b --eps 3 --tau 25"],
)
def test_a_dry_run_predicts_and_writes_nothing(sspc, tmp_path, table, flags):
    words = "cluster", tmp_path / "t.parquet", "--output", tmp_path / "run", "--dry-run"
    status, out, _ = sspc(*words, *flags.split())
    assert status == 0 and "600 rows, 6 features" in out and "within the --time-budget" in out
    assert not (tmp_path / "run").exists()


def test_the_demo_finds_the_cultivars(sspc, tmp_path):
    assert sspc("demo", "--output", tmp_path / "run")[0] == 0
    assert json.loads((tmp_path / "run/run.json").read_text())["scores"]["matched_f1"] > 0.85
