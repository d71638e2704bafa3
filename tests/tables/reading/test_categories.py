"""Categories and outcomes in files: the kinds and codes that the same rows get in memory."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from sspc_spark.compute.source import gather
from sspc_spark.errors import UserError
from sspc_spark.model.schema import Column, Kind
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.reading.arrays import read_array
from sspc_spark.reading.reading import read_like, read_table
from sspc_spark.reading.table import OUTCOMES

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "spend": rng.normal(50, 5, 200).round(2),
        "plan": rng.choice(["basic", "plus", "none", None], 200),
        "town": [f"t{n}" if n < 20 else f"city {n % 3}" for n in range(200)],
        "paid": rng.random(200) < 0.5,
        "doors": rng.choice(["2", "4", "5more"], 200),
        "zip": rng.choice(["01067", "80331"], 200),
        "branch": rng.choice([3, 17, np.nan], 200),
        "name": [f"person {n}" for n in range(200)],
        "joined": rng.choice(["2024-01-05", "2024-02-05"], 200),
    }
)


@pytest.fixture
def read_frame(tmp_path, no_spark):
    def read_it(frame=FRAME, kind="csv", use_categories=True, **options):
        getattr(frame, f"to_{kind}")(path := tmp_path / f"frame.{kind}", index=False)
        options = ReadingOptions(**options)
        return read_table(str(path), options, no_spark, use_categories=use_categories)

    return read_it


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_file_reads_as_the_frame_does(read_frame, kind):
    table, expected = read_frame(kind=kind, categories="branch"), read_array(FRAME, ["branch"])
    assert table.schema.positions(Kind.CATEGORY) == [1, 2, 3, 4, 5, 6]
    assert table.schema.columns[2].categories == ("city 0", "city 1", "city 2")
    assert (table.schema, table.skipped) == (expected.schema, expected.skipped)
    assert_array_equal(gather(table).values, expected.values)
    assert table.missing == FRAME[["plan", "branch"]].isna().sum().to_dict()


def test_categories_are_features_only_when_asked_for(read_frame):
    table = read_frame(use_categories=False, exclude="doors")
    assert table.schema.columns == tuple(map(Column, ["spend", "paid", "branch"]))
    with pytest.raises(UserError, match="only in the concise search"):
        read_frame(use_categories=False, categories="branch")


@pytest.mark.parametrize("use_categories", [True, False])
def test_outcomes_lie_beside_the_features(read_frame, use_categories):
    options = {"describe": "plan,spend,branch", "categories": "branch", "exclude": "doors"}
    table = read_frame(use_categories=use_categories, **options)
    expected = read_array(FRAME[["plan", "spend", "branch"]], ["branch"])
    assert table.described == expected.schema
    assert not set(table.features) & set(table.described.names)
    (batch,) = table.rows.collect().to_batches()
    assert_array_equal(OUTCOMES.matrix(batch, range(3)), expected.values)


def test_new_rows_get_the_runs_codes(read_frame, saved, no_spark):
    first = read_frame(columns="spend,plan", categories="branch", describe="paid")
    path = saved("branch,plan,spend\n17,plus,1\n5,gold,2\n,,3\n")
    later = read_like(path, json.loads(json.dumps(first.reading)), ReadingOptions(), no_spark)
    assert later.schema == first.schema
    assert_array_equal(gather(later).values, [[1, 2, 0], [2, 3, 2], [3, np.nan, np.nan]])


def test_a_word_processors_spelling_is_the_same_value():
    towns = pd.DataFrame({"town": ["L'Isle-Adam Est", "L’Isle–Adam\xa0Est", "Lyon", "Lyon"]})
    assert read_array(towns).values[:, 0].tolist() == [0, 0, 1, 1]


def test_the_fingerprint_covers_categories(read_frame):
    swapped = FRAME.assign(town=FRAME["town"][::-1].to_numpy())
    assert read_frame(swapped).fingerprint != read_frame().fingerprint


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"categories": "name"}, "'name' cannot be a category: it is free text"),
        ({"describe": "name"}, "'name' cannot be a category"),
        ({"describe": "plan", "columns": "plan"}, "'plan' is in --describe"),
    ],
)
def test_refusals(read_frame, options, cause):
    with pytest.raises(UserError, match=cause):
        read_frame(**options)


def test_a_slip_among_few_numbers_is_no_category(read_frame):
    with pytest.raises(UserError, match="holds numbers, but has '4x'"):
        read_frame(pd.DataFrame({"stars": [1, 2, 3, 4] * 9 + ["4x"]}))
