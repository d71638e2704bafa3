"""What lies above a table: titles and comments, the row of names, and lines such as units."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from sspc_spark.errors import UserError
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.reading.inputs.dialect import COMMENT_SIGNS, SPACES
from sspc_spark.reading.inputs.shape import (
    Fit,
    Row,
    as_text,
    find_shape,
    fit_of,
    is_comment,
    not_data,
    trimmed,
)
from sspc_spark.reading.names import quoted
from sspc_spark.reading.raw import Shape

HEAD_ROWS = 500  # the table must start among this many rows that are not empty
_HEAD_CELLS, _FEWEST_ROWS = 200_000, 20  # a wide table is judged on fewer


class Header(NamedTuple):
    headings: list[str]  # one for each field of a data row; empty where there is none
    written: Row | None  # the row of names, as in the file
    skipped: list[Row]  # the other rows above the data
    shape: Shape
    notes: list[str]


def find_header(read: Iterable[Row], options: ReadingOptions, delimiter: str | None) -> Header:
    """`read` gives a file's rows from its start, or from where --skip-rows says."""
    written, set_apart = _head(read)
    missing, spaced = options.missing or (), delimiter == SPACES
    shape = find_shape(written, missing, spaced)
    comments = np.array([is_comment(row, spaced) for row in written])
    # A comment with a field for each column may name them, as NumPy writes it.
    rows = [row[1:] if spaced and row[0] in COMMENT_SIGNS and row[1:] else row for row in written]
    is_names = [
        len(row) == shape.width and (len(trimmed(row)) > 1 or shape.width == 1) for row in rows
    ]
    fit = fit_of(rows, shape, missing)
    comments &= ~(fit.is_data & is_names & (not spaced))  # a record such as "#1 Hits",5,7
    fit.is_data[comments] = False
    top = 0
    if options.skip_rows is None:
        top = _top(written, fit, shape, comments & ~np.array(is_names), set_apart)
    notes = [not_data([as_text(rows[0])], top, "above the table")] if top else []

    wanted = {*(options.id or ()), *(options.pivot or options.columns or ()), options.label}
    is_header = not wanted.isdisjoint(rows[top]) or _looks_like_header(rows[top:], fit, shape, top)
    if options.header == "no" or not (is_header or options.header):
        if (
            top
            and delimiter == ","
            and not (options.delimiter or options.header or comments[top - 1])
        ):
            _refuse_split_numbers(rows[top - 1], rows[top:], shape.width)
        note = "No row names the columns, so they are column1, column2, ... (see --header)."
        notes += [] if options.header else [note]
        return Header([""] * shape.width, None, list(map(trimmed, written[:top])), shape, notes)

    first = top + 1
    while first < len(rows) - 1 and (fit.is_annotation[first] or comments[first]):
        first += 1
    if first > top + 1:
        notes.append(not_data([as_text(rows[top + 1])], first - top - 1, "under the header"))
    if delimiter == "," and not options.delimiter:
        _refuse_split_numbers(rows[top], rows[first:], shape.width)
    headings = _headings(rows[top], rows[first:], shape.width, notes)
    skipped = [trimmed(row) for row in written[:top] + written[top + 1 : first]]
    return Header(headings, trimmed(written[top]), skipped, shape, notes)


def _head(read: Iterable[Row]) -> tuple[list[Row], set[int]]:
    """The first rows that are not empty, and which of them have an empty row below."""
    head: list[Row] = []
    set_apart, cells = set(), 0
    for row in read:
        if len(head) == HEAD_ROWS or (cells > _HEAD_CELLS and len(head) >= _FEWEST_ROWS):
            break
        if any(row):
            head.append(row)
            cells += len(row)
        else:
            set_apart.add(len(head) - 1)
    if not head:
        raise UserError("the input is empty")
    return head, set_apart


def _top(rows: list[Row], fit: Fit, shape: Shape, comments: np.ndarray, apart: set[int]) -> int:
    """The row above the data that names most columns, or without one the first data row."""
    if not shape.numeric.any():
        return int((fit.is_data & ~comments).argmax())
    filled = fit.cells.is_filled
    # Beside a first column of text, a line such as "Year;2024" looks like data; two hardly do.
    is_sure = fit.is_data & (np.append(fit.is_data[1:], True) | ~fit.cells.is_word.any(1))
    # Names after a gap start the table anew, if what came before was only a few settings.
    is_fresh = fit.is_annotation & fit.is_full & (2 * np.cumsum(is_sure) < is_sure.sum())
    fresh = [at for at in np.flatnonzero(is_fresh) if at - 1 in apart and rows[at] not in rows[:at]]
    start = next((at for at in fresh if is_sure[:at].any()), 0)
    is_sure[:start] = False
    data = int(is_sure.argmax()) if is_sure.any() else len(rows)
    is_wide = 2 * filled.sum(1) > filled[: data + 1].sum(1).max()
    could_name = (is_wide | (fit.words == shape.numeric.sum())) & (fit.words > 0) & ~comments
    could_name[:start] = False
    could_name &= ~((np.cumsum(fit.is_data) > 0) & (fit.numbers > 0))  # a record with a slip
    could_name &= np.array(list(map(_is_no_prose, rows, shape.width + (fit.numbers == 0))))

    def merit(at: int) -> tuple[int, ...]:
        is_marked = rows[at][0].startswith(COMMENT_SIGNS)
        # Units follow the names, but comments come before them. Row names may have no heading.
        place = at if is_marked and not re.search(r"[(\[/]", "".join(rows[at][1:])) else -at
        return fit.words[at], filled[at, 1:].sum(), not (is_marked or at in apart), place

    if names := np.flatnonzero(could_name[:data]).tolist():
        return max(names, key=merit)
    is_ragged = np.array([not len(trimmed(row)) <= shape.width <= len(row) for row in rows])
    is_title = fit.cells.is_word.any(1) & ((fit.words > 0) | (fit.numbers == 0) | is_ragged)
    is_title &= is_ragged | ~fit.is_full | (filled.sum(1) < filled.sum(1).max())
    return min(data, int((is_title | comments).argmin()))


def _is_no_prose(row: Row, width: int) -> bool:
    length = len(trimmed(row))
    return length <= width and (length > 2 or not row[0].endswith(":"))


def _looks_like_header(rows: list[Row], fit: Fit, shape: Shape, top: int) -> bool:
    """`rows` start at `top`."""
    if not shape.numeric.any():  # a name is none of its column's values
        below = {cell for row in rows[1:] if row != rows[0] for cell in enumerate(row)}
        return 2 * len(below.intersection(enumerate(rows[0]))) <= len(rows[0])
    if fit.words[top] or len(rows) == 1:
        return bool(fit.words[top])
    # Numbers can be names too: years, wavelengths, or the 0, 1, 2 that pandas writes.
    values = fit.cells.values[top : top + 6, shape.numeric]
    own, data = np.split(values[:, ~np.isnan(values[0])], [1])
    steps = np.diff(own[0])
    if not len(steps):
        return False
    if (steps == 1).all() and 1800 <= own[0, 0] <= 2200:
        return not ((data >= 1800) & (data <= 2200)).all()
    if (steps == 1).all() and own[0, 0] in (0, 1):
        is_usual = (np.diff(data) > 0).all(1).mean() > 0.5
        return (data % 1 > 0).mean() > 0.5 or (len(steps) > 2 and not is_usual)
    is_sorted = (steps > 0).all() or (steps < 0).all()
    return len(steps) > 10 and is_sorted and not (np.diff(data) * steps > 0).all(1).any()


def _longer(above: Row, data: Sequence[Row], width: int) -> list[Row]:
    """The data rows with a value beyond the end of `above`, if most have one."""
    longer = [row for row in data if len(above) < len(trimmed(row)) <= width]
    return longer if 2 * len(longer) > len(data) else []


def _refuse_split_numbers(above: Row, data: Sequence[Row], width: int) -> None:
    """Unquoted decimal commas in a file of commas would split every number in two."""
    lines = [",".join(row) for row in _longer(above, data, width)]
    could_be = all(re.search(r"(^|,)-?\d+,\d+(,|$)", line) and "." not in line for line in lines)
    if lines and could_be and width <= 2 * len(above):
        raise UserError(
            f"the row {quoted(lines[0])} has more fields than {quoted(','.join(above))} above it. "
            "If its commas are decimal marks, give --decimal comma (one column) or save the file "
            "with semicolons; if they separate fields, give --delimiter ,"
        )


def _headings(header: Row, data: Sequence[Row], width: int, notes: list[str]) -> list[str]:
    """Adds to `notes` how a header that is short was read."""
    names = trimmed(header)
    if longer := _longer(header, data, width):
        firsts, fields = [row[0] for row in longer], max(len(trimmed(row)) for row in longer)
        is_text = any(map(str.isalpha, firsts[0]))
        is_key = len(set(firsts)) == len(firsts) and not re.fullmatch(r"-?\d*[.,]\d+", firsts[0])
        short = f"The header has {len(names)} names, but the rows have {fields} fields, so "
        if fields == len(names) + 1 and (is_text or is_key):
            notes.append(
                f"{short}the first was read as the row's name, as R writes it: "
                f"{quoted(names[0])} is the column that starts with {quoted(longer[0][1])}."
            )
            names = ["", *names]
        else:
            notes.append(f"{short}the names were given to the first {len(names)}.")
    return names + [""] * (width - len(names))
