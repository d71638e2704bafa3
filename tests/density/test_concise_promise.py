"""Whatever the concise search reports is exact, obeys the options, and depends on no plan."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import generators
from sspc_spark.compute.source import ArraySource, Block
from sspc_spark.compute.threads import ThreadSpread, thread_limit
from sspc_spark.errors import BudgetError
from sspc_spark.model.clusters import Cluster, Subspace
from sspc_spark.neighbours.dbscan import dbscan
from sspc_spark.options.density import DensityOptions
from sspc_spark.search.array_plan import ArrayPlan
from sspc_spark.search.plan import Query
from sspc_spark.search.superseded.confirm import confirm, is_exact
from sspc_spark.search.superseded.sample import take_sample
from sspc_spark.search.superseded.score import result_score
from sspc_spark.search.superseded.search import concise_cells, concise_search
from sspc_spark.search.superseded.terrain import Hill, Limits
from tests.reference import as_lists, brute_clusters


def search(source, **chosen):
    options = DensityOptions(**chosen)
    plan = ArrayPlan(source, options.metric, ThreadSpread())
    return plan.members([one.outline for one in concise_search(plan, options)]).members


def described(clusters):
    return [(one.subspace, one.rows.tolist(), one.profile.tolist()) for one in clusters]


def assert_exact(values, clusters, metric="euclidean", oracle=brute_clusters):
    for one in clusters:
        points = np.ascontiguousarray(values[:, one.columns])
        every = as_lists(oracle(points, one.eps, one.tau, metric, 1))
        assert (one.rows.tolist(), one.cores.tolist()) in every


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev"])
@pytest.mark.parametrize(
    "chosen", [{}, {"eps": 6}, {"tau": 12}, {"eps": 5, "tau": "1%"}, {"eps": 2.5, "tau": 8}]
)
def test_clusters_are_exact_at_the_given_or_chosen_density(metric, chosen):
    values = generators.planted(1_200, seed=3, clusters=4).values
    values[::50, ::3] = np.nan
    clusters = search(ArraySource(values), metric=metric, **chosen)
    assert len(clusters) == 4
    assert_exact(values, clusters, metric)
    if "eps" in chosen:
        assert {one.eps for one in clusters} == {chosen["eps"]}
    if "tau" in chosen:
        assert {one.tau for one in clusters} == {DensityOptions(**chosen).tau.of(1_200)}


@pytest.mark.parametrize("chosen", [{}, {"eps": 1.5, "tau": 10}])
def test_clusters_are_exact_beyond_the_sample(chosen):
    values = generators.bridged(60_000, seed=3).values
    clusters = search(ArraySource(values), **chosen)
    assert clusters
    assert_exact(values, clusters, oracle=dbscan)


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.integers(1, 120), st.integers(1, 6))
def test_any_small_table_gives_exact_clusters(seed, rows, columns):
    rng = np.random.default_rng(seed)
    centres = rng.choice([0, 1, 50, 100, 1e12], (3, columns))
    spread = rng.choice([0, 0, 1, 30], columns)
    values = centres[rng.integers(3, size=rows)] + spread * rng.normal(size=(rows, columns))
    values[rng.random(values.shape) < rng.choice([0, 0.05, 0.9], columns, p=[0.7, 0.2, 0.1])] = (
        np.nan
    )
    assert_exact(values, search(ArraySource(values)))


def test_a_scan_that_cannot_fit_the_budget_is_refused_with_settings():
    values = np.random.default_rng(0).random((300, 6_000))
    with pytest.raises(BudgetError, match=r"6,000 columns.*try --time-budget \d+s, or at most"):
        search(ArraySource(values), time_budget=0.5)


def test_a_taste_group_that_reaches_the_crowd_on_all_rows_gets_a_smaller_eps():
    rng = np.random.default_rng(0)
    bought = rng.random((100_000, 14)) < 0.06
    bought[:3_000] = rng.random((3_000, 14)) < 0.85
    plan = ArrayPlan(ArraySource(100.0 * bought), "euclidean", ThreadSpread())
    sample = take_sample(plan.source, 1_000, 0)
    group = np.flatnonzero(sample.keys < 3_000)
    hill = Hill(tuple(range(14)), 228.0, 900, group, 1.0, alone=False, sharp=True, touches=True)
    [attempt] = confirm(plan, sample, [hill], Limits(1_000, False))
    assert attempt.outline.query.subspace.eps < 228
    assert attempt.match > 0.97


def test_no_cluster_has_fewer_cores_than_asked():
    values = generators.overlapping(2_000, seed=3).values
    sizes = sorted(len(one.cores) for one in search(ArraySource(values), min_size=700))
    assert len(sizes) == 2
    assert sizes[0] >= 700


@dataclass(frozen=True)
class ScatteredSource(ArraySource):
    def fold(self, summarise, merge, columns=None):
        values = self.values if columns is None else self.values[:, list(columns)]
        parts = np.array_split(np.random.default_rng(0).permutation(self.count), 7)
        return reduce(merge, (summarise(Block(keys, values[keys])) for keys in parts))


def test_blocks_and_threads_change_nothing():
    values = generators.planted(20_000, seed=3).values
    with thread_limit(1):
        plain = search(ArraySource(values))
    with thread_limit(3):
        assert described(search(ScatteredSource(values))) == described(plain)
    assert len(plain) == 10


def test_cells_share_work_but_equal_separate_searches():
    source = ArraySource(generators.planted(1_000, seed=3, clusters=3).values)
    plan, cells = ArrayPlan(source, "euclidean", ThreadSpread()), [(3.0, 5), (8.0, 30)]
    for (eps, tau), choices in zip(
        cells, concise_cells(plan, DensityOptions(), cells), strict=True
    ):
        assert choices
        assert described(plan.members([one.outline for one in choices]).members) == described(
            search(source, eps=eps, tau=tau)
        )


@pytest.mark.parametrize(("edge", "exact"), [(5.5, False), (10.5, False), (11.5, True)])
def test_a_window_is_trusted_only_two_eps_beyond_the_cores(edge, exact):
    plan = ArrayPlan(ArraySource(np.arange(10.0)[:, None]), "euclidean", ThreadSpread())
    query = Query(Subspace((0,), 1.0, 1), 1, ((-5.0,), (edge,)))
    [[outline]] = plan.outlines([query], np.arange(10))
    assert is_exact(outline) == exact


def test_the_score_prefers_the_truth_and_puts_nothing_and_everything_last():
    values, truth = generators.planted(2_000, seed=3)

    def score(groups):
        return result_score(
            values, [Cluster(columns, 1, 1, rows, rows) for columns, rows in groups]
        )

    fewer_columns = [(columns[:3], rows) for columns, rows in truth]
    assert score(truth) > max(score(truth[:5]), score(fewer_columns))
    assert min(score(truth[:5]), score(fewer_columns)) > 0
    assert score(truth + truth) == pytest.approx(score(truth))
    assert score([]) == score([((0, 1, 2), np.arange(2_000))]) == 0
