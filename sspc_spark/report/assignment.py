"""What a person reads when `assign` ends."""

from dataclasses import dataclass

from sspc_spark.report.wording import counted, listed, percent, printable

_MEANINGS = {
    "clustered": "are in a cluster",
    "no_cluster": "are in no cluster",
    "missing_values": "could not be judged, for missing values",
}


@dataclass(frozen=True)
class Assignment:
    input: str
    run: str
    rows: int
    counts: dict[str, int]  # rows, by status
    missing: dict[str, int]  # missing values, by column
    notes: list[str]


def assignment_text(assignment: Assignment) -> str:
    rows, width = assignment.rows, len(f"{assignment.rows:,}")
    lines = [f"{assignment.input}: {counted(rows, 'row')}, against the run in {assignment.run}"]
    for status, count in assignment.counts.items():
        lines.append(f"  {count:{width},} ({percent(count, rows)}) {_MEANINGS[status]}")
    if assignment.missing:
        worst = sorted(assignment.missing.items(), key=lambda item: -item[1])
        shown = listed([f"{count:,} in {name}" for name, count in worst], 10, "column")
        lines.append(f"Missing values: {shown}.")
    lines += [f"Note: {note}" for note in assignment.notes]
    return "\n".join(map(printable, lines))
