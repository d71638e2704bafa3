"""A mixture model as one NumPy archive, which holds arrays and JSON and never a pickle."""

import io
import json
from collections.abc import Iterator, Mapping
from typing import Any, get_type_hints

import numpy as np

from sspc_spark.model.items.view import ItemView
from sspc_spark.model.mixture.model import Group, MixtureModel
from sspc_spark.model.mixture.view import MixtureView

_VIEWS: dict[str, Any] = {"MixtureView": MixtureView, "ItemView": ItemView}


def to_bytes(model: MixtureModel) -> bytes:
    header = {
        "views": [type(view).__name__ for view in model.views],
        "groups": [group._asdict() for group in model.groups],
        "labels_every_row": model.labels_every_row,
        "saving": model.saving,
        "suggested_clusters": model.suggested_clusters,
        "notes": model.notes,
    }
    arrays: dict[str, Any] = {"header": np.array(json.dumps(header)), "ordinary": model.ordinary}
    for at, view in enumerate(model.views):
        arrays.update(_flattened(f"view{at}", view))
    archive = io.BytesIO()
    np.savez_compressed(archive, **arrays)
    return archive.getvalue()


def from_bytes(stored: bytes) -> MixtureModel:
    with np.load(io.BytesIO(stored)) as arrays:
        header = json.loads(str(arrays["header"]))
        views = [_rebuilt(f"view{at}", _VIEWS[n], arrays) for at, n in enumerate(header["views"])]
        groups = [Group(**one | {"columns": tuple(one["columns"])}) for one in header["groups"]]
        return MixtureModel(
            tuple(views),
            tuple(groups),
            arrays["ordinary"],
            header["labels_every_row"],
            header["saving"],
            header["suggested_clusters"],
            tuple(header["notes"]),
        )


def _flattened(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(value, tuple):
        for field in value._fields:  # type: ignore[attr-defined]
            yield from _flattened(f"{name}.{field}", getattr(value, field))
    else:
        yield name, value


def _rebuilt(name: str, kind: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    if name in arrays:
        return arrays[name]
    fields = get_type_hints(kind).items()
    return kind(*(_rebuilt(f"{name}.{field}", inner, arrays) for field, inner in fields))
