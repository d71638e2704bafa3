import json
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from sspc_spark.report.axes import axis_for
from sspc_spark.report.run_page import run_page
from sspc_spark.report.wording import printable
from tests.report.made_findings import HOSTILE, awkward, customers, findings_of, planted


class Parsed(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.elements, self.texts, self.chart_texts, self.figures = [], [], [], []
        self.feed(markup)

    def handle_starttag(self, name, attributes):
        self.elements.append((name, dict(attributes)))

    def handle_data(self, data):
        name, attributes = self.elements[-1] if self.elements else ("", {})
        if attributes.get("type") == "application/json":
            self.figures.append(json.loads(data))
        elif name == "text":
            self.chart_texts.append(data)
        elif name not in ("script", "style"):
            self.texts.append(data)

    @property
    def text(self):
        return "".join(self.texts)

    def assert_inert(self):
        for name, attributes in self.elements:
            assert name not in ("img", "iframe", "link")
            assert not any(key.startswith("on") or key == "src" for key in attributes)
            targets = [value for key, value in attributes.items() if key.endswith("href")]
            assert all(target.startswith(("#", "data:image/png")) for target in targets)


@pytest.mark.parametrize("make", [customers, lambda: planted(8, 30)])
def test_the_sizes_add_up_with_the_largest_first(make):
    findings = make()
    overview = run_page(findings).partition("All clusters together")[0]
    *sizes, total = (int(n.replace(",", "")) for n in re.findall(r">([\d,]+) \(\d+%\)<", overview))
    assert sum(sizes) == total == findings.rows
    assert sizes[0] == findings.description.primary_sizes.max()


def test_users_text_stays_text():
    page = Parsed(run_page(awkward()))
    page.assert_inert()
    assert all(printable(name) in page.text for name in HOSTILE[:-1])


def test_a_wide_result_makes_a_page_that_can_be_mailed():
    assert len(run_page(planted(1500, 12, rows=650, search="sparse")).encode()) < 3_000_000


def test_an_empty_result_explains_itself():
    page = run_page(planted(3, 0, suggested_clusters=5))
    assert "--clusters 5" in Parsed(page).text and len(page) < 20_000


def test_a_skewed_columns_ordinary_rows_fill_its_axis():
    values = np.random.default_rng(0).lognormal(6, 2, 2000)
    axis = axis_for(values)
    assert np.ptp(axis.place(np.quantile(values, [0.25, 0.75]))) > 0.25 * np.ptp(
        axis.place([axis.low, axis.high])
    )
    assert {"100", "1,000"} <= set(axis.layout()["ticktext"])


def test_a_far_out_value_does_not_squash_the_axis():
    axis = axis_for(np.append(np.random.default_rng(0).random(500), -9999))
    assert (axis.low, axis.high, axis.knee) == pytest.approx((0, 1, None), abs=0.02)


@pytest.mark.filterwarnings("error")
@settings(max_examples=150)
@given(
    arrays(
        float,
        st.tuples(st.sampled_from([1, 6, 45]), st.integers(1, 3)),
        elements=st.floats(allow_infinity=False),
    ),
    st.integers(1, 3),
    st.integers(0, 1),
)
def test_any_numbers_can_be_shown(values, clusters, outside):
    labels = np.arange(len(values)) % (clusters + outside)
    labels[labels == clusters] = -1
    findings = findings_of(pd.DataFrame(values).add_prefix("c"), labels)
    assert 'id="cluster-0"' in run_page(findings)
