"""Labels, text or numbers, as class numbers in sorted order."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sspc_spark.errors import UserError


def class_names(labels: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The distinct labels, sorted, less the empty ones: null, NaN and ''."""
    names = pc.unique(_plain(labels)).drop_null()
    if pa.types.is_floating(names.type):
        names = names.filter(pc.invert(pc.is_nan(names)))
    elif pa.types.is_string(names.type):
        names = names.filter(pc.not_equal(names, ""))
    return names.sort()


def class_numbers(labels: pa.Array | pa.ChunkedArray, names: pa.Array) -> np.ndarray:
    """Each label's position in `names`; -1 for an empty one."""
    return np.asarray(pc.index_in(_plain(labels), names).fill_null(-1))


def numbered_labels(labels: Any, rows: int) -> tuple[np.ndarray, int]:
    """The class numbers of any sequence of labels, and how many classes there are."""
    if not isinstance(labels, pa.Array | pa.ChunkedArray):
        try:
            labels = pa.array(labels, from_pandas=True)
        except (pa.ArrowException, TypeError) as error:
            raise UserError(f"labels must be one list, all text or all numbers: {error}") from None
    if pa.types.is_nested(labels.type):
        raise UserError("labels must be one list, all text or all numbers")
    if len(labels) != rows:
        raise UserError(f"there are {len(labels):,} labels for {rows:,} rows")
    names = class_names(labels)
    return class_numbers(labels, names), len(names)


def _plain(labels: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    if pa.types.is_dictionary(labels.type):
        labels = labels.cast(labels.type.value_type)
    if pa.types.is_floating(labels.type):
        return pc.add(labels.cast(pa.float64()), 0.0)  # Arrow tells -0.0 from 0.0
    is_text = pa.types.is_large_string(labels.type) or pa.types.is_string_view(labels.type)
    return labels.cast(pa.string()) if is_text or pa.types.is_null(labels.type) else labels
