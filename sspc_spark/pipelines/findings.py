"""Gathering what is told of a fit, for the command and for pyspark.ml."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from sspc_spark.engine.interface import Engine
from sspc_spark.engine.rows import LocalRows, Rows
from sspc_spark.errors import BudgetError
from sspc_spark.model.description.describe import describe
from sspc_spark.model.description.sql import StandIns
from sspc_spark.options.density import DensityOptions
from sspc_spark.pipelines.labelled_rows import LabelledRows
from sspc_spark.pipelines.searching import Fit
from sspc_spark.reading.table import Table
from sspc_spark.report.findings import ClusterFacts, Findings, RunFacts
from sspc_spark.runs.extents import clusters_table, with_fields
from sspc_spark.runs.profiles import profiles_table
from sspc_spark.search.stability import stabilities

_BYTES_BROUGHT = 8 * 2**20
_TOO_LARGE = "too large"


@contextmanager
def clusters_at_hand(table: Table, fit: Fit) -> Iterator[Rows]:
    """The clusters' table, cheap to read again: brought here, unless it is large."""
    clusters = clusters_table(fit.clustering, table.schema)
    batches = clusters.fold(_listed, _joined_while_small)
    if batches == _TOO_LARGE:
        with clusters.kept() as kept:
            yield kept
    else:
        yield LocalRows(pa.Table.from_batches(batches or [], clusters.schema).sort_by("cluster"))


def _listed(batch: pa.RecordBatch) -> Any:
    return _joined_while_small([batch], [])


def _joined_while_small(a: Any, b: Any) -> Any:
    is_small = _TOO_LARGE not in (a, b) and sum(one.nbytes for one in a + b) <= _BYTES_BROUGHT
    return a + b if is_small else _TOO_LARGE


def findings_of(table: Table, fit: Fit, clusters: Rows, run: RunFacts) -> tuple[Findings, Rows]:
    """The findings, and `clusters` with their names, rules and measures."""
    labeller = fit.model.labeller
    measured = {"separation": labeller.separations, "stability": fit.stability}
    clusters = with_fields(clusters, measured)
    stored = clusters.select(["cluster", "primary_size"]).collect()
    sizes = np.bincount(*(column.to_numpy() for column in stored.columns)).astype(np.int64)
    labelled = LabelledRows.of(table, fit.clustering).to_describe(table, sizes)
    description = describe(labelled, labelled.features, labelled.outcomes, sizes, _stand_ins(table))
    known = [
        one.name for one in fields(ClusterFacts) if one.name != "key" or "previous" in run.given
    ]
    own = clusters.select(["cluster", *known])
    own = own.map(partial(_among, description.groups.clusters), own.schema)
    facts = {one.pop("cluster"): ClusterFacts(**one) for one in own.collect().to_pylist()}
    notes = [*table.notes, *fit.notes, *run.notes]
    run = replace(run, notes=notes, suggested_clusters=labeller.suggested_clusters)
    findings = Findings(description, facts, run)
    return findings, with_fields(clusters, findings.cluster_fields())


def profiles_of(table: Table, findings: Findings) -> pa.Table:
    pivot = table.reading.get("pivot")
    return profiles_table(findings.description, *(pivot[1:2] if pivot else ()))


def with_stability(
    fit: Fit, table: Table, options: DensityOptions, repeats: int, engine: Engine
) -> Fit:
    if not repeats:
        return fit
    labelled = LabelledRows.of(table, fit.clustering)
    try:
        with closing(engine), engine.deadline(options.time_budget):
            return replace(
                fit, stability=stabilities(labelled, table.schema, options, repeats, engine)
            )
    except BudgetError:  # the clusters are good all the same
        return replace(fit, notes=[*fit.notes, "Stability was not measured: the time ran out."])


def _stand_ins(table: Table) -> StandIns:
    """Those that the reader found, and the numbers in --missing."""
    words, found = table.reading.get("missing") or (), table.reading.get("far_values", {})
    given = [float(word) for word in words if re.fullmatch(r"-?\d+(\.\d*)?", word)]
    return {name: sorted({*given, *found.get(name, ())}) for name in table.missing}


def _among(numbers: np.ndarray, batch: pa.RecordBatch) -> pa.RecordBatch:
    return batch.filter(np.isin(batch["cluster"].to_numpy(), numbers))
