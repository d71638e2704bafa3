"""Parquet's types, so that Arrow here and Spark read a file as the same table."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from sspc_spark.compute.threads import thread_map
from sspc_spark.engine.pinning import Pins
from sspc_spark.engine.storage import Folder
from sspc_spark.engine.types import spark_schema
from sspc_spark.errors import UserError

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_WIDER = (
    (pa.large_string(), pa.string()),
    (pa.string_view(), pa.string()),
    (pa.large_binary(), pa.binary()),
    (pa.uuid(), pa.binary()),
    (pa.uint8(), pa.int16()),
    (pa.uint16(), pa.int32()),
    (pa.uint32(), pa.int64()),
    (pa.uint64(), pa.decimal128(20, 0)),
    (pa.float16(), pa.float32()),
)
_IN_UTC = "timestamp_micros({} div 1000)"
_LOCAL = "TIMESTAMP_NTZ '1970-01-01' + INTERVAL '0.000001' SECOND * ({} div 1000)"


class Loaded(NamedTuple):
    data: "DataFrame"
    repairs: dict[str, str]  # column: the SQL that gives it its true type, with {} for its field
    unread: list[str]  # the columns of times of day, which are not in `data`


def as_in_spark(kind: pa.DataType) -> pa.DataType:
    """The type that Spark gives the same Parquet column."""
    if pa.types.is_dictionary(kind):
        return as_in_spark(kind.value_type)
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    same = (new for old, new in _WIDER if kind == old)
    return next(same, pa.binary() if pa.types.is_fixed_size_binary(kind) else kind)


def load_parquet(
    load: Callable[..., "DataFrame"], files: Sequence[Folder], spark: "SparkSession", pins: Pins
) -> Loaded:
    """`load` takes a schema or infers one. Spark refuses nanoseconds and times of day."""
    # Footers come to the driver one by one, so all are read only where the first is not enough.
    first = _types(files[0])
    if not any(map(pa.types.is_time, first.values())):
        with suppress(Exception):
            return _loaded(load, [first], spark, pins)
    return _loaded(load, thread_map(_types, files), spark, pins)


def _types(file: Folder) -> dict[str, pa.DataType]:
    size = file.size()
    ending = file.read_bytes(start=max(0, size - 8))
    length = int.from_bytes(ending[:4], "little") + 8
    if ending[4:] != b"PAR1" or length > size:
        raise UserError(f"{file} is no Parquet file, or is cut short")
    footer = pa.BufferReader(b"PAR1" + file.read_bytes(start=size - length))
    schema = pq.ParquetFile(footer, coerce_int96_timestamp_unit="us").schema_arrow
    return dict(zip(schema.names, schema.types, strict=True))


def _loaded(
    load: Callable[..., "DataFrame"],
    parts: Sequence[dict[str, pa.DataType]],
    spark: "SparkSession",
    pins: Pins,
) -> Loaded:
    kinds: dict[str, list[pa.DataType]] = defaultdict(list)
    for name, kind in (column for part in parts for column in part.items()):
        kinds[name] += [] if kind in kinds[name] else [kind]
    fields, repairs, unread = {}, {}, []
    for name, (kind, *others) in kinds.items():
        if pa.types.is_time(kind):
            unread.append(name)
        elif not any(pa.types.is_timestamp(one) and one.unit == "ns" for one in kinds[name]):
            fields[name] = as_in_spark(kind)
        elif any(getattr(other, "unit", None) != getattr(kind, "unit", None) for other in others):
            raise UserError(
                f"column {name!r} counts nanoseconds in only some of the files, which Spark cannot "
                "read together: save all its times in one unit"
            )
        else:
            fields[name], repairs[name] = pa.int64(), _IN_UTC if kind.tz else _LOCAL
    if repairs:
        pins.set(spark, "spark.sql.legacy.parquet.nanosAsLong", "true")
    data = load(spark_schema(pa.schema(fields)) if unread else None)
    # Asking for the columns makes Spark Connect infer them now.
    return Loaded(data, {name: repairs[name] for name in data.columns if name in repairs}, unread)
