"""Clusters side by side: all of them in their most telling columns, and any two in detail."""

from itertools import zip_longest

import numpy as np

from sspc_spark.model.description.profiles import ALL_ROWS
from sspc_spark.model.schema import Kind
from sspc_spark.report.figures import Figure, Form, figure_for
from sspc_spark.report.findings import Findings, Portrait
from sspc_spark.report.page import Html, badge, embedded, section, table, tag
from sspc_spark.report.traits import differences

_CLUSTERS_A_TABLE = 8  # what fits across a printed page
_LINES = 14
_COMPARED_COLUMNS, _DIFFERENCES = 120, 8
_LEAST_DIFFERENCE = 0.1


def _telling(portraits: list[Portrait]) -> list[Figure]:
    """Each cluster's most telling figure, then each one's second, and so on; one to a column."""
    figures: dict[int, Figure] = {}
    for traits in zip_longest(*(portrait.traits for portrait in portraits)):
        for trait in filter(None, traits):
            figures.setdefault(trait.figure.position, trait.figure)
    return list(figures.values())


def telling_columns(portraits: list[Portrait], most: int) -> list[int]:
    return [figure.position for figure in _telling(portraits)[:most]]


def side_by_side(findings: Findings, portraits: list[Portrait]) -> Html:
    groups = [portrait.group for portrait in portraits]
    figures = [
        figure_for(findings.description, figure.position, groups, figure.code)
        for figure in _telling(portraits)[: max(_LINES, len(portraits))]
    ]
    tables = []
    for start in range(0, len(portraits), _CLUSTERS_A_TABLE):
        some = portraits[start : start + _CLUSTERS_A_TABLE]
        lines = (
            [tag("bdi", f.label), f.text(ALL_ROWS), *(_shaded(f, one.group) for one in some)]
            for f in figures
        )
        headings = ["Column", "All rows", *(badge(one.number, one.group) for one in some)]
        tables.append(table(headings, lines, "shaded"))
    lead = (
        "Each cluster's typical value (its median), or the share of its rows. Orange is above "
        "all rows, and blue below."
    )
    return section("Side by side", tables, lead=lead)


def _shaded(figure: Figure, group: int) -> Html:
    if figure.is_share:
        level = figure.value(group) - figure.value(ALL_ROWS)
    else:
        sample = figure.description.sample
        values = sample.values[:, figure.position]
        weights = sample.weights * (values == values)
        sides = [1.0 * (values < v) - (values > v) for v in map(figure.value, (group, ALL_ROWS))]
        level = weights @ (sides[0] - sides[1]) / max(1, weights.sum())
    level = float(np.clip(np.nan_to_num(level), -1, 1))
    colour = "230 159 0" if level > 0 else "86 160 220"
    return tag("span", figure.text(group), style=f"background:rgb({colour}/{0.7 * abs(level):.2f})")


def two_clusters(findings: Findings, portraits: list[Portrait]) -> Html:
    """The page's script fills the table from the embedded lines."""
    description, groups = findings.description, [portrait.group for portrait in portraits]
    is_narrow = len(description.features.columns) <= _COMPARED_COLUMNS
    telling = telling_columns(portraits, _COMPARED_COLUMNS)
    columns = list(range(len(description.features.columns))) if is_narrow else telling
    apart = differences(description, groups, columns)
    known: dict[tuple[int, Form, int], int] = {}
    lines: list[list[str]] = []
    pairs = {}

    def line_of(figure: Figure) -> int:
        key = figure.position, figure.form, figure.code
        if key not in known:
            known[key] = len(lines)
            decimals = int(figure.position >= len(description.features.columns))
            lines.append([figure.label, *(figure.text(g, decimals) for g in [ALL_ROWS, *groups])])
        return known[key]

    plain = [figure_for(description, column, groups) for column in columns]
    for a, b in zip(*np.triu_indices(len(groups), 1), strict=True):
        most = np.argsort(-apart[a, b], kind="stable")[: 2 * _DIFFERENCES]
        figures = [
            figure_for(description, columns[at], [groups[a], groups[b]])
            if plain[at].column.kind == Kind.CATEGORY
            else plain[at]
            for at in most[apart[a, b, most] >= min(_LEAST_DIFFERENCE, apart[a, b].max())]
        ]
        unlike = {tuple(lines[at][1:]): at for at in map(line_of, figures[::-1])}  # drops repeats
        telling = sorted(unlike.values(), key=list(map(line_of, figures)).index)[:_DIFFERENCES]
        telling = [at for at in telling if lines[at][2 + a] != lines[at][2 + b]] or telling
        outcomes = dict.fromkeys(map(line_of, portraits[a].outcomes + portraits[b].outcomes))
        pairs[f"{a},{b}"] = [*outcomes, *telling]

    def chooser(name: str, chosen: int) -> Html:
        options = [
            tag("option", f"{one.number}: {one.name}", selected="" if at == chosen else None)
            for at, one in enumerate(portraits)
        ]
        return tag("label", name, tag("select", options))

    return section(
        "Compare two",
        tag("div", chooser("This cluster", 0), chooser("against", 1), class_="choosers"),
        tag("div", table(["Column", "", "", "All rows"], []), aria_live="polite"),
        embedded({"lines": lines, "pairs": pairs}),
        lead="The columns in which two clusters differ most.",
        id="compare",
    )
