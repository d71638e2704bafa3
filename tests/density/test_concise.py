"""What the concise search finds, with no parameters."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, make_circles

from benchmarks import concise_data, generators, wide
from sspc_spark import SubspaceClustering
from sspc_spark.measures.score import score_clusters


def found_in(values, **settings):
    return SubspaceClustering(**settings).fit(values).clusters_


def e4sc(found, table):
    return score_clusters(found, rows=len(table.values), truth=table.truth)["e4sc"]


@pytest.mark.parametrize(
    "kind",
    ["planted", "densities", "extremes", "moons", "rings", "overlapping", "survey", "mixed"],
)
def test_planted_clusters_are_found_with_their_columns(kind):
    table = getattr(generators, kind)(2_000, seed=7)
    found = found_in(table.values)
    assert len(found) == len(table.truth)
    assert e4sc(found, table) > 0.9


@pytest.mark.parametrize(("rows", "seed"), [(600, 0), (600, 1), (2_000, 2), (10_000, 0)])
def test_both_of_two_close_rings_are_found(rows, seed):
    curve, ring = make_circles(rows, noise=0.025, factor=0.5, random_state=seed)
    values = np.random.default_rng(seed).random((rows, 20))
    values[:, [3, 11]] = curve
    found = {(one.columns, *np.bincount(ring[one.rows], minlength=2)) for one in found_in(values)}
    assert found == {((3, 11), rows / 2, 0), ((3, 11), 0, rows / 2)}


@pytest.mark.parametrize("seed", [4, 12, 15])
def test_a_broad_group_is_found_behind_the_fringe_of_a_dense_one(seed):
    values, classes = load_breast_cancer(return_X_y=True)
    drawn = np.random.default_rng(seed).choice(569, 480, replace=False)
    model = SubspaceClustering().fit(values[drawn])
    scores = score_clusters(model.clusters_, rows=480, labels=classes[drawn], primary=model.labels_)
    assert scores["matched_f1"] > 0.75


def test_at_a_given_density_a_broad_group_comes_in_pieces_not_with_all_rows():
    values, classes = load_breast_cancer(return_X_y=True)
    found = found_in(values, eps=5, tau=4)
    assert 2 < len(found) <= 6
    assert score_clusters(found, rows=569, labels=classes)["f1"] > 0.75


def test_clusters_are_found_among_hundreds_of_columns():
    table = generators.planted(1_000, 300, seed=7, clusters=4)
    assert e4sc(found_in(table.values), table) > 0.95


@pytest.mark.parametrize("name", concise_data.SYNTHETIC)
def test_the_public_synthetic_sets_with_their_nested_clusters(shared, name):
    table = concise_data.synthetic(name)
    assert e4sc(found_in(table.values), table) > 0.97


def test_groups_that_touch_are_told_apart():
    values, classes = concise_data.real("wine")
    model = SubspaceClustering().fit(values)
    scores = score_clusters(model.clusters_, rows=178, labels=classes, primary=model.labels_)
    assert scores["matched_f1"] > 0.8


@pytest.mark.parametrize("kind", ["uniform", "normal", "skewed", "discrete"])
@pytest.mark.parametrize(("rows", "columns"), [(100, 5), (1_000, 2), (3_000, 20)])
def test_independent_noise_has_no_cluster(kind, rows, columns):
    assert found_in(generators.noise(kind, rows, 7, columns)) == []


@pytest.mark.parametrize(("columns", "factors"), [(2, 1), (6, 1), (10, 3)])
def test_one_correlated_gaussian_is_not_cut_up(columns, factors):
    assert found_in(generators.correlated(600, 7, columns, factors)) == []


@pytest.mark.parametrize("rows", [1_000, 100_000])
def test_a_thin_bridge_joins_nothing_as_the_table_grows(rows):
    table = generators.bridged(rows, seed=7)
    found = found_in(table.values)
    assert len(found) == 2
    assert e4sc(found, table) > 0.95


def test_two_modes_of_one_column_are_clusters():
    rng = np.random.default_rng(7)
    values = rng.random((1_000, 4))
    values[:, 2] = rng.normal(np.repeat([0, 12], 500))
    found = found_in(values)
    assert [cluster.columns for cluster in found] == [(2,), (2,)]
    assert sorted(round(np.mean(cluster.rows < 500)) for cluster in found) == [0, 1]


def test_not_buying_the_same_things_is_no_cluster():
    table = generators.purchases(3_000, seed=7, items=300)
    found = found_in(table.values)
    assert e4sc(found, table) > 0.95
    assert all(table.values[np.ix_(one.rows, one.columns)].mean() > 0.5 for one in found)


def test_groups_that_buy_most_but_not_all_of_a_list_are_whole_beyond_the_sample():
    table = generators.purchases(60_000, seed=1, items=400, loyalty=0.7)
    assert e4sc(found_in(table.values), table) > 0.95


def test_faint_taste_groups_are_not_cut_into_dozens_of_baskets():
    assert len(found_in(generators.purchases(5_000, seed=1, items=400, loyalty=0.5).values)) <= 8


def test_dropouts_copies_and_idling_are_no_modes():
    table = generators.sensors(3_000, seed=7)
    found = found_in(table.values)
    assert len(found) == len(table.truth)
    assert e4sc(found, table) > 0.9


def test_clusters_stay_whole_when_each_row_is_repeated_hundreds_of_times():
    values, truth = generators.planted(1_500, 8, seed=7, clusters=4)
    drawn = np.random.default_rng(7).integers(1_500, size=600_000)
    repeated = [(columns, np.flatnonzero(np.isin(drawn, rows))) for columns, rows in truth]
    table = generators.Planted(values[drawn], [generators.Group(*one) for one in repeated])
    assert e4sc(found_in(table.values), table) > 0.98


def test_the_peak_of_a_skewed_column_cuts_no_piece_out_of_a_cluster():
    values, _ = wide.make("skewed", 100, seed=41077)
    assert len(found_in(values)) == 6


def test_repeating_rows_is_no_evidence():
    noise = generators.noise("uniform", 300, 7, 8)
    assert found_in(noise[np.random.default_rng(7).integers(300, size=6_000)]) == []


def test_the_order_of_rows_does_not_matter_in_a_small_table():
    values = generators.planted(1_500, seed=7).values
    backwards = [(one.subspace, sorted(1_499 - one.rows)) for one in found_in(values[::-1])]
    assert backwards == [(one.subspace, one.rows.tolist()) for one in found_in(values)]


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_unscaled_columns_may_have_any_unit(unit):
    table = generators.planted(1_500, seed=7)
    assert e4sc(found_in(table.values * unit, scale="none"), table) > 0.95


def test_a_nested_cluster_is_primary_for_its_own_rows():
    rng = np.random.default_rng(7)
    values = rng.uniform(0, 100, (2_000, 10))
    values[:600, :4] = rng.normal(30, 2, (600, 4))
    values[:250, 6:9] = rng.normal(70, 2, (250, 3))
    model = SubspaceClustering().fit(values)
    columns = [cluster.columns for cluster in model.clusters_]
    assert np.mean(model.labels_[:250] == columns.index((0, 1, 2, 3, 6, 7, 8))) > 0.98
    assert np.mean(model.labels_[250:600] == columns.index((0, 1, 2, 3))) > 0.98


def test_a_ragged_tail_is_no_second_mode():
    assert found_in(generators.noise("skewed", 10_000, 201, 8)) == []
