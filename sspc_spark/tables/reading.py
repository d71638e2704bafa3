"""From an input to a checked `Table`."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from sspc_spark.errors import UserError
from sspc_spark.options.reading import ReadingOptions
from sspc_spark.tables.rows import GetSpark, LocalRows
from sspc_spark.tables.table import ID, KEY, LABEL, Table


def read_table(input: str, options: ReadingOptions, get_spark: GetSpark) -> Table:
    from pyarrow import csv, parquet

    if not Path(input).exists():
        raise UserError(f"{input} does not exist")
    raw = parquet.read_table(input) if input.endswith(".parquet") else csv.read_csv(input)
    if options.id:
        raw = raw.sort_by(options.id[0])
    others = {options.label, *(options.id or ()), *(options.exclude or ())}
    features = list(options.columns or ()) or [
        field.name
        for field in raw.schema
        if field.name not in others
        and (pa.types.is_integer(field.type) or pa.types.is_floating(field.type))
    ]
    ids = raw[options.id[0]] if options.id else pa.array(np.arange(raw.num_rows))
    keys = ids.cast(pa.int64()) if pa.types.is_integer(ids.type) else np.arange(raw.num_rows)
    columns = {KEY: keys, ID: ids}
    if options.label:
        columns[LABEL] = raw[options.label]
    for position, name in enumerate(features):
        values = raw[name].cast(pa.float64()).to_numpy()
        columns[f"f{position}"] = np.where(np.isfinite(values), values, np.nan)
    return Table(LocalRows(pa.table(columns)), raw.num_rows, features)
