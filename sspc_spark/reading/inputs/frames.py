"""Opening a data frame or a catalog's table, whose rows have no order."""

from typing import TYPE_CHECKING

from sspc_spark.engine.pinning import Pins
from sspc_spark.engine.rows import SparkRows
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.reading.names import find_names
from sspc_spark.reading.raw import Raw, cell_field, check_width
from sspc_spark.reading.where import meeting

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def open_frame(data: "DataFrame", options: ReadingOptions, pins: Pins, lean: bool = False) -> Raw:
    """The rows that meet --where, as they are now. `lean` keeps only the columns that are named."""
    if options.where is not None:
        data = meeting(data, options.where, data.columns)
    headings = data.columns
    check_width(len(headings))
    kept = list(range(len(headings)))
    if lean and options.columns and not options.pivot:
        label = () if options.label is None else (options.label,)
        wanted = (*options.columns, *(options.id or ()), *(options.exclude or ()), *label)
        wanted += (*(options.categories or ()), *(options.describe or ()))
        kept = sorted(find_names(wanted, headings, "the data frame"))
    data = data.toDF(*map(cell_field, range(len(headings)))).select(*map(cell_field, kept))
    data = data.toDF(*map(cell_field, range(len(kept))))
    return Raw(SparkRows(pins.snapshot(data)), [headings[column] for column in kept])
