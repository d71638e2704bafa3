import json

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from sklearn.datasets import load_digits

from benchmarks.sparse_reference import accuracy, union_of_subspaces
from sspc_spark import SparseSubspaceClustering
from sspc_spark.engine.storage import folder_at
from sspc_spark.runs.model import Model


def frame_of(rows, **more):
    return pd.DataFrame(rows).add_prefix("x").assign(**more)


def stored(run, name):
    return pq.read_table(run / name).to_pandas()


def dense(coefficients, count):
    matrix = np.zeros((count, count))
    matrix[coefficients["id"], coefficients["neighbour"]] = coefficients["weight"]
    return matrix


def test_the_worked_example_from_points_to_measures(sspc, shared, tmp_path):
    example = json.loads((shared / "cases" / "sparse-example.json").read_text())
    data, run, labelled = tmp_path / "points.csv", tmp_path / "run", ["--label", "label"]
    frame_of(example["points"], label=example["labels"]).to_csv(data, index=False)
    status, _, err = sspc(
        "sparse", data, "--output", run, "--clusters", 2, "--solver=bp", *labelled
    )
    assert status == 0, err
    found = dense(stored(run, "coefficients"), 10)
    np.testing.assert_allclose(found.T, example["coefficients"], atol=2e-4)
    scores = json.loads(sspc("score", run, "--data", data, *labelled)[1])
    for measure in ("preserving", "representation_error"):
        assert scores[measure] == pytest.approx(example["expected"][measure], abs=2e-4)


def test_a_run_equals_the_estimator_and_says_what_it_left_out(sspc, tmp_path):
    rows, _ = union_of_subspaces(80, (2, 3, 3), 6, 0.01)
    rows[3], rows[5, 2] = 0, np.nan
    data, run = tmp_path / "rows.parquet", tmp_path / "run"
    frame_of(rows, name=[f"r{row:03}" for row in range(240)]).to_parquet(data)
    status, out, err = sspc("sparse", data, "--output", run, "--id", "name")
    assert status == 0, err
    said = " ".join(out.split())
    assert (
        "3, is an estimate" in said and "Unclustered: 1 with a missing value, 1 all zeros" in said
    )

    assert "subspaces of 2 to 3 dimensions" in said

    model = SparseSubspaceClustering().fit(rows)
    assert np.array_equal(stored(run, "labels").sort_values("id")["cluster"], model.labels_)
    coefficients = stored(run, "coefficients")
    for name in ("id", "neighbour"):
        coefficients[name] = coefficients[name].str[1:].astype(int)
    assert np.array_equal(dense(coefficients, 240), model.coefficients_.toarray())
    clusters = stored(run, "clusters")
    assert clusters["size"].tolist() == np.bincount(model.labels_[model.labels_ >= 0]).tolist()
    assert clusters["eps"].isna().all() and all(len(names) == 6 for names in clusters["columns"])
    again = Model.load(folder_at(str(run / "model"), None)).labeller.model
    assert again.rule == "subspaces" and np.array_equal(again.assign(rows), model.labels_)


def test_rows_in_spark_are_fitted_on_a_sample_and_assigned_there(sspc, spark, tmp_path):
    # Digits are curved, so the model is the fitted rows, which have to reach the executors.
    images, truth = load_digits(return_X_y=True)
    rows = images.reshape(-1, 4, 2, 4, 2).sum(axis=(2, 4)).reshape(-1, 16)
    frame = frame_of(rows, row=np.arange(len(rows)))
    spark.createDataFrame(frame).repartition(5).createOrReplaceTempView("sparse_digits")
    run, columns = tmp_path / "run", ",".join(frame.columns[:-1])
    options = ["--clusters", 10, "--fit-rows", 900, "--id", "row", "--columns", columns]
    status, out, err = sspc("sparse", "table:sparse_digits", "--output", run, *options)
    assert status == 0, err
    assert "sample of 900 of the 1,797 rows" in " ".join(out.split())

    model = SparseSubspaceClustering(clusters=10, fit_rows=900).fit(rows)
    assert np.array_equal(stored(run, "labels").sort_values("id")["cluster"], model.labels_)
    assert accuracy(truth, model.labels_) > 0.6
    assert np.array_equal(dense(stored(run, "coefficients"), 1797), model.coefficients_.toarray())
    again = Model.load(folder_at(str(run / "model"), None)).labeller.model
    assert again.rule == "neighbours" and np.array_equal(again.assign(rows), model.labels_)


def test_more_clusters_than_rows_stores_nothing(sspc, tmp_path):
    data = tmp_path / "few.csv"
    data.write_text("a,b\n1.5,2\n3,1.5\n-2,7\n")
    status, _, err = sspc("sparse", data, "--output", tmp_path / "run", "--clusters", 5)
    assert status == 2 and "--clusters 5 is more than the 3 rows" in err
    assert list(tmp_path.iterdir()) == [data]
