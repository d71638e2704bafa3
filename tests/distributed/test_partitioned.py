"""The partitioned plan against brute force and the broadcast plan, at any size of block."""

from collections import Counter
from unittest.mock import patch

import numpy as np
import pytest
from pyspark.sql import functions as F

from sspc_spark.compute.source import ArraySource
from sspc_spark.compute.threads import ThreadSpread
from sspc_spark.engine.partitioned import layout
from sspc_spark.engine.partitioned.plan import BLOCK_ROWS_SETTING, PartitionedPlan
from sspc_spark.model.clusters import Subspace
from sspc_spark.model.scaling import fit_scaling
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.reading.reading import table_from_frame
from sspc_spark.search.array_plan import ArrayPlan
from sspc_spark.search.plan import Query
from tests.partitioned import clusters_of, planned, settings
from tests.reference import brute_clusters


def lumpy(seed, rows=500, width=5):
    """Blobs, noise, ties and gaps, on a grid so that many pairs are exactly eps apart."""
    random = np.random.default_rng(seed)
    centres = random.uniform(0, 20, (4, width))
    values = centres[random.integers(4, size=rows)] + random.normal(0, 1.2, (rows, width))
    values[: rows // 4] = random.uniform(0, 20, (rows // 4, width))
    values[-rows // 10 :] = 7
    values = np.round(values * 2) / 2
    values[random.random(values.shape) < 0.01] = np.nan
    return random.permutation(values)


def some_queries(seed, width=5, count=24):
    random = np.random.default_rng(seed)
    queries = []
    for _ in range(count):
        columns = np.sort(random.choice(width, random.integers(1, width + 1), replace=False))
        eps, tau = random.choice([0.5, 1, 1.5, 2.5, 6]), random.choice([1, 2, 4, 9, 30, 90])
        subspace = Subspace(tuple(columns.tolist()), float(eps), int(tau))
        queries.append(Query(subspace, int(random.choice([1, 1, 3, 20]))))
    return list({query.subspace: query for query in queries}.values())


def expected(values, queries, metric):
    found = [
        (place, query.subspace, rows.tolist(), cores.tolist())
        for place, query in enumerate(queries)
        for rows, cores in brute_clusters(
            values[:, query.subspace.columns], *query.subspace[1:], metric, query.min_size
        )
    ]
    found.sort(key=lambda c: (-len(c[3]) * len(c[1].columns), c[1].columns, c[3][0], c[0]))
    return [cluster[1:] for cluster in found]


@pytest.mark.parametrize(
    ("block_rows", "partitions", "metric", "adaptive"),
    [
        (1000, 1, "euclidean", True),
        (170, 3, "chebyshev", True),
        (60, 7, "euclidean", False),
        (17, 2, "euclidean", True),
    ],
)
def test_every_cluster_is_brute_forces(spark, block_rows, partitions, metric, adaptive):
    values, queries = lumpy(block_rows), some_queries(block_rows)
    with (
        settings(spark, {"spark.sql.adaptive.enabled": adaptive}),
        planned(spark, values, block_rows, metric=metric, partitions=partitions) as plan,
    ):
        found = clusters_of(plan.every_cluster(queries, Counter()))
        assert (plan.work["partitioned_edges"] > 0) == (block_rows < len(values))
    assert len(found) > 20
    assert found == expected(values, queries, metric)


@pytest.mark.parametrize("block_rows", [1000, 90])
def test_outlines_and_members_are_the_array_plans(spark, block_rows):
    values, watched = lumpy(1), np.arange(0, 500, 3)
    queries = some_queries(1, count=12)
    for at, query in enumerate(queries[:8]):  # the first windows are narrow, or hold nothing
        width = len(query.subspace.columns)
        queries[at] = query._replace(window=((2.0,) * width, (1.0 + 3 * at,) * width))
    reference = ArrayPlan(ArraySource(values), "euclidean", ThreadSpread())

    def plain(answers):
        return [
            [[np.array(v, object).tolist() for v in vars(o).values()] for o in a] for a in answers
        ]

    with planned(spark, values, block_rows) as plan:
        answers = plan.outlines(queries[:7], watched) + plan.outlines(queries[7:], watched)
        assert plain(answers) == plain(reference.outlines(queries, watched))
        chosen = [outline for outlines in answers for outline in outlines][::-2]
        found = clusters_of(plan.members(chosen))
        assert clusters_of(plan.members([])) == []
    wanted = reference.members(chosen).members
    assert len(found) > 5
    assert found == [(c.subspace, c.rows.tolist(), c.cores.tolist()) for c in wanted]


def test_sixty_columns_and_keys_at_the_ends_of_their_range(spark):
    random = np.random.default_rng(0)
    values = random.normal(size=(300, 60)) + 9 * random.integers(2, size=(300, 1))
    keys = np.r_[-(2**63), np.arange(-149, 149) * 2**55, 2**63 - 1]
    query = Query(Subspace(tuple(range(60)), 9.5, 10), 1)
    with planned(spark, values, 400, keys=keys) as plan:
        found = clusters_of(plan.every_cluster([query], Counter()))
        assert plan.work["partitioned_blocks"] > 4
    wanted = expected(values, [query], "euclidean")
    assert len(wanted) == 2
    assert found == [(s, keys[rows].tolist(), keys[cores].tolist()) for s, rows, cores in wanted]


@pytest.mark.parametrize(("gap", "sizes"), [(1, [6000]), (1.01, [3000, 3000])])
def test_blocks_that_touch_at_one_pair_of_rows_at_most(spark, gap, sizes):
    """Two parallel lines, a block each, with one bridge or none. The probes cannot settle it."""
    along = np.arange(3000) / 4
    upper, lower = np.c_[along, np.full(3000, 1.5)], np.c_[along, np.zeros(3000)]
    upper[2900, 1], upper[2000, 1], lower[2500, 1] = gap, 1.1, 0.3
    query = Query(Subspace((0, 1), 1, 2), 1)
    with planned(spark, np.r_[upper, lower], 3000) as plan, cut_along(1):
        found = clusters_of(plan.every_cluster([query], Counter()))
        assert plan.work["partitioned_second_meetings"] == 1
    assert [len(rows) for _, rows, _ in found] == sizes


def cut_along(column):
    """Make the layout cut one column, however thick the rim is there."""
    thinnest = layout._thinnest_cut

    def cut(keys, points, before, eps):
        return thinnest(keys, points[:, [column]], before, eps)._replace(column=column)

    return patch.object(layout, "_thinnest_cut", cut)


def test_nothing_is_found_in_noise_or_in_missing_values(spark):
    values = np.c_[np.arange(200.0), np.full(200, np.nan)]
    queries = [Query(Subspace(columns, 0.5, 1), 1) for columns in [(0,), (1,), (0, 1)]]
    with planned(spark, values, 50) as plan:
        assert clusters_of(plan.every_cluster(queries, Counter())) == []


@pytest.mark.parametrize(("id", "adaptive"), [("name", True), (None, False)])
def test_ids_hold_still_in_a_frame_that_is_shuffled_anew_at_each_use(spark, id, adaptive):
    chance = F.expr("reflect('java.lang.Math', 'random')")  # unlike rand(), it has no seed
    groups = spark.range(10_000).selectExpr("'r' || id as name", "10 * (id div 5) as x")
    frame = groups.withColumn("y", F.col("x")).withColumn("lot", chance).repartition(5, "lot")
    changes = {"spark.sql.adaptive.enabled": adaptive, BLOCK_ROWS_SETTING: 1200}
    with settings(spark, changes):
        table = table_from_frame(frame.drop("lot"), ReadingOptions(id=id, columns=["x", "y"]))
        with PartitionedPlan(spark, table, fit_scaling(table, "none"), "euclidean") as plan:
            members = plan.every_cluster([Query(Subspace((0, 1), 1, 4), 1)], Counter()).members
            joined = members.join(table.rows.frame(spark), "key").groupBy("cluster")
            found = joined.agg(F.count("*"), F.min("f0") == F.max("f0")).collect()
        table.release()
    assert sorted(map(tuple, found)) == [(rank, 5, True) for rank in range(2000)]
