"""The sweep's samples, drawn where the rows are and kept as one pool."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from sspc_spark.compute.sampling import draw_sample, lots
from sspc_spark.engine.fields import ID, KEY
from sspc_spark.errors import BudgetError, UserError
from sspc_spark.measures.labels import numbered_labels
from sspc_spark.options.values import Amount
from sspc_spark.pipelines.tally import positions
from sspc_spark.reading.table import LABEL, Table
from sspc_spark.reading.truth import TrueCluster, unknown_ids

MOST_POOLED_VALUES = 100_000_000  # the pool is sent to every executor
_USUAL_ROWS = 2_000, 10_000


class Draw(NamedTuple):
    rows: int
    trial: int


class Sample(NamedTuple):
    values: np.ndarray  # in the input's units, in id order; a CSR array for items
    labels: np.ndarray | None  # class numbers, NaN for none
    truth: list[dict[str, Any]] | None


@dataclass(frozen=True, eq=False)
class Pool:
    """Every row that is in some sample, once."""

    everything: Sample
    members: dict[Draw, np.ndarray]  # ascending positions

    def sample(self, draw: Draw) -> Sample:
        chosen = self.members[draw]
        values, labels, truth = self.everything
        if truth is not None:
            truth = [one | {"rows": np.flatnonzero(np.isin(chosen, one["rows"]))} for one in truth]
        return Sample(values[chosen], None if labels is None else labels[chosen], truth)

    def answer_key(self) -> str:
        """A digest of the labels and the truth, which the table's fingerprint leaves out."""
        _, labels, truth = self.everything
        digest = hashlib.sha256(b"" if labels is None else labels.tobytes())
        for cluster in truth or ():
            digest.update(repr((cluster["columns"], cluster["rows"].tolist())).encode())
        return digest.hexdigest()


def sample_sizes(given: Sequence[Amount] | None, rows: int) -> list[int]:
    if given is None:
        largest = min(rows, int(np.clip(rows // 2, *_USUAL_ROWS)))
        return sorted({-(-largest // (5 if largest >= _USUAL_ROWS[0] else 2)), largest})
    for size in given:
        if size.of(rows) > rows:
            raise UserError(f"--sample {size} is more than the table's {rows:,} rows")
    return sorted({size.of(rows) for size in given})


def draw_pool(
    table: Table,
    sizes: list[int],
    trials: int,
    seed: int,
    truth: list[TrueCluster] | None,
    as_items: bool = False,
) -> tuple[Pool, pa.ChunkedArray]:
    """The pool and its rows' ids. A sample of all rows is the same in every trial, so has one."""
    left_out = (1 - sizes[-1] / table.count) ** trials
    layout: Any = table.layout
    width = 1 + layout.lines // table.count if as_items else table.width  # the values in a row
    if table.count * (1 - left_out) * width > MOST_POOLED_VALUES:
        raise BudgetError(
            f"{trials} samples of {sizes[-1]:,} rows are too large to send to every executor; "
            f"--sample {max(1, MOST_POOLED_VALUES // (width * trials))} would fit"
        )
    keys = {}
    for trial in range(trials):
        trial_seed = (seed << 20) + trial
        drawn = draw_sample(table, sizes[-1], trial_seed, columns=[]).keys
        drawn = drawn[np.argsort(lots(drawn, trial_seed))]
        for size in sizes:
            if size < table.count or not trial:
                keys[Draw(size, trial)] = np.sort(drawn[:size])
    pooled = np.unique(np.concatenate(list(keys.values())))
    batches = table.rows.fold(partial(_among, pooled), list.__add__)
    rows = pa.Table.from_batches(batches).sort_by(KEY).combine_chunks()
    if as_items:
        values = sparse.vstack(list(map(layout.amounts, rows.to_batches())), "csr")
    else:
        values = np.concatenate([layout.matrix(batch, range(width)) for batch in rows.to_batches()])
    labels = _class_numbers(rows[LABEL]) if LABEL in rows.column_names else None
    everything = Sample(values, labels, _placed(table, truth, rows[ID]) if truth else None)
    members = {draw: np.searchsorted(pooled, some) for draw, some in sorted(keys.items())}
    return Pool(everything, members), rows[ID]


def _among(keys: np.ndarray, batch: pa.RecordBatch) -> list[pa.RecordBatch]:
    own = batch[KEY].to_numpy()
    return [batch.filter(keys.take(np.searchsorted(keys, own), mode="clip") == own)]


def _class_numbers(labels: pa.ChunkedArray) -> np.ndarray:
    numbers, classes = numbered_labels(labels, len(labels))
    if not classes:
        raise UserError("the label column is empty in every row of the samples")
    return np.where(numbers < 0, np.nan, numbers)


def _placed(table: Table, truth: list[TrueCluster], ids: pa.ChunkedArray) -> list[dict[str, Any]]:
    """The true clusters by position in the pool, once all their ids are known to exist."""
    named = pa.chunked_array([cluster.rows for cluster in truth])
    exists = table.rows.select([ID]).fold(
        lambda batch: positions(named, pa.chunked_array([batch[ID]])) >= 0, np.ndarray.__or__
    )
    assert exists is not None
    if not exists.all():
        raise unknown_ids(int((~exists).sum()), named[int(exists.argmin())].as_py())
    places = np.split(positions(named, ids), np.cumsum([len(one.rows) for one in truth])[:-1])
    return [
        {"columns": cluster.columns, "rows": rows[rows >= 0]}
        for cluster, rows in zip(truth, places, strict=True)
    ]
