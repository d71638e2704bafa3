import json

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from sspc_spark.cli.main import main
from sspc_spark.engine import storage
from sspc_spark.measures.score import score_clusters

SEARCH = ["--scale", "none", "--eps", "1", "--tau", "2", "--subspace", "x", "--subspace", "x,y"]
TABLE = pd.DataFrame(
    {
        "name": [f"{n:03}" for n in range(12)],
        "x": [0, 0.5, 1, 1.9, 10, 10.1, 10.2, 10.3, 20, 30, 40, 50],
        "y": [0, 0, 0, 0, 5, 5, 5, 9, 1, 2, 3, 4],
        "kind": ["a", "a", "a", "b", "b", "b", "b", "b", "c", "c", None, "a"],
    }
)
# As the search ranks them: by cores × columns.
FOUND = [
    {"columns": ["x", "y"], "rows": [0, 1, 2, 3], "cores": [0, 1, 2]},
    {"columns": ["x", "y"], "rows": [4, 5, 6], "cores": [4, 5, 6]},
    {"columns": ["x"], "rows": [4, 5, 6, 7], "cores": [4, 5, 6, 7]},
    {"columns": ["x"], "rows": [0, 1, 2, 3], "cores": [0, 1, 2]},
]
TRUTH = [{"columns": ["x", "y"], "rows": [0, 1, 2]}, {"columns": ["x"], "rows": [2, 4, 5, 6, 7, 8]}]


def truth_lines(name=lambda row: f"{row:03}"):
    return [json.dumps(one | {"rows": list(map(name, one["rows"]))}) for one in TRUTH]


@pytest.fixture(scope="module")
def made(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scored")
    TABLE.to_csv(folder / "data.csv", index=False)
    (folder / "truth.jsonl").write_text("\n".join(truth_lines()))
    words = ["cluster", folder / "data.csv", "--id", "name", *SEARCH, "--output", folder / "run"]
    assert main(list(map(str, words))) == 0
    return folder


@pytest.fixture
def score(sspc, made, monkeypatch):
    monkeypatch.chdir(made)

    def run(*words, run="run"):
        status, out, err = sspc("score", run, *words)
        assert status == 0, err
        return json.loads(out)

    return run


@pytest.fixture
def refusal(sspc, made, monkeypatch):
    monkeypatch.chdir(made)

    def run(*words):
        status, out, err = sspc("score", "run", *words)
        assert (status, out, len(err.splitlines())) == (2, "", 1), err
        return err

    return run


@pytest.mark.parametrize(("in_spark", "cores_only"), [(False, False), (False, True), (True, True)])
def test_equals_the_function_on_arrays(score, monkeypatch, in_spark, cores_only):
    if in_spark:
        monkeypatch.setattr(storage, "LOCAL_VALUES", 0)
    words = ["--data", "data.csv", "--label", "kind", "--truth", "truth.jsonl"]
    got = score(*words, *["--cores-only"] * cores_only)
    expected = score_clusters(FOUND, rows=12, labels=TABLE.kind, truth=TRUTH, cores_only=cores_only)
    assert got.pop("seconds") > 0
    assert got == pytest.approx(expected | {"preserving": None, "representation_error": None})


def test_output_has_the_scores_and_each_classs_best_cluster(score, tmp_path):
    words = ["--data", "data.csv", "--label", "kind", "--truth", "truth.jsonl"]
    printed = score(*words, "--output", tmp_path / "scores")
    assert json.loads((tmp_path / "scores/scores.json").read_text()) == printed
    assert pq.read_table(tmp_path / "scores/classes").to_pydict() == {
        "class": ["a", "b", "c"],
        "size": [4, 5, 2],
        "cluster": [0, 2, -1],
        "precision": [0.75, 1, None],
        "recall": [0.75, 0.8, 0],
        "f1": [0.75, 8 / 9, 0],
    }
    true_clusters = pq.read_table(tmp_path / "scores/true_clusters").to_pydict()
    assert (true_clusters["cluster"], true_clusters["recall"]) == ([0, 2], [1, 4 / 6])


def test_the_same_rows_in_another_order_and_format_are_accepted(score, tmp_path):
    TABLE[::-1].to_parquet(tmp_path / "data.parquet", index=False)
    got = score("--data", tmp_path / "data.parquet", "--label", "kind")
    assert got == score("--data", "data.csv", "--label", "kind")


def test_a_feature_can_serve_as_the_label_with_a_warning(sspc, made):
    status, out, err = sspc("score", made / "run", "--data", made / "data.csv", "--label", "y")
    assert status == 0 and "was a feature" in err
    assert json.loads(out)["ari"] == score_clusters(FOUND, rows=12, labels=TABLE.y)["ari"]


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (TABLE[:-1], "it has 11 rows, and the run had 12"),
        (TABLE.assign(x=TABLE.x.replace(50, 51)), "values differ"),
        (TABLE.assign(name=TABLE.name[::-1].to_numpy()), "ids or"),
        (TABLE.drop(columns="y"), "'y'"),
        (TABLE.drop(columns="kind"), "'kind'"),
    ],
)
def test_other_data_is_refused(refusal, tmp_path, other, cause):
    other.to_csv(tmp_path / "other.csv", index=False)
    assert cause in refusal("--data", tmp_path / "other.csv", "--label", "kind")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"columns": ["x"], "rows": ["000", "012", "013"]}', "id '012' and 1 more"),
        ('{"columns": ["x"], "rows": [0]}', "id '0'"),
        ('\n{"columns": ["z"], "rows": ["000"]}', "line 2 of"),
        ('{"columns": [0], "rows": ["000"]}', "unknown column 0"),
        ('{"columns": ["x"], "rows": [null]}', "null"),
        ('{"columns": ["x"], "rows": [["000"]]}', "not ids"),
        ('{"columns": ["x"], "rows": []}', 'no "rows"'),
        ("[1]", 'no "columns"'),
        ("x,y", "not JSON"),
        (" \n", "empty"),
    ],
)
def test_a_bad_truth_file_is_refused(refusal, tmp_path, text, cause):
    (tmp_path / "truth.jsonl").write_text(text)
    assert cause in refusal("--truth", tmp_path / "truth.jsonl")


def test_a_truth_file_as_windows_saves_it(score, tmp_path):
    (tmp_path / "t.jsonl").write_bytes("\r\n\r\n".join(truth_lines()).encode("utf-8-sig"))
    assert score("--truth", tmp_path / "t.jsonl") == score("--truth", "truth.jsonl")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "--data INPUT --label COL, or --truth FILE"),
        (["--data", "data.csv"], "needs --label"),
        (["--truth", "absent.jsonl"], "no truth file"),
        (["--truth", "truth.jsonl", "--output", "run", "--overwrite"], "would replace the run"),
    ],
)
def test_bad_options_are_refused(refusal, words, cause):
    assert cause in refusal(*words)


@pytest.mark.parametrize("in_spark", [False, True])
def test_ids_of_a_device_and_a_time(sspc, score, tmp_path, monkeypatch, in_spark):
    times = pd.date_range("2024-03-01", periods=12, freq="h")
    TABLE.assign(name="pump", time=times).to_parquet(data := tmp_path / "log.parquet")
    (tmp_path / "t.jsonl").write_text("\n".join(truth_lines(lambda r: ["pump", str(times[r])])))
    words = ["--id", "name,time", "--label", "kind", *SEARCH, "--output", tmp_path / "run"]
    status, summary, _ = sspc("cluster", data, *words)
    if in_spark:
        monkeypatch.setattr(storage, "LOCAL_VALUES", 0)
    got = score("--data", data, "--truth", tmp_path / "t.jsonl", run=tmp_path / "run")
    expected = score_clusters(FOUND, rows=12, labels=TABLE.kind, truth=TRUTH)
    assert {name: got[name] for name in expected} == pytest.approx(expected)
    assert status == 0 and f"matched_f1 {expected['matched_f1']:.3f}" in summary


def test_an_empty_result(sspc, score, tmp_path):
    words = ["--id", "name", "--eps", "0.001", "--tau", "9", "--subspace", "x"]
    assert sspc("cluster", "data.csv", *words, "--output", tmp_path / "run")[0] == 0
    words = ["--data", "data.csv", "--label", "kind", "--truth", "truth.jsonl"]
    got = score(*words, "--output", tmp_path / "scores", run=tmp_path / "run")
    assert [got[name] for name in ("f1", "e4sc", "accuracy", "coverage")] == [0] * 4
    assert got["one_minus_entropy"] is None


def test_the_published_sparse_example_from_points_to_measures(sspc, score, shared, tmp_path):
    case = json.loads((shared / "cases/sparse-example.json").read_text())
    points = pd.DataFrame(case["points"], columns=list("xyz")).assign(label=case["labels"])
    points.to_csv(data := tmp_path / "points.csv", index=False)
    words = ["--label", "label", "--solver", "bp", "--clusters", 2, "--output", tmp_path / "run"]
    assert sspc("sparse", data, *words)[0] == 0
    got = score("--data", data, "--output", tmp_path / "scores", run=tmp_path / "run")
    by_row = pq.read_table(tmp_path / "scores/rows").sort_by("id")
    got |= {"preserving_by_row": by_row["preserving"], "error_by_row": by_row["error"]}
    for name, value in case["expected"].items():
        np.testing.assert_allclose(np.asarray(got[name], float), value, atol=5e-4)
    assert 0.5 <= got["accuracy"] <= 1
