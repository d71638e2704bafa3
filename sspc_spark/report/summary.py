"""What a person reads when the command ends."""

from dataclasses import replace

from sspc_spark.model.description.profiles import ALL_ROWS
from sspc_spark.report import sentences
from sspc_spark.report.advice import why_nothing
from sspc_spark.report.findings import Findings, InputFacts, Portrait
from sspc_spark.report.wording import counted, printable

_CLUSTERS = 12
_TRAIT_LINES, _MOST_TRAITS = 24, 5  # shared by the clusters shown, and for any one


def summary_text(findings: Findings) -> str:
    """Plain lines, in which users' text cannot act on the terminal."""
    paragraphs = [
        [f"{findings.run.title}: {sentences.outcome(findings)}", *sentences.extremes(findings)],
        *(_clusters(findings) if findings.cluster_count else [_advice(findings)]),
        about_the_input(replace(findings.run, notes=sentences.notes(findings))),
        _scores(findings),
    ]
    return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs if lines)


def _clusters(findings: Findings) -> list[list[str]]:
    shown = findings.portraits[:_CLUSTERS]
    traits = min(_MOST_TRAITS, _TRAIT_LINES // max(1, len(shown)))
    paragraphs = [_cluster(findings, portrait, traits) for portrait in shown]
    if more := findings.cluster_count - len(shown):
        rows = sentences.size(findings, findings.clustered_rows - sum(p.rows for p in shown))
        paragraphs.append([f"And {counted(more, 'more cluster')} ({rows}): see clusters/."])
    return paragraphs


def _cluster(findings: Findings, portrait: Portrait, traits: int) -> list[str]:
    verdict = ", ".join(word for word, _ in sentences.trust(portrait.facts))
    facts = [sentences.size(findings, portrait.rows) + ".", verdict and verdict.capitalize() + "."]
    figures = [(figure, 1) for figure in portrait.outcomes]
    figures += [(trait.figure, 0) for trait in portrait.traits[:traits]]
    cells = [
        (f.label, f.text(portrait.group, decimals), f.text(ALL_ROWS, decimals))
        for f, decimals in figures
    ]
    wide, narrow = (max((len(line[at]) for line in cells), default=0) for at in (0, 1))
    return [
        f"{sentences.cluster_name(portrait)}: {portrait.name}",
        "  " + " ".join(filter(None, [*facts, sentences.overlap(portrait)])),
        *(f"  {name:{wide}}  {own:>{narrow}}  against {rest} overall" for name, own, rest in cells),
    ]


def _advice(findings: Findings) -> list[str]:
    meaning, tries = why_nothing(findings)
    return [meaning, *(f"  {one}" for one in tries)]


def about_the_input(findings: InputFacts) -> list[str]:
    """Lines that still need `printable`."""
    lines = []
    if findings.skipped:
        lines.append("Columns left out:")
        lines += [f"  {names}: {reason}" for names, reason in sentences.left_out(findings)]
    if findings.missing:
        lines.append(f"Missing values: {sentences.missing_values(findings, 10)}.")
    return lines + [f"Note: {note}" for note in findings.notes]


def _scores(findings: Findings) -> list[str]:
    scores = sentences.defined_scores(findings)
    main = [name for name in scores if name not in ("one_minus_entropy", "coverage")]
    shown = ", ".join(f"{name} {scores[name]}" for name in main)
    return [f"Scores against the labels: {shown}"] if main else []
