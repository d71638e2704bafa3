"""The charts of one cluster against all rows, drawn from samples of both."""

import math
from typing import Any, NamedTuple

import numpy as np

from sspc_spark.report.page import BLUE, GREY, Html, chart, chart_text

_BINS = 36
_POINTS = 500  # of each kind in a scatter plot
_MOST_LEVELS = 24  # a column with no more distinct values gets a bar for each


class Column(NamedTuple):
    name: str
    members: np.ndarray  # NaN where missing
    everyone: np.ndarray


def histogram(column: Column) -> Html:
    """Bars are shares of the members and of all rows, so the two compare at any cluster size."""
    edges, ticks = _bins(column)
    centres, traces = edges[:-1] / 2 + edges[1:] / 2, []
    for name, values, colour in _kinds(column.everyone, column.members):
        counts, _ = np.histogram(values[~np.isnan(values)], edges)
        traces.append(
            {
                "type": "bar",
                "x": _rounded(centres, edges[1] - edges[0])[counts > 0],
                "y": np.round(counts / max(1, len(values)), 4)[counts > 0],
                "width": (edges[1] - edges[0]) * (0.6 if colour == BLUE else 0.92),
                "marker": {"color": colour},
                "hovertemplate": f"%{{y:.1%}} of {name}<extra></extra>",
            }
        )
    layout = {
        "height": 120,
        "barmode": "overlay",
        "showlegend": False,
        "hovermode": "x",
        "xaxis": {"range": edges[[0, -1]], "fixedrange": True, "showline": True, "nticks": 6}
        | ticks,
        "yaxis": {"tickformat": ".0%", "nticks": 4, "fixedrange": True},
    }
    return chart(traces, layout, f"The distribution of {column.name} in the cluster and overall")


def scatter(across: Column, up: Column) -> Html:
    random = np.random.default_rng(0)
    axes, coordinates = {}, []
    for axis, column in (("xaxis", across), ("yaxis", up)):
        edges, ticks = _bins(column)
        step = edges[1] - edges[0]
        title = {"text": chart_text(column.name, 32)}
        axes[axis] = {"range": [edges[0] - step / 4, edges[-1] + step / 4], "title": title} | ticks
        # Equal values would hide each other: those of a discrete column are spread a little.
        spread = 0.3 * step if ticks else 0.0
        coordinates.append(
            [
                _rounded(values + spread * random.uniform(-1, 1, len(values)), step)
                for values in (column.everyone, column.members)
            ]
        )
    traces = []
    for name, (x, y), colour in _kinds(*zip(*coordinates, strict=True)):
        whole = np.flatnonzero(~np.isnan(x) & ~np.isnan(y))
        shown = whole[:: max(1, math.ceil(len(whole) / _POINTS))]
        traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "name": name,
                "x": x[shown],
                "y": y[shown],
                "marker": {"color": colour, "size": 5, "opacity": 0.7},
                "hoverinfo": "skip",
            }
        )
    layout = {"height": 300, "showlegend": False, **axes}
    return chart(traces, layout, f"{up.name} against {across.name}, in the cluster and overall")


def _kinds(everyone: Any, members: Any) -> list[tuple[str, Any, str]]:
    return [("all rows", everyone, GREY), ("the cluster", members, BLUE)]


def _bins(column: Column) -> tuple[np.ndarray, dict[str, Any]]:
    """Evenly spaced edges, and for a discrete column the ticks to put under its bars."""
    low, high = _window(column)
    values = np.concatenate([column.members, column.everyone])
    levels = np.unique(values[(low <= values) & (values <= high)])
    if len(levels) < 2:
        half = max(0.5, abs(low) * 1e-6)
        return low + half * np.array([-3.0, -1, 1, 3]), {"tickvals": [low]}
    gap = np.diff(levels).min()
    if high - low < 1000 * gap:
        steps = (levels - low) / gap
        if np.allclose(steps, np.round(steps), rtol=0, atol=0.01):
            # On a grid, every bin must span equally many of its values, or bars would alternate.
            count = round(steps[-1]) + 1
            each = math.ceil(count / _BINS)
            edges = low - gap / 2 + gap * each * np.arange(math.ceil(count / each) + 1)
            every = math.ceil(len(levels) / 6)
            return edges, {"tickvals": levels[::every]} if count <= _MOST_LEVELS else {}
    return np.linspace(low, high, _BINS + 1), {}


def _window(column: Column) -> tuple[float, float]:
    """What the axis shows: both samples, less far-out values that would squash the rest."""
    ends = []
    for values in (column.members, column.everyone):
        if len(values := np.sort(values[np.abs(values) < 1e300])):
            tail = len(values) // 100
            reach = (values[-1 - tail] - values[tail]) / 2
            near = values[(values >= values[tail] - reach) & (values <= values[-1 - tail] + reach)]
            ends += [near[0], near[-1]]
    return (float(min(ends)), float(max(ends))) if ends else (0.0, 0.0)


def _rounded(values: np.ndarray, step: float) -> np.ndarray:
    """To a hundredth of a bin, which is below a pixel and keeps the page small."""
    if not 1e-15 < step < 1e15:
        return values
    return np.round(np.clip(values, -1e200, 1e200), 2 - math.floor(math.log10(step)))
