import json

import numpy as np
import pandas as pd
import pytest

from benchmarks.generators import planted
from sspc_spark.engine import storage
from sspc_spark.runs import cores as stored_cores
from sspc_spark.runs.members import RUN_LABELS

PLAIN = "--scale", "none", "--eps", 1, "--tau", 2, "--subspace", "x,y"


def stored(folder, name, *order):
    return pd.read_parquet(folder / name).sort_values(list(order or ["id"]), ignore_index=True)


def assert_same_memberships(run, out):
    members = stored(run, "members", "id", "cluster")
    assert len(members) and stored(out, "members", "id", "cluster").equals(members)
    assert stored(out, "labels")[["id", *RUN_LABELS]].equals(stored(run, "labels"))


@pytest.fixture
def run(sspc, tmp_path):
    rows = "a,0,0\nb,0,0\nc,0,1\nd,9,9\ne,9,9\nf,9,9\ng,9,9\nh,50,50\n"
    (tmp_path / "old.csv").write_text("name,x,y\n" + rows)
    words = "cluster", tmp_path / "old.csv", "--id", "name", "--output", tmp_path / "run", *PLAIN
    assert sspc(*words)[0] == 0
    return tmp_path / "run"


def test_every_new_row_gets_a_cluster_or_a_reason(sspc, tmp_path, run):
    (tmp_path / "new.csv").write_text("y,more,x,name\n2,u,0,p\n2.01,v,0,q\n,w,0,r\n9,z,9,s\n")
    out = tmp_path / "out"
    status, said, err = sspc("assign", run, tmp_path / "new.csv", "--output", out, "--csv")
    assert (status, err) == (0, "") and "1 (25%) could not be judged" in said
    labels, keys = stored(out, "labels"), stored(run, "clusters", "cluster").key
    assert labels.id.tolist() == list("pqrs") and labels.cluster.tolist() == [1, -1, -1, 0]
    assert labels.status.tolist() == ["clustered", "no_cluster", "missing_values", "clustered"]
    assert labels.clusters.map(list).tolist() == [[1], [], [], [0]]
    assert labels.cluster_key.fillna("").tolist() == [keys[1], "", "", keys[0]]
    assert stored(out, "members").core.tolist() == [False, True]
    counts = json.loads((out / "assign.json").read_text())["counts"]
    assert counts == {"clustered": 2, "no_cluster": 1, "missing_values": 1}
    assert pd.read_csv(out / "clustered.csv").status.tolist() == labels.status.tolist()


def test_one_row_with_an_empty_column_is_judged(sspc, tmp_path, run):
    (tmp_path / "new.csv").write_text("x,y\n9,\n")
    assert sspc("assign", run, tmp_path / "new.csv", "--output", tmp_path / "out")[0] == 0
    assert stored(tmp_path / "out", "labels").status.tolist() == ["missing_values"]


def test_mistakes_are_named_and_harm_nothing(sspc, tmp_path, run):
    (tmp_path / "narrow.csv").write_text("name,x\np,1\n")
    old, out = tmp_path / "old.csv", ("--output", tmp_path / "out")
    for words, cause in [
        ((run, tmp_path / "narrow.csv", *out), "no column 'y'"),
        ((tmp_path, old, *out), "not a finished run"),
        ((run, old, "--output", run, "--overwrite"), "holds a run"),
        ((run, old, "--columns", "x", *out), "--columns"),
    ]:
        status, _, err = sspc("assign", *words)
        assert status == 2 and cause in err
    (run / "model" / "model.json").unlink()
    status, _, err = sspc("assign", run, old, *out)
    assert status == 2 and "missing or damaged" in err
    assert (run / "run.json").exists() and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("search", "where"),
    [
        ("concise", "here"),
        ("concise", "spark"),
        pytest.param("exhaustive", "here in pieces", marks=pytest.mark.slow),
        ("concise", "spark in pieces"),
        ("exhaustive", "spark in pieces"),
    ],
)
def test_the_training_rows_get_the_runs_memberships(sspc, tmp_path, monkeypatch, search, where):
    frame = pd.DataFrame(planted(700, 6, seed=11, clusters=3).values, columns=list("abcdef"))
    frame.iloc[::37, 1] = np.nan
    frame["name"] = [f"r{at}" for at in range(len(frame))]
    frame.to_parquet(tmp_path / "t.parquet")
    run, out, again = tmp_path / "run", tmp_path / "out", tmp_path / "again"
    flags = ["--search", search, *(["--eps", 3, "--tau", 25] if search == "exhaustive" else [])]
    assert sspc("cluster", tmp_path / "t.parquet", "--id", "name", "--output", run, *flags)[0] == 0
    again.mkdir()
    frame.iloc[::-1, ::-1].to_parquet(again / "t.parquet")
    if "spark" in where:
        monkeypatch.setattr(storage, "LOCAL_VALUES", 0)
    if "pieces" in where:
        cores = pd.read_parquet(run / "model" / "cores")
        entries = int(cores.clusters.map(len).sum() + cores["values"].map(len).sum())
        monkeypatch.setattr(stored_cores, "PIECE_ENTRIES", entries // 3 + 1)
    status, _, err = sspc(
        "assign", run, again if "spark" in where else again / "t.parquet", "--output", out
    )
    assert (status, err) == (0, "")
    assert_same_memberships(run, out)


def test_a_run_without_clusters_leaves_every_row_out(sspc, tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n0,0\n5,7\n20,\n")
    assert sspc("cluster", tmp_path / "t.csv", "--output", tmp_path / "run", *PLAIN)[0] == 0
    assert (
        sspc("assign", tmp_path / "run", tmp_path / "t.csv", "--output", tmp_path / "out")[0] == 0
    )
    assert stored(tmp_path / "out", "labels").status.tolist() == ["no_cluster"] * 3


def test_a_pivoted_run_takes_new_baskets(sspc, tmp_path):
    baskets = {f"c{n}": ["tea", "milk"] if n % 3 else ["beer", "nuts"] for n in range(30)}

    def write(name, baskets):
        lines = [f"{who},{item}\n" for who, items in baskets.items() for item in items]
        (tmp_path / name).write_text("customer,product\n" + "".join(lines))
        return tmp_path / name

    run, flags = tmp_path / "run", ["--search", "exhaustive", "--eps", 1, "--tau", 3]
    old = write("old.csv", baskets)
    assert sspc("cluster", old, "--pivot", "customer,product", "--output", run, *flags)[0] == 0
    assert sspc("assign", run, old, "--output", tmp_path / "same")[0] == 0
    assert_same_memberships(run, tmp_path / "same")
    new = write("new.csv", {"m": ["nuts", "soap", "beer"], "n": ["beer", "tea"]})
    assert sspc("assign", run, new, "--output", tmp_path / "out")[0] == 0
    beer = stored(run, "labels").set_index("id").cluster["c0"]
    assert stored(tmp_path / "out", "labels").cluster.tolist() == [beer, -1] != [-1, -1]


def test_a_sparse_run_gives_its_labels_back(sspc, tmp_path):
    rng = np.random.default_rng(0)
    values = np.vstack([rng.normal(size=(60, 2)) @ rng.normal(size=(2, 6)) for _ in range(2)])
    values[0], values[1, 3] = 0, np.nan
    pd.DataFrame(values, columns=list("abcdef")).to_parquet(table := tmp_path / "t.parquet")
    run, out = tmp_path / "run", tmp_path / "out"
    assert sspc("sparse", table, "--clusters", 2, "--output", run)[0] == 0
    assert sspc("assign", run, table, "--output", out)[0] == 0
    assert_same_memberships(run, out)
    assert stored(out, "labels").status[:3].tolist() == [
        "no_cluster",
        "missing_values",
        "clustered",
    ]
