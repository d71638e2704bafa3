"""The model's arithmetic, against SciPy's."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sspc_spark import SubspaceClustering
from sspc_spark.model.mixture.components import Components
from sspc_spark.model.mixture.storing import from_bytes, to_bytes
from sspc_spark.search.concise.dependence import dependent_codes, dependent_pairs, random_ranks


def component(rng, width, factors):
    """One component, and its covariance."""
    deviation = rng.uniform(0.1, 2, width)
    loadings = np.linalg.qr(rng.normal(size=(width, width)))[0][:, :factors] * rng.uniform(0, 5)
    covariance = (np.eye(width) + loadings @ loadings.T) * np.outer(deviation, deviation)
    arrays = rng.normal(size=width), deviation, loadings, np.log([[0.25, 0.75]])
    one = Components(np.log([0.3]), *(array[None] for array in arrays), np.array([np.inf]))
    return one, covariance


@given(st.integers(0, 1000), st.integers(1, 7), st.integers(0, 6))
def test_blanks_are_marginalised_exactly(seed, width, factors):
    rng = np.random.default_rng(seed)
    one, covariance = component(rng, width, min(factors, width - 1))
    numbers, codes = rng.normal(size=(70, width)), rng.integers(-1, 2, (70, 1))
    numbers[rng.random(numbers.shape) < 0.3] = np.nan
    expected = np.log(0.3) + np.log([0.25, 0.75, 1])[codes[:, 0]]
    for row, line in enumerate(numbers):
        if (has := ~np.isnan(line)).any():
            normal = stats.multivariate_normal(one.mean[0, has], covariance[np.ix_(has, has)])
            expected[row] += normal.logpdf(line[has])
    assert one.log_joint(numbers, codes)[:, 0] == pytest.approx(expected)


def test_a_surprise_is_against_what_the_other_cells_predict():
    rng = np.random.default_rng(0)
    one, covariance = component(rng, 5, 3)
    numbers, precision = rng.normal(size=(9, 5)), np.linalg.inv(covariance)
    expected = 0.5 * ((numbers - one.mean) @ precision) ** 2 / np.diag(precision)
    assert one.surprises(0, numbers, np.ones((9, 1), int))[:, :5] == pytest.approx(expected)


def test_the_scan_gives_pearsons_statistic():
    rng = np.random.default_rng(1)
    angle = rng.uniform(0, 2 * np.pi, 1024)
    ranks = random_ranks(np.c_[np.cos(angle), rng.random(1024), np.sin(angle)], rng)
    pairs = dependent_pairs(ranks)
    table = np.histogram2d(ranks[0], ranks[2], 16, [(0, 1), (0, 1)])[0]
    excess = stats.chi2_contingency(table).statistic - stats.chi2.isf(0.005 / 12, 225)
    assert (pairs.first.tolist(), pairs.second.tolist()) == ([0], [2])
    assert pairs.excess[0] == pytest.approx(excess, rel=1e-5)


def test_few_valued_columns_get_the_g_test_of_their_complete_rows():
    rng = np.random.default_rng(2)
    values = rng.integers(0, 3, (4000, 3)).astype(float)
    values[:600, 2] = values[:600, 0]
    values[rng.random(values.shape) < 0.1] = np.nan
    pairs = dependent_codes(values, np.arange(3))
    g = stats.chi2_contingency(pd.crosstab(values[:, 0], values[:, 2]), lambda_="log-likelihood")
    assert (pairs.first.tolist(), pairs.second.tolist()) == ([0], [2])
    assert pairs.excess[0] == pytest.approx(g.statistic - stats.chi2.isf(0.005 / 9, 4), rel=0.01)


def regimes(rows, seed):
    """Three regimes, in each of which eight sensors follow one load."""
    rng = np.random.default_rng(seed)
    levels = np.random.default_rng(0).normal(0, 20, (3, 8))[rng.integers(0, 3, rows)]
    return levels + rng.normal(size=(rows, 1)) + rng.normal(0, 0.2, (rows, 8))


@pytest.fixture(scope="module")
def mixture():
    return SubspaceClustering().fit(regimes(1500, 1)).model_.labeller.mixture


def test_one_unseen_row_in_a_hundred_raises_an_alarm(mixture):
    assert 0.003 < np.mean(mixture.place(regimes(20_000, 2)).outlier > 0.99) < 0.025


def test_a_sensor_that_leaves_the_others_is_blamed(mixture):
    rows = regimes(200, 3)
    rows[:, 5] += 2  # within its own range, but not at this load
    placed = mixture.place(rows)
    assert np.mean(placed.outlier > 0.99) > 0.8
    assert np.mean(placed.outlier_column == 5) > 0.95


def test_a_stored_model_places_a_row_alike_in_any_batch(mixture):
    rows = regimes(150, 4)
    rows[::7, 2] = np.nan
    again = from_bytes(to_bytes(mixture))
    singly = [again.place(row[None]) for row in rows]
    for field in "cluster", "nearest", "probability", "outlier", "outlier_column":
        expected = getattr(mixture.place(rows), field)
        assert [getattr(one, field)[0] for one in singly] == expected.tolist()
