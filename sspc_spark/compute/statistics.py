"""Exact statistics of columns, in a few passes and bounded memory, whatever the rows' order."""

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from sspc_spark.compute.source import Block, Source, gather

_TALLY_ENTRIES = 800_000  # over all columns; decides the number of passes, never the result
_SIGN = np.uint64(1 << 63)
_LIMB_BITS, _LIMBS = 30, 4
_SORTED_VALUES = 1_000_000  # so few are simply brought here and sorted

# Each column's number of values, and a function from ranks (… × columns) to those values.
_Order = tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]


class Extent(NamedTuple):
    """For each column, over the values that are present. NaN where none is."""

    low: np.ndarray
    high: np.ndarray
    present: np.ndarray


def extent(source: Source) -> Extent:
    def summarise(block: Block) -> Extent:
        values = block.values
        return Extent(np.fmin.reduce(values), np.fmax.reduce(values), (values == values).sum(0))

    def merge(a: Extent, b: Extent) -> Extent:
        return Extent(np.fmin(a.low, b.low), np.fmax(a.high, b.high), a.present + b.present)

    return source.fold(summarise, merge)


def mean_and_deviation(source: Source, spread: Extent) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and population standard deviation."""
    # In units of a power of two above every value, so that nothing overflows or is rounded.
    exponent = np.frexp(np.fmax(np.abs(spread.low), np.abs(spread.high)))[1] + 1
    present = [max(1, int(count)) << (_LIMB_BITS * _LIMBS) for count in spread.present]

    def mean_of(centre: np.ndarray | None) -> np.ndarray:
        sums = source.fold(partial(_fixed_point_sums, exponent, centre), operator.add)
        return np.array([float(Fraction(s, n)) for s, n in zip(sums, present, strict=True)])

    mean = mean_of(None)
    return np.ldexp(mean, exponent), np.ldexp(np.sqrt(mean_of(mean)), exponent)


def _fixed_point_sums(exponent: np.ndarray, centre: np.ndarray | None, block: Block) -> np.ndarray:
    """Column sums as Python integers, whose addition does not depend on order as floats' does."""
    rest = np.ldexp(block.values, -exponent)
    rest = np.nan_to_num(rest if centre is None else (rest - centre) ** 2)
    total = np.zeros(rest.shape[1], dtype=object)
    for _ in range(_LIMBS):
        rest, limb = np.modf(rest * 2.0**_LIMB_BITS)
        total = total * 2**_LIMB_BITS + limb.sum(axis=0).astype(np.int64).astype(object)
    return total


class _Tally(NamedTuple):
    """Counts of values whose order-preserving bits agree but for the last `shift`."""

    shift: int
    prefixes: np.ndarray
    counts: np.ndarray


class _Window(NamedTuple):
    column: int
    low: float
    high: float


def _to_bits(values: np.ndarray) -> np.ndarray:
    bits = (values + 0.0).view(np.uint64)  # adding zero turns -0.0 into 0.0
    return np.where(values < 0, ~bits, bits | _SIGN)


def _from_bits(bits: int) -> float:
    raw = bits ^ (1 << 63) if bits >> 63 else ~bits & (2**64 - 1)
    return float(np.uint64(raw).view(np.float64))


def _coarsened(tally: _Tally, entries: int) -> _Tally:
    """Join equal prefixes, which are sorted, dropping as few bits as leaves `entries` of them."""
    if len(tally.prefixes) < 2:
        return tally
    steps = tally.prefixes[1:] ^ tally.prefixes[:-1]
    drop = 0
    if np.count_nonzero(steps) >= entries:
        drop = int(np.partition(steps, -entries)[-entries]).bit_length()
    starts = np.concatenate([[0], 1 + np.flatnonzero(steps >> np.uint64(drop))])
    prefixes = tally.prefixes[starts] >> np.uint64(drop)
    return _Tally(tally.shift + drop, prefixes, np.add.reduceat(tally.counts, starts))


def _tally(windows: Sequence[_Window], entries: int, block: Block) -> list[_Tally]:
    columns = sorted({window.column for window in windows})
    by_column = dict(zip(columns, np.ascontiguousarray(block.values.T), strict=True))
    tallies = []
    for column, low, high in windows:
        values = by_column[column]
        inside = np.sort(values[(values >= low) & (values <= high)])
        ones = np.ones(len(inside), dtype=np.int64)
        tallies.append(_coarsened(_Tally(0, _to_bits(inside), ones), entries))
    return tallies


def _merge(entries: int, left: list[_Tally], right: list[_Tally]) -> list[_Tally]:
    merged = []
    for pair in zip(left, right, strict=True):
        shift = max(tally.shift for tally in pair)
        prefixes = np.concatenate([t.prefixes >> np.uint64(shift - t.shift) for t in pair])
        order = np.argsort(prefixes, kind="stable")
        counts = np.concatenate([tally.counts for tally in pair])
        merged.append(_coarsened(_Tally(shift, prefixes[order], counts[order]), entries))
    return merged


def percentiles(source: Source, percents: Sequence[float]) -> np.ndarray:
    """`numpy.nanpercentile` of each column: percents × columns."""
    is_small = source.count * source.width <= _SORTED_VALUES
    present, ranked = (_by_sorting if is_small else _by_tallies)(source)
    places = np.outer(np.true_divide(percents, 100), np.maximum(present - 1, 0))
    values = ranked(np.stack([np.floor(places), np.ceil(places)]).astype(np.int64))
    halves, part = values / 2, np.modf(places)[0]  # halves, since the gap itself may overflow
    gap = halves[1] - halves[0]
    return 2 * np.where(part < 0.5, halves[0] + gap * part, halves[1] - gap * (1 - part))


def _by_sorting(source: Source) -> _Order:
    ordered = np.sort(gather(source).values.T + 0.0)
    return (ordered == ordered).sum(axis=1), lambda ranks: ordered[np.arange(source.width), ranks]


def _by_tallies(source: Source) -> _Order:
    known = _tallies(
        source, [_Window(column, -math.inf, math.inf) for column in range(source.width)]
    )
    return np.array([tally.counts.sum() for tally in known.values()]), partial(
        _narrowed, source, known
    )


def _tallies(source: Source, windows: list[_Window]) -> dict[_Window, _Tally]:
    entries = min(20_000, max(256, _TALLY_ENTRIES // len(windows)))
    columns = sorted({window.column for window in windows})
    found = source.fold(partial(_tally, windows, entries), partial(_merge, entries), columns)
    return dict(zip(windows, found, strict=True))


def _narrowed(source: Source, known: dict[_Window, _Tally], ranks: np.ndarray) -> np.ndarray:
    """The values of these ranks, by tallying ever narrower windows around them."""
    values = np.full(ranks.shape, np.nan)
    whole = list(known)
    filled = [len(tally.counts) > 0 for tally in known.values()]
    sought = {at: (whole[at[2]], rank) for at, rank in np.ndenumerate(ranks) if filled[at[2]]}
    while sought:
        for at, (window, rank) in list(sought.items()):
            shift, prefixes, counts = known[window]
            reached = np.cumsum(counts)
            entry = np.searchsorted(reached, rank, side="right")
            first = int(prefixes[entry]) << shift
            if shift == 0:
                values[at] = _from_bits(first)
                del sought[at]
                continue
            # The ends of a prefix's range can be the bits of a NaN, which fmax and fmin pass over.
            low = np.fmax(window.low, _from_bits(first))
            high = np.fmin(window.high, _from_bits(first + (1 << shift) - 1))
            if high == 0 and not first >> 63:  # -0.0 ends the negatives, but equals 0.0
                high = -math.ulp(0)
            sought[at] = _Window(window.column, low, high), rank - reached[entry] + counts[entry]
        if sought:
            known = _tallies(source, sorted({window for window, _ in sought.values()}))
    return values
