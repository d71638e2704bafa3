"""The charts that show a run's top clusters side by side."""

from collections import Counter
from typing import Any

import numpy as np

from sspc_spark.report.findings import Findings
from sspc_spark.report.page import BLUE, DIVERGING, GREY, INK, Html, chart, chart_text, tag
from sspc_spark.report.traits import Trait
from sspc_spark.report.wording import percent

MAP_COLUMNS = 64
_ROW_HEIGHT = 26
_PALE_BLUES = [[0, "#f1f6fa"], [1, "#56a5d6"]]  # dark figures can be read on all of them


def mapped_columns(findings: Findings, traits: list[list[Trait]]) -> list[str]:
    """In the table's order. If they are too many: each cluster's most telling ones."""
    merit: Counter[str] = Counter()
    for own in traits:
        for rank, trait in enumerate(own):
            merit[trait.name] = max(merit[trait.name], -rank + len(findings.features))
    chosen = {name for name, _ in merit.most_common(MAP_COLUMNS)}
    return [name for name in findings.features if name in chosen]


def column_map(findings: Findings, traits: list[list[Trait]], columns: list[str]) -> Html:
    """A cell for each column of a cluster, coloured by where its members lie among all rows."""
    places = {name: place for place, name in enumerate(columns)}
    levels = np.full((len(traits), len(columns)), np.nan)
    hovers = [[""] * len(columns) for _ in traits]
    for row, (cluster, own) in enumerate(zip(findings.top, traits, strict=True)):
        for trait in (trait for trait in own if trait.name in places):
            levels[row, places[trait.name]] = _level(trait.members, trait.everyone)
            hovers[row][places[trait.name]] = (
                f"Cluster {cluster.number}, {chart_text(trait.name)}<br>"
                f"{trait.inside} against {trait.overall}"
            )
    scale = {"tickvals": [0.03, 0.5, 0.97], "ticktext": ["low", "middle", "high"]}
    cells = _cells(levels, hovers, DIVERGING) | {
        "showscale": True,
        "colorbar": scale | {"thickness": 10, "outlinewidth": 0, "lenmode": "pixels", "len": 90},
    }
    names = [chart_text(name, 24) for name in columns]
    longest = min(24, max(map(len, columns)))
    slanted = longest * len(columns) > 100
    angle = -90 if len(columns) > 40 else -55 if slanted else 0
    layout = {
        "height": max(110, 40 + _ROW_HEIGHT * len(traits)) + slanted * 6 * longest,
        "xaxis": _ticks(names) | {"side": "top", "tickangle": angle},
        "yaxis": _cluster_axis(findings),
    }
    # Pale cells everywhere lead the eye from a filled one to its row's and column's names.
    grid = _cells(np.zeros(levels.shape, int), [], [[0, "#f4f6f8"], [1, "#f4f6f8"]])
    figure = chart([grid | {"hoverinfo": "skip"}, cells], layout, "Which columns each cluster has")
    width = f"min-width:{200 + 12 * len(columns)}px;max-width:{200 + 100 * len(columns)}px"
    return tag("div", tag("div", figure, style=width), class_="scroll")


def sizes(findings: Findings) -> Html:
    counts = [cluster.size for cluster in findings.top] + [findings.rows - findings.clustered_rows]
    names = [f"Cluster {cluster.number}" for cluster in findings.top] + ["In no cluster"]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": counts,
        "y": range(len(counts)),
        "text": [f"{count:,} ({percent(count, findings.rows)})" for count in counts],
        "textposition": "outside",
        "cliponaxis": False,
        "hoverinfo": "skip",
        "marker": {"color": [BLUE] * len(findings.top) + [GREY]},
    }
    layout = {
        "height": 40 + _ROW_HEIGHT * len(counts),
        "xaxis": {"visible": False, "fixedrange": True, "range": [0, 1.45 * max(counts)]},
        "yaxis": _ticks(names) | {"autorange": "reversed"},
    }
    return chart([bars], layout, "The rows in each cluster, and in none")


def overlap(findings: Findings) -> Html:
    shares = findings.overlap / np.array([[max(1, cluster.size)] for cluster in findings.top])
    np.fill_diagonal(shares, np.nan)
    hovers = [
        [
            f"{percent(shared, own.size)} of cluster {own.number} is also in cluster "
            f"{other.number} ({shared:,} rows)"
            for other, shared in zip(findings.top, row, strict=True)
        ]
        for own, row in zip(findings.top, findings.overlap.tolist(), strict=True)
    ]
    figures = [[f"{100 * s:.0f}" if s >= 0.005 else "" for s in row] for row in shares.tolist()]
    cells = _cells(shares, hovers, _PALE_BLUES) | {"text": figures, "texttemplate": "%{text}"}
    cells["textfont"] = {"size": 11, "color": INK}
    layout = {
        "height": 40 + _ROW_HEIGHT * (len(findings.top) + 1),
        "xaxis": _ticks([str(cluster.number) for cluster in findings.top]) | {"tickangle": 0},
        "yaxis": _cluster_axis(findings),
    }
    return chart([cells], layout, "The share of each cluster's rows that another cluster has too")


def _level(members: np.ndarray, everyone: np.ndarray) -> float:
    """The share of all rows below the median member, equal rows counting half."""
    members, everyone = members[~np.isnan(members)], everyone[~np.isnan(everyone)]
    if not len(members) or not len(everyone):
        return 0.5
    middle = np.sort(members)[len(members) // 2]
    return round(float(np.mean(everyone < middle) + np.mean(everyone == middle) / 2), 3)


def _cells(shares: np.ndarray, hovers: list[list[str]], colours: list[Any]) -> dict[str, Any]:
    return {
        "type": "heatmap",
        "z": shares,
        "zmin": 0,
        "zmax": 1,
        "colorscale": colours,
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
        "hovertext": hovers,
        "hoverinfo": "text",
        "hoverongaps": False,
    }


def _ticks(names: list[str]) -> dict[str, Any]:
    """By position, or Plotly would read names such as 2024 as numbers or dates."""
    return {
        "tickvals": range(len(names)),
        "ticktext": names,
        "ticklabelstandoff": 4,
        "showgrid": False,
        "showline": False,
        "fixedrange": True,
    }


def _cluster_axis(findings: Findings) -> dict[str, Any]:
    return _ticks([f"Cluster {c.number}" for c in findings.top]) | {"autorange": "reversed"}
