"""Rows with their primary clusters, wherever they are kept."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from scipy import sparse

from sspc_spark.compute.items import BLOCK_ROWS, stacked
from sspc_spark.compute.source import block_rows
from sspc_spark.compute.threads import thread_map

Summary = TypeVar("Summary")

Choice = Callable[[np.ndarray, np.ndarray], np.ndarray]  # marks rows, by their keys and labels


class LabelledBlock(NamedTuple):
    keys: np.ndarray  # as in a `Block`
    values: np.ndarray  # rows × (features, then outcomes)
    labels: np.ndarray  # int64; -1 for no cluster


class Labelled(Protocol):
    @property
    def count(self) -> int:
        """The number of rows."""

    def fold(
        self,
        summarise: Callable[[LabelledBlock], Summary],
        merge: Callable[[Summary, Summary], Summary],
        choose: Choice | None = None,
    ) -> Summary:
        """One pass. Only the chosen rows' values are read, so a block may be empty."""


@dataclass(frozen=True)
class LabelledArray:
    values: Any  # an array, or a sparse one
    labels: np.ndarray
    dense: bool = True  # whether the blocks of a sparse array are made dense

    @property
    def count(self) -> int:
        return len(self.labels)

    def fold(
        self,
        summarise: Callable[[LabelledBlock], Summary],
        merge: Callable[[Summary, Summary], Summary],
        choose: Choice | None = None,
    ) -> Summary:
        densify = self.dense and sparse.issparse(self.values)
        step = block_rows(self.values.shape[1]) if self.dense else BLOCK_ROWS

        def summarise_from(start: int) -> Summary:
            keys = np.arange(start, min(start + step, self.count))
            keys = keys[choose(keys, self.labels[keys])] if choose else keys
            values = self.values[keys] if choose else self.values[start : start + step]
            values = values.toarray() if densify else values
            return summarise(LabelledBlock(keys, values, self.labels[keys]))

        return reduce(merge, thread_map(summarise_from, range(0, self.count, step)))


def chosen_rows(labelled: Labelled, choose: Choice) -> LabelledBlock:
    """Bring them here, in key order."""
    blocks = labelled.fold(lambda block: [block], list.__add__, choose)
    keys, values, labels = map(stacked, zip(*blocks, strict=True))
    order = slice(None) if np.all(keys[1:] > keys[:-1]) else np.argsort(keys)
    return LabelledBlock(keys[order], values[order], labels[order])
