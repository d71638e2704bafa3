"""From raw rows and the part that each column plays to a `Table`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sspc_spark.engine.fields import ID
from sspc_spark.engine.pinning import Pins
from sspc_spark.engine.relational import transformed
from sspc_spark.engine.rows import Rows, SparkRows
from sspc_spark.errors import UserError
from sspc_spark.model.schema import Column as Described
from sspc_spark.model.schema import Kind, Schema
from sspc_spark.reading.columns.categories import category_codes
from sspc_spark.reading.columns.choosing import Feature, Roles
from sspc_spark.reading.columns.numbers import blanked, missing_numbers, read_numbers
from sspc_spark.reading.columns.profile import survey
from sspc_spark.reading.ids import is_blank, keyed
from sspc_spark.reading.raw import POSITION, Raw, cell_field
from sspc_spark.reading.table import LABEL, Original, Table

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame


class Naming(NamedTuple):
    """How a row's id and label come from its cells. Small, so that it travels to tasks."""

    ids: dict[str, int]  # name: column; none, if the id is the position
    label: int | None
    integers: frozenset[int]  # text columns that become int64
    missing: Sequence[str]

    def fields(self) -> list[str]:
        columns = [*self.ids.values(), *([] if self.label is None else [self.label])]
        return [cell_field(column) for column in columns] + ([] if self.ids else [POSITION])

    def arrays(self, batch: pa.RecordBatch) -> dict[str, pa.Array]:
        def typed(column: int) -> pa.Array:
            cells = batch[cell_field(column)]
            return cells.cast(pa.int64()) if column in self.integers else cells

        parts = [typed(column) for column in self.ids.values()] or [batch[POSITION]]
        ids = parts[0] if len(parts) == 1 else pa.StructArray.from_arrays(parts, list(self.ids))
        if self.label is None:
            return {ID: ids}
        labels = typed(self.label)
        absent = is_blank(labels)
        if pa.types.is_string(labels.type):
            absent |= pc.is_in(labels, pa.array(self.missing, "string")).to_numpy(False)
        elif _is_countable(labels.type):
            absent |= np.isin(read_numbers(labels).values, missing_numbers(self.missing))
        return {ID: ids, LABEL: pc.if_else(absent, pa.scalar(None, labels.type), labels)}

    def expressions(self, schema: pa.Schema) -> list["Column"]:
        """`arrays` in Spark's SQL, for rows that need no pass through Python."""
        from pyspark.sql import functions as sql

        def typed(column: int) -> "Column":
            cells = sql.col(cell_field(column))
            return cells.cast("long") if column in self.integers else cells

        parts = [typed(column).alias(name) for name, column in self.ids.items()]
        ids = sql.struct(*parts) if len(parts) > 1 else parts[0] if parts else sql.col(POSITION)
        if self.label is None:
            return [ids.alias(ID)]
        labels, kind = typed(self.label), schema.field(cell_field(self.label)).type
        absent = sql.lit(False)
        if _is_countable(kind) or self.label in self.integers:
            absent = labels.cast("double").isin(np.nan, *missing_numbers(self.missing))
        elif pa.types.is_string(kind):
            absent = labels.isin("", *self.missing)
        return [ids.alias(ID), sql.when(~absent, labels).alias(LABEL)]


def _is_countable(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def assemble(raw: Raw, roles: Roles, pins: Pins, keys: bool = True) -> Table:
    for column, blank in sorted(roles.found.blanks.items()):
        raise UserError(f"--id: column {raw.names[column]!r} is empty{blank.place or ' in a row'}")
    features, found = list(roles.features.values()), roles.found
    columns = [feature.column for feature in features]
    if not roles.ids and not raw.ordered:
        raw = _ordered_by_content(raw, columns, pins)
        found = survey(raw, roles.asked._replace(marks={f.column: f.mark for f in features}))
    ids = {raw.names[column]: column for column in roles.ids}
    naming = Naming(ids, roles.label, found.integers, roles.asked.missing)
    fields = {f"f{at}": feature for at, feature in enumerate(features)}
    fields |= {f"d{at}": outcome for at, outcome in enumerate(roles.outcomes.values())}
    rows = _converted(raw.rows, naming, fields, pins)
    return Table(
        rows=keyed(rows, pins, list(ids) if found.spans is None else ()) if keys else rows,
        count=found.rows,
        features=list(roles.features),
        categories={name: f.categories for name, f in roles.features.items() if f.categories},
        described=Schema(tuple(map(_described, roles.outcomes.items()))),
        skipped=roles.skipped,
        missing={name: f.missing for name, f in roles.features.items() if f.missing},
        notes=raw.notes + roles.notes,
        fingerprint=found.fingerprint(columns),
        original=original(raw, naming),
        pins=pins,
    )


def _described(outcome: tuple[str, Feature]) -> Described:
    name, values = outcome[0], outcome[1].categories
    return Described(name, Kind.CATEGORY if values else Kind.NUMBER, values)


def original(raw: Raw, naming: Naming) -> Original:
    return Original(raw, partial(_ids_of, naming._replace(label=None)))


def _ids_of(naming: Naming, batch: pa.RecordBatch) -> pa.Array:
    return naming.arrays(batch)[ID]


def _ordered_by_content(raw: Raw, features: Sequence[int], pins: Pins) -> Raw:
    """Positions for rows that have no order of their own. Other cells only break ties."""
    assert isinstance(raw.rows, SparkRows)
    ties = [field.name for field in raw.rows.schema if not pa.types.is_nested(field.type)]
    by = dict.fromkeys([*map(cell_field, features), *ties])
    note = "The rows have no order, so ids count them as sorted by their features. Give --id."
    rows = SparkRows(pins.numbered(raw.rows.data.orderBy(*by), POSITION))
    return replace(raw, rows=rows, notes=[*raw.notes, note])


def _converted(rows: Rows, naming: Naming, features: Mapping[str, Feature], pins: Pins) -> Rows:
    """ID, LABEL, and a float64 field of each name in `features`."""
    fields = [cell_field(feature.column) for feature in features.values()]
    rows = rows.select(list(dict.fromkeys([*naming.fields(), *fields])))
    is_text = any(rows.schema.field(field).type == pa.string() for field in fields)
    is_plain = not (is_text or any(feature.categories for feature in features.values()))
    query = partial(_query, naming, features, rows.schema) if is_plain else None
    return transformed(rows, pins, partial(_convert, naming, features), query)


def _query(
    naming: Naming, features: Mapping[str, Feature], schema: pa.Schema, data: "DataFrame"
) -> "DataFrame":
    """`_convert` in Spark's SQL."""
    values = [f"{_expression(f, naming.missing)} as {name}" for name, f in features.items()]
    named = data.select("*", *naming.expressions(schema))
    return named.selectExpr(*named.columns[len(schema) :], *values)


def _convert(
    naming: Naming, features: Mapping[str, Feature], batch: pa.RecordBatch
) -> pa.RecordBatch:
    arrays: dict[str, Any] = naming.arrays(batch)
    for name, feature in features.items():
        cells = batch[cell_field(feature.column)]
        if feature.categories:
            arrays[name] = category_codes(cells, feature.categories, naming.missing)
            continue
        values = read_numbers(cells, feature.mark, naming.missing).values
        has_blanks = feature.missing or feature.stand_ins
        arrays[name] = blanked(values, _blanks(feature, naming.missing)) if has_blanks else values
    return pa.record_batch(arrays)


def _blanks(feature: Feature, missing: Sequence[str]) -> list[float]:
    return [*feature.stand_ins, *missing_numbers(missing)]


def _expression(feature: Feature, missing: Sequence[str]) -> str:
    """As text, since building thousands of columns call by call takes seconds."""
    values = f"double({cell_field(feature.column)})"
    if not feature.missing and not feature.stand_ins:
        return values
    blanks = ", ".join(f"double('{n!r}')" for n in (np.inf, -np.inf, *_blanks(feature, missing)))
    return f"if({values} not in ({blanks}), {values}, double('nan'))"
