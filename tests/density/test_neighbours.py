import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sspc_spark.density.dbscan import dbscan
from tests.reference import as_lists, brute_clusters


@given(st.integers(0, 300), st.integers(1, 4), st.integers(1, 9), st.booleans(), st.integers(0, 99))
def test_clusters_equal_brute_force(rows, width, tau, chebyshev, seed):
    points = np.random.default_rng(seed).integers(0, 12, (rows, width)).astype(float)
    settings = (1.0 + seed % 2, tau, "chebyshev" if chebyshev else "euclidean", 1 + seed % 3)
    assert as_lists(dbscan(points, *settings)) == as_lists(brute_clusters(points, *settings))
