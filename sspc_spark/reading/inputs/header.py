"""Telling a table's header and data from the titles, units and totals that people put around it."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sspc_spark.engine.rows import LocalRows, SparkRows
from sspc_spark.errors import UserError
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.reading.columns.numbers import read_numbers
from sspc_spark.reading.names import quoted
from sspc_spark.reading.raw import POSITION, Raw, cell_field, check_width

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


def head_rows(rows: Iterable[list[str]]) -> tuple[list[list[str]], set[int]]:
    """The first rows that are not empty, and which of them have an empty row below."""
    head: list[list[str]] = []
    set_apart = set()
    for row in rows:
        if not any(row):
            set_apart.add(len(head) - 1)
        elif len(head) < HEAD_ROWS:
            head.append(row)
        else:
            break
    return head, set_apart


def find_header(
    rows: Sequence[list[str]], options: ReadingOptions, set_apart: Container[int] = ()
) -> Header:
    """`rows` and `set_apart` are as `head_rows` gives them, with every cell stripped."""
    if not rows:
        raise UserError("the input is empty")
    later = len(rows) // 2
    lengths = Counter(map(len, rows[later:]))
    width = max(lengths, key=lambda length: (lengths[length], length))
    check_width(width)
    grid = _grid(rows, min(width, _JUDGED_COLUMNS), options.missing or ())
    numbers = ~np.isnan(grid.values)
    numeric = numbers[later:].sum(0) > grid.is_word[later:].sum(0)

    top = _top_of_table(rows, grid, numeric, width, set_apart)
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


def _top_of_table(
    rows: Sequence[list[str]],
    grid: _Grid,
    numeric: np.ndarray,
    width: int,
    set_apart: Container[int],
) -> int:
    """The header, or without one the first data row."""
    filled = grid.is_filled.sum(1)
    if not numeric.any():
        return int((filled >= np.median(filled[len(rows) // 2 :])).argmax())
    numbers, words = (~np.isnan(grid.values))[:, numeric].sum(1), grid.is_word[:, numeric].sum(1)
    fits = np.array([abs(len(row) - width) <= 1 or len(trimmed(row)) == width for row in rows])
    is_marked = np.array([row[0].startswith(("# ", "//")) for row in rows])
    is_comment = is_marked & (filled < filled.max())
    is_data = fits & ~is_comment & (numbers > 0) & (words == 0)
    is_data &= filled > 0.7 * np.median(filled[len(rows) // 2 :])
    # Beside a first column of text, a line such as "Year;2024" looks like data; two hardly do.
    is_data_for_sure = is_data & (np.append(is_data[1:], True) | ~grid.is_word.any(1))
    data = int(is_data_for_sure.argmax()) if is_data_for_sure.any() else len(rows)

    is_wide = (2 * filled > filled[: data + 1].max()) | (words == numeric.sum())
    after_data = np.cumsum(is_data) > 0
    could_name = is_wide & ~is_comment & (words > 0) & ~(after_data & (numbers > 0))
    could_name &= ~np.array([row[0].endswith(":") for row in rows]) | (filled > 2)
    if named := np.flatnonzero(could_name[:data]).tolist():
        # Of equals the first: a second row of words is then units, or is refused as stray.
        beside = grid.is_filled[:, 1:].sum(1)  # a column of row names may have no heading
        is_plain = [not is_marked[row] and row not in set_apart for row in range(len(rows))]
        return max(named, key=lambda row: (words[row], beside[row], is_plain[row], -row))
    is_narrow = ~fits | (filled <= 0.7 * filled.max())
    is_title = grid.is_word.any(1) & is_narrow & ((words > 0) | (numbers == 0) | ~fits)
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
    if not len(steps):
        return False
    if (steps == 1).all() and 1800 <= own[0] <= 2200:
        return not ((below >= 1800) & (below <= 2200)).all()
    if (steps == 1).all() and own[0] in (0, 1):
        is_usual = (np.diff(below) > 0).all(1).mean() > 0.5
        return (below % 1 > 0).mean() > 0.5 or (len(own) > 3 and not is_usual)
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
