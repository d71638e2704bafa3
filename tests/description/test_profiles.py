import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from sspc_spark.compute import source
from sspc_spark.measures.recurrence import best_jaccards
from sspc_spark.model.description import describe
from tests.description.described import described

CELLS = st.one_of(st.integers(-3, 3).map(float), st.floats(-1e6, 1e6), st.just(np.nan))


def by_group(description, frame, labels):
    """The frame's rows for each line of the profiles."""
    clusters = description.groups.clusters
    return [*(frame[labels == c] for c in clusters), frame[~np.isin(labels, clusters)], frame]


@settings(max_examples=60)
@given(arrays(float, (15, 3), elements=CELLS), arrays(int, 15, elements=st.integers(-1, 3)))
def test_a_small_tables_means_and_medians_are_exact(values, labels):
    frame = pd.DataFrame(values, columns=list("abc"))
    description = described(frame, labels)
    parts = by_group(description, frame, labels)
    np.testing.assert_allclose(description.profiles.mean, [p.mean() for p in parts], atol=1e-6)
    np.testing.assert_allclose(description.profiles.median, [p.median() for p in parts], atol=1e-99)


def test_a_large_table_is_counted_whole_however_it_is_split(monkeypatch):
    monkeypatch.setattr(describe, "_WHOLE_CELLS", 0)
    random, rows = np.random.default_rng(0), 200_000
    labels = random.choice([-1, 0, 1, 2], rows, p=[0.1, 0.6, 0.2997, 0.0003])
    frame = pd.DataFrame(
        {
            "money": random.lognormal(labels, 2),
            "visits": np.where(random.random(rows) < 0.2, np.nan, random.poisson(3 + labels)),
            "plan": np.where(random.random(rows) < 0.3 + 0.2 * labels, "gold", "basic"),
        }
    )
    description = described(frame, labels, outcomes=["plan"])
    profiles = description.profiles
    assert len(description.sample.values) < rows / 10
    for at, part in enumerate(by_group(description, frame, labels)):
        assert profiles.mean[at, :2] == pytest.approx(part[["money", "visits"]].mean())
        assert profiles.shares[2][at, 1] == (part.plan == "gold").mean()
        assert profiles.median[at, 1] == part.visits.median()
        assert (part.money < profiles.median[at, 0]).mean() == pytest.approx(
            0.5, abs=0.01 if at == 2 else 0.001
        )
    monkeypatch.setattr(source, "BLOCK_CELLS", 30_001)
    again = described(frame, labels, outcomes=["plan"])
    assert np.array_equal(again.profiles.median, profiles.median) and again.case == description.case


@given(*[arrays(int, 12, elements=st.integers(-1, 3))] * 2)
def test_recurrence_is_the_best_jaccard_index(labels, again):
    def best(ours):
        theirs = [again == other for other in range(4)]
        return max((ours & one).sum() / (ours | one).sum() for one in theirs)

    expected = [best(labels == c) if c in labels else np.nan for c in range(4)]
    np.testing.assert_allclose(best_jaccards(labels, again, 4), expected)
