"""The exhaustive search's limits on time and memory, its rounds, and large tables."""

import re
from itertools import count

import numpy as np
import pytest
from sklearn.cluster import DBSCAN
from sklearn.datasets import load_breast_cancer

from sspc_spark.compute.source import ArraySource
from sspc_spark.errors import BudgetError
from sspc_spark.model.scaling import fit_scaling
from sspc_spark.search.exhaustive import advice, cost, neighbourhoods, rounds, walk
from sspc_spark.search.exhaustive.records import bytes_as_clusters
from sspc_spark.search.exhaustive.space import collapse, space_of
from tests.density.test_exhaustive import listed, options_of, search


class InTurn:
    """A `Spread` that claims any number of slots, and keeps what it was given."""

    def __init__(self, slots):
        self.slots, self.calls = slots, []

    def __call__(self, work, shared, items):
        self.calls.append(items)
        return [work(shared, item) for item in items]


@pytest.fixture(scope="module")
def cells():
    values = load_breast_cancer().data
    return fit_scaling(ArraySource(values), "normal").apply(values)


def suggested(error):
    advised = str(error).rpartition("should fit")[2]
    return dict(re.findall(r"--(eps|tau|redundancy) ([\d.]+)", advised))


def test_real_clusters_are_scikit_learns(cells):
    found = search(cells, eps=14, tau="25%", min_size="1%")
    assert max(len(cluster.columns) for cluster in found) > 3
    for cluster in found[::10]:
        peer = DBSCAN(14, min_samples=144, algorithm="kd_tree").fit(cells[:, cluster.columns])
        cores = peer.core_sample_indices_
        same = cores[peer.labels_[cores] == peer.labels_[cluster.cores[0]]]
        assert cluster.cores.tolist() == same.tolist()


@pytest.mark.parametrize("slots", [1, 7])
def test_rounds_and_slots_change_nothing(cells, slots, monkeypatch):
    expected = listed(search(cells, eps=14, tau="20%"))
    monkeypatch.setattr(rounds, "_FIRST_ROUND_SECONDS", 0)
    monkeypatch.setattr(rounds, "_LONGEST_ROUND_SECONDS", 0)
    spread = InTurn(slots)
    assert listed(search(cells, spread, eps=14, tau="20%")) == expected
    assert len(spread.calls) > 3
    assert len(spread.calls[1]) == slots


def test_every_dense_subspace_is_refused_without_redundancy():
    points = np.repeat([[0], [0], [0], [50], [-50]], 30, axis=1)
    with pytest.raises(BudgetError, match=r"should fit: --redundancy 0\.1"):
        search(points, eps=1, tau=2, redundancy="off")


def test_the_settings_that_a_refusal_names_fit(cells):
    given = {"eps": 35, "tau": 60, "min_size": 6, "time_budget": 2, "redundancy": 1}
    with pytest.raises(BudgetError, match="--search concise") as refused:
        search(cells, InTurn(1), **given)
    settings = suggested(refused.value)
    assert {"eps", "tau"} <= set(settings)
    for name, value in settings.items():  # the longer budget allows for a busy machine
        assert search(cells, InTurn(1), **given | {name: value, "time_budget": 60}) is not None


@pytest.fixture
def blind(monkeypatch):
    """Forecasts that say that everything is free."""
    monkeypatch.setattr(rounds, "forecast", lambda *_: cost.Forecast(0, 0, True))
    monkeypatch.setattr(advice, "fitting_settings", lambda *_: [])


def test_the_budget_holds_when_the_forecast_is_wrong(blind):
    with pytest.raises(BudgetError, match=r"--time-budget is 0\.2 s"):
        search(np.zeros((3, 60)), eps=1, tau=2, redundancy="off", time_budget=0.2)


def test_the_memory_limit_holds_when_the_forecast_is_wrong(blind, monkeypatch):
    for module in rounds, advice:
        monkeypatch.setattr(module, "MOST_RESULT_BYTES", 2**20)
    with pytest.raises(BudgetError, match="its clusters would take"):
        search(np.zeros((3, 60)), eps=1, tau=2, redundancy="off")


def test_a_visit_that_is_broken_off_is_made_again(cells, monkeypatch):
    space = space_of(collapse(cells[:, :6]), options_of(eps=14, tau=100))
    whole = walk.walk(space, walk.roots(space), 100, 1e9)
    monkeypatch.setattr(walk, "TREE_ROWS", 0)
    looks = count(1)
    monkeypatch.setattr(neighbourhoods, "out_of_time", lambda: next(looks) % 60 == 0)
    nodes, size, legs = walk.roots(space), 0, 0
    while nodes:
        leg = walk.walk(space, nodes, 100, 1e9)
        nodes, size, legs = leg.nodes, size + leg.result_bytes, legs + 1
    assert legs > 1
    assert size == whole.result_bytes


def test_the_forecast_of_a_result_is_near_its_size(cells):
    space = space_of(collapse(cells), options_of(eps=14, tau="12%", redundancy="off"))
    actual = sum(map(bytes_as_clusters, walk.walk(space, walk.roots(space), 100, 1e9).pieces))
    efforts = [cost.Effort(0, 100, seed=seed) for seed in range(20)]
    predicted = cost.pooled([cost.forecast(space, walk.roots(space), one) for one in efforts])
    assert predicted.complete
    assert 0.5 < predicted.result_bytes / actual < 2


def test_a_large_table_with_quadratically_many_pairs():
    random = np.random.default_rng(0)
    points = random.uniform(0, 100, (120_000, 4))
    points[:40_000, :3] = random.uniform(20, 21, (40_000, 3))
    points[40_000:80_000, 2:] = random.uniform(70, 71, (40_000, 2))
    found = search(points, eps=2, tau="20%", min_size="1%")
    assert [cluster.columns for cluster in found] == [(0, 1, 2), (2, 3)]
    for cluster, start in zip(found, (0, 40_000), strict=True):
        assert np.isin(np.arange(start, start + 40_000), cluster.cores).all()
        assert len(cluster.rows) < 40_300


def test_a_large_table_is_refused_from_a_sample(monkeypatch):
    monkeypatch.setattr(advice, "fitting_settings", lambda *_: [])
    points, spread = np.random.default_rng(0).normal(size=(30_000, 50)), InTurn(2)
    with pytest.raises(BudgetError, match="at least"):
        search(points, spread, eps=3, tau="1%", redundancy="off")
    assert not spread.calls


def test_equal_rows_are_one_row():
    points = [[1, 1]] * 200_000 + [[9, 9]] * 10 + [[50, 50]]
    assert [len(cluster.rows) for cluster in search(points, eps=0.5, tau=4)] == [200_000, 10]
