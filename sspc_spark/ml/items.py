"""A column of sparse vectors as a table of items, which is never made dense."""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from scipy import sparse

from sspc_spark.engine.fields import ID, KEY
from sspc_spark.engine.pinning import Pins
from sspc_spark.engine.rows import SparkRows
from sspc_spark.errors import UserError
from sspc_spark.ml.features import Features, column, named_fields
from sspc_spark.reading.items import as_lists
from sspc_spark.reading.table import AMOUNTS, ITEMS, ItemLayout, Table

_SPARSE = 0  # the `type` in the struct that Spark stores a vector as
_LISTS = pa.schema({ITEMS: pa.list_(pa.int32()), AMOUNTS: pa.list_(pa.float64())})
_ROWS = pa.schema(
    {KEY: pa.int64(), ID: pa.int64(), ITEMS: pa.list_(pa.int32()), AMOUNTS: pa.list_(pa.float32())}
)


def item_table(data: DataFrame, name: str) -> Table | None:
    """None unless every vector is sparse and holds only amounts: finite, and not negative.

    Vectors with named slots were assembled from columns, and are sparse only to save room.
    """
    if name not in data.columns or not isinstance(data.schema[name].dataType, VectorUDT):
        return None
    attributes = data.schema[name].metadata.get("ml_attr", {}).get("attrs", {})
    if any("name" in slot for kind in attributes.values() for slot in kind):
        return None
    vector = _unwrapped(name)
    is_other = (vector["type"] != _SPARSE) | sql.exists(
        vector["values"],
        lambda value: (value < 0) | (value >= float("inf")),  # NaN is above all
    )
    if data.where(is_other).head() is not None:
        return None
    sizes = sql.max(vector["size"]), sql.sum(sql.size(vector["values"]))
    [(width, lines)] = data.where(column(name).isNotNull()).agg(*sizes).collect()
    if not width:
        return None

    pins, lists = Pins(), item_features(data, name, width).values
    by_content = data.select(*lists).toDF(ITEMS, AMOUNTS).orderBy(ITEMS, AMOUNTS)
    numbered = SparkRows(pins.numbered(by_content, KEY))
    return Table(
        rows=numbered.map(partial(_listed, width), _ROWS),
        count=numbered.count(),
        features=[f"{name}[{at}]" for at in range(width)],
        layout=ItemLayout(width, lines, has_amounts=True),
        reading={"weighed": True},
        pins=pins,
    )


def item_features(data: DataFrame, name: str, width: int) -> Features:
    """Its two `values` list each row's items and amounts. A null vector holds nothing."""
    [field] = named_fields(data, [name], "featuresCol")
    if not isinstance(field.dataType, VectorUDT):
        raise UserError(f"featuresCol {name!r} holds {field.dataType.simpleString()}, not vectors")
    vector = _unwrapped(field.name)
    size = sql.coalesce(vector["size"], sql.size(vector["values"]))
    wrong = sql.raise_error(f"featuresCol {name!r} must hold {width} values in every row")
    items = (
        sql.when(column(field.name).isNull(), sql.array().cast("array<int>"))
        .when(size != width, wrong)
        .otherwise(sql.coalesce(vector["indices"], sql.sequence(sql.lit(0), size - 1)))
    )
    amounts = sql.coalesce(vector["values"], sql.array().cast("array<double>"))
    return Features(data, [], [items, amounts], True)


def amounts_from_lists(lists: Sequence[pa.Array], width: int) -> sparse.csr_array:
    """From Arrow arrays of the two lists that `item_features` gives."""
    batch = pa.record_batch(list(lists), _LISTS)
    return ItemLayout(width, has_amounts=True).amounts(batch).copy()


def _unwrapped(name: str) -> Column:
    return sql.unwrap_udt(column(name))


def _listed(width: int, batch: pa.RecordBatch) -> pa.RecordBatch:
    amounts = amounts_from_lists([batch[ITEMS], batch[AMOUNTS]], width)
    amounts.eliminate_zeros()
    return pa.record_batch([batch[KEY], batch[KEY], *as_lists(amounts).values()], _ROWS)
