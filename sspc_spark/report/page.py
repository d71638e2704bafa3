"""The shell of every page: one HTML file that needs no network, and in which text stays text.

Charts are Plotly figures, written as plain dicts and drawn in the browser. Only the script in
the `plotly` package is used: importing the package would cost more than making the page.
"""

import base64
import gzip
import html
import importlib.util
import json
import math
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from sspc_spark.report.wording import printable, shortened

# Blue, orange and grey stay apart under every common kind of colour blindness.
BLUE, ORANGE, GREY, INK = "#0072b2", "#e69f00", "#b4bcc6", "#1c2530"
SEQUENTIAL = [[0, "#f1f6fa"], [0.5, "#6fb1d8"], [1, "#06456e"]]
# Okabe and Ito's seven and then Tol's. A cluster's number always stands beside its colour.
_COLOURS = [BLUE, ORANGE, "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#b8a900"]
_COLOURS += ["#332288", "#882255", "#117733", "#aa4499", "#44aa99"]

# Should text ever be taken for markup, the browser still fetches nothing.
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
_POLICY += "img-src data: blob:; base-uri 'none'; form-action 'none'"


class Html(str):
    """Markup. Any other string is text, and is escaped wherever it is put."""


def tag(name: str, *content: Any, **attributes: Any) -> Html:
    """An element. Content is `Html`, text, None or lists of them; `class_` stands for `class`."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{html.escape(printable(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Html(f"<{name}{written}>{_markup(content)}</{name}>")


def section(heading: Any, *content: Any, lead: str | None = None, **attributes: Any) -> Html:
    opening = tag("h2", heading), lead and tag("p", lead, class_="lead")
    return tag("section", opening, content, **attributes)


def folded(heading: str, *content: Any) -> Html:
    """Hidden until it is opened, or printed."""
    return tag("details", tag("summary", heading), content)


def colour_of(place: int) -> str:
    return _COLOURS[place % len(_COLOURS)]


def badge(number: int, place: int) -> Html:
    """A cluster's number in its colour, which leads to its section."""
    look = {"class_": "badge", "style": f"border-color:{colour_of(place)}"}
    return tag("a", number, href=f"#cluster-{number}", aria_label=f"Cluster {number}", **look)


def tiles(figures: Iterable[tuple[str, str]]) -> Html:
    """A row of headline figures, each a value and what it is."""
    cards = [tag("div", tag("b", value), tag("span", meaning)) for value, meaning in figures]
    return tag("div", cards, class_="tiles")


def table(headings: Sequence[Any], rows: Iterable[Sequence[Any]], kind: str | None = None) -> Html:
    head = tag("thead", tag("tr", [tag("th", heading, scope="col") for heading in headings]))
    body = tag("tbody", [tag("tr", [tag("td", cell) for cell in row]) for row in rows])
    return tag("div", tag("table", head, body, class_=kind), class_="scroll")


def embedded(data: Any) -> Html:
    """For the page's script. Arrays may be NumPy's."""
    text = json.dumps(_plain(data), separators=(",", ":"))
    return tag("script", Html(text.replace("<", "\\u003c")), type="application/json")


def chart(traces: list[dict[str, Any]], layout: dict[str, Any], title: str) -> Html:
    """A Plotly figure and a button that saves it. Put users' text in it through `chart_text`.

    `layout` needs a `height`. `title` is plain text, for the saved picture and screen readers.
    """
    data = embedded({"data": traces, "layout": layout, "title": chart_text(title, 90)})
    height = f"height:{layout['height']}px"
    drawing = tag("div", data, class_="chart", style=height, role="img", aria_label=title)
    save = tag("button", "Save picture", type="button", aria_label=f"Save picture: {title}")
    return tag("figure", drawing, save)


def chart_text(text: str, longest: int = 60) -> str:
    """Users' text for a chart, where Plotly would act on tags, `%{...}` and `$...$`."""
    escaped = html.escape(shortened(printable(text), longest), quote=False)
    return escaped.replace("%", "&#37;").replace("$", "&#36;")


def page(title: str, subtitle: str, *content: Any) -> str:
    header = tag("header", tag("p", subtitle), tag("h1", title))
    body = tag("main", header, tag("noscript", "The charts need JavaScript."), *content)
    scripts = [tag("script", _asset("page.js"))]
    if '<div class="chart"' in body:
        scripts.insert(
            0, tag("script", Html(_packed_plotly()), id="plotly", type="application/gzip")
        )
    head = tag(
        "head",
        Html('<meta charset="utf-8"><meta name="viewport" content="width=device-width">'),
        Html(f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'),
        tag("title", f"{title}: {subtitle}"),
        tag("style", _asset("page.css")),
    )
    return "<!doctype html>\n" + tag("html", head, tag("body", body, scripts), lang="en") + "\n"


def framed(whole_page: str) -> Html:
    """For a notebook, whose styles and scripts must not meet the page's."""
    look = 'style="width:100%;height:760px;border:0" sandbox="allow-scripts allow-downloads"'
    return Html(f'<iframe title="Report" {look} srcdoc="{html.escape(whole_page)}"></iframe>')


def _markup(content: Any) -> str:
    if isinstance(content, Html):
        return content
    if isinstance(content, list | tuple):
        return "".join(map(_markup, content))
    return "" if content is None else html.escape(printable(content))


def _plain(value: Any) -> Any:
    """As JSON has it: lists for arrays, and null for NaN."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _asset(name: str) -> Html:
    return Html(files("sspc_spark.report").joinpath(name).read_text(encoding="utf-8"))


@cache
def _packed_plotly() -> str:
    """plotly.js is nearly 5 MB as it comes, and under half of that this way."""
    package = importlib.util.find_spec("plotly")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("reports need the plotly package", name="plotly")
    script = Path(package.origin).with_name("package_data") / "plotly.min.js"
    return base64.b64encode(gzip.compress(script.read_bytes(), 1, mtime=0)).decode()
