"""Delimited text across Spark: the JVM splits files into lines, and tasks split the lines."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sspc_spark.engine.pinning import Pins
from sspc_spark.engine.rows import Batches, SparkRows
from sspc_spark.errors import UserError
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.reading.inputs.delimited import OpenQuoteError, cells_schema, split_cells
from sspc_spark.reading.inputs.dialect import (
    Dialect,
    after_header,
    decoded,
    find_dialect,
    find_encoding,
)
from sspc_spark.reading.inputs.header import without_footer
from sspc_spark.reading.raw import POSITION, Raw, cell_field

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

FILE = "file"
START = "start"  # the byte at which the row's split of the file begins

_LINE, _FAULT = "line", "fault"
_OPEN_QUOTE = "open quote: "
_CHUNK_BYTES = 8 * 2**20  # split at once; the first chunk of a file holds its whole header


class _Task(NamedTuple):
    dialect: Dialect
    encoding: str
    schema: pa.Schema  # the cells, then those from folders' names, FILE, START and a fault


def file_order(piece: dict[str, Any]) -> tuple[str, int]:
    return unquote(piece[FILE]), piece[START]


def read_text_files(lines: "DataFrame", head: bytes, options: ReadingOptions, pins: Pins) -> Raw:
    """`lines` are as Spark's text source gives them, and `head` starts the first file."""
    from pyspark.sql import functions as sql

    encoding = find_encoding(head, options)
    if encoding.startswith(("utf-16", "utf-32")):
        raise UserError(f"Spark cannot split {encoding} text into lines: save it as UTF-8")
    dialect = find_dialect(decoded(head, encoding, "ignore"), encoding, options)
    headings = dialect.headings + lines.columns[1:]
    fields = [*cells_schema(len(headings)), (FILE, "string"), (START, "int64"), (_FAULT, "string")]
    task = _Task(dialect, encoding, pa.schema(fields))
    metadata = lines.metadataColumn("_metadata")
    lines = lines.select("*", metadata.file_path, metadata.file_block_start)
    lines = lines.toDF(_LINE, *task.schema.names[len(dialect.headings) : -1])
    lines = lines.withColumn(_LINE, sql.col(_LINE).cast("binary"))

    rows, fault = _split(lines, task, pins)
    if fault and fault.startswith(_OPEN_QUOTE):
        # A quoted line break may lie across two splits, so each file goes to one task.
        whole = lines.withColumn(POSITION, sql.monotonically_increasing_id()).repartition(FILE)
        whole = whole.sortWithinPartitions(FILE, START, POSITION).drop(POSITION)
        rows, fault = _split(whole.withColumn(START, sql.lit(0).cast("long")), task, pins)
    if fault:
        raise UserError(fault.removeprefix(_OPEN_QUOTE))
    untyped = frozenset(range(len(headings)))
    raw = Raw(SparkRows(rows), headings, untyped, dialect.delimiter, dialect.notes)
    return without_footer(raw, rows.count())


def _split(lines: "DataFrame", task: _Task, pins: Pins) -> tuple["DataFrame", str | None]:
    """The rows with their positions, and the first fault."""
    cells = SparkRows(lines).map_partitions(partial(_split_partition, task), task.schema)
    rows = pins.numbered(cells.data, POSITION, [FILE, START], file_order)
    faults = rows.where(f"{_FAULT} is not null").orderBy(POSITION).select(_FAULT).head(1)
    return rows.drop(_FAULT), faults[0][0] if faults else None


def _runs(batches: Batches) -> Iterator[tuple[dict[str, Any], pa.Array]]:
    """Runs of lines from one split, each with the values that they share."""
    for batch in batches:
        changes = pc.or_(*(pc.not_equal(batch[f][1:], batch[f][:-1]) for f in (FILE, START)))
        ends = [*(np.flatnonzero(changes.to_numpy(zero_copy_only=False)) + 1), len(batch)]
        for start, end in zip([0, *ends], ends, strict=False):
            yield batch.drop_columns(_LINE).slice(start, 1).to_pylist()[0], batch[_LINE][start:end]


def _chunks(runs: Iterator[tuple[dict[str, Any], pa.Array]]) -> Iterator[bytes]:
    chunk = b""
    for _, lines in runs:
        together = pa.ListArray.from_arrays([0, len(lines)], lines)
        chunk += pc.binary_join(together, b"\n")[0].as_py() + b"\n"
        if len(chunk) >= _CHUNK_BYTES:
            yield chunk
            chunk = b""
    yield chunk


def _split_partition(task: _Task, batches: Batches) -> Batches:
    for shared, runs in groupby(_runs(batches), key=lambda run: run[0]):
        try:
            for cells in _split_chunks(task, _chunks(runs), shared[START] == 0):
                yield from _beside(cells, shared, task.schema)
        except UserError as error:
            kind = _OPEN_QUOTE if isinstance(error, OpenQuoteError) else ""
            fault = f"{kind}{unquote(shared[FILE]).rpartition('/')[2]}: {error}"
            nothing = pa.table({cell_field(0): pa.nulls(1, pa.string())})
            yield from _beside(nothing, shared | {_FAULT: fault}, task.schema)


def _split_chunks(task: _Task, chunks: Iterator[bytes], starts_file: bool) -> Iterator[pa.Table]:
    unfinished: OpenQuoteError | None = None
    for number, chunk in enumerate(chunks):
        text = decoded(chunk, task.encoding)
        if starts_file and number == 0:
            text = after_header(text, task.dialect)
        text = unfinished.rest + text if unfinished else text
        try:
            yield split_cells(text, task.dialect)
            unfinished = None
        except OpenQuoteError as error:
            yield split_cells(text.removesuffix(error.rest), task.dialect)
            unfinished = error
    if unfinished:
        raise unfinished


def _beside(cells: pa.Table, shared: dict[str, Any], schema: pa.Schema) -> Batches:
    for field in list(schema)[cells.num_columns :]:
        same = pa.repeat(pa.scalar(shared.get(field.name), field.type), cells.num_rows)
        cells = cells.append_column(field, same)
    yield from (batch for batch in cells.to_batches() if batch.num_rows)
