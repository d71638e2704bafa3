"""A run's report.html: the answer first, then each cluster, with the engineering folded away."""

import math
from typing import Any

from sspc_spark.model.description.profiles import ALL_ROWS
from sspc_spark.model.description.sql import in_dialect
from sspc_spark.report import sentences
from sspc_spark.report.advice import why_nothing
from sspc_spark.report.cluster_map import cluster_map
from sspc_spark.report.comparison import side_by_side, telling_columns, two_clusters
from sspc_spark.report.figures import Figure, Form
from sspc_spark.report.findings import Findings, Portrait
from sspc_spark.report.histograms import histograms
from sspc_spark.report.page import GREY, Html, badge, colour_of, folded, page, section, table, tag
from sspc_spark.report.wording import counted, listed, percent, shortened

SHOWN_CLUSTERS = 24

_TRAITS, _HISTOGRAMS = 6, 3  # for each cluster, before the fold
_LISTED_OUTCOMES = 3  # beside the clusters' sizes; each cluster's section has all
_MAPPED_COLUMNS = 40
_NAMED_COLUMNS = 100

_SEARCHES = {
    "concise": "Clusters",
    "exhaustive": "Clusters of the exhaustive search",
    "subspace": "Clusters in chosen columns",
    "sparse": "Sparse subspace clusters",
}


def run_page(findings: Findings) -> str:
    shown = findings.portraits[:SHOWN_CLUSTERS]
    body: list[Any] = [
        tag("p", sentences.outcome(findings), class_="headline"),
        [tag("p", one, class_="finding") for one in sentences.extremes(findings)],
    ]
    if shown:
        body += [_overview(findings, shown), _map(findings, shown)]
        if len(shown) > 1:
            body += [side_by_side(findings, shown), two_clusters(findings, shown)]
        body += [_portrait(findings, portrait) for portrait in shown]
    else:
        meaning, tries = why_nothing(findings)
        body.append(section("What that means", _bullets(tries), lead=meaning))
    return page(findings.run.title, _SEARCHES[findings.run.search], body, _engineering(findings))


def _bullets(lines: list[str]) -> Html:
    return tag("ul", [tag("li", line) for line in lines])


def _bar(share: float, colour: str) -> Html:
    width = 0 if math.isnan(share) else 100 * share
    return tag("span", tag("i", style=f"width:{width:.1f}%;background:{colour}"), class_="bar")


def _cell(figure: Figure, group: int, colour: str, decimals: int = 0) -> list[Any]:
    text, half = (
        tag("span", figure.text(group, decimals), class_="figure"),
        figure.middle_half(group),
    )
    if figure.is_share:
        return [text, _bar(figure.value(group), colour)]
    return [text, half and tag("small", f"half are {half}")]


def _overview(findings: Findings, shown: list[Portrait]) -> Html:
    """Every row is on exactly one line, but for the last."""
    has_trust = any(sentences.trust(portrait.facts) for portrait in shown)

    def line(name: Any, rows: int, group: int | None, colour: str, trust: str = "") -> list[Any]:
        size = tag("span", f"{rows:,} ({percent(rows, findings.rows)})", class_="figure")
        cells = [name, [size, _bar(rows / findings.rows, colour)]]
        for figure in findings.outcomes_of(group or 0)[:_LISTED_OUTCOMES]:
            value = tag("bdi", f"{figure.category} ") if _has_classes(figure) else None
            cells.append("" if group is None else [value, _cell(figure, group, colour, 1)])
        return cells + [trust] * has_trust

    lines = [
        line(
            tag("span", badge(one.number, one.group), tag("bdi", one.name), class_="named"),
            one.rows,
            one.group,
            colour_of(one.group),
            ", ".join(word for word, _ in sentences.trust(one.facts)),
        )
        for one in shown
    ]
    if more := findings.cluster_count - len(shown):
        rows = findings.clustered_rows - sum(portrait.rows for portrait in shown)
        lines.append(line(counted(more, "smaller cluster"), rows, None, GREY))
    if outside := findings.rows - findings.clustered_rows:
        is_a_group = findings.description.groups.sizes[-1] == outside
        group = len(findings.portraits) if is_a_group else None
        lines.append(line("In no cluster", outside, group, GREY))
    lines.append(line(tag("b", "All rows"), findings.rows, ALL_ROWS, GREY))
    outcomes = findings.outcomes_of(ALL_ROWS)[:_LISTED_OUTCOMES]
    headings = [f"Commonest {f.name}" if _has_classes(f) else f.label for f in outcomes]
    meanings = dict(pair for portrait in shown for pair in sentences.trust(portrait.facts))
    key = [
        [tag("b", word.capitalize()), f": {meaning} "] for word, meaning in sorted(meanings.items())
    ]
    if any(map(sentences.overlap, shown)):
        key.append(["Some rows fit several clusters. Each is counted once, under its likeliest."])
    return section(
        "The clusters",
        table(["Cluster", "Rows", *headings, *["Trust"] * has_trust], lines, "overview"),
        tag("p", key, class_="aside") if key else None,
    )


def _has_classes(figure: Figure) -> bool:
    return len(figure.column.categories) > 2


def _map(findings: Findings, shown: list[Portrait]) -> Html:
    width = len(findings.description.features.columns)
    columns = telling_columns(shown, _MAPPED_COLUMNS) if width > 2 else list(range(width))
    key = [tag("li", badge(one.number, one.group), " ", tag("bdi", one.name)) for one in shown]
    return section(
        "All clusters together",
        cluster_map(findings.description, shown, columns),
        tag("ul", key, class_="key"),
        lead="Each dot is a sampled row, and rows that are alike lie close. Clusters that overlap "
        "in this flat view may still differ in other columns.",
    )


def _portrait(findings: Findings, portrait: Portrait) -> Html:
    group, colour = portrait.group, colour_of(portrait.group)

    def compared(figures: list[tuple[Figure, int]]) -> Html:
        lines = (
            [tag("bdi", f.label), _cell(f, group, colour, places), _cell(f, ALL_ROWS, GREY, places)]
            for f, places in figures
        )
        return table(["Column", "Typical here", "All rows"], lines)

    traits = [(trait.figure, 0) for trait in portrait.traits]
    halves = [tag("div", compared([(f, 1) for f in portrait.outcomes] + traits[:_TRAITS]))]
    if drawn := [f for f, _ in traits[:_TRAITS] if f.form == Form.MEDIAN][:_HISTOGRAMS]:
        title = f"Cluster {portrait.number}: {portrait.name}"
        halves.append(histograms(drawn, group, colour, title))
    lead = [sentences.size(findings, portrait.rows) + "."]
    lead += [meaning for _, meaning in sentences.trust(portrait.facts)]
    return section(
        [badge(portrait.number, group), " ", tag("bdi", portrait.name)],
        tag("div", halves, class_="pair"),
        folded("More columns that set it apart", compared(traits[_TRAITS:]))
        if traits[_TRAITS:]
        else None,
        folded("Its rule and measures", _rule(portrait), _bullets(_measures(portrait))),
        lead=" ".join(lead),
        id=f"cluster-{portrait.number}",
    )


def _rule(portrait: Portrait) -> list[Html]:
    if (rule := portrait.rule) is None:
        return []
    said = (
        f"{percent(rule.precision, 1)} of the rows that meet this rule are in the cluster, and "
        f"{percent(rule.recall, 1)} of the cluster's rows meet it."
    )
    return [tag("pre", rule.sql), tag("p", said)]


def _measures(portrait: Portrait) -> list[str]:
    facts = portrait.facts
    scores = {"Separation": facts.separation, "Stability": facts.stability}
    lines = [f"{name} {value:.2f}, of 1." for name, value in scores.items() if value is not None]
    if facts.eps is not None:
        lines.append(f"{facts.cores:,} core rows at eps {facts.eps:.6g} and tau {facts.tau:,}.")
    if facts.columns:
        lines.append(f"Found in {listed([shortened(name) for name in facts.columns], 30)}.")
    return list(
        filter(None, [*lines, sentences.overlap(portrait), facts.key and f"Key {facts.key}."])
    )


def _engineering(findings: Findings) -> Html:
    run, description = findings.run, findings.description
    names = [shortened(name) for name in run.features]
    columns: list[Any] = [tag("p", f"Searched: {listed(names, _NAMED_COLUMNS)}.")]
    if run.skipped:
        columns.append(table(["Left out", "Why"], sentences.left_out(run)))
    if run.missing:
        columns.append(tag("p", f"Missing values: {sentences.missing_values(run, 40)}."))
    notes = sentences.notes(findings)
    parts = [_bullets(notes) if notes else None, folded("The columns", columns)]
    if findings.portraits:
        agrees = f"In Spark SQL. It gives {percent(description.agreement, 1)} of rows their label."
        lines = in_dialect(description.case, "spark").split("\n")
        sql = tag("pre", [[line, Html("\n")] for line in lines])
        parts.append(folded("The clusters as one SQL expression", tag("p", agrees), sql))
    if scores := sentences.defined_scores(findings):
        rows = (
            [name, tag("b", text), sentences.SCORE_MEANINGS[name]] for name, text in scores.items()
        )
        lead = tag("p", "The labels took no part in the search. Unless said otherwise, 1 is best.")
        measures = table(["Measure", "Score", "What it is"], rows)
        parts.append(folded("Scores against the labels", lead, measures))
    if run.command:
        parts.append(folded("To run it again", tag("pre", run.command)))
    return section("About this run", parts)
