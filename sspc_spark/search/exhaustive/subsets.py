"""Loops over a cluster's rows. NumPy's own take far longer to compile, and to run on few rows."""

import numpy as np

from sspc_spark.compute.jit import kernel
from sspc_spark.compute.vectors import lowest_bit, without_lowest
from sspc_spark.search.exhaustive.space import Space, radius_at
from sspc_spark.search.exhaustive.tiles import beyond


@kernel
def take(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    taken = np.empty(len(positions), values.dtype)
    for at in range(len(positions)):
        taken[at] = values[np.uint32(positions[at])]
    return taken


@kernel
def values_of(space: Space, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    values = np.empty((len(rows), len(columns)))
    for at in range(len(rows)):
        for place in range(len(columns)):
            values[at, place] = space.points[rows[at], columns[place]]
    return values


@kernel
def clear(marks: np.ndarray, positions: np.ndarray) -> None:
    for position in positions:
        marks[position] = 0


@kernel
def masked(marks: np.ndarray, cells: int) -> np.ndarray:
    kept = np.empty(len(marks), np.int32)
    for at in range(len(marks)):
        kept[at] = marks[at] & cells
    return kept


@kernel
def joined(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    both = np.empty(len(one) + len(other), np.int32)
    for at in range(len(both)):
        both[at] = one[at] if at < len(one) else other[at - len(one)]
    return both


@kernel
def cores_at(marks: np.ndarray, cell: int) -> np.ndarray:
    positions, count = np.empty(len(marks), np.int32), 0
    for at in range(len(marks)):
        positions[count] = at
        count += marks[at] >> cell & 1
    return positions[:count]


@kernel
def weight_at(weights: np.ndarray, marks: np.ndarray, cell: int) -> int:
    total = 0
    for at in range(len(marks)):
        total += weights[at] * (marks[at] >> cell & 1)
    return total


@kernel
def grouped(
    labels: np.ndarray, positions: np.ndarray, weights: np.ndarray, least: int
) -> list[tuple[np.ndarray, int]]:
    """The positions of each label, with their weight, where that is at least `least`."""
    sizes, totals = np.zeros(len(labels), np.int64), np.zeros(len(labels), np.int64)
    for at in range(len(labels)):
        sizes[labels[at]] += 1
        totals[labels[at]] += weights[positions[at]]
    ordered, groups, start = np.empty(len(labels), np.int32), [], 0
    for label in range(len(labels)):
        size, sizes[label] = sizes[label], start
        if totals[label] >= least:
            groups.append((ordered[start : start + size], totals[label]))
        start += size
    for at in range(len(labels)):
        ordered[sizes[labels[at]]] = positions[at]
        sizes[labels[at]] += 1
    return groups


@kernel
def promising(
    weights: np.ndarray, marks: np.ndarray, cell: int, least: int, unsorted: int
) -> tuple[np.ndarray, int]:
    """The lines of marks whose cores weigh at least `least`, and how many of the first `unsorted`
    lines are among them. The rest come in ascending order of that weight."""
    lines, totals = np.empty(len(marks), np.int32), np.empty(len(marks), np.int64)
    count = first = 0
    for line in range(len(marks)):
        total = weight_at(weights, marks[line], cell)
        if total >= least:
            at, count, first = count, count + 1, first + (line < unsorted)
            while at > first and totals[at - 1] > total:
                lines[at], totals[at] = lines[at - 1], totals[at - 1]
                at -= 1
            lines[at], totals[at] = line, total
    return lines[:count], first


@kernel
def dense_cells(
    weights: np.ndarray, marks: np.ndarray, lines: np.ndarray, cells: int, least: int
) -> np.ndarray:
    """For each of the lines, those of the cells at which its cores weigh at least `least`."""
    dense = np.zeros(len(lines), np.int32)
    while cells:
        cell, cells = lowest_bit(cells), without_lowest(cells)
        for at in range(len(lines)):
            dense[at] |= np.int64(weight_at(weights, marks[lines[at]], cell) >= least) << cell
    return dense


@kernel
def possible_borders(
    space: Space, rows: np.ndarray, key: int, marks: np.ndarray, cell: int, cores: np.ndarray
) -> np.ndarray:
    """The positions that are not core, and that the sort column leaves in reach of the cores."""
    eps = radius_at(space, cell)
    points, start, stop = space.points, np.int64(cores[0]), np.int64(cores[-1])
    lowest, highest = points[rows[start], key], points[rows[stop], key]
    while start and not beyond(points[rows[start - 1], key], lowest, eps):
        start -= 1
    while stop < len(rows) and not beyond(highest, points[rows[stop], key], eps):
        stop += 1
    positions, count = np.empty(stop - start, np.int32), 0
    for at in range(start, stop):
        positions[count] = at
        count += ~marks[at] >> cell & 1
    return positions[:count]


@kernel
def merged(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    both, taken = np.empty(len(one) + len(other), np.int32), 0
    for at in range(len(both)):
        if at - taken == len(other) or (taken < len(one) and one[taken] < other[at - taken]):
            both[at] = one[taken]
            taken += 1
        else:
            both[at] = other[at - taken]
    return both
