"""All clusters in one picture: sampled rows on the two axes that tell the clusters apart best."""

from typing import Any

import numpy as np

from sspc_spark.model.description.describe import Description
from sspc_spark.model.schema import Kind
from sspc_spark.report.axes import axis_for
from sspc_spark.report.findings import Portrait
from sspc_spark.report.page import GREY, INK, Html, chart, chart_text, colour_of

_POINTS = 3000
_SHRINKAGE = 0.2  # added to each standardised column's variance within clusters
_JITTER = 0.012  # of an axis, where many rows would fall on one point

_Placed = tuple[np.ndarray, list[dict[str, Any]]]  # rows × 2, and Plotly's settings for each axis


def cluster_map(description: Description, portraits: list[Portrait], columns: list[int]) -> Html:
    sample = description.sample.thinned(_POINTS)
    kinds = [description.features.columns[at].kind for at in columns]
    if kinds == [Kind.NUMBER] * 2:
        points, axes = _on_own_axes(description, sample.values, sorted(columns))
    else:
        points, axes = _projected(description, sample.values, sample.groups, columns)
    if len(np.unique(points, axis=0)) < 0.9 * len(points):
        extent = np.nan_to_num(np.fmax.reduce(points) - np.fmin.reduce(points))
        noise = np.random.default_rng(0).normal(size=points.shape)
        points = points + _JITTER * np.where(extent > 0, extent, 1) * noise
    others = ~np.isin(sample.groups, [portrait.group for portrait in portraits])
    traces = [_dots(points[others], "Other rows", GREY)] if others.any() else []
    badges = []
    for portrait in portraits:
        own, colour = points[sample.groups == portrait.group], colour_of(portrait.group)
        own = own[~np.isnan(own).any(axis=1)]
        traces.append(_dots(own, chart_text(f"{portrait.number}: {portrait.name}", 70), colour))
        if len(own):
            x, y = own[np.abs(own - np.median(own, axis=0)).sum(axis=1).argmin()]
            look = {"bgcolor": "#fff", "bordercolor": colour, "borderwidth": 2, "borderpad": 2}
            text = {"text": f"<b>{portrait.number}</b>", "font": {"color": INK}, "showarrow": False}
            badges.append({"x": x, "y": y, "yshift": 18} | text | look)
    layout = {"height": 480, "xaxis": axes[0], "yaxis": axes[1], "annotations": badges}
    return chart(traces, layout | {"showlegend": False}, "All clusters together")


def _dots(points: np.ndarray, name: str, colour: str) -> dict[str, Any]:
    x, y = ([float(f"{value:.9g}") for value in along] for along in points.T.tolist())
    look = {"mode": "markers", "marker": {"color": colour, "size": 5, "opacity": 0.6}}
    return {"x": x, "y": y, "name": name, "hovertemplate": f"{name}<extra></extra>"} | look


def _on_own_axes(description: Description, values: np.ndarray, columns: list[int]) -> _Placed:
    placed, layouts = [], []
    for at in columns:
        axis = axis_for(values[:, at])
        reach = axis.high / 4 - axis.low / 4
        is_near = (values[:, at] >= axis.low - reach) & (values[:, at] <= axis.high + reach)
        placed.append(np.where(is_near, axis.place(values[:, at]), np.nan))
        title = chart_text(description.features.names[at]) + (" (log scale)" if axis.knee else "")
        layouts.append(axis.layout() | {"title": {"text": title}})
    return np.column_stack(placed), layouts


def _projected(
    description: Description, values: np.ndarray, groups: np.ndarray, columns: list[int]
) -> _Placed:
    """Fisher's discriminants. Where one is enough, the rows' spread gives the other."""
    parts = [_standardised(description, at, values[:, at]) for at in columns]
    sources = np.repeat(columns, [part.shape[1] for part in parts])
    data = np.hstack([*parts, np.zeros((len(values), 1))])  # so that there are two axes
    present, places = np.unique(groups, return_inverse=True)
    means = np.array([data[groups == group].mean(axis=0) for group in present])
    inside = data - means[places]
    within = inside.T @ inside / len(data)
    sizes, directions = np.linalg.eigh(within + _SHRINKAGE * np.eye(len(within)))
    whitening = directions / np.sqrt(sizes)
    first, second = np.triu_indices(len(means), 1)
    gaps = (means[first] - means[second]) @ whitening
    # Near pairs count for more than far ones, which almost any view tells apart.
    gaps /= 1 + np.square(gaps).sum(axis=1, keepdims=True)
    between = gaps.T @ gaps
    spread = whitening.T @ within @ whitening
    between += 0.01 * (np.trace(between) or 1) * spread
    points = data @ whitening @ np.linalg.eigh(between)[1][:, :-3:-1]
    layouts = []
    for along in points.T:
        closest = sources[np.argsort(-np.abs(along @ data[:, :-1]).round(6), kind="stable")]
        names = [description.features.names[at] for at in list(dict.fromkeys(closest))[:2]]
        title = "mostly " + " and ".join(chart_text(name, 24) for name in names)
        layouts.append({"title": {"text": title}, "showticklabels": False, "showgrid": False})
    return points.round(3), layouts


def _standardised(description: Description, column: int, values: np.ndarray) -> np.ndarray:
    """Rows × one number, or × a few categories, centred, with a total variance of 1."""
    if description.features.columns[column].kind == Kind.CATEGORY:
        codes, counts = np.unique(values, return_counts=True)
        data = 1.0 * (values[:, None] == codes[np.argsort(-counts)[:12]])
    else:
        axis = axis_for(values)
        low, high = axis.place([axis.low, axis.high])
        data = np.clip(axis.place(values), low, high)[:, None]
        data = (data - low) / (high - low) if high > low else data * 0
        data = np.nan_to_num(data, nan=np.nansum(data) / max(1, np.sum(data == data)))
    data = data - data.mean(axis=0)
    return data / (np.sqrt(data.var(axis=0).sum()) or 1)
