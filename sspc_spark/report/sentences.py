"""What is said about a run, in the same words on the terminal and on the page."""

from collections import Counter

from sspc_spark.report.findings import ClusterFinding, Findings, InputFacts
from sspc_spark.report.wording import counted, listed, percent

_COLUMNS_NAMED = 200  # of those left out or with gaps; run.json has them all

SCORE_MEANINGS = {
    "matched_f1": "F1 with each class matched to one cluster of its own",
    "f1": "F1 with the clusters of a class merged; many tiny clusters inflate it",
    "accuracy": "rows whose cluster is the one matched to their class",
    "ari": "agreement on which pairs of rows belong together; chance gives 0",
    "nmi": "information that clusters and classes share",
    "one_minus_entropy": "how far each cluster keeps to one class",
    "coverage": "labelled rows that are in a cluster",
    "e4sc": "F1 on rows and columns together, against the true clusters",
    "one_minus_rnia": "cells on which found and true clusters agree",
    "one_minus_ce": "the same, with clusters matched one to one",
    "preserving": "rows represented by their own class alone",
    "representation_error": "weight drawn from other classes; 0 is best",
}


def cluster_name(cluster: ClusterFinding) -> str:
    return f"Cluster {cluster.number}" + ("" if cluster.key is None else f" (key {cluster.key})")


def cluster_size(findings: Findings, cluster: ClusterFinding) -> str:
    return f"{counted(cluster.size, 'row')}, {percent(cluster.size, findings.rows)}"


def outcome(findings: Findings) -> str:
    table = f"{counted(findings.rows, 'row')} and {counted(len(findings.features), 'column')}"
    if not findings.cluster_count:
        return f"No cluster was found in {table}."
    hold = "It holds" if findings.cluster_count == 1 else "They hold"
    return (
        f"Found {counted(findings.cluster_count, 'cluster')} in {table}. {hold} "
        f"{counted(findings.clustered_rows, 'row')} "
        f"({percent(findings.clustered_rows, findings.rows)})."
    )


def why_nothing(findings: Findings) -> tuple[str, list[str]]:
    """What an empty result means, and what to try."""
    gaps = ["Leave out columns with many missing values, with --exclude."] * bool(findings.missing)
    if findings.search == "sparse":
        meaning = "Rows that are all zeros or have a missing value cannot be clustered."
        return meaning, [*gaps, "Give the number of clusters with --clusters."]
    if findings.search == "concise":
        return "The search met no columns in which enough rows lie closer than by chance.", [
            "Look for smaller groups with a lower --min-size, such as 0.2%.",
            "If you gave --eps or --tau, leave them out, so that each cluster gets its own.",
            "Try --scale normal if the columns have long tails.",
            *gaps,
            "Try sspc sparse if the groups may lie on tilted planes, as images and embeddings do.",
        ]
    return "Too few rows have --tau neighbours within --eps to make a cluster of --min-size.", [
        "Raise --eps. Unless --scale is none, a column spans about 100 units.",
        "Lower --tau or --min-size.",
        *gaps,
        "Let sspc sweep compare many settings, or run sspc cluster with none so that it chooses.",
    ]


def left_out(findings: InputFacts) -> list[tuple[str, str]]:
    """The columns that are no features, as their names and the reason that they share."""
    kinds = Counter(reason.partition(" (")[0] for reason in set(findings.skipped.values()))
    by_reason: dict[str, list[str]] = {}
    for name, reason in findings.skipped.items():
        kind = reason.partition(" (")[0]
        # Of reasons such as "constant (0)" and "constant (1)", the detail goes with the name.
        shared = kind if kinds[kind] > 1 and reason.endswith(")") else reason
        by_reason.setdefault(shared, []).append((name or "(unnamed)") + reason[len(shared) :])
    groups = [(listed(names, _COLUMNS_NAMED), reason) for reason, names in by_reason.items()]
    if more := sum(map(len, list(by_reason.values())[_COLUMNS_NAMED:])):
        groups[_COLUMNS_NAMED:] = [(counted(more, "more column"), "see run.json")]
    return groups


def missing_values(findings: InputFacts, most: int) -> str:
    """`3 in y and 1 in x`, the largest counts first."""
    counts = sorted(findings.missing.items(), key=lambda item: -item[1])
    text = listed([f"{count:,} in {name}" for name, count in counts[:most]], most)
    more = len(counts) - most
    return f"{text}, with others in {counted(more, 'more column')}" if more > 0 else text


def defined_scores(findings: Findings) -> dict[str, str]:
    values = {name: findings.scores.get(name) for name in SCORE_MEANINGS}
    return {name: f"{value:z.3f}" for name, value in values.items() if value is not None}
