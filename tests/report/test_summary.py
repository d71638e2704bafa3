from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sspc_spark.report.summary import summary_text
from sspc_spark.report.wording import listed, number, percent, printable
from tests.report.made_findings import awkward, customers, findings_of, planted

FINITE = st.floats(allow_nan=False, allow_infinity=False)


def test_the_first_lines_say_which_cluster_churns_and_how_far_to_trust_it():
    lines = summary_text(customers()).splitlines()
    assert lines[:7] == [
        "plant.csv: Found 3 clusters in 3,000 rows and 4 columns. They hold 2,850 rows (95%).",
        "churn = Yes is highest in cluster 1 (Month-to-month): 60.0%, against 35.0% overall. "
        "It is lowest in cluster 2 (high tenure): 10.0%.",
        "",
        "Cluster 1: Month-to-month",
        "  1,500 rows, 50%. Stands apart, stable.",
        "  churn = Yes                60.0%  against 35.0% overall",
        "  contract = Month-to-month   100%  against 50% overall",
    ]
    assert (
        "  600 rows, 20%. A cut, unstable. It also fits 2,400 rows counted under other clusters."
        in lines
    )
    assert not any("noise" in line for line in lines)


def test_the_most_telling_columns_are_chosen_among_all():
    values = np.random.default_rng(0).random((400, 1200))
    values[:100, 601] *= 0.5
    values[:100, 1199] = 0.5 + values[:100, 1199] / 100  # in the middle, where a mean says nothing
    [portrait] = findings_of(pd.DataFrame(values).add_prefix("c"), [0] * 100 + [-1] * 300).portraits
    assert [trait.figure.name for trait in portrait.traits[:2]] == ["c1199", "c601"]


@pytest.mark.parametrize(
    ("members", "others", "name", "said"),
    [
        ([1] * 8 + [0] * 12, [0] * 80, "often x", "x = 1  40%  against 8% overall"),
        ([0] * 20, [1] * 80, "no x", "x = 1  0%  against 80% overall"),
        ([5, 9, 0, 0, 0] * 4, [0] * 80, "often x", "x is not 0  40%  against 8% overall"),
        ([900, 1200, 9e9] * 2, range(94), "very high x", "x  1,200  against 49.5 overall"),
        ([1990, 1991] * 10, range(1950, 2030), "x near 1990", "x  1990  against 1990 overall"),
    ],
)
def test_a_column_is_told_by_what_is_typical(members, others, name, said):
    frame = pd.DataFrame({"x": [*members, *others]})
    lines = summary_text(findings_of(frame, [0] * len(members) + [-1] * len(others))).splitlines()
    assert (lines[2], lines[4]) == (f"Cluster 0: {name}", f"  {said}")


@pytest.mark.parametrize(
    ("own", "other", "name"),
    [
        ("No", "Yes", "no x"),
        ("No", "DSL", "no x"),
        ("y", "n", "x"),
        ("n", "b", "x = n"),
        ("DSL", "Fiber optic", "x DSL"),
    ],
)
def test_a_category_is_named_as_people_would(own, other, name):
    findings = findings_of(pd.DataFrame({"x": [own] * 20 + [other] * 80}), [0] * 20 + [-1] * 80)
    assert findings.portraits[0].name == name


def test_no_two_clusters_share_a_name():
    findings = findings_of(
        pd.DataFrame({"x": np.repeat([1, 2, 3, 3, 90], [3, 3, 3, 3, 200])}),
        np.repeat(range(5), [3, 3, 3, 3, 200]),
    )
    assert len({portrait.name for portrait in findings.portraits}) == 5


def test_columns_left_out_for_one_reason_share_a_line():
    skipped = {"a": "constant (0)", "b": "text (such as 'x')", "c": "constant (1)"}
    lines = summary_text(planted(3, 0, skipped=skipped)).splitlines()
    assert lines[-2:] == ["  a (0) and c (1): constant", "  b: text (such as 'x')"]


def test_many_clusters_stay_short():
    text = summary_text(planted(8, 149, rows=1500))
    assert len(text.splitlines()) < 70
    assert "And 137 more clusters (1,370 rows, 91%)" in text


def test_what_was_left_out_noted_and_scored_is_said_without_control_characters():
    text = summary_text(awkward())
    assert all(line.isprintable() for line in text.split("\n"))
    assert "Note: \\x1b[2Jline\\nbreak\\u202e looks like a code" in text
    assert "(unnamed): a row counter" in text
    assert text.endswith("matched_f1 0.812, f1 0.900, ari 0.000")


@pytest.mark.parametrize(
    ("run", "said", "unsaid"),
    [
        ({"suggested_clusters": 4}, ["one population", "--clusters 4"], ["--eps", "--min-size"]),
        ({"suggested_clusters": 4, "command": None}, ["clusters=4"], ["--"]),
        ({"given": {"min_size"}}, ["Leave out --min-size"], ["one population", "--eps"]),
        ({"search": "exhaustive", "given": {"eps"}}, ["Raise --eps"], ["--min-size", "blank"]),
        (
            {"search": "subspace", "given": {"eps"}, "missing": {"c1": 900}},
            ["out c1"],
            ["--search"],
        ),
    ],
)
def test_the_advice_for_an_empty_result_fits_the_run(run, said, unsaid):
    findings = planted(3, 0)
    text = summary_text(replace(findings, run=replace(findings.run, **run)))
    assert "No cluster was found in 2,000 rows and 3 columns" in text
    assert all(words in text for words in said) and not any(words in text for words in unsaid)


@pytest.mark.parametrize(
    ("value", "spread", "shown"),
    [
        (5_000_000.123, 0.5, "5,000,000.12"),
        (873.4, 900, "873"),
        (2.5e-9, 1, "2.5e-09"),
        (-0.0, 1, "0"),
    ],
)
def test_numbers_keep_the_digits_that_matter(value, spread, shown):
    assert number(value, spread) == shown


@given(FINITE, FINITE, st.floats(0))
def test_rounding_keeps_the_order_of_values(a, b, spread):
    low, high = (float(number(v, spread).replace(",", "")) for v in sorted((a / 2, b / 2)))
    assert low <= high and high == pytest.approx(max(a, b) / 2, rel=0.01)


def test_shares_lists_and_plain_text():
    shares = [percent(part, 10_000) for part in (0, 1, 40, 1204, 9960, 9999, 10_000)]
    assert shares == ["0%", "under 0.1%", "0.4%", "12%", "99.6%", "over 99.9%", "100%"]
    assert [listed("abc"[:n], 2) for n in (1, 2, 3)] == ["a", "a and b", "a, b and 1 more"]
    assert printable("größe\u00a0温度") == "größe\u00a0温度"
