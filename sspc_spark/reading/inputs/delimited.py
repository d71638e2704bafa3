"""Splitting delimited text into cells: here, and in the same way in Spark's tasks."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from sspc_spark.compute.threads import thread_count
from sspc_spark.engine.rows import LocalRows
from sspc_spark.errors import UserError
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.reading.columns.numbers import read_numbers
from sspc_spark.reading.inputs.dialect import (
    HEAD_BYTES,
    Dialect,
    after_header,
    decoded,
    find_dialect,
    find_encoding,
    lines_of,
)
from sspc_spark.reading.inputs.header import trimmed, without_footer
from sspc_spark.reading.names import quoted
from sspc_spark.reading.raw import POSITION, Raw, cell_field

_BLOCK_BYTES = 16 * 2**20
_ROWS_A_BATCH = 50_000
_SPACES = " \t\xa0"


class OpenQuoteError(UserError):
    """The text ends inside quotes: a fault, unless the rest of the row is still to come."""

    def __init__(self, rest: str) -> None:
        super().__init__(f"the quote in the row {quoted(rest.splitlines()[0])} is never closed")
        self.rest = rest  # from the start of that row


def cells_schema(width: int) -> pa.Schema:
    return pa.schema([(cell_field(column), pa.string()) for column in range(width)])


def with_positions(table: pa.Table) -> LocalRows:
    return LocalRows(table.append_column(POSITION, pa.array(np.arange(table.num_rows))))


def read_delimited(data: bytes, options: ReadingOptions) -> Raw:
    encoding = find_encoding(data[:HEAD_BYTES], options)
    text = decoded(data, encoding)
    dialect = find_dialect(text[:HEAD_BYTES], encoding, options)
    cells = split_cells(after_header(text, dialect), dialect)
    untyped = frozenset(range(cells.num_columns))
    raw = Raw(with_positions(cells), dialect.headings, untyped, dialect.delimiter, dialect.notes)
    return without_footer(raw, cells.num_rows)


def split_cells(text: str, dialect: Dialect) -> pa.Table:
    """The data rows, as stripped text with null for an empty cell."""
    table = _split_regular(text, dialect)
    if table is None:
        table = _split_irregular(text, dialect)
    if dialect.is_arff:
        table = pa.table([_null_for(cells, "?") for cells in table.columns], table.schema)
    return data_rows(table, dialect.headings)


def data_rows(table: pa.Table, headings: list[str]) -> pa.Table:
    """Without empty rows, and the repeats of the header that joining files leaves."""
    if all(cells.null_count for cells in table.columns):
        table = table.filter(reduce(pc.or_, (cells.is_valid() for cells in table.columns)))
    named = [(cells, name) for cells, name in zip(table.columns, headings, strict=False) if name]
    if named and pc.any(pc.equal(*named[-1])).as_py():
        is_header = reduce(pc.and_, (pc.equal(*pair).fill_null(False) for pair in named))
        if len(read_numbers(pa.array([name for _, name in named])).words):
            table = table.filter(pc.invert(is_header))
    return table


def _null_for(cells: pa.ChunkedArray, text: str) -> pa.ChunkedArray:
    is_text = pc.equal(cells, text)
    return (
        pc.if_else(is_text, pa.scalar(None, "string"), cells) if pc.any(is_text).as_py() else cells
    )


def _split_regular(text: str, dialect: Dialect) -> pa.Table | None:
    """Arrow's quick reading, where every row is one line with the same number of fields."""
    has_quotes = dialect.quote in text
    has_comments = dialect.is_arff and "%" in text
    if dialect.delimiter == " " or has_comments or f"{dialect.delimiter} {dialect.quote}" in text:
        return None
    schema = cells_schema(len(dialect.headings))
    with suppress(pa.ArrowInvalid):
        table = pyarrow.csv.read_csv(
            pa.py_buffer((text if text.endswith("\n") else text + "\n").encode()),
            pyarrow.csv.ReadOptions(
                column_names=schema.names, block_size=_BLOCK_BYTES, use_threads=thread_count() > 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char=dialect.quote,
                escape_char=dialect.escape or False,
                newlines_in_values=has_quotes,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=schema, null_values=[""], strings_can_be_null=True, check_utf8=False
            ),
        )
        # Arrow takes a quote that never closes to hold the rest of the file.
        breaks = (pc.match_substring(cells, "\n") for cells in table.columns if has_quotes)
        if any(pc.any(found).as_py() for found in breaks):
            return None
        if any(space in text for space in _SPACES if space != dialect.delimiter):
            stripped = (_null_for(pc.utf8_trim_whitespace(cells), "") for cells in table.columns)
            table = pa.table(list(stripped), schema)
        return table
    return None


def _split_irregular(text: str, dialect: Dialect) -> pa.Table:
    schema = cells_schema(len(dialect.headings))
    rows, batches = _fitted_rows(text, dialect), []
    while some := list(islice(rows, _ROWS_A_BATCH)):
        batches.append(pa.record_batch(list(zip(*some, strict=True)), schema))
    return pa.Table.from_batches(batches, schema)


def _fitted_rows(text: str, dialect: Dialect) -> Iterator[list[str | None]]:
    width, named = len(dialect.headings), len(trimmed(dialect.headings))
    record: list[str] = []  # the lines of the row that is being read

    def lines() -> Iterator[str]:
        for line in lines_of(text):
            if record or not (dialect.is_arff and line.lstrip().startswith("%")):
                record.append(line)
                yield line
        record.append("")  # so that a row that ran into the end has more than one line

    try:
        for row in dialect.reader(lines()):
            if len(record) > 1:
                _check_quotes(record, dialect)
            filled = trimmed(row)
            is_even = len(filled) <= width and len(row) >= (named or width)
            if filled and (is_even or _is_remark(filled)):
                yield [cell or None for cell in filled] + [None] * (width - len(filled))
            elif filled and not row[0].startswith(("#", "//")):
                raise UserError(
                    f"the row {quoted(record[0].strip())} has {len(row)} fields where the others "
                    f"have {width}. Correct it, or if the separator is not "
                    f"{dialect.delimiter!r}, give --delimiter"
                )
            record.clear()
    except csv.Error as error:
        raise UserError(
            f"the row {quoted(record[0].strip())} cannot be read ({error}): is a quote left open?"
        ) from None


def _is_remark(filled: list[str]) -> bool:
    """A lone piece of text. At the end it is dropped as a footer; elsewhere it is a stray word."""
    return (
        len(filled) == 1
        and filled[0][0] != "#"
        and any(map(str.isalpha, filled[0]))
        and (" " in filled[0])
    )


def _check_quotes(record: list[str], dialect: Dialect) -> None:
    """A row of several lines must be quoted properly, or a stray quote has swallowed rows."""
    if not record[-1]:
        raise OpenQuoteError("".join(record))
    next(dialect.reader(iter(record), strict=True))
