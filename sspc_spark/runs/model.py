"""The fitted model of any search. The command and both kinds of estimator are doors to it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial, reduce
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa

from sspc_spark.compute.items import stacked
from sspc_spark.engine.fields import KEY, Layout, slices
from sspc_spark.engine.interface import Shared
from sspc_spark.engine.pinning import Pins
from sspc_spark.engine.rows import GetSpark, LocalRows, Rows
from sspc_spark.engine.storage import Folder
from sspc_spark.errors import UserError
from sspc_spark.model.assign import Assigner
from sspc_spark.model.description.sql import in_dialect
from sspc_spark.model.labelling import Labeller, Labels, by_blocks, label_array
from sspc_spark.model.schema import Schema
from sspc_spark.reading.table import Table
from sspc_spark.runs.clustering import Clustering, clustered, clustered_by
from sspc_spark.runs.cores import CORES, piece_count, pieces
from sspc_spark.runs.labellers import read_labeller, write_labeller
from sspc_spark.runs.manifest import write_json
from sspc_spark.runs.matching import with_schema
from sspc_spark.runs.migration import migrated_model

_DESCRIPTION = "model.json"
_MEMBERS = pa.schema(
    {KEY: pa.int64(), "cluster": pa.int64(), "subspace": pa.int32(), "core": pa.bool_()}
)


@dataclass(frozen=True)
class Model:
    """Arrays given to it are rows × the schema's columns, in the input's units, NaN if blank."""

    schema: Schema
    labeller: Labeller
    metric: str = "euclidean"
    cores: Rows = field(default_factory=lambda: LocalRows(CORES.empty_table()))
    case: str | None = None  # the rules as one expression; format 1 has none

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, tuple(getattr(self, one.name) for one in fields(self))  # without the index

    def assign(self, values: np.ndarray) -> Labels:
        assigner = self.assigner
        return label_array(self.labeller, values, lambda _, block: assigner.memberships(block))

    def assign_table(self, table: Table, get_spark: GetSpark, pins: Pins) -> Clustering:
        """Features are matched by name. `pins` holds what the result needs on Spark."""
        table = with_schema(table, self.schema)
        if (count := piece_count(self.cores)) > 1:
            members = self._by_pieces(table, count, get_spark, pins)
            return clustered(table, self.labeller, members, whole=False)
        sent = table.rows.engine.share(self.assigner)  # Spark frees it with the last reference
        return clustered_by(
            table, self.labeller, lambda _, values: sent.value.memberships(values), whole=False
        )

    def explain(self, values: np.ndarray) -> np.ndarray:
        """Rows × features: each one's part in the row's label."""
        return self._mapped(self.labeller.explain, values)

    def log_density(self, values: np.ndarray) -> np.ndarray:
        return self._mapped(self.labeller.log_density, values)

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        """Rows × clusters."""
        return self._mapped(self.labeller.probabilities, values)

    def to_sql(self, dialect: str = "spark") -> str:
        """One CASE expression that approximates a row's primary cluster."""
        if self.case is None:
            raise UserError("a model of format 1 has no rules: cluster again to get them")
        return in_dialect(self.case, dialect)

    def save(self, folder: Folder) -> None:
        if self.labeller.has_cores:
            folder.write_rows("cores", self.cores)
        stored = {
            "kind": self.labeller.kind,
            "features": self.schema.names,
            "schema": self.schema.as_json(),
            "metric": self.metric,
            "case": self.case,
        }
        write_json(folder, _DESCRIPTION, stored | write_labeller(folder, self.labeller))

    @classmethod
    def load(cls, folder: Folder) -> Self:
        try:
            text = folder.read_text(_DESCRIPTION) if folder.exists(_DESCRIPTION) else ""
            stored = migrated_model(json.loads(text))
            model = cls(
                Schema.from_json(stored["schema"]),
                read_labeller(folder, stored),
                stored["metric"],
                case=stored.get("case"),
            )
        except (ValueError, KeyError, TypeError, FileNotFoundError, BadZipFile):
            raise UserError(f"the model in {folder} is missing or damaged") from None
        return (
            replace(model, cores=folder.read_rows("cores")) if model.labeller.has_cores else model
        )

    @cached_property
    def assigner(self) -> Assigner:
        """For a model whose cores one task can hold."""
        return next(self._assigners(1))

    def _assigners(self, count: int) -> Iterator[Assigner]:
        return (Assigner(self.labeller, self.metric, part) for part in pieces(self.cores, count))

    def _mapped(self, work: Any, values: np.ndarray) -> np.ndarray:
        return stacked(by_blocks(lambda _, block: work(block), values, self.labeller.used))

    def _by_pieces(self, table: Table, count: int, get_spark: GetSpark, pins: Pins) -> Any:
        """One pass over the rows for each piece, of which the executors hold one at a time."""
        from pyspark.sql import functions as sql

        used, parts = self.labeller.used, []
        rows = table.rows.select([KEY, *table.layout.fields(used)])
        for assigner in self._assigners(count):
            sent = rows.engine.share(assigner)
            try:
                members = rows.map(partial(_members, sent, table.layout, used), _MEMBERS)
                parts.append(pins.snapshot(members.frame(get_spark())))
            finally:
                sent.destroy()
        every = reduce(lambda a, b: a.unionAll(b), parts)
        return every.groupBy(KEY, "cluster", "subspace").agg(sql.max("core").alias("core"))


def _members(
    assigner: Shared[Assigner], layout: Layout, used: list[int], batch: pa.RecordBatch
) -> pa.RecordBatch:
    def of(piece: pa.RecordBatch) -> pa.RecordBatch:
        row, *entries = assigner.value.memberships(layout.matrix(piece, used))
        return pa.record_batch([piece[KEY].take(row), *entries], _MEMBERS)

    return pa.concat_batches([of(piece) for piece in slices(batch, len(used))])
