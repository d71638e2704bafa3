"""Rows as directions: a row's length and sign say nothing about the subspace that it lies on."""

from typing import NamedTuple

import numpy as np

_GRID = 1e9  # directions that agree to nine digits are one


class Directions(NamedTuple):
    """Equal rows would only represent each other, so each direction is solved for once."""

    atoms: np.ndarray  # the distinct directions, of unit length, in order of first appearance
    firsts: np.ndarray  # each atom's first row
    rows: np.ndarray  # the rows that have a direction
    atom_of: np.ndarray  # for each of those rows
    signs: np.ndarray  # for each of those rows: 1 if it points as its atom does, else -1

    @property
    def copies(self) -> np.ndarray:
        return np.bincount(self.atom_of)


def has_direction(values: np.ndarray) -> np.ndarray:
    """False for a row of zeros, and for one with a missing value."""
    return np.isfinite(values).all(axis=1) & values.any(axis=1)


def _over_largest(values: np.ndarray) -> np.ndarray:
    return np.divide(values, np.abs(values).max(axis=1, keepdims=True), order="C")


def unit_rows(values: np.ndarray) -> np.ndarray:
    scaled = _over_largest(values)  # or squares could overflow
    scaled /= np.sqrt(np.einsum("ij,ij->i", scaled, scaled))[:, None]
    return scaled


def directions_of(values: np.ndarray) -> Directions:
    rows = np.flatnonzero(has_direction(values))
    grid = np.rint(_over_largest(values[rows]) * _GRID).astype(np.int32)
    signs = np.sign(grid[np.arange(len(rows)), (grid != 0).argmax(axis=1)])
    grid *= signs[:, None]
    keys = grid.view(np.dtype((np.void, grid.itemsize * grid.shape[1]))).ravel()
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    first_of = firsts[inverse]
    firsts.sort()
    atom_of = np.searchsorted(firsts, first_of)
    atoms = unit_rows(values[rows[firsts]])
    return Directions(atoms, rows[firsts], rows, atom_of, signs * signs[first_of])
