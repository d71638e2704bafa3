"""Rows of numbers that can be passed over in blocks, wherever they are kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from sspc_spark.compute.threads import thread_map

Summary = TypeVar("Summary")

BLOCK_CELLS = 2_000_000


class Block(NamedTuple):
    keys: np.ndarray  # int64, one for each row, distinct, and in the same order as the rows' ids
    values: np.ndarray  # float64, rows × columns; NaN is the only mark of a missing value


class Source(Protocol):
    @property
    def count(self) -> int:
        """The number of rows."""

    @property
    def width(self) -> int:
        """The number of columns."""

    def fold(
        self,
        summarise: Callable[[Block], Summary],
        merge: Callable[[Summary, Summary], Summary],
        columns: Sequence[int] | None = None,
    ) -> Summary:
        """One pass over all rows. Blocks are never empty, and come in any size and order."""


def block_rows(width: int) -> int:
    return max(1, BLOCK_CELLS // max(1, width))


@dataclass(frozen=True)
class ArraySource:
    """An array whose rows' keys are their positions."""

    values: np.ndarray

    @property
    def count(self) -> int:
        return self.values.shape[0]

    @property
    def width(self) -> int:
        return self.values.shape[1]

    def fold(
        self,
        summarise: Callable[[Block], Summary],
        merge: Callable[[Summary, Summary], Summary],
        columns: Sequence[int] | None = None,
    ) -> Summary:
        step = block_rows(self.width)

        def summarise_from(start: int) -> Summary:
            values = self.values[start : start + step]
            keys = np.arange(start, start + len(values))
            return summarise(Block(keys, values if columns is None else values[:, list(columns)]))

        return reduce(merge, thread_map(summarise_from, range(0, self.count, step)))


def gather(
    source: Source,
    columns: Sequence[int] | None = None,
    keep: Callable[[Block], np.ndarray] | None = None,
) -> Block:
    """Bring rows here, in key order: all of them, or those that `keep` marks in each block."""

    def kept(block: Block) -> list[Block]:
        if keep is None:
            return [block]
        chosen = keep(block)
        return [Block(block.keys[chosen], block.values[chosen])]

    blocks = source.fold(kept, list.__add__, columns)
    keys = np.concatenate([block.keys for block in blocks])
    values = np.concatenate([block.values for block in blocks])
    if np.all(keys[1:] > keys[:-1]):
        return Block(keys, values)
    order = np.argsort(keys)
    return Block(keys[order], values[order])
