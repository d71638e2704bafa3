"""What format 1 stored, as format 2. It happens on opening, and the files stay as they are."""

import operator
from collections import Counter
from typing import Any

import pyarrow as pa

from sspc_spark.engine.rows import Rows, value_counts
from sspc_spark.model.schema import Column, Kind, Schema
from sspc_spark.runs.extents import CLUSTERS, with_fields
from sspc_spark.runs.members import LABELS, RUN_LABELS

Stored = dict[str, Any]

_WORK = ("partitioned_", "subspaces_visited", "clusters_examined", "dropped_as_redundant")


def migrated_manifest(stored: Stored) -> Stored:
    if stored["format"] > 1:
        return stored
    work = {name: count for name, count in stored["counts"].items() if name.startswith(_WORK)}
    counts = {name: count for name, count in stored["counts"].items() if name not in work}
    schema = _schema(stored["features"], Kind.ITEM if stored["reading"]["pivot"] else Kind.NUMBER)
    return {"plan": None, "rule": None, **stored, "schema": schema, "counts": counts, "work": work}


def migrated_model(stored: Stored) -> Stored:
    if "kind" in stored:
        return stored
    kind = "sparse" if "rule" in stored else "density"
    return {"kind": kind, "schema": _schema(stored["features"]), "metric": "euclidean", **stored}


def migrated_labels(labels: Rows) -> Rows:
    return _padded(labels, pa.schema(map(LABELS.field, RUN_LABELS)))


def migrated_clusters(clusters: Rows, labels: Rows | None) -> Rows:
    """A saved pyspark.ml model has no `labels`, so its `primary_size` stays null."""
    if "primary_size" in clusters.schema.names:
        return clusters
    clusters = _padded(clusters, CLUSTERS)
    if labels is None:
        return clusters
    sizes = labels.select(["cluster"]).fold(value_counts, operator.add) or Counter()
    return with_fields(clusters, {"primary_size": [sizes[at] for at in range(clusters.count())]})


def _schema(features: list[str], kind: Kind = Kind.NUMBER) -> list[Stored]:
    return Schema(tuple(Column(name, kind) for name in features)).as_json()


def _padded(rows: Rows, wanted: pa.Schema) -> Rows:
    """With a field of nulls for each of `wanted` that it lacks."""
    added = [field for field in wanted if field.name not in rows.schema.names]
    schema = pa.schema([*rows.schema, *added])

    def pad(batch: pa.RecordBatch) -> pa.RecordBatch:
        nulls = [pa.nulls(len(batch), field.type) for field in added]
        return pa.record_batch([*batch.columns, *nulls], schema)

    return rows.map(pad, schema)
