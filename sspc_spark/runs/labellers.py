"""How each kind of labeller is stored: entries for model.json, and files beside it."""

from typing import Any

import numpy as np
import pyarrow as pa

from sspc_spark.engine.rows import LocalRows
from sspc_spark.engine.storage import Folder
from sspc_spark.model.clusters import Subspace
from sspc_spark.model.labelling import DensityLabeller, Labeller
from sspc_spark.model.mixture.labeller import MixtureLabeller
from sspc_spark.model.mixture.storing import from_bytes, to_bytes
from sspc_spark.model.scaling import Scaling
from sspc_spark.model.schema import Schema

Stored = dict[str, Any]

_MIXTURE = "mixture.npz"


def write_labeller(folder: Folder, labeller: Labeller) -> Stored:
    return _KINDS[labeller.kind][0](folder, labeller)


def read_labeller(folder: Folder, stored: Stored) -> Labeller:
    return _KINDS[stored["kind"]][1](folder, stored)


def _write_spaces(labeller: Labeller) -> Stored:
    subspaces = [subspace._asdict() for subspace in labeller.subspaces]
    return {"scaling": labeller.scaling.as_json(), "subspaces": subspaces}


def _read_spaces(stored: Stored) -> tuple[Scaling, list[Subspace]]:
    subspaces = [Subspace(tuple(s["columns"]), s["eps"], s["tau"]) for s in stored["subspaces"]]
    return Scaling.from_json(stored["scaling"]), subspaces


def _write_density(_: Folder, labeller: Any) -> Stored:
    profiles = labeller.profiles and [profile.tolist() for profile in labeller.profiles]
    return _write_spaces(labeller) | {"profiles": profiles}


def _read_density(_: Folder, stored: Stored) -> Labeller:
    profiles = stored["profiles"] and [np.array(profile) for profile in stored["profiles"]]
    return DensityLabeller(*_read_spaces(stored), profiles)


def _write_sparse(folder: Folder, labeller: Any) -> Stored:
    """`directions` holds unit vectors: each subspace's axes in turn, or the fitted rows."""
    model = labeller.model
    stored: Stored = {"rule": model.rule}
    if model.rule == "subspaces":
        vectors = np.vstack([subspace.axes.T for subspace in model.subspaces])
        dimensions = [subspace.dimension for subspace in model.subspaces]
        clusters = np.repeat(np.arange(len(dimensions)), dimensions)
        stored["subspaces"] = [
            {"size": size, "variances": one.variances.tolist(), "noise": one.noise, "gap": one.gap}
            for one, size in zip(model.subspaces, model.sizes.tolist(), strict=True)
        ]
    else:
        vectors, clusters = model.atoms, model.labels
    starts = np.arange(0, vectors.size + 1, vectors.shape[1], dtype=np.int32)
    directions = {
        "position": np.arange(len(vectors)),
        "cluster": clusters,
        "values": pa.ListArray.from_arrays(starts, vectors.ravel()),
    }
    folder.write_rows("directions", LocalRows(pa.table(directions)))
    return stored


def _read_sparse(folder: Folder, stored: Stored) -> Labeller:
    # Imported here, since loading its kernels takes time.
    from sspc_spark.search.sparse.labeller import SparseLabeller
    from sspc_spark.search.sparse.model import NeighbourModel, SubspaceModel
    from sspc_spark.search.sparse.subspace import Subspace as Basis

    directions = folder.read_rows("directions").collect().sort_by("position")
    clusters = directions["cluster"].to_numpy()
    vectors = directions["values"].combine_chunks().flatten().to_numpy().reshape(len(clusters), -1)
    if stored["rule"] == NeighbourModel.rule:
        return SparseLabeller.of(NeighbourModel(vectors, clusters), vectors.shape[1])
    bases = [
        Basis(vectors[clusters == at].T.copy(), np.array(s["variances"]), s["noise"], s["gap"])
        for at, s in enumerate(stored["subspaces"])
    ]
    sizes = np.array([subspace["size"] for subspace in stored["subspaces"]])
    return SparseLabeller.of(SubspaceModel(bases, sizes), vectors.shape[1])


def _write_mixture(folder: Folder, labeller: Any) -> Stored:
    folder.write_bytes(_MIXTURE, to_bytes(labeller.mixture))
    return _write_spaces(labeller)


def _read_mixture(folder: Folder, stored: Stored) -> Labeller:
    mixture = from_bytes(folder.read_bytes(_MIXTURE))
    return MixtureLabeller(*_read_spaces(stored), Schema.from_json(stored["schema"]), mixture)


_KINDS = {
    "density": (_write_density, _read_density),
    "mixture": (_write_mixture, _read_mixture),
    "sparse": (_write_sparse, _read_sparse),
}
