"""Stored memberships reduce to the same scores here and across Spark."""

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

from sspc_spark.engine import cogroup
from sspc_spark.engine.rows import LocalRows, SparkRows
from sspc_spark.errors import UserError
from sspc_spark.measures.coefficients import score_coefficients
from sspc_spark.measures.labels import class_names
from sspc_spark.pipelines import tally
from sspc_spark.pipelines.representation import representation_measures, scored_rows
from sspc_spark.pipelines.score import label_scores
from tests.measures import by_definition

ROWS = 60
IDS = {
    "numbers": pa.array(np.arange(ROWS) * 10**15),
    "text": pa.array([f"{n:03}" for n in range(ROWS)]),
    "parts": pa.array([{"device": "ab"[n % 2], "time": n // 2} for n in range(ROWS)]),
}


@pytest.fixture(params=["here", "spark"])
def place(request, monkeypatch):
    if request.param == "here":
        return LocalRows
    monkeypatch.setattr(cogroup, "_ROWS_A_TASK", 100)
    spark = request.getfixturevalue("spark")
    return lambda table: SparkRows(spark.createDataFrame(table))


def members_of(ids, clusters, primary):
    cluster, row = np.array([(n, r) for n, rows in enumerate(clusters) for r in rows]).T
    return pa.table({"id": ids.take(row), "cluster": cluster, "primary": primary[row] == cluster})


@pytest.mark.parametrize("kind", IDS)
def test_label_scores_equal_their_definitions(place, kind):
    random = np.random.default_rng(len(kind))
    values = [10, 9, -1, None] if kind == "numbers" else ["b", "a", "é", None]
    labels = [values[n] for n in random.integers(0, 4, ROWS)]
    labels[0] = values[0] * 2  # a class that only one task meets
    clusters = [set(random.choice(ROWS, size).tolist()) for size in (30, 20, 20, 9, 2, 1)]
    primary = np.array(
        [random.choice([n for n, c in enumerate(clusters) if r in c] or [-1]) for r in range(ROWS)]
    )
    labelled = LocalRows(pa.table({"id": IDS[kind], "label": labels}))
    got = label_scores(place(members_of(IDS[kind], clusters, primary)), labelled)
    assert got == pytest.approx(by_definition.label_measures(clusters, primary, labels))


@pytest.mark.parametrize("ansi", ["true", "false"])
def test_pair_counts_do_not_overflow_in_spark_and_nothing_stays_cached(spark, ansi):
    cached = spark.sparkContext._jsc.getPersistentRDDs().size()
    spark.conf.set("spark.sql.ansi.enabled", ansi)
    try:
        rows = spark.range(200_000)
        members = rows.selectExpr("id", "(id div 2) % 2 as cluster", "true as primary")
        labelled = rows.selectExpr("id", "id % 2 as label")
        assert label_scores(SparkRows(members), SparkRows(labelled))["ari"] == -1 / 199_998
    finally:
        spark.conf.unset("spark.sql.ansi.enabled")
    assert spark.sparkContext._jsc.getPersistentRDDs().size() <= cached


def test_labels_that_are_no_classes_are_refused(monkeypatch):
    monkeypatch.setattr(tally, "MAX_CLASSES", ROWS - 1)
    members = LocalRows(members_of(IDS["text"], [{0}], np.zeros(ROWS)))
    for labels, cause in (IDS["text"], "different values"), ([""] * ROWS, "empty in every row"):
        with pytest.raises(UserError, match=cause):
            label_scores(members, LocalRows(pa.table({"id": IDS["text"], "label": labels})))


def test_stored_coefficients_score_as_their_matrix_does(place):
    random, ids = np.random.default_rng(0), IDS["text"]
    weights = random.normal(size=(ROWS, ROWS)) * (random.random((ROWS, ROWS)) < 0.04)
    weights[40:] = 0  # as for the rows outside a fitted sample
    labels = pa.array([["a", "a", "b", None][n] for n in random.integers(0, 4, ROWS)])
    entries = sparse.coo_array(weights)
    stored = {"id": ids.take(entries.row), "neighbour": ids.take(entries.col)}
    scored = scored_rows(
        place(pa.table(stored | {"weight": entries.data})),
        place(pa.table({"id": ids, "label": labels})),
        class_names(labels),
    )
    expected = score_coefficients(weights, labels, represented="rows")
    with scored.kept():
        measures, by_row = representation_measures(scored), scored.collect().sort_by("id")
    judged = np.flatnonzero(~np.isnan(expected.error_by_row))
    assert list(measures.values()) == pytest.approx(expected[:2])
    assert by_row["id"].to_pylist() == ids.take(judged).to_pylist()
    assert by_row["preserving"].to_pylist() == expected.preserving_by_row[judged].tolist()
    assert by_row["error"].to_pylist() == pytest.approx(expected.error_by_row[judged])
