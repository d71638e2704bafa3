"""Delimited text across Spark: the JVM splits files into lines, and tasks split the lines.

Spark's own CSV reader would not give the driver's table: it takes no aligned spaces, and cuts a
record at a quoted line break unless each file goes to one task.
"""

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
from sspc_spark.reading.inputs.delimited import TextFormat, data_pieces, find_format
from sspc_spark.reading.inputs.dialect import decoded
from sspc_spark.reading.inputs.records import (
    PIECE_SIZE,
    OpenQuoteError,
    records_schema,
    split_records,
)
from sspc_spark.reading.raw import POSITION, Raw, cell_field

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

FILE = "file"
START = "start"  # the byte at which the row's split of the file begins

_LINE, _FAULT = "line", "fault"
_OPEN_QUOTE = "open quote: "


class _Task(NamedTuple):
    format: TextFormat
    encoding: str | None
    schema: pa.Schema  # the records, then the cells from folders' names, FILE, START and a fault


def file_order(piece: dict[str, Any]) -> tuple[str, int]:
    return unquote(piece[FILE]), piece[START]


def read_text_files(lines: "DataFrame", head: bytes, options: ReadingOptions, pins: Pins) -> Raw:
    """`lines` are as Spark's text source gives them, and `head` starts the first file."""
    from pyspark.sql import functions as sql

    text, encoding = decoded(head, options.encoding)
    if encoding.startswith(("utf-16", "utf-32")):
        raise UserError(f"Spark cannot split {encoding} text into lines: save it as UTF-8")
    format, from_paths = find_format(text, encoding, options), lines.columns[1:]
    width = len(format.header.headings)
    shared = [(cell_field(width + at), "string") for at in range(len(from_paths))]
    shared += [(FILE, "string"), (START, "int64")]
    fields = [*records_schema(width), *shared, (_FAULT, "string")]
    task = _Task(format, options.encoding, pa.schema(fields))
    lines = lines.select("*", "_metadata.file_path", "_metadata.file_block_start")
    lines = lines.toDF(_LINE, *dict(shared)).withColumn(_LINE, sql.col(_LINE).cast("binary"))

    rows, fault = _split(lines, task, pins)
    if fault and fault.startswith(_OPEN_QUOTE):
        # A quoted line break may lie across two splits, so each file goes to one task.
        whole = lines.withColumn(POSITION, sql.monotonically_increasing_id()).repartition(FILE)
        whole = whole.sortWithinPartitions(FILE, START, POSITION).drop(POSITION)
        rows, fault = _split(whole.withColumn(START, sql.lit(0).cast("long")), task, pins)
    if fault:
        raise UserError(fault.removeprefix(_OPEN_QUOTE))
    return format.raw(SparkRows(rows), from_paths)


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


def _pieces(runs: Iterator[tuple[Any, pa.Array]], encoding: str | None) -> Iterator[str]:
    piece = b""
    for _, lines in runs:
        if len(piece) >= PIECE_SIZE:
            yield decoded(piece, encoding)[0]
            piece = b""
        together = pa.ListArray.from_arrays([0, len(lines)], lines)
        piece += pc.binary_join(together, b"\n")[0].as_py() + b"\n"
    yield decoded(piece.removesuffix(b"\x1a\n"), encoding)[0]


def _split_partition(task: _Task, batches: Batches) -> Batches:
    format = task.format
    for shared, runs in groupby(_runs(batches), key=lambda run: run[0]):
        try:
            for piece in data_pieces(_pieces(runs, task.encoding), format, shared[START] == 0):
                records = split_records(piece, format.dialect, format.header.headings)
                yield from _beside(records, shared, task.schema)
        except UserError as error:
            kind = _OPEN_QUOTE if isinstance(error, OpenQuoteError) else ""
            fault = f"{kind}{unquote(shared[FILE]).rpartition('/')[2]}: {error}"
            nothing = pa.table({cell_field(0): pa.nulls(1, pa.string())})
            yield from _beside(nothing, shared | {_FAULT: fault}, task.schema)


def _beside(cells: pa.Table, shared: dict[str, Any], schema: pa.Schema) -> Batches:
    for field in list(schema)[cells.num_columns :]:
        same = pa.repeat(pa.scalar(shared.get(field.name), field.type), cells.num_rows)
        cells = cells.append_column(field, same)
    yield from (batch for batch in cells.to_batches() if batch.num_rows)
