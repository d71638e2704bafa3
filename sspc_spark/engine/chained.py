"""Maps that follow each other in one pass through Python, with no return to the JVM between."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from operator import methodcaller

import pyarrow as pa

from sspc_spark.engine.rows import Rows, SparkRows, Transform


def chained(rows: Rows) -> Rows:
    """The same rows. A later map starts from these, so persisting a step between gains nothing."""
    return _Chained(rows.data, rows, ()) if type(rows) is SparkRows else rows


@dataclass(frozen=True)
class _Chained(SparkRows):
    source: SparkRows
    steps: tuple[Transform, ...]

    def select(self, names: Sequence[str]) -> SparkRows:
        if not self.steps:
            source = self.source.select(names)
            return _Chained(source.data, source, ())
        schema = pa.schema(map(self.schema.field, names))
        return self.map(methodcaller("select", list(names)), schema)

    def map(self, transform: Transform, schema: pa.Schema) -> SparkRows:
        steps = (*self.steps, transform)
        return _Chained(self.source.map(partial(_in_turn, steps), schema).data, self.source, steps)


def _in_turn(steps: Sequence[Transform], batch: pa.RecordBatch) -> pa.RecordBatch:
    for step in steps:
        batch = step(batch)
    return batch
