import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_digits
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.sparse_reference import accuracy, union_of_subspaces, unit
from sspc_spark import SparseSubspaceClustering
from sspc_spark.compute.threads import thread_limit
from sspc_spark.errors import UserError


def labels_of(rows, clusters=None, **options):
    return SparseSubspaceClustering(clusters=clusters, **options).fit(rows).labels_


@parametrize_with_checks([SparseSubspaceClustering()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("seed", [11, 12])
@pytest.mark.parametrize(("noise", "least"), [(0, 0.995), (0.05, 0.95)])
def test_five_subspaces_of_six_dimensions_in_nine(seed, noise, least):
    rows, truth = union_of_subspaces(300, noise=noise, seed=seed)
    assert accuracy(truth, labels_of(rows, 5)) >= least


def test_a_chance_axis_does_not_discredit_the_repair():
    rows, truth = union_of_subspaces(300, noise=0.1, seed=104)
    assert accuracy(truth, labels_of(rows, 5)) >= 0.85


def test_unused_columns_do_not_make_curved_clusters_pass_for_subspaces(shared):
    table = pd.read_csv(shared / "data" / "paper" / "wdbc.csv")
    rows = table.drop(columns="label").to_numpy()
    padded = np.hstack([rows, np.zeros_like(rows)])
    assert np.array_equal(labels_of(padded, 2), labels_of(rows, 2))


def test_digits_and_blurred_copies_of_them():
    rows, truth = load_digits(return_X_y=True)
    model = SparseSubspaceClustering(clusters=10).fit(rows)
    assert accuracy(truth, model.labels_) >= 0.85
    assert model.model_.rule == "neighbours"
    blurred = rows + np.random.default_rng(0).normal(size=rows.shape)
    assert np.mean(model.predict(blurred) == model.labels_) > 0.99


@pytest.mark.parametrize(
    "shape",
    [
        (100, (2, 2, 2), 3, 0),  # rings that cross
        (200, (3, 3, 3, 3), 4, 0.002),  # hyperplanes, which the graph alone gets wrong
        ([60, 120, 240, 480], (1, 2, 4, 7), 12, 0.02),
        (60, (1, 1, 2, 3), 6, 0),  # exact lines, each of them a single direction
        (50, (5, 5, 5), 150, 0.02),
        (30, (2,) * 22, 30, 0),  # nearly as many as the first cut has parts
        (300, (4,), 9, 0.02),
    ],
)
def test_other_shapes_with_the_number_given_and_estimated(shape):
    rows, truth = union_of_subspaces(*shape, seed=5)
    assert accuracy(truth, labels_of(rows, len(shape[1]))) >= 0.98
    estimated = SparseSubspaceClustering().fit(rows)
    assert estimated.n_clusters_ == len(shape[1])
    assert accuracy(truth, estimated.labels_) >= 0.98


@pytest.mark.parametrize("solver", ["omp", "bp"])
def test_other_solvers_and_the_orientation_of_coefficients(solver):
    rows, truth = union_of_subspaces(200, seed=3)
    model = SparseSubspaceClustering(clusters=5, solver=solver).fit(rows * 7)
    assert accuracy(truth, model.labels_) >= 0.995
    np.testing.assert_allclose(model.coefficients_ @ unit(rows), unit(rows), atol=1e-6)


def test_lengths_signs_and_threads_do_not_matter():
    rows, _ = union_of_subspaces([60, 70, 80], (3, 3, 3), 6, 0.02)
    factors = np.random.default_rng(0).choice([-1e300, -1, 1e-300, 3], size=(len(rows), 1))
    with thread_limit(1):
        expected = labels_of(rows, 3)
    with thread_limit(5):
        assert np.array_equal(labels_of(rows * factors, 3), expected)
    assert np.all(np.diff(np.bincount(expected)) < 0)


def test_zero_and_incomplete_rows_stay_out_and_change_nothing():
    rows, _ = union_of_subspaces(50, (3, 3), 6)
    bad = np.vstack([np.zeros(6), np.full(6, np.nan), [1, 2, np.inf, 3, 4, 5]])
    model = SparseSubspaceClustering(clusters=2).fit(np.vstack([bad, rows]))
    assert model.labels_.tolist() == [-1, -1, -1, *labels_of(rows, 2)]
    assert model.coefficients_[:3].nnz == model.coefficients_[:, :3].nnz == 0


@pytest.mark.parametrize("jitter", [0, 1e-5])
@pytest.mark.parametrize("solver", ["omp", "elastic-net"])
def test_equal_and_nearly_equal_rows_join_their_subspace(solver, jitter):
    rows, truth = union_of_subspaces(60, (3, 3, 3), 7)
    rows = np.vstack([rows, -2 * rows, rows])
    rows += jitter * np.random.default_rng(0).normal(size=rows.shape)
    assert accuracy(np.tile(truth, 3), labels_of(rows, 3, solver=solver)) == 1


def test_a_copy_is_represented_by_the_first_and_takes_no_cluster_of_its_own():
    rows, truth = union_of_subspaces(60, (3, 3, 3), 7)
    model = SparseSubspaceClustering(clusters=3).fit(np.vstack([rows, [-rows[4]] * 500]))
    assert accuracy(np.append(truth, [truth[4]] * 500), model.labels_) == 1
    assert model.coefficients_[[200]].toarray()[0].tolist() == [0] * 4 + [-1] + [0] * 675


def test_a_few_directions_repeated_are_the_clusters():
    rows = np.repeat([[1.0, 2, 0], [0, 1, 1], [5, 0, 1]], [5, 20, 10], axis=0)
    assert labels_of(rows).tolist() == [2] * 5 + [0] * 20 + [1] * 10
    assert labels_of(np.ones((9, 4))).tolist() == [0] * 9


def test_more_pieces_than_clusters_keeps_each_piece_whole():
    rows = np.kron(np.eye(6), np.random.default_rng(0).normal(size=(20, 3)))
    labels = labels_of(rows, 2).reshape(6, 20)
    assert np.all(labels == labels[:, :1]) and set(labels.ravel()) == {0, 1}
    with pytest.warns(UserWarning, match="6 unconnected pieces"):
        assert set(labels_of(np.eye(6), 2)) == {0, 1}


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (np.eye(3), {"clusters": 4}, "--clusters 4 is more than the 3 rows allow"),
        (np.ones((50, 3)), {"clusters": 2}, "1 different direction"),
        (np.zeros((5, 3)), {}, "all zeros or has a missing value"),
        (np.eye(3), {"clusters": 0}, "--clusters cannot be 0"),
        (np.eye(3), {"nonzeros": 501}, "the limit is 500"),
        (np.eye(3), {"solver": "lars"}, "choose from omp, bp, elastic-net"),
    ],
)
def test_refusals(rows, options, message):
    with pytest.raises(UserError, match=message):
        labels_of(rows, **options)


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:The graph falls")
@settings(max_examples=150)
@given(
    count=st.integers(1, 45),
    width=st.integers(1, 6),
    clusters=st.sampled_from([None, 1, 2, 3, 7]),
    solver=st.sampled_from(["omp", "bp", "elastic-net"]),
    filled=st.sampled_from([0.2, 0.5, 1]),
    seed=st.integers(0, 1000),
)
def test_any_small_table_gets_its_clusters_or_a_refusal(
    count, width, clusters, solver, filled, seed
):
    random = np.random.default_rng(seed)
    rows = random.integers(-2, 3, (count, width)) * (random.random((count, width)) < filled)
    usable = rows.any(axis=1)
    closeness = np.abs(unit(rows[usable]) @ unit(rows[usable]).T)
    directions = int((~np.tril(closeness > 1 - 1e-9, -1).any(axis=1)).sum())
    model = SparseSubspaceClustering(clusters=clusters, solver=solver)
    if directions < (clusters or 1):
        with pytest.raises(UserError):
            model.fit(rows)
        return
    labels = model.fit(rows).labels_
    assert np.array_equal(labels >= 0, usable)
    assert set(labels[usable]) == set(range(clusters or model.n_clusters_))


def test_rows_past_the_limit_are_assigned():
    rows, truth = union_of_subspaces(1000, noise=0.01)
    frame = pd.DataFrame(rows, columns=list("abcdefghi"))
    model = SparseSubspaceClustering(clusters=5, fit_rows=800).fit(frame)
    assert accuracy(truth, model.labels_) > 0.995
    assert np.array_equal(np.unique(model.coefficients_.tocoo().row), model.fitted_rows_)
    assert len(model.fitted_rows_) == 800
    assert np.array_equal(model.predict(frame[::-1]), model.labels_[::-1])


def test_nothing_is_rows_by_rows():
    rows, _ = union_of_subspaces(3000)
    labels_of(rows[:200], 5)
    tracemalloc.start()
    labels_of(rows, 5)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(rows) ** 2 / 2
