"""An order of the rows in which each aligned run of 2^k of them is a cell of a kd-tree.

Only speed depends on it: boxes are fitted to the runs afterwards.
"""

from functools import partial

import numpy as np

from sspc_spark.compute.jit import kernel
from sspc_spark.compute.threads import thread_map

PIECE_ROWS = 1 << 15  # few enough to stay in cache while they are split all the way down
SAMPLE_ROWS = 32


@kernel
def _write_keys(points: np.ndarray, keys: np.ndarray, span: int, row_bits: int) -> None:
    """Above each key's row number, put the row's value in the column where its run spreads most."""
    width = points.shape[1]
    mean, spread = np.empty(width), np.empty(width)
    for start in range(0, len(keys), span):
        stop = min(start + span, len(keys))
        step = max(2, (stop - start) // SAMPLE_ROWS)
        share = 1 / len(range(start, stop, step))
        for column in range(width):
            mean[column] = spread[column] = 0.0
        for place in range(start, stop, step):
            row = keys[place] & row_bits
            for column in range(width):
                mean[column] += share * points[row, column]
        for place in range(start, stop, step):
            row = keys[place] & row_bits
            for column in range(width):
                spread[column] += abs(points[row, column] - mean[column])
        widest = 0
        for column in range(width):
            if spread[column] > spread[widest]:
                widest = column
        # The row number takes the lowest digits, so an offset must not use up the others.
        offset = points[keys[start] & row_bits, widest]
        for place in range(start, stop):
            row = keys[place] & row_bits
            bits = np.float64(points[row, widest] - offset).view(np.int64)
            ascending = bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)
            keys[place] = (ascending & ~row_bits) | row


def _halve(points: np.ndarray, span: int, rows: np.ndarray) -> None:
    """Split each run of `span` rows in place, lower values first."""
    half, whole = span // 2, len(rows) // span * span
    row_bits = (1 << len(points).bit_length()) - 1
    _write_keys(points, rows, span, row_bits)
    rows[:whole].reshape(-1, span).partition(half)
    if len(rows) - whole > half:
        rows[whole:].partition(half)
    rows &= row_bits


def _finish(points: np.ndarray, span: int, leaf_rows: int, rows: np.ndarray) -> None:
    nearby, order = points.take(rows, axis=0), np.arange(len(rows))
    while span > leaf_rows:
        _halve(nearby, span, order)
        span //= 2
    rows[:] = rows[order]


def kd_order(points: np.ndarray, leaf_rows: int) -> np.ndarray:
    order = np.arange(len(points))
    span = 1 << (len(points) - 1).bit_length()

    def runs() -> list[np.ndarray]:
        return [order[start : start + span] for start in range(0, len(order), span)]

    while span > PIECE_ROWS:
        thread_map(partial(_halve, points, span), runs())
        span //= 2
    if span > leaf_rows:
        thread_map(partial(_finish, points, span, leaf_rows), runs())
    return order
