"""Splitting delimited text into cells with Arrow: here, and in the same way in Spark's tasks."""

import re
from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from sspc_spark.errors import UserError
from sspc_spark.reading.columns.numbers import NO_VALUE, read_numbers
from sspc_spark.reading.inputs.dialect import COMMENT_SIGNS, SPACES, Dialect
from sspc_spark.reading.inputs.shape import trimmed
from sspc_spark.reading.names import quoted
from sspc_spark.reading.raw import cell_field

PIECE_SIZE = 8 * 2**20  # split at once; the first piece of a file holds its whole header
ODDITY = "oddity"  # int8: an `Oddity`, or 0 for a plain record
TEXT = "text"  # the line of a remark or a ragged row

_LONGEST_RECORD = 2**21  # characters; beyond, a quote is taken to be left open


class Oddity(IntEnum):
    EMPTY = 1  # separators and no more
    REMARK = 2  # a comment, or a lone phrase; its cells are null
    HEADER = 3  # again, as joining files leaves it
    RAGGED = 4


class OpenQuoteError(UserError):
    """A fault, unless Spark's split of the file ended inside the quotes."""


def records_schema(width: int) -> pa.Schema:
    cells = [(cell_field(column), pa.string()) for column in range(width)]
    return pa.schema([*cells, (ODDITY, pa.int8()), (TEXT, pa.string())])


def whole_records(pieces: Iterable[str], dialect: Dialect) -> Iterator[str]:
    """Pieces that end with a line, as `regular` text and cut so that none ends inside quotes.

    Left to itself, Arrow would let a stray quote swallow the rows below it.
    """
    q = dialect.quote
    between = r" \t" if dialect.delimiter == SPACES else re.escape(dialect.delimiter)
    rest_of_field = rf"[^{between}\r\n]*+"
    field = (
        rf"(?>{dialect.quoted} *?(?=[{between}\r\n])|(?:{q}[^{q}\r\n]*{q}|(?!{q})){rest_of_field})"
    )
    records = re.compile(rf"(?: *+{field}(?:[{between}] *+{field})*+[\r\n]++)*+")
    rest = ""
    for piece in pieces:
        text = rest + piece if piece.endswith(("\n", "\r")) else f"{rest}{piece}\n"
        found = records.match(text) if _has_open_line(text, q) else None
        end = found.end() if found else len(text)
        yield dialect.regular(text[:end])
        if len(rest := text[end:]) > _LONGEST_RECORD:
            break
    if rest:
        row = quoted(rest[:100].splitlines()[0])
        raise OpenQuoteError(f"the quote in the row {row} is never closed: is a quote left open?")


def _has_open_line(text: str, quote: str) -> bool:
    if quote not in text:
        return False
    letters = np.frombuffer(text.encode(), np.uint8)
    ends = np.flatnonzero((letters == ord("\n")) | (letters == ord("\r")))
    return bool((np.searchsorted(np.flatnonzero(letters == ord(quote)), ends) % 2).any())


def split_records(text: str, dialect: Dialect, headings: list[str]) -> pa.Table:
    """Whole records in `records_schema`: stripped text, with null for an empty cell."""
    schema, data = records_schema(len(headings)), text.encode()
    names, uneven = schema.names[:-2], {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven[row.number - 1] = row.text
        return "skip"

    table = pyarrow.csv.read_csv(
        pa.py_buffer(data or b"\n"),
        pyarrow.csv.ReadOptions(column_names=names, block_size=len(data) + 2, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.separator,
            quote_char=dialect.quote,
            escape_char=dialect.escape or False,
            newlines_in_values=True,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=schema, null_values=[""], strings_can_be_null=True, check_utf8=False
        ),
    )
    columns = table.columns
    if any(space in text for space in " \t\xa0" if space != dialect.separator):
        columns = [_null_for(pc.utf8_trim_whitespace(cells), "") for cells in columns]
    if dialect.is_arff:
        columns = [_null_for(cells, "?") for cells in columns]
    table = marked(columns, headings, dialect.delimiter == SPACES)
    if not uneven:
        return table
    rows = zip(uneven.items(), dialect.rows(iter(uneven.values())), strict=True)
    fitted = {at: _fitted(row, line, dialect, headings) for (at, line), row in rows if row != [""]}
    places = np.delete(np.arange(table.num_rows + len(uneven)), list(uneven))
    others = pa.table(list(zip(*fitted.values(), strict=True)), schema) if fitted else table[:0]
    return pa.concat_tables([table, others]).take(np.argsort(np.r_[places, list(fitted)]))


def _null_for(cells: pa.ChunkedArray, text: str) -> pa.ChunkedArray:
    is_text = pc.equal(cells, text)
    return pc.if_else(is_text, None, cells) if pc.any(is_text).as_py() else cells


def marked(columns: list[pa.ChunkedArray], headings: list[str], spaced: bool = False) -> pa.Table:
    """Rows that all have the table's width, in `records_schema`."""
    first, oddity = columns[0], np.zeros(len(columns[0]), np.int8)
    text = pa.nulls(len(first), pa.string())
    is_lone = np.zeros(len(first), bool)
    if all(cells.null_count for cells in columns[1:]):
        is_lone = reduce(np.logical_and, (cells.is_null() for cells in columns[1:]), ~is_lone)
        oddity[is_lone & first.is_null()] = Oddity.EMPTY
    signs = np.asarray(
        pc.match_substring_regex(first, f"^({'|'.join(COMMENT_SIGNS)})").fill_null(False)
    )
    if signs.any():
        is_sign = pc.less_equal(pc.utf8_length(first), 2 * spaced).fill_null(False)
        is_prose = pc.match_substring(first, " ").fill_null(False)
        is_remark = signs & (is_lone & is_prose | is_sign)
        oddity[is_remark] = Oddity.REMARK
        text = pc.if_else(is_remark, first, None)
        columns = [pc.if_else(is_remark, None, cells) for cells in columns]
    named = [(cells, name) for cells, name in zip(columns, headings, strict=True) if name]
    if named and pc.any(pc.equal(*named[-1])).as_py():
        is_header = reduce(pc.and_, (pc.equal(*pair).fill_null(False) for pair in named))
        if len(read_numbers(pa.array([name for _, name in named])).words):
            oddity[np.asarray(is_header)] = Oddity.HEADER
    return pa.table([*columns, oddity, text], records_schema(len(headings)))


def _fitted(row: list[str], line: str, dialect: Dialect, headings: list[str]) -> list:
    """A row of another width, in `records_schema`."""
    width = len(headings)
    if dialect.delimiter == "\t" and sum(map(bool, row)) == width:
        row = list(filter(None, row))  # tabs that were doubled to align
    filled = trimmed(row)
    cells = [cell or None for cell in filled[:width]] + [None] * (width - len(filled))
    line = line.replace(dialect.separator, dialect.delimiter).strip()
    if not filled:
        return [*cells, Oddity.EMPTY, None]
    if filled == trimmed(headings) or filled == trimmed(headings[1:]):
        return [*cells, Oddity.HEADER, None]
    is_long_enough = len(row) >= (len(trimmed(headings)) or width)
    if len(filled) <= width and (is_long_enough or {*map(str.lower, filled)} <= {*NO_VALUE}):
        return [*cells, 0, None]
    is_phrase = len(filled) == 1 and " " in filled[0] and any(map(str.isalpha, filled[0]))
    if is_phrase or row[0].startswith(COMMENT_SIGNS):
        return [*[None] * width, Oddity.REMARK, line]
    return [*cells, Oddity.RAGGED, line]
