"""The one rule for where a table lies in a file: it is the rows that have the commonest shape.

A shape is a number of fields, and which of them hold numbers. `header` applies the rule to the
rows above the table, and `footer` to those below.
"""

import re
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sspc_spark.errors import UserError
from sspc_spark.reading.columns.numbers import NO_VALUE, read_numbers
from sspc_spark.reading.inputs.dialect import COMMENT_SIGNS
from sspc_spark.reading.names import quoted
from sspc_spark.reading.raw import Shape, check_width

Row = list[str]  # stripped cells, "" for an empty one

BASKETS = (
    "If each line is a basket, save it as a line for each item, under a header such as "
    "basket,item, and give --pivot basket,item"
)

_JUDGED_COLUMNS = 200
_FULL_SHARE = 0.7  # of the cells that a usual row fills
_RULE = re.compile(r"[-=:+]*(---|===)[-=:+]*")
_DIGITS = re.compile(r"\W*\d[\W\deE]*")


class Cells(NamedTuple):
    """What some rows hold. Each array is rows × columns."""

    values: np.ndarray  # NaN where there is no number
    is_word: np.ndarray
    is_filled: np.ndarray
    has_digit: np.ndarray


class Fit(NamedTuple):
    """How some rows compare with a shape. Each array has an entry for each row."""

    cells: Cells
    numbers: np.ndarray  # in the columns of numbers
    words: np.ndarray  # in those same columns
    is_full: np.ndarray
    has_name: np.ndarray  # letters, in a first column of text
    is_data: np.ndarray  # beyond doubt
    is_annotation: np.ndarray  # such as a line of units, or of a legend


def trimmed(row: Sequence[str]) -> Row:
    """Without the empty cells at its end."""
    end = len(row)
    while end and not row[end - 1]:
        end -= 1
    return list(row[:end])


def is_comment(row: Row, spaced: bool) -> bool:
    """A record may start with # too, as in #12,5,7."""
    is_prose = " " in row[0] or len(row) == 1 or (spaced and not row[0][1:].isdigit())
    return row[0].startswith(COMMENT_SIGNS) and is_prose and row[0].lower() not in NO_VALUE


def _cells(rows: Sequence[Row], width: int, missing: Sequence[str]) -> Cells:
    width = min(width, _JUDGED_COLUMNS)
    text = pa.array(list(chain(*((row[:width] + [""] * width)[:width] for row in rows))), "string")
    values, words, _ = read_numbers(text, "point", missing)
    found = values, np.isin(np.arange(len(text)), words), pc.not_equal(text, "")
    found += (pc.match_substring_regex(text, r"\d"),)  # type: ignore[assignment]
    return Cells(*(np.asarray(part).reshape(-1, width) for part in found))


def find_shape(rows: Sequence[Row], missing: Sequence[str], spaced: bool) -> Shape:
    """`rows` are the first of a file that are not empty."""
    plain = [row for row in rows if not is_comment(row, spaced)] or rows
    # Numbers give a row weight, so that a short table outweighs a long preamble.
    weights = np.array([1 + 2 * sum(map(bool, map(_DIGITS.fullmatch, row[:20]))) for row in plain])
    lengths = np.array(list(map(len, plain)))
    width = int(lengths.max() - np.bincount(lengths, weights)[::-1].argmax())
    check_width(width)
    _refuse_baskets(plain, weights)
    cells = _cells([row for row in plain if len(row) == width], width, missing)
    usual = np.median(np.repeat(cells.is_filled.sum(1), weights[lengths == width]))
    filled = _FULL_SHARE * float(usual)
    is_number = ~np.isnan(cells.values)
    is_usual = cells.is_filled.sum(1) > filled
    is_usual[: (is_usual & is_number.any(1)).argmax()] = False  # the header's rows
    numbers, words, present, digits = (part[is_usual].sum(0) for part in (is_number, *cells[1:]))
    return Shape(width, filled, (numbers > 0) & (numbers >= words), 2 * digits > present)


def _refuse_baskets(rows: Sequence[Row], weights: np.ndarray) -> None:
    """Rows of every length, filled from the left, have no shape."""
    lengths = [len(trimmed(row)) for row in rows]
    if len(set(lengths)) < 3 or 2 * np.bincount(lengths, weights).max() > weights.sum():
        return
    is_item = rows[0][0] in chain(*rows[1:]) and not _DIGITS.fullmatch(rows[0][0])
    if all(all(trimmed(row)) for row in rows) and (is_item or len(set(map(len, rows))) > 1):
        raise UserError(f"the rows have from {min(lengths)} to {max(lengths)} fields. {BASKETS}")


def fit_of(rows: Sequence[Row], shape: Shape, missing: Sequence[str]) -> Fit:
    cells, numeric = _cells(rows, shape.width, missing), shape.numeric
    numbers, words = (~np.isnan(cells.values))[:, numeric].sum(1), cells.is_word[:, numeric].sum(1)
    fits = [abs(len(row) - shape.width) <= 1 or len(trimmed(row)) == shape.width for row in rows]
    is_full = np.array(fits) & (cells.is_filled.sum(1) > shape.filled)
    # An id or a date beside words, or a name beside one word, makes a record with stray words.
    has_key = (cells.has_digit & shape.has_digits & ~numeric).any(1)
    # But words such as 14n in every column of numbers give their formats.
    has_key &= (cells.is_word & cells.has_digit)[:, numeric].sum(1) < max(2, numeric.sum())
    odd = (cells.is_word & (numeric | shape.has_digits & ~cells.has_digit)).sum(1)
    has_name = np.array([any(map(str.isalpha, row[0])) for row in rows]) & ~shape.has_digits[0]
    in_brackets = np.array([any(cell[:1] in ("(", "[") for cell in row) for row in rows])
    stands_out = (odd > 1) | in_brackets | ~(is_full | has_name)
    is_annotation = (odd > 0) & stands_out & ~has_key & (4 * numbers <= words)
    is_annotation |= [bool(_RULE.fullmatch("".join(row))) for row in rows]
    is_data = is_full & (words == 0) & ((numbers > 0) | ~numeric.any())
    return Fit(cells, numbers, words, is_full, has_name, is_data, is_annotation)


def not_data(rows: Sequence[str], count: int, where: str) -> str:
    """A note on `count` rows that start with `rows`."""
    first = next(filter(None, rows), None)
    more = f" and {count - 1:,} more" if count > 1 else ""
    which = f"the row {quoted(first)}{more}" if first else f"{count:,} empty row{'s' * (count > 1)}"
    return f"Not read as data, {where}: {which}."


def as_text(row: Row) -> str:
    return " ".join(filter(None, row))
