import doctest
import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from sspc_spark.errors import UserError
from sspc_spark.measures import counts, matching, score
from sspc_spark.measures.cells import cell_measures
from sspc_spark.measures.classes import class_measures, classes_given, row_overlaps
from sspc_spark.measures.names import DENSITY_MEASURES
from sspc_spark.measures.pairs import best_clusters
from sspc_spark.measures.score import score_clusters
from tests.measures import by_definition

ROWS = 14
NOTHING = dict.fromkeys(DENSITY_MEASURES)


@st.composite
def clusters(draw):
    rows = draw(st.lists(st.integers(0, ROWS - 1), min_size=1, max_size=ROWS))
    columns = draw(st.lists(st.sampled_from("abcde"), min_size=1, max_size=4))
    return {"columns": columns, "rows": rows, "cores": rows[: draw(st.integers(1, len(rows)))]}


def labels_from(*values):
    return st.lists(st.sampled_from([*values, None]), min_size=ROWS, max_size=ROWS)


def class_counts(table):
    table = sparse.csr_array(np.array(table, np.int64))
    return counts.ClassCounts(table.sum(axis=0), table, table, int(table.sum()))


def test_agrees_with_the_opensubspace_framework(shared):
    for case in json.loads((shared / "cases/measures.json").read_text())["cases"]:
        labels = case["labels"]
        got = score_clusters(case["found"], rows=len(labels), labels=labels, truth=case["truth"])
        assert {name: got[name] for name in case["expected"]} == pytest.approx(case["expected"])


@given(
    st.lists(clusters(), max_size=6), labels_from(-1, 2, 10) | labels_from("b", "a"), st.booleans()
)
def test_label_measures_equal_their_definitions(found, labels, cores_only):
    def first(row):
        holders = [n for part in ("cores", "rows") for n, c in enumerate(found) if row in c[part]]
        is_core = any(row in cluster["cores"] for cluster in found)
        return holders[0] if holders and (is_core or not cores_only) else -1

    members = [set(cluster["cores" if cores_only else "rows"]) for cluster in found]
    expected = by_definition.label_measures(members, list(map(first, range(ROWS))), labels)
    got = score_clusters(found, rows=ROWS, labels=labels, cores_only=cores_only)
    assert got == pytest.approx(NOTHING | expected, abs=1e-12)


@given(st.lists(clusters(), max_size=6), st.lists(clusters(), min_size=1, max_size=4))
def test_truth_measures_equal_their_definitions(found, truth):
    covered = len({row for cluster in found for row in cluster["rows"]})
    expected = by_definition.truth_measures(found, truth) | {"coverage": covered / ROWS}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counts, "_DENSE_CELLS", 2 * ROWS)
        assert score_clusters(found, rows=ROWS, truth=truth) == pytest.approx(NOTHING | expected)


@given(st.integers(0, 10**6), st.booleans())
def test_matching_equals_the_dense_solver(seed, settling_first):
    random = np.random.default_rng(seed)
    shape = random.integers(1, 15, 2)
    table = random.integers(1, 4, shape) * (random.random(shape) < random.random() ** 2)
    table = table / random.choice([1, 3, 7], shape)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matching, "_SOLVED_DIRECTLY", 0 if settling_first else 10**7)
        got = matching.heaviest_matching(sparse.csr_array(table))
    assert got == pytest.approx(table[linear_sum_assignment(table, maximize=True)].sum())


def test_given_primary_clusters_count_and_only_as_cores_with_cores_only():
    found = [
        SimpleNamespace(columns=(0,), rows=[0, 1, 2], cores=[0, 1, 2]),
        SimpleNamespace(columns=(1,), rows=[2, 3], cores=[3]),
    ]
    given = {"rows": 4, "labels": list("aabb"), "primary": [0, 0, 1, 1]}
    assert score_clusters(found, **given)["ari"] == 1
    assert score_clusters(found, **given, cores_only=True)["accuracy"] == 0.75


@pytest.mark.parametrize("rows", [200_000, 4_000_000_000])
def test_pair_counts_do_not_overflow(rows):
    table = class_counts([[rows // 4] * 2] * 2)
    merged = counts.MergedCounts(np.array([rows, 0]), np.array([rows // 2, 0]))
    got = class_measures(table, lambda count: merged)
    assert got["ari"] == -1 / (rows - 2)
    assert (got["accuracy"], got["matched_f1"]) == (0.5, 0.5)


def test_cell_counts_do_not_overflow():
    rows, width = 10**9, 5000
    columns = counts.numbered_columns([range(width)] * 2, [range(width)])
    sizes = np.array([rows, rows])
    shared = sparse.csr_array(sizes[:, None])
    got = cell_measures(
        counts.CellCounts(sizes, sizes[:1], shared, rows * width, rows, rows), columns
    )
    assert got == {"e4sc": 1, "one_minus_rnia": 0.5, "one_minus_ce": 0.5, "coverage": 1}


def test_a_class_is_chosen_exactly_where_floats_tie():
    n = 4 * 10**8  # (n + 1)² / (n + 2) exceeds n² / n by 1 / (n + 2)
    assert classes_given(class_counts([[n, n + 1], [0, 1]])).tolist() == [1, 1]
    assert classes_given(class_counts([[n, 2 * n], [0, 2 * n]])).tolist() == [0, 1]


def test_each_class_gets_its_best_cluster():
    best = best_clusters(
        row_overlaps(sparse.csr_array([[3, 1, 0], [1, 3, 0]]), np.array([4, 6, 5]))
    )
    assert best.cluster.tolist() == [0, 1, -1]
    np.testing.assert_equal(best.precision, [0.75, 0.75, np.nan])
    assert best.recall.tolist() == [0.75, 0.5, 0]


def test_a_hundred_thousand_clusters_and_classes():
    found = [{"columns": [n % 7], "rows": range(3 * n, 3 * n + 3)} for n in range(100_000)]
    labels = (np.arange(300_000) + 1) // 3 % 100_000  # each cluster has two rows of one class
    got = score_clusters(found, rows=300_000, labels=labels, truth=found[::2])
    assert (got["accuracy"], got["matched_f1"], got["f1"]) == pytest.approx((2 / 3,) * 3)
    assert (got["one_minus_ce"], got["e4sc"]) == pytest.approx((0.5, 2 / 3))


@pytest.mark.parametrize(
    "labels",
    [
        np.array([0.0, -0.0, np.nan, 1.5]),
        np.array(["x", "x", "", "y"]),
        pd.Series(["x", "x", np.nan, "y"]),
        pd.Series(["x", "x", None, "y"], dtype="category"),
        [True, True, None, False],
    ],
)
def test_labels_of_any_kind_with_empty_ones_left_out(labels):
    got = score_clusters([{"columns": [0], "rows": [0, 1, 2]}], rows=4, labels=labels)
    assert (got["matched_f1"], got["coverage"], got["ari"]) == (0.5, 2 / 3, 1)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"rows": 1}, "from 0 to 0"),
        ({"labels": [1, 2, 3]}, "3 labels for 2 rows"),
        ({"labels": [1, "a"]}, "all text or all numbers"),
        ({"labels": [1, 2], "primary": [0, 1]}, "primary must"),
        ({"truth": [{"columns": ["x"], "rows": [0]}]}, "both name their columns"),
        ({"truth": [{"columns": [0], "rows": [-1]}]}, "in the true clusters"),
        ({"truth": [{"columns": [0], "rows": [True, False]}]}, "whole numbers"),
    ],
)
def test_mistakes_are_refused_with_their_cause(changes, cause):
    with pytest.raises(UserError, match=cause):
        score_clusters([{"columns": [0], "rows": [0, 1]}], **{"rows": 2} | changes)


def test_the_example_in_the_docstring():
    assert doctest.testmod(score) == (0, 2)
