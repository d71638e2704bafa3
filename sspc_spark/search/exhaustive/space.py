"""The rows that a search works on, and its settings, in the form that kernels take."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from sspc_spark.neighbours.distance import is_chebyshev
from sspc_spark.options.density import DensityOptions
from sspc_spark.search.exhaustive.rules import redundancy_share

MOST_CELLS = 31  # a set of cells is the bits of an int32
FARTHEST = 1e15  # rough values are clipped here, so that their squares fit float32
MISSING = 1e18


class Space(NamedTuple):
    """The rows and a grid of settings. Cell e × len(taus) + t has radii[e] and taus[t].

    A row's *mark* in a subspace is the set of cells at which it is core there.
    """

    points: np.ndarray  # float64, the distinct rows
    rough: np.ndarray  # float32, centred, in units of the largest radius; MISSING for NaN
    weights: np.ndarray  # int64, how many rows each stands for
    radii: np.ndarray  # float64, descending
    chebyshev: bool
    taus: np.ndarray  # int64, ascending
    min_size: int
    share: float  # of the redundancy rule


@register_jitable
def radius_at(space: Space, cell: int) -> float:
    return space.radii[cell // len(space.taus)]


@register_jitable
def cell_count(space: Space) -> int:
    return len(space.radii) * len(space.taus)


@register_jitable
def enclosing(space: Space, cells: int) -> tuple[int, int]:
    """The cell with the largest radius and the least tau of these; all with a radius and a tau."""
    taus = radii = 0
    for cell in range(cell_count(space)):
        if cells >> cell & 1:
            taus |= 1 << cell % len(space.taus)
            radii |= 1 << cell - cell % len(space.taus)
    rectangle, loosest = taus * radii, 0
    while not rectangle >> loosest & 1:
        loosest += 1
    return loosest, rectangle


class Distinct(NamedTuple):
    points: np.ndarray
    weights: np.ndarray
    originals: np.ndarray  # the positions of all rows, grouped by their distinct row
    starts: np.ndarray  # where each group starts, and the last ends


def collapse(points: np.ndarray) -> Distinct:
    points = np.ascontiguousarray(points, dtype=np.float64)
    whole_rows = points.view(f"V{points.shape[1] * 8}").ravel()
    originals = np.argsort(whole_rows, kind="stable")
    bits = points.view(np.int64)[originals]
    starts = np.flatnonzero(np.r_[True, (bits[1:] != bits[:-1]).any(axis=1), True])
    return Distinct(points[originals[starts[:-1]]], np.diff(starts), originals, starts)


def space_of(
    distinct: Distinct,
    options: DensityOptions,
    radii: Sequence[float] = (),
    taus: Sequence[int] = (),
) -> Space:
    """Descending `radii` and ascending `taus` stand in for the options' own eps and tau."""
    points, rows = distinct.points, len(distinct.originals)
    if not radii:
        assert options.eps is not None and options.tau is not None
        radii, taus = [options.eps], [options.tau.of(rows)]
    assert len(radii) * len(taus) <= MOST_CELLS
    centre = np.median(np.nan_to_num(points[:: 1 + len(points) // 256]) / 2, axis=0) * 2
    with np.errstate(over="ignore"):
        rough = np.clip((points - centre) / radii[0], -FARTHEST, FARTHEST).astype(np.float32)
    rough[np.isnan(rough)] = MISSING
    return Space(
        points,
        rough,
        distinct.weights,
        np.array(radii, np.float64),
        is_chebyshev(options.metric),
        np.array(taus, np.int64),
        options.fewest_cores(rows),
        redundancy_share(options.redundancy),
    )
