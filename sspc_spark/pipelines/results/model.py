"""A density run's `model` folder: what is needed to put new rows into its clusters."""

import numpy as np
import pyarrow as pa

from sspc_spark.density.primary import groups
from sspc_spark.pipelines.results.clustering import (
    Clustering,
    Definitions,
    lists_by_row,
    memberships_in,
)
from sspc_spark.tables.runs import write_json
from sspc_spark.tables.storage import Folder

# One row for each input row that is a core anywhere, so that a row in a thousand clusters is
# stored once: those clusters, and its scaled values in the columns that any of them holds.
CORES = pa.schema(
    {
        "clusters": pa.list_(pa.int64()),
        "subspaces": pa.list_(pa.int32()),
        "columns": pa.list_(pa.int32()),
        "values": pa.list_(pa.float64()),
    }
)


def write_model(folder: Folder, clustering: Clustering, features: list[str], metric: str) -> None:
    definitions = clustering.definitions
    profiles = definitions.profiles
    folder.write_rows("cores", clustering.map(_cores, CORES))
    model = {
        "features": features,
        "metric": metric,
        "scaling": definitions.scaling.as_json(),
        "subspaces": [subspace._asdict() for subspace in definitions.subspaces],
        "profiles": None if profiles is None else [profile.tolist() for profile in profiles],
    }
    write_json(folder, "model.json", model)


def _cores(definitions: Definitions, batch: pa.RecordBatch, values: np.ndarray) -> pa.RecordBatch:
    row, cluster, subspace, core = memberships_in(batch)
    row, cluster, subspace = row[core], cluster[core], subspace[core]
    is_first = np.diff(row, prepend=-1) > 0
    cores, row = row[is_first], np.cumsum(is_first) - 1
    used = definitions.used
    needed = np.zeros((len(cores), len(used)), bool)
    for number, entries in groups(subspace):
        needed[np.ix_(row[entries], definitions.places(number, used))] = True
    value_row, place = np.nonzero(needed)
    scaled = definitions.scaling.apply(values[cores], used)[needed]
    columns = np.array(used, np.int32)[place]
    lists = lists_by_row(len(cores), row, cluster, subspace)
    return pa.record_batch(lists + lists_by_row(len(cores), value_row, columns, scaled), CORES)
