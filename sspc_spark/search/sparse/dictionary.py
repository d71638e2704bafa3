"""Unit rows ("atoms"), arranged in leaves of similar direction so that a search can skip most."""

from typing import NamedTuple

import numpy as np
from numba.core.registry import cpu_target

from sspc_spark.compute.jit import kernel
from sspc_spark.compute.vectors import aligned_empty
from sspc_spark.search.sparse.algebra import dot

# A leaf's atoms. Four vectors of this many sums should about fit the processor's registers.
LANES = 64 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 16

_PIVOT_SAMPLE = 96
_PIVOT_ROUNDS = 4


class Dictionary(NamedTuple):
    atoms: np.ndarray  # float64, atoms × columns
    members: np.ndarray  # leaves × LANES: the atoms' positions, then -1 to fill the last leaf
    panels: np.ndarray  # float32, leaves × columns × LANES
    centres: np.ndarray  # float32, leaves × columns, of unit length
    cosines: np.ndarray  # of the widest angle between a leaf's centre and ± one of its atoms


def arrange(atoms: np.ndarray) -> Dictionary:
    atoms = np.require(atoms, np.float64, ["C", "W"])
    count, width = atoms.shape
    leaves = -(-count // LANES)
    members = np.full(leaves * LANES, -1)
    members[:count] = _leaf_order(atoms)
    dictionary = Dictionary(
        atoms,
        members.reshape(leaves, LANES),
        aligned_zeros(leaves, width, LANES),
        np.zeros((leaves, width), np.float32),
        np.ones(leaves),
    )
    _fill_leaves(*dictionary)
    return dictionary


def aligned_zeros(*shape: int) -> np.ndarray:
    array = aligned_empty(shape, np.float32)
    array.fill(0)
    return array


@kernel(fastmath=True)
def _leaf_order(atoms: np.ndarray) -> np.ndarray:
    """Split between two pivots, again and again, always at a multiple of LANES."""
    order = np.arange(len(atoms))
    leaning = np.empty(len(atoms))
    pending = [(0, len(atoms))]
    while pending:
        start, stop = pending.pop()
        leaves = -(-(stop - start) // LANES)
        if leaves == 1:
            continue
        pivots = _two_means(atoms, order[start : stop : 1 + (stop - start) // _PIVOT_SAMPLE])
        nearer_first = 0
        for place in range(start, stop):
            atom = order[place]
            leaning[place] = abs(dot(atoms, atom, pivots, 1)) - abs(dot(atoms, atom, pivots, 0))
            nearer_first += leaning[place] < 0
        fewest = max(1, leaves // 8)
        cut = start + LANES * min(max(round(nearer_first / LANES), fewest), leaves - fewest)
        _select(leaning, order, start, stop - 1, cut)
        pending.append((start, cut))
        pending.append((cut, stop))
    return order


@kernel
def _select(keys: np.ndarray, order: np.ndarray, low: int, high: int, cut: int) -> None:
    """Quickselect on keys[low..high], moving `order` along."""
    while low < high:
        pivot, left, right = keys[cut], low, high
        while left <= right:
            while keys[left] < pivot:
                left += 1
            while keys[right] > pivot:
                right -= 1
            if left <= right:
                keys[left], keys[right] = keys[right], keys[left]
                order[left], order[right] = order[right], order[left]
                left += 1
                right -= 1
        if right < cut:
            low = left
        if cut < left:
            high = right


@kernel(fastmath=True)
def _two_means(atoms: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """Two directions that share the sample between them, an atom and its negative being alike."""
    width = atoms.shape[1]
    farthest, least = sample[0], 2.0
    for atom in sample:
        closeness = abs(dot(atoms, atom, atoms, sample[0]))
        if closeness < least:
            farthest, least = atom, closeness
    pivots, sums = np.empty((2, width)), np.zeros((2, width))
    for column in range(width):
        pivots[0, column], pivots[1, column] = atoms[sample[0], column], atoms[farthest, column]
    for _ in range(_PIVOT_ROUNDS):
        for atom in sample:
            first, second = dot(atoms, atom, pivots, 0), dot(atoms, atom, pivots, 1)
            side = int(abs(second) > abs(first))
            sign = np.copysign(1.0, second if side else first)
            for column in range(width):
                sums[side, column] += sign * atoms[atom, column]
        for side in range(2):
            _move_direction(sums, pivots, side)
    return pivots


@kernel(fastmath=True)
def _move_direction(sums: np.ndarray, directions: np.ndarray, row: int) -> None:
    """Point directions[row] along sums[row], unless that is zero, and clear the sum."""
    length = np.sqrt(dot(sums, row, sums, row))
    if length > 0:
        for column in range(sums.shape[1]):
            directions[row, column] = sums[row, column] / length
            sums[row, column] = 0


@kernel(fastmath=True)
def _fill_leaves(
    atoms: np.ndarray,
    members: np.ndarray,
    panels: np.ndarray,
    centres: np.ndarray,
    cosines: np.ndarray,
) -> None:
    width = atoms.shape[1]
    centre, total = np.empty((1, width)), np.zeros((1, width))
    for leaf in range(len(members)):
        own = members[leaf, : min(LANES, len(atoms) - leaf * LANES)]
        for column in range(width):
            centre[0, column] = atoms[own[0], column]
        for _ in range(2):
            for atom in own:
                sign = np.copysign(1.0, dot(atoms, atom, centre, 0))
                for column in range(width):
                    total[0, column] += sign * atoms[atom, column]
            _move_direction(total, centre, 0)
        for lane, atom in enumerate(own):
            cosines[leaf] = min(cosines[leaf], abs(dot(atoms, atom, centre, 0)))
            for column in range(width):
                panels[leaf, column, lane] = atoms[atom, column]
        for column in range(width):
            centres[leaf, column] = centre[0, column]
