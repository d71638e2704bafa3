"""What format 1 stored must open in every later version. Never regenerate `format_1/`.

It was made in that folder, from generated rows; each run's `command` says how, and its report was
removed for its size. `ml/` is a saved `SubspaceClustering(id="name")` of the same rows.
"""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from sspc_spark.ml import SubspaceClusteringModel
from sspc_spark.runs.extents import CLUSTERS
from sspc_spark.runs.members import RUN_LABELS
from sspc_spark.runs.opening import open_run

STORED = Path(__file__).parent / "format_1"
RUNS = {"concise": "blobs", "exhaustive": "blobs", "subspaces": "planes", "neighbours": "curves"}


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))


def table(folder, *order):
    return pd.read_parquet(folder).sort_values(list(order), ignore_index=True)


def manifest(run):
    return json.loads(Path(run, "run.json").read_text())


@pytest.mark.parametrize("run", RUNS)
def test_its_rows_are_assigned_as_they_were_clustered(sspc, run):
    assert sspc("assign", run, f"{RUNS[run]}.csv", "--output", "assigned")[0] == 0
    stored = table(f"{run}/labels", "id")
    assert stored.cluster.nunique() > 1
    pd.testing.assert_frame_equal(table("assigned/labels", "id")[["id", "cluster"]], stored)


@pytest.mark.parametrize("run", RUNS)
def test_it_opens_whole_as_format_2(run):
    opened, stored = open_run(run, None), manifest(run)
    migrated = opened.manifest.as_json()
    assert migrated["counts"] | migrated["work"] == stored.pop("counts")
    assert {name: migrated[name] for name in stored} == stored
    assert opened.model().schema == opened.manifest.schema
    labels, clusters = (opened.rows(name).collect().to_pandas() for name in ("labels", "clusters"))
    assert list(labels) == ["id", *RUN_LABELS] and set(clusters) == {*CLUSTERS.names, "key"}
    for name, rows in ("labels", labels), ("clusters", clusters):
        before = pd.read_parquet(f"{run}/{name}")
        pd.testing.assert_frame_equal(rows[list(before)], before)
    assert (
        clusters.primary_size.tolist() == labels.cluster.value_counts()[clusters.cluster].tolist()
    )


@pytest.mark.parametrize("run", RUNS)
def test_it_scores_as_it_did(sspc, run):
    status, printed, _ = sspc("score", run, "--data", f"{RUNS[run]}.csv", "--label", "kind")
    assert status == 0
    for measure in "f1", "matched_f1", "ari":
        assert json.loads(printed)[measure] == pytest.approx(manifest(run)["scores"][measure])


def test_it_hands_its_keys_down(sspc):
    words = "cluster blobs.csv --id name --label kind --previous concise --output next"
    assert sspc(*words.split())[0] == 0
    keys = set(table("concise/clusters", "cluster").key)
    assert set(table("next/clusters", "cluster").key) == keys != set()


def test_a_saved_model_transforms_as_it_did(spark):
    rows = spark.createDataFrame(pd.read_csv("blobs.csv"))
    found = SubspaceClusteringModel.load(str(Path("ml").resolve())).transform(rows).toPandas()
    stored = table("concise/labels", "id")
    assert found.sort_values("name").prediction.tolist() == stored.cluster.tolist()


@pytest.mark.parametrize(
    "words",
    [
        "assign concise blobs.csv --output new",
        "score concise --data blobs.csv --label kind",
        "cluster blobs.csv --id name --previous concise --output new",
    ],
)
def test_a_newer_format_is_refused_by_name(sspc, words):
    Path("concise/run.json").write_text(json.dumps(manifest("concise") | {"format": 3}))
    status, _, message = sspc(*words.split())
    assert status == 2
    assert "has format 3" in message and "up to format 2" in message


def test_a_pivoted_run_assigns_its_lines_as_it_did(sspc):
    assert sspc("assign", "pivoted", "purchases.csv.gz", "--output", "assigned")[0] == 0
    stored = table("pivoted/labels", "id")
    assert stored.cluster.nunique() > 2
    pd.testing.assert_frame_equal(table("assigned/labels", "id")[["id", "cluster"]], stored)
