import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import DBSCAN
from sklearn.datasets import load_breast_cancer, load_digits

from sspc_spark.compute.threads import thread_limit
from sspc_spark.neighbours.dbscan import dbscan
from sspc_spark.neighbours.points import count_neighbours, link, touching
from tests.reference import as_lists, brute_clusters, brute_neighbours

METRICS = ["euclidean", "chebyshev"]


@st.composite
def awkward(draw):
    """Points, eps and a metric, with many distances at or within a rounding of eps."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    width = draw(st.sampled_from([1, 2, 2, 3, 5, 9, 40, 500]))
    rows = draw(st.sampled_from([0, 1, 2, 63, 64, 65, 130] + [513, 900] * 3 * (width < 40)))
    metric = draw(st.sampled_from(METRICS))
    centres = rng.normal(0, 8, (4, width))
    points = centres[rng.integers(0, 4, rows)] + rng.normal(0, 2, (rows, width))
    if draw(st.booleans()):
        points = points.round()
    if draw(st.booleans()):
        points = points[rng.integers(0, rows // 3 + 1, rows)]
    points += draw(st.sampled_from([0, 0, 1e4, 5e6, 1e15])) * rng.integers(0, 2, (rows, 1))
    unit = draw(st.sampled_from([1.0, 1.0, 0.1, 1e-150, 1e-40, 1e40, 1e147]))
    points *= unit
    eps = unit
    if rows > 1:
        order = np.inf if metric == "chebyshev" else 2
        distances = np.sort(np.linalg.norm((points - points[0]) / unit, order, axis=1)) * unit
        eps = distances[int(draw(st.sampled_from([0.01, 0.04, 0.1, 0.4])) * rows)]
        eps = np.clip(eps * (1 + draw(st.sampled_from([0, 0, 2e-16, -2e-16, -1e-8]))), unit, 1e150)
        if draw(st.booleans()):
            extremes = [1.7e308, -1.7e308, 1e200, 1e39, 5e-324, -0.0]
            points[rng.integers(0, rows, 9), rng.integers(0, width, 9)] = rng.choice(extremes, 9)
    return points, float(eps), metric


@settings(max_examples=300)
@given(awkward(), st.sampled_from([1, 2, 5, 12, 40, 200]), st.sampled_from([1, 1, 3, 30]))
def test_clusters_equal_brute_force(case, tau, min_size):
    points, eps, metric = case
    found = dbscan(points, eps, tau, metric, min_size)
    assert as_lists(found) == as_lists(brute_clusters(points, eps, tau, metric, min_size))


@given(awkward(), st.sampled_from([1, 7, 100, 2**50]), st.sampled_from([None, 3, 2**40]))
def test_counts_equal_brute_force(case, limit, heaviest):
    points, eps, metric = case
    weights = heaviest and np.random.default_rng(0).integers(0, heaviest, len(points))
    for queries in points, points[::-2] + eps / 2:
        near = brute_neighbours(queries, points, eps, metric)
        expected = np.minimum(near.sum(axis=1) if weights is None else near @ weights, limit)
        counts = count_neighbours(queries, points, eps, metric, limit, weights)
        assert counts.tolist() == expected.tolist()
        hasty = count_neighbours(queries, points, eps, metric, limit, weights, floor=limit // 2)
        assert np.where(expected >= limit // 2, hasty == expected, hasty <= expected).all()


@given(awkward())
def test_links_equal_brute_force(case):
    points, eps, metric = case
    _, component = connected_components(brute_neighbours(points, points, eps, metric))
    smallest = np.unique(component, return_index=True)[1]
    assert link(points, eps, metric).tolist() == smallest[component].tolist()


@given(awkward(), st.booleans())
def test_touching_equals_brute_force(case, scattered):
    everything, eps, metric = case
    queries, points = everything[::3], everything[1:]
    labels = np.arange(len(points)) % 70 - 5 if scattered else (points[:, 0] > 0) * 2**60
    asked, met = np.nonzero(brute_neighbours(queries, points, eps, metric))
    expected = sorted(set(zip(asked.tolist(), labels[met].tolist(), strict=True)))
    assert list(zip(*touching(queries, points, labels, eps, metric), strict=True)) == expected


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("width", [2, 7, 100])
@pytest.mark.parametrize("offset", [0, 300, 30_000])
def test_float32_never_decides_a_close_call(metric, width, offset):
    rng = np.random.default_rng(width)
    rays = rng.normal(size=(1500, width))
    rays /= np.linalg.norm(rays, np.inf if metric == "chebyshev" else 2, axis=1, keepdims=True)
    lengths = 1 + rng.choice([-1, 1], (1500, 1)) * 10 ** rng.uniform(-17, -3, (1500, 1))
    query = offset + rng.random((1, width))
    points = np.vstack([query + rays * lengths, rng.random((2000, width)) - 9])
    near = np.flatnonzero(brute_neighbours(query, points, 1.0, metric))
    assert 500 < len(near) < 1100
    assert touching(query, points, np.arange(3500), 1.0, metric)[1].tolist() == near.tolist()


def assert_matches_scikit_learn(points, eps, tau, metric):
    peer = DBSCAN(eps, min_samples=tau + 1, metric=metric, algorithm="kd_tree").fit(points)
    found = dbscan(points, eps, tau, metric, 1)
    assert len(found) == peer.labels_.max() + 1 > 0
    clustered = np.zeros(len(points), bool)
    for number, (rows, cores) in enumerate(found):
        theirs = np.flatnonzero(peer.labels_ == number)
        assert cores.tolist() == np.intersect1d(theirs, peer.core_sample_indices_).tolist()
        assert np.isin(theirs, rows).all()  # it gives a shared border row to one cluster only
        clustered[rows] = True
    assert (clustered == (peer.labels_ >= 0)).all()


@pytest.mark.parametrize(
    ("load", "eps", "tau", "metric"),
    [
        (load_digits, 20.5, 5, "euclidean"),
        (load_digits, 8, 4, "chebyshev"),
        (load_breast_cancer, 30, 6, "euclidean"),
    ],
)
def test_matches_scikit_learn_on_its_own_data(load, eps, tau, metric):
    assert_matches_scikit_learn(load().data, eps, tau, metric)


@pytest.mark.parametrize(("width", "eps", "tau"), [(2, 3, 60), (5, 10, 30), (16, 30, 15)])
@pytest.mark.parametrize("metric", METRICS)
def test_matches_scikit_learn_on_pendigits(shared, width, eps, tau, metric):
    path = shared / "data" / "paper" / "pendigits.csv"
    points = np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(width))
    assert_matches_scikit_learn(points, eps / 2 if metric == "chebyshev" else eps, tau, metric)


def test_a_large_input_is_right_on_any_number_of_threads():
    points = np.random.default_rng(0).random((70_000, 2))
    assert_matches_scikit_learn(points, 0.005, 6, "euclidean")
    results = []
    for threads in 1, 2, 5:
        with thread_limit(threads):
            results.append(as_lists(dbscan(points, 0.005, 6, "euclidean", 1)))
    assert results[0] == results[1] == results[2]


def test_equal_rows_are_one_cluster():
    points = np.repeat([[1.0, 1], [9, 9], [50, 50]], [200_000, 10, 1], axis=0)
    assert [len(rows) for rows, _ in dbscan(points, 0.5, 4, "euclidean", 1)] == [200_000, 10]


@pytest.mark.parametrize("tau", [9, 40_000])
def test_memory_is_linear_when_most_rows_are_neighbours(tau):
    corners = np.repeat([[0, 0], [0, 50], [50, 0], [50, 50]], 50_000, axis=0)
    points = corners + np.random.default_rng(0).random((200_000, 2))
    dbscan(points[:100], 2, 9, "euclidean", 1)  # compiling allocates too
    tracemalloc.start()
    found = dbscan(points, 2, tau, "euclidean", 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [len(rows) for rows, _ in found] == [50_000] * 4
    assert peak < 10 * points.nbytes


def test_a_shared_border_row_is_in_both_clusters():
    points = np.array([[-1.0], [-1], [0], [1], [2], [3], [3]])
    expected = [([0, 1, 2, 3], [2]), ([3, 4, 5, 6], [4])]
    assert as_lists(dbscan(points, 1, 3, "euclidean", 1)) == expected
    assert as_lists(brute_clusters(points, 1, 3)) == expected


def test_a_distance_of_exactly_eps_counts():
    points = np.array([[-3.0, -4], [0, 0], [3, 4]])
    points.flags.writeable = False
    assert as_lists(dbscan(points, 5, 2, "euclidean", 1)) == [([0, 1, 2], [1])]
    assert dbscan(points, 4.999, 2, "euclidean", 1) == []
