import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

from benchmarks import generators
from sspc_spark.compute import items as blocks
from sspc_spark.compute.items import MatrixSource, is_reciprocal, with_own_columns
from sspc_spark.model.mixture.storing import from_bytes, to_bytes
from sspc_spark.search.concise.items import search
from sspc_spark.search.concise.items.search import fit_items


def matrix(values):
    return sparse.csr_array(values, dtype=float)


def fitted(values, **options):
    return fit_items(MatrixSource(matrix(values)), **options)


def labels_of(values, **options):
    return fitted(values, **options).place(matrix(values)).cluster


def communities_of(links, **options):
    held = with_own_columns(matrix(links + links.T > 0), np.arange(links.shape[0]))
    return fit_items(MatrixSource(held, is_network=True), **options).place(held).cluster


def cell_agreement(model, values, truth):
    """For each planted group, its best F1 over cells."""
    labels = model.place(matrix(values)).cluster
    return [
        max(
            2
            * np.sum(labels[rows] == rank)
            * len({*columns} & {*found.columns})
            / (len(rows) * len(columns) + np.sum(labels == rank) * len(found.columns))
            for rank, found in enumerate(model.groups)
        )
        for columns, rows in truth
    ]


@pytest.fixture(scope="module")
def shop():
    planted = generators.purchases(2000, seed=5, items=500, loyalty=0.7)
    return matrix(planted.values), planted.truth, fitted(planted.values)


@pytest.mark.parametrize("seed", range(3))
def test_groups_that_buy_two_fifths_of_their_items_are_found_with_those_items(seed):
    planted = generators.purchases(2000, seed=seed, loyalty=0.4)
    model = fitted(planted.values)
    assert len(model.groups) == 8
    assert np.mean(cell_agreement(model, planted.values, planted.truth)) > 0.9


def test_rare_items_erase_no_group():
    planted = generators.purchases(1500, seed=3, items=500, loyalty=0.5)
    rare = sparse.random_array((1500, 15_000), density=0.002, rng=0) > 0
    values = sparse.hstack([matrix(planted.values), rare])
    assert min(cell_agreement(fitted(values), values, planted.truth)) > 0.75


@pytest.mark.parametrize("chance", [lambda x: x, lambda x: -np.expm1(-x), lambda x: x / (1 + x)])
@pytest.mark.parametrize(
    ("rows", "items", "usual"), [(2000, 300, 4), (1000, 300, 60), (40, 900, 30)]
)
def test_activity_and_popularity_alone_make_no_group(chance, rows, items, usual):
    rng = np.random.default_rng(rows)
    popularity = 1 / (np.arange(items) + 5)
    rates = np.outer(rng.lognormal(np.log(usual), 1, rows), popularity / popularity.sum())
    held = rng.random(rates.shape) < chance(rates)
    assert fitted(held).groups == ()
    generosity = rng.normal(3, 1, (rows, 1))
    assert fitted(held * rng.normal(generosity, 1, held.shape).round().clip(1, 5)).groups == ()


def test_ratings_alone_tell_groups_apart_in_any_units():
    rng = np.random.default_rng(0)
    camp = np.arange(400) % 2
    likes = camp[:, None] == np.arange(60) % 2
    stars = np.where(likes, 4, 1) + rng.integers(0, 2, likes.shape)
    stars *= rng.random(likes.shape) < 0.5
    model = fitted(stars)
    labels = model.place(matrix(stars)).cluster
    assert adjusted_rand_score(camp, labels) > 0.98
    liked = set(model.groups[labels[0]].columns)
    assert len(liked) > 20
    assert liked <= set(range(0, 60, 2))
    assert adjusted_rand_score(labels, labels_of(stars * rng.lognormal(0, 3, 60))) > 0.98
    assert fitted(stars > 0).groups == ()


def test_separate_blocks_of_any_size_are_found_whole():
    sizes = [8, 15, 60, 200]
    values = sparse.block_diag([np.ones((size, 5 + size // 4)) for size in sizes], "csr")
    model = fitted(values)
    assert model.place(values).cluster.tolist() == np.repeat([3, 2, 1, 0], sizes).tolist()
    assert [group.separation for group in model.groups] == [1, 1, 1, 1]
    assert len(fitted(values, min_size=20).groups) == 2


def test_many_small_communities():
    rng = np.random.default_rng(1)
    truth = rng.integers(30, size=600)
    links = rng.random((600, 600)) < np.where(truth[:, None] == truth, 0.35, 0.003)
    assert adjusted_rand_score(truth, communities_of(matrix(links))) > 0.9


def test_a_ring_of_cliques_is_not_merged():
    links = sparse.block_diag([np.ones((6, 6))] * 40, "lil")
    links[np.arange(0, 240, 6), (np.arange(0, 240, 6) + 7) % 240] = 1
    assert adjusted_rand_score(np.arange(240) // 6, communities_of(links.tocsr())) == 1


@pytest.mark.slow
def test_a_community_whose_members_link_to_their_own_corner_is_joined():
    rng = np.random.default_rng(2)
    truth = np.arange(450) % 3
    links = matrix(kneighbors_graph(4 * np.eye(6)[truth] + rng.normal(size=(450, 6)), 10))
    assert adjusted_rand_score(truth, communities_of(links)) > 0.85
    assert adjusted_rand_score(truth, labels_of(links + links.T > 0)) < 0.5


@pytest.mark.parametrize("degree", [3, 6, 20])
def test_a_random_network_has_no_community(degree):
    links = sparse.random_array((500, 500), density=degree / 1000, rng=degree)
    assert set(communities_of(links)) == {-1}


def test_only_returned_links_make_a_network():
    rng = np.random.default_rng(0)
    weight = rng.lognormal(size=400)
    unrelated = rng.random((400, 400)) < np.outer(weight, weight) / 100
    assert not is_reciprocal(matrix(unrelated))
    assert is_reciprocal(matrix(unrelated | unrelated.T))
    truth = np.arange(400) % 8
    assert is_reciprocal(matrix(rng.random((400, 400)) < 0.2 * (truth[:, None] == truth)))


def test_the_order_of_rows_and_items_does_not_matter():
    values = generators.purchases(600, seed=1, items=200, loyalty=0.3).values
    rng = np.random.default_rng(0)
    rows, items = rng.permutation(600), rng.permutation(200)
    labels = labels_of(values)
    assert labels.max() > 1
    assert labels_of(values[rows][:, items]).tolist() == labels[rows].tolist()


def test_passes_refine_a_sample_alike_in_any_blocks(shop, monkeypatch):
    values, truth, _ = shop
    values = blocks.with_values(values, np.random.default_rng(0).lognormal(size=values.nnz))
    monkeypatch.setattr(search, "SAMPLE_ROWS", 500)
    whole = fitted(values)
    assert min(cell_agreement(whole, values, truth)) > 0.9
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 170)
    np.testing.assert_array_equal(fitted(values).views[0].log_lift, whole.views[0].log_lift)


@pytest.mark.parametrize("count", [1, 2, 9, 14])
def test_a_given_number_of_groups_takes_every_row(shop, count):
    assert set(labels_of(shop[0], clusters=count)) == set(range(count))


def test_a_given_number_cuts_one_population():
    assert set(labels_of(np.random.default_rng(0).random((500, 60)) < 0.2, clusters=4)) == {
        0,
        1,
        2,
        3,
    }


@pytest.mark.parametrize("values", [[[1]], [[1, 0], [0, 1], [0, 0]], np.ones((30, 4))])
def test_tables_with_nothing_to_tell(values):
    assert set(labels_of(np.array(values))) == {-1}
    assert labels_of(np.array(values), clusters=2)[0] == 0


def test_the_outlier_scale_is_calibrated_and_blames_the_strange_item():
    values = matrix(generators.purchases(4000, seed=2, items=500, loyalty=0.7).values)
    model = fitted(values[:2000])
    alarms = model.place(values[2000:]).outlier > 0.9
    assert 0.07 < alarms.mean() < 0.13
    strange = np.zeros((2, 500))
    rarest = np.argsort(values[:2000].sum(axis=0))[:12]
    strange[0, [0, *rarest]] = 1
    placed = model.place(matrix(strange))
    assert placed.outlier[0] > 0.99
    assert placed.outlier_column[0] in rarest
    assert (placed.cluster[1], placed.outlier_column[1]) == (-1, -1)


def test_a_members_reasons_are_its_groups_items(shop):
    values, _, model = shop
    parts, labels = model.explain(values), model.place(values).cluster
    assert parts.nnz == values.nnz
    for row in np.flatnonzero(labels >= 0)[:50]:
        assert parts[[row]].argmax() in model.groups[labels[row]].columns


def test_a_stored_model_places_rows_as_before(shop):
    values, _, model = shop
    for before, after in zip(
        model.place(values), from_bytes(to_bytes(model)).place(values), strict=True
    ):
        np.testing.assert_array_equal(before, after)


def test_a_groups_light_and_heavy_users_are_one_group():
    rng = np.random.default_rng(0)
    truth, activity = np.arange(3000) % 4 - 1, rng.choice([4, 60], (3000, 1))
    held = rng.random((3000, 600)) < activity / 600
    held |= (np.arange(600) // 20 == truth[:, None]) & (rng.random(held.shape) < 0.6)
    model = fitted(held)
    assert len(model.views[0].group) > 4
    assert sorted(g.columns for g in model.groups) == [tuple(range(s, s + 20)) for s in (0, 20, 40)]
    assert adjusted_rand_score(truth, model.place(matrix(held)).cluster) > 0.95
