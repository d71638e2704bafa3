"""A cluster's chart: its values in a few columns, each over those of all rows."""

from typing import Any

import numpy as np

from sspc_spark.report.axes import Axis, axis_for
from sspc_spark.report.figures import Figure
from sspc_spark.report.page import GREY, Html, chart, chart_text
from sspc_spark.report.wording import percent

_BARS = 36
_PANEL_HEIGHT = 100


def histograms(figures: list[Figure], group: int, colour: str, title: str) -> Html:
    sample = figures[0].description.sample
    traces: list[dict[str, Any]] = []
    layout: dict[str, Any] = {"barmode": "overlay", "bargap": 0.08, "annotations": []}
    for panel, figure in enumerate(figures):
        values = sample.values[:, figure.position]
        everyone, members = values[sample.is_uniform], values[sample.groups == group]
        axis, suffix = axis_for(everyone, members), str(panel + 1) if panel else ""
        sides = [("All rows", GREY, 1.0), ("This cluster", colour, 0.75)]
        for (name, fill, opacity), bars in zip(sides, _bars(axis, everyone, members), strict=True):
            style = {"name": name, "marker": {"color": fill}, "opacity": opacity}
            place = {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}", "showlegend": panel == 0}
            traces.append(bars | style | place)
        top = 1 - (panel + 0.22) / len(figures)
        layout[f"xaxis{suffix}"] = axis.layout() | {"anchor": f"y{suffix}", "showgrid": False}
        layout[f"yaxis{suffix}"] = {"domain": [top - 0.56 / len(figures), top], "visible": False}
        caption = chart_text(figure.name) + (" (log scale)" if axis.knee else "")
        corner = {"x": 0, "y": top, "xref": "paper", "yref": "paper", "yanchor": "bottom"}
        layout["annotations"].append(corner | {"text": caption, "showarrow": False})
    layout["height"] = 44 + _PANEL_HEIGHT * len(figures)
    layout["legend"] = {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"}
    layout["margin"] = {"l": 14, "r": 14, "t": 24, "b": 8}
    return chart(traces, layout | {"showlegend": True}, title)


def _bars(axis: Axis, *sides: np.ndarray) -> list[dict[str, Any]]:
    """Each side at its own height, so that a narrow cluster does not flatten all rows."""
    shown = [values[(values >= axis.low) & (values <= axis.high)] for values in sides]
    centres = axis.place(np.unique(np.concatenate(shown)))
    if len(centres) > _BARS:
        steps = np.diff(centres)
        is_grid = axis.knee is None and np.allclose(steps / steps.min() % 1, 0) and len(steps) < 400
        width = (centres[-1] - centres[0]) / _BARS
        if is_grid:  # whole steps in every bar, or the bars would alternate
            width = steps.min() * np.ceil(width / steps.min())
        first = centres[0] + (width - is_grid * steps.min()) / 2
        centres = first + width * np.arange(_BARS + 1)
    bars = []
    for values, inside in zip(sides, shown, strict=True):
        nearest = np.searchsorted(centres[1:] / 2 + centres[:-1] / 2, axis.place(inside))
        counts = np.bincount(nearest, minlength=len(centres))
        filled = np.flatnonzero(counts)
        span = float(centres[-1] - centres[0]) if len(centres) > 1 else 1.0
        bars.append(
            {
                "type": "bar",
                "x": centres[filled],
                "y": (counts[filled] / max(1, counts.max(initial=0))).round(3),
                "width": 0.9 * max(np.diff(centres).min(initial=span), span / 80),
                "hovertext": [percent(count, len(values)) for count in counts[filled]],
                "hoverinfo": "text+name",
            }
        )
    return bars
