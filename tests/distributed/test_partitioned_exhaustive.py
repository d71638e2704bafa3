"""The exhaustive search across executors, against its definition."""

from itertools import combinations

import numpy as np
import pytest

from sspc_spark.errors import BudgetError
from sspc_spark.model.clusters import Subspace
from sspc_spark.options.density import DensityOptions
from tests.partitioned import clusters_of, planned
from tests.reference import brute_clusters


def by_definition(values, eps, tau, min_size, redundancy):
    width = values.shape[1]
    every = [
        (Subspace(columns, eps, tau), rows.tolist(), cores.tolist())
        for size in range(1, width + 1)
        for columns in combinations(range(width), size)
        for rows, cores in brute_clusters(values[:, columns], eps, tau, min_size=min_size)
    ]

    def displaces(inner, outer):
        return (
            set(inner[0].columns) > set(outer[0].columns)
            and set(inner[2]) <= set(outer[2])
            and len(inner[2]) / len(outer[2]) >= redundancy
        )

    kept = [c for c in every if redundancy == "off" or not any(displaces(i, c) for i in every)]
    return sorted(kept, key=lambda c: (-len(c[2]) * len(c[0].columns), c[0].columns, c[2][0]))


def search(spark, values, block_rows=1000, **options):
    with planned(spark, values, block_rows) as plan:
        found = plan.every_subspace(DensityOptions(search="exhaustive", **options))
        return clusters_of(found), plan.work


def overlapping(width):
    random = np.random.default_rng(width)
    values = random.integers(0, 60, (90, width)).astype(float)
    values[:30, :3] = random.integers(10, 13, (30, 3))
    values[22:45, 2:] = random.integers(11, 14, (23, width - 2))
    values[random.random(values.shape) < 0.02] = np.nan
    return values


@pytest.mark.parametrize(
    ("width", "block_rows", "redundancy"), [(6, 1000, 0.4), (3, 40, 0.7), (4, 1000, "off")]
)
def test_the_clusters_are_those_of_the_definition(spark, width, block_rows, redundancy):
    values = overlapping(width)
    found, _ = search(spark, values, block_rows, eps=2, tau=3, min_size=3, redundancy=redundancy)
    assert len(found) > 5
    assert found == by_definition(values, 2, 3, 3, redundancy)


def test_looking_ahead_skips_no_cluster(spark):
    """The second group is a cluster in two columns, and is gone in all five."""
    values = np.zeros((10, 5))
    values[5:, 1] = 10
    values[5:, 2:] = 10 * np.arange(1, 6)[:, None]
    found, _ = search(spark, values, eps=1, tau=2, min_size=1)
    assert [subspace.columns for subspace, _, _ in found] == [(0, 1, 2, 3, 4), (0, 1)]
    assert found == by_definition(values, 1, 2, 1, 0.1)


def test_a_cluster_in_sixty_columns_among_others_costs_a_few_thousand_subspaces(spark):
    values = 10.0 * np.arange(12)[:, None] + np.zeros(62)
    values[:6, :60] = 0
    values[6:, 60:] = -50
    found, counts = search(spark, values, eps=1, tau=2, min_size=1)
    assert [(s.columns, rows) for s, rows, _ in found] == [
        (tuple(range(60)), list(range(6))),
        ((60, 61), list(range(6, 12))),
    ]
    assert counts["subspaces_visited"] < 2000


def test_a_search_that_cannot_fit_its_budget_names_what_would(spark):
    with pytest.raises(BudgetError, match=r"time budget of 0\.01s.*--time-budget over 1m"):
        search(spark, overlapping(4), eps=2, tau=3, time_budget=0.01)
