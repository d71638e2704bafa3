"""A sparse run's `model` folder: the subspaces, or else the fitted rows with their clusters."""

import json

import numpy as np
import pyarrow as pa

from sspc_spark.engine.rows import LocalRows
from sspc_spark.engine.storage import Folder
from sspc_spark.runs.opening import write_json
from sspc_spark.search.sparse.model import Model, NeighbourModel, SubspaceModel
from sspc_spark.search.sparse.subspace import Subspace

_DESCRIPTION = "model.json"


def write_sparse_model(folder: Folder, model: Model, features: list[str]) -> None:
    """`directions` holds unit vectors: each subspace's axes in turn, or the fitted rows."""
    description: dict[str, object] = {"features": features, "rule": model.rule}
    if isinstance(model, SubspaceModel):
        vectors = np.vstack([subspace.axes.T for subspace in model.subspaces])
        dimensions = [subspace.dimension for subspace in model.subspaces]
        clusters = np.repeat(np.arange(len(dimensions)), dimensions)
        description["subspaces"] = [
            {"size": size, "variances": one.variances.tolist(), "noise": one.noise, "gap": one.gap}
            for one, size in zip(model.subspaces, model.sizes.tolist(), strict=True)
        ]
    else:
        assert isinstance(model, NeighbourModel)
        vectors, clusters = model.atoms, model.labels
    starts = np.arange(0, vectors.size + 1, len(features), dtype=np.int32)
    directions = {
        "position": np.arange(len(vectors)),
        "cluster": clusters,
        "values": pa.ListArray.from_arrays(starts, vectors.ravel()),
    }
    folder.write_rows("directions", LocalRows(pa.table(directions)))
    write_json(folder, _DESCRIPTION, description)


def read_sparse_model(folder: Folder) -> Model:
    """Its `assign` takes rows in the input's units, with the columns of the run's `features`."""
    description = json.loads(folder.read_text(_DESCRIPTION))
    directions = folder.read_rows("directions").collect().sort_by("position")
    clusters = directions["cluster"].to_numpy()
    vectors = directions["values"].combine_chunks().flatten().to_numpy().reshape(len(clusters), -1)
    if description["rule"] == NeighbourModel.rule:
        return NeighbourModel(vectors, clusters)
    stored = description["subspaces"]
    subspaces = [
        Subspace(vectors[clusters == at].T.copy(), np.array(s["variances"]), s["noise"], s["gap"])
        for at, s in enumerate(stored)
    ]
    return SubspaceModel(subspaces, np.array([subspace["size"] for subspace in stored]))
