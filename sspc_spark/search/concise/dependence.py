"""Which pairs of columns depend on each other: binary expansion tests (Zhang 2019).

A rank's leading bits cut a column into equal bins. The chi-squared statistic of two columns' bins
is a sum over products of those bits, and each term is one XOR and a population count.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, xlogy

from sspc_spark.compute.jit import kernel
from sspc_spark.compute.threads import thread_map
from sspc_spark.compute.vectors import count_bits
from sspc_spark.search.concise import constants as c

_WORD_PAIRS = 4e9  # of the scan, beyond which it uses fewer bins
_COLUMNS_A_TASK = 64
_MOST_LEVELS = 3_000  # of all few-valued columns together, for their exact tests


class Pairs(NamedTuple):
    """Dependent pairs of columns, strongest first."""

    first: np.ndarray
    second: np.ndarray
    excess: np.ndarray  # chi-squared beyond the least that is significant


def random_ranks(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Columns × rows, uniform on 0 to 1. Ties are broken, and blanks placed, at random."""
    ranks = rng.random(values.shape[::-1])
    for line, out in zip(values.T, ranks, strict=True):
        present = rng.permutation(np.flatnonzero(line == line))
        out[present[np.argsort(line[present], kind="stable")]] = (
            np.arange(len(present)) + 0.5
        ) / len(present)
    return ranks


def originals(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each column, the first that it is a near copy of, which may be itself."""
    present = ~np.isnan(values.T)
    ranks, both = (random_ranks(values, rng) - 0.5) * present, present.astype(np.float32)
    is_copy = 12 * np.abs(ranks @ ranks.T) > c.COPY * (both @ both.T)
    return (is_copy | np.eye(len(ranks), dtype=bool)).argmax(axis=0)


def dependent_pairs(ranks: np.ndarray) -> Pairs:
    """Of columns × rows. Independent columns give any pair with a chance of `FALSE_ALARM`."""
    width, rows = ranks.shape
    pairs = max(1, width * (width - 1) // 2)
    affordable = np.log2(_WORD_PAIRS / (pairs * (rows / 64 + 16))) // 2
    depth = int(max(2, min(4, affordable, np.log2(rows / 3) // 2)))
    bins = (ranks * 2**depth).astype(np.uint8)
    # Walsh function w of a bin is the parity of the bits that w picks, the leading bit first.
    picked = np.arange(1, 2**depth)[:, None] >> np.arange(depth) & 1
    walsh = (picked @ (np.arange(2**depth) >> np.arange(depth)[::-1, None] & 1) & 1).astype(bool)
    bits = np.zeros((width, len(walsh), -(-rows // 512) * 64), np.uint8)
    for at, function in enumerate(walsh):
        bits[:, at, : -(-rows // 8)] = np.packbits(function[bins], axis=1)
    # The first test is Spearman's, on one degree of freedom; the others are of 4, 8 and 16 bins.
    freedom = np.r_[1, (2 ** np.arange(2, depth + 1) - 1) ** 2]
    least = chdtri(freedom, c.FALSE_ALARM / (pairs * depth))
    slope = np.where(picked.sum(axis=1) == 1, 1 / np.arange(1, 2**depth), 0)
    slope /= np.linalg.norm(slope)

    def scan(start: int) -> tuple[np.ndarray, ...]:
        excess = np.zeros((min(_COLUMNS_A_TASK, width - start), width), np.float32)
        _scan(bits.view(np.uint64), rows, start, slope, least, excess)
        first, second = np.nonzero(excess)
        return first + start, second, excess[first, second]

    found = thread_map(scan, range(0, width, _COLUMNS_A_TASK))
    first, second, excess = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(-excess, kind="stable")
    return Pairs(first[order], second[order], excess[order])


def dependent_codes(values: np.ndarray, columns: np.ndarray) -> Pairs:
    """The same by exact G-tests, among few-valued columns, whose ties the ranks have to break."""
    marks = [line[:, None] == np.unique(line[line == line]) for line in values.T[columns]]
    levels = np.array([one.shape[1] for one in marks], int)
    starts = levels.cumsum() - levels
    if len(columns) < 2 or levels.sum() > _MOST_LEVELS:
        return Pairs(np.zeros(0, int), np.zeros(0, int), np.zeros(0))
    table = np.hstack(marks).astype(np.float32)
    cells = (table.T @ table).astype(float)
    margins = np.add.reduceat(cells, starts, axis=1)
    totals = np.add.reduceat(margins, starts)
    by_cell = np.add.reduceat(np.add.reduceat(xlogy(cells, cells), starts), starts, axis=1)
    by_margin = np.add.reduceat(xlogy(margins, margins), starts)
    deviance = 2 * (by_cell - by_margin - by_margin.T + xlogy(totals, totals))
    freedom, places = np.unique(np.outer(levels - 1, levels - 1), return_inverse=True)
    least = chdtri(freedom, c.FALSE_ALARM / len(columns) ** 2)[places]
    # Williams's correction, for tables with few rows in each cell.
    deviance /= 1 + np.outer(levels + 1, levels + 1) / (6 * np.maximum(totals, 1))
    first, second = np.nonzero(np.triu(deviance > least, 1))
    return Pairs(columns[first], columns[second], (deviance - least)[first, second])


@kernel
def _scan(
    bits: np.ndarray,
    rows: int,
    start: int,
    slope: np.ndarray,
    least: np.ndarray,
    excess: np.ndarray,
) -> None:
    width, functions, words = bits.shape
    squares = np.empty(functions)
    for second in range(start + 1, width):
        for first in range(start, min(second, start + len(excess))):
            linear = 0.0
            squares.fill(0)
            for f in range(functions):
                for g in range(functions):
                    unlike = 0
                    for word in range(words):
                        unlike += count_bits(bits[first, f, word] ^ bits[second, g, word])
                    lean = rows - 2.0 * unlike
                    squares[max(f, g)] += lean * lean
                    linear += slope[f] * slope[g] * lean
            most, total, test = linear * linear / rows - least[0], 0.0, 1
            for f in range(functions):
                total += squares[f] / rows
                if f + 2 == 2 << test:
                    most = max(most, total - least[test])
                    test += 1
            excess[first - start, second] = max(most, 0.0)
