import numpy as np

from sspc_spark.measures.saving import saving
from sspc_spark.model.clusters import Cluster


def test_only_a_true_group_saves_and_only_once():
    random = np.random.default_rng(0)
    points = random.uniform(0, 100, (900, 5))
    points[:300, :2] = random.normal(30, 2, (300, 2))
    points[::50, 4] = np.nan

    def saved(*clusters):
        return saving(points, [Cluster(columns, 1, 1, rows, rows) for columns, rows in clusters])

    group, half, others = np.arange(300), np.arange(150), np.arange(300, 600)
    assert saved(((0, 1), group)) > saved(((0, 1), half)) >= 0
    assert saved(((0, 1), group), ((0, 1), group)) == saved(((0, 1), group)) > 0.03
    assert saved() == saved(((2, 3), others)) == saved(((0, 1), np.arange(900))) == 0
    assert saved(((0,), group)) < 0.01  # the column's own histogram says as much
