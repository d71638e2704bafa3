from collections import Counter
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sspc_spark.compute.threads import ThreadSpread
from sspc_spark.options.density import DensityOptions
from sspc_spark.search.exhaustive import neighbourhoods, parcels, rounds, walk
from sspc_spark.search.exhaustive.records import clusters_from
from sspc_spark.search.exhaustive.search import exhaustive_search
from sspc_spark.search.exhaustive.space import collapse, space_of
from tests.reference import brute_clusters


def options_of(**given):
    return DensityOptions(**{"search": "exhaustive", "scale": "none", "min_size": 1, **given})


def search(points, spread=None, **given):
    points = np.asarray(points, dtype=float)
    return exhaustive_search(points, options_of(**given), spread or ThreadSpread())


def listed(clusters):
    return [(c.columns, c.rows.tolist(), c.cores.tolist()) for c in clusters]


def by_definition(points, eps, tau, metric="euclidean", min_size=1, redundancy=0.1):
    """Every subspace by brute force, and redundancy against every larger subspace."""
    every = [
        (columns, rows.tolist(), cores.tolist())
        for size in range(1, points.shape[1] + 1)
        for columns in combinations(range(points.shape[1]), size)
        for rows, cores in brute_clusters(points[:, columns], eps, tau, metric, min_size)
    ]
    sets = [(set(columns), set(cores)) for columns, _, cores in every]

    def redundant(columns, cores):
        least = Fraction(str(redundancy)) * len(cores)
        return any(
            columns < more and inner <= cores and len(inner) >= least for more, inner in sets
        )

    kept = [c for c, s in zip(every, sets, strict=True) if redundancy == "off" or not redundant(*s)]
    return sorted(kept, key=lambda c: (-len(c[2]) * len(c[0]), c[0], c[2][0]))


@st.composite
def cases(draw):
    """Overlapping groups on a coarse grid: many ties, equal rows and distances of exactly eps."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows, width = random.choice([3, 12, 40, 90, 200]), random.integers(1, 7)
    points = random.integers(0, random.choice([3, 8, 30]), (rows, width)).astype(float)
    for _ in range(random.integers(5)):
        group = np.ix_(random.random(rows) < random.random() / 2, random.random(width) < 0.7)
        spread = random.integers(0, random.integers(1, 4), points[group].shape)
        points[group] = random.integers(0, 12, points[group].shape[1]) + spread
    points[random.random(points.shape) < random.choice([0, 0, 0.05, 0.3])] = np.nan
    unit, offset = random.choice([1, 0.1, 1e-7]), random.choice([0, 0, 5e6])
    points = points * unit + offset * random.integers(0, 2, (rows, 1))
    return points, {
        "eps": unit * random.choice([0.5, 1, 2, 3, 5]),
        "tau": int(random.integers(1, 3 + rows // 6)),
        "metric": draw(st.sampled_from(["euclidean", "chebyshev"])),
        "min_size": int(random.choice([1, 1, 3, 8])),
        "redundancy": draw(st.sampled_from([0.1, 0, 0.3, 0.7, 1, "off"])),
    }


@settings(max_examples=250)
@given(cases())
def test_equals_the_definition(case):
    points, given = case
    assert listed(search(points, **given)) == by_definition(points, **given)


def assert_one_pass_equals_separate_runs(points, given, cells, with_tree):
    radii = [given["eps"] * factor for factor in (2, 1, 0.5)]
    taus = [given["tau"] + more for more in (0, 1, 3, 9)]
    distinct = collapse(points)
    space = space_of(distinct, options_of(**given), radii, taus)
    with pytest.MonkeyPatch.context() as patch:
        if with_tree:
            patch.setattr(neighbourhoods, "TREE_ROWS", 8)
            patch.setattr(walk, "TREE_ROWS", 8)
            patch.setattr(parcels, "PACKED_ROWS", 20)
        pieces, _ = rounds.search_in_rounds(space, ThreadSpread(), 100, cells)
    for cell, (eps, tau) in enumerate(product(radii, taus)):
        alone = search(points, **given | {"eps": eps, "tau": tau}) if cells >> cell & 1 else []
        assert listed(clusters_from(pieces, distinct, space, cell)) == listed(alone)


some_cells = st.just(2**12 - 1) | st.integers(1, 2**12 - 1)


@settings(max_examples=120)
@given(cases(), some_cells)
def test_one_pass_serves_a_grid(case, cells):
    assert_one_pass_equals_separate_runs(*case, cells, with_tree=False)


@settings(max_examples=30)
@given(cases(), some_cells)
def test_the_tree_gives_the_same_clusters(case, cells):
    assert_one_pass_equals_separate_runs(*case, cells, with_tree=True)


def test_every_subspace_is_dense():
    points = np.repeat([[0], [0], [0], [50], [-50]], 30, axis=1)
    counts = Counter()
    found = exhaustive_search(points * 1.0, options_of(eps=1, tau=2), ThreadSpread(), counts)
    assert listed(found) == [(tuple(range(30)), [0, 1, 2], [0, 1, 2])]
    assert counts["clusters_examined"] < 100


def test_a_shared_border_row_loses_no_cluster():
    points = [[x, 0] for x in (-1, -1, 0, 1, 2, 3, 3)]
    assert listed(search(points, eps=1, tau=3)) == [
        ((0, 1), [0, 1, 2, 3], [2]),
        ((0, 1), [3, 4, 5, 6], [4]),
    ]


def test_look_ahead_misses_no_cluster_on_the_way():
    points = [[0, 0, 0]] * 5 + [[0, 10, 10 * k] for k in range(1, 6)]
    assert [(c.columns, c.rows.tolist()) for c in search(points, eps=1, tau=2)] == [
        ((0, 1, 2), [0, 1, 2, 3, 4]),
        ((0, 1), [5, 6, 7, 8, 9]),
    ]


def test_a_tenth_of_thirty_cores_is_three():
    points = [[0, 0]] * 3 + [[0, 10 * k] for k in range(1, 28)]
    assert [c.columns for c in search(points, eps=1, tau=2)] == [(0, 1)]


@pytest.mark.parametrize("eps", [1e-150, 1e150])
def test_extreme_values(eps):
    points = np.array([[1e308, 0], [1e308, 1e-160], [-1e308, 0], [0, 1e149], [1e-151, np.nan]])
    assert listed(search(points, eps=eps, tau=1)) == by_definition(points, eps, 1)
