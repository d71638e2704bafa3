import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import norm

from sspc_spark.compute import source, statistics
from sspc_spark.compute.sampling import draw_sample
from sspc_spark.compute.source import ArraySource
from sspc_spark.model.scaling import Scaling, fit_scaling

KINDS = ["robust", "range", "normal", "none"]


def awkward_table(rows=3000):
    random = np.random.default_rng(0)
    columns = [
        random.normal(size=rows),
        random.lognormal(sigma=9, size=rows) * random.choice([-1, 1], rows),
        5e6 + random.random(rows),
        random.integers(-1, 4, rows) * 1.0,
        np.where(random.random(rows) < 0.004, 7.0, 0.0),
        np.where(random.random(rows) < 0.5, np.nan, random.random(rows)),
    ]
    return np.column_stack(columns)


def scaled(values, kind):
    return fit_scaling(ArraySource(values), kind).apply(values)


def test_each_scaling_follows_its_formula():
    x = awkward_table()
    least, low, high, most = np.nanpercentile(x, [0, 1, 99, 100], axis=0)
    low, high = np.where(low == high, least, low), np.where(low == high, most, high)
    np.testing.assert_array_equal(scaled(x, "robust"), 100 * (x - low) / (high - low))
    np.testing.assert_array_equal(scaled(x, "range"), 100 * (x - least) / (most - least))
    z = (x - np.nanmean(x, axis=0)) / np.nanstd(x, axis=0)
    np.testing.assert_allclose(scaled(x, "normal"), 100 * norm.cdf(z), rtol=1e-6)
    np.testing.assert_array_equal(scaled(x, "none"), x)


@pytest.mark.parametrize("kind", KINDS)
def test_the_fit_ignores_order_and_blocks(kind, monkeypatch):
    x = awkward_table()
    whole = fit_scaling(ArraySource(x), kind).as_json()
    monkeypatch.setattr(source, "BLOCK_CELLS", 4000)
    monkeypatch.setattr(statistics, "_TALLY_ENTRIES", 1)
    monkeypatch.setattr(statistics, "_SORTED_VALUES", 0)
    shuffled = np.random.default_rng(1).permutation(x)
    assert fit_scaling(ArraySource(shuffled), kind).as_json() == whole
    np.testing.assert_array_equal(Scaling.from_json(whole).apply(x), scaled(x, kind))


@settings(max_examples=40)
@given(arrays(float, (7,), elements=st.floats(-1e150, 1e150, allow_subnormal=False)))
def test_percentiles_equal_numpys_after_several_passes(magnitudes):
    x = np.outer(np.random.default_rng(0).integers(-999, 999, 900), magnitudes).reshape(-1, 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(statistics, "_TALLY_ENTRIES", 1)
        patch.setattr(statistics, "_SORTED_VALUES", 0)
        found = statistics.percentiles(ArraySource(x), [0, 1, 49, 99, 100])
    np.testing.assert_allclose(found, np.percentile(x, [0, 1, 49, 99, 100], axis=0), 0, 1e-300)


@pytest.mark.parametrize("sorted_values", [0, 100])
@pytest.mark.parametrize("kind", KINDS[:3])
def test_constant_empty_and_vast_columns(kind, sorted_values, monkeypatch):
    monkeypatch.setattr(statistics, "_SORTED_VALUES", sorted_values)
    x = np.array([[0.1, np.nan, -1.7e308], [0.1, np.nan, 0], [np.nan, np.nan, 1.7e308]])
    result = scaled(x, kind)
    np.testing.assert_array_equal(result[:, 0], [0, 0, np.nan])
    assert np.isnan(result[:, 1]).all()
    assert result[0, 2] < result[1, 2] == pytest.approx(50) and np.isfinite(result[2, 2])


def test_samples_are_nested_and_ignore_blocks(monkeypatch):
    table = ArraySource(awkward_table())
    large = draw_sample(table, 900, seed=3).keys
    monkeypatch.setattr(source, "BLOCK_CELLS", 500)
    assert np.array_equal(draw_sample(table, 900, seed=3).keys, large)
    assert len(set(large)) == 900 and set(draw_sample(table, 90, seed=3).keys) < set(large)
    assert not np.array_equal(draw_sample(table, 900, seed=4).keys, large)
