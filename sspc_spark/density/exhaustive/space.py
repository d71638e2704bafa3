"""The rows that a search works on, and its settings, in the form that kernels take."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sspc_spark.density.distance import is_chebyshev
from sspc_spark.density.exhaustive.rules import redundancy_share
from sspc_spark.options.density import DensityOptions

MOST_LEVELS = 62  # a set of levels is the bits of an int64
FARTHEST = 1e15  # rough values are clipped here, so that their squares fit float32
MISSING = 1e18


class Space(NamedTuple):
    """One eps and several taus. A *level* is a position in `taus`."""

    points: np.ndarray  # float64, the distinct rows
    rough: np.ndarray  # float32, centred, in units of eps; MISSING for NaN
    weights: np.ndarray  # int64, how many rows each stands for
    eps: float
    chebyshev: bool
    taus: np.ndarray  # int64, ascending
    min_size: int
    share: float  # of the redundancy rule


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


def space_of(distinct: Distinct, options: DensityOptions, taus: Sequence[int]) -> Space:
    """`taus`, ascending counts, stand in for the options' tau."""
    assert options.eps is not None and len(taus) <= MOST_LEVELS
    points = distinct.points
    centre = np.median(np.nan_to_num(points[:: 1 + len(points) // 256]) / 2, axis=0) * 2
    with np.errstate(over="ignore"):
        rough = np.clip((points - centre) / options.eps, -FARTHEST, FARTHEST).astype(np.float32)
    rough[np.isnan(rough)] = MISSING
    return Space(
        points,
        rough,
        distinct.weights,
        options.eps,
        is_chebyshev(options.metric),
        np.array(taus, np.int64),
        options.fewest_cores(len(distinct.originals)),
        redundancy_share(options.redundancy),
    )
