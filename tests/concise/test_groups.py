"""What the default search finds, over several seeds of each kind of table."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score as ari

from benchmarks import generators
from sspc_spark import SubspaceClustering
from sspc_spark.errors import UserError
from sspc_spark.measures.score import score_clusters
from tests.reference import brute_clusters

SEEDS = range(300, 304)


def labels(table, **options):
    return SubspaceClustering(**options).fit(table).labels_


def around(rng, centres, rows, spread):
    truth = rng.integers(0, len(centres), rows)
    return rng.normal(np.asarray(centres)[truth], spread), truth


def squares(rng):
    truth = rng.integers(0, 2, 600)
    return rng.uniform(-1, 1, (600, 2)) + 9 * truth[:, None], truth


def money(rng):
    logs, truth = around(rng, [[2, 1, 5, 3], [4, 3, 3, 3], [6, 1.5, 2, 5]], 1000, 0.35)
    return np.exp(logs), truth


def answers(rng):
    truth = rng.integers(0, 3, 600)
    said = np.where(rng.random((600, 8)) < 0.9, truth[:, None], rng.integers(0, 3, (600, 8)))
    return pd.DataFrame(np.array(["yes", "no", "maybe"])[said]), truth


PLAIN = {
    "grid": lambda rng: around(rng, 10 * np.argwhere(np.ones((3, 3))), 900, 0.5),
    "piles": lambda rng: around(rng, [[0, 0], [1, 1]], 200, 0),
    "many groups": lambda rng: around(rng, rng.uniform(0, 100, (40, 5)), 1500, 0.5),
    "many columns": lambda rng: around(rng, rng.normal(size=(3, 600)), 60, 1),
    "moons": lambda rng: datasets.make_moons(600, noise=0.06, random_state=rng.integers(99)),
    "squares": squares,
    "money": money,
    "categories": answers,
}


@pytest.mark.parametrize("kind", PLAIN)
def test_plain_groups_are_found(kind):
    tables = (PLAIN[kind](np.random.default_rng(seed)) for seed in SEEDS)
    assert np.mean([ari(truth, labels(table)) for table, truth in tables]) > 0.94


def one_population(rng, rows):
    tied = rng.normal(size=(rows, 8)) @ rng.normal(size=(8, 8)) / 3
    factor = rng.normal(size=(rows, 1))
    yield from (rng.random((rows, 2)), tied, tied[:, :2], np.exp(tied), np.round(2 * tied))
    yield tied / np.sqrt(rng.chisquare(4, (rows, 1)) / 4)
    yield rng.poisson(np.exp(1 + 0.6 * factor), (rows, 8))
    yield np.c_[factor, factor + rng.normal(0, 0.02, (rows, 1))].round(2)
    yield pd.DataFrame(rng.choice(list("abc"), (rows, 6), p=[0.7, 0.2, 0.1]))


def test_one_population_is_not_cut_up():
    tables = [
        table
        for seed, rows in zip(SEEDS, (150, 150, 600, 1500), strict=True)
        for table in one_population(np.random.default_rng(seed), rows)
    ]
    assert sum(labels(table).max() >= 0 for table in tables) <= 1


@pytest.mark.parametrize("seed", range(2))
def test_rounded_values_make_no_rare_group(seed):
    rng = np.random.default_rng(40_000 + seed)
    tied = rng.normal(size=(40_000, 12)) @ rng.normal(size=(12, 12)) / 12**0.5
    assert labels(np.round(2 * tied)).max() == -1


@pytest.mark.parametrize(
    "kind", ["planted", "densities", "overlapping", "extremes", "survey", "mixed", "rings", "wide"]
)
def test_planted_groups_are_found_with_their_columns(kind):
    scores = []
    for seed in SEEDS[:3]:
        values, truth = getattr(generators, kind)(2000, seed=seed)
        found = SubspaceClustering().fit(values).clusters_
        scores.append(score_clusters(found, rows=len(values), truth=truth)["e4sc"])
    assert np.mean(scores) > 0.9


@pytest.mark.parametrize(("name", "free", "told"), [("wine", 0.8, 0.85), ("digits", 0.65, 0.65)])
def test_real_classes_are_found(name, free, told):
    table, classes = getattr(datasets, f"load_{name}")(return_X_y=True)
    assert ari(classes, labels(table)) > free
    assert ari(classes, labels(table, clusters=classes.max() + 1)) > told


def test_noise_columns_and_blanks_cost_little():
    table, classes = datasets.load_breast_cancer(return_X_y=True)
    rng = np.random.default_rng(0)
    noisy = np.c_[rng.lognormal(size=(len(table), 60)), table]
    noisy[rng.random(noisy.shape) < 0.2] = np.nan
    model = SubspaceClustering().fit(noisy)
    assert ari(classes, model.labels_) > 0.65
    assert min(column for cluster in model.clusters_ for column in cluster.columns) >= 60


def test_a_blank_in_a_copied_column_loses_no_group():
    values, truth = generators.sensors(2000, seed=1)
    values[values == -9999] = np.nan
    values[::20, 90:100] = np.nan
    found = SubspaceClustering().fit(values).clusters_
    assert score_clusters(found, rows=len(values), truth=truth)["e4sc"] > 0.9


@pytest.mark.parametrize("kind", ["moons", "money", "categories"])
def test_the_order_of_rows_and_columns_changes_nothing(kind):
    rng = np.random.default_rng(5)
    table = pd.DataFrame(PLAIN[kind](rng)[0]).add_prefix("c")
    table = table.mask(rng.random(table.shape) < 0.03)
    shuffled = table.sample(frac=1, random_state=1).iloc[:, ::-1]
    one, other = (SubspaceClustering().fit(rows) for rows in (table, shuffled))
    assert one.labels_.max() > 0
    assert one.labels_[shuffled.index].tolist() == other.labels_.tolist()
    assert one.score_samples(table).tolist() == other.score_samples(table).tolist()


@pytest.mark.parametrize("count", [1, 2, 7])
def test_a_count_is_obeyed_even_in_a_continuum(count):
    values = np.random.default_rng(0).normal(size=(400, 5))
    values[0] = np.nan
    found = labels(values, clusters=count)
    assert found[0] == -1
    assert sorted(set(found[1:])) == list(range(count))


def test_more_clusters_than_rows_are_refused():
    with pytest.raises(UserError, match="2 different rows"):
        labels(np.repeat([[0.0, 1], [1, 0]], 20, axis=0), clusters=3)


def test_a_least_size_drops_small_groups_and_says_so():
    rng = np.random.default_rng(0)
    values = rng.normal(np.repeat([[0, 0], [20, 0], [0, 20]], [300, 300, 30], axis=0))
    model = SubspaceClustering(min_size=100).fit(values)
    assert len(model.clusters_) == 2 and (model.labels_[600:] == -1).all()
    assert "left out: 1 of 3" in model.model_.labeller.mixture.notes[0]


@pytest.mark.parametrize("rows", [1, 2, 9, 30])
@pytest.mark.parametrize("value", [3, np.nan, 1e308, 1e-305])
def test_degenerate_tables_have_finite_scores(rows, value):
    values = np.full((rows, 4), value) * np.resize([1, -1], (rows, 1))
    assert np.isfinite(SubspaceClustering().fit(values).score_samples(values)).all()


@pytest.mark.parametrize("others", ["uniform", "blobs"])
def test_a_group_that_the_sample_misses_is_found_in_all_rows(others):
    rng, rows = np.random.default_rng(0), 400_000
    values = rng.uniform(0, 100, (rows, 6))
    if others == "blobs":
        values = around(rng, [[20] * 6, [70] * 6], rows, 4)[0]
    values[:200, :4] = rng.normal([30, 60, 45, 80], 0.5, (200, 4))  # three of them are sampled
    model = SubspaceClustering().fit(values)
    rare = model.labels_ == len(model.clusters_) - 1
    assert len(model.clusters_) == {"uniform": 1, "blobs": 3}[others]
    assert rare[:200].sum() >= 190 and rare[200:].sum() <= 10
    assert model.clusters_[-1].columns == (0, 1, 2, 3)


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev"])
@pytest.mark.parametrize("kind", ["planted", "densities", "rings"])
def test_every_planted_cluster_has_the_cores_of_a_dbscan_cluster(kind, metric):
    values = getattr(generators, kind)(1200, seed=SEEDS[0])[0]
    model = SubspaceClustering(metric=metric).fit(values)
    assert len(model.clusters_) > 1
    for cluster in model.clusters_:
        points = model.scaling_.apply(values)[:, list(cluster.columns)]
        exact = brute_clusters(points, cluster.eps, cluster.tau, metric)
        (rows,) = (rows for rows, cores in exact if np.array_equal(cores, cluster.cores))
        assert np.isin(cluster.rows, rows).mean() >= 0.5
        assert np.isin(cluster.cores, cluster.rows).all()


def test_a_given_density_keeps_only_the_groups_that_have_it():
    rng = np.random.default_rng(0)
    values = np.r_[rng.normal(0, 0.3, (300, 2)), rng.normal(40, 5, (300, 2))]
    assert len(SubspaceClustering().fit(values).clusters_) == 2
    (kept,) = SubspaceClustering(eps=0.3, tau=10, scale="none").fit(values).clusters_
    assert (kept.eps, kept.tau, kept.rows.max()) == (0.3, 10, 299)


def test_the_turbofans_regimes_are_each_whole(shared):
    table = pd.read_csv(shared / "data/sensors/turbofan.csv.gz").drop(columns=["engine", "cycle"])
    for seed in range(4):
        assert ari(table["altitude"].round(), labels(table, seed=seed)) == 1


@pytest.mark.parametrize(("columns", "share"), [(2, 0.05), (2, 0.5), (3, 0.05), (3, 0.85)])
def test_a_lone_group_in_few_columns_is_told_from_the_noise(columns, share):
    rng = np.random.default_rng(0)
    values, size = rng.uniform(0, 100, (2000, 12)), int(2000 * share)
    values[:size, :columns] = rng.normal(40, 1.5, (size, columns))
    (cluster,) = SubspaceClustering().fit(values).clusters_
    assert cluster.columns == tuple(range(columns))
    assert ari(np.arange(2000) < size, np.isin(np.arange(2000), cluster.rows)) > 0.85
