"""Stable keys: a cluster takes the key of the one it continues in `--previous`, or a new one.

A new key comes from a hash of the run and all the runs before it, and not from a counter. So a
retry gives the same keys, and two runs that follow the same run never give out one key twice.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from sspc_spark import __version__
from sspc_spark.compute.sampling import lots
from sspc_spark.engine.rows import LocalRows, Rows
from sspc_spark.errors import UserError
from sspc_spark.pipelines.context import Context
from sspc_spark.reading.table import Table
from sspc_spark.report.wording import counted, listed
from sspc_spark.runs.opening import Run, open_run

LISTED_KEYS = 1000  # in run.json; the table `changes` has all

_LETTERS = np.frombuffer(b"0123456789abcdefghjkmnpqrstvwxyz", np.uint8)
_KEY_LETTERS = 12
_WITHOUT_EFFECT = {"plan", "csv", "dry_run", "time_budget", "previous", "stability"}
_CHANGES = pa.schema(
    {
        "key": pa.string(),
        "change": pa.string(),  # kept, new or gone
        "cluster": pa.int64(),
        "previous_cluster": pa.int64(),
        "overlap": pa.float64(),
    }
)


def open_previous(context: Context, location: str | None) -> Run | None:
    try:
        run = None if location is None else open_run(location, context.spark)
    except UserError as error:
        raise UserError(f"--previous: {error}") from None
    return run


def run_identity(table: Table, settings: Mapping[str, Any], previous: Run | None) -> str:
    deciding = {name: value for name, value in settings.items() if name not in _WITHOUT_EFFECT}
    before = previous and previous.manifest.keys["identity"]
    text = json.dumps([before, __version__, table.fingerprint, deciding], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def new_keys(identity: str, clusters: np.ndarray) -> pa.Array:
    """60 bits each, after a letter that keeps a spreadsheet from reading a number."""
    shifts = 5 * np.arange(_KEY_LETTERS, dtype=np.uint64)
    letters = _LETTERS[(lots(clusters, int(identity, 16))[:, None] >> shifts) & np.uint64(31)]
    letters = np.insert(letters, 0, ord("k"), axis=1)
    return pa.array(letters.view(f"S{1 + _KEY_LETTERS}").ravel(), pa.string())


@dataclass(frozen=True)
class Keys:
    identity: str
    # The rest is only for a run that follows another.
    by_cluster: pa.Array | None = None
    changes: Rows | None = None
    record: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def added_to(self, clusters: Rows) -> Rows:
        schema = clusters.schema.append(pa.field("key", pa.string()))
        return clusters.map(partial(_with_keys, self.identity, self.by_cluster), schema)

    def as_json(self) -> dict[str, Any]:
        return {"identity": self.identity, **self.record}


def _with_keys(identity: str, keys: pa.Array | None, batch: pa.RecordBatch) -> pa.RecordBatch:
    numbers = batch["cluster"].to_numpy()
    return batch.append_column(
        "key", new_keys(identity, numbers) if keys is None else keys.take(numbers)
    )


def handed_down(
    context: Context, table: Table, tables: tuple[Rows, Rows], identity: str, previous: Run
) -> Keys:
    """The keys for a run's `tables`, its clusters and members, given the run before it."""
    from sspc_spark.pipelines.succession import successors

    links = {link.now: link for link in successors(context, table, *tables, previous)}
    old = previous.cluster_keys().to_pylist()
    changes: list[tuple[Any, ...]] = [
        (old[link.then], "kept", *link) if (link := links.get(at)) else (key, "new", at, None, None)
        for at, key in enumerate(new_keys(identity, np.arange(tables[0].count())).to_pylist())
    ]
    by_cluster = pa.array([key for key, *_ in changes], pa.string())
    continued = {link.then for link in links.values()}
    changes += [(key, "gone", None, at, None) for at, key in enumerate(old) if at not in continued]
    new, gone = ([key for key, kind, *_ in changes if kind == asked] for asked in ("new", "gone"))
    record = {
        "previous": str(previous.folder),
        "counts": {"kept": len(links), "new": len(new), "gone": len(gone)},
        "new": new[:LISTED_KEYS],
        "gone": gone[:LISTED_KEYS],
    }
    note = (
        f"Since the run in {previous.folder.name}: {counted(len(links), 'cluster')} kept. "
        f"New: {listed(new, 5) or 'none'}. Gone: {listed(gone, 5) or 'none'}."
    )
    stored = [dict(zip(_CHANGES.names, change, strict=True)) for change in changes]
    return Keys(
        identity, by_cluster, LocalRows(pa.Table.from_pylist(stored, _CHANGES)), record, [note]
    )
