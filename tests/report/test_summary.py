from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sspc_spark.report.summary import summary_text
from sspc_spark.report.traits import traits_of
from sspc_spark.report.wording import listed, percent, printable, span
from tests.report.made_findings import awkward, findings_of, planted

NAMES = [f"c{number}" for number in range(70)]
FINITE = st.floats(allow_nan=False, allow_infinity=False)


def test_a_cluster_is_told_in_the_inputs_units():
    values = np.array([[3.1, 5], [3.4, 5], [1.0, 2], [9.8, 7]])
    findings = findings_of(values, ["pressure", "gear"], [([0, 1], [0, 1])], missing={"gear": 1})
    assert summary_text(findings).splitlines() == [
        "plant.csv: Found 1 cluster in 4 rows and 2 columns. It holds 2 rows (50%).",
        "",
        "Cluster 0: 2 rows, 50%, in 2 columns",
        "  pressure  3.10 to 3.40  against 1.0 to 9.8 overall",
        "  gear      5             against 2 to 7 overall",
        "",
        "Missing values: 1 in gear.",
    ]


def test_the_most_telling_columns_come_first():
    values = np.random.default_rng(0).random((1000, 4))
    values[:100, 1] *= 0.5
    values[:100, 2] = 0.5 + values[:100, 2] / 100  # in the middle, where the mean says nothing
    values[300:, 3] = np.nan
    findings = findings_of(values, list("abcd"), [(np.arange(100), [0, 1, 2, 3])])
    told = traits_of(findings, findings.top[0])
    assert [trait.name for trait in told] == list("cdba")
    assert told[1].overall.endswith("in the 30% of all rows that have it")


def test_a_range_that_few_members_stretch_also_says_where_most_are():
    values = np.array([[0], *[[40], [42]] * 20, [100], [70]], float)
    text = summary_text(findings_of(values, ["x"], [(np.arange(42), [0])]))
    assert "x  0 to 100 (mostly 40 to 42)  against 0 to 100 overall" in text


@pytest.mark.parametrize(
    ("members", "others", "said"),
    [
        ([1] * 18 + [0] * 2, [0] * 80, "is 1 for 90% against 18% overall"),
        ([0] * 20, [1] * 80, "is 0 for all against 20% overall"),
        ([1, 1, 1, 0] * 300, [0] * 1200, "is 1 for about 75% against about 45% overall"),
        ([1, 2, 5, 0] * 5, [0] * 80, "0 to 5, above 0 for 75% against 15% overall"),
        (
            [1, 2, 3, 9] * 5,
            [7, 8] * 40,
            "1 to 9 (middle half 1 to 3) against 1 to 9 (7 to 8) overall",
        ),
    ],
)
def test_where_ranges_say_nothing_shares_do(members, others, said):
    values = np.array(members + others, float)[:, None]
    findings = findings_of(values, ["x"], [(np.arange(len(members)), [0])])
    (trait,) = traits_of(findings, findings.top[0])
    assert f"{trait.inside} against {trait.overall}" == said


def test_columns_left_out_for_one_reason_share_a_line():
    skipped = {"a": "constant (0)", "b": "text (such as 'x')", "c": "constant (1)"}
    lines = summary_text(planted(NAMES, [], skipped=skipped)).splitlines()
    assert lines[-2:] == ["  a (0) and c (1): constant", "  b: text (such as 'x')"]


def test_many_wide_clusters_stay_short():
    text = summary_text(planted(NAMES, [60] * 12, cluster_count=5000))
    assert len(text.splitlines()) < 70
    assert "41 more" in text and "4,990 more clusters" in text


def test_what_was_left_out_noted_and_scored_is_said_without_control_characters():
    text = summary_text(awkward())
    assert all(line.isprintable() for line in text.split("\n"))
    assert "Note: \\x1b[2Jline\\nbreak\\u202e looks like a code" in text
    assert "(unnamed): a row counter" in text
    assert text.endswith("matched_f1 0.812, f1 0.900, ari 0.000")


@pytest.mark.parametrize(
    ("search", "advice"),
    [("concise", "--min-size"), ("exhaustive", "Raise --eps"), ("sparse", "--clusters")],
)
def test_an_empty_result_says_what_to_try(search, advice):
    text = summary_text(replace(planted(NAMES, []), search=search))
    assert "No cluster was found in 2,000 rows and 70 columns" in text and advice in text


@pytest.mark.parametrize(
    ("low", "high", "shown"),
    [
        (5_000_000.1, 5_000_000.2, "5,000,000.10 to 5,000,000.20"),
        (1990, 2024, "1990 to 2024"),
        (-0.001, 9.8, "0.0 to 9.8"),
        (0, 2.5e-9, "0 to 2.5e-09"),
        (-0.0, 0.0, "0"),
        (1234.567, 1234.567, "1234.567"),
        (np.nan, np.nan, "no values"),
    ],
)
def test_ranges_keep_the_digits_that_matter(low, high, shown):
    assert span(low, high) == shown


@given(FINITE, FINITE)
def test_any_range_reads_back_close_to_its_ends(a, b):
    low, high = sorted((a / 2, b / 2))
    ends = [float(end.replace(",", "")) for end in span(low, high).split(" to ")]
    assert (ends[0], ends[-1]) == pytest.approx((low, high), rel=1e-14, abs=high / 9 - low / 9)


def test_shares_lists_and_plain_text():
    shares = [percent(part, 10_000) for part in (0, 1, 40, 1204, 9960, 9999, 10_000)]
    assert shares == ["0%", "under 0.1%", "0.4%", "12%", "99.6%", "over 99.9%", "100%"]
    assert [listed("abc"[:n], 2) for n in (1, 2, 3)] == ["a", "a and b", "a, b and 1 more"]
    assert printable("größe\u00a0温度") == "größe\u00a0温度"
