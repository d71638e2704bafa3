"""Where to begin looking: windows on two columns that hold more rows than chance explains."""

import time
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from sspc_spark.compute.jit import kernel
from sspc_spark.compute.threads import thread_count, thread_map
from sspc_spark.errors import BudgetError
from sspc_spark.search.superseded.sample import BINS, Sample

_LEVELS = BINS // 2  # also the level of a cell that is left out
_SURE = 4  # nats
_PARTNERS = 3  # kept for each column
_WIDEST = 0.6  # share of the rows in a window on one column
_USUAL_SCANS = 2  # one that finds the clusters, and one that finds no more
_WORK_FOR_A_THREAD = 5_000_000


class Start(NamedTuple):
    columns: tuple[int, ...]
    rows: np.ndarray
    evidence: float  # nats against chance, net of the number of places looked at


class Levels(NamedTuple):
    """The sample in coarser bins, without the cells that are already explained."""

    codes: np.ndarray  # columns × rows
    used: np.ndarray  # how many levels each column has
    xlogx: np.ndarray  # by count


def levels_of(sample: Sample, explained: np.ndarray) -> Levels:
    halved = (sample.bins.used > _LEVELS).astype(np.uint8)
    codes = _coarse(sample.codes, halved, explained)
    return Levels(codes, (sample.bins.used + halved) >> halved, _xlogx(sample.rows))


@kernel
def _coarse(codes: np.ndarray, halved: np.ndarray, explained: np.ndarray) -> np.ndarray:
    levels = np.empty(codes.shape, np.uint8)
    for column in range(len(codes)):
        for row in range(codes.shape[1]):
            code = codes[column, row]
            is_out = explained[column, row] | (code == BINS)
            levels[column, row] = _LEVELS if is_out else code >> halved[column]
    return levels


@lru_cache(1)
def _xlogx(rows: int) -> np.ndarray:
    counts = np.arange(rows + 1.0)
    return counts * np.log(counts + 1e-300)


def pair_starts(levels: Levels, budget: float) -> Iterator[Start]:
    """For the most dependent pairs of columns, the most crowded window; the strongest first."""
    width = len(levels.codes)
    listed = _scanned(levels, budget).reshape(-1, 6)
    looked_at = np.log(max(1, width * (width - 1) // 2))
    for at in np.argsort(-listed[:, 0], kind="stable").tolist():
        evidence, *places = listed[at].tolist()
        if evidence == -np.inf:
            return
        one, (other, low, end, other_low, other_end) = at // _PARTNERS, map(int, places)
        inside = _within(levels.codes[one], low, end, levels.codes[other], other_low, other_end)
        yield Start((one, other), inside, evidence - looked_at)


def _scanned(levels: Levels, budget: float) -> np.ndarray:
    """For each column and its best partners: the evidence, the partner, and a window on each."""
    width, rows = levels.codes.shape
    found = np.zeros((width, _PARTNERS, 6))
    found[:, :, 0] = -np.inf
    shares = min(max(16, width // 8), 1 + width * width * rows // _WORK_FOR_A_THREAD)
    scan = partial(_scan_pairs, levels, _histograms(levels.codes), shares, found)
    first = min(shares, 4 * thread_count())
    scan(width)  # no work; it keeps compiling out of the forecast
    began = time.perf_counter()
    thread_map(scan, range(first))
    needed = _USUAL_SCANS * (time.perf_counter() - began) * shares / first
    if first < shares and needed > budget:
        raise BudgetError(
            f"the concise search would need about {needed:,.0f}s to scan all pairs of {width:,} "
            f"columns, and the --time-budget is {budget:g}s; try --time-budget "
            f"{2 * needed:.0f}s, or at most {int(0.7 * width * (budget / needed) ** 0.5):,} "
            "--columns or --items"
        )
    thread_map(scan, range(first, shares))
    return found


def inner_start(levels: Levels, columns: tuple[int, ...], rows: np.ndarray) -> Start | None:
    """The most crowded window that a cluster's rows have on one of its other columns."""
    found = _scan_members(levels, rows)
    found[list(columns), 0] = -np.inf
    column = int(found[:, 0].argmax())
    evidence, (low, end) = found[column, 0] - np.log(len(found)), found[column, 3:]
    if evidence <= _SURE:
        return None
    codes = levels.codes[column, rows]
    return Start((column,), rows[(low <= codes) & (codes < end)], evidence)


@kernel
def _within(
    one: np.ndarray, low: int, end: int, other: np.ndarray, other_low: int, other_end: int
) -> np.ndarray:
    rows, count = np.empty(len(one), np.int64), 0
    for row in range(len(one)):
        rows[count] = row
        count += (
            (low <= one[row])
            & (one[row] < end)
            & (other_low <= other[row])
            & (other[row] < other_end)
        )
    return rows[:count]


@kernel
def _histograms(codes: np.ndarray) -> np.ndarray:
    totals = np.zeros((len(codes), _LEVELS + 1), np.int32)
    for column in range(len(codes)):
        for code in codes[column]:
            totals[column, code] += 1
    return totals


@kernel
def _scan_pairs(
    levels: Levels, totals: np.ndarray, shares: int, found: np.ndarray, share: int
) -> None:
    codes = levels.codes
    table = np.zeros((_LEVELS + 1, _LEVELS + 1), np.int32)
    sums, window = np.zeros((_LEVELS + 1, _LEVELS + 1), np.int32), np.zeros(4)
    unusual = np.empty(codes.shape[1], np.uint32)
    for one in range(share, len(codes), shares):
        # Rows at the commonest level are counted by subtraction: sparse columns cost little.
        commonest, count = 0, 0
        for level in range(_LEVELS + 1):
            if totals[one, level] > totals[one, commonest]:
                commonest = level
        for row in range(codes.shape[1]):
            unusual[count] = row
            count += codes[one, row] != commonest
        height = levels.used[one]
        for other in range(one + 1, len(codes) if count else 0):
            breadth = levels.used[other]
            for level in range(height + 1):
                for across in range(breadth):
                    table[level if level < height else _LEVELS, across] = 0
            for row in unusual[:count]:
                table[codes[one, row], codes[other, row]] += 1
            for across in range(breadth):
                rest = totals[other, across] - table[_LEVELS, across]
                for level in range(height):
                    rest -= table[level, across]
                table[commonest, across] = rest
            evidence = _best_window(table, height, breadth, levels.xlogx, sums, window, False)
            weakest = 0
            for place in range(_PARTNERS):
                if found[one, place, 0] < found[one, weakest, 0]:
                    weakest = place
            if evidence > found[one, weakest, 0]:
                found[one, weakest, 0], found[one, weakest, 1] = evidence, other
                for at in range(4):
                    found[one, weakest, 2 + at] = window[at]


@kernel
def _scan_members(levels: Levels, rows: np.ndarray) -> np.ndarray:
    found = np.zeros((len(levels.codes), 5))
    totals = _histograms(levels.codes)
    table = np.zeros((_LEVELS + 1, _LEVELS + 1), np.int32)
    sums = np.zeros((_LEVELS + 1, _LEVELS + 1), np.int32)
    for column in range(len(found)):
        for level in range(_LEVELS + 1):
            table[0, level], table[1, level] = 0, totals[column, level]
        for row in rows:
            table[0, levels.codes[column, row]] += 1
            table[1, levels.codes[column, row]] -= 1
        breadth = levels.used[column]
        found[column, 0] = _best_window(
            table, 2, breadth, levels.xlogx, sums, found[column, 1:], True
        )
    return found


@kernel
def _best_window(
    table: np.ndarray,
    height: int,
    breadth: int,
    xlogx: np.ndarray,
    sums: np.ndarray,
    window: np.ndarray,
    members_only: bool,
) -> float:
    """Write the most crowded window of a table, and return the evidence of dependence.

    With `members_only` the table has two lines, a cluster and all other rows.
    """
    for level in range(height):
        running = 0
        for across in range(breadth):
            running += table[level, across]
            sums[level + 1, across + 1] = sums[level, across + 1] + running
    total = sums[height, breadth]
    widest = _WIDEST * len(xlogx)
    best, spread_out, windows, previous = 0.0, -np.inf, 0, (0, 0)
    for scale in range(4, 0, -1):
        tall, wide = max(1, height >> scale), max(1, breadth >> scale)
        if (tall, wide) == previous:
            continue
        previous = tall, wide
        down, along = max(1, tall // 2), max(1, wide // 2)
        tiled, tiles = 0.0, 0
        for top in range(0, 1 if members_only else height - tall + down, down):
            bottom = min(top + tall, height)
            band = sums[bottom, breadth] - sums[top, breadth]
            if band == 0 or (band > widest and not members_only):
                continue
            base = xlogx[total] - xlogx[band] - xlogx[total - band]
            for left in range(0, breadth - wide + along, along):
                right = min(left + wide, breadth)
                strip = sums[height, right] - sums[height, left]
                if strip == 0 or strip > widest:
                    continue
                both = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
                gain = base - xlogx[strip] - xlogx[total - strip] + xlogx[both]
                gain += (
                    xlogx[band - both] + xlogx[strip - both] + xlogx[total - band - strip + both]
                )
                windows += 1
                tiled += gain
                tiles += 1
                if gain > best and both * total > band * strip:
                    best = gain
                    window[0], window[1], window[2], window[3] = top, bottom, left, right
        # A ring crowds no window much, but many a little. Each window adds a half by chance.
        if tiles >= 16 and not members_only:
            excess = tiled / (0.6 * tiles)
            if excess > 1:
                spread_out = max(spread_out, tiles / 8 * (excess - 1 - np.log(excess)))
    return max(best - np.log(windows), spread_out) if best > 0 else -np.inf
