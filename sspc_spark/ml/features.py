"""A data frame's features, from plain columns or from one vector column."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from uuid import uuid4

from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import ArrayType, BooleanType, DataType, NumericType, StringType, StructField

from sspc_spark.errors import UserError
from sspc_spark.model.schema import Kind, Schema
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.reading.names import find_names


def unique_name() -> str:
    return f"sspc_{uuid4().hex}"


def column(name: str) -> Column:
    """By its exact name, in which Spark would give dots and backticks a meaning."""
    return sql.col("`" + name.replace("`", "``") + "`")


def _is_number(kind: DataType) -> bool:
    return isinstance(kind, NumericType | BooleanType)


def _is_vector(kind: DataType) -> bool:
    is_array = isinstance(kind, ArrayType) and _is_number(kind.elementType)
    return is_array or isinstance(kind, VectorUDT)


def named_fields(data: DataFrame, names: Sequence[str], asked_by: str) -> list[StructField]:
    found = [data.schema[at] for at in find_names(names, data.columns, asked_by)]
    for field in found:
        if data.columns.count(field.name) > 1:
            raise UserError(f"{asked_by}: several columns are named {field.name!r}")
    return found


@dataclass(frozen=True)
class Features:
    data: DataFrame  # perhaps with one more column, which `values` read
    names: list[str]
    values: list[Column]  # doubles with null or NaN where missing, or text
    is_vector: bool
    optional: Collection[str] = ()  # text that is a feature only if the reader finds it fit


def choose_features(
    data: DataFrame, reading: ReadingOptions, vector: str, takes_text: bool
) -> Features:
    """`columns` if they are set, else the vector column if there is one, else all usable ones."""
    if (
        not reading.columns
        and vector in data.columns
        and not _is_number(data.schema[vector].dataType)
    ):
        return vector_features(data, vector)
    labels = [*([reading.label] if reading.label else []), *(reading.describe or ())]
    others = [*labels, *(reading.exclude or ()), *(() if reading.columns else reading.id or ())]
    left_out = {field.name for field in named_fields(data, others, "id, label and exclude")}
    texts = _texts(data) if takes_text else []
    usable = [
        field.name for field in data.schema if _is_number(field.dataType) or field.name in texts
    ]
    names = [name for name in reading.columns or usable if name not in left_out]
    if not names:
        raise UserError(f"there is no column to cluster, and no vector column {vector!r}")
    coded = [field.name for field in named_fields(data, reading.categories or (), "categories")]
    features = plain_features(data, names, "columns", [*texts, *coded])
    return features if reading.columns else replace(features, optional=set(texts) - set(coded))


def fitted_features(data: DataFrame, schema: Schema, takes_text: bool) -> Features:
    """The plain columns that a model was fitted on."""
    coded = [schema.columns[at].name for at in schema.positions(Kind.CATEGORY)]
    strings = [field.name for field in data.schema if isinstance(field.dataType, StringType)]
    as_text = [*coded, *strings] if takes_text else []
    return plain_features(data, schema.names, "the model needs all its features", as_text)


def _texts(data: DataFrame) -> list[str]:
    return [f.name for f in data.schema if isinstance(f.dataType, StringType | BooleanType)]


def plain_features(
    data: DataFrame, names: Sequence[str], asked_by: str, as_text: Collection[str]
) -> Features:
    def value(field: StructField) -> Column:
        if field.name in as_text:
            return column(field.name).cast("string")
        if not _is_number(field.dataType):
            kind = field.dataType.simpleString()
            raise UserError(f"column {field.name!r} holds {kind}, not numbers: cast it first")
        return _finite(column(field.name).cast("double"))

    found = named_fields(data, names, asked_by)
    return Features(data, [field.name for field in found], list(map(value, found)), False)


def vector_features(data: DataFrame, name: str, width: int | None = None) -> Features:
    """A null vector has all its values missing. One of another length fails the job."""
    [field] = named_fields(data, [name], "featuresCol")
    if not _is_vector(field.dataType):
        raise UserError(f"featuresCol {name!r} holds {field.dataType.simpleString()}, not vectors")
    given = column(field.name)
    if isinstance(field.dataType, VectorUDT):
        given = sql.when(given.isNotNull(), vector_to_array(given))
    attributes = field.metadata.get("ml_attr", {})
    if width is None:
        first = data.where(given.isNotNull()).select(sql.size(given)).head()
        if first is None or not (width := first[0]):
            raise UserError(f"featuresCol {name!r} holds no values")
    wrong = sql.raise_error(f"featuresCol {name!r} must hold {width} values in every row")
    checked = sql.when(given.isNotNull() & (sql.size(given) != width), wrong).otherwise(given)
    held = unique_name()
    values = [_finite(sql.get(held, at).cast("double")) for at in range(width)]
    names = _slot_names(attributes, field.name, width)
    return Features(data.withColumn(held, checked), names, values, True)


def _slot_names(attributes: dict, vector: str, width: int) -> list[str]:
    """Those that VectorAssembler and its kin record, else `features[0]` and so on."""
    slots = [slot for kind in attributes.get("attrs", {}).values() for slot in kind]
    known = {slot["idx"]: slot.get("name") for slot in slots}
    numbered = [f"{vector}[{at}]" for at in range(width)]
    names = [known.get(at) or numbered[at] for at in range(width)]
    return names if len(set(names)) == width else numbered


def _finite(value: Column) -> Column:
    return sql.when(sql.abs(value) != float("inf"), value)
