"""A table that was read by itself, seen through the schema of an earlier model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from sspc_spark.engine.fields import Layout
from sspc_spark.model.schema import Column, Schema
from sspc_spark.reading.table import Table


def with_schema(table: Table, schema: Schema) -> Table:
    """Features are matched by name, and categories by value. One that the table lacks is blank."""
    coded = {column.name: column.categories for column in schema.columns if column.categories}
    if table.features == schema.names and table.categories == coded:
        return table
    own = {column.name: (place, column) for place, column in enumerate(table.schema.columns)}
    places: list[int | None] = []
    codes = {}
    for at, wanted in enumerate(schema.columns):
        place, found = own.get(wanted.name, (None, wanted))
        places.append(place if bool(found.categories) == bool(wanted.categories) else None)
        if places[-1] is not None and wanted.categories:
            codes[at] = _codes(found, wanted)
    layout = _ByName(table.layout, places, codes)
    return replace(table, features=schema.names, categories=coded, layout=layout)


def _codes(found: Column, wanted: Column) -> np.ndarray:
    """The wanted code for each found one, the rare values' too, and last NaN for a blank."""
    known, rare = {value: at for at, value in enumerate(wanted.categories)}, len(wanted.categories)
    return np.array([*(known.get(value, rare) for value in found.categories), rare, np.nan])


@dataclass(frozen=True)
class _ByName:
    layout: Layout
    places: Sequence[int | None]  # of each of the model's features, in the table
    codes: dict[int, np.ndarray]

    def _present(self, columns: Sequence[int]) -> list[int]:
        return [place for column in columns if (place := self.places[column]) is not None]

    def fields(self, columns: Sequence[int]) -> list[str]:
        return self.layout.fields(self._present(columns))

    def matrix(self, batch: pa.RecordBatch, columns: Sequence[int]) -> np.ndarray:
        values = np.full((len(batch), len(columns)), np.nan)
        is_present = np.array([self.places[column] is not None for column in columns], bool)
        values[:, is_present] = self.layout.matrix(batch, self._present(columns))
        for at, column in enumerate(columns):
            if column in self.codes:
                values[:, at] = self.codes[column][np.nan_to_num(values[:, at], nan=-1).astype(int)]
        return values
