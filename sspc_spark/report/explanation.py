"""What `sspc explain` prints."""

from dataclasses import dataclass
from typing import NamedTuple

from sspc_spark.report.wording import counted, listed, number, percent, printable, shortened

_COLUMNS = 12


class Cell(NamedTuple):
    """One of the row's values, beside what is usual. Shares are of rows with the same value."""

    column: str
    value: float | str | None  # None if blank
    in_cluster: float | None  # a number's median, or else a share
    overall: float | None
    part: float | None  # nats by which it speaks for the cluster


@dataclass(frozen=True)
class Explanation:
    row: str
    cluster: int  # -1 for none
    others: list[int]  # the further clusters that hold it
    nearest: int | None
    name: str | None  # of its cluster, or of the nearest
    probability: float | None
    outlier: float | None
    outlier_column: str | None
    cells: list[Cell]


def explanation_text(about: Explanation) -> str:
    lines = [_verdict(about)]
    if about.others:
        lines.append(f"It is also in cluster {listed(list(map(str, about.others)), 10)}.")
    if about.outlier is not None:
        lines.append(
            f"It is more unusual than {percent(about.outlier, 1)} of ordinary rows, most of all "
            f"in {about.outlier_column}."
        )
    return "\n".join(map(printable, [*lines, "", *_table(about)]))


def _verdict(about: Explanation) -> str:
    name = f" ({about.name})" if about.name else ""
    chance = "" if about.probability is None else f", with probability {about.probability:.2f}"
    if about.cluster >= 0:
        return f"Row {about.row} is in cluster {about.cluster}{name}{chance}."
    nearest = "" if about.nearest is None else f" The likeliest is {about.nearest}{name}{chance}."
    return f"Row {about.row} is in no cluster.{nearest}"


def _table(about: Explanation) -> list[str]:
    """The column to blame first, and then those that weigh most either way."""
    cells = sorted(about.cells, key=lambda c: (c.column != about.outlier_column, -abs(c.part or 0)))
    lines = [["column", "this row", "usual in the cluster", "usual overall", "part"]]
    for cell in cells[:_COLUMNS]:
        value = number(cell.value) if isinstance(cell.value, float) else cell.value or "blank"
        usual = [_usual(cell, figure) for figure in (cell.in_cluster, cell.overall)]
        part = "" if cell.part is None else f"{cell.part:+.1f}"
        lines.append([shortened(cell.column, 30), shortened(value, 30), *usual, part])
    columns = [column for column in zip(*lines, strict=True) if any(column[1:])]
    padded = [[word.ljust(max(map(len, column))) for word in column] for column in columns]
    table = ["  ".join(line).rstrip() for line in zip(*padded, strict=True)]
    if len(cells) > _COLUMNS:
        table.append(f"and {counted(len(cells) - _COLUMNS, 'more column')}")
    if any(cell.part is not None for cell in cells):
        table += ["", "A part above 0 speaks for the cluster: +2.3 is ten times as likely in it."]
    return table


def _usual(cell: Cell, figure: float | None) -> str:
    if figure is None:
        return ""
    return f"{percent(figure, 1)} have it" if isinstance(cell.value, str) else number(figure)
