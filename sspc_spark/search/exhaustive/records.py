"""Found clusters as runs of int32, which are cheap to keep and to send between tasks.

A record is a header, the columns, and for each distinct member 2 × row + whether it is core.
"""

from collections.abc import Sequence

import numpy as np

from sspc_spark.compute.jit import kernel
from sspc_spark.compute.vectors import lowest_bit, without_lowest
from sspc_spark.model.clusters import Cluster, ranked
from sspc_spark.search.exhaustive.space import Distinct, Space, radius_at

CELL, WIDTH, LENGTH, SIZE, CORES, HEADER = range(6)
_OVERHEAD_BYTES = 600  # of a Cluster, its two array views and its tuple of columns


@kernel
def record(
    columns: np.ndarray, rows: np.ndarray, weights: np.ndarray, marks: np.ndarray, cell: int
) -> np.ndarray:
    run = np.zeros(HEADER + len(columns) + len(rows), np.int32)
    run[CELL], run[WIDTH], run[LENGTH] = cell, len(columns), len(rows)
    for at in range(len(columns)):
        run[HEADER + at] = columns[at]
    size = cores = 0
    for at in range(len(rows)):
        run[HEADER + len(columns) + at] = 2 * rows[at] + (marks[at] >> cell & 1)
        size += weights[at]
        cores += weights[at] * (marks[at] >> cell & 1)
    run[SIZE], run[CORES] = size, cores
    return run


@kernel
def headers(records: np.ndarray) -> np.ndarray:
    """A line for each record: its header, then where it starts."""
    starts, start = [], 0
    while start < len(records):
        starts.append(start)
        start += HEADER + records[start + WIDTH] + records[start + LENGTH]
    lines = np.empty((len(starts), HEADER + 1), np.int64)
    for line, start in enumerate(starts):
        for field in range(HEADER):
            lines[line, field] = records[start + field]
        lines[line, HEADER] = start
    return lines


def bytes_as_clusters(records: np.ndarray) -> int:
    """The memory that the records will take once they are `Cluster`s."""
    lines = headers(records)
    return _OVERHEAD_BYTES * len(lines) + 8 * int(lines[:, [WIDTH, SIZE, CORES]].sum())


@kernel
def _expanded(
    records: np.ndarray, lines: np.ndarray, originals: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    """Each record's original rows and then its cores, both sorted by way of a bit set."""
    total = 0
    for line in lines:
        total += line[SIZE] + line[CORES]
    positions, done = np.empty(total, np.int64), 0
    bits = np.zeros((2, len(originals) // 64 + 1), np.int64)
    for line in lines:
        first = line[HEADER] + HEADER + line[WIDTH]
        for member in records[first : first + line[LENGTH]]:
            for at in range(starts[member >> 1], starts[(member >> 1) + 1]):
                row = originals[at]
                bits[0, row >> 6] |= 1 << (row & 63)
                bits[1, row >> 6] |= (member & 1) << (row & 63)
        for kind in range(2):
            for word in range(bits.shape[1]):
                mask, bits[kind, word] = bits[kind, word], 0
                while mask:
                    positions[done] = 64 * word + lowest_bit(mask)
                    mask, done = without_lowest(mask), done + 1
    return positions


def clusters_from(
    pieces: Sequence[np.ndarray], distinct: Distinct, space: Space, cell: int = 0
) -> list[Cluster]:
    """The ranked clusters of one cell."""
    eps, tau = float(radius_at(space, cell)), int(space.taus[cell % len(space.taus)])
    clusters = []
    for records in pieces:
        lines = headers(records)
        lines = lines[lines[:, CELL] == cell]
        positions, at = _expanded(records, lines, distinct.originals, distinct.starts), 0
        for _, width, _, size, cores, start in lines.tolist():
            columns = tuple(sorted(records[start + HEADER : start + HEADER + width].tolist()))
            middle, end = at + size, at + size + cores
            clusters.append(Cluster(columns, eps, tau, positions[at:middle], positions[middle:end]))
            at = end
    return ranked(clusters)
