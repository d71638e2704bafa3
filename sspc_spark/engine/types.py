"""Spark's types as Arrow's and back, alike under every version and setting of Spark."""

from typing import TYPE_CHECKING

import pyarrow as pa

if TYPE_CHECKING:
    from pyspark.sql.types import DataType, StructType


def spark_schema(schema: pa.Schema) -> "StructType":
    from pyspark.sql.pandas.types import from_arrow_schema

    return from_arrow_schema(schema, prefer_timestamp_ntz=True)


def arrow_schema(schema: "StructType") -> pa.Schema:
    """Timestamps are in UTC, and every field may be null."""
    return pa.schema([(field.name, _arrow_type(field.dataType)) for field in schema])


def _arrow_type(kind: "DataType") -> pa.DataType:
    from pyspark.sql import types
    from pyspark.sql.pandas.types import to_arrow_type

    match kind:
        case types.TimestampType():
            return pa.timestamp("us", "UTC")
        case types.ArrayType():
            return pa.list_(_arrow_type(kind.elementType))
        case types.MapType():
            return pa.map_(_arrow_type(kind.keyType), _arrow_type(kind.valueType))
        case types.StructType():
            return pa.struct(arrow_schema(kind))
        case types.UserDefinedType():
            return _arrow_type(kind.sqlType())
    return to_arrow_type(kind)
