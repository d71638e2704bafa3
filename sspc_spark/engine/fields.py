"""The fields by which the engine knows a table's rows."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import pyarrow as pa

from sspc_spark.compute.source import block_rows

# int64, distinct, ordered as the ids are: the id itself if that is an integer, else its rank.
KEY = "key"
ID = "id"  # in its own type; the row's position if no --id was given


class Layout(Protocol):
    """How a batch holds the features. Small, so that it travels to tasks."""

    def fields(self, columns: Sequence[int]) -> list[str]:
        """The batch's fields that these features are read from."""

    def matrix(self, batch: pa.RecordBatch, columns: Sequence[int]) -> np.ndarray:
        """These features as float64, rows × columns, in the input's units, NaN where missing."""


def slices(batch: pa.RecordBatch, width: int) -> list[pa.RecordBatch]:
    """Pieces of a batch that stay small when `width` of its features are made dense."""
    step = block_rows(width)
    return [batch.slice(start, step) for start in range(0, batch.num_rows, step)]
