import pytest

from sspc_spark.report.page import framed
from sspc_spark.report.run_page import run_page
from tests.browser import chromium, opened
from tests.report.made_findings import HOSTILE, awkward, customers, planted

pytestmark = pytest.mark.deployment

BEYOND_THE_EDGE = """() => [...document.querySelectorAll("main *:not(svg *, option)")]
    .filter((one) => one.getBoundingClientRect().right > innerWidth + 1)
    .map((one) => one.tagName)"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def written(tmp_path):
    def write(markup):
        (tmp_path / "report.html").write_text(markup, encoding="utf-8")
        return tmp_path / "report.html"

    return write


def test_the_keyboard_saves_a_titled_picture_and_compares_two_clusters(browser, written):
    with opened(browser, written(run_page(customers()))) as page:
        assert page.locator(".finding").bounding_box()["y"] < 300
        page.evaluate("""() => {
            const draw = Plotly.toImage;
            Plotly.toImage = (figure, size) => {
                window.saved = draw(structuredClone(figure), {...size, format: "svg"});
                return draw(figure, size);
            };
        }""")
        for _ in range(4):  # three clusters' links, and then the first chart's button
            page.keyboard.press("Tab")
        with page.expect_download() as download:
            page.keyboard.press("Enter")
        assert download.value.suggested_filename == "plant-csv-All-clusters-together.png"
        assert download.value.path().read_bytes().startswith(b"\x89PNG")
        picture = page.evaluate("async () => decodeURIComponent(await saved)")
        assert ">All clusters together<" in picture and ">1: Month-to-month<" in picture

        page.locator("#compare select").last.focus()
        page.keyboard.press("ArrowDown")
        lines = [line.split("\t") for line in page.locator("#compare tr").all_inner_texts()]
        assert lines[0] == ["Column", "Cluster 1", "Cluster 0", "All rows"]
        assert lines[1] == ["churn = Yes", "60.0%", "10.0%", "35.0%"]
        assert lines[2] == ["contract = Month-to-month", "100%", "0%", "50%"]


def test_on_a_phone_a_swipe_over_a_chart_scrolls_the_page(browser, written):
    phone = {"width": 380, "has_touch": True, "is_mobile": True}
    with opened(browser, written(run_page(customers())), **phone) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 380
        chart = page.locator(".chart").first
        chart.scroll_into_view_if_needed()
        top, before = chart.bounding_box()["y"], page.evaluate("scrollY")
        send = page.context.new_cdp_session(page).send
        for step, kind in enumerate(["touchStart", *["touchMove"] * 10]):
            finger = {"x": 200, "y": top + 300 - 20 * step}
            send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
        page.wait_for_timeout(200)
        assert page.evaluate("scrollY") > before + 100


def test_print_keeps_every_table_within_the_paper(browser, written):
    with opened(browser, written(run_page(planted(30, 10)))) as page:
        assert not page.locator("pre:visible").count()
        page.evaluate("Plotly.Plots.resize = () => {}; dispatchEvent(new Event('beforeprint'))")
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 700, "height": 1000})  # A4 within its margins
        assert not page.locator("table:not(:visible), pre:not(:visible)").count()
        assert page.evaluate(BEYOND_THE_EDGE) == []


def test_hostile_names_are_shown_as_typed_in_a_notebooks_frame(browser, written):
    with opened(browser, written('<meta charset="utf-8">' + framed(run_page(awkward())))) as page:
        report = page.frames[-1]
        assert report.title() == f"{HOSTILE[0]}: Clusters"  # which a script would change
        assert not report.locator("img, a[href^=http], svg a").count()
        assert {HOSTILE[3], HOSTILE[5]} <= set(report.locator("svg text").all_text_contents())
