"""One pass over a clustering for what its summary and page show: counts, ranges and samples."""

from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sspc_spark.compute.sampling import lots
from sspc_spark.model.primary import groups
from sspc_spark.reading.table import KEY, slices
from sspc_spark.runs.clustering import Clustering, Definitions, memberships_in

TOP_CLUSTERS = 12
_SAMPLED_ROWS, _SAMPLED_MEMBERS = 2000, 500
_ALL_ROWS = -1


class _Sample(NamedTuple):
    lots: np.ndarray
    values: np.ndarray


class Survey(NamedTuple):
    """`low`, `high` and the samples hold the clustering's used columns."""

    clusters: int
    memberships: int
    clustered_rows: int
    overlap: np.ndarray  # between the top clusters
    low: np.ndarray
    high: np.ndarray
    samples: dict[int, _Sample]

    def sample(self, cluster: int = _ALL_ROWS) -> np.ndarray:
        return self.samples[cluster].values


def survey(clustering: Clustering) -> Survey:
    surveyed = clustering.rows.fold(partial(_of_batch, clustering.definitions), _merge)
    assert surveyed is not None, "a table has rows"
    return surveyed


def _lowest(cluster: int, drawn: np.ndarray) -> np.ndarray:
    size = _SAMPLED_ROWS if cluster == _ALL_ROWS else _SAMPLED_MEMBERS
    lowest = np.argpartition(drawn, min(size, len(drawn)) - 1)[:size]
    return lowest[np.argsort(drawn[lowest])]


def _of_batch(definitions: Definitions, batch: pa.RecordBatch) -> Survey:
    used = definitions.used
    pieces = slices(batch, len(used))
    return reduce(_merge, (_of_slice(p, definitions.layout.matrix(p, used)) for p in pieces))


def _of_slice(batch: pa.RecordBatch, values: np.ndarray) -> Survey:
    row, cluster, _, _ = memberships_in(batch)
    in_top = cluster < TOP_CLUSTERS
    held = {number: row[in_top][entries] for number, entries in groups(cluster[in_top])}
    flags = np.zeros((TOP_CLUSTERS, len(batch)), np.float32)  # exact: a slice is under 2²⁴ rows
    flags[cluster[in_top], row[in_top]] = 1
    drawn, samples = lots(batch[KEY].to_numpy(), seed=0), {}
    for number, rows in {_ALL_ROWS: np.arange(len(batch)), **held}.items():
        chosen = rows[_lowest(number, drawn[rows])]
        samples[number] = _Sample(drawn[chosen], values[chosen])
    return Survey(
        clusters=int(cluster.max(initial=-1)) + 1,
        memberships=len(row),
        clustered_rows=int(np.count_nonzero(np.diff(row, prepend=-1))),
        overlap=(flags @ flags.T).astype(np.int64),
        low=np.fmin.reduce(values),
        high=np.fmax.reduce(values),
        samples=samples,
    )


def _merge(a: Survey, b: Survey) -> Survey:
    samples = a.samples | b.samples
    for number in a.samples.keys() & b.samples.keys():
        drawn, values = map(np.concatenate, zip(a.samples[number], b.samples[number], strict=True))
        chosen = _lowest(number, drawn)
        samples[number] = _Sample(drawn[chosen], values[chosen])
    return Survey(
        clusters=max(a.clusters, b.clusters),
        memberships=a.memberships + b.memberships,
        clustered_rows=a.clustered_rows + b.clustered_rows,
        overlap=a.overlap + b.overlap,
        low=np.fmin(a.low, b.low),
        high=np.fmax(a.high, b.high),
        samples=samples,
    )
