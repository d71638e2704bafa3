"""Opening files and folders through Spark, with each row's position in name order."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

import pyarrow as pa

from sspc_spark.engine.pinning import Pins, offset
from sspc_spark.engine.rows import SparkRows
from sspc_spark.engine.storage import Folder, folder_at
from sspc_spark.errors import UserError
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.reading.inputs import formats
from sspc_spark.reading.inputs.frames import open_frame
from sspc_spark.reading.inputs.parquet import load_parquet
from sspc_spark.reading.inputs.records import PIECE_SIZE
from sspc_spark.reading.inputs.spark_text import FILE, START, file_order, read_text_files
from sspc_spark.reading.inputs.workbook import check_workbook_size, read_workbook
from sspc_spark.reading.names import listed
from sspc_spark.reading.raw import POSITION, Raw, cell_field, check_width

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession, types

_FILE_FORMATS = (None, formats.TEXT, formats.PARQUET, formats.WORKBOOK, "json", "orc", "avro")

Listing = dict[str, tuple[int, int]]  # a file's URI: its size, and when it was last changed


def open_files(location: str, options: ReadingOptions, spark: "SparkSession", pins: Pins) -> Raw:
    """`location` is a URI as Spark takes it: a file, a folder or a glob."""
    kind = formats.declared_format(options.format)
    listing = _listing(spark, location) if kind in _FILE_FORMATS else {}
    if kind in _FILE_FORMATS:
        kind = _logged_format(spark, location, next(iter(listing), None), kind) or kind
    if kind not in _FILE_FORMATS:
        return open_frame(_load_table(spark, kind, location), options, pins)
    if not listing:
        raise UserError(
            f"{location} holds no data that Spark reads: it skips names that start with _ or a "
            "dot, and subfolders unless you add /*"
        )
    files = [_at(spark, uri) for uri in listing]
    kind = kind or formats.detected_format(files[0].name, files[0].read_bytes(most=8))
    if kind == formats.WORKBOOK:
        if len(files) > 1:
            raise UserError(f"{location} holds {len(files)} files, but workbooks are read singly")
        check_workbook_size(files[0].size())
        return read_workbook(files[0].read_bytes(), options)
    raw = _read(kind, location, files, options, spark, pins)
    return replace(raw, check_unchanged=partial(_check_unchanged, spark, location, listing))


def _listing(spark: "SparkSession", location: str) -> Listing:
    """Spark's own choice of files, without the empty ones, in name order."""
    files = spark.read.format("binaryFile").load(location)
    facts = "file_path", "file_size", "file_modification_time"
    path, size, changed = (f"_metadata.{fact}" for fact in facts)
    found = files.selectExpr(path, size, f"unix_micros({changed})").collect()
    return {row[0]: row[1:] for row in sorted(found, key=lambda row: unquote(row[0])) if row[1]}


def _check_unchanged(spark: "SparkSession", location: str, before: Listing) -> None:
    """Files are read in place, again at each pass. Those that were added since are never read."""
    from pyspark.errors import AnalysisException

    now: Listing = {}
    with suppress(AnalysisException):  # it is gone
        now = _listing(spark, location)
    for uri in (uri for uri in before if now.get(uri) != before[uri]):
        raise UserError(
            f"the input changed during the run ({_at(spark, uri).name} is not as it was), so "
            "clusters could land on the wrong rows: run again, and leave its files alone"
        )


def _at(spark: "SparkSession", uri: str) -> Folder:
    """`uri` is percent-encoded, as a file: URI is for `folder_at` and no other."""
    return folder_at(uri if uri.startswith("file:") else unquote(uri), lambda: spark)


def _read(
    kind: str,
    location: str,
    files: list[Folder],
    options: ReadingOptions,
    spark: "SparkSession",
    pins: Pins,
) -> Raw:
    from pyspark.sql.functions import expr
    from pyspark.sql.types import StringType, StructField, StructType

    from_paths = spark.read.text(location).columns[1:] if "=" in files[-1].uri else []

    def load(schema: "types.StructType | None" = None) -> "DataFrame":
        reader = spark.read.format("text" if kind == formats.TEXT else kind)
        reader = reader.options(mergeSchema=len(files) > 1, mode="FAILFAST")
        data = (reader.schema(schema) if schema else reader).load(location)
        if not from_paths:
            return data
        # Left to itself, Spark would turn device=007 into the number 7.
        own = [
            StructField(f.name, StringType()) if f.name in from_paths else f for f in data.schema
        ]
        return reader.schema(StructType(own)).load(location)

    if kind == formats.TEXT:
        return read_text_files(load(), _head(files[0]), options, pins)
    is_parquet = kind == formats.PARQUET
    data, repairs, unread = (
        load_parquet(load, files, spark, pins) if is_parquet else (load(), {}, [])
    )
    check_width(len(data.columns))
    headings, notes = [*data.columns, *unread], []
    rows = _positioned(data, kind, len(files), pins)
    for name, repair in (repairs | dict.fromkeys(unread, "timestamp(null)")).items():
        field = cell_field(headings.index(name))
        rows = rows.withColumn(field, expr(repair.format(field)))
    if unread:
        reason = f"Spark cannot read times of day, as in {listed(unread)}"
        used = [*(options.id or ()), *(options.pivot or ()), options.label, options.where]
        if any(name in text for name in unread for text in used if text):
            raise UserError(f"{reason}: save them as timestamps or as text")
        notes.append(f"{reason}, so they are empty here.")
    untyped = frozenset(at for at, name in enumerate(headings) if name in from_paths)
    return Raw(SparkRows(rows), headings, untyped, notes=notes)


def _head(file: Folder) -> bytes:
    """The first whole lines."""
    start = file.read_bytes(most=2 * PIECE_SIZE)
    codec = formats.codec_of(start)
    if codec and not file.name.endswith(suffix := formats.SUFFIXES[codec]):
        raise UserError(f"{file} is {codec}, which Spark unpacks only if the name ends in {suffix}")
    head = formats.unpacked(pa.BufferReader(start), codec, PIECE_SIZE)
    return head if len(head) < PIECE_SIZE else head[: max(map(head.rfind, (b"\n", b"\r")))]


def _logged_format(
    spark: "SparkSession", location: str, first: str | None, declared: str | None
) -> str | None:
    def upwards(uri: str) -> Iterator[str]:
        while re.match(r"[^/]+:/+[^/]", uri):
            yield re.sub(r"^file:/+", "file:///", uri)
            uri = uri.rpartition("/")[0]

    def holds(folder: str, log: str) -> bool:
        name, _, ending = log.partition("/*")
        place = _at(spark, quote(folder, "/:@"))
        with suppress(Exception):  # a glob, or a folder that the user may not look into
            if place.exists(name):
                return not ending or any(ending in file for file in place.child(name).names())
        return False

    literal, first = re.sub(r"\\(.)", r"\1", location).rstrip("/"), unquote(first or "")
    if first.rpartition("/")[2] == literal.rpartition("/")[2]:
        return None  # one file, asked for by its name
    # The files' own folders too, since a glob may run through the table's folder.
    folders = dict.fromkeys([*upwards(literal), *upwards(first.rpartition("/")[0])])
    return formats.logged_format(folders, holds, declared)


def _load_table(spark: "SparkSession", kind: Any, location: str) -> "DataFrame":
    try:
        data = spark.read.format(kind).load(location)
        check_width(len(data.columns))  # Spark Connect looks for the reader only now
    except Exception as error:
        if "DATA_SOURCE_NOT_FOUND" not in str(error):
            raise
        raise UserError(
            f"{location} needs Spark's reader for the format {kind!r}, which is not installed: "
            "add its package with --conf spark.jars.packages=..."
        ) from None
    return data


def _positioned(data: "DataFrame", kind: str, files: int, pins: Pins) -> "DataFrame":
    cells = list(map(cell_field, range(len(data.columns))))
    if kind != formats.PARQUET:
        placed = data.select("*", "_metadata.file_path", "_metadata.file_block_start")
        return pins.numbered(placed.toDF(*cells, FILE, START), POSITION, [FILE, START], file_order)
    # Parquet knows each row's place in its file, so nothing has to be stored.
    placed = data.select("*", "_metadata.file_path", "_metadata.row_index")
    placed = placed.toDF(*cells, FILE, POSITION)
    counts = placed.groupBy(FILE).count().collect() if files > 1 else []
    pieces = [{FILE: file, START: 0, "first": 0, "rows": rows} for file, rows in counts]
    return offset(placed, POSITION, [FILE], sorted(pieces, key=file_order))
