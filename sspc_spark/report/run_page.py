"""A run's report.html."""

import numpy as np

from sspc_spark.report import cluster_charts, overview_charts, sentences
from sspc_spark.report.findings import ClusterFinding, Findings
from sspc_spark.report.page import Html, page, section, table, tag, tiles
from sspc_spark.report.traits import Trait, traits_of
from sspc_spark.report.wording import counted, duration, listed, percent, shortened

_IN_A_SENTENCE = 3  # columns
_HISTOGRAMS = 4  # for each cluster
_TABULATED = 100  # columns of each cluster
_NAME_WIDTH = 80

_SEARCHES = {
    "concise": "Subspace clusters",
    "exhaustive": "Subspace clusters, exhaustive search",
    "subspace": "Clusters in chosen columns",
    "sparse": "Sparse subspace clusters",
}


def run_page(findings: Findings) -> str:
    traits = [traits_of(findings, cluster) for cluster in findings.top]
    if findings.top:
        body = [
            _in_words(findings, traits),
            _map(findings, traits),
            _coverage(findings),
            _scores(findings),
            *(_portrait(findings, *pair) for pair in zip(findings.top, traits, strict=True)),
        ]
    else:
        body = [_nothing(findings), _scores(findings)]
    again = section("To run it again", tag("pre", findings.command))
    kind = _SEARCHES[findings.search]
    return page(findings.title, kind, _headlines(findings), body, _input(findings), again)


def _headlines(findings: Findings) -> Html:
    def tile(count: int, noun: str) -> tuple[str, str]:
        figure, _, word = counted(count, noun).partition(" ")
        return figure, word

    return tiles(
        [
            tile(findings.cluster_count, "cluster"),
            (percent(findings.clustered_rows, findings.rows), "of rows in a cluster"),
            tile(findings.rows, "row"),
            tile(len(findings.features), "column"),
            (duration(findings.seconds), "to run"),
        ]
    )


def _name(trait: Trait) -> Html:
    """`bdi` keeps a right-to-left name from reordering the numbers beside it."""
    return tag("bdi", shortened(trait.name, _NAME_WIDTH))


def _in_words(findings: Findings, traits: list[list[Trait]]) -> Html:
    items = []
    for cluster, own in zip(findings.top, traits, strict=True):
        told = own if len(own) == _IN_A_SENTENCE + 1 else own[:_IN_A_SENTENCE]
        clauses = [
            [_name(trait), f" {trait.inside} ", tag("small", f"against {trait.overall}")]
            for trait in told
        ]
        if len(own) > len(told) and findings.search != "sparse":
            clauses.append([counted(len(own) - len(told), "more column")])
        joints = [": ", *[", "] * (len(clauses) - 2), ", and "]
        words = [sentences.cluster_size(findings, cluster), *zip(joints, clauses, strict=False)]
        link = tag("a", cluster.number, href=f"#cluster-{cluster.number}", class_="number")
        items.append(tag("li", link, tag("span", words, ".")))
    lead = sentences.outcome(findings)
    if findings.cluster_count > len(items):
        lead += f" This page shows the best {len(items)}; the run's clusters/ table has them all."
    if findings.search == "sparse":
        lead += " Each lies near a tilted plane through all columns, so their ranges may overlap."
    return section("What was found", tag("ul", items, class_="sentences"), lead=lead)


def _map(findings: Findings, traits: list[list[Trait]]) -> Html:
    columns = overview_charts.mapped_columns(findings, traits)
    used = len({trait.name for own in traits for trait in own})
    lead = "The colour says where the cluster's rows lie among all rows."
    if findings.search != "sparse":
        lead = f"A cell is filled where a column defines a cluster. {lead}"
    if used > len(columns):
        lead += f" These are the {len(columns)} most telling of {used:,} columns."
    figure = overview_charts.column_map(findings, traits, columns)
    return section("Clusters by columns", figure, lead=lead)


def _coverage(findings: Findings) -> Html:
    outside = findings.rows - findings.clustered_rows
    lead = f"{counted(outside, 'row')} {'is' if outside == 1 else 'are'} in no cluster."
    lead = lead if outside else "Every row is in a cluster."
    halves = [tag("div", tag("h3", "Rows in each cluster"), overview_charts.sizes(findings))]
    shared = findings.overlap * (1 - np.eye(len(findings.top), dtype=int))
    if (100 * shared >= [cluster.size for cluster in findings.top]).any():
        lead += " A row can be in several, each in its own columns."
        heading = tag("h3", "Percent of each cluster's rows that are also in another")
        halves.append(tag("div", heading, overview_charts.overlap(findings)))
    elif shared.any():
        lead += f" No two clusters shown share more than {counted(int(shared.max()), 'row')}."
    elif len(findings.top) > 1:
        lead += " The clusters shown share no rows."
    return section("Coverage and overlap", tag("div", halves, class_="pair"), lead=lead)


def _portrait(findings: Findings, cluster: ClusterFinding, traits: list[Trait]) -> Html:
    drawn = traits[:_HISTOGRAMS]
    columns = [cluster_charts.Column(t.name, t.members, t.everyone) for t in drawn]
    histograms = [
        tag("figure", tag("figcaption", _name(t), f" {t.inside}"), cluster_charts.histogram(column))
        for t, column in zip(drawn, columns, strict=True)
    ]
    figures = [tag("div", histograms, class_="histograms")]
    if len(columns) > 1:
        figures.append(tag("figure", cluster_charts.scatter(*columns[:2])))
    facts = f"{sentences.cluster_size(findings, cluster)}, in {counted(len(traits), 'column')}."
    if cluster.eps is not None:
        facts += (
            f" {cluster.cores:,} are core rows at eps {cluster.eps:.6g} and tau {cluster.tau:,}."
        )
    key = [tag("i", class_="swatch own"), "this cluster", tag("i", class_="swatch"), "all rows"]
    ranges = table(
        ["Column", "In this cluster", "Against all rows"],
        ([_name(trait), trait.inside, trait.overall] for trait in traits[:_TABULATED]),
    )
    which = f"the {_TABULATED} most telling" if len(traits) > _TABULATED else "all its"
    return tag(
        "section",
        tag("h2", sentences.cluster_name(cluster)),
        tag("p", facts, class_="lead"),
        tag("div", figures, class_="portrait"),
        tag("p", key, ". Drawn from samples, without far-out values.", class_="aside"),
        tag("details", tag("summary", f"Ranges in {which} columns"), ranges),
        id=f"cluster-{cluster.number}",
    )


def _nothing(findings: Findings) -> Html:
    meaning, tries = sentences.why_nothing(findings)
    advice = tag("h3", "What to try"), tag("ul", [tag("li", one) for one in tries])
    return section("Nothing was found", advice, lead=f"{sentences.outcome(findings)} {meaning}")


def _scores(findings: Findings) -> Html:
    scores = sentences.defined_scores(findings)
    if not scores:
        return Html()
    rows = ([name, tag("b", text), sentences.SCORE_MEANINGS[name]] for name, text in scores.items())
    lead = "The labels took no part in the search. Unless a line says otherwise, 1 is best."
    return section("Scores", table(["Measure", "Score", "What it is"], rows), lead=lead)


def _input(findings: Findings) -> Html:
    names = [shortened(name, _NAME_WIDTH) for name in findings.features[:_TABULATED]]
    names += findings.features[_TABULATED:]
    parts: list[object] = [tag("h3", "Columns searched"), listed(names, _TABULATED)]
    if findings.skipped:
        reasons = table(["Column", "Why"], sentences.left_out(findings))
        parts += [tag("h3", "Columns left out"), reasons]
    if findings.missing:
        parts += [tag("h3", "Missing values"), f"{sentences.missing_values(findings, 40)}."]
    if findings.notes:
        parts += [tag("h3", "Notes"), tag("ul", [tag("li", note) for note in findings.notes])]
    return section("About the input", parts)
