"""Rows that each hold a few of many items, passed over in sparse blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from scipy import sparse

from sspc_spark.compute.sampling import lots
from sspc_spark.compute.threads import thread_map

Summary = TypeVar("Summary")

BLOCK_ROWS = 20_000  # a block is scored against up to 250 groups at once: 40 MB


class ItemBlock(NamedTuple):
    keys: np.ndarray  # int64, one for each row, distinct, and in the same order as the rows' ids
    amounts: sparse.csr_array  # rows × items; every stored value is above 0, in item order


class ItemSource(Protocol):
    @property
    def count(self) -> int:
        """The number of rows."""

    @property
    def lines(self) -> int:
        """The number of pairs of a row and an item that it holds."""

    @property
    def is_network(self) -> bool:
        """Whether rows and items are the same members. Each then holds its own column."""

    def fold(
        self,
        summarise: Callable[[ItemBlock], Summary],
        merge: Callable[[Summary, Summary], Summary],
    ) -> Summary:
        """One pass over all rows. Blocks are never empty, and come in any size and order."""


@dataclass(frozen=True)
class MatrixSource:
    """A sparse matrix whose rows' keys are their positions."""

    amounts: sparse.csr_array
    is_network: bool = False

    @property
    def count(self) -> int:
        return self.amounts.shape[0]

    @property
    def lines(self) -> int:
        return self.amounts.nnz

    def fold(
        self,
        summarise: Callable[[ItemBlock], Summary],
        merge: Callable[[Summary, Summary], Summary],
    ) -> Summary:
        def summarise_rows(ends: tuple[int, int]) -> Summary:
            return summarise(ItemBlock(np.arange(*ends), self.amounts[slice(*ends)]))

        ends = pairwise([*range(0, self.count, BLOCK_ROWS), self.count])
        return reduce(merge, thread_map(summarise_rows, ends))


def draw_rows(source: ItemSource, share: float, seed: int) -> ItemBlock:
    """About this share of the rows, in key order, chosen by the seed and their keys alone."""

    def drawn(block: ItemBlock) -> list[ItemBlock]:
        chosen = lots(block.keys, seed) / 2.0**64 <= share
        return [ItemBlock(block.keys[chosen], block.amounts[chosen])]

    blocks = source.fold(drawn, list.__add__)
    keys = np.concatenate([block.keys for block in blocks])
    order = np.argsort(keys)
    return ItemBlock(keys[order], stacked([block.amounts for block in blocks])[order])


def stacked(parts: Sequence[Any]) -> Any:
    """Arrays one below another: all dense, or all CSR."""
    return sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.concatenate(parts)


def holders(amounts: sparse.csr_array) -> np.ndarray:
    """How many rows hold each item."""
    return np.bincount(amounts.indices, minlength=amounts.shape[1])


def rows_of(matrix: sparse.csr_array) -> np.ndarray:
    """The row of each stored cell."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def with_values(matrix: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    """The same cells with other values."""
    return sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def members(labels: np.ndarray, groups: int) -> sparse.csr_array:
    """Groups × rows, 1 for a member, so that `members @ matrix` sums each group's rows."""
    rows = np.arange(len(labels))
    return sparse.csr_array((np.ones(len(labels)), (labels, rows)), (groups, len(labels)))


def is_reciprocal(links: sparse.csr_array) -> bool:
    """Whether links in a square matrix are returned more often than the degrees explain.

    That tells a network from customers and products that merely share their numbers.
    """
    links = sparse.csr_array(sparse.triu(links, 1) + sparse.tril(links, -1) > 0, dtype=np.float64)
    if not links.nnz:
        return False
    returned = links.multiply(links.T).nnz / 2
    expected = (links.sum(axis=0) @ links.sum(axis=1) / links.nnz) ** 2 / 2
    return bool(returned > 1.25 * expected + 3 * np.sqrt(expected + 1))


def with_own_columns(amounts: sparse.csr_array, own: np.ndarray) -> sparse.csr_array:
    """Each row also holds its own column (`own`; -1 for none), in its mean amount.

    A row that holds nothing stays empty, and one that has its own column keeps that amount.
    """
    sizes = np.diff(amounts.indptr)
    lacking = (own >= 0) & (sizes > 0)
    row = rows_of(amounts)
    lacking[row[amounts.indices == own[row]]] = False
    rows = np.flatnonzero(lacking)
    means = amounts.sum(axis=1)[rows] / sizes[rows]
    return amounts + sparse.csr_array((means, (rows, own[rows])), amounts.shape)
