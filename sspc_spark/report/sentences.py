"""What is said about a run, in the same words on the terminal and on the page."""

from collections import Counter

import numpy as np

from sspc_spark.model.description.profiles import ALL_ROWS
from sspc_spark.report.findings import ClusterFacts, Findings, InputFacts, Portrait
from sspc_spark.report.wording import counted, listed, percent

STABLE, UNSTABLE = 0.8, 0.6  # Hennig (2007) reads a mean Jaccard of under 0.6 as no pattern
APART, CUT = 0.7, 0.3

_SLIGHT_OVERLAP = 0.01  # of a cluster's rows; not worth a sentence
_FEWEST_COMPARED = 10  # rows with a value, for a cluster to be called the highest or lowest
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


def cluster_name(portrait: Portrait) -> str:
    key = portrait.facts.key
    return f"Cluster {portrait.number}" + ("" if key is None else f" (key {key})")


def size(findings: Findings, rows: int) -> str:
    return f"{counted(rows, 'row')}, {percent(rows, findings.rows)}"


def outcome(findings: Findings) -> str:
    columns = len(findings.run.features)
    table = f"{counted(findings.rows, 'row')} and {counted(columns, 'column')}"
    if not findings.cluster_count:
        return f"No cluster was found in {table}."
    hold, held = "It holds" if findings.cluster_count == 1 else "They hold", findings.clustered_rows
    share = f"{counted(held, 'row')} ({percent(held, findings.rows)})"
    share = "every row" if held == findings.rows else share
    return f"Found {counted(findings.cluster_count, 'cluster')} in {table}. {hold} {share}."


def extremes(findings: Findings) -> list[str]:
    """For each outcome that is one figure, the clusters in which it is highest and lowest."""
    said, present = [], findings.description.profiles.present
    for figure in findings.outcomes_of(ALL_ROWS):
        enough = min(_FEWEST_COMPARED, present[:-2, figure.position].max(initial=1))
        own = [p for p in findings.portraits if present[p.group, figure.position] >= max(1, enough)]
        if len(figure.column.categories) > 2 or not own:
            continue
        values = [figure.value(portrait.group) for portrait in own]
        own = [own[np.argmin(values)], own[np.argmax(values)]]  # of equals, the largest cluster
        low, high = (f"cluster {p.number} ({p.name})" for p in own)
        least, most, overall = (figure.text(g, 1) for g in (own[0].group, own[-1].group, ALL_ROWS))
        if least == most:
            said.append(f"{figure.label}: {most} in the clusters, against {overall} overall.")
        else:
            said.append(
                f"{figure.label} is highest in {high}: {most}, against {overall} overall. "
                f"It is lowest in {low}: {least}."
            )
    return said


def trust(facts: ClusterFacts) -> list[tuple[str, str]]:
    """Separation and stability, each as a word or two and as what that means."""
    said = []
    if (apart := facts.separation) is not None:
        if apart >= APART:
            said.append(("stands apart", "Empty space or distinct categories set it apart."))
        elif apart >= CUT:
            said.append(("touches others", "It is a group of its own, but its edge is blurred."))
        else:
            said.append(("a cut", "It is a slice of a continuum: no gap marks its edge."))
    if (stability := facts.stability) is not None:
        if stability >= STABLE:
            said.append(("stable", "Searches of other rows find it again."))
        elif stability >= UNSTABLE:
            said.append(("fairly stable", "Searches of other rows find it with another edge."))
        else:
            said.append(("unstable", "Searches of other rows often miss it: do not rely on it."))
    return said


def notes(findings: Findings) -> list[str]:
    described = len(findings.portraits)
    is_capped = described < np.count_nonzero(findings.description.primary_sizes)
    cap = f"Only the {described} largest clusters have a name, a profile and a rule."
    return findings.run.notes + [cap] * bool(is_capped)


def overlap(portrait: Portrait) -> str | None:
    if (more := portrait.facts.size - portrait.rows) <= _SLIGHT_OVERLAP * portrait.rows:
        return None
    return f"It also fits {counted(more, 'row')} counted under other clusters."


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
    values = {name: findings.run.scores.get(name) for name in SCORE_MEANINGS}
    return {name: f"{value:z.3f}" for name, value in values.items() if value is not None}
