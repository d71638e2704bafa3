"""Reading one modest file with Arrow, so that a mistake is refused before Spark starts."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from sspc_spark.errors import UserError
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.reading.inputs import formats
from sspc_spark.reading.inputs.delimited import read_delimited
from sspc_spark.reading.inputs.parquet import as_in_spark
from sspc_spark.reading.inputs.workbook import check_workbook_size, read_workbook
from sspc_spark.reading.raw import Raw, cell_field, check_width, with_positions

# Larger files go through Spark.
LOCAL_TEXT_BYTES = 256 * 2**20
LOCAL_PARQUET_BYTES = 400 * 2**20  # in memory


def open_local(path: Path, options: ReadingOptions) -> Raw | None:
    """None if the file is one for Spark."""
    try:
        with path.open("rb") as file:
            start = file.read(8)
        if not start:
            raise UserError(f"{path} is empty")
        kind = formats.declared_format(options.format) or formats.detected_format(path.name, start)
        if kind == formats.PARQUET:
            return _read_parquet(path)
        if kind == formats.WORKBOOK:
            check_workbook_size(path.stat().st_size)
            return read_workbook(path.read_bytes(), options)
        if kind != formats.TEXT or path.stat().st_size > LOCAL_TEXT_BYTES:
            return None
        with pa.OSFile(str(path)) as stream:
            data = formats.unpacked(stream, formats.codec_of(start), LOCAL_TEXT_BYTES + 1)
    except (OSError, pa.ArrowException) as error:
        raise UserError(
            f"{path} cannot be read: {getattr(error, 'strerror', 0) or error}"
        ) from None
    return read_delimited(data, options) if len(data) <= LOCAL_TEXT_BYTES else None


def _read_parquet(path: Path) -> Raw | None:
    with pq.ParquetFile(path, coerce_int96_timestamp_unit="us") as file:
        footer = file.metadata
        check_width(len(file.schema_arrow))
        stored = sum(footer.row_group(g).total_byte_size for g in range(footer.num_row_groups))
        if max(stored, 8 * footer.num_rows * footer.num_columns) > LOCAL_PARQUET_BYTES:
            return None
        table = file.read()
    columns = [cells.cast(as_in_spark(cells.type), safe=False) for cells in table.columns]
    fields = list(map(cell_field, range(len(columns))))
    return Raw(with_positions(pa.table(columns, fields)), table.column_names)
