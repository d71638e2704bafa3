"""A sweep's report.html, from what its sweep.json holds."""

from typing import Any

from sspc_spark.report.page import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    SEQUENTIAL,
    Html,
    chart,
    page,
    section,
    table,
    tag,
    tiles,
)
from sspc_spark.report.sweep_text import (
    Entry,
    Sweep,
    at_size,
    by_cell,
    cell_of,
    outcome,
    pearson,
    score,
    setting,
    sureness,
    swept,
    tick,
    title,
)
from sspc_spark.report.wording import counted, duration

_LABELLED_CELLS = 150  # a heat map with more has no room for numbers
_LINE_COLOURS = [BLUE, ORANGE, "#009e73", "#cc79a7", "#56b4e9", "#d55e00", GREY]
_MARKERS = ["circle", "square", "diamond", "triangle-up", "cross"]


def sweep_page(sweep: Sweep) -> str:
    best, measure = sweep["best"], sweep["measure"]
    figures = [
        *((tick(sweep, best, [axis]), f"best {title([axis])}") for axis in swept(sweep)),
        (score(best), measure),
        (f"{len(sweep['predictions']):,}", "cells"),
        (duration(sweep["seconds"]), "in all"),
    ]
    maps = [_heat_map(sweep, size) for size in reversed(sweep["sample_rows"])]
    return page(
        sweep["input"].rstrip("/").rpartition("/")[2],
        f"Sweep of the {sweep['search']} search",
        tag("p", outcome(sweep), class_="headline"),
        tiles(figures),
        tag("p", sureness(sweep), class_="finding"),
        sweep["warnings"]
        and section("Take care", tag("ul", [tag("li", w) for w in sweep["warnings"]])),
        section(
            "The grid at each sample size",
            tag("div", maps, class_="pair"),
            lead=f"Mean {measure} over the trials, on one colour scale. The best cell of each size "
            "is framed. Brackets mark a cell that found nothing, or only clusters of everything.",
        ),
        section(
            "Do the sample sizes agree?",
            _across_cells(sweep),
            _agreement(sweep),
            lead="Where the lines rise and fall together, a small sample is enough to choose by. "
            "Bars show one standard deviation over the trials.",
        ),
        section("Every cell", _ranking(sweep), lead=f"On {counted(best['sample_rows'], 'row')}."),
        section(
            "Commands",
            tag("p", "The best cell on all rows", _link_to_run(sweep), ":"),
            tag("pre", best["command"]),
            tag("p", "This sweep:"),
            tag("pre", sweep["command"]),
        ),
    )


def _link_to_run(sweep: Sweep) -> list[Any]:
    link = tag("a", "its report", href="run/report.html")
    return [" (", link, ")"] if sweep["settings"]["apply"] else []


def _caption(cell: Entry) -> str:
    return f"({score(cell)})" if cell["trivial"] else score(cell)


def _heat_map(sweep: Sweep, size: int) -> Html:
    axes, lines = swept(sweep), by_cell(sweep, at_size(sweep, size))
    means = [cell["mean"] for cell in sweep["cells"] if cell["mean"] is not None] or [0]
    low, high = min(means), max(max(means), min(means) + 1e-9)
    trace = {
        "type": "heatmap",
        "z": [[cell["mean"] for cell in line] for line in lines],
        "text": [[f"{setting(sweep, c)}<br>{score(c, True)}" for c in line] for line in lines],
        "hoverinfo": "text",
        "colorscale": SEQUENTIAL,
        "zmin": low,
        "zmax": high,
        "xgap": 2,
        "ygap": 2,
        "showscale": len(sweep["predictions"]) > _LABELLED_CELLS,
    }
    labels, frames = [], []
    for y, line in enumerate(lines):
        for x, cell in enumerate(line):
            dark = cell["mean"] is not None and cell["mean"] - low > 0.6 * (high - low)
            font = {"color": "#fff" if dark else INK, "size": min(12, 110 // len(line))}
            labels.append(
                {"x": x, "y": y, "text": _caption(cell), "showarrow": False, "font": font}
            )
            if cell["rank"] == 0:
                box = {"x0": x - 0.48, "x1": x + 0.48, "y0": y - 0.48, "y1": y + 0.48}
                frames.append(box | {"type": "rect", "line": {"color": ORANGE, "width": 3}})
    layout = {
        "height": min(700, 120 + 44 * len(lines)),
        "xaxis": _axis(title(axes[:1]), [tick(sweep, cell, axes[:1]) for cell in lines[0]]),
        "yaxis": _axis(title(axes[1:]), [tick(sweep, line[0], axes[1:]) for line in lines]),
        "annotations": [] if trace["showscale"] else labels,
        "shapes": frames,
    }
    rows = counted(size, "row")
    return tag("div", tag("h3", rows), chart([trace], layout, f"{sweep['measure']} on {rows}"))


def _axis(name: str, ticks: list[str]) -> dict[str, Any]:
    every = 1 + len(ticks) // 25
    places = range(0, len(ticks), every)
    return {
        "title": {"text": name},
        "tickvals": places,
        "ticktext": ticks[::every],
        "range": [-0.5, len(ticks) - 0.5],
        "showgrid": False,
    }


def _across_cells(sweep: Sweep) -> Html:
    traces = []
    for at, size in enumerate(reversed(sweep["sample_rows"])):
        cells, colour = at_size(sweep, size), _LINE_COLOURS[at % len(_LINE_COLOURS)]
        spreads = [cell["deviation"] or 0 for cell in cells]
        traces.append(
            {
                "name": counted(size, "row"),
                "y": [cell["mean"] for cell in cells],
                "text": [f"{setting(sweep, cell)}<br>{score(cell, True)}" for cell in cells],
                "hoverinfo": "text+name",
                "mode": "lines+markers",
                "line": {"color": colour},
                "marker": {"symbol": _MARKERS[at % len(_MARKERS)], "size": 7},
                "error_y": {"array": spreads, "thickness": 1, "width": 0, "color": colour},
            }
        )
    ticks = [tick(sweep, cell, swept(sweep)) for cell in cells]
    layout = {
        "height": 380,
        "xaxis": _axis(title(swept(sweep)), ticks) | {"tickangle": -45},
        "yaxis": {"title": {"text": sweep["measure"]}},
        "showlegend": True,
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom"},
    }
    return chart(traces, layout, f"{sweep['measure']} across the cells, a line for each size")


def _agreement(sweep: Sweep) -> Html | None:
    rows = [
        ["{:,} and {:,}".format(*pair["sample_rows"]), pearson(pair), pair["cells"]]
        for pair in sweep["correlations"]
    ]
    return table(["Sample rows", "Pearson r", "Cells compared"], rows) if rows else None


def _ranking(sweep: Sweep) -> Html:
    predicted = {cell_of(one): one["seconds"] for one in sweep["predictions"]}
    cells = at_size(sweep, sweep["best"]["sample_rows"])
    rows = [
        [
            setting(sweep, cell),
            score(cell, True),
            "" if cell["skipped"] else f"{cell['clusters']:,.1f}".removesuffix(".0"),
            "" if cell["skipped"] else duration(predicted[cell_of(cell)]),
            cell["skipped"] or ("nothing, or only everything" if cell["trivial"] else ""),
        ]
        for cell in sorted(cells, key=lambda cell: (cell["rank"] is None, cell["rank"] or 0))
    ]
    return table(["Cell", sweep["measure"], "Clusters", "Predicted time on all rows", "Note"], rows)
