"""A density run's `model` folder: what is needed to put new rows into its clusters."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from sspc_spark.engine.rows import Rows, SparkRows
from sspc_spark.engine.storage import Folder
from sspc_spark.errors import UserError
from sspc_spark.model.clusters import Subspace
from sspc_spark.model.cores import Cores, cores_of
from sspc_spark.model.scaling import Scaling
from sspc_spark.reading.table import ColumnLayout
from sspc_spark.runs.clustering import (
    Clustering,
    Definitions,
    lists_by_row,
    memberships_in,
)
from sspc_spark.runs.opening import write_json

if TYPE_CHECKING:
    from sspc_spark.model.assign import Assigner

# One row for each input row that is a core anywhere: see `Cores`.
CORES = pa.schema(
    {
        "clusters": pa.list_(pa.int64()),
        "subspaces": pa.list_(pa.int32()),
        "columns": pa.list_(pa.int32()),
        "values": pa.list_(pa.float64()),
    }
)
# The clusters and values in the cores that a task holds at once. Each takes 20 bytes, and about
# as much again when indexed.
PIECE_ENTRIES = 10_000_000


@dataclass(frozen=True)
class DensityModel:
    features: list[str]
    metric: str
    definitions: Definitions
    cores: Rows

    def piece_count(self) -> int:
        if isinstance(self.cores, SparkRows):
            total = self.cores.data.selectExpr("sum(size(clusters) + size(`values`))").head()
            entries = (total and total[0]) or 0
        else:
            table = self.cores.collect()
            entries = sum(
                len(part.flatten()) for n in ("clusters", "values") for part in table[n].chunks
            )
        return max(1, -(-entries // PIECE_ENTRIES))

    def assigners(self, count: int) -> Iterator["Assigner"]:
        """The cores in `count` parts, each brought here only when it is asked for."""
        from sspc_spark.model.assign import Assigner  # storing a run loads no kernels

        for piece in range(count):
            if count == 1:
                table = self.cores.collect()
            elif isinstance(self.cores, SparkRows):
                # By content, which no second reading can change. Equal rows count once.
                chosen = self.cores.data.where(f"pmod(xxhash64(`values`), {count}) = {piece}")
                table = SparkRows(chosen.distinct()).collect()
            else:
                table = self.cores.collect()
                table = table.take(np.arange(piece, table.num_rows, count))
            yield Assigner(self.definitions.subspaces, self.metric, _as_arrays(table))


def density_model(clustering: Clustering, features: list[str], metric: str) -> DensityModel:
    return DensityModel(features, metric, clustering.definitions, clustering.map(_as_lists, CORES))


def write_model(folder: Folder, model: DensityModel) -> None:
    profiles = model.definitions.profiles
    folder.write_rows("cores", model.cores)
    stored = {
        "features": model.features,
        "metric": model.metric,
        "scaling": model.definitions.scaling.as_json(),
        "subspaces": [subspace._asdict() for subspace in model.definitions.subspaces],
        "profiles": None if profiles is None else [profile.tolist() for profile in profiles],
    }
    write_json(folder, "model.json", stored)


def read_model(folder: Folder) -> DensityModel:
    try:
        stored = json.loads(folder.read_text("model.json") if folder.exists("model.json") else "")
        definitions = _definitions(stored)
        features, metric = stored["features"], stored["metric"]
    except (ValueError, KeyError, TypeError):
        raise UserError(f"the model in {folder} is missing or damaged") from None
    return DensityModel(features, metric, definitions, folder.read_rows("cores"))


def _definitions(stored: dict[str, Any]) -> Definitions:
    return Definitions(
        ColumnLayout(),
        Scaling.from_json(stored["scaling"]),
        [Subspace(tuple(one["columns"]), one["eps"], one["tau"]) for one in stored["subspaces"]],
        stored["profiles"] and [np.array(profile) for profile in stored["profiles"]],
    )


def _as_lists(
    definitions: Definitions, batch: pa.RecordBatch, values: np.ndarray
) -> pa.RecordBatch:
    def scaled(rows: np.ndarray) -> np.ndarray:
        return definitions.scaling.apply(values[rows], definitions.used)

    cores = cores_of(memberships_in(batch), definitions.subspaces, scaled)
    lists = lists_by_row(cores.rows, *cores[:3]) + lists_by_row(cores.rows, *cores[3:])
    return pa.record_batch(lists, CORES)


def _as_arrays(table: pa.Table) -> Cores:
    clusters, subspaces, columns, values = (table[name].combine_chunks() for name in CORES.names)

    def rows(lists: pa.ListArray) -> np.ndarray:
        return np.repeat(np.arange(len(lists)), lists.value_lengths().to_numpy())

    def flat(*lists: pa.ListArray) -> Iterator[np.ndarray]:
        return (one.flatten().to_numpy() for one in lists)

    parts = rows(clusters), *flat(clusters, subspaces), rows(values), *flat(columns, values)
    return Cores(*parts)
