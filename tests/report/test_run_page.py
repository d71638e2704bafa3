import json
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from sspc_spark.report.cluster_charts import Column, histogram
from sspc_spark.report.run_page import run_page
from sspc_spark.report.wording import printable
from tests.browser import rendered
from tests.report.made_findings import HOSTILE, awkward, findings_of, planted


def names(count):
    return [f"c{number}" for number in range(count)]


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


def test_the_page_has_every_part():
    values = np.array([[3.1, 5], [3.4, 5], [1.0, 5], [9.8, 7]])
    clusters = [([0, 1], [0, 1]), ([0, 1, 2], [1])]
    page = Parsed(run_page(findings_of(values, ["p", "gear"], clusters, scores={"ari": 0.25})))
    for said in (
        "2 rows, 50%: p 3.10 to 3.40 against 1.0 to 9.8 overall, and gear 5 against 5 to 7",
        "1 row is in no cluster",
        "ari0.250",
        "sspc cluster plant.csv --output run",
    ):
        assert said in page.text
    columns, sizes, overlap, *portraits = (figure["data"][-1] for figure in page.figures)
    assert columns["z"] == [[0.625, 0.375], [None, 0.375]]
    assert sizes["x"] == [2, 3, 1]
    assert overlap["z"] == [[None, 1], [2 / 3, None]]
    assert [trace["type"] for trace in portraits] == ["bar", "bar", "scatter", "bar"]
    assert (portraits[2]["x"], len(portraits[2]["y"])) == ([3.1, 3.4], 2)


def test_a_slight_overlap_is_said_and_not_drawn():
    values = np.random.default_rng(0).random((1000, 1))
    clusters = [(np.arange(502), [0]), (np.arange(500, 1000), [0])]
    text = Parsed(run_page(findings_of(values, ["x"], clusters))).text
    assert "Every row is in a cluster. No two clusters shown share more than 2 rows." in text
    assert "also in another" not in text


def test_users_text_stays_text():
    page = Parsed(run_page(awkward()))
    page.assert_inert()
    assert all(printable(name) in page.text for name in HOSTILE[:-1])


def test_the_widest_result_stays_under_five_megabytes():
    findings = planted(names(3000), [3000] * 12, rows=650, search="sparse")
    assert len(run_page(findings).encode()) < 3_000_000


def test_an_empty_result_explains_itself():
    page = run_page(planted(names(3), [], search="exhaustive"))
    assert "Raise --eps" in Parsed(page).text and len(page) < 20_000


def test_a_discrete_column_gets_a_bar_for_each_value():
    column = Column("stars", np.array([4.0, 4, 5, 5]), np.array([1, 2, 4, 4, 5, 5, 5, np.nan]))
    everyone, members = Parsed(histogram(column)).figures[0]["data"]
    assert (everyone["x"], everyone["y"]) == ([1, 2, 4, 5], [0.125, 0.125, 0.25, 0.375])
    assert (members["x"], members["y"]) == ([4, 5], [0.5, 0.5])


def test_a_far_out_value_does_not_squash_the_axis():
    everyone = np.append(np.random.default_rng(0).random(500), -9999)
    axis = Parsed(histogram(Column("x", everyone[:50], everyone))).figures[0]["layout"]["xaxis"]
    assert axis["range"] == pytest.approx([0, 1], abs=0.01)


@pytest.mark.filterwarnings("error")
@settings(max_examples=300)
@given(arrays(float, (6, 2), elements=st.floats(allow_nan=False, allow_infinity=False)))
def test_any_numbers_can_be_drawn(values):
    values[-1, 0] = np.nan
    values = np.tile(values, (8, 1))
    assert "Cluster 0" in run_page(findings_of(values, ["x", "y"], [([0, 1, 2] * 8, [0, 1])]))


@pytest.mark.deployment
@pytest.mark.parametrize(
    "make",
    [
        lambda: planted(names(75), [60, 1, 2]),
        lambda: planted(names(200), [200, 200], search="sparse"),
    ],
    ids=["wide-and-narrow", "sparse"],
)
def test_chromium_draws_every_chart(make, tmp_path):
    written = run_page(make())
    (tmp_path / "report.html").write_text(written, encoding="utf-8")
    page = Parsed(rendered(tmp_path / "report.html"))
    assert page.elements[0][1]["data-charts"] == "drawn"
    classes = [attributes.get("class", "") for _, attributes in page.elements]
    assert sum("js-plotly-plot" in one for one in classes) == len(Parsed(written).figures) > 10
    assert classes.count("point") > 1000


@pytest.mark.deployment
def test_chromium_shows_hostile_names_as_typed(tmp_path):
    (tmp_path / "report.html").write_text(run_page(awkward()), encoding="utf-8")
    page = Parsed(rendered(tmp_path / "report.html"))
    assert page.elements[0][1]["data-charts"] == "drawn"
    page.assert_inert()
    assert (
        f"{HOSTILE[0]}: Subspace clusters" in page.texts
    )  # the title, which a script would change
    assert {HOSTILE[3], HOSTILE[5]} <= set(page.chart_texts)
