"""Reading a text file: how it is written, where its rows start, and the rows."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

import pyarrow as pa

from sspc_spark.compute.threads import thread_map
from sspc_spark.engine.rows import Rows
from sspc_spark.errors import UserError
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.reading.inputs.arff import is_arff, read_arff_header
from sspc_spark.reading.inputs.dialect import COMMENT_SIGNS, LINE, Dialect, decoded, find_dialect
from sspc_spark.reading.inputs.header import HEAD_ROWS, Header, find_header
from sspc_spark.reading.inputs.records import PIECE_SIZE, split_records, whole_records
from sspc_spark.reading.inputs.shape import find_shape, trimmed
from sspc_spark.reading.raw import Raw, with_positions

_DECLARED = re.compile(r'\s*"?sep=(.)"?[ ,;]*(\r\n?|\n)')  # a line for Excel
_LINE_END = re.compile(r"\r\n?|\n|\Z")


class TextFormat(NamedTuple):
    """What the start of the first file shows. Small, so that it travels to tasks."""

    dialect: Dialect
    header: Header
    skip_rows: int | None

    def raw(self, rows: Rows, more_headings: Iterable[str] = ()) -> Raw:
        headings = [*self.header.headings, *more_headings]
        untyped = frozenset(range(len(headings)))
        return Raw(
            rows, headings, untyped, self.dialect.delimiter, self.header.notes, self.header.shape
        )


def read_delimited(data: bytes, options: ReadingOptions) -> Raw:
    text, encoding = decoded(data, options.encoding)
    format = find_format(text[:PIECE_SIZE], encoding, options)
    dialect, headings = format.dialect, format.header.headings
    pieces = list(data_pieces(_pieces(text), format, starts_file=True))
    tables = thread_map(lambda piece: split_records(piece, dialect, headings), pieces)
    return format.raw(with_positions(pa.concat_tables(tables)))


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = next(_LINE_END.finditer(text, min(len(text), start + PIECE_SIZE))).end()
        yield text[start:end]
        start = end


def find_format(head: str, encoding: str, options: ReadingOptions) -> TextFormat:
    """`head` is the start of the text."""
    if options.format == "arff" or is_arff(head):
        dialect, headings, _ = read_arff_header(head)
        shape = find_shape([["?"] * len(headings)], (), False)  # no line below @data is a legend
        header = Header(headings, None, [], shape, [])
    else:
        declared = _DECLARED.match(head)
        head = _after_skipped(head, options.skip_rows)
        delimiter = options.delimiter or (declared[1] if declared else None)
        dialect = find_dialect(head, delimiter, options.decimal)
        lines = "".join(islice(_lines(head), 10 * HEAD_ROWS))
        rows = dialect.rows(_lines(dialect.regular(lines)))
        header = find_header(rows, options, dialect.delimiter)
    if not (encoding.startswith(("utf", "ascii")) or options.encoding) or "\ufffd" in head:
        note = f"The text was read as {encoding}: if letters look wrong, give --encoding."
        header.notes.insert(0, note)
    return TextFormat(dialect, header, options.skip_rows)


def data_pieces(pieces: Iterator[str], format: TextFormat, starts_file: bool) -> Iterator[str]:
    """Text that is cut at the ends of lines, as whole data records for `split_records`."""
    dialect, first = format.dialect, next(pieces, "")
    if starts_file and dialect.is_arff:
        _, headings, start = read_arff_header(first)
        if headings != format.header.headings:
            raise UserError("its attributes are not those of the first file")
        first = first[start:]
    elif starts_file:
        first = _after_skipped(first, format.skip_rows)
    records = whole_records(chain([first], pieces), dialect)
    yield _after_header(next(records), format) if starts_file else next(records)
    yield from records


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in LINE.finditer(text))


def _after_skipped(text: str, lines: int | None) -> str:
    text = text[sum(map(len, islice(_lines(text), lines or 0))) :]
    return text[declared.end() :] if (declared := _DECLARED.match(text)) else text


def _after_header(text: str, format: TextFormat) -> str:
    """Another file's titles may differ from those of the first, but not its row of names."""
    header, start, consumed = format.header, 0, 0

    def counted() -> Iterator[str]:
        nonlocal consumed
        for line in _lines(text):
            consumed += len(line)
            yield line

    is_due = header.written is not None
    for row in islice(map(trimmed, filter(any, format.dialect.rows(counted()))), HEAD_ROWS):
        if is_due:
            is_due = row != header.written
        elif row not in header.skipped and (row[0] not in COMMENT_SIGNS or not header.skipped):
            break
        start = consumed
    if is_due and start:
        raise UserError("its header is not that of the first file: give all files the same columns")
    return text[start:]
