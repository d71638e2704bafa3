"""Opening files and folders through Spark, with each row's position in name order."""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import pyarrow as pa

from sspc_spark.engine.pinning import Pins, offset
from sspc_spark.engine.rows import SparkRows
from sspc_spark.engine.storage import glob_escaped
from sspc_spark.errors import UserError
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.reading.inputs import formats
from sspc_spark.reading.inputs.dialect import HEAD_BYTES
from sspc_spark.reading.inputs.frames import open_frame
from sspc_spark.reading.inputs.spark_text import FILE, START, file_order, read_text_files
from sspc_spark.reading.inputs.workbook import check_workbook_size, read_workbook
from sspc_spark.reading.raw import POSITION, Raw, cell_field, check_width

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_FILE_FORMATS = (formats.TEXT, formats.PARQUET, formats.WORKBOOK, "json", "orc", "avro")


@dataclass(frozen=True)
class _FileSystem:
    spark: "SparkSession"

    def _at(self, uri: str) -> tuple[Any, Any]:
        jvm: Any = self.spark.sparkContext._jvm
        path = jvm.org.apache.hadoop.fs.Path(uri)
        return path.getFileSystem(self.spark._jsparkSession.sessionState().newHadoopConf()), path

    def holds(self, folder: str, pattern: str) -> bool:
        from py4j.protocol import Py4JJavaError

        files, path = self._at(f"{glob_escaped(folder)}/{pattern}")
        try:
            return len(files.globStatus(path) or ()) > 0
        except Py4JJavaError:  # a folder above the input that the user may not look into
            return False

    def size(self, uri: str) -> int:
        files, path = self._at(uri)
        return files.getFileStatus(path).getLen()

    def read(self, uri: str, most: int) -> bytes:
        files, path = self._at(uri)
        with closing(files.open(path)) as stream:
            return bytes(stream.readNBytes(most))

    def nanosecond_columns(self, uri: str) -> dict[str, bool]:
        """A Parquet file's timestamps in nanoseconds, and whether each is in UTC."""
        files, path = self._at(uri)
        jvm: Any = self.spark.sparkContext._jvm
        if self.read(uri, 4) != b"PAR1":
            raise UserError(f"{uri} is no Parquet file")
        footer = jvm.org.apache.parquet.hadoop.ParquetFileReader.readFooter(files.getConf(), path)
        schema = footer.getFileMetaData().getSchema().toString()
        found = re.findall(r"(?m)^  \w+ int64 (.*) \(TIMESTAMP\(NANOS,(\w+)\)\)", schema)
        return {name: in_utc == "true" for name, in_utc in found}


def open_files(location: str, options: ReadingOptions, spark: "SparkSession", pins: Pins) -> Raw:
    """`location` is a URI as Spark takes it: a file, a folder or a glob."""
    system, kind = _FileSystem(spark), formats.declared_format(options.format)
    files: list[str] = []
    if kind is None or kind in _FILE_FORMATS:
        listing = spark.read.format("binaryFile").load(location)  # Spark's own choice of files
        files = sorted(map(unquote, listing.inputFiles()))
        first = next((file for file in files if system.size(file)), None)
        kind = _logged_format(location, first, system, kind) or kind
        if kind is None or kind in _FILE_FORMATS:
            if first is None:
                raise UserError(f"{location} holds no data (for files in subfolders, add /*)")
            kind = kind or formats.detected_format(first, system.read(first, 8))
    if kind not in _FILE_FORMATS:
        return open_frame(_load_table(spark, kind, location), options, pins)
    assert first is not None
    if kind == formats.WORKBOOK:
        if len(files) > 1:
            raise UserError(f"{location} holds {len(files)} files, but workbooks are read singly")
        check_workbook_size(size := system.size(first))
        return read_workbook(system.read(first, size), options)
    # Spark refuses the timestamps that pandas writes, unless it may take them as integers.
    nanoseconds = system.nanosecond_columns(first) if kind == formats.PARQUET else {}
    if nanoseconds:
        pins.set(spark, "spark.sql.legacy.parquet.nanosAsLong", "true")
    data, from_paths = _load(spark, "text" if kind == formats.TEXT else kind, location, files)
    if kind == formats.TEXT:
        start = system.read(first, 2 * HEAD_BYTES)
        head = formats.unpacked(pa.BufferReader(start), formats.codec_of(start), HEAD_BYTES)
        return read_text_files(data, head, options, pins)
    check_width(len(data.columns))
    untyped = frozenset(at for at, name in enumerate(data.columns) if name in from_paths)
    rows = _positioned(data, kind, len(files), pins)
    for name, in_utc in nanoseconds.items():
        rows = _as_timestamps(rows, cell_field(data.columns.index(name)), in_utc)
    return Raw(SparkRows(rows), data.columns, untyped)


def _as_timestamps(rows: "DataFrame", field: str, in_utc: bool) -> "DataFrame":
    from pyspark.sql.functions import expr

    micros = f"{field} div 1000"
    since_1970 = f"timestampadd(MICROSECOND, {micros}, TIMESTAMP_NTZ '1970-01-01')"
    return rows.withColumn(field, expr(f"timestamp_micros({micros})" if in_utc else since_1970))


def _logged_format(
    location: str, first: str | None, system: _FileSystem, declared: str | None
) -> str | None:
    def upwards(uri: str) -> Iterator[str]:
        while re.match(r"[^/]+:/+[^/]", uri):
            yield uri
            uri = uri.rpartition("/")[0]

    literal = re.sub(r"\\(.)", r"\1", location).rstrip("/")
    if first and first.rpartition("/")[2] == literal.rpartition("/")[2]:
        return None  # one file, asked for by its name
    # The files' own folders too, since a glob may run through the table's folder.
    folders = [*upwards(literal), *upwards(first.rpartition("/")[0] if first else "")]
    return formats.logged_format(folders, system.holds, declared)


def _load_table(spark: "SparkSession", kind: Any, location: str) -> "DataFrame":
    try:
        return spark.read.format(kind).load(location)
    except Exception as error:
        if "DATA_SOURCE_NOT_FOUND" not in str(error):
            raise
        raise UserError(
            f"{location} needs Spark's reader for the format {kind!r}, which is not installed: "
            "add its package with --conf spark.jars.packages=..."
        ) from None


def _load(
    spark: "SparkSession", kind: str, location: str, files: list[str]
) -> tuple["DataFrame", set[str]]:
    """The files' rows, and the columns that come from folders named like day=01."""
    from pyspark.sql.types import StringType, StructField, StructType

    def reader() -> Any:
        return spark.read.format(kind).options(mergeSchema=len(files) > 1, mode="FAILFAST")

    data = reader().load(location)
    keys = {part.partition("=")[0] for part in files[-1].split("/")[:-1] if "=" in part}
    if not keys.intersection(data.columns):
        return data, set()
    # Left to itself, Spark would turn device=007 into the number 7.
    relation = data._jdf.queryExecution().analyzed().relation()
    from_paths = set(relation.partitionSchema().fieldNames())
    fields = [StructField(f.name, StringType()) if f.name in from_paths else f for f in data.schema]
    return reader().schema(StructType(fields)).load(location), from_paths


def _positioned(data: "DataFrame", kind: str, files: int, pins: Pins) -> "DataFrame":
    cells = list(map(cell_field, range(len(data.columns))))
    metadata = data.metadataColumn("_metadata")
    if kind != formats.PARQUET:
        placed = data.select("*", metadata.file_path, metadata.file_block_start)
        return pins.numbered(placed.toDF(*cells, FILE, START), POSITION, [FILE, START], file_order)
    # Parquet knows each row's place in its file, so nothing has to be stored.
    placed = data.select("*", metadata.file_path, metadata.row_index).toDF(*cells, FILE, POSITION)
    counts = placed.groupBy(FILE).count().collect() if files > 1 else []
    pieces = [{FILE: file, START: 0, "first": 0, "rows": rows} for file, rows in counts]
    return offset(placed, POSITION, [FILE], sorted(pieces, key=file_order))
