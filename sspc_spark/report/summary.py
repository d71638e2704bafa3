"""What a person reads when the command ends."""

from sspc_spark.report import sentences
from sspc_spark.report.findings import ClusterFinding, Findings, InputFacts
from sspc_spark.report.traits import traits_of
from sspc_spark.report.wording import counted, listed, printable, shortened

_CLUSTERS = 10
_RANGES = 30  # lines, shared by the clusters shown
_NAME_WIDTH = 40


def summary_text(findings: Findings) -> str:
    """Plain lines, in which users' text cannot act on the terminal."""
    paragraphs = [
        [f"{findings.title}: {sentences.outcome(findings)}"],
        *(_clusters(findings) if findings.cluster_count else [_advice(findings)]),
        about_the_input(findings),
        _scores(findings),
    ]
    return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs if lines)


def _clusters(findings: Findings) -> list[list[str]]:
    shown = findings.top[:_CLUSTERS]
    paragraphs = [_cluster(findings, cluster, min(8, _RANGES // len(shown))) for cluster in shown]
    if more := findings.cluster_count - len(shown):
        paragraphs.append([f"And {counted(more, 'more cluster')}: clusters/ lists them all."])
    return paragraphs


def _cluster(findings: Findings, cluster: ClusterFinding, ranges: int) -> list[str]:
    traits = traits_of(findings, cluster)
    heading = f"{sentences.cluster_name(cluster)}: {sentences.cluster_size(findings, cluster)}"
    if findings.search != "sparse":
        heading += f", in {counted(len(traits), 'column')}"
    shown = traits if len(traits) == ranges + 1 else traits[:ranges]
    names = [shortened(printable(trait.name), _NAME_WIDTH) for trait in traits]
    name_width = max(map(len, names[: len(shown)]), default=0)
    range_width = max((len(trait.inside) for trait in shown), default=0)
    lines = [
        f"  {name:{name_width}}  {trait.inside:{range_width}}  against {trait.overall}"
        for name, trait in zip(names, shown, strict=False)
    ]
    if len(traits) > len(shown) and findings.search != "sparse":
        lines.append(f"  also {listed(names[len(shown) :], 16)}")
    return [heading, *lines]


def _advice(findings: Findings) -> list[str]:
    meaning, tries = sentences.why_nothing(findings)
    return [meaning, "What to try:", *(f"  {one}" for one in tries)]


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
