"""Telling a table's header and data from the titles, units and totals that people put around it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sspc_spark.errors import UserError
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.tables.columns.numbers import read_numbers
from sspc_spark.tables.raw import POSITION, Raw, cell_field, check_width, quoted
from sspc_spark.tables.rows import LocalRows, SparkRows

HEAD_ROWS = 200  # the header is sought among this many rows that are not empty
_TAIL_ROWS = 20
_JUDGED_COLUMNS = 200
_TOTAL = re.compile(r"(?i)((grand |sub)?total[se]?|totaal|sum(me|ma)?|gesamt(summe)?|итого|合计):?")


class Header(NamedTuple):
    headings: list[str]  # one for each field of a data row; empty where there is none
    row: int | None  # None without a header
    first: int  # the first data row
    notes: list[str]


class _Grid(NamedTuple):
    values: np.ndarray  # rows × columns; NaN where there is no number
    is_word: np.ndarray
    is_filled: np.ndarray


def _grid(rows: Sequence[list[str]], width: int, missing: Sequence[str]) -> _Grid:
    padded = [(row + [""] * width)[:width] for row in rows]
    values, words, _ = read_numbers(pa.array(list(chain(*padded)), pa.string()), "point", missing)
    is_word = np.zeros(len(values), bool)
    is_word[words] = True
    is_filled = np.array([[bool(cell) for cell in row] for row in padded])
    return _Grid(values.reshape(-1, width), is_word.reshape(-1, width), is_filled)


def trimmed(row: Sequence[str]) -> list[str]:
    """Without the empty cells at its end."""
    end = len(row)
    while end and not row[end - 1]:
        end -= 1
    return list(row[:end])


def find_header(rows: Sequence[list[str]], options: ReadingOptions) -> Header:
    """`rows` are an input's first, with their cells stripped; none is empty."""
    if not rows:
        raise UserError("the input is empty")
    later = len(rows) // 2
    lengths = Counter(map(len, rows[later:]))
    width = max(lengths, key=lambda length: (lengths[length], length))
    check_width(width)
    grid = _grid(rows, min(width, _JUDGED_COLUMNS), options.missing or ())
    numbers = ~np.isnan(grid.values)
    numeric = numbers[later:].sum(0) > grid.is_word[later:].sum(0)

    top = _top_of_table(rows, grid, numeric, width)
    wanted = {*(options.id or ()), *(options.pivot or options.columns or ()), options.label}
    if options.header:
        is_header = options.header == "yes"
    else:
        is_named = not wanted.isdisjoint(rows[top])
        is_header = is_named or _looks_like_header(grid, numeric, top)
    notes = [_skipped(rows[:top], "above the table")] if top else []
    if not is_header:
        note = "No row names the columns, so they are column1, column2, ... (see --header)."
        return Header([""] * width, None, top, notes if options.header else [*notes, note])
    headings = trimmed(rows[top])
    first = top + 1
    if first < len(rows) - 1 and _are_units(rows[first], grid, numeric, first):
        notes.append(_skipped(rows[first : first + 1], "under the header"))
        first += 1
    return Header(headings + [""] * (width - len(headings)), top, first, notes)


def _skipped(rows: Sequence[Sequence[str | None]], where: str) -> str:
    text = quoted(" ".join(filter(None, rows[0])))
    more = f" and {len(rows) - 1} more" if len(rows) > 1 else ""
    return f"Not read as data, {where}: the row {text}{more}."


def _top_of_table(rows: Sequence[list[str]], grid: _Grid, numeric: np.ndarray, width: int) -> int:
    """The header, or without one the first data row."""
    filled = grid.is_filled.sum(1)
    fits = np.array([abs(len(row) - width) <= 1 or len(trimmed(row)) == width for row in rows])
    numbers, words = (~np.isnan(grid.values))[:, numeric].sum(1), grid.is_word[:, numeric].sum(1)
    is_comment = np.array([row[0].startswith(("# ", "//")) for row in rows]) & (
        filled < filled.max()
    )
    is_full = fits & ~is_comment & (filled > 0.7 * np.median(filled[len(rows) // 2 :]))
    if not numeric.any():
        return int((filled == filled.max()).argmax())
    is_data = is_full & (numbers > words)
    # A line such as "Year;2024" may look like data, but two in a row hardly do.
    runs = is_data & np.append(is_data[1:], True)
    data = int(runs.argmax() if runs.any() else is_data.argmax() if is_data.any() else len(rows))
    above = np.flatnonzero((words[:data] > 0) & ~is_comment[:data])
    named = [
        row
        for row in above.tolist()
        if 2 * filled[row] > filled[: data + 1].max()
        or (words[row] == numeric.sum() and not rows[row][0])
    ]
    if named:
        # The fullest row; of equals the last, unless that is a row of units under the header.
        best = [row for row in named if filled[row] == filled[named].max()]
        if len(best) > 1 and best[-2] == best[-1] - 1 and grid.is_word[best[-2]][numeric].all():
            return best[-2] if not rows[best[-2]][0].endswith(":") else best[-1]
        return best[-1]
    is_title = grid.is_word.any(1) & ~is_full & ((words > 0) | (numbers == 0) | ~fits)
    return min(data, int(is_title.argmin()))


def _looks_like_header(grid: _Grid, numeric: np.ndarray, top: int) -> bool:
    if not numeric.any() or grid.is_word[top, numeric].any():
        return True
    if top + 1 >= len(grid.values):
        return False
    # Numbers can be names too: years, wavelengths, or the 0, 1, 2 that pandas writes.
    own, below = grid.values[top, numeric], grid.values[top + 1 : top + 6, numeric]
    own, below = own[~np.isnan(own)], below[:, ~np.isnan(own)]
    steps = np.diff(own)
    if not len(steps) or ((np.diff(below) > 0).all(1).mean() > 0.5 and (below % 1 == 0).all()):
        return False
    if (steps == 1).all():
        are_years = 1800 <= own[0] <= 2200 and not ((below >= 1800) & (below <= 2200)).all()
        return are_years or (own[0] in (0, 1) and (len(own) > 3 or (below % 1 > 0).mean() > 0.5))
    is_sorted = (steps > 0).all() or (steps < 0).all()
    return len(own) >= 12 and is_sorted and not (np.diff(below) * steps > 0).all(1).any()


def _are_units(row: list[str], grid: _Grid, numeric: np.ndarray, at: int) -> bool:
    words = {row[column] for column in np.flatnonzero(grid.is_word[at] & numeric)}
    has_numbers = not np.isnan(grid.values[at, numeric]).all()
    # A digit in another column is an id or a date, which would make this a row of stray words.
    has_numbers |= any(
        re.search(r"\d", cell) for cell, own in zip(row, numeric, strict=False) if not own
    )
    in_brackets = any(word[0] in "([" for word in words)
    is_rule = numeric.sum() > 1 and not "".join(row).strip("-=:")
    return not has_numbers and (len(words) > 1 or in_brackets or is_rule)


def without_footer(raw: Raw, count: int) -> Raw:
    """Drop totals and remarks from the end of `count` rows of text."""
    start = max(0, count - _TAIL_ROWS)
    if isinstance(raw.rows, SparkRows):
        tail = raw.rows.data.where(f"{POSITION} >= {start}").toArrow().sort_by(POSITION)
    else:
        tail = raw.rows.collect().slice(start)
    columns = (pc.cast(tail[cell_field(c)], "string").to_pylist() for c in range(len(raw.headings)))
    rows = [list(row) for row in zip(*columns, strict=True)]
    end = len(rows)
    while end > 1 and _is_footer(rows[end - 1], rows[: end - 1]):
        end -= 1
    if end == len(rows):
        return raw
    notes = [*raw.notes, _skipped(rows[end:], "below the table")]
    if isinstance(raw.rows, SparkRows):
        kept = SparkRows(raw.rows.data.where(f"{POSITION} < {start + end}"))
        return replace(raw, rows=kept, notes=notes)
    return replace(raw, rows=LocalRows(raw.rows.collect().slice(0, start + end)), notes=notes)


def _is_footer(row: list[str | None], above: list[list[str | None]]) -> bool:
    filled = [(column, cell) for column, cell in enumerate(row) if cell]
    if not filled:
        return True
    column, text = filled[0]
    # Rows with several cells are the data that this one is compared with.
    data = [other[column] or "" for other in above if sum(map(bool, other)) > 1 or len(row) == 1]
    if _TOTAL.fullmatch(text):
        return text not in data
    is_remark = len(filled) == 1 < len(row) and bool(re.search(r"[^\W\d_]{2}", text))
    return is_remark and bool(data) and all(len(text.split()) > len(cell.split()) for cell in data)
