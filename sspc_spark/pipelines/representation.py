"""Judge a sparse run's stored coefficients, row by row, against the labels."""

import numpy as np
import pyarrow as pa

from sspc_spark.engine.cogroup import Sides, cogroup
from sspc_spark.engine.fields import ID
from sspc_spark.engine.rows import Rows
from sspc_spark.measures.coefficients import (
    RowScores,
    RowTotals,
    row_totals,
    score_rows,
    sparse_measures,
)
from sspc_spark.measures.counts import added
from sspc_spark.measures.labels import class_numbers
from sspc_spark.measures.names import Scores
from sspc_spark.pipelines.tally import positions
from sspc_spark.reading.table import LABEL


def scored_rows(coefficients: Rows, labelled: Rows, class_names: pa.Array) -> Rows:
    """`id`, `preserving` and `error`, for each labelled row with a weight on a labelled row."""
    id_type = labelled.schema.field(ID).type
    size = coefficients.count() + labelled.count()
    flipped = pa.schema({ID: id_type, "represented": id_type, "weight": pa.float64()})
    drawn = pa.schema({ID: id_type, "drawn_from": pa.int32(), "weight": pa.float64()})
    scored = pa.schema({ID: id_type, "preserving": pa.bool_(), "error": pa.float64()})

    def by_neighbour(batch: pa.RecordBatch) -> pa.RecordBatch:
        return pa.record_batch(batch.select(["neighbour", ID, "weight"]).columns, schema=flipped)

    def neighbours_classes(sides: Sides) -> pa.Table:
        weights, rows = sides["weights"], sides["rows"]
        classes = np.append(class_numbers(rows[LABEL], class_names), np.int32(-1))
        drawn_from = classes[positions(weights[ID], rows[ID])]
        return pa.table([weights["represented"], drawn_from, weights["weight"]], schema=drawn)

    def judged(sides: Sides) -> pa.Table:
        weights, rows = sides["weights"], sides["rows"]
        scores = score_rows(
            class_numbers(rows[LABEL], class_names),
            positions(weights[ID], rows[ID]),
            np.asarray(weights["drawn_from"]),
            np.asarray(weights["weight"]),
        )
        return pa.table([rows[ID], *scores], schema=scored).filter(~np.isnan(scores.error))

    weights = coefficients.map(by_neighbour, flipped)
    weights = cogroup({"weights": weights, "rows": labelled}, neighbours_classes, drawn, size)
    return cogroup({"weights": weights, "rows": labelled}, judged, scored, size)


def representation_measures(scored: Rows) -> Scores:
    def totals(batch: pa.RecordBatch) -> RowTotals:
        return row_totals(RowScores(*map(np.asarray, batch.columns)))

    summed = scored.select(["preserving", "error"]).fold(totals, added)
    return sparse_measures(summed or RowTotals(0, 0, 0.0))
