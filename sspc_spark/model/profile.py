"""How well a cluster describes a row, from the numbers that a concise run of format 1 stored.

A profile has five lines, each with a number for each of the cluster's columns, in scaled units:
the centre and the spread of the rows that the cluster was found for, the centre and the spread of
all rows, and the first rows' share of the table (the same in every column).
"""

import numpy as np

_TAILS = 6  # degrees of freedom of Student's t: one odd value should not disown a row
_FARTHEST = 1e100


def _log_density(points: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        strays = np.minimum(np.abs(points - centre) / spread, _FARTHEST)
    return -(_TAILS + 1) / 2 * np.log1p(strays**2 / _TAILS).sum(axis=1) - np.log(spread).sum()


def describes(profile: np.ndarray, points: np.ndarray) -> np.ndarray:
    """For rows × the cluster's columns, the log odds of the cluster against the whole table."""
    centre, spread, usual, usual_spread, share = np.asarray(profile, dtype=float)
    within = _log_density(points, centre, spread) + np.log(share[0])
    return within - _log_density(points, usual, usual_spread)
