from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sspc_spark.compute.items import draw_rows
from sspc_spark.compute.source import gather
from sspc_spark.errors import UserError
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.reading.items import item_source
from sspc_spark.reading.reading import read_like, read_table

LINES = st.tuples(st.integers(0, 9), st.sampled_from("abcdefg"), st.integers(-2, 4))
SHOP = "who,what,many,day\n01,tea,1,x\n01,jam,2,x\n02,tea,1,x\n03,ink,,x\n,tea,1,x\n03,tea,0,x\n"


@settings(max_examples=40)
@given(lines=st.lists(LINES, max_size=40), most=st.integers(1, 8))
def test_against_a_dense_table(read, lines, most):
    lines = [*lines, (10, "y", 1), (11, "z", 1)]
    sums = Counter()
    for row, item, amount in lines:
        sums[row, item] += amount
    holders = Counter(item for (_, item), amount in sums.items() if amount > 0)
    items = sorted(sorted(holders, key=lambda item: (-holders[item], item))[:most])
    ids = sorted({row for row, _, _ in lines})
    dense = np.array([[sums[row, item] > 0 for item in items] for row in ids])

    text = "c,p,q\n" + "".join("{},{},{}\n".format(*line) for line in lines)
    table = read(text, pivot="c,p,q", items=most)
    assert (table.features, gather(table).keys.tolist()) == (items, ids)
    np.testing.assert_array_equal(gather(table).values, dense)
    some = [len(items) - 1, 0, 0]
    np.testing.assert_array_equal(gather(table, some).values, dense[:, some])


def test_it_says_what_it_left_out(read):
    table = read(SHOP, pivot="who,what,many", items=2)
    assert (table.features, table.skipped) == (["ink", "tea"], {"day": "not in --pivot"})
    assert table.rows.collect()["id"].to_pylist() == ["01", "02", "03"]
    notes = " ".join(table.notes)
    for fact in (
        "2 commonest of 3 items",
        "such as jam",
        "25.0%",
        "no what: 1.",
        "counts as 0: 1.",
    ):
        assert fact in notes


def test_items_can_be_named(read):
    assert read(SHOP, pivot="who,what,many", exclude="tea").features == ["ink", "jam"]
    assert read(SHOP, pivot="who,what,many", columns="tea,jam").features == ["jam", "tea"]
    assert read(SHOP, pivot="who,what").skipped["tea"].startswith("constant")


def test_new_lines_get_the_runs_items(read, saved, no_spark):
    first = read(SHOP, pivot="who,what,many")
    again = read_like(saved(SHOP), first.reading, ReadingOptions(), no_spark)
    assert again.fingerprint == first.fingerprint
    later = saved("who,what,many\n08,tea,1\n09,pen,1\n")
    table = read_like(later, first.reading, ReadingOptions(), no_spark)
    assert gather(table).values.tolist() == [[0, 0, 1], [0, 0, 0]]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"pivot": "who"}, "two or three"),
        ({"pivot": "who,what,day"}, "'day' holds text"),
        ({"pivot": "who,what", "label": "many"}, "'01' has more than one label"),
        ({"pivot": "who,what", "exclude": "rum"}, "no item 'rum'"),
        ({"pivot": "who,what", "items": 20_001}, "limit is 20,000"),
    ],
)
def test_refusals(read, options, cause):
    with pytest.raises(UserError, match=cause):
        read(SHOP, **options)


def weighed(path, no_spark, **options):
    return read_table(path, ReadingOptions(**options), no_spark, use_categories=True)


def amounts_of(table):
    return draw_rows(item_source(table), 1, 0).amounts.toarray()


def test_the_concise_search_gets_summed_amounts_even_of_items_that_all_have(saved, no_spark):
    text = "who,what,many\n1,tea,1\n1,jam,2\n1,tea,2.5\n2,tea,5\n2,jam,1\n2,jam,-1\n"
    table = weighed(saved(text), no_spark, pivot="who,what,many")
    assert amounts_of(table).tolist() == [[2, 3.5], [0, 5]]
    other = weighed(saved(text.replace("2.5", "4")), no_spark, pivot="who,what,many")
    assert other.fingerprint != table.fingerprint


@pytest.mark.parametrize("name", ["{}", "m{:02}"])
def test_a_member_of_a_network_holds_its_own_column(saved, no_spark, name):
    def lines(pairs):
        return saved("a,b\n" + "".join(f"{name},{name}\n".format(*pair) for pair in pairs))

    friends = [(a, b) for a in range(10, 50) for b in range(10, 50) if a != b and a % 5 == b % 5]
    table = weighed(lines(friends), no_spark, pivot="a,b")
    assert item_source(table).is_network
    assert amounts_of(table).diagonal().tolist() == [1] * 40
    later = read_like(lines([(10, 11), (99, 11)]), table.reading, ReadingOptions(), no_spark)
    assert amounts_of(later)[:, :3].tolist() == [[1, 1, 0], [0, 1, 0]]

    bought = 10 + np.argwhere(np.random.default_rng(0).random((40, 40)) < 0.2)
    assert not item_source(weighed(lines(bought), no_spark, pivot="a,b")).is_network
