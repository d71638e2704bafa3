"""Cutting each query's rows into blocks of bounded size, and packing the blocks into tasks.

The layout is made from a sample and decides only how the work is shared, never its result.
"""

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sspc_spark.compute.source import Block
from sspc_spark.search.plan import Query

BLOCK_ROWS = 1_000_000
_COLUMNS_AT_FULL_SIZE = 8  # wider blocks get fewer rows
_WORTH_A_TASK = 50_000  # rows; less work than this is not shared just to fill idle cores
_SMALLEST_BIN = 5_000  # rows
_BINS_PER_SLOT = 4


def row_limit(block_rows: int, width: int) -> int:
    return max(1, min(block_rows, block_rows * _COLUMNS_AT_FULL_SIZE // width))


def reach(eps: float) -> float:
    """A radius that, however it is rounded, loses nothing that the deciding test accepts."""
    return eps * (1 + 1e-9)


class Box(NamedTuple):
    """One box, or one for each row of `low` and `high`. A point is a box with no extent."""

    low: np.ndarray
    high: np.ndarray

    def near(self, others: "Box", eps: float, metric: str) -> np.ndarray:
        """The positions of those `others` that may lie within eps of this box."""
        total = np.zeros(len(others.low))
        combine = np.maximum if metric == "chebyshev" else np.add
        with np.errstate(over="ignore"):
            for side in np.flatnonzero(np.isfinite(self.low) | np.isfinite(self.high)):
                below = self.low[side] - others.high[:, side]
                gap = np.maximum(below, others.low[:, side] - self.high[side]).clip(0)
                combine(total, gap * gap, out=total)
        return np.flatnonzero(total <= reach(eps) ** 2)


class _Cut(NamedTuple):
    """Rows before (value, key) go left. The key lets a cut divide equal rows."""

    column: int
    value: float
    key: int

    def goes_left(self, keys: np.ndarray, values: np.ndarray) -> np.ndarray:
        return (values < self.value) | ((values == self.value) & (keys < self.key))


@dataclass(frozen=True, eq=False)
class Tiling:
    """One query's blocks: the leaves of a k-d tree, whose closed cells cover the subspace."""

    query: Query
    blocks: range  # the first block's number is also the query's
    cuts: dict[range, _Cut]  # each sends its range of blocks to the two halves of that range
    cells: Box

    @property
    def whole(self) -> bool:
        return len(self.blocks) == 1

    def divide(self, keys: np.ndarray, points: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Each block that gets any of these rows, and their positions."""
        pending = [(self.blocks, np.arange(len(keys)))]
        while pending:
            blocks, rows = pending.pop()
            if len(rows) and len(blocks) == 1:
                yield blocks[0], rows
            elif len(rows):
                cut = self.cuts[blocks]
                left = cut.goes_left(keys[rows], points[rows, cut.column])
                pending += zip(_halves(blocks), (rows[left], rows[~left]), strict=True)

    def cell(self, block: int) -> Box:
        place = block - self.blocks.start
        return Box(self.cells.low[place], self.cells.high[place])

    def on_rim(self, block: int, points: np.ndarray) -> np.ndarray:
        """Which of a block's rows may have a neighbour in another block."""
        low, high = self.cell(block)
        width = reach(self.query.subspace.eps)
        rim = np.zeros(len(points), bool)
        for side in np.flatnonzero(np.isfinite(low) | np.isfinite(high)):
            rim |= (points[:, side] <= low[side] + width) | (points[:, side] >= high[side] - width)
        return rim

    def visits(
        self, block: int, points: np.ndarray, metric: str
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Each other block within reach of some of this block's points, and their positions."""
        eps = self.query.subspace.eps
        by_column = np.asfortranarray(points)
        for place in self.cell(block).near(self.cells, eps, metric):
            other = self.blocks[place]
            if other != block:
                rows = self.cell(other).near(Box(by_column, by_column), eps, metric)
                if len(rows):
                    yield other, rows


@dataclass(frozen=True, eq=False)
class Layout:
    """A bin is the blocks that one task holds: together, about one full block at most."""

    tilings: list[Tiling]
    tiling_of: dict[int, Tiling]
    bin_of: dict[int, int]

    @property
    def whole(self) -> bool:
        return all(tiling.whole for tiling in self.tilings)


class Sample(NamedTuple):
    rows: Block  # scaled
    columns: list[int]
    weight: float  # how many of the table's rows each of these stands for

    def admitted(self, query: Query) -> Block:
        keys, values = self.rows
        points = values[:, [self.columns.index(column) for column in query.subspace.columns]]
        inside = query.admits(points)
        return Block(keys[inside], points[inside])


class Room(NamedTuple):
    block_rows: int
    slots: int

    def needs_sample(self, rows: int, width: int) -> bool:
        """Whether a query on a table of this size might be cut."""
        return rows > min(row_limit(self.block_rows, width), _WORTH_A_TASK)


def lay_out(
    queries: Sequence[Query], sample: Sample | None, rows: int, room: Room, first_block: int
) -> Layout:
    """With no sample, each query is one block of at most `rows` rows."""
    sampled = [max(1, len(sample.admitted(query).keys)) if sample else 1 for query in queries]
    sizes = np.array(sampled) * (sample.weight if sample else rows)
    limits = np.array([row_limit(room.block_rows, len(q.subspace.columns)) for q in queries])
    total = (sizes / limits).sum()  # in full blocks, as all loads below are
    # Equal blocks, in whole waves over the slots, so that no core waits for the last one.
    share = total / (room.slots * math.ceil(total / room.slots))
    wanted = np.minimum(limits, np.maximum(share * limits, _WORTH_A_TASK))
    counts = np.ceil(sizes / wanted - 1e-6).clip(1, sampled).astype(int)

    tilings = []
    loads: dict[int, float] = {}
    for query, size, limit, count in zip(queries, sizes, limits, counts, strict=True):
        blocks = range(first_block, first_block + count)
        tilings.append(_tile(query, blocks, sample))
        loads |= dict.fromkeys(blocks, size / count / limit)
        first_block = blocks.stop
    capacity = max(total / (_BINS_PER_SLOT * room.slots), _WORTH_A_TASK / room.block_rows)
    capacity = max(min(capacity, 1), _SMALLEST_BIN / room.block_rows)
    tiling_of = {block: tiling for tiling in tilings for block in tiling.blocks}
    return Layout(tilings, tiling_of, _pack(loads, capacity, room.slots))


def _halves(blocks: range) -> tuple[range, range]:
    return blocks[: len(blocks) // 2], blocks[len(blocks) // 2 :]


def _tile(query: Query, blocks: range, sample: Sample | None) -> Tiling:
    shape = len(blocks), len(query.subspace.columns)
    tiling = Tiling(query, blocks, {}, Box(np.full(shape, -np.inf), np.full(shape, np.inf)))
    pending = [(blocks, sample.admitted(query))] if sample and len(blocks) > 1 else []
    while pending:
        part, (keys, points) = pending.pop()
        lower, upper = _halves(part)
        cut = _thinnest_cut(keys, points, len(keys) * len(lower) // len(part), query.subspace.eps)
        tiling.cuts[part] = cut
        tiling.cells.high[np.array(lower) - blocks.start, cut.column] = cut.value
        tiling.cells.low[np.array(upper) - blocks.start, cut.column] = cut.value
        left = cut.goes_left(keys, points[:, cut.column])
        for half, taken in ((lower, left), (upper, ~left)):
            if len(half) > 1:
                pending.append((half, Block(keys[taken], points[taken])))
    return tiling


def _thinnest_cut(keys: np.ndarray, points: np.ndarray, before: int, eps: float) -> _Cut:
    """Of the cuts with `before` rows on the left, the one with the fewest rows within eps."""
    values = np.partition(points, before, axis=0)[before]
    with np.errstate(over="ignore"):
        gaps = np.abs(points - values)
        column = int(np.lexsort((-gaps.sum(axis=0), (gaps <= eps).sum(axis=0)))[0])
    value = values[column]
    tied = np.sort(keys[points[:, column] == value])
    return _Cut(column, float(value), int(tied[before - (points[:, column] < value).sum()]))


def _pack(loads: dict[int, float], capacity: float, slots: int) -> dict[int, int]:
    """Heaviest block first, each into the lightest bin, or a new one if that would overflow."""
    bins = [(0.0, number) for number in range(min(slots, len(loads)))]
    bin_of = {}
    for block in sorted(loads, key=lambda block: -loads[block]):
        held, number = bins[0]
        if held and held + loads[block] > capacity:
            held, number = 0.0, len(bins)
        else:
            heapq.heappop(bins)
        heapq.heappush(bins, (held + loads[block], number))
        bin_of[block] = number
    return bin_of
