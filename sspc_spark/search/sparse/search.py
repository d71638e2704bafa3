"""The atoms most correlated with each of a batch of vectors: every solver's inner loop.

The answer is that of comparing all |products| in float64, ties going to the first atom. Float32
only rules atoms out, with a margin that covers its rounding, and a leaf is skipped only when its
cone lies too far from the vector to hold a better atom.
"""

from typing import NamedTuple

import numpy as np

from sspc_spark.compute.jit import kernel
from sspc_spark.compute.vectors import (
    as_bits,
    larger,
    load,
    lowest_bit,
    repeated,
    store,
    without_lowest,
)
from sspc_spark.search.sparse.algebra import dot
from sspc_spark.search.sparse.dictionary import LANES, Dictionary, aligned_zeros

_BATCH = 256  # vectors that share one pass over the leaves
_TILE = 4  # vectors multiplied with a leaf at once


class Found(NamedTuple):
    atoms: np.ndarray  # vectors × wanted, best first; -1 where too few pass the floor
    sizes: np.ndarray  # their |products| with the vector scaled to unit length


class _Batch(NamedTuple):
    """Scratch space. The bar is the size that an atom must reach to enter a vector's list."""

    vectors: np.ndarray  # float32, batch × columns
    panels: np.ndarray  # the same, as groups × columns × LANES
    closeness: np.ndarray  # leaves × batch: |product| with the leaf's centre
    bars: np.ndarray
    bar_sines: np.ndarray
    tile: np.ndarray  # _TILE × LANES
    chosen: np.ndarray  # the vectors to be multiplied with a leaf
    homes: np.ndarray  # each vector's nearest leaf
    home_closeness: np.ndarray


def most_correlated(
    dictionary: Dictionary,
    vectors: np.ndarray,
    barred: np.ndarray,
    floors: np.ndarray,
    wanted: int,
) -> np.ndarray:
    """For each vector, the `wanted` atoms with the largest |product| above its (positive) floor.

    Best first, then -1. barred[i] lists atoms that vector i may not have, padded with -1.
    """
    count, width = vectors.shape
    leaves = len(dictionary.members)
    batch = _Batch(
        aligned_zeros(_BATCH, width),
        aligned_zeros(_BATCH // LANES, width, LANES),
        aligned_zeros(leaves + _TILE, _BATCH),
        aligned_zeros(_BATCH),
        aligned_zeros(_BATCH),
        aligned_zeros(_TILE, LANES),
        np.zeros(_BATCH + _TILE, np.int64),
        np.zeros(_BATCH, np.int32),
        aligned_zeros(_BATCH),
    )
    found = Found(np.full((count, wanted), -1), np.empty((count, wanted)))
    _search(dictionary, vectors.copy(), barred, floors, found, batch)
    return found.atoms


@kernel
def _search(
    dictionary: Dictionary,
    vectors: np.ndarray,
    barred: np.ndarray,
    floors: np.ndarray,
    found: Found,
    batch: _Batch,
) -> None:
    for row in range(len(vectors)):
        length = max(np.sqrt(dot(vectors, row, vectors, row)), floors[row] / 2)
        for column in range(vectors.shape[1]):
            vectors[row, column] /= length
        for place in range(found.sizes.shape[1]):
            found.sizes[row, place] = floors[row] / length
    for start in range(0, len(vectors), _BATCH):
        stop = min(start + _BATCH, len(vectors))
        _locate(dictionary.centres, vectors[start:stop], batch)
        own = Found(found.atoms[start:stop], found.sizes[start:stop])
        _visit_leaves(dictionary, vectors[start:stop], barred[start:stop], own, batch)


@kernel(_nrt=False, fastmath={"contract"})
def _multiply(
    rows: np.ndarray, picks: tuple[int, ...], panels: np.ndarray, panel: int, tile: np.ndarray
) -> None:
    """tile[i, lane] = |rows[picks[i]] · panels[panel, :, lane]|."""
    first = second = third = fourth = repeated(np.float32(0), LANES)
    for column in range(rows.shape[1]):
        values = load(panels, (panel, column, 0), LANES)
        first = first + values * rows[np.uint64(picks[0]), column]
        second = second + values * rows[np.uint64(picks[1]), column]
        third = third + values * rows[np.uint64(picks[2]), column]
        fourth = fourth + values * rows[np.uint64(picks[3]), column]
    store(tile, (0, 0), larger(first, first * -1))
    store(tile, (1, 0), larger(second, second * -1))
    store(tile, (2, 0), larger(third, third * -1))
    store(tile, (3, 0), larger(fourth, fourth * -1))


@kernel(_nrt=False)
def _locate(centres: np.ndarray, vectors: np.ndarray, batch: _Batch) -> None:
    """Fill in the batch's vectors, their closeness to every leaf, and their nearest leaves."""
    count, last = len(vectors), len(centres) - 1
    for row in range(count):
        batch.home_closeness[row] = -1
        for column in range(vectors.shape[1]):
            batch.vectors[row, column] = vectors[row, column]
            batch.panels[row // LANES, column, row % LANES] = vectors[row, column]
    for leaf in range(0, last + 1, _TILE):
        picks = (leaf, min(leaf + 1, last), min(leaf + 2, last), min(leaf + 3, last))
        for start in range(0, count, LANES):
            _multiply(centres, picks, batch.panels, start // LANES, batch.tile)
            for step in range(_TILE):
                store(batch.closeness, (leaf + step, start), load(batch.tile, (step, 0), LANES))
    for leaf in range(last + 1):
        for row in range(count):
            value, best = batch.closeness[leaf, row], batch.home_closeness[row]
            batch.homes[row] = np.int32(leaf) if value > best else batch.homes[row]
            batch.home_closeness[row] = value if value > best else best


@kernel(_nrt=False)
def _visit_leaves(
    dictionary: Dictionary, vectors: np.ndarray, barred: np.ndarray, found: Found, batch: _Batch
) -> None:
    count, chosen = len(vectors), batch.chosen
    for row in range(_BATCH):
        batch.bars[row], batch.bar_sines[row] = np.nan, 0  # no test passes for an unused row
    # The nearest leaf first: it sets a bar that rules most others out.
    for row in range(count):
        home = np.int64(batch.homes[row])
        _raise_bar(batch, row, found.sizes[row, -1])
        _multiply(batch.vectors, (row, row, row, row), dictionary.panels, home, batch.tile)
        _admit(dictionary, home, vectors, barred, found, batch, row, 0)
        batch.closeness[home, row] = -np.inf
    for leaf in range(len(dictionary.members)):
        # With bar = cos a and a cone of half-angle b, the centre must be within a + b.
        cosine = dictionary.cosines[leaf]
        sine = np.sqrt(1 - cosine**2)
        size = 0
        for start in range(0, count, LANES):
            bars, sines = load(batch.bars, (start,), LANES), load(batch.bar_sines, (start,), LANES)
            least = bars * cosine - sines * sine - _rounding(batch)
            bits = as_bits(least <= load(batch.closeness, (leaf, start), LANES))
            while bits:
                chosen[size] = start + lowest_bit(bits)
                size += 1
                bits = without_lowest(bits)
        for start in range(0, size, _TILE):
            # Past `size`, `chosen` holds stale but valid rows, whose products are ignored.
            picks = (chosen[start], chosen[start + 1], chosen[start + 2], chosen[start + 3])
            _multiply(batch.vectors, picks, dictionary.panels, leaf, batch.tile)
            for step in range(min(_TILE, size - start)):
                row = chosen[start + step]
                if as_bits(batch.bars[row] <= load(batch.tile, (step, 0), LANES)):
                    _admit(dictionary, leaf, vectors, barred, found, batch, row, step)


@kernel(_nrt=False)
def _rounding(batch: _Batch) -> float:
    """Bounds the float32 error of a product of two unit vectors, and of the tests on it."""
    return (batch.vectors.shape[1] + 16) * 2.0**-24


@kernel(_nrt=False)
def _raise_bar(batch: _Batch, row: int, size: float) -> None:
    bar = size - _rounding(batch)
    batch.bars[row], batch.bar_sines[row] = bar, np.sqrt(max(0.0, 1 - bar * bar))


@kernel(_nrt=False)
def _admit(
    dictionary: Dictionary,
    leaf: int,
    vectors: np.ndarray,
    barred: np.ndarray,
    found: Found,
    batch: _Batch,
    row: int,
    step: int,
) -> None:
    """Check in float64 the leaf's atoms that reach the bar in tile[step], and list the better."""
    last = found.atoms.shape[1] - 1
    values = load(batch.tile, (step, 0), LANES)
    bits = as_bits(batch.bars[row] <= values)
    while bits:
        atom = dictionary.members[leaf, lowest_bit(bits)]
        bits = without_lowest(bits)
        allowed = atom >= 0
        for place in range(barred.shape[1]):
            allowed &= barred[row, place] != atom
        if not allowed:
            continue
        size = abs(dot(dictionary.atoms, atom, vectors, row))
        for place in range(last, -1, -1):
            rival, rival_size = found.atoms[row, place], found.sizes[row, place]
            if size < rival_size or (size == rival_size and atom > rival):
                break
            if place < last:
                found.atoms[row, place + 1], found.sizes[row, place + 1] = rival, rival_size
            found.atoms[row, place], found.sizes[row, place] = atom, size
        _raise_bar(batch, row, found.sizes[row, last])
        bits &= as_bits(batch.bars[row] <= values)
