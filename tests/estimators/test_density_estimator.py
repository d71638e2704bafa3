import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.generators import planted
from sspc_spark import SubspaceClustering
from sspc_spark.model import assign
from sspc_spark.neighbours.index import row_finder
from tests.reference import brute_neighbours


@parametrize_with_checks(
    [SubspaceClustering()],
    expected_failed_checks=lambda _: dict.fromkeys(
        ["check_estimator_sparse_array", "check_estimator_sparse_matrix"],
        "it takes whatever has predict_proba for a classifier of 2 or 4 classes",
    ),
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@settings(max_examples=60)
@given(st.integers(0, 2**32), st.sampled_from(["euclidean", "chebyshev"]), st.sampled_from([1, 2]))
def test_new_rows_join_every_cluster_with_a_core_in_reach(seed, metric, eps):
    rng = np.random.default_rng(seed)
    values = rng.integers(-6, 7, (260, 4)) * rng.choice([1.0, -1.0], (260, 4))
    values[rng.random(values.shape) < 0.05] = np.nan
    old, new = values[:160], values[160:]
    subspaces = [[0, 1], [1, 3], [0, 1, 3]]
    model = SubspaceClustering(eps=eps, tau=4, scale="none", metric=metric, subspaces=subspaces)
    model.fit(old)
    expected = np.zeros((len(new), len(model.clusters_)), bool)
    for rank, cluster in enumerate(model.clusters_):
        cores = old[np.ix_(cluster.cores, cluster.columns)]
        expected[:, rank] = brute_neighbours(new[:, cluster.columns], cores, eps, metric).any(
            axis=1
        )
    assert (model.predict_memberships(new).toarray() == expected).all()
    labels = model.predict(new)
    assert ((labels >= 0) == expected.any(axis=1)).all()
    assert expected[labels >= 0, labels[labels >= 0]].all()
    assert model.predict(old).tolist() == model.labels_.tolist()


@pytest.mark.parametrize(
    "options", [{}, {"search": "exhaustive", "eps": 4, "tau": 25, "scale": "normal"}]
)
def test_the_fitted_rows_get_their_memberships_back(options, monkeypatch):
    frame = pd.DataFrame(planted(900, 8, seed=3, clusters=4).values).add_prefix("x")
    frame.iloc[::23, 2] = np.inf
    model = SubspaceClustering(**options).fit(frame)
    assert len(model.clusters_) >= 4
    monkeypatch.setattr(assign, "KEPT_VALUES", 500)
    model = pickle.loads(pickle.dumps(model))
    assert model.predict(frame).tolist() == model.labels_.tolist()
    held = model.predict_memberships(frame).toarray().T
    assert [np.flatnonzero(h).tolist() for h in held] == [c.rows.tolist() for c in model.clusters_]


def test_equal_rows_are_found_among_colliding_hashes(monkeypatch):
    monkeypatch.setattr(row_finder, "_hashed", lambda points: points[:, 0].astype(np.uint64))
    finder = row_finder.RowFinder(np.array([[1.0, 5], [1, 6], [0, 6], [1, 7]]))
    assert finder.find(np.array([[1.0, 7], [1, 8], [0, 6], [2, 0], [1, 5]])).tolist() == [
        3,
        -1,
        2,
        -1,
        0,
    ]
